"""HybridBlock.export. tests/mxnet has MXNet run the files."""

import numpy as np
import pytest

import ndrt as mx
from ndrt import autograd, gluon, nd
from ndrt.gluon import nn, rnn


def draw(ctx, *shape):
    return nd.array(np.random.default_rng(0).standard_normal(shape), ctx)


def classifier(ctx):
    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(nn.Conv2D(3, 3, activation="relu"), nn.BatchNorm(), nn.GlobalAvgPool2D(), nn.Flatten())
        net.add(nn.Dropout(0.5), nn.Dense(2))
    net.initialize(mx.init.Xavier(), ctx)
    return net


def imported(prefix, ctx, names="data"):
    return gluon.SymbolBlock.imports(f"{prefix}-symbol.json", names, f"{prefix}-0000.params", ctx)


def assert_close(found, expected):
    np.testing.assert_allclose(found.asnumpy(), expected.asnumpy(), rtol=1e-4, atol=1e-5, strict=True)


def test_an_export_after_training_infers_and_can_be_trained_further(ctx, tmp_path):
    net, x, prefix = classifier(ctx), draw(ctx, 5, 2, 7, 9), tmp_path / "net"
    with autograd.record():
        net(draw(ctx, 2, 2, 4, 4))
        mean = net[1].running_mean.data().tolist()
        net.export(prefix)
    assert net[1].running_mean.data().tolist() == mean != [0] * 3
    assert_close(mx.Model.load(f"{prefix}-symbol.json", f"{prefix}-0000.params", ctx)(x)[0], net(x))
    block = imported(prefix, ctx)
    assert_close(block(x), net(x))
    for each in (net, block):
        mx.random.seed(1)
        with autograd.record():
            y = each(x)
        y.backward()
    assert_close(block.params["net_conv0_weight"].grad(), net[0].weight.grad())
    assert_close(block.params["net_batchnorm0_running_var"].data(), net[1].running_var.data())


def test_nodes_are_named_after_their_layers(ctx):
    net, x = classifier(ctx), draw(ctx, 2, 2, 4, 4)
    net(x)
    layers = net(mx.sym.var("image")).get_internals()
    nodes = ["conv0_fwd", "conv0_relu_fwd", "batchnorm0_fwd", "pool0_fwd", "flatten0_flatten0", "dropout0_fwd"]
    outputs = [name for name in layers.list_outputs() if name.endswith("_output")]
    assert outputs == [f"net_{node}_output" for node in [*nodes, "dense0_fwd"]]
    features = gluon.SymbolBlock(layers["net_pool0_fwd_output"], mx.sym.var("image"), net.collect_params())
    assert_close(features(x), net[:3](x))


