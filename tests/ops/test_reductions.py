"""The reductions and their gradients against float64 PyTorch, in the layouts for which the engines have a walk."""

import math

import numpy as np
import pytest
import torch

import ndrt as mx
from ndrt import autograd, nd

INF = math.inf
# A shape, and the axes to reduce.
CASES = [
    # Short rows, around the sizes of a packet, a group of lanes and a slab.
    *(((700, length), (1,)) for length in (1, 2, 3, 4, 7, 8, 16, 31, 33, 64, 65, 97, 129)),
    # Few long rows, which are split into parts.
    ((3, 40_003), (1,)),
    ((2, 70_000), (1,)),
    ((301, 503), (0, 1)),
    # Short rows that are kept.
    *(((9001, width), (0,)) for width in (2, 3, 8, 13, 33, 127)),
    # Columns, with few rows and with many.
    ((3, 5001), (0,)),
    ((6, 4096), (0,)),
    ((1030, 260), (0,)),
    ((517, 1031), (0,)),
    # A middle axis.
    ((300, 5, 3), (1,)),
    ((40, 300, 6), (1,)),
    ((7, 50, 68), (1,)),
    ((30, 2, 48), (1,)),
    # Several axes.
    ((70, 5, 7, 7), (0, 2, 3)),
    ((9, 3, 56, 56), (0, 2, 3)),
    ((900, 20, 3), (0, 2)),
    ((9, 4, 11, 36), (0, 2)),
    ((3, 2, 4, 2, 3, 2, 5, 2, 9), (0, 2, 4, 6, 8)),
]
VIEWS = {
    "dense": lambda make, shape: make(shape),
    "offset": lambda make, shape: make((math.prod(shape) + 3,))[3:].reshape(shape),
    "transposed": lambda make, shape: make(shape[::-1]).T,
    "cropped": lambda make, shape: make((*shape[:-1], shape[-1] + 2))[..., 1:-1],
    "stepped": lambda make, shape: make((*shape[:-1], 2 * shape[-1]))[..., ::2],
    "reversed": lambda make, shape: make(shape)[::-1],
}
ROUNDING = {"float64": 1e-12, "float32": 3e-6, "bfloat16": 1e-2}
FORMS = {
    "sum": lambda x: x.sum(-1),
    "mean": lambda x: x.mean(-1),
    "prod": lambda x: x.prod(-1),
    "max": lambda x: x.amax(-1),
    "min": lambda x: x.amin(-1),
    "logsumexp": lambda x: x.logsumexp(-1),
    "argmax": lambda x: x.argmax(-1),
    "argmin": lambda x: x.argmin(-1),
    "any": lambda x: x.any(-1),
    "all": lambda x: x.all(-1),
}
DIFFERENTIATED = ["prod", "max", "min", "logsumexp"]


def draw(op, shape, count, random):
    """Values that bfloat16 holds, with many ties, and with about one zero or nonzero to an output where that counts."""
    rare = random.random(shape) < 0.7 / count
    if op == "prod":
        return np.where(random.random(shape) < 10 / count, random.choice([-1, 0.5, 1.5, 2], shape), 1) * ~rare
    if op in ("any", "all"):
        return np.where(rare == (op == "any"), -2, -0.0)
    return random.integers(-100, 100, shape) / 8


def exact(x):
    return torch.from_numpy(x.astype("float64").asnumpy().copy())


def check(op, x, axes, dtype):
    tensor = exact(x).requires_grad_()
    expected = FORMS[op](tensor.movedim(axes, tuple(range(-len(axes), 0))).flatten(-len(axes)))

    def compare(found, wanted, floor=0.1):
        error = ROUNDING.get(dtype, 1e-6) * wanted.is_floating_point()
        label = f"{op} of {x.shape} over {axes}"
        np.testing.assert_allclose(exact(found), wanted.detach().double(), error, floor * error, err_msg=label)

    compare(getattr(nd, op)(x, axes), expected)
    if op in DIFFERENTIATED and dtype in ROUNDING:
        x.attach_grad()
        with autograd.record():
            found = getattr(nd, op)(x, axes)
        compare(found, expected)
        head = torch.arange(expected.numel()).reshape(expected.shape) % 5 - 1.0
        found.backward(nd.array(head.numpy(), x.context).astype(dtype))
        compare(x.grad, torch.autograd.grad(expected, tensor, head.double())[0], 1e-6)


