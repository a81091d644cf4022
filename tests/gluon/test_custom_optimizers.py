"""Optimizers that are written in Python, and `Updater`."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
from training_tools import Model, give_gradients, make_parameters, values

import ndrt as mx
from ndrt import gluon, nd


@mx.optimizer.register
class Heavy(mx.optimizer.Optimizer):
    """SGD with momentum, and a state of several kinds."""

    def __init__(self, momentum=0.5, **kwargs):
        super().__init__(**kwargs)
        self.momentum, self.calls = momentum, 0

    def create_state(self, index, weight):
        return {"step": (nd.zeros_like(weight), None), "seen": [0, np.zeros(2, np.int32)]}

    def update(self, index, weight, grad, state):
        self._update_count(index)
        self.calls += 1
        state["seen"][0] += 1
        state["seen"][1] += 1
        assert state["seen"][0] == state["seen"][1][0] == self._index_update_count[index]
        step = state["step"][0]
        step[:] = self.momentum * step - self._get_lr(index) * (grad * self.rescale_grad + self._get_wd(index) * weight)
        weight += step


class Centered(mx.optimizer.Adam):
    def update(self, index, weight, grad, state):
        super().update(index, weight, grad - grad.mean(), state)


def settings():
    return {"wd": 0.1, "rescale_grad": 2, "lr_scheduler": mx.lr_scheduler.CosineScheduler(12, 0.05)}


def test_a_rule_of_ones_own_trains_as_the_built_in_one_does(ctx):
    def train(name):
        mx.random.seed(0)
        model = Model(ctx)
        model.bias.lr_mult, model.second.wd_mult = 2, 0
        trainer = gluon.Trainer(model.params, name, settings() | {"momentum": 0.9})
        return model.train(trainer, 5), trainer.learning_rate, trainer.optimizer.rescale_grad

    for ours, built_in in zip(train("HEAVY"), train("sgd"), strict=True):
        np.testing.assert_allclose(ours, built_in, atol=1e-6)


def test_a_subclass_keeps_the_kernels_unless_it_replaces_a_method(ctx, tmp_path):
    class Preset(mx.optimizer.Adam):
        def __init__(self):
            super().__init__(1)

    class Frozen(Preset):
        def _get_lr(self, index):
            return index

    def moves(rule):
        params = make_parameters([(2,), (2,)], ctx)
        before = np.array([values(p.data()) for p in params])
        give_gradients(params, [[3, 1]] * 2)
        trainer = gluon.Trainer(params, rule)
        trainer.step(1)
        trainer.save_states(tmp_path / "states")
        return np.round(before - [values(p.data()) for p in params], 3).tolist(), "mean:p0" in nd.load(
            tmp_path / "states"
        )

    assert moves(Preset()) == ([[1, 1], [1, 1]], True)
    assert moves(Frozen()) == ([[0, 0], [1, 1]], False)
    assert moves(Centered(1)) == ([[1, -1], [1, -1]], False)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("kind", [Heavy, Centered])
def test_a_resumed_run_has_the_same_bits(ctx, kind, dtype, tmp_path):
    model = Model(ctx, dtype=dtype)
    trainer = gluon.Trainer(model.params, kind(**settings(), multi_precision=True))
    trainer.optimizer.note = {"scale": nd.ones(1, ctx)}
    model.train(trainer, 3)
    trainer.save_checkpoint(tmp_path / "run")
    expected = model.train(trainer, 3)
    resumed = Model(ctx, "net1_", dtype, inputs=0)
    again = gluon.Trainer(resumed.params, kind(lr_scheduler=settings()["lr_scheduler"]))
    again.load_checkpoint(tmp_path / "run")
    assert resumed.train(again, 3).tobytes() == expected.tobytes()
    assert again.optimizer.note["scale"].context == ctx
    assert getattr(again.optimizer, "calls", 18) == 18


def test_states_that_do_not_fit_are_refused_and_nothing_changes(tmp_path):
    def stepped(rule, size=2):
        params = make_parameters([(size,)], mx.cpu())
        give_gradients(params, [np.ones(size)])
        trainer = gluon.Trainer(params, rule)
        trainer.step(1)
        return trainer

    path = tmp_path / "states"
    stepped(Heavy(0.25, wd=3)).save_states(path)
    arrays = nd.load(path)
    with pytest.raises(ValueError, match="its optimizer is Heavy, but the trainer's is SGD"):
        stepped("sgd").load_states(path)
    with pytest.raises(ValueError, match=r"has shape \(3,\), but \(2,\) in the file"):
        stepped("heavy", 3).load_states(path)
    trainer = stepped("heavy")
    for damage in [{"custom0:p0": nd.array(list(pickle.dumps(1)), dtype="uint8")}, {"trainer:custom0": nd.ones(1)}]:
        nd.save(path, arrays | damage)
        with pytest.raises(mx.error.FormatError, match="damaged or foreign"):
            trainer.load_states(path)
    stepped("sgd").save_states(path)
    with pytest.raises(ValueError, match="its optimizer is SGD, but the trainer's is Heavy"):
        trainer.load_states(path)
    assert (trainer.optimizer.momentum, trainer.optimizer.wd) == (0.5, 0)


def test_what_cannot_be_saved_is_named(tmp_path):
    params = make_parameters([(2,)], mx.cpu())
    rule = mx.optimizer.Optimizer()
    trainer = gluon.Trainer(params, rule)
    give_gradients(params, [np.ones(2)])
    rule.create_state = lambda index, weight: {1, 2}
    with pytest.raises(NotImplementedError, match="Optimizer must define update"):
        trainer.step(2)
    assert rule.rescale_grad == 1
    with pytest.raises(TypeError, match="cannot save a set"):
        trainer.save_states(tmp_path / "states")
    rule.log = {3}
    with pytest.warns(UserWarning, match="attribute 'log' is not saved"):
        gluon.Trainer(params, rule).save_states(tmp_path / "states")


def test_stale_gradients_and_other_copies(ctx):
    contexts = [ctx, mx.cpu(1)]
    params = make_parameters([(1,), (1,)], contexts)
    before = [values(p.data(ctx))[0] for p in params]
    trainer = gluon.Trainer(params, "heavy", {"learning_rate": 1})
    for where in contexts:
        give_gradients(params[:1], [[1]], where)
    with pytest.raises(mx.Error, match="'p1'"):
        trainer.step(1)
    trainer.step(1, ignore_stale_grad=True)
    after = [[values(copy)[0] for copy in p.list_data()] for p in params]
    np.testing.assert_allclose(after, [[before[0] - 2] * 2, [before[1]] * 2], atol=1e-6)
    with pytest.raises(mx.Error, match="'p0'"):
        trainer.step(1)


def test_a_trainer_with_a_rule_that_refers_to_it_is_collected():
    rule = Heavy()
    rule.trainer = gluon.Trainer(make_parameters([(2,)], mx.cpu()), rule)
    watched = weakref.ref(rule)
    del rule
    gc.collect()
    assert watched() is None


@pytest.mark.parametrize("name", ["adam", "heavy"])
def test_an_updater_resumes_from_its_states_or_as_a_copy(ctx, name):
    def run(updater, weight):
        for _ in range(2):
            updater([0], [weight.cos()], [weight])
        return weight.tolist()

    updater, weight = mx.optimizer.get_updater(mx.optimizer.create(name, learning_rate=0.3)), nd.arange(3, ctx=ctx)
    updater.optimizer.set_lr_mult({0: 2})
    run(updater, weight)
    loaded, copied = (
        mx.optimizer.Updater(mx.optimizer.create(name)),
        mx.optimizer.Updater(copy.deepcopy(updater.optimizer)),
    )
    loaded.set_states(updater.get_states(dump_optimizer=True))
    copied.set_states(updater.get_states())
    assert run(loaded, weight.copy()) == run(copied, weight.copy()) == run(updater, weight)
    with pytest.raises(ValueError, match="but this one is SGD"):
        mx.optimizer.Updater(mx.optimizer.SGD()).set_states(updater.get_states(True))
    with pytest.raises(mx.error.FormatError):
        updater.set_states(pickle.dumps({}))


def test_sgld_adds_noise_of_the_rates_variance(ctx):
    mx.random.seed(0)
    weight = nd.zeros(100_000, ctx)
    mx.optimizer.SGLD(learning_rate=0.04).update(0, weight, nd.ones_like(weight) * 50, None)
    assert (values(weight).mean(), values(weight).std()) == pytest.approx((-1, 0.2), rel=0.01)
