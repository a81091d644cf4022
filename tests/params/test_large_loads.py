"""A load into parameters that is too large to hold in memory: its bound on memory, and that it is all or nothing."""

import contextlib
import fcntl
import os
import resource
import threading
import zipfile

import numpy as np
import pytest
import sample_files as samples

import ndrt
from ndrt import gluon, init, nd
from ndrt.gluon import nn, rnn

# A load holds up to 24 MiB in memory, and reads more in slabs of 2^19 elements. The rows of `wide` are longer.
SHAPES = {"tall": (6001, 2003), "wide": (2, 600_011), "scalar": (), "cube": (3, 700, 900), "last": (1001, 997)}
SPARE_BYTES = 32e6


@pytest.fixture(scope="module")
def arrays():
    random = np.random.default_rng(0)
    return {name: np.array(random.integers(1, 200, shape, np.uint8), np.float32) for name, shape in SHAPES.items()}


def write_npz(path, arrays):
    with path.open("wb") as file:
        np.savez(file, **arrays)


def by_ndrt(format):
    return lambda path, arrays: nd.save(path, {name: nd.array(x) for name, x in arrays.items()}, format=format)


def write_sparse(path, arrays, order=slice(None)):
    """`tall` by rows, and `last` as csr."""
    tall, last = arrays["tall"], arrays["last"]
    rows = np.flatnonzero(tall.any(1))[order]
    indptr = np.concatenate([[0], np.cumsum((last != 0).sum(1))])
    members = {f"{name}.npy": samples.npy(x) for name, x in arrays.items() if name not in ("tall", "last")}
    members |= samples.sparse_members("tall", tall.shape, {"data": tall[rows], "indices": rows})
    parts = {"data": last[last != 0], "indices": last.nonzero()[1], "indptr": indptr}
    path.write_bytes(samples.archive(members | samples.sparse_members("last", last.shape, parts)))


WRITERS = {
    "mxnet": by_ndrt("mxnet"),
    "safetensors": by_ndrt("safetensors"),
    "npz": write_npz,
    "fortran": lambda path, arrays: write_npz(path, {name: x.astype(">f4", order="F") for name, x in arrays.items()}),
    "shards": lambda path, arrays: samples.write_shards(path, [{name: x} for name, x in arrays.items()]),
    "sparse": write_sparse,
}


def make_params(ctx=None, dtype="float32"):
    """Initialized if there is a context."""
    params = gluon.ParameterDict()
    for name, shape in SHAPES.items():
        params.get(name, shape=shape, dtype=dtype, grad_req="null")
    if ctx is not None:
        params.initialize(init.Constant(-1), ctx)
    return params


def holds(params, arrays):
    return all(np.array_equal(copy.asnumpy(), arrays[name]) for name, p in params.items() for copy in p.list_data())


def is_untouched(params):
    return all((p.data() == -1).all() for p in params.values())


@contextlib.contextmanager
def little_spare_memory(ctx):
    """Beyond what is in use at the end."""
    contexts = {ctx, ndrt.cpu()}
    for each in contexts:
        ndrt.context.reset_peak_memory(each)
    yield
    assert sum(stats.peak_in_use - stats.in_use for stats in map(ndrt.context.memory_stats, contexts)) < SPARE_BYTES


@pytest.mark.parametrize("writer", WRITERS)
def test_it_needs_little_memory_beyond_the_parameters(ctx, tmp_path, arrays, writer):
    WRITERS[writer](tmp_path / "x", arrays)
    for dtype in ("float32", "float16"):
        fresh, ready = make_params(None, dtype), make_params(ctx, dtype)
        handle = ready["tall"].data()
        for params in (fresh, ready):
            with little_spare_memory(ctx):
                params.load(tmp_path / "x", ctx, cast_dtype=True)
            assert holds(params, arrays)
        assert np.array_equal(handle.asnumpy(), arrays["tall"])


