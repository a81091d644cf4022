"""Each format against its peer, both ways."""

import io
import os
import signal
import subprocess
import sys
import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor

import list_format
import numpy as np
import pytest
import sample_files as samples

import ndrt
from ndrt import nd

SHAPES = [(), (5,), (2, 3, 4), (0, 2)]
EXTENSIONS = ["params", "npz", "safetensors"]


def every_kind():
    random = np.random.default_rng(0)
    return {
        f"{np.dtype(code)} {shape}": np.asarray(random.integers(0, 2 if code == "?" else 100, shape)).astype(code)
        for code in list_format.DTYPES
        for shape in SHAPES
    }


def on(ctx, arrays):
    return {name: nd.array(array, ctx, array.dtype) for name, array in arrays.items()}


def assert_same(found, expected, ctx=None):
    assert sorted(found) == sorted(expected)
    for name, array in found.items():
        if ctx is not None:
            assert array.context == ctx
            assert array.copy().strides == array.strides or array.size < 2
        np.testing.assert_array_equal(array if ctx is None else array.asnumpy(), expected[name], name, strict=True)


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("byte_order", ["<", ">"])
def test_loads_numpys_npz(ctx, tmp_path, write, order, byte_order):
    arrays = every_kind()
    stored = {name: array.astype(array.dtype.newbyteorder(byte_order), order) for name, array in arrays.items()}
    write(tmp_path / "x.npz", **stored)
    found = nd.load((tmp_path / "x.npz").rename(tmp_path / "x.safetensors"), ctx)
    assert list(found) == list(arrays)
    assert_same(found, arrays, ctx)


@pytest.mark.parametrize("compress", [False, True])
def test_numpy_loads_our_npz(ctx, tmp_path, compress):
    arrays = every_kind() | {"größe/w": np.zeros(1000), "arg:w": np.ones(2)}
    nd.save(tmp_path / "x.npz", on(ctx, arrays), compress=compress)
    assert_same(np.load(tmp_path / "x.npz"), arrays)
    with zipfile.ZipFile(tmp_path / "x.npz") as archive:
        assert archive.testzip() is None
        assert (archive.getinfo("größe/w.npy").compress_size < 1000) == compress


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_both_ways(ctx, tmp_path, version):
    path = tmp_path / "x.npy"
    for array in [np.arange(24, dtype=">i4").reshape(2, 3, 4).T, np.array(1.5), np.zeros((0, 3), bool)]:
        path.write_bytes(samples.npy(array, version))
        (found,) = nd.load(path, ctx)
        nd.save(path, found)
        assert path.read_bytes()[:8] == b"\x93NUMPY\1\0"
        assert (path.stat().st_size - array.nbytes) % 64 == 0
        np.testing.assert_array_equal(np.load(path), array.astype(array.dtype.newbyteorder("<")), strict=True)


def test_every_spelling_of_a_type_that_numpy_reads():
    names = [name for name in np.sctypeDict if isinstance(name, str)]
    codes = [order + code for order in ["", "<", ">", "="] for code in "?bBhHiIlLqQpPefd"]
    for descr in names + codes:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            dtype = np.dtype(descr)
        # ml_dtypes, which onnx imports, adds types of its own to NumPy's.
        if dtype.kind not in "biuf" or dtype.itemsize > 8 or dtype.type.__module__ != "numpy":
            continue
        header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': (3,)}}"
        content = samples.raw_npy(header, np.array([1, 0, 7]).astype(dtype).tobytes())
        expected = np.load(io.BytesIO(content)).astype(dtype.newbyteorder("="))
        np.testing.assert_array_equal(nd.load(content)[0].asnumpy(), expected, descr, strict=True)


def test_bfloat16_as_jax_writes_it(ctx, tmp_path):
    upper_halves = np.array([1.5, -2, 2.0**100], "<f4").view("<u2")[1::2]
    member = samples.raw_npy("{'descr': '<V2', 'fortran_order': False, 'shape': (3,), }", upper_halves.tobytes())
    (tmp_path / "x").write_bytes(samples.archive({"w.npy": member}))
    found = nd.load(tmp_path / "x", ctx)["w"]
    assert (found.dtype, found.tolist()) == (ndrt.bfloat16, [1.5, -2, 2.0**100])


