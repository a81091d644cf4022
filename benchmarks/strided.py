"""Kernels on strided arrays, as a fraction of the bandwidth of a plain copy."""

import math
import random
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch

import timing
from bridge import Array, handles, library

PERMUTATIONS = [
    ((64, 256, 56, 56), (0, 2, 3, 1)),
    ((64, 56, 56, 256), (0, 3, 1, 2)),
    ((128, 512, 512, 3), (0, 3, 1, 2)),
    ((1000, 128, 1024), (1, 0, 2)),
    ((32, 32, 32, 32, 64), (4, 3, 2, 1, 0)),
]


@dataclass
class Case:
    """`pytorch` takes the inputs and, when eager, the output."""

    title: str
    op: str
    inputs: list[torch.Tensor]
    pytorch: Callable[..., torch.Tensor]
    axis: int = -1


def copy(x: torch.Tensor, out: torch.Tensor | None = None) -> torch.Tensor:
    return x.contiguous() if out is None else out.copy_(x)


def permuted(shape: tuple[int, ...], order: tuple[int, ...], device: str, dtype: torch.dtype = torch.float32) -> Case:
    x = (torch.rand(shape, device=device) * 255).to(dtype).permute(order)
    title = f"Copy {str(dtype).removeprefix('torch.')} {'x'.join(map(str, shape))} by {','.join(map(str, order))}"
    return Case(title, "copy", [x], copy)


def along(op: str, x: torch.Tensor, axis: int, remark: str = "") -> Case:
    function = getattr(torch, op)
    return Case(f"{op} over axis {axis}{remark}", op, [x], lambda x, **out: function(x, axis, **out), axis)


def cases(device: str) -> Iterator[Case]:
    side = 8192 if device == "cuda" else 4096
    for dtype in (torch.float32, torch.float16, torch.uint8):
        yield permuted((side, 2 * side), (1, 0), device, dtype)
    yield permuted((side - 1, 2 * side - 1), (1, 0), device)
    yield from (permuted(shape, order, device) for shape, order in PERMUTATIONS)
    a, b = torch.randn(2, side, side, device=device)
    for title, other in (("a + b", b), ("a + transposed b", b.T), ("a + one row", b[0])):
        yield Case(title, "add", [a, other], torch.add)
    yield from (along(op, a, axis) for op in ("sum", "softmax") for axis in (0, 1))
    yield along("softmax", a.T, 1, " of the transpose")
    if device == "cpu":
        yield from (Case(op, op, [a], getattr(torch, op)) for op in ("exp", "tanh", "sigmoid"))
        yield along("logsumexp", a, 1)
        yield Case("max over axis 1", "max", [a], lambda x, **out: torch.amax(x, 1, **out), 1)


def random_permutations(device: str) -> Iterator[Case]:
    """Ranks 2 to 6, extents of any size from 2 up, and at least 200 MB each."""
    generator = random.Random(0)
    for index in range(50):
        rank = 2 + index % 5
        shares = [generator.uniform(0.15, 1) for _ in range(rank)]
        shape = tuple(max(2, math.ceil(5e7 ** (share / sum(shares)))) for share in shares)
        order = list(range(rank))
        while order == sorted(order):
            generator.shuffle(order)
        yield permuted(shape, tuple(order), device)


class Bench:
    def __init__(self, device: str) -> None:
        self.device = device
        source = torch.rand(8192, 16384 if device == "cuda" else 4096, device=device)
        destination = torch.empty_like(source)
        self.copy_rate = 2 * source.nbytes / timing.queued_time(lambda: destination.copy_(source), device)

    def fraction(self, action: timing.Action, moved: list[torch.Tensor]) -> float:
        return float(sum(x.nbytes for x in moved) / timing.queued_time(action, self.device) / self.copy_rate)

    def measure(self, case: Case, compiled: bool) -> list[float]:
        """ndrt, PyTorch eager and, if asked for, PyTorch compiled."""
        expected = case.pytorch(*case.inputs)
        out = torch.zeros(expected.shape, dtype=expected.dtype, device=self.device)
        arrays = [Array(x) for x in (*case.inputs, out)]
        arguments = (case.op.encode(), handles(arrays), len(case.inputs), case.axis, arrays[-1].handle)
        library.bench_op(*arguments)
        tolerance = 0 if case.op == "copy" else 1e-4
        torch.testing.assert_close(
            out, expected, rtol=tolerance, atol=10 * tolerance if case.op == "sum" else tolerance / 100
        )
        actions: list[timing.Action] = [
            lambda: library.bench_op(*arguments),
            lambda: case.pytorch(*case.inputs, out=out),
        ]
        if compiled:
            torch.compiler.reset()
            function = torch.compile(lambda *inputs: case.pytorch(*inputs).contiguous(), dynamic=False)
            actions.append(lambda: function(*case.inputs))
        return [self.fraction(action, [*case.inputs, out]) for action in actions]

    def measure_xavier(self) -> list[float]:
        weight = Array(torch.zeros(8192, 16384 if self.device == "cuda" else 2048, device=self.device))
        library.bench_xavier(weight.handle)
        torch.testing.assert_close(float(weight.tensor.var()), 2 / sum(weight.tensor.shape), rtol=1e-2, atol=0)
        actions = (lambda: library.bench_xavier(weight.handle), lambda: torch.nn.init.xavier_uniform_(weight.tensor))
        return [self.fraction(action, [weight.tensor]) for action in actions]


def run(device: str, options: timing.Options) -> None:
    compiled = options.compiled
    compiled = compiled and device == "cuda"
    torch.manual_seed(0)
    bench = Bench(device)
    print(f"Fractions of a plain copy's {bench.copy_rate / 1e3:.0f} GB/s.\n")
    columns = ["ndrt", "PyTorch", "Compiled"][: 3 if compiled else 2]
    timing.print_header("Case", *columns, "Over the best PyTorch")

    def report(title: str, fractions: list[float]) -> None:
        cells = [f"{fraction:.2f}" for fraction in fractions] + ["-"] * (len(columns) - len(fractions))
        timing.print_row([title, *cells, f"{fractions[0] / max(fractions[1:]):.2f}x"])

    for case in cases(device):
        report(case.title, bench.measure(case, compiled))
    report("Xavier uniform", bench.measure_xavier())
    if device == "cuda":
        results = sorted((bench.measure(case, False), case.title) for case in random_permutations(device))
        report("50 random permutations, median", [statistics.median(row[i] for row, _ in results) for i in (0, 1)])
        report(f"The slowest of them: {results[0][1]}", results[0][0])