class Stepper(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.lstm, self.twice, self.unused = rnn.LSTM(3), nn.Dense(3, flatten=False), nn.Dense(1)
        self.offset = self.params.get_constant("offset", [1, 2, 3])

    def hybrid_forward(self, F, x, states, mask, gain=1, *, offset):
        y, states = self.lstm(x, states)
        return F.broadcast_add(self.twice(self.twice(y)) * gain, offset), mask, states


def test_nested_inputs_and_outputs_are_numbered(ctx, tmp_path):
    net = Stepper()
    net.initialize(ctx=ctx)
    net(draw(ctx, 4, 2, 5), net.lstm.begin_state(2, ctx=ctx), None, gain=3)
    net.export(tmp_path / "net")
    x, states = draw(ctx, 6, 1, 5), [draw(ctx, 1, 1, 3), -draw(ctx, 1, 1, 3)]
    y, _, new_states = net(x, states, None, 3)
    found = imported(tmp_path / "net", ctx, ["data0", "data1", "data2"])(x, *states)
    for pair in zip(found, [y, *new_states], strict=True):
        assert_close(*pair)


def test_hooks_do_not_see_the_trace(ctx, tmp_path):
    net, seen = classifier(ctx), []
    net[0].register_forward_hook(lambda block, inputs, output: seen.append(output.asnumpy()))
    net(draw(ctx, 2, 2, 4, 4))
    net.export(tmp_path / "net")
    net(draw(ctx, 2, 2, 4, 4))
    assert len(seen) == 2


class Paired(nn.Dense):
    def forward(self, x, y):
        return super().forward(x + y)


@pytest.mark.parametrize("make", [classifier, lambda ctx: nn.Dense(2, "tanh")])
def test_calling_forward_shows_the_inputs_too(ctx, tmp_path, make):
    net, x = make(ctx), draw(ctx, 2, 2, 4, 4)
    net.initialize(ctx=ctx, force_reinit=True)
    expected = net.forward(x)
    net.export(tmp_path / "net")
    assert_close(imported(tmp_path / "net", ctx)(x), expected)


def test_the_inputs_are_those_of_an_override_of_forward(ctx, tmp_path):
    net, x = Paired(2), draw(ctx, 2, 3)
    net.initialize(ctx=ctx)
    expected = net(x, x * 2)
    net.export(tmp_path / "net")
    assert_close(imported(tmp_path / "net", ctx, ["data0", "data1"])(x, x * 2), expected)


def test_after_a_cast_it_must_run_again(ctx, tmp_path):
    net = classifier(ctx)
    net(draw(ctx, 2, 2, 4, 4))
    net.cast("float16")
    with pytest.raises(RuntimeError, match="again after a cast"):
        net.export(tmp_path / "net")
    net(draw(ctx, 2, 2, 4, 4).astype("float16"))
    net.export(tmp_path / "net", epoch=12)
    saved = nd.load(tmp_path / "net-0012.params")
    assert (saved["arg:net_conv0_weight"].dtype, saved["aux:net_batchnorm0_running_var"].dtype) == (np.half, np.single)


def test_a_block_that_reads_a_shape_gets_a_warning(tmp_path):
    block = nn.HybridLambda(lambda F, x: x / x.shape[0])
    block(nd.ones((2, 3)))
    with pytest.warns(UserWarning, match=r"only for inputs of shapes \[\(2, 3\)\]"):
        block.export(tmp_path / "net")
    assert imported(tmp_path / "net", mx.cpu())(nd.ones((2, 3))).tolist() == [[0.5] * 3] * 2


def test_a_failed_export_writes_nothing(tmp_path):
    block = nn.HybridLambda(lambda F, x: x * x.sum().item())
    block(nd.ones(2))
    with pytest.raises(mx.Error, match=r"placeholder|trac"):
        block.export(tmp_path / "net")
    assert not list(tmp_path.iterdir())


def test_a_trace_is_not_tied_to_shapes_by_what_blocks_note(ctx):
    net = classifier(ctx)
    graph = mx.Graph.trace(net, draw(ctx, 2, 2, 4, 4))
    assert graph(draw(ctx, 3, 2, 5, 6)).shape == (3, 2)


def test_symbols_are_not_composed():
    net, data = classifier(mx.cpu()), mx.sym.var("data")
    with pytest.raises(TypeError, match="lacks composing symbols"):
        net(data)
    net(nd.ones((1, 1, 3, 3)))
    with pytest.raises(TypeError, match="lacks composing symbols"):
        net(net(data))


def test_an_imported_block_is_exported_with_a_new_head(ctx, tmp_path):
    base, x = classifier(ctx), draw(ctx, 2, 2, 4, 4)
    base(x)
    base.export(tmp_path / "base")
    net = nn.HybridSequential()
    net.add(imported(tmp_path / "base", ctx), nn.Dense(5))
    net[1].initialize(ctx=ctx)
    net(x)
    net.export(tmp_path / "net")
    other = draw(ctx, 3, 2, 6, 5)
    assert_close(imported(tmp_path / "net", ctx)(other), net(other))


def test_hybridize_warns_of_a_sequential_that_could_be_hybrid():
    net = nn.Sequential()
    net.add(nn.Flatten())
    with pytest.warns(UserWarning, match="HybridSequential"):
        net.hybridize()
