"""What MXNet's scripts import and rely on in passing."""

import gzip
import os
import pickle
import struct
import sys
import threading

import numpy as np
import pytest

import ndrt as mx
from ndrt import gluon, init, nd, test_utils


@pytest.mark.parametrize(
    ("statement", "use", "feature"),
    [
        ("from ndrt.gluon.model_zoo import vision", "vision.resnet18_v1()", "the model zoo"),
        ("from ndrt.gluon.model_zoo.vision import get_model", "get_model('vgg11')", "the model zoo"),
        ("import ndrt.gluon.model_zoo.vision as models", "models.alexnet", "the model zoo"),
        ("from ndrt.contrib import text", "text.vocab.Vocabulary", "contributed modules"),
        ("import ndrt.contrib.amp", "ndrt.contrib.amp.init()", "contributed modules"),
        ("from ndrt import kv", "kv.create('local')", "key-value stores"),
        ("from ndrt import np, npx", "npx.set_np()", "NumPy interface"),
        ("import ndrt.numpy as xp", "xp.pi", "NumPy interface"),
        ("import ndrt.ndarray.sparse as sparse", "sparse.csr_matrix([])", "sparse arrays"),
        ("from ndrt.nd.sparse import CSRNDArray", "class Mine(CSRNDArray): pass", "sparse arrays"),
        ("from ndrt.test_utils import check_consistency", "check_consistency()", "this helper"),
        ("from ndrt.test_utils import use_np\n@use_np\ndef f(): pass", "f()", "NumPy interface"),
        ("import ndrt", "ndrt.nd.ones(1).tostype('csr')", "sparse arrays"),
        ("import ndrt", "ndrt.nd.zeros(1, stype='csr')", "sparse arrays"),
        ("import ndrt", "ndrt.autograd.get_symbol", "symbols of recorded ops"),
        ("import ndrt", "ndrt.nd.ones(1).as_np_ndarray()", "NumPy interface"),
    ],
)
def test_importing_what_ndrt_lacks_succeeds_and_using_it_says_so(statement, use, feature):
    names = {}
    exec(statement, names)
    with pytest.raises((AttributeError, mx.Error), match=f"ndrt lacks .*{feature}"):
        exec(use, names)


@pytest.mark.parametrize(
    "statement", ["import ndrt.glun", "from ndrt.gluon.nn import Dence", "from ndrt.nd import sun"]
)
def test_a_name_that_mxnet_lacks_too_is_not_imported(statement):
    with pytest.raises(ImportError):
        exec(statement)


def test_mxnets_paths_lead_to_our_modules(run):
    script = """
from ndrt.ndarray.ndarray import NDArray
from ndrt.ndarray.random import uniform
from ndrt.gluon.nn.basic_layers import Dense
from ndrt.gluon.rnn.rnn_layer import LSTM
from ndrt.symbol.symbol import load_json
from ndrt.contrib import nd as contrib
import ndrt.symbol.contrib
import ndrt as mx
assert (load_json, contrib) == (mx.sym.load_json, mx.nd.contrib)
assert (NDArray, uniform, Dense, LSTM) == (mx.NDArray, mx.rnd.uniform, mx.gluon.nn.Dense, mx.gluon.rnn.LSTM)
assert mx.base.MXNetError is mx.Error and list(mx.test_utils.list_gpus()) == list(range(mx.num_gpus()))
assert mx.nd.__name__ == "ndrt.nd" and not mx.util.is_np_array()
"""
    run(sys.executable, "-c", script)


def test_a_result_without_axes_is_read_by_index_0(ctx):
    x = nd.array([1, 2], ctx)
    x.attach_grad()
    with mx.autograd.record():
        total = (x * x).sum()[0]
    total.backward()
    values = total.asnumpy()
    assert (total.shape, values.shape, values[0], values[()], x.grad.tolist()) == ((), (), 5, 5, [2, 4])
    assert (repr(values), f"{values:.1f}", type(values + 1)) == ("array(5., dtype=float32)", "5.0", np.float32)
    assert type(pickle.loads(pickle.dumps(values))) is np.ndarray
    assert values.reshape(1, 1)[0].tolist() == (values + np.zeros(1)).tolist() == [5]
    for array in (total, values):
        with pytest.raises(IndexError):
            array[1]


def test_a_total_without_axes_takes_in_an_array_of_one_element(ctx):
    total = alias = nd.ones(2, ctx).sum()
    total += nd.array([3], ctx)
    assert (alias.shape, alias.item()) == ((), 5)
    with pytest.raises(ValueError, match="shape"):
        total += nd.ones(2, ctx)


