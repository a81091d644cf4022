import ndrt as mx
from ndrt import nd

from .inputs import FLOATS, LAYOUTS, MATRIX, variants, with_gradients
from .softmaxes import ROWS


def cases():
    def vary(make, dtype, shape, axes):
        return with_gradients(make, lambda x: nd.var(x, axis=axes), make.draw(shape, dtype))

    def standardize(make, dtype, shape):
        inputs = [make.draw(extents, dtype) for extents in (shape, shape[1:2], shape[1:2])]
        return with_gradients(make, lambda *arrays: nd.layer_norm(*arrays, axis=1), *inputs)

    def standardize_shifted(make, dtype):
        # The data and its gradient differ in alignment, so gamma and beta get a pass of their own.
        x = make.draw((64 * 200 + 1,), dtype)[1:].reshape(64, 200)
        return with_gradients(make, nd.layer_norm, x, make.draw((200,), dtype), make.draw((200,), dtype))

    def drop(make, dtype, layout, axes):
        mx.random.seed(0)
        return with_gradients(make, lambda x: nd.dropout(x, 0.25, axes=axes), make.draw(MATRIX, dtype, layout))

    yield from variants(vary, FLOATS, ROWS, [1])
    yield from variants(vary, ["float32"], [(20, 3, 5), (2, 3, 300)], [(0, 2)])
    yield from variants(standardize, FLOATS, [*ROWS, (700, 3), (1300, 20), (1, 400, 64)])
    yield from variants(standardize, ["float32"], [(64, 8200)])
    yield from variants(standardize_shifted, FLOATS)
    yield from variants(drop, FLOATS, LAYOUTS, [(), (0,)])
