"""Gathers, their gradients and scatter_add against NumPy, at the sizes where their kernels change."""

import numpy as np
import pytest

import ndrt as mx
from ndrt import autograd, nd

WORDS = ["uint8", "float16", "float32", "int64"]


def whole_numbers(rng, shape, dtype="float32"):
    """Their sums are exact in any order."""
    return rng.integers(0 if dtype == "uint8" else -8, 9, shape).astype(dtype)


def layouts(values, ctx):
    """Dense, transposed, backwards, and with rows that start one element into aligned ones."""
    yield nd.array(values, ctx, values.dtype)
    yield nd.array(values.T.copy(), ctx, values.dtype).T
    yield nd.array(values[::-1].copy(), ctx, values.dtype)[::-1]
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(1, 15)])
    yield nd.array(padded, ctx, values.dtype)[..., 1:-15]


def draw_indices(rng, count, extent, spread):
    indices = rng.integers(0, extent, count)
    if spread == "padded":
        indices[rng.random(count) < 0.7] = extent // 2
    elif spread == "one long group":
        indices[rng.choice(count, min(count, 17), replace=False)] = extent - 1
    elif spread == "skewed":
        indices = (rng.zipf(1.3, count) - 1) % extent
    return indices


def added(base, indices, values, axis):
    total = np.moveaxis(base, axis, 0).astype("float64")
    np.add.at(total, indices, np.moveaxis(values, axis, 0).astype("float64"))
    return np.moveaxis(total, 0, axis)


def with_gradient(function, x, head):
    x.attach_grad()
    with autograd.record():
        result = function(x)
    result.backward(nd.array(head, x.ctx, x.dtype))
    return result.asnumpy(), x.grad.asnumpy()


@pytest.mark.parametrize("dtype", WORDS)
@pytest.mark.parametrize("width", [1, 2, 3, 7, 8, 16, 63, 64, 65, 226, 257, 1024, 1031])
def test_take_of_rows_of_any_width_and_alignment(ctx, dtype, width):
    rng = np.random.default_rng(0)
    table = whole_numbers(rng, (3, 29, width), dtype)
    for axis in range(3):
        indices = rng.integers(0, table.shape[axis], (2, 19))
        expected = table.take(indices, axis)
        for x, out in zip(layouts(table, ctx), layouts(np.zeros_like(expected), ctx), strict=True):
            np.testing.assert_array_equal(nd.take(x, nd.array(indices, ctx, "int64"), axis).asnumpy(), expected)
            nd.take(x, nd.array(indices, ctx, "int32"), axis, out=out)
            np.testing.assert_array_equal(out.asnumpy(), expected)


@pytest.mark.parametrize("index_dtype", ["int64", "int32", "float32", "float64", "int16"])
@pytest.mark.parametrize("mode", ["raise", "wrap", "clip"])
def test_indices_of_any_dtype_and_mode_in_a_large_transposed_table(ctx, index_dtype, mode):
    rng = np.random.default_rng(1)
    table, indices = whole_numbers(rng, (520, 515)).T, rng.integers(-515, 515, 1500)
    head = whole_numbers(rng, (1500, 520))
    chosen = nd.array(indices, ctx, index_dtype)
    found, gradient = with_gradient(lambda x: nd.take(x, chosen, mode=mode), nd.array(table.T, ctx).T, head)
    positions = np.arange(515).take(indices, mode=mode)
    np.testing.assert_array_equal(found, table[positions])
    np.testing.assert_array_equal(gradient, added(np.zeros_like(table), positions, head, 0))


# Of each: the slabs before the axis, its extent, the entries, and the width of a row.
SCATTERS = [
    (1, 5, 1, 3),
    (3, 7, 33, 1),
    (1, 700, 1024, 21),
    (2, 2500, 65, 5),
    (1, 700, 1025, 21),
    (5, 300, 4097, 1),
    (1, 9001, 9000, 3),
    (2, 256, 2000, 67),
    (1, 1100, 1100, 288),
    (1, 70_001, 150_000, 2),
    (2, 40_000, 2000, 1),
    (1, 9000, 1100, 65),
    (1, 3, 20, 90_001),
    (6, 6000, 24_000, 5),
]


