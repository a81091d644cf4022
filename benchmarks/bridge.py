"""The Python side of bridge.cpp."""

import ctypes
import os
from pathlib import Path

import torch

BUILD = Path(os.environ.get("NDRT_BUILD_DIR", Path(__file__).resolve().parent.parent / "build" / "dev"))

library = ctypes.CDLL(str(BUILD.resolve() / "lib" / "libndrt_bench.so"))
library.bench_borrow.restype = ctypes.c_void_p
library.bench_load_encoder.restype = ctypes.c_void_p


class Array:
    """An ndrt view of a tensor's memory."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor
        dtype = str(tensor.dtype).removeprefix("torch.").encode()
        extents, strides = ((ctypes.c_int64 * tensor.ndim)(*entries) for entries in (tensor.shape, tensor.stride()))
        self.handle = ctypes.c_void_p(
            library.bench_borrow(address(tensor), dtype, extents, strides, tensor.ndim, tensor.is_cuda)
        )

    def __del__(self) -> None:
        library.bench_free(self.handle)


def address(tensor: torch.Tensor) -> ctypes.c_void_p:
    return ctypes.c_void_p(tensor.data_ptr())


def handles(arrays: list[Array]) -> ctypes.Array[ctypes.c_void_p]:
    return (ctypes.c_void_p * len(arrays))(*(array.handle for array in arrays))
