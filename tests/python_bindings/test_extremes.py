"""Where a result fits its dtype, nothing overflows, underflows or cancels on the way. A weight of 0 removes a term."""

import math

import numpy as np
import pytest
import torch

from ndrt import autograd, gluon, nd

INF, NAN = math.inf, math.nan
# Squares leave the range at each of these.
SIZES = [
    ("float64", 1e154),
    ("float64", 4e307),
    ("float64", 1e-200),
    ("float32", 8e37),
    ("float32", 1e-30),
    ("float16", 1.6e4),
]


def with_gradient(function, x, head=None):
    x.attach_grad()
    with autograd.record():
        y = function(x)
    y.backward(head)
    return y.asnumpy(), x.grad.asnumpy()


def assert_close(found, expected, dtype):
    np.testing.assert_allclose(np.asarray(found, "float64"), expected, rtol=20 * np.finfo(dtype).eps)


@pytest.mark.parametrize(("dtype", "size"), SIZES)
def test_norms_of_huge_and_tiny_values(ctx, dtype, size):
    size = min(size, float(np.finfo(dtype).max) / 5.1)
    x = nd.array([3 * size, -4 * size], ctx, dtype)
    length, gradient = with_gradient(nd.norm, x)
    assert_close(length, 5 * size, dtype)
    assert_close(gradient, [0.6, -0.8], dtype)
    assert_close((x.tile(4096) / 64).norm().item(), 5 * size, dtype)
    arrays = [x.copy()[:1], x.copy()[1:], nd.zeros(1, ctx)]
    assert_close(gluon.utils.clip_global_norm(arrays, size), 5 * size, dtype)
    assert_close([array.item() for array in arrays], [0.6 * size, -0.8 * size, 0], dtype)


def test_clipping_by_a_factor_that_would_underflow(ctx):
    x = nd.array([3e37, 4e37], ctx)
    gluon.utils.clip_global_norm([x], 5e-12)
    assert_close(x.asnumpy(), [3e-12, 4e-12], "float32")


@pytest.mark.parametrize(("dtype", "size"), SIZES)
@pytest.mark.parametrize("name", ["layer_norm", "l2_normalization"])
def test_normalising_does_not_depend_on_the_scale(ctx, name, dtype, size):
    values, head = np.array([[4.0, -4, -4, -3], [1, 2, 4, 3]]), np.array([[1.0, 2, -3, 5], [4, -1, 1, -2]])
    head *= size**0.5
    gamma, beta = nd.ones(4, ctx, dtype), nd.zeros(4, ctx, dtype)
    ours = (
        (lambda x: nd.layer_norm(x, gamma, beta, eps=0))
        if name == "layer_norm"
        else lambda x: nd.l2_normalization(x, 0)
    )
    found, gradient = with_gradient(ours, nd.array(values * size, ctx, dtype), nd.array(head, ctx, dtype))
    x = torch.tensor(values, requires_grad=True)
    expected = torch.layer_norm(x, (4,), eps=0) if name == "layer_norm" else torch.nn.functional.normalize(x)
    expected.backward(torch.tensor(head))
    assert_close(found, expected.detach(), dtype)
    np.testing.assert_allclose(gradient, x.grad / size, atol=20 * np.finfo(dtype).eps * size**-0.5, rtol=0)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_sums_and_products_may_pass_beyond_the_range(ctx, dtype):
    most = 2.0 ** (np.finfo(dtype).maxexp - 1)
    x = nd.array([most, most, -most], ctx, dtype)
    assert (x.sum().item(), x.cumsum()[2].item(), x[:2].tile(3000).mean().item()) == (most, most, most)
    assert nd.array([most] * 50 + [1 / most] * 50, ctx, dtype).prod().item() == 1
    assert_close(with_gradient(nd.prod, nd.array([4 / most, -8 / most], ctx, dtype))[1] * most, [-8, 4], "float32")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("rows", [25, 25_000])
def test_a_product_keeps_its_digits_through_the_subnormal_numbers(ctx, dtype, rows):
    # The running product of each column comes down to 2**-1070, where a float64 has four bits, and goes back up.
    x = np.ones((rows, 8))
    x[:21] = np.array([1.1] + [2.0**-107] * 10 + [2.0**107] * 10)[:, None]
    assert_close(nd.array(x, ctx, dtype).prod(0).asnumpy(), [1.1] * 8, dtype)
    x[-1] = 0
    assert nd.array(x, ctx, dtype).prod().item() == 0


