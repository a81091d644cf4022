"""MXNet's other name for `ndrt.symbol`. Type checkers see the names below; a program gets that module itself."""

import sys

from . import symbol as _module
from .symbol import *  # noqa: F403

sys.modules[__name__] = _module
