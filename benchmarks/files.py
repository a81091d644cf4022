"""Loading, converting and listing a 2 GB file in the page cache, and a file of many small arrays."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import ndrt
import timing
from ndrt import nd

COMMAND = Path(ndrt.__file__).parents[2] / "bin/ndrt"
FORMATS = ["params", "safetensors", "npz"]
# A transformer's: an embedding, and layers with their biases.
LAYER = [(3072, 1024), (1024, 1024), (4096, 1024), (1024, 4096), (3072,), (1024,), (4096,), (1024,)]
SHAPES = [(50_000, 1024), *LAYER * 36]
ROUNDS = 5

Times = dict[tuple[str, str], float]
"""Seconds, by loader and format."""

# Each load is the first in a new process, as it is for users, so that no pool is warm. The device has been started,
# and `wait` returns once the values are there.
PROGRAM = """
import sys, time
path = sys.argv[1]
{start}
begin = time.perf_counter()
arrays = {load}
{wait}
print(time.perf_counter() - begin)
"""
NDRT = "import ndrt; ctx = ndrt.{0}(); ndrt.nd.array([1], ctx).asnumpy()"
TORCH = "import torch, safetensors.torch as peer; torch.ones(1).to('cuda').cpu()"


def seconds_in_new_process(path: Path, start: str, load: str, wait: str = "", python: str = sys.executable) -> float:
    program = PROGRAM.format(start=start, load=load, wait=wait)
    environment = os.environ | {"OMP_NUM_THREADS": str(ndrt.num_threads())}
    return float(
        subprocess.run([python, "-c", program, path], check=True, stdout=subprocess.PIPE, env=environment).stdout
    )


def load_times(device: str, folder: Path) -> Times:
    ours = (NDRT.format("gpu" if device == "cuda" else "cpu"), "ndrt.nd.load(path, ctx)", "ndrt.waitall()")
    loads: dict[tuple[str, str], tuple[str, ...]] = {("ndrt", extension): ours for extension in FORMATS}
    if device == "cuda":
        loads["safetensors.torch", "safetensors"] = (TORCH, "peer.load_file(path, 'cuda')", "torch.cuda.synchronize()")
    else:
        loads["safetensors.numpy", "safetensors"] = ("import safetensors.numpy as peer", "peer.load_file(path)")
        loads["NumPy", "npz"] = ("import numpy", "dict(numpy.load(path))")
        if mxnet := os.environ.get("NDRT_MXNET_PYTHON"):
            start = "import mxnet as mx; mx.nd.ones(1).asnumpy()"
            loads["MXNet 1.9.1", "params"] = (start, "mx.nd.load(path)", "mx.nd.waitall()", mxnet)
    # In turns, so that a busy spell slows all alike.
    rounds = [
        [seconds_in_new_process(folder / f"large.{extension}", *how) for (_, extension), how in loads.items()]
        for _ in range(ROUNDS)
    ]
    return {name: statistics.median(times) for name, times in zip(loads, zip(*rounds, strict=True), strict=True)}


def print_parameter_loads(device: str, folder: Path) -> None:
    """The spare memory is the peak, in the process and in the GPU's pool, less what the parameters take."""
    program = """
import re, sys, time, ndrt
path, device, dtype, is_initialized = sys.argv[1:]
ctx = ndrt.Context(device)
ndrt.nd.array([1], ctx).asnumpy()
params = ndrt.gluon.ParameterDict()
for entry in ndrt.nd.ArrayFile(path).entries:
    params.get(entry.name, shape=entry.shape, dtype=dtype, grad_req="null")

def resident(field):
    return 1024 * int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])

if is_initialized:
    params.initialize("ones", ctx)
ndrt.waitall()
before = resident("VmRSS")
begin = time.perf_counter()
params.load(path, ctx, cast_dtype=True)
ndrt.waitall()
seconds = time.perf_counter() - begin
spare, stats = resident("VmHWM") - before, ndrt.context.memory_stats(ctx)
if device == "gpu":
    spare += stats.peak_in_use - stats.in_use
elif not is_initialized:
    spare -= stats.in_use
print(seconds, spare)
"""
    timing.print_header("Loading into parameters", "New: seconds", "Spare MB", "Initialized: seconds", "Spare MB")
    environment = os.environ | {"OMP_NUM_THREADS": str(ndrt.num_threads())}
    for extension, dtype in [*((extension, "float32") for extension in FORMATS), ("safetensors", "float16")]:
        row = [f"{extension} to {dtype}"]
        for is_initialized in ("", "yes"):
            arguments = [
                str(folder / f"large.{extension}"),
                "gpu" if device == "cuda" else "cpu",
                dtype,
                is_initialized,
            ]
            output = subprocess.check_output([sys.executable, "-c", program, *arguments], env=environment)
            seconds, spare = map(float, output.split())
            row += [f"{seconds:.2f}", f"{spare / 1e6:.0f}"]
        timing.print_row(row)
    print()