def test_arrays_in_memory_are_cast_without_a_copy(ctx, arrays):
    params, given = make_params(ctx, "float64"), {name: nd.array(x, ctx) for name, x in arrays.items()}
    with little_spare_memory(ctx):
        params.load_dict(given, cast_dtype=True)
    assert holds(params, arrays)


def test_every_copy_gets_the_values_and_the_saved_dtype(ctx, tmp_path, arrays):
    write_npz(tmp_path / "x", arrays)
    for dtype in ("float32", "int8"):
        params = make_params([ctx, ndrt.cpu()], dtype)
        params.load(tmp_path / "x", cast_dtype=True, dtype_source="saved")
        assert holds(params, arrays)


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)], ids=["in order", "reversed"])
def test_sparse_rows_that_are_left_out_become_zeros(ctx, tmp_path, arrays, order):
    kept = np.random.default_rng(0).random((6001, 1)) < 0.2
    sparse = arrays | {"tall": arrays["tall"] * kept, "last": arrays["last"] * (arrays["last"] < 20)}
    write_sparse(tmp_path / "x", sparse, order)
    params = make_params(ctx)
    params.load(tmp_path / "x")
    assert holds(params, sparse)


def flip_a_late_bit(path, arrays):
    write_npz(path, arrays)
    content = bytearray(path.read_bytes())
    content[-5000] ^= 1
    path.write_bytes(content)


def cut_short(path, arrays):
    WRITERS["safetensors"](path, arrays)
    os.truncate(path, path.stat().st_size - 1)


def put_in_a_bad_column(path, arrays):
    write_sparse(path, arrays)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["last/indices.npy"] = members["last/indices.npy"][:-8] + np.int64(997).tobytes()
    path.write_bytes(samples.archive(members))


def put_in_large_values(path, arrays):
    last = arrays["last"].copy()
    last[0, 0], last[-1, -1] = 1e5, 2e5
    write_npz(path, arrays | {"last": last})


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (flip_a_late_bit, "last.npy.* is damaged"),
        (cut_short, "cannot read"),
        (put_in_a_bad_column, "column 997 of 997"),
        (put_in_large_values, r"2 values that float16 cannot hold \(100000 would be inf\)"),
    ],
)
def test_a_fault_in_the_last_array_changes_nothing(ctx, tmp_path, arrays, damage, cause):
    damage(tmp_path / "x", arrays)
    fresh, ready = make_params(None, "float16"), make_params(ctx, "float16")
    for params in (fresh, ready):
        with pytest.raises(ndrt.error.Error, match=cause):
            params.load(tmp_path / "x", ctx, cast_dtype=True)
    assert is_untouched(ready)
    for parameter in fresh.values():
        with pytest.raises(ndrt.error.Error, match="no values yet"):
            parameter.data()


def test_one_error_lists_names_and_values(ctx, tmp_path, arrays):
    put_in_large_values(tmp_path / "x", arrays | {"other": arrays["scalar"]})
    with pytest.raises(ValueError, match=r'(?s)not a parameter.*"other".*"last" has 2 values'):
        make_params(ctx, "float16").load(tmp_path / "x", cast_dtype=True)


def test_a_file_that_changes_after_it_was_opened_changes_nothing(ctx, tmp_path, arrays):
    WRITERS["mxnet"](tmp_path / "x", arrays)
    params, file = make_params(ctx), nd.ArrayFile(tmp_path / "x")
    os.truncate(tmp_path / "x", (tmp_path / "x").stat().st_size - 1000)
    with pytest.raises(OSError, match="has changed"):
        params.load(file)
    assert is_untouched(params)


@contextlib.contextmanager
def once_writing_has_begun(params, action):
    has_ended = threading.Event()

    def watch():
        while not has_ended.is_set() and params["tall"].data()[0, 0].item() == -1:
            pass
        action()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        has_ended.set()
        watcher.join()


