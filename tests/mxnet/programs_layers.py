"""Convolutions, pools, normalisations and activations as layers, and nets of them: their numbers, texts and files."""

import contextlib
import importlib
import io
import tempfile
import zlib

import numpy as np
from programs import backward, draw

LINE, IMAGE, VOLUME = (2, 2, 5), (2, 2, 4, 3), (1, 2, 3, 2, 3)
# Each with the shape of its input. All arguments are given by position somewhere, which pins their order.
LAYERS = {
    "nn.Conv1D(2, 3)": LINE,
    "nn.Conv1D(2, 2, 2, 1, 2, 2, 'NCW', 'tanh', False, None, 'ones', 2)": LINE,
    "nn.Conv2D(1, (3, 2), (2, 1), 1, activation='relu')": IMAGE,
    "nn.Conv2D(2, 2, dilation=(2, 1), groups=2, use_bias=False)": IMAGE,
    "nn.Conv3D(1, 2, (1, 1, 2), (1, 0, 0), 1, 1, 'NCDHW', 'sigmoid')": VOLUME,
    "nn.Conv1DTranspose(1, 3, 2, 1, 1)": LINE,
    "nn.Conv2DTranspose(2, 2, (1, 2), (1, 1), (0, 1), (2, 1), 2, 'NCHW', 'tanh', False, None, 'ones', 2)": IMAGE,
    "nn.Conv2DTranspose(1, (1, 2))": IMAGE,
    "nn.Conv3DTranspose(1, (2, 1, 1), (2, 1, 1), (1, 0, 0))": VOLUME,
    "nn.MaxPool1D()": LINE,
    "nn.MaxPool1D(3, 2, 1, 'NWC', True)": (1, 6, 2),
    "nn.MaxPool2D()": IMAGE,
    "nn.MaxPool2D((3, 2), 2, (1, 0), 'NCHW', True)": IMAGE,
    "nn.MaxPool3D(2, None, 0, True, 'NDHWC')": (1, 3, 2, 3, 2),
    "nn.AvgPool1D(3, 2, 1, 'NCW', False, False)": LINE,
    "nn.AvgPool2D(3, 2, 1)": IMAGE,
    "nn.AvgPool2D(2, (1, 2), 1, True, 'NHWC', False)": (1, 2, 2, 2),
    "nn.AvgPool3D(2, 2, 0, True)": VOLUME,
    **{f"nn.Global{kind}Pool{len(x) - 2}D()": x for kind in ["Max", "Avg"] for x in [LINE, IMAGE, VOLUME]},
    "nn.GlobalAvgPool2D('NHWC')": IMAGE,
    "nn.ReflectionPad2D(1)": (1, 1, 2, 3),
    "nn.ReflectionPad2D((0, 0, 0, 0, 0, 1, 2, 0))": (1, 1, 2, 3),
    "nn.BatchNorm()": IMAGE,
    "nn.BatchNorm(-1, 0.5, 0.1, False, False)": LINE,
    "nn.BatchNorm(1, 0.5, 0.1, True, True, True, 'ones', 'zeros', 'ones', 'ones', 3)": (4, 3),
    "nn.BatchNormReLU()": IMAGE,
    "nn.GroupNorm()": LINE,
    "nn.GroupNorm(2, 0.1, False, False)": (2, 4, 3),
    "nn.GroupNorm(2)": (2, 4, 1, 3),
    **{f"nn.{name}": (2, 3) for name in ["LeakyReLU(0.1)", "ELU()", "ELU(0.3)", "SELU()", "GELU()", "Swish()"]},
    "nn.Swish(2.5)": (2, 3),
    "nn.PReLU()": LINE,
    "nn.PReLU('ones', 2)": LINE,
    "nn.Lambda('tanh')": (2, 3),
    "nn.Lambda(lambda x: x * x)": (2, 3),
    "nn.HybridLambda('relu')": (2, 3),
    "nn.HybridLambda(lambda F, x: F.exp(x))": (2, 3),
    "stack(contrib.Concurrent(1), nn.Dense(2), contrib.Identity())": (2, 3),
    "stack(contrib.HybridConcurrent(), nn.Conv1D(2, 3), nn.ELU())": LINE,
    "contrib.PixelShuffle1D(2)": (1, 4, 2),
    "contrib.PixelShuffle2D((2, 3))": (1, 12, 1, 2),
    "contrib.PixelShuffle3D((2, 1, 3))": (1, 6, 2, 2, 2),
}

