import ndrt as mx
from ndrt import gluon, nd

from .inputs import COMPUTED, FLOATS, LONG, variants


def cases():
    def reduce(make, op, dtype):
        return [getattr(nd, op)(make.draw((3, LONG), dtype), axis=1)]

    def multiply(make, dtype):
        return [nd.prod(make.of(make.random.choice([-1, 1], (8, LONG)), dtype), axis=1)]

    def describe(make, dtype):
        params = gluon.ParameterDict()
        weight = params.get("weight", shape=(LONG,), dtype=dtype)
        weight.initialize(mx.init.Constant(make.draw((LONG,), dtype)), make.ctx)
        return [nd.array(list(params.summary().replace(str(make.ctx), "").encode()), mx.cpu(), "uint8")]

    yield from variants(reduce, ["sum", "mean", "max", "min", "argmax", "argmin"], COMPUTED)
    yield from variants(reduce, ["norm", "logsumexp"], FLOATS)
    yield from variants(reduce, ["any", "all"], ["bool"])
    yield from variants(multiply, COMPUTED)
    yield from variants(describe, FLOATS)
