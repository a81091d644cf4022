"""ImageIter."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import error, io, nd
from .._batch_random import python_random
from .._core import NDArray
from .._text_files import PathLike
from . import _codecs, _sources
from ._augmenters import Augment, CreateAugmenter


class ImageIter(io.DataIter):
    """Batches of augmented images, from a RecordIO file, or from the files below `path_root` that a list names.

    `imglist` has a label, or several, and a path for each image. Without `aug_list`, the other keywords go to
    `CreateAugmenter`. A list that is given beside a RecordIO file replaces its labels.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        label_width: int = 1,
        path_imgrec: PathLike | None = None,
        path_imglist: PathLike | None = None,
        path_root: PathLike | None = None,
        path_imgidx: PathLike | None = None,
        shuffle: bool = False,
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: Sequence[Augment] | None = None,
        imglist: Sequence[Sequence[Any]] | None = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: str = "float32",
        last_batch_handle: str = "pad",
        **kwargs: Any,
    ) -> None:
        super().__init__(batch_size)
        io._check_batching("ImageIter", batch_size, last_batch_handle)
        self.check_data_shape(data_shape)
        self.imglist = None
        if path_imglist:
            self.imglist = _sources.read_list(path_imglist)
        elif imglist is not None:
            self.imglist = {number: (np.ravel(entry[:-1]), entry[-1]) for number, entry in enumerate(imglist)}
        if not path_imgrec and self.imglist is None:
            raise error.ValueError("ImageIter: expected path_imgrec, path_imglist or imglist")
        self._records = _sources.Records(path_imgrec, path_imgidx) if path_imgrec else None
        self.imgrec = self._records.file if self._records else None
        keys = self._records.keys if self._records else list(self.imglist or ())
        # Parts of one length, so that ranks take as many steps each.
        self.seq = list(_sources.part_of(keys[: len(keys) - len(keys) % max(num_parts, 1)], num_parts, part_index))
        self.num_image, self.shuffle, self.last_batch_handle = len(self.seq), shuffle, last_batch_handle
        self.data_shape, self.label_width, self.path_root = tuple(data_shape), label_width, path_root
        self.auglist = CreateAugmenter(data_shape, **kwargs) if aug_list is None else aug_list
        self.provide_data = [(data_name, (batch_size, *data_shape))]
        self.provide_label = [(label_name, (batch_size, label_width) if label_width > 1 else (batch_size,))]
        self._label_dtype, self._is_indexed, self._name = dtype, bool(path_imgidx), "an image"
        self._left_over: list[tuple[NDArray, Any]] = []
        self.reset()

    def check_data_shape(self, data_shape: Sequence[int]) -> None:
        if len(data_shape) != 3 or data_shape[0] not in (1, 3):
            raise error.ValueError(f"ImageIter: expected a data_shape of (1 or 3, height, width), got {data_shape}")

    def reset(self) -> None:
        if self.shuffle:
            python_random().shuffle(self.seq)
        self.cur = 0

    def hard_reset(self) -> None:
        """Also forgets the samples that would roll over."""
        self._left_over = []
        self.reset()

    def next_sample(self) -> tuple[Any, bytes]:
        """A label and an image that is still encoded."""
        if self.cur >= self.num_image:
            raise StopIteration
        key = self.seq[self.cur]
        self.cur += 1
        if self._records is None:
            assert self.imglist is not None
            labels, path = self.imglist[key]
            self._name, encoded = f"'{path}'", self.read_image(path)
        else:
            self._name, (header, encoded) = f"record {key} of '{self._records.file.uri}'", self._records[key]
            if self.imglist is None:
                return header.label, encoded
            labels = _sources.labels_in(self.imglist, key if self._is_indexed else header.id)
        return nd.array(labels, dtype=self._label_dtype), encoded

    def read_image(self, fname: PathLike) -> bytes:
        return Path(self.path_root or "", fname).read_bytes()

    def imdecode(self, s: bytes) -> NDArray:
        return _codecs.decode(s, self._name, int(self.data_shape[0] == 3))

    def check_valid_image(self, data: NDArray) -> None:
        """Override it, and raise a RuntimeError for an image that is to be skipped."""

    def augmentation_transform(self, data: NDArray) -> NDArray:
        for augment in self.auglist:
            data = augment(data)
        return data

    def postprocess_data(self, datum: NDArray) -> NDArray:
        return datum.transpose(2, 0, 1)

    def _fill(self, samples: list[tuple[NDArray, Any]]) -> None:
        """Until they are a batch, or the pass ends."""
        while len(samples) < self.batch_size:
            try:
                labels, encoded = self.next_sample()
            except StopIteration:
                return
            image = self.imdecode(encoded)
            try:
                self.check_valid_image(image)
            except RuntimeError:
                continue
            image = self.postprocess_data(self.augmentation_transform(image))
            if image.shape != self.data_shape:
                raise error.ValueError(f"the augmenters give {image.shape} for {self._name}, not {self.data_shape}")
            samples.append((image, _sources.check_labels(labels, self.label_width, self._name)))

    def next(self) -> io.DataBatch:
        if self.cur >= self.num_image:
            raise StopIteration
        samples, self._left_over = self._left_over, []
        pad = self.batch_size - len(samples) if samples else 0
        self._fill(samples)
        if len(samples) < self.batch_size:
            if self.last_batch_handle == "roll_over":
                self._left_over = samples
            if not samples or self.last_batch_handle != "pad":
                raise StopIteration
            pad = self.batch_size - len(samples)
            self.cur = 0
            self._fill(samples)
            self.cur = self.num_image
            samples = [samples[i % len(samples)] for i in range(self.batch_size)]
        images, labels = zip(*samples, strict=True)
        data = nd.stack(*images).astype("float32", copy=False).as_in_context(nd._context(None))
        return io.DataBatch([data], [nd.array(np.stack(labels))], pad)
