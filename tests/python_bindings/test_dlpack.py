import ctypes
import importlib
import os
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import ndrt as mx
from ndrt import nd

NUMPY_IS_VERSIONED = np.lib.NumpyVersion(np.__version__) >= "2.2.5"
SLOW = 10**8  # GPU cycles: about 50 ms.


def import_peer(name):
    if os.environ.get("NDRT_REQUIRE_GPU") == "1":
        return importlib.import_module(name)
    return pytest.importorskip(name)


def torch_device(ctx):
    return "cuda" if ctx.device_type == "gpu" else "cpu"


def flags_of(capsule):
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return ctypes.c_uint64.from_address(pointer_of(capsule, b"dltensor_versioned") + 24).value


def test_numpy_views_go_both_ways_without_a_copy():
    values = np.arange(24.0).reshape(2, 3, 4)
    view = values.T[1:, ::-1]
    x = mx.from_dlpack(view)
    x[0, 0, 0] = -1
    assert (x.strides, values[0, 2, 1]) == ((1, -4, 12), -1)
    back = np.from_dlpack(x[::2])
    assert np.shares_memory(back, values)
    np.testing.assert_array_equal(back, view[::2])
    watch = weakref.ref(values)
    del values, view, x, back
    assert watch() is None


@pytest.mark.skipif(not NUMPY_IS_VERSIONED, reason="this NumPy has only the legacy struct")
def test_read_only_goes_both_ways():
    x = mx.from_dlpack(np.frombuffer(bytes(8), np.int32))
    with pytest.raises(ValueError, match="read-only"):
        x += 1
    assert not np.from_dlpack(x).flags.writeable
    assert np.from_dlpack(x, copy=True).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        x.__dlpack__()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "int8", "uint8", "int64", "bool"])
def test_pytorch_views_go_both_ways_without_a_copy(ctx, dtype):
    tensor = torch.arange(12, device=torch_device(ctx)).reshape(3, 4).to(getattr(torch, dtype)).T[1:]
    x = mx.from_dlpack(tensor)
    assert (x.context, x.tolist()) == (ctx, tensor.tolist())
    back = torch.from_dlpack(x)
    assert (back.data_ptr(), back.stride(), back.dtype) == (tensor.data_ptr(), tensor.stride(), tensor.dtype)


def test_a_reversed_view_is_refused_to_pytorch_which_would_abort(ctx):
    x = nd.arange(3, ctx=ctx)[::-1]
    with pytest.raises(BufferError, match="contiguous"):
        torch.from_dlpack(x)
    assert torch.from_dlpack(x.contiguous()).tolist() == [2, 1, 0]


@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_no_axes_and_no_elements(ctx, shape):
    assert mx.from_dlpack(torch.from_dlpack(nd.ones(shape, ctx))).tolist() == np.ones(shape).tolist()


def test_a_capsule_serves_once_and_an_unused_one_frees_its_array(ctx):
    before = mx.context.memory_stats(ctx).in_use
    for capsule in (nd.ones(2, ctx).to_dlpack_for_read(), nd.ones(2, ctx).__dlpack__(max_version=(1, 0))):
        assert nd.from_dlpack(capsule).tolist() == [1, 1]
        with pytest.raises(ValueError, match="used already"):
            nd.from_dlpack(capsule)
    nd.ones(2, ctx).__dlpack__()
    assert mx.context.memory_stats(ctx).in_use == before
    assert torch.utils.dlpack.from_dlpack(nd.ones(2, ctx).to_dlpack_for_write()).tolist() == [1, 1]


def test_an_old_producer_is_asked_again_without_the_new_keywords():
    class Old:
        def __dlpack_device__(self):
            return 1, 0

        def __dlpack__(self, stream=None):
            return np.ones(2).__dlpack__()

    assert mx.from_dlpack(Old()).tolist() == [1, 1]


def test_copies_are_made_flagged_and_refused_as_the_standard_says(ctx):
    x = nd.ones(2, ctx)
    mx.from_dlpack(x, copy=True)[0] = 5
    mx.from_dlpack(x, device=ctx, copy=False)[1] = 7
    assert x.tolist() == [1, 7]
    assert [flags_of(x.__dlpack__(max_version=(1, 1), copy=copy)) for copy in (None, False, True)] == [0, 0, 2]
    assert flags_of(x.broadcast_to((3, 2)).__dlpack__(max_version=(2, 0))) == 1
    with pytest.raises(BufferError, match="device type"):
        x.__dlpack__(dl_device=(8, 0))
    with pytest.raises(BufferError, match="stream"):
        x.__dlpack__(stream=0)
    with pytest.raises(AttributeError, match="__dlpack"):
        mx.from_dlpack([1, 2])
    with pytest.raises(TypeError, match="complex"):
        mx.from_dlpack(np.ones(2, complex))


