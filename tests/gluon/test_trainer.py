"""The trainer's rules, and its files."""

import gc
import re

import numpy as np
import pytest
from training_tools import Model, give_gradients, make_parameters, values

import ndrt as mx
from ndrt import gluon

ONES = [np.ones(2), np.ones(2)]


def zeroed_pair(ctx):
    params = make_parameters([(2,), (2,)], ctx)
    for p in params:
        p.set_data([0, 0])
    return params


def firsts(params):
    return [values(p.list_data()[0])[0] for p in params]


def test_a_stale_gradient_is_an_error_that_changes_nothing(ctx):
    params = zeroed_pair(ctx)
    trainer = gluon.Trainer(params, "adam", {"learning_rate": 1})
    give_gradients(params[:1], ONES[:1])
    with pytest.raises(mx.Error, match=rf"'p1' on {re.escape(str(ctx))} since the last step.*ignore_stale_grad"):
        trainer.step(1)
    assert (firsts(params), trainer.optimizer.num_update) == ([0, 0], 0)
    trainer.step(1, ignore_stale_grad=True)
    with pytest.raises(mx.Error, match="'p0'"):
        trainer.step(1)
    # Adam moves by the whole rate only if each parameter's corrections count its own updates.
    give_gradients(params, ONES)
    trainer.step(1)
    assert firsts(params) == pytest.approx([-2, -1], abs=1e-5)
    assert trainer.optimizer.num_update == 2


def test_frozen_repeated_and_accumulating_parameters(ctx):
    params = zeroed_pair(ctx)
    params[0].grad_req, params[1].grad_req = "add", "null"
    trainer = gluon.Trainer(params + params, "sgd", {"learning_rate": 1})
    give_gradients(params[:1], ONES[:1])
    give_gradients(params[:1], ONES[:1])
    with mx.autograd.record():
        trainer.step(4)
    assert firsts(params) == [-0.5, 0]


def test_a_step_is_a_write_that_autograd_sees(ctx):
    params = zeroed_pair(ctx)
    with mx.autograd.record():
        loss = params[0].data() * params[1].data()
    loss.backward(retain_graph=True)
    gluon.Trainer(params, "sgd").step(1)
    with pytest.raises(mx.Error, match="was written after the op ran"):
        loss.backward()


def test_the_rate_follows_a_schedule_of_the_users_or_is_set(ctx):
    params = zeroed_pair(ctx)
    rates = {1: 1, 2: 10, 3: -1}
    trainer = gluon.Trainer(params, mx.optimizer.SGD(lr_scheduler=rates.__getitem__))
    for _ in range(2):
        give_gradients(params, ONES)
        trainer.step(1)
    give_gradients(params, ONES)
    with pytest.raises(mx.Error, match="learning rate of -1 for update 3"):
        trainer.step(1)
    del rates[3]
    with pytest.raises(KeyError):
        trainer.step(1)
    with pytest.raises(mx.Error, match="lr_scheduler sets the rate"):
        trainer.set_learning_rate(100)
    assert (firsts(params), trainer.learning_rate) == ([-11, -11], 10)
    trainer.optimizer.lr_scheduler = None
    trainer.set_learning_rate(100)
    trainer.step(1)
    assert firsts(params) == [-111, -111]


def test_mistakes_name_the_parameter_and_the_remedy():
    unset = gluon.Parameter("w", shape=(2,))
    for action, message in [
        (lambda: gluon.Trainer([unset], "sgd").step(1), "'w' has no values yet; call initialize"),
        (lambda: gluon.Trainer([unset, gluon.Parameter("w")], "sgd"), "two different parameters are named 'w'"),
        (lambda: setattr(unset, "lr_mult", float("nan")), "'w': expected a finite lr_mult, got nan"),
        (lambda: gluon.Parameter("w", wd_mult=float("inf")), "'w': expected a finite wd_mult, got inf"),
        (lambda: gluon.Trainer([], "sgd"), "at least one parameter"),
        (lambda: gluon.Trainer([mx.nd.ones(2)], "sgd"), "list or dict of Parameters"),
        (lambda: gluon.Trainer([unset], "sgd", kvstore="dist_async"), "lacks the kvstore 'dist_async'"),
        (lambda: gluon.Trainer([unset], mx.optimizer.SGD(), {"wd": 1}), "optimizer_params must be None"),
        (lambda: gluon.Trainer(zeroed_pair(mx.cpu()), "sgd").step(0, True), "batch_size above 0, got 0"),
    ]:
        with pytest.raises(mx.Error, match=message):
            action()


