from ndrt import nd

from .inputs import FLOATS, STORED, variants, with_gradients

# One of each width. Signed and unsigned integers share their kernels.
WORDS = ["uint8", "float16", "float32", "int64"]
SUMMED = [*FLOATS, "int8", "int32", "int64"]


def cases():
    def take(make, dtype, width):
        return [nd.take(make.draw((9, 5, width), dtype), make.indices((20,), 0, 5), axis=1)]

    def pick(make, axis):
        x = make.draw((9, 2100), "float32")
        index = make.indices(x.shape[1 - axis : 2 - axis], 0, x.shape[axis])
        return with_gradients(make, lambda x: nd.pick(x, index, axis), x)

    def add(make, dtype, rows, count, named, width):
        base, values = make.draw((rows, width), dtype), make.draw((count, width), dtype)
        return [nd.scatter_add(base, make.indices((count,), 0, named), values)]

    yield from variants(take, STORED, [5])
    yield from variants(take, WORDS, [16, 67])
    yield from variants(pick, [0, 1])
    yield from variants(add, SUMMED, [9], [20, 1100], [9], [5])
    yield from variants(add, SUMMED, [9], [1100], [9], [67])
    # Buckets, a sort by several blocks, and sparse indices.
    yield from variants(add, ["float32"], [9000, 80_000], [9000], [9000, 20], [2])
    yield from variants(
        lambda make: [make.draw((9, 5), "float32")[make.indices((20,), 0, 9), make.indices((20,), 0, 5)]]
    )
    yield from variants(lambda make, dtype: [nd.one_hot(make.indices((20,), 0, 9), 9, dtype=dtype)], WORDS)
