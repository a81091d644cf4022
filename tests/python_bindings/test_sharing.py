"""Blocks that are made with another's parameters."""

import copy

import numpy as np
import pytest

import ndrt as mx
from ndrt import gluon, nd
from ndrt.gluon import nn

TIES = {
    "params": lambda table: table.params,
    "collect_params": lambda table: table.collect_params(),
    "a selection": lambda table: table.collect_params(".*weight"),
}


class Tied(gluon.Block):
    def __init__(self, tie="params", table=None, names=(None, None), **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.table = table or nn.Embedding(9, 4, prefix=names[0])
            self.hidden = nn.Dense(4, prefix=names[1])
            self.head = nn.Dense(9, bias_initializer="normal", params=TIES[tie](self.table))

    def forward(self, words):
        return self.head(self.hidden(self.table(words)))


def parameters_of(net):
    return list(net.collect_params().values())


@pytest.mark.parametrize("form", [*TIES, "a table from outside", "no prefix"])
def test_the_twin_of_a_net_with_tied_layers_shares_everything(ctx, form):
    options = {
        "a table from outside": {"table": nn.Embedding(9, 4)},
        "no prefix": {"prefix": "", "names": ("table_", "hidden_")},
    }.get(form, {"tie": form})
    net = Tied(**options)
    twin = Tied(**options, params=net.collect_params())
    third = Tied(**options, params=twin.collect_params())
    assert parameters_of(third) == parameters_of(twin) == parameters_of(net)
    net.initialize(ctx=ctx)
    words = nd.array([1, 5], ctx)
    np.testing.assert_array_equal(twin(words).asnumpy(), net(words).asnumpy())
    copies = copy.deepcopy([net, twin])
    assert parameters_of(copies[0]) == parameters_of(copies[1]) != parameters_of(net)


def test_sharing_reaches_through_a_dict_that_only_shares():
    first = gluon.ParameterDict("net_")
    weight, table = first.get("weight"), first.get_constant("table", [1, 2])
    third = gluon.ParameterDict("net_", gluon.ParameterDict("net_", first))
    assert (third.get("weight"), third.get_constant("table")) == (weight, table)


def test_a_twin_that_cannot_find_the_parameters_by_name_is_an_error():
    class Unscoped(gluon.Block):
        def __init__(self, name, **kwargs):
            super().__init__(**kwargs)
            self.body = nn.Dense(2, prefix=name)

    for name, cause in (None, "child 'body' shares none"), ("body_", "another parameter named 'body_weight'"):
        twin = Unscoped(name, params=Unscoped(name).collect_params())
        with pytest.raises(ValueError, match=f"{cause}.*name_scope"):
            twin.initialize()


def test_a_block_may_share_a_part_and_add_its_own():
    net = Tied()
    part = Tied(params=net.collect_params(".*embedding"))
    part.extra = nn.Dense(1)
    part.collect_params()
    assert (part.table.weight, part.head.bias) == (net.table.weight, net.head.bias)
    assert part.hidden.weight is not net.hidden.weight


def test_a_constant_cannot_be_found_under_other_values(ctx):
    params = gluon.ParameterDict()
    table = params.get_constant("table", nd.array([1, np.nan], ctx))
    assert params.get_constant("table", [1, np.nan]) is table
    with pytest.raises(ValueError, match="'table' exists already, with other values"):
        params.get_constant("table", nd.array([2, np.nan], ctx))


def test_adding_a_child_never_replaces_one_that_has_a_number_as_its_name():
    net, children = nn.Sequential(), [nn.Flatten(), nn.Flatten()]
    net.register_child(children[0], "1")
    net.add(children[1])
    assert list(net) == children


@pytest.mark.parametrize(("dtype", "value"), [("int64", 2**60 + 1), ("float64", 1.5e308)])
def test_equal_copies_keep_their_bits_when_they_become_one(gpu, dtype, value):
    weight = gluon.Parameter("weight", shape=1, dtype=dtype)
    weight.initialize(mx.init.Constant(nd.array(np.array([value], dtype), dtype=dtype)), [mx.cpu(), mx.gpu()])
    weight.reset_ctx(mx.cpu())
    assert weight.data().item() == value
