"""The ops of the row engine against PyTorch in float64, at the shapes where its tiles and kernels change."""

import math

import numpy as np
import pytest
import torch
from torch.nn import functional

import ndrt as mx
from ndrt import autograd, gluon, nd

TOLERANCE = {"float64": 1e-13, "float32": 3e-6, "float16": 2e-3, "bfloat16": 1.6e-2}
# Lines along the last axis: short ones, those of part of a warp up to a block, those of a cluster, and longer.
DENSE = [(1, 1), (5, 1), (700, 3), (300, 4), (260, 16), (19, 47), (19, 48), (9, 130), (300, 136), (33, 769), (1100, 65)]
LONG = [(3, 8192), (3, 8193), (2, 16_400), (9, 70_001), (1, 270_001)]
# (outer, length, inner): small slabs, few columns, wide ones with short and with long lines.
ACROSS = [(90, 5, 3), (3, 50, 7), (2, 30_000, 3), (7, 3, 20), (2, 9, 1001), (2, 300, 70), (1, 1100, 275)]
SHAPES = DENSE + LONG + ACROSS


def draw(ctx, shape, dtype, seed=0, layout="dense"):
    """An array, and its values in float64."""
    values = torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)
    array = nd.array(values.numpy(), ctx, "float64").astype(dtype)
    if layout == "transposed":
        array = array.T.copy().T
    elif layout == "offset":
        array = nd.concat(array.reshape(-1)[:1], array.reshape(-1), dim=0)[1:].reshape(shape)
    elif layout == "broadcast":
        array = array[:1].broadcast_to(shape)
    elif layout == "sliced":
        array = nd.concat(array, array, dim=1)[:, : shape[1]]
    return array, exact(array)


def exact(array):
    return torch.from_numpy(array.astype("float64").asnumpy())


def assert_near(found, expected, dtype, least_scale=1):
    scale = max(float(expected.abs().max()), least_scale)
    np.testing.assert_allclose(exact(found), expected, rtol=TOLERANCE[dtype], atol=TOLERANCE[dtype] * scale)


def compare(ours, theirs, inputs, dtype, head_layout="dense", least_scale=1):
    arrays, tensors = zip(*inputs, strict=True)
    for array, tensor in inputs:
        array.attach_grad()
        tensor.requires_grad_()
    with autograd.record():
        found = ours(*arrays)
    expected = theirs(*tensors)
    assert found.shape == expected.shape
    assert found.is_dense
    assert_near(found, expected.detach(), dtype, least_scale)
    head, exact_head = draw(found.context, found.shape, found.dtype.__name__, 9, head_layout)
    found.backward(head)
    expected.backward(exact_head)
    for array, tensor in inputs:
        assert_near(array.grad, tensor.grad, dtype, least_scale)


def layer_norm_along_1(x, gamma, beta):
    return functional.layer_norm(x.movedim(1, -1), gamma.shape, gamma, beta, eps=0.1).movedim(-1, 1)


def check_op(ctx, name, shape, dtype, layout="dense", head_layout="dense"):
    """Along axis 1."""
    inputs = [draw(ctx, shape, dtype, layout=layout)]
    labels = torch.randint(shape[1], (shape[0], *shape[2:]), generator=torch.Generator().manual_seed(1))
    ours, theirs = {
        "softmax": (lambda x: nd.softmax(x, 1, 0.5), lambda x: (2 * x).softmax(1)),
        "log_softmax": (lambda x: nd.log_softmax(x, 1, 0.5), lambda x: (2 * x).log_softmax(1)),
        "cross_entropy": (
            lambda x: nd.cross_entropy(x, nd.array(labels.numpy(), ctx, "int64"), axis=1, keepdims=True),
            lambda x: functional.cross_entropy(x, labels, reduction="none").unsqueeze(1),
        ),
        "layer_norm": (lambda *arrays: nd.layer_norm(*arrays, axis=1, eps=0.1), layer_norm_along_1),
        "l2_normalization": (
            lambda x: nd.l2_normalization(x, 0.1, "channel"),
            lambda x: x / (x.square().sum(1, True) + 0.1).sqrt(),
        ),
        "var": (lambda x: x.var(1, keepdims=True), lambda x: x.var(1, correction=0, keepdim=True)),
    }[name]
    if name == "layer_norm":
        inputs += [draw(ctx, shape[1:2], dtype, seed) for seed in (1, 2)]
    # A float16 result that small is subnormal.
    compare(ours, theirs, inputs, dtype, head_layout, 1e-3 if shape[1] > 4 else 1)


OPS = ["softmax", "log_softmax", "cross_entropy", "layer_norm", "l2_normalization", "var"]


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("name", OPS)
def test_each_shape(ctx, name, dtype):
    for shape in SHAPES:
        check_op(ctx, name, shape, dtype)


