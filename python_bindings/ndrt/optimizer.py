"""The rules by which a `gluon.Trainer` updates its parameters."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from . import _core, _records, error, nd
from ._core import NDArray
from ._dtypes import type_named
from ._updater import Index, Updater

__all__ = ["Optimizer", "Updater", "create", "get_updater", "register"]

Schedule = Callable[[int], float]
_Class = TypeVar("_Class", bound=type)

# A class that replaces one of these has a rule of its own, which a trainer calls in place of its kernels.
_HOOKS = (
    *("update", "update_multi_precision", "create_state", "create_state_multi_precision", "learning_rate"),
    *("_update_count", "_get_lr", "_get_lrs", "_get_wd", "_get_wds"),
)


def _setting(name: str) -> Any:
    """An attribute that the library holds and checks."""
    return property(lambda self: self._native.get(name), lambda self, value: self._set(name, value))


def _is_half(array: NDArray) -> bool:
    return array.dtype in (type_named("float16"), type_named("bfloat16"))


class Optimizer:
    """The arguments that all optimizers take. None stands for the default.

    `lr_scheduler` is any function of the number of an update. A `learning_rate`, if given, becomes its `base_lr`.
    `clip_gradient` limits each element. `multi_precision` updates a float32 copy of each float16 or bfloat16 weight.

    For a rule of your own, derive from it and define `create_state` and `update`.
    """

    opt_registry: ClassVar[dict[str, type[Optimizer]]] = {}
    # A rule that is written in Python keeps its settings in SGD's.
    _record: ClassVar[_core.training.OptimizerRecord] = _core.training.find_optimizer("SGD")
    _master_comes_first: ClassVar[bool] = True

    wd: float = _setting("wd")
    rescale_grad: float = _setting("rescale_grad")
    clip_gradient: float | None = _setting("clip_gradient")
    multi_precision: bool = _setting("multi_precision")
    begin_num_update: int = _setting("begin_num_update")

    def __init__(
        self,
        rescale_grad: float | None = None,
        param_idx2name: Mapping[Index, str] | None = None,
        wd: float | None = None,
        clip_gradient: float | None = None,
        learning_rate: float | None = None,
        lr_scheduler: Schedule | None = None,
        sym: Any = None,
        begin_num_update: int | None = None,
        multi_precision: bool | None = None,
        param_dict: Mapping[Index, Any] | None = None,
    ) -> None:
        given = dict(locals())
        self._native = _core.training.Optimizer(self._record.name)
        self._take_settings({name: value for name, value in given.items() if value is not None})
        self.num_update = self.begin_num_update
        if lr_scheduler is not None and hasattr(lr_scheduler, "base_lr"):
            lr_scheduler.base_lr = _core.training.choose_base_rate(learning_rate, lr_scheduler.base_lr)
        self.lr_scheduler = lr_scheduler
        self.idx2name = dict(param_idx2name or {})
        self.param_dict = dict(param_dict or {})
        self.sym_info = () if sym is None else (sym.attr_dict(), sym.list_arguments())
        self._index_update_count: dict[Index, int] = {}
        self._counts_by_device = {0: self._index_update_count}
        self.set_lr_mult({})
        self.set_wd_mult({})

    @staticmethod
    def register(klass: _Class) -> _Class:
        """Lets `create` and `gluon.Trainer` find a class by its name."""
        if not (isinstance(klass, type) and issubclass(klass, Optimizer)):
            raise error.TypeError(f"register: expected a class that derives from Optimizer, got {klass!r}")
        if Optimizer.opt_registry.setdefault(klass.__name__.lower(), klass) is not klass:
            warnings.warn(f"the optimizer {klass.__name__} replaces another of that name", stacklevel=2)
            Optimizer.opt_registry[klass.__name__.lower()] = klass
        return klass

    @staticmethod
    def create_optimizer(name: str, **kwargs: Any) -> Optimizer:
        """The optimizer of that name, in any letter case."""
        if str(name).lower() not in Optimizer.opt_registry:
            names = ", ".join(known.__name__ for known in Optimizer.opt_registry.values())
            raise error.ValueError(f"ndrt lacks the optimizer {name!r}: it has {names}; register a class of your own")
        return Optimizer.opt_registry[str(name).lower()](**kwargs)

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

    def create_state(self, index: Index, weight: NDArray) -> Any:
        """What `update` keeps for a weight from one call to the next: None, an array, or a tuple of them."""
        return None

    def update(self, index: Index, weight: NDArray, grad: NDArray, state: Any) -> None:
        """Changes `weight` and `state` in place. `index` tells the weights apart."""
        raise NotImplementedError(f"{type(self).__name__} must define update(self, index, weight, grad, state)")

    def create_state_multi_precision(self, index: Index, weight: NDArray) -> Any:
        """With `multi_precision`, a half type's state is paired with a float32 copy of the weight."""
        if not _is_half(weight):
            return self.create_state(index, weight)
        if not self.multi_precision:
            warnings.warn("a half type loses small updates; set the optimizer's multi_precision", stacklevel=2)
            return self.create_state(index, weight)
        master = weight.detach().astype("float32")
        state = self.create_state(index, master)
        return (master, state) if self._master_comes_first else (state, master)

    def update_multi_precision(self, index: Index, weight: NDArray, grad: NDArray, state: Any) -> None:
        """As `update`, for a state from `create_state_multi_precision`."""
        if not (self.multi_precision and _is_half(weight)):
            self.update(index, weight, grad, state)
            return
        if not (isinstance(state, tuple | list) and len(state) == 2):
            raise error.ValueError("update_multi_precision: the state has no master; make it again for this dtype")
        master, state = state if self._master_comes_first else state[::-1]
        # A weight that its master does not round to was written since the last update, and that write must count.
        master[...] = nd.where(master.astype(weight.dtype) == weight, master, weight.astype("float32"))
        self.update(index, master, grad.astype("float32"), state)
        weight[...] = master.astype(weight.dtype)

    def set_lr_mult(self, args_lr_mult: Mapping[Index, float]) -> None:
        """By index, or by a name of `param_idx2name`. A trainer uses each parameter's own `lr_mult` instead."""
        self.lr_mult = {**self._multipliers_in_symbol("__lr_mult__"), **args_lr_mult}

    def set_wd_mult(self, args_wd_mult: Mapping[Index, float]) -> None:
        """As `set_lr_mult`. The default is 0 for a name that does not end in `_weight` or `_gamma`."""
        spared: dict[Index, float] = {n: 0.0 for n in self.idx2name.values() if not n.endswith(("_weight", "_gamma"))}
        self.wd_mult = {**spared, **self._multipliers_in_symbol("__wd_mult__"), **args_wd_mult}

    def _multipliers_in_symbol(self, key: str) -> dict[Index, float]:
        attrs, names = self.sym_info or ({}, [])
        return {name: float(attrs[name][key]) for name in names if key in attrs.get(name, ())}

    def _multiplier(self, kind: str, index: Index) -> float:
        if index in self.param_dict:
            return float(getattr(self.param_dict[index], kind))
        given = getattr(self, kind)
        return float(given[index] if index in given else given.get(self.idx2name.get(index), 1))

    # Rules that were written for MXNet call these.

    def _set_current_context(self, device_id: int) -> None:
        """Each device's copy of a weight counts its own updates."""
        self._index_update_count = self._counts_by_device.setdefault(device_id, {})

    def _update_count(self, index: Index | Sequence[Index]) -> None:
        counts = self._index_update_count
        for key in [index] if isinstance(index, str) or not isinstance(index, Sequence) else index:
            counts[key] = counts.get(key, self.begin_num_update) + 1
            self.num_update = max(self.num_update, counts[key])

    def _get_lrs(self, indices: Sequence[Index]) -> list[float]:
        rate = self.learning_rate
        return [rate * self._multiplier("lr_mult", index) for index in indices]

    def _get_wds(self, indices: Sequence[Index]) -> list[float]:
        return [self.wd * self._multiplier("wd_mult", index) for index in indices]

    def _get_lr(self, index: Index) -> float:
        return self._get_lrs([index])[0]

    def _get_wd(self, index: Index) -> float:
        return self._get_wds([index])[0]

    def _is_fused(self) -> bool:
        """Whether the library's kernels do all that `update` would."""
        return isinstance(self, _BuiltIn) and all(
            getattr(type(self), name) is getattr(_BuiltIn, name) and name not in vars(self) for name in _HOOKS
        )

    def _settings(self) -> dict[str, Any]:
        return {name: self._native.get(name) for name in self._record.settings}

    def _attributes(self) -> dict[str, Any]:
        """Those that Python holds, apart from the schedule, the parameters and the counts."""
        held_apart = ("_native", "_schedule", "param_dict", "_index_update_count", "_counts_by_device")
        return {name: value for name, value in vars(self).items() if name not in held_apart}

    def _set_counts(self, by_device: dict[int, dict[Index, int]]) -> None:
        self._counts_by_device = {device: dict(counts) for device, counts in by_device.items()}
        self._set_current_context(0)

    def __getstate__(self) -> dict[str, Any]:
        return {
            "settings": self._settings(),
            "num_update": self.num_update,
            "lr_scheduler": self.lr_scheduler,
            "attributes": self._attributes(),
            "counts": self._counts_by_device,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_native" in state:
            state = _from_version_0_1(dict(state))
        self._configure(state["settings"])
        vars(self).update(state["attributes"])
        self._set_counts(state.get("counts", {}))
        self.num_update = state["num_update"]
        self.lr_scheduler = state["lr_scheduler"]


class _BuiltIn(Optimizer):
    """The base of the classes that are made from the library's records."""

    lazy_update = True  # It concerns only sparse arrays, but subclasses pass it on to the ops.

    def create_state(self, index: Index, weight: NDArray) -> Any:
        dtype = "float32" if _is_half(weight) else weight.dtype
        states = tuple(nd.zeros(weight.shape, weight.context, dtype) for _ in range(self._native.states_in_use))
        return states if self._record.num_states > 1 else next(iter(states), None)

    def update(self, index: Index, weight: NDArray, grad: NDArray, state: Any) -> None:
        states = [] if state is None else state if isinstance(state, tuple | list) else [state]
        counts, num_update = self._index_update_count, self.num_update
        before = counts.get(index, self.begin_num_update)
        self._update_count(index)
        try:
            position = list(counts).index(index) if self._native.depends_on_order else 0
            rates = self._get_lr(index), self._get_wd(index)
            self._native.update([weight, grad, *states], *rates, counts[index], position, len(counts))
        except Exception:
            counts[index], self.num_update = before, num_update
            raise


def _from_version_0_1(attributes: dict[str, Any]) -> dict[str, Any]:
    """It pickled the private attributes, and the settings of every optimizer, which `_take_settings` passes over."""
    settings, schedule = attributes.pop("_native"), attributes.pop("_schedule")
    return {
        "settings": settings,
        "num_update": settings["num_update"],
        "lr_scheduler": schedule,
        "attributes": attributes,
    }


create = Optimizer.create_optimizer
register = Optimizer.register


def get_updater(optimizer: Optimizer) -> Updater:
    return Updater(optimizer)


def _own_attributes(constructor: Any) -> list[str]:
    own = set(constructor.record.settings) - {"learning_rate"}
    return [line for line in _records.field_members(constructor) if line.partition(":")[0] in own]


if TYPE_CHECKING:
    from ._optimizer import *  # noqa: F403
else:
    for _class in _records.define_classes(
        globals(), _core.training.list_optimizers(), _BuiltIn, tail=_records.KWARGS, members=_own_attributes
    ):
        register(_class)
        for _name in _class._record.settings:
            if not hasattr(Optimizer, _name):
                setattr(_class, _name, _setting(_name))
    # As in MXNet.
    SGD._master_comes_first = NAG._master_comes_first = False  # noqa: F405
    AdaGrad.float_stable_eps = _setting("eps")  # noqa: F405

# They derive from Optimizer, so they come last.
from ._python_rules import DCASGD, LBSGD, SGLD  # noqa: E402

__all__ += ["DCASGD", "LBSGD", "SGLD"]
for _rule in (DCASGD, LBSGD, SGLD):
    register(_rule).__module__ = __name__
