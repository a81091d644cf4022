"""CTC from logits to loss and gradient, beside PyTorch."""

import re
import statistics
from collections.abc import Iterator

import torch
from torch.nn import functional

import timing
from bridge import Array, handles, library

# Frames, samples, classes, label length.
SHAPES = {
    "english": (150, 64, 28, 40),
    "mandarin": (150, 64, 5000, 20),
    "ocr": (32, 256, 96, 12),
    "chars": (800, 32, 32, 200),
    "bpe": (400, 32, 1024, 80),
    "long": (4000, 8, 32, 800),
}

Result = tuple[torch.Tensor, torch.Tensor]


class Batch:
    """Standard normal logits and random labels. If ragged, both lengths fall evenly to half across the batch."""

    def __init__(self, name: str, ragged: bool, device: str) -> None:
        frames, samples, classes, length = SHAPES[name]
        torch.manual_seed(0)
        self.title = name + (", ragged" if ragged else "")
        self.ragged = ragged
        self.on_gpu = device == "cuda"
        share = torch.linspace(1, 0.5 if ragged else 1, samples)
        self.logits = torch.randn(frames, samples, classes, device=device)
        self.labels = torch.randint(1, classes, (samples, length), device=device)
        self.frames = (frames * share).round().int()
        self.lengths = (length * share).round().int()
        # PyTorch takes cuDNN for int32 labels, concatenated on the host, with full lengths and under 256 of them.
        self.cudnn_labels = self.labels.flatten().int().cpu() if self.on_gpu and not ragged and length < 256 else None
        self.arrays = [Array(x.to(device)) for x in (self.logits, self.labels, self.frames, self.lengths)]
        self.handles = handles(self.arrays)
        self.exact = self.pytorch(self.labels, torch.float64)

    def pytorch(self, labels: torch.Tensor, dtype: torch.dtype = torch.float32) -> Result:
        logits = self.logits.detach().to(dtype).requires_grad_()
        loss = functional.ctc_loss(logits.log_softmax(2), labels, self.frames, self.lengths, reduction="none")
        loss.backward(torch.ones_like(loss))
        return loss.detach(), logits.grad

    def native(self) -> Result:
        return self.pytorch(self.labels)

    def cudnn(self) -> Result:
        return self.pytorch(self.cudnn_labels)

    def fused(self) -> None:
        library.bench_ctc(self.handles, False, None, None)

    def autograd(self) -> None:
        library.bench_ctc(self.handles, True, None, None)

    def error(self, result: Result) -> float:
        torch.testing.assert_close(result[0].double(), self.exact[0], rtol=1e-4, atol=0)
        return float((result[1] - self.exact[1]).abs().max())

    def our_error(self) -> float:
        """The larger of our two paths' errors. Nothing is timed unless both are right."""
        errors = []
        for through_autograd in (False, True):
            loss, grad = Array(torch.zeros_like(self.logits[0, :, 0])), Array(torch.zeros_like(self.logits))
            library.bench_ctc(self.handles, through_autograd, loss.handle, grad.handle)
            errors.append(self.error((loss.tensor, grad.tensor)))
        if not all(error <= 1e-5 for error in errors):
            raise AssertionError(f"{self.title}: ndrt's gradient is off by {errors}")
        return max(errors)

    def our_megabytes(self) -> float:
        library.bench_extra_memory(self.on_gpu)
        self.fused()
        return float(library.bench_extra_memory(self.on_gpu) - self.logits.nbytes) / 1e6

    def native_megabytes(self) -> float:
        torch.cuda.reset_peak_memory_stats()
        self.native()
        return float(torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated() - self.logits.nbytes) / 1e6


def batches(device: str) -> Iterator[Batch]:
    return (Batch(name, ragged, device) for ragged in (False, True) for name in SHAPES)


def measure_on_gpu(batch: Batch) -> tuple[list[str], float]:
    errors = f"{batch.our_error():.0e} / {batch.error(batch.native()):.0e}"
    ours = timing.kernel_times(batch.fused)
    native = timing.gpu_time(batch.native)
    cudnn = None
    if batch.cudnn_labels is not None:
        batch.error(batch.cudnn())
        cudnn = timing.gpu_time(batch.cudnn)
    stages = [sum(t for name, t in ours.items() if re.search(stage, name)) for stage in ("emit", "walk", "finish")]
    speedup = min(native, cudnn or native) / sum(ours.values())
    return [
        f"{sum(ours.values()):.1f}",
        " + ".join(f"{stage:.0f}" for stage in stages),
        f"{native:.0f}",
        f"{cudnn:.0f}" if cudnn else "-",
        f"**{speedup:.1f}x**",
        f"{timing.gpu_time(batch.autograd):.0f}",
        f"{timing.wall_time(batch.fused, 'cuda', 0.05):.0f} / {timing.wall_time(batch.native, 'cuda', 0.05):.0f}",
        errors,
        f"{batch.our_megabytes():.1f} / {batch.native_megabytes():.1f}",
    ], speedup


def measure_on_cpu(batch: Batch) -> tuple[list[str], float]:
    errors = f"{batch.our_error():.0e} / {batch.error(batch.native()):.0e}"
    ours, native, autograd = (
        timing.wall_time(call, "cpu") / 1e3 for call in (batch.fused, batch.native, batch.autograd)
    )
    cells = [f"{ours:.2f}", f"{native:.1f}", f"**{native / ours:.1f}x**", f"{autograd:.2f}", errors]
    return [*cells, f"{batch.our_megabytes():.1f}"], native / ours


def run(device: str, _compiled: bool) -> None:
    if device == "cuda":
        print("Microseconds of GPU time. Pairs are ndrt / PyTorch native.\n")
        columns = ["ndrt", "Its kernels", "Native", "cuDNN", "Speed-up", "Autograd", "Wall time"]
    else:
        print("Milliseconds. Pairs are ndrt / PyTorch.\n")
        columns = ["ndrt", "PyTorch", "Speed-up", "Autograd"]
    timing.print_header("Shape", *columns, "Gradient error", "Extra MB")
    speedups: dict[bool, list[float]] = {False: [], True: []}
    for batch in batches(device):
        cells, speedup = measure_on_gpu(batch) if device == "cuda" else measure_on_cpu(batch)
        timing.print_row([batch.title, *cells])
        speedups[batch.ragged].append(speedup)
    full, ragged = (statistics.geometric_mean(speedups[kind]) for kind in (False, True))
    print(f"\nGeometric mean: {full:.1f}x at full lengths, {ragged:.1f}x ragged.")
