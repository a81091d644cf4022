"""Learning rates as functions of the number of an update, the first of which is 1."""

import numbers
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

from . import _core, _records, error

__all__ = ["LRScheduler"]

_RECORDS = {record.name: record for record in _core.training.list_schedules()}


def _attribute(argument: str) -> str:
    return "power" if argument == "pwr" else argument  # As in MXNet.


def _count(value: object, name: str) -> Any:
    """A number of updates, which may be written as 1e4, or a list of them."""
    if isinstance(value, (int, numbers.Real)) and float(value).is_integer():
        return int(float(value))
    if name == "step" and isinstance(value, Iterable):
        return [_count(entry, "each step") for entry in value]
    raise error.TypeError(f"lr_scheduler: expected a whole number as {name}, got {value!r}")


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
        LRScheduler.get_warmup_lr(self, 0)  # Refuses bad arguments now.

    def _warmup(self) -> tuple[Any, ...]:
        return _count(self.warmup_steps, "warmup_steps"), self.warmup_begin_lr, self.warmup_mode

    def get_warmup_lr(self, num_update: int) -> float:
        # With a factor of 1, only the warm-up changes the rate.
        return _RECORDS["FactorScheduler"].rate(num_update, 1, 1, 0, self.base_lr, *self._warmup())

    def __call__(self, num_update: int) -> float:
        raise NotImplementedError(f"{type(self).__name__} must define __call__(self, num_update)")


class _BuiltIn(LRScheduler):
    """The base of the classes that are made from the library's records. Their arguments are attributes."""

    _record: ClassVar[_core.training.ScheduleRecord]
    _before_warmup: ClassVar[list[str]]

    def _configure(self, options: dict[str, Any]) -> None:
        vars(self).update({_attribute(name): value for name, value in options.items()})
        _BuiltIn.__call__(self, 0)  # Refuses bad arguments now.

    def __call__(self, num_update: int) -> float:
        first, *rest = [getattr(self, name) for name in self._before_warmup]
        return self._record.rate(num_update, _count(first, self._before_warmup[0]), *rest, *self._warmup())


def _members(constructor: Any) -> list[str]:
    return [f"{name}: Any" for name in constructor.made._before_warmup]


if TYPE_CHECKING:
    from ._lr_scheduler import *  # noqa: F403
else:
    for _class in _records.define_classes(globals(), _RECORDS.values(), _BuiltIn, members=_members):
        _class._before_warmup = [_attribute(name) for name, *_ in _class._record.fields if "warmup" not in name]
