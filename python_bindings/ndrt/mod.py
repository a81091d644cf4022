"""MXNet's other name for `ndrt.module`. Type checkers see the names below; a program gets that module itself."""

import sys

from . import module as _module
from .module import *  # noqa: F403

sys.modules[__name__] = _module
