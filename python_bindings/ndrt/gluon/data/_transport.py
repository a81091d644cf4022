"""Python objects between a process and its forked children, with their arrays copied as plain bytes."""

import ctypes
import io
import os
import pickle
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from ... import _core, error
from ..._core import Context, NDArray

Allocate = Callable[[tuple[int, ...], str], NDArray]

_LENGTH = struct.Struct("Q")


def _memory_of(array: NDArray) -> memoryview:
    return memoryview((ctypes.c_char * array.nbytes).from_address(_core.address_of(array)) if array.size else b"")


class Rows(NamedTuple):
    """Arrays of one shape and dtype, which arrive stacked."""

    arrays: list[NDArray]


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.arrays: list[NDArray] = []

    def persistent_id(self, part: Any) -> Any:
        if type(part) is NDArray:
            self.arrays.append(part)
            return part.shape, part._dtype_name
        if type(part) is Rows:
            self.arrays += part.arrays
            return (len(part.arrays), *part.arrays[0].shape), part.arrays[0]._dtype_name
        return None


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, read_array: Allocate) -> None:
        super().__init__(file)
        self._read_array = read_array

    def persistent_load(self, description: Any) -> NDArray:
        return self._read_array(*description)


class Slot:
    """Memory that one process fills and another then reads.

    It is a file without a name, so it does not count against /dev/shm, and is gone when its last process is.
    """

    def __init__(self) -> None:
        self._file = os.memfd_create("ndrt-batch")

    def close(self) -> None:
        file, self._file = self._file, -1
        # Another loader's workers may have inherited the file, and would keep its memory.
        os.ftruncate(file, 0)
        os.close(file)

    def _move(self, call: Callable[[int, list[memoryview], int], int], memory: memoryview, offset: int) -> int:
        """Returns the offset that follows. One call moves at most 2 GiB."""
        while len(memory) > 0:
            moved = call(self._file, [memory], offset)
            if moved == 0:
                raise error.OSError("a batch from a worker is cut short")
            memory, offset = memory[moved:], offset + moved
        return offset

    def put(self, value: Any) -> None:
        pickled = io.BytesIO()
        pickler = _Pickler(pickled)
        pickler.dump(value)
        offset = self._move(os.pwritev, memoryview(_LENGTH.pack(pickled.tell()) + pickled.getvalue()), 0)
        for array in pickler.arrays:
            dense = array.detach().as_in_context(Context("cpu")).contiguous()
            offset = self._move(os.pwritev, _memory_of(dense), offset)

    def get(self, allocate: Allocate) -> Any:
        pickled = bytearray(*_LENGTH.unpack(os.pread(self._file, _LENGTH.size, 0)))
        offset = self._move(os.preadv, memoryview(pickled), _LENGTH.size)

        def read_array(shape: tuple[int, ...], dtype: str) -> NDArray:
            nonlocal offset
            array = allocate(shape, dtype)
            offset = self._move(os.preadv, _memory_of(array), offset)
            return array

        return _Unpickler(io.BytesIO(pickled), read_array).load()
