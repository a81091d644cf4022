"""What all metrics share, those that are made of others or of a function, and their names."""

from __future__ import annotations

import json
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy

from .. import error
from .._core import NDArray

Names = Sequence[str] | None
_Class = TypeVar("_Class", bound=type)
_REGISTRY: dict[str, type[EvalMetric]] = {}


def as_list(arrays: Any) -> Any:
    return [arrays] if isinstance(arrays, NDArray | numpy.ndarray) else arrays


def check_label_shapes(labels: Any, preds: Any, wrap: bool = False, shape: bool = False) -> tuple[Any, Any]:
    """Refuses different lengths or, with `shape`, different shapes. `wrap` puts a single array in a list."""
    if wrap and not shape:
        labels, preds = as_list(labels), as_list(preds)
    sizes = (labels.shape, preds.shape) if shape else (len(labels), len(preds))
    if sizes[0] != sizes[1]:
        what = "shape" if shape else "length"
        raise error.ValueError(f"metric: the labels have {what} {sizes[0]}, but the predictions {sizes[1]}")
    return (as_list(labels), as_list(preds)) if wrap else (labels, preds)


class EvalMetric:
    """For a metric of your own, derive from it, and have `update` add to `sum_metric` and `num_inst`.

    `output_names` and `label_names` choose what `update_dict` passes on. `get_config` gives back the other arguments.
    """

    sum_metric: Any
    num_inst: Any
    global_sum_metric: Any
    global_num_inst: Any

    def __init__(self, name: str, output_names: Names = None, label_names: Names = None, **kwargs: Any) -> None:
        self.name = str(name)
        self.output_names = output_names
        self.label_names = label_names
        self._has_global_stats = kwargs.pop("has_global_stats", False)
        self._kwargs = kwargs
        self.reset()

    def __str__(self) -> str:
        return f"EvalMetric: {dict(self.get_name_value())}"

    def get_config(self) -> dict[str, Any]:
        """What `create` makes such a metric from."""
        names = {"name": self.name, "output_names": self.output_names, "label_names": self.label_names}
        return {**self._kwargs, "metric": type(self).__name__, **names}

    def update(self, labels: Any, preds: Any) -> None:
        """Counts a batch. Each argument is an array, or a list with one for each output or device."""
        raise NotImplementedError(f"{type(self).__name__} must define update(self, labels, preds)")

    def update_dict(self, label: Mapping[str, Any], pred: Mapping[str, Any]) -> None:
        self.update(
            [label[name] for name in (label if self.label_names is None else self.label_names)],
            [pred[name] for name in (pred if self.output_names is None else self.output_names)],
        )

    def reset(self) -> None:
        self.sum_metric, self.num_inst, self.global_sum_metric, self.global_num_inst = 0.0, 0, 0.0, 0

    def reset_local(self) -> None:
        """Starts `get` again, while `get_global` goes on."""
        self.sum_metric, self.num_inst = 0.0, 0

    def _add(self, total: Any, count: Any) -> None:
        self.sum_metric += total
        self.num_inst += count
        self.global_sum_metric += total
        self.global_num_inst += count

    def _value(self, total: Any, count: Any) -> Any:
        return total / count if count else math.nan

    def get(self) -> tuple[Any, Any]:
        """The name and the value, which is NaN before the first update."""
        return self.name, self._value(self.sum_metric, self.num_inst)

    def get_global(self) -> tuple[Any, Any]:
        """As `get`, for all updates since `reset`."""
        if not self._has_global_stats:
            return self.get()
        return self.name, self._value(self.global_sum_metric, self.global_num_inst)

    def get_name_value(self) -> list[tuple[str, Any]]:
        return _pairs(*self.get())

    def get_global_name_value(self) -> list[tuple[str, Any]]:
        return _pairs(*self.get_global())


def _pairs(names: Any, values: Any) -> list[tuple[str, Any]]:
    names, values = (entry if isinstance(entry, list) else [entry] for entry in (names, values))
    return list(zip(names, values, strict=False))


def register(klass: _Class, name: str | None = None) -> _Class:
    """Lets `create` find a class by its name, or by `name`."""
    if not (isinstance(klass, type) and issubclass(klass, EvalMetric)):
        raise error.TypeError(f"register: expected a class that derives from EvalMetric, got {klass!r}")
    key = (name or klass.__name__).lower()
    if _REGISTRY.setdefault(key, klass) is not klass:
        warnings.warn(f"the metric {key!r} replaces another of that name", stacklevel=2)
        _REGISTRY[key] = klass
    return klass


