"""cpu(1) and the like, with which scripts imitate several devices."""

import copy
import pickle

import numpy as np
import pytest

import ndrt as mx
from ndrt import autograd, gluon, nd
from ndrt.gluon import nn

ONE, TWO = mx.cpu(1), mx.cpu(2)


def test_each_number_is_a_context():
    assert len({mx.cpu(), mx.cpu(0), ONE, mx.Context("cpu", 1), TWO}) == 3
    assert (str(ONE), ONE.device_type, ONE.device_id, ONE.device_typeid) == ("cpu(1)", "cpu", 1, 1)
    assert mx.cpu_pinned(1) == mx.Context("cpu_shared", 1) == ONE
    with pytest.raises(ValueError, match="negative"):
        mx.cpu(-1)
    with ONE:
        x = nd.ones(2)
    assert "@cpu(1)" in repr(x)
    assert x.as_in_context(ONE) is x
    moved = x.as_in_context(TWO)
    moved += 1
    assert (x.tolist(), moved.tolist(), moved.context) == ([1, 1], [2, 2], TWO)


def test_arrays_mix_and_gradients_come_back_to_their_own_context():
    a, b = nd.array([1, 2], ONE), nd.array([3, 4], TWO)
    a.attach_grad()
    b.attach_grad()
    with autograd.record():
        product = a * b
    product.backward(nd.array([1, 10]))
    assert (product.context, (b * a).context, a.grad.context, b.grad.context) == (ONE, TWO, ONE, TWO)
    assert (a.grad.tolist(), b.grad.tolist()) == ([3, 40], [1, 20])
    total = nd.zeros(2)
    total += a
    nd.add(total, b, out=total)
    assert (total.context, total.tolist()) == (mx.cpu(), [4, 6])


def test_indices_on_any_cpu_serve_any_context(ctx):
    indices = nd.array([2, 0], ONE)
    assert nd.one_hot(indices, 3).context == ONE
    for context in (ctx, TWO):
        taken = nd.arange(3, ctx=context).take(indices)
        assert (taken.context, taken.tolist()) == (context, [2, 0])


def test_a_gpu_does_not_mix_with_a_cpu(gpu):
    with pytest.raises(ValueError, match=r"cpu\(1\)"):
        nd.ones(2, mx.gpu()) + nd.ones(2, ONE)


def test_copies_pickles_files_and_other_libraries(tmp_path):
    x = nd.array([1, 2], ONE)
    for twin in (pickle.loads(pickle.dumps(x)), copy.copy(x), x.copy(), x.astype("int32")):
        assert (twin.context, twin.tolist()) == (ONE, [1, 2])
    nd.save(tmp_path / "x.params", [x])
    assert [nd.load(tmp_path / "x.params", ctx=where)[0].context for where in (None, TWO)] == [mx.cpu(), TWO]
    assert x.__dlpack_device__() == (1, 0)
    shared = nd.from_dlpack(x.__dlpack__(dl_device=(1, 0), copy=False))
    shared[0] = 5
    assert np.from_dlpack(x).tolist() == [5, 2]


def trained(contexts):
    mx.random.seed(0)
    net = nn.Sequential()
    net.add(nn.Embedding(5, 4), gluon.rnn.GRU(3, layout="NTC"), nn.LayerNorm(), nn.Dense(2))
    net.initialize(mx.init.Xavier(), contexts)
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1, "momentum": 0.5})
    words, labels = nd.arange(18).reshape(6, 3) % 5, nd.arange(6) % 2
    for _ in range(3):
        parts = [gluon.utils.split_and_load(array, contexts) for array in (words, labels)]
        with autograd.record():
            losses = [gluon.loss.SoftmaxCrossEntropyLoss()(net(x), y) for x, y in zip(*parts, strict=True)]
        assert [loss.context for loss in losses] == contexts
        autograd.backward(losses)
        trainer.step(6)
    return net, trainer


def test_training_on_several_is_training_on_one(tmp_path):
    contexts = [ONE, TWO, mx.cpu(0)]
    (alone, _), (several, trainer) = trained([mx.cpu()]), trained(contexts)
    trainer.save_checkpoint(tmp_path / "checkpoint.params")
    several.save_parameters(tmp_path / "net.params")
    several.initialize(mx.init.Zero(), contexts, force_reinit=True)
    trainer.load_checkpoint(tmp_path / "checkpoint.params")
    twin = pickle.loads(pickle.dumps(several))
    several.load_parameters(tmp_path / "net.params")
    for net in (several, twin):
        for expected, found in zip(alone.collect_params().values(), net.collect_params().values(), strict=True):
            assert found.list_ctx() == [array.context for array in found.list_grad()] == contexts
            for values in (*found.list_data(), found._reduce()):
                np.testing.assert_allclose(values.asnumpy(), expected.data().asnumpy(), atol=1e-5)
    with pytest.raises(mx.Error, match=r"not on cpu\(3\)"):
        several[3](nd.ones((1, 9), mx.cpu(3)))


def test_a_model_runs_on_its_context():
    weight = nd.arange(72, ctx=ONE).reshape(4, 2, 3, 3) / 72

    def network(data):
        return nd.relu(nd.Convolution(data, weight, kernel=(3, 3), num_filter=4, no_bias=True))

    x = nd.ones((1, 2, 5, 5), ONE)
    model = mx.Model.trace(network, data=x)
    for given in (x, x.as_in_context(mx.cpu())):
        (output,) = model(data=given)
        assert output.context == ONE
        np.testing.assert_allclose(output.asnumpy(), network(x).asnumpy(), rtol=1e-5)
