"""Optimizers, their ops, and metrics."""

import numpy as np
import programs

ALL = "learning_rate=0.1, wd=0.3, clip_gradient=0.2, rescale_grad=2"
FUSED = ["NAG", "AdaGrad", "AdaDelta", "Adamax", "Nadam", "Signum", "Ftrl", "FTML", "LAMB"]
TUNED = [
    f"NAG(0.9, {ALL})",
    "AdaGrad(0.1, learning_rate=0.3, wd=0.1)",
    "AdaDelta(0.5, 0.01)",
    "Adamax(0.1, 0.5, 0.7, begin_num_update=3)",
    "Nadam(0.1, 0.8, 0.7, 0.1, 3, begin_num_update=2)",
    "Signum(0.03, 0.5, 0.7, wd=0.4)",
    "Signum(0.03, 0, wd=0.4)",
    "Ftrl(0.5, 0.3, 0.2, wd=0.1)",
    "FTML(0.5, 0.7, 0.1, learning_rate=0.1)",
    "LAMB(0.1, 0.5, 0.7, 0.1, 1.5, 1.6, wd=0.1)",
    "LAMB(0.1, bias_correction=False)",
    "Nadam(0.2, lr_scheduler=lr_scheduler.FactorScheduler(2, 0.5))",
    f"DCASGD(lamda=3, {ALL})",
    f"LBSGD(0.5, {ALL})",
    "LBSGD(warmup_strategy='lars', learning_rate=0.1, wd=0.1)",
]
OPTIMIZERS = [f"optimizer.{call}" for call in [*(f"{name}({given})" for name in FUSED for given in ["", ALL]), *TUNED]]

NAMES = "param_idx2name={0: 'a_weight', 1: 'a_bias'}, wd=0.3, learning_rate=0.1"
UPDATERS = [
    *(f"optimizer.create('{name}', {NAMES})" for name in ["sgd", "adam", "rmsprop", *FUSED]),
    f"optimizer.SGD(0.5, {NAMES}, lr_scheduler=lr_scheduler.FactorScheduler(2, 0.5, base_lr=0.1))",
    f"optimizer.RMSProp(centered=True, {NAMES})",
    *(f"optimizer.LBSGD(0.5, False, '{how}', 2, 2, 3, {NAMES})" for how in ["linear", "power2", "sqrt"]),
]

# w is the weight, g its gradient, and a, b and c are states, of which a is the largest and all are positive.
OPS = [
    f"nd.{name}_update(w, g{states}, lr=0.1{options})"
    for name, states, own in [
        ("sgd", "", "lazy_update=False, clip_gradient=0.4"),
        ("sgd_mom", ", a", "momentum=0.9, clip_gradient=0.4"),
        ("nag_mom", ", a", "momentum=0.9, clip_gradient=0.4"),
        ("signsgd", "", "clip_gradient=0.4"),
        ("signum", ", b", "momentum=0.5, wd_lh=0.2, clip_gradient=0.4"),
        ("adam", ", b, a", "beta1=0.5, beta2=0.7, epsilon=0.1, clip_gradient=0.4"),
        ("rmsprop", ", a", "gamma1=0.5, epsilon=0.1, clip_gradient=0.4, clip_weights=0.6"),
        ("rmspropalex", ", a, b, c", "gamma1=0.5, gamma2=0.7, epsilon=0.1, clip_gradient=0.4, clip_weights=0.6"),
        ("ftrl", ", b, a", "lamda1=0.5, beta=0.2, clip_gradient=0.4"),
        ("ftml", ", a, b, c, t=3", "beta1=0.5, beta2=0.7, epsilon=0.1, clip_grad=0.4"),
    ]
    for options in ["", f", wd=0.3, rescale_grad=2, {own}, out=w"]
]

# A metric, and the names of its labels and its predictions.
METRICS = [
    "metric.Accuracy(), classes, scores",
    "metric.create('acc'), classes, guesses",
    "metric.Accuracy(axis=0), classes.reshape((3, 4)), scores.T",
    "metric.TopKAccuracy(3), classes, scores",
    *(f"metric.{name}(average='{how}'), bits, scores[:, :2]" for name in ["F1", "MCC"] for how in ["macro", "micro"]),
    "metric.PCC(), classes, scores",
    "metric.PCC(), classes, guesses",
    *(
        f"metric.{name}(), {pair}"
        for name in ["MAE", "MSE", "RMSE"]
        for pair in ["values, scores", "bits, scores[:, :1]"]
    ),
    "metric.CrossEntropy(), classes, scores",
    "metric.NegativeLogLikelihood(0.1), classes, scores",
    "metric.Perplexity(None), classes, scores",
    "metric.Perplexity(2), classes.reshape((3, 4)), scores",
    "metric.Perplexity(-1), classes - 1, scores",
    "metric.PearsonCorrelation(), values, scores",
    "metric.Loss(), bits, scores",
    "metric.create(['acc', 'ce', metric.TopKAccuracy(2)]), classes, scores",
    "metric.np(lambda label, pred: np.abs(label - pred).max()), values, scores",
    "metric.CustomMetric(lambda label, pred: ((label * pred).sum(), label.size)), values, scores",
]


def run_updater(mx, source):
    rule = eval(source, programs.names_of(mx))
    rule.set_lr_mult({"a_bias": 2})
    updater = mx.optimizer.get_updater(rule)
    weights = [programs.draw(mx, (4,), 0), programs.draw(mx, (2,), 1)]
    for step in range(6):
        for index, weight in enumerate(weights):
            updater(index, programs.draw(mx, weight.shape, 2 + step), weight)
    state = None if "LBSGD" in source else updater.states[0]
    states = [] if state is None else state if isinstance(state, tuple) else [state]
    return [*weights, *states, np.array(rule.num_update)]


def run_update_op(mx, source):
    arrays = {name: programs.draw(mx, (5,), seed, -1 if name in "wg" else 0.1) for seed, name in enumerate("wgabc")}
    arrays["a"] += 1
    result = eval(source, {"nd": mx.nd, **arrays})
    return [result, *(array for name, array in arrays.items() if name == "w" or f", {name}," in source)]


def draw_batch(mx, source, seed):
    random = np.random.RandomState(seed)
    scores = random.dirichlet(np.ones(5), 12)
    drawn = {"scores": scores, "values": scores + random.normal(size=(12, 5)), "bits": random.randint(0, 2, 12)}
    drawn |= {name: random.randint(0, 5, 12) for name in ["classes", "guesses"]}
    return eval(source, {"metric": mx.metric, "np": np, **{name: mx.nd.array(x) for name, x in drawn.items()}})


def run_metric(mx, source):
    """Its values after each of several updates, with a local reset between them."""
    metric, found = draw_batch(mx, source, 0)[0], []
    for step in range(4):
        if step == 2:
            metric.reset_local()
        _, labels, preds = zip(*(draw_batch(mx, source, 2 * step + k) for k in range(1 + step % 2)), strict=True)
        metric.update(list(labels), list(preds))
        found += [value for _, value in metric.get_name_value() + metric.get_global_name_value()]
    return [np.array(found), np.array([sum(str(metric.get()[0]).encode())])]


FAMILIES = {
    "more optimizers": (programs.run_optimizer, OPTIMIZERS),
    "updaters": (run_updater, UPDATERS),
    "update ops": (run_update_op, OPS),
    "metrics": (run_metric, METRICS),
}
