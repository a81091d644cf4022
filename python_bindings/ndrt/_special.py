"""The gamma function and the inverse of erf. They are some dozens of ops in float64, so they are not quick."""

from __future__ import annotations

import math

from . import _ops
from ._core import NDArray

__all__ = ["erfinv", "gamma", "gammaln"]

# Stirling's series has the terms B(2n) / (2n (2n - 1) x^(2n - 1)), for Bernoulli's numbers B.
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)
_SHIFT = 10  # From here on, those terms give a float64's digits.


def _like(result: NDArray, data: NDArray, out: NDArray | None) -> NDArray:
    return _ops.cast(result, data._dtype_name if "float" in data._dtype_name else "float32", out)


def _log_gamma(x: NDArray) -> NDArray:
    is_reflected = x < 0
    positive = _ops.where(is_reflected, 1 - x, x)
    far = positive + _SHIFT
    terms = [factor * far ** (-2 * n - 1) for n, factor in enumerate(_STIRLING)]
    terms += [-_ops.log(positive + step) for step in range(_SHIFT)]
    value = _ops.add_n((far - 0.5) * _ops.log(far) - far + math.log(2 * math.pi) / 2, *terms)
    value = _ops.where((x == 1) | (x == 2), value - value.detach(), value)
    sine = _ops.sin(math.pi * _ops.where(is_reflected, abs(x - _ops.round(x)), 0.5))
    value = _ops.where(is_reflected, _ops.log(math.pi / sine) - value, value)
    return _ops.where(_ops.isinf(x), math.inf, value)


def gammaln(data: NDArray, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The logarithm of the absolute value of `gamma`."""
    return _like(_log_gamma(data.astype("float64")), data, out)


def gamma(data: NDArray, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The gamma function, which is (n - 1)! for a whole n above 0."""
    x = data.astype("float64")
    below = _ops.floor(x.detach())
    sign = _ops.where(x >= 0, 1, _ops.where(x == below, math.nan, 1 - 2 * (below % 2)))
    return _like(sign * _ops.exp(_log_gamma(x)), data, out)


def erfinv(data: NDArray, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The inverse of `erf`."""
    given = data.astype("float64")
    is_end = abs(given) == 1
    x = _ops.where(is_end, 0, given)
    # Winitzki's approximation has three digits, and each of Newton's steps doubles them. The last gives the gradient.
    logarithm = _ops.log1p(-_ops.square(x.detach())) / 0.147
    middle = 2 / (math.pi * 0.147) + logarithm * (0.147 / 2)
    root = _ops.sign(x.detach()) * _ops.sqrt(_ops.relu(_ops.sqrt(middle * middle - logarithm) - middle))
    for _ in range(5):
        root = root.detach()
        root = root + (x - _ops.erf(root)) * _ops.exp(root * root) * (math.sqrt(math.pi) / 2)
    return _like(_ops.where(is_end, _ops.sign(given.detach()) * math.inf, root), data, out)
