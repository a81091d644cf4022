"""How every benchmark measures and reports. Times are medians, in microseconds."""

import itertools
import platform
import re
import statistics
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from bridge import library

Action = Callable[[], object]

warnings.filterwarnings("ignore", ".*Profiler clears events")


class Options(NamedTuple):
    compiled: bool
    """Whether to include the peers that must compile first."""
    chart: Path | None
    ops: Sequence[str] = ()
    """Which the ops suite takes, or all."""
    seed: int = 0


def wall_time(action: Action, device: str, seconds: float = 0.3) -> float:
    """One call and, on a GPU, a wait for it."""
    times: list[float] = []
    while len(times) < 6 or sum(times[1:]) < seconds:
        start = time.perf_counter()
        action()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times[1:])


def queued_time(action: Action, device: str) -> float:
    """One of many calls in a row: on a GPU between events, so that the host's share is hidden."""
    if device == "cpu":
        return wall_time(action, device)
    calls = 5
    events = [torch.cuda.Event(enable_timing=True) for _ in range(8)]
    for event in events:
        for _ in range(calls):
            action()
        event.record()
    torch.cuda.synchronize()
    return float(statistics.median(1e3 * a.elapsed_time(b) / calls for a, b in itertools.pairwise(events)))


def profile_durations(action: Action, calls: int) -> dict[str, list[float]]:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(calls):
            action()
        torch.cuda.synchronize()
    durations = defaultdict(list)
    # The raw events, since the profiler takes a minute to dress up the kernels of one long call of Optax.
    for event in sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns()):
        if event.device_type() == torch.autograd.DeviceType.CUDA:
            durations[event.name()].append(event.duration_ns() / 1e3)
    return durations


def kernel_times(action: Action, calls: int = 15) -> dict[str, float]:
    """The profiler's time for each kernel and copy of one call, by name. Their sum is the GPU time."""
    for _ in range(min(calls, 3)):
        action()
    torch.cuda.synchronize()
    for _ in range(5):
        durations = profile_durations(action, calls)
        # The profiler sometimes drops events, which would make a call look faster than it is.
        if durations and all(len(found) % calls == 0 for found in durations.values()):
            return {
                name: statistics.median(torch.tensor(found).reshape(calls, -1).sum(1).tolist())
                for name, found in durations.items()
            }
    raise RuntimeError("the profiler keeps losing events")


def gpu_time(action: Action, calls: int = 15) -> float:
    return sum(kernel_times(action, calls).values())


def describe_machine(device: str, threads: int) -> str:
    if device == "cuda":
        return f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}"
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    vectors = torch.backends.cpu.get_cpu_capability()
    return f"{model[1] if model else platform.machine()} ({vectors}), {threads} threads, PyTorch {torch.__version__}"


def use_threads(count: int) -> None:
    torch.set_num_threads(count)
    library.bench_set_threads(count)


def print_header(*titles: str) -> None:
    print_row(titles)
    print("|---" + "|--:" * (len(titles) - 1) + "|")


def print_row(cells: Sequence[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)
