"""How arrays print, and where the library's warnings go."""

import atexit
import contextlib
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import _core, error

_DEFAULTS = {"precision": 8, "threshold": 1000, "edgeitems": 3, "linewidth": 75, "suppress": 0}
_LEAST = {"precision": 0, "threshold": 0, "edgeitems": 1, "linewidth": 1, "suppress": 0}

_chosen: dict[str, int] = {}
_handler: Callable[[str], object] | None = None


def print_options() -> dict[str, int]:
    """MXNet prints through NumPy, so its scripts set NumPy's options. Those serve where ours are not set."""
    numpy = sys.modules.get("numpy")
    numpys = {} if numpy is None else numpy.get_printoptions()
    options = _DEFAULTS | {name: numpys[name] for name in _DEFAULTS if numpys.get(name) is not None} | _chosen
    return {name: int(min(value, 2**31 - 1)) for name, value in options.items()}  # NumPy takes inf.


def set_printoptions(
    precision: int | None = None,
    threshold: int | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    suppress: bool | None = None,
) -> None:
    """Sets how arrays print, as NumPy's function does. An option that was never set here follows NumPy's."""
    values = zip(_LEAST, [precision, threshold, edgeitems, linewidth, suppress], strict=True)
    given = {name: operator.index(value) for name, value in values if value is not None}
    for name, value in given.items():
        if value < _LEAST[name]:
            raise error.ValueError(f"set_printoptions: {name} must be at least {_LEAST[name]}, got {value}")
    _chosen.update(given)


@contextlib.contextmanager
def printoptions(**options: Any) -> Iterator[None]:
    """`set_printoptions` for the length of a `with` block."""
    before = dict(_chosen)
    set_printoptions(**options)
    try:
        yield
    finally:
        _chosen.clear()
        _chosen.update(before)


def set_warning_handler(handler: Callable[[str], object] | None) -> None:
    """Sends the library's warnings to `handler`, such as `logging.warning`, in place of stderr. None undoes that.

    As with a signal handler, the main thread calls it, as soon as that thread runs Python code.
    """
    global _handler
    if handler is not None and not callable(handler):
        raise error.TypeError(f"set_warning_handler: expected a function or None, got {type(handler).__name__}")
    deliver_warnings()
    _handler = handler
    _core.queue_warnings(handler is not None)


@atexit.register
def deliver_warnings() -> None:
    for message in _core.take_warnings():
        if _handler is not None:
            _handler(message)
