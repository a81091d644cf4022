"""Loading and calling a model: its inputs, results, errors and limits."""

import copy
import io
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from model_helpers import Net, assert_close, classifier, classify

import ndrt
from ndrt import Model, autograd, error, nd
from ndrt.gluon import nn

REAL = ["cifar_resnet20_v2", "cnocr_densenet_gru", "mobileface_v1", "mtcnn_det1", "mtcnn_det3", "old_residual"]
# On a GPU the first call runs the steps, the second captures them, and the third only replays.
CALLS = 3


def images(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape or (2, 3, 6, 7)).astype("float32")


def expected_of(net, x):
    return classify(net.params, x).astype("float32")


@pytest.mark.parametrize("name", REAL)
@pytest.mark.parametrize(("dtype", "tolerance"), [(None, 1e-4), ("float16", 3e-2)])
def test_real_models_give_mxnets_outputs(data, ctx, name, dtype, tolerance):
    folder = data / "models" / name
    model = Model.load(folder / "model-symbol.json", folder / "model-0000.params", ctx, dtype=dtype)
    stored = np.load(folder / "io.npz")
    inputs = {name: stored[f"in:{name}"] for name in model.input_names}
    for _ in range(CALLS if ctx.device_type == "gpu" else 1):
        for i, output in enumerate(model(**inputs)):
            assert_close(output, stored[f"out:{i}"], tolerance)
    assert model.describe_plan(**inputs).endswith("CUDA graph") == (ctx.device_type == "gpu")


def test_it_loads_from_paths_bytes_and_open_files(ctx, tmp_path):
    net, x = classifier(), images()
    paths = net.save(tmp_path)
    contents = [path.read_bytes() for path in paths]
    for sources in (paths, map(str, paths), contents, map(io.BytesIO, contents), (contents[0], paths[1])):
        model = Model.load(*sources, ctx=ctx)
        assert (model.input_names, model.output_names, model.context) == (["data"], ["softmax_output"], ctx)
        (output,) = model(x)
        assert output.context == ctx
        assert_close(output, expected_of(net, x))
    assert repr(model) == f"<Model ['data'] -> ['softmax_output'] @{ctx}>"
    with pytest.raises(error.TypeError, match=r"Model\.load takes files"):
        Model(*paths)
    with pytest.raises(error.TypeError, match="cannot be pickled"):
        copy.deepcopy(model)


def test_it_takes_any_batch_and_image_size(ctx):
    net = classifier()
    model = net.model(ctx)
    for shape in [(1, 3, 1, 1), (3, 3, 9, 2), (0, 3, 4, 4), (1, 3, 1, 1)] * CALLS:
        assert_close(model(data=images(*shape))[0], expected_of(net, images(*shape)))


def test_inputs_may_have_any_strides_context_and_dtype(ctx):
    net = classifier()
    model = net.model(ctx)
    pixels = np.random.default_rng(0).integers(0, 4, (2, 6, 7, 3)).transpose(0, 3, 1, 2)[..., ::-1]
    given = [pixels.astype(dtype) for dtype in ("uint8", "int64", "float16", "float32", "float64", ">f4")]
    on_device = nd.array(pixels[..., ::-1].transpose(0, 2, 3, 1), ctx).transpose((0, 3, 1, 2)).flip(3)
    for x in [*given, pixels, pixels.tolist(), nd.array(pixels), on_device, on_device.astype("uint8")]:
        assert_close(model(x)[0], expected_of(net, pixels))


def test_ids_are_not_rounded(ctx):
    net = Net("float16")
    net.op("Embedding", "embed", net.variable("ids"), net.parameter("table", 3000, 2), input_dim=3000, output_dim=2)
    for dtype in ("int64", "float32"):
        assert_close(net.model(ctx)(np.array([2999], dtype))[0], net.params["arg:table"][-1:], 0)
    with pytest.raises(error.ValueError, match="16777217 does not fit float32"):
        classifier().model(ctx)(np.full((1, 3, 1, 1), 2**24 + 1))


