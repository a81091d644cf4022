"""Integers divide to floats and add up in int64, and no value becomes another because its dtype is too narrow."""

import operator

import numpy as np
import pytest

import ndrt as mx
from ndrt import nd


def test_division_and_the_mean_of_integers_are_floats(ctx):
    right = nd.array([[0, 1], [1, 0], [1, 0]], ctx).argmax(1)
    image = nd.array([0, 51, 255], ctx, "uint8")
    for found, expected in [
        (right.sum() / 3, 1 / 3),
        (right.mean(), 1 / 3),
        (image / 255, [0, 0.2, 1]),
        (image / 1000, [0, 0.051, 0.255]),
        (102 / image[1:], [2, 0.4]),
        (nd.divide(image, image[2]), [0, 0.2, 1]),
        (image[1:] ** -1, [1 / 51, 1 / 255]),
    ]:
        assert found.dtype is np.float32
        np.testing.assert_allclose(found.asnumpy(), expected, rtol=1e-6)
    with pytest.raises(TypeError, match="float32, which the uint8 array"):
        image /= 2
    image //= 2
    assert image.tolist() == [0, 25, 127]


@pytest.mark.parametrize("op", [operator.floordiv, operator.mod])
@pytest.mark.parametrize("dtype", ["int8", "int64", "float32", "float64"])
def test_floor_division_and_its_remainder_are_numpys(ctx, op, dtype):
    special = [0.1, -0.1, np.inf, -np.inf, np.nan] if "float" in dtype else []
    a, b = np.meshgrid(*[np.array([-128, -7, -2, -1, 0, 1, 2, 7, 127, *special], dtype)] * 2)
    with np.errstate(all="ignore"):
        expected = op(a, b)
    found = op(nd.array(a, ctx, dtype), nd.array(b, ctx, dtype))
    np.testing.assert_array_equal(found.asnumpy(), expected, strict=True)


def test_mxnets_names_for_division_truncate(ctx):
    x, two = nd.array([7, -7], ctx, "int32"), nd.array([2, 2], ctx, "int32")
    for found in (nd.broadcast_div(x, two), nd.elemwise_div(x, two), nd._div(x, two), nd._div_scalar(x, 2.0)):
        assert (found.tolist(), found.dtype) == ([3, -3], np.int32)


def test_integers_and_bools_add_up_in_int64(ctx):
    image = nd.full(784, 200, ctx, "uint8")
    many = (nd.ones(1, ctx) > 0).broadcast_to(2**24 + 1)
    for found, expected in [
        (image.sum(), 156_800),
        (image.cumsum()[-1], 156_800),
        (image[:5].prod(), 200**5),
        (nd.full(3, 2**31 - 1, ctx, "int32").sum(), 3 * (2**31 - 1)),
        (many.sum(), 2**24 + 1),
        (many[:300].cumsum()[-1], 300),
    ]:
        assert (found.item(), found.dtype) == (expected, np.int64)


def test_the_variance_of_large_integers_sees_their_last_digits(ctx):
    assert nd.array([2**62, 2**62 + 1, 2**62 + 2, 2**62 + 3], ctx, "int64").var().item() == 1.25
    assert nd.array([-(2**63), 2**63 - 1], ctx, "int64").var().item() == 2.0**126


def assign(value, ctx, dtype, key=...):
    x = nd.zeros(1, ctx, dtype)
    x[key] = value
    return x


WAYS_TO_STORE = {
    "NumPy": lambda value, ctx, dtype: nd.array(np.array([value]), ctx, dtype),
    "list": lambda value, ctx, dtype: nd.array([value], ctx, dtype),
    "list with a float": lambda value, ctx, dtype: nd.array([value, 1.0], ctx, dtype)[0],
    "number": nd.array,
    "NDArray": lambda value, ctx, dtype: nd.array(nd.array([value], ctx, type(value)), ctx, dtype),
    "assigned number": assign,
    "assigned list": lambda value, ctx, dtype: assign([value], ctx, dtype),
    "assigned NDArray": lambda value, ctx, dtype: assign(nd.array([value], ctx, type(value)), ctx, dtype),
    "scattered number": lambda value, ctx, dtype: assign(value, ctx, dtype, [0]),
    "scattered NDArray": lambda value, ctx, dtype: assign(nd.array([value], ctx, type(value)), ctx, dtype, [0]),
    "copyto": lambda value, ctx, dtype: nd.array([value], mx.cpu(), type(value)).copyto(nd.zeros(1, ctx, dtype)),
    "full": lambda value, ctx, dtype: nd.full(1, value, ctx, dtype),
    "full_like": lambda value, ctx, dtype: nd.full_like(nd.zeros(1, ctx, dtype), value),
}


