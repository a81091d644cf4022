"""Each converter, through ONNX Runtime, against the op itself."""

import sys

import numpy as np
import pytest
from onnx_cases import CASES
from onnx_tools import SIZES, Input, check_export, session, weight

import ndrt as mx
from ndrt import nd

NOT_IN_ONNX = {"boolean_mask", "ctc_align", "ctc_loss", "ctc_loss_and_grad", "ctc_posteriors", "multibox_target"}
NOT_IN_ONNX |= {name for name in nd.__all__ if name.endswith("_update")}
NOT_IN_ONNX |= {"ctc_merge_tokens", "ctc_merge_words"}
RANDOM = {
    "random_uniform": lambda x: nd.random_uniform(1, 3, x.shape),
    "random_normal": lambda x: nd.random_normal(1, 3, x.shape),
    "random_bernoulli": lambda x: nd.random_bernoulli(0.3, x.shape),
    "random_randint": lambda x: nd.random_randint(-2, 3, x.shape),
    "random_permutation": lambda x: nd.random_permutation(x.shape[0]),
    "random_gamma": lambda x: nd.concat(nd.random_gamma(x * 0.4, x * 2, 1), nd.random_gamma(x * 3, x, 1)),
    "dropout": lambda x: nd.dropout(x, 0.3, "always"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_file_gives_what_the_ops_give(tmp_path, name):
    check_export(tmp_path / "model.onnx", *CASES[name])


def test_every_op_has_a_case(run):
    # In a process of its own, since other tests load plug-ins.
    names = run(sys.executable, "-c", "import ndrt; print(*(op.name for op in ndrt._core.list_ops()))").stdout.split()
    reached = set()
    for function, inputs in CASES.values():
        graph = mx.Graph.trace(function, *(nd.placeholder(x.shape_at(SIZES[1]), dtype=x.dtype) for x in inputs))
        reached |= {node.op for node in graph.nodes}
    assert set(names) - reached - set(RANDOM) == NOT_IN_ONNX


@pytest.mark.parametrize("name", RANDOM)
def test_draws_have_the_distribution_of_ours(tmp_path, name):
    mx.onnx.export(RANDOM[name], tmp_path / "model.onnx", {"x": ("N",)})
    mx.random.seed(0)
    count = 20_000
    (found,) = session(tmp_path / "model.onnx").run(None, {"x": np.ones(count, "float32")})
    expected = RANDOM[name](nd.ones(count)).asnumpy()
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    ours, theirs = np.sort(found.ravel()), np.sort(expected.ravel())
    distance = np.abs(np.searchsorted(ours, theirs, "right") - np.searchsorted(theirs, theirs, "right")).max()
    # Kolmogorov and Smirnov's bound at one in a billion, since the runtime's draws have no seed.
    assert distance < 3.3 * np.sqrt(2 * ours.size)


def test_float16(tmp_path):
    def network(x):
        y = nd.convolution(x, weight(4, 3, 3, 3, dtype="float16"), pad=(1, 1))
        y = nd.batch_norm(y, weight(4), weight(4), weight(4), abs(weight(4)) * 1e6, fix_gamma=False).relu()
        y = nd.pooling(y, (2, 2), "max", pooling_convention="full", stride=(3, 3), pad=(1, 1)).clip(-2, 2)
        pooled = nd.l2_normalization(y.mean((2, 3)) * 500)
        return [nd.fully_connected(pooled, weight(3, 4, dtype="float16")).softmax(), nd.box_nms(x[..., :6])]

    check_export(tmp_path / "model.onnx", network, [Input("N", 3, "H", "W", dtype="float16")], 5e-3)
