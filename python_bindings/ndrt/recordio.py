"""MXNet's RecordIO files, and the labelled images that they mostly hold."""

from __future__ import annotations

import numbers
import os
import struct
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray as NumpyArray

from . import _core, error
from ._text_files import PathLike, numbered_lines, refuse_line

__all__ = ["IRHeader", "MXIndexedRecordIO", "MXRecordIO", "pack", "pack_img", "unpack", "unpack_img"]


class MXRecordIO:
    """Reads (`flag="r"`) or writes (`"w"`) records in order. A reader may be shared by threads, forked and pickled."""

    _file: Any = None

    def __init__(self, uri: PathLike, flag: str) -> None:
        if flag not in ("r", "w"):
            raise error.ValueError(f"expected the flag 'r' or 'w', got {flag!r}")
        self.uri, self.flag, self.writable = os.fspath(uri), flag, flag == "w"
        self._path = Path(uri).absolute()
        self.open()

    @property
    def is_open(self) -> bool:
        return self._file is not None

    def open(self) -> None:
        self._file = (_core.data.RecordWriter if self.writable else _core.data.RecordReader)(self._path)

    def close(self) -> None:
        self._file = None

    def reset(self) -> None:
        """Opens the file again, at its start. That empties a file that is being written."""
        self.close()
        self.open()

    def _opened(self, flag: str) -> Any:
        file = self._file
        if file is None or flag != self.flag:
            state = "closed" if file is None else f"open with the flag {self.flag!r}"
            raise error.Error(f"cannot {'read' if flag == 'r' else 'write'} '{self.uri}': it is {state}")
        return file

    def read(self) -> bytes | None:
        """The next record, or None at the end of the file."""
        record: bytes | None = self._opened("r").read()
        return record

    def write(self, buf: bytes) -> None:
        self._opened("w").write(_to_bytes(buf))

    def tell(self) -> int:
        """The offset of the next record."""
        return int(self._opened(self.flag).tell())

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        if self.writable and self.is_open:
            raise error.Error(f"cannot pickle or copy the writer of '{self.uri}': the two would overwrite each other")
        return vars(self) | {"_file": self.tell() if self.is_open else None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if state["_file"] is not None:
            self._file = _core.data.RecordReader(self._path)
            self._file.seek(state["_file"])


class MXIndexedRecordIO(MXRecordIO):
    """Records by key. `keys` lists them in the order of the index file, and `idx` gives each one's offset."""

    _index_file: Any = None

    def __init__(self, idx_path: PathLike, uri: PathLike, flag: str, key_type: Callable[[Any], Any] = int) -> None:
        self.idx_path, self.key_type = os.fspath(idx_path), key_type
        self._index_path = Path(idx_path).absolute()
        self.idx: dict[Any, int] = {}
        self.keys: list[Any] = []
        super().__init__(uri, flag)

    def open(self) -> None:
        self.close()
        if self.writable:
            # Unbuffered, or a forked child would write the pending lines again. It is emptied only once both are open.
            self._index_file = self._index_path.open("ab", buffering=0)
        super().open()
        self.idx, self.keys = {}, []
        if self.writable:
            self._index_file.truncate(0)
        else:
            self._read_index()

    def _read_index(self) -> None:
        for number, line in numbered_lines(self._index_path):
            try:
                text, offset = line.strip().rsplit(None, 1)
                key = self.key_type(text.rstrip())
                self.idx[key] = int(offset)
                if not 0 <= self.idx[key] < 2**63:
                    raise ValueError(offset)
            except ValueError:
                refuse_line(self.idx_path, number, line, "a key of the key_type, a tab and an offset")
            self.keys.append(key)
        if not self.keys and self._path.stat().st_size > 0:
            warnings.warn(f"'{self.idx_path}' is empty, though '{self.uri}' is not", stacklevel=5)
        if hidden := len(self.keys) - len(self.idx):
            warnings.warn(f"'{self.idx_path}' repeats keys, which hides {hidden} of its records", stacklevel=5)

    def close(self) -> None:
        super().close()
        if self._index_file is not None:
            self._index_file.close()
            self._index_file = None

    def __del__(self) -> None:
        if self._index_file is not None:
            self._index_file.close()

    def _offset_of(self, key: Any) -> int:
        try:
            return self.idx[key]
        except KeyError:
            raise error.KeyError(f"'{self.idx_path}' has no key {key!r}") from None

    def seek(self, idx: Any) -> None:
        """Makes the record of that key the next that `read` gives."""
        self._opened("r").seek(self._offset_of(idx))

    def read_idx(self, idx: Any) -> bytes:
        record: bytes = self._opened("r").read_at(self._offset_of(idx))
        return record

    def write_idx(self, idx: Any, buf: bytes) -> None:
        key = self.key_type(idx)
        text = str(key)
        if not text or text != text.strip() or any(separator in text for separator in "\t\n\r\0"):
            raise error.ValueError(f"an index file cannot hold the key {key!r}")
        line = text.encode(errors="surrogateescape")
        offset = self._opened("w").write(_to_bytes(buf))
        line += b"\t%d\n" % offset
        while line:
            line = line[self._index_file.write(line) :]
        self.idx[key] = offset
        self.keys.append(key)


def _to_bytes(content: Any) -> bytes:
    if isinstance(content, bytes):
        return content
    try:
        return memoryview(content).tobytes()
    except TypeError:
        raise error.TypeError(f"expected bytes, got {type(content).__name__}; for text, pass its encode()") from None


class IRHeader(NamedTuple):
    """`label` is a number, or an array whose length `pack` puts in `flag`. The ids are 64 bits each."""

    flag: int
    label: Any
    id: int
    id2: int


_HEADER = struct.Struct("<IfQQ")


def pack(header: Sequence[Any], s: bytes) -> bytes:
    """A record of a header and some bytes. Labels are stored as float32."""
    _, label, first_id, second_id = header
    labels = np.zeros(0, "<f4") if isinstance(label, numbers.Number) else np.asarray(label, "<f4")
    try:
        start = _HEADER.pack(labels.size, label if isinstance(label, numbers.Number) else 0, first_id, second_id)
    except struct.error as cause:
        raise error.ValueError(f"pack: expected ids from 0 to 2^64 - 1, got {first_id!r} and {second_id!r}") from cause
    return start + labels.tobytes() + _to_bytes(s)


def unpack(s: bytes) -> tuple[IRHeader, bytes]:
    """The header and the bytes that `pack` was given."""
    s = _to_bytes(s)
    if len(s) < _HEADER.size:
        raise error.FormatError(f"unpack: a header needs {_HEADER.size} bytes, but the record has {len(s)}")
    count, label, first_id, second_id = _HEADER.unpack_from(s)
    end = _HEADER.size + 4 * count
    if end > len(s):
        raise error.FormatError(f"unpack: the header announces {count} labels, but the record has {len(s)} bytes")
    if count > 0:
        label = np.frombuffer(s, "<f4", count, _HEADER.size).copy()
    return IRHeader(count, label, first_id, second_id), s[end:]


def pack_img(header: Sequence[Any], img: Any, quality: int = 95, img_fmt: str = ".jpg") -> bytes:
    """Encodes a NumPy image whose channels are in OpenCV's order, BGR. For ".png", `quality` is the level, 0 to 9."""
    from .image import _codecs

    return pack(header, _codecs.encode_bgr(np.asarray(img), quality, img_fmt))


def unpack_img(s: bytes, iscolor: int = -1) -> tuple[IRHeader, NumpyArray[Any]]:
    """The header and a NumPy image, BGR as in OpenCV. `iscolor` is 1 for colour, 0 for grey, and -1 for as stored."""
    from .image import _codecs

    header, encoded = unpack(s)
    return header, _codecs.decode_bgr(encoded, iscolor)
