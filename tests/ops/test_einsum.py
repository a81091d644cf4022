import numpy as np
import pytest

from ndrt import autograd, nd


def check(ctx, equation, values, layouts):
    arrays = [
        nd.array(x.T, ctx, "float64").T if turned else nd.array(x, ctx, "float64")
        for x, turned in zip(values, layouts, strict=True)
    ]
    for array in arrays:
        array.attach_grad()
    with autograd.record():
        result = nd.einsum(equation, *arrays)
    expected = np.einsum(equation, *values)
    assert result.shape == expected.shape, equation
    np.testing.assert_allclose(result.asnumpy(), expected, atol=1e-10, err_msg=equation)
    assert result.strides == result.copy().strides or result.size == 0 or 1 in result.shape, equation

    # The result is linear in each operand, so a gradient times any direction is the result for that direction.
    random = np.random.default_rng(1)
    head = random.normal(size=expected.shape)
    result.backward(nd.array(head, ctx, "float64"))
    for i, array in enumerate(arrays):
        direction = random.normal(size=array.shape)
        change = np.einsum(equation, *values[:i], direction, *values[i + 1 :])
        np.testing.assert_allclose(
            (array.grad.asnumpy() * direction).sum(), (change * head).sum(), atol=1e-9, err_msg=equation
        )


@pytest.mark.parametrize("seed", range(4))
def test_random_equations(ctx, seed):
    random = np.random.default_rng(seed)
    for _ in range(60):
        extents = dict(zip("abcDE", random.choice([0, 1, 2, 3, 4], 5, p=[0.02, 0.1, 0.3, 0.3, 0.28]), strict=True))
        unnamed = list(random.integers(1, 4, random.integers(3)))
        subscripts, values = [], []
        for _ in range(random.integers(1, 5)):
            letters = list(random.choice(list(extents), random.integers(5)))
            own = {letter: 1 if random.random() < 0.1 else extents[letter] for letter in letters}
            shape = [own[letter] for letter in letters]
            if random.random() < 0.3:
                place = random.integers(len(letters) + 1)
                shape[place:place] = unnamed[random.integers(len(unnamed) + 1) :]
                letters.insert(place, "...")
            subscripts.append("".join(letters))
            values.append(random.normal(size=shape))
        equation = ",".join(subscripts)
        if random.random() < 0.8:
            kept = [letter for letter in extents if letter in equation and random.random() < 0.5]
            equation += " -> " + "".join(random.permutation([*kept, "..."]))
        check(ctx, equation, values, random.random(len(values)) < 0.3)


def test_the_order_avoids_large_intermediates():
    # From the left, the first product would have 2^62 elements.
    tall, wide, vector = (nd.placeholder(shape) for shape in [(2**31, 2), (2, 2**31), (2**31,)])
    assert nd.einsum("ij,jk,k->i", tall, wide, vector).shape == (2**31,)
    assert nd.einsum("i,k,ij,jk", vector, vector, tall, wide).shape == ()


def test_the_result_is_never_a_view(ctx):
    x = nd.ones((2, 2), ctx)
    for equation in ["ij", "ji", "ii->i"]:
        nd.einsum(equation, x)[:] = 5
    assert x.tolist() == [[1, 1], [1, 1]]


def test_dtypes_promote(ctx):
    whole = nd.array([[1, 2], [3, 4]], ctx, "int32")
    assert nd.einsum("ij->", whole).dtype == np.int32
    assert nd.einsum("ij,j", whole, nd.array([0.5, 1], ctx, "float16")).tolist() == [2.5, 5.5]


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("ij", "subscripts for 1 operands, got 2"),
        ("ij,jk", r"operand 1, of shape \(2, 3\), has extent 2 for 'j'"),
        ("i,ij", "'i' does not fit operand 0"),
        ("ii,ij", "the axes 'i' of operand 0"),
        ("i1,ij", "expected letters"),
        ("i..,ij", "expected letters"),
        ("ij,ij->i->j", "expected letters"),
        ("ij,ij->k", "no operand has the output's subscript 'k'"),
        ("ij,ij->ii", "'i' more than once"),
        ("...j,...j->j", "needs '...'"),
    ],
)
def test_bad_equations(equation, message):
    with pytest.raises(ValueError, match=f"einsum: .*{message}"):
        nd.einsum(equation, nd.ones((2, 3)), nd.ones((2, 3)))


def test_a_product_whose_batch_axes_do_not_merge(ctx):
    values = np.random.default_rng(0).normal(size=(5, 7, 3, 4))
    heads = nd.array(values, ctx, "float64").swapaxes(1, 2)
    found = nd.matmul(heads, heads.swapaxes(2, 3))
    np.testing.assert_allclose(found.asnumpy(), np.einsum("bqhd,bkhd->bhqk", values, values), atol=1e-12)
