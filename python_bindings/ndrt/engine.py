"""MXNet's hints on how many ops to queue at once. ndrt starts each op as it is called, so they change nothing."""

import contextlib
from collections.abc import Iterator

__all__ = ["bulk", "set_bulk_size"]

_size = 0


def set_bulk_size(size: int) -> int:
    """Returns what it was."""
    global _size
    before, _size = _size, size
    return before


@contextlib.contextmanager
def bulk(size: int) -> Iterator[None]:
    before = set_bulk_size(size)
    try:
        yield
    finally:
        set_bulk_size(before)
