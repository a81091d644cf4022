"""`ndrt.io`'s iterators over files. Their batches are on the CPU."""

import csv
import decimal
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray as NumpyArray

from . import _batch_random, error, image, nd
from ._core import Context, NDArray
from ._dtypes import DTypeLike
from ._text_files import PathLike, numbered_lines, refuse_line
from .gluon.data import DataLoader
from .gluon.data.vision._files import read_mnist
from .image import _codecs, _sources, ops
from .io import DataBatch, DataDesc, DataIter, NDArrayIter

_CPU = Context("cpu")
# These only tune MXNet's speed or its log.
_HINTS = {"ctx", "device_id", "prefetch_buffer", "shuffle_chunk_seed", "shuffle_chunk_size", "silent", "verbose"}


def _refuse_others(caller: str, options: dict[str, Any], neutral: dict[str, Any]) -> None:
    for name, value in options.items():
        if name not in _HINTS and (name not in neutral or value != neutral[name]):
            raise error.ValueError(f"{caller}: ndrt lacks the option {name}={value!r}; use gluon.data and a transform")


def _whole(field: str) -> int:
    """Exactly, also from the 1.0e+00 that NumPy writes."""
    value = decimal.Decimal(field)
    if not abs(value) <= 2**64 or value != int(value):
        raise ValueError(field)
    return int(value)


def _read_csv(path: PathLike, shape: Sequence[int], dtype: DTypeLike) -> NDArray:
    """Of a file, or of a folder's files in the order of their names. A row is one sample."""
    width, rows = math.prod(shape), []
    kind = np.dtype(dtype)
    parse = _whole if kind.kind in "iu" else float
    for file in sorted(Path(path).glob("[!.]*")) if Path(path).is_dir() else [path]:
        for number, line in numbered_lines(file):
            try:
                line = line.strip(" ").rstrip(",; \t")
                delimiter = ";" if ";" in line else "," if "," in line else "\t"
                fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                if "_" in line:  # Python's numbers may have them.
                    raise ValueError(line)
                if fields:
                    rows.append(np.array(list(map(parse, fields)), kind).reshape(width))
            except (ValueError, ArithmeticError, csv.Error):
                refuse_line(
                    file,
                    number,
                    line,
                    f"{width} {kind} numbers with commas, semicolons or tabs between them, and no header",
                )
    if not rows:
        raise error.FormatError(f"cannot read '{path}': it has no rows")
    return nd.from_numpy(np.stack(rows).reshape(-1, *shape))


class CSVIter(NDArrayIter):
    """Batches of the rows of files of numbers, which it holds in memory. Without `label_csv`, the labels are 0.

    A short last batch is filled from the start. With `round_batch`, the next pass begins after those samples.
    """

    def __init__(
        self,
        *,
        data_csv: PathLike,
        data_shape: Sequence[int] | int,
        batch_size: int,
        label_csv: PathLike | None = None,
        label_shape: Sequence[int] | int = (1,),
        round_batch: bool = True,
        dtype: DTypeLike = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        **hints: Any,
    ) -> None:
        _refuse_others("CSVIter", hints, {"shuffle": False})
        data = _read_csv(data_csv, np.ravel(data_shape).tolist(), dtype or "float32")
        if label_csv in (None, "NULL"):
            label = nd.zeros(len(data), _CPU, data._dtype_name)
        else:
            label = _read_csv(label_csv, np.ravel(label_shape).tolist(), data._dtype_name)
        self._continues = round_batch
        super().__init__(data, label, batch_size, data_name=data_name, label_name=label_name)


