"""Optimizers, schedules and clipping, against float64 NumPy and PyTorch."""

import copy
import math
import pickle

import numpy as np
import pytest
from training_tools import give_gradients, make_parameters, values

import ndrt as mx
from ndrt import gluon
from ndrt.lr_scheduler import CosineScheduler, FactorScheduler, LRScheduler, MultiFactorScheduler, PolyScheduler

# Around the edges of a chunk, and large enough for several threads.
SHAPES = [(1,), (3, 5), (2047,), (2048,), (2049,), (300, 301)]


def rmsprop_step(w, g, state, lr, gamma1=0.9, gamma2=0.9, epsilon=1e-8, centered=False, clip_weights=np.inf):
    n = state["n"] = gamma1 * state.get("n", 0) + (1 - gamma1) * g * g
    m = state["m"] = gamma1 * state.get("m", 0) + (1 - gamma1) * g if centered else 0
    state["d"] = centered * gamma2 * state.get("d", 0) - lr * g / np.sqrt(n - m * m + epsilon)
    return np.clip(w + state["d"], -clip_weights, clip_weights)


def reference_step(rule, w, grad, state, t, lr, wd=0, rescale_grad=1, clip_gradient=np.inf, **more):
    if rule == "sgd":
        g = np.clip(rescale_grad * grad, -clip_gradient, clip_gradient) + wd * w
        state["m"] = more.get("momentum", 0) * state.get("m", 0) - lr * g
        return w + state["m"]
    if rule == "rmsprop":
        g = np.clip(rescale_grad * grad + wd * w, -clip_gradient, clip_gradient)
        return rmsprop_step(w, g, state, lr, **{name: more[name] for name in more.keys() & GRAVES})
    beta1, beta2, epsilon = more.get("beta1", 0.9), more.get("beta2", 0.999), more.get("epsilon", 1e-8)
    g = np.clip(rescale_grad * grad + (wd * w if rule == "adam" else 0), -clip_gradient, clip_gradient)
    m = state["m"] = beta1 * state.get("m", 0) + (1 - beta1) * g
    v = state["v"] = beta2 * state.get("v", 0) + (1 - beta2) * g * g
    if rule == "adam":
        return w - lr * math.sqrt(1 - beta2**t) / (1 - beta1**t) * m / (np.sqrt(v) + epsilon)
    return w - lr * (wd * w + m / (1 - beta1**t) / (np.sqrt(v / (1 - beta2**t)) + epsilon))


EVERYTHING = {"learning_rate": 0.05, "wd": 0.1, "rescale_grad": 3, "clip_gradient": 0.7}
MOMENTS = {"beta1": 0.8, "beta2": 0.9, "epsilon": 1e-2}
GRAVES = {"gamma1": 0.8, "gamma2": 0.7, "epsilon": 1e-2, "centered": True, "clip_weights": 1.5}
RULES = [
    ("sgd", {}),
    ("sgd", EVERYTHING),
    ("sgd", EVERYTHING | {"momentum": 0.9}),
    ("adam", {}),
    ("adam", EVERYTHING | MOMENTS | {"begin_num_update": 5}),
    ("adamw", EVERYTHING | MOMENTS),
    ("rmsprop", {}),
    ("rmsprop", EVERYTHING | GRAVES),
    ("rmsprop", EVERYTHING | GRAVES | {"centered": False}),
]


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
@pytest.mark.parametrize(("rule", "options"), RULES)
def test_each_rule_follows_its_formula(ctx, rule, options, dtype, tmp_path):
    rng = np.random.default_rng(0)
    params = make_parameters(SHAPES, ctx, dtype)
    params[1].lr_mult, params[2].wd_mult = 0.5, 2
    trainer = gluon.Trainer(params, rule, options | {"multi_precision": True})
    expected, states = [values(p.data()) for p in params], [{} for _ in params]
    for step in range(1, 5):
        grads = give_gradients(params, [rng.normal(size=shape) for shape in SHAPES])
        trainer.step(4)
        for i, p in enumerate(params):
            lr = options.get("learning_rate", 0.01 if rule == "sgd" else 0.001) * p.lr_mult
            own = options | {"wd": options.get("wd", 0) * p.wd_mult, "rescale_grad": options.get("rescale_grad", 1) / 4}
            t = options.get("begin_num_update", 0) + step
            expected[i] = reference_step(rule, expected[i], grads[i], states[i], t, lr, **own)
    trainer.save_states(tmp_path / "states")
    saved = mx.nd.load(tmp_path / "states")
    for p, want, grad in zip(params, expected, grads, strict=True):
        exact = saved[f"master:{p.name}"] if dtype.endswith("16") else p.data()
        np.testing.assert_allclose(values(exact), want, rtol=0, atol=1e-13 if dtype == "float64" else 4e-6)
        np.testing.assert_array_equal(values(p.data()), values(exact.astype(dtype)))
        np.testing.assert_array_equal(values(p.grad()), grad)


