from ndrt import nd

from .inputs import LAYOUTS, LONG, MATRIX, variants


def cases():
    def centre(make, dtype, layout):
        return [nd.var(make.draw(MATRIX, dtype, layout), axis=1)]

    yield from variants(lambda make: [nd.var(make.draw((3, LONG), "float32"), axis=1)])
    yield from variants(centre, ["float32", "float64"], LAYOUTS)
