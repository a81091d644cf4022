"""Gluon's model zoo, as MXNet 1.9.1 exports it."""

import numpy as np
import pytest

import ndrt
from ndrt import nd

# The first of each family also goes through ONNX.
FAMILIES = [
    ["alexnet"],
    [f"densenet{layers}" for layers in (121, 161, 169, 201)],
    ["inceptionv3"],
    [f"mobilenet{width}" for width in (0.25, 0.5, 0.75, 1.0)],
    [f"mobilenetv2_{width}" for width in (0.25, 0.5, 0.75, 1.0)],
    *([f"resnet{layers}_v{version}" for layers in (18, 34, 50, 101, 152)] for version in (1, 2)),
    ["squeezenet1.1", "squeezenet1.0"],
    [f"vgg{layers}{kind}" for kind in ("_bn", "") for layers in (11, 13, 16, 19)],
]
FIRSTS = [family[0] for family in FAMILIES]


def check(found, expected):
    assert found.shape == expected.shape
    assert np.abs(found - expected).max() <= 1e-4 * np.abs(expected).max()


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, id=f"first-{name}" if name in FIRSTS else name) for family in FAMILIES for name in family],
)
def test_same_outputs(name, run_mxnet, tmp_path):
    run_mxnet("zoo.py", name, tmp_path)
    model = ndrt.Model.load(tmp_path / "model-symbol.json", tmp_path / "model-0000.params", ctx=ndrt.Context.best())
    (tmp_path / "model-0000.params").unlink()  # Together they would take 6 GB.
    stored = np.load(tmp_path / "io.npz")
    data, expected = stored["data"], stored["arr_0"]
    # Were the two images' outputs alike, only the last layers would be tested.
    assert np.abs(expected[0] - expected[1]).max() > 1e-3 * np.abs(expected).max()
    check(model(data=nd.array(data))[0].asnumpy(), expected)
    if name in FIRSTS:
        import onnxruntime

        import ndrt.onnx as exporter

        path = tmp_path / "model.onnx"
        exporter.export(model, path, {"data": ("N", *data.shape[1:])})
        check(
            onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, {"data": data})[0],
            expected,
        )
        path.unlink()
