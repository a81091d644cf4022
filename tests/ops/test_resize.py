"""The resizes against float64 PyTorch, and against the sizes that MXNet 1.9.1 gives."""

import math
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from spatial_checks import assert_close, check, check_everywhere, values_of

import ndrt as mx
from ndrt import autograd, nd

LINEAR = {3: "linear", 4: "bilinear", 5: "trilinear"}


@pytest.mark.parametrize(
    ("shape", "scale"),
    [
        ((2, 16, 5, 9), 2),
        ((1, 3, 7, 3), 3),
        ((1, 3, 19, 20), 2),
        ((1, 1, 2, 9, 4), 3),
        ((2, 8, 1, 1), 9),
        ((1, 5, 1500), 2),
        ((1, 8, 2, 3, 4), 2),
        ((2, 2, 3), 1),
    ],
)
def test_nearest(ctx, shape, scale):
    def theirs(x):
        for axis in range(2, x.ndim):
            x = x.repeat_interleave(scale, axis)
        return x

    check_everywhere(partial(nd.upsampling, scale=scale, sample_type="nearest"), theirs, shape, ctx)


@pytest.mark.parametrize("mode", ["concat", "sum"])
def test_further_inputs_come_to_the_size_of_the_first(ctx, mode):
    def ours(x, **out):
        return nd.UpSampling(
            x, x[..., ::2, :1], scale=2, sample_type="nearest", multi_input_mode=mode, num_args=2, **out
        )

    def theirs(x):
        parts = [F.interpolate(part, (8, 6)) for part in (x, x[..., ::2, :1])]
        return torch.cat(parts, 1) if mode == "concat" else sum(parts)

    check(ours, theirs, (2, 3, 4, 3), ctx)


@pytest.mark.parametrize("scale", [1, 2, 3, 4])
def test_bilinear_upsampling_is_a_deconvolution_of_each_channel(ctx, scale):
    size = 2 * scale - scale % 2
    weight = np.random.default_rng(1).normal(size=(3, 1, size, size))

    def ours(x, **out):
        return nd.UpSampling(
            x, nd.array(weight, ctx, "float32"), scale=scale, sample_type="bilinear", num_filter=3, **out
        )

    def theirs(x):
        return F.conv_transpose2d(x, torch.tensor(weight), None, scale, math.ceil((scale - 1) / 2), groups=3)

    check(ours, theirs, (2, 3, 4, 5), ctx)


@pytest.mark.parametrize("align_corners", [True, False])
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((2, 16, 5, 7), (11, 20)),
        ((1, 3, 37, 50), (9, 13)),
        ((2, 8, 2, 3), (40, 45)),
        ((2, 4, 1, 1), (6, 9)),
        ((1, 2, 6, 9), (6, 4)),
        ((1, 8, 3, 4, 5), (5, 2, 9)),
    ],
)
def test_linear_interpolation(ctx, shape, size, align_corners):
    extents = dict(zip(["width", "height", "depth"], size[::-1], strict=False))
    ours = partial(nd.bilinear_resize, align_corners=align_corners, **extents)
    theirs = partial(F.interpolate, size=size, mode=LINEAR[len(shape)], align_corners=align_corners)
    check_everywhere(ours, theirs, shape, ctx)


def test_a_long_axis_keeps_exact_weights(ctx):
    # PyTorch rounds a position to float32 here, even for float64 data.
    def theirs(x):
        at = torch.arange(60_001, dtype=torch.float64) * 39_999 / 60_000
        return torch.lerp(x[..., at.floor().long()], x[..., at.ceil().long()], at.frac())

    check(partial(nd.bilinear_resize, width=60_001), theirs, (1, 1, 40_000), ctx)


