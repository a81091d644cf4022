"""Learning rates as functions of the number of an update, the first of which is 1."""

import numbers
from collections.abc import Sequence

from . import _core, error

__all__ = ["CosineScheduler", "FactorScheduler", "LRScheduler", "MultiFactorScheduler", "PolyScheduler"]


def _count(value: object, name: str) -> int:
    """A number of updates, which may be written as 1e4."""
    if not isinstance(value, numbers.Real) or not float(value).is_integer():
        raise error.TypeError(f"lr_scheduler: expected a whole number as {name}, got {value!r}")
    return int(float(value))


class LRScheduler:
    """Derive from it and define `__call__`, which should depend on `num_update` alone, so that a run can be resumed.

    The updates before number `warmup_steps` go from `warmup_begin_lr` up to `base_lr` if `warmup_mode` is "linear",
    and stay at `warmup_begin_lr` if it is "constant".
    """

    def __init__(
        self, base_lr: float = 0.01, warmup_steps: int = 0, warmup_begin_lr: float = 0, warmup_mode: str = "linear"
    ) -> None:
        self.base_lr = base_lr
        self.warmup_steps = warmup_steps
        self.warmup_begin_lr = warmup_begin_lr
        self.warmup_mode = warmup_mode
        self._schedule()  # Refuses bad arguments now.

    def _warmup(self) -> _core.training.Warmup:
        return _core.training.Warmup(_count(self.warmup_steps, "warmup_steps"), self.warmup_begin_lr, self.warmup_mode)

    def _schedule(self) -> _core.training.Schedule:
        return _core.training.constant(self.base_lr, self._warmup())

    def get_warmup_lr(self, num_update: int) -> float:
        return LRScheduler._schedule(self)(num_update)

    def __call__(self, num_update: int) -> float:
        raise NotImplementedError(f"{type(self).__name__} must define __call__(self, num_update)")


class _BuiltIn(LRScheduler):
    def __call__(self, num_update: int) -> float:
        return self._schedule()(num_update)


class FactorScheduler(_BuiltIn):
    """Multiplies the rate by `factor` after every `step` updates, but not to below `stop_factor_lr`."""

    def __init__(
        self,
        step: int,
        factor: float = 1,
        stop_factor_lr: float = 1e-8,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        self.step = step
        self.factor = factor
        self.stop_factor_lr = stop_factor_lr
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)

    def _schedule(self) -> _core.training.Schedule:
        return _core.training.factor(
            _count(self.step, "step"), self.factor, self.stop_factor_lr, self.base_lr, self._warmup()
        )


class MultiFactorScheduler(_BuiltIn):
    """Multiplies the rate by `factor` after each of the updates in `step`, which rise."""

    def __init__(
        self,
        step: Sequence[int],
        factor: float = 1,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        self.step = step
        self.factor = factor
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)

    def _schedule(self) -> _core.training.Schedule:
        steps = [_count(step, "each step") for step in self.step]
        return _core.training.multi_factor(steps, self.factor, self.base_lr, self._warmup())


class PolyScheduler(_BuiltIn):
    """Falls to `final_lr` at `max_update`, as the share of the updates that is left, to the power of `pwr`."""

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        pwr: float = 2,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        self.max_update = max_update
        self.power = pwr
        self.final_lr = final_lr
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)

    def _schedule(self) -> _core.training.Schedule:
        return _core.training.poly(
            _count(self.max_update, "max_update"), self.base_lr, self.power, self.final_lr, self._warmup()
        )


class CosineScheduler(_BuiltIn):
    """Falls to `final_lr` at `max_update`, along half a wave."""

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        self.max_update = max_update
        self.final_lr = final_lr
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)

    def _schedule(self) -> _core.training.Schedule:
        return _core.training.cosine(_count(self.max_update, "max_update"), self.base_lr, self.final_lr, self._warmup())
