"""mx.sym, mx.model, mx.mod and mx.io, as scripts for MXNet use them. The names and their orders are MXNet 1.9.1's."""

import collections
import copy
import pickle
import sys

import list_format
import numpy as np
import pytest
import small_model
from small_model import PARAMETERS, answers, assert_close, images

import ndrt as mx

Batch = collections.namedtuple("Batch", ["data"])
ARGUMENTS = ["data", "conv_weight", "conv_bias", "bn_gamma", "bn_beta", "fc_weight", "fc_bias", "softmax_label"]


@pytest.fixture
def prefix(tmp_path):
    return small_model.write(tmp_path)


@pytest.fixture
def sym():
    return mx.sym.load_json(small_model.CLASSIFIER)


def bound(prefix, ctx=None, **kwargs):
    module = mx.mod.Module.load(prefix, 0, context=ctx, **kwargs)
    module.bind([("data", (2, 2, 6, 5))], for_training=False)
    return module


def test_importing_ndrt_loads_none_of_this(run):
    script = "import ndrt, sys; print([m for m in sys.modules if m.endswith(('.symbol', '.module', '_symbol_block'))])"
    assert run(sys.executable, "-c", script).stdout == "[]\n"
    assert (mx.sym, mx.mod) == (mx.symbol, mx.module)
    assert mx.gluon.SymbolBlock is mx.gluon.nn.SymbolBlock is mx.gluon.block.SymbolBlock


def test_a_symbol_lists_its_names(sym):
    assert sym.list_arguments() == ARGUMENTS
    assert sym.list_auxiliary_states() == ["bn_moving_mean", "bn_moving_var"]
    assert sym.list_inputs() == [*ARGUMENTS[:5], *sym.list_auxiliary_states(), *ARGUMENTS[5:]]
    assert (sym.list_outputs(), sym.name, len(sym), repr(sym)) == (["softmax_output"], "softmax", 1, "<Symbol softmax>")
    assert repr(sym.get_children()) == "<Symbol group [fc, softmax_label]>"
    assert sym.get_internals()["data"].get_children() is None
    assert sym.get_internals()["fc_output"].attr("num_hidden") == sym.attr_dict()["fc"]["num_hidden"] == "3"


def test_a_symbol_is_cut_and_grouped(sym):
    layers = sym.get_internals()
    assert layers.list_outputs()[:4] == ["data", "conv_weight", "conv_bias", "conv_output"]
    assert [layer.name for layer in layers[-4:]] == ["fc_bias", "fc", "softmax_label", "softmax"]
    assert layers["relu_output"].list_arguments() == ARGUMENTS[:5]
    assert layers["conv_output"].get_internals().list_outputs() == layers.list_outputs()[:4]
    group = mx.sym.Group([layers["flat_output"], sym, layers[3]])
    assert (group.name, group.list_outputs()) == (None, ["flat_output", "softmax_output", "conv_output"])
    assert group.list_arguments() == ARGUMENTS
    for other in (mx.sym.load_json(group.tojson()), pickle.loads(pickle.dumps(group)), copy.deepcopy(group)):
        assert other.tojson() == group.tojson()


def test_outputs_of_one_name_are_taken_by_position():
    twins = mx.sym.load_json(small_model.symbol_json([("a", "relu", ["x"], {}), ("a", "exp", ["a"], {})], ["a"]))
    with pytest.raises(ValueError, match="2 outputs are named 'a_output'"):
        twins.get_internals()["a_output"]
    assert [len(twins.get_internals()[i].get_internals()) for i in range(3)] == [1, 2, 3]


def test_infer_shape(sym):
    arguments = [(7, 2, 6, 5), (4, 2, 3, 3), (4,), (4,), (4,), (3, 4), (3,), (7,)]
    assert sym.infer_shape(data=(7, 2, 6, 5)) == sym.infer_shape((7, 2, 6, 5)) == (arguments, [(7, 3)], [(4,), (4,)])
    with pytest.warns(UserWarning, match="data"):
        assert sym.infer_shape() == (None, None, None)
    with pytest.raises(ValueError, match="'fc'"):
        sym.infer_shape(data=(7, 2, 6, 5), fc_weight=(3, 5))


def test_a_checkpoint_is_loaded_and_saved(prefix, tmp_path):
    sym, args, states = mx.model.load_checkpoint(prefix, 0)
    assert (list(args), list(states)) == (ARGUMENTS[1:-1], sym.list_auxiliary_states())
    mx.model.save_checkpoint(tmp_path / "other", 12, sym, args, states)
    saved, original = (list_format.read(tmp_path / name) for name in ("other-0012.params", "net-0000.params"))
    np.testing.assert_equal(saved, original)
    assert mx.sym.load(tmp_path / "other-symbol.json").tojson() == sym.tojson()


