"""Boxes, anchors and regions."""

import math
from collections.abc import Sequence

import numpy as np

from .._call import Call, converts
from .._values import (
    Extent,
    Unsupported,
    Value,
    concat,
    constant,
    expand,
    maximum,
    minimum,
    narrow,
    op,
    positions,
    product,
    reduce,
    reshape,
    top,
    typed,
    unsqueeze,
    vector,
    where,
    widened,
)
from .shapes import padded


def _halves(boxes: Value) -> tuple[Value, Value]:
    return narrow(boxes, -1, 0, 2), narrow(boxes, -1, 2)


def _corners(centres: Value) -> Value:
    middle, size = _halves(centres)
    return concat([middle - size / 2, middle + size / 2], -1)


def _centres(corners: Value) -> Value:
    low, high = _halves(corners)
    return concat([(low + high) / 2, high - low], -1)


def _column(rows: Value, index: int) -> Value:
    return op("Gather", rows, constant(index, "int64"), axis=-1)


def _rows_at(rows: Value, places: Value) -> Value:
    """(images, boxes, columns) at (images, count)."""
    return op("GatherND", rows, unsqueeze(places, -1), batch_dims=1)


def _at_most(count: Extent, limit: int) -> Extent:
    if limit < 1:
        return count
    return min(count, limit) if isinstance(count, int) else minimum(count, limit)


def _is_kept(boxes: Value, ids: Value | None, is_valid: Value, count: Extent, threshold: float) -> Value:
    """For each image's `count` boxes, which are in order. An overlap above the threshold suppresses."""
    # Ranks as scores leave no ties to the runtime. It wants a line of them for each class.
    scores = unsqueeze(where(is_valid, typed(count - positions(count), "float32"), 0), 1)
    if ids is not None:
        ids = typed(ids, "int64")
        classes = op("Unique", reshape(where(is_valid, ids, 0), [-1]))
        scores = where(unsqueeze(ids, 1).equals(unsqueeze(classes, 1)), scores, 0)
    # A box that is inside out overlaps nothing, but the runtime would turn it.
    low, high = _halves(typed(boxes, "float32"))
    limits = constant([min(threshold, 1)], "float32"), constant([0.5], "float32")
    found = op(
        "NonMaxSuppression", concat([low, maximum(low, high)], -1), scores, vector([count]), *limits, dtype="int64"
    )
    places = op("Gather", found, vector([0, 2]), axis=1)
    zeros = op("Expand", constant(0, "int64"), op("Shape", is_valid, dtype="int64"))
    return op("ScatterND", zeros, places, _column(found, 2) + 1) > 0


@converts("box_nms")
def box_nms(call: Call, data: Value) -> Value:
    if call["topk"] == 0:
        return data
    if not call["overlap_thresh"] >= 0:
        raise Unsupported("its 'overlap_thresh' is negative")
    *outer, boxes, width = data.shape
    start, count = call["coord_start"], _at_most(boxes, call["topk"])
    rows = widened(data if data.ndim == 3 else reshape(data, [product(outer), boxes, width]))
    scores = _column(rows, call["score_index"])
    is_valid = scores > float(np.float32(call["valid_thresh"]))
    if call["id_index"] >= 0:
        is_valid &= ~_column(rows, call["id_index"]).equals(call["background_id"])
    keys, order = top(where(is_valid, scores, -math.inf), count)
    rows = _rows_at(rows, order)
    given = narrow(rows, -1, start, start + 4)
    corners = given if call["in_format"] == "corner" else _corners(given)
    ids = _column(rows, call["id_index"]) if call["id_index"] >= 0 and not call["force_suppress"] else None
    is_kept = _is_kept(corners, ids, keys > -math.inf, count, call["overlap_thresh"])
    if call["in_format"] != call["out_format"]:
        converted = where(
            narrow(given, -1, 0, 1) < 0, given, corners if call["out_format"] == "corner" else _centres(given)
        )
        rows = concat([narrow(rows, -1, 0, start), converted, narrow(rows, -1, start + 4)], -1)
    result = _rows_at(where(unsqueeze(is_kept, -1), rows, -1), top(is_kept, count)[1])
    result = padded(result, [0, 0, 0], [0, boxes - count, 0], -1)
    return result if data.ndim == 3 else reshape(result, data.shape)


def _pair(values: Sequence[Value]) -> Value:
    return concat([unsqueeze(value, -1) for value in values], -1)


