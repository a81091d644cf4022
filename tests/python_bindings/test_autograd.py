import copy
import gc
import math

import numpy as np
import pytest
import torch

import ndrt as mx
from ndrt import autograd, gluon, nd


def leaf(values, ctx):
    x = nd.array(values, ctx, "float64")
    x.attach_grad()
    return x


def test_a_gradient_through_views_and_subscripts_matches_pytorch(ctx):
    def loss_of(x, library):
        return (library.tanh(x.T[::2] @ x)[[0, 1, 1], [2, 0, 0]] ** 2).sum() + x[x > 0].mean()

    values = np.random.default_rng(0).normal(size=(4, 3)) / 2
    ours, theirs = leaf(values, ctx), torch.tensor(values, requires_grad=True)
    with autograd.record():
        loss = loss_of(ours, nd)
    loss.backward()
    loss_of(theirs, torch).backward()
    np.testing.assert_allclose(ours.grad.asnumpy(), theirs.grad, rtol=1e-10)


def test_scopes_nest_and_survive_an_exception():
    def flags():
        return autograd.is_recording(), autograd.is_training()

    with autograd.record():
        with pytest.raises(ZeroDivisionError), autograd.pause():
            _ = 1 / sum(flags())
        with autograd.predict_mode():
            assert flags() == (True, False)
        assert flags() == (True, True)
    assert flags() == (False, False)


def test_grad_returns_new_arrays_and_mark_variables_fills_ours(ctx):
    x, unused, buffer = nd.array([1, 2], ctx), leaf([5], ctx), nd.ones(2, ctx)
    assert x.grad is None
    autograd.mark_variables(x, buffer, "add")
    with autograd.record():
        y = x * x
    assert [found.tolist() for found in autograd.grad(y, [x, unused], retain_graph=True)] == [[2, 4], [0]]
    assert buffer.tolist() == [1, 1]
    with pytest.raises(mx.Error, match="no leaf"):
        autograd.grad(y, y)
    autograd.backward([y], [nd.array([1, 10], ctx)])
    assert buffer.tolist() == [3, 41]


class Scale(autograd.Function):
    def forward(self, x, factor):
        self.save_for_backward(factor)
        return x * factor, x + 0

    def backward(self, scaled, same):
        return scaled * self.saved_tensors[0] + same, None


def test_a_function_has_its_own_gradient_and_guards_what_it_saved(ctx):
    x, factor, function = leaf([1, 2], ctx), leaf([3], ctx), Scale()
    with autograd.record():
        scaled, _ = function(x, factor)
        with pytest.raises(mx.Error, match="make a new one"):
            function(x, factor)
    scaled.backward(retain_graph=True)
    assert (x.grad.tolist(), factor.grad.tolist()) == ([3, 3], [0])
    factor[:] = 4
    with pytest.raises(mx.Error, match="written after"):
        scaled.backward()


def test_a_functions_own_exception_and_wrong_results_come_through():
    class Broken(autograd.Function):
        def forward(self, x):
            return x if x.size == 1 else [][0]

        def backward(self, grad):
            return grad, grad

    with autograd.record():
        with pytest.raises(IndexError, match="list index"):
            Broken()(leaf([1, 2], mx.cpu()))
        y = Broken()(leaf([1], mx.cpu()))
    with pytest.raises(ValueError, match="2 gradients for 1 inputs"):
        y.backward()


@pytest.mark.parametrize("op", [nd.reshape_like, nd.broadcast_like])
def test_a_result_is_never_its_inputs_own_handle(ctx, op):
    x = leaf([1, 2], ctx)
    with autograd.record():
        y = x * 3
        same, other = op(y, y), op(y, y)
    other.attach_grad()
    autograd.backward([y, same])
    assert x.grad.tolist() == [6, 6]


def test_grad_gives_a_list_for_one_variable_too(ctx):
    x = leaf([1, 2], ctx)
    with autograd.record():
        y = x * x
    assert [found.tolist() for found in autograd.grad(y, x)] == [[2, 4]]


