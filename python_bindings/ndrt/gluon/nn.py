"""Layers. An input size of 0 is taken from the first input."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from .. import _core, error, nd
from ._layer import Layer, define_layers
from .block import Block, HybridBlock, _getattr_of

__all__ = ["Block", "HybridBlock", "HybridLambda", "HybridSequential", "Lambda", "Sequential"]


class _Stack(Block):
    def add(self, *blocks: Block) -> None:
        for block in blocks:
            self.register_child(block)

    def _run(self, x: Any) -> Any:
        for block in self._children.values():
            x = block(x)
        return x

    def _empty_like(self) -> _Stack:
        return type(self)(prefix=self.prefix)

    def __len__(self) -> int:
        return len(self._children)

    def __iter__(self) -> Iterator[Block]:
        return iter(self._children.values())

    def __getitem__(self, key: int | slice) -> Any:
        """A child, or for a slice a new stack of the same children."""
        if not isinstance(key, slice):
            return list(self)[key]
        part = self._empty_like()
        part.add(*list(self)[key])
        return part


class Sequential(_Stack):
    """Runs its children one after another."""

    def forward(self, x: Any) -> Any:
        return self._run(x)

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        if self._children and all(isinstance(child, HybridBlock) for child in self):
            message = f"all children of '{self.name}' are HybridBlocks; as a HybridSequential it could be exported"
            warnings.warn(message, stacklevel=2)
        super().hybridize(active, **kwargs)


class HybridSequential(_Stack, HybridBlock):
    """Runs its children one after another."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return self._run(x)


class _Function(Block):
    def __init__(self, function: str | Callable[..., Any], prefix: str | None = None) -> None:
        super().__init__(prefix)
        if not callable(getattr(nd, function, None) if isinstance(function, str) else function):
            raise error.ValueError(f"expected a function, or the name of one in ndrt.nd, got {function!r}")
        self._function = function

    def __repr__(self) -> str:
        return f"{type(self).__name__}({getattr(self._function, '__name__', self._function)})"


class Lambda(_Function):
    """A function of arrays as a block. It may be given by its name in `ndrt.nd`."""

    def forward(self, *args: Any) -> Any:
        return (getattr(nd, self._function) if isinstance(self._function, str) else self._function)(*args)


class HybridLambda(_Function, HybridBlock):
    """A function of `F` and arrays as a block, or the name of an op."""

    def hybrid_forward(self, F: Any, *args: Any) -> Any:
        return getattr(F, self._function)(*args) if isinstance(self._function, str) else self._function(F, *args)


if TYPE_CHECKING:
    from ._nn import *  # noqa: F403
    from ._symbol_block import SymbolBlock as SymbolBlock
else:
    define_layers(globals(), _core.blocks.nn_records(), Layer)
    __getattr__ = _getattr_of(__name__)
