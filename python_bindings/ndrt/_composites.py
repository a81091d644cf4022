"""MXNet's ops that are a few calls of ours, and have no record. Graphs and gradients see those calls."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from . import _ops, error
from ._core import NDArray
from ._dtypes import DTypeLike
from ._search import count_not_above
from ._symbol_ops import delivered, run, run_all

__all__ = [
    "BilinearSampler",
    "GridGenerator",
    "SoftmaxActivation",
    "SpatialTransformer",
    "all_finite",
    "allclose",
    "amp_cast",
    "argmax_channel",
    "batch_take",
    "broadcast_hypot",
    "broadcast_like",
    "choose_element_0index",
    "depth_to_space",
    "einsum",
    "fill_element_0index",
    "hard_sigmoid",
    "histogram",
    "hypot",
    "khatri_rao",
    "moments",
    "moveaxis",
    "onehot_encode",
    "ravel_multi_index",
    "reset_arrays",
    "reshape_like",
    "shape_array",
    "size_array",
    "smooth_l1",
    "softmax",
    "softmax_cross_entropy",
    "softmin",
    "space_to_depth",
    "split_v2",
    "unravel_index",
]

Out: TypeAlias = NDArray | None
Name: TypeAlias = str | None
Axes: TypeAlias = int | Sequence[int]


def hard_sigmoid(data: NDArray, alpha: float = 0.2, beta: float = 0.5, out: Out = None, name: Name = None) -> NDArray:
    """alpha * data + beta, limited to [0, 1]."""
    return run("hard_sigmoid", {"data": data}, out, alpha=alpha, beta=beta)


def smooth_l1(data: NDArray, scalar: float = 1.0, out: Out = None, name: Name = None) -> NDArray:
    """Huber's function: a parabola up to 1 / scalar^2, and straight beyond."""
    return run("smooth_l1", {"data": data}, out, scalar=scalar)


def softmin(
    data: NDArray, axis: int = -1, temperature: float | None = None, out: Out = None, name: Name = None
) -> NDArray:
    """The softmax of -data."""
    return run("softmin", {"data": data}, out, axis=axis, temperature=temperature)


def SoftmaxActivation(data: NDArray, mode: str = "instance", out: Out = None, name: Name = None) -> NDArray:
    """The softmax over the last axis, or with the mode "channel" over axis 1."""
    return run("SoftmaxActivation", {"data": data}, out, mode=mode)


def softmax_cross_entropy(data: NDArray, label: NDArray, out: Out = None, name: Name = None) -> NDArray:
    """The sum of `cross_entropy` over the batch."""
    return run("softmax_cross_entropy", {"data": data, "label": label}, out)


def shape_array(data: NDArray, out: Out = None, name: Name = None) -> NDArray:
    """The shape, as int64."""
    return run("shape_array", {"data": data}, out)


def size_array(data: NDArray, out: Out = None, name: Name = None) -> NDArray:
    """The number of elements, as one int64."""
    return run("size_array", {"data": data}, out)


def argmax_channel(data: NDArray, out: Out = None, name: Name = None) -> NDArray:
    """The argmax over axis 1, as floats."""
    return run("argmax_channel", {"data": data}, out)


def batch_take(a: NDArray, indices: NDArray, out: Out = None, name: Name = None) -> NDArray:
    """One element of each row. An index outside it is clipped."""
    return run("batch_take", {"a": a, "indices": indices}, out)


def depth_to_space(data: NDArray, block_size: int, out: Out = None, name: Name = None) -> NDArray:
    """Turns groups of channels into square blocks of pixels."""
    return run("depth_to_space", {"data": data}, out, block_size=block_size)


def space_to_depth(data: NDArray, block_size: int, out: Out = None, name: Name = None) -> NDArray:
    """The reverse of `depth_to_space`."""
    return run("space_to_depth", {"data": data}, out, block_size=block_size)


def BilinearSampler(data: NDArray, grid: NDArray, out: Out = None, name: Name = None) -> NDArray:
    """Samples images where `grid` says, with x and y from -1 to 1 on its axis 1."""
    return run("BilinearSampler", {"data": data, "grid": grid}, out)


def GridGenerator(
    data: NDArray, transform_type: str, target_shape: Sequence[int] | None = None, out: Out = None, name: Name = None
) -> NDArray:
    """A grid for `BilinearSampler`, from "affine" matrices or from the flow of a "warp"."""
    return run("GridGenerator", {"data": data}, out, transform_type=transform_type, target_shape=target_shape)


