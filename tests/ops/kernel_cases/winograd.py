from ndrt import autograd, nd


def cases():
    def layer(make, batch, channels, filters, height, width):
        # Positive, since the method's rounding errors are relative to the largest results.
        shapes = (
            (batch, channels, height, width),
            (filters, channels, 3, 3),
            (filters,),
            (batch, filters, height, width),
        )
        *inputs, head = (make.of(make.random.random(shape), "float32") for shape in shapes)
        for array in inputs:
            array.attach_grad()
        with autograd.record():
            result = nd.convolution(*inputs, pad=(1, 1))
        return [result, *autograd.grad(result, inputs, head)]

    # Rows that are written 16 bytes at a time, with the weight's sums in parts, and rows that are not.
    yield layer, (11, 65, 127, 27, 28)
    yield layer, (17, 255, 257, 7, 7)
