"""Metrics of real values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import error, nd
from .._core import NDArray
from ._base import Names, alias, as_list, check_label_shapes, register
from ._queued import QueuedMetric, real, to_array


def _gaps(label: NDArray, pred: NDArray) -> NDArray:
    """A vector counts as a column."""
    label, pred = (real(x.expand_dims(1) if x.ndim == 1 else x) for x in (label, pred))
    return label - pred


def is_micro(average: str) -> bool:
    if average not in ("macro", "micro"):
        raise error.ValueError(f"metric: expected 'macro' or 'micro' as average, got {average!r}")
    return average == "micro"


@register
class MAE(QueuedMetric):
    """The mean absolute error of each batch, averaged over the batches."""

    def __init__(self, name: str = "mae", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)

    def _measure(self, label: NDArray, pred: NDArray) -> Sequence[Any]:
        return _gaps(label, pred).abs().mean(), 1


@register
class MSE(QueuedMetric):
    """The mean squared error of each batch, averaged over the batches."""

    def __init__(self, name: str = "mse", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)

    def _measure(self, label: NDArray, pred: NDArray) -> Sequence[Any]:
        return _gaps(label, pred).square().mean(), 1


@register
class RMSE(QueuedMetric):
    """The root of each batch's mean squared error, averaged over the batches."""

    def __init__(self, name: str = "rmse", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)

    def _measure(self, label: NDArray, pred: NDArray) -> Sequence[Any]:
        return _gaps(label, pred).square().mean().sqrt(), 1


@register
class Loss(QueuedMetric):
    """The mean of all the elements of `preds`. It ignores the labels."""

    def __init__(self, name: str = "loss", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)

    def update(self, _: Any, preds: Any) -> None:
        self._enqueue([(real(pred).sum(), pred.size) for pred in map(to_array, as_list(preds))])


class _Moments:
    """Of pairs of values: their count, their two means, and the 2 x 2 sums of products about those."""

    def __init__(self, count: int = 0, means: Any = 0.0, products: Any = 0.0) -> None:
        self.count, self.means, self.products = count, means, products

    def __add__(self, other: _Moments) -> _Moments:
        count, gap = self.count + other.count, other.means - self.means
        between = np.outer(gap, gap) * (self.count * other.count / count)
        return _Moments(count, self.means + gap * (other.count / count), self.products + other.products + between)

    def correlation(self) -> float:
        spread = math.sqrt(self.products[0, 0] * self.products[1, 1])
        return float(self.products[0, 1] / spread) if spread else math.nan


@register
@alias("pearsonr")
class PearsonCorrelation(QueuedMetric):
    """Of all the elements: each batch's, averaged ("macro"), or that of all batches together ("micro")."""

    _local: _Moments
    _global: _Moments

    def __init__(
        self, name: str = "pearsonr", output_names: Names = None, label_names: Names = None, average: str = "macro"
    ) -> None:
        self.average = average
        super().__init__(name, output_names, label_names, **({"average": average} if is_micro(average) else {}))

    def _measure(self, label: NDArray, pred: NDArray) -> Sequence[Any]:
        check_label_shapes(label, pred, shape=True)
        if pred.size == 0:
            raise error.ValueError(f"{self.name}: the batch is empty")
        both = nd.stack(*(x.astype("float64").reshape(-1) for x in (label, pred)))
        means = both.mean(axis=1, keepdims=True)
        gaps = both - means
        return pred.size, means.reshape(-1), nd.dot(gaps, gaps, transpose_b=True)

    def _count(self, *measured: Any) -> None:
        moments = _Moments(*measured)
        self._add(moments.correlation(), 1)
        if is_micro(self.average):
            self._local, self._global = self._local + moments, self._global + moments
            self.sum_metric = self._local.correlation() * self.num_inst
            self.global_sum_metric = self._global.correlation() * self.global_num_inst

    def reset(self) -> None:
        super().reset()
        self._local, self._global = _Moments(), _Moments()

    def reset_local(self) -> None:
        super().reset_local()
        self._local = _Moments()
