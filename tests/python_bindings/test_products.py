"""Products, at the sizes where each device changes its kernels."""

import itertools

import numpy as np
import pytest

import ndrt
from ndrt import autograd, nd

# Rows, terms and columns.
THIN = [
    (1, 1, 1),
    (7, 32, 29),
    (1, 700, 333),
    (333, 700, 1),
    (333, 31, 1),
    (1, 9001, 1),
    (5, 300, 4500),
    (13, 519, 270),
    (270, 519, 13),
    (25, 300, 1100),
    (301, 1, 270),
    (301, 7, 270),
    (3, 70_001, 7),
    (16, 4096, 16),
    (17, 9001, 30),
    (20_001, 3, 9),
    (5, 16, 20_001),
    (80, 300, 131),
    (81, 12_000, 90),
]
LAYOUTS = list(itertools.product(["dense", "transposed", "shifted"], repeat=2))


def laid_out(values, layout, ctx, dtype):
    if layout == "transposed":
        return nd.array(values.swapaxes(-1, -2).copy(), ctx, dtype).swapaxes(-1, -2)
    if layout == "dense":
        return nd.array(values, ctx, dtype)
    # A kernel that read past the end of a row would meet NaN.
    edges = [(0, 0)] * (values.ndim - 1) + [(1, 2)]
    return nd.array(np.pad(values, edges, constant_values=np.nan), ctx, dtype)[..., 1:-2]


def small_integers(seed, *shapes):
    """Their sums are exact in float32, in any order."""
    random = np.random.default_rng(seed)
    return [random.integers(-4, 5, shape).astype(np.float64) for shape in shapes]


def assert_rounded_once(found, exact, dtype, label=""):
    expected = nd.array(exact, ndrt.cpu(), "float64").astype(dtype)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(found.astype("float64").asnumpy(), expected.astype("float64").asnumpy(), str(label))


def check_layer(ctx, dtype, m, k, n, layouts):
    x, weight, bias = small_integers(m + k + n, (m, k), (n, k), (n + 1,))
    exact = x @ weight.T
    for first, second in layouts:
        a, b = laid_out(x, first, ctx, dtype), laid_out(weight, second, ctx, dtype)
        label = m, k, n, first, second
        assert_rounded_once(nd.matmul(a, b.T), exact, dtype, label)
        shift = int(first == "shifted")
        shifted = nd.array(bias, ctx, dtype)[shift : n + shift]
        assert_rounded_once(nd.fully_connected(a, b, shifted), exact + bias[shift : n + shift], dtype, label)


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
def test_thin_products_in_any_layout(ctx, dtype):
    for m, k, n in THIN:
        check_layer(ctx, dtype, m, k, n, LAYOUTS if dtype == "float32" else LAYOUTS[:2] + LAYOUTS[-1:])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_size_of_tile(ctx, dtype):
    for m, n in itertools.product(range(1, 8), [*range(1, 10), 15, 16, 17, 31, 32, 33, 48, 49, 64, 65]):
        check_layer(ctx, dtype, m, 33 + m + n % 9, n, LAYOUTS[:2])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_a_bias_is_added_before_the_result_is_rounded(ctx, dtype):
    for sizes in [(136, 2048, 120), (131, 2051, 117), (8, 2048, 1024), (1, 2048, 1024)]:
        check_layer(ctx, dtype, *sizes, LAYOUTS[::4])


def test_large_half_products_with_unaligned_rows(gpu):
    ctx = ndrt.Context(gpu)
    check_layer(ctx, "bfloat16", 1027, 1029, 1031, LAYOUTS[::2])
    a, b = small_integers(0, (3, 771, 773), (1, 773, 775))
    assert_rounded_once(nd.matmul(nd.array(a, ctx, "float16"), nd.array(b, ctx, "float16")), a @ b, "float16")


