"""What MXNet keeps apart from `gluon.data`, `gluon.nn` and `gluon.rnn`."""

import functools

from ... import _lacks
from . import data, nn, rnn

__all__ = ["data", "nn", "rnn"]

__getattr__ = functools.partial(_lacks.refuse, __name__)
