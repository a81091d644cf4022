"""The shared curves, isinf and isclose, and the ops on lines and triangles."""

from ndrt import nd

from .inputs import FLOATS, LAYOUTS, LONG, MATRIX, variants, with_gradients


def cases():
    def bend(make, op, dtype, layout):
        return with_gradients(make, getattr(nd, op), make.draw(MATRIX, dtype, layout))

    def classify(make, dtype, layout):
        x, y = (make.draw(MATRIX, dtype, layout) for _ in range(2))
        x[3] = float("inf")
        return [nd.isinf(x), nd.isclose(x, y, 0.5, 0.25)]

    def total(make, dtype, shape, axis):
        x = make.draw(shape, dtype)
        x[1, ::3] = float("nan")
        return [nd.nansum(x, axis)]

    def gather(make, dtype, shape, count):
        index = make.indices((shape[0], count, shape[2]), 0, shape[1])
        return with_gradients(make, lambda x: nd.gather(x, index, 1), make.draw(shape, dtype))

    def cut(make, dtype, shape, start):
        x = make.draw((shape[0] * shape[1] * shape[2] + start,), dtype)[start:].reshape(shape)
        return [nd.tril(x, 1), nd.triu(x, -2)]

    yield from variants(bend, ["arcsinh", "silu"], FLOATS, LAYOUTS)
    yield from variants(classify, FLOATS, LAYOUTS)
    yield from variants(total, FLOATS[:3], [(3, LONG)], [1])
    yield from variants(total, FLOATS[:3], [(7, 48), (7, 1031)], [0])
    yield from variants(gather, FLOATS, [(150, 7, 1), (3, 40, 19), (2, 7000, 1)], [9, 300])
    yield from variants(cut, ["uint8", "float16", "float32", "int64"], [(5, 7, 3), (2, 37, 70)], [0, 1])
