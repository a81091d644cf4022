"""A small exported classifier for the tests of the front doors, with its answers in NumPy."""

import json

import list_format
import numpy as np


def symbol_json(nodes, heads):
    """Each node is (name, op, inputs, attrs). An input that names no earlier node is a variable."""
    listed, places = [], {}

    def place_of(name):
        if name not in places:
            places[name] = len(listed)
            listed.append({"op": "null", "name": name, "inputs": []})
        return [places[name], 0, 0]

    for name, op, inputs, attrs in nodes:
        entries = [place_of(source) for source in inputs]
        places[name] = len(listed)
        listed.append({"op": op, "name": name, "attrs": attrs, "inputs": entries})
    entries = [place_of(head) for head in heads]
    variables = [i for i, node in enumerate(listed) if node["op"] == "null"]
    version = {"mxnet_version": ["int", 10901]}
    return json.dumps({"nodes": listed, "arg_nodes": variables, "heads": entries, "attrs": version})


BN = ["bn_gamma", "bn_beta", "bn_moving_mean", "bn_moving_var"]
NODES = [
    ("conv", "Convolution", ["data", "conv_weight", "conv_bias"], {"kernel": "(3, 3)", "num_filter": "4"}),
    ("bn", "BatchNorm", ["conv", *BN], {"fix_gamma": "False"}),
    ("relu", "Activation", ["bn"], {"act_type": "relu"}),
    ("pool", "Pooling", ["relu"], {"global_pool": "True", "kernel": "(1, 1)", "pool_type": "avg"}),
    ("flat", "Flatten", ["pool"], {}),
    ("fc", "FullyConnected", ["flat", "fc_weight", "fc_bias"], {"num_hidden": "3"}),
]
SOFTMAX = ("softmax", "SoftmaxOutput", ["fc", "softmax_label"], {})
CLASSIFIER = symbol_json([*NODES, SOFTMAX], ["softmax"])
# Its first head is only a loss.
WITH_LOSS = symbol_json(
    [*NODES, ("gap", "elemwise_sub", ["fc", "label"], {}), ("loss", "MakeLoss", ["gap"], {})], ["loss", "fc"]
)

_SHAPES = {"conv_weight": (4, 2, 3, 3), "conv_bias": 4, **dict.fromkeys(BN, 4), "fc_weight": (3, 4), "fc_bias": 3}
_random = np.random.default_rng(0)
PARAMETERS = {name: _random.uniform(-1, 1, shape).astype(np.float32) for name, shape in _SHAPES.items()}
PARAMETERS["bn_moving_var"] += 1.5


def write(folder, symbol=CLASSIFIER, parameters=PARAMETERS):
    """Returns the prefix of the two files."""
    (folder / "net-symbol.json").write_text(symbol)
    tagged = {f"{'aux' if 'moving' in name else 'arg'}:{name}": array for name, array in parameters.items()}
    list_format.write(folder / "net-0000.params", list(tagged.values()), list(tagged))
    return str(folder / "net")


def images(batch, height=6, width=5):
    return np.random.default_rng(batch).normal(size=(batch, 2, height, width)).astype(np.float32)


def answers(data, **changes):
    """The outputs of flat, fc and softmax."""
    p = {name: np.asarray(array, np.float64) for name, array in (PARAMETERS | changes).items()}
    windows = np.lib.stride_tricks.sliding_window_view(data, (3, 3), (2, 3))
    x = np.einsum("nchwij,fcij->nhwf", windows, p["conv_weight"]) + p["conv_bias"]
    x = (x - p["bn_moving_mean"]) / np.sqrt(p["bn_moving_var"] + 1e-3) * p["bn_gamma"] + p["bn_beta"]
    flat = np.maximum(x, 0).mean((1, 2))
    fc = flat @ p["fc_weight"].T + p["fc_bias"]
    return {"flat": flat, "fc": fc, "softmax": np.exp(fc) / np.exp(fc).sum(1, keepdims=True)}


def assert_close(found, expected, tolerance=1e-5):
    found = found.asnumpy() if hasattr(found, "asnumpy") else found
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * max(np.abs(expected).max(), 1))
