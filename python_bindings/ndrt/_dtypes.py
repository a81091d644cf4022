"""Dtypes by name, and as NumPy's types. NumPy is imported only when one of its types is needed."""

import functools
from typing import Any

from . import error

DTypeLike = Any
"""A name such as "float32", a NumPy type or dtype, `ndrt.bfloat16`, or Python's float, int or bool."""


class bfloat16:
    """The dtype that NumPy lacks."""


_PYTHON_TYPES = {float: "float64", int: "int64", bool: "bool", bfloat16: "bfloat16"}
_NAMES = {"bool", "bfloat16", "float16", "float32", "float64"} | {
    f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)
}


def name_of(dtype: DTypeLike) -> str:
    if isinstance(dtype, str) and dtype in _NAMES:
        return dtype
    if isinstance(dtype, type) and dtype in _PYTHON_TYPES:
        return _PYTHON_TYPES[dtype]
    import numpy as np

    try:
        return str(np.dtype(dtype).name)
    except TypeError:
        if isinstance(dtype, str):
            return dtype  # The library's error suggests the nearest name.
        raise error.TypeError(f"expected a dtype, got {dtype!r}") from None


@functools.cache
def type_named(name: str) -> type:
    import numpy as np

    return bfloat16 if name == "bfloat16" else np.dtype(name).type
