"""gluon.SymbolBlock."""

import copy
import pickle

import numpy as np
import pytest
import small_model
from small_model import PARAMETERS, answers, assert_close, images

import ndrt as mx
from ndrt import autograd, gluon, nd


@pytest.fixture
def prefix(tmp_path):
    return small_model.write(tmp_path)


def imported(prefix, ctx=None, inputs="data"):
    return gluon.SymbolBlock.imports(f"{prefix}-symbol.json", inputs, f"{prefix}-0000.params", ctx=ctx)


def cut(prefix, ctx, *outputs):
    layers = mx.sym.load(f"{prefix}-symbol.json").get_internals()
    net = gluon.SymbolBlock([layers[f"{name}_output"] for name in outputs], mx.sym.var("data"))
    net.load_parameters(f"{prefix}-0000.params", ctx=ctx, ignore_extra=True)
    return net


def test_imports_takes_any_shapes_and_needs_no_label(prefix, ctx):
    net = imported(prefix, ctx)
    net.hybridize(static_alloc=True, static_shape=True)
    assert set(net.collect_params()) == set(PARAMETERS)
    assert net.collect_params()["bn_moving_var"].grad_req == "null"
    assert repr(net) == "SymbolBlock(\n<Symbol softmax> : 1 -> 1\n)"
    for data in (images(2), images(1, 8, 8)):
        assert_close(net(nd.array(data, ctx)), answers(data)["softmax"])
    labelled = imported(prefix, ctx, ["data", "softmax_label"])
    assert_close(labelled(nd.array(images(2), ctx), nd.zeros(2, ctx)), answers(images(2))["softmax"])


def test_a_model_is_made_once_for_parameters_that_stay(prefix, ctx):
    net, data = imported(prefix, ctx), nd.array(images(2), ctx)
    net(data)
    first = net._cached[ctx]
    net(data[:1]), net.collect_params()["fc_bias"].data().asnumpy(), net.collect_params().summary(), net(data)
    assert net._cached[ctx] is first


def test_inner_outputs_come_as_a_list(prefix, ctx):
    flat, fc = cut(prefix, ctx, "flat", "fc")(nd.array(images(2), ctx))
    assert_close(flat, answers(images(2))["flat"])
    assert_close(fc, answers(images(2))["fc"])


def test_a_loss_and_its_parameters_are_there_if_its_label_is_an_input(tmp_path):
    nodes = [*small_model.NODES, ("gap", "elemwise_sub", ["fc", "label"], {}), ("loss", "MakeLoss", ["gap"], {})]
    prefix, data = small_model.write(tmp_path, small_model.symbol_json(nodes, ["loss", "flat"])), nd.array(images(2))
    loss, flat = imported(prefix, inputs=["data", "label"])(data, nd.ones((2, 3)))
    assert_close(loss, answers(images(2))["fc"] - 1)
    assert [output.shape for output in imported(prefix)(data)] == [(0,), flat.shape]
    assert "fc_weight" not in imported(prefix).collect_params()


def test_it_is_filled_from_a_checkpoint_or_shares_anothers_parameters(prefix):
    sym, args, states = mx.model.load_checkpoint(prefix, 0)
    outer = gluon.nn.HybridSequential()
    with outer.name_scope():
        net = gluon.nn.SymbolBlock(outputs=sym, inputs=mx.sym.var("data"))
    for name, parameter in net.collect_params().items():
        parameter._load_init((args | states)[name], ctx=mx.cpu())
    inputs = mx.sym.var("data")
    outer.add(gluon.SymbolBlock(net(inputs).get_internals()["flat_output"], inputs, params=net.collect_params()))
    assert_close(outer(nd.array(images(2))), answers(images(2))["flat"])
    assert outer.collect_params()["conv_bias"] is net.collect_params()["conv_bias"]


def write_through_dlpack(net, bias, values, tmp_path):
    shared = np.from_dlpack(bias.data()) if bias.data().context == mx.cpu() else bias.data()
    net(nd.ones((1, 2, 6, 5), bias.data().context))
    shared[:] = values


def load_other_file(net, bias, values, tmp_path):
    nd.save(tmp_path / "bias.params", {"conv_bias": nd.array(values)})
    net.load_parameters(tmp_path / "bias.params", allow_missing=True)


def take_a_step(net, bias, values, tmp_path):
    with autograd.record():
        loss = (bias.data() * nd.array(PARAMETERS["conv_bias"] - values, bias.data().context)).sum()
    loss.backward()
    gluon.Trainer([bias], "sgd", {"learning_rate": 1}).step(1)


