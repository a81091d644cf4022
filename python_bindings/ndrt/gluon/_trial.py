"""Runs hybrid_forward with a placeholder for each deferred parameter, until ops have completed them all."""

import functools
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any

from .. import _core, error, nd
from .._core import Context, NDArray
from .parameter import Parameter


class _AllKnown(BaseException):
    """Ends the trial. It is no Exception, so that the block's own handlers let it pass."""


class Trial:
    """`ndrt.nd`, but an op that completes a parameter runs again on its values.

    So the block's hooks and attributes get real arrays, and the trial ends as early as it can.
    """

    def __init__(self, deferred: dict[int, Parameter]) -> None:
        self._deferred = deferred  # By the id of each placeholder.

    def __getattr__(self, name: str) -> Any:
        member = getattr(nd, name)
        return functools.partial(self.call, member) if isinstance(member, FunctionType) else member

    def call(self, op: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result = op(*args, **kwargs)
        if self._deferred.keys().isdisjoint(map(id, (*args, *kwargs.values()))):
            return result
        return op(*map(self._values, args), **{name: self._values(value) for name, value in kwargs.items()})

    def _values(self, value: Any) -> Any:
        if id(value) not in self._deferred:
            return value
        self._deferred[id(value)].shape = value.shape
        if all(parameter._native.is_initialized for parameter in self._deferred.values()):
            raise _AllKnown
        return self._deferred[id(value)].data(value.context)


def _copied(value: Any) -> Any:
    """A write to an input must happen once, so the trial gets copies."""
    if type(value) in (list, tuple):
        return type(value)(map(_copied, value))
    if type(value) is dict:
        return {name: _copied(entry) for name, entry in value.items()}
    return value.copy() if isinstance(value, NDArray) else value


def complete_shapes(
    parameters: Mapping[str, Parameter], ctx: Context | None, forward: Callable[..., Any], args: Any, kwargs: Any
) -> None:
    arrays = {name: _core.blocks.data_or_placeholder(entry._native, ctx) for name, entry in parameters.items()}
    pending = [(parameters[name], array) for name, array in arrays.items() if array.is_placeholder]
    if not pending:
        return
    cause, trial = None, Trial({id(array): entry for entry, array in pending})
    try:
        _core.blocks.run_trial(lambda: forward(trial, *_copied(args), **_copied(kwargs), **arrays))
    except _AllKnown:
        return
    except Exception as failure:
        cause = failure
    # An op that was not called through F may have completed some.
    for parameter, array in pending:
        if min(array.shape, default=0) >= 0:
            parameter.shape = array.shape
    if names := ", ".join(f"'{entry.name}'" for entry, _ in pending if not entry._native.is_initialized):
        if not isinstance(cause, error.DeferredInitializationError | None):
            raise cause
        raise error.DeferredInitializationError(
            f"cannot infer the shape of {names} from hybrid_forward; give the whole shape, or set it in "
            "infer_shape(self, *inputs)"
        ) from cause