def test_bytes_after_the_end_and_the_litter_of_macos_are_passed_over(tmp_path):
    one, litter = samples.npy(samples.DENSE), b"\0\5\26\7" + bytes(50)
    for content in [
        samples.mxnet([samples.dense_record(samples.DENSE)]) + bytes(512),
        one + b"\n",
        one + samples.npy(np.zeros(1)),
        samples.archive({"arr_0.npy": one + b"padding"}),
        samples.archive({"arr_0.npy": one, "__MACOSX/": b"", "__MACOSX/._arr_0.npy": litter, "._arr_0.npy": litter}),
    ]:
        (tmp_path / "x").write_bytes(content)
        assert [array.tolist() for array in nd.load(tmp_path / "x")] == [samples.DENSE.tolist()]
    nd.save(tmp_path / "x.npz", {"__MACOSX/._w": nd.ones(1)})
    assert list(nd.load(tmp_path / "x.npz")) == ["__MACOSX/._w"]


def test_only_asking_for_a_foreign_entry_fails(ctx, tmp_path):
    foreign = {
        "note": np.array("epoch 3"),
        "config": np.array({"a": 1}),
        "record": np.zeros(2, [("a]'", "i4"), ("b", "f4", (2,))]),
        "spectrum": np.ones(2, "c8"),
        "raw": np.zeros(2, "V2"),
    }
    np.savez(tmp_path / "x.npz", **foreign, w=samples.DENSE)
    file = nd.ArrayFile(tmp_path / "x.npz")
    assert [entry.name for entry in file.entries] == [*foreign, "w"]
    assert [entry.dtype for entry in file.entries] == ["<U7", "|O", "structured", "<c8", "|V2", "float32"]
    assert file.entries[3] == nd.FileEntry("spectrum", "<c8", (2,), 16, "default")
    assert file.load("w", ctx).tolist() == samples.DENSE.tolist()
    for name in foreign:
        with pytest.raises(ndrt.error.FormatError, match=f"'{name}' cannot be loaded"):
            file.load(name)
    with pytest.raises(ndrt.error.FormatError, match=r"'note'.*'<U7'.*ask for the others by name"):
        file.load_all()


def test_parameters_load_from_beside_an_8_bit_float(ctx, tmp_path):
    import torch

    path = tmp_path / "x.safetensors"
    tensors = {"q": torch.ones(2).to(torch.float8_e4m3fn), "w": torch.tensor([1.0, 2.0])}
    pytest.importorskip("safetensors.torch").save_file(tensors, path)
    assert {entry.name: entry.dtype for entry in nd.ArrayFile(path).entries} == {"q": "F8_E4M3", "w": "float32"}
    params = ndrt.gluon.ParameterDict()
    w = params.get("w", shape=(2,))
    params.load(path, ctx, ignore_extra=True)
    assert w.data().tolist() == [1, 2]
    w.set_data([0, 0])
    w.initialize(ndrt.init.Load(path), ctx, force_reinit=True)
    assert w.data().tolist() == [1, 2]
    q = params.get("q", shape=(2,))
    with pytest.raises(ValueError, match=r'"q" cannot be loaded: .*F8_E4M3'):
        params.load(path, allow_missing=True)
    with pytest.raises(ValueError, match="no values that ndrt can read"):
        q.initialize(ndrt.init.Load(path, "zeros"))


def test_zip64_both_ways(tmp_path):
    """It takes over 65,535 members."""
    count = 66_000
    one = samples.npy(np.int8(1))
    (tmp_path / "x").write_bytes(samples.archive({f"w{i}.npy": one for i in range(count)}, zip64=True))
    nd.save(tmp_path / "y.npz", nd.load(tmp_path / "x"))
    ours = np.load(tmp_path / "y.npz")
    assert (len(ours), ours[f"w{count - 1}"]) == (count, 1)


def test_safetensors_both_ways_with_metadata(ctx, tmp_path):
    peer = pytest.importorskip("safetensors.numpy")
    arrays, metadata, path = every_kind(), {"format": "pt", "größe": 'a "b"\n'}, tmp_path / "x.safetensors"
    peer.save_file(arrays, path, metadata)
    file = nd.ArrayFile(path)
    assert (file.format, file.metadata) == ("safetensors", metadata)
    assert_same(file.load_all(ctx), arrays, ctx)
    nd.save(path, on(ctx, arrays), metadata=metadata)
    assert_same(peer.load_file(path), arrays)
    assert peer.safe_open(path, "numpy").metadata() == metadata
    assert list(nd.load(path)) == list(arrays)


def test_pytorch_maps_our_safetensors_and_bfloat16_survives_each_format(ctx, tmp_path):
    import torch

    peer = pytest.importorskip("safetensors.torch")
    tensors = {"odd": torch.ones(3, dtype=torch.uint8), "b": torch.randn(3).bfloat16(), "d": torch.randn(2).double()}
    peer.save_file(tensors, tmp_path / "x")
    arrays = {name: nd.ArrayFile(tmp_path / "x").load(name, ctx) for name in tensors}
    for extension in EXTENSIONS:
        nd.save(tmp_path / f"x.{extension}", arrays)
        arrays = nd.load(tmp_path / f"x.{extension}", ctx)
    torch.testing.assert_close(peer.load_file(tmp_path / "x.safetensors"), tensors, rtol=0, atol=0)


