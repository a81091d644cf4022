import ndrt as mx
from ndrt import gluon, nd

from .inputs import COMPUTED, FLOATS, LAYOUTS, LONG, MATRIX, variants, with_gradients


def cases():
    def reduce(make, op, dtype):
        return [getattr(nd, op)(make.draw((3, LONG), dtype), axis=1)]

    def multiply(make, dtype):
        return [nd.prod(make.of(make.random.choice([-1, 1], (8, LONG)), dtype), axis=1)]

    def walk(make, shape, axes, dtype):
        x = make.draw(shape, dtype)
        return [x.sum(axes), x.argmax(axes), x[1:].max(axes), x[..., 1:].logsumexp(axes)]

    def fold_few_rows(make, op, columns, dtype):
        return [getattr(nd, op)(make.draw((7, columns), dtype), axis=0)]

    def differentiate(make, op, layout, dtype):
        return with_gradients(make, lambda x: getattr(nd, op)(x, 0), make.draw(MATRIX, dtype, layout))

    def describe(make, dtype):
        params = gluon.ParameterDict()
        weight = params.get("weight", shape=(LONG,), dtype=dtype)
        weight.initialize(mx.init.Constant(make.draw((LONG,), dtype)), make.ctx)
        return [nd.array(list(params.summary().replace(str(make.ctx), "").encode()), mx.cpu(), "uint8")]

    yield from variants(reduce, ["sum", "mean", "max", "min", "argmax", "argmin"], COMPUTED)
    yield from variants(reduce, ["norm", "logsumexp"], FLOATS)
    yield from variants(reduce, ["any", "all"], ["bool", "float16", "float32", "int64"])
    yield from variants(multiply, COMPUTED)
    for shape, axes in [((700, 5), 1), ((90, 3, 5), 1), ((300, 132), 0), ((4001, 5), 0), ((30, 3, 49), (0, 2))]:
        yield from variants(walk, [shape], [axes], ["float32", "float16"])
    yield from variants(fold_few_rows, ["sum", "prod", "max", "norm"], [48, 1031], ["float16", "bfloat16", "float32"])
    yield from variants(fold_few_rows, ["all"], [48, 1031], ["bool", "float16", "float32"])
    yield from variants(differentiate, ["max", "prod", "logsumexp"], LAYOUTS, FLOATS)
    yield from variants(describe, FLOATS)
