"""A traced function, written as a symbol, gives the same results: in ndrt's reader, and in MXNet 1.9.1."""

import graphs
import numpy as np
import pytest
from graphs import lines
from test_graphs import SOURCES, build, check_each, on

import ndrt
from ndrt import _core, nd

UNARY = """abs ceil cos erf exp expm1 floor gelu isfinite isnan leaky_relu logical_not negative relu rint round sigmoid
sign sin softplus softsign square tanh trunc copy stop_gradient zeros_like ones_like flatten flip transpose squeeze
softmax log_softmax l2_normalization dropout sort argsort topk cumsum sequence_last sequence_reverse"""
BINARY = """add subtract multiply divide broadcast_div floor_divide mod maximum minimum weigh equal not_equal less
less_equal greater greater_equal logical_and logical_or logical_xor"""
REDUCTIONS = "sum mean prod max min any all norm logsumexp var argmax argmin"

# The inputs are x of (2, 3, 4), t of that shape with ties, an image of (2, 2, 5, 4), and indices i of (2, 3) below 3.
# w, p and c make parameters: normal ones, positive ones, and those that are given.
FUNCTIONS = [
    *(f"nd.{name}(x)" for name in UNARY.split()),
    *(f"nd.{name}(x.abs())" for name in ["log", "log1p", "sqrt", "rsqrt"]),
    *(f"nd.{name}(x)" for name in ["arctan", "cbrt", "cosh", "degrees", "isinf", "silu", "tril", "triu", "diag"]),
    *(f"nd.{name}(t, axis=1)" for name in ["std", "nansum", "nanprod"]),
    *lines("""
    nd.isclose(t, x, 0.5, 0.25); nd.isclose(t, 0.5, equal_nan=True); nd.isclose(i, 1); nd.isinf(1 / t); nd.triu(x, 1)
    nd.gather(x, i[:, :2, None], 2); nd.gather(x[:, 0], i, -1); nd.scatter_nd(x[0, :1], i[:, :1], (3, 3, 4))
    nd.broadcast_axis(x[:, :1], -2, 3); nd.einsum('bij,bkj->bik', x, t); nd.diag(x[0, 0], -1); nd.tril(x, -1)
    nd.concat(x.sum(), x[0, 0], dim=0); nd.argsort(x, dtype='float32'); nd.hard_sigmoid(x); nd.smooth_l1(x)
    """),
    *(f"nd.{name}({pair})" for name in BINARY.split() for pair in ["t, p(4)", "t, 0.5", "1.5, t + 4", "i - 1, i + 2"]),
    *(f"nd.{name}(t{axes})" for name in REDUCTIONS.split() for axes in ["", ", axis=-1, keepdims=True"]),
    *(f"nd.{name}(i, axis=0, exclude=True)" for name in ["sum", "mean", "max", "argmax"]),
    *(f"x[{index}]" for index in lines("1; -1, ::-2; ..., None, 1:; :, 1, None, -9:9; 0, 1, 2; None; :, i; 0, :, i")),
    *(
        f"nd.matmul({pair})"
        for pair in lines("x, w(4, 2); x, w(4); w(3), x; w(5, 3), x; x, w(3, 1, 4, 2); x[0, 0], w(4)")
    ),
    *(
        f"nd.pad({data}, '{how}', (0, 0) * ({data}.ndim - 1) + (1, 2), 1.5)"
        for data in ["x", "image"]
        for how in ["constant", "edge", "reflect"]
    ),
    *(
        f"nd.take(x, {how})"
        for how in ["i, axis=1", "i - 2, axis=-1, mode='raise'", "i * 9, mode='clip'", "i[0, 0], 1"]
    ),
    *(f"nd.LeakyReLU(x, act_type='{kind}', slope=0.1)" for kind in ["leaky", "elu", "selu", "gelu"]),
    *(f"nd.sequence_{name}(x, c([1, 2, 2], 'int64'))" for name in ["mask", "last", "reverse"]),
    *lines("""
    2 ** x; p(4) ** x; x ** 2; i * 0.5; nd.exp(i); (x > 0) * x; (x > 0) * (t > 0); (i > 0) + (i > 1); (x > 0).sum()
    nd.where(x > 0, x, t); nd.where(i, 1.5, w(3)); nd.where(i[:, 0], x, t); nd.where(t > 0, x, -np.inf); x.sum() * x
    nd.clip(x, 0, 1); nd.add_n(x, t, x); nd.div_scalar(i, 2); x.astype('int32'); t.astype('bool'); x.detach() + c(2.0)
    x.astype('float64') + t; nd.full_like(x, 2.5); nd.var(x, axis=1, ddof=1); nd.norm(x, ord=1, axis=(0, 2))
    x.reshape((0, -3)); x.reshape((-1, 0), reverse=True); x[0, 0, :1].reshape(()); nd.expand_dims(x.sum(), 0)
    nd.stack(x.sum(), t.sum()); nd.stack(x, t, axis=-1); nd.concat(x, t > 0, dim=-1); nd.split(x, 3, squeeze_axis=True)
    nd.transpose(x, (-1, 0, 1)); nd.swapaxes(x, 0, -1); nd.flip(x, -1); nd.slice_axis(x, -1, 1, 99); nd.tile(x, (2, 1))
    nd.slice(x, (None, 1), (1, None)); nd.repeat(x, 2, axis=1); nd.repeat(i, 2); nd.reshape_like(x, w(6, 4))
    nd.broadcast_to(x[:, :1], (2, 0, 3, 0)); nd.broadcast_like(w(4), x); nd.slice_like(x, w(1, 2, 2), axes=(1, 2))
    nd.pick(x, i); nd.one_hot(i, 3); nd.gather_nd(x, i[:, :1] % 2); nd.topk(x, k=2, ret_typ='both', axis=1)
    nd.argsort(x, axis=None, is_ascend=False); nd.pad(x[0], 'edge', (1, 0, 0, 2)); nd.cumsum(i, axis=1)
    nd.dot(x, w(2, 4), transpose_b=True); nd.batch_dot(x, t, transpose_a=True); nd.softmax(x, 1, temperature=2)
    x + nd.arange(4); x * nd.ones((3, 1)) + nd.zeros(()) + nd.full((4,), 2); nd.dot(x, nd.eye(4, k=1))
    x + nd.linspace(0, 1, 4); nd.sort(nd.random_permutation(4)) + x; x + nd.random_bernoulli(1.0, (4,))
    x + nd.random_uniform(shape=(4,)).floor() + nd.random_normal(3, 1e-9, (4,)) + nd.random_randint(2, 3, (4,))
    nd.fully_connected(x, w(2, 12), w(2)); nd.fully_connected(x, w(2, 4), flatten=False); nd.embedding(i, w(3, 2))
    nd.LeakyReLU(x, w(3), act_type='prelu'); nd.layer_norm(x, w(3), w(3), axis=1); nd.activation(x, 'softrelu')
    nd.instance_norm(x, w(4), w(4), axis=2); nd.instance_norm(x, w(3), w(3)); nd.cross_entropy(x, i)
    nd.group_norm(image, w(2), w(2), 2); nd.group_norm(x, w(1), w(1), eps=0.1)
    nd.ctc_loss(x.T, c([[1], [1], [0]], 'int32')); nd.ctc_loss(x.T, c([[1], [1], [0]]), c([4, 2, 3], 'int32'))
    nd.rnn(x, w(48), state_size=2, mode='gru'); nd.rnn(x, w(64), w(1, 3, 2), state_size=2, state_outputs=True)
    nd.convolution(image, w(4, 1, 3, 2), w(4), num_group=2, stride=(2, 1), pad=(1, 0)); nd.convolution(x, w(1, 3, 2))
    nd.deconvolution(image, w(2, 3, 2, 2), w(3), stride=(2, 2), no_bias=False); nd.lrn(image, nsize=1)
    nd.pooling(image, kernel=(2, 3), stride=(2, 2), pooling_convention='full'); nd.adaptive_avg_pooling(image, (2, 3))
    nd.pooling(image, global_pool=True, pool_type='avg'); nd.bilinear_resize(image, height=3, width=7)
    nd.batch_norm(image, w(2), w(2), w(2), p(2), fix_gamma=False); nd.upsampling(image, scale=2, sample_type='nearest')
    nd.Crop(image, w(1, 1, 2, 2), offset=(1, 1)); nd.multibox_prior(image, sizes=(0.5, 0.2), ratios=(1, 2))
    nd.roi_align(image, c([[1, 0, 1, 3, 4]]), (2, 2), 1.0); nd.roi_pooling(image, c([[1, 0, 1, 3, 4]]), (2, 2), 1.0)
    nd.box_nms(x.reshape((1, 4, 6)).abs(), overlap_thresh=0.1); added_in_place(x); assigned(x)
    layer(gluon.nn.Dense, 3, 'relu')(x); layer(gluon.nn.LayerNorm)(x); layer(gluon.nn.Embedding, 3, 2)(i)
    layer(gluon.rnn.RNN, 2)(x)
    layer(gluon.rnn.GRU, 2, layout='NTC', bidirectional=True)(x)
    layer(gluon.rnn.LSTM, 2, 2)(x, [w(2, 3, 2), w(2, 3, 2)])
    layer(gluon.rnn.LSTM, 2, 2, bidirectional=True)(x, sequence_length=c([2, 1, 2], 'int32'))
    layer(gluon.rnn.GRU, 2, bidirectional=True)(x, [w(2, 3, 2)], c([2, 1, 2])); gluon.loss.L2Loss()(x, t)
    gluon.loss.SoftmaxCrossEntropyLoss()(x[:, 0], i[:, 0]); gluon.loss.L1Loss()(x, t, p(2, 1, 1))
    """),
]


