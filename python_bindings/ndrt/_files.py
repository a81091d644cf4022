"""Files of arrays: MXNet's list format, npz, npy and safetensors."""

from __future__ import annotations

import contextlib
import functools
import io
import operator
import os
import stat
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple, TypeAlias

from . import _core, error
from ._core import Context, NDArray

Path = str | os.PathLike[str]
Source: TypeAlias = "Path | bytes | bytearray | memoryview | IO[bytes] | ArrayFile"
Target = Path | IO[bytes]
Limits = Mapping[str, int] | None


def _check_file_object(call: str, file: object, method: str) -> None:
    if isinstance(file, io.TextIOBase) or hasattr(file, "encoding"):
        raise error.TypeError(f"{call}: the file is open as text; open it in binary mode")
    if not hasattr(file, method):
        raise error.TypeError(f"{call}: expected a path first, got {type(file).__name__}; a binary file would do too")


def with_path_decoded(source: Source) -> Source:
    """Every format has a NUL, and no path has."""
    return os.fsdecode(source) if isinstance(source, bytes) and source and 0 not in source else source


def open_native(source: Source, limits: str = "") -> _core.files.ArrayFile:
    source = with_path_decoded(source)
    if isinstance(source, ArrayFile):
        if limits:
            raise error.ValueError("load: the file is open already, so its limits cannot change")
        return source._native
    if isinstance(source, bytes | bytearray | memoryview):
        return _core.files.open_bytes(bytes(source), limits)
    if not isinstance(source, str | os.PathLike):
        _check_file_object("load", source, "read")
        return _core.files.open_stream(source.read, limits)
    # Python reads these itself, so that Ctrl-C ends the wait.
    if source == "-":
        return open_native(sys.stdin.buffer, limits)
    if os.access(source, os.R_OK) and stat.S_ISFIFO(os.stat(source).st_mode):  # noqa: PTH116 (pathlib is slow to import)
        with io.FileIO(source) as pipe:
            return open_native(pipe, limits)
    return _core.files.open(source, limits)


@contextlib.contextmanager
def path_to_write(target: Target) -> Iterator[Path]:
    """For a file object, a temporary file with the same extension, which is copied to it if nothing has raised."""
    if isinstance(target, str | bytes | os.PathLike):
        yield target
        return
    import pathlib
    import tempfile

    _check_file_object("save", target, "write")
    name = getattr(target, "name", None)
    with tempfile.NamedTemporaryFile(suffix=pathlib.Path(name).suffix if isinstance(name, str) else "") as whole:
        yield whole.name
        while piece := whole.read(1 << 20):
            # Only a raw file may take less than it is given.
            while isinstance(target, io.RawIOBase) and piece:
                piece = piece[target.write(piece) or 0 :]
            if piece:
                target.write(piece)
    if hasattr(target, "flush"):
        target.flush()


def _target(ctx: object) -> Context:
    if ctx is None or isinstance(ctx, Context):
        return ctx or Context("cpu")
    raise error.TypeError(f"load: expected a context such as ndrt.cpu() as `ctx`, got {ctx!r}")


def _dict_or_list(entries: list[tuple[str, NDArray | None]]) -> Any:
    return dict(entries) if any(name for name, _ in entries) else [values for _, values in entries]


class FileEntry(NamedTuple):
    """One array of a file, as it would load. What MXNet saved as a handle without storage has no dtype or shape."""

    name: str
    """Empty in a plain list."""
    dtype: str | None
    """For one that ndrt lacks, what the file calls it, such as "<U7" or "F8_E4M3". That entry cannot be loaded."""
    shape: tuple[int, ...] | None
    nbytes: int
    stype: str
    """In the file: "default", "row_sparse" or "csr". It always loads as dense."""


class ArrayFile:
    """An open file of any format, which its content decides. Opening it reads no elements.

    `fname` is a path, a binary file or a file's bytes; bytes with no NUL are a path. A path may be a pipe, "-" for
    standard input, or the index.json or the folder of a Hugging Face model.
    `limits` changes what the file may ask of its reader, as in `{"growth": 1000}`.
    """

    def __init__(self, fname: Source, limits: Limits = None) -> None:
        if not isinstance(limits, Mapping | None):
            raise error.TypeError(f"load: expected a dict such as {{'growth': 1000}} as `limits`, got {limits!r}")
        changes = ",".join(f"{name}={value}" for name, value in (limits or {}).items())
        self._native = open_native(fname, changes)

    @property
    def format(self) -> str:
        """One of "mxnet", "npz", "npy" and "safetensors"."""
        return self._native.format()

    @property
    def metadata(self) -> dict[str, str]:
        return self._native.metadata()

    @functools.cached_property
    def entries(self) -> tuple[FileEntry, ...]:
        return tuple(
            FileEntry(name, dtype if defined else None, shape if defined else None, nbytes, stype)
            for name, defined, dtype, shape, nbytes, stype in self._native.entries()
        )

    def load(self, key: str | int, ctx: Context | None = None) -> Any:
        """One array, by name or position. It goes to `ctx`, by default the CPU."""
        if isinstance(key, str):
            return self._native.load(self._native.index_of(key), _target(ctx))
        index, count = operator.index(key), len(self.entries)
        if not -count <= index < count:
            raise error.IndexError(f"there is no entry {index} in a file of {count}")
        return self._native.load(index % count, _target(ctx))

    def load_all(self, ctx: Context | None = None) -> Any:
        """As `load` of the whole file."""
        return _dict_or_list(self._native.load_all(_target(ctx)))

    def _load_all_but_foreign(self) -> Any:
        """With None for each foreign entry."""
        return _dict_or_list(self._native.load_all_but_foreign())

    def __repr__(self) -> str:
        return f"<ArrayFile {self.format}, {len(self.entries)} arrays>"


def save(
    fname: Target,
    data: NDArray | Sequence[NDArray] | Mapping[str, NDArray],
    *,
    format: str | None = None,
    metadata: Mapping[str, str] | None = None,
    compress: bool = False,
) -> None:
    """Writes an array, a list or a dict to a path or a binary file.

    A save that fails or is killed leaves the old file whole.
    Without a `format`, that follows the extension .npz, .npy or .safetensors, and any other means MXNet's.
    `metadata` is for safetensors, and `compress` for npz.
    """
    with path_to_write(fname) as path:
        _core.files.save(path, _entries_of(data), format, dict(metadata or {}), bool(compress))


def _entries_of(data: object) -> list[tuple[str, NDArray]]:
    if isinstance(data, Mapping):
        return list(data.items())
    arrays: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    for entry in arrays:
        if not isinstance(entry, NDArray):
            raise error.TypeError(f"save: expected an NDArray, or a list or dict of them, got {type(entry).__name__}")
    return [("", entry) for entry in arrays]


def load(fname: Source, ctx: Context | None = None, *, limits: Limits = None) -> Any:
    """A dict of arrays, or a list if they have no names. They go to `ctx`, by default the CPU, wherever they were."""
    return ArrayFile(fname, limits).load_all(ctx)


def load_frombuffer(buf: bytes | bytearray | memoryview) -> Any:
    """`load` from a file's bytes."""
    return load(memoryview(buf))
