"""What one op on 16 elements costs, in a long loop."""

import statistics
from functools import partial
from typing import Any

import torch

import ndrt
import timing
from bridge import Array, address, library

CALLS = 10000


def run(device: str, _options: timing.Options) -> None:
    a, b, out = torch.rand(3, 16, device=device)
    arrays = Array(a), Array(b)

    def by_operator(x: Any, y: Any) -> None:
        for _ in range(CALLS):
            x + y

    def by_function(add: Any, x: Any, y: Any) -> None:
        for _ in range(CALLS):
            add(x, y)

    def bare() -> None:
        if library.bench_bare_adds(address(a), address(b), address(out), len(a), CALLS) != 0:
            raise RuntimeError("the bare launch failed")

    actions: dict[str, timing.Action] = {
        "ndrt from C++": lambda: library.bench_small_adds(arrays[0].handle, arrays[1].handle, CALLS)
    }
    if device == "cuda":
        actions["A bare launch"] = bare
    ours = [ndrt.from_dlpack(tensor, copy=True) for tensor in (a, b)]
    if (ours[0] + ours[1]).tolist() != (a + b).tolist():
        raise RuntimeError("the sums differ")
    actions["ndrt from Python, `a + b`"] = partial(by_operator, *ours)
    actions["PyTorch, `a + b`"] = partial(by_operator, a, b)
    actions["ndrt from Python, `nd.add(a, b)`"] = partial(by_function, ndrt.nd.add, *ours)
    actions["PyTorch, `torch.add(a, b)`"] = partial(by_function, torch.add, a, b)
    # In turns, so that a slow spell of the machine reaches them all.
    rounds = [[timing.wall_time(action, device, 0) / CALLS for action in actions.values()] for _ in range(3)]
    timing.print_header("A sum of 16 elements, into a new array", "Microseconds")
    for title, times in zip(actions, zip(*rounds, strict=True), strict=True):
        timing.print_row([title, f"{statistics.median(times):.2f}"])
