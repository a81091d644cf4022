"""The parts of MXNet that ndrt lacks, so that asking for one gets a plain answer. docs/mxnet.md lists them."""

import dis
import re
import sys

OPTIMIZER_REMEDY = "it has SGD, Adam and AdamW; write another rule as a loop over each parameter's data() and grad()"

_LACKING = {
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
        "Conv[123]D(Transpose)?|ReflectionPad2D": "convolution",
        "(Global)?(Max|Avg)Pool[123]D": "pooling",
        "BatchNorm(ReLU)?|InstanceNorm|GroupNorm": "BatchNorm and the other norms over channels",
        "SymbolBlock": "symbols and modules",
        "(Hybrid)?Lambda|LeakyReLU|PReLU|ELU|SELU|GELU|Swish": "this block (write a HybridBlock that calls the op)",
    },
    "ndrt.gluon.rnn": {r"\w+Cell": "recurrent cells (call RNN, LSTM or GRU on one step, with states)"},
    "ndrt.gluon.loss": {r"[A-Z]\w+Loss": "this loss (derive your own from Loss)"},
    "ndrt.optimizer": {
        "AdaDelta|AdaGrad|Adamax|DCASGD|FTML|Ftrl|LAMB|LARS|LBSGD|NAG|Nadam|RMSProp|SGLD|Signum|register": (
            f"other optimizers: {OPTIMIZER_REMEDY}"
        )
    },
}


def _explain(module: str, name: str) -> str | None:
    for pattern, feature in _LACKING.get(module, {}).items():
        if re.fullmatch(pattern, name):
            return f"there is no {module}.{name}: ndrt lacks {feature}"
    return None


def no_attribute(module: str, name: str) -> Exception:
    """What a module's `__getattr__` raises."""
    explanation = _explain(module, name)
    if explanation is None:
        return AttributeError(f"module '{module}' has no attribute '{name}'")
    # `from module import name` would replace an AttributeError's message, and hasattr needs that very type.
    asker = sys._getframe(1).f_back
    is_import = asker is not None and dis.opname[asker.f_code.co_code[asker.f_lasti]] == "IMPORT_FROM"
    return ImportError(explanation) if is_import else AttributeError(explanation)


class _LastFinder:
    """Python asks it only for a module that it has not found."""

    @staticmethod
    def find_spec(fullname: str, path: object = None, target: object = None) -> None:
        parent, _, name = fullname.rpartition(".")
        if explanation := _explain(parent, name):
            raise ImportError(explanation, name=fullname)


sys.meta_path.append(_LastFinder())