@pytest.mark.parametrize("spread", ["uniform", "padded", "one long group", "skewed"])
@pytest.mark.parametrize(("outer", "extent", "count", "inner"), SCATTERS)
def test_scatter_add_and_the_gradient_of_take(ctx, outer, extent, count, inner, spread):
    rng = np.random.default_rng(2)
    base, values = whole_numbers(rng, (outer, extent, inner)), whole_numbers(rng, (outer, count, inner))
    indices = draw_indices(rng, count, extent, spread)
    chosen, x = nd.array(indices, ctx, "int64"), nd.array(base, ctx)
    expected = added(base, indices, values, 1)
    np.testing.assert_array_equal(nd.scatter_add(x, chosen, nd.array(values, ctx), axis=1).asnumpy(), expected)
    np.testing.assert_array_equal(with_gradient(lambda x: nd.take(x, chosen, 1), x, values)[1], expected - base)


@pytest.mark.parametrize("dtype", ["float16", "float64", "int8", "uint8", "int32", "int64"])
@pytest.mark.parametrize(("count", "inner"), [(900, 1), (900, 70), (3000, 3), (3000, 70)])
def test_scatter_add_rounds_or_wraps_once(ctx, dtype, count, inner):
    rng = np.random.default_rng(3)
    base, values = whole_numbers(rng, (50, inner), dtype), abs(whole_numbers(rng, (count, inner), dtype))
    indices = draw_indices(rng, count, 50, "padded")
    found = nd.scatter_add(nd.array(base, ctx, dtype), nd.array(indices, ctx), nd.array(values, ctx, dtype))
    np.testing.assert_array_equal(found.asnumpy(), added(base, indices, values, 0).astype("int64").astype(dtype))


@pytest.mark.parametrize("spread", ["uniform", "padded", "skewed"])
@pytest.mark.parametrize(("count", "inner"), [(1000, 90), (40_000, 3), (5000, 70)])
def test_scatter_add_gives_the_same_bits_every_time(ctx, spread, count, inner):
    rng = np.random.default_rng(4)
    base, values = rng.normal(size=(2, count, inner))
    indices = draw_indices(rng, count, count, spread)
    inputs = [nd.array(each, ctx, each.dtype) for each in (base, indices, values)]
    threads, results = mx.num_threads(), set()
    for each in 1, 2, 5, threads:
        mx.set_num_threads(each)
        results.add(nd.scatter_add(*inputs).asnumpy().tobytes())
    assert len(results) == 1
    np.testing.assert_allclose(np.frombuffer(results.pop()), added(base, indices, values, 0).ravel(), atol=1e-9)


@pytest.mark.parametrize("count", [4, 4000])
@pytest.mark.parametrize("inner", [1, 3, 70])
def test_scatter_add_keeps_special_values_to_their_positions(ctx, count, inner):
    base, values = np.full((1500, inner), -0.0, "float32"), np.zeros((count, inner), "float32")
    indices = np.arange(count) % 4
    values[:2] = [[np.nan], [np.inf]]
    indices[-2:], values[-2:], base[2] = 2, 3e38, -3e38
    found = nd.scatter_add(nd.array(base, ctx), nd.array(indices, ctx), nd.array(values, ctx)).asnumpy()
    np.testing.assert_array_equal(found[:3].T, np.float32([[np.nan, np.inf, 3e38]] * inner))
    assert np.signbit(found[4:]).all()


@pytest.mark.parametrize(
    ("extent", "count", "common"), [(9, 9, 0), (5000, 5000, 0), (5000, 5000, 4000), (50_000, 2000, 0)]
)
def test_scatter_add_reports_a_bad_index_among_many(ctx, extent, count, common):
    indices = np.arange(count)
    indices[:common], indices[-2] = 0, extent
    with pytest.raises(IndexError, match=f"index {extent}, at position {count - 2}"):
        nd.scatter_add(nd.zeros((extent, 2), ctx), nd.array(indices, ctx), nd.ones((count, 2), ctx)).asnumpy()


@pytest.mark.parametrize(("shape", "count"), [((0, 3), 0), ((4, 3), 0), ((4, 0), 2), ((4, 0), 2000), ((300_000, 1), 0)])
def test_empty_gathers_and_scatters(ctx, shape, count):
    x, indices, values = nd.ones(shape, ctx), nd.zeros(count, ctx), np.ones((count, shape[1]))
    np.testing.assert_array_equal(nd.scatter_add(x, indices, nd.array(values, ctx)).asnumpy(), np.ones(shape))
    found, gradient = with_gradient(lambda x: nd.take(x, indices), x, values)
    assert found.shape == values.shape
    np.testing.assert_array_equal(gradient, np.zeros(shape))


