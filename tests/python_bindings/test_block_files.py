"""The names that blocks write, and those that they take."""

import numpy as np
import pytest

import ndrt as mx
from ndrt import gluon, init, nd
from ndrt.gluon import nn, rnn

CELLS = [f"{side}{layer}" for layer in "01" for side in "lr"]


def make_net(prefix="net_"):
    net = nn.Sequential(prefix=prefix)
    with net.name_scope():
        net.add(rnn.GRU(2, 2, bidirectional=True), nn.Dense(3, flatten=False))
    return net


def values_of(net):
    return [parameter.data().tolist() for parameter in net.collect_params().values()]


@pytest.fixture(scope="module")
def net():
    net = make_net()
    net.initialize()
    net(nd.ones((1, 1, 5)))
    for parameter in net.collect_params().values():
        parameter.set_data(nd.random.normal(shape=parameter.shape))
    return net


def test_the_saved_names_are_those_of_mxnet_1_9(net, tmp_path):
    parts = ["i2h_weight", "h2h_weight", "i2h_bias", "h2h_bias"]
    net.save_parameters(tmp_path / "x")
    cells = [f"0._unfused.{layer}.{side}_cell.{part}" for side, layer in CELLS for part in parts]
    assert list(nd.load(tmp_path / "x")) == [*cells, "1.weight", "1.bias"]
    alone = rnn.LSTM(1, input_size=1)
    alone.initialize()
    alone.save_parameters(tmp_path / "x")
    assert list(nd.load(tmp_path / "x")) == [f"_unfused.0.{part}" for part in parts]


def flat_vector(layer):
    names = [f"{cell}_{side}_{kind}" for kind in ("weight", "bias") for cell in CELLS for side in ("i2h", "h2h")]
    return nd.array(np.concatenate([getattr(layer, name).data().asnumpy().ravel() for name in names]))


def renamed(net, change):
    return {change(name): parameter.data() for name, parameter in net.collect_params().items()}


def structural(name):
    return name.replace("net_gru0_", "0.").replace("net_dense0_", "1.")


def with_flat(net, stem, name):
    return {f"{stem}weight": net[1].weight.data(), f"{stem}bias": net[1].bias.data(), name: flat_vector(net[0])}


