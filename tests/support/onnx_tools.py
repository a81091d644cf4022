"""Runs exported files in ONNX Runtime."""

import numpy as np
import onnxruntime

import ndrt as mx
from ndrt import nd

# The exporter traces at none of these combinations.
SIZES = [{"N": 1, "H": 7, "W": 12}, {"N": 3, "H": 10, "W": 9}, {"N": 5, "H": 17, "W": 8}]


def session(path, optimized=True):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])


class Input:
    """A shape, which may have the names of SIZES, and a function of a generator and a shape that draws values."""

    def __init__(self, *shape, draw=lambda random, shape: random.normal(size=shape), dtype="float32"):
        self.shape, self.draw, self.dtype = shape, draw, dtype

    def shape_at(self, sizes):
        return [sizes.get(extent, extent) for extent in self.shape]


def whole(low, high, *shape, dtype="float32"):
    return Input(*shape, draw=lambda random, shape: random.integers(low, high, shape), dtype=dtype)


def weight(*shape, dtype="float32"):
    return nd.array(np.random.default_rng(len(shape)).normal(size=shape) / 2, mx.cpu(), dtype)


def assert_same(found, expected, tolerance=1e-5):
    expected = [x for x in expected if x is not None] if isinstance(expected, list | tuple) else [expected]
    for ours, theirs in zip(found, (x.asnumpy() for x in expected), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


def check_export(path, function, inputs, tolerance=1e-5):
    """One file with variable extents must give the function's results at all SIZES, and one with fixed ones at its."""
    named = {f"x{i}": each for i, each in enumerate(inputs)}
    dtypes = {name: each.dtype for name, each in named.items()}
    random = np.random.default_rng(0)
    for fixed, all_sizes in (({}, SIZES), (SIZES[1], SIZES[1:2])):
        mx.onnx.export(function, path, {name: each.shape_at(fixed) for name, each in named.items()}, dtypes=dtypes)
        runtime = session(path)
        for sizes in all_sizes:
            feed = {name: np.asarray(x.draw(random, x.shape_at(sizes)), x.dtype) for name, x in named.items()}
            expected = function(*(nd.array(x, mx.cpu(), x.dtype) for x in feed.values()))
            assert_same(runtime.run(None, feed), expected, tolerance)
