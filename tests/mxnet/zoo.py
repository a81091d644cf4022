"""Run under MXNet: exports a model of Gluon's zoo with random weights and statistics, and saves what it gives."""

import sys
from pathlib import Path

import mxnet as mx
import numpy as np


def randomize(net, random):
    """Keeps the signal's size from layer to layer, so that an error anywhere shows in the output."""
    for name, parameter in net.collect_params().items():
        shape = parameter.shape
        if name.endswith("weight"):
            values = random.standard_normal(shape, "float32") * np.sqrt(1.5 / np.prod(shape[1:]))
        elif name.endswith(("gamma", "running_var")):
            values = random.uniform(0.7, 1.3, shape)
        elif name.endswith(("beta", "bias", "running_mean")):
            values = random.normal(0, 0.1, shape)
        else:
            continue
        parameter.set_data(mx.nd.array(values))


def export(net, data, folder, random):
    net.initialize(mx.init.Zero())
    net.hybridize()
    net.infer_shape(mx.nd.array(data))
    for parameter in net.collect_params().values():
        parameter._finish_deferred_init()
    randomize(net, random)
    outputs = net(mx.nd.array(data))
    net.export(str(folder / "model"))
    outputs = outputs if isinstance(outputs, (list, tuple)) else [outputs]
    np.savez(folder / "io.npz", *(output.asnumpy() for output in outputs), data=data)


if __name__ == "__main__":
    name, random = sys.argv[1], np.random.default_rng(0)
    side = 299 if name == "inceptionv3" else 224
    images = random.standard_normal((2, 3, side, side), "float32")
    export(mx.gluon.model_zoo.vision.get_model(name), images, Path(sys.argv[2]), random)