@pytest.mark.parametrize("length", [0x112, 0x04034B50])
def test_a_header_whose_length_spells_a_magic_number_is_still_safetensors(tmp_path, length):
    (tmp_path / "x").write_bytes(samples.safetensors("{}".ljust(length)))
    assert nd.ArrayFile(tmp_path / "x").format == "safetensors"


def test_sparse_arrays_load_as_dense(ctx, tmp_path):
    dense, csr, rows = samples.DENSE, samples.CSR, samples.ROW_SPARSE
    nothing = np.zeros(0, np.int64)
    cases = {
        "csr": (csr, dense),
        "rows": (rows, dense),
        "unsorted": ({"data": dense[[2, 0]], "indices": np.array([2, 0], np.int32)}, dense),
        "columns": (csr | {"data": csr["data"][[0, 2, 1]], "indices": np.array([1, 2, 0])}, dense),
        "no csr": ({"data": dense[:0, 0], "indices": nothing, "indptr": nothing}, 0 * dense),
        "no rows": ({"data": dense[:0], "indices": nothing}, 0 * dense),
    }
    large = np.random.default_rng(0).integers(0, 2, (150, 100)).astype(np.float16)
    indptr = np.concatenate([[0], np.cumsum(large.sum(1, int))])
    cases["large"] = ({"data": large[large != 0], "indices": large.nonzero()[1], "indptr": indptr}, large)
    records = [samples.sparse_record(array.shape, **parts) for parts, array in cases.values()]
    members = {}
    for name, (parts, array) in cases.items():
        members |= samples.sparse_members(name, array.shape, parts)
    for content in [
        samples.mxnet(records, [name.encode() for name in cases]),
        samples.archive(members),
        samples.archive(members, zipfile.ZIP_DEFLATED),
    ]:
        (tmp_path / "x").write_bytes(content)
        assert [entry.stype for entry in nd.ArrayFile(tmp_path / "x").entries[:2]] == ["csr", "row_sparse"]
        assert_same(nd.load(tmp_path / "x", ctx), {name: array for name, (_, array) in cases.items()}, ctx)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_list_stays_a_list_and_may_be_empty(tmp_path, extension):
    path = tmp_path / f"x.{extension}"
    nd.save(path, [nd.full(1, i, dtype="int8" if i % 2 else "int64") for i in range(12)])
    assert [array.item() for array in nd.load(path)] == list(range(12))
    assert [nd.ArrayFile(path).load(key).item() for key in ("[10]", "arr_10", 10, -2)] == [10] * 4
    nd.save(path, [])
    assert nd.load(path) == []


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_large_views_save_as_their_values(ctx, tmp_path, extension):
    """They are larger than the pieces in which arrays are written."""
    values = np.arange(3 * 700 * 900, dtype=np.int32).reshape(3, 700, 900)
    views = {
        "dense": lambda x: x,
        "transposed": lambda x: x.transpose(),
        "reversed": lambda x: x[::-1, ::-1, 1:],
        "stepped": lambda x: x.reshape(-1)[1::3],
    }
    x, path = nd.array(values, ctx, "int32"), tmp_path / f"x.{extension}"
    broadcast = nd.broadcast_to(x[:1, :1], (2, 1000, 900))
    nd.save(path, {name: view(x) for name, view in views.items()} | {"broadcast": broadcast})
    expected = {name: view(values) for name, view in views.items()}
    assert_same(nd.load(path, ctx), expected | {"broadcast": np.tile(values[0, 0], (2, 1000, 1))}, ctx)


@pytest.mark.parametrize("extension", ["params", "npz"])
def test_a_file_larger_than_the_pinned_buffer_loads_from_several_threads(ctx, tmp_path, extension):
    random = np.random.default_rng(0)
    sizes = [3, 70_000_001, 0, 1, 9_000_003, *range(5, 900), 33_000_000]
    arrays = {f"w{i}": np.frombuffer(random.bytes(size), np.uint8) for i, size in enumerate(sizes)}
    nd.save(tmp_path / f"x.{extension}", {name: nd.from_numpy(array) for name, array in arrays.items()})
    file = nd.ArrayFile(tmp_path / f"x.{extension}")
    assert file.load("w0", ctx).tolist() == arrays["w0"].tolist()
    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(file.load_all, [ctx, ctx]):
            assert all(np.array_equal(found[name].asnumpy(), array) for name, array in arrays.items())


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_listing_reads_no_data_and_one_array_loads_alone(ctx, tmp_path, extension):
    def bytes_read():
        with open("/proc/self/io") as counters:  # noqa: PTH123
            return int(counters.readline().split()[1])

    path = tmp_path / f"x.{extension}"
    nd.save(path, {"large": nd.zeros(1 << 20), "small": nd.ones((2, 3), dtype="int8"), "last": nd.zeros(1 << 20)})
    nd.ArrayFile(path).load("small", ctx)  # The first use of a GPU reads its libraries.
    before = bytes_read()
    file = nd.ArrayFile(path)
    assert file.entries[1] == nd.FileEntry("small", "int8", (2, 3), 6, "default")
    assert file.load("small", ctx).tolist() == [[1, 1, 1]] * 2
    assert bytes_read() - before < 100_000
    with pytest.raises(KeyError, match="did you mean 'small'"):
        file.load("smal")
    with pytest.raises(IndexError):
        file.load(3)