def test_a_float16_model_does_not_round_its_lengths(ctx):
    net = Net("float16")
    is_long = net.op("_greater_scalar", "is_long", net.variable("length"), scalar=2048)
    net.dense("fc", is_long, 1, 1)
    model = net.model(ctx)
    assert_close(model([[2049]])[0], net.params["arg:fc_weight"] + net.params["arg:fc_bias"], 1e-3)


def test_a_loss_that_is_asked_for_takes_its_label(ctx):
    net = Net()
    scores = net.dense("fc", net.variable("data"), 2, 2)
    loss = net.op("MakeLoss", "loss", net.op("elemwise_sub", "gap", scores, net.variable("label")))
    assert net.model(ctx, scores, loss).output_names == ["fc_output"]
    found, gaps = net.model(ctx, outputs=["fc_output", "loss_output"])(data=[[1, 2]], label=[[3, 3]])
    assert_close(gaps, found - 3)


def test_the_graph_has_the_symbols_names_and_the_models_parameters(ctx):
    model, x = classifier().model(ctx), nd.placeholder((1, 3, 4, 4))
    graph = model.graph(x)
    named = [(model.value_names(x)[node.outputs[0]], node.op) for node in graph.nodes]
    assert named[:2] == [("conv1", "convolution"), ("bn1", "batch_norm")]
    assert_close(graph.captured[graph.nodes[0].inputs[1]], model.parameters["conv1_weight"], 0)


def test_a_trace_takes_numpy_examples_and_a_context(ctx):
    model = Model.trace(lambda x, ids: x.take(ids), np.zeros(3), np.zeros(2, "int32"), ctx=ctx)
    assert (model.input_names, model.input_dtypes, model.context) == (["data0", "data1"], ["float32", "int32"], ctx)
    assert_close(model(np.arange(5.0), np.array([4, 1]))[0], np.float32([4, 1]))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 1e-2), ("float64", 1e-9)])
def test_a_model_computes_in_the_dtype_that_it_is_stored_in(ctx, dtype, tolerance):
    net, x = classifier(dtype), images()
    assert_close(net.model(ctx)(x)[0], classify(net.params, x).astype(dtype), tolerance)


def test_inner_outputs_survive_fusion(ctx):
    net, x = classifier(), images()
    names = ["bn2_output", "conv1_output", "sum_output", "relu2_output", "relu1_output", "conv1_output"]
    model = net.model(ctx, outputs=names)
    assert model.output_names == names
    assert "fc_weight" not in model.parameters
    for _ in range(CALLS):
        outputs = model(x)
        for found, expected in zip(outputs, model.graph(x)(nd.array(x, ctx)), strict=True):
            assert_close(found, expected)
    assert_close(outputs[2], outputs[0] + outputs[4])
    assert outputs[2].min() < 0
    with pytest.raises(error.Error, match="conv1_outptu"):
        net.model(ctx, outputs="conv1_outptu")


def test_results_are_the_callers_to_keep(ctx):
    net = Net()
    data, weight = net.variable("data"), net.parameter("weight", 2, 3)
    total = net.op("elemwise_add", "sum", data, weight)
    views = [net.op("transpose", "t", total), net.op("Flatten", "f", data), net.op("negative", "n", weight)]
    model = net.model(ctx, data, weight, total, total, *views)
    x, w = images(2, 3), net.params["arg:weight"]
    given = nd.array(x, ctx)
    calls = [model(given) for _ in range(CALLS)]
    for outputs in [*calls, None]:
        for output, expected in zip(outputs or model(given), [x, w, x + w, x + w, (x + w).T, x, -w], strict=True):
            assert output.strides == nd.zeros(output.shape).strides
            assert_close(output, expected)
            output[:] = 9
    assert_close(given, x)


def test_it_copies_its_parameters(ctx):
    net, x = classifier(), images()
    expected = expected_of(net, x)
    net.params = {name: nd.array(values, ctx) for name, values in net.params.items()}
    model = net.model(ctx)
    for values in net.params.values():
        values[:] = 0
    assert_close(model(x)[0], expected)


def test_it_runs_in_inference_mode_and_records_nothing(ctx):
    net, x = classifier(), nd.array(images(), ctx)
    model = net.model(ctx)
    x.attach_grad()
    with autograd.record():
        (output,) = model(x)
        assert autograd.is_recording()
        assert autograd.is_training()
    assert_close(output, expected_of(net, images()))
    with pytest.raises(error.Error):
        output.backward()


