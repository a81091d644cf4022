"""Programs that run unchanged on MXNet and on ndrt."""

import contextlib

import idioms
import numpy as np

UNARY = "abs ceil cos erf exp expm1 fix floor negative relu sigmoid sign sin square tanh trunc identity"
BINARY = "add sub mul div maximum minimum equal not_equal greater greater_equal lesser lesser_equal"
PAIRS = ["x, y[:1]", "t, t[:1] + (t[:1] == 0)"]
AXES = ["", "axis=1", "axis=(0, -1), keepdims=True", "axis=1, exclude=True"]

# In these, x and y are (2, 3, 4), p is positive, m is (4, 5), t has ties and halves, and i holds indices below 3.
OPS = [
    *(f"nd.{name}({operand})" for name in UNARY.split() for operand in "xt"),
    *(f"nd.{name}(p)" for name in ["log", "log1p", "sqrt", "rsqrt"]),
    *(f"nd.broadcast_{name}({operands})" for name in BINARY.split() for operands in PAIRS),
    *(f"nd.broadcast_logical_{name}(t, t[:1])" for name in ["and", "or", "xor"]),
    *(f"nd.{name}(x, {axes})" for name in ["sum", "mean", "prod", "max", "min"] for axes in AXES),
    *(f"nd.{name}(t, axis=1)" for name in ["max", "min", "prod", "argmax", "argmin", "argsort"]),
    *(f"nd.norm(x, {options})" for options in ["", "ord=1, axis=1", "axis=2, keepdims=True"]),
    *(f"nd.{name}(x, {how})" for name in ["softmax", "log_softmax"] for how in ["", "axis=1", "temperature=2.5"]),
    *(f"nd.topk(x, k=2, {how})" for how in ["", "ret_typ='value', axis=1", "ret_typ='both', is_ascend=True"]),
    *(f"nd.Activation(x, act_type='{name}')" for name in ["relu", "sigmoid", "tanh", "softrelu", "softsign"]),
    *(f"x.reshape({shape})" for shape in [(4, 0, 2), (0, -1), (-1, 0), (2, -2, 1), (-3, 0), (-4, 1, -1, -2)]),
    *(f"nd.pad(x.expand_dims(0), '{how}', (0, 0, 0, 0, 1, 2, 2, 1), 1.5)" for how in ["constant", "edge", "reflect"]),
    *(f"nd.take(x, i * 3 - 2, axis=1, mode='{mode}')" for mode in ["clip", "wrap"]),
    *(f"nd.pick(x, i * 3 - 2, axis=1, mode='{mode}')" for mode in ["clip", "wrap"]),
    *"""
    nd.rint(t); nd.round(t); nd.logical_not(t); nd.clip(t, -1, 1.5); nd.broadcast_power(p, x); nd.broadcast_mod(x, p)
    x % 0.7; t % -2; 2 ** x; p ** 1.5; 1 - x; 2 / p; nd.maximum(t, 0); nd.minimum(0.5, t); nd.minimum(t, 0.5)
    nd.where(t > 0, t, t * 3); nd.maximum(0, t); nd.broadcast_div(nd.cast(i * 5 - 7, 'int32'), nd.cast(i + 2, 'int32'))
    nd.dot(x, m); nd.dot(m, m, transpose_a=True); nd.dot(m, m, transpose_b=True); nd.dot(m[0], m[1]); nd.dot(m.T, x.T)
    nd.batch_dot(x, y, transpose_a=True); nd.batch_dot(x, y, transpose_b=True); nd.cumsum(x, axis=1); nd.cumsum(x)
    nd.sort(x, axis=1, is_ascend=False); nd.argsort(x, is_ascend=False); nd.argmax(x, axis=1, keepdims=True)
    nd.concat(x, y); nd.concat(x, y, dim=0); nd.stack(x, y, axis=-1); nd.split(x, 3); nd.split(x, 3, squeeze_axis=True)
    nd.flatten(x); nd.flip(x, 1); nd.swapaxes(x, 0, 2); nd.transpose(x, (1, 0, 2)); x.T; nd.squeeze(x[:1]); x[1, ::-2]
    nd.tile(x, (2, 1)); nd.repeat(x, 2); nd.repeat(x, 2, axis=1); nd.broadcast_to(x[:1], (3, 0, 0)); nd.zeros_like(x)
    nd.reshape(x, (-1, 0), reverse=True); nd.slice(x, (0, 2), (1, None), (1, -1)); nd.slice_axis(x, 2, -3, None)
    nd.take(x, i, axis=2); nd.pick(x, i, axis=1, keepdims=True); nd.one_hot(i, 3, 2, -1); nd.cast(t, 'int32')
    nd.SequenceMask(x.T, nd.array([1, 4, 2]), True, -1); nd.SequenceReverse(x.T, nd.array([1, 4, 2]), True)
    nd.SequenceMask(x, nd.array([1, 3]), True, axis=1); nd.SequenceReverse(x); nd.ones_like(x); nd.full((2,), 1.5)
    nd.arange(1, 4, 0.7, 2); nd.arange(3); nd.linspace(0, 1, 4, False); nd.eye(3, 4, 1); nd.array(np.arange(3))
    nd.FullyConnected(x, m.T, y[0, :, :2].reshape(-1)[:5], num_hidden=5, flatten=False); nd.Embedding(i, m, 4, 5)
    nd.LayerNorm(x, m[:, 0], m[:, 1]); nd.LayerNorm(x, m[0, :3], m[1, :3], axis=1, eps=0.1); nd.Dropout(x, 0)
    """.replace(";", "\n")
    .strip()
    .splitlines(),
]

