from ndrt import nd

from .inputs import FLOATS, variants, with_gradients


def cases():
    def layer(make, dtype, data, weight, attrs):
        arrays = [make.draw(shape, dtype) for shape in (data, weight, weight[:1])]
        return with_gradients(make, lambda *inputs: nd.convolution(*inputs, **attrs), *arrays)

    def general(make, dtype):
        attrs = {"stride": (2, 1), "dilate": (1, 2), "pad": (1, 3), "num_group": 2}
        return layer(make, dtype, (2, 6, 9, 11), (4, 3, 3, 2), attrs)

    def depthwise(make, dtype, data, weight):
        axes = len(data) - 2
        return layer(make, dtype, data, weight, {"stride": (2,) * axes, "pad": (1,) * axes, "num_group": data[1]})

    yield from variants(general, FLOATS)
    yield from variants(depthwise, FLOATS, [(9, 3, 21, 19)], [(3, 1, 3, 4)])
    yield from variants(depthwise, FLOATS, [(2, 3, 4, 5, 6)], [(6, 1, 2, 3, 3)])
