"""Parameters, as in Gluon."""

from . import parameter, trainer, utils
from .parameter import Constant, DeferredInitializationError, Parameter, ParameterDict
from .trainer import Trainer

__all__ = [
    "Constant",
    "DeferredInitializationError",
    "Parameter",
    "ParameterDict",
    "Trainer",
    "parameter",
    "trainer",
    "utils",
]
