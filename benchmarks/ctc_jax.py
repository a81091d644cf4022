"""ndrt.jax.ctc_loss beside Optax's, each jitted with its gradient."""

import statistics
from typing import Any

import optax_peer
import timing
from ctc_batch import SHAPES, Batch


def time_in_turns(programs: list[Any], batch: Batch) -> list[float]:
    import jax

    arguments = optax_peer.arguments_of(batch)

    def time_one(program: Any) -> float:
        # XLA's stream is the only one to wait for.
        return timing.wall_time(lambda: jax.block_until_ready(program(*arguments)), "cpu", 0.02)

    rounds = [[time_one(program) for program in programs] for _ in range(3)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def run(device: str, options: timing.Options) -> None:
    shapes = tuple(SHAPES.values())
    optax = optax_peer.compile_for(shapes) if device == "cuda" and options.compiled else {}
    if not optax:
        print("This suite needs Optax on a GPU, and compiles it.")
        return
    import ndrt.jax

    ours = optax_peer.compile_for(shapes, ndrt.jax.ctc_loss)
    print("Microseconds of wall time. Errors are ndrt's / Optax's.\n")
    timing.print_header("Shape", "ndrt.jax", "Optax", "Gradient error")
    speedups = []
    for name, shape in SHAPES.items():
        batch = Batch(shape, "cuda")
        exact = batch.exact()
        error = batch.error(optax_peer.prepare(ours[shape], batch)(), exact, 2e-6)
        if not error <= 1e-5:
            raise AssertionError(f"{name}: the gradient of ndrt.jax is off by {error}")
        errors = f"{error:.0e} / {batch.error(optax_peer.prepare(optax[shape], batch)(), exact):.0e}"
        time, peer = time_in_turns([ours[shape], optax[shape]], batch)
        speedups.append(peer / time)
        timing.print_row([name, f"{time:.0f} (**{peer / time:.1f}x**)", f"{peer:.0f}", errors])
    timing.print_row(["Geometric mean", f"**{statistics.geometric_mean(speedups):.1f}x**", "", ""])
    print()
