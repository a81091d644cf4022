"""Recurrent cells and losses, in programs that run unchanged on MXNet and on ndrt."""

import tempfile
from pathlib import Path

import numpy as np
from programs import backward, draw, names_of

# pred, other and third are (3, 4), p is positive, signs has -1 and 1, and w has a weight for each sample.
LOSSES = """
SigmoidBCELoss()(3 * pred, p); SigmoidBinaryCrossEntropyLoss(False, 2.0, 1)(pred, p, w, 3 * p[:1])
SigmoidBCELoss(True)(p, other * other); SigmoidBCELoss(True, 0.5)(p, other * other, w, 2 + third[:1])
LogisticLoss()(3 * pred, signs); LogisticLoss(2.0, 1, 'binary')(pred, p.reshape(-1), w)
KLDivLoss()(nd.log_softmax(pred), nd.softmax(other)); KLDivLoss(False, 0, 2.0, 1)(pred, p, w)
KLDivLoss(False)(pred, nd.array([[0, 0.5, 0.5, 0]]))
HuberLoss()(2 * pred, other); HuberLoss(0.5, 2.0, 1)(pred, other, w); HuberLoss()(pred[0], other[0])
HingeLoss()(2 * pred, signs); HingeLoss(0.3, 2.0, 1)(pred, signs, w)
SquaredHingeLoss()(2 * pred, signs); SquaredHingeLoss(0.3, 2.0, 1)(pred, signs, w)
TripletLoss()(pred, other, third); TripletLoss(0.2, 2.0, 1)(pred, other.reshape(-1), third)
PoissonNLLLoss()(pred, 3 * p); PoissonNLLLoss(2.0, False)(p, other + 1, w, 0.1)
CosineEmbeddingLoss()(pred, other, signs[:, 0]); CosineEmbeddingLoss(2.0, 0, -0.6)(pred, third, -signs[:, 0], w)
SDMLLoss()(pred, other); SDMLLoss(0.1)(pred + 100, other + 100); SDMLLoss(0)(pred, other)
"""
LOSSES = [source.strip() for source in LOSSES.replace(";", "\n").strip().splitlines()]

STEPPED = [
    "RNNCell(2)",
    "RNNCell(2, 'relu')",
    "RNNCell(2, 'softrelu')",
    "LSTMCell(2)",
    "LSTMCell(2, activation='softsign', recurrent_activation='tanh')",
    "GRUCell(2)",
    "ResidualCell(GRUCell(2))",
    "ZoneoutCell(RNNCell(2))",
    "stack(SequentialRNNCell(), RNNCell(1), DropoutCell(0), GRUCell(1))",
    "LSTMPCell(2, 1)",
    "VariationalDropoutCell(RNNCell(2))",
]
NESTED = [
    "BidirectionalCell(GRUCell(1), RNNCell(2, 'sigmoid'))",
    "stack(HybridSequentialRNNCell(), ResidualCell(RNNCell(2)), BidirectionalCell(RNNCell(1), RNNCell(1)))",
]
# x is (2, 3, 2), and so has 3 steps in the layout NTC.
CALLS = [
    "unroll(3, x)",
    "unroll(2, x, states(3), 'TNC', True)",
    "unroll(3, [x[:, 0], x[:, 1], x[:, 2]], states(2), 'NTC', True, nd.array([2, 3]))",
    "unroll(2, x, None, 'TNC', False, nd.array([1, 2, 1]))",
]
CELLS = [
    *(f"{cell}; __call__(x[0], states(3))" for cell in STEPPED),
    *(f"{cell}; {call}" for cell in [STEPPED[2], STEPPED[3], STEPPED[6], *NESTED] for call in CALLS),
    *(f"{cell}; unroll(3, x, valid_length=nd.array([2, 3]))" for cell in STEPPED),
    "DropoutCell(0); unroll(3, x)",
]

SAVED = "stack(SequentialRNNCell(), BidirectionalCell(LSTMCell(1), ZoneoutCell(GRUCell(1))))"

# MXNet has no gradient for these on a CPU.
FULL_POISSON = "PoissonNLLLoss(None, True, 0, True)(draw(mx, (3, 4), 0), 3 * draw(mx, (3, 4), 1, 0.1))"
PROJECTED = ["LSTM(3, projection_size=2)", "LSTM(3, 2, 'NTC', bidirectional=True, projection_size=2)"]

