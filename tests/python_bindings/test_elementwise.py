"""The elementwise engine's layouts, and the formulas that have several forms, against NumPy and PyTorch."""

import math

import numpy as np
import pytest
import torch

import ndrt
from ndrt import autograd, nd

INF, NAN = math.inf, math.nan
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -2.0, 3.0, -3.0, 2.5, 1e-40, -1e-40, 1e30, -1e30, INF, -INF, NAN]
EPSILON = {"float16": 2.0**-10, "bfloat16": 2.0**-7, "float32": 2.0**-23, "float64": 2.0**-52}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def array(values, ctx, dtype):
    return nd.array(np.asarray(values, "float64"), ndrt.cpu(), "float64").astype(dtype).copyto(ctx)


def values_of(x):
    return x.copyto(ndrt.cpu()).astype("float64").asnumpy()


def rounded(values, dtype):
    return values_of(array(values, ndrt.cpu(), dtype))


def assert_same_bits(found, expected):
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]))


def gradients(function, head, *leaves):
    for leaf in leaves:
        leaf.attach_grad()
    with autograd.record():
        result = function(*leaves)
    return [values_of(grad) for grad in autograd.grad(result, list(leaves), head)]


def view_among_others(random, shape, ctx, dtype):
    """Small whole numbers, with axes in any order, and perhaps padded, reversed, stepped or off the alignment."""
    order = random.permutation(len(shape))
    steps = [random.choice([1, 1, 1, 1, 1, 2, -1]) for _ in shape]
    padding = [random.choice([0, 0, 0, 1, 3]) for _ in shape]
    stored = [shape[axis] * abs(step) + pad for axis, step, pad in zip(order, steps, padding, strict=True)]
    start = int(random.choice([0, 0, 1, 5]))
    flat = array(random.integers(0, 9, start + math.prod(stored)), ctx, dtype)
    view = flat[start:].reshape([int(extent) for extent in stored])[tuple(slice(int(pad), None) for pad in padding)]
    return view[tuple(slice(None, None, int(step)) for step in steps)].transpose(np.argsort(order).tolist())


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float64", "int8"])
def test_operands_of_any_layout_meet_and_nothing_else_is_written(ctx, dtype):
    random = np.random.default_rng(1)
    extents = [1, 2, 3, 7, 8, 16, 17, 33, 64, 65, 128, 131, 256, 300, 519]
    for _ in range(120):
        shape = [int(extent) for extent in random.choice(extents, random.integers(1, 4))]
        while math.prod(shape) > 100_000:
            shape.pop()
        narrowed = [extent if random.random() < 0.75 else 1 for extent in shape]
        a, b, c = (view_among_others(random, each, ctx, dtype) for each in (shape, narrowed, shape))
        x, y, z = map(values_of, (a, b, c))
        np.testing.assert_array_equal(values_of(a - b), x - y)
        np.testing.assert_array_equal(values_of(b < a), y < x)
        np.testing.assert_array_equal(values_of(nd.where(c.astype("bool"), a, 3)), np.where(z, x, 3))
        frame = nd.zeros([extent + 2 for extent in shape], ctx, dtype)
        nd.add(a, c, out=frame[(slice(1, -1),) * len(shape)])
        np.testing.assert_array_equal(values_of(frame), np.pad(x + z, 1))


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_arrays_larger_than_the_cache_are_computed_to_the_end(ctx, dtype):
    x = np.random.default_rng(2).integers(-9, 9, (1501, 1433)).astype(dtype)
    a = nd.array(x, ctx, dtype)
    for found, expected in [(a * a, x * x), (a.T - 1, x.T - 1), (a + a[0], x + x[0]), (a - a[:, :1], x - x[:, :1])]:
        np.testing.assert_array_equal(found.asnumpy(), expected)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize(
    "op",
    [
        "cos",
        "erf",
        "exp",
        "expm1",
        "gelu",
        "log",
        "log1p",
        "rsqrt",
        "sigmoid",
        "sin",
        "softplus",
        "softsign",
        "sqrt",
        "tanh",
    ],
)
def test_a_function_of_every_half_is_within_a_little_over_half_a_unit(ctx, dtype, op):
    every = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(getattr(torch, dtype)).double()
    exact = {
        "gelu": lambda x: x.clamp(min=-99) * torch.erfc(-x / math.sqrt(2)) / 2,
        "softplus": lambda x: torch.logaddexp(x, torch.zeros(())),
        "softsign": lambda x: x.clamp(-1e99, 1e99) / (1 + x.abs().clamp(max=1e99)),
    }.get(op) or getattr(torch, op)
    expected = exact(every).numpy()
    overflowed = rounded(expected, dtype)
    found = values_of(getattr(nd, op)(array(every.numpy(), ctx, dtype)))
    least = 2.0**-24 if dtype == "float16" else 1e-36
    np.testing.assert_allclose(
        found, np.where(np.isinf(overflowed), overflowed, expected), rtol=0.6 * EPSILON[dtype], atol=least
    )


