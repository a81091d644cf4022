"""The files of MNIST and CIFAR. One that is in place is used as it is, and only a missing one is downloaded."""

import contextlib
import gzip
import math
import os
import struct
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray as NumpyArray

from .... import error
from ...._text_files import PathLike

_REPOSITORY = "https://apache-mxnet.s3-accelerate.dualstack.amazonaws.com"


def folder_of(dataset: str, root: PathLike | None) -> Path:
    return Path(
        Path(os.environ.get("MXNET_HOME", "~/.mxnet"), "datasets", dataset) if root is None else root
    ).expanduser()


def fetch(dataset: str, path: Path, sha1_hash: str) -> Path:
    if path.exists():
        return path
    from ..._download import download

    url = f"{os.environ.get('MXNET_GLUON_REPO', _REPOSITORY).rstrip('/')}/gluon/dataset/{dataset}/{path.name}"
    try:
        return Path(download(url, path, sha1_hash=sha1_hash))
    except error.OSError as cause:
        raise error.OSError(f"{cause}; put {path.name} in '{path.parent}', or set MXNET_GLUON_REPO") from cause


@contextlib.contextmanager
def _unpacking(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zlib.error, tarfile.TarError) as cause:
        raise error.FormatError(f"cannot read '{path}', which is damaged or cut short: {cause}") from cause


def _read_idx(path: PathLike, rank: int) -> NumpyArray[Any]:
    content = Path(path).read_bytes()
    # By its content, since browsers unpack a file and keep its name.
    if content.startswith(b"\x1f\x8b"):
        with _unpacking(path):
            content = gzip.decompress(content)
    start = 4 + 4 * rank
    if len(content) < start or content[:4] != bytes([0, 0, 8, rank]):
        raise error.FormatError(f"cannot read '{path}': it is not an IDX file of {'labels' if rank == 1 else 'images'}")
    shape = struct.unpack_from(f">{rank}I", content, 4)
    if math.prod(shape) != len(content) - start:
        raise error.FormatError(f"cannot read '{path}': it has {len(content) - start} bytes for a shape of {shape}")
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)


def read_mnist(image_path: PathLike, label_path: PathLike) -> tuple[NumpyArray[Any], NumpyArray[Any]]:
    """Images of (count, height, width), and their labels."""
    images, labels = _read_idx(image_path, 3), _read_idx(label_path, 1)
    if len(images) != len(labels):
        raise error.FormatError(f"'{image_path}' has {len(images)} images, but '{label_path}' {len(labels)} labels")
    return images, labels


def read_archive(path: Path, names: Sequence[str]) -> list[bytes]:
    """The members of those names, in whichever folder. Nothing is extracted."""
    found = {}
    with _unpacking(path), tarfile.open(path) as archive:
        for member in archive:
            name = PurePosixPath(member.name).name
            if name in names and member.isfile() and (file := archive.extractfile(member)):
                found[name] = file.read()
    if missing := [name for name in names if name not in found]:
        raise error.FormatError(f"cannot read '{path}': it has no {missing[0]}")
    return [found[name] for name in names]
