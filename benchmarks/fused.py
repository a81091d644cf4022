"""The ops that torch.compile fuses, each with its backward, beside it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F

import ndrt
import ops
import timing
from ndrt import gluon, nd
from op_case import Case, Pair
from op_inputs import Draw


def cases(draw: Draw) -> Iterator[Case]:
    for rows, width in ((8192, 4096), (65536, 768)):
        inputs = [draw.normal(rows, width), draw.normal(width), draw.normal(width)]
        yield Case(f"Layer norm {rows}x{width}", inputs, nd.layer_norm, lambda x, *w: F.layer_norm(x, x.shape[1:], *w))
    for rows, width in ((65536, 1024), (4096, 32000)):
        yield Case(f"Softmax {rows}x{width}", [draw.normal(rows, width)], nd.softmax, lambda x: x.softmax(1))
    for rows, width in ((65536, 1000), (4096, 50257)):
        inputs = [draw.normal(rows, width), draw.indices((rows,), width)]
        loss = gluon.loss.SoftmaxCrossEntropyLoss()
        yield Case(f"Cross entropy {rows}x{width}", inputs, loss, partial(F.cross_entropy, reduction="none"))


def peak_bytes(action: timing.Action) -> int:
    before = ndrt.context.memory_stats(ndrt.gpu()).in_use
    ndrt.context.reset_peak_memory(ndrt.gpu())
    action()
    return int(ndrt.context.memory_stats(ndrt.gpu()).peak_in_use - before)


def measure(case: Case, dtype: torch.dtype) -> None:
    torch.compiler.reset()
    (eager,) = case.forms
    pair = Pair(replace(case, theirs=[eager, torch.compile(eager, dynamic=False)]), True, dtype)
    # In wall time, a compiled function's work on the host would hide its kernels.
    ours, *theirs = (timing.gpu_time(action, 7) for action in (pair.ours, *pair.theirs))
    peers = [f"{time:.0f} ({time / ours:.2f}x)" for time in theirs]
    peak = peak_bytes(pair.ours) / case.inputs[0].nbytes
    timing.print_row([f"{case.title}, {str(dtype).removeprefix('torch.')}", f"{ours:.0f}", *peers, f"{peak:.2f}"])


def run(device: str, options: timing.Options) -> None:
    if device != "cuda" or not options.compiled:
        print("This suite needs a GPU, and torch.compile.")
        return
    torch.manual_seed(0)
    timing.print_header("Forward and backward, µs of GPU time", "ndrt", "PyTorch", "Compiled", "ndrt's peak, in inputs")
    for dtype in ops.DTYPES[device]:
        for case in cases(Draw("", device, dtype, 0)):
            measure(case, dtype)
