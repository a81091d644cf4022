"""The iterator of `ndrt.io` that reads others ahead."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from . import error
from .io import DataBatch, DataDesc, DataIter

Renames = Sequence[Mapping[str, str]] | None


def _next_of(iterator: Any) -> Any:
    try:
        return iterator.next()
    except StopIteration:
        return None


class PrefetchingIter(DataIter):
    """Reads one or more iterators a batch ahead, on threads, and joins their batches.

    `rename_data` and `rename_label` have a dict for each iterator, from its names to new ones.
    """

    def __init__(self, iters: Any, rename_data: Renames = None, rename_label: Renames = None) -> None:
        self.iters = iters if isinstance(iters, list) else [iters]
        if not self.iters:
            raise error.ValueError("PrefetchingIter: expected one or more iterators")
        self.provide_data = self._describe("provide_data", rename_data)
        self.provide_label = self._describe("provide_label", rename_label)
        super().__init__(self.provide_data[0][1][0])
        self._read_ahead()

    def _describe(self, attribute: str, renames: Renames) -> list[Any]:
        groups = [getattr(iterator, attribute, None) or [] for iterator in self.iters]
        if renames is None:
            return [entry for group in groups for entry in group]
        return [
            DataDesc(names[entry[0]], entry[1], **getattr(entry, "__dict__", {}))
            for names, group in zip(renames, groups, strict=True)
            for entry in group
        ]

    def _read_ahead(self) -> None:
        threads = ThreadPoolExecutor(len(self.iters))
        self._pending = [threads.submit(_next_of, iterator) for iterator in self.iters]
        threads.shutdown(wait=False)  # Each ends with its batch, so none is left idle.

    def reset(self) -> None:
        wait(self._pending)
        for iterator in self.iters:
            iterator.reset()
        self._read_ahead()

    def next(self) -> DataBatch:
        batches = [future.result() for future in self._pending]
        if all(batch is None for batch in batches):
            raise StopIteration
        if any(batch is None or batch.pad != batches[0].pad for batch in batches):
            raise error.ValueError("PrefetchingIter: expected iterators of one length")
        data = [array for batch in batches for array in batch.data]
        label = [array for batch in batches for array in batch.label or []]
        first = batches[0]
        self._current = DataBatch(data, label, first.pad, first.index, None, self.provide_data, self.provide_label)
        self._read_ahead()
        return self._current
