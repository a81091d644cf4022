"""batch_norm against float64 PyTorch, and against what MXNet 1.9.1 gives for its options."""

import numpy as np
import pytest
import torch
from spatial_checks import assert_close, laid_out, values_of

import ndrt as mx
from ndrt import autograd, nd

# A shape and its axis. A channel is one line, a line in each image, or is taken across the images.
CASES = [
    ((6, 5), 1),
    ((700, 130), 1),
    ((3, 4, 9, 7), 1),
    ((40, 6, 3, 3), 1),
    ((20, 3, 18, 17), 1),
    ((3, 70, 33, 32), 1),
    ((1, 2, 300, 250), 1),
    ((4, 9, 11, 24), -1),
    ((5, 1, 7), 1),
    ((7, 2, 3), 0),
    ((2, 3, 4, 2, 5), 2),
]


def compare(ctx, shape, axis, dtype, training, layout="dense", fix_gamma=False, trained=(0, 1, 2)):
    random = np.random.default_rng(0)
    wide = "float64" if dtype == "float64" else "float32"
    values = [random.integers(-20, 60, shape) / 8, *(random.integers(1, 20, shape[axis]) / 8 for _ in range(4))]
    arrays = [laid_out(values[0], layout, ctx, dtype), *(nd.array(line, ctx, wide) for line in values[1:])]
    exact = [torch.tensor(each, requires_grad=True) for each in values]
    for i in trained:
        arrays[i].attach_grad()
    with autograd.record(training):
        y = nd.batch_norm(*arrays, eps=0.01, momentum=0.75, fix_gamma=fix_gamma, axis=axis)
    head = random.integers(-8, 8, shape) / 4
    y.backward(laid_out(head, layout, ctx, dtype), train_mode=training)

    x, gamma, beta, mean, variance = exact[0].movedim(axis, -1), *exact[1:]
    if training:
        lines = x.reshape(-1, shape[axis])
        mean, variance = lines.mean(0), lines.var(0, correction=0)
    expected = ((x - mean) / (variance + 0.01).sqrt() * (0 * gamma + 1 if fix_gamma else gamma) + beta).movedim(
        -1, axis
    )
    expected.backward(torch.tensor(head))
    assert y.dtype == arrays[0].dtype
    assert_close(y, expected, dtype)
    assert_close(arrays[3], 0.75 * exact[3] + 0.25 * mean, wide, "moving_mean")
    assert_close(arrays[4], 0.75 * exact[4] + 0.25 * variance, wide, "moving_var")
    for i in trained:
        assert_close(arrays[i].grad, exact[i].grad, dtype, f"gradient {i}")


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(("shape", "axis"), CASES)
def test_results_statistics_and_gradients(ctx, shape, axis, training):
    for dtype in ("float32", "float64", "float16", "bfloat16"):
        compare(ctx, shape, axis, dtype, training)
    for layout in ("channels last", "stepped"):
        compare(ctx, shape, axis, "float32", training, layout)
    compare(ctx, shape, axis, "float32", training, fix_gamma=True)
    compare(ctx, shape, axis, "float32", training, trained=[0])


@pytest.mark.parametrize(
    ("training", "use_global_stats", "expected"),
    [
        (True, False, [[4, 2.25], [0.32442577, 0.52068505], [1.3, 1.125], [4.55, 3.96875]]),
        (True, True, [[1, 1], [0.49993751] * 2, [1, 1], [4, 4]]),
        (False, False, [[1, 1], [0.49993751] * 2, [1, 1], [4, 4]]),
    ],
)
def test_the_defaults_and_further_outputs_are_mxnets(ctx, training, use_global_stats, expected):
    x = nd.array([[[1, 2], [3, 5]], [[4, 9], [0, 1]]], ctx, "float32")
    gamma, beta, mean, variance = (nd.full((2,), value, ctx) for value in (3, 0, 1, 4))
    with autograd.pause(training):
        y, *used = nd.BatchNorm(x, gamma, beta, mean, variance, output_mean_var=True, use_global_stats=use_global_stats)
    assert_close(nd.stack(*used, mean, variance), expected, "float32")
    assert_close(y[0, :, 0], (np.array([1, 3]) - expected[0]) * expected[1], "float32")
    assert values_of(gamma).tolist() == [3, 3]


def test_statistics_of_any_dtype_and_strides_are_updated(ctx):
    x = nd.array([[1, 10], [3, 30]], ctx, "float16")
    table = nd.zeros((2, 2), ctx, "float16")
    with autograd.train_mode():
        nd.batch_norm(x, x[0], x[0], table[:, 0], table[:, 1], momentum=0.5)
    assert values_of(table).tolist() == [[1, 0.5], [10, 50]]


@pytest.mark.parametrize(
    ("dtype", "centre", "spread"), [("float32", 1e4, 1), ("float32", 0, 1e-12), ("float64", 1e140, 1e130)]
)
def test_statistics_neither_cancel_nor_overflow(ctx, dtype, centre, spread):
    x = nd.array(centre + spread * np.random.default_rng(0).normal(1, 1, (5000, 3)), ctx, dtype)
    gamma, beta, mean, variance = (nd.zeros((3,), ctx, dtype) for _ in range(4))
    with autograd.train_mode():
        nd.batch_norm(x, gamma, beta, mean, variance, momentum=0)
    np.testing.assert_allclose(values_of(mean), values_of(x).mean(0), rtol=1e-6)
    np.testing.assert_allclose(values_of(variance), values_of(x).var(0), rtol=1e-6)


@pytest.mark.parametrize("shape", [(0, 3, 4), (20, 3, 0)])
def test_an_empty_batch_leaves_the_statistics(ctx, shape):
    lines = [nd.ones((3,), ctx) for _ in range(4)]
    with autograd.train_mode():
        assert nd.batch_norm(nd.zeros(shape, ctx), *lines).shape == shape
    assert all((line == 1).all() for line in lines)


def test_bad_inputs_are_named():
    x, line = nd.zeros((2, 3, 4), mx.cpu()), nd.ones((3,), mx.cpu())
    with pytest.raises(ValueError, match=r"batch_norm: expected moving_var of shape \(3,\) .* got \(2,\)"):
        nd.batch_norm(x, line, line, line, line[:2])
    with pytest.raises(ValueError, match="eps"):
        nd.batch_norm(x, line, line, line, line, eps=-1)
    with pytest.raises(TypeError, match="int32"):
        nd.batch_norm(x, line, line, line.astype("int32"), line)
