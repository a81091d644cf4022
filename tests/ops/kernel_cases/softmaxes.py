from ndrt import nd

from .inputs import FLOATS, LAYOUTS, LONG, MATRIX, variants


def cases():
    def compute(make, op, dtype, shape, layout, axis):
        return [getattr(nd, op)(make.draw(shape, dtype, layout), axis=axis)]

    ops = ["softmax", "log_softmax"]
    yield from variants(compute, ops, FLOATS, [(3, 29), (3, 1001), (3, 1008), (2, 17_001)], ["dense"], [1])
    yield from variants(compute, ops, FLOATS, [MATRIX], LAYOUTS, [0])
    yield from variants(compute, ops, FLOATS, [(LONG, 2)], ["dense"], [0])
