"""Layers and losses against PyTorch in float64: outputs, and the gradients of inputs, states and parameters."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import ndrt as mx
from ndrt import autograd, gluon, nd
from ndrt.gluon import nn, rnn


def assert_same(ctx, block, ours, theirs, shapes, weights=None):
    """Each function gives outputs for inputs of `shapes`. `weights` has PyTorch's tensor for each parameter."""
    random = np.random.default_rng(0)
    values = [random.normal(size=shape).astype("f") for shape in shapes]
    tensors = [torch.tensor(value, dtype=torch.float64, requires_grad=True) for value in values]
    arrays = [nd.array(value, ctx) for value in values]
    for array in arrays:
        array.attach_grad()
    block.initialize(ctx=ctx)
    ours(*arrays)
    assert len(weights or {}) == len(block.collect_params())
    for name, weight in (weights or {}).items():
        weight.data = torch.tensor(random.uniform(-0.6, 0.6, weight.shape).astype("f")).double()
        getattr(block, name).set_data(weight.detach().numpy())
        arrays.append(getattr(block, name).data())
        tensors.append(weight)

    with autograd.record():
        results = ours(*arrays[: len(shapes)])
    expected = theirs(*tensors[: len(shapes)])
    heads = [random.normal(size=tuple(output.shape)).astype("f") for output in expected]
    autograd.backward(results, [nd.array(head, ctx) for head in heads])
    torch.autograd.backward(expected, [torch.tensor(head).double() for head in heads])
    got, wanted = [*results, *(x.grad for x in arrays)], [*expected, *(x.grad for x in tensors)]
    for position, (array, tensor) in enumerate(zip(got, wanted, strict=True)):
        assert (array.shape, array.context) == (tensor.shape, ctx)
        np.testing.assert_allclose(array.asnumpy(), tensor.detach(), rtol=1e-4, atol=2e-5, err_msg=str(position))


def by_gluon_name(peer):
    """weight_ih_l0_reverse is r0_i2h_weight."""
    weights = {}
    for name, weight in peer.named_parameters():
        kind, source, layer, *reverse = name.split("_")
        weights[f"{'r' if reverse else 'l'}{layer[1:]}_{source[0]}2h_{kind}"] = weight
    return weights


def run_packed(peer, x, lengths, states=None):
    packed = torch.nn.utils.rnn.pack_padded_sequence(x, lengths, peer.batch_first, enforce_sorted=False)
    output, states = peer(packed, states)
    steps = x.shape[int(peer.batch_first)]
    return torch.nn.utils.rnn.pad_packed_sequence(output, peer.batch_first, total_length=steps)[0], states


@pytest.mark.parametrize("kind", ["relu", "tanh", "LSTM", "GRU"])
@pytest.mark.parametrize(
    ("layers", "bidirectional", "layout", "lengths", "with_states"),
    [(1, False, "TNC", None, False), (2, True, "NTC", [5, 1, 3], True), (3, False, "TNC", [2, 6, 6], True)],
)
def test_recurrent_layers(ctx, kind, layers, bidirectional, layout, lengths, with_states):
    name, extra = (kind, []) if kind.isupper() else ("RNN", [kind])
    block = getattr(rnn, name)(4, layers, *extra, layout=layout, bidirectional=bidirectional)
    peer = getattr(torch.nn, name)(7, 4, layers, *extra, batch_first=layout == "NTC", bidirectional=bidirectional)

    def ours(x, *states):
        if not states:
            return [block(x)]
        output, states = block(x, states, nd.array(lengths, ctx) if bidirectional else lengths)
        return [output, *states]

    def theirs(x, *states):
        if not states:
            return [peer(x)[0]]
        output, states = run_packed(peer, x, lengths, states if kind == "LSTM" else states[0])
        return [output, *(states if kind == "LSTM" else [states])]

    shapes = [(6, 3, 7) if layout == "TNC" else (3, 6, 7)]
    shapes += [state.shape for state in block.begin_state(3)] if with_states else []
    assert_same(ctx, block, ours, theirs, shapes, by_gluon_name(peer.double()))


def test_dense_embedding_and_layer_norm(ctx):
    indices = [[4, 0, 4], [1, 4, 2]]
    for block, peer, run, shape in (
        (nn.Dense(5, "sigmoid"), torch.nn.Linear(12, 5), lambda peer, x: peer(x.flatten(1)).sigmoid(), (2, 3, 4)),
        (nn.Dense(5, use_bias=False, flatten=False), torch.nn.Linear(4, 5, False), lambda peer, x: peer(x), (2, 3, 4)),
        (nn.LayerNorm(1, 0.1), torch.nn.LayerNorm(3, 0.1), lambda peer, x: peer(x.mT).mT, (2, 3, 4)),
        (nn.Embedding(5, 2), torch.nn.Embedding(5, 2), lambda peer: peer(torch.tensor(indices)), None),
    ):
        names = ["gamma", "beta"] if isinstance(block, nn.LayerNorm) else ["weight", "bias"]
        assert_same(
            ctx,
            block,
            lambda x=indices, block=block: [block(x)],
            lambda *x, run=run, peer=peer: [run(peer, *x)],
            [shape] if shape else [],
            dict(zip(names, peer.double().parameters(), strict=False)),
        )