def test_a_slope_may_overflow_where_the_gradient_does_not(ctx):
    head = nd.array([2.0**-100], ctx)
    assert with_gradient(nd.rsqrt, nd.array([2.0**-100], ctx), head)[1] == [-(2.0**49)]
    assert with_gradient(nd.log, nd.array([2.0**-140], ctx), head)[1] == [2.0**40]


def test_halves_add_up_and_divide_in_float32(ctx):
    x = nd.array([60000.0], ctx, "float16")
    assert nd.add_n(x, x, -x).item() == 60000
    numerator = nd.array([2.0**-24], ctx, "float16")
    assert with_gradient(lambda b: numerator / b, nd.array([2.0**-17], ctx, "float16"))[1] == [-1024]


@pytest.mark.parametrize(("dtype", "size"), [("float64", 2.0**513), ("float32", 2.0**65), ("float16", 2.0**9)])
def test_a_mean_of_squares_may_fit_where_a_square_does_not(ctx, dtype, size):
    x = nd.array([size, -size] + [0] * 30, ctx, dtype)
    variance, gradient = with_gradient(nd.var, x)
    assert (variance, gradient[0]) == (size / 16 * size, size / 16)
    loss, gradient = with_gradient(lambda pred: gluon.loss.L2Loss()(pred[None], nd.zeros_like(pred)), x)
    assert (loss, gradient[0]) == (size / 32 * size, size / 32)


@pytest.mark.parametrize("weight", [3, -3])
@pytest.mark.parametrize("sample_weight", [None, 2, [1, 0, 5]])
def test_the_l2_loss_and_its_gradient_with_each_kind_of_weight(ctx, weight, sample_weight):
    gaps = np.arange(-2.0, 4).reshape(2, 3)
    given = None if sample_weight is None else nd.array(sample_weight, ctx)
    loss = gluon.loss.L2Loss(weight, batch_axis=1)
    found, gradient = with_gradient(lambda x: loss(x, nd.ones_like(x), given), nd.array(gaps + 1, ctx))
    factors = weight * np.array(sample_weight or 1)
    assert_close(found, (factors * gaps**2 / 2).mean(0), "float32")
    assert_close(gradient, factors * gaps / 2, "float32")


def test_the_l2_loss_of_halves_and_of_integers(ctx):
    loss = gluon.loss.L2Loss()(nd.array([[256]], ctx, "float16"), nd.array([[0]], ctx, "float16"))
    assert (loss.tolist(), loss.dtype) == ([32768], np.float16)
    assert gluon.loss.L2Loss()(nd.array([[201]], ctx, "uint8"), nd.array([[0]], ctx, "uint8")).tolist() == [20200.5]


def test_the_l1_loss_of_halves_and_of_integers(ctx):
    far = nd.array([[60000, 0]], ctx, "float16")
    loss = gluon.loss.L1Loss()(far, -far)
    assert (loss.tolist(), loss.dtype) == ([60000], np.float16)
    assert gluon.loss.L1Loss()(nd.array([[1]], ctx, "uint8"), nd.array([[201]], ctx, "uint8")).tolist() == [200]


def test_the_l1_loss_keeps_a_nan_and_has_no_slope_at_0(ctx):
    label = nd.ones((4, 1), ctx)
    found, gradient = with_gradient(lambda x: gluon.loss.L1Loss()(x, label), nd.array([[NAN], [-INF], [1], [3]], ctx))
    assert_close(found, [NAN, INF, 0, 2], "float32")
    assert_close(gradient, [[NAN], [-1], [0], [1]], "float32")


def test_the_cross_entropy_of_halves_that_are_far_apart(ctx):
    logits, label = (nd.array([row], ctx, "float16") for row in ([40000, -40000], [0.75, 0.25]))
    loss = gluon.loss.SoftmaxCELoss(sparse_label=False)(logits, label)
    assert (loss.tolist(), loss.dtype) == ([20000], np.float16)


