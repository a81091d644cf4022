"""Files that are no ordinary path: pipes, standard input, bytes, file objects and open temporary files."""

import gzip
import io
import os
import struct
import subprocess
import sys
import tempfile
import threading

import numpy as np
import pytest
import sample_files as samples

import ndrt
from ndrt import gluon, nd

FORMATS = ["mxnet", "npz", "npy", "safetensors"]
VALUES = np.arange(700_000, dtype=np.float32)


def content_in(format_name):
    file = io.BytesIO()
    nd.save(file, nd.array(VALUES), format=format_name)
    return file.getvalue()


@pytest.mark.parametrize("format_name", FORMATS)
def test_bytes_file_objects_and_pipes_load(ctx, tmp_path, format_name):
    nd.save(tmp_path / "x", nd.array(VALUES), format=format_name)
    content = (tmp_path / "x").read_bytes()
    assert content_in(format_name) == content
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[content], daemon=True).start()
    unpacked = gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(content, 1)))
    for source in [tmp_path / "pipe", content, bytearray(content), memoryview(content), unpacked]:
        (found,) = nd.load(source, ctx)
        assert found.context == ctx
        np.testing.assert_array_equal(found.asnumpy(), VALUES)


@pytest.mark.parametrize("format_name", FORMATS)
@pytest.mark.parametrize("path", ["-", "/dev/stdin"])
def test_standard_input_loads_in_each_language(build, device, tmp_path, format_name, path):
    program = f"from ndrt import nd; nd.save('out.npy', nd.load({path!r}))"
    for command in [
        [build / "bin/file_tool", "resave", device, path, "out.npy"],
        [build / "bin/ndrt", "convert", path, "out.npy"],
        [sys.executable, "-c", program],
    ]:
        subprocess.run(command, input=content_in(format_name), cwd=tmp_path, check=True)
        np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), VALUES)
        (tmp_path / "out.npy").unlink()


def test_the_command_writes_to_standard_output(build, tmp_path):
    command = [build / "bin/ndrt", "convert", "-", "-", "--format", "npz"]
    output = subprocess.run(command, input=content_in("mxnet"), capture_output=True, cwd=tmp_path, check=True).stdout
    assert output == content_in("npz")


def test_files_in_a_row_load_one_at_a_time():
    file = io.BytesIO()
    np.save(file, [1])
    nd.save(file, [])
    nd.save(file, {"w": nd.full(1, 2)})
    file.seek(0)
    assert [nd.load(file)[0].item(), nd.load(file), nd.load(file)["w"].item()] == [1, [], 2]


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (b"", "starts with the bytes 00"),
        (struct.pack("<QQQ", 0x112, 0, 2**40), "arrays="),
        (struct.pack("<Q", 2**31) + b"{", "header_bytes="),
        (b"\x93NUMPY\2\0" + struct.pack("<I", 2**31), "header_bytes="),
        (samples.safetensors({}), "belong to no array"),
    ],
)
def test_a_stream_without_end_is_refused_at_its_start(start, message):
    class Endless(io.BytesIO):
        padding = 0

        def read(self, size):
            self.padding += size
            assert self.padding < 1000
            return super().read(size) or bytes(size)

    with pytest.raises(ndrt.error.FormatError, match=message):
        nd.load(Endless(start))


def test_a_file_objects_trouble_is_its_own(tmp_path):
    class Failing:
        def read(self, _):
            raise ConnectionResetError

    with pytest.raises(ConnectionResetError):
        nd.load(Failing())
    for action in (nd.load, lambda file: nd.save(file, nd.ones(1))):
        with pytest.raises(TypeError, match="binary mode"):
            action(io.StringIO())
    file = io.BytesIO()
    with pytest.raises(ValueError, match="holds one"):
        nd.save(file, [nd.ones(1)] * 2, format="npy")
    assert file.getvalue() == b""


def test_a_raw_file_that_takes_a_little_at_a_time_gets_it_all():
    class Slow(io.RawIOBase):
        taken = b""

        def write(self, piece):
            self.taken += piece[:500_000]
            return min(len(piece), 500_000)

    file = Slow()
    nd.save(file, nd.array(VALUES))
    assert file.taken == content_in("mxnet")


def test_an_open_temporary_file_sees_each_save(tmp_path):
    with tempfile.NamedTemporaryFile(suffix=".npz", dir=tmp_path) as file:
        for size in (1000, 3, 5000):
            nd.save(file.name, {"w": nd.ones(size)})
            assert np.load(io.BytesIO(os.pread(file.fileno(), 1 << 20, 0)))["w"].shape == (size,)
        assert len(list(tmp_path.iterdir())) == 1
    with tempfile.TemporaryFile(dir=tmp_path, buffering=0) as file:
        for size in (1000, 3):
            nd.save(f"/proc/self/fd/{file.fileno()}", nd.ones(size))
            file.seek(0)
            assert nd.load(file.read())[0].shape == (size,)
    with (tmp_path / "x.npz").open("wb") as file:
        nd.save(file, {"w": nd.ones(2)})
        assert np.load(file.name)["w"].tolist() == [1, 1]


def test_a_failed_save_leaves_an_empty_file_empty(tmp_path):
    (tmp_path / "x").touch()
    params = [
        gluon.Parameter(name, shape=(100_000,), init=ndrt.init.Constant(value))
        for name, value in [("a", 1), ("b", np.nan)]
    ]
    for parameter in params:
        parameter.initialize()
    with pytest.raises(ValueError, match="non-finite"):
        gluon.Trainer(params, "sgd").save_checkpoint(tmp_path / "x")
    assert (tmp_path / "x").read_bytes() == b""


def test_bytes_with_no_nul_are_a_path(tmp_path):
    path = os.fsencode(tmp_path) + b"/caf\xe9"
    nd.save(path, [nd.ones(1)])
    assert nd.load(path)[0].tolist() == [1]
    net = gluon.nn.Dense(1, in_units=1)
    net.initialize("ones")
    trainer = gluon.Trainer(net.collect_params(), "sgd")
    for save, load in ((net.save_parameters, net.load_parameters), (trainer.save_checkpoint, trainer.load_checkpoint)):
        save(path)
        net.weight.set_data([[5]])
        load(path)
        assert net.weight.data().item() == 1
    with pytest.raises(OSError, match="missing"):
        nd.load(path + b"missing")


def test_parameters_blocks_and_trainers_take_file_objects_and_bytes(ctx):
    def build():
        net = gluon.nn.Dense(2, in_units=3, prefix="net_")
        net.initialize(ctx=ctx)
        return net, gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": float(nd.random.uniform().item())})

    ways = {
        "save_parameters": lambda net, _: (net.save_parameters, net.load_parameters),
        "save": lambda net, _: (net.collect_params().save, net.collect_params().load),
        "save_checkpoint": lambda _, trainer: (trainer.save_checkpoint, trainer.load_checkpoint),
        "save_states": lambda _, trainer: (trainer.save_states, trainer.load_states),
    }
    for name, way in ways.items():
        for wrap in (bytes, io.BytesIO, nd.ArrayFile):
            saved, loaded, file = build(), build(), io.BytesIO()
            way(*saved)[0](file)
            way(*loaded)[1](wrap(file.getvalue()))
            if name == "save_states":
                assert loaded[1].learning_rate == saved[1].learning_rate
            else:
                assert loaded[0].weight.data().tolist() == saved[0].weight.data().tolist()
