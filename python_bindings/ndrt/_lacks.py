"""Errors for the parts of MXNet that ndrt lacks. docs/mxnet.md lists them."""

import re
from typing import NoReturn

from . import error

COMPOSING = "composing symbols (run the model, and apply ndrt.nd's ops to its outputs)"
TRAINING = "training through Module (use gluon.SymbolBlock and gluon.Trainer)"
NUMPY = "MXNet's NumPy interface (use ndrt.nd)"
SPARSE = "sparse arrays"
_EXECUTORS = "executors (use ndrt.Model or mod.Module)"

# MXNet's modules, by their paths below the package. These can be imported, and so can any name in them.
_MXNET_MODULES = {
    r"np|npx|(ndarray\.)?numpy\w*": NUMPY,
    r"(nd|ndarray)\.sparse": SPARSE,
    r"gluon\.model_zoo": "the model zoo (load a model that MXNet exported with gluon.SymbolBlock.imports)",
    r"contrib\.onnx|onnx\.(mx2onnx|onnx2mx)": "this module (ndrt.onnx exports models)",
    r"contrib\.\w+|gluon\.contrib\.(cnn|data\.text|estimator|rnn\.conv_rnn_cell)": (
        "this one of MXNet's contributed modules"
    ),
    "kv|kvstore": "key-value stores (a Trainer sums gradients by itself)",
    "executor|executor_manager": _EXECUTORS,
    r"callback|mon|monitor|module\.(\w+_module|executor_group)": TRAINING,
    r"attribute|rnn|sym(bol)?\.(contrib|image|linalg|numpy\w*|op|random|sparse)": COMPOSING,
    "viz|visualization": "this module (run `ndrt inspect NAME-symbol.json`, with --dot for a drawing)",
    "profiler": "a profiler (Nsight Systems shows each op by its name)",
    "library|rtc": "this way to add ops (derive from autograd.Function, or call ndrt.load_plugin)",
    "runtime|libinfo": "this module (run `python -m ndrt`)",
    r"image\.detection|io\.utils|log|misc|notebook|optimizer\.contrib|registry": "this module",
    r"test_utils\.(check_\w+|get_\w+|download_model|\w*sparse\w*|compare_\w+|simple_forward)": "this helper",
}

# MXNet's names, by module. Only a name that the module does not have is looked up, so one that ndrt has may stay.
_MXNET_NAMES = {
    "ndrt": {
        r"(use_|set_)?np_(shape|array)": NUMPY,
        "AttrScope": COMPOSING,
    },
    "ndrt.autograd": {"get_symbol": "symbols of recorded ops (trace a function with ndrt.Model.trace)"},
    "ndrt.symbol": {r"[A-Za-z]\w*": COMPOSING},
    "ndrt.symbol.Symbol": {
        "bind|simple_bind|eval": _EXECUTORS,
        "infer_shape_partial|infer_type(_partial)?": "this query (use infer_shape, or give a Model placeholders)",
        "get_backend_symbol|optimize_for": "backends (a Model fuses its ops by itself)",
        "reshape|astype|transpose|flatten|softmax|sigmoid|relu|sum|mean|slice|slice_axis|expand_dims|clip": COMPOSING,
    },
    "ndrt.module": {r"(Base|Bucketing|Sequential|Python|PythonLoss)Module": "this module (a Module takes any shapes)"},
    "ndrt.module.Module": {
        "fit|backward|forward_backward|update|init_optimizer|get_input_grads|(save|load)_optimizer_states": TRAINING,
    },
    "ndrt.model.FeedForward": {"fit|create": TRAINING, "score": "this method (use Module's score)"},
    "ndrt.io": {r"\w+Iter\w*": "this iterator (use gluon.data.DataLoader)"},
    "ndrt.image": {r"\w*Det\w+": "augmenters for detection (write a Dataset's transform)"},
    "ndrt.gluon.contrib.data": {r"WikiText\d+": "datasets of text"},
    "ndrt.gluon.contrib.nn": {"SparseEmbedding": "sparse arrays (use nn.Embedding)"},
    "ndrt.gluon.contrib.rnn": {r"Conv\w+Cell": "convolutional cells (derive your own from HybridRecurrentCell)"},
    "ndrt.optimizer": {"LARS": "this optimizer (derive your own from Optimizer)"},
}


def feature_of_module(path: str) -> str | None:
    """What ndrt lacks, if `path` is one of the modules above or lies in one."""
    found = (feature for pattern, feature in _MXNET_MODULES.items() if re.match(rf"ndrt\.({pattern})(\.|$)", path))
    return next(found, None)


def require_dense(call: str, stype: str | None) -> None:
    if stype not in (None, "default"):
        raise error.ValueError(f"{call}: ndrt lacks {SPARSE}, so it has no stype {stype!r}")


def refuse(module: str, name: str) -> NoReturn:
    """For the `__getattr__` of a module or a class."""
    names = _MXNET_NAMES.get(module, {})
    feature = next((names[pattern] for pattern in names if re.fullmatch(pattern, name)), None)
    if feature := feature or feature_of_module(f"{module}.{name}"):
        raise AttributeError(f"there is no {module}.{name}: ndrt lacks {feature}")
    raise AttributeError(f"{'module' if module.islower() else 'class'} '{module}' has no attribute '{name}'")
