"""The ops suite's cases for convolution and deconvolution."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch.nn.functional as F

from ndrt import nd
from op_case import Case
from op_inputs import Draw, Layout


def layer(
    draw: Draw, kind: str, image: tuple[int, ...], filters: int, side: int, stride: int = 1, **options: Any
) -> Case:
    """`image` is the channels and the spatial extents. With `is_transposed` it is a deconvolution."""
    axes = len(image) - 1
    groups, dilate = options.get("groups", 1), options.get("dilate", 1)
    is_transposed = options.get("is_transposed", False)
    pad = dilate * (side - 1) // 2
    batch = options.get("batch") or draw.near(draw.size / (1 << 19))
    weight = (image[0], filters // groups) if is_transposed else (filters, image[0] // groups)
    inputs = [draw.array(Layout(kind, (batch, *image))), draw.normal(*weight, *[side] * axes)]
    inputs += [draw.normal(filters)] * options.get("has_bias", True)
    attrs = {"stride": (stride,) * axes, "dilate": (dilate,) * axes, "pad": (pad,) * axes, "num_group": groups}
    ours = partial(nd.deconvolution if is_transposed else nd.convolution, **attrs)
    function = getattr(F, f"conv{'_transpose' * is_transposed}{axes}d")
    theirs = partial(function, stride=stride, padding=pad, dilation=dilate, groups=groups)
    title = f"{Layout(kind, (batch, *image))} to {filters}, kernel {side}, stride {stride}"
    if kind not in ("NHWC", "channels-last view"):
        return Case(title, inputs, ours, theirs)

    inputs[:2] = [x.permute(0, 2, 3, 1).contiguous() for x in inputs[:2]]
    first, last = (0, 3, 1, 2), (0, 2, 3, 1)

    def their_views(x: Any, w: Any, *bias: Any) -> Any:
        return theirs(x.permute(first), w.permute(first), *bias)

    if kind == "NHWC":
        return Case(title, inputs, partial(ours, layout="NHWC"), lambda *given: their_views(*given).permute(last))
    return Case(title, inputs, lambda x, w, *bias: ours(x.transpose(first), w.transpose(first), *bias), their_views)


def convolutions(draw: Draw) -> Iterator[Case]:
    yield layer(draw, "tiny", (3, 8, 8), 4, 3, batch=2)
    yield layer(draw, "one image", (64, 28, 28), 64, 3, batch=1)
    yield layer(draw, "stem", (3, 224, 224), 64, 7, 2, has_bias=False)
    yield layer(draw, "wide", (64, 56, 56), 64, 3)
    yield layer(draw, "deep", (256, 14, 14), 512, 3, 2, has_bias=False)
    yield layer(draw, "odd", (21, 45, 37), 35, 5)
    yield layer(draw, "pointwise", (256, 28, 28), 64, 1)
    yield layer(draw, "pointwise", (160, 7, 7), 960, 1, has_bias=False)
    yield layer(draw, "depthwise", (144, 56, 56), 144, 3, groups=144, has_bias=False)
    yield layer(draw, "depthwise", (96, 57, 57), 96, 3, 2, groups=96)
    yield layer(draw, "depthwise", (384, 14, 14), 384, 7, groups=384)
    yield layer(draw, "depthwise", (256, 400), 256, 31, groups=256)
    yield layer(draw, "grouped", (256, 28, 28), 256, 3, groups=32, has_bias=False)
    yield layer(draw, "dilated", (128, 33, 33), 128, 3, dilate=6)
    yield layer(draw, "sequences", (80, 1000), 128, 5)
    yield layer(draw, "volumes", (16, 16, 24, 24), 32, 3)
    for kind in ("transposed", "channels-last view", "NHWC"):
        yield layer(draw, kind, (128, 28, 28), 128, 3)
    yield layer(draw, "NHWC", (144, 56, 56), 144, 3, groups=144, has_bias=False)


def deconvolutions(draw: Draw) -> Iterator[Case]:
    case = partial(layer, draw, is_transposed=True)
    yield case("tiny", (4, 5, 5), 3, 4, 2, batch=2)
    yield case("doubling", (256, 16, 12), 256, 4, 2, has_bias=False)
    yield case("doubling", (64, 40, 40), 32, 2, 2)
    yield case("to colours", (64, 32, 32), 3, 4, 2)
    yield case("depthwise", (21, 32, 32), 21, 8, 4, groups=21, has_bias=False)
    yield case("sequences", (128, 200), 64, 16, 8)
    yield case("volumes", (32, 8, 12, 12), 16, 2, 2)
    yield case("NHWC", (128, 20, 20), 64, 4, 2)
