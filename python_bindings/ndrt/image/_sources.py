"""Where the image iterators find their labelled images: RecordIO files and lists."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray as NumpyArray

from .. import error, recordio
from .._text_files import PathLike, numbered_lines, refuse_line

_Key = TypeVar("_Key")
ImageList = dict[Any, tuple[NumpyArray[Any], str]]
"""Labels and a path, by key."""


def read_list(path: PathLike) -> ImageList:
    """A line is a whole number, one or more labels and a path, with tabs between them."""
    images: ImageList = {}
    for number, line in numbered_lines(path):
        key, *rest = line.strip().split("\t")
        try:
            if len(rest) < 2 or int(key) in images:
                raise ValueError(key)
            images[int(key)] = np.array(rest[:-1], np.float64), rest[-1].strip()
        except ValueError:
            refuse_line(path, number, line, "a new index, labels and a path, with tabs between them")
    if not images:
        raise error.FormatError(f"cannot read '{path}': it lists no images")
    return images


class Records:
    """A RecordIO file's records by key. Without an index, the keys are their numbers."""

    def __init__(self, path: PathLike, index_path: PathLike | None) -> None:
        self._offsets: Any
        self.file: recordio.MXRecordIO
        if index_path:
            indexed = recordio.MXIndexedRecordIO(index_path, path, "r")
            self.file, self._offsets, self.keys = indexed, indexed.idx, list(indexed.keys)
        else:
            self.file = recordio.MXRecordIO(path, "r")
            self._offsets = self.file._opened("r").remaining_offsets()
            self.keys = list(range(len(self._offsets)))
            self.file.reset()

    def __getitem__(self, key: Any) -> tuple[recordio.IRHeader, bytes]:
        return recordio.unpack(self.file._opened("r").read_at(self._offsets[key]))


def labels_in(images: ImageList, key: Any) -> NumpyArray[Any]:
    if key not in images:
        raise error.KeyError(f"the list of images has no index {key}, which a record has")
    return images[key][0]


def check_labels(labels: Any, width: int, name: str) -> NumpyArray[Any]:
    """As they go in a batch: a number if `width` is 1."""
    values = np.asarray(labels)
    if values.size != width:
        raise error.ValueError(f"{name} has {values.size} labels, but label_width is {width}")
    return values.reshape(() if width == 1 else width)


def part_of(keys: Sequence[_Key], num_parts: int, part_index: int) -> Sequence[_Key]:
    """The parts differ in length by one at most."""
    if not 0 <= part_index < num_parts:
        raise error.ValueError(f"expected a part_index from 0 to num_parts - 1, got {part_index} of {num_parts}")
    return keys[len(keys) * part_index // num_parts : len(keys) * (part_index + 1) // num_parts]