PRINTED = [
    *STEPPED,
    *NESTED,
    "LSTMCell(2, None, None, 'zeros', 'zeros', 5, 'own_')",
    "ZoneoutCell(stack(HybridSequentialRNNCell(), DropoutCell(0.5, (1,))), 0.25)",
    "stack(SequentialRNNCell(), stack(SequentialRNNCell(), GRUCell(1)), SequentialRNNCell())",
    *PROJECTED,
    *(f"{name}()" for name in sorted({source.split("(")[0] for source in LOSSES})),
]


def stack(container, *cells):
    for cell in cells:
        container.add(cell)
    return container


def evaluate(mx, source, /, **names):
    blocks = vars(mx.gluon.loss) | vars(mx.gluon.rnn) | vars(mx.gluon.contrib.rnn)
    return eval(source, {**names_of(mx), **blocks, "stack": stack, **names})


def run_loss(mx, source):
    inputs = {name: draw(mx, (3, 4), seed) for seed, name in enumerate(["pred", "other", "third"])}
    inputs |= {"p": draw(mx, (3, 4), 3, 0.1), "w": draw(mx, (3, 1), 4, 0.2)}
    for array in inputs.values():
        array.attach_grad()
    with mx.autograd.record():
        losses = evaluate(mx, source, **inputs, signs=mx.nd.sign(draw(mx, (3, 4), 6)))
    backward(mx, losses)
    return [losses, *(array.grad for array in inputs.values())]


def set_parameters(mx, block):
    for seed, parameter in enumerate(block.collect_params().values()):
        parameter.set_data(draw(mx, parameter.shape, seed))


def filled_cell(mx, source):
    cell, x = evaluate(mx, source), draw(mx, (2, 3, 2), 0)
    cell.initialize()
    cell.unroll(3, x)
    set_parameters(mx, cell)
    return cell, x


def run_cell(mx, source):
    """The outputs, whose number shows their form, then the states, and the gradients of a sum of them all."""
    made, call = source.split("; ")
    (cell, x), first = filled_cell(mx, made), []
    parameters = cell.collect_params().values()

    def states(batch_size):
        for seed, info in enumerate(cell.state_info(batch_size)):
            first.append(draw(mx, info["shape"], seed))
            first[-1].attach_grad()
        return list(first)

    x.attach_grad()
    with mx.autograd.record():
        outputs, last = evaluate(mx, f"cell.{call}", cell=cell, x=x, states=states)
        results = [*(outputs if isinstance(outputs, list) else [outputs]), *last]
        total = sum((result * draw(mx, result.shape, seed)).sum() for seed, result in enumerate(results))
    total.backward()
    return [*results, x.grad, *(state.grad for state in first), *(parameter.grad() for parameter in parameters)]


def run_projected(mx, source):
    layer, x = evaluate(mx, source), draw(mx, (2, 2, 3), 0)
    layer.initialize()
    layer(x)
    set_parameters(mx, layer)
    output, states = layer(x, [draw(mx, state.shape, 5) for state in layer.begin_state(2)])
    return [output, *states]


def run_printed(mx, source):
    """The letters of its text, its prefix and its parameters' names."""
    with mx.gluon.Block(prefix="net_").name_scope():
        block = evaluate(mx, source)
    return [np.array(list(" ".join([repr(block), block.prefix, *block.collect_params()]).encode()))]


def run_saved(mx, source):
    """The bytes of its file, and its output."""
    cell, x = filled_cell(mx, source)
    with tempfile.TemporaryDirectory() as folder:
        cell.save_parameters(f"{folder}/cell.params")
        return [np.array(list(Path(folder, "cell.params").read_bytes())), cell.unroll(3, x, merge_outputs=True)[0]]


FAMILIES = {
    "saved cells": (run_saved, [SAVED]),
    "more losses": (run_loss, LOSSES),
    "full poisson loss": (lambda mx, source: [evaluate(mx, source, mx=mx, draw=draw)], [FULL_POISSON]),
    "cells": (run_cell, CELLS),
    "projections": (run_projected, PROJECTED),
    "printed cells and losses": (run_printed, PRINTED),
}
