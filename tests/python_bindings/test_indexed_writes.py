"""`x[indices] = v` writes the selected elements, in place, and no others."""

import mmap
import threading

import numpy as np
import pytest

import ndrt as mx
from ndrt import nd


@pytest.mark.parametrize("dtype", ["uint8", "float16", "int32", "float64"])
@pytest.mark.parametrize(
    ("rows", "count", "width"),
    [
        (7, 5000, 1),
        (3000, 4000, 40),
        (100_000, 3, 5),
        (4, 0, 2),
        (9000, 20_000, 3),
        (90_000, 5000, 2),
        (5003, 9000, 63),
        (5, 9, 20_001),
    ],
)
def test_the_last_of_repeated_indices_wins(ctx, dtype, rows, count, width):
    rng = np.random.default_rng(0)
    indices, values = rng.integers(-rows, rows, count), rng.integers(1, 200, (count, width)).astype(dtype)
    expected = np.zeros((rows, width), dtype)
    for index, row in zip(indices, values, strict=True):
        expected[index] = row
    for x in nd.zeros((rows, width), ctx, dtype), nd.zeros((width, 2 * rows), ctx, dtype).T[::-2]:
        x[nd.array(indices, ctx, "int64")] = nd.array(values, ctx, dtype)
        np.testing.assert_array_equal(x.asnumpy(), expected)


@pytest.mark.parametrize("shape", [(3, 50, 1), (70, 50, 2), (2, 140_000, 4), (3, 50, 100)])
@pytest.mark.parametrize("count", [20, 513, 8192, 8193])
def test_indices_along_a_middle_axis(ctx, shape, count):
    rng = np.random.default_rng(0)
    indices = rng.integers(0, shape[1], count) * (rng.random(count) < 0.5)
    values = rng.normal(size=(shape[0], count, shape[2])).astype("float32")
    x, expected = nd.zeros(shape, ctx), np.zeros(shape, "float32")
    for entry, index in enumerate(indices):
        expected[:, index] = values[:, entry]
    x[:, nd.array(indices, ctx, "int32")] = nd.array(values, ctx)
    x[:, indices[:9]] = expected[:, indices[:9]] = 2.5
    np.testing.assert_array_equal(x.asnumpy(), expected)


@pytest.mark.parametrize(("rows", "count"), [(50, 256), (50, 257), (50, 5000), (50, 9000), (200_000, 9000)])
def test_one_bad_index_among_many_stops_every_write(ctx, rows, count):
    indices = np.random.default_rng(0).integers(0, rows, count)
    indices[-2] = rows
    x = nd.zeros((rows, 2), ctx)

    def write():
        x[nd.array(indices, ctx, "int64")] = 1
        x.wait_to_read()

    with pytest.raises(mx.error.IndexError, match=f"index {rows}"):
        write()
    assert not x.asnumpy().any()


def test_values_and_indices_may_overlap_what_is_written(ctx):
    x = nd.array([3, 2, 1, 0], ctx, "int32")
    x[x] = x
    assert x.asnumpy().tolist() == [0, 1, 2, 3]


def test_rows_that_another_thread_writes_are_kept(ctx):
    x = nd.zeros((2, 200, 500), ctx)

    def fill(half):
        for row in range(200):
            x[[half], [row]] = row + 1

    threads = [threading.Thread(target=fill, args=(half,)) for half in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (x.asnumpy() == np.arange(1, 201)[:, None]).all()


def test_the_rest_of_the_array_is_not_touched(ctx):
    """On the CPU it lies in pages that are never used."""
    if ctx == mx.cpu():
        pages = mmap.mmap(-1, 1 << 32, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | getattr(mmap, "MAP_NORESERVE", 0x4000))
        x = nd.from_numpy(np.frombuffer(pages, "float32").reshape(-1, 4))
    else:
        x = nd.empty((1 << 26, 4), ctx)
    mx.context.reset_peak_memory(ctx)
    x[[5, -1]] = 7
    x[[6, 7], [0, 3]] = 8
    x.T[:, [9]] = 9
    stats = mx.context.memory_stats(ctx)
    assert stats.peak_in_use - stats.in_use < 1 << 20
    assert x[[5, -1, 6, 7, 9], [1, 2, 0, 3, 1]].asnumpy().tolist() == [7, 7, 8, 8, 9]


@pytest.mark.parametrize(
    "part", [lambda h: h[0], lambda h: h[:1].reshape(-1), lambda h: h.T[:, 0].detach(), lambda h: mx.from_dlpack(h[0])]
)
@pytest.mark.parametrize("shape", [(2, 2), (1, 2)])
def test_no_view_of_a_broadcast_can_be_written(ctx, part, shape):
    source = nd.array([1, 2], ctx)
    view = part(source.broadcast_to(shape))
    for write in (
        lambda: view.__setitem__(..., 0),
        lambda: view.__setitem__([0], 0),
        lambda: view.__iadd__(1),
        lambda: nd.exp(view, out=view),
    ):
        with pytest.raises(mx.error.ValueError, match=r"broadcast|read-only"):
            write()
    assert source.asnumpy().tolist() == [1, 2]


def test_a_row_of_another_librarys_broadcast_cannot_be_written():
    repeated = nd.from_numpy(np.lib.stride_tricks.as_strided(np.ones(2, "float32"), (2, 2), (0, 4)))
    with pytest.raises(mx.error.ValueError, match="broadcast"):
        repeated[0] = 0
