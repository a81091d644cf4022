"""DataLoader beside PyTorch's with as many workers, and random reads from RecordIO beside MXNet's.

A pass is timed whole, with the start of its workers, and every batch is read: summed on the CPU, or pinned and copied
to the GPU. PyTorch's time is the better of those with and without persistent workers.
"""

import functools
import io
import itertools
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

import ndrt as mx
import timing
from ndrt.gluon import data
from ndrt.gluon.data.vision import transforms

ROUNDS = 3
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Case(NamedTuple):
    title: str
    batch_size: int
    ours: Any
    theirs: Any
    is_random: bool = False


class Mapped:
    """A dataset for PyTorch, whose sample i is `load(i)`."""

    def __init__(self, length: int, load: Callable[[int], Any]) -> None:
        self.length, self.load = length, load

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> Any:
        return self.load(index)


def to_tensor(pixels: Any) -> Any:
    """These three do what torchvision's transforms do, which is not installed beside every PyTorch."""
    return torch.from_numpy(pixels).permute(2, 0, 1).contiguous().float().div_(255)


def normalize(image: Any) -> Any:
    return image.sub_(torch.tensor(MEAN).view(3, 1, 1)).div_(torch.tensor(STD).view(3, 1, 1))


def crop_and_flip(image: Any) -> Any:
    for _ in range(10):
        area = random.uniform(0.08, 1) * image.width * image.height
        ratio = math.exp(random.uniform(math.log(3 / 4), math.log(4 / 3)))
        width, height = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if width <= image.width and height <= image.height:
            x, y = random.randint(0, image.width - width), random.randint(0, image.height - height)
            image = image.crop((x, y, x + width, y + height))
            break
    image = image.resize((224, 224), Image.Resampling.BILINEAR)
    return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if random.random() < 0.5 else image