@pytest.mark.parametrize(
    ("extents", "options", "expected"),
    [
        ((5, 6), {}, (1, 1)),
        ((6, 7), {"scale_height": 1.5, "scale_width": 2.5}, (9, 17)),
        ((10, 10), {"scale_height": 0.7, "scale_width": 0.9, "height": 3}, (7, 9)),
        ((6, 7), {"mode": "odd_scale", "scale_height": 1.5, "scale_width": 2.5}, (9, 16)),
        ((5, 6), {"mode": "to_even_down"}, (4, 6)),
        ((5, 6), {"mode": "to_even_up"}, (6, 6)),
        ((5, 6), {"mode": "to_odd_down"}, (5, 5)),
        ((5, 6), {"mode": "to_odd_up"}, (5, 7)),
    ],
)
def test_the_modes_give_mxnets_extents(extents, options, expected):
    assert nd.BilinearResize2D(nd.zeros((1, 2, *extents)), **options).shape == (1, 2, *expected)


def test_one_output_is_the_first_input_as_in_mxnet(ctx):
    assert nd.bilinear_resize(nd.array([[[[1.0, 2, 4]]]], ctx), align_corners=False).item() == 1


def test_a_tap_without_weight_is_not_read(ctx):
    y = nd.bilinear_resize(nd.array([[[1, math.inf, 3]]], ctx), width=5)
    assert values_of(y).tolist() == [[[1, math.inf, math.inf, math.inf, 3]]]


@pytest.mark.parametrize("op", [partial(nd.BilinearResize2D, mode="like"), nd.Crop])
def test_a_second_input_gives_its_extents_and_gets_no_gradient(ctx, op):
    x, like = nd.ones((2, 3, 6, 7), ctx), nd.ones((1, 5, 4, 3), ctx)
    for leaf in (x, like):
        leaf.attach_grad()
        leaf.grad[:] = 7
    with autograd.record():
        y = op(x, like)
    y.backward()
    assert y.shape == (2, 3, 4, 3)
    assert_close(x.grad.sum(), y.size, "float32")
    assert not like.grad.any()


@pytest.mark.parametrize(
    ("options", "rows", "columns"),
    [
        ({"h_w": (2, 3)}, slice(0, 2), slice(0, 3)),
        ({"h_w": (2, 3), "offset": (3, 1)}, slice(3, 5), slice(1, 4)),
        ({"h_w": (2, 3), "offset": (3, 1), "center_crop": True}, slice(1, 3), slice(2, 5)),
        ({"h_w": (5, 8)}, slice(0, 5), slice(0, 8)),
    ],
)
def test_crop(ctx, options, rows, columns):
    check(partial(nd.Crop, **options), lambda x: x[..., rows, columns], (2, 3, 5, 8), ctx)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda x: nd.upsampling(x, scale=0, sample_type="nearest"), "upsampling: .*scale of 1"),
        (lambda x: nd.upsampling(x, scale=2**20, sample_type="nearest"), "upsampling: .*limit"),
        (lambda x: nd.upsampling(x, x[..., :3], scale=2, sample_type="nearest"), "upsampling: .*cannot be repeated"),
        (lambda x: nd.upsampling(x, x[:, :1], scale=2, sample_type="nearest", multi_input_mode="sum"), "'sum' needs"),
        (lambda x: nd.upsampling(x, scale=2, sample_type="bilinear"), "data and a weight"),
        (lambda x: nd.upsampling(x, x, scale=2, sample_type="bilinear"), r"weight of shape \(2, 1, 4, 4\)"),
        (lambda x: nd.bilinear_resize(x, height=0), "bilinear_resize: .*1 or more"),
        (lambda x: nd.bilinear_resize(x, x), "mode 'like'"),
        (lambda x: nd.bilinear_resize(x, x[0], mode="like"), "as many axes"),
        (lambda x: nd.bilinear_resize(x, mode="odd_scale", scale_height=2), "scale_width"),
        (lambda x: nd.bilinear_resize(x, scale_height=math.nan), "scale_height"),
        (lambda x: nd.bilinear_resize(x, depth=2), "lacks"),
        (nd.Crop, "h_w or a second input"),
        (lambda x: nd.Crop(x, h_w=(4, 2), offset=(1, 1)), "no part of extents"),
        (lambda x: nd.Crop(x, h_w=(5, 2), center_crop=True), "no part of extents"),
    ],
)
def test_bad_options_are_named(action, message):
    with pytest.raises(ValueError, match=message):
        action(nd.zeros((1, 2, 4, 4), mx.cpu()))