@pytest.mark.parametrize("shape", [(40_001, 257, 4099), (4099, 257, 40_001)])
def test_the_aligned_copies_of_a_huge_product_are_made_in_pieces(gpu, shape):
    ctx = ndrt.Context(gpu)
    m, k, n = shape
    operands = [nd.array(x, ctx, "float32") for x in small_integers(0, (m, k), (n, k), (n,))]
    halves = [x.astype("float16") for x in operands]
    assert nd.query("fully_connected", *halves).workspace_bytes < 2 * m * n
    assert (nd.fully_connected(*halves) == nd.fully_connected(*operands)).all()


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32"])
@pytest.mark.parametrize("sizes", [(999, 14, 8, 7), (9, 1, 331, 70), (3, 67, 64, 70), (3, 4, 40_000, 5)])
def test_batches_and_their_gradients(ctx, dtype, sizes):
    batch, m, k, n = sizes
    a, b, head = small_integers(0, (batch, m, k), (batch, k, n), (batch, m, n))
    for turns in itertools.product([False, True], repeat=2):

        def turned(first, second, turns=turns):
            return [x.swapaxes(1, 2).copy() if turn else x for x, turn in zip((first, second), turns, strict=True)]

        leaves = [nd.array(x, ctx, dtype) for x in turned(a, b)]
        assert_rounded_once(nd.batch_dot(*leaves, *turns), a @ b, dtype)
        if dtype == "int32":
            continue
        for leaf in leaves:
            leaf.attach_grad()
        with autograd.record():
            product = nd.batch_dot(*leaves, *turns)
        product.backward(nd.array(head, ctx, dtype))
        for leaf, exact in zip(leaves, turned(head @ b.swapaxes(1, 2), a.swapaxes(1, 2) @ head), strict=True):
            assert_rounded_once(leaf.grad, exact, dtype)


def test_a_bias_of_another_dtype_promotes_and_one_without_terms_is_the_result(ctx):
    x, weight, bias = small_integers(0, (3, 5), (4, 5), (4,))
    found = nd.fully_connected(nd.array(x, ctx, "int32"), nd.array(weight, ctx, "int32"), nd.array(bias / 2, ctx))
    np.testing.assert_array_equal(found.asnumpy(), x @ weight.T + bias / 2)
    found = nd.fully_connected(nd.zeros((3, 0), ctx), nd.zeros((4, 0), ctx), nd.array(bias, ctx, "float32")[::-1])
    np.testing.assert_array_equal(found.asnumpy(), np.tile(bias[::-1], (3, 1)))


def test_an_infinity_reaches_only_its_own_row_and_column(ctx):
    for m, k, n in THIN:
        a, b = small_integers(0, (m, k), (k, n))
        a[-1, -1], b[-1, -1] = np.inf, -np.inf
        with np.errstate(invalid="ignore"):
            exact = a[:, :-1] @ b[:-1] + np.outer(a[:, -1], b[-1])
        for layout in ("dense", "transposed"):
            assert_rounded_once(nd.array(a, ctx, "float32") @ laid_out(b, layout, ctx, "float32"), exact, "float32")


@pytest.mark.parametrize("layout", ["dense", "transposed"])
def test_a_long_sum_keeps_its_accuracy(ctx, layout):
    a, b = np.random.default_rng(0).random((2, 2, 2_000_000), np.float32).astype(np.float64)
    found = nd.array(a, ctx, "float32") @ laid_out(b.T.copy(), layout, ctx, "float32")
    np.testing.assert_allclose(found.asnumpy(), a @ b.T, rtol=1e-6)


def test_thin_products_have_the_same_bits_on_any_number_of_threads():
    random, before = np.random.default_rng(0), ndrt.num_threads()
    try:
        for (m, k, n), layouts in itertools.product(THIN, itertools.product(["dense", "transposed"], repeat=2)):
            a = laid_out(random.normal(size=(m, k)), layouts[0], ndrt.cpu(), "float32")
            b = laid_out(random.normal(size=(k, n)), layouts[1], ndrt.cpu(), "float32")
            results = set()
            for threads in (1, 2, 5):
                ndrt.set_num_threads(threads)
                results.add((a @ b).asnumpy().tobytes())
            assert len(results) == 1, (m, k, n, layouts)
    finally:
        ndrt.set_num_threads(before)
