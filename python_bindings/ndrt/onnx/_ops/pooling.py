"""Pooling. ONNX's own ops serve where they are exact at every size, and explicit padding elsewhere."""

import math
from typing import Any

import numpy as np

from .._call import Call, converts
from .._values import Extent, Value, expand, maximum, op, positions, reduce, transpose, typed, unsqueeze, widened
from .shapes import padded
from .spatial import per_axis, with_channels_second

# ONNX Runtime moves a Pad of zeros into the pool that follows it, whose own padding differs. It leaves one of -0.
_ZERO = -0.0


class Windows:
    def __init__(self, call: Call, x: Value) -> None:
        self.kernel = list(call["kernel"])
        self.strides = per_axis(call["stride"], 1, len(self.kernel))
        self.pads = per_axis(call["pad"], 0, len(self.kernel))
        self.convention = call["pooling_convention"]
        self.overhang = [
            self._overhang(*axis) for axis in zip(x.shape[2:], self.kernel, self.strides, self.pads, strict=True)
        ]

    def _overhang(self, extent: Extent, kernel: int, stride: int, pad: int) -> int:
        """The further padding at the end that gives `valid` windows the count of this convention's."""
        if self.convention == "same":
            return kernel - 1
        if self.convention == "full":
            return -(extent + 2 * pad - kernel) % stride if isinstance(extent, int) else stride - 1
        return 0

    @property
    def ends(self) -> list[int]:
        return [pad + more for pad, more in zip(self.pads, self.overhang, strict=True)]

    def are_native(self) -> bool:
        """Whether each window has some of the input."""
        return all(end < kernel for end, kernel in zip(self.ends, self.kernel, strict=True))

    def native(self, name: str, x: Value, **attrs: Any) -> Value:
        if self.convention == "full" and any(self.overhang):
            return op(name, x, kernel_shape=self.kernel, strides=self.strides, pads=self.pads * 2, ceil_mode=1, **attrs)
        return op(name, x, kernel_shape=self.kernel, strides=self.strides, pads=self.pads + self.ends, **attrs)

    def over_padding(self, name: str, x: Value, fill: float, before: list[int], after: list[int]) -> Value:
        return op(
            name, padded(x, [0, 0, *before], [0, 0, *after], fill), kernel_shape=self.kernel, strides=self.strides
        )

    def means_with_zeros(self, x: Value) -> Value:
        """The sums, divided by the whole kernel."""
        if self.are_native() and not any(self.overhang):
            return self.native("AveragePool", x, count_include_pad=1)
        return self.over_padding("AveragePool", x, _ZERO, self.pads, self.ends)


def _average(call: Call, x: Value, windows: Windows) -> Value:
    counts_padding = call["count_include_pad"] is not False
    if counts_padding and not any(windows.overhang):
        return windows.means_with_zeros(x)
    if windows.are_native() and not (counts_padding and any(windows.pads)):
        return windows.native("AveragePool", x, count_include_pad=0)
    # A window that hangs over the padding is divided by the part of it that counts.
    none = [0] * len(windows.pads)
    counted = [extent + 2 * pad * counts_padding for extent, pad in zip(x.shape[2:], windows.pads, strict=True)]
    margins = (none, windows.overhang) if counts_padding else (windows.pads, windows.ends)
    shares = windows.over_padding("AveragePool", expand(typed(1, x.dtype), [1, 1, *counted]), _ZERO, *margins)
    return windows.means_with_zeros(x) / maximum(shares, 0.5 / math.prod(windows.kernel))


def _sums(call: Call, x: Value, powers: Value) -> Value:
    if call["global_pool"]:
        return reduce("Sum", powers, range(2, x.ndim), True)
    windows = Windows(call, x)
    return windows.means_with_zeros(powers) * math.prod(windows.kernel)


def _keep_padding_apart(x: Value) -> None:
    step = x.step
    while step is not None and step.op == "Cast" and step.inputs[0] is not None:
        step = step.inputs[0].step
    fill = step.inputs[2] if step is not None and step.op == "Pad" and len(step.inputs) == 3 else None
    if step is not None and fill is not None and fill.array == 0:
        step.inputs = [*step.inputs[:2], typed(_ZERO, fill.dtype)]


@converts("pooling")
def pooling(call: Call, data: Value) -> Value:
    _keep_padding_apart(data)

    def compute(x: Value) -> Value:
        kind, x = call["pool_type"], typed(x, call.dtype)
        if kind == "sum" or (kind == "lp" and call["p_value"] == 1):
            return _sums(call, x, widened(x))
        if kind == "lp":
            p = typed(call["p_value"], widened(x).dtype)
            total = _sums(call, x, op("Pow", widened(x), p))
            return op("Sign", total) * op("Pow", abs(total), 1 / p)
        if call["global_pool"]:
            return op("GlobalMaxPool" if kind == "max" else "GlobalAveragePool", x)
        windows = Windows(call, x)
        if kind == "avg":
            return _average(call, x, windows)
        if windows.are_native():
            return windows.native("MaxPool", x)
        lowest = np.finfo(x.dtype).min if x.is_floating else np.iinfo(x.dtype).min
        return windows.over_padding("MaxPool", x, float(lowest), windows.pads, windows.ends)

    return with_channels_second(call, compute, data)


def _bin_weights(extent: Extent, bins: Extent, dtype: np.dtype[Any]) -> Value:
    """A row for each bin, which takes the mean of its pixels."""
    each, pixels = unsqueeze(positions(bins), 1), positions(extent)
    is_inside = typed(((pixels + 1) * bins > each * extent) & (pixels * bins < (each + 1) * extent), dtype)
    return is_inside / reduce("Sum", is_inside, [1], True)


@converts("adaptive_avg_pooling", variable="output_size")
def adaptive_avg_pooling(call: Call, x: Value) -> Value:
    axes = range(2, x.ndim)
    bins = list(call["output_size"] or [1])
    bins = bins * len(axes) if len(bins) == 1 else bins
    if bins == [1] * len(axes):
        return op("GlobalAveragePool", x)
    pairs = list(zip(x.shape[2:], bins, strict=True))
    kernel = [n // count for n, count in pairs if isinstance(n, int) and isinstance(count, int) and n % count == 0]
    if len(kernel) == len(axes):
        return op("AveragePool", x, kernel_shape=kernel, strides=kernel)
    result = widened(x)
    for extent, count in pairs:
        # Each axis in turn moves to the end, so that they finish in their order.
        lines = transpose(result, [0, 1, *axes[1:], 2])
        result = op("MatMul", lines, transpose(_bin_weights(extent, count, result.dtype), [1, 0]))
    return result
