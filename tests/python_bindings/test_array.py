"""NDArray as a Python object: conversions, protocols, pickling and errors."""

import copy
import errno
import gc
import importlib
import pickle
import threading
import weakref

import list_format
import numpy as np
import pytest
import torch

import ndrt as mx
from ndrt import nd

DTYPES = ["float16", "float32", "float64", "bool", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))]


def test_array_gives_float32_unless_told_and_from_numpy_keeps_the_dtype(ctx):
    integers = np.arange(3)
    assert nd.array(integers, ctx).dtype is nd.array([[1, 2]], ctx).dtype is nd.array(2, ctx).dtype is np.float32
    assert nd.array(nd.from_numpy(integers), ctx).dtype is np.int64
    assert nd.array([2**62 + 1], ctx, int).item() == 2**62 + 1
    assert nd.array([1.5], ctx, mx.bfloat16).dtype is mx.bfloat16
    assert nd.array([1.5], ctx, "bfloat16").asnumpy().dtype == np.float32
    assert nd.array(np.arange(3, dtype=">i2")[::-1], ctx).tolist() == [2, 1, 0]


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_dtype_goes_to_numpy_and_through_pickle(ctx, dtype):
    values = np.arange(6).reshape(2, 3).astype(dtype)
    x = nd.array(values, ctx, dtype).T
    for found in (x, pickle.loads(pickle.dumps(x)), copy.deepcopy(x)):
        assert found.context == ctx
        np.testing.assert_array_equal(found.asnumpy(), values.T, strict=True)
    assert x[2, 1].asscalar().dtype == dtype


def test_a_pickle_from_a_gpu_that_is_missing_opens_on_the_cpu():
    stored = b"cndrt._array\nunpickle\n(C\x04\x01\x00\xfe\xff(I2\ntVint16\nVgpu\nI63\ntR."
    x = pickle.loads(stored)
    assert (x.tolist(), x.context) == ([1, -2], mx.cpu())


def test_numpy_shares_host_memory_and_asnumpy_never_does():
    values = np.arange(6.0)
    x = nd.from_numpy(values[::-2])
    watch = weakref.ref(values)
    x[0] = 50
    np.asarray(x)[1] = 30
    x.asnumpy()[2] = np.array(x)[2] = nd.from_numpy(values, zero_copy=False)[1] = -1
    assert values.tolist() == [0, 1, 2, 30, 4, 50]
    del values
    assert watch() is not None
    del x
    assert watch() is None


def test_read_only_memory_stays_so_in_both_directions():
    x = nd.from_numpy(np.frombuffer(bytes(8), np.float32))
    with pytest.raises(ValueError, match="read-only"):
        x[0] = 1
    assert not np.asarray(x).flags.writeable
    assert not np.asarray(nd.zeros(1).broadcast_to(3)).flags.writeable


def test_numpy_copies_from_a_gpu_unless_forbidden(gpu):
    x = nd.ones(2, mx.gpu())
    assert np.asarray(x, np.int8).tolist() == [1, 1]
    with pytest.raises(ValueError, match="cannot share"):
        x.__array__(copy=False)


def test_it_behaves_as_a_python_value(ctx):
    x = nd.array([[1, 2], [3, 4]], ctx)
    assert repr(x) == f"\n[[1. 2.]\n [3. 4.]]\n<NDArray 2x2 @{ctx}>"
    assert [row.tolist() for row in x] == [[1, 2], [3, 4]]
    assert (len(x), x.size, x.ndim, x.T.strides, x.nbytes) == (2, 4, 2, (1, 2), 16)
    assert (float(x[0, 1]), int(x[1, 0]), f"{x.mean():.2f}", "abcd"[x.argmax()]) == (2, 3, "2.50", "d")
    assert x[(x > 1) & ~(x == 3) | False].tolist() == [2, 4]
    assert (2**x).tolist() == [[2, 4], [8, 16]]
    assert {x: 1}[x] == 1
    assert x.sum() == 10
    assert x != None  # noqa: E711
    assert x.as_in_context(ctx) is x.astype("float32", copy=False) is x
    assert x.copyto(nd.zeros((2, 2), dtype="int32")).tolist() == [[1, 2], [3, 4]]
    assert x.reshape(4, 1).shape == x.reshape((-3, 1)).shape == x.reshape(shape=(-1, 1)).shape == (4, 1)
    assert nd.slice(x, (None, 1), (1, None)).tolist() == [[2]]


def test_other_libraries_arrays_index_and_numpy_reduces():
    x = nd.arange(3)
    assert [x[torch.tensor(key)].tolist() for key in (1, [1], [0, 2], [False, True, False])] == [1, [1], [0, 2], [1]]
    x[np.int64(1)][...] = 4
    assert (np.mean(x), np.sum(x), np.var(x[:2])) == (2, 6, 4)
    assert mx.ndarray is nd is importlib.import_module("ndrt.ndarray")


def test_a_with_block_sets_the_context_of_its_own_thread(ctx):
    elsewhere = []
    with ctx:
        assert nd.zeros(1).context == nd.array([1]).context == nd.random.uniform().context == ctx
        with mx.cpu():
            assert nd.arange(2).context == mx.cpu()
        thread = threading.Thread(target=lambda: elsewhere.append(mx.current_context()))
        thread.start()
        thread.join()
        assert mx.current_context() == ctx
    assert elsewhere == [mx.current_context()] == [mx.cpu()]
    assert pickle.loads(pickle.dumps(ctx)) in {ctx}


