# mypy: disable-error-code="untyped-decorator"

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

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
    *,
    wildcard: int | None = None,
    strict: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """`torchaudio.functional.forced_align`, for any batch size: `log_probs` is (N, T, C) and `targets` (N, L).

    It returns each frame's class and its log-probability, both (N, T). Past a length they are the blank and 0. A
    target that is `wildcard`, which may be C, matches any frames with probability 1.

    A sample that cannot be aligned is all blanks, with scores of -inf, or of NaN if it holds one. `strict=True` makes
    that an error. By default it is an error for a single sample, as in torchaudio, and a warning in a larger batch.
    The call waits for the GPU.
    """
    # Not as a decorator, which would import the compiler for everyone.
    align = torch.compiler.disable(_align) if torch.compiler.is_dynamo_compiling() else _align
    return align(log_probs, targets, input_lengths, target_lengths, blank, wildcard, strict)


def _align(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths | None,
    target_lengths: Lengths | None,
    *options: Any,
) -> tuple[Tensor, Tensor]:
    if not (isinstance(log_probs, Tensor) and isinstance(targets, Tensor)):
        kinds = f"{type(log_probs).__name__} and {type(targets).__name__}"
        raise error.TypeError(f"forced_align: expected log_probs and targets as tensors, got {kinds}")
    if log_probs.dim() != 3 or targets.dim() != 2 or len(log_probs) != len(targets):
        shapes = f"{tuple(log_probs.shape)} and {tuple(targets.shape)}"
        raise error.ValueError(f"forced_align: expected log_probs (N, T, C) and targets (N, L), got {shapes}")
    if target_lengths is None:
        target_lengths = torch.full(targets.shape[:1], targets.shape[1], device="cpu")
    frames = None if input_lengths is None else beside(input_lengths, log_probs)
    run = _align_op if is_traced(log_probs) else _run
    return run(log_probs.detach(), beside(targets, log_probs), frames, beside(target_lengths, log_probs), *options)


@contextlib.contextmanager
def borrowed(data: Tensor, *rest: Tensor | None) -> Iterator[list[Any]]:
    """Arrays on the tensors' memory, while ndrt works on the stream of `data`."""
    with contextlib.ExitStack() as scopes:
        if data.is_cuda:
            scopes.enter_context(torch.cuda.device(data.device))
            scopes.enter_context(stream(stream_of(data), gpu(data.get_device())))
        data = data.detach() if data.requires_grad else data
        yield [None if values is None else nd.from_dlpack(values) for values in (data.resolve_neg(), *rest)]


def _report(failed: list[int], score: float, strict: bool | None) -> None:
    cause = "has too few frames for its label, or needs a masked class" if score < 0 else "holds NaN or inf"
    message = f"forced_align: sample {failed[0]} {cause}"
    if strict:
        raise error.ValueError(message)
    if strict is None:
        warnings.warn(f"{message}. Samples {failed} are all blanks, with scores of -inf or NaN", RuntimeWarning, 5)


def _path_dtype(targets: Tensor) -> torch.dtype:
    """A narrower type may hold the targets and not the blank."""
    return targets.dtype if targets.dtype.itemsize >= 4 else torch.int64


def _run(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | None,
    target_lengths: Tensor,
    blank: int,
    wildcard: int | None = None,
    strict: bool | None = None,
) -> tuple[Tensor, Tensor]:
    with borrowed(log_probs.transpose(0, 1), targets, input_lengths, target_lengths) as (data, labels, frames, lengths):
        path, frame_scores, _, _, score = nd.ctc_align(
            data, labels, frames, lengths, blank=blank, log_probs=True, wildcard=wildcard
        )
        totals = score.tolist()
        classes, scores = torch.from_dlpack(path), torch.from_dlpack(frame_scores)
        if failed := [sample for sample, total in enumerate(totals) if not total > -torch.inf]:
            _report(failed, totals[failed[0]], True if strict is None and len(totals) == 1 else strict)
            scores[failed] = torch.from_dlpack(score)[failed, None]
        return classes.masked_fill(classes < 0, blank).to(_path_dtype(targets)), scores.to(log_probs.dtype)


_align_op = torch.library.custom_op("ndrt::forced_align", _run, mutates_args=())


@_align_op.register_fake
def _traced_outputs(log_probs: Tensor, targets: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    shape = log_probs.shape[:2]
    return log_probs.new_empty(shape, dtype=_path_dtype(targets)), log_probs.new_empty(shape)
