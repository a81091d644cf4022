"""A graph gives what its function gives, or is refused with the reason."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ndrt
from ndrt import Graph, autograd, gluon, nd
from ndrt.gluon import nn


def normal(ctx, *shape):
    return nd.random.normal(shape=shape, ctx=ctx)


def assert_same(found, expected):
    assert (found.context, found.dtype) == (expected.context, expected.dtype)
    np.testing.assert_array_equal(found.asnumpy(), expected.asnumpy(), strict=True)


class Gate(gluon.HybridBlock):
    """Its weight's shape is left to the op."""

    def __init__(self, units):
        super().__init__()
        self.units = units
        self.weight = self.params.get("weight", shape=(units, 0), allow_deferred_init=True)

    def hybrid_forward(self, F, x, weight):
        gate = F.sigmoid(F.FullyConnected(x, weight, num_hidden=self.units, flatten=False))
        return ((gate + 0.5) * x)[:, -1]


def make_net(ctx):
    net = nn.HybridSequential()
    net.add(nn.Dense(8, activation="tanh", flatten=False), nn.Dropout(0.25))
    net.add(gluon.rnn.LSTM(3, 2, layout="NTC", bidirectional=True), nn.LayerNorm(), Gate(6), nn.Dense(2))
    net.initialize(ndrt.init.Uniform(0.5), ctx)
    return net


def test_a_net_gives_the_eager_result_for_other_values_and_shapes(ctx):
    net = make_net(ctx)
    graph = Graph.trace(net, data=normal(ctx, 2, 5, 4))
    assert {"fully_connected", "recurrent", "layer_norm", "sigmoid"} <= {node.op for node in graph.nodes}
    for shape in [(2, 5, 4), (3, 9, 4), (1, 1, 4)]:
        x = normal(ctx, *shape)
        assert_same(graph(data=x), net(x))


def test_a_trace_draws_the_parameters_that_the_first_call_would(ctx):
    x = normal(ctx, 2, 5, 4)
    nd.random.seed(1)
    eager = make_net(ctx)(x)
    nd.random.seed(1)
    assert_same(Graph.trace(make_net(ctx), x)(x), eager)


def test_a_net_trains_through_its_graph_as_it_does_eagerly(ctx):
    x = normal(ctx, 2, 5, 4)

    def train(traces):
        nd.random.seed(2)
        net = make_net(ctx)
        net(x)
        run = Graph.trace(net, x) if traces else net
        trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1})
        outputs = [run(x)]
        for _ in range(3):
            with autograd.record():
                loss = (run(x) - 1).square().sum()
            loss.backward()
            trainer.step(2)
            outputs.append(run(x))
        return nd.stack(outputs)

    eager = train(False)
    assert (eager[0] != eager[-1]).all()
    assert_same(train(True), eager)


def test_loaded_values_are_seen_and_new_arrays_are_refused(ctx, tmp_path):
    x = normal(ctx, 2, 5, 4)
    net, other = make_net(ctx), make_net(ctx)
    graph, expected = Graph.trace(net, x), other(x)
    other.save_parameters(tmp_path / "other.params")
    net.load_parameters(tmp_path / "other.params", ctx)
    net.collect_params().setattr("lr_mult", 2)
    assert_same(graph(x), expected)
    net.initialize(ctx=ctx, force_reinit=True)
    with pytest.raises(ndrt.Error, match="new arrays since the trace"):
        graph(x)


def test_inputs_and_results_keep_their_nesting(ctx):
    lstm = gluon.rnn.LSTM(3)
    lstm.initialize(ctx=ctx)
    graph = Graph.trace(lstm, normal(ctx, 5, 2, 4), states=lstm.begin_state(2, ctx=ctx))
    x, states = normal(ctx, 7, 3, 4), [normal(ctx, 1, 3, 3), normal(ctx, 1, 3, 3)]
    (output, (h, c)), (eager, eager_states) = graph(x, states=states), lstm(x, states)
    for found, expected in zip([output, h, c], [eager, *eager_states], strict=True):
        assert_same(found, expected)
    with pytest.raises(TypeError, match=r"of the form \(array, \[array, array\]\), got \(array,\)"):
        graph(x)
    with pytest.raises(TypeError, match=r"named \['states'\], got \['state'\]"):
        graph(x, state=states)
    with pytest.raises(TypeError, match=r"the results to be NDArrays.*got int"):
        Graph.trace(lambda x: x.ndim, x)
    for keep in (pickle.dumps, copy.deepcopy):
        with pytest.raises(TypeError, match="trace it again"):
            keep(graph)


def test_named_inputs_reach_the_function_by_keyword(ctx):
    loss, pred, label = gluon.loss.CTCLoss(), normal(ctx, 2, 5, 4), nd.array([[0, 1], [1, 2]], ctx)
    lengths = nd.array([2, 1], ctx)
    expected = loss(pred, label, label_lengths=lengths)
    assert_same(Graph.trace(loss, pred, label, label_lengths=lengths)(pred, label, label_lengths=lengths), expected)
    graph = Graph.trace(loss, logits=pred, label_lengths=lengths, label=label)
    assert_same(graph(label=label, logits=pred, label_lengths=lengths), expected)


