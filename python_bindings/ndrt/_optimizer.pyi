# Written by `./dev generate`, from the records.

from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

from ndrt._core import Context, NDArray
from ndrt._dtypes import DTypeLike
from ndrt._signatures import IndicesLike, ShapeLike
from ndrt.gluon.parameter import InitLike, Parameter, ParameterDict
from ndrt.optimizer import Optimizer

class SGD(Optimizer):
    """g = clip(grad) + wd * w; m = momentum * m - lr * g; w += m. The rate is 0.01 by default.

    momentum: How much of its last step a weight repeats.
    lazy_update: Ignored: it concerns only sparse arrays.
    learning_rate: If given, it replaces the default rate, or the base_lr of the schedule."""
    momentum: float
    def __init__(self, momentum: float = 0.0, lazy_update: bool | int = True, learning_rate: float | None = None, **kwargs: Any) -> None: ...

class Adam(Optimizer):
    """MXNet's Adam: the decay is part of the gradient, and epsilon is added to the uncorrected root. The rate is 0.001 by default.

    learning_rate: If given, it replaces the default rate, or the base_lr of the schedule.
    beta1: The decay of the gradient's running mean.
    beta2: The decay of the running mean of its square.
    epsilon: Keeps the divisor from 0.
    lazy_update: Ignored: it concerns only sparse arrays."""
    beta1: float
    beta2: float
    epsilon: float
    def __init__(self, learning_rate: float | None = None, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-08, lazy_update: bool | int = True, **kwargs: Any) -> None: ...

class AdamW(Optimizer):
    """PyTorch's AdamW: each step first multiplies the weight by 1 - lr * wd. Its defaults are Adam's.

    learning_rate: If given, it replaces the default rate, or the base_lr of the schedule.
    beta1: The decay of the gradient's running mean.
    beta2: The decay of the running mean of its square.
    epsilon: Keeps the divisor from 0.
    lazy_update: Ignored: it concerns only sparse arrays."""
    beta1: float
    beta2: float
    epsilon: float
    def __init__(self, learning_rate: float | None = None, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-08, lazy_update: bool | int = True, **kwargs: Any) -> None: ...

class RMSProp(Optimizer):
    """Divides the gradient by the root of its running mean square. The rate is 0.001 by default.

    learning_rate: If given, it replaces the default rate, or the base_lr of the schedule.
    gamma1: The decay of the running means.
    gamma2: The momentum, if centered.
    epsilon: Added under the root.
    centered: Graves's form: it divides by the deviation, and has momentum.
    clip_weights: Limits each weight after its update."""
    gamma1: float
    gamma2: float
    epsilon: float
    centered: bool | int
    clip_weights: float | None
    def __init__(self, learning_rate: float | None = None, gamma1: float = 0.9, gamma2: float = 0.9, epsilon: float = 1e-08, centered: bool | int = False, clip_weights: float | None = None, **kwargs: Any) -> None: ...

__all__ = ['SGD', 'Adam', 'AdamW', 'RMSProp']
