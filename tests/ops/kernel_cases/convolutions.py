from ndrt import nd

from .inputs import FLOATS, variants, with_gradients


def cases():
    def layer(make, dtype, data, weight, attrs):
        arrays = [make.draw(shape, dtype) for shape in (data, weight, weight[:1])]
        return with_gradients(make, lambda *inputs: nd.convolution(*inputs, **attrs), *arrays)

    def general(make, dtype):
        attrs = {"stride": (2, 1), "dilate": (2, 2), "pad": (1, 3), "num_group": 2}
        return layer(make, dtype, (2, 6, 9, 11), (4, 3, 3, 2), attrs)

    def long(make):
        return layer(make, "float32", (2, 2, 50), (3, 2, 33), {"pad": (4,)})

    def depthwise(make, dtype, data, weight):
        axes = len(data) - 2
        return layer(make, dtype, data, weight, {"stride": (2,) * axes, "pad": (1,) * axes, "num_group": data[1]})

    def depthwise_last(make, dtype):
        attrs = {"stride": (2, 1), "pad": (1, 1), "num_group": 36, "layout": "NHWC"}
        return layer(make, dtype, (9, 7, 6, 36), (36, 3, 4, 1), attrs)

    def strided(make, channels, filters, side, groups):
        attrs = {"stride": (2, 2), "pad": (1, 1), "num_group": groups}
        return layer(make, "float32", (2, channels * groups, side, side), (filters * groups, channels, 3, 2), attrs)

    yield from variants(general, FLOATS)
    yield from variants(depthwise_last, FLOATS)
    yield long, ()
    # Each count of sums that a thread may have.
    yield from ((strided, sizes) for sizes in [(3, 70, 15, 1), (32, 30, 70, 1), (8, 3, 5, 340), (16, 3, 5, 340)])
    yield from variants(depthwise, FLOATS, [(9, 3, 21, 19)], [(3, 1, 3, 4)])
    yield from variants(depthwise, FLOATS, [(2, 3, 4, 5, 6)], [(6, 1, 2, 3, 3)])