@pytest.mark.parametrize(
    ("rebuild", "expected"),
    [
        (lambda x: nd.array(x * x, x.ctx), [2, 4]),
        (lambda x: nd.array(x * x, mx.cpu(), "float16").as_in_context(x.ctx), [2, 4]),
        (lambda x: nd.array([x[0], x[1] * 3], x.ctx), [1, 3]),
        (lambda x: nd.array([(x[1], 5), x * x, np.ones(2)], x.ctx), [2, 5]),
    ],
)
def test_an_array_made_of_tracked_ones_keeps_their_history(ctx, rebuild, expected):
    x = leaf([1, 2], ctx)
    with autograd.record():
        y = rebuild(x).sum() + 0 * x.sum()
    y.backward()
    assert x.grad.tolist() == expected


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: nd.zeros(2, x.ctx).__setitem__(..., [x[0], x[1]]),
        lambda x: nd.zeros(2, x.ctx).__setitem__([0, 1], [x[0], 1]),
        np.exp,
        np.asarray,
        lambda x: np.array([x[0], x[1]]),
        lambda x: np.dot(x, x),
        lambda x: nd.clip(x, x[0], 5),
        lambda x: nd.full(2, x[0]),
        lambda x: nd.leaky_relu(x, x[0]),
        lambda x: nd.arange(x[1]),
        mx.from_dlpack,
        torch.from_dlpack,
        nd.to_dlpack_for_read,
    ],
)
def test_a_tracked_array_does_not_become_a_plain_value_while_recording(ctx, convert):
    x = leaf([1, 2], ctx)
    with autograd.record():
        with pytest.raises(mx.Error, match="gradient would be lost"):
            convert(x * 1)
        convert(x.detach())
        convert(nd.stop_gradient(x))
    convert(x)


@pytest.mark.parametrize(
    "keep",
    [
        lambda params, x: params["w"].set_data(x),
        lambda params, x: params["w"].set_data([x[0], x[1]]),
        lambda params, x: params.load_dict({"w": x}),
        lambda params, x: params.get_constant("c", x),
        lambda params, x: gluon.Constant("c", x),
        lambda params, x: mx.init.Constant(x),
        lambda params, x: mx.init.Constant([x[0], x[1]]),
        lambda params, x: mx.init.Load({"w": x}),
    ],
)
def test_a_tracked_array_does_not_become_a_parameters_values_while_recording(ctx, keep):
    x, params = leaf([1, 2], ctx), gluon.ParameterDict()
    params.get("w", shape=2, dtype="float64").initialize(mx.init.Zero(), ctx)
    with autograd.record():
        tracked = x * 1
        with pytest.raises(mx.Error, match="gradient would be lost"):
            keep(params, tracked)
        assert params["w"].data().tolist() == [0, 0]
        keep(params, tracked.detach())
        with autograd.pause():
            keep(params, tracked)
    keep(params, tracked)


def test_a_constant_that_was_made_before_may_fill_a_parameter_while_recording(ctx):
    x = leaf([[1, 2]], ctx)
    layer = gluon.nn.Dense(1, weight_initializer=mx.init.Constant(x))
    layer.initialize(ctx=ctx)
    with autograd.record():
        assert layer(nd.ones((1, 2), ctx)).item() == 3


def test_a_tracked_array_can_be_read_on_purpose_while_recording(ctx):
    x = leaf([1, 2], ctx)
    with autograd.record():
        total = np.float64(2) * np.sum(x)
        assert (total.item(), total.asscalar(), total.asnumpy(), x.tolist(), f"{total:.1f}") == (6, 6, 6, [1, 2], "6.0")
        assert (float(total), "%.1f" % total, math.isnan(total)) == (6, "6.0", False)  # noqa: UP031
    total.backward()
    assert x.grad.tolist() == [2, 2]


