from ndrt import nd

from .inputs import FLOATS, NUMBERS, variants


def cases():
    def compute(make, dtype):
        return [nd.matmul(make.draw((2, 70, 73), dtype), make.draw((73, 67), dtype, "transposed"))]

    def layer(make, dtype, sizes, layout):
        m, k, n = sizes
        return [nd.fully_connected(make.draw((m, k), dtype, layout), make.draw((n, k), dtype), make.draw((n,), dtype))]

    yield from variants(compute, NUMBERS)
    yield from variants(
        layer, FLOATS, [(301, 7, 5), (13, 4099, 10), (2, 4099, 3), (20, 70, 19)], ["dense", "transposed"]
    )