def test_mxnets_other_names_for_things():
    assert (nd.ndarray.NDArray, gluon.nn.basic_layers.Dense) == (mx.NDArray, gluon.nn.Dense)
    assert mx.error.MXNetError is mx.Error
    layer, function = gluon.nn.Dense(1, prefix="a_"), mx.autograd.Function()
    assert layer.params._params["a_bias"] is layer.bias
    function.saved_tensors = [1, 2]
    assert function.saved_tensors == (1, 2)


def test_methods_take_inplace():
    x = nd.zeros((2, 1, 3))
    for view in (x.flatten(inplace=True), x.squeeze(1, inplace=True), x.expand_dims(0, inplace=True)):
        view += 1
    assert x.tolist() == [[[3] * 3]] * 2


class Scaled(init.Initializer):
    def __init__(self, scale):
        super().__init__()
        self.scale = scale


def test_initializers_compare_by_class_and_arguments():
    def make():
        return [
            init.Zero(),
            init.One(),
            init.Xavier(),
            init.Xavier(magnitude=2),
            init.Constant(1),
            init.Constant(np.arange(2)),
            init.Constant(nd.array([0, 2])),
            init.Mixed([".*"], [init.Zero()]),
            init.Mixed([".*"], [init.One()]),
            init.Load({"w": nd.ones(2)}),
            init.Load({"w": nd.zeros(2)}),
            Scaled(1),
            Scaled(2),
        ]

    assert [[a == b for b in make()] for a in make()] == np.eye(13, dtype=bool).tolist()
    assert len({*make(), *make()}) == 13
    assert init.create("xavier") == init.create(init.Xavier().dumps()) != "xavier"


def test_a_name_manager_numbers_blocks_afresh():
    gluon.nn.Dense(1)
    with mx.name.NameManager():
        first = gluon.nn.Dense(1)
        with mx.name.Prefix("a_"):
            inner = gluon.nn.Dense(1)
        second = gluon.nn.Dense(1)
    assert [block.weight.name for block in (first, inner, second)] == [
        "dense0_weight",
        "a_dense0_weight",
        "dense1_weight",
    ]


def test_a_bulk_restores_the_size():
    with mx.engine.bulk(8):
        assert mx.engine.set_bulk_size(4) == 8
    assert mx.engine.set_bulk_size(0) == 0


def test_a_parameter_shows_its_arrays_as_mxnets_does():
    weight = gluon.Parameter("weight", shape=(0,), allow_deferred_init=True)
    weight.initialize()
    assert (weight._data, weight._grad, weight.var().name) == (None, None, "weight")
    with pytest.raises(gluon.DeferredInitializationError):
        weight._finish_deferred_init()
    weight.shape = (2,)
    weight._finish_deferred_init()
    assert (weight._data[0].shape, weight._grad[0].tolist()) == ((2,), [0, 0])
    weight.grad_req = "null"
    assert weight._grad is None


def test_a_computed_array_can_stand_in_for_a_parameters(ctx):
    net, mean = gluon.nn.Dense(1, use_bias=False, in_units=2), nd.array([[1, 2]], ctx)
    net.initialize(ctx=ctx)
    mean.attach_grad()
    with mx.autograd.record():
        net.weight._data[0] = mean * 3
        output = net(nd.array([[1, 10]], ctx))
    output.backward(retain_graph=True)
    assert (output.item(), mean.grad.tolist()) == (63, [[3, 30]])
    with pytest.raises(mx.Error, match="was replaced"):
        gluon.Trainer(net.collect_params(), "sgd").step(1)
    with pytest.raises(ValueError, match="its shape, dtype and context"):
        net.weight._data[0] = mean.T


def test_an_initializer_needs_no_name():
    x = nd.zeros(2)
    for initializer, expected in [(init.One(), 1), (init.Constant(2), 2)]:
        initializer._init_weight(None, x)
        assert x.tolist() == [expected] * 2


def test_load_frombuffer_never_takes_its_bytes_for_a_path(tmp_path):
    path = tmp_path / "x.params"
    nd.save(path, {"x": nd.ones(2)})
    assert nd.load_frombuffer(path.read_bytes())["x"].tolist() == [1, 1]
    for damaged in (path.read_bytes()[:-10], bytes(path)):
        with pytest.raises(mx.error.FormatError):
            nd.load_frombuffer(damaged)


def test_the_checks_tolerances_suit_the_dtype(ctx):
    x = nd.array([1, 2], ctx)
    test_utils.assert_almost_equal(x, np.array([1.0005, 2]))
    assert not test_utils.almost_equal(x.astype("float64"), np.array([1.0005, 2]))
    assert (test_utils.same(x, [1, 2]), test_utils.same(x, [[1, 2]])) == (True, False)
    for other, options in [(x + 0.01, {}), (x * np.nan, {}), (x[None], {"use_broadcast": False})]:
        with pytest.raises(AssertionError):
            test_utils.assert_almost_equal(x, other, **options)
    test_utils.assert_exception(x.reshape, mx.base.MXNetError, 3)
    with pytest.raises(AssertionError):
        test_utils.assert_exception(x.reshape, mx.base.MXNetError, 2)