@pytest.mark.parametrize("traced", [(1, 3), (2, 3)])
def test_each_run_decides_whether_contiguous_copies(ctx, traced):
    def function(x):
        y = x * 2
        y.T.contiguous()[:] = 0
        return y

    graph = Graph.trace(function, nd.ones(traced, ctx))
    assert graph(nd.ones((1, 2), ctx)).tolist() == [[0, 0]]
    assert graph(nd.ones((2, 2), ctx)).tolist() == [[2, 2], [2, 2]]
    assert Graph.trace(nd.NDArray.contiguous, nd.ones(traced, ctx))(nd.ones((2, 3), ctx).T).is_dense


def writes(x):
    y = x.copy()
    row = y[0]
    y[:, 0] = 7
    y[-1, :2] = [1, 2]
    nd.exp(y, out=y)
    y *= x
    return y + row


def constants(x):
    values = np.zeros(1)
    first = nd.array(values, x.context)
    values[0] = 5
    first += 1
    return x * first + nd.array(values, x.context)


ANY_SHAPE = {
    "writes": writes,
    "constants": constants,
    "numbers": lambda x: (2 - x) ** 2 / np.float32(4) + (x > 0) * 3,
    "subscripts": lambda x: x[-1, ::-1][None, ...] + x[np.int64(0)] + x.slice_axis(0, 1, None).sum(0),
    "casts": lambda x: x.astype("float16").copyto(ndrt.cpu()).as_in_context(x.context).detach().astype("int32"),
    "reshapes": lambda x: nd.reshape_like(x.T.reshape(-1, 1), x),
    "random": lambda x: nd.dropout(x, 0.5, mode="always") + nd.random.uniform(shape=1, ctx=x.context),
    "indices": lambda x: nd.take(x, [1, 0]),
    "identity": lambda x: x,
    "printing": lambda x: (repr(x), x + 1)[1],
}


@pytest.mark.parametrize("name", ANY_SHAPE)
def test_it_holds_for_other_shapes(ctx, name):
    graph = Graph.trace(ANY_SHAPE[name], normal(ctx, 2, 3))
    for seed, shape in enumerate([(2, 3), (5, 4), (5, 4)]):
        x = normal(ctx, *shape)
        nd.random.seed(seed)
        expected = ANY_SHAPE[name](x)
        nd.random.seed(seed)
        assert_same(graph(x), expected)


ONE_SHAPE = {
    "reshape": lambda x: x.reshape(x.shape[0], -1),
    "size": lambda x: x.sum() / (x * 2).size,
    "loop": lambda x: nd.add_n(*x),
    "broadcast of a constant": lambda x: x * len(nd.broadcast_like(nd.ones((1, 1), x.context), x)),
    "indices": lambda x: x[[1, 0], [2, 2]],
    "loss": lambda x: gluon.loss.L2Loss()(x, x * 2),
}


@pytest.mark.parametrize("name", ONE_SHAPE)
def test_a_shape_that_the_function_read_must_stay(ctx, name):
    graph = Graph.trace(ONE_SHAPE[name], normal(ctx, 2, 3))
    x = normal(ctx, 2, 3)
    assert_same(graph(x), ONE_SHAPE[name](x))
    with pytest.raises(ValueError, match=r"read the shape of .*must stay \(2, 3\), but it is \(3, 3\)"):
        graph(normal(ctx, 3, 3))


def test_dtypes_and_ranks_must_stay(ctx):
    graph = Graph.trace(lambda x: x.squeeze(), normal(ctx, 2, 3))
    with pytest.raises(TypeError, match="input %0 was traced as float32 with 2 axes, but is float64"):
        graph(normal(ctx, 2, 3).astype("float64"))
    with pytest.raises(ValueError, match=r"value %1 was traced as float32 with 2 axes, but is float32 of shape \(3,\)"):
        graph(normal(ctx, 1, 3))


class Doubles(autograd.Function):
    def forward(self, x):
        return x * 2

    def backward(self, grad):
        return grad * 2