CTC = [
    "nd.ctc_loss(scores, nd.array([[1, 1, 2], [3, 0, 0], [0, 0, 0]]))",
    "nd.ctc_loss(scores, nd.array([[0, 0, 2], [3, -1, -1], [1, 2, -1]]), blank_label='last')",
    "nd.ctc_loss(scores, nd.array([[1, 1, 2], [3, 4, 1], [2, 2, 2]]), frames, nd.array([3, 2, 1]), True, True)",
    "gluon.loss.CTCLoss()(scores.swapaxes(0, 1), nd.array([[0, 0, 2], [3, -1, -1], [1, 2, -1]]))",
    "gluon.loss.CTCLoss('TNC', 'TN', 2.0)(scores, nd.array([[0, 0, 2], [3, 1, 1]]), frames, nd.array([2, 1, 2]))",
    "gluon.loss.L1Loss()(x, y)",
    "gluon.loss.L1Loss(3.0, 1)(x, y, p)",
    "gluon.loss.L2Loss(3.0)(x, y, p)",
    "gluon.loss.SoftmaxCrossEntropyLoss(axis=1)(x, i)",
    "gluon.loss.SoftmaxCrossEntropyLoss(sparse_label=False, from_logits=True, batch_axis=1)(x, p.detach())",
]

# Each is given an input of shape (2, 3, 4).
LAYERS = [
    "nn.Dense(5)",
    "nn.Dense(5, 'tanh', False, False)",
    "nn.LayerNorm()",
    "nn.LayerNorm(1, 0.1, False, False)",
    "nn.InstanceNorm()",
    "nn.InstanceNorm(2, 0.1, False, True)",
    "nn.InstanceNorm(0)",
    "nn.Flatten()",
    "rnn.RNN(3)",
    "rnn.RNN(3, 2, 'tanh', 'NTC', bidirectional=True)",
    "rnn.LSTM(3, 2, bidirectional=True)",
    "rnn.LSTM(5, layout='NTC')",
    "rnn.GRU(3, 2, bidirectional=True)",
]

FIXED_INITIALIZERS = ["init.Bilinear()", "init.Constant(2.5)", "init.One()", "init.Zero()"]
DRAWN_INITIALIZERS = [
    "init.Uniform()",
    "init.Normal()",
    "init.Xavier()",
    "init.Xavier('gaussian', 'in', 2)",
    "init.Xavier('uniform', 'out', 2)",
    "init.MSRAPrelu()",
    "init.MSRAPrelu('in', 0.5)",
    "init.Orthogonal()",
    "init.Orthogonal(2, 'normal')",
]

OPTIMIZERS = [
    *(
        f"optimizer.{name}({options})"
        for name in ["SGD", "Adam", "RMSProp"]
        for options in ["", "learning_rate=0.1, wd=0.3", "learning_rate=0.1, wd=0.3, clip_gradient=0.2, rescale_grad=2"]
    ),
    "optimizer.SGD(learning_rate=0.1, momentum=0.9, wd=0.1, clip_gradient=0.3)",
    "optimizer.Adam(learning_rate=0.1, beta1=0.5, beta2=0.7, epsilon=0.1)",
    "optimizer.RMSProp(0.1, 0.5, 0.7, 0.1, clip_weights=0.4)",
    "optimizer.RMSProp(centered=True)",
    "optimizer.RMSProp(0.1, 0.5, 0.7, 0.1, True, 0.6, wd=0.3, clip_gradient=0.2)",
    "optimizer.SGD(learning_rate=0.2, lr_scheduler=lr_scheduler.FactorScheduler(2, 0.5))",
    "optimizer.Adam(learning_rate=0.2, lr_scheduler=lr_scheduler.CosineScheduler(5, 0.2, warmup_steps=2))",
]

SCHEDULES = [
    "lr_scheduler.FactorScheduler(3, 0.5, 0.02, 0.1)",
    "lr_scheduler.MultiFactorScheduler([4, 7], 0.1, 0.5, 3, 0.1)",
    "lr_scheduler.PolyScheduler(10, 0.5, 3, 0.1, 2, 0.2, 'constant')",
    "lr_scheduler.CosineScheduler(10, 0.5, 0.1, 3)",
]


