"""MXNet's older iterators, over arrays and files, and their batches."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _lacks, error, nd
from ._core import Context, NDArray
from ._dtypes import DTypeLike, name_of, type_named

__all__ = [
    "CSVIter",
    "DataBatch",
    "DataDesc",
    "DataIter",
    "ImageRecordIter",
    "MNISTIter",
    "NDArrayIter",
    "PrefetchingIter",
    "ResizeIter",
]
__path__: list[str] = []  # MXNet has a package here.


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

    @staticmethod
    def get_batch_axis(layout: str | None) -> int:
        """The place of its N, or -1 if it has none."""
        return 0 if layout is None else layout.find("N")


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

    def __str__(self) -> str:
        data, label = ([array.shape for array in arrays] if arrays else None for arrays in (self.data, self.label))
        return f"{type(self).__name__}: data shapes: {data} label shapes: {label}"


class DataIter:
    """Derive from it, and define `reset`, `provide_data`, and `next` or else `iter_next` and the `get` methods."""

    def __init__(self, batch_size: int = 0) -> None:
        self.batch_size = batch_size

    def __iter__(self) -> DataIter:
        return self

    def __next__(self) -> DataBatch:
        return self.next()

    def next(self) -> DataBatch:
        if type(self).iter_next is DataIter.iter_next:
            raise NotImplementedError(f"{type(self).__name__} must define next")
        if not self.iter_next():
            raise StopIteration
        return DataBatch(self.getdata(), self.getlabel(), self.getpad(), self.getindex())

    def reset(self) -> None:
        """Goes back to the first batch."""

    _current: DataBatch = DataBatch(None)

    def iter_next(self) -> bool:
        """Moves to the next batch, if there is one. The `get` methods give its parts."""
        try:
            self._current = self.next()
        except StopIteration:
            return False
        return True

    def getdata(self) -> Any:
        return self._current.data

    def getlabel(self) -> Any:
        return self._current.label

    def getpad(self) -> Any:
        return self._current.pad

    def getindex(self) -> Any:
        return self._current.index


def _check_batching(caller: str, batch_size: int, last_batch_handle: str) -> None:
    if batch_size < 1:
        raise error.ValueError(f"{caller}: expected a batch_size of 1 or more, got {batch_size}")
    if last_batch_handle not in ("pad", "discard", "roll_over"):
        raise error.ValueError(f"{caller}: last_batch_handle is pad, discard or roll_over, not {last_batch_handle!r}")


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
    """Batches of an array, or of a list or dict of them. The N of `layout` is the axis of the samples.

    A short last batch is padded from the start, is discarded, or rolls over to begin the next pass. A batch's `pad`
    counts the samples that were added, or that rolled over.
    """

    _continues = False
    """Whether a pass begins after the samples that padded the one before."""

    def __init__(
        self,
        data: Any,
        label: Any = None,
        batch_size: int = 1,
        shuffle: bool = False,
        last_batch_handle: str = "pad",
        data_name: str = "data",
        label_name: str = "softmax_label",
        layout: str = "NCHW",
    ) -> None:
        super().__init__(batch_size)
        _check_batching("NDArrayIter", batch_size, last_batch_handle)
        self.data, self.label = _named(data, data_name), _named(label, label_name)
        self.layout, self._axis = layout, DataDesc.get_batch_axis(layout)
        if not all(0 <= self._axis < array.ndim for _, array in self.data + self.label):
            raise error.ValueError(f"NDArrayIter: expected an axis for the N of the layout {layout!r} in every array")
        lengths = {name: array.shape[self._axis] for name, array in self.data + self.label}
        if not self.data or len(set(lengths.values())) != 1:
            raise error.ValueError(f"NDArrayIter: expected data and labels of one length, got {lengths}")
        self.num_data, self.shuffle, self.last_batch_handle = lengths[self.data[0][0]], shuffle, last_batch_handle
        self.hard_reset()

    def _describe(self, arrays: list[tuple[str, NDArray]]) -> list[DataDesc]:
        return [
            DataDesc(name, (*x.shape[: self._axis], self.batch_size, *x.shape[self._axis + 1 :]), x.dtype, self.layout)
            for name, x in arrays
        ]

    @property
    def provide_data(self) -> list[DataDesc]:
        return self._describe(self.data)

    @property
    def provide_label(self) -> list[DataDesc]:
        return self._describe(self.label)

    def hard_reset(self) -> None:
        """Also forgets the samples that would roll over."""
        self._order: Any = []
        self._start = 0
        self.reset()

    def reset(self) -> None:
        import numpy as np

        # As in MXNet, it is NumPy's seed that decides the order.
        order = np.random.permutation(self.num_data) if self.shuffle else np.arange(self.num_data)
        rest = np.asarray(self._order[self._start :], order.dtype)
        self._rolled = len(rest) if self.last_batch_handle == "roll_over" and len(rest) < self.batch_size else 0
        borrowed = max(self._start - len(self._order), 0) % max(self.num_data, 1) if self._continues else 0
        self._order, self._start = np.concatenate([rest[: self._rolled], order]), borrowed

    def next(self) -> DataBatch:
        start, end = self._start, self._start + self.batch_size
        pad = max(end - len(self._order), 0)
        if start >= len(self._order) or (pad and self.last_batch_handle != "pad"):
            raise StopIteration
        self._start = end
        rows = nd.from_numpy(self._order.take(range(start, end), mode="wrap"))
        data, label = (
            [nd.take(array, rows.as_in_context(array.context), self._axis) for _, array in named]
            for named in (self.data, self.label)
        )
        self._current = DataBatch(data, label, pad or (self._rolled if start == 0 else 0))
        return self._current


class ResizeIter(DataIter):
    """Passes of `size` batches of another iterator, which starts again whenever it ends."""

    def __init__(self, data_iter: Any, size: int, reset_internal: bool = True) -> None:
        super().__init__(data_iter.batch_size)
        self.data_iter, self.size, self.reset_internal, self.cur = data_iter, size, reset_internal, 0
        self.provide_data, self.provide_label = data_iter.provide_data, data_iter.provide_label

    def reset(self) -> None:
        self.cur = 0
        if self.reset_internal:
            self.data_iter.reset()

    def next(self) -> DataBatch:
        if self.cur >= self.size:
            raise StopIteration
        self.cur += 1
        try:
            batch: DataBatch = self.data_iter.next()
        except StopIteration:
            self.data_iter.reset()
            batch = self.data_iter.next()
        self._current = batch
        return batch


if TYPE_CHECKING:
    from ._file_iterators import CSVIter, ImageRecordIter, MNISTIter
    from ._prefetching import PrefetchingIter
else:

    def __getattr__(name: str) -> object:
        """These are imported on first use, since they bring in thread pools, or all of `gluon.data`."""
        if name == "PrefetchingIter":
            from ._prefetching import PrefetchingIter

            return PrefetchingIter
        if name not in ("CSVIter", "ImageRecordIter", "MNISTIter"):
            _lacks.refuse(__name__, name)
        from . import _file_iterators

        return getattr(_file_iterators, name)
