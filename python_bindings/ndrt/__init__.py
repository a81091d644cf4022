"""A small NDArray and parameter runtime in MXNet's vocabulary: `import ndrt as mx`."""

import importlib
import os
from types import ModuleType

from . import (
    _array,
    _core,
    _imports,
    _lacks,
    _ops,
    autograd,
    context,
    distributed,
    error,
    gluon,
    init,
    initializer,
    lr_scheduler,
    nd,
    ndarray,
    optimizer,
    random,
)
from ._core import Context, NDArray, check_errors, current_context, num_gpus, num_threads, set_num_threads, waitall
from ._dlpack import from_dlpack
from ._dtypes import bfloat16
from ._model import Model
from ._text import printoptions, set_printoptions, set_warning_handler
from .context import cpu, cpu_pinned, gpu, stream
from .error import Error
from .graph import Graph
from .util import np_shape

__version__ = _core.version

MXNetError = Error

_array.complete_class(_ops.methods)
_imports.install(
    {
        nd: "ndarray op",
        optimizer: "optimizer",
        gluon.nn: "activations basic_layers conv_layers",
        gluon.rnn: "rnn_cell rnn_layer",
    }
)


# These modules are imported on first use, which keeps `import ndrt` quick.
_LATE_MODULES = (
    "base contrib decoding engine image img io jax metric mod model "
    "module name onnx operator recordio rnd sym symbol test_utils torch"
)


def __getattr__(name: str) -> ModuleType:
    if name in _LATE_MODULES.split():
        return importlib.import_module(f"{__name__}.{name}")
    return _lacks.refuse(__name__, name)


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Opens a shared library of ops, which then appear in `ndrt.nd`."""
    _core.load_plugin(path)


__all__ = [
    "Context",
    "Error",
    "Graph",
    "MXNetError",
    "Model",
    "NDArray",
    "autograd",
    "bfloat16",
    "check_errors",
    "context",
    "cpu",
    "cpu_pinned",
    "current_context",
    "distributed",
    "error",
    "from_dlpack",
    "gluon",
    "gpu",
    "init",
    "initializer",
    "load_plugin",
    "lr_scheduler",
    "nd",
    "ndarray",
    "np_shape",
    "num_gpus",
    "num_threads",
    "optimizer",
    "printoptions",
    "random",
    "set_num_threads",
    "set_printoptions",
    "set_warning_handler",
    "stream",
    "waitall",
]
