"""What the comparison with MXNet's stored results leaves out: layouts, dtypes, copies and mistakes."""

import copy
import pickle

import numpy as np
import pytest

import ndrt as mx
from ndrt import autograd, gluon, nd
from ndrt.gluon import nn


def draw(ctx, *shape, dtype="float32"):
    return nd.array(np.random.default_rng(0).standard_normal(shape), ctx, dtype)


def small_net(ctx):
    net = nn.HybridSequential()
    net.add(nn.Conv2D(4, 3, padding=1, activation="relu"), nn.BatchNorm(momentum=0.5), nn.AvgPool2D(strides=1))
    net.add(nn.Conv2DTranspose(2, 2, 2, output_padding=1), nn.GroupNorm(2), nn.PReLU(), nn.HybridLambda("tanh"))
    net.add(nn.GlobalMaxPool2D(), nn.Swish(2))
    net.initialize(mx.init.Xavier(), ctx)
    return net


@pytest.mark.parametrize("name", ["Conv1D", "Conv2D", "Conv3D", "Conv2DTranspose"])
def test_with_the_channels_last_the_weight_has_them_last_too(ctx, name):
    axes = int(name[4])
    order = (0, *range(2, axes + 2), 1)
    first = getattr(nn, name)(6, 2, groups=2)
    last = getattr(nn, name)(6, 2, groups=2, layout=f"N{'DHW'[-axes:]}C")
    for layer in (first, last):
        layer.initialize(ctx=ctx)
    x = draw(ctx, 2, 4, *[3, 5, 4][:axes])
    expected = first(x).transpose(order)
    last.infer_shape(x.transpose(order))
    last.weight.set_data(first.weight.data().transpose(order))
    np.testing.assert_allclose(last(x.transpose(order)).asnumpy(), expected.asnumpy(), atol=1e-6, strict=True)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_a_cast_net_trains_and_batch_norm_stays_wide(ctx, dtype):
    net = small_net(ctx)
    expected = net(draw(ctx, 3, 2, 5, 4)).asnumpy()
    net.cast(dtype)
    x = draw(ctx, 3, 2, 5, 4, dtype=dtype)
    np.testing.assert_allclose(net(x).astype("float32").asnumpy(), expected, atol=0.03)
    with autograd.record():
        y = net(x)
    y.backward()
    assert y.dtype == x.dtype == net[0].weight.grad().dtype
    assert {entry.dtype for entry in net[1].params.values()} == {np.float64 if dtype == "float64" else np.float32}
    assert net[1].running_mean.data().min() > 0


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_has_the_same_options(ctx, clone):
    net, x = small_net(ctx), draw(ctx, 3, 2, 5, 4)
    expected = net(x).tolist()
    again = clone(net)
    assert (str(again), again(x).tolist()) == (str(net), expected)
    again.cast("float16")
    assert again[1].gamma.dtype == np.float32


def test_infer_shape_reaches_children_and_runs_nothing(ctx):
    net, seen = small_net(ctx), []
    net[0].register_forward_hook(lambda *call: seen.append(call))
    with autograd.record():
        net.infer_shape(draw(ctx, 3, 2, 5, 4))
    assert (net[0].weight.data().shape, net[3].weight.shape) == ((4, 2, 3, 3), (4, 2, 2, 2))
    assert (net[1].running_mean.data().tolist(), seen) == ([0] * 4, [])


def test_hybrid_forward_makes_arrays_where_its_input_is(ctx):
    block = nn.HybridLambda(lambda F, x: x + F.arange(2))
    with mx.cpu():
        assert block(nd.ones(2, ctx)).tolist() == [1, 2]
        assert mx.current_context() == mx.cpu()


def test_a_slice_of_a_concurrent_block_keeps_its_axis():
    block = gluon.contrib.nn.HybridConcurrent(0)
    block.add(*(gluon.contrib.nn.Identity() for _ in range(3)))
    assert block[1:](nd.ones((1, 5))).shape == (2, 5)


def test_summary_counts_a_shared_layer_once_and_leaves_no_hooks(ctx, capsys):
    net, dense = nn.HybridSequential(), nn.Dense(3, "relu")
    net.add(dense, nn.BatchNorm(), dense)
    net.initialize(ctx=ctx)
    net.hybridize()
    net.summary(nd.ones((2, 3), ctx))
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[3:7] == ["Input (2, 3) 0", "Activation-1 (2, 3) 0", "Dense-2 (2, 3) 12", "BatchNorm-3 (2, 3) 12"]
    assert [line.split()[-1] for line in lines[-6:-1]] == ["36", "30", "6", "12", "24"]
    assert not dense._forward_hooks


def run(layer, *shape):
    layer.initialize()
    return layer(nd.ones(shape))


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda: nn.Conv2D(0, 3), ValueError, "Conv2D: expected channels to be 1 or more"),
        (lambda: nn.Conv2D(1, (3, 3, 3)), ValueError, "kernel_size to be a number or 2 of them"),
        (lambda: nn.Conv2D(1, 2.5), TypeError, "kernel_size"),
        (lambda: nn.Conv1D(1, 3, strides=0), ValueError, "strides to be 1 or more"),
        (lambda: nn.Conv3D(3, 1, groups=2), ValueError, "2 groups must divide channels 3"),
        (lambda: nn.Conv2D(1, 1, layout="NCW"), ValueError, "'NCHW' or 'NHWC'"),
        (lambda: nn.Conv2D(1, 1, output_padding=1), TypeError, "output_padding"),
        (lambda: run(nn.Conv2D(1, 1), 2, 5, 5), ValueError, r"4 axes NCHW, got shape \(2, 5, 5\)"),
        (lambda: run(nn.Conv2D(1, 1, in_channels=3), 1, 5, 5, 3), ValueError, "3 input features, got 5"),
        (lambda: run(nn.Conv1D(2, 1, groups=2), 1, 3, 5), ValueError, "does not divide the 3 channels"),
        (lambda: run(nn.Conv1D(1, 7), 1, 1, 5), ValueError, "kernel covers 7"),
        (lambda: nn.MaxPool2D(padding=-1), ValueError, "padding to be 0 or more"),
        (lambda: run(nn.GlobalAvgPool2D(), 2, 3, 4), ValueError, "4 axes NCHW"),
        (lambda: nn.ReflectionPad2D((1, 2)), ValueError, "two for each of four axes"),
        (lambda: run(nn.BatchNorm(in_channels=3), 2, 4), ValueError, "3 input features, got 4"),
        (lambda: run(nn.GroupNorm(2), 2, 3, 4), ValueError, "num_groups 2 does not divide"),
        (lambda: nn.LeakyReLU(-1), ValueError, "alpha of 0 or more"),
        (lambda: nn.Lambda("tahn"), ValueError, "name of one in ndrt.nd, got 'tahn'"),
        (lambda: nn.HybridLambda(3), ValueError, "expected a function"),
        (lambda: gluon.contrib.nn.PixelShuffle2D((1, 2, 3)), ValueError, "or 2 of them"),
    ],
)
def test_a_mistake_is_explained(mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake()
