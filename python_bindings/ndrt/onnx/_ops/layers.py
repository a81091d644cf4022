"""Dense layers and normalisations."""

import numpy as np

from .._call import Call, converts
from .._values import (
    Value,
    constant,
    move_axis,
    op,
    reduce,
    reshape,
    squeeze,
    transpose,
    typed,
    unsqueeze,
    widened,
)
from .creation import filled
from .shapes import swapped


@converts("fully_connected")
def fully_connected(call: Call, x: Value, weight: Value, bias: Value | None = None) -> Value:
    x, weight, bias = typed(x, call.dtype), typed(weight, call.dtype), bias and typed(bias, call.dtype)
    if call["flatten"] or x.ndim == 2:
        return op("Gemm", x if x.ndim == 2 else op("Flatten", x, axis=1), weight, bias, transB=1)
    result = op("MatMul", x, transpose(weight, [1, 0]))
    return result if bias is None else result + bias


@converts("batch_norm")
def batch_norm(call: Call, x: Value, gamma: Value, beta: Value, mean: Value, variance: Value) -> list[Value]:
    if call["fix_gamma"]:
        gamma = filled(gamma.shape, 1, gamma.dtype)
    statistics = [mean, 1 / op("Sqrt", widened(variance) + call["eps"])]
    eps, known = call["eps"], [v.array for v in (gamma, beta, mean, variance) if v.array is not None]
    # Statistics may be beyond float16's range, so they are folded into gamma and beta, or else the op runs in float32.
    if call.dtype == "float16" and len(known) == 4:
        scale = known[0] / np.sqrt(known[3].astype("float64") + eps)
        folded = scale, known[1] - known[2] * scale, np.zeros_like(scale), np.ones_like(scale)
        gamma, beta, mean, variance = (constant(array, call.dtype) for array in folded)
        eps = 0.0
    dtype = np.result_type(call.dtype, variance.dtype)
    axis, rank = call["axis"] % x.ndim, max(x.ndim, 2)
    second = unsqueeze(x, 0) if x.ndim == 1 else move_axis(x, axis, 1, rank)
    y = op("BatchNormalization", *(typed(v, dtype) for v in (second, gamma, beta, mean, variance)), epsilon=eps)
    y = squeeze(y, 0) if x.ndim == 1 else move_axis(y, 1, axis, rank)
    return [y, *statistics]


@converts("layer_norm")
def layer_norm(call: Call, x: Value, gamma: Value, beta: Value) -> Value:
    operands = (typed(value, call.dtype) for value in (move_axis(x, call["axis"], -1, x.ndim), gamma, beta))
    return move_axis(op("LayerNormalization", *operands, epsilon=call["eps"]), -1, call["axis"], x.ndim)


@converts("instance_norm")
def instance_norm(call: Call, x: Value, gamma: Value, beta: Value) -> Value:
    operands = (typed(value, call.dtype) for value in (swapped(x, 1, call["axis"], x.ndim), gamma, beta))
    return swapped(op("InstanceNormalization", *operands, epsilon=call["eps"]), 1, call["axis"], x.ndim)


@converts("group_norm")
def group_norm(call: Call, x: Value, gamma: Value, beta: Value) -> Value:
    groups = reshape(x, [x.shape[0], call["num_groups"], -1])
    operands = (typed(value, call.dtype) for value in (groups, gamma, beta))
    return reshape(op("InstanceNormalization", *operands, epsilon=call["eps"]), x.shape)


@converts("l2_normalization")
def l2_normalization(call: Call, x: Value) -> Value:
    axes = {"instance": range(1, x.ndim), "channel": range(1, 2), "spatial": range(2, x.ndim)}[call["mode"]]
    x = widened(x)
    return x / op("Sqrt", reduce("SumSquare", x, axes, True) + call["eps"])


@converts("lrn")
def lrn(call: Call, x: Value) -> Value:
    # ONNX Runtime takes images alone.
    images = widened(x if x.ndim == 4 else reshape(x, [*x.shape[:2], 1, -1]))
    result = op("LRN", images, size=call["nsize"], alpha=call["alpha"], beta=call["beta"], bias=call["knorm"])
    return result if x.ndim == 4 else reshape(result, x.shape)
