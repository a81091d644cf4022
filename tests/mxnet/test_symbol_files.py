"""Symbol files as they are found: every spelling, training graphs, damage and limits."""

import json
import sys

import numpy as np
import pytest
from graphs import Builder
from test_graphs import on

import ndrt
from ndrt import autograd, nd
from ndrt._core import Symbol


def small_net():
    """data, weight, conv, gamma, beta, two states, bn, label, softmax."""
    net, random = Builder(), np.random.RandomState(0)
    data = net.add_variable(random.standard_normal((2, 1, 4, 4)), name="data")
    weight = net.add_variable(random.standard_normal((2, 1, 3, 3)), name="conv_weight")
    x = net.Convolution(data, weight, name="conv", kernel=(3, 3), num_filter=2, no_bias=True, pad=(1, 1))
    parts = ["gamma", "beta", "moving_mean", "moving_var"]
    x = net.BatchNorm(x, *(net.add_variable(random.uniform(1, 2, 2), name=f"bn_{part}") for part in parts), name="bn")
    head = net.SoftmaxOutput(x, net.add_variable(name="softmax_label"), name="softmax", multi_output=True)
    return json.loads(net.to_json(head)), on(ndrt.cpu(), net.arrays)


def oldest(file):
    del file["attrs"]
    file["nodes"][7]["inputs"][3:] = []
    for node in file["nodes"]:
        node.update(param=node.pop("attrs"), attr={"ctx_group": "stage1", "lr_mult": "2"}, backward_source_id=-1)
        node["inputs"] = [entry[:2] for entry in node["inputs"]]
    file["heads"] = [[9, 0]]


def with_attr(file):
    for node in file["nodes"]:
        node["attr"] = node.pop("attrs")
    file["nodes"][1]["attr"] = file["nodes"][2]["attr"] | {"__shape__": "(2, 0, 3, 3)"}


def backwards(file):
    file["nodes"].reverse()
    for entry in file["heads"] + [entry for node in file["nodes"] for entry in node["inputs"]]:
        entry[0] = 9 - entry[0]


def spelled(**attrs):
    return lambda file: file["nodes"][2]["attrs"].update(attrs)


@pytest.mark.parametrize(
    "change",
    [
        oldest,
        with_attr,
        backwards,
        spelled(kernel="(3,3)", pad="[1,1]", no_bias="1", stride="()", layout="None", num_filter=2),
        spelled(kernel="(3L, 3L)", pad=" (1, 1,)", no_bias="TRUE", workspace="9", cudnn_tune="off", __mood__="x"),
        lambda file: file["nodes"].append({"op": "Unheard", "name": "conv", "inputs": [[2, 0, 0]]}),
        lambda file: file.update(node_row_ptr=[0], notes={"by": [1.5, None]}),
    ],
)
def test_every_spelling_reads_the_same(change):
    file, arrays = small_net()
    (expected,) = Symbol.parse(json.dumps(file)).evaluate(arrays)
    change(file)
    for symbol in [Symbol.parse(json.dumps(file)), Symbol.parse(Symbol.parse(json.dumps(file)).to_json())]:
        assert symbol.list_arguments() == ["data", "conv_weight", "bn_gamma", "bn_beta", "softmax_label"]
        assert symbol.list_auxiliary_states() == ["bn_moving_mean", "bn_moving_var"]
        assert (symbol.evaluate(arrays)[0] == expected).all()


def test_a_file_from_windows_and_its_names(tmp_path):
    file, _ = small_net()
    file["nodes"][9]["name"] = name = 'größe "1"\\\t'
    text = json.dumps(file, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "a.json").write_bytes(text.encode("utf-8-sig") + b"\0")
    Symbol.load(tmp_path / "a.json").save(tmp_path / "b.json")
    assert Symbol.load(tmp_path / "b.json").list_outputs() == [f"{name}_output"]


def test_before_version_0_9_5_an_argmax_of_axis_minus_1_covers_all():
    net = Builder()
    text = net.to_json(net.argmax(net.add_variable([[1, 2], [4, 3]]), axis=-1))
    for version, expected in [("904", [2]), ("905", [1, 0])]:
        symbol = Symbol.parse(text.replace("10500", version))
        assert symbol.evaluate(on(ndrt.cpu(), net.arrays))[0].asnumpy().tolist() == expected


