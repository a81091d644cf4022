"""Blocks: their names, their printing, and what users derive from them. The listings are MXNet 1.9.1's."""

import copy
import functools
import gc
import importlib
import inspect
import pickle
import typing
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ndrt as mx
from ndrt import autograd, gluon, nd
from ndrt.gluon import nn, rnn


def with_fresh_counters(action):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(action).result()


class Encoder(gluon.HybridBlock):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.table = nn.Embedding(9, 4)
            self.lstm = rnn.LSTM(3, 2, layout="NTC", dropout=0.5, bidirectional=True)
            self.head = nn.HybridSequential()
            with self.head.name_scope():
                self.head.add(nn.LayerNorm(), nn.Dropout(0.25), nn.Dense(2, "tanh", flatten=False))
            self.gain = self.params.get("scale", shape=(1,), init="ones")

    def hybrid_forward(self, F, words, gain):
        return F.broadcast_mul(self.head(self.lstm(self.table(words))), gain)


WORDS = [[1, 2, 3], [8, 0, 0]]


def test_names_follow_the_scopes():
    def names():
        outer, bare = nn.Sequential(), nn.Sequential(prefix="")
        with outer.name_scope():
            blocks = [nn.Dense(1), nn.Dense(1, prefix="own_"), nn.Dense(1), nn.Activation("relu"), rnn.GRU(1)]
            with bare.name_scope():
                blocks.append(nn.Dense(1))
        blocks += [nn.Dense(1), nn.HybridSequential(), nn.Sequential(), type("Wide", (nn.Dense,), {})(1), Encoder()]
        return [block.name for block in blocks], list(blocks[-1].collect_params("(?!.*lstm)"))

    blocks, parameters = with_fresh_counters(names)
    assert blocks[:6] == [f"sequential0_{name}" for name in ("dense0", "own", "dense1", "relu0", "gru0", "dense2")]
    assert blocks[6:] == ["dense0", "hybridsequential0", "sequential1", "wide0", "encoder0"]
    inner = [
        f"hybridsequential0_{name}" for name in ("layernorm0_gamma", "layernorm0_beta", "dense0_weight", "dense0_bias")
    ]
    assert parameters == [f"encoder0_{name}" for name in ("scale", "embedding0_weight", *inner)]


def test_a_net_prints_as_mxnets_and_takes_its_shapes_from_the_first_input(ctx):
    listing = """Encoder(
  (table): Embedding(9 -> 4, float32)
  (lstm): LSTM({} -> 3, NTC, num_layers=2, dropout=0.5, bidirectional)
  (head): HybridSequential(
    (0): LayerNorm(eps=1e-05, axis=-1, center=True, scale=True, in_channels={})
    (1): Dropout(p = 0.25, axes=())
    (2): Dense({} -> 2, Activation(tanh))
  )
)"""
    net = Encoder()
    net.initialize(mx.init.Xavier(), ctx)
    net.hybridize(static_alloc=True)
    assert str(net) == listing.format(None, 0, None)
    with autograd.record():
        output = net(nd.array(WORDS, ctx))
    output.backward()
    assert (output.shape, output.context, str(net)) == ((2, 3, 2), ctx, listing.format(4, 6, 6))
    assert all(np.abs(parameter.grad().asnumpy()).max() > 0 for parameter in net.collect_params().values())
    assert net.collect_params()[net.lstm.l1_h2h_bias.name] is net.lstm.l1_h2h_bias
    assert (str(gluon.loss.L2Loss()), str(nn.Sequential())) == ("L2Loss(batch_axis=0, w=1.0)", "Sequential(\n\n)")