def test_sines_stay_accurate_beside_their_zeros(ctx):
    x = (np.arange(-200_000, 200_000, 7) * (np.pi / 2)).astype("float32")
    for op in ("sin", "cos"):
        expected = getattr(np, op)(x.astype("float64"))
        np.testing.assert_allclose(values_of(getattr(nd, op)(nd.array(x, ctx))), expected, rtol=3 * EPSILON["float32"])


@pytest.mark.parametrize("dtype", list(EPSILON))
def test_powers_agree_with_pow_for_special_and_ordinary_operands(ctx, dtype):
    bases = array(SPECIAL + np.random.default_rng(3).normal(0, 3, 500).tolist(), ctx, dtype)
    x = values_of(bases)
    for exponent in [half / 2 for half in range(-10, 11)] + [1.75, -0.25, 31, -30, 200, 2.0**30, INF, -INF, NAN]:
        everywhere = array([exponent] * bases.size, ctx, dtype)
        for given, y in [(exponent, np.full_like(x, exponent)), (everywhere, values_of(everywhere))]:
            expected = rounded([c_pow(*pair) for pair in zip(x, y, strict=True)], dtype)
            found = values_of(nd.power(bases, given))
            least = 2.0**-24 if dtype == "float16" else 1e-38
            np.testing.assert_allclose(found, expected, rtol=4 * EPSILON[dtype], atol=least, err_msg=str(exponent))
            is_zero = (expected == 0) & (found == 0)
            assert_same_bits(found[is_zero], expected[is_zero])


def c_pow(a, b):
    """NumPy's `power` has short cuts of its own."""
    try:
        return math.pow(a, b)
    except (OverflowError, ValueError):
        return float(np.float_power(a, b))


def test_whole_powers_are_exact(ctx):
    x, y = np.meshgrid(np.arange(-16.0, 17), np.arange(7.0))
    np.testing.assert_array_equal(nd.power(array(x, ctx, "float32"), array(y, ctx, "float32")).asnumpy(), x**y)


@pytest.mark.parametrize("base_bits", [1e-3, 0.5, 100])
def test_powers_keep_their_digits_over_the_whole_range(ctx, base_bits):
    random = np.random.default_rng(5)
    a = array(2 ** random.uniform(-base_bits, base_bits, 20000), ctx, "float32")
    b = array(
        random.uniform(-126, 127.9, a.size) / np.log2(np.where(values_of(a) == 1, 2, values_of(a))), ctx, "float32"
    )
    np.testing.assert_allclose(values_of(a**b), values_of(a) ** values_of(b), rtol=4 * EPSILON["float32"])


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
def test_remainders_and_floors_of_quotients_are_numpy_s(ctx, dtype):
    random = np.random.default_rng(4)
    divisors = rounded(random.normal(size=3000), dtype)
    # Nearly whole quotients, where rounding a / b first would mislead.
    dividends = divisors * np.round(random.normal(size=3000) * 10.0 ** random.integers(0, 7, 3000))
    pairs = [
        np.append(ordinary, special)
        for ordinary, special in zip((dividends, divisors), np.meshgrid(SPECIAL, SPECIAL), strict=True)
    ]
    a, b = (array(values, ctx, dtype) for values in pairs)
    x, y = values_of(a), values_of(b)
    np.testing.assert_array_equal(values_of(a % b), rounded(np.mod(x, y), dtype))
    np.testing.assert_allclose(values_of(a // b), rounded(np.floor_divide(x, y), dtype), rtol=EPSILON[dtype] / 64)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float64"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (nd.divide, torch.div),
        (nd.power, torch.pow),
        (nd.mod, torch.remainder),
        (nd.maximum, torch.maximum),
        (nd.minimum, torch.minimum),
        (lambda a, b: a**3 * b**-0.5,) * 2,
        (lambda a, b: a**1 * b**1.7,) * 2,
        (lambda a, b: a**-4 * 1.5**b,) * 2,
        (lambda a, b: nd.LeakyReLU(a - 2, b[0], "prelu"), lambda a, b: torch.prelu(a - 2, b[0])),
    ],
)
def test_gradients_of_two_operands_are_pytorch_s(ctx, dtype, ours, theirs):
    random = np.random.default_rng(5)
    for shape in [(70, 45), (1, 45)]:
        # Eighths give ties.
        x, y, head = (random.integers(4, 30, each) / 8 for each in ((45, 70), shape, (70, 45)))
        leaves = [torch.tensor(values, requires_grad=True) for values in (x.T, y)]
        expected = torch.autograd.grad(theirs(*leaves), leaves, torch.tensor(head))
        found = gradients(ours, array(head, ctx, dtype), array(x, ctx, dtype).T, array(y, ctx, dtype))
        for grad, wanted in zip(found, expected, strict=True):
            scale = float(wanted.abs().mean())
            np.testing.assert_allclose(grad, wanted, rtol=8 * EPSILON[dtype], atol=8 * EPSILON[dtype] * scale)


