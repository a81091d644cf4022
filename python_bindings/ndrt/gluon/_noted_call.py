"""What a block remembers of a call, so that it can be traced later."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .._core import NDArray


class Like(NamedTuple):
    """Stands for an array."""

    shape: tuple[int, ...]
    dtype: str


def map_leaves(function: Callable[[Any], Any], nested: Any) -> Any:
    """The same lists, tuples and dicts, with the function of everything else."""
    if isinstance(nested, dict):
        return {name: map_leaves(function, entry) for name, entry in nested.items()}
    if not isinstance(nested, list | tuple) or isinstance(nested, Like):
        return function(nested)
    entries = [map_leaves(function, entry) for entry in nested]
    return type(nested)(*entries) if hasattr(nested, "_fields") else type(nested)(entries)


def note_call(block: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    is_traced = False

    def describe(value: Any) -> Any:
        nonlocal is_traced
        if not isinstance(value, NDArray):
            return value
        # To read a traced value's shape would tie the trace to it.
        is_traced |= value.is_placeholder
        return None if is_traced else Like(value.shape, value._dtype_name)

    call = map_leaves(describe, (args, kwargs))
    if not is_traced:
        vars(block).update(_noted_call=call, _notes_next_call=False)
