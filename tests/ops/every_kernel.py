"""Reaches each GPU kernel that is compiled into the library, in few launches, and compares it with the CPU.

The other tests check the CPU against references, at sizes too small for most tuned kernels. Run this file under
compute-sanitizer, with NDRT_BLAS=0 for the plain GEMM. The arguments, if any, name the families to run.
"""

import itertools
import sys
from functools import partial

import numpy as np

import ndrt as mx
from ndrt import gluon, nd

ROUNDING = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 2e-5, "float64": 1e-11}
FLOATS = list(ROUNDING)
NUMBERS = [*FLOATS, "int8", "uint8", "int32", "int64"]
COMPUTED = [*NUMBERS, "bool"]
STORED = [*COMPUTED, "int16", "uint16", "uint32", "uint64"]
# For the vectorised, the tiled and the general kernel. Tiles are 32 or 64 wide, so some are partly filled.
LAYOUTS = ["dense", "transposed", "stepped"]
MATRIX = (70, 80)
LONG = 40_003


class Inputs:
    """Gives the same values on any context, and launches no kernel for them."""

    def __init__(self, ctx):
        self.ctx = ctx
        self.random = np.random.default_rng(0)

    def of(self, values, dtype):
        return nd.array(values, mx.cpu(), "float64").astype(dtype).copyto(self.ctx)

    def draw(self, shape, dtype, layout="dense"):
        if layout == "transposed":
            return self.draw(shape[::-1], dtype).T
        if layout == "stepped":
            return self.draw((*shape[:-1], 2 * shape[-1]), dtype)[..., ::2]
        if dtype in FLOATS:
            return self.of(self.random.normal(size=shape), dtype)
        return self.indices(shape, -100 * dtype.startswith("int"), 2 if dtype == "bool" else 100, dtype)

    def indices(self, shape, low, high, dtype="int32"):
        return self.of(self.random.integers(low, high, shape), dtype)


def with_gradients(make, function, *leaves):
    for leaf in leaves:
        leaf.attach_grad()
    with mx.autograd.record():
        result = function(*leaves)
    return [result, *mx.autograd.grad(result, list(leaves), make.draw(result.shape, result.dtype.__name__))]


def curves():
    def compute(make, op, dtype, layout):
        x, head = make.draw(MATRIX, dtype, layout), make.draw(MATRIX, dtype, layout)
        function = partial(nd.clip, a_min=0, a_max=1) if op == "clip" else getattr(nd, op)
        if dtype not in FLOATS:
            return [function(x)]
        x.attach_grad()
        with mx.autograd.record():
            result = function(x)
        return [result, *mx.autograd.grad(result, [x], head)]

    real = "cos erf exp expm1 gelu leaky_relu log log1p rsqrt sigmoid sin softplus sqrt tanh"
    yield from variants(compute, real.split(), FLOATS, LAYOUTS)
    yield from variants(compute, ["abs", "clip", "relu", "square"], NUMBERS, LAYOUTS)


def formulas():
    def compute(make, op, dtype, layout, arity):
        return [getattr(nd, op)(*(make.draw(MATRIX, dtype, layout) for _ in range(arity)))]

    def choose(make, dtype, layout):
        return [nd.where(*(make.draw(MATRIX, each, layout) for each in ("bool", dtype, dtype)))]

    def share(make, dtype, layout):
        return with_gradients(make, nd.maximum, *(make.draw(MATRIX, dtype, layout) for _ in range(2)))

    for ops, dtypes, arity in [
        ("ceil floor isfinite isnan rint round trunc", FLOATS, 1),
        ("negative sign", NUMBERS, 1),
        ("logical_not", ["bool"], 1),
        ("weigh", FLOATS, 2),
        ("add broadcast_div floor_divide mod multiply power subtract", NUMBERS, 2),
        ("equal less less_equal maximum minimum not_equal", COMPUTED, 2),
        ("logical_and logical_or logical_xor", ["bool"], 2),
    ]:
        yield from variants(compute, ops.split(), dtypes, LAYOUTS, [arity])
    yield from variants(choose, COMPUTED, LAYOUTS)
    yield from variants(share, FLOATS, LAYOUTS)