def test_the_tutorials_steps_take_any_shapes(prefix, ctx):
    sym, args, states = mx.model.load_checkpoint(prefix, 0)
    module = mx.mod.Module(symbol=sym, context=[ctx], label_names=None)
    module.bind(for_training=False, data_shapes=[("data", (1, 2, 6, 5))], label_shapes=module._label_shapes)
    module.set_params(args, states, allow_missing=True)
    assert module.output_shapes == [("softmax_output", (1, 3))]
    inputs, outputs = [images(1), images(3, 9, 4), images(1) + 1], []
    for data in inputs:
        module.forward(Batch([mx.nd.array(data)]))
        outputs += module.get_outputs()
        assert module.data_shapes == [("data", data.shape)]
    for output, data in zip(outputs, inputs, strict=True):
        assert output.context == ctx
        assert_close(output, answers(data)["softmax"])


def test_features_come_from_an_inner_output(prefix, ctx):
    sym, args, states = mx.model.load_checkpoint(prefix, 0)
    module = mx.mod.Module(sym.get_internals()["flat_output"], context=ctx, label_names=None)
    module.bind(data_shapes=[mx.io.DataDesc("data", (1, 2, 6, 5))])
    module.set_params(args, states)
    pixels = np.arange(120, dtype=np.uint8).reshape(2, 2, 6, 5)
    batch = mx.io.DataBatch(data=(mx.nd.array(pixels, dtype="uint8"),), provide_data=[("data", pixels.shape)])
    module.forward(batch, is_train=False)
    assert_close(module.get_outputs()[0], answers(pixels)["flat"])
    with pytest.raises(mx.Error, match=r"node 'bn' \(BatchNorm\) would give other results.*is_train=False"):
        module.forward(batch)


def test_only_set_params_changes_the_parameters(prefix):
    module, data = bound(prefix), images(2)
    args, states = module.get_params()
    args["fc_bias"][:] = [1, 2, 3]
    assert_close(module.predict(data), answers(data)["softmax"])
    module.set_params({"fc_bias": args["fc_bias"]}, None, allow_missing=True)
    args["fc_bias"][:] = 0
    assert_close(module.predict(data), answers(data, fc_bias=[1, 2, 3])["softmax"])
    module.save_checkpoint(prefix, 0)
    assert_close(bound(prefix).predict(data), answers(data, fc_bias=[1, 2, 3])["softmax"])
    assert states.keys() == {"bn_moving_mean", "bn_moving_var"}


def test_inputs_in_a_checkpoint_are_still_inputs(tmp_path):
    prefix = small_model.write(tmp_path, parameters=PARAMETERS | {"data": images(2) * 0})
    assert_close(bound(prefix).predict(images(3)), answers(images(3))["softmax"])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_checkpoint_in_float16_is_computed_in_the_dtype_of_the_data(tmp_path, dtype):
    halves = {name: array.astype(np.float16) for name, array in PARAMETERS.items()}
    module = mx.mod.Module.load(small_model.write(tmp_path, parameters=halves), 0)
    module.bind([mx.io.DataDesc("data", (2, 2, 6, 5), dtype)], for_training=False)
    assert module.predict(images(2)).dtype == dtype
    assert_close(module.predict(images(2)), answers(images(2), **halves)["softmax"], 20 * np.finfo(dtype).eps)


def test_init_params_draws_weights_for_a_benchmark(sym):
    module = mx.mod.Module(sym)
    module.bind([("data", (2, 2, 6, 5))], for_training=False)
    assert module.output_shapes == [("softmax_output", (2, 3))]
    module.init_params(mx.init.Constant(0.5))
    args, states = module.get_params()
    drawn = {name: set(array.asnumpy().flat) for name, array in (args | states).items()}
    assert [drawn[name] for name in ("fc_weight", "fc_bias", "bn_gamma", "bn_moving_var")] == [{0.5}, {0}, {1}, {1}]
    assert_close(module.predict(images(2)), np.full((2, 3), 1 / 3))


def test_a_loss_keeps_its_place_among_the_outputs(tmp_path, ctx):
    module = mx.mod.Module.load(
        small_model.write(tmp_path, small_model.WITH_LOSS), 0, label_names=["label"], context=ctx
    )
    module.bind([("data", (2, 2, 6, 5))], [("label", (2, 3))], for_training=False)
    data, expected = mx.nd.array(images(2)), answers(images(2))["fc"]
    module.forward(mx.io.DataBatch([data]))
    assert module.get_outputs()[0].shape == (0,)
    assert_close(module.get_outputs()[1], expected)
    module.forward(mx.io.DataBatch([data], [mx.nd.ones((2, 3))]))
    assert_close(module.get_outputs()[0], expected - 1)


@pytest.mark.parametrize(("batch_size", "pads"), [(2, [0, 0, 1]), (5, [0]), (12, [7])])
def test_predict_leaves_out_the_padding(prefix, ctx, batch_size, pads):
    module, data = bound(prefix, ctx), images(5)
    batches = mx.io.NDArrayIter(data, np.arange(5), batch_size)
    assert batches.provide_data == [("data", (batch_size, 2, 6, 5))]
    assert batches.provide_label == [("softmax_label", (batch_size,))]
    assert [batch.pad for _, _, batch in module.iter_predict(batches)] == pads
    assert_close(module.predict(batches), answers(data)["softmax"])
    ((first,),) = module.predict(batches, num_batch=1, merge_batches=False)
    assert_close(first, answers(data)["softmax"][:batch_size])


