"""NDArray's members that are written in Python."""

# Each method's `self` is an NDArray, though the class that holds it is not one.
# mypy: disable-error-code="misc"

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from . import _composites, _core, _dlpack, _lacks, _ops, error
from ._core import Context, NDArray
from ._dtypes import DTypeLike, name_of, type_named
from ._signatures import ShapeLike

if TYPE_CHECKING:
    from numpy.typing import NDArray as NumpyArray


def _one_or_many(entries: tuple[Any, ...]) -> Any:
    """What `f((2, 3))` and `f(2, 3)` were both given."""
    return entries[0] if len(entries) == 1 else entries


def _logical(op: Callable[..., NDArray], *operands: object) -> NDArray:
    for operand in operands:
        if not (isinstance(operand, bool) or (isinstance(operand, NDArray) and operand._dtype_name == "bool")):
            raise error.TypeError(f"&, |, ^ and ~ need bool arrays; for others use nd.{op.__name__}")
    return op(*operands)


def context_or_cpu(device_type: str, device_id: int) -> Context:
    """Stored values must open on a machine that lacks the GPU they were on."""
    try:
        return Context(device_type, device_id)
    except error.DeviceError:
        return Context("cpu")


def unpickle(data: bytes, shape: tuple[int, ...], dtype: str, device_type: str, device_id: int) -> NDArray:
    """Pickles name this function and hold its arguments, so both must stay."""
    return _core.from_bytes(data, shape, dtype, context_or_cpu(device_type, device_id))


