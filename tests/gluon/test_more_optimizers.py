"""The rules beyond SGD, Adam and RMSProp against float64 NumPy, `Optimizer.update`, and the update ops."""

import numpy as np
import pytest
from training_tools import give_gradients, make_parameters, values

import ndrt as mx
from ndrt import gluon, nd

SHAPES = [(1,), (3, 5), (2048,), (2049,), (300, 301)]
CLIP = 0.7
WD = 0.1234567  # With a round one, it would cancel some gradients of bfloat16 exactly.


def running(state, name, kept, new):
    state[name] = kept * state.get(name, 0) + (1 - kept) * new
    return state[name]


def clip(g):
    return np.clip(g, -CLIP, CLIP)


def nag(w, g, s, lr, wd, **_):
    kept = 0.8 * s.get("m", 0)
    new = w + 0.8 * kept - 1.8 * lr * (clip(g) + wd * w)
    s["m"] = kept - lr * (clip(g) + wd * new)
    return new


def adagrad(w, g, s, lr, wd, **_):
    s["n"] = s.get("n", 0) + clip(g) ** 2
    return w - lr * (clip(g) / np.sqrt(s["n"] + 0.01) + wd * w)


def adadelta(w, g, s, wd, **_):
    delta = clip(g) * np.sqrt((s.get("d", 0) + 0.01) / (running(s, "n", 0.8, clip(g) ** 2) + 0.01))
    running(s, "d", 0.8, delta**2)
    return w - delta - wd * w


def adamax(w, g, s, lr, wd, t, **_):
    g = clip(g + wd * w)
    s["u"] = np.maximum(0.9 * s.get("u", 0), abs(g))
    return w - lr / (1 - 0.8**t) * running(s, "m", 0.8, g) / s["u"]


def nadam(w, g, s, lr, wd, t, shared):
    g = clip(g + wd * w)
    now, after = (0.8 * (1 - 0.5 * 0.96 ** (n * 0.004)) for n in (t, t + 1))
    product = shared["product"] = shared.get("product", 1) * now
    mean = (1 - now) * g / (1 - product) + after * running(s, "m", 0.8, g) / (1 - product * after)
    return w - lr * mean / (np.sqrt(running(s, "v", 0.9, g * g) / (1 - 0.9**t)) + 0.01)


def signum(w, g, s, lr, wd, **_):
    return (1 - lr * 0.3) * w - lr * np.sign(running(s, "m", 0.8, clip(g) + wd * w))


def ftrl(w, g, s, lr, wd, **_):
    before = s.get("n", 0)
    s["n"] = before + clip(g) ** 2
    z = s["z"] = s.get("z", 0) + clip(g) - (np.sqrt(s["n"]) - np.sqrt(before)) * w / lr
    return (np.sign(z) * 2 - z) / ((0.5 + np.sqrt(s["n"])) / lr + wd) * (abs(z) > 2)


def ftml(w, g, s, lr, wd, t, **_):
    g = clip(g + wd * w)
    d = (1 - 0.8**t) / lr * (np.sqrt(running(s, "v", 0.9, g * g) / (1 - 0.9**t)) + 0.01)
    s["z"] = running(s, "z", 0.8, g) - (d - 0.8 * s.get("d", 0)) * w
    s["d"] = d
    return -s["z"] / d


def lamb(w, g, s, lr, wd, t, **_):
    mean, variance = running(s, "m", 0.8, clip(g)) / (1 - 0.8**t), running(s, "v", 0.9, clip(g) ** 2) / (1 - 0.9**t)
    direction = mean / (np.sqrt(variance) + 0.01) + wd * w
    return w - lr * direction * np.clip(np.linalg.norm(w), 1, 200) / np.linalg.norm(direction)


