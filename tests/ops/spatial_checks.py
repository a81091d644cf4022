"""Compares an op on images, and its gradients, with a float64 PyTorch function."""

import numpy as np
import torch

from ndrt import autograd, nd

TOLERANCE = {"float16": 3e-3, "bfloat16": 2e-2, "float32": 1e-5, "float64": 1e-12}
LAYOUTS = ["dense", "channels last", "some channels", "stepped"]


def values_of(array):
    return array.astype("float64").asnumpy()


def laid_out(values, layout, ctx, dtype):
    """The surroundings of a view hold NaN."""
    shape = values.shape
    if layout == "dense":
        array = nd.empty(shape, ctx, dtype)
    elif layout == "stepped":
        array = nd.full((*shape[:-1], 2 * shape[-1]), np.nan, ctx, dtype)[..., ::-2]
    else:
        spare = 8 * (layout == "some channels")
        whole = nd.full((shape[0], *shape[2:], shape[1] + 2 * spare), np.nan, ctx, dtype)
        array = whole[..., spare : spare + shape[1]].transpose((0, len(shape) - 1, *range(1, len(shape) - 1)))
    array[:] = nd.array(values, ctx, "float64").astype(dtype)
    return array


def assert_close(found, expected, dtype, what=""):
    expected = expected.detach().numpy() if torch.is_tensor(expected) else np.asarray(expected, "float64")
    assert found.shape == expected.shape, what
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1e-30)
    np.testing.assert_allclose(values_of(found), expected, rtol=0, atol=TOLERANCE[dtype] * scale, err_msg=what)


def check(ours, theirs, shape, ctx, dtype="float32", layout="dense"):
    """The values are few, so that there are ties."""
    random = np.random.default_rng(0)
    values = random.integers(-40, 40, shape) / 8
    x, exact = laid_out(values, layout, ctx, dtype), torch.tensor(values, requires_grad=True)
    expected = theirs(exact)
    for out_layout in {layout, "dense" if layout != "dense" else "channels last"}:
        out = laid_out(np.full(expected.shape, np.nan), out_layout, ctx, dtype)
        ours(x, out=out)
        assert_close(out, expected, dtype, f"{layout} to {out_layout}")

    head = random.integers(-8, 8, expected.shape) / 4
    expected.backward(torch.tensor(head))
    x.attach_grad()
    with autograd.record():
        result = ours(x)
    result.backward(laid_out(head, layout, ctx, dtype))
    assert result.dtype == x.dtype
    assert_close(result, expected, dtype, f"{layout}, recorded")
    assert_close(x.grad, exact.grad, dtype, f"{layout}, gradient")


def check_everywhere(ours, theirs, shape, ctx):
    for layout in LAYOUTS:
        check(ours, theirs, shape, ctx, "float32", layout)
    for dtype in ("float16", "bfloat16", "float64"):
        for layout in LAYOUTS[:2]:
            check(ours, theirs, shape, ctx, dtype, layout)
