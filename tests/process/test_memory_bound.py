"""What a process holds unused, as the system counts it, stays within its peak in use plus 64 MB."""

import sys

import pytest

PROGRAM = """
import ctypes, pathlib, random, sys, tempfile
import ndrt as mx
from ndrt import nd

ctx, MB = mx.Context(sys.argv[1]), 10**6

def held():
    mx.waitall()
    if ctx == mx.cpu():
        return int(pathlib.Path("/proc/self/statm").read_text().split()[1]) * 4096
    # The pool's own count, since other processes use the GPU too.
    stats = mx.context.memory_stats(ctx)
    return stats.in_use + stats.cached

def work(megabytes, kept=1):
    x = nd.ones(int(megabytes * MB) // 4, ctx)
    return (x * 2 + x)[:kept * MB // 4].copy()

def growing():
    for size in range(1, 41):
        work(2 * size)

def growing_and_keeping_results():
    return [work(2 * size) for size in range(1, 41)]

def growing_and_keeping_larger_results():
    return [work(2 * size, 8) for size in range(1, 41)]

def varying():
    for size in random.Random(0).choices(range(1, 400), k=60):
        work(size / 5)

def loading():
    params = mx.gluon.ParameterDict()
    for i in range(1, 20):
        params.get(f"weight{i}", shape=i * MB // 4)
    params.initialize(mx.init.One(), ctx)
    with tempfile.NamedTemporaryFile(suffix=".params") as file:
        params.save(file.name)
        params.load(file.name)
    return params

def streams():
    cuda = ctypes.CDLL("libcuda.so.1")
    for _ in range(30):
        stream = ctypes.c_void_p()
        assert cuda.cuStreamCreate(ctypes.byref(stream), 1) == 0
        with mx.stream(stream.value):
            work(43)

def exported():
    for size in range(1, 41):
        work(size).__dlpack__(stream=-1)
        nd.ones(size * MB // 4, ctx).__dlpack__(stream=-1)

work(1)
before = held()
kept = globals()[sys.argv[2]]()
stats = mx.context.memory_stats(ctx)
print(held() - before, stats.in_use, mx.context.memory_stats(ctx).cached, stats.peak_in_use)
"""


def check(run, device, case):
    held, in_use, cached, peak = map(int, run(sys.executable, "-c", PROGRAM, device, case).stdout.split())
    assert 100e6 < peak < 600e6
    assert max(held - in_use, cached) <= peak + 64e6


@pytest.mark.parametrize(
    "case",
    ["growing", "growing_and_keeping_results", "growing_and_keeping_larger_results", "varying", "loading", "exported"],
)
def test_the_cache_stays_within_the_peak(run, device, case):
    check(run, device, case)


def test_streams_in_turn_share_that_bound(run, gpu):
    check(run, gpu, "streams")
