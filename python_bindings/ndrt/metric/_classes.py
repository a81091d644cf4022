"""Metrics of classification."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import error, nd
from .._core import NDArray
from ._base import Names, alias, register
from ._queued import QueuedMetric, real, settled
from ._values import is_micro


def _labels(metric: QueuedMetric, label: NDArray, shape: tuple[int, ...], pred: NDArray) -> NDArray:
    """A copy, as integers of that shape."""
    if label.size != math.prod(shape):
        raise error.ValueError(
            f"{metric.name}: predictions of shape {pred.shape} need {math.prod(shape)} labels, but the labels have "
            f"shape {label.shape}"
        )
    return label.astype("int64").reshape(shape) if label.size else nd.zeros(shape, label.context, "int64")


def _row_labels(metric: QueuedMetric, label: NDArray, pred: NDArray) -> NDArray:
    if pred.ndim != 2:
        raise error.ValueError(f"{metric.name}: expected predictions of shape (samples, classes), got {pred.shape}")
    return _labels(metric, label, pred.shape[:1], pred)


def _classes(metric: QueuedMetric, label: NDArray, pred: NDArray, axis: int) -> tuple[NDArray, NDArray]:
    """The true and the predicted ones. Predictions of the labels' shape are classes already."""
    chosen = pred.astype("int64") if pred.shape == label.shape else pred.argmax(axis=axis)
    return _labels(metric, label, chosen.shape, pred), chosen


@register
@alias("acc")
class Accuracy(QueuedMetric):
    """The share of the labels that have the highest score along `axis`."""

    def __init__(
        self, axis: int = 1, name: str = "accuracy", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names, axis=axis)
        self.axis = axis

    def _measure(self, label: NDArray, pred: NDArray) -> Sequence[Any]:
        return nd.equal(*_classes(self, label, pred, self.axis)).sum(), label.size


@register
@alias("top_k_accuracy", "top_k_acc")
class TopKAccuracy(QueuedMetric):
    """The share of the labels that are among the `top_k` highest scores of their rows."""

    def __init__(
        self, top_k: int = 1, name: str = "top_k_accuracy", output_names: Names = None, label_names: Names = None
    ) -> None:
        if top_k < 1:
            raise error.ValueError(f"TopKAccuracy: expected a top_k of 1 or more, got {top_k}")
        super().__init__(f"{name}_{top_k}", output_names, label_names, top_k=top_k)
        self.top_k = top_k

    def _measure(self, label: NDArray, pred: NDArray) -> Sequence[Any]:
        column = _row_labels(self, label, pred).expand_dims(1)
        return (nd.topk(pred, k=min(self.top_k, pred.shape[1])) == column).sum(), label.size

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"name": self.name.removesuffix(f"_{self.top_k}")}


@register
@alias("ce")
class CrossEntropy(QueuedMetric):
    """The mean of -log(p + eps), where p is the probability that a row gives its label."""

    def __init__(
        self, eps: float = 1e-12, name: str = "cross-entropy", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names, eps=eps)
        self.eps = eps

    def _measure(self, label: NDArray, pred: NDArray) -> Sequence[Any]:
        return [real(nd.pick(pred, _row_labels(self, label, pred), axis=1))]

    def _count(self, *measured: Any) -> None:
        self._add(-float(np.log(measured[0] + self.eps).sum()), measured[0].size)


