# Written by `./dev generate`, from the records.

from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

from ndrt._core import Context, NDArray
from ndrt._dtypes import DTypeLike
from ndrt._signatures import IndicesLike, ShapeLike
from ndrt.gluon.parameter import InitLike, Parameter, ParameterDict
from ndrt.lr_scheduler import _BuiltIn

class FactorScheduler(_BuiltIn):
    """Multiplies the rate by `factor` after every `step` updates.

    step: 1 or more.
    factor: From 0 to 1.
    stop_factor_lr: The rate is never lowered past it.
    base_lr: After the warm-up.
    warmup_steps: The updates before this one are the warm-up.
    warmup_begin_lr: The rate that the warm-up begins at.
    warmup_mode: Whether it rises in a line, or stays there."""
    step: Any
    factor: Any
    stop_factor_lr: Any
    base_lr: Any
    def __init__(self, step: int, factor: float = 1.0, stop_factor_lr: float = 1e-08, base_lr: float = 0.01, warmup_steps: int = 0, warmup_begin_lr: float = 0.0, warmup_mode: Literal['linear', 'constant'] = 'linear') -> None: ...

class MultiFactorScheduler(_BuiltIn):
    """Multiplies the rate by `factor` after each of the updates in `step`.

    step: They must rise.
    factor: From 0 to 1.
    base_lr: After the warm-up.
    warmup_steps: The updates before this one are the warm-up.
    warmup_begin_lr: The rate that the warm-up begins at.
    warmup_mode: Whether it rises in a line, or stays there."""
    step: Any
    factor: Any
    base_lr: Any
    def __init__(self, step: Sequence[SupportsIndex | None] | SupportsIndex | None, factor: float = 1.0, base_lr: float = 0.01, warmup_steps: int = 0, warmup_begin_lr: float = 0.0, warmup_mode: Literal['linear', 'constant'] = 'linear') -> None: ...

class PolyScheduler(_BuiltIn):
    """Falls as a power of the share of the updates that is left.

    max_update: Where the fall ends.
    base_lr: After the warm-up.
    pwr: The power.
    final_lr: The rate from then on.
    warmup_steps: The updates before this one are the warm-up.
    warmup_begin_lr: The rate that the warm-up begins at.
    warmup_mode: Whether it rises in a line, or stays there."""
    max_update: Any
    base_lr: Any
    power: Any
    final_lr: Any
    def __init__(self, max_update: int, base_lr: float = 0.01, pwr: float = 2.0, final_lr: float = 0.0, warmup_steps: int = 0, warmup_begin_lr: float = 0.0, warmup_mode: Literal['linear', 'constant'] = 'linear') -> None: ...

class CosineScheduler(_BuiltIn):
    """Falls along half a wave.

    max_update: Where the fall ends.
    base_lr: After the warm-up.
    final_lr: The rate from then on.
    warmup_steps: The updates before this one are the warm-up.
    warmup_begin_lr: The rate that the warm-up begins at.
    warmup_mode: Whether it rises in a line, or stays there."""
    max_update: Any
    base_lr: Any
    final_lr: Any
    def __init__(self, max_update: int, base_lr: float = 0.01, final_lr: float = 0.0, warmup_steps: int = 0, warmup_begin_lr: float = 0.0, warmup_mode: Literal['linear', 'constant'] = 'linear') -> None: ...

__all__ = ['FactorScheduler', 'MultiFactorScheduler', 'PolyScheduler', 'CosineScheduler']
