"""CTC for PyTorch, with the arguments of its own, torchaudio's and warp-ctc's. Only this module imports torch."""

from ._align import forced_align
from ._loss import CTCLoss, WarpCTCLoss, ctc_loss
from ._patch import patch
from ._spans import TokenSpan, WordSpan, greedy_decode, merge_tokens, merge_words

__all__ = [
    "CTCLoss",
    "TokenSpan",
    "WarpCTCLoss",
    "WordSpan",
    "ctc_loss",
    "forced_align",
    "greedy_decode",
    "merge_tokens",
    "merge_words",
    "patch",
]
