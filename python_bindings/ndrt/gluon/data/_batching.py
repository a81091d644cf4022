"""From samples to a batch."""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ... import _batch_random, _core, _numpy, error, nd
from ..._core import NDArray
from ._transport import Rows
from .dataset import ArrayDataset, SimpleDataset, _Subset
from .vision.datasets import _StoredImages

Batchify = Callable[[list[Any]], Any]


# From this size on, it pays to hand a worker's samples over one by one, and not to stack them first.
_LARGE_SAMPLE_BYTES = 1 << 16


def _to_ndarray(values: Any) -> NDArray:
    if values.dtype.kind not in "biuf":
        raise error.TypeError(f"cannot make an array of {values.flat[0]!r:.60}; give the DataLoader a batchify_fn")
    dense = np.ascontiguousarray(values, None if values.dtype.isnative else values.dtype.newbyteorder("="))
    if dense.nbytes < _LARGE_SAMPLE_BYTES:  # Copying so little is quicker than describing it.
        return _core.from_bytes(dense.tobytes(), dense.shape, _numpy._name_of(dense.dtype), _core.current_context())
    return _numpy.share(dense).as_in_context(_core.current_context())


def _as_rows(batch: NDArray) -> NDArray:
    """MXNet's arrays have an axis at least, so its batch of single elements is a column. Scripts broadcast with it."""
    return batch.expand_dims(1) if batch.ndim == 1 else batch


def _stack(samples: Sequence[Any]) -> NDArray:
    try:
        stacked = nd.stack(*samples) if isinstance(samples[0], NDArray) else np.array(samples)
    except ValueError as cause:
        raise error.ValueError(
            f"cannot stack the samples of a batch; give them one shape, or the DataLoader a batchify_fn: {cause}"
        ) from None
    return _as_rows(stacked) if isinstance(stacked, NDArray) else _to_ndarray(stacked)


def _is_large(sample: Any) -> bool:
    return type(sample) in (NDArray, np.ndarray) and sample.nbytes >= _LARGE_SAMPLE_BYTES


def _stack_on_arrival(samples: Sequence[Any]) -> NDArray | Rows:
    if all(map(_is_large, samples)) and len({(sample.shape, sample.dtype) for sample in samples}) == 1:
        return Rows([sample if type(sample) is NDArray else _to_ndarray(sample) for sample in samples])
    return _stack(samples)


def _batchify(stack: Callable[[Sequence[Any]], Any], samples: Sequence[Any]) -> Any:
    first = samples[0]
    if isinstance(first, tuple):
        return [_batchify(stack, column) for column in zip(*samples, strict=True)]
    if isinstance(first, dict):
        return {key: _batchify(stack, [sample[key] for sample in samples]) for key in first}
    return stack(samples)


def default_batchify_fn(data: Sequence[Any]) -> Any:
    """Stacks arrays or numbers, and keeps their dtype. Tuples give a list of batches, and dicts a dict of them."""
    return _batchify(_stack, data)


def _columns_of(dataset: Any) -> list[Any] | None:
    """The arrays whose rows are the samples, if that is all there is to a dataset."""
    getter = type(dataset).__getitem__
    if getter is ArrayDataset.__getitem__:
        columns = dataset._data
    elif getter is _StoredImages.__getitem__ and dataset._transform is None:
        columns = [dataset._data, dataset._label]
    else:
        columns = [dataset._data if getter is SimpleDataset.__getitem__ else dataset]
    are_arrays = all(type(x) is NDArray or (type(x) is np.ndarray and x.dtype.kind in "biuf") for x in columns)
    return list(columns) if are_arrays else None


class BatchMaker:
    """A batch depends on its seed and its indices alone."""

    def __init__(self, dataset: Any, batchify: Batchify) -> None:
        self._dataset, self._batchify, self._is_worker = dataset, batchify, False
        self._subsets: list[Sequence[int]] = []
        while isinstance(dataset, _Subset):
            self._subsets.append(dataset._indices)
            dataset = dataset._whole
        self._columns = _columns_of(dataset) if batchify is default_batchify_fn else None

    def enter_worker(self) -> None:
        """In a forked child, which has no draws of its own to keep, and whose batches go into a `Slot`."""
        self._is_worker = True
        if self._batchify is default_batchify_fn:
            self._batchify = functools.partial(_batchify, _stack_on_arrival)
        _batch_random.renew_numpy_generator()

    def __call__(self, seed: int, indices: Sequence[Any]) -> Any:
        if self._columns is not None and (rows := self._rows(indices)) is not None:
            batch = [self._gather(column, rows) for column in self._columns]
            return batch if len(batch) > 1 else batch[0]
        restore = None
        try:
            # From another thread, putting the global generators back would repeat the main thread's draws.
            if threading.current_thread() is threading.main_thread():
                restore = None if self._is_worker else _batch_random.save_globals()
                _batch_random.seed_globals(seed)
            with _batch_random.own_stream(seed):
                return self._batchify([self._dataset[index] for index in indices])
        finally:
            if restore is not None:
                restore()

    def _gather(self, column: Any, rows: Any) -> NDArray | Rows:
        if self._is_worker and _is_large(column[:1]):
            return _stack_on_arrival([column[row] for row in rows.tolist()])
        return _as_rows(column[_numpy.share(rows)]) if type(column) is NDArray else _to_ndarray(column[rows])

    def _rows(self, indices: Sequence[Any]) -> Any:
        if not set(map(type, indices)) <= {int, np.int64, np.int32} or len(indices) == 0:
            return None
        for subset in self._subsets:
            indices = [subset[index] for index in indices]
        rows = np.array(indices)
        return rows if rows.dtype.kind == "i" and rows.ndim == 1 else None
