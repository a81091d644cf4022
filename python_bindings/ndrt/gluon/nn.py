"""Layers. An input size of 0 is taken from the first input."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .. import _core
from ._layer import Layer, define_layers
from .block import Block, HybridBlock, _getattr_of

__all__ = ["Block", "HybridBlock", "HybridSequential", "Sequential"]


class _Stack(Block):
    def add(self, *blocks: Block) -> None:
        for block in blocks:
            self.register_child(block)

    def _run(self, x: Any) -> Any:
        for block in self._children.values():
            x = block(x)
        return x

    def __len__(self) -> int:
        return len(self._children)

    def __iter__(self) -> Iterator[Block]:
        return iter(self._children.values())

    def __getitem__(self, key: int | slice) -> Any:
        """A child, or for a slice a new stack of the same children."""
        if not isinstance(key, slice):
            return list(self)[key]
        part = type(self)(prefix=self.prefix)
        part.add(*list(self)[key])
        return part


class Sequential(_Stack):
    """Runs its children one after another."""

    def forward(self, x: Any) -> Any:
        return self._run(x)


class HybridSequential(_Stack, HybridBlock):
    """Runs its children one after another."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return self._run(x)


if TYPE_CHECKING:
    from ._nn import *  # noqa: F403
    from ._symbol_block import SymbolBlock as SymbolBlock
else:
    define_layers(globals(), _core.blocks.nn_records(), Layer)
    __getattr__ = _getattr_of(__name__)