BETAS = {"beta1": 0.8, "beta2": 0.9}
OPTIONS = {
    nag: {"momentum": 0.8},
    adagrad: {"eps": 0.01},
    adadelta: {"rho": 0.8, "epsilon": 0.01},
    adamax: BETAS,
    nadam: BETAS | {"epsilon": 0.01},
    signum: {"momentum": 0.8, "wd_lh": 0.3},
    ftrl: {"lamda1": 2, "beta": 0.5},
    ftml: BETAS | {"epsilon": 0.01},
    lamb: BETAS | {"epsilon": 0.01, "lower_bound": 1, "upper_bound": 200},
}
COMMON = {"learning_rate": 0.05, "wd": WD, "rescale_grad": 3, "clip_gradient": CLIP, "multi_precision": True}
FUSED = [(rule.__name__, options) for rule, options in OPTIONS.items()]
FUSED += [("sgd", {}), ("sgd", {"momentum": 0.9}), ("adam", {}), ("adamw", {}), ("rmsprop", {"centered": True})]


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
@pytest.mark.parametrize("rule", OPTIONS)
def test_each_rule_follows_its_formula(ctx, rule, dtype, tmp_path):
    rng = np.random.default_rng(0)
    params = make_parameters(SHAPES, ctx, dtype)
    params[1].lr_mult, params[2].wd_mult = 0.5, 2
    trainer = gluon.Trainer(params, rule.__name__, COMMON | OPTIONS[rule])
    expected, states, shared = [values(p.data()) for p in params], [{} for _ in params], {}
    for t in range(1, 4):
        grads = give_gradients(params, [rng.normal(size=shape) for shape in SHAPES])
        trainer.step(4)
        for i, p in enumerate(params):
            terms = {"lr": 0.05 * p.lr_mult, "wd": WD * p.wd_mult, "t": t, "shared": shared}
            expected[i] = rule(expected[i], grads[i] * 3 / 4, states[i], **terms)
    trainer.save_states(tmp_path / "states")
    saved = nd.load(tmp_path / "states")
    for p, want in zip(params, expected, strict=True):
        exact = saved[f"master:{p.name}"] if dtype.endswith("16") else p.data()
        np.testing.assert_allclose(values(exact), want, rtol=0, atol=1e-13 if dtype == "float64" else 4e-6)
        np.testing.assert_array_equal(values(p.data()), values(exact.astype(dtype)))


@pytest.mark.parametrize("rule", [lamb, nadam])
def test_more_parameters_than_one_launch_holds_with_empty_and_zero_ones(ctx, rule):
    rng = np.random.default_rng(1)
    shapes = [(int(size),) for size in rng.integers(1, 5000, 100)]
    params = make_parameters(shapes, ctx, "float64")
    params[3].set_data(np.zeros(shapes[3]))
    before = [values(p.data()) for p in params]
    grads = give_gradients(params, [rng.normal(size=shape) for shape in shapes])
    gluon.Trainer(params, rule.__name__, COMMON | OPTIONS[rule]).step(3)
    shared = {}
    for p, start, grad in zip(params, before, grads, strict=True):
        expected = rule(start, grad, {}, lr=0.05, wd=WD, t=1, shared=shared)
        np.testing.assert_allclose(values(p.data()), expected, rtol=0, atol=1e-13)
    empty = nd.zeros((0, 2), ctx)
    mx.optimizer.get_updater(mx.optimizer.create(rule.__name__))(0, empty, empty.copy())


def test_lambs_bits_do_not_depend_on_the_number_of_threads():
    def run(threads):
        mx.set_num_threads(threads)
        params = make_parameters([(400, 501), (77,)], mx.cpu())
        give_gradients(params, [np.cos(values(p.data())) for p in params])
        gluon.Trainer(params, "lamb", {"wd": 0.1}).step(1)
        return values(params[0].data()).tobytes()

    before = mx.num_threads()
    try:
        assert run(1) == run(3)
    finally:
        mx.set_num_threads(before)


def test_nadam_resumes_in_its_old_order_when_the_names_sort_otherwise(ctx, tmp_path):
    def build(first):
        params = [make_parameters([(3,)], ctx, prefix=f"dense{first + i}_weight")[0] for i in range(2)]
        return params, gluon.Trainer({p.name: p for p in params}, "nadam", {"learning_rate": 1})

    def step(params, trainer):
        give_gradients(params, np.ones((2, 3)))
        trainer.step(1)
        return [values(p.data()).tolist() for p in params]

    step(*(run := build(7)))
    run[1].save_checkpoint(tmp_path / "run")
    resumed = build(9)
    resumed[1].load_checkpoint(tmp_path / "run")
    assert step(*resumed) == step(*run)


