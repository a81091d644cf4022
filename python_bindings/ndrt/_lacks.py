"""Errors for the parts of MXNet that ndrt lacks. docs/mxnet.md lists them."""

import re
from typing import NoReturn

OPTIMIZER_REMEDY = "write the rule as a loop over each parameter's data() and grad()"
COMPOSING = "composing symbols (run the model, and apply ndrt.nd's ops to its outputs)"
TRAINING = "training through Module (use gluon.SymbolBlock and gluon.Trainer)"
_EXECUTORS = "executors (use ndrt.Model or mod.Module)"

# MXNet's names, by module. Only a name that the module does not have is looked up, so one that ndrt has may stay.
_MXNET_NAMES = {
    "ndrt": {
        "metric": "metrics",
        "executor": _EXECUTORS,
        "viz|visualization": "this module (run `ndrt inspect NAME-symbol.json`, with --dot for a drawing)",
        "kv|kvstore": "key-value stores",
        "np|npx": "MXNet's NumPy interface",
    },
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
        "score|update_metric": "metrics (compare what predict gives with the labels)",
    },
    "ndrt.model.FeedForward": {"fit|create": TRAINING, "score": "metrics (compare what predict gives with the labels)"},
    "ndrt.io": {r"\w+Iter\w*": "this iterator (use gluon.data.DataLoader)"},
    "ndrt.image": {r"\w*Det\w+": "augmenters for detection (write a Dataset's transform)"},
    "ndrt.gluon": {
        "model_zoo": "the model zoo",
    },
    "ndrt.gluon.contrib": {"cnn|data|estimator|rnn": "this part of gluon.contrib"},
    "ndrt.gluon.contrib.nn": {
        "SparseEmbedding": "sparse arrays (use nn.Embedding)",
        "SyncBatchNorm": "statistics across devices (use nn.BatchNorm)",
    },
    "ndrt.optimizer": {
        "AdaDelta|AdaGrad|Adamax|DCASGD|FTML|Ftrl|LAMB|LARS|LBSGD|NAG|Nadam|RMSProp|SGLD|Signum": (
            f"this optimizer ({OPTIMIZER_REMEDY})"
        ),
        "register": f"optimizers that are written in Python ({OPTIMIZER_REMEDY})",
    },
}


def refuse(module: str, name: str) -> NoReturn:
    """For the `__getattr__` of a module or a class."""
    for pattern, feature in _MXNET_NAMES.get(module, {}).items():
        if re.fullmatch(pattern, name):
            raise AttributeError(f"there is no {module}.{name}: ndrt lacks {feature}")
    raise AttributeError(f"{'module' if module.islower() else 'class'} '{module}' has no attribute '{name}'")
