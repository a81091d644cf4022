"""Placeholders, the query, and attributes that are tuples."""

import pickle

import numpy as np
import pytest

import ndrt
from ndrt import nd


def test_a_query_gives_shapes_and_dtypes_and_completes_parameters(ctx):
    weight, bias = nd.placeholder((None, None), ctx, "float16"), nd.placeholder(None, ctx, "float16")
    info = nd.query("FullyConnected", nd.placeholder((1 << 30, 3, 4), ctx, "float16"), weight, bias, num_hidden=5)
    (output,) = info.outputs
    assert (output.shape, output.dtype, output.context) == ((1 << 30, 5), np.float16, ctx)
    assert output.is_placeholder
    assert (weight.shape, bias.shape) == ((5, 12), (5,))


def test_a_query_tells_what_recording_costs(ctx):
    data, labels = nd.placeholder((50, 4, 30), ctx), [[1, 2, 3]] * 4
    plain, recorded = (nd.query("ctc_loss", data, labels, recorded=flag) for flag in (False, True))
    assert (len(plain.saved), len(recorded.saved)) == (0, 1)
    assert 0 < plain.workspace_bytes < recorded.workspace_bytes


def test_a_query_refuses_what_the_call_would(ctx):
    x = nd.placeholder((2, 3), ctx)
    with pytest.raises(KeyError, match="did you mean 'axis'"):
        nd.query("softmax", x, axes=0)
    with pytest.raises(ValueError, match="softmax: axis 2"):
        nd.query("softmax", x, axis=2)
    with pytest.raises(TypeError, match="no inputs"):
        nd.query("zeros", 3)
    with pytest.raises(ndrt.error.DeferredInitializationError, match="'rhs' is not fully known"):
        nd.dot(x, nd.placeholder((3, -1), ctx))


def test_a_placeholder_prints_but_gives_no_values(ctx, tmp_path):
    x = nd.placeholder(1, ctx) + 1
    assert "float32 placeholder" in repr(x)
    reads = [nd.NDArray.asnumpy, float, bool, np.asarray, pickle.dumps, nd.to_dlpack_for_read]
    for read in [*reads, lambda x: nd.save(tmp_path / "x.params", [x]), lambda x: x.copyto(nd.zeros(1, ctx))]:
        with pytest.raises(ndrt.Error, match="placeholder"):
            read(x)
    assert list(tmp_path.iterdir()) == []


def test_slice_takes_none_in_its_tuples(ctx):
    values = np.arange(24, dtype="float32").reshape(2, 3, 4)
    x = nd.array(values, ctx)
    expected = values[:, 1:, ::-2].tolist()
    assert nd.slice(x, (None, np.int32(1), None), [None] * 3, (None, 1, -2)).tolist() == expected
    assert nd.slice(x, "(None, 1, None)", "[None, None, None]", "(None, 1, -2)").tolist() == expected
    assert nd.slice(x, np.array([0, 1]), np.array([2, 3])).tolist() == values[:, 1:].tolist()
    with pytest.raises(TypeError, match=r"slice: attribute 'begin': expected an integer, got 0\.5"):
        nd.slice(x, (0.5,), (None,))
