"""The blocks that MXNet keeps apart from `gluon.nn`."""

import functools

from ... import _lacks
from . import nn

__all__ = ["nn"]

__getattr__ = functools.partial(_lacks.refuse, __name__)
