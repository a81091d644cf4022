"""What the tests of training share."""

import numpy as np

import ndrt as mx
from ndrt import gluon


def values(array):
    return array.astype("float64").asnumpy()


def make_parameters(shapes, ctx, dtype="float32", prefix="p", seed=7):
    rng = np.random.default_rng(seed)
    params = [gluon.Parameter(f"{prefix}{i}", shape=shape, dtype=dtype) for i, shape in enumerate(shapes)]
    for p in params:
        p.initialize(ctx=ctx)
        p.set_data(mx.nd.array(rng.normal(size=p.shape), dtype="float64"))
    return params


def give_gradients(params, grads, ctx=None):
    """Has backward write these gradients, and returns them as each parameter's dtype rounds them."""
    with mx.autograd.record():
        heads = [p.data(ctx) * 1 for p in params]
    given = [mx.nd.array(g, head.context, "float64").astype(head.dtype) for g, head in zip(grads, heads, strict=True)]
    mx.autograd.backward(heads, given)
    return [values(grad) for grad in given]


class Model:
    """Two layers, with their names under a prefix."""

    def __init__(self, ctx, prefix="net0_", dtype="float32", inputs=5):
        self.params = gluon.ParameterDict(prefix)
        self.first = self.params.get("first_weight", shape=(inputs, 16), dtype=dtype, allow_deferred_init=True)
        self.bias = self.params.get("first_bias", shape=(16,), dtype=dtype)
        self.second = self.params.get("second_weight", shape=(16, 1), dtype=dtype)
        if ctx is not None:
            self.params.initialize(mx.init.Normal(0.5), ctx)

    def backward(self, x, dropout=False):
        with mx.autograd.record():
            hidden = mx.nd.tanh(mx.nd.dot(x, self.first.data(x.context)) + self.bias.data(x.context))
            if dropout:
                hidden = hidden * mx.random.bernoulli(0.8, hidden.shape, x.dtype, x.context)
            loss = mx.nd.square(mx.nd.dot(hidden, self.second.data(x.context)) - mx.nd.sin(x[:, :1]))
        loss.backward()

    def weights(self):
        return np.concatenate([values(p.list_data()[0]).ravel() for p in self.params.values()])

    def train(self, trainer, steps):
        """On random batches, with dropout and clipping."""
        for _ in range(steps):
            self.backward(mx.random.normal(0, 1, (8, 5), self.first.dtype, self.first.list_ctx()[0]), dropout=True)
            trainer.allreduce_grads()
            gluon.utils.clip_global_norm([p.grad() for p in self.params.values()], 10, check_isfinite=False)
            trainer.update(8)
        return self.weights()
