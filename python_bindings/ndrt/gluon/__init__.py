"""Parameters, blocks and their training, as in Gluon."""

from typing import TYPE_CHECKING

from .. import _lacks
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
    "Trainer",
    "block",
    "loss",
    "nn",
    "parameter",
    "rnn",
    "trainer",
    "utils",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        _lacks.refuse(__name__, name)