def test_adamw_and_clipping_match_pytorch(ctx):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(1)
    params = make_parameters(SHAPES, ctx, "float64")
    twins = [torch.tensor(values(p.data()), requires_grad=True) for p in params]
    trainer = gluon.Trainer(params, "AdamW", {"learning_rate": 0.02, "wd": 0.3, "epsilon": 1e-3})
    peer = torch.optim.AdamW(twins, lr=0.02, weight_decay=0.3, eps=1e-3)
    for _ in range(10):
        for twin, grad in zip(twins, give_gradients(params, [rng.normal(size=s) for s in SHAPES]), strict=True):
            twin.grad = torch.tensor(grad)
        norm = gluon.utils.clip_global_norm([p.grad() for p in params], 5)
        assert norm == pytest.approx(float(torch.nn.utils.clip_grad_norm_(twins, 5)), rel=1e-12)
        trainer.step(1)
        peer.step()
    for p, twin in zip(params, twins, strict=True):
        np.testing.assert_allclose(values(p.data()), twin.detach(), rtol=0, atol=1e-8)


def test_more_parameters_than_one_launch_holds_in_mixed_dtypes(ctx):
    rng = np.random.default_rng(2)
    shapes = [(int(size),) for size in rng.integers(1, 3000, 250)]
    params = make_parameters(shapes[:125], ctx) + make_parameters(shapes[125:], ctx, "float64", "wide")
    before = [values(p.data()) for p in params]
    grads = give_gradients(params, [rng.normal(size=shape) for shape in shapes])
    norm = math.sqrt(sum((grad**2).sum() for grad in grads))
    assert gluon.utils.clip_global_norm([p.grad() for p in params], 100) == pytest.approx(norm, rel=1e-12)
    gluon.Trainer(params, "sgd", {"learning_rate": 1}).step(1)
    for p, start, grad in zip(params, before, grads, strict=True):
        np.testing.assert_allclose(values(p.data()), start - grad * 100 / norm, atol=1e-6)


@pytest.mark.parametrize("sharing", [1, 3])
def test_more_different_rates_than_one_launch_holds(ctx, sharing):
    params = make_parameters([(3,)] * 100, ctx, "float64")
    for i, p in enumerate(params):
        p.lr_mult, p.wd_mult = 1 + i // sharing, i // sharing % 2
    before = [values(p.data()) for p in params]
    grads = give_gradients(params, np.random.default_rng(3).normal(size=(100, 3)))
    gluon.Trainer(params, "adamw", {"wd": 0.5}).step(1)
    for p, start, grad in zip(params, before, grads, strict=True):
        expected = reference_step("adamw", start, grad, {}, 1, 0.001 * p.lr_mult, 0.5 * p.wd_mult)
        np.testing.assert_allclose(values(p.data()), expected, rtol=0, atol=1e-13)