@register
@alias("nll_loss")
class NegativeLogLikelihood(CrossEntropy):
    """`CrossEntropy` under another name."""

    def __init__(
        self, eps: float = 1e-12, name: str = "nll-loss", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(eps, name, output_names, label_names)


@register
class Perplexity(QueuedMetric):
    """The exponential of the mean cross entropy of probabilities along `axis`, without the `ignore_label`s."""

    def __init__(
        self,
        ignore_label: int | None,
        axis: int = -1,
        name: str = "perplexity",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        options = {} if axis == -1 else {"axis": axis}
        super().__init__(name, output_names, label_names, ignore_label=ignore_label, **options)
        self.ignore_label, self.axis = ignore_label, axis

    def _measure(self, label: NDArray, pred: NDArray) -> Sequence[Any]:
        shape = list(pred.shape)
        del shape[self.axis]
        label = _labels(self, label, tuple(shape), pred)
        if self.ignore_label is None:
            return real(nd.pick(pred, label, axis=self.axis)), ...
        counted = label != self.ignore_label
        return real(nd.pick(pred, label * counted, axis=self.axis)), counted

    def _count(self, *measured: Any) -> None:
        probabilities = measured[0][measured[1]]
        self._add(-float(np.log(np.maximum(probabilities, 1e-10)).sum()), probabilities.size)

    def _value(self, total: Any, count: Any) -> Any:
        return math.exp(super()._value(total, count))


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


class BinaryCounts:
    """How often class 1 was found, and missed."""

    def __init__(self) -> None:
        self.true_positives = self.false_positives = self.false_negatives = self.true_negatives = 0

    def add(self, is_positive: Any, is_found: Any) -> None:
        self.true_positives += int(np.sum(is_positive & is_found))
        self.false_positives += int(np.sum(~is_positive & is_found))
        self.false_negatives += int(np.sum(is_positive & ~is_found))
        self.true_negatives += int(np.sum(~is_positive & ~is_found))

    @property
    def total_examples(self) -> int:
        return self.true_positives + self.false_positives + self.false_negatives + self.true_negatives

    @property
    def precision(self) -> float:
        return _ratio(self.true_positives, self.true_positives + self.false_positives)

    @property
    def recall(self) -> float:
        return _ratio(self.true_positives, self.true_positives + self.false_negatives)

    @property
    def fscore(self) -> float:
        return _ratio(2 * self.precision * self.recall, self.precision + self.recall)

    def matthewscc(self) -> float:
        rights, wrongs = (self.true_positives, self.true_negatives), (self.false_positives, self.false_negatives)
        spread = math.sqrt(math.prod(right + wrong for right in rights for wrong in wrongs))
        return _ratio(math.prod(rights) - math.prod(wrongs), spread)


class _Binary(QueuedMetric):
    """A score of `metrics`, which has the counts of the latest update ("macro") or since a reset ("micro")."""

    metrics: BinaryCounts = settled("metrics")

    def __init__(self, name: str, output_names: Names, label_names: Names, average: str) -> None:
        self.average = average
        super().__init__(name, output_names, label_names, **({"average": average} if is_micro(average) else {}))

    def _score(self, counts: BinaryCounts) -> float:
        raise NotImplementedError

    def _measure(self, label: NDArray, pred: NDArray) -> Sequence[Any]:
        return _row_labels(self, label, pred), pred.argmax(axis=1)

    def _count_update(self, batch: list[Sequence[Any]]) -> None:
        if any(len(np.unique(label)) > 2 for label, _ in batch):
            raise error.ValueError(f"{self.name}: it is for two classes, but the labels have more")
        if not is_micro(self.average):
            self.metrics = BinaryCounts()
        for label, chosen in batch:
            for counts in (self.metrics, self._global):
                counts.add(label == 1, chosen == 1)
        if not is_micro(self.average):
            self._add(self._score(self.metrics), 1)
            return
        self.num_inst, self.global_num_inst = self.metrics.total_examples, self._global.total_examples
        self.sum_metric = self._score(self.metrics) * self.num_inst
        self.global_sum_metric = self._score(self._global) * self.global_num_inst

    def reset(self) -> None:
        super().reset()
        self.metrics, self._global = BinaryCounts(), BinaryCounts()

    def reset_local(self) -> None:
        super().reset_local()
        self.metrics = BinaryCounts()


@register
class F1(_Binary):
    """For class 1 of two: each update's, averaged ("macro"), or that of all samples together ("micro")."""

    def __init__(
        self, name: str = "f1", output_names: Names = None, label_names: Names = None, average: str = "macro"
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _score(self, counts: BinaryCounts) -> float:
        return counts.fscore


@register
class MCC(_Binary):
    """Matthews's correlation, for two classes. `average` is as for `F1`."""

    def __init__(
        self, name: str = "mcc", output_names: Names = None, label_names: Names = None, average: str = "macro"
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _score(self, counts: BinaryCounts) -> float:
        return counts.matthewscc()


class _ClassCounts:
    """How often each class was the label and how often it was chosen, and how often the two agreed."""

    def __init__(self) -> None:
        self.rows: Any = np.zeros((2, 0))
        self.hits = 0

    def add(self, label: Any, chosen: Any) -> None:
        classes = max(self.rows.shape[1], label.max(initial=0) + 1, chosen.max(initial=0) + 1)
        self.rows = np.pad(self.rows, [(0, 0), (0, classes - self.rows.shape[1])])
        self.rows += [np.bincount(values.ravel(), minlength=classes) for values in (label, chosen)]
        self.hits += int(np.sum(label == chosen))

    def correlation(self) -> float:
        (labels, chosen), count = self.rows, self.rows[0].sum()
        spread = math.sqrt((labels @ (count - labels)) * (chosen @ (count - chosen)))
        return float((self.hits * count - labels @ chosen) / spread) if spread else math.nan


@register
class PCC(QueuedMetric):
    """Matthews's correlation for any number of classes, of all samples together."""

    def __init__(self, name: str = "pcc", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)

    def _measure(self, label: NDArray, pred: NDArray) -> Sequence[Any]:
        return _classes(self, label, pred, 1)

    def _count(self, *measured: Any) -> None:
        if min(classes.min(initial=0) for classes in measured) < 0:
            raise error.ValueError(f"{self.name}: a class is negative")
        self._local.add(*measured)
        self._global.add(*measured)
        self.sum_metric, self.num_inst = self._local.correlation(), 1
        self.global_sum_metric, self.global_num_inst = self._global.correlation(), 1

    def reset(self) -> None:
        super().reset()
        self._local, self._global = _ClassCounts(), _ClassCounts()

    def reset_local(self) -> None:
        super().reset_local()
        self._local = _ClassCounts()