def added_in_place(x):
    y = x * 2
    z = y + 1
    y += z
    return y * z


def assigned(x):
    y = nd.zeros_like(x)
    nd.assign(y, x.sum(axis=0))
    return y


def make_inputs(batch=2):
    random = np.random.RandomState(3)
    return {
        "x": random.standard_normal((batch, 3, 4)).astype("float32"),
        "t": random.randint(-3, 4, (batch, 3, 4)).astype("float32") / 2,
        "image": random.standard_normal((batch, 2, 5, 4)).astype("float32"),
        "i": random.randint(0, 3, (batch, 3)).astype("int32"),
    }


def flat(results):
    return [leaf for entry in results for leaf in flat(entry)] if isinstance(results, list | tuple) else [results]


def export(source, inputs):
    """The graph of a function, its symbol, and its parameters. Those are made in a first call, outside the trace."""
    random, made = np.random.RandomState(5), []

    def kept(make):
        def call(*arguments, **options):
            made.append(make(*arguments, **options))
            return made[-1]

        return call

    def layer(kind, *arguments, **options):
        block = kind(*arguments, **options)
        block.initialize(ndrt.init.Normal(0.5))
        return block

    def run(arrays, **makers):
        return flat(eval(source, globals() | {"gluon": ndrt.gluon} | makers | dict(zip(inputs, arrays, strict=True))))

    def again(*_, **__):
        return made.pop(0)

    arrays = list(on(ndrt.cpu(), inputs).values())
    run(
        arrays,
        w=kept(lambda *shape: nd.array(random.standard_normal(shape), dtype="float32")),
        p=kept(lambda *shape: nd.array(random.uniform(0.5, 2, shape), dtype="float32")),
        c=kept(lambda values, dtype="float32": nd.array(values, dtype=dtype)),
        layer=kept(layer),
    )
    graph = _core.Graph.trace(lambda traced: run(traced, w=again, p=again, c=again, layer=again), arrays)
    return graph, *_core.to_symbol(graph, list(inputs))


