"""Downloads and the datasets' files. Every address is that of a server on loopback."""

import gzip
import hashlib
import http.server
import io
import struct
import tarfile
import threading

import numpy as np
import pytest

import ndrt as mx
from ndrt.gluon.data import vision
from ndrt.gluon.utils import check_sha1, download

CONTENT = b"some content\n" * 1000
HASH = hashlib.sha1(CONTENT).hexdigest()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        status, content, missing = self.server.answers.pop(0) if self.server.answers else (404, b"", 0)
        self.send_response(status)
        self.send_header("Content-Length", str(len(content) + missing))
        self.send_header("Location", "/moved")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.answers, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("MXNET_GLUON_REPO", server.url)
        monkeypatch.setenv("MXNET_HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.chdir(tmp_path)
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        yield server
        server.shutdown()


def test_a_file_is_fetched_once(server, tmp_path):
    server.answers = [(302, b"", 0), (200, CONTENT, 0), (200, b"newer", 0), (200, CONTENT, 0), (200, b"", 0)]
    url = f"{server.url}/a b.txt?raw=true"
    assert download(url) == download(url, sha1_hash=HASH.upper()) == "a b.txt"
    assert server.asked == ["/a%20b.txt?raw=true", "/moved"]
    assert download(url, tmp_path, overwrite=True) == str(tmp_path / "a b.txt")
    assert (tmp_path / "a b.txt").read_bytes() == b"newer"
    assert check_sha1(download(url, sha1_hash=HASH), HASH)
    with pytest.warns(UserWarning, match="Unverified HTTPS request"):
        assert download(url, "new/folder/name", verify_ssl=False) == "new/folder/name"


@pytest.mark.parametrize(
    ("answer", "sha1_hash", "attempts", "message"),
    [
        ((200, CONTENT, 5), None, 3, "5 bytes early"),
        ((200, b"other", 0), HASH, 3, "SHA-1"),
        ((503, b"", 0), None, 3, "503"),
        ((404, b"", 0), None, 1, "404"),
    ],
)
def test_a_download_that_fails_leaves_the_old_file(server, tmp_path, answer, sha1_hash, attempts, message):
    (tmp_path / "a").write_text("old")
    server.answers = [answer] * 3
    with pytest.raises(OSError, match=message):
        download(f"{server.url}/a", overwrite=True, sha1_hash=sha1_hash, retries=3)
    assert len(server.asked) == attempts
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_download_is_tried_again(server):
    server.answers = [(500, b"", 0), (200, CONTENT[:9], 9), (200, CONTENT, 0)]
    assert check_sha1(download(f"{server.url}/a"), HASH)
    for url in (f"{server.url}/", "no address"):
        with pytest.raises(ValueError, match="download"):
            download(url)


IMAGES = np.random.default_rng(0).integers(0, 256, (5, 28, 28), np.uint8)


def idx(values):
    return struct.pack(f">{values.ndim + 1}I", 0x800 + values.ndim, *values.shape) + values.astype("u1").tobytes()


def write_mnist(folder, part="train", suffix=".gz", pack=gzip.compress):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{part}-images-idx3-ubyte{suffix}").write_bytes(pack(idx(IMAGES)))
    (folder / f"{part}-labels-idx1-ubyte{suffix}").write_bytes(pack(idx(np.arange(5))))


@pytest.mark.parametrize(("suffix", "pack"), [(".gz", gzip.compress), ("", bytes), (".gz", bytes)])
def test_mnist_that_is_in_place_is_used(server, tmp_path, suffix, pack):
    write_mnist(tmp_path / "datasets/mnist", "train", suffix, pack)
    write_mnist(tmp_path / "clothes", "t10k", suffix, pack)
    for dataset in (vision.MNIST(), vision.FashionMNIST("clothes", train=False)):
        image, label = dataset[3]
        assert (len(dataset), image.shape, image.dtype, label, label.dtype) == (5, (28, 28, 1), np.uint8, 3, np.int32)
        ((images, labels),) = mx.gluon.data.DataLoader(dataset, 5)
        assert (images.tolist(), labels.tolist()) == (IMAGES[..., None].tolist(), list(range(5)))
        assert dataset.transform_first(vision.transforms.ToTensor())[:2][0].shape == (2, 1, 28, 28)
    assert next(iter(mx.gluon.data.DataLoader(vision.MNIST(transform=lambda _, y: -y), 2))).tolist() == [0, -1]
    assert server.asked == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(idx(IMAGES))[:-20], "cut short"),
        (idx(IMAGES)[:-1], "bytes for a shape"),
        (idx(IMAGES[:4]), "4 images, but .* 5 labels"),
        (b"<html>Not found</html>", "not an IDX file"),
    ],
    ids=range(4),
)
def test_damaged_mnist_is_refused_and_kept(server, tmp_path, content, message):
    write_mnist(tmp_path)
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(content)
    with pytest.raises(mx.error.FormatError, match=message):
        vision.MNIST(tmp_path)
    assert server.asked == []


def test_a_missing_dataset_is_downloaded_and_checked(server, tmp_path, monkeypatch):
    files = {"t10k-images-idx3-ubyte": gzip.compress(idx(IMAGES)), "t10k-labels-idx1-ubyte": idx(np.arange(5))}
    server.answers = [(200, b"other", 0)]
    with pytest.raises(OSError, match=r"put cifar-10-binary\.tar\.gz in"):
        vision.CIFAR10()
    assert not list((tmp_path / "datasets/cifar10").iterdir())
    monkeypatch.setattr(vision.MNIST, "_hashes", {name: hashlib.sha1(x).hexdigest() for name, x in files.items()})
    server.asked, server.answers = [], [(200, content, 0) for content in files.values()]
    assert len(vision.MNIST(train=False)) == len(vision.MNIST(train=False)) == 5
    assert server.asked == [f"/gluon/dataset/mnist/{name}.gz" for name in files]


@pytest.mark.parametrize("form", ["loose", "folder", "archive"])
def test_cifar_that_is_in_place_is_used(server, tmp_path, form):
    planes = np.random.default_rng(0).integers(0, 256, (3, 32, 32), np.uint8)
    tens = {f"data_batch_{number}.bin": bytes([number]) for number in range(5, 0, -1)} | {"test_batch.bin": b"\7"}
    for classes, folder, labels in [
        (10, "cifar-10-batches-bin", tens),
        (100, "cifar-100-binary", {"test.bin": b"\3c"}),
    ]:
        files = {name: label + planes.tobytes() for name, label in labels.items()}
        if form == "archive":
            with tarfile.open(tmp_path / f"cifar-{classes}-binary.tar.gz", "w:gz") as archive:
                for name, content in files.items():
                    member = tarfile.TarInfo(f"{folder}/{name}")
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))
        else:
            place = tmp_path / folder if form == "folder" else tmp_path
            place.mkdir(exist_ok=True)
            for name, content in files.items():
                (place / name).write_bytes(content)
    datasets = [vision.CIFAR10(".", train) for train in (True, False)]
    datasets += [vision.CIFAR100(".", fine, False) for fine in (False, True)]
    assert [[label for _, label in dataset] for dataset in datasets] == [[1, 2, 3, 4, 5], [7], [3], [99]]
    assert all(dataset[0][0].tolist() == planes.transpose(1, 2, 0).tolist() for dataset in datasets)
    assert server.asked == []
