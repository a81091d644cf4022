"""What tests/mxnet cannot compare with stored results: distributions, errors, and traces of the composite ops."""

import math

import numpy as np
import pytest

import ndrt as mx
from ndrt import autograd, nd

COUNT = 20_000


def assert_frequencies(draws, chances):
    counts = np.bincount(draws.asnumpy().astype(int).ravel(), minlength=len(chances))[: len(chances)]
    expected = np.array(chances) * draws.size
    assert (abs(counts - expected) <= 5 * np.sqrt(expected)).all(), (counts, expected)


def assert_moments(draws, mean, variance):
    values = draws.asnumpy().astype(float)
    assert abs(values.mean() - mean) < 5 * math.sqrt(variance / values.size)
    assert values.var() == pytest.approx(variance, rel=0.1)


def test_poisson(ctx):
    mx.random.seed(0)
    chances = [math.exp(-2.5) * 2.5**k / math.factorial(k) for k in range(9)]
    assert_frequencies(nd.random.poisson(2.5, COUNT, ctx=ctx), chances)
    rates = [0.01, 1e6]
    draws = nd.sample_poisson(nd.array(rates, ctx), COUNT)
    assert (draws.shape, draws.dtype, draws.context) == ((2, COUNT), np.float32, ctx)
    assert_frequencies(draws[0], [math.exp(-0.01), 0.01 * math.exp(-0.01)])
    assert_moments(draws[1], 1e6, 1e6)
    with pytest.raises(ValueError, match="poisson: expected rates from 0"):
        nd.random.poisson(-1)


def test_the_other_distributions(ctx):
    mx.random.seed(0)
    with ctx:
        assert_moments(nd.random.exponential(4, COUNT), 4, 16)
        assert_moments(nd.random_exponential(4, COUNT), 1 / 4, 1 / 16)
        assert_moments(nd.random.negative_binomial(3, 0.4, COUNT), 4.5, 4.5 / 0.4)
        assert_moments(nd.random.generalized_negative_binomial(2, 0.5, COUNT), 2, 4)
        assert_moments(nd.random.normal(nd.array([0, 3]), nd.array([1, 2]), COUNT)[1], 3, 4)
        assert_moments(nd.random.uniform(nd.array([0, 3]), 9, COUNT)[1], 6, 3)
        assert_moments(nd.random.normal_like(nd.zeros(COUNT), 1, 2), 1, 4)


def test_multinomial(ctx):
    mx.random.seed(0)
    chances = [[0, 0.1, 0.2, 0, 0.7, 0], [0.5, 0, 0, 0.25, 0, 0.25]]
    data = nd.array(chances, ctx)
    data.attach_grad()
    with autograd.record():
        draws, logarithms = nd.random.multinomial(data, (4, COUNT // 4), get_prob=True)
    logarithms.backward()
    assert (draws.shape, draws.dtype) == ((2, 4, COUNT // 4), np.int32)
    for row, own, grad in zip(draws, chances, data.grad.asnumpy(), strict=True):
        assert_frequencies(row, own)
        np.testing.assert_allclose(grad * own, np.bincount(row.asnumpy().ravel(), minlength=6), rtol=1e-4)


@pytest.mark.parametrize(("bins", "span"), [(1, None), (7, None), (16, (-1, 1))])
def test_histogram(ctx, bins, span):
    values = np.random.default_rng(0).integers(-20, 21, (30, 9)) / 8
    counts, edges = nd.histogram(nd.array(values, ctx), bins, span)
    expected = np.histogram(values, bins, span)
    np.testing.assert_equal(counts.asnumpy(), expected[0])
    np.testing.assert_allclose(edges.asnumpy(), expected[1], atol=1e-6)


def test_a_loop_that_ends_early_is_padded_with_zeros(ctx):
    outputs, (last,) = nd.contrib.while_loop(lambda k: k < 2, lambda k: (k + 5, [k + 1]), [nd.zeros(1, ctx)], 4)
    assert (outputs.tolist(), last.tolist()) == ([[5], [6], [0], [0]], [2])


def test_hypot_does_not_overflow(ctx):
    assert nd.hypot(nd.array([3e30], ctx), nd.array([4e30], ctx)).item() == pytest.approx(5e30)


def test_a_0_d_array_has_the_shape_that_mxnet_would_give_it(ctx):
    assert nd.ones((), ctx).shape_array().tolist() == [1]


def test_slices_are_assigned_in_place(ctx):
    x = nd.zeros((2, 3), ctx)
    assert x.slice_assign_scalar(7, (1, None), (2, None), (1, 2)) is x
    assert x.tolist() == [[0, 0, 0], [7, 0, 7]]


def test_a_model_of_composites_takes_another_batch(ctx):
    def function(data):
        return nd.contrib.div_sqrt_dim(nd.hard_sigmoid(data).space_to_depth(2)).tril().silu()

    model = mx.Model.trace(function, data=nd.ones((1, 1, 4, 4), ctx))
    x = nd.random.normal(shape=(3, 1, 4, 4), ctx=ctx)
    np.testing.assert_allclose(model(data=x)[0].asnumpy(), function(x).asnumpy(), rtol=1e-6)


def test_errors_name_the_op():
    x = nd.ones((2, 3))
    with pytest.raises(TypeError, match="softmin: input 'data' must be an NDArray, got list"):
        nd.softmin([1, 2])
    with pytest.raises(mx.Error, match=r"SoftmaxActivation.*'mode' set to 'row'"):
        nd.SoftmaxActivation(x, "row")
    with pytest.raises(ValueError, match=r"linalg_gemm2.*\(2, 3\)"):
        nd.linalg.gemm2(x, x)
    with pytest.raises(AttributeError, match=r"there is no ndrt\.nd\.linalg\.potrf"):
        nd.linalg_potrf  # noqa: B018
