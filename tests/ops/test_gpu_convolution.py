"""What is particular to convolutions on the GPU: the fused kernels that models run, and cuDNN's handles and plans."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import ndrt as mx
from ndrt import autograd, nd

# Of the largest expected value. The inputs are exact, so a half type's is that of three roundings at most.
ROUNDING = {"float32": 2e-6, "float16": 1.5e-3, "bfloat16": 1.2e-2}
# Each takes the sums and a slope for each channel. The second is for PyTorch.
ACTIVATIONS = {
    "none": (lambda y, _: y, lambda y, _: y),
    "relu": (lambda y, _: nd.relu(y), lambda y, _: y.relu()),
    "clip": (lambda y, _: nd.clip(y, -0.5, 2), lambda y, _: y.clamp(-0.5, 2)),
    "leaky": (lambda y, _: nd.LeakyReLU(y, slope=0.25), lambda y, _: F.leaky_relu(y, 0.25)),
    "prelu": (lambda y, slopes: nd.LeakyReLU(y, slopes, act_type="prelu"), F.prelu),
}


@pytest.fixture
def ctx(gpu):
    return mx.Context(gpu)


def exact(generator, shape):
    """Values that every dtype holds."""
    return torch.tensor(generator.integers(-64, 65, shape) / 64)


def check_fused(ctx, data, weight, dtype, activation="relu", has_residual=False, beside=0, edit=None, **attrs):
    """With `beside`, the result is a slice of a concatenation, after as many other channels."""
    label = f"{data} {weight} {dtype} {activation} {has_residual=} {beside=} {attrs}"
    generator = np.random.default_rng(0)
    column = (weight[0], *[1] * (len(data) - 2))
    x, w, scale, bias, slopes = (exact(generator, shape) for shape in (data, weight, column, column, weight[0]))
    if edit:
        edit(x)
    window = attrs.get("stride", 1), attrs.get("pad", 0), attrs.get("dilate", 1), attrs.get("num_group", 1)
    sums = getattr(F, f"conv{len(data) - 2}d")(x, w, None, *window) * scale + bias
    residual = exact(generator, sums.shape)
    other = exact(generator, (data[0], beside, *sums.shape[2:]))
    ours, theirs = ACTIVATIONS[activation]
    expected = torch.cat([other, theirs(sums + residual * has_residual, slopes)], 1).numpy()

    x, w, scale, bias, slopes, residual, other = (
        nd.array(tensor.numpy(), ctx, dtype) for tensor in (x, w, scale, bias, slopes, residual, other)
    )

    def layer(x, residual, other):
        y = nd.convolution(x, w, **attrs) * scale + bias
        y = ours(y + residual if has_residual else y, slopes)
        return nd.concat(other, y, dim=1) if beside else y

    model = mx.Model.trace(layer, x, residual, other)
    # The later calls replay a CUDA graph.
    first, *later = (model(x, residual, other)[0].astype("float64").asnumpy() for _ in range(3))
    largest = max(np.abs(expected[np.isfinite(expected)]).max(), 1)
    np.testing.assert_allclose(first, expected, rtol=0, atol=ROUNDING[dtype] * largest, err_msg=label)
    for found in later:
        np.testing.assert_array_equal(found, first, err_msg=label)


@pytest.mark.parametrize("dtype", ROUNDING)
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_fused_layers_of_random_shapes(ctx, axes, dtype):
    draw = random.Random(f"{axes} {dtype}")

    def each(*choices):
        return tuple(draw.choice(choices) for _ in range(axes))

    for activation in [*ACTIVATIONS] * (6 if axes == 2 else 2):
        groups = draw.choice([1, 1, 1, 2, 3])
        channels = groups * draw.choice([1, 3, 8, 12, 24, 50, 136])
        filters = groups * draw.choice([1, 10, 16, 24, 37, 64, 136] if groups == 1 else [2, 4, 8, 20, 33, 64])
        if draw.random() < 0.3 and axes < 3:
            groups = channels = filters = draw.choice([4, 12, 32, 100])
        kernel, stride, dilate, pad = each(1, 2, 3, 3, 5), each(1, 1, 2, 3), each(1, 1, 1, 2), each(0, 1, 1, 4)
        if draw.random() < 0.5:
            kernel, stride, dilate = each(draw.choice([1, 3, 3])), each(draw.choice([1, 2])), each(1)
        spare = [200, 19, 4][axes - 1]
        sizes = [
            max(d * (k - 1) + 1 - 2 * p, 1) + draw.randint(0, spare)
            for k, d, p in zip(kernel, dilate, pad, strict=True)
        ]
        shapes = (draw.choice([1, 2, 5]), channels, *sizes), (filters, channels // groups, *kernel)
        attrs = {"stride": stride, "dilate": dilate, "pad": pad, "num_group": groups}
        check_fused(ctx, *shapes, dtype, activation, draw.random() < 0.5, draw.choice([0, 0, 8, 3]), **attrs)


@pytest.mark.parametrize("dtype", ROUNDING)
@pytest.mark.parametrize(
    ("data", "weight", "attrs"),
    [
        # Each tile, from the largest to the smallest.
        ((1, 72, 123, 123), (248, 72, 1, 1), {}),
        ((7, 24, 95, 97), (56, 24, 3, 3), {"pad": (1, 1)}),
        ((7, 3, 195, 197), (24, 3, 3, 3), {"stride": (2, 2)}),
        ((1, 8, 65, 65), (56, 8, 1, 1), {}),
        ((1, 8, 65, 65), (24, 8, 1, 1), {}),
        ((3, 200, 27, 29), (136, 200, 1, 1), {}),
        # cuDNN takes this one in the half types.
        ((16, 256, 14, 14), (256, 256, 3, 3), {"pad": (1, 1)}),
        # Long sums, which are split.
        ((1, 520, 7, 7), (264, 520, 3, 3), {"pad": (1, 1)}),
        ((1, 2056, 1, 1), (10, 2056, 1, 1), {}),
        # The widest kernel that has a bit for each position, and the narrowest that has not.
        ((2, 8, 70), (8, 8, 29), {"pad": (20,)}),
        ((2, 8, 70), (8, 8, 30), {"pad": (20,)}),
        # Groups of a packet, or of less.
        ((2, 32, 9, 9), (32, 4, 3, 3), {"num_group": 8}),
        ((2, 7, 9, 9), (7, 1, 3, 3), {"num_group": 7}),
    ],
)
def test_fused_layers_where_paths_switch(ctx, dtype, data, weight, attrs):
    check_fused(ctx, data, weight, dtype, "prelu", has_residual=True, **attrs)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("weight", [(32, 16, 3, 3), (10, 16, 3, 3), (16, 1, 3, 3)])
def test_fused_layers_pass_on_nan_to_the_results_that_see_it(ctx, weight, activation):
    def edit(x):
        x[1, 2, 4, 0] = np.nan
        x[0, 15, 8, 8] = np.nan

    for dtype in ROUNDING:
        check_fused(ctx, (2, 16, 9, 9), weight, dtype, activation, edit=edit, pad=(1, 1), num_group=16 // weight[1])


@pytest.mark.parametrize(
    ("data", "weight"),
    [
        # Each tile of our own kernel.
        ((2, 7, 5, 5), (30, 7, 3, 3)),
        ((2, 56, 43, 43), (30, 56, 3, 3)),
        ((2, 7, 73, 73), (60, 7, 3, 3)),
        ((2, 56, 67, 67), (120, 56, 3, 3)),
        ((3, 66, 9, 11), (140, 33, 3, 3)),
        # These are cuDNN's.
        ((8, 128, 17, 17), (128, 128, 3, 3)),
        ((2, 4, 20, 20), (4, 4, 16, 16)),
    ],
)
def test_the_weights_gradient_in_float32(ctx, data, weight):
    generator = np.random.default_rng(0)
    x, w, groups = exact(generator, data), exact(generator, weight).requires_grad_(), data[1] // weight[1]
    result = F.conv2d(x, w, padding=1, groups=groups)
    head = exact(generator, result.shape)
    expected = torch.autograd.grad(result, w, head)[0].numpy()
    x, w, head = (nd.array(tensor.detach().numpy(), ctx, "float32") for tensor in (x, w, head))
    w.attach_grad()
    with autograd.record():
        result = nd.convolution(x, w, pad=(1, 1), num_group=groups)
    result.backward(head)
    np.testing.assert_allclose(w.grad.asnumpy(), expected, rtol=0, atol=3e-5 * np.abs(expected).max())


def passes(x, weight, bias):
    """The result and its gradients."""
    leaves = [array.detach() for array in (x, weight, bias)]
    for leaf in leaves:
        leaf.attach_grad()
    with autograd.record():
        result = nd.convolution(*leaves, pad=(1, 1))
    return [result, *autograd.grad(result, leaves, result)]


def operands(ctx, side=12, dtype="float32"):
    generator = np.random.default_rng(side)
    return [nd.array(generator.normal(size=shape), ctx, dtype) for shape in [(4, 32, side, side), (32, 32, 3, 3), 32]]


def bits(arrays):
    return [array.asnumpy().tobytes() for array in arrays]


def test_float32_is_not_rounded_to_tf32(ctx):
    x = nd.full((8, 64, 16, 16), 1 + 2**-13, ctx)
    weight = nd.eye(64, ctx=ctx).reshape(64, 64, 1, 1)
    model = mx.Model.trace(lambda x: nd.convolution(x, weight), x)
    for found in (nd.convolution(x, weight), nd.deconvolution(x, weight), *model(x)):
        assert (found == x).all()


def test_half_types_are_summed_in_float32(ctx):
    x, weight = nd.ones((2, 1024, 3, 3), ctx, "float16"), nd.ones((64, 1024, 3, 3), ctx, "float16")
    weight[:, 0] = 1024
    model = mx.Model.trace(lambda x: nd.convolution(x, weight), x)
    for found in (nd.convolution(x, weight), *model(x)):
        assert (found == float(np.float16(9 * 2047))).all()


def test_threads_on_their_own_streams_get_the_same_bits(ctx):
    inputs = [operands(ctx, side, dtype) for side in (9, 12, 17) for dtype in ("float32", "float16")]
    models = [mx.Model.trace(lambda x, rest=rest: nd.convolution(x, *rest), x) for x, *rest in inputs]

    def work(_):
        with mx.stream(torch.cuda.Stream()):
            return [bits([*passes(*each), *model(each[0])]) for each, model in zip(inputs * 5, models * 5, strict=True)]

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(work, range(4)))
    assert found == [work(None)] * 4


def test_a_capture_may_make_the_first_call_for_a_shape(ctx):
    x, *rest = operands(ctx, 23)
    graph = torch.cuda.CUDAGraph()
    mx.waitall()
    with torch.cuda.graph(graph), mx.stream(torch.cuda.current_stream()):
        captured = passes(x, *rest)
    x *= 3
    mx.waitall()
    graph.replay()
    torch.cuda.synchronize()
    assert bits(captured) == bits(passes(x, *rest))


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
def test_a_capture_does_not_take_in_other_threads_streams(ctx, dtype):
    x, weight = nd.ones((4, 48, 20, 20), ctx, dtype), nd.ones((48, 12, 3, 3), ctx, dtype)

    def work():
        return nd.deconvolution(nd.convolution(x, weight, num_group=4), weight, num_group=4)

    def elsewhere():
        with mx.stream(stream):
            return bits([work()])

    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    expected = elsewhere()
    with (
        ThreadPoolExecutor(1) as pool,
        torch.cuda.graph(graph, capture_error_mode="thread_local"),
        mx.stream(torch.cuda.current_stream()),
    ):
        captured = work()
        assert pool.submit(elsewhere).result() == expected
    graph.replay()
    torch.cuda.synchronize()
    assert bits([captured]) == expected


def test_results_stay_right_once_the_oldest_plans_are_dropped(ctx):
    weight = nd.ones((2, 2, 3), ctx)
    for length in [*range(3, 1100), 3]:
        assert nd.convolution(nd.ones((1, 2, length), ctx), weight).sum().item() == 12 * (length - 2)


GRADIENT = """
import hashlib, sys, ndrt as mx
mx.random.seed(1)
x, weight = (mx.nd.random.normal(shape=shape, ctx=mx.gpu()) for shape in [(8, 32, 20, 20), (48, 32, 3, 3)])
x.attach_grad()
with mx.autograd.record():
    y = mx.nd.convolution(x, weight)
