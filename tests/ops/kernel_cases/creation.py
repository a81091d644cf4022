import ndrt as mx
from ndrt import nd

from .inputs import COMPUTED, FLOATS, NUMBERS, variants


def cases():
    def draw(make, op, dtype):
        mx.random.seed(0)
        return [getattr(nd, op)(*[0, 100] * (op == "random_randint"), shape=(1001,), ctx=make.ctx, dtype=dtype)]

    def shuffle(make, count):
        mx.random.seed(0)
        return [nd.random_permutation(count, make.ctx)]

    # About 20 pairs of these keys agree in their leading bits.
    yield from variants(shuffle, [300_007])
    yield from variants(draw, ["random_uniform", "random_normal"], FLOATS)
    yield from variants(draw, ["random_randint"], NUMBERS)
    yield from variants(draw, ["random_bernoulli"], COMPUTED)
    yield from variants(lambda make, dtype: [nd.arange(100, ctx=make.ctx, dtype=dtype)], COMPUTED)