def test_a_program_that_opens_the_file_to_write_waits_for_the_load(tmp_path, arrays):
    path, params = tmp_path / "x", make_params(ndrt.cpu())
    write_npz(path, arrays)
    with path.open("rb") as file:
        try:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError:
            pytest.skip("this file system grants no leases")
    with once_writing_has_begun(params, lambda: path.write_bytes(b"")):
        params.load(path)
    assert holds(params, arrays)


@pytest.mark.parametrize("writer", WRITERS)
def test_a_program_that_has_the_file_open_cannot_leave_a_load_half_done(tmp_path, arrays, writer):
    path, params = tmp_path / "x", make_params(ndrt.cpu())
    WRITERS[writer](path, arrays)
    last = max(path.glob("*.safetensors")) if path.is_dir() else path
    with last.open("r+b") as file, once_writing_has_begun(params, lambda: file.truncate(0)):
        params.load(path)
    assert holds(params, arrays)


def test_without_a_lease_the_values_wait_in_a_file_that_leaves_no_trace(ctx, tmp_path, arrays, monkeypatch):
    write_npz(tmp_path / "x", arrays)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    params = make_params(ctx, "float16")
    with (tmp_path / "x").open("r+b"), little_spare_memory(ctx):
        params.load(tmp_path / "x", cast_dtype=True)
    assert holds(params, arrays)
    assert list(tmp_path.iterdir()) == [tmp_path / "x"]


@pytest.mark.parametrize("lack", ["folder", "room"])
def test_without_a_temporary_file_they_wait_in_memory(tmp_path, arrays, monkeypatch, lack):
    path, params = tmp_path / "x", make_params(ndrt.cpu())
    write_npz(path, arrays)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with contextlib.ExitStack() as stack:
        if lack == "folder":
            monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
        else:
            stack.callback(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 24, limits[1]))
        with path.open("r+b") as file, once_writing_has_begun(params, lambda: file.truncate(0)):
            params.load(path)
    assert holds(params, arrays)


def test_both_names_of_a_shared_parameter_must_agree(ctx, tmp_path, arrays):
    net, tall = nn.Sequential(), arrays["tall"]
    net.add(nn.Dense(6001, in_units=2003, use_bias=False))
    net.add(nn.Dense(6001, in_units=2003, use_bias=False, params=net[0].params))
    net.initialize(init.Constant(-1), ctx)
    other = tall.copy()
    other[-1, -1] += 1
    write_npz(tmp_path / "x", {"0.weight": tall, "1.weight": other})
    with pytest.raises(ValueError, match="one shared parameter, but differ"):
        net.load_parameters(tmp_path / "x")
    assert is_untouched(net.collect_params())

    write_npz(tmp_path / "x", {"0.weight": tall, "1.weight": tall})
    with little_spare_memory(ctx):
        net.load_parameters(tmp_path / "x")
    assert np.array_equal(net[1].weight.data().asnumpy(), tall)
    write_npz(tmp_path / "x", {"0.weight": other, "1.weight": np.asfortranarray(other)})
    net.load_parameters(tmp_path / "x")
    assert np.array_equal(net[1].weight.data().asnumpy(), other)


@pytest.mark.parametrize("writer", ["mxnet", "npz"])
def test_a_flat_vector_is_read_in_its_parts(ctx, tmp_path, writer):
    layer = rnn.LSTM(800, 2, input_size=801)
    vector = np.arange(3200 * (801 + 3 * 800 + 4), dtype=np.float32)
    WRITERS[writer](tmp_path / "x", {"rnn_param": vector})
    with little_spare_memory(ctx):
        layer.load_parameters(tmp_path / "x", ctx)
    names = [f"l{i}_{side}_{kind}" for kind in ("weight", "bias") for i in (0, 1) for side in ("i2h", "h2h")]
    assert np.array_equal(np.concatenate([getattr(layer, name).data().asnumpy().ravel() for name in names]), vector)
