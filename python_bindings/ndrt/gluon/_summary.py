"""The table that `Block.summary` prints."""

import contextlib
from typing import Any

from .. import autograd
from .._core import NDArray
from .block import Block
from .nn import _Stack
from .parameter import Parameter

_WIDTH = 80


def _shapes(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_shapes(entry) for entry in value]
    return value.shape if isinstance(value, NDArray) else value


def _row(name: str, shapes: Any, count: int | str) -> str:
    text = str(shapes)[1:-1] if isinstance(shapes, list) else str(shapes)
    return f"{name:>20}  {text:>42} {count:>15}"


def summarize(net: Block, inputs: tuple[Any, ...]) -> str:
    if not all(parameter._native.is_initialized for parameter in net.collect_params().values()):
        # A block that infers shapes may call a child twice.
        with net._without_hooks(), autograd.pause():
            net(*inputs)
    rows = [_row("Input", _shapes(inputs), 0)]
    uses: list[Parameter] = []

    def size(parameters: Any) -> int:
        return sum(parameter.list_data()[0].size for parameter in parameters)

    def add_row(block: Block, _: Any, output: Any) -> None:
        rows.append(_row(f"{type(block).__name__}-{len(rows)}", _shapes(output), size(block.params.values())))
        uses.extend(block.params.values())

    with contextlib.ExitStack() as hooks:
        for block in {id(block): block for block in net._all_blocks() if not isinstance(block, _Stack)}.values():
            hooks.enter_context(block.register_forward_hook(add_row))
        net(*inputs)
    total, unique = size(uses), size(set(uses))
    trained = size(parameter for parameter in uses if parameter.grad_req != "null")
    lines = [
        "-" * _WIDTH,
        _row("Layer (type)", "Output Shape", "Param #"),
        "=" * _WIDTH,
        *rows,
        "=" * _WIDTH,
        "Parameters in forward computation graph, duplicate included",
        f"   Total params: {total}",
        f"   Trainable params: {trained}",
        f"   Non-trainable params: {total - trained}",
        f"Shared params in forward computation graph: {total - unique}",
        f"Unique parameters in model: {unique}",
        "-" * _WIDTH,
    ]
    return "\n".join(lines)