def test_an_iterator_shuffles_data_and_labels_alike():
    batches = list(mx.io.NDArrayIter({"b": np.arange(7), "a": -np.arange(7)}, np.arange(7), 3, True, "discard"))
    assert len({label for batch in batches for label in batch.label[0].tolist()}) == 6
    assert all(batch.label[0].tolist() == batch.data[1].tolist() == (-batch.data[0]).tolist() for batch in batches)


def test_feed_forward_predicts_numpys_arrays(prefix, ctx):
    net = mx.model.FeedForward.load(prefix, 0, ctx=ctx, numpy_batch_size=4)
    for data in (images(7), images(1, 3, 8).astype(np.float64)):
        assert_close(net.predict(data), answers(data)["softmax"])
    assert_close(pickle.loads(pickle.dumps(net)).predict(data), answers(data)["softmax"])


def without(name):
    return {key: mx.nd.array(array) for key, array in PARAMETERS.items() if key != name}


def forward_with(prefix, params):
    module = mx.mod.Module(mx.sym.load(f"{prefix}-symbol.json"))
    module.bind([("data", (2, 2, 6, 5))], for_training=False)
    module.set_params(params, {}, allow_missing=True)
    module.predict(images(2))


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda s, p: s.get_internals()["fc_outptu"], ValueError, "did you mean 'fc_output'"),
        (lambda s, p: s["fc_output"], ValueError, "no output 'fc_output'"),
        (lambda s, p: s[1], IndexError, "out of range"),
        (lambda s, p: s + 1, TypeError, "ndrt lacks composing symbols"),
        (lambda s, p: s(data=s), TypeError, "ndrt lacks composing symbols"),
        (lambda s, p: mx.sym.SoftmaxActivation, AttributeError, "ndrt lacks composing symbols"),
        (lambda s, p: mx.sym.Group([s, mx.sym.var("x")]), ValueError, "ndrt lacks composing symbols"),
        (lambda s, p: s.simple_bind, AttributeError, "ndrt lacks executors"),
        (lambda s, p: mx.mod.Module(s).fit, AttributeError, "ndrt lacks training through Module"),
        (lambda s, p: mx.mod.Module(s, ["image"]), ValueError, r"no input 'image'.*\['data', 'softmax_label'\]"),
        (lambda s, p: mx.mod.Module(s).bind([("x", (1,))]), ValueError, r"are \['data'\], but the shapes are of"),
        (lambda s, p: mx.mod.Module(s).forward(Batch([])), RuntimeError, "bind first"),
        (lambda s, p: mx.mod.Module(s).set_params(without("fc_bias"), {}), KeyError, "lack.*fc_bias"),
        (lambda s, p: forward_with(p, without("fc_bias")), mx.Error, "fc_bias"),
        (lambda s, p: forward_with(p, without("") | {"fc_bias": mx.nd.ones(5)}), ValueError, "'fc'"),
        (lambda s, p: bound(p).get_outputs(), RuntimeError, "forward first"),
        (lambda s, p: bound(p).forward(Batch(mx.nd.ones((1, 2, 6, 5)))), ValueError, "`data` is a list"),
        (lambda s, p: bound(p).predict(mx.nd.ones((1, 3, 6, 5))), ValueError, "'conv'"),
        (lambda s, p: mx.model.load_checkpoint(p, 1), FileNotFoundError, "net-0001.params"),
        (lambda s, p: mx.io.NDArrayIter(images(2), np.arange(3)), ValueError, "of one length"),
    ],
)
def test_a_mistake_is_explained(sym, prefix, mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake(sym, prefix)


def test_several_contexts_are_refused(sym, gpu):
    with pytest.raises(ValueError, match="ndrt lacks splitting a batch"):
        mx.mod.Module(sym, context=[mx.cpu(), mx.gpu()])


@pytest.mark.parametrize("name", ["cnocr_densenet_gru", "mtcnn_det1", "old_residual"])
def test_real_models_give_all_of_mxnets_outputs(data, ctx, name):
    saved = mx.nd.load(data / "models" / name / "io.npz")
    labels = [saved["in:label"][:]] if "in:label" in saved else []
    module = mx.mod.Module.load(data / "models" / name / "model", 0, label_names=["label"], context=ctx)
    module.bind([("data", saved["in:data"].shape)], [("label", label.shape) for label in labels], for_training=False)
    module.forward(mx.io.DataBatch([saved["in:data"]], labels))
    assert len(module.get_outputs()) == sum(key.startswith("out:") for key in saved)
    for i, output in enumerate(module.get_outputs()):
        assert_close(output, saved[f"out:{i}"].asnumpy(), 1e-4)
