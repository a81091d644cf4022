"""How gdb prints ndrt's arrays, shapes and contexts. It is installed beside the library, where gdb looks for it.

It only reads memory, so it serves for a core file too, and needs no debug information in the library.
"""

import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

import gdb

# In the order of DType, and their codes in `struct`.
DTYPES = "float32 float64 float16 uint8 int32 int8 int64 bool int16 uint16 uint32 uint64 bfloat16"
CODES = "fdeBibq?hHIQH"
# Where ArrayImpl and Storage keep their members. A test fails if these move.
DATA, DTYPE, IS_PLACEHOLDER, SHAPE, STRIDES, STORAGE = 0, 16, 20, 24, 160, 296
CONTEXT = 16
MOST_AXES = 16
MOST_SHOWN = 200


def read(address: int, code: str) -> Any:
    return struct.unpack(code, gdb.selected_inferior().read_memory(address, struct.calcsize(code)))[0]


def shape_at(address: int) -> tuple[int, ...]:
    return tuple(read(address + 8 * (1 + axis), "q") for axis in range(min(read(address, "Q"), MOST_AXES)))


def context_at(address: int) -> str:
    code = read(address, "i")
    return f"gpu({code})" if code >= 0 else f"cpu({-1 - code})"


def element_at(address: int, dtype: str, code: str) -> str:
    value = read(address, code)
    if dtype == "bfloat16":
        (value,) = struct.unpack("f", struct.pack("I", value << 16))
    return f"{value:.7g}" if isinstance(value, float) else str(value)


def values_at(address: int, shape: Sequence[int], strides: Sequence[int], dtype: str, code: str, edge: int) -> str:
    if not shape:
        return element_at(address, dtype, code)
    extent, step = shape[0], strides[0] * struct.calcsize(code)
    shown = range(extent) if extent <= 2 * edge else [*range(edge), *range(extent - edge, extent)]
    entries = [values_at(address + i * step, shape[1:], strides[1:], dtype, code, edge) for i in shown]
    if len(entries) < extent:
        entries.insert(edge, "...")
    return f"[{', '.join(entries)}]"


def array_at(address: int) -> str:
    impl = read(address, "P")
    if impl == 0:
        return "<NDArray undefined>"
    flag = read(impl + DTYPE, "B")
    dtype, code = DTYPES.split()[flag], CODES[flag]
    shape, context = shape_at(impl + SHAPE), context_at(read(impl + STORAGE, "P") + CONTEXT)
    title = f"<NDArray {dtype} {shape} @{context}>"
    if read(impl + IS_PLACEHOLDER, "?") or context.startswith("gpu"):
        return title
    # The widest edges that show few enough elements.
    fitting = [edge for edge in (MOST_SHOWN, 3, 1) if math.prod(min(2 * edge, n or 1) for n in shape) <= MOST_SHOWN]
    if not fitting:
        return title
    return f"{title} {values_at(read(impl + DATA, 'P'), shape, shape_at(impl + STRIDES), dtype, code, fitting[0])}"


class Printer:
    def __init__(self, describe: Callable[[int], object], address: int) -> None:
        self._describe, self._address = describe, address

    def to_string(self) -> str:
        try:
            return str(self._describe(self._address))
        except (gdb.MemoryError, IndexError, OverflowError):
            return "<not constructed yet>"


DESCRIBERS: dict[str, Callable[[int], object]] = {
    "ndrt::NDArray": array_at,
    "ndrt::Operand": array_at,
    "ndrt::Selection": array_at,
    "ndrt::Shape": shape_at,
    "ndrt::Axes": shape_at,
    "ndrt::Context": context_at,
}


def find_printer(value: Any) -> Printer | None:
    if value.type.strip_typedefs().code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
        value = value.referenced_value()
    describe = DESCRIBERS.get(value.type.strip_typedefs().unqualified().tag)
    return None if describe is None or value.address is None else Printer(describe, int(value.address))


(gdb.current_objfile() or gdb).pretty_printers.append(find_printer)
