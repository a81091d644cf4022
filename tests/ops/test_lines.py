"""gather, scatter_nd, the triangles, diag, std and nansum, against NumPy."""

import math

import numpy as np
import pytest

from ndrt import autograd, nd


def result_and_gradient(function, x, head):
    x.attach_grad()
    with autograd.record():
        result = function(x)
    result.backward(nd.array(head, x.context, "float64").astype(result.dtype))
    return result.asnumpy(), x.grad.asnumpy()


# Many short lines, strips of a middle axis, lines in several tiles, and lines too long for one warp.
@pytest.mark.parametrize(
    ("shape", "count"),
    [
        ((700, 5, 1), 3),
        ((3, 40, 301), 50),
        ((2, 13_001, 1), 900),
        ((2, 7001, 3), 5),
        ((2, 9, 3), 16_385),
        ((1, 50, 1), 20_000),
        ((2, 3, 2), 0),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_gather_adds_up_the_gradients_of_repeated_indices(ctx, shape, count, dtype):
    random = np.random.default_rng(0)
    x = random.integers(-9, 9, shape)
    index = random.integers(shape[1], size=(shape[0], count, shape[2]))
    index *= random.random(index.shape) < 0.6
    head = random.integers(-9, 9, index.shape)
    expected = np.zeros(shape)
    np.add.at(expected, (np.arange(shape[0])[:, None, None], index, np.arange(shape[2])), head)
    for given in (nd.array(index, ctx, "int64"), nd.array(index, ctx, "uint16"), index):
        found, grad = result_and_gradient(lambda x, given=given: nd.gather(x, given, -2), nd.array(x, ctx, dtype), head)
        np.testing.assert_equal(found, np.take_along_axis(x, index, 1))
        np.testing.assert_equal(grad, expected)


@pytest.mark.parametrize("bad", [-1, 3, 0.5])
def test_gather_refuses_a_bad_index(ctx, bad):
    with pytest.raises(IndexError, match=f"gather: index {bad}"):
        nd.gather(nd.ones((2, 3), ctx), nd.array([[0], [bad]], ctx), 1).asnumpy()


def test_shapes_that_do_not_fit():
    x = nd.ones((2, 3))
    for call, message in [
        (lambda: nd.gather(x, nd.zeros((3, 1)), 1), "gather: expected an index with the axes of shape"),
        (lambda: nd.gather(x, nd.zeros(2), 1), "gather: expected an index with the axes of shape"),
        (lambda: nd.scatter_nd(x, nd.zeros((1, 3)), (4, 3)), r"scatter_nd: expected data of shape \(3, 3\)"),
        (lambda: nd.tril(x[0]), "tril: expected matrices"),
        (lambda: nd.diag(x, axis2=-2), "diag: expected two axes"),
        (lambda: nd.broadcast_axis(x, 0, 4), "does not have extent 1"),
        (lambda: nd.moveaxis(x, (0, 0), (0, 1)), "moveaxis: expected distinct axes"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_scatter_nd_keeps_the_last_value_and_refuses_a_bad_index(ctx):
    values = nd.array([1, 2, 3], ctx)
    assert nd.scatter_nd(values, nd.array([[1, -1, 1]], ctx), (3,)).tolist() == [0, 3, 2]
    for indices in ([[0, 3, 1]], [[0, 1, 1], [0, 3, 1]]):
        with pytest.raises(IndexError, match="index 3"):
            (nd.scatter_nd(values, nd.array(indices, ctx), (3,) * len(indices)) + 1).asnumpy()


@pytest.mark.parametrize("shape", [(1, 1), (70, 1), (1, 70), (9, 5, 3), (3, 130, 257), (30_000, 3)])
@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64"])
def test_triangles_and_diagonals(ctx, shape, dtype):
    values = np.random.default_rng(0).integers(1, 99, shape).astype(dtype)
    x = nd.array(values, ctx, dtype)
    for k in (0, 1, -1, 40, -40, -20_000):
        np.testing.assert_equal(nd.tril(x, k).asnumpy(), np.tril(values, k))
        np.testing.assert_equal(nd.triu(x, k).asnumpy(), np.triu(values, k))
        np.testing.assert_equal(nd.diag(x, k, -2, -1).asnumpy(), np.diagonal(values, k, -2, -1))
    assert (nd.tril(x, 2**63 - 1) == x).all()
    assert not nd.tril(x, -(2**63)).any()


def test_a_triangle_drops_nan(ctx):
    assert nd.triu(nd.full((2, 2), math.nan, ctx), 2).tolist() == [[0, 0], [0, 0]]


@pytest.mark.parametrize(
    ("dtype", "scale"), [("float16", 2e4), ("float32", 1e30), ("float32", 1e-30), ("float64", 1e250)]
)
def test_std_holds_where_the_variance_is_out_of_range(ctx, dtype, scale):
    x = nd.array(np.array([[-1, 1, 1, -1], [1, 1, 1, 1]]) * scale, ctx, dtype)
    found, grad = result_and_gradient(lambda x: x.std(1), x, [1, 1])
    np.testing.assert_allclose(found, [scale, 0], rtol=1e-3)
    np.testing.assert_allclose(grad, [[-0.25, 0.25, 0.25, -0.25], [0] * 4], rtol=1e-3)
    np.testing.assert_allclose(np.std(x[0], ddof=1).item(), scale * math.sqrt(4 / 3), rtol=1e-3)


@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize("shape", [(3, 20_001), (5000, 7)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_nansum(ctx, shape, axis, dtype):
    random = np.random.default_rng(0)
    values = np.where(random.random(shape) < 0.3, math.nan, random.integers(-9, 9, shape))
    values[0, 0] = math.inf
    expected = np.nansum(values, axis)
    found, grad = result_and_gradient(lambda x: x.nansum(axis), nd.array(values, ctx, dtype), np.ones_like(expected))
    np.testing.assert_equal(found, expected)
    np.testing.assert_equal(grad, ~np.isnan(values))
