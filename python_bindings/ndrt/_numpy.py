"""To and from NumPy. Other modules import this one late, so that `import ndrt` stays quick."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray as NumpyArray

from . import _core, _ops, error
from ._core import Context, NDArray
from ._dtypes import DTypeLike, name_of

NUMPY_ARRAY = np.ndarray
_FLOAT32 = np.dtype("float32")
_DIGITS = {"bfloat16": 8, "float16": 11, "float32": 24, "float64": 53}


class _Memory:
    """What NumPy needs to look at a host array's elements. As the result's base, it keeps them alive."""

    def __init__(self, array: NDArray) -> None:
        dtype = np.dtype(array._dtype_name)
        self.array = array.detach()
        self.__array_interface__ = {
            "version": 3,
            "data": (_core.address_of(array), not array.writable),
            "typestr": dtype.str,
            "shape": array.shape,
            "strides": tuple(stride * dtype.itemsize for stride in array.strides),
        }


class OnlyElement(np.ndarray[Any, Any]):
    """A 0-d array that `[0]` reads too, since MXNet gives a reduction shape (1,). What is made from it is plain."""

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[() if type(key) is int and key == 0 and self.ndim == 0 else key]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool | None = None) -> Any:
        # NumPy 1 passes no `return_scalar`.
        return array if return_scalar is False or array is self else np.asarray(array)[()]

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def to_numpy(array: NDArray, copy: bool | None) -> NumpyArray[Any]:
    """`copy` is as in NumPy 2: None copies only if it must, and False never does."""
    if copy and array._dtype_name != "bfloat16" and (elements := _core.small_copy(array)):
        return np.ndarray(array.shape, array._dtype_name, elements)
    source = array.detach()
    on_gpu, is_foreign = source.context.device_type == "gpu", source._dtype_name == "bfloat16"
    if copy is False and (on_gpu or is_foreign):
        raise error.ValueError(f"NumPy cannot share a {source._dtype_name} array on {source.context}; allow a copy")
    if on_gpu or (copy and not is_foreign):
        source = _ops.copyto(source, Context("cpu"))
    if is_foreign:
        source = _ops.cast(source, "float32")
    return np.asarray(_Memory(source)) if source.size > 0 else np.empty(source.shape, source._dtype_name)


def can_share(values: NumpyArray[Any]) -> bool:
    whole_strides = all(stride % max(values.itemsize, 1) == 0 for stride in values.strides)
    return values.dtype.isnative and values.flags.aligned and whole_strides


@functools.cache
def _name_of(dtype: np.dtype[Any]) -> str:
    """NumPy takes microseconds to spell it."""
    return dtype.name


def share(values: NumpyArray[Any]) -> NDArray:
    """An array on the memory of `values`, or on that of a copy if ndrt cannot address its elements."""
    if values.dtype is _FLOAT32 and values.ndim <= 5 and values.flags.carray:
        return _core.borrow_float32(values.view())
    if values.dtype.kind not in "biuf" and values.dtype.name != "bfloat16":
        raise error.TypeError(f"ndrt has no dtype for NumPy's {values.dtype}")
    if not can_share(values):
        values = values.astype(values.dtype.newbyteorder("="), order="C")
    # A view of our own, or `values.resize` could free the memory.
    view = values.view()
    strides = [stride // view.itemsize for stride in view.strides]
    return _core.borrow_host(
        view.ctypes.data, view.shape, strides, _name_of(view.dtype), not view.flags.writeable, view
    )


def source_of_copy(values: NumpyArray[Any]) -> NDArray:
    """A graph makes the copy when it runs, by which time the caller may have changed `values`."""
    return share(values.copy() if _core.is_tracing() else values)


def _as_numpy(values: object, dtype: str | None, what: str) -> NumpyArray[Any]:
    try:
        return np.asarray(values, dtype)
    except (ValueError, OverflowError) as cause:
        raise error.ValueError(f"{what}: {cause}") from cause
    except TypeError as cause:
        raise error.TypeError(f"{what}: {cause}") from cause


def _has_entry(values: object, is_wanted: Callable[[object], bool], unwanted: set[type]) -> bool:
    """Searches nested lists. It is quick on one that has only `unwanted` types."""
    if not isinstance(values, list | tuple):
        return is_wanted(values)
    return not set(map(type, values)) <= unwanted and any(_has_entry(entry, is_wanted, unwanted) for entry in values)


def _significant_bits(whole: int) -> int:
    return len(f"{abs(whole):b}".rstrip("0"))


def _one_by_one(values: object, dtype: str) -> NumpyArray[Any]:
    """Reads numbers that no one type of NumPy's holds, so that no integer among them is rounded unseen."""
    entries = _as_numpy(values, "object", "array")
    wholes = [int(entry) for entry in entries.flat if isinstance(entry, int | np.integer)]
    try:
        if "int" in dtype:
            numbers: list[float] = [int(entry) for entry in entries.flat]
            misfits = [number for number in numbers if not np.iinfo(dtype).min <= number <= np.iinfo(dtype).max]
        else:
            numbers = [float(entry) for entry in entries.flat]
            misfits = [whole for whole in wholes if _significant_bits(whole) > _DIGITS.get(dtype, math.inf)]
    except (ValueError, OverflowError) as cause:
        raise error.ValueError(f"array: a value does not fit {dtype}: {cause}") from cause
    except TypeError as cause:
        raise error.TypeError(f"array: {cause}") from cause
    if misfits:
        raise error.ValueError(f"array: {misfits[0]} does not fit {dtype}; pass a wider dtype")
    return np.array(numbers, dtype if "int" in dtype else "float64").reshape(entries.shape)


