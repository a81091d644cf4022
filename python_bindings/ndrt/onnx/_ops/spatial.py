"""Convolutions, resizing and cropping."""

import functools
import operator
from collections.abc import Callable, Sequence

from .._call import Call, converts
from .._values import Extent, Unsupported, Value, concat, constant, move_axis, op, squeeze, typed, unsqueeze, vector
from .shapes import sliced


def per_axis(given: Sequence[int] | None, default: int, count: int) -> list[int]:
    return list(given or [default] * count)


def with_channels_second(call: Call, compute: Callable[..., Value], *arrays: Value) -> Value:
    """ONNX has no other layout."""
    if not (call["layout"] or "").endswith("C"):
        return compute(*arrays)
    rank = arrays[0].ndim
    return move_axis(compute(*(move_axis(x, -1, 1, rank) for x in arrays)), 1, -1, rank)


def _fixed(extents: Sequence[Extent], what: str) -> list[int]:
    if any(isinstance(extent, Value) for extent in extents):
        raise Unsupported(f"{what} depends on a variable extent")
    return [extent for extent in extents if isinstance(extent, int)]


def _part(x: Value, starts: Sequence[Extent], sizes: Sequence[Extent]) -> Value:
    return sliced(x, {2 + i: (starts[i], starts[i] + size, 1) for i, size in enumerate(sizes)})


@converts("convolution deconvolution")
def convolution(call: Call, data: Value, weights: Value, bias: Value | None = None) -> Value:
    def compute(x: Value, weight: Value) -> Value:
        kernel = _fixed(weight.shape[2:], "its kernel")
        strides, dilations, pads, adj = (
            per_axis(call.attrs.get(name), default, len(kernel))
            for name, default in (("stride", 1), ("dilate", 1), ("pad", 0), ("adj", 0))
        )
        attrs = {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "group": call["num_group"]}
        operands = typed(x, call.dtype), typed(weight, call.dtype), bias and typed(bias, call.dtype)
        if call.op == "convolution":
            return op("Conv", *operands, pads=pads * 2, **attrs)
        if any(target := call["target_shape"] or ()):
            axes = zip(x.shape[2:], strides, dilations, kernel, target, strict=True)
            starts = [(stride * (n - 1) + dilation * (k - 1) + 2 - size) // 2 for n, stride, dilation, k, size in axes]
            return _part(op("ConvTranspose", *operands, **attrs), starts, target)
        # A runtime takes less of `adj` than MXNet does, so it first comes out of the padding.
        ends = [max(pad - extra, 0) for pad, extra in zip(pads, adj, strict=True)]
        adj = [max(extra - pad, 0) for pad, extra in zip(pads, adj, strict=True)]
        if any(extra >= max(pair) for extra, *pair in zip(adj, strides, dilations, strict=True)):
            raise Unsupported("its 'adj' is past its stride")
        return op("ConvTranspose", *operands, pads=pads + ends, output_padding=adj, **attrs)

    return with_channels_second(call, compute, data, weights)


def _resize(x: Value, shape: Sequence[Extent], **attrs: str) -> Value:
    return op("Resize", x, None, None, vector(shape), **attrs)


_NEAREST = {"mode": "nearest", "nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}


@converts("upsampling")
def upsampling(call: Call, x: Value, *others: Value) -> Value:
    scale, axes, x = call["scale"], x.ndim - 2, typed(x, call.dtype)
    if call["sample_type"] == "bilinear":
        (channels,) = _fixed(x.shape[1:2], "its number of channels")
        weight = typed(others[0], call.dtype)
        return op("ConvTranspose", x, weight, strides=[scale] * axes, pads=[scale // 2] * 2 * axes, group=channels)
    parts = [op("Resize", x, None, constant([1, 1, *[scale] * axes], "float32"), **_NEAREST)]
    extents = [extent * scale for extent in x.shape[2:]]
    parts += [_resize(typed(y, call.dtype), [*y.shape[:2], *extents], **_NEAREST) for y in others]
    return functools.reduce(operator.add, parts) if call["multi_input_mode"] == "sum" else concat(parts, 1)


def _resized_extent(call: Call, name: str, extent: Extent) -> Extent:
    def scaled(count: Extent) -> Extent:
        return typed(typed(count, "float32") * call[f"scale_{name}"], "int64")

    odd = extent % 2
    if call["mode"] == "size":
        return (call[name] or extent) if call[f"scale_{name}"] is None else scaled(extent)
    if call["mode"] == "odd_scale":
        return scaled(extent - odd) + odd
    changes = {"to_even_down": 0 - odd, "to_even_up": odd, "to_odd_down": odd - 1, "to_odd_up": 1 - odd}
    return extent + changes[call["mode"]]


@converts("bilinear_resize", variable="depth height width")
def bilinear_resize(call: Call, x: Value, like: Value | None = None) -> Value:
    extents = [
        call.extents[axis] or (like.shape[axis] if like else _resized_extent(call, name, x.shape[axis]))
        for axis, name in enumerate(("depth", "height", "width")[2 - x.ndim :], 2)
    ]
    coordinates = "align_corners" if call["align_corners"] else "pytorch_half_pixel"
    # ONNX Runtime interpolates no lines, so they become images of one row.
    rows = [2] if x.ndim == 3 else []
    shape = [*x.shape[:2], *[1] * len(rows), *extents]
    return squeeze(
        _resize(unsqueeze(x, *rows), shape, mode="linear", coordinate_transformation_mode=coordinates), *rows
    )


@converts("spatial_crop", variable="offset h_w")
def spatial_crop(call: Call, x: Value, like: Value | None = None) -> Value:
    sizes = like.shape[2:] if like else call["h_w"]
    starts = call["offset"] or [0] * len(sizes)
    if call["center_crop"]:
        starts = [(extent - size) // 2 for extent, size in zip(x.shape[2:], sizes, strict=True)]
    return _part(x, starts, sizes)
