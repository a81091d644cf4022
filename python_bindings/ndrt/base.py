"""The names that scripts take from `mxnet.base`."""

import os
from pathlib import Path

import numpy as np

from .error import Error

__all__ = ["MXNetError", "data_dir", "integer_types", "numeric_types", "py_str", "string_types"]

MXNetError = Error

string_types = (str,)
integer_types = (int, np.int32, np.int64)
numeric_types = (float, int, np.generic)


def py_str(text: bytes) -> str:
    return text.decode()


def data_dir() -> str:
    """Where data sets are kept: MXNET_HOME, else ~/.mxnet."""
    return os.environ.get("MXNET_HOME", str(Path.home() / ".mxnet"))