@pytest.mark.parametrize(
    "make",
    [
        gluon.loss.L2Loss,
        gluon.nn.Dropout,
        lambda number: gluon.loss.CTCLoss(weight=number),
        lambda number: gluon.loss.SoftmaxCrossEntropyLoss(weight=number),
        lambda number: gluon.nn.LayerNorm(epsilon=number),
        lambda number: gluon.rnn.LSTM(2, dropout=number),
    ],
)
def test_a_tracked_array_is_no_option_of_a_block(ctx, make):
    number = leaf([0.5], ctx)
    for scope in (autograd.record, autograd.pause):
        with scope(), pytest.raises(TypeError, match="gradient would be lost"):
            make(number)
    make(number.detach())


@pytest.mark.parametrize("duplicate", [copy.copy, lambda x: copy.deepcopy([x])[0]])
def test_the_copy_module_refuses_a_tracked_array_while_recording(ctx, duplicate):
    x = leaf([1, 2], ctx)
    with autograd.record():
        with pytest.raises(mx.Error, match=r"copy\(\).*detach\(\)"):
            duplicate(x * x)
        assert duplicate(x.detach()).tolist() == [1, 2]
    assert duplicate(x).tolist() == [1, 2]


def test_a_model_can_be_copied_while_recording(ctx):
    net = gluon.nn.Dense(1, in_units=1, use_bias=False, weight_initializer="ones")
    net.initialize(ctx=ctx)
    with autograd.record():
        net.last = net(nd.full((1, 1), 3, ctx))
        twin, weight, params = (copy.deepcopy(part) for part in (net, net.weight, net.collect_params()))
        loss = net.last + twin(twin.last) * 2 + weight.data() * 5
    loss.backward()
    assert [p.grad().item() for p in (net.weight, twin.weight, weight, *params.values())] == [3, 6, 5, 0]


