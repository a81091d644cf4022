# mypy: disable-error-code="untyped-decorator"

import contextlib

import torch
from torch import Tensor

from .. import error, nd
from ..context import gpu, stream
from ._loss import Lengths, beside
from ._native import is_traced, stream_of


def forced_align(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths | None = None,
    target_lengths: Lengths | None = None,
    blank: int = 0,
) -> tuple[Tensor, Tensor]:
    """`torchaudio.functional.forced_align`, for any batch size: `log_probs` is (N, T, C) and `targets` (N, L).

    It returns each frame's class and its log-probability, both (N, T). Past a length they are the blank and 0. It
    waits for the GPU, to raise an error for bad input or a label that cannot be aligned.
    """
    # Not as a decorator, which would import the compiler for everyone.
    align = torch.compiler.disable(_align) if torch.compiler.is_dynamo_compiling() else _align
    return align(log_probs, targets, input_lengths, target_lengths, blank)


def _align(
    log_probs: Tensor, targets: Tensor, input_lengths: Lengths | None, target_lengths: Lengths | None, blank: int
) -> tuple[Tensor, Tensor]:
    if log_probs.dim() != 3 or targets.dim() != 2 or len(log_probs) != len(targets):
        shapes = f"{tuple(log_probs.shape)} and {tuple(targets.shape)}"
        raise error.ValueError(f"forced_align: expected log_probs (N, T, C) and targets (N, L), got {shapes}")
    if target_lengths is None:
        target_lengths = torch.full(targets.shape[:1], targets.shape[1], device="cpu")
    frames = None if input_lengths is None else beside(input_lengths, log_probs)
    run = _align_op if is_traced(log_probs) else _run
    return run(log_probs.detach(), beside(targets, log_probs), frames, beside(target_lengths, log_probs), blank)


def _run(
    log_probs: Tensor, targets: Tensor, input_lengths: Tensor | None, target_lengths: Tensor, blank: int
) -> tuple[Tensor, Tensor]:
    with contextlib.ExitStack() as scopes:
        if log_probs.is_cuda:
            scopes.enter_context(torch.cuda.device(log_probs.device))
            scopes.enter_context(stream(stream_of(log_probs), gpu(log_probs.get_device())))
        given = (log_probs.resolve_neg().transpose(0, 1), targets, input_lengths, target_lengths)
        data, *rest = (None if values is None else nd.from_dlpack(values) for values in given)
        assert data is not None
        path, frame_scores, _, _, score = nd.ctc_align(data, rest[0], rest[1], rest[2], blank=blank, log_probs=True)
        for sample, value in enumerate(score.tolist()):
            if not value > -torch.inf:
                cause = "has too few frames for its label, or needs a masked class" if value < 0 else "holds NaN or inf"
                raise error.ValueError(f"forced_align: sample {sample} {cause}")
        classes, scores = torch.from_dlpack(path), torch.from_dlpack(frame_scores)
        return classes.masked_fill(classes < 0, blank).to(targets.dtype), scores.to(log_probs.dtype)


_align_op = torch.library.custom_op("ndrt::forced_align", _run, mutates_args=())


@_align_op.register_fake
def _traced_outputs(log_probs: Tensor, targets: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    shape = log_probs.shape[:2]
    return log_probs.new_empty(shape, dtype=targets.dtype), log_probs.new_empty(shape)
