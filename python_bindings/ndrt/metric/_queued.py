"""The base of the built-in metrics, whose `update` does not wait for the GPU."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import nd
from .._core import NDArray
from ._base import EvalMetric, Names, check_label_shapes

MOST_QUEUED = 128


def settled(name: str) -> Any:
    """An attribute that the queued batches count towards. It is in the object's dict under the same name."""

    def get(self: QueuedMetric) -> Any:
        self._settle()
        return vars(self)[name]

    def put(self: QueuedMetric, value: Any) -> None:
        self._settle()
        vars(self)[name] = value

    return property(get, put)


def to_array(values: Any) -> NDArray:
    """Without history, so that nothing is recorded."""
    return values.detach() if isinstance(values, NDArray) else nd.array(values, dtype=np.asarray(values).dtype)


def real(array: NDArray) -> NDArray:
    return array if array.dtype in (np.float32, np.float64) else array.astype("float32")


class QueuedMetric(EvalMetric):
    """`_measure` reduces a batch on its device, and `_count` adds the few values that are left, on the host.

    Between the two, a GPU's batch waits in a queue until a sum is read or the queue is full.
    """

    sum_metric = settled("sum_metric")
    num_inst = settled("num_inst")
    global_sum_metric = settled("global_sum_metric")
    global_num_inst = settled("global_num_inst")

    _queue: tuple[list[Sequence[Any]], ...] = ()

    def __init__(self, name: str, output_names: Names, label_names: Names, **kwargs: Any) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True, **kwargs)

    def _measure(self, label: NDArray, pred: NDArray) -> Sequence[Any]:
        """Numbers and new arrays. The caller may overwrite its own before they are read."""
        raise NotImplementedError

    def _count(self, *measured: Any) -> None:
        """It gets the arrays as NumPy's. By default they are a sum and a count."""
        total, count = measured
        self._add(float(total), count)

    def _count_update(self, batch: list[Sequence[Any]]) -> None:
        for measured in batch:
            self._count(*measured)

    def update(self, labels: Any, preds: Any) -> None:
        labels, preds = check_label_shapes(labels, preds, wrap=True)
        pairs = zip(map(to_array, labels), map(to_array, preds), strict=True)
        self._enqueue([self._measure(label.as_in_context(pred.context), pred) for label, pred in pairs])

    def _enqueue(self, batch: list[Sequence[Any]]) -> None:
        self._queue += (batch,)
        arrays = (entry for measured in batch for entry in measured if isinstance(entry, NDArray))
        if len(self._queue) >= MOST_QUEUED or not any(array.context.device_type == "gpu" for array in arrays):
            self._settle()

    def _settle(self) -> None:
        """A batch that raises, as for a bad label, is left out."""
        waiting, self._queue = self._queue, ()
        try:
            while waiting:
                batch, waiting = waiting[0], waiting[1:]
                self._count_update([[x.asnumpy() if isinstance(x, NDArray) else x for x in entry] for entry in batch])
        finally:
            self._queue = waiting

    def reset(self) -> None:
        self._queue = ()
        super().reset()

    def __getstate__(self) -> dict[str, Any]:
        self._settle()
        return vars(self)