def photograph(seed: int, width: int, height: int) -> bytes:
    """A JPEG with as much detail as a photograph has."""
    coarse = np.random.default_rng(seed).integers(0, 256, (height // 5, width // 5, 3), np.uint8)
    file = io.BytesIO()
    Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC).save(file, "JPEG", quality=90)
    return file.getvalue()


def write_records(stem: Path, contents: list[bytes]) -> None:
    with mx.recordio.MXIndexedRecordIO(f"{stem}.idx", f"{stem}.rec", "w") as writer:
        for number, content in enumerate(contents):
            writer.write_idx(number, mx.recordio.pack((0, number % 10, number, 0), content))


def array_cases() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    for title, shape, batch_size in [("Rows of 784", (60_000, 784), 128), ("3x224x224", (1024, 3, 224, 224), 64)]:
        x, y = rng.random(shape, np.float32), rng.integers(0, 10, shape[0])
        theirs = torch.utils.data.TensorDataset(torch.from_numpy(x), torch.from_numpy(y))
        yield Case(f"{title}, float32", batch_size, data.ArrayDataset(mx.nd.from_numpy(x), y), theirs)
    digits, labels = rng.integers(0, 256, (20_000, 28, 28, 1), np.uint8), rng.integers(0, 10, 20_000)
    ours = data.ArrayDataset(mx.nd.from_numpy(digits), labels).transform_first(transforms.ToTensor())
    yield Case("28x28 with ToTensor", 128, ours, Mapped(len(digits), lambda i: (to_tensor(digits[i]), labels[i])))
    rows = rng.random((20_000, 64), np.float32)
    own = Mapped(len(rows), lambda i: (rows[i] * 2, labels[i]))
    yield Case("A Python dataset of NumPy rows", 16, own, own)


def image_cases(folder: Path) -> Iterator[Case]:
    photographs = [photograph(seed, 500, 375) for seed in range(16)]
    for number in range(512):
        (folder / "images" / str(number % 8)).mkdir(parents=True, exist_ok=True)
        (folder / "images" / str(number % 8) / f"{number}.jpg").write_bytes(photographs[number % 16])
    files = data.vision.ImageFolderDataset(folder / "images")
    finish = [transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
    augment = transforms.Compose([transforms.RandomResizedCrop(224), transforms.RandomFlipLeftRight(), *finish])

    def load_file(index: int) -> Any:
        path, label = files.items[index]
        return normalize(to_tensor(np.array(crop_and_flip(Image.open(path).convert("RGB"))))), label

    yield Case("JPEG files, augmented to 224", 32, files.transform_first(augment), Mapped(len(files), load_file), True)

    write_records(folder / "faces", [photograph(seed, 112, 112) for seed in range(64)] * 64)
    faces, records = data.vision.ImageRecordDataset(folder / "faces.rec"), data.RecordFileDataset(folder / "faces.rec")

    def load_record(index: int) -> Any:
        header, content = mx.recordio.unpack(records[index])
        return normalize(to_tensor(np.array(Image.open(io.BytesIO(content)).convert("RGB")))), header.label

    ours = faces.transform_first(transforms.Compose(finish))
    yield Case("Records of 112x112 JPEGs", 64, ours, Mapped(len(records), load_record))


def check(case: Case) -> None:
    ours = next(iter(data.DataLoader(case.ours, 4, num_workers=1)))
    for a, b in zip(ours, next(iter(torch.utils.data.DataLoader(case.theirs, 4))), strict=True):
        assert a.shape == b.shape, case.title
        assert case.is_random or np.allclose(a.asnumpy(), b.numpy(), atol=1e-5), case.title


def seconds_of_pass(loader: Any, read: Callable[[Any], object]) -> float:
    start = time.perf_counter()
    for batch, _ in loader:
        read(batch)
    return time.perf_counter() - start


def compare(case: Case, workers: int, device: str) -> tuple[float, float]:
    """The seconds of our pass, and of PyTorch's."""
    options: dict[str, Any] = {"shuffle": True, "num_workers": workers, "pin_memory": device == "cuda"}
    theirs = functools.partial(torch.utils.data.DataLoader, case.theirs, case.batch_size, **options)
    loaders = [data.DataLoader(case.ours, case.batch_size, **options), theirs()]
    loaders += [theirs(persistent_workers=True)] if workers > 0 else []
    # NumPy sums on one thread, which leaves the others to the workers.
    reads: list[Callable[[Any], object]] = [lambda batch: np.asarray(batch).sum()] * 3
    if device == "cuda":
        reads = [lambda batch: batch.as_in_context(mx.gpu()).wait_to_read(), *[lambda batch: batch.cuda()] * 2]
    # In turns, so that a busy spell slows all alike.
    rounds = [list(map(seconds_of_pass, loaders, reads)) for _ in range(ROUNDS)]
    ours, *peers = map(statistics.median, zip(*rounds, strict=True))
    return ours, min(peers)


def time_loaders(folder: Path, device: str) -> None:
    timing.print_header("Dataset", "Batch", "Workers", "ndrt, samples/s", "PyTorch", "ndrt's speed")
    most = min(torch.get_num_threads(), 8)
    # A GPU adds only pinning and a copy, which the images show.
    for case in itertools.chain(array_cases() if device == "cpu" else [], image_cases(folder)):
        check(case)
        for workers in (0, most) if device == "cpu" else [most]:
            ours, theirs = compare(case, workers, device)
            rates = [f"{len(case.ours) / seconds:,.0f}" for seconds in (ours, theirs)]
            timing.print_row([case.title, str(case.batch_size), str(workers), *rates, f"{theirs / ours:.2f}x"])


def time_reads(folder: Path) -> None:
    pythons = {"ndrt": sys.executable}
    if "NDRT_MXNET_PYTHON" in os.environ:
        pythons["mxnet"] = os.environ["NDRT_MXNET_PYTHON"]
    else:
        print("MXNet is left out: NDRT_MXNET_PYTHON is not set.\n")
    timing.print_header("Bytes of a record, in the page cache", *(f"{name}, us a read" for name in pythons))
    for size, count in [(100, 20_000), (5_000, 20_000), (110_000, 2_000)]:
        write_records(folder / "random", [random.randbytes(size) for _ in range(count)])
        script = Path(__file__).with_name("data_records.py")
        results = [
            subprocess.run([python, script, name, folder / "random"], check=True, capture_output=True).stdout.split()
            for name, python in pythons.items()
        ]
        assert len({checksum for _, checksum in results}) == 1
        timing.print_row([f"{size:,}", *(f"{float(microseconds):.2f}" for microseconds, _ in results)])


def run(device: str, _options: timing.Options) -> None:
    with tempfile.TemporaryDirectory() as folder:
        time_loaders(Path(folder), device)
        if device == "cpu":
            print()
            time_reads(Path(folder))
