from ndrt import nd

from .inputs import COMPUTED, NUMBERS, STORED, variants


def cases():
    def take(make, dtype):
        return [nd.take(make.draw((9, 5), dtype), make.indices((20,), 0, 9))]

    def add(make, dtype):
        return [nd.scatter_add(make.draw((9, 5), dtype), make.indices((20,), 0, 9), make.draw((20, 5), dtype))]

    yield from variants(take, STORED)
    yield from variants(add, NUMBERS)
    yield from variants(
        lambda make: [make.draw((9, 5), "float32")[make.indices((20,), 0, 9), make.indices((20,), 0, 5)]]
    )
    yield from variants(lambda make, dtype: [nd.one_hot(make.indices((20,), 0, 9), 9, dtype=dtype)], COMPUTED)