@pytest.mark.parametrize("axis", [1, -1])
def test_instance_norm(ctx, axis):
    shape = (2, 3, 4, 5)
    block, peer = nn.InstanceNorm(axis, scale=True), torch.nn.InstanceNorm2d(shape[axis], affine=True).double()
    assert str(block) == f"InstanceNorm(eps=1e-05, axis={axis}, center=True, scale=True, in_channels=0)"
    assert_same(
        ctx,
        block,
        lambda x: [block(x)],
        lambda x: [peer(x.swapaxes(1, axis)).swapaxes(1, axis)],
        [shape],
        {"gamma": peer.weight, "beta": peer.bias},
    )


LABELS = [[1, 0, 3], [2, 2, -1]]
CLASSES = [[1, 0, 3], [2, 2, 4]]


def torch_ctc(x, lengths=(6, 6)):
    return functional.ctc_loss(x.log_softmax(2), torch.tensor(LABELS), lengths, (3, 2), blank=4, reduction="none")


LOSSES = {
    "l1": (gluon.loss.L1Loss(), lambda loss, x, y: loss(x, y), lambda x, y: (x - y[:, 0]).abs(), [(4,), (4, 1)]),
    "weighted l1": (
        gluon.loss.L1Loss(3, batch_axis=1),
        lambda loss, x, y, w: loss(x, y, w),
        lambda x, y, w: (3 * w * functional.l1_loss(x, y, reduction="none")).mean((0, 2)),
        [(2, 3, 4), (2, 3, 4), (3, 1)],
    ),
    "l2": (gluon.loss.L2Loss(), lambda loss, x, y: loss(x, y), lambda x, y: (x - y[:, 0]) ** 2 / 2, [(4,), (4, 1)]),
    "weighted l2": (
        gluon.loss.L2Loss(3, batch_axis=1),
        lambda loss, x, y, w: loss(x, y, w),
        lambda x, y, w: (1.5 * w * (x - y) ** 2).mean((0, 2)),
        [(2, 3, 4), (2, 3, 4), (3, 1)],
    ),
    "classes": (
        gluon.loss.SoftmaxCrossEntropyLoss(axis=1, weight=2),
        lambda loss, x: loss(x, CLASSES),
        lambda x: 2 * functional.cross_entropy(x, torch.tensor(CLASSES), reduction="none").mean(1),
        [(2, 5, 3)],
    ),
    "distributions": (
        gluon.loss.SoftmaxCELoss(sparse_label=False, from_logits=True),
        lambda loss, x, y, w: loss(x.log_softmax(), y.softmax(), w),
        lambda x, y, w: functional.cross_entropy(x, y.softmax(1), reduction="none") * w[:, 0],
        [(3, 5), (3, 5), (3, 1)],
    ),
    "ctc": (gluon.loss.CTCLoss(), lambda loss, x: loss(x, LABELS), lambda x: torch_ctc(x.transpose(0, 1)), [(2, 6, 5)]),
    "ragged ctc": (
        gluon.loss.CTCLoss("TNC", "TN", 0.5),
        lambda loss, x, w: loss(x, nd.array(CLASSES, x.context).T, [6, 4], [3, 2], w),
        lambda x, w: torch_ctc(x, (6, 4)) * w / 2,
        [(6, 2, 5), (2,)],
    ),
}


@pytest.mark.parametrize("name", LOSSES)
def test_losses(ctx, name):
    loss, ours, theirs, shapes = LOSSES[name]
    assert_same(ctx, loss, lambda *inputs: [ours(loss, *inputs)], lambda *inputs: [theirs(*inputs)], shapes)


def test_weights_that_would_spread_over_the_batch_are_refused():
    with pytest.raises(ValueError, match=r"broadcasts to shape \(2, 1\), got \(2,\)"):
        gluon.loss.SoftmaxCELoss()(nd.ones((2, 3)), [0, 1], nd.ones(2))


def test_a_published_tagger_loads_and_gives_pytorchs_output(ctx, data):
    class Tagger(gluon.Block):
        def __init__(self):
            super().__init__()
            with self.name_scope():
                self.table = nn.Embedding(612, 5)
                self.lstm = rnn.LSTM(2, bidirectional=True)
                self.head = nn.Dense(7, flatten=False)

        def forward(self, words, lengths):
            return self.head(self.lstm(self.table(words), sequence_length=lengths))

    path, net = data / "mxnet" / "ner_bilstm_crf.params", Tagger()
    net.load_parameters(path, ctx)
    stored = {name: torch.tensor(values.asnumpy()).double() for name, values in mx.nd.load(path).items()}
    peer = torch.nn.LSTM(5, 2, bidirectional=True).double()
    for name, weight in by_gluon_name(peer).items():
        weight.data = stored[f"lstm0_{name}"]
    words, lengths = np.random.default_rng(0).integers(612, size=(20, 4)), [20, 1, 13, 7]
    hidden, _ = run_packed(peer, stored["embedding0_weight"][words], lengths)
    expected = functional.linear(hidden, stored["dense0_weight"], stored["dense0_bias"]).detach()
    np.testing.assert_allclose(net(words, lengths).asnumpy(), expected, atol=1e-5)