REFUSED = {
    "item": (lambda x, kept: x * x.sum().item(), "values while tracing"),
    "branch": (lambda x, kept: x if x[0] > 0 else -x, "values while tracing"),
    "captured value": (lambda x, kept: x * float(kept[0]), "values while tracing"),
    "asnumpy": (lambda x, kept: nd.array(kept.asnumpy()), "values while tracing"),
    "shared with numpy": (lambda x, kept: nd.array(np.asarray(kept)), "values while tracing"),
    "pickle": (lambda x, kept: pickle.loads(pickle.dumps(kept)), "values while tracing"),
    "attribute": (lambda x, kept: nd.clip(x, 0, kept[0]), "values while tracing"),
    "strides": (lambda x, kept: x * x.strides[0], "layout while tracing"),
    "is_dense": (lambda x, kept: x if x.is_dense else -x, "layout while tracing"),
    "mask": (lambda x, kept: x[x > 0], "depends on its values"),
    "write to input": (lambda x, kept: x.__iadd__(1), "write to an input"),
    "write to view": (lambda x, kept: x.reshape(1, -1).__setitem__(0, 1), "write to an input"),
    "write to captured": (lambda x, kept: kept.__iadd__(x), "no op of the trace made"),
    "write to empty": (lambda x, kept: nd.exp(x, out=nd.empty(2, x.context)), "no op of the trace made"),
    "function": (lambda x, kept: Doubles()(x), "autograd Function while tracing"),
    "backward": (lambda x, kept: x.backward(), "run backward while tracing"),
    "attach_grad": (lambda x, kept: x.attach_grad(), "attach a gradient while tracing"),
    "seed": (lambda x, kept: nd.random.seed(1), "random generator while tracing"),
    "placeholder": (lambda x, kept: x + nd.placeholder(2, x.context), "its own ops did not make"),
    "inner trace": (lambda x, kept: Graph.trace(lambda y: x + y, kept)(kept), "another trace"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_a_graph_cannot_repeat_is_refused_and_leaves_no_mark(ctx, name):
    function, message = REFUSED[name]
    x, kept = nd.ones(2, ctx), nd.ones(2, ctx)
    with pytest.raises(ndrt.Error, match=message):
        Graph.trace(lambda x: function(x, kept), x)
    assert (x + kept).tolist() == [2, 2]


@pytest.mark.parametrize("write", [lambda y: y.__iadd__(1), lambda y: y.__setitem__(0, 1)])
def test_a_write_by_another_thread_is_not_lost_in_silence(ctx, write):
    def function(x):
        y = x * 2
        with ThreadPoolExecutor() as pool:
            pool.submit(write, y).result()
        return y

    with pytest.raises(ndrt.Error, match="another thread"):
        Graph.trace(function, nd.ones(2, ctx))


def test_an_op_that_failed_is_no_node_and_a_graph_inside_a_trace_is_inlined(ctx):
    x = nd.ones(2, ctx)

    def function(x):
        with pytest.raises(ValueError, match="broadcast"):
            nd.add(x, x.tile(3))
        return Graph.trace(lambda y: y * 3, x)(x + 1)

    graph = Graph.trace(function, x)
    assert [node.op for node in graph.nodes] == ["tile", "add", "multiply"]
    assert graph(x).tolist() == [6, 6]


def test_dropout_follows_the_mode_of_each_run(ctx):
    x = nd.ones(1000, ctx)
    graph = Graph.trace(lambda x: nd.dropout(x, 0.5), x)
    assert_same(graph(x), x)
    with autograd.train_mode():
        first, second = graph(x), graph(x)
    assert set(first.tolist()) == {0, 2}
    assert (first != second).any()


def test_a_mode_that_the_function_used_must_stay(ctx):
    x = nd.ones(2, ctx)
    x.attach_grad()
    asks = Graph.trace(lambda x: x * (2 if autograd.is_training() else 3), x)
    with autograd.record(train_mode=False):
        assert asks(x).tolist() == [3, 3]
    with autograd.record(), pytest.raises(ndrt.Error, match="training flag, which was off"):
        asks(x)

    def pauses(x):
        with autograd.pause():
            factor = nd.dropout(x * 3, 0.5)
        return x * factor

    with autograd.record():
        graph = Graph.trace(pauses, x)
        y = graph(x)
    y.backward()
    assert x.grad.tolist() == [3, 3]
    with pytest.raises(ndrt.Error, match="recording flag, which was on"):
        graph(x)


def test_detach_stops_the_gradient_as_it_does_eagerly(ctx):
    x, untouched = nd.array([1, 2], ctx), nd.array([3, 4], ctx)
    graph = Graph.trace(lambda x: x * x.detach() * untouched.detach(), x)
    x.attach_grad()
    untouched.attach_grad()
    untouched.grad[:] = 9
    with autograd.record():
        y = graph(x)
    y.backward()
    assert (x.grad.tolist(), untouched.grad.tolist()) == ([3, 8], [9, 9])


def test_nodes_and_captured_arrays_can_be_looked_at(ctx):
    weight = nd.ones((3, 2), ctx)
    graph = Graph.trace(lambda x: nd.softmax(nd.dot(x, weight), axis=0), nd.ones((1, 3), ctx))
    assert graph.nodes[1] == ("softmax", {"axis": 0, "temperature": None}, [2], [3])
    assert (graph.nodes[0].inputs, graph.outputs) == ([0, 1], [3])
    graph.captured[1][:] = 5
    assert weight.sum().item() == 30