def test_the_bits_do_not_depend_on_the_number_of_threads():
    def run(threads):
        mx.set_num_threads(threads)
        params = make_parameters([(400, 501), (77,)], mx.cpu())
        give_gradients(params, [np.cos(values(p.data())) for p in params])
        norm = gluon.utils.clip_global_norm([p.grad() for p in params], 1)
        gluon.Trainer(params, "adam", {"wd": 0.1}).step(1)
        return norm, values(params[0].data()).tobytes()

    before = mx.num_threads()
    try:
        assert run(1) == run(3)
    finally:
        mx.set_num_threads(before)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_master_weights_keep_small_updates_and_follow_set_data(ctx, dtype, capfd):
    def descend(trainer, p):
        for _ in range(100):
            give_gradients([p], [np.ones(1)])
            trainer.step(1)
        return values(p.data())[0]

    (p,) = make_parameters([(1,)], ctx, dtype)
    p.set_data([1])
    assert descend(gluon.Trainer([p], "sgd", {"learning_rate": 2**-13}), p) == 1
    assert capfd.readouterr().err.count("set the optimizer's multi_precision") == 1
    trainer = gluon.Trainer([p], "sgd", {"learning_rate": 2**-13, "multi_precision": True})
    assert descend(trainer, p) == pytest.approx(1 - 100 * 2**-13, abs=2**-9)
    p.set_data([0.5])
    assert descend(trainer, p) == pytest.approx(0.5 - 100 * 2**-13, abs=2**-10)


def adam_steps(ctx, dtype, gradients, **options):
    """How far each step moves the weights, in units of the learning rate."""
    (p,) = make_parameters([np.shape(gradients[0])], ctx, dtype)
    trainer = gluon.Trainer([p], "adam", {"learning_rate": 1, **options})
    steps = []
    for gradient in gradients:
        p.set_data(np.zeros(p.shape))
        give_gradients([p], [gradient])
        trainer.step(1)
        steps.append(-values(p.data()))
    return np.array(steps)


@pytest.mark.parametrize(("dtype", "huge", "tiny"), [("float32", 1e37, 1e-30), ("float64", 1e300, 1e-300)])
def test_adam_steps_by_its_rate_whatever_the_scale_of_a_steady_gradient(ctx, dtype, huge, tiny):
    steps = adam_steps(ctx, dtype, [[huge, -huge, tiny, -tiny, 0]] * 20, epsilon=0)
    np.testing.assert_allclose(steps, [[1, -1, 1, -1, 0]] * 20, rtol=1e-5)
    np.testing.assert_allclose(adam_steps(ctx, dtype, [[huge, tiny]]), [[1, tiny / 1e-8 * 0.001**0.5]], rtol=1e-5)


def test_adam_follows_float64_after_a_gradient_whose_square_overflows(ctx):
    gradients = [[1, 1e18], [1e30, -3e18]] + [[1, 1]] * 10
    np.testing.assert_allclose(*(adam_steps(ctx, dtype, gradients) for dtype in ("float32", "float64")), rtol=1e-5)
    assert adam_steps(ctx, "float32", [[1e30]] + [[-1]] * 150, beta1=0.5, beta2=0.5)[-1] == pytest.approx(-1, rel=1e-5)
    assert np.isnan(adam_steps(ctx, "float32", [[np.inf, np.nan]])).all()


def test_centered_rmsprop_stays_finite_under_a_steady_gradient_and_does_not_hide_a_nan(ctx):
    (p,) = make_parameters([(100,)], ctx)
    trainer = gluon.Trainer([p], "rmsprop", {"centered": True, "gamma1": 0.3, "clip_weights": 1e6})
    for _ in range(30):
        give_gradients([p], [[np.nan, *np.linspace(1, 9, 99)]])
        trainer.step(1)
    assert np.isfinite(values(p.data())).tolist() == [False] + [True] * 99


@pytest.mark.parametrize("centered", [False, True])
def test_rmsprop_follows_float64_on_gradients_whose_squares_overflow(ctx, centered):
    (p,) = make_parameters([(4,)], ctx)
    p.set_data(np.zeros(4))
    give_gradients([p], [[1e25, -3e38, 1, np.inf]])
    gluon.Trainer([p], "rmsprop", {"learning_rate": 1, "centered": centered}).step(1)
    step = 1 / np.sqrt(0.1 - 0.01 * centered)
    np.testing.assert_allclose(values(p.data()), [-step, step, -step, np.nan], rtol=1e-5)


