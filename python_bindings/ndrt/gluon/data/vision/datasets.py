"""Datasets whose samples are an image, uint8 of (height, width, channels), and a label.

A `transform` is given both, and returns the sample.
"""

import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from .... import error, nd, recordio
from ...._core import Context, NDArray
from ...._text_files import PathLike
from ....image import _codecs
from ..dataset import Dataset, RecordFileDataset
from . import _files

__all__ = ["CIFAR10", "CIFAR100", "MNIST", "FashionMNIST", "ImageFolderDataset", "ImageRecordDataset"]

Transform = Callable[[NDArray, Any], Any] | None


def _sample(transform: Transform, image: NDArray, label: Any) -> Any:
    return (image, label) if transform is None else transform(image, label)


class _StoredImages(Dataset):
    def __init__(self, images: Any, labels: Any, transform: Transform) -> None:
        self._data, self._label = nd.array(images, Context("cpu"), "uint8"), labels.astype(np.int32)
        self._transform = transform

    def __getitem__(self, idx: Any) -> Any:
        return _sample(self._transform, self._data[idx], self._label[idx])

    def __len__(self) -> int:
        return len(self._label)


class MNIST(_StoredImages):
    """Handwritten digits of 28x28x1. `root` has the four IDX files, gzipped or not."""

    _name = "mnist"
    _hashes: ClassVar = {
        "train-images-idx3-ubyte": "6c95f4b05d2bf285e1bfb0e7960c31bd3b3f8a7d",
        "train-labels-idx1-ubyte": "2a80914081dc54586dbdf242f9805a6b8d2a15fc",
        "t10k-images-idx3-ubyte": "c3a25af1f52dad7f726cce8cacb138654b760d48",
        "t10k-labels-idx1-ubyte": "763e7fa3757d93b0cdec073cef058b2004252c17",
    }

    def __init__(self, root: PathLike | None = None, train: bool = True, transform: Transform = None) -> None:
        folder, part = _files.folder_of(self._name, root), "train" if train else "t10k"

        def find(name: str) -> Path:
            for unpacked in (folder / name, folder / name.replace("-idx", ".idx")):
                if unpacked.is_file():
                    return unpacked
            return _files.fetch(self._name, folder / f"{name}.gz", self._hashes[name])

        images, labels = _files.read_mnist(find(f"{part}-images-idx3-ubyte"), find(f"{part}-labels-idx1-ubyte"))
        super().__init__(images[..., None], labels, transform)


class FashionMNIST(MNIST):
    """Clothes of ten kinds, in MNIST's form."""

    _name = "fashion-mnist"
    _hashes: ClassVar = {
        "train-images-idx3-ubyte": "0cf37b0d40ed5169c6b3aba31069a9770ac9043d",
        "train-labels-idx1-ubyte": "236021d52f1e40852b06a4c3008d8de8aef1e40b",
        "t10k-images-idx3-ubyte": "626ed6a7c06dd17c0eec72fa3be1740f146a2863",
        "t10k-labels-idx1-ubyte": "17f9ab60e7257a1620f4ad76bbbaf857c3920701",
    }


def _read_cifar(
    classes: int, root: PathLike | None, names: Sequence[str], unpacked: str, sha1_hash: str
) -> tuple[Any, Any]:
    """The images, and the labels that come before each."""
    folder = _files.folder_of(f"cifar{classes}", root)
    for place in (folder, folder / unpacked):
        if all((place / name).is_file() for name in names):
            contents = [(place / name).read_bytes() for name in names]
            break
    else:
        place = _files.fetch(f"cifar{classes}", folder / f"cifar-{classes}-binary.tar.gz", sha1_hash)
        contents = _files.read_archive(place, names)
    labels = 1 if classes == 10 else 2
    length = labels + 3 * 32 * 32
    for name, content in zip(names, contents, strict=True):
        if not content or len(content) % length != 0:
            raise error.FormatError(f"cannot read {name} in '{place}': {len(content)} bytes are not rows of {length}")
    rows = np.frombuffer(b"".join(contents), np.uint8).reshape(-1, length)
    return rows[:, labels:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), rows[:, :labels]


class CIFAR10(_StoredImages):
    """Photographs of 32x32x3. `root` has the binary version's archive, or its files."""

    def __init__(self, root: PathLike | None = None, train: bool = True, transform: Transform = None) -> None:
        names = [f"data_batch_{number}.bin" for number in range(1, 6)] if train else ["test_batch.bin"]
        sha1_hash = "fab780a1e191a7eda0f345501ccd62d20f7ed891"
        images, labels = _read_cifar(10, root, names, "cifar-10-batches-bin", sha1_hash)
        super().__init__(images, labels[:, 0], transform)


class CIFAR100(_StoredImages):
    """As CIFAR10, with 20 classes, or with `fine_label` 100."""

    def __init__(
        self, root: PathLike | None = None, fine_label: bool = False, train: bool = True, transform: Transform = None
    ) -> None:
        sha1_hash = "a0bb982c76b83111308126cc779a992fa506b90b"
        images, labels = _read_cifar(100, root, ["train.bin" if train else "test.bin"], "cifar-100-binary", sha1_hash)
        super().__init__(images, labels[:, int(bool(fine_label))], transform)


class ImageRecordDataset(RecordFileDataset):
    """The images and labels that `recordio.pack_img` or MXNet's im2rec packed. `flag=0` gives grey."""

    def __init__(self, filename: PathLike, flag: int = 1, transform: Transform = None) -> None:
        super().__init__(filename)
        self._flag, self._transform = flag, transform
        _codecs.pillow()  # Once, and not in each worker.

    def __getitem__(self, idx: Any) -> Any:
        header, encoded = recordio.unpack(super().__getitem__(idx))
        image = _codecs.decode(encoded, f"record {self._record.keys[idx]} of '{self.filename}'", self._flag)
        return _sample(self._transform, image, header.label)


class ImageFolderDataset(Dataset):
    """The JPEG and PNG files in the folders of `root`, each of which is a class. `flag=0` gives grey.

    `synsets` has the folders' names in order, and `items` each image's path and label. Hidden names are passed over.
    """

    def __init__(self, root: PathLike, flag: int = 1, transform: Transform = None) -> None:
        # Scripts cut `root` off the paths in `items`, so these keep its spelling, which Path would change.
        self._root, self._flag, self._transform = os.path.expanduser(root), flag, transform  # noqa: PTH111
        self._exts = [".jpg", ".jpeg", ".png"]
        self._list_images(self._root)
        _codecs.pillow()

    def _list_images(self, root: PathLike) -> None:
        def visible(folder: Path) -> list[Path]:
            return sorted((path for path in folder.iterdir() if path.name[0] != "."), key=lambda path: path.name)

        self.synsets: list[str] = []
        self.items: list[tuple[str, int]] = []
        ignored = []
        for folder in visible(Path(root)):
            if not folder.is_dir():
                ignored.append(folder)
                continue
            for path in visible(folder):
                if path.suffix.lower() in self._exts:
                    self.items.append((os.path.join(root, folder.name, path.name), len(self.synsets)))  # noqa: PTH118
                else:
                    ignored.append(path)
            self.synsets.append(folder.name)
        if ignored:
            message = f"only {', '.join(self._exts)} files in a class's folder are read"
            warnings.warn(f"ImageFolderDataset ignores {len(ignored)}, such as '{ignored[0]}': {message}", stacklevel=3)

    def __getitem__(self, idx: Any) -> Any:
        path, label = self.items[idx]
        return _sample(self._transform, _codecs.imread(path, self._flag), label)

    def __len__(self) -> int:
        return len(self.items)