def test_dropout_acts_only_in_training_and_repeats_with_the_seed(ctx):
    layer, x = nn.Dropout(0.25, axes=(1,)), nd.ones((4000, 3), ctx)
    assert layer(x).tolist() == x.tolist()
    draws = []
    for seed in (1, 1, 2):
        mx.random.seed(seed)
        with autograd.train_mode():
            draws.append(layer(x).asnumpy())
    assert draws[0].tolist() == draws[1].tolist() != draws[2].tolist()
    assert (draws[0] == draws[0][:, :1]).all()
    np.testing.assert_allclose(np.unique(draws[0]), [0, 4 / 3], rtol=1e-6)
    assert (draws[0] == 0).mean() == pytest.approx(0.25, abs=0.03)
    with autograd.train_mode():
        assert nn.Dropout(1)(x * np.inf).sum().item() == 0


def test_shared_parameters_are_the_same_objects_and_their_gradients_add_up(ctx):
    first = nn.Dense(1, use_bias=False, weight_initializer=mx.init.Constant(3))
    net = nn.Sequential()
    net.add(first, nn.Dense(1, use_bias=False, params=first.params))
    net.initialize(ctx=ctx)
    with autograd.record():
        net(nd.ones((1, 1), ctx)).backward()
    assert (net[1].weight, len(net.collect_params()), first.weight.grad().item()) == (first.weight, 1, 6)
    assert net[1:](nd.ones((1, 1), ctx)).item() == 3

    original = Encoder()
    assert list(Encoder(params=original.collect_params()).collect_params().values()) == list(
        original.collect_params().values()
    )
    assert nn.Dense(9, params=original.table.params).weight is original.table.weight
    with pytest.raises(ValueError, match=r"\(9, 4\).*\(8, 0\)"):
        nn.Dense(8, params=original.table.params)


def test_a_net_runs_on_the_context_of_its_input_and_moves(gpu):
    net, both = Encoder(), [mx.cpu(), mx.gpu()]
    net.initialize(mx.init.Xavier(), both)
    outputs = [net(nd.array(WORDS, context)) for context in both]
    assert [output.context for output in outputs] == both
    np.testing.assert_allclose(outputs[0].asnumpy(), outputs[1].asnumpy(), atol=1e-4)
    net.reset_ctx(mx.gpu())
    assert net.table(WORDS).context == mx.gpu()
    with pytest.raises(RuntimeError, match=r"not on cpu\(0\).*reset_ctx"):
        net(nd.array(WORDS))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 0.05), ("float64", 1e-4)])
def test_cast_keeps_the_values_and_reaches_deferred_parameters(ctx, dtype, tolerance):
    net, late, words = Encoder(), nn.Dense(2), nd.array(WORDS, ctx)
    mx.random.seed(0)
    net.initialize(mx.init.Uniform(1), ctx)
    late.initialize(ctx=ctx)
    before = net(words).asnumpy()
    for block in (net, late):
        block.cast(dtype)
    with autograd.record(train_mode=False):
        after = net(words)
        late(after).backward()
    np.testing.assert_allclose(after.asnumpy(), before, atol=tolerance)
    arrays = [after, late.weight.data(), net.table.weight.grad(), *net.lstm.begin_state(2, ctx=ctx)]
    assert {array.dtype for array in arrays} == {np.dtype(dtype).type}