@pytest.mark.parametrize("way", WAYS_TO_STORE)
@pytest.mark.parametrize(
    ("dtype", "fits", "misfits"),
    [
        ("float32", [2**24, -(2**40), 3.4e38, np.inf], [2**24 + 1, 2**40 + 1, 3.5e38]),
        ("float16", [2048, 65504, 65519.0], [2049, 65536, 65520.0, -1e5]),
        ("bfloat16", [256, 2**62], [257, 3.4e38]),
        ("float64", [2**53, -(2**63)], [2**53 + 1]),
        ("int32", [2**31 - 1, -(2**31), -(2.0**31)], [2**31, -(2**31) - 1, 2.0**31, np.nan, np.inf]),
        ("uint8", [255, 255.0], [256, -1, -1.0]),
        ("int64", [2**63 - 1, -(2**63), -(2.0**63)], [2.0**63]),
    ],
)
def test_a_value_is_stored_as_it_is_or_refused(ctx, way, dtype, fits, misfits):
    store = WAYS_TO_STORE[way]
    for value in fits:
        assert store(value, ctx, dtype).item() == (value if isinstance(value, int) else pytest.approx(value, rel=1e-3))
    for value in misfits:
        with pytest.raises(ValueError, match="does not fit"):
            store(value, ctx, dtype).item()


@pytest.mark.parametrize(("dtype", "number"), [("bfloat16", -10000), ("float16", -10001), ("float32", -(2**32) + 1)])
def test_a_lone_negative_integer_rounds_as_a_float(ctx, dtype, number):
    x = nd.zeros(1, ctx, dtype)
    expected = nd.array([float(number)], ctx, dtype).item()
    assert expected != number
    for key in (0, [0], x == 0):
        assert assign(number, ctx, dtype, key).item() == expected
    assert nd.where(x, x, number).item() == nd.full(1, number, ctx, dtype).item() == expected
    for refused in (
        lambda: nd.array([number], ctx, dtype),
        lambda: nd.arange(number, number + 2, ctx=ctx, dtype=dtype),
        lambda: assign(-number, ctx, dtype),
        lambda: assign(-100_000, ctx, "float16"),
    ):
        with pytest.raises(ValueError, match="does not fit"):
            refused()


def test_the_product_of_masks_is_a_mask(ctx):
    x = nd.arange(4, 9, ctx=ctx)
    both = (x > 5) * (x < 7)
    assert (both * 2.5 - both).tolist() == [0, 0, 1.5, 0, 0]
    assert nd.broadcast_mul(both[:, None], both).dtype == (both * True).dtype == np.bool_
    assert nd.multiply(both, x > 0, out=nd.ones(5, ctx)).tolist() == [0, 0, 1, 0, 0]
    x[both] = 0
    assert x.tolist() == [4, 5, 0, 7, 8]
    both *= x > 0
    assert not both.any()


def test_the_default_dtype_refuses_an_integer_that_it_would_round(ctx):
    for values in (np.array([2**24 + 1]), [10**30], [2**64 - 1, -1]):
        with pytest.raises(ValueError, match="does not fit float32; pass a wider dtype"):
            nd.array(values, ctx)
    assert nd.array([2**64 - 1, 1], ctx, "uint64").tolist() == [2**64 - 1, 1]
    assert nd.array(np.array([0.1, 1e-60, 2.0**24 + 1]), ctx).tolist() == [np.float32(0.1), 0, 2**24]
    assert nd.array([2**24 + 1], ctx, "int64").astype("float32").item() == 2**24
    with pytest.raises(TypeError, match="None"):
        nd.array([1, None], ctx)


