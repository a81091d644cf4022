"""Random arrays, with MXNet's arguments. One seed gives the same values on the CPU and on any GPU."""

from collections.abc import Callable
from typing import Any

from . import _core, _distributions, _ops, error
from ._core import Context, NDArray
from ._distributions import multinomial as multinomial
from ._dtypes import DTypeLike
from ._signatures import ShapeLike

__all__ = [
    "bernoulli",
    "exponential",
    "gamma",
    "generalized_negative_binomial",
    "get_state",
    "multinomial",
    "negative_binomial",
    "normal",
    "normal_like",
    "permutation",
    "poisson",
    "randint",
    "randn",
    "seed",
    "set_state",
    "shuffle",
    "uniform",
    "uniform_like",
]


def seed(seed_state: int, ctx: Context | str = "all") -> None:
    """Restarts the one generator that all threads and contexts share, whatever `ctx` is.

    A forked child gets a seed of its own, from this one and from the number of forks since.
    """
    if not hasattr(seed_state, "__index__"):
        raise error.TypeError(f"seed: expected an integer, got {seed_state!r}")
    _core.seed(int(seed_state) % 2**64)


def get_state() -> tuple[int, ...]:
    """Where the generator stands: its seed, the number of draws since, and that of forks if there were any."""
    state = _core.random_state()
    return state if state[2] else state[:2]


def set_state(state: tuple[int, ...]) -> None:
    """Goes back to what `get_state` gave, so that the draws that followed repeat, in forked children too."""
    seed_state, draws, forks = (*state, 0) if len(state) == 2 else state
    _core.set_random_state(seed_state, draws, forks)


def _draw(
    op: Callable[..., NDArray],
    parameters: tuple[float, ...],
    shape: ShapeLike | None,
    dtype: DTypeLike,
    ctx: Context | None,
    out: NDArray | None,
    default_dtype: str = "float32",
) -> NDArray:
    if any(isinstance(parameter, NDArray) for parameter in parameters):
        raise error.TypeError(f"{op.__name__}: expected numbers, got an array")
    defaults: tuple[Any, ...] = ((1,), None, default_dtype)
    if isinstance(out, NDArray):
        defaults = (out.shape, out.context, out._dtype_name)
    given = (shape, ctx, dtype)
    return op(
        *parameters, *(default if value is None else value for value, default in zip(given, defaults, strict=True)), out
    )


def uniform(
    low: float | NDArray = 0,
    high: float | NDArray = 1,
    shape: ShapeLike | None = None,
    dtype: DTypeLike = None,
    ctx: Context | None = None,
    out: NDArray | None = None,
) -> NDArray:
    """Draws evenly from [low, high). The shape is that of `out`, else (1,).

    Here and below, each element of parameters that are arrays gets draws of `shape`.
    """
    if isinstance(low, NDArray) or isinstance(high, NDArray):
        return _distributions.draw(_distributions.uniform, (low, high), shape, dtype, ctx, out)
    return _draw(_ops.random_uniform, (low, high), shape, dtype, ctx, out)


def normal(
    loc: float | NDArray = 0,
    scale: float | NDArray = 1,
    shape: ShapeLike | None = None,
    dtype: DTypeLike = None,
    ctx: Context | None = None,
    out: NDArray | None = None,
) -> NDArray:
    """Draws with mean `loc` and standard deviation `scale`."""
    if isinstance(loc, NDArray) or isinstance(scale, NDArray):
        return _distributions.draw(_distributions.normal, (loc, scale), shape, dtype, ctx, out)
    return _draw(_ops.random_normal, (loc, scale), shape, dtype, ctx, out)


def randn(
    *shape: int,
    loc: float = 0,
    scale: float = 1,
    dtype: DTypeLike = None,
    ctx: Context | None = None,
    out: NDArray | None = None,
) -> NDArray:
    """`normal`, with the extents as arguments."""
    return normal(loc, scale, shape or None, dtype, ctx, out)


def randint(
    low: int,
    high: int,
    shape: ShapeLike | None = None,
    dtype: DTypeLike = None,
    ctx: Context | None = None,
    out: NDArray | None = None,
) -> NDArray:
    """Draws integers evenly from [low, high), by default as int32."""
    return _draw(_ops.random_randint, (low, high), shape, dtype, ctx, out, "int32")


