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

class L1Loss(_BuiltinLoss):
    """The mean of the absolute differences. `label` may have any shape of the size of `pred`.

    weight: Multiplies the loss.
    batch_axis: The mean is over the other axes."""
    def __init__(self, weight: float | None = None, batch_axis: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class L2Loss(_BuiltinLoss):
    """The mean of half the squared differences. `label` may have any shape of the size of `pred`.

    weight: Multiplies the loss.
    batch_axis: The mean is over the other axes."""
    def __init__(self, weight: float = 1.0, batch_axis: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class SoftmaxCrossEntropyLoss(_BuiltinLoss):
    """Minus the log of the probability that the softmax of `pred` gives to `label`.

    axis: That of the classes.
    sparse_label: A label is a class, and not a distribution.
    from_logits: `pred` holds log-probabilities.
    weight: Multiplies the loss.
    batch_axis: The mean is over the other axes."""
    def __init__(self, axis: int = -1, sparse_label: bool | int = True, from_logits: bool | int = False, weight: float | None = None, batch_axis: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

__all__ = ['CTCLoss', 'L1Loss', 'L2Loss', 'SoftmaxCrossEntropyLoss']
