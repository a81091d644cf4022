from ndrt import nd

from .inputs import FLOATS, variants, with_gradients


def cases():
    def layer(make, dtype, data, weight, attrs):
        arrays = [make.draw(shape, dtype) for shape in (data, weight, weight[:1])]
        return with_gradients(make, lambda *inputs: nd.convolution(*inputs, **attrs), *arrays)

    def general(make, dtype):
        attrs = {"stride": (2, 1), "dilate": (1, 2), "pad": (1, 3), "num_group": 2}
        return layer(make, dtype, (2, 6, 9, 11), (4, 3, 3, 2), attrs)

    yield from variants(general, FLOATS)