y.backward(y)
print(hashlib.sha256(x.grad.asnumpy()).hexdigest(), "libcudnn" in open("/proc/self/maps").read())
"""


def test_each_process_finds_cudnn_and_gets_the_same_bits(gpu, run, repeat):
    (text,) = repeat(lambda _: run(sys.executable, "-c", GRADIENT).stdout)
    assert text.endswith("True\n")
    assert run(sys.executable, "-c", GRADIENT, env={"NDRT_BLAS": "0"}).stdout.endswith("False\n")


def test_pytorch_can_use_the_cudnn_that_we_have_loaded(gpu, run):
    later = "import torch; x = torch.ones(1, 8, 5, 5).cuda(); print(torch.backends.cudnn.version(), torch.conv2d(x, x))"
    assert f"{torch.backends.cudnn.version()} tensor([[[[200.]]]]" in run(sys.executable, "-c", GRADIENT + later).stdout


EXIT = """
import itertools, threading, ndrt as mx
started = threading.Semaphore(0)
def work(dtype):
    weight = mx.nd.ones((16, 16, 3, 3), mx.gpu(), dtype)
    for side in itertools.count(3):
        mx.nd.convolution(mx.nd.ones((2, 16, 5, side), mx.gpu(), dtype), weight)
        started.release()
for dtype in ("float16", "float32", "float64"):
    threading.Thread(target=work, args=[dtype], daemon=True).start()
started.acquire()
"""


def test_the_process_may_exit_while_threads_make_plans(gpu, run, repeat):
    assert repeat(lambda _: run(sys.executable, "-c", EXIT).stdout) == {""}