def test_several_contexts_match_one_on_the_whole_batch(gpu):
    contexts = [mx.gpu(), mx.cpu()]
    batches = np.random.default_rng(0).normal(size=(3, 8, 5))
    results = []
    for where in (contexts, contexts[1:]):
        mx.random.seed(1)
        model = Model(where)
        trainer = gluon.Trainer(model.params, "sgd", {"momentum": 0.9})
        for batch in batches:
            for x in gluon.utils.split_and_load(batch, where):
                model.backward(x)
            trainer.step(8)
        for arrays in (model.first.list_data(), model.first.list_grad()):
            np.testing.assert_array_equal(values(arrays[0]), values(arrays[-1]))
        results.append(model.weights())
    np.testing.assert_allclose(*results, atol=1e-5)


def test_a_stale_copy_counts_as_zeros_and_states_follow_reset_ctx(gpu):
    params = zeroed_pair([mx.gpu(), mx.cpu()])
    trainer = gluon.Trainer(params, "sgd", {"learning_rate": 1, "momentum": 0.5})
    give_gradients(params, ONES, mx.gpu())
    with pytest.raises(mx.Error, match=r"'p0' on cpu\(0\)"):
        trainer.step(1)
    trainer.step(1, ignore_stale_grad=True)
    give_gradients(params, ONES, mx.cpu())
    trainer.step(1, ignore_stale_grad=True)
    params[0].reset_ctx(mx.cpu())
    give_gradients(params, ONES, mx.cpu())
    trainer.step(1, ignore_stale_grad=True)
    assert firsts(params) == [-4.25, -4.25]


def test_splitting_a_batch(ctx):
    data = np.arange(14).reshape(2, 7)
    parts = gluon.utils.split_data(mx.nd.array(data, ctx), 3, batch_axis=-1, even_split=False)
    assert [values(part).tolist() for part in parts] == [part.tolist() for part in np.array_split(data, 3, 1)]
    loaded = gluon.utils.split_and_load(data, [ctx, mx.cpu()])
    assert [(part.context, values(part)[0, 0]) for part in loaded] == [(ctx, 0), (mx.cpu(), 7)]
    with pytest.raises(ValueError, match=r"into 3 equal slices.*even_split"):
        gluon.utils.split_data(mx.nd.array(data), 3, 1)
    with pytest.raises(ValueError, match="into 3 slices of one sample or more"):
        gluon.utils.split_data(mx.nd.array(data), 3, even_split=False)


def make_trainer(model, rule="adam", **options):
    schedule = mx.lr_scheduler.CosineScheduler(12, 0.05, warmup_steps=2)
    return gluon.Trainer(model.params, rule, {"lr_scheduler": schedule, "multi_precision": True} | options)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    ("rule", "options"),
    [
        ("sgd", {"momentum": 0.9}),
        ("adam", {}),
        ("adamw", {"wd": 0.1}),
        ("rmsprop", {"centered": True, "clip_weights": 2}),
        ("nag", {"momentum": 0.9}),
        ("nadam", {"schedule_decay": 0.5}),
        ("lamb", {"upper_bound": 2, "bias_correction": False}),
        *((name, {"wd": 0.01}) for name in ["adagrad", "adadelta", "adamax", "signum", "ftrl", "ftml"]),
        *((name, {"wd": 0.01}) for name in ["sgld", "dcasgd"]),
        ("lbsgd", {"batch_scale": 2, "momentum": 0.5}),
    ],
)
def test_a_resumed_run_has_the_bits_of_one_that_never_stopped(ctx, rule, options, dtype, tmp_path):
    model = Model(ctx, dtype=dtype)
    trainer = make_trainer(model, rule, **options)
    mx.random.seed(2**63 + 5)
    halfway = model.train(trainer, 5)
    trainer.save_checkpoint(tmp_path / "run", {"epoch": mx.nd.array([3], ctx)})
    expected = model.train(trainer, 5)
    assert np.isfinite(expected).all()
    assert not np.array_equal(expected, halfway)

    # Another name, a shape that is not known yet, and settings that only the file has.
    resumed = Model(ctx, "net1_", dtype, inputs=0)
    trainer = make_trainer(resumed, rule)
    assert values(trainer.load_checkpoint(tmp_path / "run")["epoch"]) == [3]
    assert resumed.train(trainer, 5).tobytes() == expected.tobytes()


