"""Steps of a random program whose values would spoil those that follow: huge or tiny ones, and bad indices.

Each takes the program and one of its arrays, and checks its own result.
"""

import operator

import numpy as np
import pytest

import ndrt as mx
from ndrt import gluon, nd

INTEGERS = ["int8", "uint8", "int32", "int64"]
FLOATS = ["float16", "float32", "float64"]
L2_LOSS = gluon.loss.L2Loss()


def matrix_shape(program):
    return program.random.choice([1, 2, 5]), program.random.choice([1, 2, 3, 7, 40, 70])


def upload(program, values):
    if program.random.random() < 0.3:
        return nd.array(values.T, program.ctx, values.dtype).T
    return nd.array(values, program.ctx, values.dtype)


def draw_integers(program, shape, dtype):
    """Of every size, with the ends of the range among them."""
    limits = np.iinfo(dtype)
    values = program.numbers.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    values >>= program.numbers.integers(0, limits.bits, shape, dtype)
    ends = program.numbers.choice(np.array([limits.min, limits.max, 0], dtype), shape)
    return np.where(program.numbers.random(shape) < 0.1, ends, values)


def draw_floats(program, shape, dtype):
    """Of one size anywhere in the normal range and often at an end of it, or close together, or of all sizes."""
    limits = np.finfo(dtype)
    lowest, highest = limits.minexp + 2, limits.maxexp - 1
    exponent = program.random.choice([lowest, highest, highest // 2 + 1, program.random.randint(lowest, highest)])
    sizes, signs = program.numbers.uniform(1, 1.99, shape), program.numbers.choice([-1, 1], shape)
    return program.random.choice(
        [
            np.ldexp(sizes * signs, exponent),
            np.ldexp(1.1 + program.numbers.integers(0, 3, shape) * float(limits.eps), exponent),
            np.ldexp(sizes * signs, program.numbers.integers(lowest, highest, shape)),
        ]
    ).astype(dtype)


def assert_rounds_to(found, exact, dtype, size=None):
    """The error may be a few roundings of `size`. Where the result does not fit, it is infinite."""
    limits, values = np.finfo(dtype), found.asnumpy()
    assert (values.shape, values.dtype) == (exact.shape, dtype)
    error = 8 * limits.eps * (abs(exact) if size is None else size) + 80 * np.longdouble(limits.smallest_subnormal)
    overflows = np.isinf(values) & (np.sign(values) * exact + error > limits.max)
    assert np.all(overflows | (abs(values - exact) <= error)), (values, exact)


def integer_arithmetic(program, _i):
    shape, dtype = matrix_shape(program), program.random.choice(INTEGERS)
    a, b = (draw_integers(program, shape, dtype) for _ in range(2))
    ours = upload(program, a), upload(program, b)
    if program.random.random() < 0.3:
        b = b[0, 0]
        ours = ours[0], int(b)
    op = program.random.choice([operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.lt])
    np.testing.assert_array_equal(op(*ours).asnumpy(), op(a, b), strict=True)
    np.testing.assert_allclose((ours[0] / ours[1]).asnumpy(), (a / b).astype("float32"), rtol=1e-6)
    with pytest.raises(mx.error.TypeError, match="cannot hold"):
        operator.itruediv(*ours)


def integer_reduction(program, _i):
    dtype, axis = program.random.choice([*INTEGERS, "bool"]), program.random.randrange(2)
    values = draw_integers(program, matrix_shape(program), "int8" if dtype == "bool" else dtype).astype(dtype)
    x, name = upload(program, values), program.random.choice(["sum", "prod", "cumsum", "mean", "var"])
    if name == "mean":
        assert_rounds_to(x.mean(axis), values.astype(np.longdouble).mean(axis), "float32")
    elif name == "var":
        assert_rounds_to(x.var(axis), values.astype(np.longdouble).var(axis), "float32")
    else:
        np.testing.assert_array_equal(
            getattr(x, name)(axis).asnumpy(), getattr(values, name)(axis, "int64"), strict=True
        )


def extreme_magnitudes(program, _i):
    """NumPy's long double holds every square and sum of these."""
    dtype = program.random.choice(FLOATS)
    values = draw_floats(program, matrix_shape(program), dtype)
    x, exact = upload(program, values), values.astype(np.longdouble)
    centred = exact - exact[:, :1]
    centred -= centred.mean(1, keepdims=True)
    variance, squares, total = (centred**2).mean(1), (exact**2).sum(1), abs(exact).sum(1)
    ones, zeros, count = nd.ones_like(x[0]), nd.zeros_like(x[0]), values.shape[1]
    number = 10.0 ** program.random.randint(-60, 60)
    compute, expected, size = program.random.choice(
        [
            (lambda: x.sum(1), exact.sum(1), total),
            (lambda: x.mean(1), exact.mean(1), total / count),
            (lambda: x.cumsum(1), exact.cumsum(1), abs(exact).cumsum(1)),
            (lambda: x[:, :7].prod(1), exact[:, :7].prod(1), None),
            (lambda: x.norm(axis=1), np.sqrt(squares), None),
            (lambda: x.var(1), variance, None),
            (lambda: x * number, exact * number, None),
            (lambda: L2_LOSS(x, nd.zeros_like(x)), squares / count / 2, None),
            (lambda: nd.l2_normalization(x, eps=0), exact / np.sqrt(squares)[:, None], 1),
            (lambda: nd.layer_norm(x, ones, zeros), centred / np.sqrt(variance + 1e-5)[:, None], np.sqrt(count)),
        ]
    )
    assert_rounds_to(compute(), expected, dtype, size)


def narrowing(program, _i):
    """An integer stays what it is and a float stays finite, or there is an error."""
    source, target = program.random.choice(["int64", "int32", "float64"]), program.random.choice(INTEGERS + FLOATS)
    values = (draw_floats if source == "float64" else draw_integers)(program, (2,), source)
    converted = values.astype(target)
    kept = np.trunc(values) if source == "float64" else values
    fits = (
        np.isfinite(converted).all() if source in FLOATS and target in FLOATS else converted.tolist() == kept.tolist()
    )
    given = program.random.choice([values, values.tolist(), upload(program, values)])
    destination = nd.zeros(2, program.ctx, target)

    def assign():
        destination[:] = given
        return destination

    convert = program.random.choice([assign, lambda: nd.array(given, program.ctx, target)])
    if fits:
        np.testing.assert_allclose(convert().asnumpy(), converted, rtol=1e-3 if source in FLOATS else 0)
    else:
        with pytest.raises(mx.error.ValueError, match="does not fit"):
            convert().asnumpy()


def bad_key(program, shape):
    """Arrays of indices on the program's context, for one or two axes. One index is out of range."""
    extents = shape[: program.random.randint(1, 2)]
    indices = [program.numbers.integers(0, extent, 3) for extent in extents]
    axis = program.random.randrange(len(extents))
    indices[axis][program.random.randrange(3)] = program.random.choice([extents[axis], -extents[axis] - 1, 2**31 - 1])
    return tuple(nd.array(each, program.ctx, program.random.choice(["int32", "int64"])) for each in indices)


def assert_read_raises(program, array):
    with pytest.raises(mx.error.IndexError, match="index"):
        program.random.choice([array.asnumpy, array.wait_to_read, lambda: array.reshape(-1)[0].item()])()


def assert_is_unchanged(program, i):
    np.testing.assert_array_equal(program.ours[i].asnumpy(), program.theirs[i])


def bad_read(program, i):
    """On a GPU, the error belongs to the result and to what is computed from it, and to nothing else."""
    x = program.ours[i]
    key = bad_key(program, x.shape)
    read = (lambda: x.take(key[0])) if len(key) == 1 and program.random.random() < 0.5 else (lambda: x[key])
    if program.ctx == mx.cpu():
        with pytest.raises(mx.error.IndexError, match="index"):
            read()
        return
    result = read()
    derived = program.random.choice([lambda: result + 1, result.sum, lambda: result.T, result.copy])()
    assert_is_unchanged(program, i)
    if program.random.random() < 0.3:
        with pytest.raises(mx.error.IndexError, match="index"):
            mx.waitall()
    else:
        for array in program.random.choices([result, derived], k=3):
            assert_read_raises(program, array)
            assert_is_unchanged(program, i)
    mx.waitall()


def bad_write(program, i):
    """Nothing is written. On a GPU, the next read says so, once."""
    x = program.ours[i]
    key = bad_key(program, x.shape)
    if program.ctx == mx.cpu():
        with pytest.raises(mx.error.IndexError, match="index"):
            x[key] = 7
    else:
        unrelated = x.copy()
        x[key] = 7
        np.testing.assert_array_equal(unrelated.asnumpy(), program.theirs[i])
        assert_read_raises(program, x + 1 if program.random.random() < 0.3 else x)
    assert_is_unchanged(program, i)
    mx.waitall()


def write_to_broadcast(program, i):
    x = program.ours[i]
    repeated = x.broadcast_to((2, *x.shape))
    with pytest.raises(mx.error.ValueError, match="broadcast"):
        repeated[program.random.choice([0, ..., slice(1, 2), [1]])] = 7
    assert_is_unchanged(program, i)


OF_NEW_ARRAYS = (integer_arithmetic, integer_reduction, extreme_magnitudes, extreme_magnitudes, narrowing)
# These need an array with an axis and an element.
OF_ANY_ARRAY = (bad_read, bad_write, write_to_broadcast)