WRITERS = {
    "save_parameters": lambda net, path: net.save_parameters(path),
    "save_params": lambda net, path: net.save_params(path),
    "full names": lambda net, path: net.collect_params().save(path),
    "export": lambda net, path: nd.save(path, renamed(net, lambda name: f"arg:{name}")),
    "2.0 beta0": lambda net, path: nd.save(path, renamed(net, structural)),
    "2.0 export": lambda net, path: nd.save(path, renamed(net, lambda name: f"aux:{structural(name)}")),
    "2.0 flat": lambda net, path: nd.save(path, with_flat(net, "1.", "0.rnn_param")),
    "symbolic flat": lambda net, path: nd.save(path, with_flat(net, "arg:net_dense0_", "arg:net_gru0_parameters")),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_every_naming_scheme_loads_into_a_net_that_has_not_run(net, ctx, writer, tmp_path):
    WRITERS[writer](net, tmp_path / "x")
    fresh = make_net("net_" if writer in ("full names", "export", "symbolic flat") else "other_")
    fresh.load_parameters(tmp_path / "x", ctx)
    assert (values_of(fresh), fresh.collect_params().list_ctx()) == (values_of(net), [ctx])


def test_full_names_with_another_prefix_change_nothing_and_get_advice(net, tmp_path):
    net.collect_params().save(tmp_path / "x")
    fresh = make_net("net1_")
    with pytest.raises(ValueError, match='prefix "net_" in place of "net1_"') as caught:
        fresh.load_parameters(tmp_path / "x")
    assert all(f'"{name}"' in str(caught.value) for name in [*net.collect_params(), *fresh.collect_params()])
    assert fresh[1].weight.shape == (3, 0)
    fresh.load_parameters(tmp_path / "x", rename=lambda name: name.removeprefix("net_"))
    assert values_of(fresh) == values_of(net)


def test_a_structural_prefix_gets_advice_too(net, tmp_path):
    outer = gluon.Block()
    outer.encoder = make_net()
    net.save_parameters(tmp_path / "x")
    with pytest.raises(ValueError, match=r'restore_prefix "encoder\."'):
        outer.load_parameters(tmp_path / "x")
    outer.load_parameters(tmp_path / "x", restore_prefix="encoder.")
    outer.save_parameters(tmp_path / "x")
    outer = gluon.Block()
    outer.decoder = make_net()
    with pytest.raises(ValueError, match=r'prefix "encoder\." in place of "decoder\."'):
        outer.load_parameters(tmp_path / "x")


def test_a_failed_load_lists_every_problem_and_changes_nothing(net, tmp_path):
    before = values_of(net)
    arrays = {name: values * 2 for name, values in renamed(net, structural).items()}
    del arrays["0.r1_h2h_bias"]
    arrays |= {"1.bias": nd.ones(4), "1.weight": nd.ones((3, 4), dtype="float64"), "2.weight": nd.ones(1)}
    nd.save(tmp_path / "x", arrays)
    with pytest.raises(ValueError, match="no parameter was changed") as caught:
        net.load_parameters(tmp_path / "x")
    for part in ("1.r_cell.h2h_bias", '"1.bias" has shape (3,), but (4,)', '"1.weight" is float32', '"2.weight"'):
        assert part in str(caught.value)
    nd.save(tmp_path / "x", with_flat(net, "1.", "0.rnn_param") | {"0.rnn_param": nd.ones(7)})
    with pytest.raises(ValueError, match=r"12 \* \(input size \+ 12\) values, but has shape \(7,\)"):
        net.load_parameters(tmp_path / "x", allow_missing=True, ignore_extra=True)
    with pytest.raises(ZeroDivisionError):
        net.load_parameters(tmp_path / "x", rename=lambda name: 1 / 0)
    with pytest.raises(ValueError, match="in the file twice"):
        net.load_parameters(tmp_path / "x", rename=lambda name: "1.bias")
    assert values_of(net) == before


def test_the_options_allow_a_part_and_another_dtype(tmp_path):
    nd.save(tmp_path / "x", {"weight": nd.ones((1, 2), dtype="float64"), "steps": nd.ones(1)})
    layer = nn.Dense(1)
    layer.load_parameters(tmp_path / "x", allow_missing=True, ignore_extra=True, cast_dtype=True)
    assert (layer.weight.data().tolist(), layer.weight.dtype) == ([[1, 1]], np.float32)
    keep = {"weight": "weight"}.get
    layer.load_parameters(tmp_path / "x", allow_missing=True, cast_dtype=True, dtype_source="saved", rename=keep)
    assert layer.weight.data().dtype == np.float64


def test_a_shared_parameter_is_saved_under_each_name_and_any_one_loads(tmp_path):
    def tied():
        net = nn.Sequential()
        net.add(nn.Embedding(2, 2))
        net.add(nn.Dense(2, use_bias=False, params=net[0].params))
        return net

    net = tied()
    net.initialize()
    for deduplicate, names in ((False, ["0.weight", "1.weight"]), (True, ["0.weight"])):
        net.save_parameters(tmp_path / "x", deduplicate)
        assert list(nd.load(tmp_path / "x")) == names
    for name in ("0.weight", "1.weight"):
        nd.save(tmp_path / "x", {name: net[0].weight.data()})
        fresh = tied()
        fresh.load_parameters(tmp_path / "x")
        assert values_of(fresh) == values_of(net)


def test_two_names_of_a_shared_parameter_must_agree(ctx, tmp_path):
    net = nn.Sequential()
    net.add(nn.Embedding(1, 2))
    net.add(nn.Dense(1, use_bias=False, params=net[0].params))
    net.initialize("zeros", ctx)
    nd.save(tmp_path / "x", {"0.weight": nd.array([[1, 2]]), "1.weight": nd.array([[1, 3]])})
    with pytest.raises(ValueError, match=r'"0.weight" and "1.weight" are one shared parameter, but differ'):
        net.load_parameters(tmp_path / "x")
    assert net[0].weight.data().tolist() == [[0, 0]]
    net.load_parameters(tmp_path / "x", rename={"1.weight": "1.weight"}.get)
    assert net[0].weight.data().tolist() == [[1, 3]]
    same = nd.array([[float("nan"), 4]])
    nd.save(tmp_path / "x", {"0.weight": same, "1.weight": same.astype("float16")})
    net.load_parameters(tmp_path / "x", cast_dtype=True)
    assert net[0].weight.data()[0, 1].item() == 4


def test_the_load_initializer_refuses_two_arrays_of_one_name():
    with pytest.raises(ValueError, match='"w" is in the file twice'):
        init.Load({"arg:w": nd.ones(1), "aux:w": nd.zeros(1)})


def test_a_net_that_never_ran_prints_and_loads_but_cannot_be_read_or_saved(tmp_path):
    layer = nn.Dense(4, use_bias=False, prefix="fc_")
    layer.initialize()
    assert "fc_weight (shape=(4, 0)" in str(layer.collect_params())
    for action in (layer.weight.data, lambda: layer.save_parameters(tmp_path / "x")):
        with pytest.raises(gluon.DeferredInitializationError, match=r"'fc_weight'.*run its block once"):
            action()
    assert not (tmp_path / "x").exists()
    nd.save(tmp_path / "x", {"weight": nd.ones((4, 8))})
    layer.load_parameters(tmp_path / "x")
    assert layer(nd.ones((1, 8))).tolist() == [[8] * 4]


def test_load_dict_may_exchange_two_parameters_own_arrays():
    params = gluon.ParameterDict()
    a, b = (params.get(name, shape=1, init=mx.init.Constant(value)) for name, value in (("a", 1), ("b", 2)))
    params.initialize()
    params.load_dict({"a": b.data(), "arg:b": a.data()})
    assert (a.data().item(), b.data().item()) == (2, 1)


def test_parameters_can_be_matched_with_a_file_by_hand(net, tmp_path):
    net.save_parameters(tmp_path / "x")
    saved = [(name, array.tolist()) for name, array in nd.load(tmp_path / "x").items()]
    assert [(name, entry.data().tolist()) for name, entry in net._collect_params_with_prefix().items()] == saved
