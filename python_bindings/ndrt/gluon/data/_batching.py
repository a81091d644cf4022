"""From samples to a batch."""

import contextlib
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ... import _batch_random, _core, error, nd
from ..._core import NDArray
from .dataset import ArrayDataset, SimpleDataset, _Subset
from .vision.datasets import _StoredImages

Batchify = Callable[[list[Any]], Any]


def _to_ndarray(values: Any) -> NDArray:
    if values.dtype.kind not in "biuf":
        raise error.TypeError(f"cannot make an array of {values.flat[0]!r:.60}; give the DataLoader a batchify_fn")
    dense = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    return nd.from_numpy(dense).as_in_context(_core.current_context())


def default_batchify_fn(data: Sequence[Any]) -> Any:
    """Stacks arrays or numbers, and keeps their dtype. Tuples give a list of batches, and dicts a dict of them."""
    first = data[0]
    if isinstance(first, tuple):
        return [default_batchify_fn(column) for column in zip(*data, strict=True)]
    if isinstance(first, dict):
        return {key: default_batchify_fn([sample[key] for sample in data]) for key in first}
    try:
        stacked = nd.stack(*data) if isinstance(first, NDArray) else np.array(data)
    except ValueError as cause:
        raise error.ValueError(
            f"cannot stack the samples of a batch; give them one shape, or the DataLoader a batchify_fn: {cause}"
        ) from None
    return stacked if isinstance(stacked, NDArray) else _to_ndarray(stacked)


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
    """Makes the batches of one pass. A batch depends on its number and its indices alone."""

    def __init__(self, dataset: Any, batchify: Batchify, seed: int) -> None:
        self._dataset, self._batchify, self._seed, self._caller = dataset, batchify, seed, os.getpid()
        self._subsets: list[Sequence[int]] = []
        while isinstance(dataset, _Subset):
            self._subsets.append(dataset._indices)
            dataset = dataset._whole
        self._columns = _columns_of(dataset) if batchify is default_batchify_fn else None

    def __call__(self, number: int, indices: Sequence[Any]) -> Any:
        if self._columns is not None and (rows := self._rows(indices)) is not None:
            batch = [x[nd.from_numpy(rows)] if type(x) is NDArray else _to_ndarray(x[rows]) for x in self._columns]
            return batch if len(batch) > 1 else batch[0]
        seed = (self._seed + number) % 2**64
        with _batch_random.own_stream(seed):
            # From another thread, putting the global generators back would repeat the main thread's draws.
            if threading.current_thread() is not threading.main_thread():
                return self._load(indices)
            # A worker has no draws of its own to go back to.
            with _batch_random.globals_restored() if os.getpid() == self._caller else contextlib.nullcontext():
                _batch_random.seed_globals(seed)
                return self._load(indices)

    def _rows(self, indices: Sequence[Any]) -> Any:
        if not set(map(type, indices)) <= {int, np.int64, np.int32} or len(indices) == 0:
            return None
        for subset in self._subsets:
            indices = [subset[index] for index in indices]
        rows = np.array(indices)
        return rows if rows.dtype.kind == "i" and rows.ndim == 1 else None

    def _load(self, indices: Sequence[Any]) -> Any:
        return self._batchify([self._dataset[index] for index in indices])
