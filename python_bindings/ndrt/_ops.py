"""A function for each built-in op, under each of its names. _ops.pyi declares them."""

from collections.abc import Callable
from typing import Any

from . import _core, _signatures

# Those that nd has other functions for.
WRAPPED = frozenset({"arange", "broadcast_like", "einsum", "full", "reshape_like", "softmax", "zeros"})

methods: dict[str, Callable[..., Any]] = {}
__all__: list[str] = []

for _op in _core.list_ops():
    _function = _signatures.Signature(_op).make_function()
    if _signatures.is_method(_op):
        methods[_op.name] = _function
    for _name in _signatures.public_names(_op):
        globals()[_name] = _function
        if _name not in WRAPPED:
            __all__.append(_name)
