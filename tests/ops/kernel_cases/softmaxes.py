from ndrt import nd

from .inputs import FLOATS, variants, with_gradients

# Along axis 1: lines in shared memory, in registers with and without edges, in a cluster, in parts, and streamed.
ROWS = [(70, 5), (3, 1001), (5, 72), (1, 33_001), (1, 700, 20), (1, 150, 200)]


def cases():
    def normalise(make, op, dtype, shape):
        return with_gradients(make, lambda x: getattr(nd, op)(x, axis=1), make.draw(shape, dtype))

    def lose(make, dtype, shape):
        labels = make.indices((shape[0], *shape[2:]), 0, shape[1])
        return with_gradients(make, lambda x: nd.cross_entropy(x, labels, axis=1), make.draw(shape, dtype))

    yield from variants(normalise, ["softmax", "log_softmax"], FLOATS, ROWS)
    yield from variants(lose, FLOATS, ROWS)
