"""CTC from logits to loss and gradient, on six shapes, beside PyTorch, cuDNN and Optax."""

import statistics
from collections.abc import Iterator
from typing import Any

import ctc_chart
import optax_peer
import timing
from ctc_batch import CUDNN_FORMS, SHAPES, Batch

OUR_PATHS = ("Fused", "Import only", "from_logits")


def batches(device: str) -> Iterator[tuple[str, str, Batch]]:
    for ragged in (False, True):
        for name, shape in SHAPES.items():
            yield name, name + (", ragged" if ragged else ""), Batch(shape, device, ragged)


def our_paths(batch: Batch) -> list[timing.Action]:
    return [batch.fused, batch.import_only, batch.from_logits]


def print_means(speedups: list[list[float]]) -> None:
    """`speedups` has a row for each batch, and a column for each of our paths."""
    print()
    timing.print_header("Geometric mean of the speed-up", "Full lengths", "Ragged")
    for name, ratios in zip(OUR_PATHS, zip(*speedups, strict=True), strict=True):
        halves = ratios[: len(SHAPES)], ratios[len(SHAPES) :]
        timing.print_row([name, *(f"{statistics.geometric_mean(half):.1f}x" for half in halves)])
    print()


def with_speedups(times: list[float], peer: float, digits: int) -> list[str]:
    return [f"{time:.{digits}f} (**{peer / time:.1f}x**)" for time in times]


def time_peers(batch: Batch, optax: Any) -> dict[str, tuple[float, float]]:
    """The GPU time and the gradient error of each peer that takes the batch."""
    exact = batch.exact()
    paths: dict[str, tuple[timing.Action, int]] = {name: (path, 7) for name, path in batch.pytorch_paths().items()}
    if optax is not None:
        paths["Optax"] = optax_peer.prepare(optax, batch), 1
    return {name: (timing.gpu_time(*path), batch.error(path[0](), exact)) for name, path in paths.items()}


def run_wall_time() -> None:
    print("Microseconds of wall time, with the speed-up over PyTorch's fastest path.")
    print("Extra MB is memory beyond the input and the gradient: fused / import only / from_logits / PyTorch.\n")
    timing.print_header("Shape", *OUR_PATHS, "PyTorch", *CUDNN_FORMS, "Extra MB")
    speedups = []
    for _, title, batch in batches("cuda"):
        batch.our_error(batch.exact())
        peers = batch.pytorch_paths()
        paths = [*our_paths(batch), *peers.values()]
        # In turns, so that a slow spell of the machine reaches them all.
        rounds = [[timing.wall_time(path, "cuda", 0.02) for path in paths] for _ in range(5)]
        times = [statistics.median(column) for column in zip(*rounds, strict=True)]
        ours, theirs = times[: len(OUR_PATHS)], dict(zip(peers, times[len(OUR_PATHS) :], strict=True))
        fastest = min(theirs.values())
        speedups.append([fastest / time for time in ours])
        in_pytorch = map(batch.torch_megabytes, (batch.import_only, batch.from_logits, batch.native))
        megabytes = " / ".join(f"{amount:.1f}" for amount in (batch.our_megabytes(), *in_pytorch))
        cells = [f"{theirs[peer]:.0f}" if peer in theirs else "-" for peer in ("PyTorch", *CUDNN_FORMS)]
        timing.print_row([title, *with_speedups(ours, fastest, 0), *cells, megabytes])
    print_means(speedups)


def run_overhead() -> None:
    batch = Batch(SHAPES["english"], "cuda")
    paths = batch.from_logits, batch.empty_function
    rounds = [[timing.wall_time(path, "cuda", 0.02) for path in paths] for _ in range(25)]
    ours, empty = (statistics.median(column) for column in zip(*rounds, strict=True))
    timing.print_header("Microseconds of wall time", "from_logits", "An empty autograd.Function", "Difference")
    timing.print_row(["english, forward and backward", f"{ours:.0f}", f"{empty:.0f}", f"{ours - empty:.0f}"])
    print()


def run_on_gpu(options: timing.Options) -> None:
    # First, since the profiler slows every later launch of the process.
    run_wall_time()
    run_overhead()
    optax = optax_peer.compile_for(tuple(SHAPES.values())) if options.compiled else {}
    print("Microseconds of GPU time, with the speed-up over the fastest peer.\n")
    peer_names = ("PyTorch", *CUDNN_FORMS, "Optax")
    timing.print_header("Shape", *OUR_PATHS, *peer_names, "Fused kernels", "Gradient error")
    rows, speedups = [], []
    for name, title, batch in batches("cuda"):
        error = batch.our_error(batch.exact())
        kernels, peers = timing.kernel_times(batch.fused).values(), time_peers(batch, optax.get(SHAPES[name]))
        ours = [sum(kernels), *(timing.gpu_time(path, 7) for path in our_paths(batch)[1:])]
        fastest, least_error = map(min, zip(*peers.values(), strict=True))
        speedups.append([fastest / time for time in ours])
        rows.append(ctc_chart.Row(name, speedups[-1][0], error, least_error))
        theirs = [f"{peers[peer][0]:.0f}" if peer in peers else "-" for peer in peer_names]
        rest = [" + ".join(f"{time:.1f}" for time in kernels), f"{error:.0e} / {least_error:.0e}"]
        timing.print_row([title, *with_speedups(ours, fastest, 1), *theirs, *rest])
    print_means(speedups)
    if options.chart is not None:
        machine = timing.describe_machine("cuda", 0)
        ctc_chart.draw(rows[: len(SHAPES)], rows[len(SHAPES) :], machine, bool(optax), options.chart)


def run_on_cpu() -> None:
    print("Milliseconds, with the speed-up over PyTorch. Errors are ndrt's / PyTorch's.\n")
    timing.print_header("Shape", *OUR_PATHS, "PyTorch", "Gradient error", "Extra MB")
    speedups = []
    for _, title, batch in batches("cpu"):
        exact = batch.exact()
        errors = f"{batch.our_error(exact):.0e} / {batch.error(batch.native(), exact):.0e}"
        *ours, native = (timing.wall_time(path, "cpu") / 1e3 for path in (*our_paths(batch), batch.native))
        speedups.append([native / time for time in ours])
        cells = [*with_speedups(ours, native, 2), f"{native:.1f}", errors, f"{batch.our_megabytes():.1f}"]
        timing.print_row([title, *cells])
    print_means(speedups)


def run(device: str, options: timing.Options) -> None:
    run_on_gpu(options) if device == "cuda" else run_on_cpu()
