"""The rarer curves and their slopes, against float64, over the whole range of each dtype."""

import math

import numpy as np
import pytest

from ndrt import autograd, nd


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def finite(x):
    return np.clip(x, -1e300, 1e300)


CURVES = {
    "reciprocal": (lambda x: 1 / x, lambda x: -1 / x / x),
    "cbrt": (np.cbrt, lambda x: 1 / (3 * np.cbrt(x) ** 2)),
    "rcbrt": (lambda x: 1 / np.cbrt(x), lambda x: -1 / (3 * np.cbrt(x) ** 4)),
    "log2": (np.log2, lambda x: 1 / (x * math.log(2))),
    "log10": (np.log10, lambda x: 1 / (x * math.log(10))),
    "tan": (np.tan, lambda x: 1 + np.tan(x) ** 2),
    "arcsin": (np.arcsin, lambda x: 1 / np.sqrt((1 - x) * (1 + x))),
    "arccos": (np.arccos, lambda x: -1 / np.sqrt((1 - x) * (1 + x))),
    "arctan": (np.arctan, lambda x: 1 / (1 + x * x)),
    "sinh": (np.sinh, np.cosh),
    "cosh": (np.cosh, np.sinh),
    "arcsinh": (np.arcsinh, lambda x: 1 / np.hypot(1, x)),
    "arccosh": (np.arccosh, lambda x: 1 / (np.sqrt(x - 1) * np.sqrt(x + 1))),
    "arctanh": (np.arctanh, lambda x: 1 / ((1 - x) * (1 + x))),
    "silu": (lambda x: np.maximum(x, -1e300) * sigmoid(x), lambda x: sigmoid(x) * (1 + finite(x) * sigmoid(-x))),
    "degrees": (np.degrees, lambda x: np.full_like(x, 180 / math.pi)),
    "radians": (np.radians, lambda x: np.full_like(x, math.pi / 180)),
}
# The relative error that is allowed, and the size below which a result may lose digits.
LIMITS = {"float64": (3e-13, 1e-300), "float32": (6e-7, 1e-35), "float16": (1e-3, 1e-7), "bfloat16": (8e-3, 1e-35)}


def arguments():
    random = np.random.default_rng(0)
    steps = 2.0 ** -np.arange(1, 25)
    sizes = [2 ** random.uniform(-149, 128, 4000), random.uniform(0, 4, 4000), random.uniform(0, 100, 2000)]
    sizes += [1 - steps, 1 + steps, np.arange(1, 200) * math.pi / 2, [0, 0.5, 1, 89.4, 3.4e38, math.inf, math.nan]]
    return np.concatenate([*sizes, -np.concatenate(sizes)])


def assert_near(found, expected, x, relative, absolute):
    rounded = nd.array(expected, dtype="float64").astype(found.dtype).astype("float64").asnumpy()
    found = found.astype("float64").asnumpy()
    is_same = (found == rounded) | (np.isnan(found) & np.isnan(expected))
    is_near = np.isfinite(expected) & (abs(found - expected) <= absolute + relative * abs(expected))
    wrong = ~(is_same | is_near)
    assert not wrong.any(), f"at {x[wrong][:4]}: {found[wrong][:4]}, not {expected[wrong][:4]}"


@pytest.mark.parametrize("dtype", LIMITS)
@pytest.mark.parametrize("name", CURVES)
def test_values_and_slopes(ctx, name, dtype):
    x = nd.array(arguments(), ctx, "float64").astype(dtype)
    x.attach_grad()
    with autograd.record():
        y = getattr(nd, name)(x)
    y.backward()
    exact = x.astype("float64").asnumpy()
    relative, absolute = LIMITS[dtype]
    with np.errstate(all="ignore"):
        value, slope = (function(exact) for function in CURVES[name])
        assert_near(y, value, exact, relative, absolute)
        # The slope of silu passes through 0, as a difference.
        assert_near(x.grad, slope, exact, 4 * relative, relative / 4 if name == "silu" else absolute)
    zeros = (exact == 0) & (value == 0)
    assert (np.signbit(y.astype("float64").asnumpy()[zeros]) == np.signbit(value[zeros])).all()


def test_results_that_are_whole_are_exact(ctx):
    whole, powers = np.arange(-255, 256), np.arange(-149, 128)
    assert nd.cbrt(nd.array(whole**3, ctx)).tolist() == whole.tolist()
    assert nd.log2(nd.array(2.0**powers, ctx)).tolist() == powers.tolist()
    assert nd.log10(nd.array(10.0 ** np.arange(11), ctx)).tolist() == list(range(11))
    assert nd.arccos(nd.ones(1, ctx)).item() == nd.arccosh(nd.ones(1, ctx)).item() == 0
    assert nd.cosh(nd.zeros(1, ctx)).item() == 1


def test_the_special_functions(ctx):
    x = np.concatenate([np.arange(-30.25, 31, 0.5), [1e-9, -1e-9, 1, 2, 5, 100.5]])
    given = nd.array(x, ctx, "float64")
    np.testing.assert_allclose(nd.gammaln(given).asnumpy(), list(map(math.lgamma, x)), rtol=1e-12)
    np.testing.assert_allclose(nd.gamma(given).asnumpy(), list(map(math.gamma, x)), rtol=1e-12)
    ends = nd.array([0, -3, math.inf, math.nan], ctx)
    np.testing.assert_equal(nd.gammaln(ends).asnumpy(), [math.inf, math.inf, math.inf, math.nan])
    np.testing.assert_equal(nd.gamma(ends).asnumpy(), [math.inf, math.nan, math.inf, math.nan])

    roots = np.array([-4, -1, -1e-30, 0, 1e-9, 0.3, 2.5])
    found = nd.erfinv(nd.array(list(map(math.erf, roots)), ctx, "float64"))
    np.testing.assert_allclose(found.asnumpy(), roots, rtol=1e-9)
    np.testing.assert_equal(nd.erfinv(nd.array([1, -1, 1.5], ctx)).asnumpy(), [math.inf, -math.inf, math.nan])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("equal_nan", [False, True])
def test_closeness(ctx, dtype, equal_nan):
    values = np.array([0, -0.0, 1e-3, 1, 1.125, 1.5, -1, 6e4, -6e4, math.inf, -math.inf, math.nan], dtype)
    x, exact = nd.array(values, ctx, dtype), values.astype(float)
    found = nd.isclose(x[:, None], x, 0.25, 0.01, equal_nan)
    np.testing.assert_equal(found.asnumpy(), np.isclose(exact[:, None], exact, 0.25, 0.01, equal_nan))
    np.testing.assert_equal(nd.isinf(x).asnumpy(), np.isinf(values))
    assert nd.allclose(x, x, equal_nan=equal_nan) is equal_nan


def test_integers_are_compared_exactly(ctx):
    x = nd.array([2**24, 2**24 + 1], ctx, "int32")
    assert nd.isclose(x, 2**24, 0, 0).tolist() == [True, False]
    with pytest.raises(ValueError, match="isclose: expected tolerances from 0 up"):
        nd.isclose(x, x, -1)
