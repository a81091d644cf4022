"""The Python side of bridge.cpp."""

import ctypes
import os
from pathlib import Path

import torch

BUILD = Path(os.environ.get("NDRT_BUILD_DIR", Path(__file__).resolve().parent.parent / "build" / "dev"))

library = ctypes.CDLL(str(BUILD.resolve() / "lib" / "libndrt_bench.so"))
library.bench_array.restype = ctypes.c_void_p
library.bench_extra_memory.restype = ctypes.c_int64


class Array:
    """An ndrt array with the values of a tensor, on the same device."""

    def __init__(self, tensor: torch.Tensor) -> None:
        host = tensor.detach().cpu().contiguous()
        self.shape, self.dtype, self.device = tensor.shape, tensor.dtype, tensor.device
        name = str(host.dtype).removeprefix("torch.").encode()
        extents = (ctypes.c_int64 * host.ndim)(*host.shape)
        self.handle = ctypes.c_void_p(
            library.bench_array(ctypes.c_void_p(host.data_ptr()), name, extents, host.ndim, tensor.is_cuda)
        )

    def __del__(self) -> None:
        library.bench_free(self.handle)

    def read(self) -> torch.Tensor:
        host = torch.empty(self.shape, dtype=self.dtype)
        library.bench_read(self.handle, ctypes.c_void_p(host.data_ptr()))
        return host.to(self.device)


def handles(arrays: list[Array]) -> ctypes.Array[ctypes.c_void_p]:
    return (ctypes.c_void_p * len(arrays))(*(array.handle for array in arrays))
