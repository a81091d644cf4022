"""The array API beside NumPy's, on random shapes and views."""

import operator

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from ndrt import nd

quick = settings(
    max_examples=60, deadline=None, derandomize=True, database=None, suppress_health_check=[HealthCheck.too_slow]
)
SHAPES = hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4)
FULL_SHAPES = hnp.array_shapes(min_dims=1, max_dims=4, min_side=1, max_side=4)
DTYPES = st.sampled_from(["float32", "float64", "int32", "int64"])


def draw_pair(data, ctx, shape, dtype="float64"):
    """The same permuted, stepped and offset view in both libraries, with no zeros in it."""
    order = data.draw(st.permutations(range(len(shape))))
    steps = [data.draw(st.sampled_from([1, -1, 2, -3])) for _ in shape]
    extents = [shape[axis] * abs(steps[axis]) + 1 for axis in order]
    random = np.random.default_rng(data.draw(st.integers(0, 99)))
    base = np.asarray(random.integers(1, 9, extents) * random.choice([-1, 1], extents), dtype)
    back = tuple(map(int, np.argsort(order)))
    key = (*(slice(1, None, step) if step > 0 else slice(None, 0, step) for step in steps), ...)
    return nd.array(base, ctx, dtype).transpose(back)[key], base.transpose(back)[key]


def assert_same(ours, expected):
    assert (ours.shape, ours.dtype) == (np.shape(expected), np.asarray(expected).dtype)
    np.testing.assert_allclose(ours.asnumpy(), expected, rtol=1e-5, atol=1e-6)


@st.composite
def subscripts(draw, shape):
    """Integers, slices, new axes and an ellipsis, among lists of indices and masks."""
    count, key, axis = draw(st.integers(1, 3)), [], 0
    while axis < len(shape) and draw(st.integers(0, 5)) > 0:
        extent = shape[axis]
        kind = draw(st.sampled_from(["integer", "slice", "list", "column", "mask", "new", "rest"]))
        positions = st.lists(st.integers(-extent, extent - 1), min_size=count, max_size=count)
        if kind == "mask":
            covered = shape[axis : axis + draw(st.integers(1, 2))]
            mask = np.zeros(covered, bool)
            mask.flat[draw(st.permutations(range(mask.size)))[: count if count <= mask.size else 1]] = True
            key.append(mask)
            axis += mask.ndim
        elif kind == "new":
            key.append(None)
        elif kind == "rest":
            if not any(entry is ... for entry in key):
                key.append(...)
                axis += draw(st.integers(0, len(shape) - axis))
        else:
            entry = draw(st.slices(extent) if kind == "slice" else positions)
            key.append(entry[0] if kind == "integer" else np.array(entry)[:, None] if kind == "column" else entry)
            axis += 1
    if any(entry is ... for entry in key):
        key += [slice(None)] * (len(shape) - axis)
    return tuple(key)


@settings(quick, max_examples=400)
@given(st.data(), FULL_SHAPES)
def test_subscripts_read_and_write(ctx, data, shape):
    ours, theirs = draw_pair(data, ctx, shape)
    key = data.draw(subscripts(shape))
    on_device = data.draw(st.booleans())
    our_key = tuple(nd.array(k, ctx, k.dtype) if on_device and isinstance(k, np.ndarray) else k for k in key)
    assert_same(ours[our_key], theirs[key])
    # Each place gets a value of its own, so that it cannot matter which of two writes to it stays.
    values = np.arange(100.0, 100 + theirs.size).reshape(shape)[key]
    ours[our_key] = values
    theirs[key] = values
    assert_same(ours, theirs)


@quick
@given(st.data(), SHAPES)
def test_basic_subscripts_are_views(ctx, data, shape):
    ours, theirs = draw_pair(data, ctx, shape)
    key = data.draw(hnp.basic_indices(shape, allow_newaxis=True))
    assert_same(ours[key], theirs[key])
    ours[key][...] = 50
    theirs[key] = 50
    assert_same(ours, theirs)


ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


