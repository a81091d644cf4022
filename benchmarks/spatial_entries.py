"""The cases of the pools, the resizes and batch_norm."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

from ndrt import autograd, nd
from op_case import Case, Form
from op_entries import Cases, Entry, joined, named, placement, view
from op_inputs import Draw, Layout


def images(draw: Draw, share: float = 1) -> Iterator[Layout]:
    """A network's early and late maps, and a photograph."""
    yield Layout("tiny", (2, 4, 8, 8))
    yield Layout("one image", (1, 64, 56, 56))
    for channels, side in [(64, 112), (256, 14)]:
        yield Layout("images", (draw.near(share * draw.size / (channels * side * side)), channels, side, side))
    side = draw.near((share * draw.size / 3) ** 0.5)
    yield Layout("photograph", (1, 3, side, side))


def on_images(ours: Form, theirs: Any, share: float = 1) -> Entry:
    return lambda draw: (Case(str(at), [draw.array(at)], ours, theirs) for at in images(draw, share))


def channels_last(ours: Form, theirs: Form) -> Entry:
    """Our form takes the channels on the last axis, and PyTorch's gets a view with them second."""

    def form(x: torch.Tensor) -> Any:
        return theirs(x.movedim(3, 1)).movedim(1, 3)

    # With the channels last and a pad, the gradient of PyTorch 2.11's avg_pool2d is wrong on a GPU.
    def reference(x: torch.Tensor) -> Any:
        return theirs(x.movedim(3, 1).contiguous()).movedim(1, 3)

    def cases(draw: Draw) -> Cases:
        for at in images(draw):
            x = draw.normal(at.shape[0], *at.shape[2:], at.shape[1])
            yield Case(f"{at}, channels last", [x], ours, form, reference=reference)

    return cases


def pools(remark: str, theirs: Form, **options: Any) -> Entry:
    ours = partial(nd.pooling, **options)
    return named(remark, joined(on_images(ours, theirs), channels_last(partial(ours, layout="NHWC"), theirs)))


def resizes(factor: float) -> Entry:
    ours = partial(nd.bilinear_resize, scale_height=factor, scale_width=factor)
    theirs = partial(F.interpolate, scale_factor=factor, mode="bilinear", align_corners=True)
    return named(f"by {factor}", on_images(ours, theirs, min(1, factor**-2)))


def batch_norms(draw: Draw) -> Cases:
    def case(at: Layout, training: bool) -> Case:
        # Both sides keep float32 parameters beside half data.
        lines = [draw.normal(at.extent).float() for _ in range(2)]
        our_moving = [nd.ones(at.extent, placement(draw)[0]["ctx"]) for _ in range(2)]
        their_moving = {
            dtype: [torch.ones(at.extent, device=draw.device, dtype=dtype) for _ in range(2)]
            for dtype in (torch.float32, torch.float64)
        }

        def ours(x: Any, gamma: Any, beta: Any) -> Any:
            was_training = autograd.set_training(training)
            mean, variance = our_moving
            result = nd.batch_norm(x, gamma, beta, mean, variance, eps=1e-5, fix_gamma=False, axis=at.axis)
            autograd.set_training(was_training)
            return result

        def theirs(x: torch.Tensor, gamma: torch.Tensor, beta: torch.Tensor) -> torch.Tensor:
            if at.axis == 1:
                return F.batch_norm(x, *their_moving[gamma.dtype], gamma, beta, training)
            return F.batch_norm(x.movedim(3, 1), *their_moving[gamma.dtype], gamma, beta, training).movedim(1, 3)

        return Case(f"{'training' if training else 'inference'}, {at}", [draw.array(at), *lines], ours, theirs)

    dense = list(images(draw))
    turned = [Layout("channels last", (at.shape[0], *at.shape[2:], at.shape[1]), 3) for at in dense[1:4]]
    small = Layout("images", (draw.near(draw.size / (512 * 49)), 512, 7, 7))
    layouts = [*dense, small, *turned, draw.square("medium", 1 / 32), draw.square(), draw.short_rows()]
    return (case(at, training) for at in layouts for training in (True, False))


def crops(x: Any) -> Any:
    return nd.spatial_crop(x[None, None], h_w=(x.shape[0] - 1, x.shape[1] - 2), offset=(1, 1))


WINDOW = {"kernel": (3, 3), "pad": (1, 1)}

SPATIAL: dict[str, Entry] = {
    "adaptive_avg_pooling": joined(
        *(
            named(
                f"to {n}",
                on_images(
                    partial(nd.adaptive_avg_pooling, output_size=n), partial(F.adaptive_avg_pool2d, output_size=n)
                ),
            )
            for n in (1, 6)
        )
    ),
    "batch_norm": batch_norms,
    "bilinear_resize": joined(resizes(2), resizes(0.75)),
    "lrn": on_images(partial(nd.lrn, nsize=5), partial(F.local_response_norm, size=5, k=2)),
    "pooling": joined(
        pools("max of 3x3 by 2", partial(F.max_pool2d, kernel_size=3, stride=2, padding=1), stride=(2, 2), **WINDOW),
        pools("avg of 2x2 by 2", partial(F.avg_pool2d, kernel_size=2), kernel=(2, 2), stride=(2, 2), pool_type="avg"),
        pools("avg of 3x3", partial(F.avg_pool2d, kernel_size=3, stride=1, padding=1), pool_type="avg", **WINDOW),
        pools("global avg", partial(F.adaptive_avg_pool2d, output_size=1), global_pool=True, pool_type="avg"),
    ),
    "spatial_crop": view(crops, lambda x: x[None, None][..., 1:, 1:-1]),
    "upsampling": on_images(
        partial(nd.upsampling, scale=2, sample_type="nearest"), partial(F.interpolate, scale_factor=2), 1 / 4
    ),
}
