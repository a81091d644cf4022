# mypy: disable-error-code="misc"

import operator
from collections.abc import Sequence
from typing import TypeAlias

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from .. import _core, error
from . import _native

Lengths: TypeAlias = Tensor | Sequence[int]

_REDUCTIONS = {"none": 0, "sum": 1, "mean": 2, "elementwise_mean": 2}
_ANY_LENGTH = 1 << 30


def beside(values: Lengths, data: Tensor) -> Tensor:
    """A tensor that is on the host, or where `data` is."""
    if values is None:
        raise error.TypeError("ctc_loss: expected lengths as a tensor or a sequence of integers, got None")
    if not isinstance(values, Tensor):
        return torch.tensor(values, device="cpu")
    return values if values.is_cpu or values.device == data.device else values.to(data.device)


def _flat(lengths: Tensor) -> Tensor:
    return lengths if lengths.dim() == 1 else lengths.reshape(-1)


def _longest_label(data: Tensor, labels: Tensor, lengths: Tensor, promised: int) -> int:
    if labels.dim() == 2:
        return labels.shape[1]  # type: ignore[no-any-return]
    # One label more than there are frames is enough to make a sample impossible.
    most: int = min(labels.numel(), data.shape[0] + 1, promised)
    if _native.is_traced(data) or not lengths.is_cpu:
        return most
    return int(min(most, max([0, *lengths.tolist()])))


def _whole(number: int, name: str) -> int:
    try:
        return operator.index(number)
    except TypeError:
        raise error.TypeError(f"ctc_loss: expected an integer for {name}, got {number!r}") from None


def _loss(
    data: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    settings: _native.Settings,
    adds_exp: bool = False,
) -> Tensor:
    if not isinstance(data, Tensor) or not isinstance(targets, Tensor):
        raise error.TypeError(f"ctc_loss: expected tensors, got {type(data).__name__} and {type(targets).__name__}")
    if data.dim() not in (2, 3):
        raise error.ValueError(f"ctc_loss: expected an input of shape (T, N, C) or (T, C), got {tuple(data.shape)}")
    is_batched = data.dim() == 3
    if not is_batched:
        data, targets = data.unsqueeze(1), targets.unsqueeze(0) if targets.dim() == 1 else targets
    labels, frames, lengths = beside(targets, data), beside(input_lengths, data), beside(target_lengths, data)
    frames, lengths = _flat(frames), _flat(lengths)
    *first, promised, strict = settings
    settings = _native.Settings(*first, _longest_label(data, labels, lengths, promised), strict)  # type: ignore[call-arg, arg-type]
    loss = _native.loss(data.resolve_neg(), [labels, frames, lengths], settings, adds_exp)
    return loss if is_batched or settings.reduction else loss.squeeze(0)


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
    *,
    from_logits: bool = False,
    strict: bool = False,
    max_target_length: int | None = None,
) -> Tensor:
    """`torch.nn.functional.ctc_loss`. With `from_logits` it takes logits, and applies log_softmax itself.

    A bad label or length on a GPU gives its sample a NaN loss and gradient, and a later call warns of it. With
    `strict`, this call waits and raises. On the host it always raises.

    `max_target_length` bounds concatenated targets whose lengths are on a GPU, or traced. Without it, there is room
    for T + 1 labels a sample.
    """
    if max_target_length is None and not is_dynamo_compiling():
        computed = _core.ctc_try_forward(
            log_probs, targets, input_lengths, target_lengths, blank, reduction, zero_infinity, from_logits, strict
        )
        if computed is not None:
            return _native.attach(log_probs, computed)
    if reduction not in _REDUCTIONS:
        raise error.ValueError(f"ctc_loss: expected reduction 'none', 'sum' or 'mean', got {reduction!r}")
    most = _ANY_LENGTH if max_target_length is None else _whole(max_target_length, "max_target_length")
    if most < 0:
        raise error.ValueError(f"ctc_loss: expected a max_target_length of 0 or more, got {most}")
    settings = _native.Settings(
        _whole(blank, "blank"), not from_logits, _REDUCTIONS[reduction], bool(zero_infinity), False, most, bool(strict)
    )
    return _loss(log_probs, targets, input_lengths, target_lengths, settings)


class CTCLoss(torch.nn.CTCLoss):
    """`torch.nn.CTCLoss`, with the further arguments of `ndrt.torch.ctc_loss`."""

    def __init__(
        self,
        blank: int = 0,
        reduction: str = "mean",
        zero_infinity: bool = False,
        *,
        from_logits: bool = False,
        strict: bool = False,
        max_target_length: int | None = None,
    ) -> None:
        super().__init__(blank, reduction, zero_infinity)
        self.from_logits, self.strict, self.max_target_length = from_logits, strict, max_target_length

    def forward(self, log_probs: Tensor, targets: Tensor, input_lengths: Lengths, target_lengths: Lengths) -> Tensor:
        options = self.blank, self.reduction, self.zero_infinity
        return ctc_loss(
            log_probs,
            targets,
            input_lengths,
            target_lengths,
            *options,
            from_logits=self.from_logits,
            strict=self.strict,
            max_target_length=self.max_target_length,
        )


class WarpCTCLoss(torch.nn.Module):
    """`warpctc_pytorch.CTCLoss`: from logits to the summed loss, with shape (1,).

    That is divided by all the frames with `length_average`, else by the samples with `size_average`. A label with too
    few frames costs 0. Labels and lengths may be on either device.
    """

    def __init__(self, blank: int = 0, size_average: bool = False, length_average: bool = False) -> None:
        super().__init__()
        self.blank, self.size_average, self.length_average = blank, size_average, length_average

    def forward(self, acts: Tensor, labels: Tensor, act_lens: Lengths, label_lens: Lengths) -> Tensor:
        if isinstance(label_lens, Tensor) and label_lens.is_cuda and _native.may_wait(label_lens):
            label_lens = label_lens.cpu()  # As warp-ctc's call waits too, and the longest label sizes the workspace.
        blank = _whole(self.blank, "blank")
        settings = _native.Settings(blank, False, _REDUCTIONS["sum"], False, True, _ANY_LENGTH, False)
        loss = _loss(acts, labels, act_lens, label_lens, settings)
        if self.length_average:
            loss = loss / beside(act_lens, acts).sum()
        elif self.size_average and acts.dim() == 3:
            loss = loss / acts.shape[1]
        return loss.reshape(1)