@pytest.mark.parametrize(
    "blocked",
    [
        lambda x, w: x * nd.BlockGrad(w),
        lambda x, w: x * (nd.BlockGrad(w.exp() * w) * 2 + 1),
        lambda x, w: x * (w > 0),
        lambda x, w: x * w.argmax(),
        lambda x, w: x * w.astype("int32"),
        lambda x, w: x + nd.zeros_like(w),
        lambda x, w: x * (w // 1),
        lambda x, w: x.take(w - 1),
        lambda x, w: nd.where(w, x, 0),
        lambda x, w: Scale()(x, w)[0],
        lambda x, w: nd.reshape_like(x * 2, w),
        lambda x, w: nd.reshape_like(x, w > 0),
        lambda x, w: nd.broadcast_like(x * 2, w * w),
        lambda x, w: x * nd.broadcast_like(nd.ones(1, x.ctx), w),
        lambda x, w: x * nd.BlockGrad(nd.reshape_like(x * 2, w)),
        lambda x, w: x * nd.array([nd.BlockGrad(w[0]), nd.BlockGrad(w[1])], x.ctx),
        lambda x, w: x * nd.array([w[0] > 0, 1], x.ctx),
    ],
)
@pytest.mark.parametrize(("grad_req", "expected"), [("write", [0, 0]), ("add", [3, 4])])
def test_a_leaf_that_no_gradient_reaches_does_not_keep_its_old_one(ctx, blocked, grad_req, expected):
    x, w, unused = leaf([3, 4], ctx), nd.array([1, 2], ctx), leaf([5], ctx)
    w.attach_grad(grad_req)
    with autograd.record():
        first, second = x * w + unused, blocked(x, w)
    first.backward()
    second.backward()
    assert (w.grad.tolist(), unused.grad.tolist()) == (expected, [2])


def test_a_blocked_value_frees_no_graph_and_serves_many_losses(ctx):
    x, w = leaf([3], ctx), leaf([2], ctx)
    with autograd.record():
        y = w * w
        blocked = nd.BlockGrad(y)
        before, after = x * blocked, x * blocked
        mask = y > 0
        mask[0] = False
    before.backward()
    y.backward()
    assert w.grad.tolist() == [4]
    after.backward()
    assert (w.grad.tolist(), x.grad.tolist()) == ([4], [4])


def test_a_label_from_a_graph_that_has_had_its_backward_leaves_its_gradients(ctx):
    teacher, student = leaf([1, 2], ctx), leaf([3, 4], ctx)
    with autograd.record():
        scores = teacher * teacher
        label, direct = scores.argmax(), student * nd.BlockGrad(student)
    scores.backward()
    for use in (lambda: student.take(label), lambda: student * nd.one_hot(label, 2)):
        with autograd.record():
            loss = use()
        loss.backward()
        assert (teacher.grad.tolist(), student.grad.tolist()) == ([2, 4], [0, 1])
    with autograd.record():
        plain, blocked = student * teacher, direct + nd.BlockGrad(teacher)
    plain.backward()
    blocked.backward()
    assert teacher.grad.tolist() == [0, 0]


@pytest.mark.parametrize(
    "keep",
    [
        lambda kept, hidden: 0.9 * kept + 0.1 * nd.BlockGrad(hidden.sum()),
        lambda kept, hidden: kept + (hidden > 0).sum(),
        lambda kept, hidden: kept + hidden.argmax(),
        lambda kept, hidden: kept + hidden.astype("int32").sum(),
    ],
)
def test_a_blocked_value_keeps_no_activations(ctx, keep):
    w, kept, used = leaf(np.ones(100_000), ctx), 0, []
    gc.collect()
    for _ in range(10):
        with autograd.record():
            kept = keep(kept, w.tanh().tanh())
        mx.nd.waitall()
        used.append(mx.context.memory_stats(ctx).in_use)
    assert used[-1] - used[0] < w.nbytes


def test_each_blocked_value_of_a_random_graph_knows_its_leaves(ctx):
    draw = np.random.default_rng(0)
    leaves = [leaf([1], ctx) for _ in range(40)]
    head, values = leaf([1], ctx), [(x, {i}) for i, x in enumerate(leaves)]
    with autograd.record():
        for _ in range(200):
            (a, of_a), (b, of_b) = (values[i] for i in draw.integers(len(values), size=2))
            total = a + b + leaf([1], ctx)
            values.append((nd.BlockGrad(total) if draw.random() < 0.5 else total, of_a | of_b))
    for value, expected in values[40::5]:
        for x in leaves:
            x.grad[:] = 7
        with autograd.record():
            loss = head * nd.BlockGrad(value)
        loss.backward()
        assert {i for i, x in enumerate(leaves) if x.grad.item() == 0} == expected


@pytest.mark.parametrize(("dtype", "uses"), [("bfloat16", 1000), ("float16", 3000)])
def test_the_gradient_of_a_half_grows_with_each_use(ctx, dtype, uses):
    x, y = nd.ones(2, ctx, dtype), nd.ones((), ctx, dtype)
    x.attach_grad()
    y.attach_grad()
    with autograd.record():
        inner = y * 2
        heads = [nd.add_n(*[source * 1 for _ in range(uses)]) for source in (x, inner)]
    found = autograd.grad(heads, [x, y])
    assert [(grad.tolist(), grad.dtype) for grad in found] == [([uses] * 2, x.dtype), (2 * uses, x.dtype)]


@pytest.mark.parametrize("name", ["max", "min"])
def test_ties_share_the_gradient(ctx, name):
    x = leaf([[2, 2, 2, 2], [1, 5, 5, 1]], ctx)
    a, b = leaf([1, 1], ctx), leaf([1, 3 if name == "min" else 0], ctx)
    many = nd.ones(2**17, ctx, "float16")
    many.attach_grad()
    with autograd.record():
        heads = [getattr(nd, name)(x, axis=1), getattr(nd, f"{name}imum")(a, b), getattr(nd, name)(many)]
    autograd.backward(heads)
    assert x.grad.tolist() == [[0.25] * 4, [0, 0.5, 0.5, 0] if name == "max" else [0.5, 0, 0, 0.5]]
    assert (a.grad.tolist(), b.grad.tolist()) == ([0.5, 1], [0.5, 0])
    assert many.grad.sum().item() == 1
