"""The trainer, with Gluon's signatures."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from .. import _core, _files, error
from .._core import NDArray
from .._updater import CustomRule
from ..optimizer import Optimizer, create
from .parameter import Parameter, ParameterDict

__all__ = ["Trainer"]

_ALONE = (None, "local")
_TOGETHER = ("device", "nccl", "dist", "dist_sync", "dist_device_sync", "dist_sync_device", "horovod")


def _path_or_file(source: _files.Source) -> _files.Path | _core.files.ArrayFile:
    """The library opens a path itself, so that all ranks hear if one cannot."""
    source = _files.with_path_decoded(source)
    return source if isinstance(source, str | os.PathLike) else _files.open_native(source)


class Trainer:
    """Applies an optimizer, given by name or as an object, to parameters.

    Under mpirun it trains together with the other ranks, unless `kvstore` is None or "local". There is no parameter
    server, so `update_on_kvstore` changes nothing.
    """

    _kv_initialized = True  # Scripts that were written for MXNet check it before they save.

    def __init__(
        self,
        params: ParameterDict | Mapping[str, Parameter] | Iterable[Parameter],
        optimizer: str | Optimizer,
        optimizer_params: Mapping[str, Any] | None = None,
        kvstore: str | None = "device",
        compression_params: None = None,
        update_on_kvstore: bool | None = None,
    ) -> None:
        given = params.values() if isinstance(params, ParameterDict | Mapping) else params
        parameters: list[Any] = list(given) if isinstance(given, Iterable) else [None]
        if not all(isinstance(parameter, Parameter) for parameter in parameters):
            raise error.TypeError(
                f"Trainer: expected a list or dict of Parameters, as from collect_params(): {params!r}"
            )
        if kvstore not in _ALONE + _TOGETHER:
            raise error.ValueError(f"Trainer: ndrt lacks the kvstore {kvstore!r}; it has {_ALONE + _TOGETHER}")
        if compression_params:
            raise error.ValueError("Trainer: ndrt lacks gradient compression, so compression_params must be None")
        if not isinstance(optimizer, Optimizer):
            optimizer = create(optimizer, **(optimizer_params or {}))
        elif optimizer_params:
            raise error.ValueError("Trainer: optimizer_params must be None if the optimizer is an object")
        self._optimizer, self._given = (
            optimizer,
            (params if isinstance(params, ParameterDict | Mapping) else parameters, kvstore),
        )
        parameters = list(dict.fromkeys(parameters))
        self._native = _core.training.Trainer([p._native for p in parameters], optimizer._native, kvstore in _TOGETHER)
        # As in MXNet, a dict's parameters are numbered in the order of their keys.
        by_key = parameters
        if isinstance(params, ParameterDict | Mapping):
            by_key = [params[key] for key in sorted(params.keys(), key=str)]
        self._params: list[Parameter] = list(dict.fromkeys(by_key))
        indices = {parameter: index for index, parameter in enumerate(self._params)}
        self._native.set_indices([indices[parameter] for parameter in parameters])
        optimizer.param_dict = dict(enumerate(self._params))
        if not optimizer._is_fused():
            self._rule = CustomRule(optimizer, self._params)
            self._native.use_custom_rule(type(optimizer).__name__, self._rule)

    def _init_optimizer(self, optimizer: str | Optimizer, optimizer_params: Mapping[str, Any] | None) -> None:
        """MXNet's language models call this to start again with another optimizer."""
        params, kvstore = self._given
        Trainer.__init__(self, params, optimizer, optimizer_params, kvstore)

    @property
    def optimizer(self) -> Optimizer:
        return self._optimizer

    @property
    def learning_rate(self) -> float:
        return self._optimizer.learning_rate

    def set_learning_rate(self, lr: float) -> None:
        self._optimizer.set_learning_rate(lr)

    def step(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """`allreduce_grads`, then `update`."""
        self._native.step(batch_size, bool(ignore_stale_grad))

    def allreduce_grads(self) -> None:
        """Replaces each gradient by its sum over the contexts and the ranks."""
        self._native.allreduce_grads()

    def update(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """Updates the weights by their gradients over `batch_size`, which is summed over the ranks too.

        A gradient that no backward has written since the last step is an error, unless `ignore_stale_grad` has its
        parameter skipped.
        """
        self._native.update(batch_size, bool(ignore_stale_grad))

    def save_states(self, fname: _files.Target) -> None:
        """The optimizer's settings, its position in the schedule, and each parameter's state."""
        with _files.path_to_write(fname) as path:
            self._native.save_states(path)

    def load_states(self, fname: _files.Source) -> None:
        self._native.load_states(_path_or_file(fname))

    def save_checkpoint(self, fname: _files.Target, extra: Mapping[str, NDArray] | None = None) -> None:
        """The states, the weights, the random generator, and any arrays of yours. All ranks call it, and one writes."""
        with _files.path_to_write(fname) as path:
            self._native.save_checkpoint(path, dict(extra or {}))

    def load_checkpoint(self, fname: _files.Source) -> dict[str, NDArray]:
        """Returns `extra`, on the CPU. If it raises, nothing has changed."""
        return self._native.load_checkpoint(_path_or_file(fname))

    def __getstate__(self) -> None:
        raise error.TypeError("a Trainer cannot be pickled or copied; use save_checkpoint or save_states")