def test_outputs_are_chosen_by_name_or_place():
    file, arrays = small_net()
    symbol = Symbol.parse(json.dumps(file))
    assert symbol.internals().list_outputs()[:3] == ["data", "conv_weight", "conv_output"]
    conv = symbol.select(["conv_output"])
    assert conv.list_arguments() == ["data", "conv_weight"]
    both = Symbol.group([conv, symbol.select_heads([(7, 0)])])
    assert (len(both.nodes), both.list_outputs()) == (8, ["conv_output", "bn_output"])
    assert len(both.evaluate(arrays)) == 2
    for wrong in ["conv", "conv_outptu"]:
        with pytest.raises(KeyError, match="did you mean 'conv_output'"):
            symbol.select([wrong])
    with pytest.raises(IndexError, match="no output 1 of a node 7"):
        symbol.select_heads([(7, 1)])
    file["nodes"][7]["name"] = "conv"
    with pytest.raises(ValueError, match="several outputs named 'conv_output'"):
        Symbol.parse(json.dumps(file)).select(["conv_output"])
    file["nodes"][9]["name"] = "conv"
    assert len(Symbol.parse(json.dumps(file)).select(["conv_output"]).nodes) == 10


@pytest.mark.parametrize(
    ("heads", "outputs", "arguments"),
    [
        ("F.WarpCTC(x, F.Cast(F.Reshape(y, shape=-1), dtype='int32'), input_length=3, name='a')", "a", "x"),
        ("F.MakeLoss(F.CTCLoss(x, y)), F.BlockGrad(F.softmax(x), name='a')", "a", "x"),
        ("F.mean(F.CTCLoss(x, y)), F.BlockGrad(y), F.MakeLoss(x, name='a')", "a", "x"),
        ("F.SoftmaxOutput(x, y, name='a'), F.MakeLoss(F.square(F._sub(x, v('box_target'))))", "a", "x"),
        ("F.BlockGrad(x, name='a'), F.SoftmaxOutput(F._sub(x, F.one_hot(label, depth=2)), label)", "a", "x"),
        ("F.LinearRegressionOutput(F.relu(x), x, name='a'), F.MakeLoss(x, name='b')", "a b", "x"),
        ("F._mul(x, label, name='a'), F.relu(x, name='b')", "a b", "x label"),
        ("F.SoftmaxOutput(F._mul(x, v('target')), y, name='a'), F.relu(x, name='b')", "a b", "x target"),
        ("F.MakeLoss(F.CTCLoss(x, y), name='a')", "a", "x y"),
        (
            "F.SoftmaxOutput(x, (t := F._contrib_MultiBoxTarget(x, y, x))[2], multi_output=1, name='a'), "
            "F.MakeLoss(F._mul(t[1], x)), F.MakeLoss(F._contrib_MultiBoxDetection(x, x, x), name='b')",
            "a b",
            "x",
        ),
    ],
)
def test_inference_leaves_out_labels_and_losses(heads, outputs, arguments):
    net = Builder()
    names = {name: net.add_variable(name=name) for name in ["x", "y", "label"]}
    heads = eval(f"[{heads}]", names | {"F": net, "v": lambda name: net.add_variable(name=name)})
    symbol = Symbol.parse(net.to_json(*heads)).for_inference()
    assert symbol.list_outputs() == [f"{name}_output" for name in outputs.split()]
    assert symbol.list_arguments() == arguments.split()


