"""The losses at extreme values, in other dtypes and on bad input. tests/mxnet compares their numbers with MXNet's."""

import pickle

import numpy as np
import pytest

from ndrt import autograd, nd
from ndrt.gluon import loss

ELEMENTWISE = ["SigmoidBCE", "Logistic", "KLDiv", "Huber", "Hinge", "SquaredHinge", "PoissonNLL"]
INPUTS = dict.fromkeys(ELEMENTWISE, 2) | {"SDML": 2, "Triplet": 3, "CosineEmbedding": 3}


def value_and_grad(block, ctx, *inputs, dtype="float32"):
    pred, *others = (nd.array(values, ctx, dtype) for values in inputs)
    pred.attach_grad()
    with autograd.record():
        losses = block(pred, *others)
    losses.backward()
    return losses.asnumpy(), pred.grad.asnumpy()


@pytest.mark.parametrize(
    ("block", "inputs", "value", "grad"),
    [
        (loss.SigmoidBCELoss(), ([0, 40, np.inf, -1e30], [1] * 4), [np.log(2), np.exp(-40), 0, 1e30], [-0.5, 0, 0, -1]),
        (loss.SigmoidBCELoss(True), ([0, 1], [0, 1]), [0, 0], [1, -1]),
        (loss.LogisticLoss(), ([-np.inf, 1e30], [-1, -1]), [0, 1e30], [0, 1]),
        (loss.KLDivLoss(), ([[0, -np.inf]], [[1, 0]]), [0], [[-1, 0]]),
        (loss.HuberLoss(2), ([1e30, -np.inf, 1, np.nan], [0] * 4), [1e30, np.inf, 0.25, np.nan], [1, -1, 0.5, np.nan]),
        (loss.PoissonNLLLoss(compute_full=True), ([0, -np.inf], [0, 0]), [0.5], [0.5, 0]),
        (loss.CosineEmbeddingLoss(), ([[1e30, 0], [0, 0]], [[1e30, 0], [0, 2]], [1, 1]), [[0], [1]], [[0, 0], [0, -1]]),
        (loss.SDMLLoss(), ([[1, 2]], [[3, 5]]), [0], [[0, 0]]),
        (loss.TripletLoss(), ([[0, 1]], [[0, 3]], [[0, 2]], [0.5]), [2], [[0, -1]]),
    ],
    ids=lambda each: type(each).__name__,
)
def test_extreme_values(ctx, block, inputs, value, grad):
    found = value_and_grad(block, ctx, *inputs)
    np.testing.assert_allclose(found[0], value, rtol=1e-5)
    np.testing.assert_allclose(found[1], grad, atol=1e-6)


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_a_weight_of_zero_removes_a_term_that_is_not_finite(ctx, name):
    block, label, weights = getattr(loss, f"{name}Loss")(), np.ones((2, 3)), [1, 0, 0]
    spoiled, clean = ([[0.5, *rest], [-0.5, *rest]] for rest in ([np.nan, -np.inf], [1, 2]))
    for found, expected in zip(*(value_and_grad(block, ctx, x, label, weights) for x in (spoiled, clean)), strict=True):
        np.testing.assert_allclose(found, expected, equal_nan=False)


@pytest.mark.parametrize("name", INPUTS)
def test_other_dtypes_empty_batches_and_pickles(ctx, name):
    block = getattr(loss, f"{name}Loss")(weight=3)
    inputs = list(np.random.default_rng(0).uniform(0, 1, (INPUTS[name], 4, 5)).astype("float16"))
    if name == "CosineEmbedding":
        inputs[2] = np.array([1, -1, 1, -1])
    expected = value_and_grad(getattr(loss, f"{name}Loss")(), ctx, *inputs, dtype="float64")
    found = value_and_grad(pickle.loads(pickle.dumps(block)), ctx, *inputs, dtype="float16")
    for ours, exact in zip(found, expected, strict=True):
        assert (ours.dtype, exact.dtype) == (np.float16, np.float64)
        np.testing.assert_allclose(ours, 3 * exact, rtol=2e-3, atol=1e-3)
    assert len(block(*(nd.array(each[:0], ctx) for each in inputs))) == (name == "PoissonNLL")


def test_sdml_takes_its_samples_along_either_axis(ctx):
    a, b = (nd.array(each, ctx) for each in np.random.default_rng(0).normal(size=(2, 3, 5)))
    np.testing.assert_allclose(loss.SDMLLoss(batch_axis=1)(a.T, b.T).asnumpy(), loss.SDMLLoss()(a, b).asnumpy(), 1e-5)


def test_a_loss_of_your_own_finds_mxnets_helpers():
    class Cubic(loss.HuberLoss):
        def hybrid_forward(self, F, pred, label, sample_weight=None):
            terms = self._rho * (pred - loss._reshape_like(F, label, pred)) ** 3
            return loss._apply_weighting(F, terms, self._weight, sample_weight)

    assert Cubic(2, 5)(nd.array([1, 3]), nd.array([[0], [1]]), nd.array([1, 0.5])).tolist() == [10, 40]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: loss.HuberLoss(0), "a rho above 0"),
        (lambda x: loss.LogisticLoss(label_format="bits"), "'signed' or 'binary'"),
        (lambda x: loss.SDMLLoss(2), "smoothing_parameter from 0 to 1"),
        (lambda x: loss.SDMLLoss()(x, x.T), "two matrices of one shape"),
        (lambda x: loss.HingeLoss()(x, x[:1]), "a label with as many elements"),
        (lambda x: loss.CosineEmbeddingLoss()(x, x, x[0]), "a label with as many elements"),
        (lambda x: loss.SigmoidBCELoss()(x, x, pos_weight=x[:, 0]), "a pos_weight that broadcasts"),
        (lambda x: loss.HingeLoss()(x, x, x[:, 0]), "a sample_weight that broadcasts"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(nd.ones((3, 1)))
