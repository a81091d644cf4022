"""Binary search, for many values at once."""

from . import _ops
from ._core import NDArray


def count_not_above(rising: NDArray, values: NDArray) -> NDArray:
    """For each of `values`, how many entries of the same row of `rising` are at most that. Both are matrices."""
    length = rising.shape[1]
    counts = _ops.zeros(values.shape, values.context, "int64")
    for bit in reversed(range(length.bit_length())):
        more = _ops.minimum(counts + 2**bit, length)
        counts = _ops.where(_ops.gather(rising, more - 1, 1) <= values, more, counts)
    return counts
