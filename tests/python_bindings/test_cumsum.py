"""cumsum and its gradient against NumPy, for lines that fill tiles and chunks in every way."""

import numpy as np
import pytest

import ndrt as mx
from ndrt import nd

ROWS = [
    (1, 2500),
    (2, 4999),
    (9000, 1),
    (3001, 3),
    (700, 16),
    (90, 511),
    (21, 1027),
    (7, 4096),
    (5, 8193),
    (3, 20_001),
    (2, 600_007),
]
COLUMNS = [(3, 5, 2), (2, 128, 9), (2, 129, 1030), (1, 40_000, 3), (1, 700, 300), (900, 7, 40)]


def running_sums(ctx, values, dtype):
    """Those from the start, and from the end. The array starts one element past an aligned address."""
    padded = nd.array(np.append(0, values), ctx, dtype)
    for x in padded[1:].reshape(values.shape), nd.array(values, ctx, dtype):
        if "float" not in dtype:
            yield x.cumsum(1), None
            continue
        x.attach_grad()
        with mx.autograd.record():
            sums = x.cumsum(1)
        sums.backward(x.detach())
        yield sums, x.grad


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float64", "int8", "int64"])
@pytest.mark.parametrize("shape", ROWS + COLUMNS)
def test_sums_of_whole_numbers_are_rounded_once(ctx, shape, dtype):
    values = np.random.default_rng(0).integers(-9, 10, shape).astype("float64")
    exact = values.cumsum(1), np.flip(np.flip(values, 1).cumsum(1), 1)
    for results in running_sums(ctx, values, dtype):
        for found, expected in zip(results, exact, strict=True):
            if found is not None:
                rounded = nd.array(expected, mx.cpu(), "float64").astype(found.dtype)
                assert np.array_equal(found.astype("float64").asnumpy(), rounded.astype("float64").asnumpy())


@pytest.mark.parametrize("shape", [(3001, 3), (21, 1027), (3, 20_001), (2, 129, 30)])
def test_nan_and_infinity_stay_in_their_line(ctx, shape):
    values = np.ones(shape)
    values[1, 1], values[0, -1] = np.nan, np.inf
    for sums, gradient in running_sums(ctx, values, "float32"):
        np.testing.assert_array_equal(sums.asnumpy(), values.cumsum(1))
        np.testing.assert_array_equal(gradient.asnumpy(), np.flip(np.flip(values, 1).cumsum(1), 1))


def test_a_sum_may_leave_the_range_for_a_long_way(ctx):
    values = np.zeros(100_000)
    values[[5, 6, 70_000]] = 1e308, 1e308, -1e308
    sums = nd.array(values, ctx, "float64").cumsum().asnumpy()
    assert sums[[5, 6, 69_999, 70_000, -1]].tolist() == [1e308, np.inf, np.inf, 1e308, 1e308]


@pytest.mark.parametrize("shape", [(1, 6_000_001), (3, 70_001), (1, 30_000, 9), (1, 300, 1100)])
def test_the_bits_do_not_depend_on_threads_or_timing(ctx, shape):
    values = np.random.default_rng(0).normal(size=shape)
    x, threads, results = nd.array(values, ctx, "float64"), mx.num_threads(), []
    try:
        for count in 1, 2, 7:
            mx.set_num_threads(count)
            results.append(x.cumsum(1).asnumpy())
    finally:
        mx.set_num_threads(threads)
    np.testing.assert_allclose(results[0], values.astype(np.longdouble).cumsum(1), rtol=0, atol=1e-10)
    assert all(np.array_equal(result, results[0]) for result in results)
