"""Writes a model as an ONNX file. It needs the `onnx` package: `pip install ndrt[onnx]`."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._dtypes import DTypeLike
from .._model import Model

__all__ = ["export"]


def export(
    model: Model | Callable[..., Any],
    path: str | os.PathLike[str],
    shapes: Mapping[str, Sequence[int | str]],
    *,
    dtypes: Mapping[str, DTypeLike] | None = None,
) -> None:
    """Writes a `Model`, a block or a function of ops for inference. If it fails, an old file stays as it was.

    shapes: Each input's, by name. An extent that is a name, such as "N", is variable, and equal wherever it is used.
    dtypes: Of the inputs, by name. By default they are those that a `Model` computes with, or float32.
    """
    if importlib.util.find_spec("onnx") is None:
        raise ModuleNotFoundError("ndrt.onnx.export needs the onnx package: pip install 'ndrt[onnx]'", name="onnx")
    from ._convert import convert
    from ._file import save
    from ._source import Source

    save(*convert(Source(model, shapes, dtypes or {})), path)
