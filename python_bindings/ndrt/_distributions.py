"""The distributions that are made from uniform, normal and gamma draws. They work in float64."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex

from . import _ops, error
from ._core import Context, NDArray
from ._dtypes import DTypeLike
from ._search import count_not_above
from ._signatures import ShapeLike


def _extents(shape: ShapeLike | None) -> tuple[SupportsIndex, ...]:
    return () if shape is None else tuple(shape) if isinstance(shape, Sequence) else (shape,)


def draw(
    formula: Callable[..., NDArray],
    parameters: Sequence[float | NDArray],
    shape: ShapeLike | None,
    dtype: DTypeLike,
    ctx: Context | None,
    out: NDArray | None,
) -> NDArray:
    """Calls `formula` on the parameters, broadcast to the result. Of arrays, each element gets draws of `shape`."""
    arrays = [parameter for parameter in parameters if isinstance(parameter, NDArray)]
    if len({array.shape for array in arrays}) > 1:
        raise error.ValueError(f"expected parameters of one shape, got {[array.shape for array in arrays]}")
    like = next((array for array in (out, *arrays) if array is not None), None)
    if dtype is None:
        dtype = like._dtype_name if like is not None and (like is out or "float" in like._dtype_name) else "float32"
    extents = _extents(shape)
    if arrays:
        whole, ctx = (*arrays[0].shape, *extents), arrays[0].context
    else:
        whole = extents if shape is not None else (1,) if out is None else out.shape
        ctx = ctx or (None if out is None else out.context)
    zeros = _ops.zeros(whole, ctx, "float64")
    last_axes = (..., *[None] * len(extents))
    spread = (zeros + (x[last_axes].astype("float64") if isinstance(x, NDArray) else x) for x in parameters)
    return _ops.cast(formula(*spread), dtype, out)


def _evenly(like: NDArray) -> NDArray:
    return _ops.random_uniform(0, 1, like.shape, like.context, "float64")


def uniform(low: NDArray, high: NDArray) -> NDArray:
    return low + (high - low) * _evenly(low)


def normal(loc: NDArray, scale: NDArray) -> NDArray:
    return loc + scale * _ops.random_normal(0, 1, loc.shape, loc.context, "float64")


def exponential(scale: NDArray) -> NDArray:
    return -scale * _ops.log1p(-_evenly(scale))


def poisson(rate: NDArray) -> NDArray:
    """Counts the events of a process of rate 1 up to the time `rate`, by bisection. It waits for the highest rate.

    Event n comes at a time that is gamma(n), and the one midway between two others at a beta share of their gap.
    """
    rate = rate.detach()
    least, most = (rate.min().item(), rate.max().item()) if rate.size else (0, 0)
    if not 0 <= least <= most < 2**52:
        raise error.ValueError(f"poisson: expected rates from 0 to 2^52, got some from {least} to {most}")
    ones = _ops.ones_like(rate)
    # More events than this have a chance below 10^-20.
    events = 2 ** math.ceil(math.log2(most + 10 * math.sqrt(most) + 20))
    count, before, after = _ops.zeros_like(rate), _ops.zeros_like(rate), _ops.random_gamma(ones * events, ones)
    while events := events // 2:
        first, second = (_ops.random_gamma(ones * events, ones) for _ in range(2))
        time = before + (after - before) * first / (first + second)
        has_come = time < rate
        count = _ops.where(has_come, count + events, count)
        before, after = _ops.where(has_come, time, before), _ops.where(has_come, after, time)
    return count


def negative_binomial(k: NDArray, p: NDArray) -> NDArray:
    return poisson(_ops.random_gamma(k, (1 - p) / p))


def generalized_negative_binomial(mu: NDArray, alpha: NDArray) -> NDArray:
    return poisson(_ops.where(alpha == 0, mu, _ops.random_gamma(1 / _ops.where(alpha == 0, 1, alpha), alpha * mu)))


def multinomial(
    data: NDArray,
    shape: ShapeLike | None = None,
    get_prob: bool = False,
    out: NDArray | None = None,
    dtype: DTypeLike = "int32",
    name: str | None = None,
) -> Any:
    """Draws classes with the probabilities on the last axis of `data`, whose place `shape` takes.

    With `get_prob` it also gives the logarithms of their probabilities, through which the gradient reaches `data`.
    """
    if data.ndim == 0 or data.shape[-1] == 0:
        raise error.ValueError(f"multinomial: expected classes on the last axis, got shape {data.shape}")
    whole = (*data.shape[:-1], *_extents(shape)) or (1,)
    rows = data.reshape(-1, data.shape[-1])
    totals = _ops.cumsum(rows.detach().astype("float64"), 1)
    shares = _ops.random_uniform(0, 1, (len(rows), math.prod(map(int, _extents(shape)))), data.context, "float64")
    # The last total is left out, so that no rounding gives a class past the end.
    classes = count_not_above(totals[:, :-1], shares * totals[:, -1:])
    like = _ops.zeros(whole, data.context, "bool")
    drawn = _ops.reshape_like(classes, like)._converted(data.context, dtype)
    drawn = drawn if out is None else drawn.copyto(out)
    return [drawn, _ops.reshape_like(_ops.log(_ops.gather(rows, classes, 1)), like)] if get_prob else drawn
