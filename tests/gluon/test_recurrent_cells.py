"""Cells, and the LSTM's projection and clip. tests/mxnet compares their numbers, names and printing with MXNet's."""

import copy
import inspect
import pickle

import numpy as np
import pytest

import ndrt as mx
from ndrt import autograd, nd
from ndrt.gluon import nn, rnn


def draw(shape, ctx, seed=0, dtype="float32"):
    return nd.array(np.random.default_rng(seed).uniform(-1, 1, shape), ctx, dtype)


def assert_close(actual, expected, tolerance=1e-5):
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=tolerance, rtol=tolerance, equal_nan=False)


def results(block, x, call):
    """The output, the states, and the gradients of a sum of them all."""
    x.attach_grad()
    with autograd.record():
        output, states = call(x)
        total = sum((array * array).sum() for array in [output, *states])
    total.backward()
    grads = [x.grad, *(parameter.grad() for parameter in block.collect_params().values())]
    return [array.asnumpy() for array in [output, *states, *grads]]


def ready(block, ctx):
    block.initialize(mx.init.Uniform(0.6), ctx)
    return block


@pytest.mark.parametrize("kind", [rnn.RNNCell, rnn.LSTMCell, rnn.GRUCell])
@pytest.mark.parametrize("lengths", [None, [0, 4, 2]])
def test_a_hook_sees_every_step_and_the_fused_unroll_gives_the_same(ctx, kind, lengths):
    cell, x = ready(kind(5), ctx), draw((3, 4, 2), ctx)
    if lengths:
        x[2, 2:] = np.nan
    first = [draw(info["shape"], ctx, 1) for info in cell.state_info(3)]

    def call(x):
        return cell.unroll(4, x, first, merge_outputs=True, valid_length=lengths)

    fused, steps = results(cell, x, call), []
    cell.register_forward_hook(lambda block, *_: steps.append(block._counter))
    assert_close(results(cell, x, call), fused)
    assert steps == [0, 1, 2, 3]


def test_a_sequence_of_one_step_gives_a_list_of_one(ctx):
    cell = ready(rnn.BidirectionalCell(rnn.GRUCell(2), rnn.RNNCell(3, "sigmoid")), ctx)
    for lengths in None, nd.ones(4, ctx):
        outputs, states = cell.unroll(1, draw((4, 1, 2), ctx), merge_outputs=False, valid_length=lengths)
        assert [array.shape for array in outputs + states] == [(4, 5), (4, 2), (4, 3)]


def test_a_step_flattens_its_input_as_dense_does(ctx):
    cell, x = ready(rnn.LSTMCell(2), ctx), draw((2, 3, 4, 5), ctx)
    assert_close(*([step.asnumpy() for step in cell.unroll(3, each)[0]] for each in (x, x.reshape(2, 3, 20))))


class Leaky(rnn.HybridRecurrentCell):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.weight = self.params.get("weight", shape=(2, 0), allow_deferred_init=True)
        self.norm = nn.Activation("tanh")

    def state_info(self, batch_size=0):
        return [{"shape": (batch_size, 2), "__layout__": "NC"}]

    def hybrid_forward(self, F, x, states, weight):
        sums = F.FullyConnected(x, weight, num_hidden=2, no_bias=True, name=f"t{self._counter}")
        state = 0.5 * states[0] + self._get_activation(F, sums, self.norm)
        return state, [state]


class Doubled(rnn.ModifierCell):
    def hybrid_forward(self, F, inputs, states):
        output, states = self.base_cell(inputs, states)
        return 2 * output, states


def test_cells_of_your_own_infer_shapes_and_unroll(ctx):
    cell, x = ready(Doubled(Leaky()), ctx), draw((3, 4, 5), ctx)
    output, (state,) = cell.unroll(3, x, layout="TNC", merge_outputs=True)
    terms = np.tanh(x.asnumpy() @ cell.base_cell.weight.data().asnumpy().T)
    expected = terms[0] / 4 + terms[1] / 2 + terms[2]
    assert_close([output[2].asnumpy(), state.asnumpy()], [2 * expected, expected])


def test_what_a_subclass_overrides_is_used_by_unroll(ctx):
    class Negated(rnn.GRUCell):
        def hybrid_forward(self, F, inputs, states, i2h_weight, h2h_weight, i2h_bias, h2h_bias):
            output, states = super().hybrid_forward(F, inputs, states, i2h_weight, h2h_weight, i2h_bias, h2h_bias)
            return -output[:, : self._hidden_size], states

    class FromOnes(rnn.GRUCell):
        def begin_state(self, batch_size=0, **kwargs):
            return super().begin_state(batch_size, nd.ones)

    def output(cell, states=None):
        return cell.unroll(3, draw((2, 3, 4), ctx), states, merge_outputs=True)[0].asnumpy()

    negated = ready(Negated(2), ctx)
    plain, stack = rnn.GRUCell(2, params=negated.params), rnn.SequentialRNNCell()
    stack.add(FromOnes(2, params=negated.params))
    assert_close([-output(negated), output(stack)], [output(plain), output(plain, [nd.ones((2, 2), ctx)])])