def test_a_gpu_array_reaches_the_host_only_by_a_copy(gpu):
    x = nd.ones(2, mx.gpu())
    assert np.from_dlpack(x, device="cpu").tolist() == [1, 1]
    assert mx.from_dlpack(np.ones(2), device=mx.gpu()).context == mx.gpu()
    assert mx.from_dlpack(torch.ones(2).pin_memory()).context == mx.cpu()
    with pytest.raises(BufferError, match="needs a copy"):
        x.__dlpack__(dl_device=(1, 0), copy=False)
    with pytest.raises(BufferError, match="needs a copy"):
        mx.from_dlpack(x, device=mx.cpu(), copy=False)


@pytest.mark.parametrize("stream", [None, 1, 2, "real"])
def test_the_consumers_stream_sees_a_slow_write_and_the_host_does_not_wait(gpu, stream):
    cupy = import_peer("cupy")
    producer = torch.cuda.Stream()
    consumer = (
        cupy.cuda.Stream(non_blocking=True)
        if stream == "real"
        else {2: cupy.cuda.Stream.ptds}.get(stream, cupy.cuda.Stream.null)
    )
    x, seen = nd.zeros(1000, mx.gpu()), cupy.zeros(1000, "float32")
    for slow in (0, SLOW):  # The first round loads the kernels, which waits.
        torch.cuda.synchronize()
        with torch.cuda.stream(producer), mx.stream(producer):
            torch.cuda._sleep(slow)
            x += 1
        capsule = x.__dlpack__(stream=consumer.ptr if stream == "real" else stream)
        address = torch.from_dlpack(capsule).data_ptr()
        cupy.cuda.runtime.memcpyAsync(seen.data.ptr, address, x.nbytes, cupy.cuda.runtime.memcpyDefault, consumer.ptr)
    assert not producer.query()
    consumer.synchronize()
    assert set(seen.tolist()) == {2}


def test_an_import_sees_the_producers_slow_write_and_holds_its_memory_for_our_slow_read(gpu):
    producer, ours = torch.cuda.Stream(), torch.cuda.Stream()
    for slow in (0, SLOW):
        torch.cuda.synchronize()
        with torch.cuda.stream(producer), mx.stream(ours):
            tensor = torch.zeros(1000, device="cuda")
            torch.cuda._sleep(slow)
            x = mx.from_dlpack(tensor.fill_(3))
            with torch.cuda.stream(ours):
                torch.cuda._sleep(slow)
            doubled = x * 2
            del tensor, x
            torch.full((1000,), 9.0, device="cuda")  # Would take the same block, if it were free.
    assert not ours.query()
    assert set(doubled.tolist()) == {6}


def test_pytorchs_graph_captures_our_ops(gpu):
    tensor, graph = torch.zeros(4, device="cuda"), torch.cuda.CUDAGraph()
    x = mx.from_dlpack(tensor)
    (x + 1).cumsum()
    with torch.cuda.graph(graph), mx.stream(torch.cuda.current_stream()):
        result = torch.from_dlpack((x + 1).cumsum()) * 10
    tensor.fill_(1)
    graph.replay()
    assert result.tolist() == [20, 40, 60, 80]


def test_cupy_views_go_both_ways_without_a_copy(gpu):
    cupy = import_peer("cupy")
    view = cupy.asarray(np.arange(12.0).reshape(3, 4)).T[1:, ::-1]
    x = mx.from_dlpack(view)
    x += 1
    back = cupy.from_dlpack(x)
    assert (back.data.ptr, back.strides) == (view.data.ptr, view.strides)
    assert back.tolist() == x.tolist() == (np.arange(12.0).reshape(3, 4).T[1:, ::-1] + 1).tolist()


def test_jax_goes_both_ways_without_a_copy(gpu):
    jnp = import_peer("jax.numpy")
    theirs = jnp.arange(12.0).reshape(3, 4)
    x = mx.from_dlpack(theirs)
    assert torch.from_dlpack(x.T[0]).data_ptr() == theirs.unsafe_buffer_pointer()
    doubled = x * 2
    back = jnp.from_dlpack(doubled)
    assert back.unsafe_buffer_pointer() == torch.from_dlpack(doubled).data_ptr()
    assert back.tolist() == (2 * np.arange(12.0).reshape(3, 4)).tolist()
    assert jnp.from_dlpack(doubled.T).tolist() == doubled.T.tolist()


@pytest.mark.parametrize("place", [{"device": SimpleNamespace(index=63)}, {"device_id": 63}])
def test_a_stream_is_used_on_the_gpu_that_it_names(place):
    with pytest.raises(mx.Error, match=r"gpu\(63\)"):
        mx.stream(SimpleNamespace(cuda_stream=0, **place))
