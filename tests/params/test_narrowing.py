"""A value that does not fit a parameter's dtype is an error, by whichever way it comes."""

import itertools
import math
from fractions import Fraction

import list_format
import numpy as np
import pytest
from training_tools import give_gradients, values

from ndrt import gluon, init, nd

MISFITS = [
    ("float32", 1e5, "float16"),
    ("float32", -65520, "float16"),
    ("bfloat16", 2.0**20, "float16"),
    ("float32", 3.4e38, "bfloat16"),
    ("float64", 1e39, "float32"),
    ("int64", 2**24 + 1, "float32"),
    ("int64", 2**31, "int32"),
    ("int8", -1, "uint64"),
    ("float32", 1.5, "int32"),
    ("float32", math.nan, "int8"),
    ("int32", 2, "bool"),
]


def pair(ctx, dtype):
    params = gluon.ParameterDict()
    for name in ("first", "second"):
        params.get(name, shape=(2,), dtype=dtype)
    params.initialize(init.Zero(), ctx)
    return params


def by_file(params, arrays, path):
    nd.save(path, arrays)
    params.load(path, cast_dtype=True)


WAYS = {
    "load": by_file,
    "load_dict": lambda params, arrays, _: params.load_dict(arrays, cast_dtype=True),
    "Load": lambda params, arrays, _: params.initialize(init.Load(arrays), params.list_ctx(), force_reinit=True),
    "set_data": lambda params, arrays, _: params["second"].set_data(arrays["second"]),
    "set_data of NumPy": lambda params, arrays, _: params["second"].set_data(arrays["second"].asnumpy()),
    "set_data of a list": lambda params, arrays, _: params["second"].set_data(arrays["second"].tolist()),
}


@pytest.mark.parametrize("way", WAYS)
def test_it_is_refused_and_nothing_changes(ctx, tmp_path, way):
    for source, value, dtype in MISFITS:
        params = pair(ctx, dtype)
        arrays = {"first": nd.array([1, 1], ctx, source), "second": nd.array([1, value], ctx, source)}
        with pytest.raises(ValueError, match=f"second.*1 value that {dtype} cannot hold"):
            WAYS[way](params, arrays, tmp_path / "x")
        assert [values(p.data()).tolist() for p in params.values()] == [[0, 0], [0, 0]]


def test_a_constant_that_does_not_fit_is_refused(ctx):
    late = gluon.Constant("late", [1, 1e5])
    late.cast("float16")
    given = [gluon.Parameter("w", shape=(2,), dtype="float16", init=init.Constant(x)) for x in (1e5, 100_000, [1, 1e5])]
    for parameter in [late, *given]:
        with pytest.raises(ValueError, match="float16 cannot hold"):
            parameter.initialize(ctx=ctx)


def test_a_cast_is_refused_and_nothing_changes(ctx):
    for source, value, dtype in MISFITS:
        net = gluon.nn.Sequential()
        net.add(*[gluon.nn.Dense(1, in_units=1, use_bias=False, dtype=source) for _ in range(2)])
        net.initialize(init.One(), ctx)
        net[1].weight.set_data(nd.array([[value]], ctx, source))
        first, before = net[0].weight.data(), [p.dtype for p in net.collect_params().values()]
        for owner in (net, net.collect_params(), net[1].weight):
            with pytest.raises(ValueError, match=f"{dtype} cannot hold"):
                owner.cast(dtype)
            assert [p.dtype for p in net.collect_params().values()] == before
        first[:] = 0
        assert net[0].weight.data().item() == 0


def test_rounding_and_what_was_not_finite_are_no_error(ctx):
    given = np.array([65519, 1e-9, 0.1, -np.inf, np.nan], np.float32)
    params = gluon.ParameterDict()
    params.get("w", shape=(5,), dtype="float16")
    params.load_dict({"w": nd.array(given, ctx)}, ctx, cast_dtype=True)
    np.testing.assert_array_equal(params["w"].data().asnumpy(), given.astype("f2"), strict=True)
    params.load_dict({"w": nd.full(5, 1e5)}, cast_dtype=True, dtype_source="saved")
    assert params["w"].data().tolist() == [1e5] * 5


def test_every_pair_of_dtypes_at_the_edges_agrees_with_exact_arithmetic():
    edges = [
        sign * (2**bits + step)
        for bits in (0, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64)
        for step in (-1, 0, 1)
        for sign in (1, -1)
    ]

    def nearest(number, dtype):
        if dtype.kind == "f":
            with np.errstate(over="ignore"):
                return dtype.type(number).item()
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return min(max(int(number), low), high)

    for source, target in itertools.permutations(map(np.dtype, list_format.DTYPES), 2):
        given = [number for number in edges if nearest(number, source) == number]
        found = [nearest(number, target) for number in given]
        may_round = source.kind == target.kind == "f"
        lost = sum(
            math.isinf(b) or (not may_round and Fraction(a) != Fraction(b)) for a, b in zip(given, found, strict=True)
        )
        parameter = gluon.Parameter("w", shape=(len(given),), dtype=target, init="zeros")
        parameter.initialize()
        if lost:
            with pytest.raises(ValueError, match=f"get {lost} value"):
                parameter.set_data(np.array(given, source))
        else:
            parameter.set_data(np.array(given, source))
            assert parameter.data().tolist() == found


def test_an_optimizers_state_is_not_narrowed_either(ctx, tmp_path):
    wide, narrow = pair(ctx, "float64"), pair(ctx, "float32")
    trainer = gluon.Trainer(wide, "adam")
    give_gradients(list(wide.values()), [[1, 1], [1, 1e30]])
    trainer.step(1)
    trainer.save_states(tmp_path / "states")
    with pytest.raises(ValueError, match='state of "second" has 1 value that float32 cannot hold'):
        gluon.Trainer(narrow, "adam").load_states(tmp_path / "states")
    wide.cast("float32")
    before = wide["first"].data().tolist()
    give_gradients(list(wide.values()), [[1, 1], [1, 1]])
    with pytest.raises(ValueError, match="float32 cannot hold"):
        trainer.step(1)
    assert wide["first"].data().tolist() == before
