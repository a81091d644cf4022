"""convolution and deconvolution against PyTorch in float64, and MXNet's rules for their attributes."""

import random
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import ndrt as mx
from ndrt import autograd, nd

# Of the largest expected value.
ROUNDING = {"float64": 1e-13, "float32": 1e-5, "float16": 2e-3, "bfloat16": 1.6e-2}
OPS = ["convolution", "deconvolution"]


def last(x):
    return x.transpose((0, *range(2, x.ndim), 1))


def first(x):
    return x.transpose((0, x.ndim - 1, *range(1, x.ndim - 1)))


# Each gives the same values with other strides.
VIEWS = {
    "dense": lambda x: x,
    "channels last": lambda x: first(last(x).copy()),
    "transposed": lambda x: x.T.copy().T,
    "reversed": lambda x: x.flip(-1).copy().flip(-1),
    "offset": lambda x: nd.concat(nd.zeros(1, x.context, x.dtype), x.reshape(-1), dim=0)[1:].reshape(x.shape),
}


def in_pytorch(op, x, weight, bias=None, stride=1, dilate=1, pad=0, adj=0, num_group=1):
    if op == "convolution":
        return getattr(F, f"conv{x.ndim - 2}d")(x, weight, bias, stride, pad, dilate, num_group)
    return getattr(F, f"conv_transpose{x.ndim - 2}d")(x, weight, bias, stride, pad, adj, num_group, dilate)


def check(ctx, op, data, weight, dtype="float32", view="dense", has_bias=True, has_layout=False, **attrs):
    """The result and the three gradients, for inputs of these shapes."""
    label = f"{op} {data} {weight} {dtype} {view} {has_bias=} {has_layout=} {attrs}"
    generator = np.random.default_rng(0)

    def draw(shape):
        # Every dtype holds these exactly.
        return torch.tensor(generator.integers(-64, 65, shape) / 64, requires_grad=True)

    def ours(tensor):
        array = nd.array(tensor.detach().numpy(), ctx, dtype)
        return array if array.ndim == 1 else VIEWS[view](last(array).copy() if has_layout else array)

    filters = weight[0] if op == "convolution" else weight[1] * attrs.get("num_group", 1)
    tensors = [draw(shape) for shape in [data, weight] + [filters] * has_bias]
    expected = in_pytorch(op, *tensors, **attrs)
    head = draw(expected.shape)
    arrays = [ours(tensor) for tensor in tensors]
    for array in arrays:
        array.attach_grad()
    if has_layout:
        attrs["layout"] = f"N{'DHW'[5 - len(data) :]}C"
    with autograd.record():
        result = getattr(nd, op)(*arrays, **attrs)
    assert result.is_dense, label
    found = [result, *autograd.grad(result, arrays, ours(head))]
    wanted = [expected.detach(), *torch.autograd.grad(expected, tensors, head)]
    for name, array, tensor in zip(["result", "data", "weight", "bias"], found, wanted, strict=False):
        assert array.dtype.__name__ == dtype, label
        values = (first(array) if has_layout and array.ndim > 1 else array).astype("float64").asnumpy()
        assert values.shape == tensor.shape, f"{name} of {label}"
        error = np.abs(values - tensor.numpy()).max()
        assert error <= ROUNDING[dtype] * max(tensor.abs().max(), 1), f"{name} of {label}"