def test_blocks_that_are_built_again_resume_before_their_first_forward(ctx, tmp_path):
    def build():
        net = gluon.nn.Sequential()
        net.add(gluon.rnn.LSTM(4), gluon.nn.Dropout(0.3), gluon.nn.Dense(2, flatten=False))
        net.initialize(mx.init.Xavier(), ctx)
        return net, gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.1})

    def train(net, trainer):
        for _ in range(3):
            with mx.autograd.record():
                loss = mx.nd.square(net(mx.random.normal(shape=(5, 3, 6), ctx=ctx)) - 1)
            loss.backward()
            trainer.step(3)
        return values(loss)

    net, trainer = build()
    train(net, trainer)
    trainer.save_checkpoint(tmp_path / "run")
    expected = train(net, trainer)
    net, trainer = build()
    trainer.load_checkpoint(tmp_path / "run")
    assert train(net, trainer).tobytes() == expected.tobytes()


@pytest.mark.parametrize("name", ["run.npz", "run.safetensors"])
def test_a_checkpoint_may_have_another_format(name, tmp_path):
    model = Model(mx.cpu(), dtype="float16")
    trainer = make_trainer(model)
    model.train(trainer, 2)
    trainer.save_checkpoint(tmp_path / name)
    expected = model.train(trainer, 2)
    resumed = Model(None, "net1_", "float16")
    trainer = make_trainer(resumed)
    trainer.load_checkpoint(tmp_path / name)
    assert resumed.train(trainer, 2).tobytes() == expected.tobytes()


def test_states_follow_a_cast(ctx):
    params = zeroed_pair(ctx)
    trainer = gluon.Trainer(params, "sgd", {"learning_rate": 1, "momentum": 0.5, "multi_precision": True})
    for dtype in ("float64", "float16", "float32"):
        params[0].cast(dtype)
        give_gradients(params, ONES)
        trainer.step(1)
    assert firsts(params) == [-4.25, -4.25]


def test_states_weights_and_the_generator_can_be_kept_apart(ctx, tmp_path):
    model = Model(ctx)
    trainer = gluon.Trainer(model.params, "adam")
    trainer.set_learning_rate(0.1)
    model.train(trainer, 3)
    trainer.save_states(tmp_path / "states")
    trainer.save_checkpoint(tmp_path / "run")
    generator = mx.random.get_state()
    expected = model.train(trainer, 3)

    resumed = Model(None)
    trainer = gluon.Trainer(list(resumed.params.values())[::-1], "adam")
    trainer.load_states(tmp_path / "states")
    resumed.params.load(tmp_path / "run", ctx, ignore_extra=True)
    mx.random.set_state(generator)
    assert trainer.learning_rate == 0.1
    assert resumed.train(trainer, 3).tobytes() == expected.tobytes()