def test_one_error_lists_all_that_is_missing():
    net = Builder()
    x = net.Correlation(net.Correlation(net.add_variable(), name="first"))
    x = net.Activation(net.relu(net.Custom(x, op_type="mine", name="b"), slope=2, name="c"), act_type="mish", name="d")
    x = net.RNN(x, x, x, state_size=1, projection_size=4, name="e")
    x = net.expand_dims(net.elemwise_add(x, name="f\x1b"), name="g")
    symbol = Symbol.parse(net.to_json(net.SoftmaxOutput(x, x, multi_output="maybe", name="h"))).for_inference()
    assert symbol.unsupported() == [
        "op 'Correlation', in node 'first'",
        "op 'Custom' of op_type 'mine', in node 'b'",
        "attribute 'slope' of op 'relu', in node 'c'",
        "op 'Activation' with 'act_type' set to 'mish', in node 'd'",
        "op 'RNN' with 'projection_size' set to '4', in node 'e'",
        "op 'elemwise_add' with 1 input, in node 'f\\x1b'",
        "op 'expand_dims' without 'axis', in node 'g'",
        "op 'SoftmaxOutput' with 'multi_output' set to 'maybe', in node 'h'",
    ]
    with pytest.raises(KeyError) as caught:
        symbol.evaluate({})
    assert all(line in str(caught.value) for line in symbol.unsupported())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[[0, 0, 0], [1,", "[[7, 0, 0], [1,", r"node 'conv' \(Convolution\) is part of a cycle"),
        ("[[0, 0, 0], [1,", "[[10, 0, 0], [1,", "node 'conv' .* refers to node number 10, but the file has 10"),
        ("[[0, 0, 0], [1,", "[[-1, 0, 0], [1,", "node 'conv' has an input that is not a list of two or three"),
        ("[[0, 0, 0], [1,", "[[0], [1,", "node 'conv' has an input"),
        ("[[2, 0, 0]", "[[2, 1, 0]", "node 'bn' .* takes output 1 of node 'conv' .*, which has 1 output"),
        ("[[9, 0, 0]]", "[[99, 0, 0]]", "a head refers to node number 99"),
        ("[[9, 0, 0]]", "[]", "no heads"),
        ('"heads"', '"tails"', "no 'heads', so it is not a symbol"),
        ('"arg_nodes"', '"nodes"', "'nodes' twice"),
        ('"pad"', '"kernel"', "node 'conv' has the attribute 'kernel' twice"),
        ('"conv", "attrs"', '"conv", "atts"', "node 'conv' has the unknown key 'atts'"),
        ('"op": "Convolution", ', "", "node 'conv' has no 'op'"),
        ('"Convolution"', '"null"', "variable 'conv' has inputs"),
        ('"(1, 1)"', "[1, 1]", "node 'conv' has the wrong kind of value for 'pad'"),
        ("10500]}}", "10500]}", "not JSON: .* line 1"),
        ("data", "da\0ta", "NUL"),
        ("data", "d" * 4097, "limit of 4096 bytes in a name"),
        ('"heads"', '"more": ' + "[" * 10**6, "limit of 32 levels"),
    ],
    ids=lambda text: text[:20].encode("unicode_escape").decode(),
)
def test_damage_is_named(old, new, message, tmp_path):
    text = json.dumps(small_net()[0])
    assert old in text
    (tmp_path / "net.json").write_text(text.replace(old, new, 1))
    with pytest.raises(ndrt.error.FormatError, match=f"cannot read '.*net.json': .*{message}"):
        Symbol.load(tmp_path / "net.json")


def test_a_wrong_or_missing_array_names_its_node():
    file, arrays = small_net()
    symbol = Symbol.parse(json.dumps(file))
    for name, shape, node in [
        ("data", (2, 3, 4, 4), "conv"),
        ("conv_weight", (2, 1, 1, 1), "conv"),
        ("bn_beta", (3,), "bn"),
    ]:
        with pytest.raises(ValueError, match=f"node '{node}'") as caught:
            symbol.evaluate(arrays | {name: nd.ones(shape)})
        assert f"'{name}' {shape}" in str(caught.value)
    del arrays["conv_weight"], arrays["bn_beta"]
    with pytest.raises(KeyError, match=r"'conv_weight' of node 'conv' .*, 'bn_beta' of node 'bn'"):
        symbol.evaluate(arrays)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("F.elemwise_add(x, F.sum(x, axis=0, keepdims=True))", "inputs of one shape"),
        ("F.relu(F._zeros(shape=(0, 2)))", "leaves an extent open"),
        ("F.relu(F._arange(start=0, infer_range=True))", "leaves an extent open"),
        ("F.sum(F._ones(shape=(0, 2)))", "leaves an extent open"),
    ],
)
def test_nothing_is_guessed_that_mxnet_would_refuse(source, message):
    net = Builder()
    symbol = Symbol.parse(net.to_json(eval(source, {"F": net, "x": net.add_variable(name="x")})))
    with pytest.raises(ValueError, match=f"node 'n.*{message}"):
        symbol.evaluate({"x": nd.ones((2, 2))})