def SpatialTransformer(
    data: NDArray,
    loc: NDArray,
    target_shape: Sequence[int],
    transform_type: str = "affine",
    sampler_type: str = "bilinear",
    out: Out = None,
    name: Name = None,
) -> NDArray:
    """Samples images through the affine matrices `loc`."""
    return run(
        "SpatialTransformer",
        {"data": data, "loc": loc},
        out,
        target_shape=target_shape,
        transform_type=transform_type,
        sampler_type=sampler_type,
    )


def moments(data: NDArray, axes: Axes | None = None, keepdims: bool = False, name: Name = None) -> list[NDArray]:
    """The mean and the variance."""
    return run_all("moments", {"data": data}, axes=axes, keepdims=keepdims)


def split_v2(ary: NDArray, indices_or_sections: Axes, axis: int = 0, squeeze_axis: bool = False) -> Any:
    """Views of that many equal parts, or of the parts between those positions. One part comes without a list."""
    if isinstance(indices_or_sections, Iterable):
        starts = (0, *indices_or_sections)
        parts = run_all("_split_v2", {"ary": ary}, indices=starts, axis=axis, squeeze_axis=squeeze_axis)
        return parts if len(parts) > 1 else parts[0]
    return _ops.split(ary, indices_or_sections, axis, squeeze_axis)


def broadcast_like(
    lhs: NDArray,
    rhs: NDArray,
    lhs_axes: Axes | None = None,
    rhs_axes: Axes | None = None,
    out: Out = None,
    name: Name = None,
) -> NDArray:
    """`lhs` broadcast to the shape of `rhs`, or only on `lhs_axes`, to the extents that `rhs` has on `rhs_axes`."""
    if lhs_axes is None and rhs_axes is None:
        return _ops.broadcast_like(lhs, rhs, out)
    if lhs_axes == () or rhs_axes == ():
        raise error.ValueError("broadcast_like: expected at least one axis in lhs_axes and rhs_axes, or None")
    return run("broadcast_like", {"lhs": lhs, "rhs": rhs}, out, lhs_axes=lhs_axes, rhs_axes=rhs_axes)


def reshape_like(lhs: NDArray, rhs: NDArray, out: Out = None, name: Name = None, **axes: int | None) -> NDArray:
    """`lhs` with the shape of `rhs`. `lhs_begin`, `lhs_end`, `rhs_begin` and `rhs_end` limit that to ranges of axes."""
    return run("reshape_like", {"lhs": lhs, "rhs": rhs}, out, **axes) if axes else _ops.reshape_like(lhs, rhs, out)


def softmax(
    data: NDArray,
    axis: int = -1,
    temperature: float | None = None,
    out: Out = None,
    name: Name = None,
    *,
    length: NDArray | None = None,
    use_length: bool | None = None,
) -> NDArray:
    """exp(data / temperature), scaled to sum to 1 along an axis.

    axis: The axis that sums to 1.
    length: For each line, how many positions take part. The others get 0.
    """
    if length is None and not use_length:
        return _ops.softmax(data, axis, temperature, out)
    inputs = {"data": data} if length is None else {"data": data, "length": length}
    return run("softmax", inputs, out, axis=axis, temperature=temperature, use_length=True)


def hypot(lhs: NDArray, rhs: NDArray, out: Out = None, name: Name = None) -> NDArray:
    """sqrt(lhs^2 + rhs^2), without overflow."""
    return _ops.norm(_ops.stack(lhs + _ops.zeros_like(rhs), rhs + _ops.zeros_like(lhs)), axis=0, out=out)


broadcast_hypot = hypot


def moveaxis(tensor: NDArray, source: Axes, destination: Axes) -> NDArray:
    """A view with some axes in new places, and the others in their order."""

    def counted(given: Axes, role: str) -> list[int]:
        axes = list(given) if isinstance(given, Iterable) else [given]
        inside = [axis % tensor.ndim for axis in axes if -tensor.ndim <= axis < tensor.ndim]
        if len(set(inside)) != len(axes):
            raise error.ValueError(f"moveaxis: expected distinct axes of shape {tensor.shape} as {role}, got {given}")
        return inside

    sources, places = counted(source, "`source`"), counted(destination, "`destination`")
    if len(sources) != len(places):
        raise error.ValueError(f"moveaxis: expected a destination for each of the axes {source}, got {destination}")
    moved, others = (
        dict(zip(places, sources, strict=True)),
        (axis for axis in range(tensor.ndim) if axis not in sources),
    )
    return _ops.transpose(tensor, [moved[place] if place in moved else next(others) for place in range(tensor.ndim)])


def einsum(subscripts: str, *operands: NDArray, out: Out = None, name: Name = None) -> NDArray:
    """Sums of products, as NumPy's: `einsum("bqd,bkd->bqk", queries, keys)`."""
    return _ops.einsum(*operands, subscripts=subscripts, out=out)