def test_placeholders_give_placeholders(ctx):
    model = classifier().model(ctx)
    (output,) = model(nd.placeholder((10**6, 3, 224, 224), dtype="uint8"))
    assert (output.shape, output.context, output.dtype) == ((10**6, 5), ctx, np.float32)
    with pytest.raises(error.Error, match="placeholder"):
        output.asnumpy()


def test_a_model_can_be_part_of_a_trace(ctx):
    net, x = classifier(), images()
    inner = net.model(ctx)
    outer = Model.trace(lambda x: inner(x / 2)[0].log(), nd.array(x, ctx))
    assert_close(outer(x * 2)[0], np.log(expected_of(net, x)))


def test_bad_inputs_are_named(ctx):
    model, x = classifier().model(ctx), images()
    with pytest.raises(error.ValueError, match='the input "data" is missing'):
        model()
    with pytest.raises(error.KeyError, match='no input "image"; its inputs are "data"'):
        model(image=x)
    with pytest.raises(error.KeyError, match='no input "fc_bias"'):
        model(x, fc_bias=x)
    with pytest.raises(error.TypeError, match="got 2 by position"):
        model(x, x)
    with pytest.raises(error.TypeError, match="by position and by name"):
        model(x, data=x)
    with pytest.raises(error.TypeError, match="NumPy array for 'data', got str"):
        model("cat.jpg")
    for shape in [(2, 4, 6, 7), (3, 6, 7)]:
        with pytest.raises(error.ValueError, match=rf"conv1.*\"data\" of shape \({shape[0]}, {shape[1]}"):
            model(images(*shape))
    assert_close(model(x, softmax_label=np.zeros(2))[0], model(x)[0])


@pytest.mark.parametrize(("name", "node"), [("arg:conv2_weight", "conv2"), ("aux:bn1_moving_var", "bn1")])
def test_bad_parameters_are_named(ctx, name, node):
    net = classifier()
    values = net.params.pop(name)
    with pytest.raises(error.KeyError, match=f'node "{node}" needs the parameter "{name[4:]}"'):
        net.model(ctx)
    assert net.model(ctx, inputs=name[4:]).input_names == ["data", name[4:]]
    net.params[name] = values[1:]
    with pytest.raises(error.ValueError, match=node):
        net.model(ctx)(images())
    net.params[name] = net.params[name[4:]] = values
    with pytest.raises(error.ValueError, match="two parameters named"):
        net.model(ctx)


def test_extra_parameters_and_a_stored_batch_are_ignored(ctx):
    net, x = classifier(), images()
    expected = expected_of(net, x)
    net.params |= {"arg:other": x, "arg:data": x * 0, "arg:softmax_label": x}
    assert_close(net.model(ctx)(x)[0], expected)


def test_one_error_lists_every_op_that_the_outputs_lack():
    net = Net()
    net.op("Second", "b", net.op("First", "a", net.op("relu", "known", net.variable("data"))))
    with pytest.raises(error.Error, match=r"(?s)First.*Second"):
        net.model()
    assert_close(net.model(outputs="known_output")([-1, 2])[0], np.float32([0, 2]))


@pytest.mark.parametrize("is_constant", [False, True])
def test_a_plan_past_the_memory_limit_is_refused_before_it_allocates(ctx, is_constant):
    net = Net()
    x = net.op("tile", "huge", net.parameter("w", 1, 1) if is_constant else net.variable("data"), reps=(10**6, 10**6))
    net.op("sum", "total", x)
    inputs = [] if is_constant else [images(1, 1)]
    with pytest.raises(error.MemoryError, match=r'node "huge".*the limit is 32.* GiB'):
        net.model(ctx)(*inputs)


def test_the_memory_limit_counts_only_what_is_alive_at_once(ctx):
    net = Net()
    x = net.variable("data")
    for i in range(50):
        x = net.op("tanh", f"tanh{i}", x)
    assert net.model(ctx, memory_limit=3 * 4000)(images(1000))[0].shape == (1000,)
    with pytest.raises(error.MemoryError, match='node "tanh1"'):
        net.model(ctx, memory_limit=3 * 4000 - 1)(images(1000))