def copies():
    def convert(make, source, target, layout):
        return [make.draw(MATRIX, source, layout).astype(target)]

    def permute(make, dtype, shape, axes):
        return [make.draw(shape, dtype).transpose(axes).copy()]

    def checked(make, source):
        return [nd.array(make.indices(MATRIX, 0, 100, source), make.ctx, "int8")]

    yield from variants(checked, ["float32", "int32", "uint64"])
    for pair in itertools.product(STORED, STORED):
        is_tuned = "float32" in pair or pair[0] == pair[1]
        yield from variants(convert, *zip(pair), LAYOUTS if is_tuned else ["stepped"])
    words = ["uint8", "float16", "float32", "float64"]
    yield from variants(permute, words, [(256, 384)], [(1, 0)])
    yield from variants(permute, words, [(101, 3, 5, 47)], [(3, 1, 0, 2)])
    yield from variants(lambda make, dtype: [make.draw(MATRIX, dtype)[:, 16:48].copy()], words)


def reductions():
    def reduce(make, op, dtype):
        return [getattr(nd, op)(make.draw((3, LONG), dtype), axis=1)]

    def multiply(make, dtype):
        return [nd.prod(make.of(make.random.choice([-1, 1], (8, LONG)), dtype), axis=1)]

    def centre(make, dtype, layout):
        return [nd.var(make.draw(MATRIX, dtype, layout), axis=1)]

    def describe(make, dtype):
        params = gluon.ParameterDict()
        weight = params.get("weight", shape=(LONG,), dtype=dtype)
        weight.initialize(mx.init.Constant(make.draw((LONG,), dtype)), make.ctx)
        return [nd.array(list(params.summary().replace(str(make.ctx), "").encode()), mx.cpu(), "uint8")]

    yield from variants(reduce, ["sum", "mean", "max", "min", "argmax", "argmin"], COMPUTED)
    yield from variants(reduce, ["norm", "logsumexp"], FLOATS)
    yield from variants(reduce, ["var"], ["float32"])
    yield from variants(centre, ["float32", "float64"], LAYOUTS)
    yield from variants(reduce, ["any", "all"], ["bool"])
    yield from variants(multiply, COMPUTED)
    yield from variants(describe, FLOATS)
    yield from variants(lambda make, dtype: [nd.cumsum(make.draw((2, LONG), dtype), axis=1)], NUMBERS)


def softmaxes():
    def compute(make, op, dtype, shape, layout, axis):
        return [getattr(nd, op)(make.draw(shape, dtype, layout), axis=axis)]

    ops = ["softmax", "log_softmax"]
    yield from variants(compute, ops, FLOATS, [(3, 29), (3, 1001), (3, 1008), (2, 17_001)], ["dense"], [1])
    yield from variants(compute, ops, FLOATS, [MATRIX], LAYOUTS, [0])
    yield from variants(compute, ops, FLOATS, [(LONG, 2)], ["dense"], [0])


def indexing():
    def take(make, dtype):
        return [nd.take(make.draw((9, 5), dtype), make.indices((20,), 0, 9))]

    def assign(make, dtype):
        x = make.draw((9, 5), dtype)
        x[make.indices((20,), 0, 9)] = make.draw((20, 5), dtype)
        return [x]

    def add(make, dtype):
        return [nd.scatter_add(make.draw((9, 5), dtype), make.indices((20,), 0, 9), make.draw((20, 5), dtype))]

    def sequences(make, dtype):
        return [nd.sequence_reverse(make.draw((6, 4, 3), dtype), make.indices((4,), 1, 7))]

    yield from variants(take, STORED)
    yield from variants(assign, STORED)
    yield from variants(add, NUMBERS)
    yield from variants(
        lambda make: [make.draw((9, 5), "float32")[make.indices((20,), 0, 9), make.indices((20,), 0, 5)]]
    )
    yield from variants(lambda make: [make.draw(MATRIX, "float32")[make.draw(MATRIX, "bool")]])
    yield from variants(sequences, COMPUTED)
    yield from variants(lambda make, dtype: [nd.one_hot(make.indices((20,), 0, 9), 9, dtype=dtype)], COMPUTED)
    yield from variants(lambda make, dtype: [nd.argsort(make.draw((3, 50), dtype))], COMPUTED)
    yield from variants(lambda make, dtype: [nd.sort(make.draw((3, 4001), dtype))], ["float32", "float64"])


def creation():
    def draw(make, op, dtype):
        mx.random.seed(0)
        return [getattr(nd, op)(*[0, 100] * (op == "random_randint"), shape=(1001,), ctx=make.ctx, dtype=dtype)]

    yield from variants(draw, ["random_uniform", "random_normal"], FLOATS)
    yield from variants(draw, ["random_randint"], NUMBERS)
    yield from variants(draw, ["random_bernoulli"], COMPUTED)
    yield from variants(lambda make, dtype: [nd.arange(100, ctx=make.ctx, dtype=dtype)], COMPUTED)