def test_parameters_and_labels_are_inferred():
    net = Builder()
    shapes = {"i2h": (6, 0), "h2h": (6, 2), "i2h_bias": (6,), "h2h_bias": (6,)}
    parts = [net.Reshape(net.add_variable(name=name, __shape__=shape), shape=-1) for name, shape in shapes.items()]
    flat, state = net._rnn_param_concat(*parts, dim=0), net._zeros(shape=(1, 0, 2))
    x = net.RNN(net.add_variable(name="data"), flat, state, state_size=2, mode="gru")
    x = net.FullyConnected(x, net.amp_cast(net.add_variable(name="weight"), dtype="float32"), num_hidden=7, no_bias=1)
    symbol, seen = Symbol.parse(net.to_json(net.SoftmaxOutput(x, net.add_variable(name="label")))), {}
    (output,) = symbol.evaluate({"data": nd.placeholder((5, 3, 4))}, seen.__setitem__, infers_parameters=True)
    found = {name: seen[i][0].shape for i, (op, name, _, _) in enumerate(symbol.nodes) if not op}
    assert found == shapes | {"data": (5, 3, 4), "i2h": (6, 4), "weight": (7, 6), "label": (5,)}
    assert output.shape == (5, 7)
    assert seen[[op for op, *_ in symbol.nodes].index("_zeros")][0].shape == (1, 3, 2)


def test_inner_outputs_get_their_open_extents():
    net = Builder()
    x = net.add_variable(np.ones((3, 2)))
    sums = [
        net._plus(net.split(net._ones(shape=(0, 4), name="a"), num_outputs=2, name="b")[1], x),
        net._plus(net._zeros(shape=(0, 0), name="c"), x),
        net.Concat(x, net._zeros(shape=(0, 5), name="d")),
        net._plus(net._arange(start=1, step=2, infer_range=True, name="e"), net.sum(x, axis=1)),
    ]
    inner = Symbol.parse(net.to_json(*sums)).internals()
    found = dict(zip(inner.list_outputs(), inner.evaluate(on(ndrt.cpu(), net.arrays)), strict=True))
    names = ["a_output", "b_output0", "c_output", "d_output"]
    assert [found[name].shape for name in names] == [(3, 4), (3, 2), (3, 2), (3, 5)]
    assert found["e_output"].asnumpy().tolist() == [1, 3, 5]


@pytest.mark.parametrize(
    "source",
    [
        "F._plus(F.FullyConnected(F._ones(shape=(0, 4)), w, num_hidden=4, no_bias=True), F.sum(x, axis=1))",
        "F.Concat(F._zeros(shape=(0, 0, 2)), x, dim=2)",
        "F.broadcast_mul(F.Cast(F.shape_array(x), dtype='float32'), F.sum(x))",
        "F._contrib_div_sqrt_dim(F.slice_like(F.tile(x, reps=2), x, axes=()))",
        "F._plus(F._arange(start=0, infer_range=True), F._contrib_arange_like(x, axis=1))",
        "F.softmax(x, F.argmax(F.Cast(x, dtype='int32'), axis=2), use_length=True)",
        "F.broadcast_like(F.sum(x, keepdims=True), x, lhs_axes=(2,), rhs_axes=(0,))",
        "F.SoftmaxOutput(F.where(F.max(x, axis=0, exclude=1), x, F._zeros(shape=(0, 0, 0))), x)",
        "F._contrib_interleaved_matmul_encdec_qk(x, F.tile(x, reps=2), heads=2)",
    ],
)
def test_a_trace_holds_for_other_sizes(source):
    net = Builder()
    names = {"F": net, "x": net.add_variable(name="x"), "w": net.add_variable(name="w")}
    symbol, weight = Symbol.parse(net.to_json(eval(source, names))), nd.random.normal(shape=(4, 4))
    graph = ndrt.Graph.trace(lambda x: symbol.evaluate({"x": x, "w": weight})[0], nd.ones((1, 1, 4)))
    x = nd.random.normal(shape=(3, 5, 4))
    assert np.array_equal(graph(x).asnumpy(), symbol.evaluate({"x": x, "w": weight})[0].asnumpy())


