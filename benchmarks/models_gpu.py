"""Whole networks on the GPU, beside PyTorch replayed as a CUDA graph: the wall time of one call.

PyTorch times cuDNN's engines, and replays on buffers that hold the input in its memory format and dtype already. ndrt
is given dense float32 images on the GPU, and its time includes copying them in and the result out.
"""

import copy
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch

import ndrt
import networks
import timing

BATCHES = (1, 64)
# Of the largest output.
TOLERANCES = {"float32": 1e-4, "float16": 1e-2}
FORMATS = {"NCHW": torch.contiguous_format, "NHWC": torch.channels_last}


class Cell(NamedTuple):
    network: str
    dtype: str
    batch: int
    ours: float
    theirs: dict[str, float]


def check(found: torch.Tensor, expected: torch.Tensor, dtype: str, who: str) -> None:
    error = float((found.double() - expected).abs().max() / expected.abs().max())
    if not error <= TOLERANCES[dtype]:
        raise RuntimeError(f"{who} is off by {error:.1e} of the largest output in {dtype}")


def replayed_time(twin: torch.nn.Module, images: torch.Tensor, expected: torch.Tensor, dtype: str, form: str) -> float:
    layout = {"dtype": getattr(torch, dtype), "memory_format": FORMATS[form]}
    module, given = copy.deepcopy(twin).to(**layout), images.to(**layout)
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False), torch.cuda.stream(stream):
        module(given)
        with torch.cuda.graph(graph, stream=stream):
            result = module(given)
    torch.cuda.synchronize()
    graph.replay()
    check(result, expected, dtype, "PyTorch")
    return timing.wall_time(graph.replay, "cuda", 0.1)


def our_time(model: ndrt.Model, images: torch.Tensor, expected: torch.Tensor, dtype: str) -> float:
    data = ndrt.from_dlpack(images)
    # The first call plans, and later ones replay.
    for _ in range(3):
        check(torch.from_dlpack(model(data=data)[0]), expected, dtype, "ndrt")
    return timing.wall_time(lambda: model(data=data), "cuda", 0.1)


def cells(name: str, formats: Sequence[str] = tuple(FORMATS)) -> Iterator[Cell]:
    network = networks.NETWORKS[name]()
    twin = network.in_pytorch().cuda()
    images = torch.tensor(networks.images(max(BATCHES)), device="cuda")
    with torch.backends.cudnn.flags(enabled=False):
        expected = copy.deepcopy(twin).double()(images.double())
    with tempfile.TemporaryDirectory() as folder:
        files = network.save(Path(folder))
        models = {dtype: ndrt.Model.load(*files, ctx=ndrt.gpu(), dtype=dtype) for dtype in TOLERANCES}
    for dtype, model in models.items():
        for batch in BATCHES:
            case = images[:batch], expected[:batch], dtype
            theirs = {form: replayed_time(twin, *case, form) for form in formats}
            yield Cell(name, dtype, batch, our_time(model, *case), theirs)


def run(_options: timing.Options, names: Sequence[str] = tuple(networks.NETWORKS)) -> None:
    timing.print_header("Network", "dtype", "Batch", "ndrt, ms", *(f"PyTorch {form}" for form in FORMATS), "Speed-up")
    for name in names:
        for cell in cells(name):
            times = [f"{time / 1e3:.3f}" for time in (cell.ours, *cell.theirs.values())]
            speedup = min(cell.theirs.values()) / cell.ours
            timing.print_row([name, cell.dtype, str(cell.batch), *times, f"{speedup:.2f}x"])