def test_a_float16_gradient_is_summed_from_terms_that_it_could_not_hold(ctx):
    a, b = array([6e4, -6e4, 1], ctx, "float16"), array([0.25], ctx, "float16")
    assert gradients(lambda b: a / b, nd.ones(3, ctx, "float16"), b)[0] == [-16]


def test_named_activations_have_limits_at_infinity(ctx):
    x, head = nd.array([-INF, INF, NAN], ctx), nd.ones(3, ctx)
    for function, values, slopes in [
        (nd.softsign, [-1, 1, NAN], [0, 0, NAN]),
        (lambda x: nd.LeakyReLU(x, act_type="elu", slope=0.5), [-0.5, INF, NAN], [0, 1, NAN]),
        (nd.gelu, [0, INF, NAN], [0, 1, NAN]),
    ]:
        np.testing.assert_array_equal(values_of(function(x)), values)
        np.testing.assert_array_equal(gradients(function, head, x)[0], slopes)


@pytest.mark.parametrize("dtype", list(EPSILON))
@pytest.mark.parametrize("count", [3, 4, 32, 33])
def test_add_n_adds_in_order_and_rounds_once(ctx, dtype, count):
    stack = array(np.random.default_rng(6).normal(size=(count, 37, 41)), ctx, dtype)
    wide = values_of(stack).astype("float64" if dtype == "float64" else "float32")
    expected = rounded(sum(wide[1:], wide[0]), dtype)
    for terms, wanted in [
        (list(stack), expected),
        ([term.T for term in stack], expected.T),
        ([term[::-1] for term in stack], expected[::-1]),
        ([stack[0].T.copy().T, *stack[1:]], expected),
        ([term[:0] for term in stack], expected[:0]),
    ]:
        assert_same_bits(values_of(nd.add_n(*terms)), wanted)


@pytest.mark.parametrize("count", [0, 1, 2, 2047, 2048, 70_001, 3_000_000])
def test_a_permutation_is_the_order_of_random_keys(ctx, count):
    ndrt.random.seed(7)
    keys = nd.random_randint(0, 2**63 - 1, (count,), ctx, "int64").asnumpy()
    ndrt.random.seed(7)
    np.testing.assert_array_equal(nd.random_permutation(count, ctx).asnumpy(), np.argsort(keys, kind="stable"))


def test_every_float16_converts_as_in_numpy(ctx):
    halves = np.arange(2**16, dtype="uint16").view("float16")
    floats = halves.astype("float32")
    assert_same_bits(nd.array(halves, ctx, "float16").astype("float32").asnumpy(), floats)
    ties = (floats[:-1] + floats[1:]) / 2
    near = np.concatenate(
        [ties, np.nextafter(ties, np.float32(INF)), np.nextafter(ties, np.float32(-INF)), np.float32([65520, 1e9])]
    )
    assert_same_bits(nd.array(near, ctx).astype("float16").asnumpy(), near.astype("float16"))


@pytest.mark.parametrize("dtype", EPSILON)
@pytest.mark.parametrize("op", ["sin", "log1p"])
def test_a_zero_keeps_its_sign(ctx, op, dtype):
    assert np.signbit(values_of(getattr(nd, op)(array([0.0, -0.0], ctx, dtype)))).tolist() == [False, True]