@pytest.mark.parametrize(
    ("action", "kind", "text"),
    [
        (lambda x: x + nd.ones(2), ValueError, r"add: shapes \(2, 3\) and \(2,\)"),
        (lambda x: x + np.ones(3), TypeError, "nd.array"),
        (lambda x: np.ones(3) * x, TypeError, "nd.array"),
        (lambda x: x + 10**30, ValueError, "64 bits"),
        (lambda x: x & x, TypeError, "logical_and"),
        (lambda x: x[2], IndexError, "index 2 is out of range"),
        (lambda x: x[10**30], IndexError, "out of range"),
        (lambda x: x[0, 0, 0], IndexError, "too many"),
        (lambda x: x[1.5], IndexError, "1.5"),
        (lambda x: x["a"], IndexError, "'a'"),
        (lambda x: x[:"a"], TypeError, "slice"),
        (lambda x: x[[0, 1], [0, 3]], IndexError, "index 3"),
        (lambda x: x[[0, 1], [0, 1, 2]], IndexError, "broadcast"),
        (lambda x: x[:, [True, False]], IndexError, "mask"),
        (lambda x: x.sum(axis="last"), TypeError, "sum: attribute 'axis'"),
        (lambda x: x.sum(axis=1.5), TypeError, "sum: attribute 'axis': expected an integer, got float"),
        (lambda x: x.sum(axis=2), ValueError, "axis 2"),
        (lambda x: x.astype("flaot32"), TypeError, "flaot32"),
        (lambda x: x.astype(complex), TypeError, "complex"),
        (lambda x: x.pad(mode="edge"), TypeError, "'pad_width' is missing"),
        (lambda x: x.asscalar(), ValueError, "one element"),
        (bool, ValueError, "any"),
        (lambda x: nd.exp([1]), TypeError, "exp: input 'data' must be an NDArray"),
        (lambda x: nd.exp(x, out=3), TypeError, "`out`"),
        (lambda x: nd.array([[1], [2, 3]]), ValueError, "array: "),
        (lambda x: nd.array([1], np.float32), TypeError, "dtype="),
        (lambda x: nd.array(None), TypeError, "None"),
        (lambda x: nd.array(np.array([1j])), TypeError, "complex"),
        (lambda x: nd.zeros((2**25, 2**25)), MemoryError, "no room"),
        (lambda x: nd.zeros(2, "gpu(99)"), mx.error.DeviceError, r"gpu\(99\) is not available"),
        (lambda x: nd.load(__file__), mx.error.FormatError, "test_array.py"),
        (lambda x: x.backward(), RuntimeError, "no recorded history"),
    ],
)
def test_an_error_is_ours_and_the_fitting_built_in(action, kind, text):
    with pytest.raises(kind, match=text) as caught:
        action(nd.ones((2, 3)))
    assert isinstance(caught.value, mx.Error)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_bad_index_on_the_gpu_is_raised_by_the_read_and_the_device_survives(gpu):
    x = nd.arange(10, ctx=mx.gpu())
    taken = x[nd.array([0, 20], mx.gpu())]
    with pytest.raises(IndexError, match="index 20"):
        taken.asnumpy()
    assert x[[0, 2]].tolist() == [0, 2]


def test_save_and_load_take_an_array_a_list_or_a_dict(ctx, tmp_path):
    x, path = nd.array([[1, 2]], ctx), tmp_path / "x"
    with pytest.raises(FileNotFoundError, match=r"^cannot read") as caught:
        nd.load(path)
    assert caught.value.errno == errno.ENOENT
    nd.save(path, x)
    assert [found.tolist() for found in nd.load(str(path))] == [[[1, 2]]]
    nd.save(path, {"w": x.T, "größe": x})
    np.testing.assert_array_equal(list_format.read(path)["w"], [[1], [2]])
    with pytest.raises(TypeError, match="NDArray"):
        nd.save(path, {"w": np.ones(2)})
    assert {name: found.context for name, found in nd.load(path, ctx).items()} == {"w": ctx, "größe": ctx}
    nd.save(path, {"bad \udcff byte": x})
    assert list(nd.load(path)) == ["bad \udcff byte"]


def test_random_takes_mxnets_arguments_and_repeats_after_a_seed(ctx):
    def draws(context):
        mx.random.seed(7)
        return [
            nd.random.uniform(-1, 1, (2, 3), ctx=context).tolist(),
            nd.random.randint(0, 9, 4, ctx=context).tolist(),
        ]

    assert draws(ctx) == draws(mx.cpu())
    out = nd.zeros((50, 40), ctx, "float64")
    assert nd.random.normal(5, 2, out=out) is out
    assert (out.asnumpy().mean(), out.asnumpy().std()) == pytest.approx((5, 2), abs=0.2)
    assert (nd.random.uniform().shape, nd.random.randn(2, 3).shape) == ((1,), (2, 3))
    shuffled = nd.random.shuffle(nd.arange(20, ctx=ctx)).tolist()
    assert shuffled != sorted(shuffled) == list(range(20))


def test_arrays_free_their_memory_without_the_collector(ctx):
    gc.collect()
    before = mx.context.memory_stats(ctx).in_use
    x = nd.ones((100, 100), ctx)
    np.asarray(x[[1, 2]] + x.sum())
    assert mx.context.memory_stats(ctx).in_use >= before + x.nbytes
    del x
    assert mx.context.memory_stats(ctx).in_use == before
