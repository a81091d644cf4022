"""A random CTC problem, and each library's way from its logits to loss and gradient."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.nn import functional

import ndrt
import ndrt.torch


class Shape(NamedTuple):
    frames: int
    samples: int
    classes: int
    length: int


SHAPES = {
    "english": Shape(150, 64, 28, 40),
    "mandarin": Shape(150, 64, 5000, 20),
    "ocr": Shape(32, 256, 96, 12),
    "chars": Shape(800, 32, 32, 200),
    "bpe": Shape(400, 32, 1024, 80),
    "long": Shape(4000, 8, 32, 800),
}

Result = tuple[torch.Tensor, torch.Tensor]


class Batch:
    """Standard normal logits and random labels. If ragged, both lengths fall evenly to half across the batch."""

    def __init__(
        self,
        shape: Shape,
        device: str,
        ragged: bool = False,
        dtype: torch.dtype = torch.float32,
        batch_major: bool = False,
    ) -> None:
        frames, samples, classes, length = shape
        torch.manual_seed(0)
        share = torch.linspace(1, 0.5 if ragged else 1, samples)
        self.logits = torch.randn(frames, samples, classes, device=device, dtype=dtype)
        if batch_major:
            self.logits = self.logits.reshape(samples, frames, classes).transpose(0, 1)
        self.labels = torch.randint(1, classes, (samples, length), device=device)
        self.frames = (frames * share).round().int()
        self.lengths = (length * share).round().int()
        # PyTorch takes cuDNN for int32 labels, concatenated on the host, with full lengths and under 256 of them.
        self.takes_cudnn = device == "cuda" and not ragged and 0 < length < 256
        self.cudnn_labels = self.labels.flatten().int().cpu()
        self.arrays: Any = [
            ndrt.from_dlpack(x.to(device)) for x in (self.logits, self.labels, self.frames, self.lengths)
        ]
        self.context = self.arrays[0].context

    def _differentiate(self, logits: torch.Tensor, loss_of: Callable[[torch.Tensor], torch.Tensor]) -> Result:
        logits = logits.detach().requires_grad_()
        loss = loss_of(logits)
        return loss.detach(), torch.autograd.grad(loss, logits, torch.ones_like(loss))[0]

    def _pytorch(self, logits: torch.Tensor, labels: torch.Tensor) -> Result:
        real = torch.promote_types(logits.dtype, torch.float32)
        lengths = self.frames, self.lengths
        return self._differentiate(
            logits, lambda x: functional.ctc_loss(x.log_softmax(2, dtype=real), labels, *lengths, reduction="none")
        )

    def exact(self) -> Result:
        return self._pytorch(self.logits.double(), self.labels)

    def native(self) -> Result:
        return self._pytorch(self.logits, self.labels)

    def cudnn(self) -> Result:
        return self._pytorch(self.logits, self.cudnn_labels)

    def fused(self) -> Any:
        return ndrt.nd.ctc_loss_and_grad(*self.arrays)

    def drop_in(self) -> Result:
        """With the arguments that PyTorch's native path gets."""
        targets = self.labels, self.frames, self.lengths
        return self._differentiate(
            self.logits, lambda x: ndrt.torch.ctc_loss(x, *targets, reduction="none", from_logits=True)
        )

    def error(self, result: Any, exact: Result, loss_tolerance: float = 1e-3) -> float:
        """The gradient's largest error. A loss that is off is a failure."""
        loss, grad = (x if torch.is_tensor(x) else torch.from_dlpack(x) for x in result)
        torch.testing.assert_close(loss.double(), exact[0], rtol=loss_tolerance, atol=0)
        return float(grad.double().sub_(exact[1]).abs_().max())

    def our_error(self, exact: Result) -> float:
        """The larger of our two paths' errors. Nothing is timed unless both are right."""
        errors = [self.error(path(), exact, 2e-6) for path in (self.fused, self.drop_in)]
        if not all(error <= max(1e-5, torch.finfo(self.logits.dtype).eps / 2) for error in errors):
            raise AssertionError(f"{self.logits.shape}: ndrt's gradient is off by {errors}")
        return max(errors)

    def our_megabytes(self) -> float:
        """Beyond the input and the gradient."""
        self.context.empty_cache()
        ndrt.context.reset_peak_memory(self.context)
        results = self.fused()
        stats = ndrt.context.memory_stats(self.context)
        del results
        return (stats.peak_in_use - stats.in_use) / 1e6

    def torch_megabytes(self, path: Callable[[], Result]) -> float:
        torch.cuda.reset_peak_memory_stats()
        path()
        return float(torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated() - self.logits.nbytes) / 1e6
