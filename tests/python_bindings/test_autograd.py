import numpy as np
import pytest
import torch

import ndrt as mx
from ndrt import autograd, nd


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