@pytest.mark.parametrize(("name", "options"), FUSED)
def test_gradients_of_0_and_huge_ones_and_a_rate_of_0_make_no_nan_and_a_nan_shows(ctx, name, options):
    (p,) = make_parameters([(3,)], ctx)
    zero_epsilon = dict.fromkeys(options.keys() & {"eps", "epsilon", "beta"}, 0)
    trainer = gluon.Trainer([p], name, options | zero_epsilon | {"lr_scheduler": lambda update: (update - 1) * 1e-3})
    for _ in range(3):
        give_gradients([p], [[0, 1e30, 1]])
        trainer.step(1)
    assert np.isfinite(values(p.data())).all()
    give_gradients([p], [[0, 1, np.nan]])
    trainer.step(1)
    assert np.isnan(values(p.data())[2])


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(("name", "options"), FUSED)
def test_update_gives_the_trainers_bits(ctx, name, options, dtype):
    params = make_parameters([(5,), (2049,)], ctx, dtype)
    trainer = gluon.Trainer(params, name, COMMON | options)
    rule = mx.optimizer.create(name, **COMMON | options)
    weights = [p.data().copy() for p in params]
    states = [rule.create_state_multi_precision(i, weight) for i, weight in enumerate(weights)]
    for step in range(3):
        if step == 2:
            params[0].set_data(np.ones(5))
            weights[0][:] = 1
        give_gradients(params, [np.cos(step + values(weight)) for weight in weights])
        trainer.step(1)
        for i, p in enumerate(params):
            rule.update_multi_precision(i, weights[i], p.grad(), states[i])
    assert [values(weight).tobytes() for weight in weights] == [values(p.data()).tobytes() for p in params]
    assert rule.num_update == 3


def test_a_refused_update_changes_nothing(ctx):
    rule, weight, grad = mx.optimizer.Adam(), nd.ones(3, ctx), nd.ones(3, ctx)
    mean, variance = rule.create_state(0, weight)
    for arguments, message in [
        ((weight, grad, None), "need 2 arrays as the state, got 0"),
        ((weight, grad[:2], (mean, variance)), r"has shape \(3,\), but the gradient has shape \(2,\)"),
        ((weight, grad, (mean, variance[:1])), "but a state has shape"),
        ((weight, grad.astype("int32"), (mean, variance)), "floating dtype, got int32"),
        ((weight, grad, (mean, mean)), "memory of their own"),
        ((weight, grad, (mean, weight)), "memory of their own"),
        ((weight, [1, 1, 1], (mean, variance)), "the gradient and each state"),
    ]:
        with pytest.raises(mx.Error, match=message):
            rule.update(0, *arguments)
    assert (weight.tolist(), mean.tolist(), rule.num_update) == ([1, 1, 1], [0, 0, 0], 0)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_the_ops_write_states_and_out_through_views(ctx, dtype):
    table = nd.array([[1, 2, 4], [3, 4, 8]], ctx, dtype)
    weight, grad, mom = table.T
    assert nd.sgd_mom_update(weight, grad, mom, lr=0.5, momentum=0.5).tolist() == [2, 5]
    assert table.tolist() == [[1, 2, 1], [3, 4, 2]]
    assert nd.sgd_mom_update(weight, grad, mom, lr=0.5, momentum=0.5, out=weight) is weight
    assert table.tolist() == [[0.5, 2, -0.5], [2, 4, -1]]
    dense = grad.copy()
    nd.sgd_update(weight, dense, lr=1, out=dense)
    assert dense.tolist() == [-1.5, -2]


def test_an_update_of_a_leaf_passes_on_a_bad_index(ctx):
    weight = nd.ones(2, ctx)
    weight.attach_grad()
    nd.sgd_update(weight, weight.grad + 1, lr=1, out=weight)
    assert weight.tolist() == [0, 0]
    with pytest.raises(IndexError, match="index 99"):
        nd.sgd_update(weight, nd.take(weight, nd.array([0, 99], ctx)), lr=1, out=weight).asnumpy()
