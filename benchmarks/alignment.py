"""The time and the memory of aligning hours of speech."""

import time

import numpy as np

import ndrt
import timing
from ndrt import nd

FRAMES_PER_HOUR = 180_000
LABELS_PER_HOUR = 53_334
CLASSES = 29


def recording(hours: float) -> tuple[np.ndarray, np.ndarray]:
    """Logits (T, 1, C) at 50 frames a second, and the characters (1, L) that they say, with some misheard."""
    random = np.random.default_rng(0)
    frames, length = round(hours * FRAMES_PER_HOUR), round(hours * LABELS_PER_HOUR)
    labels = random.integers(1, CLASSES, length)
    starts = np.sort(random.choice(frames - length, length, replace=False)) + np.arange(length)
    said = np.zeros(frames, np.int64)
    said[starts] = np.where(random.random(length) < 0.05, random.integers(0, CLASSES, length), labels)
    logits = 2 * random.standard_normal((frames, CLASSES), np.float32)
    logits[np.arange(frames), said] += 10
    return logits[:, None], labels[None]


def measure(hours: float, device: str) -> np.ndarray:
    """Prints a row, and returns the path. The peak is all that ndrt held, with the input and the results."""
    context = ndrt.gpu() if device == "cuda" else ndrt.cpu()
    logits, labels = recording(hours)
    before = ndrt.context.memory_stats(context).in_use
    ndrt.context.reset_peak_memory(context)
    arrays = nd.array(logits, context), nd.array(labels, context, "int64")
    nd.waitall()
    start = time.perf_counter()
    path: np.ndarray = nd.ctc_align(*arrays)[0].asnumpy()[0]
    seconds = time.perf_counter() - start
    peak = ndrt.context.memory_stats(context).peak_in_use - before
    assert np.array_equal(path[(path != 0) & (path != np.append(0, path[:-1]))], labels[0]), "a wrong path"
    timing.print_row([f"{hours:g}", f"{len(logits):,}", f"{labels.size:,}", f"{seconds:.2f}", f"{peak / 1e6:.0f}"])
    return path


def run(device: str, _options: timing.Options) -> None:
    timing.print_header("Hours", "Frames", "Labels", "Seconds", "Peak MB")
    for hours in (0.1, 1, 3):
        measure(hours, device)