def compare(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape or (1,))
        np.testing.assert_allclose(ours.astype(float), theirs.astype(float).reshape(ours.shape), rtol=1e-4, atol=1e-5)


def run_both(graph, symbol, parameters, inputs):
    variables = on(ndrt.cpu(), inputs)
    expected = graph.run(list(variables.values()))
    variables |= {name[4:]: array for name, array in parameters.items()}
    found = _core.Symbol.parse(symbol.to_json()).evaluate(variables)
    return [array.asnumpy() for array in found], [array.asnumpy() for array in expected]


def test_the_reader_gives_what_the_function_gave():
    inputs = make_inputs()
    check_each(FUNCTIONS, lambda source: compare(*run_both(*export(source, inputs), inputs)))


@pytest.mark.parametrize(
    "source",
    lines("""
    layer(gluon.rnn.LSTM, 2, layout='NTC')(x)[:, -1]; nd.where(x > 0, 1, w(4)); nd.matmul(w(5, 3), x)
    nd.var(x, 0, ddof=1)
    nd.fully_connected(nd.convolution(image, w(1, 2, 3, 3)), w(2, 6)); nd.pad(x, 'edge', (0, 0, 0, 0, 1, 1))
    """),
)
def test_the_symbol_takes_another_batch(source):
    compare(*run_both(*export(source, make_inputs()), make_inputs(5)))


