import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pytest

import ndrt as mx
from ndrt import autograd, gluon, nd


def make_dict():
    params = gluon.ParameterDict("net_")
    params.get("weight", shape=(3, 0), allow_deferred_init=True)
    params.get("bias", shape=3, init="ones", lr_mult=2)
    params.get_constant("table", [[1, 2]])
    return params


def test_a_dict_prints_as_mxnets_and_defers_until_the_shape_is_known(ctx):
    params = make_dict()
    params.initialize(mx.init.Xavier(), ctx)
    assert str(params) == (
        "net_ (\n"
        "  Parameter net_weight (shape=(3, 0), dtype=float32)\n"
        "  Parameter net_bias (shape=(3,), dtype=float32)\n"
        "  Constant net_table (shape=(1, 2), dtype=float32)\n"
        ")"
    )
    weight = params["net_weight"]
    with pytest.raises(gluon.DeferredInitializationError, match="net_weight"):
        weight.data()
    assert params.get("weight", shape=(0, 97)) is weight
    assert 0.2 < np.abs(weight.data().asnumpy()).max() <= np.sqrt(6 / 100)
    assert (params["net_bias"].data().tolist(), params["net_table"].data().tolist()) == ([1, 1, 1], [[1, 2]])
    assert (list(params), params.list_ctx()) == (["net_weight", "net_bias", "net_table"], [ctx])
    with pytest.raises(KeyError, match="did you mean 'net_bias'"):
        params["bias"]


def test_a_parameter_trains_and_its_attributes_change(ctx):
    weight = gluon.Parameter("w", shape=2, grad_req="add")
    weight.init = mx.init.Constant([1, 2])
    weight.initialize(ctx=[ctx], default_init="zeros")
    for _ in range(2):
        with autograd.record():
            loss = weight.data() ** 2
        loss.backward()
    assert weight.grad().tolist() == [4, 8]
    weight.zero_grad()
    weight.set_data(np.array([5, 6]))
    weight.reset_ctx(mx.cpu())
    assert (weight.grad().tolist(), weight.data().tolist(), weight.list_ctx()) == ([0, 0], [5, 6], [mx.cpu()])
    weight.grad_req = "null"
    with pytest.raises(RuntimeError, match="null"):
        weight.grad()


def test_sharing_gives_the_same_objects():
    params = make_dict()
    other = gluon.ParameterDict("net_", shared=params)
    assert other.get("bias") is params["net_bias"]
    assert other.get_constant("table") is params["net_table"]
    with pytest.raises(ValueError, match="lr_mult"):
        other.get("bias", lr_mult=3)
    with pytest.raises(TypeError, match="shpe"):
        other.get("new", shpe=3)
    with pytest.raises(ValueError, match="two different"):
        other.update(make_dict())
    assert len(other) == 2


def test_a_python_initializer_fills_on_the_device_and_its_failure_changes_nothing(ctx):
    class Counting(mx.init.Initializer):
        def _init_weight(self, name, arr):
            arr[:] = nd.arange(arr.size, ctx=arr.context) + {"a": 10}[name]

    params = gluon.ParameterDict()
    first = params.get("a", shape=2)
    first.initialize(Counting(), ctx)
    params.get("b", shape=2)
    first.data()[0] = 0
    with pytest.raises(KeyError, match="b"):
        params.initialize(Counting(), ctx, force_reinit=True)
    assert first.data().tolist() == [0, 11]
    with pytest.raises(ValueError, match="rnd_type"):
        mx.init.Xavier("even")
    with pytest.raises(TypeError, match=r"init.Xavier\(\)"):
        params.initialize(mx.init.Xavier)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_dict_survives_pickle_in_each_state(ctx, clone):
    params = make_dict()
    assert str(clone(params)) == str(params)
    params.initialize(mx.init.Constant(7), ctx)
    params["net_bias"].data()[0] = 5
    params["net_bias"].note = "kept"
    again = clone(params)
    assert again.summary() == params.summary()
    assert (again["net_bias"].lr_mult, again["net_bias"].note, again["net_table"].grad_req) == (2, "kept", "null")
    again["net_weight"].shape = (3, 1)
    assert again["net_weight"].data().tolist() == [[7]] * 3
    assert params["net_weight"].shape == (3, 0)


def test_save_and_load_with_prefixes(ctx, tmp_path):
    params = make_dict()
    params.get("weight", shape=(3, 2))
    params.initialize(ctx=ctx)
    params.save(tmp_path / "x", strip_prefix="net_")
    fresh = make_dict()
    with pytest.raises(ValueError, match="restore_prefix"):
        fresh.load(tmp_path / "x", ctx)
    fresh.load(tmp_path / "x", ctx, restore_prefix="net_")
    assert fresh.summary() == params.summary()


def test_the_notebook_table_escapes_names():
    params = make_dict()
    params.get("<b>&", shape=1)
    params.initialize(mx.init.One())
    rows = [[cell.text for cell in row] for row in ElementTree.fromstring(params._repr_html_()).iter("tr")]
    assert rows[0][:3] == ["name", "shape", "dtype"]
    assert rows[1][-1] == "deferred"
    assert rows[4] == ["net_<b>&", "(1,)", "float32", "cpu(0)", "4", "1", "1", "1", "0", "0"]


def test_a_dict_may_grow_while_an_initializer_or_another_thread_works_on_it():
    class Growing(mx.init.One):
        def _init_weight(self, name, arr):
            for i in range(50):
                params.get(f"{name}_{i}", shape=1)
            super()._init_weight(name, arr)

    params = gluon.ParameterDict()
    first, _ = (params.get(name, shape=2) for name in "ab")
    params.initialize(Growing())
    with ThreadPoolExecutor(1) as pool:
        summaries = pool.submit(lambda: [params.summary() for _ in range(30)])
        for i in range(3000):
            params.get(str(i))
    assert (first.data().tolist(), len(params), len(summaries.result())) == ([1, 1], 3102, 30)


def test_pickle_keeps_what_is_not_in_effect_and_an_extent_of_0():
    whole = gluon.Parameter("whole", shape=(2,), dtype="int32")
    constant = gluon.Constant("constant", [1])
    constant.lr_mult = 3
    params = gluon.ParameterDict()
    params.get("arg:empty", shape=(0, 3))
    params.load_dict({"empty": nd.zeros((0, 3))}, rename=lambda name: f"arg:{name}")
    whole, constant, empty = pickle.loads(pickle.dumps([whole, constant, params["arg:empty"]]))
    whole.cast("float32")
    assert (whole.grad_req, constant.lr_mult, empty.data().shape) == ("write", 3, (0, 3))


def test_a_first_draw_does_not_undo_what_another_thread_set_meanwhile():
    class Interrupted(mx.init.Initializer):
        def _init_weight(self, name, arr):
            if weight.lr_mult == 1:
                with ThreadPoolExecutor(1) as pool:
                    pool.submit(setattr, weight, "lr_mult", 5).result()
            else:
                weight.wd_mult += 1  # Its own thread's changes must not make it start again for ever.
            arr[:] = 7

    weight = gluon.Parameter("", shape=(0,), allow_deferred_init=True)
    weight.initialize(Interrupted())
    weight.shape = (2,)
    assert (weight.lr_mult, copy.deepcopy(weight).data().tolist()) == (5, [7, 7])


def test_a_constant_keeps_the_values_that_it_was_made_with(ctx):
    source = nd.ones(2)
    constant = gluon.Constant("c", source)
    source[:] = 5
    constant.initialize(ctx=ctx)
    assert constant.data().tolist() == [1, 1]
