"""DataLoader."""

import copy
import functools
import itertools
from collections.abc import Generator, Iterable, Iterator
from typing import Any

from ... import _core, error
from ..._core import Context, NDArray
from ._batching import Batchify, BatchMaker, default_batchify_fn
from ._reuse import IdleWorkers, Snapshot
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


def _pinned(device_id: int, shape: tuple[int, ...], dtype: str) -> NDArray:
    """On `cpu_pinned(device_id)`, in ordinary memory if there is no such GPU."""
    if device_id >= _core.num_gpus():
        return _core.empty(shape, Context("cpu", device_id), dtype)
    return _core.data.empty_pinned(shape, dtype, Context("gpu", device_id))


class _Pass(Iterator[Any]):
    """It starts at the first batch. An error ends its workers, and so does dropping it with batches under way."""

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
    `auto_reload` changes nothing. Processes are kept for the next pass, with their copy of the dataset: they do not see
    later writes into its arrays, or to globals.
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
        pins = pin_memory and (pin_device_id != 0 or _core.num_gpus() > 0)
        self._allocate = functools.partial(_pinned, pin_device_id) if pins else None
        self._idle = IdleWorkers()

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> _Pass:
        return _Pass(self)

    def _batches(self) -> Generator[Any, None, None]:
        make, first_seed = BatchMaker(self._dataset, self._batchify_fn), _core.data.take_child_seed()
        tasks = (((first_seed + number) % 2**64, list(indices)) for number, indices in enumerate(self._batch_sampler))
        if self._num_workers == 0:
            for seed, indices in tasks:
                yield _copied(self._allocate, make(seed, indices))
            return
        # A sampler may change the dataset as its pass begins.
        upcoming = list(itertools.islice(tasks, self._prefetch + 1))
        workers: Threads | Processes
        if self._thread_pool:
            workers = Threads(make, self._num_workers, functools.partial(_copied, self._allocate))
        else:
            now = Snapshot(self._dataset, self._batchify_fn)
            workers = self._idle.take(now) or Processes(make, self._num_workers, self._prefetch + 1, self._allocate)
        pending, is_idle = 0, False
        try:
            while upcoming or pending > 0:
                is_idle = False
                for seed, indices in upcoming:
                    workers.submit(seed, indices)
                pending += len(upcoming) - 1
                # In a list, so that this frame does not keep the batch alive.
                taken = [workers.take(self._timeout)]
                is_idle = pending == 0
                yield taken.pop()
                upcoming = list(itertools.islice(tasks, 1))
        finally:
            if is_idle and isinstance(workers, Processes):
                self._idle.keep(workers, now)
            else:
                workers.close()
