"""Where arrays live, and the streams and memory of those places."""

from typing import Any, NamedTuple

from . import _core, error
from ._core import Context, current_context, current_stream, gpu_memory_info, num_gpus, reset_peak_memory

__all__ = [
    "Context",
    "MemoryStats",
    "cpu",
    "cpu_pinned",
    "current_context",
    "current_stream",
    "gpu",
    "gpu_memory_info",
    "memory_stats",
    "num_gpus",
    "reset_peak_memory",
    "stream",
]


def cpu(device_id: int = 0) -> Context:
    """Each number is a context of its own. They share the CPU's memory and threads, and their arrays mix in ops."""
    return Context("cpu", device_id)


def cpu_pinned(device_id: int = 0) -> Context:
    """`cpu(device_id)`: ndrt pins memory by itself for copies to a GPU."""
    return cpu(device_id)


def gpu(device_id: int = 0) -> Context:
    """Raises, with the reason, if there is no such GPU. It does not start CUDA."""
    return Context("gpu", device_id)


def _handle_of(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int) or handle < 0:
        raise error.TypeError(f"expected a CUDA stream, or its handle as an integer, got {stream!r}")
    return handle


def _gpu_of(stream: Any) -> Context:
    """PyTorch's streams name their GPU by `device`, and CuPy's and cuda.core's by `device_id`."""
    device = getattr(stream, "device", stream)
    index = getattr(device, "index", getattr(device, "device_id", -1))
    if isinstance(index, int) and index >= 0:
        return gpu(index)
    return current_context() if current_context().device_type == "gpu" else gpu()


class stream:
    """Inside `with ndrt.stream(s):`, this thread's work on one GPU goes to a stream of yours.

    `cuda_stream` is PyTorch's, CuPy's, or a cudaStream_t as an integer. `ctx` is its GPU: by default the one that
    the stream names, else the current context if that is a GPU, else gpu(0). Another GPU's stream is refused.
    """

    def __init__(self, cuda_stream: Any, ctx: Context | None = None) -> None:
        self._handle = _handle_of(cuda_stream)
        self._keeps_alive = cuda_stream
        self._context = ctx or _gpu_of(cuda_stream)

    def __enter__(self) -> None:
        _core.enter_stream(self._context, self._handle)

    def __exit__(self, *exception: object) -> None:
        _core.leave_stream()


class MemoryStats(NamedTuple):
    """What ndrt's allocator holds on one context. The first three are bytes."""

    in_use: int
    peak_in_use: int
    cached: int
    cache_hits: int
    system_allocations: int


def memory_stats(ctx: Context) -> MemoryStats:
    return MemoryStats(*_core.memory_stats(ctx))
