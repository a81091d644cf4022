"""The rules by which a `gluon.Trainer` updates its parameters."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from . import _core, _lacks, error

__all__ = ["SGD", "Adam", "AdamW", "Optimizer", "create"]

Schedule = Callable[[int], float]
_T = TypeVar("_T")


@contextlib.contextmanager
def _setting(name: str, value: object) -> Iterator[None]:
    try:
        yield
    except TypeError:
        raise error.TypeError(f"optimizer: {name} cannot be {value!r}") from None


class _Setting(Generic[_T]):
    """An attribute that the library holds and checks."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, optimizer: Optimizer, owner: type | None = None) -> _T:
        value: _T = self if optimizer is None else getattr(optimizer._native, self._name)
        return value

    def __set__(self, optimizer: Optimizer, value: _T) -> None:
        with _setting(self._name, value):
            setattr(optimizer._native, self._name, value)


class Optimizer:
    """The arguments that all rules take.

    `lr_scheduler` is any function of the number of an update. A `learning_rate`, if given, becomes its `base_lr`.
    `clip_gradient` limits each element. `multi_precision` updates a float32 copy of each float16 or bfloat16 weight.
    """

    _make_native: ClassVar[Callable[[], _core.training.Optimizer] | None] = None

    wd = _Setting[float]()
    rescale_grad = _Setting[float]()
    multi_precision = _Setting[bool]()
    begin_num_update = _Setting[int]()
    num_update = _Setting[int]()

    def __init__(
        self,
        *,
        learning_rate: float | None = None,
        lr_scheduler: Schedule | None = None,
        wd: float = 0.0,
        rescale_grad: float = 1.0,
        clip_gradient: float | None = None,
        multi_precision: bool = False,
        begin_num_update: int = 0,
    ) -> None:
        make = type(self)._make_native
        if make is None or any(hasattr(self, name) for name in ("update", "create_state")):
            raise error.TypeError(f"ndrt cannot run the rule of {type(self).__name__}: {_lacks.OPTIMIZER_REMEDY}")
        self._native = make()
        if learning_rate is not None:
            self.set_learning_rate(learning_rate)
        if lr_scheduler is not None and hasattr(lr_scheduler, "base_lr"):
            lr_scheduler.base_lr = _core.training.choose_base_rate(learning_rate, lr_scheduler.base_lr)
        self.lr_scheduler = lr_scheduler
        self.wd = wd
        self.rescale_grad = rescale_grad
        self.clip_gradient = clip_gradient
        self.multi_precision = bool(multi_precision)
        self.begin_num_update = self.num_update = begin_num_update

    @property
    def learning_rate(self) -> float:
        """With a schedule, that of the latest update."""
        return self._native.current_rate()

    def set_learning_rate(self, lr: float) -> None:
        """It is an error if there is a schedule."""
        with _setting("learning_rate", lr):
            self._native.set_learning_rate(lr)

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

    @property
    def clip_gradient(self) -> float | None:
        return self._native.clip_gradient or None

    @clip_gradient.setter
    def clip_gradient(self, limit: float | None) -> None:
        with _setting("clip_gradient", limit):
            self._native.clip_gradient = limit or 0

    def __getstate__(self) -> dict[str, Any]:
        names = [name for name, member in vars(type(self._native)).items() if isinstance(member, property)]
        return vars(self) | {"_native": {name: getattr(self._native, name) for name in names}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Optimizer.__init__(self)
        for name, value in state["_native"].items():
            setattr(self._native, name, value)
        vars(self).update(state, _native=self._native)
        self.lr_scheduler = self._schedule


class SGD(Optimizer):
    """g = clip(rescale_grad * grad) + wd * w; m = momentum * m - lr * g; w += m. The rate is 0.01 by default.

    `lazy_update` concerns only sparse arrays, which ndrt lacks. See `Optimizer` for the other arguments.
    """

    _make_native = _core.training.sgd

    momentum = _Setting[float]()

    def __init__(self, momentum: float = 0.0, lazy_update: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum = momentum


class _Moments(Optimizer):
    beta1 = _Setting[float]()
    beta2 = _Setting[float]()
    epsilon = _Setting[float]()

    def __init__(
        self,
        learning_rate: float | None = None,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        lazy_update: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1 = beta1
        self.beta2 = beta2
        self.epsilon = epsilon


class Adam(_Moments):
    """MXNet's Adam: the decay is part of the gradient, and `epsilon` is added to the uncorrected root.

    The rate is 0.001 by default. See `Optimizer` for the other arguments.
    """

    _make_native = _core.training.adam


class AdamW(_Moments):
    """PyTorch's AdamW: each step first multiplies the weight by 1 - lr * wd. Its defaults are those of `Adam`."""

    _make_native = _core.training.adamw


def create(name: str, **kwargs: Any) -> Optimizer:
    """The optimizer "sgd", "adam" or "adamw", in any case."""
    rules: dict[str, type[Optimizer]] = {"sgd": SGD, "adam": Adam, "adamw": AdamW}
    if not isinstance(name, str) or name.lower() not in rules:
        raise error.ValueError(f"ndrt lacks the optimizer {name!r}: {_lacks.OPTIMIZER_REMEDY}")
    return rules[name.lower()](**kwargs)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        raise _lacks.no_attribute(__name__, name)
