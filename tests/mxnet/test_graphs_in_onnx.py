"""Each op of a symbol file, exported to ONNX, gives what MXNet 1.9.1 gives."""

import graphs
import numpy as np
import pytest
import stored
from onnx_tools import session
from test_graphs import build, check_each, compare

import ndrt as mx
from ndrt import nd

# ONNX Runtime has no convolutions in float64.
NOT_IN_ONNX = ("CTCLoss", "ctc_loss", "MultiBoxTarget", "onvolution(d(")


@pytest.mark.parametrize("family", graphs.FAMILIES)
def test_same_results(family, tmp_path):
    results, path = stored.graph_results(), tmp_path / "model.onnx"

    def check(source):
        _, _, dtypes, arrays = results[source]
        builder, symbol = build(source)
        given = {name: array for name, array in builder.arrays.items() if name not in builder.labels}
        # Once with one input and the rest as constants, as weights are, and once with inputs alone.
        for count in sorted({min(1, len(given)), len(given)} if "RNN" not in source else {1}):
            inputs = dict(list(given.items())[:count])
            constants = {name: nd.from_numpy(x) for name, x in given.items() if name not in inputs}

            def function(*arrays, inputs=inputs, constants=constants):
                return symbol.for_inference().evaluate(dict(zip(inputs, arrays, strict=True)) | constants)

            shapes, types = ({name: getattr(x, part) for name, x in inputs.items()} for part in ("shape", "dtype"))
            mx.onnx.export(function, path, shapes, dtypes=types)
            compare([nd.from_numpy(np.asarray(x)) for x in session(path).run(None, inputs)], dtypes, arrays)

    check_each([source for source in graphs.FAMILIES[family] if not any(op in source for op in NOT_IN_ONNX)], check)