@pytest.mark.parametrize("layout", ["transposed", "offset", "broadcast", "sliced"])
@pytest.mark.parametrize("name", OPS)
def test_each_layout_of_the_input_and_of_the_head_gradient(ctx, name, layout):
    for shape in [(70, 5), (40, 301), (2, 17_001), (3, 20, 70), (70, 64), (201, 130), (200, 1100)]:
        for dtype in ["float32", "bfloat16"]:
            check_op(ctx, name, shape, dtype, layout)
            check_op(ctx, name, shape, dtype, "dense", layout)
            check_op(ctx, name, shape, dtype, layout, layout)


@pytest.mark.parametrize("axes", [(0, 2), (0, 2, 3), (1, 3), (0, 1), (2,), (0, 1, 2, 3)])
@pytest.mark.parametrize("layout", ["dense", "transposed"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_variance_over_several_axes(ctx, axes, layout, dtype):
    for shape in [(3, 4, 5, 2), (700, 3, 7, 1), (17, 2, 20, 15), (2, 2, 9000, 1)]:
        x, values = draw(ctx, shape, dtype, layout=layout)
        compare(lambda x: x.var(axes, ddof=1), lambda x: x.var(axes), [(x, values)], dtype, least_scale=1e-3)


@pytest.mark.parametrize("axis", [0, 1, 2, 3])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_instance_norm_with_the_channels_anywhere(ctx, axis, dtype):
    def theirs(x, gamma, beta):
        return functional.instance_norm(x.swapaxes(1, axis), weight=gamma, bias=beta, eps=1e-3).swapaxes(1, axis)

    for shape in [(2, 3, 4, 5), (3, 20, 31, 17), (2, 2, 150, 130)]:
        inputs = [draw(ctx, shape, dtype), *(draw(ctx, (shape[axis],), dtype, seed) for seed in (1, 2))]
        compare(lambda *arrays: nd.instance_norm(*arrays, axis=axis), theirs, inputs, dtype)


@pytest.mark.parametrize("dtypes", [("float32", "float32"), ("bfloat16", "float32"), ("float64", "bfloat16")])
def test_the_parameters_of_layer_norm_may_have_other_dtypes(ctx, dtypes):
    for shape in [(5, 7), (40, 256), (40, 301)]:
        inputs = [draw(ctx, shape, "bfloat16"), *(draw(ctx, shape[1:], each, 1) for each in dtypes)]
        compare(lambda *arrays: nd.layer_norm(*arrays, eps=0.1), layer_norm_along_1, inputs, "bfloat16")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_layer_norm_of_many_long_rows(ctx, dtype):
    for shape in [(150, 2049), (70, 8200), (65, 33_001)]:
        check_op(ctx, "layer_norm", shape, dtype)


def both_ways(values, ctx, dtype):
    """The rows of `values` along the memory and across it, each with its axis."""
    yield nd.array(values, ctx, dtype), 1
    yield nd.array(np.ascontiguousarray(values.T), ctx, dtype), 0


@pytest.mark.parametrize("length", [6, 300, 70_000])
@pytest.mark.parametrize(("dtype", "huge"), [("float32", 1e37), ("float64", 1e306)])
def test_moments_keep_their_digits_and_their_range(ctx, length, dtype, huge):
    noise = np.random.default_rng(0).normal(size=length)
    first = np.arange(length) == 0
    second_half = np.arange(length) >= length // 2
    mean = 1 / np.finfo(dtype).eps
    rows = [mean + noise, noise + 1e4 * first, noise * huge, noise / huge, (9 + noise) * huge, huge * second_half]
    values = np.array(rows).astype(dtype)
    centred = values.astype(np.longdouble) - values[:, 1:2]
    centred -= centred.mean(1, keepdims=True)
    variance = (centred**2).mean(1)
    ones, zeros = nd.ones(length, ctx, dtype), nd.zeros(length, ctx, dtype)
    tolerance = 20 * np.finfo(dtype).eps
    for x, axis in both_ways(values, ctx, dtype):
        np.testing.assert_allclose(x.var(axis).asnumpy()[:2], variance[:2], rtol=tolerance)
        found = np.moveaxis(nd.layer_norm(x, ones, zeros, axis, eps=0).asnumpy(), axis, 1)
        np.testing.assert_allclose(found, centred / np.sqrt(variance)[:, None], rtol=tolerance, atol=tolerance)
    assert not nd.layer_norm(nd.full((2, length), huge, ctx, dtype), ones, zeros).any()


@pytest.mark.parametrize("length", [6, 300, 20_000, 140_000])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_masks_and_nans_stay_in_their_rows(ctx, length, dtype):
    values = np.zeros((5, length))
    values[0, :-2], values[1], values[2, -1], values[3, 1] = -math.inf, -math.inf, math.nan, math.inf
    expected = np.full((5, length), math.nan)
    expected[0], expected[4] = (values[0] == 0) / 2, 1 / length
    for x, axis in both_ways(values, ctx, dtype):
        np.testing.assert_allclose(np.moveaxis(x.softmax(axis).asnumpy(), axis, 1), expected, rtol=1e-6)
        np.testing.assert_allclose(np.moveaxis(x.log_softmax(axis).exp().asnumpy(), axis, 1), expected, rtol=1e-5)
        for label, first in [(length - 1, math.log(2)), (0, math.inf)]:
            losses = nd.cross_entropy(x, [label] * 5, axis).asnumpy()
            np.testing.assert_allclose(losses, [first, *[math.nan] * 3, math.log(length)], rtol=1e-6)
        np.testing.assert_array_equal(x.var(axis).asnumpy(), [*[math.nan] * 4, 0])


def test_softmax_in_place(ctx):
    for shape in [(70, 5), (9, 301), (2, 70_001), (1, 1100, 40), (1, 30_000, 3)]:
        for op in (nd.softmax, nd.log_softmax):
            x, _ = draw(ctx, shape, "float32")
            expected = op(x, 1).asnumpy()
            np.testing.assert_array_equal(op(x, 1, out=x).asnumpy(), expected)


def test_results_do_not_depend_on_the_threads(ctx):
    def results(shape):
        inputs = [draw(ctx, extents, "float32")[0] for extents in (shape, shape[1:2], shape[1:2])]
        for array in inputs:
            array.attach_grad()
        with autograd.record():
            y = nd.layer_norm(*inputs, axis=1).softmax(1)
        y.backward(inputs[0].detach())
        return [array.asnumpy().tobytes() for array in (y, *(each.grad for each in inputs))]

    before = mx.num_threads()
    try:
        for shape in [(600, 301), (9, 70_001), (1, 1100, 275)]:
            found = []
            for count in (1, 2, 5):
                mx.set_num_threads(count)
                found.append(results(shape))
            assert found[0] == found[1] == found[2]
    finally:
        mx.set_num_threads(before)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("layout", ["dense", "transposed", "sliced"])
def test_cross_entropy_needs_no_large_array_but_the_gradient(ctx, dtype, layout):
    logits, _ = draw(ctx, (64, 4096), dtype, layout=layout)
    logits.attach_grad()
    labels = nd.zeros(64, ctx, "int32")
    ctx.empty_cache()
    mx.context.reset_peak_memory(ctx)
    before = mx.context.memory_stats(ctx).in_use
    with autograd.record():
        loss = gluon.loss.SoftmaxCrossEntropyLoss()(logits, labels)
    loss.backward()
    assert mx.context.memory_stats(ctx).peak_in_use - before < 1.5 * logits.size * (2 if dtype == "bfloat16" else 4)


def test_cross_entropy_checks_its_labels(ctx):
    logits = nd.zeros((2, 3), ctx, "float16")
    assert nd.cross_entropy(logits, [0, 2]).dtype == np.float32
    with pytest.raises(ValueError, match=r"expected a label of shape \(2,\)"):
        nd.cross_entropy(logits, [0, 1, 2])
    with pytest.raises(TypeError, match="got bool"):
        nd.cross_entropy(logits, nd.zeros(2, ctx, "bool"))
    with pytest.raises(IndexError, match="cross_entropy: index 3, at position 1"):
        nd.cross_entropy(logits, nd.array([0, 3], ctx)).wait_to_read()
    with pytest.raises(IndexError):
        nd.cross_entropy(logits[:, :0], nd.zeros(2, ctx))


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("axes", [(), (0,), (1,)])
@pytest.mark.parametrize("layout", ["dense", "transposed", "offset"])
def test_dropout_keeps_what_bernoulli_draws_and_so_does_its_gradient(ctx, dtype, axes, layout):
    for shape in [(1, 3), (70, 131), (129, 64), (33, 2, 62)]:
        x, values = draw(ctx, shape, dtype, layout=layout)
        mx.random.seed(5)
        drawn = tuple(1 if axis in axes else extent for axis, extent in enumerate(shape))
        kept = exact(nd.random.bernoulli(0.75, shape=drawn))
        mx.random.seed(5)
        compare(
            lambda x: nd.dropout(x, 0.25, "always", axes=axes),
            lambda x, kept=kept: x * kept / 0.75,
            [(x, values)],
            dtype,
            layout,
        )
        assert mx.random.get_state() == (5, 1)
