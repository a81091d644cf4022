"""CTC for PyTorch, with the arguments of its own, torchaudio's and warp-ctc's. Only this module imports torch."""

from ._align import forced_align
from ._loss import CTCLoss, WarpCTCLoss, ctc_loss
from ._patch import patch

__all__ = ["CTCLoss", "WarpCTCLoss", "ctc_loss", "forced_align", "patch"]