@pytest.mark.parametrize("dtype", ["float16", "float64"])
@pytest.mark.parametrize("shape", [(1, 1, 1), (3001, 3, 1), (5, 7, 11), (2, 70_001, 1), (3, 5, 2100), (4, 0, 3)])
def test_pick_and_its_gradient_along_each_axis(ctx, dtype, shape):
    rng = np.random.default_rng(5)
    values = whole_numbers(rng, shape, dtype)
    for axis in np.flatnonzero(shape).tolist():
        index = rng.integers(0, shape[axis], (*shape[:axis], 1, *shape[axis + 1 :]))
        head, expected = whole_numbers(rng, index.shape, dtype), np.zeros_like(values)
        np.put_along_axis(expected, index, head, axis)
        chosen = nd.array(index.squeeze(axis), ctx, "int64")
        for x in layouts(values, ctx):
            found, gradient = with_gradient(lambda x, i=chosen, a=axis: nd.pick(x, i, a), x, head.squeeze(axis))
            np.testing.assert_array_equal(found, np.take_along_axis(values, index, axis).squeeze(axis))
            np.testing.assert_array_equal(gradient, expected)


@pytest.mark.parametrize("dtype", WORDS)
@pytest.mark.parametrize(("count", "depth"), [(0, 3), (9, 1), (7001, 3), (50, 1031), (3, 140_001)])
def test_one_hot(ctx, dtype, count, depth):
    indices = np.random.default_rng(6).integers(0, depth, count)
    found = nd.one_hot(nd.array(indices, ctx, "int32"), depth, 5, 2, dtype=dtype)
    np.testing.assert_array_equal(found.asnumpy(), np.where(indices[:, None] == np.arange(depth), 5, 2))


@pytest.mark.parametrize("features", [(), (3,), (4,), (2, 5), (67,), (512,)])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_sequences_and_their_gradients(ctx, features, dtype):
    rng = np.random.default_rng(7)
    values, head = whole_numbers(rng, (2, 23, 31, *features), dtype)
    lengths, steps, samples = rng.integers(1, 24, 31), np.arange(23)[:, None], np.arange(31)
    given = nd.array(lengths.repeat(2), ctx, "int64")[::2]
    is_kept = (steps < lengths).reshape(23, 31, *[1] * len(features))
    sources = np.where(steps < lengths, lengths - 1 - steps, steps)
    last = np.zeros_like(values)
    last[lengths - 1, samples] = head[0]
    forms = [
        (lambda x: nd.sequence_mask(x, given, value=9), np.where(is_kept, values, 9), head, head * is_kept),
        (lambda x: nd.sequence_reverse(x, given), values[sources, samples], head, head[sources, samples]),
        (lambda x: nd.sequence_last(x, given), values[lengths - 1, samples], head[0], last),
        (lambda x: nd.sequence_last(x.swapaxes(0, 1), given, axis=1), values[lengths - 1, samples], head[0], last),
        (
            lambda x: nd.sequence_mask(x.swapaxes(0, 1), given, axis=1).swapaxes(0, 1),
            values * is_kept,
            head,
            head * is_kept,
        ),
    ]
    for function, expected, head_gradient, gradient in forms:
        for x in layouts(values, ctx):
            np.testing.assert_equal(with_gradient(function, x, head_gradient), (expected, gradient))


@pytest.mark.parametrize("count", [1, 2048, 2049, 200_001])
def test_long_ranges(ctx, count):
    np.testing.assert_array_equal(nd.arange(3, 3 + count, ctx=ctx, dtype="int32").asnumpy(), 3 + np.arange(count))
    np.testing.assert_array_equal(nd.arange(count, repeat=3, ctx=ctx).asnumpy(), np.arange(count).repeat(3))
    found = nd.linspace(0.1, 0.7, count + 1, ctx=ctx, dtype="float64").asnumpy()
    np.testing.assert_allclose(found, np.linspace(0.1, 0.7, count + 1), rtol=1e-15)
    assert found[-1] == 0.7
