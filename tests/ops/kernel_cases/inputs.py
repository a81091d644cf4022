"""What the cases draw their inputs with."""

import itertools

import numpy as np

import ndrt as mx
from ndrt import nd

ROUNDING = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 2e-5, "float64": 1e-11}
FLOATS = list(ROUNDING)
NUMBERS = [*FLOATS, "int8", "uint8", "int32", "int64"]
COMPUTED = [*NUMBERS, "bool"]
STORED = [*COMPUTED, "int16", "uint16", "uint32", "uint64"]
# For the vectorised, the tiled and the general kernel. Tiles are 32 or 64 wide, so some are partly filled.
LAYOUTS = ["dense", "transposed", "stepped"]
MATRIX = (70, 80)
LONG = 40_003


class Inputs:
    """Gives the same values on any context, and launches no kernel for them."""

    def __init__(self, ctx):
        self.ctx = ctx
        self.random = np.random.default_rng(0)

    def of(self, values, dtype):
        return nd.array(values, mx.cpu(), "float64").astype(dtype).copyto(self.ctx)

    def draw(self, shape, dtype, layout="dense"):
        if layout == "transposed":
            return self.draw(shape[::-1], dtype).T
        if layout == "stepped":
            return self.draw((*shape[:-1], 2 * shape[-1]), dtype)[..., ::2]
        if dtype in FLOATS:
            return self.of(self.random.normal(size=shape), dtype)
        return self.indices(shape, -100 * dtype.startswith("int"), 2 if dtype == "bool" else 100, dtype)

    def indices(self, shape, low, high, dtype="int32"):
        return self.of(self.random.integers(low, high, shape), dtype)


def with_gradients(make, function, *leaves):
    for leaf in leaves:
        leaf.attach_grad()
    with mx.autograd.record():
        result = function(*leaves)
    return [result, *mx.autograd.grad(result, list(leaves), make.draw(result.shape, result.dtype.__name__))]


def variants(compute, *choices):
    return ((compute, arguments) for arguments in itertools.product(*choices))
