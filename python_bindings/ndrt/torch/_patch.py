"""Puts our loss behind PyTorch's own functions, for libraries that call those themselves.

`functional.ctc_loss` looks up `torch.ctc_loss` at each call, so replacing that one name also reaches modules and
references that were made before.
"""

import math
import numbers
import threading
from typing import Any

import torch
from torch import Tensor

from .. import error
from . import _native
from ._loss import _ANY_LENGTH, _REDUCTIONS, Lengths, _loss

_pytorchs_loss = torch.ctc_loss
_PYTORCHS_REDUCTIONS = {0: _REDUCTIONS["none"], 1: _REDUCTIONS["mean"], 2: _REDUCTIONS["sum"]}
_INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)

_lock = threading.Lock()
_in_force: set["patch"] = set()


def _are_integers(values: Any) -> bool:
    if isinstance(values, (list, tuple)):
        return all(isinstance(value, numbers.Integral) for value in values)
    return type(values) is Tensor and values.dtype in _INTEGERS


def _can_serve(log_probs: Any, targets: Any, input_lengths: Any, target_lengths: Any) -> bool:
    """Whether the call runs eagerly on a device of ours, with arguments of kinds that PyTorch takes too."""
    if not isinstance(log_probs, Tensor) or _native.is_traced(log_probs) or log_probs.numel() == 0:
        return False
    if not (_native.may_wait(log_probs) if log_probs.is_cuda else log_probs.is_cpu):
        return False
    # Only the CPU's autocast widens the loss's input. On a GPU, log_softmax has done so.
    is_widened = log_probs.is_cpu and torch.is_autocast_enabled("cpu")
    if log_probs.dtype not in (torch.float32, torch.float64) and not is_widened:
        return False
    return (
        log_probs.layout == torch.strided
        and isinstance(targets, Tensor)
        and isinstance(input_lengths, Tensor) == isinstance(target_lengths, Tensor)
        and all(map(_are_integers, (targets, input_lengths, target_lengths)))
    )


def _try_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: int = 1,
    zero_infinity: bool = False,
) -> Tensor | None:
    """Takes the arguments of `torch.ctc_loss`. It gives None wherever PyTorch's rules may differ from ours."""
    if not _in_force or not _can_serve(log_probs, targets, input_lengths, target_lengths):
        return None
    if reduction not in _PYTORCHS_REDUCTIONS or type(zero_infinity) is not bool:
        return None
    if targets.dim() == 1 and isinstance(target_lengths, Tensor):
        target_lengths = target_lengths.cpu()  # The longest label sizes the workspace.
    # Only a label with too few frames is zeroed. One that needs a masked class may have a finite loss in PyTorch.
    settings = _native.Settings(blank, True, _PYTORCHS_REDUCTIONS[reduction], False, zero_infinity, _ANY_LENGTH, True)
    try:
        loss = _loss(log_probs, targets, input_lengths, target_lengths, settings, adds_exp=True)
    except (error.Error, TypeError):
        return None
    return loss if all(map(math.isfinite, loss.detach().reshape(-1).tolist())) else None


def _run(*arguments: Any, **options: Any) -> Tensor:
    loss = _try_loss(*arguments, **options)
    return _pytorchs_loss(*arguments, **options) if loss is None else loss


def _patched_loss(*arguments: Any, **options: Any) -> Tensor:
    # Not as a decorator, which would import the compiler for everyone.
    run = torch.compiler.disable(_run) if torch.compiler.is_dynamo_compiling() else _run
    return run(*arguments, **options)


# TorchScript finds PyTorch's functions by identity, and cannot compile ours. PyTorch is removing it.
if hasattr(getattr(torch, "jit", None), "_builtins"):
    torch.jit._builtins._register_builtin(_patched_loss, "aten::ctc_loss")


class patch:
    """Makes `torch.nn.functional.ctc_loss` and `torch.nn.CTCLoss` use ndrt in all threads, with PyTorch's results.

    It lasts until `undo` is called or, in a `with` statement, until the block ends. With several, the last to end
    restores PyTorch's own loss.
    """

    def __init__(self) -> None:
        self.__enter__()

    def __enter__(self) -> "patch":
        with _lock:
            _in_force.add(self)
            torch.ctc_loss = _patched_loss
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()

    def undo(self) -> None:
        with _lock:
            _in_force.discard(self)
            if not _in_force and torch.ctc_loss is _patched_loss:
                torch.ctc_loss = _pytorchs_loss