@pytest.mark.parametrize("op", FORMS)
def test_every_walk(ctx, op):
    random = np.random.default_rng(0)
    for number, (shape, axes) in enumerate(CASES, list(FORMS).index(op)):
        count = math.prod(shape[axis] for axis in axes)
        others = list(VIEWS)[1:]
        choices = [("dense", "float32"), (others[number % 5], "float32")]
        if op in ("any", "all"):
            choices += [("dense", "bool"), (others[number % 5], "bool")]
        choices.append((random.choice(list(VIEWS)), ["bfloat16", "float64"][number % 3 // 2]))
        for view, dtype in choices:
            x = VIEWS[view](lambda s, n=count, t=dtype: nd.array(draw(op, s, n, random), ctx).astype(t), shape)
            check(op, x, axes, dtype)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64", "bool"])
def test_integers(ctx, dtype):
    random = np.random.default_rng(0)
    for shape, axis in [((50, 7), 1), ((3, 20_003), 1), ((3001, 5), 0), ((70, 301), 0), ((5, 320), 0)]:
        limits = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        values = random.integers(*limits, shape, dtype, endpoint=True)
        x = nd.array(values, ctx, dtype)
        for op in ("max", "min", "argmax", "argmin", "any", "all", "sum"):
            np.testing.assert_array_equal(getattr(x, op)(axis).asnumpy(), getattr(values, op)(axis), err_msg=op)


@pytest.mark.parametrize(
    ("shape", "axis"), [((40, 5), 1), ((9, 203), 1), ((3, 40_003), 1), ((7, 300), 0), ((5000, 3), 0)]
)
def test_padding_is_not_mistaken_for_an_element(ctx, shape, axis):
    for value, op in [(-INF, "max"), (INF, "min")]:
        x = nd.full(math.prod(shape) + 1, value, ctx)[1:].reshape(shape)
        assert not getattr(x, f"arg{op}")(axis).asnumpy().any()
        x.attach_grad()
        with autograd.record():
            found = getattr(x, op)(axis)
        found.backward()
        assert (found.asnumpy() == value).all()
        np.testing.assert_allclose(x.grad.asnumpy(), 1 / shape[axis], 1e-6)
    assert (nd.full(shape, -INF, ctx).logsumexp(axis).asnumpy() == -INF).all()


@pytest.mark.parametrize(
    ("shape", "axis"), [((40, 5), 1), ((9, 203), 1), ((3, 40_003), 1), ((7, 300), 0), ((5000, 3), 0)]
)
def test_the_first_nan_wins_wherever_it_is(ctx, shape, axis):
    random = np.random.default_rng(0)
    values = random.normal(size=shape).astype("float32")
    values[random.random(shape) < 1.5 / shape[axis]] = np.nan
    x = nd.array(values, ctx)
    for op in ("max", "min", "argmax", "argmin"):
        np.testing.assert_array_equal(getattr(x, op)(axis).asnumpy(), getattr(values, op)(axis), err_msg=op)
    np.testing.assert_array_equal(np.isnan(x.logsumexp(axis).asnumpy()), np.isnan(values).any(axis))


@pytest.mark.parametrize("odd", [5, -5, INF, -INF, math.nan])
def test_one_element_decides_an_extreme_from_any_place(ctx, odd):
    for length in (*range(1, 42), 63, 64, 65, 131):
        values = np.random.default_rng(length).uniform(-1, 1, (3 * length + 16, length)).astype("float32")
        values[np.arange(3 * length), np.arange(3 * length) % length] = odd
        for x, axis in ((nd.array(values, ctx), 1), (nd.array(values.T.copy(), ctx), 0)):
            np.testing.assert_array_equal(x.max(axis).asnumpy(), values.max(1))
            np.testing.assert_array_equal(x.min(axis).asnumpy(), values.min(1))


@pytest.mark.parametrize(("dtype", "bits"), [("float32", 127), ("float64", 1023)])
def test_the_gradient_of_a_product_that_is_out_of_range(ctx, dtype, bits):
    most, least = 1.9 * 2.0**bits, 2.0 ** (-bits - 10)
    for values, head, expected in [
        ([most, most], 1, [most, most]),
        ([least, least], 1, [least, least]),
        ([least, 1024], 1, [1024, least]),
        ([most, most, 0], least, [0, 0, most * least * most]),
        ([-0.0, 3, -2], 1, [-6, 0, 0]),
        ([0, most, 0], 1, [0, 0, 0]),
    ]:
        x = nd.array(values, ctx, dtype)
        x.attach_grad()
        with autograd.record():
            product = x.prod()
        product.backward(nd.array(head, ctx, dtype))
        np.testing.assert_allclose(x.grad.asnumpy(), expected, ROUNDING[dtype])


def test_no_walk_depends_on_the_number_of_threads():
    threads = mx.num_threads()
    arrays = [
        (nd.array(np.random.default_rng(0).normal(size=shape), mx.cpu(), "float64"), axes) for shape, axes in CASES
    ]
    results = []
    for count in (1, 3):
        mx.set_num_threads(count)
        results.append([x.sum(axes).asnumpy().tobytes() for x, axes in arrays])
    mx.set_num_threads(threads)
    assert results[0] == results[1]
