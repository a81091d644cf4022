from .inputs import LAYOUTS, MATRIX, variants, with_gradients

WIDTHS = ["uint8", "float16", "float32", "int64"]


def cases():
    def assign(make, dtype, shape, count):
        x = make.draw(shape, dtype)
        x[make.indices((count,), 0, shape[0])] = make.draw((count, shape[1]), dtype)
        return [x]

    def mask(make, dtype):
        x, chosen = make.draw((3, 3001), dtype), make.draw((3, 3001), "bool")
        x[chosen] = x[chosen][::-1]
        return [x, x.T[chosen[0]]]

    def fill(make, dtype, layout):
        x = make.draw(MATRIX, dtype)
        x[make.draw(MATRIX, "bool", layout)] = 7
        return [x]

    def pairs(make):
        return [make.draw(MATRIX, "float32")[make.indices((9,), 0, 70), make.indices((9,), 0, 80)]]

    yield from variants(assign, WIDTHS, [(9, 5)], [20])
    yield from variants(assign, ["float32"], [(200, 133), (200, 132)], [5, 600])
    yield from variants(assign, ["uint8"], [(2000, width) for width in (1, 2, 4, 8, 16, 129)] + [(140_000, 4)], [8200])
    yield from variants(mask, WIDTHS)
    yield from variants(fill, WIDTHS, LAYOUTS)
    yield from variants(pairs)
    yield from variants(
        lambda make: with_gradients(make, lambda x: x[make.draw(MATRIX, "bool")], make.draw(MATRIX, "float32"))
    )
