from functools import partial

from ndrt import nd

from .inputs import FLOATS, variants, with_gradients

# The last has so few and so large windows that each gets a team of threads.
WINDOWS = [{"kernel": (3, 3), "stride": (2, 2), "pad": (1, 1)}, {"kernel": (9, 8), "stride": (3, 4)}]


def cases():
    def pool(make, dtype, layout, window, pool_type):
        # With 16 channels last, a thread takes a packet of them. The five of a dense image leave some lanes empty.
        x = make.draw((2, 11, 13, 16) if layout == "NHWC" else (1, 5, 11, 13), dtype)
        function = partial(nd.pooling, pool_type=pool_type, p_value=2, layout=layout, **window)
        return [function(x), *with_gradients(make, function, x)]

    def pool_volumes(make, dtype):
        return with_gradients(make, partial(nd.pooling, kernel=(2, 2, 2)), make.draw((1, 3, 3, 4, 5), dtype))

    def resize(make, dtype):
        return with_gradients(make, partial(nd.bilinear_resize, height=9, width=20), make.draw((2, 3, 4, 5), dtype))

    def standardize(make, dtype, shape, layout):
        lines = [abs(make.draw(shape[1:2], "float32")) for _ in range(4)]
        return [nd.batch_norm(make.draw(shape, dtype, layout), *lines, fix_gamma=False)]

    yield from variants(pool, FLOATS, ["NCHW", "NHWC"], WINDOWS, ["max", "avg", "lp"])
    yield from variants(pool_volumes, FLOATS)
    yield from variants(resize, FLOATS)
    yield from variants(standardize, FLOATS, [(70, 16), (3, 5, 8), (3, 5, 7)], ["dense", "stepped"])
