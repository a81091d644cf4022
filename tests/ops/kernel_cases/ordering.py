from ndrt import nd

from .inputs import FLOATS, LONG, variants, with_gradients


def cases():
    def largest(make, dtype, length_and_k):
        length, k = length_and_k
        return nd.topk(make.draw((2, length), dtype), k=k, ret_typ="both")

    def sort(make, dtype):
        return with_gradients(make, lambda x: nd.sort(x, axis=1), make.draw((3, 50, 9), dtype))

    def cumsum(make, dtype, shape):
        x = make.indices(shape, -3, 4, dtype)
        return with_gradients(make, lambda x: nd.cumsum(x, axis=1), x) if dtype in FLOATS else [nd.cumsum(x, axis=1)]

    yield from variants(largest, ["float32", "float64"], [(700, 700), (9001, 9001), (9001, 5), (9001, 2000)])
    yield from variants(sort, ["float16", "float32", "float64"])
    yield from variants(lambda make: [nd.topk(make.draw((3, 50), "int8"), k=4, ret_typ="mask")])
    yield from variants(cumsum, [*FLOATS, "int64"], [(2, LONG), (2, 200, 3)])
