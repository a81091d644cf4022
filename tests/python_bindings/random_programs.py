"""Random programs of ops, views, writes and backward, some with bad arguments, run beside NumPy.

random_programs.py DEVICE FIRST_SEED COUNT runs many of them.
"""

import math
import operator
import random
import sys
from collections import Counter

import numpy as np
import random_probes

import ndrt as mx
from ndrt import nd

DTYPES = ["float64", "float64", "float32", "int32", "int64"]
# The large ones reach the vectorised and the tiled kernels.
EXTENTS = [0, 1, 1, 2, 2, 3, 3, 3, 4, 4, 5, 8, 17, 66]
MOST_ELEMENTS = 20000


class Program:
    """Each instruction draws its arguments, and returns its operands' positions and a function for each library."""

    def __init__(self, seed, ctx):
        self.random, self.numbers, self.ctx = random.Random(seed), np.random.default_rng(seed), ctx
        self.ours, self.theirs, self.counts = [], [], Counter()

    def sometimes(self):
        return self.random.random() < 0.08

    def shape(self):
        while math.prod(shape := self.random.choices(EXTENTS, k=self.random.randint(0, 4))) > MOST_ELEMENTS // 4:
            pass
        return tuple(shape)

    def create(self, shape, dtype):
        values = np.asarray(self.numbers.uniform(-3, 3, shape)).astype(dtype)
        self.ours.append(nd.array(values, self.ctx, dtype))
        self.theirs.append(values)
        return len(self.ours) - 1

    def partner(self, i, shape=None):
        """Often a view of the same storage. It has the same dtype, since NumPy promotes by other rules."""
        x = self.theirs[i]
        shape = x.shape if shape is None else shape
        alike = [k for k, y in enumerate(self.theirs) if y.dtype == x.dtype and (y.shape == shape or self.sometimes())]
        if alike and self.random.random() < 0.6:
            return self.random.choice(alike)
        kept = shape[self.random.randint(0, len(shape)) :] if self.random.random() < 0.3 else shape
        return self.create([1 if self.sometimes() else extent for extent in kept], x.dtype)

    def position(self, extent):
        is_bad = extent == 0 or self.sometimes()
        return (
            self.random.choice([extent, -extent - 1, 2**31 - 1]) if is_bad else self.random.randrange(-extent, extent)
        )

    def key(self, x):
        def entry(extent):
            ends = [self.random.choice([None, self.random.randint(-extent - 1, extent + 1)]) for _ in range(2)]
            step = 0 if self.random.random() < 0.02 else self.random.choice([1, 1, -1, 2, -3])
            return self.position(extent) if self.random.random() < 0.25 else slice(*ends, step)

        entries = [entry(extent) for extent in (*x.shape, 1)[: self.random.randint(0, x.ndim + self.sometimes())]]
        if self.sometimes():
            entries.insert(self.random.randint(0, len(entries)), None)
        return (*entries, ...)

    def index_array(self, values):
        dtype = self.random.choice(["int32", "int64"]) if values.dtype.kind == "i" else values.dtype
        return nd.array(values, self.random.choice([self.ctx, self.ctx, mx.cpu()]), dtype)

    def selection(self, x):
        """A key for each library, with a mask or with indices that often repeat, among slices and integers."""
        first, shape = self.random.randrange(x.ndim), self.random.choice([(1,), (3,), (6,), (2, 2)])
        has_mask = self.random.random() < 0.3
        key = []
        for axis, extent in enumerate(x.shape[: self.random.randint(first + 1, x.ndim)]):
            if axis == first and has_mask:
                key.append(self.numbers.random(x.shape[axis : axis + self.random.randint(1, 2)]) < 0.5)
                break
            if axis == first or (not has_mask and self.random.random() < 0.3):
                key.append(self.numbers.integers(-extent, extent, shape[self.random.randrange(len(shape)) :]))
            else:
                key.append(self.random.choice([slice(None), slice(None, None, -2), self.random.randrange(extent)]))
        ours = [self.index_array(entry) if isinstance(entry, np.ndarray) else entry for entry in key]
        # A bad index on the host is refused at once. random_probes.py has those on the device.
        if not has_mask and self.sometimes():
            key[first].flat[-1] = self.random.choice([x.shape[first], -x.shape[first] - 1])
            ours[first] = key[first].tolist()
        return tuple(ours), tuple(key)

    def axis(self, x):
        """NumPy lets some functions take a 0-d array as a vector, so that one gets an axis which none does."""
        return self.position(x.ndim) if x.ndim else 1

    def subscript(self, i, x):
        key = self.key(x)
        return [i], lambda a: a[key], lambda a: a[key]

    def transpose(self, i, x):
        axes = self.random.sample(range(x.ndim), x.ndim) + [0] * self.sometimes()
        return [i], lambda a: a.transpose(axes), lambda a: a.transpose(axes)

    def flip(self, i, x):
        axis = self.axis(x)
        return [i], lambda a: a.flip(axis), lambda a: np.flip(a, axis)

    def broadcast(self, i, x):
        shape = (2, *(3 if extent == 1 or self.sometimes() else extent for extent in x.shape))

        # Copied, as a reshape is, since the libraries differ on when these are views that can be written.
        return [i], lambda a: a.broadcast_to(shape).copy(), lambda a: np.broadcast_to(a, shape).copy()

    def reshape(self, i, x):
        shape = (self.random.choice([1, 2, 3]), -1)
        return [i], lambda a: a.reshape(shape).copy(), lambda a: a.reshape(shape).copy()

    def arithmetic(self, i, _x):
        op = self.random.choice([operator.add, operator.sub, operator.mul])
        return [i, self.partner(i)], op, op

    def divide(self, i, x):
        op = self.random.choice([operator.truediv, operator.floordiv, operator.mod])
        sign, dtype = (
            self.random.choice([-1, 1]),
            "float32" if op is operator.truediv and x.dtype.kind == "i" else x.dtype,
        )

        def quotient(a, b):
            return op(a, sign * (abs(b) + 2))

        return [i, self.partner(i)], quotient, lambda a, b: np.asarray(quotient(a, b), dtype)

    def curve(self, i, x):
        name = self.random.choice(["square", "negative"] if x.dtype.kind == "i" else ["tanh", "sin", "cos", "square"])
        return [i], getattr(nd, name), getattr(np, name)

    def sum(self, i, x):
        axes, keepdims = tuple(self.axis(x) for _ in range(self.random.randint(1, 2))), self.sometimes()
        return [i], lambda a: a.sum(axes, keepdims), lambda a: a.sum(axes, keepdims=keepdims)

    def cumsum(self, i, x):
        axis = self.axis(x)
        return [i], lambda a: a.cumsum(axis), lambda a: a.cumsum(axis)

    def softmax(self, i, x):
        axis = self.axis(x)

        def exact(a):
            weights = np.exp(a - a.max(axis, keepdims=True, initial=-np.inf))
            return weights / weights.sum(axis, keepdims=True)

        return ([i], lambda a: a.softmax(axis), exact) if x.dtype.kind == "f" else self.cumsum(i, x)

    def take(self, i, x):
        axis = self.axis(x)
        indices = np.array([self.position(x.shape[axis] if -x.ndim <= axis < x.ndim else 1) for _ in range(2)])
        # With nothing to fetch, neither library promises to look at the indices.
        if x.size == 0:
            return self.flip(i, x)
        mode = self.random.choice(["strict", "raise", "clip", "wrap"])
        if mode == "wrap":
            # NumPy wraps by repeated subtraction.
            indices %= 1000
        ours = self.index_array(indices)

        def take(a):
            if mode == "strict" and indices.min() < 0:
                raise IndexError("unlike a subscript, take does not count from the end")
            return a.take(indices, axis, mode=mode.replace("strict", "raise"))

        return [i], lambda a: a.take(ours, axis, *[mode] * (mode != "strict")), take

    def select(self, i, x):
        if x.ndim == 0 or x.size == 0:
            return self.flip(i, x)
        ours, theirs = self.selection(x)
        return [i], lambda a: a[ours], lambda a: a[theirs].copy()

    def concat(self, i, x):
        axis = self.axis(x)

        def theirs(*parts):
            return np.concatenate([np.atleast_1d(part) for part in parts], axis)

        return [i, self.partner(i)], lambda *a: nd.concat(*a, dim=axis), theirs

    def matmul(self, i, x):
        return [i, self.partner(i, (*x.shape[-1:], self.random.choice(EXTENTS)))], operator.matmul, operator.matmul

    def order(self, i, x):
        name, axis = self.random.choice(["max", "min", "argmax", "sort"]), self.axis(x)
        if x.shape.count(0) > 1:
            name = "sort"  # NumPy refuses a reduction of nothing even where the result is empty too.
        return [i], lambda a: getattr(nd, name)(a, axis), lambda a: getattr(np, name)(a, axis)

    def choose(self, i, _x):
        return [i, self.partner(i)], lambda a, b: nd.maximum(a, b) + abs(b), lambda a, b: np.maximum(a, b) + abs(b)

    def cast(self, i, _x):
        dtype = self.random.choice(DTYPES)
        return [i], lambda a: a.clip(-9, 9).astype(dtype), lambda a: a.clip(-9, 9).astype(dtype)

    def assign(self, i, x):
        key = self.key(x)

        def write(a, b):
            # NumPy would also drop leading axes of extent 1.
            a[key] = np.broadcast_to(b.copy(), a[key].shape)

        try:
            source = self.partner(i, x[key].shape)
        except (IndexError, ValueError):
            source = i
        if self.theirs[source].shape[:1] == (1,):
            source = self.create((), x.dtype)
        return [i, source], lambda a, b: a.__setitem__(key, b), write

    def scatter(self, i, x):
        if x.ndim == 0 or x.size == 0:
            return self.assign(i, x)
        ours, theirs = self.selection(x)
        places = np.arange(x.size).reshape(x.shape)

        def write(a, b):
            # In order, since NumPy does not promise that the last of two writes to one place stays.
            values = np.broadcast_to(b.copy(), places[theirs].shape)
            last = dict(zip(places[theirs].ravel().tolist(), values.ravel().tolist(), strict=True))
            a.flat[list(last)] = list(last.values())

        try:
            source = self.partner(i, places[theirs].shape)
        except IndexError:
            source = self.create((), x.dtype)
        if self.theirs[source].shape[:1] == (1,):
            source = self.create((), x.dtype)
        return [i, source], lambda a, b: a.__setitem__(ours, b), write

    def in_place(self, i, _x):
        op = self.random.choice([operator.iadd, operator.isub])

        def write(a, b):
            op(a, b.copy())

        def ours(a, b):
            op(a, b)

        return [i, self.partner(i)], ours, write

    def into(self, i, _x):
        def write(out, a, b):
            if np.broadcast_shapes(a.shape, b.shape) != out.shape:
                raise ValueError("ndrt does not broadcast a result")
            out[...] = a - b

        def ours(out, a, b):
            nd.subtract(a, b, out=out)

        return [i, self.partner(i), self.partner(i)], ours, write

    VIEWS = (subscript, subscript, transpose, flip)
    SMOOTH = (*VIEWS, broadcast, reshape, arithmetic, curve, sum, cumsum, softmax, take, select, concat, matmul)
    WRITES = (assign, scatter, in_place, into)
    ALL = (*SMOOTH, *VIEWS, divide, order, choose, cast, *WRITES, *WRITES)
    PROBES = (*random_probes.OF_NEW_ARRAYS, *random_probes.OF_ANY_ARRAY)

    def step(self, instructions):
        """Returns the operands and NumPy's function, if there is a new array."""
        instruction = self.random.choice(instructions)
        i = max(self.random.randrange(len(self.ours)) for _ in range(2))
        operands, ours, theirs = instruction(self, i, self.theirs[i])
        arrays, before = [self.ours[k] for k in operands], [self.theirs[k] for k in operands]
        if math.prod(max(x.size, 1) for x in before) > MOST_ELEMENTS**2 // 100:
            return None
        scale = math.prod(max(1, float(abs(x).max(initial=0))) for x in before)
        if scale > 1e4:
            return None
        try:
            expected = theirs(*before)
        except (IndexError, ValueError, OverflowError):
            self.counts["refused"] += 1
            self.expect_error(ours, arrays, instruction.__name__)
            return None
        self.counts[instruction.__name__] += 1
        found = ours(*arrays)
        if expected is None:
            return None
        values = found.asnumpy()
        assert (values.shape, values.dtype) == (expected.shape, expected.dtype), instruction.__name__
        rounding = 0 if values.dtype.kind == "i" else 8 * np.finfo(values.dtype).eps * scale * max(1, before[0].size)
        assert np.all(abs(values - expected) <= rounding), instruction.__name__
        self.ours.append(found)
        # From here on NumPy has our rounding, so that the two cannot drift apart.
        self.theirs.append(expected if instruction in self.VIEWS else values)
        return operands, theirs

    @staticmethod
    def expect_error(function, arrays, name):
        try:
            function(*arrays)
            mx.waitall()
        except mx.Error as error:
            message = str(error)
        else:
            message = ""
        assert len(message) > 15, f"{name} took bad arguments"

    def probe(self):
        i = self.random.randrange(len(self.ours))
        has_elements = self.theirs[i].ndim > 0 and self.theirs[i].size > 0
        probe = self.random.choice(self.PROBES if has_elements else random_probes.OF_NEW_ARRAYS)
        self.counts[probe.__name__] += 1
        with np.errstate(all="ignore"):
            probe(self, i)

    def run_with_writes(self):
        self.create(self.shape(), self.random.choice(DTYPES))
        for _ in range(self.random.randint(3, 12)):
            self.probe() if self.random.random() < 0.2 else self.step(self.ALL)
        for ours, theirs in zip(self.ours, self.theirs, strict=True):
            np.testing.assert_array_equal(ours.asnumpy(), theirs)

    def run_backward(self):
        """The gradient's product with a random direction, against finite differences in NumPy."""
        self.create(self.shape(), "float64")
        self.ours[0].attach_grad()
        steps = {}
        with mx.autograd.record():
            for _ in range(self.random.randint(1, 6)):
                if made := self.step(self.SMOOTH):
                    steps[len(self.ours) - 1] = made
            weights = [self.numbers.uniform(-1, 1, x.shape) for x in self.theirs]
            loss = sum((x * nd.array(w, self.ctx, "float64")).sum() for x, w in zip(self.ours, weights, strict=True))
        direction = self.numbers.uniform(-1, 1, self.theirs[0].shape)

        def loss_at(offset):
            values = [self.theirs[0] + offset * direction, *self.theirs[1:]]
            for k, (operands, function) in steps.items():
                values[k] = np.asarray(function(*(values[operand] for operand in operands)))
            return sum((x * w).sum() for x, w in zip(values, weights, strict=True))

        h = 1e-6
        expected = (8 * (loss_at(h) - loss_at(-h)) - loss_at(2 * h) + loss_at(-2 * h)) / (12 * h)
        is_spoiled = self.random.random() < 0.3
        if is_spoiled:
            self.random.choice(self.ours)[...] = 1
        try:
            loss.backward()
        except mx.Error:
            self.counts["spoiled"] += 1
            assert is_spoiled
            assert not self.ours[0].grad.any().item()
            return
        self.counts["backward"] += 1
        terms = self.ours[0].grad.asnumpy() * direction
        size = 1 + abs(terms).sum() + sum(abs(x).sum() for x in self.theirs)
        assert abs(terms.sum() - expected) <= 1e-7 * size


def run(ctx, seeds):
    """Returns how often each thing happened."""
    counts = Counter()
    for seed in seeds:
        program = Program(seed, ctx)
        try:
            program.run_backward() if seed % 3 == 0 else program.run_with_writes()
        except Exception as error:
            raise AssertionError(f"the program of seed {seed} failed") from error
        counts += program.counts
    return counts


if __name__ == "__main__":
    first, count = map(int, sys.argv[2:])
    print(dict(run(mx.Context(sys.argv[1]), range(first, first + count))))
