"""DataLoader."""

import copy
import functools
import itertools
from collections.abc import Generator, Iterable, Iterator
from typing import Any

from ... import _core, error
from ..._core import Context, NDArray
from ._batching import Batchify, BatchMaker, default_batchify_fn
from ._transport import Allocate
from ._workers import Processes, Threads
from .sampler import BatchSampler, RandomSampler, SequentialSampler

__all__ = ["DataLoader", "default_batchify_fn", "default_mp_batchify_fn"]

default_mp_batchify_fn = default_batchify_fn


def _copied(allocate: Allocate | None, batch: Any) -> Any:
    """With its arrays on the CPU moved to the memory that `allocate` gives, if there is one."""
    if allocate is None:
        return batch
    if isinstance(batch, NDArray):
        return batch if batch.context.device_type == "gpu" else batch.copyto(allocate(batch.shape, batch._dtype_name))
    if isinstance(batch, dict):
        batch = copy.copy(batch)
        batch.update({key: _copied(allocate, part) for key, part in batch.items()})
    elif isinstance(batch, list | tuple):
        return getattr(batch, "_make", type(batch))([_copied(allocate, part) for part in batch])
    return batch


class _Pass(Iterator[Any]):
    """The workers start at the first batch, and end at the last, at an error, or when this is dropped."""

    def __init__(self, loader: "DataLoader") -> None:
        self._loader, self._batches = loader, loader._batches()

    def __next__(self) -> Any:
        return next(self._batches)

    next = __next__

    def __len__(self) -> int:
        return len(self._loader)

    def shutdown(self) -> None:
        self._batches.close()


class DataLoader:
    """Batches of a dataset's samples. After `ndrt.random.seed` they are the same, whatever the number of workers.

    Give a `batch_size`, with `shuffle` or a `sampler` and a `last_batch`; or else a `batch_sampler`. `batchify_fn`
    makes a batch of a list of samples. `num_workers` processes, or threads with `thread_pool`, keep `prefetch` batches
    ready, by default two each, and have `timeout` seconds for one. `pin_memory` speeds up copies to a GPU.
    `auto_reload` changes nothing.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = None,
        shuffle: bool = False,
        sampler: Iterable[Any] | None = None,
        last_batch: str | None = None,
        batch_sampler: Any = None,
        batchify_fn: Batchify | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        prefetch: int | None = None,
        thread_pool: bool = False,
        timeout: float = 120,
        auto_reload: bool = False,
    ) -> None:
        if not timeout > 0:
            raise error.ValueError(f"DataLoader: expected a positive timeout, got {timeout}")
        if batch_sampler is not None:
            if shuffle or any(option is not None for option in (batch_size, sampler, last_batch)):
                raise error.ValueError("DataLoader: a batch_sampler excludes batch_size, shuffle, sampler, last_batch")
        elif batch_size is None:
            raise error.ValueError("DataLoader: expected a batch_size or a batch_sampler")
        elif shuffle and sampler is not None:
            raise error.ValueError("DataLoader: expected shuffle or a sampler, not both")
        else:
            if sampler is None:
                sampler = RandomSampler(len(dataset)) if shuffle else SequentialSampler(len(dataset))
            batch_sampler = BatchSampler(sampler, batch_size, last_batch or "keep")
        self._dataset, self._batch_sampler = dataset, batch_sampler
        self._batchify_fn = default_batchify_fn if batchify_fn is None else batchify_fn
        self._num_workers, self._thread_pool, self._timeout = max(int(num_workers), 0), thread_pool, timeout
        self._prefetch = 2 * self._num_workers if prefetch is None else max(int(prefetch), 0)
        self._pins_for = Context("gpu", pin_device_id) if pin_memory and _core.num_gpus() > 0 else None

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def _pinned(self, shape: tuple[int, ...], dtype: str) -> NDArray:
        assert self._pins_for is not None
        return _core.data.empty_pinned(shape, dtype, self._pins_for)

    def __iter__(self) -> _Pass:
        return _Pass(self)

    def _batches(self) -> Generator[Any, None, None]:
        make = BatchMaker(self._dataset, self._batchify_fn, _core.data.take_child_seed())
        allocate = None if self._pins_for is None else self._pinned
        tasks = enumerate(map(list, self._batch_sampler))
        if self._num_workers == 0:
            for number, indices in tasks:
                yield _copied(allocate, make(number, indices))
            return
        workers: Threads | Processes
        if self._thread_pool:
            workers = Threads(make, self._num_workers, functools.partial(_copied, allocate))
        else:
            workers = Processes(make, self._num_workers, self._prefetch + 1, allocate)
        try:
            pending = 0
            while True:
                for number, indices in itertools.islice(tasks, self._prefetch + 1 - pending):
                    workers.submit(number, indices)
                    pending += 1
                if pending == 0:
                    return
                pending -= 1
                yield workers.take(self._timeout)
        finally:
            workers.close()
