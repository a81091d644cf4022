from ndrt import nd

from .inputs import COMPUTED, LONG, NUMBERS, variants


def cases():
    yield from variants(lambda make, dtype: [nd.argsort(make.draw((3, 50), dtype))], COMPUTED)
    yield from variants(lambda make, dtype: [nd.sort(make.draw((3, 4001), dtype))], ["float32", "float64"])
    yield from variants(lambda make, dtype: [nd.cumsum(make.draw((2, LONG), dtype), axis=1)], NUMBERS)