def _read(values: object, dtype: str) -> NumpyArray[Any]:
    """In a type that holds the values as they were given."""
    found = _as_numpy(values, None, "array")
    if found.dtype.kind in "OSU":
        return _one_by_one(values, dtype)
    # NumPy makes floats of a list's integers if there is one float among them, or one above 2^63.
    if isinstance(values, list | tuple) and found.dtype.kind == "f":
        may_be_rounded = abs(found) >= np.float64(2 ** _DIGITS.get(dtype, 53))
        if may_be_rounded.any() and _has_entry(values, lambda entry: np.asarray(entry).dtype.kind in "iu", {float}):
            return _one_by_one(values, dtype)
    return found


def _has_history(entry: object) -> bool:
    """Whether it is tracked, or comes from a tracked array by a way that no gradient takes."""
    return isinstance(entry, NDArray) and entry._has_history


def copy_of(values: Any, ctx: Context, dtype: DTypeLike) -> NDArray:
    """Of anything that NumPy can read. The history of any NDArray in it is kept."""
    name = name_of(dtype)
    if values is None:
        raise error.TypeError("array: expected numbers, got None")
    if isinstance(values, NDArray):
        source = values
    elif not _core.is_tracing() and _core.is_recording() and _has_entry(values, _has_history, {int, float}):
        return _ops.stack([copy_of(entry, ctx, name) for entry in values])
    else:
        source = source_of_copy(_read(values, name))
    return source._converted(ctx, name)


def to_indices(values: object, op: str, role: str) -> NDArray:
    indices = _as_numpy(values, None, f"{op}: input '{role}'")
    if indices.dtype.kind not in "biuf":
        raise error.TypeError(f"{op}: input '{role}' must be an NDArray or a list of integers, got {values!r:.60}")
    # A copy, since backward may need them after the caller has changed its own.
    return share(indices.astype(np.int64 if indices.size == 0 else indices.dtype))


def to_selector(key: object) -> NDArray:
    """An entry of a subscript that is a list, a bool or an array of NumPy's."""
    selector = _as_numpy(key, None, "subscript")
    if selector.dtype.kind not in "biu" and selector.size > 0:
        raise error.IndexError(f"expected integers, slices, ..., None, masks or arrays of indices, got {key!r:.60}")
    return to_indices(selector, "subscript", "index")
