"""sort, argsort and topk against NumPy's stable sort, on both sides of each length at which the method changes."""

import numpy as np
import pytest

import ndrt as mx
from ndrt import nd

DTYPES = ["float32", "float16", "bfloat16", "float64", "int8", "uint8", "int32", "int64", "bool"]


def draw(shape, dtype, kind="mixed"):
    rng = np.random.default_rng(0)
    if kind == "ties":
        values = rng.integers(0, 3, shape).astype("float64")
    elif kind == "rising":
        values = np.sort(rng.normal(size=shape), axis=-1)
    elif "int" in dtype:
        limits = np.iinfo(dtype)
        values = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        values = np.where(rng.random(shape) < 0.1, rng.choice(np.array([limits.min, limits.max], dtype), shape), values)
    else:
        odd = rng.choice([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1.0], shape)
        values = np.where(rng.random(shape) < (0.2 if kind == "mixed" else 0), odd, rng.normal(size=shape))
    return nd.array(values, mx.cpu(), values.dtype).astype(dtype)


def to_numpy(x):
    return (x.astype("float32") if x.dtype.__name__ == "bfloat16" else x).asnumpy()


def stable_order(values, axis, is_ascend):
    ranks = np.unique(values, return_inverse=True)[1].reshape(values.shape)
    return np.argsort(ranks if is_ascend else -ranks, axis, kind="stable")


def check_topk(ctx, x, axis, ks, is_ascend):
    values = to_numpy(x)
    order = stable_order(values, axis, is_ascend)
    for k in ks:
        found, indices = nd.topk(x.copyto(ctx), axis, k, "both", is_ascend)
        expected = order.take(range(k), axis)
        assert np.array_equal(indices.asnumpy(), expected), k
        # The very elements: a zero keeps its sign, and so does NaN.
        assert to_numpy(found).tobytes() == np.take_along_axis(values, expected, axis).tobytes(), k


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(300, 7), (37, 64), (300, 65), (150, 1025), (3, 4097), (2, 8192), (3, 20_011)])
def test_every_dtype_in_both_directions(ctx, shape, dtype):
    for is_ascend in True, False:
        check_topk(ctx, draw(shape, dtype), 1, {1, 5, shape[1] // 5, shape[1] // 2 + 1, shape[1]}, is_ascend)


@pytest.mark.parametrize("kind", ["mixed", "distinct", "ties", "rising"])
@pytest.mark.parametrize(
    "shape", [(5, 1), (1, 2), (17, 256), (1100, 257), (2, 8193), (1, 300_007), (3, 140_000), (300, 8200)]
)
def test_any_k_of_any_length(ctx, shape, kind):
    length = shape[1]
    ks = {min(k, length) for k in (1, 8, 9, 64, 65, 129, 1024, 1025, length // 4 + 1, (length + 1) // 2, length)}
    check_topk(ctx, draw(shape, "float32", kind), 1, ks if shape[0] < 300 else {8, 100, length}, False)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("length", [300, 140_000])
def test_small_integers_of_both_signs(ctx, dtype, length):
    values = np.random.default_rng(0).integers(-200, 300, (1, length))
    check_topk(ctx, nd.array(values, mx.cpu(), dtype), 1, {60, length}, True)


@pytest.mark.parametrize("shape", [(5, 7, 3), (2, 64, 37), (70, 3, 400), (3, 65, 2), (9001, 2, 1)])
@pytest.mark.parametrize("axis", [0, 1, 2, None])
def test_any_axis_of_a_view_with_its_gradient(ctx, shape, axis):
    values = to_numpy(draw(shape, "float32", "ties"))
    x = nd.array(values.T.copy(), ctx).T
    x.attach_grad()
    lines, along = (values.ravel(), 0) if axis is None else (values, axis)
    np.testing.assert_array_equal(x.argsort(axis).asnumpy(), stable_order(lines, along, True))
    order = stable_order(lines, along, False)
    for k in 1, lines.shape[along]:
        chosen = order.take(range(k), along)
        head = np.random.default_rng(1).uniform(1, 2, chosen.shape).astype("float32")
        with mx.autograd.record():
            found = nd.topk(x, axis, k, "value")
        found.backward(nd.array(head, ctx))
        assert found.is_dense
        np.testing.assert_array_equal(found.asnumpy(), np.take_along_axis(lines, chosen, along))
        expected = np.zeros_like(lines)
        np.put_along_axis(expected, chosen, head, along)
        np.testing.assert_array_equal(x.grad.asnumpy(), expected.reshape(shape))
        np.testing.assert_array_equal(nd.topk(x, axis, k, "mask").asnumpy(), expected.reshape(shape) != 0)


@pytest.mark.parametrize("shape", [(0, 100), (100, 0), (0, 0)])
def test_an_empty_array(ctx, shape):
    for axis in 0, 1:
        assert nd.zeros(shape, ctx).sort(axis).shape == nd.zeros(shape, ctx).argsort(axis).shape == shape