def allclose(
    lhs: NDArray | float, rhs: NDArray | float, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds everywhere. It waits for the answer."""
    return bool(_ops.all(_ops.isclose(lhs, rhs, rtol, atol, equal_nan)))


def all_finite(data: NDArray, out: Out = None, name: Name = None) -> NDArray:
    """One float: 1 if no element is infinite or NaN, else 0."""
    return _ops.cast(_ops.all(_ops.isfinite(data)).reshape(1), "float32", out)


def amp_cast(data: NDArray, dtype: DTypeLike, out: Out = None, name: Name = None) -> NDArray:
    """As `cast`."""
    return _ops.cast(data, dtype, out)


def reset_arrays(*data: NDArray, num_arrays: int | None = None) -> None:
    """Fills each with zeros."""
    for array in data:
        _ops.assign(array, 0)


def _strides_of(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def ravel_multi_index(data: NDArray, shape: Sequence[int], out: Out = None, name: Name = None) -> NDArray:
    """The row-major positions in `shape` of the coordinates on axis 0 of `data`. The first extent may be -1."""
    if data.shape[:1] != (len(shape),):
        raise error.ValueError(f"ravel_multi_index: expected a row for each axis of {shape}, got shape {data.shape}")
    places = _ops.add_n(*(row * stride for row, stride in zip(data.astype("int64"), _strides_of(shape), strict=True)))
    return delivered(places._converted(data.context, data._dtype_name), out)


def unravel_index(data: NDArray, shape: Sequence[int], out: Out = None, name: Name = None) -> NDArray:
    """The reverse of `ravel_multi_index`."""
    first, *rest = (data.astype("int64") // stride for stride in _strides_of(shape))
    coordinates = [first, *(steps % extent for steps, extent in zip(rest, shape[1:], strict=True))]
    return _ops.cast(_ops.stack(*coordinates), data._dtype_name, out)


choose_element_0index = _ops.pick


def fill_element_0index(lhs: NDArray, mhs: NDArray, rhs: NDArray, out: Out = None, name: Name = None) -> NDArray:
    """`lhs`, with `mhs[i]` at column `rhs[i]` of each row i."""
    return _ops.where(_ops.one_hot(rhs, lhs.shape[1], dtype="bool"), mhs.expand_dims(1), lhs, out)


def onehot_encode(indices: NDArray, out: NDArray) -> NDArray:
    """`one_hot`, with the depth and the dtype of `out`."""
    return _ops.one_hot(indices, out.shape[-1], dtype=out._dtype_name, out=out)


def histogram(a: NDArray, bins: int | NDArray = 10, range: Sequence[float] | None = None) -> list[NDArray]:
    """The int64 counts, and the edges. `bins` is the rising edges, or a number of equal bins that fill `range`.

    A bin has its lower edge, and the last also its upper. Without a range it waits for the data's.
    """
    values = a.detach().astype("float64").reshape(1, -1) if a.size else _ops.zeros((1, 0), a.context, "float64")
    if isinstance(bins, NDArray):
        edges = bins.astype("float64")
    else:
        low, high = range or ((values.min().item(), values.max().item()) if a.size else (0, 1))
        if bins < 1 or not -math.inf < low <= high < math.inf:
            raise error.ValueError(f"histogram: expected bins in a finite range, got {bins} from {low} to {high}")
        margin = 0.5 * (low == high)
        edges = _ops.linspace(low - margin, high + margin, bins + 1, ctx=a.context, dtype="float64")
    if edges.ndim != 1 or edges.size < 2:
        raise error.ValueError(f"histogram: expected a vector of two edges or more, got shape {edges.shape}")
    # The first and the last place count what lies outside.
    places = count_not_above(edges[None], values) - (values == edges[-1])
    counts = _ops.scatter_add(_ops.zeros(edges.size + 1, a.context, "int64"), places, _ops.ones((), a.context, "int64"))
    return [counts[1:-1], edges.astype(a._dtype_name if "float" in a._dtype_name else "float32")]


def khatri_rao(*matrices: NDArray, out: Out = None, name: Name = None) -> NDArray:
    """The Kronecker product of each column."""
    result = matrices[0].copy()
    for matrix in matrices[1:]:
        result = _ops.einsum(result, matrix, subscripts="ik,jk->ijk").reshape(-3, 0)
    return delivered(result, out)


def slices(
    begin: Sequence[int | None], end: Sequence[int | None], step: Sequence[int | None] | None
) -> tuple[slice, ...]:
    """The subscript for the bounds that `nd.slice` takes."""
    return tuple(slice(*bounds) for bounds in zip(begin, end, step or [1] * len(begin), strict=True))
