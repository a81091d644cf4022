"""Keeps the states of an optimizer whose `update` is called from Python, and saves them without pickle."""

from __future__ import annotations

import contextlib
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from . import _files, error, nd
from ._core import Context, NDArray, current_context

if TYPE_CHECKING:
    from .gluon.parameter import Parameter
    from .optimizer import Optimizer

Index = int | str


def _encode(value: Any, arrays: list[NDArray]) -> Any:
    """JSON for a nest of plain values. Its arrays are appended to `arrays`."""
    import numpy as np

    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if value is None or isinstance(value, int | float | str):
        return value
    if type(value) in (list, tuple):
        return [type(value).__name__, *(_encode(entry, arrays) for entry in value)]
    if type(value) is dict:
        return ["dict", *(_encode(pair, arrays) for pair in value.items())]
    if isinstance(value, NDArray | np.ndarray):
        arrays.append(value if isinstance(value, NDArray) else nd.array(value, Context("cpu"), value.dtype))
        return ["ndarray" if isinstance(value, NDArray) else "numpy", len(arrays)]
    raise error.TypeError(
        f"cannot save a {type(value).__name__} as an optimizer's state; use arrays, numbers, strings and None, in "
        "plain tuples, lists and dicts"
    )


def _decode(value: Any, arrays: Sequence[NDArray]) -> Any:
    if not isinstance(value, list):
        return value
    kind, *entries = value
    if kind in ("ndarray", "numpy"):
        return arrays[entries[0]] if kind == "ndarray" else arrays[entries[0]].asnumpy()
    return {"list": list, "tuple": tuple, "dict": dict}[kind](_decode(entry, arrays) for entry in entries)


def _to_arrays(value: Any) -> list[NDArray]:
    """The letters of its JSON, and then its arrays."""
    import json

    arrays: list[NDArray] = []
    text = json.dumps(_encode(value, arrays))
    return [nd.array(list(text.encode()), Context("cpu"), "uint8"), *arrays]


def _from_arrays(arrays: Sequence[NDArray]) -> Any:
    import json

    return _decode(json.loads(arrays[0].asnumpy().tobytes()), arrays)


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, RecursionError) as cause:
        raise error.FormatError(f"cannot load the optimizer's states, which are damaged or foreign: {cause}") from cause


def _moved(value: Any, ctx: Context) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_moved(entry, ctx) for entry in value)
    if type(value) is dict:
        return {key: _moved(entry, ctx) for key, entry in value.items()}
    return value.as_in_context(ctx) if isinstance(value, NDArray) else value


def _plain_attributes(optimizer: Optimizer) -> dict[str, Any]:
    plain = {}
    for name, value in optimizer._attributes().items():
        try:
            _encode(value, [])
            plain[name] = value
        except TypeError:
            if not callable(value):
                warnings.warn(f"the optimizer's attribute {name!r} is not saved: it is no plain value", stacklevel=4)
    return plain


class Updater:
    """Calls an optimizer for each weight that it is given, with a state that it makes at the first call."""

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        self.states: dict[Index, Any] = {}
        self._contexts: dict[Index, Context] = {}

    def __call__(self, index: Any, grad: Any, weight: Any) -> None:
        """For one weight, or for lists of indices, gradients and weights."""
        is_one = not isinstance(index, list | tuple)
        for key, gradient, array in [(index, grad, weight)] if is_one else zip(index, grad, weight, strict=True):
            self.optimizer._set_current_context(array.context.device_id)
            self._update(key, gradient, array)

    def _update(self, index: Index, grad: NDArray, weight: NDArray) -> None:
        if index not in self.states:
            self.states[index] = self.optimizer.create_state_multi_precision(index, weight)
        elif self._contexts.get(index) != weight.context:
            self.states[index] = _moved(self.states[index], weight.context)
        self._contexts[index] = weight.context
        self.optimizer.update_multi_precision(index, weight, grad, self.states[index])

    def get_states(self, dump_optimizer: bool = False) -> bytes:
        """A file of arrays. With `dump_optimizer` it also has the settings and counts, but not the schedule."""
        rule, described = self.optimizer, None
        if dump_optimizer:
            counts = rule._counts_by_device
            described = type(rule).__name__, rule._settings(), rule.num_update, counts, _plain_attributes(rule)
        file = io.BytesIO()
        _files.save(file, _to_arrays((self.states, described)))
        return file.getvalue()

    def set_states(self, states: bytes) -> None:
        """From `get_states` of an updater with the same kind of optimizer."""
        rule = self.optimizer
        with _reading():
            loaded, described = _from_arrays(_files.load(bytearray(states)))
            loaded = dict(loaded)
            name, settings, num_update, counts, attributes = described or [None] * 5
        if described is not None:
            if name != type(rule).__name__:
                raise error.ValueError(f"set_states: its optimizer is {name}, but this one is {type(rule).__name__}")
            rule._take_settings(settings)
            rule.num_update = num_update
            rule._set_counts(counts)
            vars(rule).update(_moved(attributes, current_context()))
        self.states, self._contexts = loaded, {}


class CustomRule(Updater):
    """What a trainer calls for an optimizer whose rule is in Python. See gluon/internal/custom_rule.h."""

    def __init__(self, optimizer: Optimizer, parameters: list[Parameter]) -> None:
        super().__init__(optimizer)
        self._parameters = parameters
        # Its own, since another trainer may share the optimizer, and would give the same indices other meanings.
        self._by_index: dict[Index, Any] = dict(enumerate(parameters))
        self._counts: dict[Index, int] = {}

    def update(self, index: int, weight: NDArray, grad: NDArray, batch_size: float) -> None:
        rule = self.optimizer
        rule.param_dict, rule._index_update_count = self._by_index, self._counts
        scale = rule.rescale_grad
        rule.rescale_grad = scale / batch_size
        try:
            self._update(index, grad, weight)
        finally:
            rule.rescale_grad = scale

    def save(self) -> list[list[NDArray]]:
        saved = [
            _to_arrays((parameter.shape, self._counts.get(index), self.states[index])) if index in self.states else []
            for index, parameter in enumerate(self._parameters)
        ]
        return [*saved, _to_arrays(_plain_attributes(self.optimizer))]

    def prepare_load(self, saved: list[list[NDArray]]) -> Callable[[], None]:
        shapes, counts, states = {}, {}, {}
        with _reading():
            attributes = dict(_from_arrays(saved[-1]))
            for index, arrays in enumerate(saved[:-1]):
                if arrays:
                    shape, count, states[index] = _from_arrays(arrays)
                    shapes[index] = tuple(shape)
                    if count is not None:
                        counts[index] = int(count)
        for index, shape in shapes.items():
            name, own = self._parameters[index].name, self._parameters[index].shape
            if own and (len(own) != len(shape) or any(a not in (0, b) for a, b in zip(own, shape, strict=True))):
                raise error.ValueError(f'cannot load: parameter "{name}" has shape {own}, but {shape} in the file')
        with contextlib.suppress(error.Error):  # The parameters may have no context yet.
            attributes = _moved(attributes, self._parameters[0].list_ctx()[0])

        def commit() -> None:
            self.states, self._counts, self._contexts = dict(states.items()), dict(counts.items()), {}
            self.optimizer._index_update_count = self._counts
            vars(self.optimizer).update(attributes)

        return commit
