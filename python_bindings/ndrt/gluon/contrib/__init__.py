"""The blocks that MXNet keeps apart from `gluon.nn` and `gluon.rnn`."""

import functools

from ... import _lacks
from . import nn, rnn

__all__ = ["nn", "rnn"]

__getattr__ = functools.partial(_lacks.refuse, __name__)