def test_half_variables_keep_the_layers_in_half_and_positions_exact(ctx):
    net = Builder()
    x, weight = net.add_variable(np.arange(3001)[None] == 2999, "float16"), net.add_variable([[2]], "float16")
    layer = net.FullyConnected(net.Cast(net.max(x), dtype="float32"), weight, num_hidden=1, no_bias=True)
    heads = net._plus(net._zeros(shape=(0, 1)), layer), net._mul(net._ones(shape=(1, 1)), layer), net.argmax(x)
    outputs = Symbol.parse(net.to_json(*heads)).evaluate(on(ctx, net.arrays))
    assert [(x.dtype, x.item()) for x in outputs] == [(np.float16, 2), (np.float16, 2), (np.float32, 2999)]


def test_training_mode_counts_outside_a_trace():
    net = Builder()
    x = net.add_variable(name="x")
    symbol, ones = Symbol.parse(net.to_json(net._plus(net.Dropout(x), net.BlockGrad(x)))), nd.ones(1000)
    ones.attach_grad()
    with autograd.record():
        (output,) = symbol.evaluate({"x": ones})
        assert (ndrt.Graph.trace(lambda x: symbol.evaluate({"x": x})[0], ones)(ones) == 2).all()
    output.backward()
    assert set(output.asnumpy()) == {1, 3}
    assert (ones.grad == output - 1).all()


def test_a_long_chain_needs_no_recursion():
    net = Builder()
    x = net.add_variable([0])
    for _ in range(10**5):
        x = net._plus_scalar(x, scalar=1)
    symbol = Symbol.parse(Symbol.parse(net.to_json(x)).for_inference().to_json())
    assert symbol.internals().select(["n99999_output"]).evaluate(on(ndrt.cpu(), net.arrays))[0].item() == 99999


LIMITED = """
import resource, sys
from ndrt import _core, error
used = int(open("/proc/self/statm").read().split()[0]) * 4096
if "asan" not in open("/proc/self/maps").read():
    resource.setrlimit(resource.RLIMIT_AS, (used + (600 << 20),) * 2)
for path in sys.argv[1:]:
    try:
        _core.Symbol.load(path)
    except error.FormatError as refusal:
        print(str(refusal).split(": ")[-1])
"""


def test_past_a_limit_a_file_is_refused_in_little_memory(run, tmp_path):
    def split(name, parts):
        net = Builder()
        return net.to_json(net.split(net.add_variable(), num_outputs=parts, name=name))

    texts = ["", '{"nodes":[' + '{"op":"a","name":""},' * (2**20 + 1), split("a", 2**40), split("a" * 4000, 2**20)]
    paths = [tmp_path / str(i) for i in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    with paths[0].open("w") as huge:
        huge.truncate(2**40)
    assert run(sys.executable, "-c", LIMITED, *paths).stdout.splitlines() == [
        f"it is over the limit of {2**27} bytes",
        f"it is over the limit of {2**20} nodes",
        f"with those of node 'a' (split), the nodes have more outputs than the limit of {2**21}",
        f"the names of the outputs are over the limit of {2**27} bytes",
    ]


def run_one(op, x, **attrs):
    nodes = [{"op": "null", "name": "x", "inputs": []}, {"op": op, "name": "y", "attrs": attrs, "inputs": [[0, 0, 0]]}]
    symbol = json.dumps({"nodes": nodes, "arg_nodes": [0], "heads": [[1, 0, 0]]})
    return Symbol.parse(symbol).evaluate({"x": nd.array(x)})[0].asnumpy()


def test_argmax_channel_reduces_axis_1():
    x = np.random.default_rng(0).normal(size=(3, 2, 5)).astype("float32")
    np.testing.assert_array_equal(run_one("argmax_channel", x), x.argmax(1))


@pytest.mark.parametrize("op", ["squeeze", "reverse"])
def test_an_empty_list_of_axes_changes_nothing(op):
    x = np.arange(6, dtype="float32").reshape(1, 2, 3)
    np.testing.assert_array_equal(run_one(op, x, axis="()"), x, strict=True)


def test_reversed_bounds_of_clip_are_refused():
    with pytest.raises(ValueError, match=r"node 'y'.*a_min is above a_max"):
        run_one("clip", np.zeros(3, "float32"), a_min="4", a_max="1")