@pytest.mark.parametrize("op", [*ARITHMETIC, operator.truediv, *COMPARISONS])
@settings(quick, max_examples=25)
@given(st.data(), hnp.mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_dims=4), DTYPES)
def test_operators_broadcast_and_take_numbers(ctx, op, data, shapes, dtype):
    dtype = "float32" if op is operator.truediv else dtype
    (a, expected_a), (b, expected_b) = (draw_pair(data, ctx, shape, dtype) for shape in shapes.input_shapes)
    three = np.dtype(dtype).type(3)
    assert_same(op(a, b), op(expected_a, expected_b))
    assert_same(op(a, 3), op(expected_a, three))
    assert_same(op(three, b), op(three, expected_b))


@quick
@given(st.data(), FULL_SHAPES, st.sampled_from([operator.iadd, operator.isub, operator.imul, operator.itruediv]))
def test_in_place_operators_read_an_overlapping_operand_first(ctx, data, shape, op):
    ours, theirs = draw_pair(data, ctx, shape)
    assert op(ours, ours[::-1]) is ours
    assert_same(ours, op(theirs, theirs[::-1].copy()))


@pytest.mark.parametrize("name", ["abs", "sign", "square", "negative", "exp", "expm1", "sin", "cos", "tanh", "floor"])
@settings(quick, max_examples=10)
@given(st.data(), SHAPES)
def test_functions_of_one_array(ctx, name, data, shape):
    ours, theirs = draw_pair(data, ctx, shape, "float32")
    assert_same(getattr(nd, name)(ours / 3), getattr(np, name)(theirs / np.float32(3)))


@pytest.mark.parametrize("name", ["sum", "mean", "prod", "min", "max", "var", "all", "any"])
@settings(quick, max_examples=25)
@given(st.data(), FULL_SHAPES, st.booleans())
def test_reductions(ctx, name, data, shape, keepdims):
    ours, theirs = draw_pair(data, ctx, shape)
    axis = data.draw(
        st.none() | st.integers(-len(shape), len(shape) - 1) | hnp.valid_tuple_axes(len(shape), min_size=1)
    )
    assert_same(getattr(ours, name)(axis, keepdims), getattr(theirs, name)(axis=axis, keepdims=keepdims))


@quick
@given(st.data(), FULL_SHAPES, DTYPES)
def test_ops_along_an_axis(ctx, data, shape, dtype):
    ours, theirs = draw_pair(data, ctx, shape, dtype)
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    assert_same(ours.argmax(axis), theirs.argmax(axis))
    assert_same(ours.cumsum(axis), theirs.cumsum(axis))
    assert_same(ours.sort(axis), np.sort(theirs, axis))
    assert_same(ours.argsort(axis), np.argsort(theirs, axis, kind="stable"))
    assert_same(ours.flip(axis), np.flip(theirs, axis))
    assert_same(ours.repeat(2, axis), theirs.repeat(2, axis))
    assert_same(ours.take([0, -1], axis, mode="raise"), theirs.take([0, -1], axis))
    assert_same(ours.slice_axis(axis, 1, None), np.delete(theirs, 0, axis))
    assert_same(nd.concat(ours, ours, dim=axis), np.concatenate([theirs, theirs], axis))
    assert_same(nd.stack([ours, ours], axis=axis), np.stack([theirs, theirs], axis))
    assert_same(ours.expand_dims(axis).T.reshape(-1), np.expand_dims(theirs, axis).T.reshape(-1))


@quick
@given(st.data(), hnp.mutually_broadcastable_shapes(signature=np.matmul.signature, max_side=4))
def test_matmul(ctx, data, shapes):
    (a, expected_a), (b, expected_b) = (draw_pair(data, ctx, shape, "float32") for shape in shapes.input_shapes)
    assert_same(a @ b, expected_a @ expected_b)