def test_parameters_keep_their_names_and_states_are_auxiliary():
    arrays = {name: nd.ones(2) for name in ["gamma", "arg:beta", "mean", "unused"]}
    gamma, beta, mean, _ = arrays.values()
    variance = nd.ones(2)
    graph = _core.Graph.trace(lambda x: [nd.batch_norm(x[0], gamma, beta, mean, variance)], [nd.ones((1, 2))])
    symbol, parameters = _core.to_symbol(graph, ["data"], arrays)
    assert list(parameters) == ["arg:gamma", "arg:beta", "aux:mean", "aux:constant_0"]
    assert symbol.list_arguments() == ["data", "gamma", "beta"]
    with pytest.raises(ndrt.Error, match="two inputs or parameters are named 'mean'"):
        _core.to_symbol(graph, ["mean"], arrays)


def test_one_error_lists_what_mxnet_lacks():
    def function(inputs):
        (x,) = inputs
        nd.ctc_posteriors(x, x[0])  # No output needs it.
        y = nd.scatter_add(x, nd.zeros(1), x[:1])
        y[0] = 1
        return [nd.ctc_greedy_decode(y.exp())[0], x.astype("int16")]

    with pytest.raises(ndrt.Error) as caught:
        _core.to_symbol(_core.Graph.trace(function, [nd.ones((2, 2, 2))]), ["data"])
    for part in ["scatter_add", "writes to a view", "ctc_greedy_decode", "no int16"]:
        assert part in str(caught.value)
    assert "posteriors" not in str(caught.value)


def check_in_mxnet(run_mxnet, root, sources, prepare):
    """`prepare` gives a symbol, its parameters, its inputs and the expected outputs."""
    folders, expected = {source: root / str(number) for number, source in enumerate(sources)}, {}
    for source, folder in folders.items():
        symbol, parameters, inputs, expected[source] = prepare(source)
        folder.mkdir()
        symbol.save(folder / "model-symbol.json")
        np.savez(folder / "inputs.npz", **inputs)
        if parameters:
            nd.save(folder / "model-0000.params", parameters)
    run_mxnet("run_models.py", root)

    def check(source):
        error = folders[source] / "error.txt"
        assert not error.exists(), error.read_text()[-300:]
        compare(np.load(folders[source] / "outputs.npz").values(), expected[source])

    check_each(sources, check)


def test_mxnet_runs_traced_functions(run_mxnet, tmp_path):
    inputs = make_inputs()

    def prepare(source):
        graph, symbol, parameters = export(source, inputs)
        return symbol, parameters, inputs, run_both(graph, symbol, parameters, inputs)[1]

    check_in_mxnet(run_mxnet, tmp_path, FUNCTIONS, prepare)


def test_mxnet_runs_rewritten_files_without_labels(run_mxnet, tmp_path):
    def prepare(source):
        builder, symbol = build(source)
        inputs = {name: array for name, array in builder.arrays.items() if name not in builder.labels}
        return symbol.for_inference(), {}, inputs, [x.asnumpy() for x in symbol.evaluate(on(ndrt.cpu(), inputs))]

    forks = [
        f"F.CuDNNBatchNorm({graphs.NORM}, lr_mult=2)",
        "F.MultiBoxPrior(x(1, 1, 1, 2))",
        "F.WarpCTC(x(2, 3), label(2))",
    ]
    check_in_mxnet(run_mxnet, tmp_path, SOURCES + forks, prepare)


def test_mxnet_runs_rewritten_real_models(run_mxnet, data, tmp_path):
    def prepare(folder):
        stored = np.load(folder / "io.npz")
        symbol = _core.Symbol.load(folder / "model-symbol.json").for_inference()
        inputs = {name[3:]: stored[name] for name in stored if name.startswith("in:")}
        return (
            symbol,
            nd.load(folder / "model-0000.params"),
            inputs,
            [stored[f"out:{i}"] for i in range(len(symbol.heads))],
        )

    check_in_mxnet(run_mxnet, tmp_path, [path.parent for path in sorted(data.glob("models/*/io.npz"))], prepare)
