"""What an exported file holds, what is refused, and the command."""

import json
import os
import sys

import numpy as np
import onnx
import pytest
from onnx_tools import assert_same, session, weight

import ndrt as mx
from ndrt import gluon, nd

REAL_MODELS = ["cifar_resnet20_v2", "cnocr_densenet_gru", "mobileface_v1", "mtcnn_det1", "mtcnn_det3", "old_residual"]
IMAGES = {"data": ("N", 3, "H", "W")}


def write_symbol(folder, nodes, heads, parameters):
    """A node is its name, op, inputs and attributes. An input that no node makes is a variable."""
    listed, places = [], {}

    def entry(name):
        if name not in places:
            places[name] = len(listed)
            listed.append({"op": "null", "name": name, "inputs": []})
        return [places[name], 0, 0]

    for name, op, inputs, attrs in nodes:
        entries = [entry(each) for each in inputs.split()]
        places[name] = len(listed)
        listed.append({"op": op, "name": name, "inputs": entries, "attrs": {k: str(v) for k, v in attrs.items()}})
    paths = folder / "net-symbol.json", folder / "net-0000.params"
    paths[0].write_text(json.dumps({"nodes": listed, "heads": [entry(name) for name in heads]}))
    nd.save(paths[1], {f"arg:{name}": array for name, array in parameters.items()})
    return paths


@pytest.fixture
def files(tmp_path):
    nodes = [
        ("conv", "Convolution", "data w", {"kernel": (3, 3), "num_filter": 16, "no_bias": True}),
        ("bn", "BatchNorm", "conv gamma beta mean var", {}),
        ("relu", "Activation", "bn", {"act_type": "relu"}),
        ("pool", "Pooling", "relu", {"kernel": (3, 3), "stride": (2, 2), "pooling_convention": "full"}),
        ("six", "clip", "pool", {"a_min": 0, "a_max": 6}),
        ("average", "Pooling", "six", {"global_pool": True, "pool_type": "avg"}),
        ("fc", "FullyConnected", "average fc_w fc_b", {"num_hidden": 5}),
        ("prob", "SoftmaxOutput", "fc prob_label", {}),
    ]
    parameters = {name: abs(weight(16)) + i for i, name in enumerate(["gamma", "beta", "mean", "var"])}
    parameters |= {"w": weight(16, 3, 3, 3), "fc_w": weight(5, 16), "fc_b": weight(5)}
    return write_symbol(tmp_path, nodes, ["prob", "pool"], parameters)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def assert_runs_as(path, model, shape=(2, 3, 10, 13), tolerance=1e-5):
    images = np.random.default_rng(0).normal(size=shape).astype("float32")
    assert_same(session(path).run(None, {"data": images}), model(images), tolerance)


def declared(ports):
    return {port.name: [x.dim_param or x.dim_value or None for x in port.type.tensor_type.shape.dim] for port in ports}


def test_the_file_has_plain_ops_and_the_models_names(files, path, ctx):
    model = mx.Model.load(*files, ctx)
    mx.onnx.export(model, path, IMAGES)
    onnx.checker.check_model(path, full_check=True)
    graph = onnx.load(path).graph
    assert " ".join(node.op_type for node in graph.node) == (
        "Conv BatchNormalization Relu MaxPool Clip GlobalAveragePool Flatten Gemm Softmax"
    )
    assert declared(graph.input) == {"data": ["N", 3, "H", "W"]}
    assert declared(graph.output) == {"prob_output": ["N", 5], "pool_output": ["N", 16, None, None]}
    assert {"w", "beta", "mean", "var", "fc_w", "fc_b"} <= {tensor.name for tensor in graph.initializer}
    assert [node.name for node in graph.node[:3]] == ["conv", "bn", "relu"]
    for shape in ((1, 3, 5, 5), (3, 3, 10, 13)):
        assert_runs_as(path, model, shape)
    first = path.read_bytes()
    mx.onnx.export(model, path, IMAGES)
    assert path.read_bytes() == first


def test_a_float16_model_keeps_float32_at_its_ends(files, path):
    mx.onnx.export(mx.Model.load(*files, dtype="float16"), path, IMAGES)
    assert {x.name: x.data_type for x in onnx.load(path).graph.initializer}["w"] == onnx.TensorProto.FLOAT16
    assert " ".join(node.op_type for node in onnx.load(path).graph.node) == (
        "Cast Conv BatchNormalization Relu MaxPool Cast Clip GlobalAveragePool Flatten Gemm Cast Softmax"
    )
    assert_runs_as(path, mx.Model.load(*files), tolerance=2e-2)