def test_clip_gradient_does_not_hide_a_nan(ctx):
    (p,) = make_parameters([(3,)], ctx)
    p.set_data([0, 0, 0])
    give_gradients([p], [np.array([np.nan, np.inf, -5])])
    gluon.Trainer([p], "sgd", {"learning_rate": 1, "clip_gradient": 2}).step(1)
    np.testing.assert_array_equal(values(p.data()), [np.nan, -2, 2])


def test_clipping_takes_views_half_types_empty_arrays_and_the_host(ctx):
    base = mx.nd.array(np.arange(12).reshape(3, 4), ctx)
    arrays = [
        base.T[1:],
        mx.nd.full((2,), 6e4, ctx, "float16"),
        mx.nd.zeros((0,), ctx),
        mx.nd.full((1,), 1e4, mx.cpu()),
    ]
    before = [values(array) for array in arrays]
    expected = math.sqrt(sum((x**2).sum() for x in before))
    norm = gluon.utils.clip_global_norm(arrays, 10, check_isfinite=False)
    assert (norm.context, norm.shape, norm.dtype) == (ctx, (), np.float64)
    assert float(norm) == pytest.approx(expected)
    for array, start in zip(arrays, before, strict=True):
        np.testing.assert_allclose(values(array), start * 10 / expected, rtol=1e-3)
    np.testing.assert_array_equal(values(base)[:, 0], [0, 4, 8])


@pytest.mark.filterwarnings("error")
def test_clipping_returns_a_norm_that_is_beyond_float32(ctx):
    x = mx.nd.full(16, 2.0**127, ctx)
    assert gluon.utils.clip_global_norm([x], 4) == 2.0**129
    np.testing.assert_allclose(values(x), 1, rtol=1e-6)


def test_clipping_leaves_a_small_or_infinite_norm_alone(ctx):
    x = mx.nd.array([3, 4], ctx)
    assert gluon.utils.clip_global_norm([x], 6) == 5
    with pytest.warns(UserWarning, match="the norm is inf"):
        gluon.utils.clip_global_norm([x, mx.nd.array([np.inf], ctx)], 1)
    np.testing.assert_array_equal(values(x), [3, 4])
    huge = mx.nd.array([3e30, 4e30], ctx)
    gluon.utils.clip_global_norm([huge], 5)
    np.testing.assert_allclose(values(huge), [3, 4], rtol=1e-6)


def test_clipping_refuses_before_it_changes_anything(ctx):
    x = mx.nd.array([3, 4], ctx)
    for arrays, limit, message in [
        ([], 1, "at least one array"),
        ([x], -1, "max_norm of 0 or more"),
        ([x, x.astype("int32")], 1, "array 1 is int32"),
        ([x, x[1:]], 1, "arrays 0 and 1 share memory"),
        ([x, mx.nd.ones((1,)).broadcast_to((2,))], 1, "elements share memory"),
        ([x, None], 1, "each array"),
    ]:
        with pytest.raises(mx.Error, match=message):
            gluon.utils.clip_global_norm(arrays, limit)
    np.testing.assert_array_equal(values(x), [3, 4])


