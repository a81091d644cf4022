from .inputs import MATRIX, STORED, variants


def cases():
    def assign(make, dtype):
        x = make.draw((9, 5), dtype)
        x[make.indices((20,), 0, 9)] = make.draw((20, 5), dtype)
        return [x]

    yield from variants(assign, STORED)
    yield from variants(lambda make: [make.draw(MATRIX, "float32")[make.draw(MATRIX, "bool")]])
