"""MXNet's other name for `ndrt.nd`. Type checkers see the names below; a program gets that module itself."""

import sys

from . import nd as _module
from .nd import *  # noqa: F403

sys.modules[__name__] = _module
