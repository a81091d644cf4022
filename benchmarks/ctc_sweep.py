"""CTC away from the six shapes: random ones, growth with each extent, and alignment."""

import importlib.util
import math
import random
import statistics
from collections.abc import Iterator

import torch

import ndrt.torch
import timing
from ctc_batch import SHAPES, Batch, Shape

MOST_BYTES = 4e9


def random_shapes(count: int) -> Iterator[Shape]:
    generator = random.Random(0)

    def spread(low: int, high: int) -> int:
        return round(math.exp(generator.uniform(math.log(low), math.log(high))))

    while count > 0:
        frames, samples, classes = spread(10, 5000), spread(1, 512), spread(3, 32000)
        length = generator.randint(0, frames // 2)
        if 4 * frames * samples * max(classes, 2 * length + 1) < MOST_BYTES:
            count -= 1
            yield Shape(frames, samples, classes, length)


def run_random_shapes() -> None:
    timing.print_header("T, N, C, L", "Input", "ndrt", "PyTorch", "Speed-up")
    speedups = []
    for number, shape in enumerate(random_shapes(40)):
        dtype, batch_major = torch.bfloat16 if number % 4 == 1 else torch.float32, number % 3 == 1
        batch = Batch(shape, "cuda", dtype=dtype, batch_major=batch_major)
        batch.our_error(batch.exact())
        ours = timing.gpu_time(batch.fused, 3)
        theirs = min(timing.gpu_time(path, 3) for path in batch.pytorch_paths().values())
        speedups.append(theirs / ours)
        kind = str(dtype).removeprefix("torch.") + (", batch-major" if batch_major else "")
        timing.print_row([", ".join(map(str, shape)), kind, f"{ours:.1f}", f"{theirs:.0f}", f"{speedups[-1]:.1f}x"])
        batch.context.empty_cache()
    print(f"\nThe least speed-up is {min(speedups):.1f}x, and the median {statistics.median(speedups):.1f}x.\n")


def run_growth() -> None:
    def cost(shape: Shape) -> tuple[float, float]:
        batch = Batch(shape, "cuda")
        return timing.gpu_time(batch.fused, 3), batch.our_megabytes()

    timing.print_header("GPU time / extra memory", "At 10 T", "At 10 N", "At 10 C")
    for name in ("english", "chars", "bpe"):
        shape = SHAPES[name]
        time, memory = cost(shape)
        grown = [cost(shape._replace(**{extent: 10 * getattr(shape, extent)})) for extent in Shape._fields[:3]]
        timing.print_row([name, *(f"{more_time / time:.1f}x / {more / memory:.1f}x" for more_time, more in grown)])


def run_alignment(device: str) -> None:
    if importlib.util.find_spec("torchaudio") is None:
        print("Install torchaudio to time alignment.")
        return
    from torchaudio.functional import forced_align

    batch = Batch(SHAPES["chars"], device)
    log_probs, labels = batch.logits.transpose(0, 1).log_softmax(2).contiguous(), batch.labels.int()

    def theirs() -> torch.Tensor:
        return torch.cat(
            [forced_align(one[None], label[None])[1] for one, label in zip(log_probs, labels, strict=True)]
        )

    def ours() -> torch.Tensor:
        return ndrt.torch.forced_align(log_probs, labels)[1]

    # By their scores, since torchaudio sums in float32, which may break a near tie the other way.
    torch.testing.assert_close(ours().sum(1), theirs().sum(1), rtol=1e-5, atol=0)
    our_time, their_time = (timing.wall_time(action, device, 0) / 1e3 for action in (ours, theirs))
    print()
    timing.print_header("Aligning the chars batch", "ndrt, ms", "torchaudio's loop, ms", "Speed-up")
    timing.print_row(["Wall time", f"{our_time:.2f}", f"{their_time:.1f}", f"{their_time / our_time:.1f}x"])


def run(device: str, _options: timing.Options) -> None:
    if device == "cuda":
        run_random_shapes()
        run_growth()
    run_alignment(device)