def test_dropout_and_zoneout_act_only_while_training(ctx):
    x, base = nd.ones((300, 2, 8), ctx), ready(rnn.RNNCell(8), ctx)
    dropout, zoneout = rnn.DropoutCell(0.25, axes=(1,)), rnn.ZoneoutCell(base, 0.25, 1)
    expected = base.unroll(2, x, merge_outputs=True)[0].asnumpy()
    assert_close([zoneout.unroll(2, x, merge_outputs=True)[0], dropout.unroll(2, x)[0]], [expected, x])
    mx.random.seed(0)
    with autograd.train_mode():
        dropped = dropout.unroll(2, x)[0].asnumpy()
        for _ in range(2):
            outputs, (state,) = zoneout.unroll(2, x, merge_outputs=True)
    assert np.array_equal(dropped[:, 0], dropped[:, 1])
    assert np.mean(dropped == 0) == pytest.approx(0.25, abs=0.04)
    # The state stays 0, so each step computes the first one's output, and what is left is 0 from the start.
    kept = outputs.asnumpy() == 0
    assert not state.asnumpy().any()
    assert_close([outputs.asnumpy()], [np.where(kept, 0, expected[:, :1])])
    assert kept.mean((0, 2)) == pytest.approx([0.25, 0.0625], abs=0.04)


@pytest.mark.parametrize("drop_states", [0, 0.5])
def test_variational_dropout_keeps_its_masks_for_a_sequence(ctx, drop_states):
    cell = mx.gluon.contrib.rnn.VariationalDropoutCell(rnn.RNNCell(50), 0.5, drop_states, 0.5)
    x, seen = nd.ones((6, 3, 50), ctx), []
    ready(cell, ctx).base_cell.register_forward_pre_hook(lambda _, given: seen.append([given[0], given[1][0]]))
    with autograd.train_mode():
        outputs = [cell.unroll(3, x, [x[:, 0]], merge_outputs=False)[0] for _ in range(2)]
    for role, arrays in enumerate([*zip(*seen, strict=True), outputs[0] + outputs[1]]):
        dropped = np.array([array.asnumpy() == 0 for array in arrays]).reshape(2, 3, -1)
        assert (dropped == dropped[:, :1]).all()
        assert (dropped[0] != dropped[1]).any() == (role != 1 or drop_states > 0)


@pytest.mark.parametrize("activation", ["tanh", "softsign"])
@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_a_cast_cell_starts_and_ends_in_its_dtype(ctx, dtype, activation):
    cell, x = ready(rnn.LSTMCell(3, activation=activation), ctx), draw((2, 3, 4), ctx)
    expected = cell.unroll(3, x, merge_outputs=True)[0].asnumpy()
    cell.cast(dtype)
    output, states = cell.unroll(3, x.astype(dtype), merge_outputs=True)
    assert {np.dtype(array.dtype).name for array in [output, *states, *cell.begin_state(2)]} == {dtype}
    assert_close([output.asnumpy()], [expected], 5e-3)


def test_cells_are_pickled_copied_and_traced(ctx):
    stack, x = rnn.HybridSequentialRNNCell(), draw((2, 3, 4), ctx)
    stack.add(rnn.BidirectionalCell(rnn.LSTMCell(2), rnn.GRUCell(2)), rnn.ResidualCell(rnn.RNNCell(4, "softsign")))
    stack.add(rnn.ZoneoutCell(rnn.LSTMCell(3), 0.5, 0.5))
    expected = ready(stack, ctx).unroll(3, x, merge_outputs=True)[0].asnumpy()
    for twin in pickle.loads(pickle.dumps(stack)), copy.deepcopy(stack):
        twin.reset_ctx(ctx)
        assert repr(twin) == repr(stack)
        assert_close([twin.unroll(3, x, merge_outputs=True)[0].asnumpy()], [expected])
    model = mx.Model.trace(lambda data: stack.unroll(3, data, merge_outputs=True)[0], data=x)
    assert_close([model(data=x)[0].asnumpy(), model(data=x[:1])[0].asnumpy()], [expected, expected[:1]])


@pytest.mark.filterwarnings("error")
def test_an_exported_unroll_takes_any_batch(ctx, tmp_path):
    class Net(nn.HybridBlock):
        def __init__(self):
            super().__init__()
            self.cell = rnn.BidirectionalCell(rnn.LSTMCell(2), rnn.ZoneoutCell(rnn.GRUCell(3), 0.5, 0.5))

        def hybrid_forward(self, F, x, lengths):
            output, states = self.cell.unroll(3, x, valid_length=lengths)
            return output, states[0], states[2]

    net, x, lengths = ready(Net(), ctx), draw((4, 3, 2), ctx), nd.array([1, 3, 2, 3], ctx)
    net(x[:2], lengths[:2])
    net.export(tmp_path / "net")
    net = copy.deepcopy(net)
    model = mx.Model.load(tmp_path / "net-symbol.json", tmp_path / "net-0000.params", ctx=ctx)
    assert_close(*([each.asnumpy() for each in arrays] for arrays in (model(data0=x, data1=lengths), net(x, lengths))))