def bernoulli(
    prob: float,
    shape: ShapeLike | None = None,
    dtype: DTypeLike = None,
    ctx: Context | None = None,
    out: NDArray | None = None,
) -> NDArray:
    """Draws 1 with probability `prob`, else 0."""
    return _draw(_ops.random_bernoulli, (prob,), shape, dtype, ctx, out)


def gamma(
    alpha: float | NDArray = 1,
    beta: float | NDArray = 1,
    shape: ShapeLike | None = None,
    dtype: DTypeLike = None,
    ctx: Context | None = None,
    out: NDArray | None = None,
) -> NDArray:
    """Draws with shape parameter `alpha` and scale `beta`. For arrays, `shape` is that of each element's draws."""
    if isinstance(out, NDArray) and dtype is None:
        dtype = out._dtype_name
    like = alpha if isinstance(alpha, NDArray) else beta
    if not isinstance(like, NDArray):
        if not (alpha > 0 and beta > 0):
            raise error.ValueError(f"gamma: expected a positive alpha and beta, got {alpha} and {beta}")
        if shape is None:
            shape = out.shape if isinstance(out, NDArray) else (1,)
        if ctx is None and isinstance(out, NDArray):
            ctx = out.context
        like, dtype = _ops.zeros((), ctx, "float64"), "float32" if dtype is None else dtype
    shapes, scales = (x if isinstance(x, NDArray) else _ops.full_like(like * 1.0, x) for x in (alpha, beta))
    return _ops.random_gamma(shapes, scales, shape, dtype, out)


def exponential(
    scale: float | NDArray = 1,
    shape: ShapeLike | None = None,
    dtype: DTypeLike = None,
    ctx: Context | None = None,
    out: NDArray | None = None,
) -> NDArray:
    """Draws waiting times with the mean `scale`."""
    if not isinstance(scale, NDArray) and not scale >= 0:
        raise error.ValueError(f"exponential: expected a scale from 0 up, got {scale}")
    return _distributions.draw(_distributions.exponential, (scale,), shape, dtype, ctx, out)


def poisson(
    lam: float | NDArray = 1,
    shape: ShapeLike | None = None,
    dtype: DTypeLike = None,
    ctx: Context | None = None,
    out: NDArray | None = None,
) -> NDArray:
    """Draws counts with the mean `lam`, by default as float32."""
    return _distributions.draw(_distributions.poisson, (lam,), shape, dtype, ctx, out)


def negative_binomial(
    k: float | NDArray = 1,
    p: float | NDArray = 1,
    shape: ShapeLike | None = None,
    dtype: DTypeLike = None,
    ctx: Context | None = None,
    out: NDArray | None = None,
) -> NDArray:
    """Draws the number of failures before success `k`, where each trial succeeds with probability `p`."""
    return _distributions.draw(_distributions.negative_binomial, (k, p), shape, dtype, ctx, out)


def generalized_negative_binomial(
    mu: float | NDArray = 1,
    alpha: float | NDArray = 1,
    shape: ShapeLike | None = None,
    dtype: DTypeLike = None,
    ctx: Context | None = None,
    out: NDArray | None = None,
) -> NDArray:
    """Draws counts with the mean `mu` and the variance mu + alpha * mu^2."""
    return _distributions.draw(_distributions.generalized_negative_binomial, (mu, alpha), shape, dtype, ctx, out)


def uniform_like(data: NDArray, low: float = 0, high: float = 1, out: NDArray | None = None) -> NDArray:
    """`uniform`, with the shape, dtype and context of `data`."""
    return uniform(low, high, data.shape, data._dtype_name, data.context, out)


def normal_like(data: NDArray, loc: float = 0, scale: float = 1, out: NDArray | None = None) -> NDArray:
    """`normal`, with the shape, dtype and context of `data`."""
    return normal(loc, scale, data.shape, data._dtype_name, data.context, out)


def permutation(n: int, ctx: Context | None = None) -> NDArray:
    """The int64 numbers below `n`, in random order."""
    return _ops.random_permutation(n, ctx)


def shuffle(data: NDArray, out: NDArray | None = None) -> NDArray:
    """A copy with the first axis in random order."""
    return _ops.take(data, permutation(len(data), data.context), out=out)
