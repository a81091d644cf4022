"""Recurrent layers, as one ONNX op for each."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from .._call import Call, converts
from .._values import (
    Unsupported,
    Value,
    concat,
    constant,
    narrow,
    op,
    op_with_outputs,
    transpose,
    typed,
    unsqueeze,
    vector,
    where,
)

Array = np.ndarray[Any, Any]


class Cell(NamedTuple):
    op: str
    gates: list[int]
    """Our gates, in ONNX's order."""


_CELLS = {
    "lstm": Cell("LSTM", [0, 3, 1, 2]),
    "gru": Cell("GRU", [1, 0, 2]),
    "rnn_relu": Cell("RNN", [0]),
    "rnn_tanh": Cell("RNN", [0]),
}


def _known(weights: Value) -> Array:
    if weights.array is None:
        raise Unsupported("its weights depend on an input")
    return weights.array


def _split(call: Call, flat: Array, inputs: int) -> list[Array]:
    """For each layer and direction: the weights of the inputs and of the states, and then their biases."""
    units, directions = call["state_size"], 1 + call["bidirectional"]
    rows, sets = len(_CELLS[call["mode"]].gates) * units, call["num_layers"] * directions
    widths = [width for i in range(sets) for width in (inputs if i < directions else directions * units, units)]
    *matrices, rest = np.split(flat, list(itertools.accumulate(rows * width for width in widths)))
    weights, biases = [matrix.reshape(rows, -1) for matrix in matrices], list(rest.reshape(-1, rows))
    return [part for i in range(0, 2 * sets, 2) for part in (*weights[i : i + 2], *biases[i : i + 2])]


@converts("rnn")
def with_flat_weights(call: Call, x: Value, flat: Value, *optional: Value | None) -> list[Value]:
    state, cell, lengths = (*optional, None, None, None)[:3]
    assert isinstance(x.shape[2], int)
    return _layers(call, x, _split(call, _known(flat), x.shape[2]), [state, cell], lengths)


@converts("recurrent")
def with_separate_weights(
    call: Call, x: Value, state: Value | None, cell: Value | None, lengths: Value | None, *weights: Value
) -> list[Value]:
    return _layers(call, x, [_known(part) for part in weights], [state, cell], lengths)


def _layers(
    call: Call, x: Value, weights: list[Array], states: list[Value | None], lengths: Value | None
) -> list[Value]:
    cell, directions, units = _CELLS[call["mode"]], 1 + call["bidirectional"], weights[1].shape[1]
    attrs: dict[str, Any] = {"hidden_size": units, "direction": "bidirectional" if directions == 2 else "forward"}
    if cell.op == "GRU":
        attrs["linear_before_reset"] = 1
    if call["mode"] == "rnn_relu":
        attrs["activations"] = ["Relu"] * directions
    weights = [part.reshape(-1, units, *part.shape[1:])[cell.gates].reshape(part.shape) for part in weights]
    x, lengths, states = typed(x, call.dtype), lengths and typed(lengths, "int32"), states[: 1 + (cell.op == "LSTM")]
    ends = []
    for first in range(0, len(weights) // 4, directions):
        parts = [np.stack(weights[4 * first + i : 4 * (first + directions) : 4]) for i in range(4)]
        own = [constant(part, call.dtype) for part in (*parts[:2], np.hstack(parts[2:]))]
        starts = [state and narrow(typed(state, call.dtype), 0, first, first + directions) for state in states]
        steps, *last = op_with_outputs(cell.op, [call.dtype] * (1 + len(states)), x, *own, lengths, *starts, **attrs)
        x = op("Reshape", transpose(steps, [0, 2, 1, 3]), vector([0, 0, directions * units]))
        # A sample without steps keeps its states, where ONNX Runtime gives zeros.
        ends.append(
            [
                where(unsqueeze(lengths, 1) > 0, end, start) if lengths and start else end
                for start, end in zip(starts, last, strict=True)
            ]
        )
    return [x, *(concat(layers, 0) for layers in zip(*ends, strict=True))]
