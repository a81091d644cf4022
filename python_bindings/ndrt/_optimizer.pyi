# Written by `./dev generate`, from the records.

from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

from ndrt._core import Context, NDArray
from ndrt._dtypes import DTypeLike
from ndrt._signatures import IndicesLike, ShapeLike
from ndrt.gluon.parameter import InitLike, Parameter, ParameterDict
from ndrt.optimizer import _BuiltIn

class SGD(_BuiltIn):
    """g = clip(grad) + wd * w; m = momentum * m - lr * g; w += m. The rate is 0.01 by default.

    momentum: How much of its last step a weight repeats.
    lazy_update: Ignored: it concerns only sparse arrays.
    learning_rate: If given, it replaces the default rate, or the base_lr of the schedule."""
    momentum: float
    def __init__(self, momentum: float = 0.0, lazy_update: bool | int = True, learning_rate: float | None = None, **kwargs: Any) -> None: ...

class Adam(_BuiltIn):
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

class AdamW(_BuiltIn):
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

class RMSProp(_BuiltIn):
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

class NAG(_BuiltIn):
    """Nesterov's momentum: g and m as in SGD; w += momentum * m - lr * g. The rate is 0.01 by default.

    momentum: How much of its last step a weight repeats.
    learning_rate: If given, it replaces the default rate, or the base_lr of the schedule."""
    momentum: float
    def __init__(self, momentum: float = 0.0, learning_rate: float | None = None, **kwargs: Any) -> None: ...

class AdaGrad(_BuiltIn):
    """Divides the gradient by the root of the sum of its squares so far. The rate is 0.01 by default.

    eps: Added under the root.
    learning_rate: If given, it replaces the default rate, or the base_lr of the schedule."""
    eps: float
    def __init__(self, eps: float = 1e-07, learning_rate: float | None = None, **kwargs: Any) -> None: ...

class AdaDelta(_BuiltIn):
    """Scales the gradient by the size of the latest steps over that of the latest gradients. It uses no rate.

    rho: The decay of the two running mean squares.
    epsilon: Added under both roots.
    learning_rate: As in MXNet, it has no effect."""
    rho: float
    epsilon: float
    def __init__(self, rho: float = 0.9, epsilon: float = 1e-05, learning_rate: float | None = None, **kwargs: Any) -> None: ...

class Adamax(_BuiltIn):
    """Adam with the decaying peak of the gradient's size as its divisor. The rate is 0.002 by default.

    learning_rate: If given, it replaces the default rate, or the base_lr of the schedule.
    beta1: The decay of the gradient's running mean.
    beta2: The decay of the peak."""
    beta1: float
    beta2: float
    def __init__(self, learning_rate: float | None = None, beta1: float = 0.9, beta2: float = 0.999, **kwargs: Any) -> None: ...

class Nadam(_BuiltIn):
    """Adam with Nesterov's momentum. The rate is 0.001 by default.

    learning_rate: If given, it replaces the default rate, or the base_lr of the schedule.
    beta1: The decay of the gradient's running mean.
    beta2: The decay of the running mean of its square.
    epsilon: Keeps the divisor from 0.
    schedule_decay: How fast the momentum rises from beta1 / 2 to beta1."""
    beta1: float
    beta2: float
    epsilon: float
    schedule_decay: float
    def __init__(self, learning_rate: float | None = None, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-08, schedule_decay: float = 0.004, **kwargs: Any) -> None: ...

class Signum(_BuiltIn):
    """Steps by the rate against the sign of the gradient's running mean. The rate is 0.01 by default.

    learning_rate: If given, it replaces the default rate, or the base_lr of the schedule.
    momentum: The decay of the running mean.
    wd_lh: A decay that stays out of the running mean."""
    momentum: float
    wd_lh: float
    def __init__(self, learning_rate: float | None = None, momentum: float = 0.9, wd_lh: float = 0.0, **kwargs: Any) -> None: ...

class Ftrl(_BuiltIn):
    """Follow the regularized leader, which makes small weights exactly 0. The rate is 0.1 by default.

    lamda1: The L1 penalty.
    learning_rate: If given, it replaces the default rate, or the base_lr of the schedule.
    beta: Added to the root of the sum of squares."""
    lamda1: float
    beta: float
    def __init__(self, lamda1: float = 0.01, learning_rate: float | None = None, beta: float = 1.0, **kwargs: Any) -> None: ...

class FTML(_BuiltIn):
    """Follow the moving leader: as Ftrl, with running means in place of sums. The rate is 0.01 by default.

    beta1: The decay of the gradient's running mean.
    beta2: The decay of the running mean of its square.
    epsilon: Keeps the divisor from 0.
    learning_rate: If given, it replaces the default rate, or the base_lr of the schedule."""
    beta1: float
    beta2: float
    epsilon: float
    def __init__(self, beta1: float = 0.6, beta2: float = 0.999, epsilon: float = 1e-08, learning_rate: float | None = None, **kwargs: Any) -> None: ...

class LAMB(_BuiltIn):
    """AdamW's direction, scaled to the norm of each parameter. The rate is 0.001 by default.

    learning_rate: If given, it replaces the default rate, or the base_lr of the schedule.
    beta1: The decay of the gradient's running mean.
    beta2: The decay of the running mean of its square.
    epsilon: Keeps the divisor from 0.
    lower_bound: The least that a parameter's norm counts as.
    upper_bound: The most that it counts as.
    bias_correction: Corrects the running means for their start at 0."""
    beta1: float
    beta2: float
    epsilon: float
    lower_bound: float | None
    upper_bound: float | None
    bias_correction: bool | int
    def __init__(self, learning_rate: float | None = None, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-06, lower_bound: float | None = None, upper_bound: float | None = None, bias_correction: bool | int = True, **kwargs: Any) -> None: ...

__all__ = ['SGD', 'Adam', 'AdamW', 'RMSProp', 'NAG', 'AdaGrad', 'AdaDelta', 'Adamax', 'Nadam', 'Signum', 'Ftrl', 'FTML', 'LAMB']