def test_a_traced_model_and_its_block(path):
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Embedding(9, 4), gluon.rnn.GRU(3), gluon.nn.Dropout(0.5), gluon.nn.Dense(2, flatten=False))
    net.initialize()
    tokens = np.random.default_rng(0).integers(0, 9, (5, 3)).astype("int32")
    model = mx.Model.trace(net, tokens=nd.zeros((2, 1), dtype="int32"))
    for exported, dtypes in ((net, {"tokens": "int32"}), (model, None)):
        with mx.autograd.record():
            mx.onnx.export(exported, path, {"tokens": ("T", "N")}, dtypes=dtypes)
        assert_same(session(path).run(None, {"tokens": tokens}), net(nd.from_numpy(tokens)))
        assert net[3].bias.name in {tensor.name for tensor in onnx.load(path).graph.initializer}


def test_states_that_a_file_leaves_open_follow_the_batch(tmp_path, path):
    nodes = [
        ("state", "_zeros", "", {"shape": (1, 0, 2)}),
        ("rnn", "RNN", "data flat state", {"mode": "gru", "state_size": 2, "num_layers": 1}),
        ("shape", "shape_array", "rnn", {}),
        ("scaled", "_contrib_div_sqrt_dim", "rnn", {}),
    ]
    model = mx.Model.load(*write_symbol(tmp_path, nodes, ["scaled", "shape"], {"flat": weight(42)}))
    mx.onnx.export(model, path, {"data": ("T", "N", 3)})
    for shape in ((1, 1, 3), (7, 5, 3)):
        assert_runs_as(path, model, shape)


def test_sizes_that_must_be_multiples_are_found(path):
    def function(x):
        return x + nd.upsampling(nd.pooling(x, (7, 7), stride=(7, 7)), scale=7, sample_type="nearest")

    mx.onnx.export(function, path, IMAGES)
    assert_runs_as(path, lambda x: function(nd.array(x)), (2, 3, 14, 35))


@pytest.mark.parametrize("size", [3, 50, 2000])
def test_an_extent_that_stops_or_starts_growing_is_variable(path, size):
    def function(x):
        return [x[:10].var(0), x[1000:].reshape((0, 2, 1))]

    mx.onnx.export(function, path, {"data": ("N", 2)})
    assert [shape[0] for shape in declared(onnx.load(path).graph.output).values()] == [2, None]
    assert_runs_as(path, lambda x: function(nd.array(x)), (size, 2))


@pytest.mark.parametrize("step", [1, 32])
def test_an_extent_that_grows_only_near_the_largest_size_is_variable(path, step):
    table = nd.arange(1000 * step)

    def function(x):
        x.reshape((-1, step))
        return nd.slice_like(table, (x + nd.slice_like(table, x))[999 * step :])

    mx.onnx.export(function, path, {"data": ("N",)})
    for size in (step, 1000 * step):
        assert_runs_as(path, lambda x: function(nd.array(x)), (size,))


def write_through_a_view(x):
    y = x * 2
    y[0] = 1
    return y


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.reshape((8, 4)), r"N cannot vary, so give 8 .* N=9: reshape"),
        (lambda x: x.reshape((0, 3)), "fails at every size .* N=64: reshape"),
        (lambda x: x if len(x) < 100 else -x, r"node 0 \(negative\) has another op"),
        (lambda x: nd.add_n(*(x[i] for i in range(len(x)))), r"node 64 \(add_n\)"),
        (lambda x: x.squeeze(), r"node 0 \(squeeze\) .* other axes with N=1"),
        (lambda x: x / len(x) ** 0.5, r"node 0 \(divide\): an operand depends on a variable extent"),
        (lambda x: x[: min(len(x) - 1, 70)], r"node 0 \(subscript\): its 'indices' depends"),
        (lambda x: x.softmax(temperature=len(x)), r"node 0 \(softmax\): its 'temperature' depends"),
        (lambda x: x + nd.array(np.ones(x.shape)), r"fills an array of shape \(64, 4\) anew"),
        (write_through_a_view, "writes to part of an array"),
        (lambda x: x.astype("bfloat16"), "bfloat16"),
        (lambda x: [], "no outputs"),
    ],
)
def test_what_one_file_cannot_serve_is_refused(path, function, message):
    path.write_text("old")
    with pytest.raises(mx.Error, match=message):
        mx.onnx.export(function, path, {"data": ("N", 4)})
    assert path.read_text() == "old"


