"""The functions of `ndrt.random`, with the names and arguments of MXNet's ops. An exponential's `lam` is its rate."""

from __future__ import annotations

from typing import Any, TypeAlias

from . import random
from ._composites import Name, Out
from ._core import Context, NDArray
from ._dtypes import DTypeLike
from ._signatures import ShapeLike
from .random import shuffle

__all__ = [
    "random_exponential",
    "random_generalized_negative_binomial",
    "random_negative_binomial",
    "random_poisson",
    "sample_exponential",
    "sample_generalized_negative_binomial",
    "sample_multinomial",
    "sample_negative_binomial",
    "sample_normal",
    "sample_poisson",
    "sample_uniform",
    "shuffle",
]

Shape: TypeAlias = "ShapeLike | None"


def random_exponential(
    lam: float = 1,
    shape: Shape = None,
    ctx: Context | None = None,
    dtype: DTypeLike = None,
    out: Out = None,
    name: Name = None,
) -> NDArray:
    return random.exponential(1 / lam, shape, dtype, ctx, out)


def random_poisson(
    lam: float = 1,
    shape: Shape = None,
    ctx: Context | None = None,
    dtype: DTypeLike = None,
    out: Out = None,
    name: Name = None,
) -> NDArray:
    return random.poisson(lam, shape, dtype, ctx, out)


def random_negative_binomial(
    k: float = 1,
    p: float = 1,
    shape: Shape = None,
    ctx: Context | None = None,
    dtype: DTypeLike = None,
    out: Out = None,
    name: Name = None,
) -> NDArray:
    return random.negative_binomial(k, p, shape, dtype, ctx, out)


def random_generalized_negative_binomial(
    mu: float = 1,
    alpha: float = 1,
    shape: Shape = None,
    ctx: Context | None = None,
    dtype: DTypeLike = None,
    out: Out = None,
    name: Name = None,
) -> NDArray:
    return random.generalized_negative_binomial(mu, alpha, shape, dtype, ctx, out)


def sample_uniform(
    low: NDArray, high: NDArray, shape: Shape = None, dtype: DTypeLike = None, out: Out = None, name: Name = None
) -> NDArray:
    return random.uniform(low, high, shape, dtype, None, out)


def sample_normal(
    mu: NDArray, sigma: NDArray, shape: Shape = None, dtype: DTypeLike = None, out: Out = None, name: Name = None
) -> NDArray:
    return random.normal(mu, sigma, shape, dtype, None, out)


def sample_exponential(
    lam: NDArray, shape: Shape = None, dtype: DTypeLike = None, out: Out = None, name: Name = None
) -> NDArray:
    return random.exponential(1 / lam, shape, dtype, None, out)


def sample_poisson(
    lam: NDArray, shape: Shape = None, dtype: DTypeLike = None, out: Out = None, name: Name = None
) -> NDArray:
    return random.poisson(lam, shape, dtype, None, out)


def sample_negative_binomial(
    k: NDArray, p: NDArray, shape: Shape = None, dtype: DTypeLike = None, out: Out = None, name: Name = None
) -> NDArray:
    return random.negative_binomial(k, p, shape, dtype, None, out)


def sample_generalized_negative_binomial(
    mu: NDArray, alpha: NDArray, shape: Shape = None, dtype: DTypeLike = None, out: Out = None, name: Name = None
) -> NDArray:
    return random.generalized_negative_binomial(mu, alpha, shape, dtype, None, out)


def sample_multinomial(
    data: NDArray,
    shape: Shape = None,
    get_prob: bool = False,
    dtype: DTypeLike = "int32",
    out: Out = None,
    name: Name = None,
) -> Any:
    return random.multinomial(data, shape, get_prob, out, dtype)
