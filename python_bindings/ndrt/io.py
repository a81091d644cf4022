"""Batches for a `Module`, and an iterator over arrays."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _lacks, error, nd
from ._core import Context, NDArray
from ._dtypes import DTypeLike, name_of, type_named

__all__ = ["DataBatch", "DataDesc", "DataIter", "NDArrayIter"]


class _NameAndShape(NamedTuple):
    name: str
    shape: tuple[int, ...]


class DataDesc(_NameAndShape):
    """It unpacks as a name and a shape, and also has a dtype and a layout."""

    dtype: type
    layout: str

    def __new__(cls, name: str, shape: Sequence[int], dtype: DTypeLike = "float32", layout: str = "NCHW") -> DataDesc:
        self = super().__new__(cls, name, tuple(shape))
        self.dtype, self.layout = type_named(name_of(dtype)), layout
        return self

    def __repr__(self) -> str:
        return f"DataDesc[{self.name},{self.shape},{self.dtype},{self.layout}]"


@dataclasses.dataclass(eq=False)
class DataBatch:
    """`data` and `label` are lists of arrays. The last `pad` samples only fill the batch."""

    data: Any
    label: Any = None
    pad: int | None = None
    index: Any = None
    bucket_key: Any = None
    provide_data: Any = None
    provide_label: Any = None


class DataIter:
    """Derive from it, and define `next`, `reset` and `provide_data`."""

    def __init__(self, batch_size: int = 0) -> None:
        self.batch_size = batch_size

    def __iter__(self) -> DataIter:
        return self

    def __next__(self) -> DataBatch:
        return self.next()

    def next(self) -> DataBatch:
        raise NotImplementedError(f"{type(self).__name__} must define next")

    def reset(self) -> None:
        """Goes back to the first batch."""


def _named(arrays: Any, default: str) -> list[tuple[str, NDArray]]:
    """MXNet's names, in its order."""
    if not isinstance(arrays, Mapping):
        arrays = [] if arrays is None else arrays if isinstance(arrays, list) else [arrays]
        arrays = {default if len(arrays) == 1 else f"_{i}_{default}": array for i, array in enumerate(arrays)}
    return [
        (name, array if isinstance(array, NDArray) else nd.array(array, Context("cpu")))
        for name, array in sorted(arrays.items())
    ]


class NDArrayIter(DataIter):
    """Batches of an array, or of a list or dict of them. A short last one is padded from the start, or discarded."""

    def __init__(
        self,
        data: Any,
        label: Any = None,
        batch_size: int = 1,
        shuffle: bool = False,
        last_batch_handle: str = "pad",
        data_name: str = "data",
        label_name: str = "softmax_label",
    ) -> None:
        super().__init__(batch_size)
        self.data, self.label = _named(data, data_name), _named(label, label_name)
        lengths = {name: len(array) for name, array in self.data + self.label}
        if not self.data or len(set(lengths.values())) != 1:
            raise error.ValueError(f"NDArrayIter: expected data and labels of one length, got {lengths}")
        if batch_size < 1:
            raise error.ValueError(f"NDArrayIter: expected a batch_size of 1 or more, got {batch_size}")
        if last_batch_handle not in ("pad", "discard"):
            raise error.ValueError(
                f"NDArrayIter: ndrt's last_batch_handle is pad or discard, not {last_batch_handle!r}"
            )
        self.num_data, self.shuffle, self.last_batch_handle = len(self.data[0][1]), shuffle, last_batch_handle
        self.reset()

    def _describe(self, arrays: list[tuple[str, NDArray]]) -> list[DataDesc]:
        return [DataDesc(name, (self.batch_size, *array.shape[1:]), array.dtype) for name, array in arrays]

    @property
    def provide_data(self) -> list[DataDesc]:
        return self._describe(self.data)

    @property
    def provide_label(self) -> list[DataDesc]:
        return self._describe(self.label)

    def reset(self) -> None:
        import numpy as np

        self._start = 0
        # As in MXNet, it is NumPy's seed that decides the order.
        self._order = np.random.permutation(self.num_data) if self.shuffle else np.arange(self.num_data)

    def next(self) -> DataBatch:
        start, end = self._start, self._start + self.batch_size
        pad = max(end - self.num_data, 0)
        if start >= self.num_data or (pad and self.last_batch_handle == "discard"):
            raise StopIteration
        self._start = end
        rows = nd.from_numpy(self._order.take(range(start, end), mode="wrap"))
        data, label = (
            [nd.take(array, rows.as_in_context(array.context)) for _, array in named]
            for named in (self.data, self.label)
        )
        return DataBatch(data, label, pad)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        _lacks.refuse(__name__, name)