def alias(*names: str) -> Callable[[_Class], _Class]:
    """A decorator that registers a class under other names."""

    def decorate(klass: _Class) -> _Class:
        for name in names:
            register(klass, name)
        return klass

    return decorate


def create(metric: Any, *args: Any, **kwargs: Any) -> EvalMetric:
    """From a name, a function as for `CustomMetric`, a config or its JSON, a metric, or a list of those."""
    if isinstance(metric, EvalMetric):
        if args or kwargs:
            raise error.TypeError("create: a metric that is an object already takes no arguments")
        return metric
    if callable(metric):
        return CustomMetric(metric, *args, **kwargs)
    if isinstance(metric, list | tuple):
        return CompositeEvalMetric([create(child, *args, **kwargs) for child in metric])
    if isinstance(metric, Mapping):
        config = dict(metric)
        return create(config.pop("metric", None), *args, **config, **kwargs)
    if not isinstance(metric, str):
        raise error.TypeError(f"create: expected a metric's name, a function or a list, got {metric!r}")
    if metric.startswith("{"):
        return create(json.loads(metric), *args, **kwargs)
    if metric.startswith("["):
        name, options = json.loads(metric)
        return create(name, *args, **options, **kwargs)
    if metric.lower() not in _REGISTRY:
        raise error.ValueError(f"there is no metric {metric!r}; the names are {', '.join(sorted(_REGISTRY))}")
    return _REGISTRY[metric.lower()](*args, **kwargs)


@register
@alias("composite")
class CompositeEvalMetric(EvalMetric):
    """Updates several metrics at once. `get` gives a list of names and a list of values."""

    def __init__(
        self,
        metrics: Sequence[Any] | None = None,
        name: str = "composite",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        self.metrics: list[EvalMetric] = []
        super().__init__(name, output_names, label_names, has_global_stats=True)
        self.metrics = [create(metric) for metric in metrics or ()]

    def add(self, metric: Any) -> None:
        self.metrics.append(create(metric))

    def get_metric(self, index: int) -> EvalMetric:
        return self.metrics[index]

    def update(self, labels: Any, preds: Any) -> None:
        for metric in self.metrics:
            metric.update(labels, preds)

    def update_dict(self, label: Mapping[str, Any], pred: Mapping[str, Any]) -> None:
        chosen = [
            {name: array for name, array in arrays.items() if names is None or name in names}
            for arrays, names in [(label, self.label_names), (pred, self.output_names)]
        ]
        for metric in self.metrics:
            metric.update_dict(*chosen)

    def reset(self) -> None:
        for metric in self.metrics:
            metric.reset()

    def reset_local(self) -> None:
        for metric in self.metrics:
            metric.reset_local()

    def get(self) -> tuple[Any, Any]:
        return _joined([metric.get() for metric in self.metrics])

    def get_global(self) -> tuple[Any, Any]:
        return _joined([metric.get_global() for metric in self.metrics])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"metrics": [metric.get_config() for metric in self.metrics]}


def _joined(results: list[tuple[Any, Any]]) -> tuple[list[str], list[Any]]:
    names: list[str] = []
    values: list[Any] = []
    for name, value in results:
        names += [name] if isinstance(name, str) else name
        values += [value] if isinstance(name, str) else value
    return names, values


@register
class CustomMetric(EvalMetric):
    """The mean of `feval(label, pred)`, which takes NumPy arrays and returns a number, or a sum and a count."""

    def __init__(
        self,
        feval: Callable[[Any, Any], Any],
        name: str | None = None,
        allow_extra_outputs: bool = False,
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        if name is None:
            own = getattr(feval, "__name__", type(feval).__name__)
            name = f"custom({own})" if "<" in own else own
        super().__init__(name, output_names, label_names, has_global_stats=True)
        self._feval, self._allow_extra_outputs = feval, allow_extra_outputs

    def update(self, labels: Any, preds: Any) -> None:
        if not self._allow_extra_outputs:
            check_label_shapes(labels, preds, wrap=True)
        for pair in zip(as_list(labels), as_list(preds), strict=False):
            result = self._feval(*(array.asnumpy() if isinstance(array, NDArray) else array for array in pair))
            total, count = result if isinstance(result, tuple) else (result, 1)
            # A NumPy scalar would keep the sums in its own dtype.
            self._add(total.item() if isinstance(total, numpy.generic) else total, count)

    def get_config(self) -> dict[str, Any]:
        raise NotImplementedError("a CustomMetric has no config, since that could not hold its function")


def np(
    numpy_feval: Callable[[Any, Any], Any], name: str | None = None, allow_extra_outputs: bool = False
) -> CustomMetric:
    """A `CustomMetric`."""
    return CustomMetric(numpy_feval, name, allow_extra_outputs)
