"""Arrays, and a function for every registered op."""

import builtins
import importlib
from collections.abc import Sequence
from typing import Any, NamedTuple, SupportsIndex

from . import _composites, _core, _lacks, _ops, _samplers, _signatures, _special, error
from . import random as random
from ._composites import *  # noqa: F403
from ._core import Context
from ._core import NDArray as NDArray
from ._core import waitall as waitall
from ._dlpack import from_dlpack as from_dlpack
from ._dtypes import DTypeLike
from ._files import ArrayFile as ArrayFile
from ._files import FileEntry as FileEntry
from ._files import load as load
from ._files import load_frombuffer as load_frombuffer
from ._files import save as save
from ._ops import *  # noqa: F403
from ._samplers import *  # noqa: F403
from ._signatures import ShapeLike
from ._special import *  # noqa: F403

py_slice = builtins.slice
_NAMESPACES = {"contrib": "_contrib", "image": "image.ops", "linalg": "_linalg", "_internal": "_internal"}


def _context(ctx: object) -> Context:
    if ctx is None or isinstance(ctx, Context):
        return ctx or _core.current_context()
    raise error.TypeError(f"expected a context such as ndrt.cpu() as `ctx`, got {ctx!r}; pass a dtype as `dtype=`")


def array(source_array: Any, ctx: Context | None = None, dtype: DTypeLike = None) -> NDArray:
    """A copy of an NDArray, or of whatever NumPy can read. While recording, it keeps the arrays' history.

    As in MXNet it is float32, unless it is given a dtype or an NDArray. `from_numpy` keeps NumPy's dtype.
    A value that the dtype cannot hold is an error.
    """
    if isinstance(source_array, NDArray):
        return source_array._converted(_context(ctx), source_array._dtype_name if dtype is None else dtype)
    from . import _numpy

    return _numpy.copy_of(source_array, _context(ctx), "float32" if dtype is None else dtype)


def from_numpy(ndarray: Any, zero_copy: bool = True) -> NDArray:
    """An array on the CPU with the dtype of a NumPy array and, with `zero_copy`, on its memory."""
    from . import _numpy

    if not isinstance(ndarray, _numpy.NUMPY_ARRAY):
        raise error.TypeError(f"from_numpy: expected a NumPy array, got {type(ndarray).__name__}; use nd.array")
    if zero_copy and not _numpy.can_share(ndarray):
        raise error.BufferError("from_numpy: the elements are misaligned or byte-swapped; pass zero_copy=False")
    return _numpy.share(ndarray) if zero_copy else _numpy.source_of_copy(ndarray).copy()


def empty(shape: ShapeLike, ctx: Context | None = None, dtype: DTypeLike = None, stype: str | None = None) -> NDArray:
    """An array whose elements are not set."""
    _lacks.require_dense("empty", stype)
    return _core.empty(shape, _context(ctx), "float32" if dtype is None else dtype)


def placeholder(
    shape: Sequence[SupportsIndex | None] | SupportsIndex | None, ctx: Context | None = None, dtype: DTypeLike = None
) -> NDArray:
    """An array without values. An op that is given one computes nothing, and returns placeholders.

    An extent of None or -1 is unknown, and a shape of None wholly so. The op that takes it as a parameter completes it.
    """
    if isinstance(shape, Sequence):
        shape = [-1 if extent is None else extent for extent in shape]
    return _core.placeholder(-2 if shape is None else shape, _context(ctx), "float32" if dtype is None else dtype)


class CallInfo(NamedTuple):
    """What a call would give. Its arrays are placeholders, and `saved` are those that only the gradient sees."""

    outputs: list[NDArray]
    saved: list[NDArray]
    workspace_bytes: int


def query(op: str, /, *inputs: Any, recorded: bool = False, **attrs: Any) -> CallInfo:
    """Answers for a call of the op of that name, on arrays or placeholders, without running it."""
    return CallInfo(*_core.find_op(op).query(inputs, attrs, bool(recorded)))


def zeros(
    shape: ShapeLike | None = (),
    ctx: Context | None = None,
    dtype: DTypeLike = "float32",
    out: NDArray | None = None,
    name: str | None = None,
    *,
    stype: str | None = None,
) -> NDArray:
    """An array of zeros."""
    if stype is not None:
        _lacks.require_dense("zeros", stype)
    return _ops.zeros(shape, ctx, dtype, out)


def Custom(*data: NDArray, op_type: str, name: str | None = None, **kwargs: Any) -> Any:
    """Calls an op that was registered with `operator.register`. Keywords are its further inputs and its options."""
    from . import operator

    return operator._call(data, op_type, kwargs)


def full(
    shape: ShapeLike, val: float, ctx: Context | None = None, dtype: DTypeLike = "float32", out: NDArray | None = None
) -> NDArray:
    """An array filled with one value."""
    return _ops.full(val, shape, ctx, dtype, out)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: None = None,
    ctx: Context | None = None,
    dtype: DTypeLike = "float32",
) -> NDArray:
    """Evenly spaced values from `start` up to, but not including, `stop`. With one bound, they start at 0."""
    if infer_range:
        raise error.ValueError("arange: infer_range is for symbols, and ndrt has none")
    return _ops.arange(start, stop, step, repeat, ctx, dtype)


def to_dlpack_for_read(data: NDArray) -> object:
    """A legacy DLPack capsule."""
    return data.to_dlpack_for_read()


to_dlpack_for_write = to_dlpack_for_read


def concatenate(arrays: Sequence[NDArray], axis: int = 0, always_copy: bool = True) -> NDArray:
    """`concat`, by default along axis 0. It copies whatever `always_copy` is."""
    return _ops.concat(*arrays, dim=axis)


def __getattr__(name: str) -> Any:
    """Finds the namespaces that are imported on first use, and the ops of plug-ins."""
    if name in _NAMESPACES:
        return globals().setdefault(name, importlib.import_module(f"ndrt.{_NAMESPACES[name]}"))
    if name.startswith("linalg_"):
        return getattr(__getattr__("linalg"), name.removeprefix("linalg_"))
    if name == "sparse":
        _lacks.refuse(__name__, name)
    try:
        function = _signatures.Signature(_core.find_op(name)).make_function()
    except error.KeyError as cause:
        raise AttributeError(f"ndrt.nd: {cause}") from None
    return globals().setdefault(name, function)


def __dir__() -> list[str]:
    return sorted({*__all__, *_NAMESPACES, *(name for op in _core.list_ops() for name in _signatures.public_names(op))})


__all__ = [
    "ArrayFile",
    "CallInfo",
    "Custom",
    "FileEntry",
    "NDArray",
    "arange",
    "array",
    "concatenate",
    "empty",
    "from_dlpack",
    "from_numpy",
    "full",
    "load",
    "load_frombuffer",
    "placeholder",
    "query",
    "random",
    "save",
    "to_dlpack_for_read",
    "to_dlpack_for_write",
    "waitall",
    "zeros",
]
__all__ += _ops.__all__
__all__ += _composites.__all__
__all__ += _samplers.__all__
__all__ += _special.__all__
