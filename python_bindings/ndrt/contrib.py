"""`contrib.nd` and `contrib.ndarray` are MXNet's other names for `nd.contrib`."""

from typing import Any

from . import _lacks
from . import nd as _nd

__path__: list[str] = []  # So that the modules that ndrt lacks can be imported.


def __getattr__(name: str) -> Any:
    return _nd.contrib if name in ("nd", "ndarray") else _lacks.refuse(__name__, name)
