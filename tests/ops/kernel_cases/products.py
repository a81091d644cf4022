from ndrt import nd

from .inputs import NUMBERS, variants


def cases():
    def compute(make, dtype):
        return [nd.matmul(make.draw((2, 70, 33), dtype), make.draw((33, 67), dtype, "transposed"))]

    yield from variants(compute, NUMBERS)