def test_long_chains_need_no_deep_stack():
    net, length = Net(), 20_000
    x, constant = net.variable("data"), net.parameter("w", 1, positive=True)
    for i in range(length):
        x, constant = net.op("negative", f"x{i}", x), net.op("negative", f"w{i}", constant)
    net.op("broadcast_mul", "product", x, constant)
    assert_close(net.model()([2])[0], 2 * net.params["arg:w"])


def test_threads_may_share_a_model(ctx):
    net = classifier()
    model = net.model(ctx)
    inputs = [images(1 + seed % 3, 3, 5, 5, seed=seed) for seed in range(96)]
    with ThreadPoolExecutor(6) as pool:
        outputs = list(pool.map(lambda x: model(x)[0], inputs))
    for x, output in zip(inputs, outputs, strict=True):
        assert_close(output, expected_of(net, x))


def test_a_saved_model_loads_again(ctx, tmp_path):
    net, x = classifier(), images()
    paths = tmp_path / "a-symbol.json", tmp_path / "a-0000.params"
    net.model(ctx).save(*paths)
    assert nd.load(paths[1]).keys() == net.params.keys()
    assert_close(Model.load(*paths, ctx)(x)[0], expected_of(net, x))


def test_a_traced_block_keeps_the_values_and_names_of_its_parameters(ctx, tmp_path):
    block = nn.HybridSequential()
    block.add(nn.Dense(8, activation="relu"), nn.Dropout(0.5), nn.Dense(3))
    block.initialize(ctx=ctx)
    x = nd.array(images(5, 4), ctx)
    with autograd.record():
        model = Model.trace(block, x[:2])
    expected = block(x)
    for parameter in block.collect_params().values():
        parameter.data()[:] = 0
    block.cast("float16")
    assert (model.input_names, model.output_names, model.context) == (["data"], ["output0"], ctx)
    assert model.parameters.keys() == set(block.collect_params().keys())
    assert_close(model(x)[0], expected)

    paths = tmp_path / "a-symbol.json", tmp_path / "a-0000.params"
    model.save(*paths)
    assert model.parameters.keys() <= {node["name"] for node in json.loads(paths[0].read_text())["nodes"]}
    assert_close(Model.load(*paths, ctx)(x)[0], expected)


def test_a_trace_that_read_a_shape_refuses_another(ctx):
    model = Model.trace(lambda x: x / x.shape[0], image=nd.ones(2, ctx))
    assert_close(model(image=[1, 2])[0], np.float32([0.5, 1]))
    with pytest.raises(error.ValueError, match="read the shape"):
        model([1, 2, 3])


def test_bad_options_are_refused():
    with pytest.raises(error.TypeError, match="float32, float16 or bfloat16, got int8"):
        classifier().model(dtype="int8")
    with pytest.raises(error.KeyError, match="did you mean 'data'"):
        classifier().model(inputs=["dta"])
    with pytest.raises(error.ValueError, match="memory_limit above 0"):
        classifier().model(memory_limit=0)
    with pytest.raises(error.TypeError, match="expected a context"):
        classifier().model(ndrt.cpu)


FORK_AND_EXIT = """
import os, sys, threading
import ndrt
from ndrt import nd

ctx = ndrt.Context(sys.argv[1])
model = ndrt.Model.trace(lambda x: x + nd.ones_like(x), nd.zeros(1, ctx))

def serve(model):
    while True:
        for size in range(1, 100):
            for _ in range(3):
                model(nd.zeros(size, ctx))

for _ in range(3):
    assert model([1])[0].item() == 2
threading.Thread(target=serve, args=[model], daemon=True).start()
for size in range(10):
    if os.fork() == 0:
        try:
            status = int(model([1] * size)[0].sum().item() != 2 * size or ctx != ndrt.cpu())
        except ndrt.error.DeviceError:
            status = 0
        del model
        os._exit(status)
    assert os.wait()[1] == 0
"""


def test_a_process_may_fork_and_exit_while_a_thread_runs_a_model(run, device):
    run(sys.executable, "-W", "ignore", "-c", FORK_AND_EXIT, device, timeout=60)
