"""MXNet's questions about its NumPy mode, which ndrt is never in."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, NoReturn

from . import _lacks, error

__all__ = ["is_np_array", "is_np_shape", "np_shape", "use_np"]


def is_np_array() -> bool:
    return False


def is_np_shape() -> bool:
    return False


def np_shape(active: bool = True) -> contextlib.AbstractContextManager[None]:
    """A scope that changes nothing: arrays may always be 0-d or empty, and a parameter's extent of 0 is unknown."""
    return contextlib.nullcontext()


def use_np(function: Callable[..., Any]) -> Callable[..., NoReturn]:
    """A module that has such a function or class can be imported. Calling it is the error."""

    @functools.wraps(function, updated=())
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise error.NotImplementedError(f"{function.__name__} is marked with use_np, and ndrt lacks {_lacks.NUMPY}")

    return refuse
