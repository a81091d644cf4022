import pickle
import re

import numpy as np
import pytest

from ndrt import gluon, init, nd


def filled(initializer, shape, ctx=None, name="w"):
    values = nd.full(shape, np.nan, ctx)
    initializer(init.InitDesc(name), values)
    return values.asnumpy()


@pytest.mark.parametrize("shape", [(5, 9), (65, 65), (40, 3, 2), (1, 4), (3,)])
@pytest.mark.parametrize("rand_type", ["uniform", "normal"])
def test_every_singular_value_of_orthogonal_is_its_scale(ctx, shape, rand_type):
    matrix = filled(init.Orthogonal(2, rand_type), shape, ctx).reshape(shape[0], -1)
    np.testing.assert_allclose(np.linalg.svd(matrix, compute_uv=False), 2, rtol=1e-5)
    assert np.count_nonzero(matrix) == matrix.size


def test_msra_lstm_bias_and_bilinear(ctx):
    assert filled(init.MSRAPrelu("in", 1), (300, 100), ctx).std() == pytest.approx(0.1, rel=0.02)
    assert filled(init.LSTMBias(2), 8, ctx).tolist() == [0, 0, 2, 2, 0, 0, 0, 0]
    for line in ([0.25, 0.75, 0.75, 0.25], [1 / 3, 2 / 3, 1, 2 / 3, 1 / 3], [0.25, 0.75, 0.75]):
        kernels = filled(init.Bilinear(), (2, 3, len(line), len(line)), ctx)
        np.testing.assert_allclose(kernels, np.broadcast_to(np.outer(line, line), kernels.shape), rtol=1e-6)
    for initializer, cause in (
        (init.LSTMBias(), "four gates"),
        (init.Bilinear(), "four axes"),
        (init.MSRAPrelu(), "two"),
    ):
        with pytest.raises(ValueError, match=f"'w'.*{cause}"):
            filled(initializer, 3, ctx)


def test_mixed_and_load_choose_by_name(ctx, tmp_path):
    nd.save(tmp_path / "x", {"arg:kept": nd.array([4, 5])})
    chosen = pickle.loads(pickle.dumps(init.Load(tmp_path / "x", init.Mixed(["bias", "a"], [init.One(), "zeros"]))))
    assert [filled(chosen, 2, ctx, name).tolist() for name in ("kept", "a_bias", "bias")] == [[4, 5], [0, 0], [1, 1]]
    with pytest.raises(ValueError, match="'other': no pattern"):
        filled(chosen, 2, ctx, "other")
    with pytest.raises(KeyError, match=r"'other'.*no default_init"):
        filled(init.Load({}), 2, ctx, "other")


def test_mixed_takes_pythons_patterns():
    mixed = init.Mixed(
        [re.compile("BIAS", re.I), r"(?P<twice>\w)(?P=twice)\Z", re.compile("")], ["ones", init.Constant(2), "zeros"]
    )
    assert [filled(mixed, 1, name=name).item() for name in ("bias", "éé", "aab")] == [1, 2, 0]


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (2.0, "int32"),
        (True, "float16"),
        ([1.0, 0.0], "bool"),
        (np.float32(3), "int8"),
        ([[4, 5]], "float64"),
        ([1, 2**63 + 1], "uint64"),
    ],
)
def test_a_constant_may_have_any_type_that_fits(ctx, value, dtype):
    init.Constant(value)("w", values := nd.zeros(2, ctx, dtype))
    assert values.tolist() == np.resize(np.array(value, dtype), 2).tolist()


def test_the_json_form_is_mxnets_and_serves_as_an_init():
    @init.register
    class Ramp(init.Initializer):
        def __init__(self, step=1):
            super().__init__(step=step)
            self.step = step

        def _init_weight(self, name, arr):
            arr[:] = nd.arange(arr.size) * self.step

    assert init.Xavier().dumps() == '["xavier", {"rnd_type": "uniform", "factor_type": "avg", "magnitude": 3}]'
    assert init.MSRAPrelu().dumps() == '["msraprelu", {"factor_type": "avg", "slope": 0.25}]'
    assert init.create("ZEROS").dumps() == '["zero", {}]'
    for text, expected in (
        (Ramp(3).dumps(), [0, 3]),
        ("ramp", [0, 1]),
        (init.Constant(nd.array([7, 8])).dumps(), [7, 8]),
    ):
        weight = gluon.Parameter("w", shape=2, init=text)
        weight.initialize()
        assert weight.data().tolist() == expected
    for text in ("[", '["normal"]', '["normal", 1]', "[" * 100000, "xavir"):
        with pytest.raises(ValueError, match="initializer"):
            init.create(text)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="Uniform: expected a finite scale, got nan"):
        init.Uniform(float("nan"))
    with pytest.raises(ValueError, match="'sigma': expected a number"):
        init.Normal(None)
    with pytest.raises(ValueError, match="cannot initialize 'bias': Xavier needs two axes"):
        init.Xavier()(init.InitDesc("bias", {"__lr_mult__": "2"}), nd.zeros(2))


def test_the_json_and_the_listing_follow_a_changed_argument():
    initializer = init.Uniform(1)
    initializer.scale = 2
    assert (init.create(initializer.dumps()).scale, repr(initializer)) == (2, "Uniform(scale=2)")


@pytest.mark.parametrize("deferred", [False, True])
def test_what_an_initializer_leaves_out_is_zero(ctx, deferred):
    class FirstRow(init.Initializer):
        def _init_weight(self, name, arr):
            arr[0] += 1

    weight = gluon.Parameter("w", shape=(300, 0 if deferred else 300), allow_deferred_init=True)
    for _ in range(3):
        nd.full((300, 300), 7, ctx)  # Its memory serves the next array of that size.
        weight.initialize(FirstRow(), ctx, force_reinit=True)
        weight.shape = (300, 300)
        assert weight.data().sum(1).tolist() == [300] + [0] * 299
