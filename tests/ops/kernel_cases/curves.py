from functools import partial

import ndrt as mx
from ndrt import nd

from .inputs import FLOATS, LAYOUTS, MATRIX, NUMBERS, variants

WITH_OPTIONS = {
    "clip": partial(nd.clip, a_min=0, a_max=1),
    "cube": lambda x: x**3,
    "elu": partial(nd.LeakyReLU, act_type="elu"),
}


def cases():
    def compute(make, op, dtype, layout):
        x, head = make.draw(MATRIX, dtype, layout), make.draw(MATRIX, dtype, layout)
        function = WITH_OPTIONS.get(op) or getattr(nd, op)
        if dtype not in FLOATS:
            return [function(x)]
        x.attach_grad()
        with mx.autograd.record():
            result = function(x)
        return [result, *mx.autograd.grad(result, [x], head)]

    real = "cos cube elu erf exp expm1 gelu leaky_relu log log1p rsqrt sigmoid sin softplus softsign sqrt tanh"
    yield from variants(compute, real.split(), FLOATS, LAYOUTS)
    yield from variants(compute, ["abs", "clip", "relu", "square"], NUMBERS, LAYOUTS)
