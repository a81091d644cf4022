"""Samples by index."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ... import error, recordio
from ..._core import NDArray
from ..._text_files import PathLike
from .sampler import FilterSampler, Sampler

__all__ = ["ArrayDataset", "Dataset", "RecordFileDataset", "SimpleDataset"]


class Dataset:
    """Derive from it, and define `__getitem__` and `__len__`."""

    def __getitem__(self, idx: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__")

    def __iter__(self) -> Iterator[Any]:
        # Python's own iteration would take a transform's IndexError for the end.
        return (self[index] for index in range(len(self)))

    def filter(self, fn: Callable[[Any], object]) -> Dataset:
        """The samples for which `fn` is true."""
        return self.sample(FilterSampler(fn, self))

    def shard(self, num_shards: int, index: int) -> Dataset:
        """One of so many consecutive parts. The first ones may be longer by one."""
        if not 0 <= index < num_shards:
            raise error.ValueError(f"shard: expected an index from 0 to num_shards - 1, got {index} of {num_shards}")
        length, longer = divmod(len(self), num_shards)
        return _Subset(self, range(*(part * length + min(part, longer) for part in (index, index + 1))))

    def take(self, count: int | None) -> Dataset:
        """The first `count` samples, or all that there are."""
        if count is not None and count < 0:
            raise error.ValueError(f"take: expected a count of 0 or more, got {count}")
        return _Subset(self, range(len(self))[:count])

    def sample(self, sampler: Sampler) -> Dataset:
        """The samples of one pass of `sampler`."""
        if not isinstance(sampler, Sampler):
            raise error.TypeError(f"sample: expected a Sampler, got {type(sampler).__name__}")
        return _Subset(self, list(iter(sampler)))

    def transform(self, fn: Callable[..., Any], lazy: bool = True) -> Dataset:
        """What `fn` makes of each sample, whose entries are its arguments. Without `lazy`, it runs once, and now."""
        transformed = _Transformed(self, fn)
        return transformed if lazy else SimpleDataset(list(transformed))

    def transform_first(self, fn: Callable[[Any], Any], lazy: bool = True) -> Dataset:
        """The same for the first entry of each sample, so that labels stay as they are."""
        return self.transform(functools.partial(_apply_to_first, fn), lazy)


def _apply_to_first(fn: Callable[[Any], Any], first: Any, *rest: Any) -> Any:
    return (fn(first), *rest) if rest else fn(first)


class SimpleDataset(Dataset):
    """The entries of a list, or of anything that has a length and subscripts."""

    def __init__(self, data: Any) -> None:
        self._data = data

    def __getitem__(self, idx: Any) -> Any:
        return self._data[idx]

    def __len__(self) -> int:
        return len(self._data)


class _Transformed(SimpleDataset):
    def __init__(self, data: Dataset, fn: Callable[..., Any]) -> None:
        super().__init__(data)
        self._fn = fn

    def __getitem__(self, idx: Any) -> Any:
        sample = self._data[idx]
        return self._fn(*sample) if isinstance(sample, tuple) else self._fn(sample)


class _Subset(Dataset):
    def __init__(self, whole: Dataset, indices: Sequence[int]) -> None:
        self._whole, self._indices = whole, indices

    def __getitem__(self, idx: Any) -> Any:
        return _Subset(self._whole, self._indices[idx]) if isinstance(idx, slice) else self._whole[self._indices[idx]]

    def __len__(self) -> int:
        return len(self._indices)


class ArrayDataset(Dataset):
    """Sample i is the tuple of each argument's entry i, or that entry alone if there is one argument."""

    def __init__(self, *args: Any) -> None:
        lengths = [len(column) for column in args]
        if len(set(lengths)) != 1:
            raise error.ValueError(f"ArrayDataset: expected one or more arrays of one length, got lengths {lengths}")
        # As in MXNet, the entries of a vector are plain numbers.
        self._data = [
            column.asnumpy() if isinstance(column, NDArray) and column.ndim == 1 else column for column in args
        ]

    def __getitem__(self, idx: Any) -> Any:
        return self._data[0][idx] if len(self._data) == 1 else tuple([column[idx] for column in self._data])

    def __len__(self) -> int:
        return len(self._data[0])


class RecordFileDataset(Dataset):
    """The bytes of each record of NAME.rec, in the order of NAME.idx."""

    def __init__(self, filename: PathLike) -> None:
        self.filename, self.idx_file = filename, str(Path(filename).with_suffix(".idx"))
        self._record = recordio.MXIndexedRecordIO(self.idx_file, filename, "r")

    def __getitem__(self, idx: Any) -> Any:
        return self._record.read_idx(self._record.keys[idx])

    def __len__(self) -> int:
        return len(self._record.keys)
