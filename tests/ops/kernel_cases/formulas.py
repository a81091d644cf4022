from functools import partial

from ndrt import nd

from .inputs import COMPUTED, FLOATS, LAYOUTS, MATRIX, NUMBERS, variants, with_gradients


def cases():
    def compute(make, op, dtype, layout, arity):
        return [getattr(nd, op)(*(make.draw(MATRIX, dtype, layout) for _ in range(arity)))]

    def choose(make, dtype, layout):
        return [nd.where(*(make.draw(MATRIX, each, layout) for each in ("bool", dtype, dtype)))]

    def differentiate(make, op, dtype, layout):
        operands = (make.draw(MATRIX, dtype, layout) for _ in range(2))
        return with_gradients(make, getattr(nd, op), *operands)

    def rectify(make, dtype, layout):
        prelu = partial(nd.LeakyReLU, act_type="prelu")
        return with_gradients(make, prelu, make.draw(MATRIX, dtype, layout), make.draw(MATRIX[1:], dtype))

    def add_three(make, dtype):
        return [nd.add_n(*make.draw((3, 1001), dtype))]

    for ops, dtypes, arity in [
        ("ceil floor isfinite isnan rint round trunc", FLOATS, 1),
        ("negative sign", NUMBERS, 1),
        ("logical_not", ["bool"], 1),
        ("weigh", FLOATS, 2),
        ("add broadcast_div floor_divide mod multiply power subtract", NUMBERS, 2),
        ("equal less less_equal maximum minimum not_equal", COMPUTED, 2),
        ("logical_and logical_or logical_xor", ["bool"], 2),
    ]:
        yield from variants(compute, ops.split(), dtypes, LAYOUTS, [arity])
    yield from variants(choose, COMPUTED, LAYOUTS)
    yield from variants(differentiate, ["divide", "maximum", "mod", "power"], FLOATS, LAYOUTS)
    yield from variants(rectify, FLOATS, LAYOUTS)
    yield from variants(add_three, FLOATS)
