"""ResNet-50, MobileNetV2 and SqueezeNet 1.1 as MXNet would export them, with seeded random parameters.

    network = networks.NETWORKS["ResNet-50"]()
    model = ndrt.Model.load(*network.save(folder))
    twin = network.in_pytorch()

Each takes `data` of shape (batch, 3, 224, 224), or images of another size, and gives (batch, 1000).
"""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

IMAGE = (3, 224, 224)
CLASSES = 1000

Floats = NDArray[np.float32]


class Node(NamedTuple):
    op: str
    name: str
    attributes: dict[str, Any]
    inputs: list[int]


class Value(NamedTuple):
    node: int
    channels: int


class Network:
    """The last node is the output."""

    def __init__(self, seed: int) -> None:
        self.nodes = [Node("null", "data", {}, [])]
        self.parameters: dict[str, Floats] = {}
        """By their names in the file, such as "arg:convolution1_weight"."""
        self.data = Value(0, IMAGE[0])
        self._random = np.random.default_rng(seed)

    def symbol_json(self) -> str:
        nodes = [
            {
                "op": node.op,
                "name": node.name,
                "attrs": {key: str(value) for key, value in node.attributes.items()},
                "inputs": [[source, 0, 0] for source in node.inputs],
            }
            for node in self.nodes
        ]
        return json.dumps(
            {
                "nodes": nodes,
                "arg_nodes": [i for i, node in enumerate(self.nodes) if node.op == "null"],
                "heads": [[len(nodes) - 1, 0, 0]],
                "attrs": {"mxnet_version": ["int", 10901]},
            }
        )

    def save(self, folder: Path) -> tuple[Path, Path]:
        """Writes model-symbol.json and model-0000.params, and returns their paths."""
        from ndrt import cpu, nd

        symbol, parameters = folder / "model-symbol.json", folder / "model-0000.params"
        symbol.write_text(self.symbol_json())
        nd.save(parameters, {name: nd.array(values, ctx=cpu()) for name, values in self.parameters.items()})
        return symbol, parameters

    def in_pytorch(self) -> Any:
        """The same function as a torch.nn.Module, with the layers that torchvision would use, in place where it can."""
        import torch
        from torch import fx, nn

        arrays = {name.partition(":")[2]: torch.tensor(values) for name, values in self.parameters.items()}
        graph = fx.Graph()
        values = {0: graph.placeholder("data")}
        layers = {}
        for index, (op, name, options, inputs) in enumerate(self.nodes):
            operands = tuple(values[source] for source in inputs if source in values)
            if op == "elemwise_add":
                values[index] = graph.call_method("add_", operands)
            elif op == "Concat":
                values[index] = graph.call_function(torch.cat, (operands, 1))
            elif op != "null":
                own = [arrays[self.nodes[source].name] for source in inputs[1:]]
                with torch.device("meta"):
                    layers[name] = layer = _pytorch_layer(nn, op, options, own)
                state = dict(zip(layer.state_dict(), [*own, torch.tensor(0)], strict=False))
                layer.load_state_dict(state, assign=True)
                values[index] = graph.call_module(name, operands)
        graph.output(values[len(self.nodes) - 1])
        return fx.GraphModule(layers, graph).eval().requires_grad_(False)

    def layer(
        self, op: str, *inputs: Value, channels: int = 0, own: dict[str, Floats] | None = None, **options: Any
    ) -> Value:
        """`own` has its parameters, in the order of the op's inputs."""
        name = f"{op.lower()}{len(self.nodes)}"
        sources = [value.node for value in inputs]
        for role, values in (own or {}).items():
            sources.append(len(self.nodes))
            self.nodes.append(Node("null", f"{name}_{role}", {}, []))
            self.parameters[f"{'aux' if role.startswith('moving') else 'arg'}:{name}_{role}"] = values
        self.nodes.append(Node(op, name, options, sources))
        return Value(len(self.nodes) - 1, channels or inputs[0].channels)

    def convolution(
        self, x: Value, filters: int, size: int, stride: int = 1, *, pad: int, groups: int = 1, bias: bool = False
    ) -> Value:
        own = {"weight": self._weight(filters, x.channels // groups, size, size)}
        if bias:
            own["bias"] = self._near(0, filters)
        window = {"kernel": (size, size), "stride": (stride, stride), "pad": (pad, pad)}
        options: dict[str, Any] = {"num_filter": filters, "num_group": groups, "no_bias": not bias, **window}
        return self.layer("Convolution", x, channels=filters, own=own, **options)

    def normalized(self, x: Value, filters: int, size: int, stride: int = 1, groups: int = 1, gain: float = 1) -> Value:
        """A convolution that keeps the size but for its stride, and a BatchNorm."""
        y = self.convolution(x, filters, size, stride, pad=size // 2, groups=groups)
        own = {
            "gamma": self._near(1, filters) * np.float32(gain),
            "beta": self._near(0, filters),
            "moving_mean": self._near(0, filters),
            "moving_var": self._near(1, filters),
        }
        return self.layer("BatchNorm", y, own=own, eps=1e-5, fix_gamma=False)

    def relu(self, x: Value) -> Value:
        return self.layer("Activation", x, act_type="relu")

    def relu6(self, x: Value) -> Value:
        return self.layer("clip", x, a_min=0, a_max=6)

    def max_pool(self, x: Value, pad: int, convention: str) -> Value:
        return self.layer(
            "Pooling", x, pool_type="max", kernel=(3, 3), stride=(2, 2), pad=(pad, pad), pooling_convention=convention
        )

    def average(self, x: Value) -> Value:
        return self.layer("Flatten", self.layer("Pooling", x, pool_type="avg", kernel=(1, 1), global_pool=True))

    def classifier(self, x: Value) -> Value:
        own = {"weight": self._weight(CLASSES, x.channels), "bias": self._near(0, CLASSES)}
        return self.layer("FullyConnected", x, channels=CLASSES, own=own, num_hidden=CLASSES)

    def _weight(self, *shape: int) -> Floats:
        """With He's variance, which keeps the size of the values behind a ReLU."""
        bound = math.sqrt(6 / math.prod(shape[1:]))
        return (self._random.random(shape, np.float32) * np.float32(2 * bound) - np.float32(bound)).astype(np.float32)

    def _near(self, middle: float, count: int) -> Floats:
        return self._random.uniform(middle - 0.2, middle + 0.2, count).astype(np.float32)


def _pytorch_layer(nn: Any, op: str, options: dict[str, Any], own: list[Any]) -> Any:
    match op:
        case "Convolution":
            filters, channels = own[0].shape[:2]
            groups = options["num_group"]
            window = (options[key] for key in ("kernel", "stride", "pad"))
            return nn.Conv2d(channels * groups, filters, *window, groups=groups, bias=len(own) == 2)
        case "BatchNorm":
            return nn.BatchNorm2d(len(own[0]), options["eps"])
        case "Activation":
            return nn.ReLU(inplace=True)
        case "clip":
            return nn.ReLU6(inplace=True)
        case "Pooling" if options.get("global_pool"):
            return nn.AdaptiveAvgPool2d(1)
        case "Pooling":
            window = (options[key] for key in ("kernel", "stride", "pad"))
            return nn.MaxPool2d(*window, ceil_mode=options["pooling_convention"] == "full")
        case "Flatten":
            return nn.Flatten()
        case "FullyConnected":
            return nn.Linear(*reversed(own[0].shape))
    raise ValueError(f"no PyTorch layer for {op}")


def resnet50(seed: int = 0) -> Network:
    """With a stage's stride on its 3x3 convolution, as in torchvision and GluonCV's v1b."""
    net = Network(seed)
    x = net.max_pool(net.relu(net.normalized(net.data, 64, 7, 2)), pad=1, convention="valid")
    for width, blocks in [(64, 3), (128, 4), (256, 6), (512, 3)]:
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            shortcut = net.normalized(x, 4 * width, 1, stride, gain=0.6) if block == 0 else x
            y = net.relu(net.normalized(x, width, 1))
            y = net.relu(net.normalized(y, width, 3, stride))
            x = net.relu(net.layer("elemwise_add", net.normalized(y, 4 * width, 1, gain=0.3), shortcut))
    net.classifier(net.average(x))
    return net


def mobilenet_v2(seed: int = 0) -> Network:
    net = Network(seed)
    x = net.relu6(net.normalized(net.data, 32, 3, 2))
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
    for expansion, filters, blocks, first_stride in stages:
        for block in range(blocks):
            y = net.relu6(net.normalized(x, expansion * x.channels, 1)) if expansion > 1 else x
            y = net.relu6(net.normalized(y, y.channels, 3, first_stride if block == 0 else 1, groups=y.channels))
            y = net.normalized(y, filters, 1, gain=0.7 if block == 0 else 0.4)
            x = y if block == 0 else net.layer("elemwise_add", y, x)
    net.classifier(net.average(net.relu6(net.normalized(x, 1280, 1))))
    return net


def squeezenet(seed: int = 0) -> Network:
    net = Network(seed)

    def unit(x: Value, filters: int, size: int, stride: int = 1, pad: int = 0) -> Value:
        return net.relu(net.convolution(x, filters, size, stride, pad=pad, bias=True))

    x = unit(net.data, 64, 3, 2)
    for widths in [(16, 16), (32, 32), (48, 48, 64, 64)]:
        x = net.max_pool(x, pad=0, convention="full")
        for width in widths:
            squeezed = unit(x, width, 1)
            halves = unit(squeezed, 4 * width, 1), unit(squeezed, 4 * width, 3, pad=1)
            x = net.layer("Concat", *halves, channels=8 * width, dim=1, num_args=2)
    net.average(unit(x, CLASSES, 1))
    return net


NETWORKS: dict[str, Callable[[], Network]] = {
    "ResNet-50": resnet50,
    "MobileNetV2": mobilenet_v2,
    "SqueezeNet 1.1": squeezenet,
}


def images(batch: int, seed: int = 1) -> Floats:
    return np.random.default_rng(seed).standard_normal((batch, *IMAGE), np.float32)
