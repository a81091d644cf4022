"""Calls an op that only the reader of symbol files knows, as a graph of one node. The reader makes it of other ops."""

import functools
from collections.abc import Mapping
from typing import Any

from . import _core, error
from ._core import NDArray


@functools.lru_cache(maxsize=256)
def _one_node(op: str, inputs: tuple[str, ...], attrs: tuple[tuple[str, str], ...]) -> _core.Symbol:
    import json

    last = len(inputs)
    nodes: list[dict[str, Any]] = [{"op": "null", "name": name, "inputs": []} for name in inputs]
    nodes.append({"op": op, "name": op, "attrs": dict(attrs), "inputs": [[i, 0, 0] for i in range(last)]})
    symbol = _core.Symbol.parse(json.dumps({"nodes": nodes, "heads": [[last, 0, 0]]})).internals()
    return symbol.select_heads([head for head in symbol.heads if head[0] == last])


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"({', '.join(map(_text, value))})"
    return str(value)


def delivered(result: NDArray, out: NDArray | None) -> NDArray:
    return result if out is None else result.copyto(out)


def run_all(op: str, inputs: Mapping[str, NDArray], **attrs: Any) -> list[NDArray]:
    """Attributes of None are left out."""
    for name, value in inputs.items():
        if not isinstance(value, NDArray):
            raise error.TypeError(f"{op}: input '{name}' must be an NDArray, got {type(value).__name__}")
    given = tuple((name, _text(value)) for name, value in attrs.items() if value is not None)
    return _one_node(op, tuple(inputs), given).evaluate(dict(inputs))


def run(op: str, inputs: Mapping[str, NDArray], out: NDArray | None, **attrs: Any) -> NDArray:
    return delivered(run_all(op, inputs, **attrs)[0], out)