def test_lstm_cell_has_its_activations_last_as_in_mxnet():
    assert list(inspect.signature(rnn.LSTMCell(1).__init__).parameters)[-4:-2] == ["prefix", "params"]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda cell, x: cell.unroll(4, x), ValueError, "expected 4 steps in the layout NTC, got 3"),
        (lambda cell, x: cell.unroll(None, []), ValueError, "expected some steps"),
        (lambda cell, x: cell.unroll(3, x, layout="NCT"), ValueError, "starts with NT or TN"),
        (lambda cell, x: cell.unroll(3, x.asnumpy()), TypeError, "expected an NDArray"),
        (lambda cell, x: cell.unroll(3, x, valid_length=[1, 4]), mx.Error, "length"),
        (lambda cell, x: cell.unroll(3, x, [x[:, 0]]), ValueError, "expected 2 states, got 1"),
        (lambda cell, x: cell(x[0], cell.begin_state(1)), ValueError, r"states of shape \(3, 2\)"),
        (lambda cell, x: cell(x[0, :, :1], cell.begin_state(3)), ValueError, "expected 4 input features, got 1"),
        (lambda cell, x: rnn.ResidualCell(cell).unroll(3, x), ValueError, "cannot add an input of shape"),
        (lambda cell, x: rnn.BidirectionalCell(cell, cell)(x[0], []), NotImplementedError, "call unroll"),
        (lambda cell, x: rnn.ZoneoutCell(rnn.BidirectionalCell(cell, cell)), TypeError, "no single steps"),
        (lambda cell, x: rnn.ZoneoutCell(cell, 0, 2), ValueError, "zoneout_states from 0 to 1"),
        (lambda cell, x: rnn.SequentialRNNCell().add(rnn.LSTM(1)), TypeError, "expected a cell"),
        (lambda cell, x: rnn.RNNCell(1, "swish"), ValueError, "softsign"),
        (lambda cell, x: rnn.LSTM(1, state_clip_min=0), ValueError, "both state_clip_min and state_clip_max"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call(ready(rnn.LSTMCell(2, input_size=4), mx.cpu()), nd.ones((2, 3, 4)))


@pytest.mark.parametrize("lengths", [None, [4, 1, 3]])
def test_a_projected_lstm_matches_pytorch_and_is_saved(ctx, lengths, tmp_path):
    import torch

    def make():
        return rnn.LSTM(5, 2, "NTC", bidirectional=True, projection_size=3, dtype="float64")

    layer, x = ready(make(), ctx), draw((3, 4, 2), ctx, dtype="float64")
    first = [draw(info["shape"], ctx, 1, "float64") for info in layer.state_info(3)]
    found = results(layer, x, lambda x: layer(x, first, lengths))

    peer = torch.nn.LSTM(2, 5, 2, batch_first=True, bidirectional=True, proj_size=3).double()
    for theirs, ours in zip(peer.parameters(), layer.collect_params().values(), strict=True):
        theirs.data = torch.tensor(ours.data().asnumpy())
    data = torch.tensor(x.asnumpy(), requires_grad=True)
    packed = torch.nn.utils.rnn.pack_padded_sequence(data, lengths or [4] * 3, True, False)
    output, states = peer(packed, [torch.tensor(state.asnumpy()) for state in first])
    arrays = [torch.nn.utils.rnn.pad_packed_sequence(output, True)[0], *states]
    sum(array.square().sum() for array in arrays).backward()
    assert_close(found, [each.detach() for each in [*arrays, data.grad, *(p.grad for p in peer.parameters())]], 1e-10)

    layer.save_parameters(tmp_path / "lstm.params")
    assert "_unfused.1.r_cell.h2r_weight" in nd.load(tmp_path / "lstm.params")
    loaded = make()
    loaded.load_parameters(tmp_path / "lstm.params", ctx)
    assert_close([loaded(x, first, lengths)[0].asnumpy()], found[:1])


def test_a_wide_clip_changes_nothing(ctx):
    fused, x = ready(rnn.LSTM(3, 2, bidirectional=True), ctx), draw((4, 3, 2), ctx)
    clipped = rnn.LSTM(3, 2, bidirectional=True, state_clip_min=-9, state_clip_max=9, params=fused.params)
    first = [draw(info["shape"], ctx, 1) for info in fused.state_info(3)]
    assert_close(*(results(each, x, lambda x, each=each: each(x, first, [0, 4, 2])) for each in (clipped, fused)))


def test_the_clip_bounds_the_cell_state_before_the_output_is_made(ctx):
    layer = rnn.LSTM(1, state_clip_min=-0.5, state_clip_max=1.5, state_clip_nan=True)
    layer.initialize(mx.init.One(), ctx)
    # Every gate is open, so c grows by 1 at each step.
    output, (_, cell) = layer(nd.full((2, 2, 1), 50, ctx), [nd.zeros((1, 2, 1), ctx), nd.array([[[0], [np.nan]]], ctx)])
    assert_close([output.asnumpy()[..., 0], cell.asnumpy().ravel()], [np.tanh([[1, -0.5], [1.5, 0.5]]), [1.5, 0.5]])
