"""Reads and writes through masks against NumPy, at sizes around a word, a tile and a chunk of the packed mask."""

import numpy as np
import pytest

import ndrt as mx
from ndrt import nd


def draw(shape, dtype, share):
    rng = np.random.default_rng(0)
    return rng.integers(1, 100, shape).astype(dtype), rng.random(shape) < share


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64"])
@pytest.mark.parametrize("size", [0, 1, 33, 64, 8192, 8193, 100_003])
@pytest.mark.parametrize("share", [0, 0.02, 0.5, 1])
def test_elements_are_read_and_written(ctx, dtype, size, share):
    values, mask = draw(size, dtype, share)
    unaligned = nd.array(np.append(True, mask), ctx, "bool")[1:]
    for key in nd.array(mask, ctx, "bool"), unaligned, mask:
        x, expected = nd.array(values, ctx, dtype), values.copy()
        np.testing.assert_array_equal(x[key].asnumpy(), values[mask], strict=True)
        for written in values[mask][::-1] + 1, 7, np.array([5], dtype):
            x[key] = expected[mask] = written
            np.testing.assert_array_equal(x.asnumpy(), expected)


def test_chunks_of_several_tiles(ctx):
    values, mask = draw(2048 * 8192 + 77, "uint8", 0.01)
    np.testing.assert_array_equal(nd.array(values, ctx, "uint8")[nd.array(mask, ctx, "bool")].asnumpy(), values[mask])


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.T, lambda x: x[::2, :, ::-1]])
@pytest.mark.parametrize("covered", [1, 2, 3])
def test_a_mask_over_some_axes_of_a_view(ctx, view, covered):
    values, _ = draw((70, 50, 6), "float32", 0)
    x = nd.array(values, ctx)
    _, mask = draw(view(values).shape[:covered], "float32", 0.5)
    key = nd.array(mask, ctx, "bool")
    np.testing.assert_array_equal(view(x)[key].asnumpy(), view(values)[mask])
    for written in -view(values)[mask], 3:
        view(x)[key] = view(values)[mask] = written
        np.testing.assert_array_equal(x.asnumpy(), values)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("covered", [1, 2])
def test_the_gradient_is_for_the_mask_as_it_was(ctx, dtype, covered):
    values, _ = draw((301, 67), dtype, 0)
    _, mask = draw(values.shape[:covered], dtype, 0.5)
    x, key = nd.array(values, ctx, dtype), nd.array(mask, ctx, "bool")
    x.attach_grad()
    with mx.autograd.record():
        selected = x[key]
    key[:] = False
    selected.backward(selected.detach())
    np.testing.assert_array_equal(x.grad.asnumpy(), (values.T * mask.T).T)


def test_any_nonzero_byte_of_another_librarys_mask_selects():
    mask = np.tile(np.array([0, 1, 2, 128, 255], "uint8"), 30)
    selected = nd.arange(150)[nd.from_numpy(mask.view(bool))]
    np.testing.assert_array_equal(selected.asnumpy(), np.flatnonzero(mask))


def test_a_number_that_does_not_fit_writes_nothing(ctx):
    x = nd.ones(3, ctx, "uint8")
    for key in x > 0, [0, 1]:
        with pytest.raises(mx.error.ValueError, match="300"):
            x[key] = 300
    assert x.asnumpy().tolist() == [1, 1, 1]
