"""What the tests of models share: symbol files that a test writes, and a comparison."""

import json

import numpy as np

import ndrt
from ndrt import _core


def assert_close(found, expected, tolerance=1e-5):
    """Relative to the largest finite element. NaN and infinities must be in the same places."""
    found, expected = (x.asnumpy() if isinstance(x, ndrt.NDArray) else np.asarray(x) for x in (found, expected))
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    np.testing.assert_allclose(found.astype(float), expected.astype(float), rtol=0, atol=tolerance * largest)


def kernels_of(model, *inputs, **named):
    """The name of each step of a plan."""
    lines = model.describe_plan(*inputs, **named).splitlines()[:-1]
    return [line.partition("= ")[2].partition("(")[0] for line in lines]


class Net:
    """A symbol and its parameters. A node is known by its position."""

    def __init__(self, dtype="float32"):
        self.nodes, self.params, self.dtype = [], {}, dtype
        self.rng = np.random.default_rng(0)

    def op(self, op, name, /, *inputs, **attrs):
        attrs = {key: str(value) for key, value in attrs.items()}
        self.nodes.append({"op": op, "name": name, "attrs": attrs, "inputs": [[node, 0, 0] for node in inputs]})
        return len(self.nodes) - 1

    def variable(self, name, **attrs):
        return self.op("null", name, **attrs)

    def parameter(self, name, *shape, kind="arg", dtype=None, positive=False):
        values = (
            self.rng.uniform(0.5, 1.5, shape) if positive else self.rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        )
        self.params[f"{kind}:{name}"] = values.astype(dtype or self.dtype)
        return self.variable(name)

    def convolution(self, name, x, channels, filters):
        weight = self.parameter(f"{name}_weight", filters, channels, 3, 3)
        bias = self.parameter(f"{name}_bias", filters)
        return self.op("Convolution", name, x, weight, bias, kernel=(3, 3), pad=(1, 1), num_filter=filters)

    def batch_norm(self, name, x, channels):
        dtype = "float32" if self.dtype == "float16" else self.dtype
        parts = [
            self.parameter(f"{name}_{part}", channels, kind=kind, dtype=dtype, positive=True)
            for part, kind in [("gamma", "arg"), ("beta", "arg"), ("moving_mean", "aux"), ("moving_var", "aux")]
        ]
        return self.op("BatchNorm", name, x, *parts, fix_gamma=False)

    def dense(self, name, x, inputs, units):
        weight, bias = self.parameter(f"{name}_weight", units, inputs), self.parameter(f"{name}_bias", units)
        return self.op("FullyConnected", name, x, weight, bias, num_hidden=units)

    def json(self, *heads):
        variables = [i for i, node in enumerate(self.nodes) if node["op"] == "null"]
        heads = [[head, 0, 0] for head in heads or [len(self.nodes) - 1]]
        return json.dumps({"nodes": self.nodes, "arg_nodes": variables, "heads": heads}).encode()

    def model(self, ctx=None, *heads, **options):
        return ndrt.Model(_core.Symbol.parse(self.json(*heads)), self.params, ctx, **options)

    def save(self, folder):
        paths = folder / "net-symbol.json", folder / "net-0000.params"
        paths[0].write_bytes(self.json())
        ndrt.nd.save(paths[1], {name: ndrt.nd.from_numpy(values) for name, values in self.params.items()})
        return paths


def classifier(dtype="float32"):
    """A small residual network, as it was trained. It takes three channels of any size."""
    net = Net(dtype)
    x = net.batch_norm("bn1", net.convolution("conv1", net.variable("data"), 3, 16), 16)
    x = net.op("Activation", "relu1", x, act_type="relu")
    x = net.op("elemwise_add", "sum", net.batch_norm("bn2", net.convolution("conv2", x, 16, 16), 16), x)
    x = net.op("Activation", "relu2", x, act_type="relu")
    x = net.op("Pooling", "pool", x, kernel=(1, 1), global_pool=True, pool_type="avg")
    x = net.dense("fc", net.op("Dropout", "drop", net.op("Flatten", "flat", x), p=0.5), 16, 5)
    net.op("SoftmaxOutput", "softmax", x, net.variable("softmax_label"))
    return net


def classify(params, images):
    """What `classifier` computes, in NumPy's float64."""
    p = {name[4:]: values.astype(float) for name, values in params.items()}

    def block(x, i):
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
        y = np.einsum("nchwij,fcij->nhwf", windows, p[f"conv{i}_weight"]) + p[f"conv{i}_bias"]
        y = (y - p[f"bn{i}_moving_mean"]) / np.sqrt(p[f"bn{i}_moving_var"] + 1e-3)
        return (y * p[f"bn{i}_gamma"] + p[f"bn{i}_beta"]).transpose(0, 3, 1, 2)

    x = np.maximum(block(images.astype(float), 1), 0)
    scores = np.exp(np.maximum(block(x, 2) + x, 0).mean((2, 3)) @ p["fc_weight"].T + p["fc_bias"])
    return scores / scores.sum(1, keepdims=True)