class MNISTIter(NDArrayIter):
    """Whole batches of IDX files, with pixels divided by 256. `shuffle` chooses one order for all passes."""

    def __init__(
        self,
        *,
        image: PathLike = "train-images-idx3-ubyte",
        label: PathLike = "train-labels-idx1-ubyte",
        batch_size: int = 128,
        shuffle: bool = True,
        flat: bool = False,
        seed: int = 0,
        num_parts: int = 1,
        part_index: int = 0,
        data_name: str = "data",
        label_name: str = "softmax_label",
        **hints: Any,
    ) -> None:
        # MXNet's own examples pass these two, which it ignores.
        hints = {name: value for name, value in hints.items() if name not in ("data_shape", "input_shape")}
        _refuse_others("MNISTIter", hints, {"dtype": "float32"})
        images, labels = read_mnist(image, label)
        rows = np.array(_sources.part_of(range(len(images)), num_parts, part_index), np.int64)
        if shuffle:
            np.random.RandomState(seed).shuffle(rows)
        data = nd.array(images[rows, None], _CPU) / 256
        super().__init__(
            data.flatten() if flat else data, labels[rows], batch_size, False, "discard", data_name, label_name
        )


class _AugmentedRecords:
    def __init__(self, records: _sources.Records, options: dict[str, Any]) -> None:
        self._records, self._options = records, options
        self._labels = _sources.read_list(options["path_imglist"]) if options["path_imglist"] else None
        _codecs.pillow()

    def __getitem__(self, key: Any) -> tuple[NDArray, NumpyArray[Any], np.uint64]:
        name = f"record {key} of '{self._records.file.uri}'"
        header, encoded = self._records[key]
        labels = header.label if self._labels is None else _sources.labels_in(self._labels, header.id)
        labels = _sources.check_labels(labels, self._options["label_width"], name).astype(np.float32)
        picture = self._crop(_codecs.decode(encoded, name, int(self._options["data_shape"][0] == 3)))
        return self._recolour(picture).transpose(2, 0, 1), labels, np.uint64(header.id)

    def _crop(self, picture: NDArray) -> NDArray:
        option = self._options
        size, interp = (option["data_shape"][2], option["data_shape"][1]), option["inter_method"]
        if option["resize"] > 0:
            picture = image.resize_short(picture, option["resize"], interp)
        if (pad := option["pad"]) > 0:
            picture = image.copyMakeBorder(picture, pad, pad, pad, pad, value=option["fill_value"])
        if option["random_resized_crop"]:
            most, least = option["max_aspect_ratio"], option["min_aspect_ratio"]
            ratio = (1 - most, 1 + most) if least is None else (least, most)
            area = option["min_random_area"], option["max_random_area"]
            picture = image.random_size_crop(picture, size, area, ratio, interp)[0]
        else:
            for axis in (0, 1):
                if picture.shape[axis] < size[1 - axis]:
                    height, width = (size[1 - axis] * extent // picture.shape[axis] for extent in picture.shape[:2])
                    picture = image.imresize(picture, width, height, interp)
            picture = (image.random_crop if option["rand_crop"] else image.center_crop)(picture, size)[0]
        if option["mirror"] or option["rand_mirror"]:
            picture = ops.random_flip_left_right(picture, 1 if option["mirror"] else 0.5)
        return picture

    def _recolour(self, picture: NDArray) -> NDArray:
        amounts = [self._options[name] for name in ("brightness", "contrast", "saturation")]
        if any(amounts):
            picture = ops.random_color_jitter(picture, *amounts, hue=0)  # type: ignore[misc]
        return ops.random_lighting(picture, self._options["pca_noise"]) if self._options["pca_noise"] else picture


# fmt: off
_RECORD_DEFAULTS = {
    "path_imgidx": None, "path_imglist": None, "label_width": 1, "shuffle": False, "seed": 0, "num_parts": 1,
    "part_index": 0, "round_batch": True, "preprocess_threads": 4, "dtype": None, "data_name": "data",
    "label_name": "softmax_label", "resize": -1, "inter_method": 1, "pad": 0, "fill_value": 255, "rand_crop": False,
    "random_resized_crop": False, "min_random_area": 1, "max_random_area": 1, "min_aspect_ratio": None,
    "max_aspect_ratio": 0, "mirror": False, "rand_mirror": False, "brightness": 0, "contrast": 0, "saturation": 0,
    "pca_noise": 0, "mean_r": 0, "mean_g": 0, "mean_b": 0, "std_r": 1, "std_g": 1, "std_b": 1, "scale": 1,
}
# The options that ndrt lacks, at the values that ask for nothing.
_RECORD_NEUTRAL = {
    "aug_seq": "aug_default", "max_rotate_angle": 0, "rotate": -1, "max_shear_ratio": 0, "max_crop_size": -1,
    "min_crop_size": -1, "max_random_scale": 1, "min_random_scale": 1, "max_img_size": 1e10, "min_img_size": 0,
    "random_h": 0, "random_s": 0, "random_l": 0, "mean_img": "", "mean_a": 0, "std_a": 1, "max_random_contrast": 0,
    "max_random_illumination": 0, "seed_aug": None,
}
# fmt: on


class ImageRecordIter(DataIter):
    """Batches of a RecordIO file's images, which threads decode and augment. docs/recordio.md lists the options.

    `seed` alone decides the order and the augmentations.
    """

    def __init__(self, *, path_imgrec: PathLike, data_shape: Sequence[int], batch_size: int, **options: Any) -> None:
        super().__init__(batch_size)
        option: dict[str, Any] = _RECORD_DEFAULTS | options | {"data_shape": tuple(data_shape)}
        lacking = options.keys() - _RECORD_DEFAULTS.keys()
        if not option["random_resized_crop"]:
            lacking |= options.keys() & {"min_aspect_ratio", "max_aspect_ratio"}
        _refuse_others("ImageRecordIter", {name: options[name] for name in lacking}, _RECORD_NEUTRAL | _RECORD_DEFAULTS)
        if len(data_shape) != 3 or data_shape[0] not in (1, 3):
            raise error.ValueError(f"ImageRecordIter: expected (1 or 3, height, width) as data_shape, got {data_shape}")
        records = _sources.Records(path_imgrec, option["path_imgidx"])
        self._keys = _sources.part_of(records.keys, option["num_parts"], option["part_index"])
        self._dataset, self._option = _AugmentedRecords(records, option), option
        self._dtype = option["dtype"] or "float32"
        self._random = np.random.RandomState(option["seed"])
        self._order = NDArrayIter(nd.from_numpy(np.arange(len(self._keys))), batch_size=batch_size)
        self._order._continues = option["round_batch"] and not option["shuffle"]
        label_shape = (batch_size,) if option["label_width"] == 1 else (batch_size, option["label_width"])
        self.provide_data = [DataDesc(option["data_name"], (batch_size, *data_shape), self._dtype)]
        self.provide_label = [DataDesc(option["label_name"], label_shape)]
        self._batches: Iterator[DataBatch] | None = None

    def reset(self) -> None:
        if self._batches is not None:
            self._order.reset()
        self._batches = None

    def next(self) -> DataBatch:
        if self._batches is None:
            count = len(self._keys)
            order = self._random.permutation(count) if self._option["shuffle"] else np.arange(count)
            plan = [(order[batch.data[0].asnumpy()], batch.pad) for batch in self._order]
            keys = [[self._keys[row] for row in rows] for rows, _ in plan]
            threads = max(self._option["preprocess_threads"], 1)
            loader = DataLoader(self._dataset, batch_sampler=keys, num_workers=threads, thread_pool=True)
            seed = int(self._random.randint(2**63, dtype=np.int64))
            self._batches = _finished(loader, seed, [pad for _, pad in plan], self._option, self._dtype)
        return next(self._batches)


def _finished(
    loader: DataLoader, seed: int, pads: list[int | None], option: dict[str, Any], dtype: DTypeLike
) -> Iterator[DataBatch]:
    batches = iter(loader)
    mean, std = ([option[f"{name}_{channel}"] for channel in "rgb"] for name in ("mean", "std"))
    for pad in pads:
        with _batch_random.own_stream(seed):
            data, label, index = next(batches)
        if any(mean) or std != [1] * 3 or option["scale"] != 1:
            data = ops.normalize(data.astype("float32"), mean, np.divide(std, option["scale"]).tolist())
        yield DataBatch([data.astype(dtype, copy=False)], [label], pad, index.asnumpy())
