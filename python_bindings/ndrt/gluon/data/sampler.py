"""The orders in which a dataset's indices are visited."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ... import _core, error

__all__ = ["BatchSampler", "FilterSampler", "RandomSampler", "Sampler", "SequentialSampler"]


class Sampler:
    """Derive from it, and define `__iter__` and `__len__`."""

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")

    def __len__(self) -> int:
        # `list` asks for the length, and passes over only a TypeError.
        raise error.TypeError(f"{type(self).__name__} does not define __len__")


class SequentialSampler(Sampler):
    def __init__(self, length: int, start: int = 0) -> None:
        self._indices = range(start, start + length)

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)


class RandomSampler(Sampler):
    """Each pass has a new order, which follows from `ndrt.random.seed` but neither uses nor changes its draws."""

    def __init__(self, length: int) -> None:
        self._length = length

    def __iter__(self) -> Iterator[int]:
        # NumPy promises that RandomState's methods give the same values in every release.
        order = np.random.RandomState(np.random.PCG64(_core.data.take_child_seed())).permutation(self._length)
        pieces = (order[start : start + 4096].tolist() for start in range(0, self._length, 4096))
        return itertools.chain.from_iterable(pieces)

    def __len__(self) -> int:
        return self._length


class FilterSampler(Sampler):
    """The indices of the samples for which `fn` is true. It reads them all at once."""

    def __init__(self, fn: Callable[[Any], object], dataset: Any) -> None:
        self._indices = [index for index in range(len(dataset)) if fn(dataset[index])]

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)


class BatchSampler(Sampler):
    """Lists of a sampler's indices. A short last one is kept, discarded, or rolls over to the next pass."""

    def __init__(self, sampler: Any, batch_size: int, last_batch: str = "keep") -> None:
        if not hasattr(batch_size, "__index__") or batch_size < 1:
            raise error.ValueError(f"expected a whole batch_size of 1 or more, got {batch_size!r}")
        if last_batch not in ("keep", "discard", "rollover"):
            raise error.ValueError(f"expected a last_batch of 'keep', 'discard' or 'rollover', got {last_batch!r}")
        self._sampler, self._batch_size, self._last_batch = sampler, int(batch_size), last_batch
        self._left_over: list[Any] = []

    def __iter__(self) -> Iterator[list[Any]]:
        indices, self._left_over = itertools.chain(self._left_over, self._sampler), []
        while len(batch := list(itertools.islice(indices, self._batch_size))) == self._batch_size:
            yield batch
        if self._last_batch == "rollover":
            self._left_over = batch
        elif batch and self._last_batch == "keep":
            yield batch

    def __len__(self) -> int:
        whole, rest = divmod(len(self._left_over) + len(self._sampler), self._batch_size)
        return whole + (rest > 0 and self._last_batch == "keep")
