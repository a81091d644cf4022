"""What tests/mxnet does not compare: odd inputs, errors, subclasses, and the queue of a GPU's batches."""

import copy
import json
import math

import numpy as np
import pytest

import ndrt as mx
from ndrt import metric, nd

NAMES = ["acc", "f1", "mcc", "pcc", "ce", "nll_loss", "loss"]


def batch(ctx, seed=0, dtype="float32"):
    random = np.random.default_rng(seed)
    return nd.array(random.integers(0, 2, 50), ctx), nd.array(random.dirichlet([1, 1], 50), ctx).astype(dtype)


def everything():
    return metric.create([*NAMES, metric.TopKAccuracy(1), metric.Perplexity(1), "mae", "mse", "rmse"])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_other_dtypes_labels_on_the_host_and_recording(ctx, dtype):
    label, pred = batch(ctx, dtype=dtype)
    found, expected = everything(), everything()
    assert all(math.isnan(value) for value in found.get()[1])
    expected.update([label.asnumpy()], [pred.astype("float32").asnumpy()])
    pred.attach_grad()
    with mx.autograd.record():
        found.update(label.astype("uint8").copyto(mx.cpu()), pred * 1)
    assert found.get()[1] == pytest.approx(expected.get()[1], rel=1e-6)
    assert {type(value) for value in found.get()[1]} == {float}


def test_more_batches_than_the_queue_holds_in_arrays_that_are_overwritten(ctx):
    found = metric.create(["acc", "ce", metric.F1(average="micro"), "pcc"])
    whole, (label, pred) = copy.deepcopy(found), batch(ctx)
    batches = [batch(ctx, seed) for seed in range(140)]
    for label[:], pred[:] in batches:
        found.update(label, pred)
    whole.update(*(nd.concatenate(arrays) for arrays in zip(*batches, strict=True)))
    assert copy.deepcopy(found).get()[1] == found.get()[1] == pytest.approx(whole.get()[1], rel=1e-6)
    assert (found.get_metric(0).num_inst, found.get_metric(2).metrics.total_examples) == (7000, 7000)


def test_an_update_does_not_wait_for_the_gpu(gpu):
    torch = pytest.importorskip("torch")
    label, pred = batch(mx.gpu())
    scores, pearson = everything(), metric.PearsonCorrelation()
    for is_held in (False, True):  # The first pass loads the kernels.
        torch.cuda._sleep(1_000_000_000 * is_held)
        scores.update(label, pred)
        pearson.update(pred, pred)
    assert not torch.cuda.default_stream().query()
    assert (scores.get_metric(0).num_inst, pearson.get()[1]) == (100, pytest.approx(1))


def test_pearson_of_all_batches_together_is_exact_far_from_0(ctx):
    x = np.random.default_rng(0).normal(size=(2, 30)) + 1e7
    scorer = metric.create("pearsonr", average="micro")
    for part in np.split(x, [3, 4], axis=1):
        scorer.update(*nd.array(part, ctx, "float64"))
    assert scorer.get()[1] == scorer.get_global()[1] == pytest.approx(np.corrcoef(x)[0, 1], rel=1e-7)
    scorer.reset_local()
    scorer.update(nd.array([1, 2], ctx), nd.array([5, 3], ctx))
    assert scorer.get()[1] == pytest.approx(-1)


def test_a_bad_batch_is_an_error_and_is_left_out(ctx):
    label, pred = batch(ctx)
    for name, labels, message in [
        ("acc", [label[:7]], r"shape \(50, 2\) need 50 labels, but the labels have shape \(7,\)"),
        ("acc", [label, label], "labels have length 2, but the predictions 1"),
        ("ce", [label + 5], "index [56]"),
        ("f1", [nd.arange(50, ctx=ctx)], "for two classes"),
        ("pcc", [-label], "a class is negative"),
    ]:
        scorer, clean = metric.create(name), metric.create(name)
        with pytest.raises(mx.Error, match=message):  # noqa: PT012 (a GPU's batch raises when it is read)
            scorer.update(labels, [pred])
            scorer.get()
        for each in (scorer, clean):
            each.update(label, pred)
        assert scorer.get() == clean.get()
    for make, message in [
        (lambda: metric.create("auc"), "no metric 'auc'.*acc"),
        (lambda: metric.F1(average="x"), "macro"),
    ]:
        with pytest.raises(ValueError, match=message):
            make()


def test_an_empty_batch_counts_for_nothing(ctx):
    label, pred = batch(ctx)
    scores = metric.create(["acc", "ce", "loss", "pcc", metric.Perplexity(None)])
    scores.update(label, pred)
    before = scores.get()
    scores.update(label[:0], pred[:0])
    assert scores.get() == before


def test_a_config_makes_the_same_metric(ctx):
    scores = everything()
    for more in [metric.F1(average="micro"), metric.Perplexity(None, 1), metric.Accuracy(-1, "last", ["a"], ["b"])]:
        scores.add(more)
    again = metric.create(json.dumps(scores.get_config()))
    assert again.get_config() == scores.get_config()
    assert [type(each) for each in again.metrics] == [type(each) for each in scores.metrics]
    assert (again.get()[0], again.metrics[-3].average, again.metrics[-2].axis) == (scores.get()[0], "micro", 1)


def test_update_dict_chooses_by_name(ctx):
    label, pred = batch(ctx)
    scores = metric.CompositeEvalMetric([metric.Accuracy(output_names=["b"]), "loss"], output_names=["b"])
    scores.update_dict({"label": label}, {"a": pred, "b": label})
    assert str(scores) == f"EvalMetric: {{'accuracy': 1.0, 'loss': {label.asnumpy().sum().item() / 50}}}"


def test_subclasses(ctx):
    @metric.register
    @metric.alias("both")
    class Sizes(metric.EvalMetric):
        def __init__(self):
            super().__init__("sizes")

        def reset(self):
            self.sum_metric = [0, 0]

        def update(self, labels, preds):
            self.sum_metric = [self.sum_metric[0] + labels[0].size, self.sum_metric[1] + preds[0].size]

        def get(self):
            return ["labels", "preds"], self.sum_metric

    class Doubled(metric.Accuracy):
        def update(self, labels, preds):
            super().update(labels, preds)
            self.num_inst += labels[0].size

    label, _ = batch(ctx)
    scores = metric.create(["both", Doubled()])
    scores.update([label], [label])
    assert scores.get_name_value() == [("labels", 50), ("preds", 50), ("accuracy", 0.5)]


def test_a_module_scores_all_samples_once(ctx, tmp_path):
    x = nd.array(np.random.default_rng(0).normal(size=(10, 3)), ctx)
    mx.Model.trace(lambda data: data * 2, data=x).save(tmp_path / "net-symbol.json", tmp_path / "net-0000.params")
    module = mx.mod.Module.load(tmp_path / "net", 0, context=ctx, label_names=None)
    module.bind([("data", (4, 3))], for_training=False)
    labels = nd.concatenate([x[:3].argmax(axis=1), x[3:].argmin(axis=1)])
    assert module.score(mx.io.NDArrayIter(x, labels, 4), "acc") == [("accuracy", 0.3)]
    module.forward(mx.io.DataBatch([x[:4]]))
    module.update_metric(scorer := metric.Accuracy(), [labels[:4]])
    assert scorer.get() == ("accuracy", 0.75)