def test_the_format_can_be_named_and_must_fit_the_options(tmp_path):
    x = nd.ones(2)
    nd.save(tmp_path / "x.params", {"w": x}, format="npz")
    assert np.load(tmp_path / "x.params")["w"].tolist() == [1, 1]
    for name, data, options, message in [
        ("y", x, {"format": "hdf5"}, "they are mxnet, npz"),
        ("y", x, {"metadata": {"a": "b"}}, "only safetensors"),
        ("y", x, {"compress": True}, "only npz"),
        ("y.npy", [x, x], {}, "holds one"),
        ("y.safetensors", {"__metadata__": x}, {}, "reserves"),
        ("y.safetensors", {"\udcff": x}, {}, "not UTF-8"),
        ("y.npz", {"\udcff": x}, {}, "not UTF-8"),
        *[("y.npz", {name: x}, {}, "no control codes") for name in ["a\0b", "a\x1b"]],
        *[("y.npz", {name: x}, {}, "outside the folder") for name in ["../w", "/w", "a/../../w", "..\\w", "C:\\w"]],
    ]:
        with pytest.raises(ndrt.error.ValueError, match=message):
            nd.save(tmp_path / name, data, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["x.params"]


def test_an_argument_of_the_wrong_kind_is_named(tmp_path):
    with pytest.raises(ndrt.error.TypeError, match="save: expected a path first, got NDArray"):
        nd.save(nd.ones(1), tmp_path / "x")
    with pytest.raises(ndrt.error.TypeError, match="load: expected a path first, got int"):
        nd.load(3)
    with pytest.raises(ndrt.error.TypeError, match="as `limits`"):
        nd.load(tmp_path / "x", limits="rank=3")


@pytest.mark.parametrize("extension", [*EXTENSIONS, "npy"])
@pytest.mark.parametrize("killed", [False, True])
def test_a_save_that_fails_or_is_killed_leaves_the_old_file(tmp_path, extension, killed):
    """A limit on the size of files does either, in the middle of the data."""
    path = tmp_path / f"x.{extension}"
    path.write_text("old")
    program = f"""
import resource, signal, ndrt
signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if killed else "SIG_IGN"})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
ndrt.nd.save({str(path)!r}, ndrt.nd.zeros(100_000))
"""
    result = subprocess.run([sys.executable, "-B", "-c", program], capture_output=True, text=True, check=False)
    assert result.returncode == (-signal.SIGXFSZ if killed else 1)
    assert killed or "File too large" in result.stderr
    assert path.read_text() == "old"
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_RDWR))
    except OSError:
        return  # This file system cannot keep a killed process from leaving its temporary.
    assert list(tmp_path.iterdir()) == [path]


def test_children_that_are_forked_during_a_save_do_not_write_to_its_file(run, tmp_path):
    program = """
import ctypes, os, threading, warnings, ndrt
warnings.simplefilter("ignore")
arrays = {str(i): ndrt.nd.full(20, i) for i in range(20_000)}
saver = threading.Thread(target=ndrt.nd.save, args=("x.params", arrays))
saver.start()
while saver.is_alive():
    if os.fork() == 0:
        ctypes.CDLL(None).exit(0)
    os.wait()
assert [int(array[0].item()) for array in ndrt.nd.load("x.params").values()] == list(range(20_000))
"""
    run(sys.executable, "-c", program, cwd=tmp_path)


def test_a_save_says_so_if_a_load_would_refuse_it(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("NDRT_FILE_LIMITS", "growth_floor=1000")
    nd.save(tmp_path / "x.npz", nd.zeros(1_000_000), compress=True)
    assert "NDRT_FILE_LIMITS=growth=" in capfd.readouterr().err
    assert nd.load(tmp_path / "x.npz", limits={"growth": 10_000})[0].shape == (1_000_000,)
