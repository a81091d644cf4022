# Written by `./dev generate`, from the records.

from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

from ndrt._core import Context, NDArray
from ndrt._dtypes import DTypeLike
from ndrt._signatures import IndicesLike, ShapeLike
from ndrt.gluon.parameter import InitLike, Parameter, ParameterDict
from ndrt.gluon.loss import _BuiltinLoss

class CTCLoss(_BuiltinLoss):
    """`ctc_loss` on logits. Unlike in the op's default, the blank is the last class and the padding is -1.

    layout: That of `pred`: NTC or TNC.
    label_layout: That of `label`: NT or TN.
    weight: Multiplies the loss."""
    def __init__(self, layout: str = 'NTC', label_layout: str = 'NT', weight: float | None = None, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class CosineEmbeddingLoss(_BuiltinLoss):
    """For each pair of vectors, 1 - cos if its label is 1, and max(0, cos - `margin`) if it is -1: (pairs, 1).

    weight: Multiplies the loss.
    batch_axis: The vectors lie along the last axis for any.
    margin: The cosine that a pair with the label -1 may have."""
    def __init__(self, weight: float | None = None, batch_axis: int = 0, margin: float = 0.0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class HingeLoss(_BuiltinLoss):
    """The mean of max(0, `margin` - `pred` * `label`), for labels of -1 and 1.

    margin: What `pred` * `label` should reach.
    weight: Multiplies the loss.
    batch_axis: That of the samples."""
    def __init__(self, margin: float = 1.0, weight: float | None = None, batch_axis: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class HuberLoss(_BuiltinLoss):
    """The mean of d^2 / (2 `rho`) for differences d up to `rho`, and of |d| - `rho` / 2 for larger ones.

    rho: Where the square ends.
    weight: Multiplies the loss.
    batch_axis: That of the samples."""
    def __init__(self, rho: float = 1.0, weight: float | None = None, batch_axis: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class KLDivLoss(_BuiltinLoss):
    """The Kullback-Leibler divergence: the sum of `label` * (log(`label`) - `pred`).

    from_logits: `pred` holds log-probabilities. Otherwise it gets log_softmax.
    axis: That of the log_softmax.
    weight: Multiplies the loss.
    batch_axis: That of the samples."""
    def __init__(self, from_logits: bool | int = True, axis: int = -1, weight: float | None = None, batch_axis: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class L1Loss(_BuiltinLoss):
    """The mean of the absolute differences. `label` may have any shape of the size of `pred`.

    weight: Multiplies the loss.
    batch_axis: That of the samples."""
    def __init__(self, weight: float | None = None, batch_axis: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class L2Loss(_BuiltinLoss):
    """The mean of half the squared differences. `label` may have any shape of the size of `pred`.

    weight: Multiplies the loss.
    batch_axis: That of the samples."""
    def __init__(self, weight: float = 1.0, batch_axis: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class LogisticLoss(_BuiltinLoss):
    """The mean of log(1 + exp(-`pred` * `label`)).

    weight: Multiplies the loss.
    batch_axis: That of the samples.
    label_format: signed for labels of -1 and 1, binary for 0 and 1."""
    def __init__(self, weight: float | None = None, batch_axis: int = 0, label_format: str = 'signed', prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class PoissonNLLLoss(_BuiltinLoss):
    """rate - `target` * log(rate), as one mean over the whole batch, of shape (1,).

    weight: Multiplies the loss.
    from_logits: `pred` is the log of the rate.
    batch_axis: The mean is the same for any.
    compute_full: Adds Stirling's form of log(`target`!)."""
    def __init__(self, weight: float | None = None, from_logits: bool | int = True, batch_axis: int = 0, compute_full: bool | int = False, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class SDMLLoss(_BuiltinLoss):
    """Smoothed deep metric learning: of all the rows of `x2`, row i should be nearest to row i of `x1`.

    smoothing_parameter: The share of the target for the other rows.
    weight: Multiplies the loss.
    batch_axis: That of the samples."""
    def __init__(self, smoothing_parameter: float = 0.3, weight: float = 1.0, batch_axis: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class SigmoidBinaryCrossEntropyLoss(_BuiltinLoss):
    """The cross entropy of sigmoid(`pred`) for labels from 0 to 1. The call's `pos_weight` weighs the label 1.

    from_sigmoid: `pred` holds probabilities.
    weight: Multiplies the loss.
    batch_axis: That of the samples."""
    def __init__(self, from_sigmoid: bool | int = False, weight: float | None = None, batch_axis: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class SoftmaxCrossEntropyLoss(_BuiltinLoss):
    """Minus the log of the probability that the softmax of `pred` gives to `label`.

    axis: That of the classes.
    sparse_label: A label is a class, and not a distribution.
    from_logits: `pred` holds log-probabilities.
    weight: Multiplies the loss.
    batch_axis: That of the samples."""
    def __init__(self, axis: int = -1, sparse_label: bool | int = True, from_logits: bool | int = False, weight: float | None = None, batch_axis: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class SquaredHingeLoss(_BuiltinLoss):
    """The mean of the squared hinge losses.

    margin: What `pred` * `label` should reach.
    weight: Multiplies the loss.
    batch_axis: That of the samples."""
    def __init__(self, margin: float = 1.0, weight: float | None = None, batch_axis: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class TripletLoss(_BuiltinLoss):
    """max(0, |`positive` - `pred`|^2 - |`negative` - `pred`|^2 + `margin`).

    margin: By how much the negative's squared distance should be greater.
    weight: Multiplies the loss.
    batch_axis: That of the samples."""
    def __init__(self, margin: float = 1.0, weight: float | None = None, batch_axis: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

__all__ = ['CTCLoss', 'CosineEmbeddingLoss', 'HingeLoss', 'HuberLoss', 'KLDivLoss', 'L1Loss', 'L2Loss', 'LogisticLoss', 'PoissonNLLLoss', 'SDMLLoss', 'SigmoidBinaryCrossEntropyLoss', 'SoftmaxCrossEntropyLoss', 'SquaredHingeLoss', 'TripletLoss']