@converts("multibox_prior")
def multibox_prior(call: Call, data: Value) -> Value:
    dtype, (height, width) = np.promote_types(call.dtype, "float32"), data.shape[2:]
    spans = min(call["steps"]) <= 0
    y, x = (
        (typed(positions(extent), dtype) + offset) * (1 / typed(extent, dtype) if spans else step)
        for extent, step, offset in zip((height, width), call["steps"], call["offsets"], strict=True)
    )
    centres = reshape(_pair([expand(x, [height, width]), expand(unsqueeze(y, 1), [height, width])]), [-1, 1, 2])
    sizes = constant([*call["sizes"], *call["sizes"][:1] * (len(call["ratios"]) - 1)], dtype)
    stretches = constant(np.sqrt([*call["ratios"][:1] * len(call["sizes"]), *call["ratios"][1:]]), dtype)
    halves = _pair([sizes * height / width * stretches, sizes / stretches]) / 2
    anchors = reshape(concat([centres - halves, centres + halves], -1), [1, -1, 4])
    return minimum(maximum(anchors, 0), 1) if call["clip"] else anchors


@converts("multibox_detection")
def multibox_detection(call: Call, probabilities: Value, offsets: Value, anchors: Value) -> Value:
    dtype, (images, _, boxes) = np.promote_types(call.dtype, "float32"), probabilities.shape
    classes = narrow(typed(probabilities, dtype), 1, 1)
    scores, ids = reduce("Max", classes, [1]), op("ArgMax", classes, dtype="int64", axis=1, keepdims=0)
    is_valid = (scores >= float(np.float32(call["threshold"]))) & (scores > -1)
    middle, size = _halves(_centres(typed(anchors, dtype)))
    moves, growth = _halves(reshape(typed(offsets, dtype), [images, boxes, 4]) * constant(call["variances"], dtype))
    corners = _corners(concat([moves * size + middle, op("Exp", growth) * size], -1))
    corners = minimum(maximum(corners, 0), 1) if call["clip"] else corners
    rows = where(unsqueeze(is_valid, -1), concat([_pair([typed(ids, dtype), scores]), corners], -1), -1)
    unsorted = _rows_at(rows, top(is_valid, boxes)[1])
    if not 0 < call["nms_threshold"] <= 1:
        return unsorted
    count = _at_most(boxes, call["nms_topk"])
    keys, order = top(where(is_valid, scores, -math.inf), count)
    best = _rows_at(rows, order)
    threshold = float(np.nextafter(np.float32(call["nms_threshold"]), np.float32(0)))
    by_class = None if call["force_suppress"] else _column(best, 0)
    is_kept = _is_kept(narrow(best, -1, 2), by_class, keys > -math.inf, count, threshold)
    marks = padded(where(is_kept, _column(best, 0), -1), [0, 0], [0, boxes - count], -1)
    return concat([unsqueeze(marks, -1), narrow(concat([best, narrow(unsorted, 1, count)], 1), -1, 1)], -1)


def _zeros_unless(is_valid: Value, pooled: Value) -> Value:
    return where(unsqueeze(is_valid, 1, 2, 3), pooled, 0)


@converts("roi_pooling")
def roi_pooling(call: Call, data: Value, rois: Value) -> Value:
    data, images = widened(data), typed(_column(rois, 0), "int64")
    is_valid = (images >= 0) & (images < data.shape[0])
    rois = where(unsqueeze(is_valid, 1), typed(rois, data.dtype), 0)
    pooled = op("MaxRoiPool", data, rois, pooled_shape=call["pooled_size"], spatial_scale=call["spatial_scale"])
    return _zeros_unless(is_valid, pooled)


@converts("roi_align")
def roi_align(call: Call, data: Value, rois: Value) -> Value:
    data, images, (height, width) = widened(data), typed(_column(rois, 0), "int64"), call["pooled_size"]
    pooled = op(
        "RoiAlign",
        data,
        narrow(typed(rois, data.dtype), 1, 1),
        maximum(images, 0),
        coordinate_transformation_mode="half_pixel" if call["aligned"] else "output_half_pixel",
        output_height=height,
        output_width=width,
        sampling_ratio=max(call["sample_ratio"], 0),
        spatial_scale=call["spatial_scale"],
    )
    if call["position_sensitive"]:
        bins = height * width
        own = constant(np.arange(bins).reshape(height, width) * (bins + 1), "int64")
        pooled = op("Gather", reshape(pooled, [-1, data.shape[1] // bins, bins * bins]), own, axis=2)
    return _zeros_unless(images >= 0, pooled)
