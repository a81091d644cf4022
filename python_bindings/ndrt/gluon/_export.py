"""A HybridBlock as one of MXNet's symbols, by a trace on inputs like those that it was called with."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

from .. import _core, _lacks, autograd, error, model, nd
from .._core import NDArray
from .._files import Path
from ..symbol import Symbol
from . import nn
from ._layer import Layer
from ._noted_call import Like, map_leaves
from .block import Block, HybridBlock, _leaves


def _name_results(root: Block, results: dict[str, NDArray]) -> None:
    """Adds hooks that keep what each built-in layer first gives, under the name of MXNet's node for it."""

    def keep(block: Block, value: Any) -> None:
        name = block.prefix + ("flatten0" if isinstance(block, nn.Flatten) else "fwd")
        if isinstance(value, NDArray):
            results.setdefault(name, value)

    for block in root._all_blocks():
        if not isinstance(block, Layer):
            continue
        if isinstance(activation := vars(block).get("act"), Block):
            activation.register_forward_pre_hook(lambda _, inputs, owner=block: keep(owner, inputs[0]))
        else:
            block.register_forward_hook(lambda owner, _, output: keep(owner, output))


def _trace(block: HybridBlock, input_names: Sequence[str] | None) -> tuple[Symbol, dict[str, NDArray]]:
    """The symbol, and its parameters with "arg:" or "aux:" before their names."""
    likes: list[Like] = []
    map_leaves(lambda leaf: likes.append(leaf) if isinstance(leaf, Like) else None, block._noted_call)
    if input_names is None:
        input_names = ["data"] if len(likes) == 1 else [f"data{i}" for i in range(len(likes))]
    # One that the calls did not reach may have no values.
    parameters = {name: entry for name, entry in block.collect_params().items() if entry._native.is_initialized}
    ctx = next((entry.list_ctx()[0] for entry in parameters.values()), _core.Context("cpu"))
    results: dict[str, NDArray] = {}

    def run(placeholders: list[NDArray]) -> list[NDArray]:
        left = iter(placeholders)
        args, kwargs = map_leaves(lambda leaf: next(left) if isinstance(leaf, Like) else leaf, block._noted_call)
        outputs = [leaf for leaf in _leaves(block(*args, **kwargs)) if leaf is not None]
        if others := [type(leaf).__name__ for leaf in outputs if not isinstance(leaf, NDArray)]:
            raise error.TypeError(f"export: expected '{block.name}' to return NDArrays, got {others[0]}")
        return outputs

    with block._without_hooks(), autograd.pause():
        _name_results(block, results)
        graph = _core.Graph.trace(run, [nd.placeholder(shape, ctx, dtype) for shape, dtype in likes])
    captured = graph.captured
    if any(is_fixed and number not in captured for number, (*_, is_fixed) in enumerate(graph.values)):
        warnings.warn(
            f"'{block.name}' reads the shape of an array, so its symbol may hold only for inputs of shapes "
            f"{[like.shape for like in likes]}; for others, use the codes 0 and -1 of reshape, and zeros_like",
            stacklevel=4,
        )
    arrays = {name: entry.data(ctx) for name, entry in parameters.items() if ctx in entry.list_ctx()}
    # A result that no traced op made is no node.
    named = {name: value for name, value in results.items() if value.is_placeholder and name not in input_names}
    symbol, tagged = _core.to_symbol(graph, input_names, named | arrays)
    for name, array in tagged.items():
        # Each context has running statistics of its own, of which MXNet saves the mean.
        if name.startswith("aux:") and name[4:] in arrays and len(copies := parameters[name[4:]].list_data()) > 1:
            tagged[name] = nd.add_n(*(copy.as_in_context(array.context) for copy in copies)) / len(copies)
    return Symbol._around(symbol), tagged


def export(block: HybridBlock, path: Path, epoch: int) -> None:
    if block._noted_call is None:
        raise error.Error(
            f"export: call '{block.name}' on some data first, and again after a cast, so that its inputs are known"
        )
    symbol, tagged = _trace(block, None)
    args, states = ({name[4:]: array for name, array in tagged.items() if name[:4] == tag} for tag in ("arg:", "aux:"))
    with autograd.pause():
        model.save_checkpoint(path, epoch, symbol, args, states)


def symbols_of(block: HybridBlock, call: Any) -> Any:
    """What `export` would write, with the names of the variables in `call`. Several outputs are a list."""
    variables = [leaf for leaf in _leaves(call) if isinstance(leaf, Symbol)]
    forms = [
        map_leaves(lambda leaf: ... if isinstance(leaf, Symbol | Like) else leaf, arguments)
        for arguments in (call, block._noted_call)
    ]
    if forms[0] != forms[1] or any(len(entry) != 1 or entry.get_children() is not None for entry in variables):
        raise error.TypeError(
            f"'{block.name}' takes variables only in the places of the arrays of an earlier call: "
            f"ndrt lacks {_lacks.COMPOSING}"
        )
    symbol = _trace(block, [str(variable.name) for variable in variables])[0]
    return symbol if len(symbol) == 1 else list(symbol)
