"""The rules by which a `gluon.Trainer` updates its parameters."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from . import _core, _lacks, _records, error

__all__ = ["Optimizer", "create"]

Schedule = Callable[[int], float]


def _setting(name: str) -> Any:
    """An attribute that the library holds and checks."""
    return property(lambda self: self._native.get(name), lambda self, value: self._set(name, value))


class Optimizer:
    """The arguments that all optimizers take. None stands for the default.

    `lr_scheduler` is any function of the number of an update. A `learning_rate`, if given, becomes its `base_lr`.
    `clip_gradient` limits each element. `multi_precision` updates a float32 copy of each float16 or bfloat16 weight.
    """

    _record: ClassVar[_core.training.OptimizerRecord]

    wd: float = _setting("wd")
    rescale_grad: float = _setting("rescale_grad")
    clip_gradient: float | None = _setting("clip_gradient")
    multi_precision: bool = _setting("multi_precision")
    begin_num_update: int = _setting("begin_num_update")

    def __init__(
        self,
        *,
        learning_rate: float | None = None,
        lr_scheduler: Schedule | None = None,
        wd: float | None = None,
        rescale_grad: float | None = None,
        clip_gradient: float | None = None,
        multi_precision: bool | None = None,
        begin_num_update: int | None = None,
    ) -> None:
        given = dict(locals())
        if not hasattr(self, "_record") or any(hasattr(self, name) for name in ("update", "create_state")):
            raise error.TypeError(f"ndrt cannot run the rule of {type(self).__name__}: {_lacks.OPTIMIZER_REMEDY}")
        self._native = _core.training.Optimizer(self._record.name)
        self._take_settings({name: value for name, value in given.items() if value is not None})
        self.num_update = self.begin_num_update
        if lr_scheduler is not None and hasattr(lr_scheduler, "base_lr"):
            lr_scheduler.base_lr = _core.training.choose_base_rate(learning_rate, lr_scheduler.base_lr)
        self.lr_scheduler = lr_scheduler

    def _configure(self, options: dict[str, Any], **kwargs: Any) -> None:
        Optimizer.__init__(self, learning_rate=options["learning_rate"], **kwargs)
        self._take_settings(options)

    def _take_settings(self, values: dict[str, Any]) -> None:
        for name in self._record.settings:
            if name in values:
                self._set(name, values[name])

    def _set(self, name: str, value: object) -> None:
        try:
            self._native.set(name, value)
        except TypeError:
            raise error.TypeError(f"optimizer: {name} cannot be {value!r}") from None

    @property
    def num_update(self) -> int:
        """The most updates that any parameter has had, which is the position in the schedule."""
        return self._native.num_update

    @num_update.setter
    def num_update(self, count: int) -> None:
        self._native.num_update = count

    @property
    def learning_rate(self) -> float:
        """With a schedule, that of the latest update."""
        return self._native.learning_rate

    def set_learning_rate(self, lr: float) -> None:
        """It is an error if there is a schedule."""
        try:
            self._native.learning_rate = lr
        except TypeError:
            raise error.TypeError(f"optimizer: learning_rate cannot be {lr!r}") from None

    lr = property(learning_rate.fget, set_learning_rate)  # type: ignore[attr-defined]

    @property
    def lr_scheduler(self) -> Schedule | None:
        return self._schedule

    @lr_scheduler.setter
    def lr_scheduler(self, schedule: Schedule | None) -> None:
        if schedule is not None and not callable(schedule):
            raise error.TypeError(f"optimizer: expected an lr_scheduler that can be called, got {schedule!r}")
        self._schedule = schedule
        self._native.use_schedule_of(None if schedule is None else self)

    def __getstate__(self) -> dict[str, Any]:
        return {
            "settings": {name: self._native.get(name) for name in self._record.settings},
            "num_update": self.num_update,
            "lr_scheduler": self.lr_scheduler,
            "attributes": {name: value for name, value in vars(self).items() if name not in ("_native", "_schedule")},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_native" in state:
            state = _from_version_0_1(dict(state))
        vars(self).update(state["attributes"])
        self._configure(state["settings"])
        self.num_update = state["num_update"]
        self.lr_scheduler = state["lr_scheduler"]


def _from_version_0_1(attributes: dict[str, Any]) -> dict[str, Any]:
    """It pickled the private attributes, and the settings of every optimizer, which `_take_settings` passes over."""
    settings, schedule = attributes.pop("_native"), attributes.pop("_schedule")
    return {
        "settings": settings,
        "num_update": settings["num_update"],
        "lr_scheduler": schedule,
        "attributes": attributes,
    }


def create(name: str, **kwargs: Any) -> Optimizer:
    """The optimizer of that name, in any letter case."""
    made: Optimizer = globals()[_core.training.find_optimizer(str(name)).name](**kwargs)
    return made


def _own_attributes(constructor: Any) -> list[str]:
    own = set(constructor.record.settings) - {"learning_rate"}
    return [line for line in _records.field_members(constructor) if line.partition(":")[0] in own]


if TYPE_CHECKING:
    from ._optimizer import *  # noqa: F403
else:
    for _class in _records.define_classes(
        globals(), _core.training.list_optimizers(), Optimizer, tail=_records.KWARGS, members=_own_attributes
    ):
        for _name in _class._record.settings:
            if not hasattr(Optimizer, _name):
                setattr(_class, _name, _setting(_name))
