"""CTC from logits to loss and gradient, on six shapes, beside PyTorch, cuDNN and Optax."""

import statistics
from collections.abc import Iterator
from typing import Any

import ctc_chart
import optax_peer
import timing
from ctc_batch import SHAPES, Batch


def batches(device: str) -> Iterator[tuple[str, str, Batch]]:
    for ragged in (False, True):
        for name, shape in SHAPES.items():
            yield name, name + (", ragged" if ragged else ""), Batch(shape, device, ragged)


def print_means(what: str, ratios: list[float]) -> None:
    full, ragged = (statistics.geometric_mean(part) for part in (ratios[: len(SHAPES)], ratios[len(SHAPES) :]))
    print(f"\nGeometric mean of {what}: {full:.1f}x at full lengths, {ragged:.1f}x ragged.\n")


def time_peers(batch: Batch, optax: Any) -> dict[str, tuple[float, float]]:
    """The GPU time and the gradient error of each peer that takes the batch."""
    exact = batch.exact()
    paths = {"PyTorch": (batch.native, 7), "cuDNN": (batch.cudnn, 7) if batch.takes_cudnn else None}
    paths["Optax"] = None if optax is None else (optax_peer.prepare(optax, batch), 1)
    return {name: (timing.gpu_time(*path), batch.error(path[0](), exact)) for name, path in paths.items() if path}


def run_drop_in() -> None:
    print("Microseconds of wall time, and megabytes beyond the input and the gradient.\n")
    memory_titles = ["Extra MB, fused", "Extra MB, ndrt.torch", "Extra MB, PyTorch"]
    timing.print_header("Shape", "Fused", "ndrt.torch", "PyTorch", "Speed-up", *memory_titles)
    speedups = []
    for _, title, batch in batches("cuda"):
        batch.our_error(batch.exact())
        paths = [batch.fused, batch.drop_in, batch.native, *([batch.cudnn] if batch.takes_cudnn else [])]
        # In turns, so that a slow spell of the machine reaches them all.
        rounds = [[timing.wall_time(path, "cuda", 0.02) for path in paths] for _ in range(5)]
        fused, ours, *theirs = map(statistics.median, zip(*rounds, strict=True))
        speedups.append(min(theirs) / ours)
        megabytes = batch.our_megabytes(), batch.torch_megabytes(batch.drop_in), batch.torch_megabytes(batch.native)
        times = [f"{time:.0f}" for time in (fused, ours, min(theirs))]
        timing.print_row([title, *times, f"**{speedups[-1]:.1f}x**", *(f"{amount:.1f}" for amount in megabytes)])
    print_means("the speed-up", speedups)


def run_on_gpu(options: timing.Options) -> None:
    # First, since the profiler slows every later launch of the process.
    run_drop_in()
    optax = optax_peer.compile_for(SHAPES.values()) if options.compiled else {}
    print("Microseconds of GPU time.\n")
    titles = ["ndrt", "Its kernels", "PyTorch", "cuDNN", "Optax", "Speed-up", "ndrt.torch", "Gradient error"]
    timing.print_header("Shape", *titles)
    rows = []
    for name, title, batch in batches("cuda"):
        error = batch.our_error(batch.exact())
        kernels, peers = timing.kernel_times(batch.fused).values(), time_peers(batch, optax.get(SHAPES[name]))
        fastest, least_error = map(min, zip(*peers.values(), strict=True))
        rows.append(ctc_chart.Row(name, fastest / sum(kernels), error, least_error))
        ours = [f"{sum(kernels):.1f}", " + ".join(f"{time:.1f}" for time in kernels)]
        theirs = [f"{peers[peer][0]:.0f}" if peer in peers else "-" for peer in ("PyTorch", "cuDNN", "Optax")]
        rest = [f"{timing.gpu_time(batch.drop_in, 7):.0f}", f"{error:.0e} / {least_error:.0e}"]
        timing.print_row([title, *ours, *theirs, f"**{rows[-1].speedup:.1f}x**", *rest])
    print_means("the speed-up", [row.speedup for row in rows])
    if options.chart is not None:
        machine = timing.describe_machine("cuda", 0)
        ctc_chart.draw(rows[: len(SHAPES)], rows[len(SHAPES) :], machine, bool(optax), options.chart)


def run_on_cpu() -> None:
    print("Milliseconds. Pairs are ndrt / PyTorch.\n")
    timing.print_header("Shape", "ndrt", "ndrt.torch", "PyTorch", "Speed-up", "Gradient error", "Extra MB")
    speedups = []
    for _, title, batch in batches("cpu"):
        exact = batch.exact()
        errors = f"{batch.our_error(exact):.0e} / {batch.error(batch.native(), exact):.0e}"
        ours, drop_in, native = (
            timing.wall_time(call, "cpu") / 1e3 for call in (batch.fused, batch.drop_in, batch.native)
        )
        speedups.append(native / ours)
        times = [f"{ours:.2f}", f"{drop_in:.2f}", f"{native:.1f}"]
        timing.print_row([title, *times, f"**{speedups[-1]:.1f}x**", errors, f"{batch.our_megabytes():.1f}"])
    print_means("the speed-up", speedups)


def run(device: str, options: timing.Options) -> None:
    run_on_gpu(options) if device == "cuda" else run_on_cpu()
