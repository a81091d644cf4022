"""The table of converters, and what each is given."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ._values import Extent, Value


@dataclass
class Call:
    """One node. `call[name]` is an attribute."""

    op: str
    attrs: dict[str, Any]
    dtype: np.dtype[Any]
    """Of the first result. Each result is converted to its dtype afterwards."""
    extents: tuple[int | None, ...]
    """Of the first result, with None for each that varies."""
    count: int
    """Of the results."""
    explain_shape: Callable[[], list[Extent]]
    """The first result's shape, for an op that was given one which the function had read."""

    def __getitem__(self, name: str) -> Any:
        return self.attrs[name]


Converter = Callable[..., Value | Sequence[Value]]
"""It takes the Call, and then the inputs, of which those that were left out are None."""
_Converter = TypeVar("_Converter", bound=Converter)

CONVERTERS: dict[str, Converter] = {}
VARIABLE_ATTRS: dict[str, Sequence[str]] = {}


def converts(ops: str, variable: str = "") -> Callable[[_Converter], _Converter]:
    """Both are lists of words. The converter takes a Value in the place of a number in the `variable` attributes."""

    def register(converter: _Converter) -> _Converter:
        for op in ops.split():
            CONVERTERS[op], VARIABLE_ATTRS[op] = converter, variable.split()
        return converter

    return register
