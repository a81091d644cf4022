"""What a finished backward has passed through is a constant to later ops, as in MXNet."""

import pytest

import ndrt as mx
from ndrt import autograd, gluon, nd


def leaves(ctx, *values):
    arrays = [nd.array([value], ctx) for value in values]
    for array in arrays:
        array.attach_grad()
    return arrays


@pytest.fixture
def spent(ctx):
    """w, u, and w * u after a backward through it."""
    w, u = leaves(ctx, 2, 3)
    with autograd.record():
        state = w * u
        loss = state * state
    loss.backward()
    return w, u, state


def test_the_gradient_stops_at_the_state(spent):
    w, u, state = spent
    w._fresh_grad = u._fresh_grad = False
    with autograd.record():
        loss = state * w
    loss.backward()
    assert (w.grad.item(), u.grad.item()) == (6, 24)
    assert (w._fresh_grad, u._fresh_grad) == (True, False)


def test_the_state_may_be_written(spent):
    w, _, state = spent
    state[:] = 4
    with autograd.record():
        state += 1
        loss = state * w
    loss.backward()
    assert w.grad.item() == 5


def test_a_backward_from_the_state_alone_is_an_error(spent):
    *_, state = spent
    with pytest.raises(mx.Error, match="retain_graph"):
        state.backward()
    with autograd.record():
        loss = state * 3
    with pytest.raises(mx.Error, match="no recorded history"):
        loss.backward()


def test_what_was_recorded_before_the_backward_is_an_error_and_no_partial_gradient(ctx):
    w, u = leaves(ctx, 2, 3)
    with autograd.record():
        shared = w * u
        first, second = shared * shared, shared * w
    first.backward()
    with autograd.record():
        later = second * w
    for loss in (first, second, later):
        with pytest.raises(mx.Error, match="retain_graph"):
            loss.backward()
    assert (w.grad.item(), u.grad.item()) == (36, 24)


def test_a_retained_graph_still_passes_the_gradient_on(ctx):
    w, u = leaves(ctx, 2, 3)
    with autograd.record():
        state = w * u
        (state * state).backward(retain_graph=True)
        (state * w).backward()
    assert (w.grad.item(), u.grad.item()) == (12, 4)


def test_a_backward_that_failed_makes_no_constants(ctx):
    w, u = leaves(ctx, 2, 3)
    with autograd.record():
        state = w * u + 1
    u[:] = 4
    with pytest.raises(mx.Error, match="written after"):
        state.backward()
    with autograd.record():
        loss = state * w
    with pytest.raises(mx.Error, match="finished or failed"):
        loss.backward()


@pytest.mark.parametrize("layer", [gluon.rnn.RNN, gluon.rnn.GRU, gluon.rnn.LSTM])
@pytest.mark.parametrize("options", [{}, {"num_layers": 2, "bidirectional": True, "layout": "NTC"}])
def test_a_layers_last_state_goes_with_its_output_and_holds_no_memory(ctx, layer, options):
    mx.random.seed(0)
    net, x = layer(3, input_size=2, **options), nd.random.normal(shape=(4, 4, 2), ctx=ctx)
    net.initialize(mx.init.Normal(0.5), ctx)

    def run(carry):
        states, in_use = net.begin_state(4, ctx=ctx), []
        for _ in range(40):
            with autograd.record():
                output, states = net(x, [carry(state) for state in states])
            output.backward()
            in_use.append(mx.context.memory_stats(ctx).in_use)
        # The pool may serve a request with a larger block, so the figure wavers.
        assert max(in_use) < 1.5 * min(in_use[1:])
        return [parameter.grad().tolist() for parameter in net.collect_params().values()]

    assert run(lambda state: state) == run(nd.NDArray.detach)


def test_a_head_gradient_may_have_any_shape_of_the_right_size(ctx):
    x = nd.ones((2, 3), ctx)
    x.attach_grad()
    with autograd.record():
        y = x * x
    for head in (nd.arange(6, ctx=ctx), nd.array([[0, 2, 4], [1, 3, 5]], ctx, "int32").T):
        y.backward(head, retain_graph=True)
        assert x.grad.tolist() == [[0, 2, 4], [6, 8, 10]]
    for size in (1, 3, 12):
        with pytest.raises(ValueError, match=r"head gradient of the size of shape \(2, 3\)"):
            y.backward(nd.ones(size, ctx))
    with autograd.record():
        total = x.sum()
    total.backward(nd.array([5], ctx))
    assert x.grad.tolist() == [[5] * 3] * 2
