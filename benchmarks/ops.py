"""Every op beside eager PyTorch, over classes of shape. A cell is one case in one dtype, with or without backward."""

import math
import re
import statistics
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

import timing
from op_case import Pair
from op_inputs import Draw
from op_table import ENTRIES

DTYPES = {"cuda": [torch.float32, torch.bfloat16], "cpu": [torch.float32]}
# A large array has at least this many elements.
SIZES = {"cuda": 1 << 24, "cpu": 1 << 21}
BAR = 0.9

torch.backends.cudnn.allow_tf32 = False
# Otherwise PyTorch packs a bfloat16 recurrent layer's weights again for each call.
torch.backends.cudnn.CUDNN_TENSOR_DTYPES.add(torch.bfloat16)


class Cell(NamedTuple):
    op: str
    title: str
    ours: float
    theirs: float
    kernels: str

    @property
    def speedup(self) -> float:
        return self.theirs / self.ours


def batch_time(action: timing.Action, calls: int, device: str) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        action()
    if device == "cuda":
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def race(actions: Sequence[timing.Action], device: str, rounds: int) -> list[float]:
    """Microseconds for a call of each, in batches of a millisecond that take turns, so that all meet the same noise."""
    single = [batch_time(action, 1, device) for action in actions]
    # The first call may have loaded a kernel.
    if min(single) < 0.05:
        single = [batch_time(action, 1, device) for action in actions]
    counts = [math.ceil(1e-3 / seconds) for seconds in single]
    rounds = min(rounds, math.ceil(0.03 * rounds / max(single)))
    times = [[batch_time(*pair, device) for pair in zip(actions, counts, strict=True)] for _ in range(rounds)]
    return [1e6 * statistics.median(column) for column in zip(*times, strict=True)]


def fastest(actions: Sequence[timing.Action], device: str) -> timing.Action:
    times = race(actions, device, 3) if len(actions) > 1 else [0.0]
    return actions[times.index(min(times))]


def describe_kernels(action: timing.Action) -> str:
    times = timing.kernel_times(action, 3).items()
    return " + ".join(
        f"{time:.1f} {re.sub(r'void |[a-z_]+::|.anonymous namespace.::', '', name)[:50]}" for name, time in times
    )


def cells(op: str, device: str, seed: int, only: str = "", profile: bool = False) -> Iterator[Cell]:
    for dtype in DTYPES[device]:
        torch.manual_seed(seed)
        for case in ENTRIES[op](Draw(f"{seed} {op}", device, dtype, SIZES[device])):
            for backward in (False, True) if case.has_gradient else (False,):
                title = (
                    f"{case.title}, {str(dtype).removeprefix('torch.')}, {'with backward' if backward else 'forward'}"
                )
                if not re.search(only, title):
                    continue
                pair = Pair(case, backward, dtype)
                with torch.set_grad_enabled(backward):
                    # Only the fastest form meets ours, or one would find its input in the cache that another left.
                    actions = [pair.ours, fastest(pair.theirs, device)]
                    ours, theirs = race(actions, device, 3)
                    # Three rounds can be upset by one pause of the machine, so a close race is run again, at length.
                    if 0.7 < theirs / ours < 1.1:
                        ours, theirs = race(actions, device, 7)
                    kernels = "; PyTorch: ".join(map(describe_kernels, actions)) if profile else ""
                yield Cell(op, title, ours, theirs, kernels)


def print_cells(chosen: Sequence[Cell]) -> None:
    timing.print_header("Op", "Case", "ndrt, µs", "PyTorch, µs", "Speed-up")
    for cell in chosen:
        row = [f"`{cell.op}`", cell.title, f"{cell.ours:.1f}", f"{cell.theirs:.1f}", f"{cell.speedup:.2f}x"]
        timing.print_row(row + [cell.kernels] * bool(cell.kernels))


def print_distribution(found: Sequence[Cell]) -> None:
    speedups = sorted(cell.speedup for cell in found)
    timing.print_header("Cells", f"Under {BAR}x", "Least", "5%", "25%", "Median", "75%", "95%", "Geometric mean")
    quantiles = [speedups[int(share * len(speedups))] for share in (0, 0.05, 0.25, 0.5, 0.75, 0.95)]
    figures = [f"{figure:.2f}x" for figure in (*quantiles, statistics.geometric_mean(speedups))]
    timing.print_row([str(len(found)), str(sum(speedup < BAR for speedup in speedups)), *figures])


def show(device: str, ops: Sequence[str], seed: int = 0, only: str = "", profile: bool = False) -> None:
    """Every cell of some ops, the worst first."""
    found = sorted((cell for op in ops for cell in cells(op, device, seed, only, profile)), key=lambda c: c.speedup)
    print_cells(found)
    print()
    print_distribution(found)


def run(device: str, options: timing.Options) -> None:
    show(device, options.ops or list(ENTRIES), options.seed)