def test_the_schedules():
    def rates(schedule, count):
        return pytest.approx([schedule(n) for n in range(count)])

    assert rates(FactorScheduler(2, 0.5, 0.2, base_lr=1), 9) == [1, 1, 1, 0.5, 0.5, 0.25, 0.25, 0.2, 0.2]
    assert rates(MultiFactorScheduler([1, 3.0], 0.1), 5) == [0.01, 0.01, 1e-3, 1e-3, 1e-4]
    assert rates(PolyScheduler(4, 1, final_lr=0.2, warmup_steps=2), 6) == [0, 0.5, 1, 0.4, 0.2, 0.2]
    assert FactorScheduler(1, 0.1, base_lr=1)(6) == MultiFactorScheduler(range(1, 6), 0.1, 1)(6) == math.prod([0.1] * 5)
    assert FactorScheduler(1, 0.999, base_lr=1)(1001) == pytest.approx(0.999**1000, rel=1e-13)
    flat = {"warmup_steps": 2, "warmup_begin_lr": 0.1, "warmup_mode": "constant"}
    assert rates(CosineScheduler(5, 1, **flat), 7) == [0.1, 0.1, 1, 0.75, 0.25, 0, 0]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: FactorScheduler(0), "step of 1 or more"),
        (lambda: CosineScheduler(2.5), "a whole number as max_update, got 2.5"),
        (lambda: FactorScheduler(1, 2), "factor from 0 to 1"),
        (lambda: MultiFactorScheduler([2, 2]), "rising steps"),
        (lambda: CosineScheduler(5, warmup_steps=5), "above the 5 warm-up steps"),
        (lambda: PolyScheduler(5, warmup_begin_lr=1), "above the base_lr"),
        (lambda: LRScheduler(warmup_mode="cubic"), "warmup_mode.*one of 'linear', 'constant'"),
        (lambda: mx.optimizer.Adam(beta2=1), "beta2 to be 0 or more and below 1"),
        (lambda: mx.optimizer.SGD(learning_rate=math.nan), "learning_rate to be finite"),
        (lambda: mx.optimizer.RMSProp(gamma1=1), "gamma1 to be 0 or more and below 1"),
        (lambda: mx.optimizer.RMSProp(clip_weights=-1), "clip_weights to be"),
        (lambda: mx.optimizer.SGD(wd="none"), "wd cannot be 'none'"),
        (lambda: mx.optimizer.SGD(learning_rate="1"), "learning_rate cannot be '1'"),
        (lambda: mx.optimizer.SGD(clip_gradient="1"), "clip_gradient cannot be '1'"),
        (lambda: mx.optimizer.create("lion"), "lacks the optimizer 'lion': it has SGD, Adam, AdamW"),
        (lambda: mx.optimizer.SGD(begin_num_update=-1), "number of updates from 0"),
        (lambda: mx.optimizer.AdaDelta(rho=1), "rho to be 0 or more and below 1"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(mx.Error, match=message):
        make()


def test_the_optimizers_rate_replaces_the_base_rate_only_if_given(capfd):
    assert mx.optimizer.Adam(lr_scheduler=CosineScheduler(9, base_lr=0.3)).learning_rate == 0.3
    assert mx.optimizer.Adam(0.2, lr_scheduler=CosineScheduler(9)).learning_rate == 0.2
    assert capfd.readouterr().err == ""
    assert mx.optimizer.Adam(0.2, lr_scheduler=CosineScheduler(9, base_lr=0.3)).learning_rate == 0.2
    assert "replaces the schedule's base_lr of 0.3" in capfd.readouterr().err


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_an_optimizer_can_be_copied(clone):
    original = mx.optimizer.AdamW(0.5, beta1=0.7, lr_scheduler=FactorScheduler(1, 0.5), begin_num_update=2, wd=3)
    twin = clone(original)
    original.wd = 0
    assert (type(twin), twin.beta1, twin.learning_rate, twin.wd) == (mx.optimizer.AdamW, 0.7, 0.25, 3)


@pytest.mark.parametrize(
    ("name", "options"),
    [("sgd", {}), ("sgd", {"momentum": 0.9}), ("adam", {}), ("adamw", {}), ("rmsprop", {"epsilon": 0})]
    + [(name, {}) for name in ["nag", "adagrad", "adadelta", "adamax", "nadam", "signum"]],
)
def test_a_weight_of_minus_infinity_stays_one(ctx, name, options):
    (scores,) = make_parameters([(2,)], ctx)
    scores.set_data(mx.nd.array([-np.inf, 1]))
    give_gradients([scores], [[0, 0]])
    gluon.Trainer([scores], name, options).step(1)
    assert values(scores.data()).tolist() == [-np.inf, 1]


def test_a_schedule_follows_its_attributes():
    schedule = PolyScheduler(4, 1)
    schedule.power, schedule.max_update, schedule.warmup_steps = 1, 1e1, 2
    assert [schedule(update) for update in (1, 2, 6, 10)] == [0.5, 1, 0.5, 0]
    assert schedule.get_warmup_lr(1) == 0.5