def test_a_size_that_a_layer_fixes_is_refused_with_its_node(tmp_path, path):
    nodes = [("fc1", "FullyConnected", "data w", {"num_hidden": 2, "no_bias": True})]
    model = mx.Model.load(*write_symbol(tmp_path, nodes, ["fc1"], {"w": weight(2, 30)}))
    with pytest.raises(ValueError, match=r"W cannot vary, so give 10 in its place.*node 'fc1'"):
        mx.onnx.export(model, path, {"data": ("N", 3, "W")})


def test_a_refusal_has_the_name_of_a_symbols_node(tmp_path, path):
    nodes = [("best", "_contrib_box_nms", "data", {"overlap_thresh": -1}), ("all", "squeeze", "data", {})]
    files = write_symbol(tmp_path, nodes, ["best", "all"], {"w": weight(1)})
    for shape, message in (((2, 5, 6), r"node 'best' \(box_nms\)"), (("N", 5, 6), r"node 'all' \(squeeze\)")):
        with pytest.raises(ValueError, match=message):
            mx.onnx.export(mx.Model.load(*files), path, {"data": shape})


def test_one_error_lists_all_that_the_outputs_need_and_onnx_lacks(path):
    def function(x):
        labels = nd.ones_like(x[0, :, :1])
        nd.ctc_align(x, labels)
        return nd.ctc_loss(x, labels) + nd.box_nms(x, overlap_thresh=-1).sum()

    with pytest.raises(ValueError, match=r"cannot be written as ONNX:\n.*ctc_loss.*\n.*box_nms.*negative$") as caught:
        mx.onnx.export(function, path, {"data": (5, "N", 6)})
    assert "ctc_align" not in str(caught.value)
    assert not path.exists()


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({}, r"no shape for \['data'\]"),
        ({**IMAGES, "label": (1,)}, r"\['label'\] are not among the inputs"),
        ({"data": (None, 3, 8, 8)}, "has the extent None"),
        ({"data": (-1, 3, 8, 8)}, "has the extent -1"),
        ((1, 3, 8, 8), "shapes by name"),
        ({"data": (1, 4, 8, 8)}, "node 'conv'"),
        ({"data": ("N", 4, 8, 8)}, "node 'conv'"),
    ],
)
def test_bad_shapes(files, path, shapes, message):
    with pytest.raises(mx.Error, match=message):
        mx.onnx.export(mx.Model.load(*files), path, shapes)


def test_outputs_that_share_a_name_or_are_inputs(tmp_path, path):
    model = mx.Model.load(
        *write_symbol(tmp_path, [("é/x", "relu", "data", {})], ["é/x", "é/x", "data"], {"w": weight(1)})
    )
    mx.onnx.export(model, path, {"data": ["N"]})
    assert [port.name for port in session(path).get_outputs()] == ["é/x_output", "é/x_output_1", "data"]
    assert_runs_as(path, model, (3,))


def test_large_weights_go_beside_the_file(files, path, monkeypatch):
    monkeypatch.setattr("ndrt.onnx._file.MOST_BYTES_INSIDE", 1000)
    model = mx.Model.load(*files)
    mx.onnx.export(model, path, IMAGES)
    assert path.with_name("model.onnx.data").read_bytes() == model.parameters["w"].asnumpy().tobytes()
    assert_runs_as(path, model)


@pytest.mark.parametrize("most_bytes", [1000, 10**9])
def test_a_failed_write_leaves_the_old_files(files, path, monkeypatch, most_bytes):
    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("ndrt.onnx._file.MOST_BYTES_INSIDE", most_bytes)
    monkeypatch.setattr(os, "fsync", fail)
    for old in (path, path.with_name("model.onnx.data")):
        old.write_text("old")
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    with pytest.raises(mx.error.OSError, match=r"model\.onnx: No space"):
        mx.onnx.export(mx.Model.load(*files), path, IMAGES)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_a_link_and_a_mode_stay(path):
    path.write_text("old")
    path.chmod(0o640)
    link = path.with_name("link.onnx")
    link.symlink_to(path.name)
    mx.onnx.export(nd.relu, link, {"data": (2,)})
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o640
    onnx.checker.check_model(path)
    with pytest.raises(FileNotFoundError, match="cannot write"):
        mx.onnx.export(nd.relu, path.parent / "none" / "model.onnx", {"data": (2,)})


