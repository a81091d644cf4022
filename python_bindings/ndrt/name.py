"""Scopes for the automatic names of blocks."""

from ._core import ParameterDict, blocks

__all__ = ["NameManager", "Prefix"]


class Prefix:
    """Inside `with Prefix("a_"):`, this thread's new blocks are numbered from 0, and their names begin with "a_"."""

    def __init__(self, prefix: str) -> None:
        self._names = blocks.Names(blocks.State(prefix, True, {}, ParameterDict(prefix), None))

    def __enter__(self) -> "Prefix":
        self._names.open_scope()
        return self

    def __exit__(self, *exception: object) -> None:
        self._names.close_scope()


class NameManager(Prefix):
    """Inside `with NameManager():`, this thread's new blocks are numbered from 0."""

    def __init__(self) -> None:
        super().__init__("")
