"""Which inputs a model converts, and what stays float32 in half precision."""

import numpy as np
import pytest
from model_helpers import Net, assert_close, classifier

import ndrt
from ndrt import Model, autograd, error, gluon, nd


def halved(is_cast):
    """It divides four values by 2, and passes them through a dense layer that changes nothing."""
    net = Net()
    x = net.op("_div_scalar", "half", net.variable("data"), scalar=2)
    x = net.op("Cast", "cast", x, dtype="float32") if is_cast else x
    net.op("FullyConnected", "fc", x, net.parameter("weight", 4, 4), num_hidden=4, no_bias=True)
    net.params["arg:weight"] = np.eye(4, dtype="float32")
    return net


@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64"])
@pytest.mark.parametrize(("is_cast", "expected"), [(True, [1, 1, 2, 3]), (False, [1, 1.5, 2, 3.5])])
def test_an_integer_is_converted_unless_a_cast_cuts_it_off(ctx, tmp_path, dtype, is_cast, expected):
    net, x = halved(is_cast), nd.array([[2, 3, 4, 7]], ctx, dtype)
    symbol, params = net.save(tmp_path)
    block = gluon.SymbolBlock.imports(symbol, "data", params, ctx)
    for found in (net.model(ctx)(x)[0], net.model(ctx).graph(x)(x)[0], block(x)):
        assert_close(found, np.float32([expected]))
    with autograd.record():
        assert_close(block(x), np.float32([expected]))


@pytest.mark.parametrize("dtype", ["int32", "int64", "float64"])
def test_arithmetic_on_ids_is_exact(ctx, dtype):
    net, ids = Net(), np.array([432712981, 2**31 - 1])
    rows = net.op("_mod_scalar", "hash", net.variable("data"), scalar=97)
    net.op("Embedding", "embed", rows, net.parameter("table", 97, 2), input_dim=97, output_dim=2)
    assert_close(net.model(ctx)(ids.astype(dtype))[0], net.params["arg:table"][ids % 97], 0)


def test_a_condition_keeps_its_dtype_and_an_addend_does_not(ctx):
    net = Net()
    y = net.dense("fc", net.variable("data"), 2, 2)
    half = {name: net.op("_div_scalar", f"half_{name}", net.variable(name), scalar=2) for name in ("flag", "shift")}
    net.op("where", "choice", half["flag"], y, half["shift"])
    found = net.model(ctx)(data=np.zeros((1, 2)), flag=np.int32([[1, 2]]), shift=np.int32([[3, 3]]))[0]
    assert_close(found, np.float32([[1.5, net.params["arg:fc_bias"][1]]]))


def test_batch_norm_alone_converts_its_input(ctx):
    net, pixels = Net(), np.uint8([[0, 255]])
    net.batch_norm("bn", net.op("_minus_scalar", "centre", net.variable("data"), scalar=128), 2)
    assert_close(net.model(ctx)(pixels)[0], net.model(ctx)(pixels.astype("float32"))[0], 0)


@pytest.mark.parametrize(
    "arithmetic", [lambda y: y * 1e5, lambda y: y + 4000.25, lambda y: (y + 4000.25).relu(), lambda y: y / 2e-5]
)
@pytest.mark.parametrize("layer", ["convolution", "dense", "batch_norm"])
def test_arithmetic_after_the_last_layer_stays_float32(ctx, layer, arithmetic):
    weight, x = nd.ones((2, 2, 1, 1), ctx), nd.array([2, 3, -4, 7], ctx).reshape((2, 2, 1, 1))
    statistics = [nd.full(2, value, ctx) for value in (1, 0, 0, 1)]

    def network(x):
        if layer == "dense":
            return arithmetic(nd.fully_connected(x, weight.reshape((2, 2)), no_bias=True))
        y = nd.convolution(x, weight, kernel=(1, 1))
        return arithmetic(nd.batch_norm(y, *statistics, eps=0) if layer == "batch_norm" else y)

    assert_close(Model.trace(network, x, dtype="float16")(x)[0], network(x), 1e-6)


def test_a_scale_between_layers_is_half(ctx):
    weight, x = nd.ones((2, 2), ctx), nd.ones((3, 2), ctx)

    def network(x):
        return nd.fully_connected((nd.fully_connected(x, weight, no_bias=True) * 3).relu(), weight, no_bias=True)

    lines = Model.trace(network, x, dtype="float16").describe_plan(x).splitlines()
    assert ["float16" in line for line in lines if "fully_connected" in line] == [True, True]


@pytest.mark.parametrize(("stored", "dtype"), [("float16", "float32"), ("float16", "bfloat16"), ("float64", "float16")])
def test_a_dtype_that_would_be_ignored_is_refused(stored, dtype):
    with pytest.raises(error.TypeError, match=f'"conv1_weight" is {stored}'):
        classifier(stored).model(dtype=dtype)
    weight = nd.ones((2, 2), ndrt.cpu(), stored)
    with pytest.raises(error.TypeError, match=f"is {stored}"):
        Model.trace(lambda x: x @ weight, weight.copy(), dtype=dtype)
    assert classifier("float16").model(dtype="float16")(np.ones((1, 3, 2, 2)))[0].dtype == np.float16
