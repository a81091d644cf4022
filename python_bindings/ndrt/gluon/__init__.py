"""Parameters, as in Gluon."""

from . import parameter
from .parameter import Constant, DeferredInitializationError, Parameter, ParameterDict

__all__ = ["Constant", "DeferredInitializationError", "Parameter", "ParameterDict", "parameter"]