def names_of(mx):
    gluon = mx.gluon
    modules = {name: getattr(mx, name) for name in ["nd", "init", "optimizer", "lr_scheduler"]}
    return {**modules, "gluon": gluon, "nn": gluon.nn, "rnn": gluon.rnn, "np": np}


def draw(mx, shape, seed, low=-1.0):
    return mx.nd.array(np.random.RandomState(seed).uniform(low, 1, shape))


def backward(mx, output):
    output.backward(draw(mx, (output.size,), 9).reshape(output.shape) if output.shape else draw(mx, (1,), 9)[0])


def run_op(mx, source):
    """Its outputs and, if it has any, its gradients."""
    inputs = {
        "x": draw(mx, (2, 3, 4), 0),
        "y": draw(mx, (2, 3, 4), 1),
        "p": draw(mx, (2, 3, 4), 2, 0.2),
        "m": draw(mx, (4, 5), 3),
        "t": mx.nd.array([[-2.5, -1, -0.5, 0, 0.5, 1.5, 1.5], [2.5, -1, -1, 0.5, 0.5, 2, -0.5]]),
        "scores": 3 * draw(mx, (7, 3, 5), 4),
    }
    fixed = {"i": mx.nd.array([[0, 2, 1, 2], [1, 1, 0, 2]]), "frames": mx.nd.array([7, 4, 5])}
    for array in inputs.values():
        array.attach_grad()
    with mx.autograd.record():
        result = eval(source, {**names_of(mx), **inputs, **fixed})
    outputs = list(result) if isinstance(result, (list, tuple)) else [result]
    # Both refuse to differentiate a constant. To ndrt comparisons and indices are too, where MXNet gives zeros.
    with contextlib.suppress(mx.MXNetError):
        backward(mx, outputs[0])
    return [*outputs, *(array.grad for array in inputs.values())]


def set_parameters(mx, block, x):
    block.initialize()
    block(x)
    parameters = list(block.collect_params().values())
    for seed, parameter in enumerate(parameters):
        parameter.set_data(draw(mx, parameter.shape, seed))
    return parameters


def run_layer(mx, source):
    block, x = eval(source, names_of(mx)), draw(mx, (2, 3, 4), 0)
    parameters = set_parameters(mx, block, x)
    x.attach_grad()
    with mx.autograd.record():
        output, states = block(x), []
        if source.startswith("rnn"):
            batch = 2 if "NTC" in source else 3
            output, states = block(x, [draw(mx, state.shape, 5) for state in block.begin_state(batch)])
    backward(mx, output)
    gradients = [parameter.grad() for parameter in parameters if parameter.grad_req != "null"]
    return [output, *states, x.grad, *gradients]


def initial_values(mx, source, shape):
    parameter = mx.gluon.Parameter("weight", shape=shape, init=eval(source, names_of(mx)))
    parameter.initialize()
    return parameter.data()


def run_fixed_initializer(mx, source):
    return [initial_values(mx, source, (8,) if "LSTM" in source else (2, 1, 4, 5))]


def run_drawn_initializer(mx, source):
    """Figures of the distribution, since the two libraries draw other values."""
    mx.random.seed(0)
    np.random.seed(0)
    values = initial_values(mx, source, (200, 100, 3, 3)).asnumpy()
    if "Orthogonal" in source:
        rows = values.reshape(200, -1)
        products = rows @ rows.T
        norms = np.diag(products)
        return [1 + np.array([norms.min(), norms.max(), np.abs(products - np.diag(norms)).max()])]
    return [np.array([values.std(), *np.quantile(values, [0.01, 0.2, 0.8, 0.99])])]


def run_optimizer(mx, source):
    block, x = mx.gluon.nn.Dense(3), draw(mx, (4, 5), 7)
    weight, bias = set_parameters(mx, block, x)
    bias.lr_mult, bias.wd_mult = 2.0, 0.5
    trainer = mx.gluon.Trainer(block.collect_params(), eval(source, names_of(mx)))
    for _ in range(6):
        with mx.autograd.record():
            loss = block(x).square()
        loss.backward()
        trainer.step(4)
    return [weight.data(), bias.data(), np.array(trainer.learning_rate)]


def run_schedule(mx, source):
    schedule = eval(source, names_of(mx))
    return [np.array([schedule(step) for step in range(14)])]


FAMILIES = {
    "ops": (run_op, [source.strip() for source in OPS]),
    "losses": (run_op, CTC),
    "layers": (run_layer, LAYERS),
    "fixed initializers": (run_fixed_initializer, [*FIXED_INITIALIZERS, "init.LSTMBias(2.0)"]),
    "drawn initializers": (run_drawn_initializer, DRAWN_INITIALIZERS),
    "optimizers": (run_optimizer, OPTIMIZERS),
    "schedules": (run_schedule, SCHEDULES),
    "exported models": (idioms.run, idioms.PROGRAMS),
}
