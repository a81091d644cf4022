"""A recorded max pool keeps where its results came from: on the CPU, in 16 bits if the image is small enough."""

import numpy as np
import pytest

from ndrt import autograd, nd


@pytest.mark.parametrize("channels_inside", [False, True])
@pytest.mark.parametrize("width", [21845, 21846])
def test_the_gradient_reaches_the_last_position_on_both_sides_of_the_limit(ctx, width, channels_inside):
    values = np.arange(2 * 3 * width, dtype="float32").reshape(1, 2, 3, width)
    x = (
        nd.array(values.transpose(0, 2, 3, 1), ctx).transpose((0, 3, 1, 2))
        if channels_inside
        else nd.array(values, ctx)
    )
    x.attach_grad()
    with autograd.record():
        # The outer rows of windows lie in the padding, and pass no gradient on.
        y = nd.pooling(x, kernel=(1, 2), pad=(1, 0))
    y.backward()
    np.testing.assert_array_equal(x.grad.asnumpy(), np.broadcast_to(np.arange(width) > 0, values.shape))