@pytest.mark.parametrize(
    "change",
    [
        lambda net, bias, values, _: bias.set_data(values),
        lambda net, bias, values, _: bias.data().__setitem__(slice(None), nd.array(values)),
        lambda net, bias, values, _: bias.initialize(mx.init.Constant(values), bias.list_ctx(), force_reinit=True),
        write_through_dlpack,
        load_other_file,
        take_a_step,
    ],
)
def test_a_changed_parameter_is_used(prefix, ctx, tmp_path, change):
    net, data, values = imported(prefix, ctx), nd.array(images(2), ctx), np.array([1, -2, 3, 0.5], np.float32)
    assert_close(net(data), answers(images(2))["softmax"])
    change(net, net.collect_params()["conv_bias"], values, tmp_path)
    assert_close(net(data), answers(images(2), conv_bias=values)["softmax"])


def test_it_is_moved_and_cast(prefix, ctx):
    net, expected = imported(prefix), answers(images(2))["softmax"]
    net(nd.array(images(2)))
    net.collect_params().reset_ctx(ctx)
    assert_close(net(nd.array(images(2), ctx)), expected)
    net.cast("float16")
    assert [net.params[name].dtype for name in ("conv_weight", "bn_gamma")] == [np.float16, np.float32]
    output = net(nd.array(images(2), ctx, "float16"))
    assert output.dtype == np.float16
    assert_close(output, expected, 1e-2)


def test_it_is_saved_copied_and_traced(prefix, tmp_path):
    net, data = imported(prefix), nd.array(images(2))
    net(data)
    net.export(tmp_path / "again", 0)
    net.save_parameters(tmp_path / "plain.params")
    empty = gluon.SymbolBlock.imports(f"{prefix}-symbol.json", ["data"])
    empty.load_parameters(tmp_path / "plain.params")
    traced = mx.Model.trace(net, data=data)
    copies = [imported(tmp_path / "again"), empty, copy.deepcopy(net), pickle.loads(pickle.dumps(net))]
    for other in [*copies, lambda x: traced(x)[0]]:
        assert_close(other(data), answers(images(2))["softmax"])


def test_without_a_file_shapes_are_deferred(prefix):
    net = gluon.SymbolBlock.imports(f"{prefix}-symbol.json", ["data"])
    net.initialize()
    output = net(nd.array(images(2)))
    drawn = {name: parameter.data().asnumpy() for name, parameter in net.collect_params().items()}
    assert {name: array.shape for name, array in drawn.items()} == {name: x.shape for name, x in PARAMETERS.items()}
    assert_close(output, answers(images(2), **drawn)["softmax"])


def test_gradients_match_finite_differences(prefix, ctx):
    net, data = cut(prefix, ctx, "fc"), nd.array(images(2), ctx)
    with autograd.record(train_mode=False):
        loss = net(data).square().sum()
    loss.backward()
    for name in ("conv_bias", "bn_gamma", "fc_bias"):
        steps = 1e-5 * np.eye(len(PARAMETERS[name]))
        ends = [[(answers(images(2), **{name: PARAMETERS[name] + s})["fc"] ** 2).sum() for s in (d, -d)] for d in steps]
        assert_close(net.params[name].grad(), np.subtract(*np.transpose(ends)) / 2e-5, 1e-4)


def test_training_mode_drops_units_updates_statistics_and_blocks_gradients(tmp_path, ctx):
    nodes = [*small_model.NODES[:2], ("stop", "BlockGrad", ["bn"], {}), ("drop", "Dropout", ["data"], {"p": "0.5"})]
    net = imported(small_model.write(tmp_path, small_model.symbol_json(nodes, ["stop", "drop"]), BEFORE_FC), ctx)
    data = nd.array(images(4), ctx)
    data.attach_grad()
    with autograd.record():
        normalised, dropped = net(data)
        loss = (normalised * normalised).sum() + dropped.sum()
    loss.backward()
    assert_close(normalised.mean((0, 2, 3)), PARAMETERS["bn_beta"], 1e-4)
    assert set(data.grad.asnumpy().flat) == {0, 2}
    assert (net.params["bn_moving_mean"].data().asnumpy() != PARAMETERS["bn_moving_mean"]).all()


BEFORE_FC = {name: array for name, array in PARAMETERS.items() if not name.startswith("fc")}


def recorded(net):
    with autograd.record():
        net(nd.array(images(2)))


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda p: recorded(imported(p)), RuntimeError, r"lacks the gradient of node 'softmax' \(SoftmaxOutput\)"),
        (lambda p: imported(p, inputs="image"), ValueError, r"none of \['image'\]; it has \['data'\]"),
        (lambda p: imported(p)(images(2)), TypeError, "expected an NDArray for each of"),
        (lambda p: imported(p)(mx.sym.var("x")), TypeError, "ndrt lacks composing symbols"),
        (lambda p: imported(p)(nd.ones((1, 3, 6, 5))), ValueError, "'conv'"),
        (lambda p: gluon.SymbolBlock(mx.sym.var("x"), mx.sym.load(f"{p}-symbol.json")), ValueError, "must be a var"),
        (lambda p: gluon.SymbolBlock.imports(f"{p}-symbol.json", "data")(nd.ones(1)), RuntimeError, "no values yet"),
    ],
)
def test_a_mistake_is_explained(prefix, mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake(prefix)
