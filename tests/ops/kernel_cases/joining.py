from ndrt import nd

from .inputs import FLOATS, variants, with_gradients

WIDTHS = ["uint8", "float16", "float32", "int64"]


def cases():
    def join(make, count, dtype):
        return [nd.concat(*(make.draw((9, 1 + 5 * i % 23), dtype) for i in range(count)), dim=1)]

    def pad(make, layout, dtype):
        return [nd.pad(make.draw((9, 21), dtype, layout), mode, (1, 2, 3, 1), 5) for mode in ("constant", "reflect")]

    def unpad(make, mode, dtype):
        return with_gradients(make, lambda x: nd.pad(x, mode, (1, 2, 3, 1)), make.draw((9, 21), dtype))

    yield from variants(join, [3, 20], WIDTHS)
    yield from variants(pad, ["dense", "stepped"], WIDTHS)
    yield from variants(unpad, ["edge", "reflect"], FLOATS)
