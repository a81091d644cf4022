"""`nd._internal`: those of MXNet's private ops that scripts call all the same."""

from collections.abc import Sequence

from . import _ops
from ._composites import Name, Out, slices
from ._core import NDArray

Bounds = Sequence[int | None]

_plus, _minus, _mul, _div = _ops.add, _ops.subtract, _ops.multiply, _ops.broadcast_div


def _slice_assign(
    lhs: NDArray,
    rhs: NDArray | float,
    begin: Bounds,
    end: Bounds,
    step: Bounds | None = None,
    out: Out = None,
    name: Name = None,
) -> NDArray:
    """A copy of `lhs`, with `rhs` in that slice."""
    result = _ops.copy(lhs, out)
    result[slices(begin, end, step)] = rhs
    return result


def _slice_assign_scalar(
    data: NDArray,
    scalar: float,
    begin: Bounds,
    end: Bounds,
    step: Bounds | None = None,
    out: Out = None,
    name: Name = None,
) -> NDArray:
    return _slice_assign(data, scalar, begin, end, step, out)


_crop_assign, _crop_assign_scalar = _slice_assign, _slice_assign_scalar
