"""Errors for the parts of MXNet that ndrt lacks. docs/mxnet.md lists them."""

import re
from typing import NoReturn

OPTIMIZER_REMEDY = "write the rule as a loop over each parameter's data() and grad()"

# MXNet's names, by module. Only a name that the module does not have is looked up, so one that ndrt has may stay.
_MXNET_NAMES = {
    "ndrt": {
        "metric": "metrics",
        "sym|symbol|mod|module|model|executor": "symbols and modules",
        "io|image|img|recordio": "data loading",
        "kv|kvstore": "key-value stores",
        "np|npx": "MXNet's NumPy interface",
    },
    "ndrt.gluon": {
        "SymbolBlock": "symbols and modules",
        "data": "data loading",
        "model_zoo|contrib": "the model zoo and gluon.contrib",
    },
    "ndrt.gluon.nn": {
        "Conv[123]D(Transpose)?|ReflectionPad2D|(Global)?(Max|Avg)Pool[123]D": "this layer",
        "BatchNorm(ReLU)?|InstanceNorm|GroupNorm": "this layer",
        "SymbolBlock": "symbols and modules",
        "(Hybrid)?Lambda|LeakyReLU|PReLU|ELU|SELU|GELU|Swish": "this block (write a HybridBlock that calls the op)",
    },
    "ndrt.gluon.rnn": {r"\w+Cell": "this cell (call RNN, LSTM or GRU on one step, with states)"},
    "ndrt.gluon.loss": {r"[A-Z]\w+Loss": "this loss (derive your own from Loss)"},
    "ndrt.optimizer": {
        "AdaDelta|AdaGrad|Adamax|DCASGD|FTML|Ftrl|LAMB|LARS|LBSGD|NAG|Nadam|RMSProp|SGLD|Signum": (
            f"this optimizer ({OPTIMIZER_REMEDY})"
        ),
        "register": f"optimizers that are written in Python ({OPTIMIZER_REMEDY})",
    },
}


def refuse(module: str, name: str) -> NoReturn:
    """For a module's `__getattr__`."""
    for pattern, feature in _MXNET_NAMES.get(module, {}).items():
        if re.fullmatch(pattern, name):
            raise AttributeError(f"there is no {module}.{name}: ndrt lacks {feature}")
    raise AttributeError(f"module '{module}' has no attribute '{name}'")
