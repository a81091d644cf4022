"""MXNet's other name for `ndrt.init`. Type checkers see the names below; a program gets that module itself."""

import sys

from . import init as _module
from .init import *  # noqa: F403

sys.modules[__name__] = _module
