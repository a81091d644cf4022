"""Parameters, blocks and their training, as in Gluon."""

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
    "loss",
    "nn",
    "parameter",
    "rnn",
    "trainer",
    "utils",
]

if TYPE_CHECKING:
    from ._symbol_block import SymbolBlock
else:
    __getattr__ = block._getattr_of(__name__)