class Linear(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.weight = self.params.get("weight", shape=(3, 0), init="ones", allow_deferred_init=True)
        self.gamma = self.params.get("gamma", shape=0, init="ones", allow_deferred_init=True)
        self.beta = self.params.get_constant("beta", [5, 5, 5])

    def hybrid_forward(self, F, x, weight, gamma, beta):
        return F.LayerNorm(F.FullyConnected(F.relu(x), weight, num_hidden=3, no_bias=True), gamma, beta)


def test_a_hybrid_block_infers_its_shapes_or_says_how(ctx):
    class Scaled(Linear):
        def hybrid_forward(self, F, x, weight, gamma, beta):
            return F.dot(x, weight.T) * gamma

    class Told(Scaled):
        def infer_shape(self, x):
            self.weight.shape, self.gamma.shape = (3, x.shape[1]), (3,)

    linear, scaled, told = blocks = Linear(), Scaled(), Told()
    for block in blocks:
        block.initialize(ctx=ctx)
    assert (linear(nd.ones((1, 2, 2), ctx)).tolist(), linear.weight.shape) == ([[5, 5, 5]], (3, 4))
    with pytest.raises(gluon.DeferredInitializationError, match=f"{scaled.weight.name}.*infer_shape"):
        scaled(nd.ones((1, 2), ctx))
    assert told(nd.ones((1, 2), ctx)).tolist() == [[2, 2, 2]]


class Deferred(gluon.HybridBlock):
    """Runs `function` on parameters of the given shapes."""

    def __init__(self, function, **shapes):
        super().__init__()
        self.function = function
        for name, shape in shapes.items():
            setattr(self, name, self.params.get(name, shape=shape, init="ones", allow_deferred_init=True))

    def hybrid_forward(self, F, x, **arrays):
        return self.function(F, x, *arrays.values())


@pytest.mark.parametrize(
    ("function", "given", "found"),
    [
        (lambda F, x, w: F.FullyConnected(x, w, num_hidden=5, no_bias=True), None, (5, 12)),
        (lambda F, x, w: F.LayerNorm(x, w, w, axis=0), 0, (2,)),
        (lambda F, x, w: F.LeakyReLU(x, gamma=w, act_type="prelu"), 0, (3,)),
        (lambda F, x, w: F.Embedding(x, w, input_dim=7, output_dim=2), (0, 0), (7, 2)),
        (lambda F, x, w: F.RNN(x, w, state_size=1, mode="gru"), 0, (21,)),
        (lambda F, x, w: nd.FullyConnected(x, w, flatten=False) * x.max().item(), (5, 0), (5, 4)),
        (lambda F, x, w: F.FullyConnected(x[: int(x.max().item())], w), (5, 0), (5, 12)),
    ],
)
def test_any_op_completes_its_parameters(ctx, function, given, found):
    block, x = Deferred(function, w=given), nd.ones((2, 3, 4), ctx)
    block.initialize(ctx=ctx)
    with autograd.record():
        output = block(x)
    output.backward()
    assert (block.w.shape, block.w.grad().shape) == (found, found)
    np.testing.assert_allclose(output.asnumpy(), function(nd, x, nd.ones(found, ctx)).asnumpy(), atol=1e-5)


def test_finding_shapes_leaves_no_placeholder_behind_and_ends_at_the_last_one(ctx):
    seen = []

    def function(F, x, first, second):
        hidden = F.FullyConnected(x, first)
        seen.append(hidden.tolist())
        seen.append(F.FullyConnected(hidden, second).tolist())

    block = Deferred(function, first=(2, 0), second=(1, 0))
    block.initialize(ctx=ctx)
    block(nd.ones((1, 3), ctx))
    assert seen == [[[3, 3]], [[3, 3]], [[6]]]


def test_an_error_while_shapes_are_found_is_the_ops_own(ctx):
    block = Deferred(lambda F, x, w: F.FullyConnected(x, w, num_hidden=3), w=(2, 0))
    block.initialize(ctx=ctx)
    with pytest.raises(ValueError, match=r"fully_connected: expected a weight of shape \(3, 4\)"):
        block(nd.ones((1, 4), ctx))
    assert block.w.shape == (2, 0)


def test_built_in_layers_infer_their_shapes_without_running(ctx):
    for layer, name, shape in ((nn.LayerNorm(1), "beta", (3,)), (rnn.GRU(2, layout="NTC"), "l0_i2h_weight", (6, 4))):
        layer.initialize(ctx=ctx)
        layer.infer_shape(nd.placeholder((2, 3, 4), ctx))
        assert getattr(layer, name).data().shape == shape
    layer = rnn.LSTM(1, use_sequence_length=True)
    layer.initialize(ctx=ctx)
    layer.infer_shape(nd.ones((2, 1, 5), ctx), layer.begin_state(1, ctx=ctx), [2])
    assert layer.l0_i2h_weight.shape == (4, 5)


TRACED = {
    "Activation": lambda: nn.Activation("tanh"),
    "Dense": lambda: nn.Dense(2, "relu"),
    "Dropout": lambda: nn.Dropout(0.5),
    "Embedding": lambda: nn.Embedding(4, 2),
    "Flatten": nn.Flatten,
    "InstanceNorm": nn.InstanceNorm,
    "LayerNorm": nn.LayerNorm,
    "GRU": lambda: rnn.GRU(2, layout="NTC"),
    "LSTM": lambda: rnn.LSTM(2, bidirectional=True),
    "RNN": lambda: rnn.RNN(2, 2),
    "a user's": lambda: Deferred(lambda F, x, w: F.FullyConnected(F.relu(x), w), w=(2, 0)),
}


@pytest.mark.parametrize("name", TRACED)
def test_a_deferred_layer_is_traced_for_any_batch_size(ctx, name):
    layer = TRACED[name]()
    layer.initialize(mx.init.Uniform(1), ctx)
    graph = mx.graph.Graph.trace(layer, nd.ones((2, 3, 4), ctx))
    x = nd.arange(60, ctx=ctx).reshape(5, 3, 4) ** 2 % 7 // 2
    np.testing.assert_allclose(graph(x).asnumpy(), layer(x).asnumpy(), atol=1e-6)


@pytest.mark.parametrize("name", ["CTCLoss", "L1Loss", "L2Loss", "SoftmaxCrossEntropyLoss"])
def test_a_loss_is_traced_with_its_gradient(ctx, name):
    loss, pred = getattr(gluon.loss, name)(weight=2), nd.arange(24, ctx=ctx).reshape(2, 4, 3).sin()
    label = {"CTCLoss": [[0, 1], [1, -1]], "SoftmaxCrossEntropyLoss": [[0, 1, 2, 0]] * 2}.get(name, [0.5] * 24)
    label, results = nd.array(label, ctx), []
    pred.attach_grad()
    for function in (loss, mx.graph.Graph.trace(loss, pred * 0, label * 0)):
        with autograd.record():
            value = function(pred, label)
        value.backward()
        results.append([*value.tolist(), *pred.grad.asnumpy().ravel()])
    np.testing.assert_allclose(*results, atol=1e-6)


def test_the_classes_have_mxnets_signatures_and_their_docs():
    def listed(kind):
        parameters = inspect.signature(kind).parameters.values()
        return " ".join(str(parameter.replace(annotation=parameter.empty)) for parameter in parameters)

    assert listed(nn.Dense) == (
        "units activation=None use_bias=True flatten=True dtype=None weight_initializer=None "
        "bias_initializer='zeros' in_units=0 prefix=None params=None"
    )
    assert listed(gluon.loss.CTCLoss) == "layout='NTC' label_layout='NT' weight=None prefix=None params=None"
    assert "in_units: The number of inputs" in nn.Dense.__doc__
    for kind in (nn.Dense, rnn.LSTM, gluon.loss.L2Loss):
        assert "params" in typing.get_type_hints(kind.__init__)


def test_a_loss_can_be_derived_from_and_called_by_keyword(ctx):
    class Rooted(gluon.loss.L2Loss):
        def hybrid_forward(self, F, pred, label):
            return F.sqrt(super().hybrid_forward(F, pred, label=label)) + self._batch_axis

    class Halved(gluon.loss.L2Loss):
        def forward(self, pred, label):
            return super().forward(pred, label, sample_weight=nd.array([0.5], ctx))

    pred, label = nd.array([[3]], ctx), nd.array([[1]], ctx)
    assert [kind(2, 1)(pred, label=label).item() for kind in (gluon.loss.L2Loss, Rooted, Halved)] == [4, 3, 2]
    assert isinstance(Rooted(), gluon.loss.Loss)


def test_only_a_layer_that_takes_an_activation_applies_act():
    layer = nn.Flatten()
    layer.act = nn.Activation("relu")
    assert layer(nd.array([[-1]])).item() == -1


def test_a_net_in_a_cycle_is_collected():
    net = Encoder()
    net.initialize()
    net.head[2].owner = [net]
    references = [weakref.ref(part) for part in (net, net.lstm, net.table.weight)]
    del net
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


def test_a_block_cannot_be_a_part_of_itself():
    net = Encoder()
    with pytest.raises(ValueError, match="part of itself"):
        net.head.add(net)


def test_a_layer_can_be_derived_from_and_hooked():
    class Doubled(nn.Dense):
        def hybrid_forward(self, F, x, weight, bias):
            return super().hybrid_forward(F, x, weight, 2 * bias)

    layer, seen = Doubled(1, "relu", weight_initializer="ones", bias_initializer="ones"), []
    layer.initialize()
    layer.register_forward_pre_hook(lambda block, inputs: seen.append(inputs[0].item()))
    with layer.act.register_forward_hook(lambda block, inputs, output: seen.append(output.item())):
        layer(nd.array([[3]]))
    assert (layer(nd.array([[-9]])).item(), seen) == (0, [3, 5, -9])
    layer.apply(lambda block: seen.append(str(block)))
    assert seen[3:] == ["Activation(relu)", "Doubled(1 -> 1, Activation(relu))"]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_net_survives_pickle_deferred_or_not(ctx, clone, tmp_path):
    net, words = Encoder(), nd.array(WORDS, ctx)
    net.tied = nn.Dense(9, use_bias=False, params=net.table.params)
    net.initialize(mx.init.Xavier(), ctx)
    deferred, outputs = clone(net), []
    for block in (net, deferred):
        mx.random.seed(0)
        outputs.append(block(words).tolist())
    again = clone(net)
    net.table.weight.set_data(nd.zeros((9, 4)))
    assert again(words).tolist() == outputs[0] == outputs[1] != net(words).tolist()
    assert (str(again), list(again.collect_params())) == (str(net), list(net.collect_params()))
    assert again.tied.weight is again.table.weight
    again.save_parameters(tmp_path / "x")
    assert "lstm._unfused.1.r_cell.i2h_bias" in nd.load(tmp_path / "x")
    with again.name_scope():
        assert rnn.LSTM(1).prefix == f"{net.prefix}lstm1_"


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda: nn.Dense(0), ValueError, "units to be 1 or more"),
        (lambda: nn.Dense(2.5), TypeError, "'units': expected an integer"),
        (lambda: nn.Dense(1, "rleu"), ValueError, "no activation 'rleu'; there are relu"),
        (lambda: nn.Dense(1, params={}), TypeError, "another block's `params`"),
        (lambda: nn.Dense(1)([[1]]), TypeError, "NDArray"),
        (lambda: nn.Dense(1)(nd.ones(1), nd.ones(1)), TypeError, "unknown or given twice; it takes x"),
        (lambda: gluon.loss.L2Loss()(nd.ones(1)), TypeError, "input 'label' is missing"),
        (lambda: nn.Dense(1)(nd.ones(1)), RuntimeError, "weight.*call initialize"),
        (lambda: nn.Dropout(1.5), ValueError, "from 0 to 1"),
        (lambda: nn.Sequential().add(nn.Dense), TypeError, "expected a Block"),
        (lambda: rnn.GRU(1, layout="NCT"), ValueError, "'TNC' or 'NTC'"),
        (lambda: rnn.LSTM(2**62), ValueError, "too many elements"),
        (lambda: rnn.LSTM(2, projection_size=-1), ValueError, "projection_size to be 0 or more"),
        (lambda: rnn.RNN(1)(nd.ones((2, 2))), ValueError, "three axes TNC"),
        (lambda: rnn.RNN(1, input_size=3)(nd.ones((1, 1, 2))), ValueError, "3 input features, got 2"),
        (lambda: rnn.LSTM(1)(nd.ones((3, 2, 1)), nd.ones((1, 2, 1))), ValueError, r"\[\(1, 2, 1\), \(1, 2, 1\)\]"),
        (lambda: rnn.GRU(1, use_sequence_length=True)(nd.ones((1, 1, 1))), ValueError, "no sequence_length"),
        (lambda: setattr(nn.Dense(1), "weight", nn.Dense(1).weight), ValueError, "make it with `params`"),
        (lambda: setattr(Encoder(), "head", None), TypeError, "holds a Block"),
        (lambda: setattr(Encoder.__new__(Encoder), "x", nn.Flatten()), RuntimeError, r"super\(\).__init__"),
        (lambda: gluon.Block()(1), NotImplementedError, "must define forward"),
        (lambda: nn.Dense(1).export("x"), RuntimeError, "on some data first"),
    ],
)
def test_a_mistake_is_explained(mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake()


@pytest.mark.parametrize("bad", [9, -1, 0.5])
def test_a_bad_index_label_or_length_is_an_error(ctx, bad):
    table, indices = nn.Embedding(9, 2), nd.array([1, bad], ctx)
    table.initialize(ctx=ctx)
    for mistake in (
        lambda: table(indices),
        lambda: gluon.loss.SoftmaxCELoss()(nd.ones((2, 9), ctx), indices),
        lambda: nd.SequenceLast(nd.ones((9, 2), ctx), indices + 1),
    ):
        with pytest.raises(IndexError, match=f"index {bad}, at position 1"):
            mistake().wait_to_read()


def test_blocks_in_a_list_get_a_warning():
    net = nn.Sequential()
    net.add(gluon.Block())
    net[0].layers = [nn.Dense(1)]
    with pytest.warns(UserWarning, match="Block.layers holds blocks"):
        net.collect_params()
    net[0].register_child(net[0].layers[0])
    assert len(net.collect_params()) == 2


@pytest.mark.parametrize(
    "path",
    [
        "gluon.contrib.nn.SparseEmbedding",
        "optimizer.LARS",
        "image.ImageDetIter",
        "io.LibSVMIter",
        "symbol.Convolution",
        "module.BucketingModule",
    ],
)
def test_what_ndrt_lacks_says_so(path):
    module, name = f"ndrt.{path}".rsplit(".", 1)
    with pytest.raises(AttributeError, match=f"{name}: ndrt lacks"):
        getattr(importlib.import_module(module), name)
    with pytest.raises(ImportError, match=name):
        exec(f"from {module} import {name}")


def test_a_child_cannot_be_deleted_and_stay_in_the_files():
    block = gluon.Block()
    block.head, block.note = nn.Dense(2), ""
    del block.note
    with pytest.raises(TypeError, match="'head' is registered"):
        del block.head


def test_the_first_call_of_a_deferred_block_writes_to_its_inputs_once(ctx):
    class Shifted(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.weight = self.params.get("weight", shape=(1, 0), init="ones", allow_deferred_init=True)

        def hybrid_forward(self, F, x, states, weight):
            x += 1
            states[0] += 1
            return F.FullyConnected(x + states[0], weight, no_bias=True)

    block, x, state = Shifted(), nd.zeros((1, 3), ctx), nd.zeros((1, 3), ctx)
    block.initialize(ctx=ctx)
    assert [block(x, states=[state]).tolist(), x.tolist(), state.tolist()] == [[[6]], [[1] * 3], [[1] * 3]]


def test_a_layer_runs_a_wrapped_hybrid_forward_and_its_own_infer_shape(ctx):
    class Doubled(nn.Dense):
        @functools.wraps(nn.Dense.hybrid_forward)
        def hybrid_forward(self, *args, **kwargs):
            return 2 * super().hybrid_forward(*args, **kwargs)

    class Told(nn.Dense):
        def infer_shape(self, x):
            self.weight.shape, self.seen = (1, x.shape[1]), x.shape

    doubled, told = Doubled(1), Told(1)
    for layer, expected in (doubled, 6), (told, 3):
        layer.initialize("ones", ctx)
        assert layer(nd.ones((1, 3), ctx)).item() == expected
    assert told.seen == (1, 3)
