"""Recording ops and differentiating them, as in Gluon."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import _core, _lacks, error
from ._core import NDArray, is_recording, is_training, set_recording, set_training

__all__ = [
    "Function",
    "backward",
    "grad",
    "is_recording",
    "is_training",
    "mark_variables",
    "pause",
    "predict_mode",
    "record",
    "set_recording",
    "set_training",
    "train_mode",
]

Arrays = NDArray | Sequence[NDArray]
HeadGrads = NDArray | Sequence[NDArray | None] | None


class _Scope:
    """Sets this thread's flags, apart from one that is None, and restores them."""

    def __init__(self, recording: bool | None, training: bool) -> None:
        self._recording, self._training = recording, bool(training)
        self._before: list[tuple[bool, bool]] = []

    def __enter__(self) -> None:
        recording = is_recording() if self._recording is None else self._recording
        self._before.append((set_recording(recording), set_training(self._training)))

    def __exit__(self, *exception: object) -> None:
        recording, training = self._before.pop()
        set_recording(recording)
        set_training(training)


def record(train_mode: bool = True) -> _Scope:
    """Inside `with record():`, ops are recorded for backward."""
    return _Scope(True, train_mode)


def pause(train_mode: bool = False) -> _Scope:
    """Inside `with pause():`, they are not."""
    return _Scope(False, train_mode)


def train_mode() -> _Scope:
    return _Scope(None, True)


def predict_mode() -> _Scope:
    return _Scope(None, False)


def _listed(arrays: object, what: str, allow_none: bool = False) -> list[Any]:
    entries = list(arrays) if isinstance(arrays, list | tuple) else [arrays]
    for entry in entries:
        if not isinstance(entry, NDArray) and not (allow_none and entry is None):
            raise error.TypeError(f"{what} must be an NDArray or a list of them, got {type(entry).__name__}")
    return entries


def _head_grads(head_grads: HeadGrads) -> list[NDArray | None]:
    return [] if head_grads is None else _listed(head_grads, "head_grads", allow_none=True)


def backward(heads: Arrays, head_grads: HeadGrads = None, retain_graph: bool = False, train_mode: bool = True) -> None:
    """Writes or adds the gradient of every leaf that the heads depend on. If it raises, none has changed."""
    _core.backward(_listed(heads, "heads"), _head_grads(head_grads), bool(retain_graph), bool(train_mode))


def grad(
    heads: Arrays,
    variables: Arrays,
    head_grads: HeadGrads = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    train_mode: bool = True,
) -> list[NDArray]:
    """A list of the leaves' gradients, even for one leaf. They are new arrays: each leaf's `grad` stays as it is."""
    flags = bool(retain_graph), bool(train_mode), bool(create_graph)
    return _core.grad(_listed(heads, "heads"), _listed(variables, "variables"), _head_grads(head_grads), *flags)


def mark_variables(variables: Arrays, gradients: Arrays, grad_reqs: str | Sequence[str] = "write") -> None:
    """As `attach_grad`, but backward writes into arrays of yours."""
    leaves, buffers = _listed(variables, "variables"), _listed(gradients, "gradients")
    requests = [grad_reqs] * len(leaves) if isinstance(grad_reqs, str) else grad_reqs
    if not len(leaves) == len(buffers) == len(requests):
        raise error.ValueError(
            f"mark_variables: expected a gradient and a grad_req for each of {len(leaves)} variables"
        )
    for leaf, buffer, request in zip(leaves, buffers, requests, strict=True):
        _core.mark_variable(leaf, buffer, request)


class Function:
    """A computation with a gradient of your own: derive from it, and write `forward` and `backward`.

    An instance serves one recorded call, since it keeps what that call saved.
    """

    _saved: tuple[tuple[Any, int | None], ...] = ()
    _is_used = False

    def forward(self, *inputs: Any) -> Any:
        """Returns an array or a tuple of them. It is not recorded."""
        raise NotImplementedError

    def backward(self, *output_grads: Any) -> Any:
        """Returns a gradient, or None, for each input."""
        raise NotImplementedError

    def save_for_backward(self, *values: Any) -> None:
        self._saved = tuple((value, value._version if isinstance(value, NDArray) else None) for value in values)

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """Raises if one of them has been written since."""
        for position, (value, version) in enumerate(self._saved):
            if version is not None and value._version != version:
                raise error.Error(f"{type(self).__name__}: saved array {position} was written after it was saved")
        return tuple(value for value, _ in self._saved)

    @saved_tensors.setter
    def saved_tensors(self, values: Sequence[Any]) -> None:
        self.save_for_backward(*values)

    def __call__(self, *inputs: NDArray) -> Any:
        name = type(self).__name__
        if self._is_used:
            raise error.Error(f"this {name} has been recorded already; make a new one for each call")
        self._is_used = is_recording()
        count, is_single = len(inputs), False

        def forward(arrays: list[NDArray]) -> list[NDArray]:
            nonlocal is_single
            outputs = self.forward(*arrays)
            is_single = isinstance(outputs, NDArray)
            return _listed(outputs, f"the result of {name}.forward")

        def backward(output_grads: list[NDArray]) -> list[NDArray | None]:
            grads = _listed(self.backward(*output_grads), f"the result of {name}.backward", allow_none=True)
            if len(grads) != count:
                raise error.ValueError(f"{name}.backward gave {len(grads)} gradients for {count} inputs")
            return grads

        outputs = _core.call_function(forward, backward, _listed(inputs, f"each input of {name}"))
        return outputs[0] if is_single else tuple(outputs)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        _lacks.refuse(__name__, name)