def products():
    def compute(make, dtype):
        return [nd.matmul(make.draw((2, 70, 33), dtype), make.draw((33, 67), dtype, "transposed"))]

    yield from variants(compute, NUMBERS)


def ctc():
    def compute(make, dtype, classes, frames):
        logits = make.draw((frames, 2, classes), dtype)
        labels, lengths = make.indices((2, 3), 1, classes), make.of([3, 2], "int32")
        results = with_gradients(make, lambda x: nd.ctc_loss(x, labels, label_lengths=lengths), logits)
        return [*results, *nd.ctc_loss_and_grad(logits, labels.reshape(-1)[:5], label_lengths=lengths)]

    def decode(make, dtype):
        logits = make.draw((40, 2, 29), dtype)
        return [*nd.ctc_align(logits, make.indices((2, 9), 1, 29)), *nd.ctc_greedy_decode(logits)]

    yield from variants(compute, FLOATS, [29, 101, 104, 17_001], [8])
    yield from variants(compute, FLOATS, [29, 101, 104], [200])
    yield from variants(decode, FLOATS)


def recurrent():
    def compute(make, mode, dtype, samples):
        units, gates = 20, {"rnn_tanh": 1, "gru": 3, "lstm": 4}[mode]
        weights = make.of(make.random.normal(size=2 * gates * units * (5 + units + 2)) / 4, dtype)
        options = {"state_size": units, "mode": mode, "bidirectional": True}
        lengths = nd.array(make.random.integers(1, 4, samples), mx.cpu(), "int32")
        layer = partial(nd.rnn, sequence_length=lengths, **options)
        return with_gradients(make, layer, make.draw((3, samples, 5), dtype), weights)

    modes = ["rnn_tanh", "gru", "lstm"]
    # On an H100: tiles of 4 samples, tiles of 16, and a launch for each step.
    yield from variants(compute, modes, ["float32"], [5, 300, 9000])
    yield from variants(compute, modes, ["float64"], [5])


def optimizers():
    def compute(make, name, options, is_checked=False):
        weight = gluon.Parameter("weight", shape=(LONG,))
        weight.initialize(mx.init.Constant(make.draw((LONG,), "float32")), make.ctx)
        with mx.autograd.record():
            loss = nd.square(weight.data()[make.indices((LONG,), 0, LONG)] if is_checked else weight.data())
        loss.backward()
        norm = gluon.utils.clip_global_norm([weight.grad()], 100, check_isfinite=False)
        gluon.Trainer([weight], name, {"learning_rate": 0.5, **options}).step(1)
        return [weight.data(), norm.astype("float32")]

    yield from variants(compute, ["sgd"], [{}, {"momentum": 0.9}])
    yield from variants(compute, ["rmsprop"], [{"epsilon": 0.1}, {"epsilon": 0.1, "centered": True}])
    yield from variants(compute, ["adam"], [{}], [False, True])


FAMILIES = [curves, formulas, copies, reductions, softmaxes, indexing, creation, products, ctc, recurrent, optimizers]


def variants(compute, *choices):
    return ((compute, arguments) for arguments in itertools.product(*choices))


def compare(found, expected, label):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype), label
    rounding = ROUNDING.get(expected.dtype.__name__, 0)
    found, expected = (
        x.copyto(mx.cpu()).astype("float64" if rounding else x.dtype).asnumpy() for x in (found, expected)
    )
    sizes = np.abs(expected[np.isfinite(expected)])
    # A small result may be a difference of typical ones, or as in CTC, of probabilities.
    scale = max(sizes.mean(), min(sizes.max(), 1) / 8)
    np.testing.assert_allclose(found, expected, rtol=rounding, atol=rounding * scale, err_msg=label)


def run(ctx, families=FAMILIES):
    """Returns what differs from the CPU."""
    failures = []
    for compute, arguments in itertools.chain(*(family() for family in families)):
        results = (compute(Inputs(each), *arguments) for each in (ctx, mx.cpu()))
        for position, pair in enumerate(zip(*results, strict=True)):
            try:
                compare(*pair, f"result {position} of {compute.__qualname__}{arguments}")
            except AssertionError as error:
                failures.append(str(error))
    return failures


if __name__ == "__main__":
    chosen = [globals()[name] for name in sys.argv[1:]]
    sys.exit("\n".join(run(mx.gpu(), chosen or FAMILIES)) or 0)
