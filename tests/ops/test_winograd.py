"""Large 3x3 convolutions, whose three passes use Winograd's method, against float64."""

import numpy as np
import pytest

import ndrt as mx
from ndrt import autograd, nd


def passes(ctx, dtype, sizes, layout="NCHW", spoil=None):
    batch, channels, filters, height, width, pad = sizes
    random = np.random.default_rng(0)
    result = (batch, filters, height + 2 * pad[0] - 2, width + 2 * pad[1] - 2)
    shapes = [(batch, channels, height, width), (filters, channels, 3, 3), (filters,), result]
    order = (0, 2, 3, 1) if layout == "NHWC" else (0, 1, 2, 3)
    arrays = [random.standard_normal(shape, np.float32) for shape in shapes]
    if spoil:
        arrays[0][spoil] = np.nan
    *inputs, head = (nd.array(x.transpose(order) if x.ndim == 4 else x, ctx, dtype) for x in arrays)
    for array in inputs:
        array.attach_grad()
    with autograd.record():
        y = nd.convolution(*inputs, pad=pad, layout=layout)
    y.backward(head)
    return [array.asnumpy() for array in (y, inputs[0].grad, inputs[1].grad)]


def check(ctx, sizes, layout="NCHW"):
    for found, wanted in zip(passes(ctx, "float32", sizes, layout), passes(ctx, "float64", sizes, layout), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-5 * np.abs(wanted).max())


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize(
    "sizes",
    [
        (17, 32, 32, 7, 7, (1, 1)),
        (3, 33, 70, 29, 18, (0, 2)),
        (1, 67, 41, 70, 37, (2, 1)),
        (70, 40, 32, 5, 6, (0, 0)),
        (2, 32, 35, 1, 301, (2, 0)),
    ],
)
def test_odd_sizes_on_the_cpu(sizes, layout):
    check(mx.cpu(), sizes, layout)


@pytest.mark.parametrize(
    "sizes",
    [
        (18, 256, 256, 7, 7, (1, 1)),
        (5, 131, 250, 29, 18, (0, 2)),
        (7, 67, 70, 70, 52, (2, 1)),
        (3, 64, 65, 301, 300, (1, 0)),  # In several runs.
    ],
)
def test_odd_sizes_on_the_gpu(gpu, sizes):
    check(mx.gpu(), sizes)


def test_the_bits_do_not_depend_on_the_threads():
    before, results = mx.num_threads(), []
    try:
        for threads in (1, 3):
            mx.set_num_threads(threads)
            results.append(passes(mx.cpu(), "float32", (12, 66, 40, 20, 21, (1, 1))))
    finally:
        mx.set_num_threads(before)
    for pair in zip(*results, strict=True):
        np.testing.assert_array_equal(*pair)


def test_a_nan_stays_in_its_image_and_its_channel(ctx):
    y, _, grad = passes(ctx, "float32", (7, 130, 256, 16, 19, (1, 1)), spoil=(2, 3, 8, 8))
    assert np.isnan(y[2, :, 7:10, 7:10]).all()
    assert np.isnan(grad[:, 3]).all()
    assert np.isfinite(np.delete(y, 2, 0)).all()
    assert np.isfinite(np.delete(grad, 3, 1)).all()