class Members:
    # NumPy then leaves `numpy_number * array` to us.
    __array_priority__ = 1000.0

    @property
    def dtype(self: NDArray) -> type:
        """NumPy's type, as in MXNet, or `ndrt.bfloat16`."""
        return type_named(self._dtype_name)

    @property
    def ctx(self: NDArray) -> Context:
        return self.context

    device = ctx

    @property
    def stype(self) -> str:
        """Always "default": there are no sparse arrays."""
        return "default"

    def tostype(self: NDArray, stype: str) -> NDArray:
        """A copy, if `stype` is "default"."""
        _lacks.require_dense("tostype", stype)
        return _ops.copy(self)

    def as_nd_ndarray(self: NDArray) -> NDArray:
        return self

    def as_np_ndarray(self) -> NoReturn:
        raise error.NotImplementedError(f"as_np_ndarray: ndrt lacks {_lacks.NUMPY}")

    @property
    def T(self: NDArray) -> NDArray:
        """A view with the axes reversed."""
        return _ops.transpose(self)

    def asnumpy(self: NDArray) -> NumpyArray[Any]:
        """A copy, which it waits for. bfloat16 comes as float32."""
        from . import _numpy

        values = _numpy.to_numpy(self, copy=True)
        return values if values.ndim else values.view(_numpy.OnlyElement)

    def asscalar(self: NDArray) -> Any:
        """The only element, as a number of NumPy's."""
        if self.size != 1:
            raise error.ValueError(f"asscalar: expected one element, got shape {self.shape}")
        return self.asnumpy().flat[0]

    def tolist(self: NDArray) -> Any:
        return self.asnumpy().tolist()

    def astype(self: NDArray, dtype: DTypeLike, copy: bool = True) -> NDArray:
        """A copy of another dtype. Without `copy`, this array if it has that dtype already."""
        return self if not copy and name_of(dtype) == self._dtype_name else _ops.cast(self, dtype)

    def copyto(self: NDArray, other: NDArray | Context) -> NDArray:
        """A copy on a context, or a write into an array of the same shape, which it returns. The values must fit."""
        if not isinstance(other, NDArray):
            return _ops.copyto(self, other)
        self._copy_into(other)
        return other

    def as_in_context(self: NDArray, context: Context) -> NDArray:
        """This array if it is on `context`, else a copy there."""
        return self if context == self.context else _ops.copyto(self, context)

    as_in_ctx = as_in_context

    def reshape(self: NDArray, *extents: ShapeLike, shape: ShapeLike | None = None, reverse: bool = False) -> NDArray:
        """A view if strides can give the shape, which may hold MXNet's codes 0, -1, -2, -3 and -4."""
        if bool(extents) == (shape is not None):
            raise error.TypeError("reshape: expected the shape once, as extents or as `shape`")
        return _ops.reshape(self, _one_or_many(extents) if extents else shape, reverse)

    def transpose(self: NDArray, *order: ShapeLike | None, axes: ShapeLike | None = None) -> NDArray:
        """A view whose axis i is `axes[i]`. Without axes, their order is reversed."""
        if order and axes is not None:
            raise error.TypeError("transpose: expected the axes once")
        return _ops.transpose(self, _one_or_many(order) if order else axes)

    def flatten(self: NDArray, out: NDArray | None = None, name: str | None = None, inplace: bool = False) -> NDArray:
        """As `nd.flatten`: a view if strides can give the shape, whatever `inplace` is."""
        return _ops.flatten(self, out)

    def squeeze(
        self: NDArray,
        axis: ShapeLike | None = (),
        out: NDArray | None = None,
        name: str | None = None,
        inplace: bool = False,
    ) -> NDArray:
        """As `nd.squeeze`: a view, whatever `inplace` is."""
        return _ops.squeeze(self, axis, out)

    def expand_dims(
        self: NDArray, axis: int, out: NDArray | None = None, name: str | None = None, inplace: bool = False
    ) -> NDArray:
        """As `nd.expand_dims`: a view, whatever `inplace` is."""
        return _ops.expand_dims(self, axis, out)

    def mean(
        self: NDArray,
        axis: ShapeLike | None = (),
        keepdims: int = False,
        exclude: int = False,
        out: NDArray | None = None,
        name: str | None = None,
        dtype: DTypeLike = None,
    ) -> NDArray:
        """As `nd.mean`, computed in `dtype` if one is given. `numpy.mean` passes that."""
        return _ops.mean(self if dtype is None else self.astype(dtype, copy=False), axis, keepdims, exclude, out)

    def var(
        self: NDArray,
        axis: ShapeLike | None = (),
        keepdims: int = False,
        exclude: int = False,
        ddof: float = 0,
        out: NDArray | None = None,
        name: str | None = None,
        dtype: DTypeLike = None,
    ) -> NDArray:
        """As `nd.var`, computed in `dtype` if one is given. `numpy.var` passes that."""
        return _ops.var(self if dtype is None else self.astype(dtype, copy=False), axis, keepdims, exclude, ddof, out)

    def std(
        self: NDArray,
        axis: ShapeLike | None = (),
        keepdims: int = False,
        exclude: int = False,
        ddof: float = 0,
        out: NDArray | None = None,
        name: str | None = None,
        dtype: DTypeLike = None,
    ) -> NDArray:
        """As `nd.std`, computed in `dtype` if one is given. `numpy.std` passes that."""
        return _ops.std(self if dtype is None else self.astype(dtype, copy=False), axis, keepdims, exclude, ddof, out)

    def slice_assign(self: NDArray, rhs: NDArray | float, begin: Any, end: Any, step: Any = None) -> NDArray:
        """Writes to the part that `slice` would give, and returns this array."""
        self[_composites.slices(begin, end, step)] = rhs
        return self

    def slice_assign_scalar(self: NDArray, value: float, begin: Any, end: Any, step: Any = None) -> NDArray:
        """As `slice_assign`."""
        return self.slice_assign(value, begin, end, step)

    broadcast_axes, fix, gather = _ops.broadcast_axis, _ops.trunc, _ops.gather
    argmax_channel, softmin, split_v2 = _composites.argmax_channel, _composites.softmin, _composites.split_v2
    broadcast_like, shape_array, size_array = (
        _composites.broadcast_like,
        _composites.shape_array,
        _composites.size_array,
    )
    depth_to_space, space_to_depth = _composites.depth_to_space, _composites.space_to_depth

    def attach_grad(self: NDArray, grad_req: str = "write", stype: str | None = None) -> None:
        """Makes this array a leaf with a gradient of zeros. `grad_req` is "write", "add" or "null"."""
        if stype not in (None, "default"):
            raise error.ValueError(f"attach_grad: ndrt has no sparse arrays, so no stype {stype!r}")
        _core.attach_grad(self, grad_req)

    def backward(
        self: NDArray, out_grad: NDArray | None = None, retain_graph: bool = False, train_mode: bool = True
    ) -> None:
        """Writes or adds the gradient of every leaf. Without `out_grad` it differentiates the sum."""
        if out_grad is not None and not isinstance(out_grad, NDArray):
            raise error.TypeError(f"backward: expected an NDArray as out_grad, got {type(out_grad).__name__}")
        _core.backward([self], [out_grad], bool(retain_graph), bool(train_mode))

    def to_dlpack_for_read(self: NDArray) -> object:
        """A legacy DLPack capsule. `from_dlpack(array)` of the other library is the better way."""
        return self.__dlpack__()

    to_dlpack_for_write = to_dlpack_for_read

    def __dlpack__(
        self: NDArray,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        self._refuse_if_recorded("another library's array")
        return _dlpack.export(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self: NDArray) -> tuple[int, int]:
        return _core.dlpack_device(self.context)

    def __array__(self: NDArray, dtype: DTypeLike = None, copy: bool | None = None) -> NumpyArray[Any]:
        from . import _numpy

        self._refuse_if_recorded("a NumPy array")
        values = _numpy.to_numpy(self, copy)
        converted = values if dtype is None else values.astype(dtype, copy=False)
        if copy is False and converted is not values:
            raise error.ValueError(f"NumPy cannot share a {values.dtype} array as {converted.dtype}; allow a copy")
        return converted

    def __reduce__(self: NDArray) -> tuple[Any, ...]:
        where = self.context
        return unpickle, (_core.to_bytes(self), self.shape, self._dtype_name, where.device_type, where.device_id)

    def __copy__(self: NDArray) -> NDArray:
        if self._is_tracked and _core.is_recording():
            raise error.Error(
                "the copy module cannot copy an array that autograd tracks while recording; use its copy(), which "
                "passes the gradient on, or its detach(), which does not"
            )
        return _ops.copy(self)

    def __deepcopy__(self: NDArray, memo: object) -> NDArray:
        return self.__copy__()

    __hash__ = object.__hash__

    def __len__(self: NDArray) -> int:
        if self.ndim == 0:
            raise error.TypeError("a 0-d array has no length; read it with item()")
        return self.shape[0]

    def __iter__(self: NDArray) -> Iterator[NDArray]:
        return (self[i] for i in range(len(self)))

    def __bool__(self: NDArray) -> bool:
        if self.size > 1:
            raise error.ValueError(f"an array of shape {self.shape} is neither true nor false; use any() or all()")
        return self.size == 1 and bool(self.item())

    def __float__(self: NDArray) -> float:
        return float(self.item())

    def __int__(self: NDArray) -> int:
        return int(self.item())

    def __index__(self: NDArray) -> int:
        if self.size != 1 or "int" not in self._dtype_name:
            raise error.TypeError(f"expected one integer, got a {self._dtype_name} array of shape {self.shape}")
        return int(self.item())

    def __format__(self: NDArray, spec: str) -> str:
        if not spec:
            return repr(self)
        if self.size == 1:
            return format(self.item(), spec)
        format(0.0, spec)  # Raises for a bad one, which printing would only describe.
        return self._format_each(spec)

    __neg__, __abs__, __matmul__ = _ops.negative, _ops.abs, _ops.matmul

    def __pos__(self: NDArray) -> NDArray:
        return self

    def __invert__(self: NDArray) -> NDArray:
        return _logical(_ops.logical_not, self)

    def __and__(self: NDArray, other: NDArray | bool) -> NDArray:
        return _logical(_ops.logical_and, self, other)

    def __or__(self: NDArray, other: NDArray | bool) -> NDArray:
        return _logical(_ops.logical_or, self, other)

    def __xor__(self: NDArray, other: NDArray | bool) -> NDArray:
        return _logical(_ops.logical_xor, self, other)

    def __iand__(self: NDArray, other: NDArray | bool) -> NDArray:
        return (self & other).copyto(self)

    def __ior__(self: NDArray, other: NDArray | bool) -> NDArray:
        return (self | other).copyto(self)

    def __ixor__(self: NDArray, other: NDArray | bool) -> NDArray:
        return (self ^ other).copyto(self)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__


def complete_class(op_methods: dict[str, Callable[..., Any]]) -> None:
    """A native class cannot derive from a Python one, so the members are copied to it."""
    for name, member in (op_methods | vars(Members)).items():
        if callable(member) or isinstance(member, property | float):
            setattr(NDArray, name, member)
    NDArray.__module__ = "ndrt.nd"