def test_a_refused_write_from_the_host_changes_nothing(ctx):
    x = nd.ones(100_000, ctx, "float16")
    values = np.zeros(100_000, "float32")
    values[-1] = 1e5
    for write in (lambda: x.__setitem__(..., values), lambda: nd.from_numpy(values).copyto(x)):
        with pytest.raises(ValueError, match="100000 does not fit float16"):
            write()
    assert (x == 1).all()


def test_a_result_must_fit_the_array_that_it_is_written_to(ctx):
    bytes_ = nd.full(3, 200, ctx, "uint8")
    for compute in (
        lambda: bytes_.sum(out=nd.zeros((), ctx, "uint8")),
        lambda: operator.iadd(bytes_.copy(), bytes_.astype("int32")),
        lambda: nd.concatenate([nd.zeros(1, ctx), nd.array([2**24 + 1], ctx, "int64")]),
        lambda: nd.maximum(bytes_, bytes_.sum()),
        lambda: nd.where(bytes_, -1e9, bytes_.astype("float16")),
    ):
        with pytest.raises(ValueError, match="does not fit"):
            compute().asnumpy()
    halves = nd.full(1, 60000.0, ctx, "float16")
    halves *= nd.array(2, ctx)
    assert halves.item() == np.inf


def test_an_operand_is_not_cut_down_to_the_results_dtype(ctx):
    bytes_, large = nd.full(3, 200, ctx, "uint8"), nd.array([2**24 + 1], ctx, "int64")
    assert (bytes_ // bytes_.sum()).tolist() == [0, 0, 0]
    assert (nd.array([60000.0], ctx, "float16") / nd.array([120000], ctx, "int64")).item() == 0.5
    for factor in (1e40, nd.array(1e40, ctx, "float64")):
        assert (nd.array([1e-10], ctx) * factor).item() == pytest.approx(1e30)
    assert (nd.array([1e30], ctx) * 1e-50).item() == pytest.approx(1e-20, rel=1e-6, abs=0)
    assert not (large == 2.0**24).item()
    assert (large > nd.array([2**24], ctx)).item()
    assert (nd.array([2**24], ctx) < 2**24 + 1).item()
    assert (nd.array([np.inf, 0], ctx, "float16") > 1e5).tolist() == [True, False]
    assert (nd.zeros(1, ctx, "float16") < 1e-10).item()


def test_bounds_and_attributes_keep_every_digit_or_are_refused(ctx):
    x = nd.array([0, 2**53 + 2, 2**63 - 1], ctx, "int64")
    assert x.clip(2**53 + 1, 2**63 - 2).tolist() == [2**53 + 1, 2**53 + 2, 2**63 - 2]
    assert nd.arange(2**24 - 1, 2**24 + 1, ctx=ctx).tolist() == [2**24 - 1, 2**24]
    assert nd.linspace(-1e308, 1e308, 3, ctx=ctx, dtype="float64").tolist() == [-1e308, 0, 1e308]
    for make, message in [
        (lambda: nd.arange(2**24, 2**24 + 3, ctx=ctx), "16777217 does not fit float32"),
        (lambda: nd.arange(3000, ctx=ctx, dtype="float16"), "2999 does not fit float16"),
        (lambda: nd.arange(2**53 + 1, 2**53 + 4, ctx=ctx, dtype="float64"), "would round 9007199254740993"),
        (lambda: nd.pad(x, "constant", (1, 1), 2**53 + 1), "would round 9007199254740993"),
        (lambda: nd.one_hot([0], 2, 1e5, dtype="float16"), "does not fit float16"),
        (lambda: nd.zeros(1, ctx, "float16").clip(1e5, 1e6), "does not fit float16"),
        (lambda: nd.random.normal(1e5, 1, dtype="float16", ctx=ctx), "float16 cannot hold"),
    ]:
        with pytest.raises(ValueError, match=message):
            make()
