"""DLPack's Python protocol, in both directions."""

import sys
from typing import Any

from . import _core, _ops, error
from ._core import Context, NDArray
from .context import stream as use_stream

_CPU = (1, 0)
_LEGACY_STREAM, _ANY_STREAM = 1, -1


def _context_for(device: tuple[int, int]) -> Context:
    try:
        return _core.dlpack_context(int(device[0]), int(device[1] or 0))
    except error.Error as cause:
        raise error.BufferError(str(cause)) from None


def _check_stream(stream: object, target: Context) -> None:
    if stream is None or stream == _ANY_STREAM:
        return
    if target.device_type == "cpu":
        raise error.BufferError(f"__dlpack__: the CPU has no streams, so `stream` must be None, not {stream!r}")
    if not isinstance(stream, int):
        raise error.TypeError(f"__dlpack__: expected the stream as an integer, got {stream!r}")
    if stream < _LEGACY_STREAM:
        raise error.BufferError(f"__dlpack__: {stream} is no stream; the legacy stream is 1")


def _refuse_reversed_view_to_pytorch(array: NDArray) -> None:
    """PyTorch aborts the process on a negative stride. The protocol does not name the consumer, but the stack does."""
    if array.size == 0 or all(stride >= 0 for stride in array.strides):
        return
    caller = sys._getframe(2).f_back
    if caller is not None and caller.f_globals.get("__name__", "").startswith("torch."):
        raise error.BufferError(f"PyTorch has no negative strides, as in {array.strides}; give it x.contiguous()")


def export(
    array: NDArray,
    stream: int | None,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> Any:
    target = array.context if dl_device is None or dl_device == array.__dlpack_device__() else _context_for(dl_device)
    if dl_device is not None and _core.dlpack_device(target)[0] != dl_device[0]:
        raise error.BufferError(f"__dlpack__: ndrt has no memory of device type {dl_device[0]}")
    _check_stream(stream, target)
    copies = bool(copy) or target != array.context
    if copies and copy is False:
        raise error.BufferError(f"__dlpack__: the array is on {array.context}, so {target} needs a copy")
    if copies:
        array = _ops.copyto(array.detach(), target)
    _refuse_reversed_view_to_pytorch(array)
    versioned = max_version is not None and max_version[0] >= 1
    try:
        if target.device_type == "cpu" or stream == _ANY_STREAM:
            return _core.to_capsule(array, versioned, copies, target.device_type == "cpu")
        with use_stream(stream or _LEGACY_STREAM, target):
            return _core.to_capsule(array, versioned, copies, True)
    except error.ValueError as cause:
        raise error.BufferError(f"__dlpack__: {cause}") from None


def _ask_for_capsule(producer: Any, device: Context | None, copy: bool | None) -> Any:
    try:
        source = _context_for(producer.__dlpack_device__())
    except error.BufferError:
        if device is None or device.device_type != "cpu":
            raise
        # Only the producer can bring it from a device that ndrt cannot use.
        return producer.__dlpack__(max_version=_core.dlpack_version, dl_device=_CPU, copy=copy)
    stream = None if source.device_type == "cpu" else _core.current_stream(source) or _LEGACY_STREAM
    try:
        return producer.__dlpack__(
            stream=stream, max_version=_core.dlpack_version, copy=False if copy is False else None
        )
    except TypeError:
        return producer.__dlpack__(stream=stream)


def from_dlpack(x: Any, /, *, device: Context | None = None, copy: bool | None = None) -> NDArray:
    """An array on the memory of another library's, or of a DLPack capsule.

    It copies only if `copy` is true, or `device` is not where `x` is; with `copy=False` the latter is an error.
    """
    if device is not None and not isinstance(device, Context):
        raise error.TypeError(f"from_dlpack: expected a context as `device`, got {device!r}")
    array = _core.from_capsule(x if type(x).__name__ == "PyCapsule" else _ask_for_capsule(x, device, copy))
    target = device or array.context
    if target != array.context and copy is False:
        raise error.BufferError(f"from_dlpack: the array is on {array.context}, so {target} needs a copy")
    return _ops.copyto(array, target) if copy or target != array.context else array