def random_case(draw, op, axes, is_depthwise):
    def each(*choices):
        return tuple(draw.choice(choices) for _ in range(axes))

    groups = draw.choice([1, 3, 8, 8, 17, 36] if is_depthwise else [1, 1, 2, 3])
    channels = groups * (1 if is_depthwise else draw.choice([2, 3, 8, 16]))
    filters = groups * draw.choice([1, 1, 1, 2, 3] if is_depthwise else [1, 2, 5, 8, 16])
    kernel, stride, dilate, pad = each(1, 2, 3, 3, 5), each(1, 1, 2, 3, 4), each(1, 1, 1, 2, 3), each(0, 0, 1, 2, 6)
    if draw.random() < 0.4:
        side = draw.choice([1, 3, 3, 5, 7][: 3 if axes == 3 else 5])
        kernel, stride, dilate, pad = each(side), each(draw.choice([1, 1, 2])), each(1), each(side // 2)
    spare = [70, 19, 4][axes - 1]
    sizes = [
        max(d * (k - 1) + 1 - 2 * p, 1) + draw.randint(0, spare) for k, d, p in zip(kernel, dilate, pad, strict=True)
    ]
    attrs = {"stride": stride, "dilate": dilate, "pad": pad, "num_group": groups}
    weight = (filters, channels // groups, *kernel)
    batch = draw.choice([1, 2, 5])
    if op == "convolution":
        return (batch, channels, *sizes), weight, attrs
    spans = [n + 2 * p - d * (k - 1) - 1 for n, k, d, p in zip(sizes, kernel, dilate, pad, strict=True)]
    sizes, attrs["adj"] = zip(*map(divmod, spans, stride), strict=True)
    return (batch, filters, *(size + 1 for size in sizes)), weight, attrs


@pytest.mark.parametrize("is_depthwise", [False, True])
@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("op", OPS)
def test_values_of_random_shapes(ctx, op, axes, is_depthwise):
    draw = random.Random(f"{op} {axes} {is_depthwise}")
    for dtype in [*ROUNDING, "float32"] * (6 if axes == 2 else 3):
        data, weight, attrs = random_case(draw, op, axes, is_depthwise)
        view = draw.choice([*VIEWS, "dense", "channels last"])
        check(ctx, op, data, weight, dtype, view, draw.random() < 0.7, draw.random() < 0.2, **attrs)


@pytest.mark.parametrize(
    ("data", "weight", "attrs"),
    [
        # Without a library, the patches are cut between images, planes, rows and the positions of a row.
        ((70, 48, 9, 9), (2, 48, 9, 9), {"pad": (4, 4)}),
        ((1, 32, 20, 16, 16), (2, 16, 5, 5, 5), {"pad": (2, 2, 2), "num_group": 2}),
        ((2, 48, 130, 70), (1, 48, 9, 9), {"pad": (9, 3), "stride": (2, 1)}),
        ((1, 64, 9001), (2, 64, 64), {"pad": (700,), "stride": (2,), "dilate": (3,)}),
        # A kernel of one element, whose patches are the images.
        ((2, 600, 45, 45), (4, 300, 1, 1), {"num_group": 2}),
        ((1, 96, 10, 10), (100, 96, 1, 1), {}),
        ((3, 5, 1, 1), (1, 5, 1, 1), {}),
        # Depthwise, with several bunches of images, and with several positions for a thread.
        ((19, 5, 23, 21), (5, 1, 5, 5), {"pad": (2, 2), "num_group": 5}),
        ((9, 1100, 300), (1100, 1, 3), {"pad": (1,), "num_group": 1100}),
    ],
)
def test_values_of_large_shapes(ctx, data, weight, attrs):
    check(ctx, "convolution", data, weight, **attrs)
    result = nd.convolution(nd.placeholder(data), nd.placeholder(weight), **attrs)
    check(ctx, "deconvolution", result.shape, weight, "float16", **attrs)


@pytest.mark.parametrize("dtype", ROUNDING)
@pytest.mark.parametrize("op", OPS)
def test_values_with_the_channels_last(ctx, op, dtype):
    attrs = {"dtype": dtype, "has_layout": True, "pad": (1, 2)}
    check(ctx, op, (9, 36, 12, 11), (36, 1, 3, 4), stride=(2, 1), num_group=36, **attrs)
    check(ctx, op, (1, 8, 5, 3), (8, 1, 3, 3), dilate=(1, 2), num_group=8, view="offset", **attrs)
    check(ctx, op, (2, 32, 7, 6), (32, 32, 3, 3), **attrs)


@pytest.mark.parametrize(
    ("channels", "filters", "side"), [(3, 70, 60), (32, 30, 70), (128, 20, 100), (37, 301, 6), (301, 37, 6)]
)
def test_values_of_float32_with_many_results_or_long_sums(ctx, channels, filters, side):
    check(ctx, "convolution", (3, channels, side, side), (filters, channels, 3, 2), stride=(2, 2), pad=(1, 1))


def test_our_own_gemm_serves_without_the_libraries(run, device):
    arguments = ["-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", f"test_values and {device}"]
    run(sys.executable, *arguments, env={"NDRT_BLAS": "0"}, quiet=False)


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize(("batch", "channels", "filters"), [(0, 2, 3), (2, 0, 3), (2, 3, 0)])
def test_an_empty_sum_leaves_the_bias(ctx, op, batch, channels, filters):
    weight = (filters, channels) if op == "convolution" else (channels, filters)
    inputs = [nd.ones((batch, channels, 4, 4), ctx), nd.ones((*weight, 3, 3), ctx), nd.arange(filters, ctx=ctx)]
    for array in inputs:
        array.attach_grad()
    with autograd.record():
        result = getattr(nd, op)(*inputs, pad=(1, 1))
    assert result.shape == (batch, filters, 4, 4)
    assert (result == inputs[2][:, None, None]).all()
    grads = autograd.grad(result, inputs)
    assert [grad.shape for grad in grads] == [array.shape for array in inputs]
    assert all((grad == value).all() for grad, value in zip(grads, [0, 0, 16 * batch], strict=True))


@pytest.mark.parametrize("groups", [1, 8])
def test_nan_reaches_only_the_results_that_see_it(ctx, groups):
    x = nd.ones((2, 8, 9, 9), ctx)
    x[1, 2, 4, 0] = np.nan
    found = nd.convolution(x, nd.ones((8, 8 // groups, 3, 3), ctx), stride=(2, 2), pad=(1, 1), num_group=groups)
    expected = np.zeros(found.shape, bool)
    expected[1, 2 if groups > 1 else slice(None), 2, 0] = True
    np.testing.assert_array_equal(np.isnan(found.asnumpy()), expected)


@pytest.mark.parametrize("groups", [1, 16])
def test_each_run_gives_the_same_bits(ctx, groups):
    inputs = [nd.random.normal(shape=shape, ctx=ctx) for shape in [(8, 16, 30, 30), (16, 16 // groups, 3, 3), (16,)]]
    for array in inputs:
        array.attach_grad()

    def bits():
        with autograd.record():
            result = nd.convolution(*inputs, pad=(1, 1), num_group=groups)
        return tuple(array.asnumpy().tobytes() for array in [result, *autograd.grad(result, inputs, result)])

    assert len({bits() for _ in range(4)}) == 1


def test_dtypes_are_promoted(ctx):
    pixels = nd.full((1, 1, 2), 200, ctx, "uint8")
    for weight, bias, result in [("float16",) * 3, ("float16", "float32", "float32"), ("int8", "int8", "float32")]:
        found = nd.convolution(pixels, nd.ones((1, 1, 2), ctx, weight), nd.ones(1, ctx, bias))
        assert (found.dtype.__name__, found.item()) == (result, 401)


@pytest.mark.parametrize(
    ("attrs", "expected"),
    [
        ({}, [1, 2, 13, 20, 130, 200, 300]),
        ({"adj": (1,)}, [1, 2, 13, 20, 130, 200, 300, 0]),
        ({"pad": (3,)}, [20]),
        # A target replaces pad and adj, unless it is all zeros.
        ({"target_shape": (5,), "pad": (2,), "adj": (1,)}, [2, 13, 20, 130, 200]),
        ({"target_shape": (6,)}, [2, 13, 20, 130, 200, 300]),
        ({"target_shape": (0,), "pad": (1,), "adj": (1,)}, [2, 13, 20, 130, 200, 300]),
        (
            {"layout": "None", "cudnn_tune": None, "cudnn_off": True, "workspace": 512, "pad": "(2L,)"},
            [13, 20, 130],
        ),
    ],
)
def test_deconvolution_gives_what_mxnet_does(ctx, attrs, expected):
    x, weight = nd.array([[[1, 10, 100]]], ctx), nd.array([[[1, 2, 3]]], ctx)
    # No flag says that the bias is left out, which is MXNet's default here.
    found = nd.Deconvolution(x, weight, kernel=(3,), num_filter=1, stride=2, **attrs)
    assert found.asnumpy().ravel().tolist() == expected


@pytest.mark.parametrize(
    ("op", "layout", "weight", "result"),
    [
        ("convolution", "NCHW", (8, 3, 3, 2), (10**6, 8, 10**4 - 2, 5)),
        ("convolution", "NHWC", (8, 3, 2, 3), (10**6, 4, 10**4 - 1, 8)),
        ("deconvolution", None, (6, 4, 3, 2), (10**6, 8, 10**4 + 2, 7)),
        ("deconvolution", "NHWC", (6, 3, 2, 4), (10**6, 8, 10**4 + 1, 8)),
    ],
)
def test_the_query_completes_the_parameters_and_asks_for_a_bounded_workspace(op, layout, weight, result):
    data = nd.placeholder((10**6, 6, 10**4, 6), mx.cpu(), "float64")
    parameters = [nd.placeholder(shape, mx.cpu(), "float64") for shape in [(None,) * 4, (None,)]]
    info = nd.query(op, data, *parameters, kernel=(3, 2), num_filter=8, num_group=2, layout=layout)
    assert [array.shape for array in (*parameters, *info.outputs)] == [weight, (8,), result]
    assert info.workspace_bytes < 1 << 27


@pytest.mark.parametrize(
    ("op", "shapes", "attrs", "message"),
    [
        ("convolution", [(2, 4), (6, 4)], {}, r"1 to 3 spatial axes, got shape \(2, 4\)"),
        ("convolution", [(2, 4, 5), (6, 3, 3)], {}, r"weight of shape \(any, 4, any\).*got \(6, 3, 3\)"),
        ("convolution", [(2, 4, 5), (6, 4, 3)], {"kernel": (2,), "num_filter": 6}, r"weight of shape \(6, 4, 2\)"),
        ("convolution", [(2, 4, 5), (6, 4, 0)], {}, "kernel with entries of 1 or more"),
        ("convolution", [(2, 4, 5), (6, 4, 3), (4,)], {}, r"bias of shape \(6,\)"),
        ("convolution", [(2, 4, 5), (6, 4, 3), (6,)], {"no_bias": True}, "bias is given"),
        ("convolution", [(2, 4, 5), (6, 4, 3)], {"no_bias": False}, "bias is missing"),
        ("convolution", [(2, 4, 5), (6, 4, 3)], {"stride": (1, 1)}, "stride with an entry for each of 1 spatial"),
        ("convolution", [(2, 4, 5), (6, 4, 3)], {"stride": (0,)}, "stride with entries of 1 or more"),
        ("convolution", [(2, 4, 5), (6, 4, 3)], {"pad": (-1,)}, "pad with entries of 0 or more"),
        ("convolution", [(2, 4, 5), (6, 4, 3)], {"pad": (2**62,)}, "too large"),
        ("convolution", [(2, 4, 5), (6, 4, 3)], {"dilate": (3,)}, "covers 7 positions on spatial axis 0"),
        ("convolution", [(2, 4, 5), (6, 4, 3)], {"num_group": 0}, "num_group of 1 or more"),
        ("convolution", [(2, 4, 5), (6, 1, 3)], {"num_group": 3}, "does not divide the 4 channels"),
        ("convolution", [(2, 4, 5), (6, 1, 3)], {"num_group": 4}, "does not divide the 6 filters"),
        ("convolution", [(2, 4, 5), (6, 4, 3)], {"layout": "NCHW"}, "'NCW' or 'NWC'"),
        ("deconvolution", [(2, 4, 5), (6, 4, 3)], {}, r"weight of shape \(4, any, any\)"),
        ("deconvolution", [(2, 4, 5), (4, 6, 3)], {"adj": (1,)}, "less than its stride"),
        ("deconvolution", [(2, 4, 5), (4, 6, 3)], {"pad": (4,)}, "leaves nothing of spatial axis 0"),
        ("deconvolution", [(2, 4, 5), (4, 6, 3)], {"target_shape": (6,)}, "7 less an even number"),
        ("deconvolution", [(2, 4, 5), (4, 6, 3)], {"target_shape": (12,), "stride": (2,)}, "11 at most"),
    ],
)
def test_a_bad_call_names_its_cause(op, shapes, attrs, message):
    with pytest.raises(ValueError, match=f"^{op}: .*{message}"):
        getattr(nd, op)(*map(nd.ones, shapes), **attrs)
