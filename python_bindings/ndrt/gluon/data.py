"""Importing it says that ndrt lacks it."""

from .. import _lacks

raise _lacks.no_module(__name__)
