"""Parameters, blocks and their training, as in Gluon."""

import importlib
from typing import TYPE_CHECKING

from . import block, loss, nn, parameter, rnn, trainer, utils
from .block import Block, HybridBlock
from .parameter import Constant, DeferredInitializationError, Parameter, ParameterDict
from .trainer import Trainer

__all__ = [
    "Block",
    "Constant",
    "DeferredInitializationError",
    "HybridBlock",
    "Parameter",
    "ParameterDict",
    "SymbolBlock",
    "Trainer",
    "block",
    "contrib",
    "data",
    "loss",
    "nn",
    "parameter",
    "rnn",
    "trainer",
    "utils",
]

if TYPE_CHECKING:
    from . import contrib, data
    from ._symbol_block import SymbolBlock
else:

    def __getattr__(name: str) -> object:
        if name in ("contrib", "data"):
            return importlib.import_module(f"{__name__}.{name}")
        return block._getattr_of(__name__)(name)