def test_a_summary_describes_huge_and_tiny_weights(ctx):
    for size, text in [(1e200, "1e+200"), (1e-200, "1e-200")]:
        params = gluon.ParameterDict()
        params.get("weight", shape=(2,), dtype="float64").initialize(ctx=ctx)
        params["weight"].set_data(nd.array([2 * size, 4 * size], ctx, "float64"))
        assert text in params.summary()


def test_the_variance_does_not_cancel(ctx):
    assert nd.full(100_000, 1e13 + 0.1, ctx, "float64").var().item() == 0
    x = nd.array([1e7, 1e7 + 1], ctx)
    assert [found.tolist() for found in with_gradient(nd.var, x)] == [0.25, [-0.5, 0.5]]
    assert nd.layer_norm(x, nd.ones(2, ctx), nd.zeros(2, ctx), eps=0).tolist() == [-1, 1]


@pytest.mark.parametrize("from_logits", [False, True])
def test_a_class_with_a_soft_label_of_0_may_be_masked(ctx, from_logits):
    loss = gluon.loss.SoftmaxCELoss(sparse_label=False, from_logits=from_logits)
    logits, label = nd.array([[-INF, -math.log(2), -math.log(2)]], ctx), nd.array([[0, 0.25, 0.75]], ctx)
    value, gradient = with_gradient(lambda x: loss(x, label), logits)
    assert_close(value, [math.log(2)], "float32")
    assert_close(gradient, [[0, -0.25, -0.75]] if from_logits else [[0, 0.25, -0.25]], "float32")


@pytest.mark.parametrize("bad", [INF, -INF, NAN])
@pytest.mark.parametrize("kind", ["l1", "l2", "sparse", "soft", "ctc"])
def test_a_sample_of_weight_0_counts_for_nothing(ctx, kind, bad):
    soft = nd.array([[0.5, 0.25, 0.25]] * 2, ctx)
    loss = {
        "l1": lambda x, w, **options: gluon.loss.L1Loss(**options)(x, soft, w),
        "l2": lambda x, w, **options: gluon.loss.L2Loss(**options)(x, soft, w),
        "sparse": lambda x, w, **options: gluon.loss.SoftmaxCELoss(**options)(x, [0, 0], w),
        "soft": lambda x, w, **options: gluon.loss.SoftmaxCELoss(sparse_label=False, **options)(x, soft, w),
        "ctc": lambda x, w, **options: gluon.loss.CTCLoss(**options)(x[:, None], [[0], [0]], None, None, w[:, 0]),
    }[kind]
    clean, ones = nd.array([[1, 2, 3]] * 2, ctx), nd.ones((2, 1), ctx)
    expected, expected_gradient = with_gradient(lambda x: loss(x, ones), clean)
    spoiled = nd.array([[bad] * 3, [1, 2, 3]], ctx)
    found, gradient = with_gradient(lambda x: loss(x, nd.array([[0], [2]], ctx)), spoiled)
    assert_close(found, [0, 2 * expected[1]], "float32")
    assert_close(gradient, [[0, 0, 0], 2 * expected_gradient[1]], "float32")
    assert not any(result.any() for result in with_gradient(lambda x: loss(x, ones, weight=0), spoiled))
    # The weight's own gradient is its term, at 0 too.
    assert_close(with_gradient(lambda w: loss(clean, w), nd.zeros((2, 1), ctx))[1][:, 0], expected, "float32")


def test_logsumexp_and_softmax_pass_no_gradient_to_minus_infinity(ctx):
    x = nd.array([[-INF, -INF], [1, 1]], ctx)
    assert with_gradient(lambda x: x.logsumexp(1).logsumexp(), x)[1].tolist() == [[0, 0], [0.5, 0.5]]
    assert with_gradient(lambda x: x.logsumexp(1), x)[1].tolist() == [[0, 0], [0.5, 0.5]]
    assert with_gradient(nd.logsumexp, nd.array([INF, 1, INF], ctx))[1].tolist() == [0.5, 0, 0.5]
    assert with_gradient(lambda x: x.log_softmax()[1, 0], x)[1].tolist() == [[0, 0], [0.5, -0.5]]
    assert with_gradient(lambda x: x.softmax()[1, 0], x)[1].tolist() == [[0, 0], [0.25, -0.25]]
    masked = nd.array([-INF, 0, 0], ctx)
    assert with_gradient(lambda x: x.softmax().log()[1], masked)[1].tolist() == [0, 0.5, -0.5]
