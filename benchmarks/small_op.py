"""What one op on 16 elements costs, in a long loop."""

import statistics

import torch

import timing
from bridge import Array, address, library

CALLS = 10000


def run(device: str, _compiled: bool) -> None:
    a, b, out = torch.rand(3, 16, device=device)
    arrays = Array(a), Array(b)

    def pytorch() -> None:
        for _ in range(CALLS):
            a + b

    def bare() -> None:
        if library.bench_bare_adds(address(a), address(b), address(out), len(a), CALLS) != 0:
            raise RuntimeError("the bare launch failed")

    actions = {"ndrt from C++": lambda: library.bench_small_adds(arrays[0].handle, arrays[1].handle, CALLS)}
    if device == "cuda":
        actions["A bare launch"] = bare
    actions["PyTorch from Python"] = pytorch
    # In turns, so that a slow spell of the machine reaches them all.
    rounds = [[timing.wall_time(action, device, 0) / CALLS for action in actions.values()] for _ in range(3)]
    timing.print_header("a + b, into a new array", "Microseconds")
    for title, times in zip(actions, zip(*rounds, strict=True), strict=True):
        timing.print_row([title, f"{statistics.median(times):.2f}"])
