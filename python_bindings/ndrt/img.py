"""MXNet's other name for `image`."""

from .image import *  # noqa: F403
