from ndrt import nd

from .inputs import COMPUTED, variants


def cases():
    def reverse(make, dtype, width):
        return [nd.sequence_reverse(make.draw((6, 4, width), dtype), make.indices((4,), 1, 7))]

    yield from variants(reverse, COMPUTED, [3, 16])
