"""Files of arrays: MXNet's list format, npz, npy and safetensors."""

import functools
import operator
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from . import _core, error
from ._core import Context, NDArray

Path = str | os.PathLike[str]
Limits = Mapping[str, int] | None


def _path(call: str, fname: Path) -> Path:
    if not isinstance(fname, str | bytes | os.PathLike):
        raise error.TypeError(f"{call}: expected a path first, got {type(fname).__name__}")
    return fname


def _target(ctx: object) -> Context:
    if ctx is None or isinstance(ctx, Context):
        return ctx or Context("cpu")
    raise error.TypeError(f"load: expected a context such as ndrt.cpu() as `ctx`, got {ctx!r}")


class FileEntry(NamedTuple):
    """One array of a file, as it would load. What MXNet saved as a handle without storage has no dtype or shape."""

    name: str
    """Empty in a plain list."""
    dtype: str | None
    shape: tuple[int, ...] | None
    nbytes: int
    stype: str
    """In the file: "default", "row_sparse" or "csr". It always loads as dense."""


class ArrayFile:
    """An open file of any format, which its content decides. Opening it reads no elements.

    `limits` changes what the file may ask of its reader, as in `{"growth": 1000}`.
    """

    def __init__(self, fname: Path, limits: Limits = None) -> None:
        if not isinstance(limits, Mapping | None):
            raise error.TypeError(f"load: expected a dict such as {{'growth': 1000}} as `limits`, got {limits!r}")
        changes = ",".join(f"{name}={value}" for name, value in (limits or {}).items())
        self._native = _core.files.open(_path("load", fname), changes)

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
        entries = self._native.load_all(_target(ctx))
        return dict(entries) if any(name for name, _ in entries) else [values for _, values in entries]

    def __repr__(self) -> str:
        return f"<ArrayFile {self.format}, {len(self.entries)} arrays>"


def save(
    fname: Path,
    data: NDArray | Sequence[NDArray] | Mapping[str, NDArray],
    *,
    format: str | None = None,
    metadata: Mapping[str, str] | None = None,
    compress: bool = False,
) -> None:
    """Writes an array, a list or a dict. A save that fails or is killed leaves the old file whole.

    Without a `format`, that follows the extension .npz, .npy or .safetensors, and any other means MXNet's.
    `metadata` is for safetensors, and `compress` for npz.
    """
    path = _path("save", fname)
    if isinstance(data, Mapping):
        entries = list(data.items())
    else:
        entries = []
        for entry in data if isinstance(data, list | tuple) else [data]:
            if not isinstance(entry, NDArray):
                kind = type(entry).__name__
                raise error.TypeError(f"save: expected an NDArray, or a list or dict of them, got {kind}")
            entries.append(("", entry))
    _core.files.save(path, entries, format, dict(metadata or {}), bool(compress))


def load(fname: Path, ctx: Context | None = None, *, limits: Limits = None) -> Any:
    """A dict of arrays, or a list if they have no names. They go to `ctx`, by default the CPU, wherever they were."""
    return ArrayFile(fname, limits).load_all(ctx)