LAST = "net0_second_weight"
DAMAGE = {
    "no trainer wrote it": {"trainer:version": None},
    "format version 3, and this ndrt reads versions 1 to 2": {"trainer:version": np.array([3])},
    "its optimizer is AdamW, but the trainer's is Adam": {"trainer:optimizer": np.frombuffer(b"adamw", np.uint8)},
    "lacks the optimizer 'lion'": {"trainer:optimizer": np.frombuffer(b"lion", np.uint8)},
    '"trainer:momentum" does not belong': {"trainer:momentum": np.array([0.0])},
    "beta1 to be 0 or more and below 1": {"trainer:beta1": np.array([1.0])},
    '"trainer:num_update" is missing': {"trainer:num_update": None},
    '"trainer:wd" is missing, or is not float64': {"trainer:wd": np.array([1])},
    "should be one number": {"trainer:num_update": np.array([1, 2])},
    "not in pairs": {"trainer:random": np.array([1])},
    "not one for each rank": {"trainer:forks": np.array([1, 2])},
    "save_states wrote it": {"trainer:random": None},
    "cannot have had -1 updates": {f"updates:{LAST}": np.array([-1])},
    "lacks its weight": {f"arg:{LAST}": None},
    "lacks its variance": {f"variance:{LAST}": None},
    r"has shape \(16, 1\), but \(2,\) in the file": {f"mean:{LAST}": np.zeros(2, np.float32)},
    "is float32, but float64 in the file": {f"arg:{LAST}": np.zeros((16, 1))},
    f'it lacks parameter "{LAST}"': {f"{kind}:{LAST}": None for kind in ("updates", "arg", "mean", "variance")},
    'the trainer lacks its parameter "other"': {"updates:other": np.array([0])},
    '"stray" does not belong': {"stray": np.array([0])},
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_load_that_fails_changes_nothing(ctx, message, tmp_path):
    model = Model(ctx)
    trainer = make_trainer(model)
    model.train(trainer, 1)
    trainer.save_checkpoint(tmp_path / "bad")
    arrays = {name: array.asnumpy() for name, array in mx.nd.load(tmp_path / "bad").items()} | DAMAGE[message]
    mx.nd.save(tmp_path / "bad", {name: mx.nd.array(a, dtype=a.dtype) for name, a in arrays.items() if a is not None})
    model.train(trainer, 1)
    trainer.save_checkpoint(tmp_path / "before")
    with pytest.raises(ValueError, match=message):
        trainer.load_checkpoint(tmp_path / "bad")
    trainer.save_checkpoint(tmp_path / "after")
    assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()


def test_a_setting_that_the_file_lacks_takes_its_default(tmp_path):
    params = zeroed_pair(mx.cpu())
    gluon.Trainer(params, "adam", {"beta1": 0.5, "beta2": 0.25, "wd": 2}).save_states(tmp_path / "states")
    arrays = mx.nd.load(tmp_path / "states")
    del arrays["trainer:beta1"], arrays["trainer:wd"]
    mx.nd.save(tmp_path / "states", arrays)
    adam = mx.optimizer.Adam(beta1=0.1, wd=3, clip_gradient=1)
    gluon.Trainer(params, adam).load_states(tmp_path / "states")
    assert (adam.beta1, adam.beta2, adam.wd, adam.clip_gradient) == (0.9, 0.25, 0, None)


def test_the_example_learns_and_resumes_in_a_new_process(run, only, tmp_path):
    text = run("train", tmp_path / "whole", env=only).stdout
    assert [float(number) for number in re.findall(r"-?[\d.]+", text)] == pytest.approx([3, -2], abs=0.02)
    assert run("train", tmp_path / "parts", 70, env=only).stdout != text
    run("train", tmp_path / "parts", env=only)
    assert (tmp_path / "parts").read_bytes() == (tmp_path / "whole").read_bytes()


def test_a_schedule_may_save_freeze_and_replace_itself(ctx, tmp_path):
    """So may a signal's handler, which Python runs inside it."""
    params = zeroed_pair(ctx)

    def schedule(_):
        trainer.save_checkpoint(tmp_path / "before")
        params[1].grad_req = "null"
        trainer.optimizer.lr_scheduler = None
        return 1

    trainer = gluon.Trainer(params, "sgd", {"lr_scheduler": schedule})
    give_gradients(params, ONES)
    trainer.step(1)
    assert firsts(params) == [-1, 0]
    trainer.load_checkpoint(tmp_path / "before")
    assert (firsts(params), trainer.optimizer.num_update) == ([0, 0], 0)


@pytest.mark.parametrize(
    ("meddle", "complaint"),
    [
        (lambda trainer, _: trainer.step(1), "step: the trainer is in the middle"),
        (lambda trainer, _: trainer.load_states("any"), "load_states: the trainer is in the middle"),
        (lambda _, params: params[0].cast("float64"), "no backward has written the gradient of parameter 'p0'"),
    ],
)
def test_a_schedule_that_would_spoil_the_step_is_an_error_that_changes_nothing(meddle, complaint):
    params = zeroed_pair(mx.cpu())
    trainer = gluon.Trainer(params, "sgd", {"lr_scheduler": lambda _: meddle(trainer, params) or 1})
    give_gradients(params, ONES)
    with pytest.raises(mx.Error, match=complaint):
        trainer.step(1)
    assert (firsts(params), trainer.optimizer.num_update) == ([0, 0], 0)
    trainer.optimizer.lr_scheduler = lambda _: 1
    give_gradients(params, ONES)
    trainer.step(1)
    assert firsts(params) == [-1, -1]


def test_a_frozen_parameter_stays_even_if_its_data_gets_a_gradient(ctx):
    params = zeroed_pair(ctx)
    params[1].grad_req = "null"
    params[1].data().attach_grad()
    give_gradients(params, ONES)
    gluon.Trainer(params, "sgd", {"learning_rate": 1}).step(1)
    assert firsts(params) == [-1, 0]


def test_a_model_that_is_its_own_schedule_is_collected_and_can_use_it_to_the_last():
    rates = []

    class Finalised(Model):
        def __del__(self):
            rates.append(self.trainer.learning_rate)

    model = Finalised(mx.cpu())
    model.trainer = gluon.Trainer(model.params, "sgd", {"lr_scheduler": lambda _, owner=model: 0.1})
    del model
    gc.collect()
    assert rates == [0.1]


def test_the_advice_on_prefixes_points_to_a_checkpoints_weights_and_not_its_counts(tmp_path):
    model = Model(mx.cpu())
    gluon.Trainer(model.params, "sgd").save_checkpoint(tmp_path / "checkpoint")
    with pytest.raises(ValueError, match='the prefix "net0_" in place of "net1_"'):
        Model(mx.cpu(), "net1_").params.load(tmp_path / "checkpoint", ignore_extra=True)