def test_the_helpers_for_tests():
    values = test_utils.random_arrays(test_utils.rand_shape_3d())
    reduced = test_utils.np_reduce(values, (0, -1), True, np.max)
    np.testing.assert_array_equal(reduced, values.max((0, 2), keepdims=True), strict=True)
    assert test_utils.rand_ndarray((2, 3), dtype="float64").dtype == np.float64
    with test_utils.environment("NDRT_HABIT", "1"):
        assert os.environ["NDRT_HABIT"] == "1"
    assert "NDRT_HABIT" not in os.environ
    seen = []

    def set_default():
        test_utils.set_default_context(mx.cpu(3))
        seen.append(nd.ones(1).context)

    thread = threading.Thread(target=set_default)
    thread.start()
    thread.join()
    assert (seen, test_utils.default_context()) == ([mx.cpu(3)], mx.cpu())


def test_get_mnist_reads_the_files_in_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for stem, count in (("train", 3), ("t10k", 2)):
        labels = struct.pack(">2I", 2049, count) + bytes(range(count))
        images = struct.pack(">4I", 2051, count, 28, 28) + b"\x33" * 784 * count
        (tmp_path / f"{stem}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
        (tmp_path / f"{stem}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
    mnist = test_utils.get_mnist()
    assert (mnist["train_label"].tolist(), mnist["test_data"].shape) == ([0, 1, 2], (2, 1, 28, 28))
    np.testing.assert_allclose(mnist["train_data"], 0.2)


def test_a_trainer_starts_again_with_another_optimizer():
    weight = gluon.Parameter("weight", shape=(1,), init="zeros")
    weight.initialize()
    trainer = gluon.Trainer(iter([weight]), "sgd", {"learning_rate": 1, "momentum": 0.5})
    for _ in range(2):
        with mx.autograd.record():
            (weight.data() * 1).backward()
        trainer.step(1)
        trainer._init_optimizer("sgd", {"learning_rate": 4, "momentum": 0.5})
    assert weight.data().item() == -5


def test_default_ctx_is_the_current_context():
    seen = []

    def choose():
        with mx.cpu(2):
            seen.append(mx.Context.default_ctx)
        mx.Context.default_ctx = mx.cpu(1)
        seen.extend([mx.Context.default_ctx, nd.ones(1).context])

    thread = threading.Thread(target=choose)
    thread.start()
    thread.join()
    assert [*seen, mx.Context.default_ctx] == [mx.cpu(2), mx.cpu(1), mx.cpu(1), mx.cpu(0)]


def test_a_sparse_gradient_is_only_a_hint(ctx):
    table = gluon.nn.Embedding(3, 1, weight_initializer="zeros", sparse_grad=True)
    other = gluon.Parameter("other", shape=(3, 1), init="zeros", grad_stype="row_sparse")
    parameters = [table.weight, other]
    for parameter in parameters:
        parameter.initialize(ctx=ctx)
    trainer = gluon.Trainer(parameters, "sgd", {"learning_rate": 1, "momentum": 0.5})
    for row in (0, 1):
        rows = nd.array([row], ctx)
        with mx.autograd.record():
            loss = table(rows) + nd.Embedding(rows, other.data(), sparse_grad=True)
        loss.backward()
        trainer.step(1)
    for parameter in parameters:
        assert parameter.grad().tolist() == [[0], [1], [0]]
        assert parameter.data().tolist() == [[-1.5], [-1], [0]]
    for kind, options in [(ValueError, {"stype": "row_sparse"}), (AssertionError, {"grad_stype": "dense"})]:
        with pytest.raises(kind, match="no sparse arrays"):
            gluon.Parameter("other", **options)


def test_shapes_are_deferred_and_may_be_empty_in_np_shape():
    with mx.np_shape(True):
        dense = gluon.nn.Dense(3)
        dense.initialize()
        assert dense(nd.zeros((2, 5)))[:0].shape == (0, 3)


def test_a_sync_batch_norm_trains_on_one_device_and_infers_on_any(ctx):
    alone, shared = (gluon.contrib.nn.SyncBatchNorm(1, count, 0.5, epsilon=3) for count in (1, 2))
    x = nd.array([[2], [4]], ctx)
    for block in (alone, shared):
        block.initialize(ctx=ctx)
    with mx.autograd.record():
        test_utils.assert_almost_equal(alone(x), np.array([[-0.5], [0.5]], "float32"))
        with pytest.raises(NotImplementedError, match="lacks statistics across devices"):
            shared(x)
    assert alone.running_mean.data().tolist() == [1.5]
    test_utils.assert_almost_equal(shared(x), x / 2)
