"""concat, stack, pad, tile and repeat against NumPy, at sizes where their kernels use packets, tables and threads."""

import itertools
import math

import numpy as np
import pytest

from ndrt import autograd, nd

DTYPES = ["uint8", "float16", "float32", "int64"]


def draw(shape, dtype, random, ctx, layout="dense"):
    if layout == "transposed":
        return draw(shape[::-1], dtype, random, ctx).T
    if layout == "offset":
        return draw((math.prod(shape) + 1,), dtype, random, ctx)[1:].reshape(shape)
    if layout == "cropped":
        return draw((*shape[:-1], shape[-1] + 3), dtype, random, ctx)[..., 1:-2]
    if layout == "reversed":
        return draw(shape, dtype, random, ctx)[..., ::-1]
    return nd.array(random.integers(0, 200, shape).astype(dtype), ctx, dtype)


LAYOUTS = ["dense", "transposed", "offset", "cropped", "reversed"]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("shape", "axis", "count"),
    [
        ((40, 9), 0, 3),
        ((3000, 9), 1, 17),
        ((3, 30_001), 1, 3),
        ((200, 300), 1, 4),
        ((5, 4, 16), 1, 600),
        ((7, 3), 1, 513),
    ],
)
def test_concat_and_stack(ctx, dtype, shape, axis, count):
    random = np.random.default_rng(0)
    for layouts in (["dense"], LAYOUTS):
        extents = [shape[axis], *random.integers(0, shape[axis] + 1, count - 1).tolist()]
        shapes = [(*shape[:axis], extent, *shape[axis + 1 :]) for extent in extents]
        parts = [draw(own, dtype, random, ctx, random.choice(layouts) if all(own) else "dense") for own in shapes]
        expected = np.concatenate([part.asnumpy() for part in parts], axis)
        np.testing.assert_array_equal(nd.concat(*parts, dim=axis).asnumpy(), expected, strict=True)
        # Into a dense array that is not aligned, whose neighbours must stay as they are.
        room = nd.full(expected.size + 2, 255, ctx, dtype)
        nd.concat(*parts, dim=axis, out=room[1:-1].reshape(expected.shape))
        np.testing.assert_array_equal(room.asnumpy(), [255, *expected.flat, 255])
        parts = [draw(shape, dtype, random, ctx, random.choice(layouts)) for _ in range(count)]
        for place in range(len(shape) + 1):
            expected = np.stack([part.asnumpy() for part in parts], place)
            np.testing.assert_array_equal(nd.stack(*parts, axis=place).asnumpy(), expected, strict=True)


def test_parts_of_other_dtypes_among_those_that_are_joined_at_once(ctx):
    random = np.random.default_rng(0)
    parts = [draw((9, 5), dtype, random, ctx) for dtype in ("float32", "float32", "uint8", "float32", "float16")]
    for ours, theirs in [(nd.concatenate, np.concatenate), (nd.stack, np.stack)]:
        np.testing.assert_array_equal(ours(parts, axis=1).asnumpy(), theirs([x.asnumpy() for x in parts], 1))


PADDINGS = [
    ((70_001,), (3, 2)),
    ((9000, 5), (1, 1, 2, 2)),
    ((3, 30_001), (1, 0, 0, 7)),
    ((30, 3, 14, 14), (0, 0, 0, 0, 1, 1, 2, 2)),
    ((4, 9, 11, 3), (0, 0, 2, 1, 1, 2, 0, 0)),
    ((50, 1), (1, 1, 1, 0)),
    ((2, 3), (5, 8, 9, 4)),
    # More axes, and more copies of an element, than the tuned kernels take.
    ((2, 3, 2, 3, 4), (1, 0, 0, 1, 1, 1, 2, 0, 1, 3)),
    ((3, 2), (70, 0, 20, 50)),
]


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect"])
@pytest.mark.parametrize(("shape", "widths"), PADDINGS)
def test_pad_and_its_gradient(ctx, mode, shape, widths):
    random = np.random.default_rng(0)
    positions = np.arange(math.prod(shape)).reshape(shape)
    sources = np.pad(positions + 1, np.reshape(widths, (-1, 2)), mode)
    for dtype, layout in [*((dtype, "dense") for dtype in DTYPES), *(("float32", layout) for layout in LAYOUTS)]:
        x = draw(shape, dtype, random, ctx, layout)
        expected = np.append(np.array(7, dtype), x.asnumpy())[sources]
        np.testing.assert_array_equal(nd.pad(x, mode, widths, 7).asnumpy(), expected, strict=True)
    for dtype in ("float16", "float32", "float64"):
        x, head = draw(shape, dtype, random, ctx), random.integers(-4, 5, sources.shape)
        x.attach_grad()
        with autograd.record():
            padded = nd.pad(x, mode, widths)
        padded.backward(nd.array(head, ctx, dtype))
        np.testing.assert_array_equal(x.grad.asnumpy().ravel(), np.bincount(sources.ravel(), head.ravel())[1:])


def test_a_constant_pads_an_empty_array(ctx):
    assert nd.pad(nd.zeros((0, 2), ctx), "constant", (1, 1, 0, 1), 5).tolist() == [[5] * 3] * 2
    assert nd.pad(nd.zeros((2, 0), ctx), "constant", (0, 0, 1, 1), 5).tolist() == [[5] * 2] * 2
    assert nd.pad(nd.zeros((2, 0), ctx), "edge", (1, 1, 0, 0)).shape == (4, 0)


@pytest.mark.parametrize(
    ("shape", "reps"), [((3, 1, 2), (2, 3, 1, 2)), ((2, 3), (0, 2)), ((), (3,)), ((2, 3), ()), ((2,) * 9, (2,) * 9)]
)
def test_tile_along_many_axes(ctx, shape, reps):
    values = np.arange(math.prod(shape), dtype="float32").reshape(shape)
    x = nd.array(values, ctx)
    x.attach_grad()
    with autograd.record():
        tiled = x.tile(reps)
    np.testing.assert_array_equal(tiled.asnumpy(), np.tile(values, reps), strict=True)
    tiled.backward(tiled.detach())
    np.testing.assert_array_equal(x.grad.asnumpy(), values * math.prod(reps))


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_0d_parts_join_vectors_in_any_order(ctx, order):
    parts = [nd.array([1, 2], ctx), nd.array([3], ctx).sum(), nd.array([0, 4], ctx)[1]]
    for part in parts:
        part.attach_grad()
    with autograd.record():
        joined = nd.concat(*(parts[k] for k in order), dim=0)
    assert joined.tolist() == [value for k in order for value in [[1, 2], [3], [4]][k]]
    joined.backward(joined * 10)
    assert [part.grad.tolist() for part in parts] == [[10, 20], 30, 40]
    with pytest.raises(ValueError, match="does not go with"):
        nd.concat(nd.ones((1, 1), ctx), parts[1], dim=0)
