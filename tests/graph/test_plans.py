"""A plan gives what its ops give one by one, and takes the short cuts that it should."""

import functools
import gc
import random

import numpy as np
import pytest
from model_helpers import assert_close, classifier, kernels_of

from ndrt import Model, autograd, context, error, nd

CALLS = 3


def normal(ctx, *shape, seed=0, scale=1):
    return nd.array(np.random.default_rng([seed, *shape]).normal(0, scale, shape), ctx)


class Layers:
    """Ops with constant weights, which depend only on their shapes and the seed."""

    def __init__(self, ctx, seed=0):
        self.ctx, self.seed = ctx, seed

    def constant(self, *shape, seed=0):
        return normal(self.ctx, *shape, seed=self.seed + seed, scale=np.prod(shape[1:]) ** -0.5)

    def convolution(self, x, filters=16, kernel=3, groups=1, bias=True):
        weight = self.constant(filters, x.shape[1] // groups, kernel, kernel)
        inputs = (x, weight, self.constant(filters)) if bias else (x, weight)
        return nd.convolution(*inputs, kernel=(kernel, kernel), pad=(kernel // 2,) * 2, num_group=groups)

    def deconvolution(self, x, groups=1):
        weight = self.constant(x.shape[1], 8 // groups, 3, 3)
        return nd.deconvolution(x, weight, kernel=(3, 3), pad=(1, 1), num_group=groups)

    def batch_norm(self, x, **attrs):
        gamma, beta, mean = (self.constant(x.shape[attrs.get("axis", 1)], seed=i) for i in range(3))
        variance = nd.array(np.linspace(0.5, 2, gamma.size), self.ctx)
        return nd.batch_norm(x, gamma, beta, mean, variance, **attrs)

    def prelu(self, x):
        return nd.LeakyReLU(x, self.constant(x.shape[1]), act_type="prelu")


def check(function, *inputs, tolerance=2e-5, **options):
    """Returns the model. Each call gets other values, which a replay must not miss."""
    model = Model.trace(function, *inputs, **options)
    for call in range(CALLS if model.context.device_type == "gpu" else 2):
        given = [x * (1 - call) + call / 4 for x in inputs]
        before = [x.copy() for x in given]
        expected = function(*given)
        for found, wanted in zip(model(*given), expected if isinstance(expected, list) else [expected], strict=True):
            assert_close(found, wanted, tolerance)
        for x, kept in zip(given, before, strict=True):
            assert_close(x, kept, 0)
    return model


def written(x, y):
    x = x * 1
    x += y
    return x


def written_through_a_view(x):
    x = x + 0
    before = x.reshape((0, -1)).copy()
    x[:, 1:] *= 2
    return x + before.reshape(x.shape)


def random_network(ctx, seed, x):
    """Most steps go on from the last value, so that there are chains, and some go back, so that values are shared."""
    rng, values = random.Random(seed), [x]
    for step in range(24):
        layers = Layers(ctx, seed * 100 + step)
        a = values[-1] if rng.random() < 0.75 else rng.choice(values)
        same = rng.choice([value for value in values if value.shape == a.shape])
        others = rng.choices([value for value in values if value.shape[1] <= 24], k=rng.randint(1, 3))
        per_channel = layers.constant(a.shape[1]).reshape((-1, 1, 1))
        choices = [
            *[(layers.convolution, a, rng.choice([5, 8, 16]), rng.choice([1, 3]), 1, rng.random() < 0.5)] * 5,
            (layers.convolution, a, a.shape[1], 3, a.shape[1]),
            (layers.deconvolution, a, 2 - a.shape[1] % 2),
            *[(functools.partial(layers.batch_norm, fix_gamma=rng.random() < 0.3), a)] * 3,
            (functools.partial(layers.batch_norm, axis=3), a),
            *[(nd.add, *rng.sample([a, same], 2))] * 3,
            (rng.choice([nd.add, nd.subtract, nd.multiply]), *rng.sample([a, rng.choice([per_channel, -1.5])], 2)),
            (rng.choice([nd.maximum, nd.minimum, nd.divide]), a, 0.5),
            (rng.choice([nd.relu, nd.tanh, nd.identity, nd.dropout, layers.prelu, written_through_a_view]), a),
            (nd.activation, a, "relu"),
            (nd.clip, a, -0.25, 1),
            (nd.leaky_relu, a),
            (lambda a: a * ((a + 1).clip(0, 2) / 2), a),
            (rng.choice([written, nd.add_n, nd.subtract]), a, same),
            *[(nd.concat, a, *others)] * 2,
            (functools.partial(nd.pooling, kernel=(3, 3), pad=(1, 1), pool_type=rng.choice(["max", "avg"])), a),
            (lambda a: nd.upsampling(a, scale=2, sample_type="nearest")[:, :, 1::2, : a.shape[3]], a),
            (lambda a: a.slice_axis(1, 1, None) if a.shape[1] > 2 else a.flip(2), a),
            (lambda a: a.transpose((0, 2, 3, 1)).softmax().transpose((0, 3, 1, 2)), a),
            (lambda a: a + nd.ones_like(a), a),
        ]
        function, *arguments = rng.choice(choices)
        values.append(function(*arguments))
    return [values[-1], *rng.sample(values, 2)]


@pytest.mark.parametrize("seed", range(60))
def test_random_networks(ctx, seed):
    x = normal(ctx, 1 + seed % 2, [3, 8][seed % 3 % 2], 1 + seed % 5, 4)
    check(functools.partial(random_network, ctx, seed), x, tolerance=1e-4)


@pytest.mark.parametrize("seed", range(60, 75))
def test_random_networks_in_float16(ctx, seed):
    check(functools.partial(random_network, ctx, seed), normal(ctx, 2, 8, 5, 4), tolerance=3e-2, dtype="float16")


def test_an_empty_batch_keeps_its_other_extents(ctx):
    model = Model.trace(lambda x: x.reshape((0, -1, 4)), nd.zeros((1, 3, 8), ctx))
    assert model(nd.zeros((0, 3, 8)))[0].shape == (0, 6, 4)
    for shape in [(0, 3, 3), (0, 0, 4)]:
        with pytest.raises(error.ValueError, match="does not fit"):
            model(nd.zeros(shape))


def test_a_residual_block_is_a_step_for_each_convolution(ctx):
    steps = kernels_of(classifier().model(ctx), nd.placeholder((1, 3, 8, 8)))
    assert steps == ["fused_convolution", "fused_convolution", "pooling", "flatten", "fully_connected", "softmax"]


def test_the_parts_of_a_concatenation_are_written_in_place(ctx):
    layers = Layers(ctx)

    def dense_block(x):
        x = layers.convolution(x)
        for _ in range(2):
            x = nd.concat(x, layers.convolution(layers.batch_norm(x).relu()))
        return layers.convolution(x)

    x = normal(ctx, 2, 3, 5, 6)
    unit = ["scale_channels", "fused_convolution", "joined"]
    assert kernels_of(check(dense_block, x), x) == ["fused_convolution", *unit, *unit, "fused_convolution"]


def test_terms_fold_into_a_dense_layer(ctx):
    layers = Layers(ctx)

    def head(x):
        y = layers.batch_norm(nd.fully_connected(x, layers.constant(6, 4), no_bias=True), fix_gamma=False)
        return layers.prelu(1 - y / 3)

    x = normal(ctx, 5, 4)
    assert kernels_of(check(head, x), x) == ["fully_connected", "scale_channels"]


def test_gates_are_fused_and_stay_in_float16(ctx):
    layers = Layers(ctx)

    def block(x):
        y = layers.convolution(x)
        y = y * ((y + 3).clip(0, 6) / 6)
        return layers.convolution(y * y.sigmoid()).sigmoid()

    x = normal(ctx, 2, 3, 5, 6)
    steps = ["fused_convolution", "scale_channels", "multiply", "sigmoid", "multiply", "fused_convolution", "sigmoid"]
    assert kernels_of(check(block, x), x) == steps
    assert kernels_of(check(block, x, tolerance=5e-3, dtype="float16"), x).count("cast") == 1


def test_what_depends_only_on_shapes_is_folded(ctx):
    anchors, x = normal(ctx, 1, 1, 9, 9), normal(ctx, 1, 1, 4, 5)
    model = check(lambda x: x + nd.slice_like(anchors, x * 0, axes=(2, 3)).exp() * nd.ones_like(x.sqrt()), x)
    assert kernels_of(model, x) == ["add"]
    assert_close(model(nd.zeros((1, 1, 2, 3)))[0], anchors[:, :, :2, :3].exp())


def test_constants_that_differ_only_in_a_detail_stay_apart(ctx):
    w = normal(ctx, 4, 4)
    details = [lambda: w[0], lambda: w[1], lambda: w[:, 0], lambda: w.sum(0), lambda: w.sum(1), lambda: w[0] * 1e-9]
    details += [lambda: w[0] * 2e-9, lambda: nd.arange(4, ctx=ctx), lambda: nd.arange(1, 5, ctx=ctx)]
    check(lambda x: [x * detail() for detail in details], normal(ctx, 4))


def test_arithmetic_on_indices_keeps_its_rounding(ctx):
    indices = nd.arange(3000, ctx=ctx).reshape((1, 3, 1000))
    check(lambda x: ((x + 1) / 7).floor(), indices, tolerance=0)
    check(lambda x: ((x + 1) / 7).floor(), indices, tolerance=0, dtype="float16")


def test_nan_passes_through_fused_activations(ctx):
    layers = Layers(ctx)
    x = normal(ctx, 1, 8, 6, 6)
    x[0, 0, 0, 0] = float("nan")
    for activation in (nd.relu, layers.prelu, lambda y: y.clip(0, 6), lambda y: nd.minimum(nd.maximum(y, 0), 6)):
        check(lambda x, f=activation: [f(layers.convolution(x)), f(layers.batch_norm(x)), f(x + x.tanh())], x)


def test_float16_keeps_small_weights_and_sensitive_ops_exact(ctx):
    weight = normal(ctx, 8, 8, 1, 1, scale=1e-8)
    ones, zeros = nd.ones(8, ctx), nd.zeros(8, ctx)
    variance = ones * 1e-16

    def network(x):
        y = nd.batch_norm(nd.convolution(x, weight, kernel=(1, 1)), ones, zeros, zeros.copy(), variance, eps=0)
        return [y, y.abs().sum() * 1e6]

    x = normal(ctx, 1, 8, 4, 4)
    assert "float16" in check(network, x, tolerance=5e-3, dtype="float16").describe_plan(x)


def test_a_write_to_a_reshaped_copy_does_not_reach_its_source(ctx):
    layers = Layers(ctx)

    def network(x):
        y = layers.convolution(x)
        rows = y.transpose((0, 2, 3, 1)).reshape((-1, 16))  # A copy, unless the channels are last.
        rows[0] = 5
        return [rows, y.tanh()]

    check(network, normal(ctx, 1, 8, 3, 3))


def test_random_ops_draw_in_every_call(ctx):
    def network(x):
        always = nd.dropout(nd.ones_like(x), mode="always")
        with autograd.train_mode():
            trained = nd.dropout(nd.ones_like(x))
        return [x + nd.random.normal(shape=64, ctx=ctx), always, trained]

    model = Model.trace(network, nd.zeros(64, ctx))
    calls = [model(nd.zeros(64, ctx)) for _ in range(4)]
    for outputs in zip(*calls, strict=True):
        assert len({output.asnumpy().tobytes() for output in outputs}) == len(calls)


def test_a_bad_index_is_reported_for_its_own_call(ctx):
    table = normal(ctx, 5, 2)
    model = Model.trace(lambda ids: nd.embedding(ids, table) + 1, nd.zeros(2, ctx))
    for bad in (7, 8, 9):
        with pytest.raises(error.IndexError, match=str(bad)):
            model([1, bad])[0].asnumpy()
        assert_close(model([1, 4])[0], table[1::3] + 1)


def test_a_spoiled_input_spoils_only_its_own_results(gpu):
    ctx = context.Context(gpu)
    table = normal(ctx, 5, 2)
    model = Model.trace(lambda x: x.tanh() + 1, table[:1])
    for _ in range(CALLS):
        (output,) = model(nd.embedding(nd.array([7], ctx), table))
        with pytest.raises(error.IndexError, match="7"):
            output.asnumpy()
    assert_close(model(table[:1])[0], table[:1].tanh() + 1)


def in_use(ctx):
    gc.collect()
    nd.waitall()
    return context.memory_stats(ctx).in_use


def test_shapes_share_their_weights_and_old_plans_are_dropped(ctx):
    weight = normal(ctx, 256, 1024)
    model = Model.trace(lambda x: [nd.fully_connected(x, weight * 2), nd.ones_like(x)], nd.zeros((1, 1024), ctx))
    model(nd.zeros((1, 1024), ctx))
    first = in_use(ctx)
    model(nd.zeros((2, 1024), ctx))
    assert in_use(ctx) - first < weight.size
    for batch in range(200, 0, -1):
        model(nd.zeros((batch, 1024), ctx))
    # Each plan holds its ones.
    assert in_use(ctx) - first < 1.2 * 4096 * sum(range(65))
