"""A random CTC problem, and each library's way from its logits to loss and gradient."""

import functools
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

CUDNN_FORMS = ("cuDNN, tensors", "cuDNN, tuples")

Result = tuple[torch.Tensor, torch.Tensor]
Path = Callable[[], Result]


class EmptyLoss(torch.autograd.Function):  # type: ignore[misc]
    """What PyTorch itself spends on a Function with a loss's inputs and outputs."""

    @staticmethod
    def forward(ctx: Any, logits: torch.Tensor, *_targets: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(logits)
        return logits.new_empty(logits.shape[1])

    @staticmethod
    def backward(ctx: Any, _loss_grad: torch.Tensor) -> tuple[torch.Tensor, None, None, None]:
        return torch.empty_like(ctx.saved_tensors[0]), None, None, None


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
        self.targets = self.labels, self.frames, self.lengths
        self.arrays: Any = [ndrt.from_dlpack(x.to(device)) for x in (self.logits, *self.targets)]
        self.context = self.arrays[0].context

    def _differentiate(self, logits: torch.Tensor, loss_of: Callable[[torch.Tensor], torch.Tensor]) -> Result:
        logits = logits.detach().requires_grad_()
        loss = loss_of(logits)
        return loss.detach(), torch.autograd.grad(loss, logits, torch.ones_like(loss))[0]

    def _after_log_softmax(self, ctc_loss: Callable[..., torch.Tensor], logits: torch.Tensor, *targets: Any) -> Result:
        real = torch.promote_types(logits.dtype, torch.float32)
        return self._differentiate(logits, lambda x: ctc_loss(x.log_softmax(2, dtype=real), *targets, reduction="none"))

    def exact(self) -> Result:
        return self._after_log_softmax(functional.ctc_loss, self.logits.double(), *self.targets)

    def native(self) -> Result:
        return self._after_log_softmax(functional.ctc_loss, self.logits, *self.targets)

    def pytorch_paths(self) -> dict[str, Path]:
        """Its own kernels, and each of its ways into cuDNN that takes this batch."""
        paths: dict[str, Path] = {"PyTorch": self.native}
        if not self.logits.is_cuda or self.labels.numel() == 0:
            return paths
        # Both need int32 labels, concatenated on the host. The type of the lengths picks the way.
        labels = self.labels.cpu()[torch.arange(self.labels.shape[1]) < self.lengths[:, None]].int()
        tensors = self.frames, self.lengths
        tuples = tuple(self.frames.tolist()), tuple(self.lengths.tolist())
        log_probs = self.logits.log_softmax(2, dtype=torch.float32)
        for name, lengths in zip(CUDNN_FORMS, (tensors, tuples), strict=True):
            if torch._use_cudnn_ctc_loss(log_probs, labels, *lengths, 0):
                paths[name] = functools.partial(
                    self._after_log_softmax, functional.ctc_loss, self.logits, labels, *lengths
                )
        return paths

    def fused(self) -> Any:
        return ndrt.nd.ctc_loss_and_grad(*self.arrays)

    def import_only(self) -> Result:
        """PyTorch's native path, with only the import of ctc_loss changed."""
        return self._after_log_softmax(ndrt.torch.ctc_loss, self.logits, *self.targets)

    def from_logits(self) -> Result:
        """The same, with the softmax left to ndrt."""
        return self._differentiate(
            self.logits, lambda x: ndrt.torch.ctc_loss(x, *self.targets, reduction="none", from_logits=True)
        )

    def empty_function(self) -> Result:
        """The same calls of autograd, on a Function that computes nothing."""
        return self._differentiate(self.logits, lambda x: EmptyLoss.apply(x, *self.targets))

    def error(self, result: Any, exact: Result, loss_tolerance: float = 1e-3) -> float:
        """The gradient's largest error. A loss that is off is a failure."""
        loss, grad = (x if torch.is_tensor(x) else torch.from_dlpack(x) for x in result)
        torch.testing.assert_close(loss.double(), exact[0], rtol=loss_tolerance, atol=0)
        return float(grad.double().sub_(exact[1]).abs_().max())

    def our_error(self, exact: Result) -> float:
        """The larger error of our two paths from logits. Nothing is timed unless all three paths are right."""
        errors = [self.error(path(), exact, 2e-6) for path in (self.fused, self.from_logits)]
        # This one starts from log-probabilities that PyTorch has rounded.
        rounded = self.error(self.import_only(), exact, 1e-5)
        least = torch.finfo(self.logits.dtype).eps / 2
        if not (all(error <= max(1e-5, least) for error in errors) and rounded <= 1e-4 + least):
            raise AssertionError(f"{self.logits.shape}: ndrt's gradient is off by {[*errors, rounded]}")
        return max(errors)

    def our_megabytes(self) -> float:
        """Beyond the input and the gradient."""
        self.context.empty_cache()
        ndrt.context.reset_peak_memory(self.context)
        results = self.fused()
        stats = ndrt.context.memory_stats(self.context)
        del results
        return (stats.peak_in_use - stats.in_use) / 1e6

    def torch_megabytes(self, path: Path) -> float:
        torch.cuda.reset_peak_memory_stats()
        path()
        return float(torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated() - self.logits.nbytes) / 1e6
