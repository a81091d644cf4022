import ndrt as mx
from ndrt import nd

from .inputs import variants, with_gradients

FUSED = ["float32", "float16", "bfloat16"]


def cases():
    def fused(make, dtype, data, weight, attrs):
        x = make.draw(data, dtype)
        weight, bias = make.draw(weight, dtype), make.draw(weight[:1], dtype)

        def layer(x):
            y = nd.convolution(x, weight, bias, **attrs)
            return nd.relu(y + x if y.shape == x.shape else y)

        return mx.Model.trace(layer, x)(x)

    def pointwise(make, dtype, sizes):
        side, channels, filters = sizes
        return fused(make, dtype, (1, channels, side, side), (filters, channels, 1, 1), {})

    def padded_and_split(make, dtype):
        return fused(make, dtype, (2, 70, 5, 4), (70, 70, 3, 3), {"pad": (1, 1)})

    def depthwise(make, dtype, window):
        side, stride = window
        attrs = {"stride": (stride, stride), "pad": (1, 1), "num_group": 12}
        return fused(make, dtype, (2, 12, 9, 11), (12, 1, side, side), attrs)

    def weight_gradient(make, sizes):
        side, channels, filters = sizes
        x, weight = make.draw((2, channels, side, side), "float32"), make.draw((filters, channels, 3, 3), "float32")
        return with_gradients(make, lambda weight: nd.convolution(x, weight, pad=(1, 1)), weight)[1:]

    # Each size has another tile.
    yield from variants(pointwise, FUSED, [(93, 8, 24), (65, 8, 24), (9, 8, 24)])
    yield from variants(pointwise, FUSED[:1], [(81, 72, 248), (65, 8, 56)])
    yield from variants(pointwise, FUSED[1:], [(113, 72, 248), (65, 8, 120)])
    yield from variants(padded_and_split, FUSED)
    yield from variants(depthwise, FUSED, [(3, 1), (3, 2), (4, 3)])
    yield from variants(weight_gradient, [(5, 7, 30), (43, 56, 30), (73, 7, 60), (67, 56, 120)])