# Each with the shape that it is exported at, and another that it then takes.
NETS = {
    "stack(nn.HybridSequential(), nn.Conv2D(4, 3, activation='relu'), nn.BatchNorm(), nn.MaxPool2D(ceil_mode=True), "
    "nn.Dropout(0.5), nn.GroupNorm(2), nn.PReLU(), nn.GlobalAvgPool2D(), nn.Flatten(), nn.Dense(2))": (
        (2, 3, 7, 6),
        (3, 3, 9, 11),
    ),
    "stack(nn.HybridSequential(), nn.ReflectionPad2D(1), nn.Conv2DTranspose(4, 2, 2, 2), nn.InstanceNorm(), "
    "contrib.PixelShuffle2D(2), nn.Swish(2), nn.AvgPool2D(4), nn.LeakyReLU(0.2))": ((1, 2, 2, 2), (2, 2, 3, 4)),
    "stack(nn.HybridSequential(), stack(contrib.HybridConcurrent(1), nn.Conv1D(2, 1), nn.SELU()), nn.BatchNorm(), "
    "nn.HybridLambda(lambda F, x: F.transpose(x, (2, 0, 1))), rnn.LSTM(2, 2, bidirectional=True), "
    "rnn.GRU(2), nn.Dense(1, flatten=False))": ((2, 2, 4), (3, 2, 5)),
    "stack(nn.HybridSequential(), rnn.RNN(2, layout='NTC'), nn.LayerNorm(), nn.GELU(), nn.GlobalMaxPool1D())": (
        (2, 3, 4),
        (1, 5, 4),
    ),
}
# SELU is in a net. By itself it has an entry in OTHER_GRADIENTS, which holds for every family.
DESCRIBED = [source for source in [*LAYERS, *NETS] if source != "nn.SELU()"]


def stack(parent, *children):
    parent.add(*children)
    return parent


def build(mx, source):
    """In a scope of its own, so that its names do not depend on what was made before."""
    contrib = importlib.import_module(f"{mx.__name__}.gluon.contrib").nn
    with mx.gluon.Block(prefix="net_").name_scope():
        return eval(source, {"nn": mx.gluon.nn, "rnn": mx.gluon.rnn, "contrib": contrib, "stack": stack})


def fill(mx, block, shape):
    block.initialize()
    block(draw(mx, shape, 0))
    parameters = list(block.collect_params().values())
    for seed, parameter in enumerate(parameters, 1):
        parameter.set_data(draw(mx, parameter.shape, seed, 0.2 if parameter.name.endswith("var") else -1))
    return parameters


def run_layer(mx, source):
    """In inference and in training, with the gradients and the states that training leaves."""
    block, x = build(mx, source), draw(mx, LAYERS[source], 0)
    parameters = fill(mx, block, x.shape)
    inferred = [block(x)] if "Batch" in source else []
    x.attach_grad()
    with mx.autograd.record():
        output = block(x)
    backward(mx, output)
    grads = [parameter.grad() for parameter in parameters if parameter.grad_req != "null"]
    states = [parameter.data() for parameter in parameters if "running" in parameter.name]
    return [*inferred, output, x.grad, *grads, *states]


def listing(arrays):
    return sorted((name, array.shape, np.dtype(array.dtype).name) for name, array in arrays.items())


def texts_of(mx, source):
    """What a block prints, calls its parameters, starts them at and saves."""
    block, shape = build(mx, source), LAYERS.get(source) or NETS[source][0]
    parameters = block.collect_params()
    texts = [block.prefix, block, [(name, entry.shape, entry.grad_req) for name, entry in parameters.items()]]
    block.initialize(mx.init.Constant(3))
    block(draw(mx, shape, 0))
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        block.summary(draw(mx, shape, 0))
    parameters.setattr("grad_req", "add")
    texts += [block, printed.getvalue()]
    texts += [[(entry.data().asnumpy().flat[0].item(), entry.grad_req) for entry in parameters.values()]]
    block.cast("float16")
    with tempfile.TemporaryDirectory() as folder:
        block.save_parameters(f"{folder}/net.params")
        texts.append(listing(mx.nd.load(f"{folder}/net.params")) if len(parameters.keys()) else [])
    return list(map(str, texts))


def checksum(text):
    return np.array(list(zlib.crc32(text.encode()).to_bytes(4, "little")))


def run_export(mx, source):
    """The names in the two files, and what they give at another size."""
    net, (shape, other) = build(mx, source), NETS[source]
    fill(mx, net, shape)
    net.hybridize()
    net(draw(mx, shape, 0))
    with tempfile.TemporaryDirectory() as folder:
        net.export(f"{folder}/net", 7)
        files = f"{folder}/net-symbol.json", f"{folder}/net-0007.params"
        symbol = mx.sym.load(files[0])
        names = [listing(mx.nd.load(files[1])), sorted(symbol.list_arguments()), symbol.list_auxiliary_states()]
        imported = mx.gluon.SymbolBlock.imports(files[0], ["data"], files[1], mx.current_context())
    return [checksum(str(names)), imported(draw(mx, other, 1))]


FAMILIES = {
    "spatial layers": (run_layer, list(LAYERS)),
    "texts of layers": (lambda mx, source: list(map(checksum, texts_of(mx, source))), DESCRIBED),
    "exported blocks": (run_export, list(NETS)),
}
