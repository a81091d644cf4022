import itertools

from ndrt import nd

from .inputs import LAYOUTS, MATRIX, STORED, variants


def cases():
    def convert(make, source, target, layout):
        return [make.draw(MATRIX, source, layout).astype(target)]

    def permute(make, dtype, shape, axes):
        return [make.draw(shape, dtype).transpose(axes).copy()]

    def checked(make, source):
        return [nd.array(make.indices(MATRIX, 0, 100, source), make.ctx, "int8")]

    yield from variants(checked, ["float32", "int32", "uint64"])
    for pair in itertools.product(STORED, STORED):
        is_tuned = not {"float32", "float16", "bfloat16"}.isdisjoint(pair) or pair[0] == pair[1]
        yield from variants(convert, *zip(pair), LAYOUTS if is_tuned else ["stepped"])
    words = ["uint8", "float16", "float32", "float64"]
    yield from variants(permute, words, [(256, 384)], [(1, 0)])
    yield from variants(permute, words, [(101, 3, 5, 47)], [(3, 1, 0, 2)])
    yield from variants(lambda make, dtype: [make.draw(MATRIX, dtype)[:, 16:48].copy()], words)