def test_onnx_is_needed_only_to_export(run):
    script = """
import sys, ndrt
ndrt.onnx.export
assert "onnx" not in sys.modules
sys.modules["onnx"] = None
ndrt.onnx.export(ndrt.nd.relu, "never.onnx", {"x": [1]})
"""
    assert "pip install 'ndrt[onnx]'" in run(sys.executable, "-c", script, status=1).stderr


def test_the_command(files, path, run):
    command = [sys.executable, "-m", "ndrt.onnx", *files, path]
    run(*command, "--shape", "data=(N, 3, 10, W)", "--output", "fc_output", "--output", "relu_output")
    assert_runs_as(path, mx.Model.load(*files, outputs=["fc_output", "relu_output"]))
    assert run(*command, status=1).stderr.startswith("ndrt.onnx: export: there is no shape for ['data']")
    assert "expected numbers and names" in run(*command, "--shape", "data=-1,3", status=2).stderr
    link = path.with_name("link")
    link.symlink_to(files[1])
    for target in (*files, link):
        before = target.read_bytes()
        assert "would replace" in run(*command[:-1], target, "--shape", "data=1,3,10,10", status=2).stderr
        assert target.read_bytes() == before


def test_integer_inputs_keep_their_arithmetic(tmp_path, path):
    nodes = [
        ("hash", "_mod_scalar", "data", {"scalar": 97}),
        ("half", "_div_scalar", "hash", {"scalar": 2}),
        ("embed", "Embedding", "half table", {"input_dim": 97, "output_dim": 2}),
    ]
    table, ids = weight(97, 2), np.int64([432712981, 2**31 - 1])
    model = mx.Model.load(*write_symbol(tmp_path, nodes, ["embed"], {"table": table}))
    mx.onnx.export(model, path, {"data": ["N"]}, dtypes={"data": "int64"})
    np.testing.assert_array_equal(session(path).run(None, {"data": ids})[0], table.asnumpy()[ids % 97 // 2])


def test_a_height_and_a_width_that_cannot_be_equal(tmp_path, path):
    attrs = {"kernel": (1, 1), "stride": (2, 2), "pad": (0, 3), "num_filter": 1, "no_bias": True}
    nodes = [("conv", "Convolution", "data w", attrs), ("blocks", "space_to_depth", "conv", {"block_size": 2})]
    model = mx.Model.load(*write_symbol(tmp_path, nodes, ["blocks"], {"w": weight(1, 3, 1, 1)}))
    mx.onnx.export(model, path, IMAGES)
    for x in (weight(1, 3, 11, 9), weight(2, 3, 15, 10)):
        assert_same(session(path).run(None, {"data": x.asnumpy()}), model(x))


@pytest.mark.parametrize("name", REAL_MODELS)
def test_real_models_give_mxnets_outputs(data, path, name):
    folder = data / "models" / name
    stored = np.load(folder / "io.npz")
    model = mx.Model.load(folder / "model-symbol.json", folder / "model-0000.params")
    inputs = {name: stored[f"in:{name}"] for name in model.input_names}
    mx.onnx.export(model, path, {name: ("N", *x.shape[1:]) for name, x in inputs.items()})
    runtime = session(path)
    for i, found in enumerate(runtime.run(None, inputs)):
        expected = stored[f"out:{i}"]
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 * np.abs(expected).max())
    others = {name: np.stack([x[0], x[-1] / 2, x[0, :, ::-1]]) for name, x in inputs.items()}
    for found, expected in zip(runtime.run(None, others), model(**others), strict=True):
        np.testing.assert_allclose(found, expected.asnumpy(), rtol=0, atol=1e-4 * abs(expected).max().item())


def test_a_convolution_without_a_bias_has_two_inputs(files, tmp_path):
    mx.onnx.export(mx.Model.load(*files, ctx=mx.cpu()), tmp_path / "net.onnx", {"data": (1, 3, 9, 9)})
    assert [len(node.input) for node in onnx.load(tmp_path / "net.onnx").graph.node if node.op_type == "Conv"] == [2]