def run_command(*arguments: str | Path) -> tuple[float, int]:
    """Its seconds and its peak resident bytes. A small process starts it, since a peak includes the parent's."""
    program = """
import os, sys, time
begin = time.perf_counter()
silence = (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=[silence])
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - begin, usage.ru_maxrss)
sys.exit(status != 0)
"""
    result = subprocess.run(
        [sys.executable, "-S", "-c", program, COMMAND, *arguments], check=True, stdout=subprocess.PIPE
    )
    seconds, kilobytes = result.stdout.split()
    return float(seconds), 1024 * int(kilobytes)


def write_large_files(folder: Path) -> tuple[int, int]:
    """Returns the bytes of all arrays, and of the largest."""
    values = {shape: nd.random.normal(shape=shape) for shape in set(SHAPES)}
    arrays = {f"w{i}": values[shape] for i, shape in enumerate(SHAPES)}
    for extension in FORMATS:
        nd.save(folder / f"large.{extension}", arrays)
    sizes = [4 * array.size for array in arrays.values()]
    return sum(sizes), max(sizes)


def print_tools(folder: Path, times: Times, largest: int) -> None:
    timing.print_header("`ndrt inspect`", "Milliseconds", "Share of a load")
    for extension in FORMATS:
        seconds = statistics.median(run_command("inspect", folder / f"large.{extension}")[0] for _ in range(9))
        timing.print_row([extension, f"{1e3 * seconds:.1f}", f"1/{times['ndrt', extension] / seconds:.0f}"])
    print()
    timing.print_header("`ndrt convert`", "Seconds", f"Peak MB beyond the largest array's {largest / 1e6:.0f}")
    for source, target, *options in [
        ("params", "safetensors"),
        ("safetensors", "npz"),
        ("npz", "params", "--dtype=float16"),
    ]:
        seconds, peak = run_command("convert", folder / f"large.{source}", folder / f"out.{target}", *options)
        (folder / f"out.{target}").unlink()
        timing.print_row(
            [" ".join([source, "to", target, *options]), f"{seconds:.1f}", f"{(peak - largest) / 1e6:.0f}"]
        )
    print()


def print_small_arrays(device: str, folder: Path) -> None:
    ctx, counts = ndrt.gpu() if device == "cuda" else ndrt.cpu(), [10_000, 100_000]
    timing.print_header(
        "Microseconds per small array", *(f"{verb} {count:,}" for verb in ("Save", "Load") for count in counts)
    )
    small = nd.ones(16, ctx)
    for extension in FORMATS:
        path, saves, loads = folder / f"small.{extension}", [], []
        for count in counts:
            arrays = dict.fromkeys((f"layer{i}.weight" for i in range(count)), small)
            begin = time.perf_counter()
            nd.save(path, arrays)
            saved = time.perf_counter()
            loaded = nd.load(path, ctx)
            ndrt.waitall()
            saves.append((saved - begin) / count)
            loads.append((time.perf_counter() - saved) / len(loaded))
        timing.print_row([extension, *(f"{1e6 * seconds:.1f}" for seconds in saves + loads)])


def run(device: str, _options: timing.Options) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        total, largest = write_large_files(folder)
        times = load_times(device, folder)
        timing.print_header(f"Loading {total / 1e9:.2f} GB", "Seconds", "GB/s", "Time against ndrt on the same file")
        for (loader, extension), seconds in times.items():
            ratio = "" if loader == "ndrt" else f"{seconds / times['ndrt', extension]:.2f}x"
            timing.print_row([f"{loader}, {extension}", f"{seconds:.3f}", f"{total / 1e9 / seconds:.1f}", ratio])
        print()
        print_parameter_loads(device, folder)
        if device == "cpu":
            if "NDRT_MXNET_PYTHON" not in os.environ:
                print("MXNet is left out: NDRT_MXNET_PYTHON is not set.\n")
            print_tools(folder, times, largest)
        print_small_arrays(device, folder)
