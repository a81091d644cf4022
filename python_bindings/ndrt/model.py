"""MXNet's checkpoints: PREFIX-symbol.json and PREFIX-0000.params. `ndrt.Model` is ndrt's own way to run one."""

from __future__ import annotations

import os
from collections.abc import Container, Mapping
from typing import TYPE_CHECKING, Any

from . import _lacks, error, io, nd, symbol
from ._core import NDArray
from ._files import Path
from .gluon.parameter import Contexts
from .symbol import Symbol

__all__ = ["FeedForward", "load_checkpoint", "load_params", "save_checkpoint"]

Params = dict[str, NDArray]


def _symbol_path(prefix: Path) -> str:
    return f"{os.fspath(prefix)}-symbol.json"


def _params_path(prefix: Path, epoch: int) -> str:
    return f"{os.fspath(prefix)}-{int(epoch):04d}.params"


def _tagged(arg_params: Mapping[str, NDArray], aux_params: Mapping[str, NDArray]) -> Params:
    groups = {"arg": arg_params, "aux": aux_params}
    return {f"{tag}:{name}": array for tag, arrays in groups.items() for name, array in arrays.items()}


def _untagged(path: Path, aux_names: Container[str] = ()) -> tuple[Params, Params]:
    arrays = nd.load(path) or {}
    if not isinstance(arrays, dict):
        raise error.FormatError(f"{os.fspath(path)!r} is no checkpoint: its arrays have no names")
    groups: dict[str, Params] = {"arg:": {}, "aux:": {}}
    for name, array in arrays.items():
        if name[:4] in groups:
            groups[name[:4]][name[4:]] = array
        else:
            groups["aux:" if name in aux_names else "arg:"][name] = array
    return groups["arg:"], groups["aux:"]


def load_params(prefix: Path, epoch: int) -> tuple[Params, Params]:
    """The arguments and the auxiliary states, on the CPU."""
    return _untagged(_params_path(prefix, epoch))


def load_checkpoint(prefix: Path, epoch: int) -> tuple[Symbol, Params, Params]:
    """The symbol, its arguments and its auxiliary states."""
    graph = symbol.load(_symbol_path(prefix))
    return graph, *_untagged(_params_path(prefix, epoch), set(graph.list_auxiliary_states()))


def save_checkpoint(
    prefix: Path,
    epoch: int,
    symbol: Symbol | None,
    arg_params: Mapping[str, NDArray],
    aux_params: Mapping[str, NDArray],
    remove_amp_cast: bool = True,
) -> None:
    # The parameters go first, since theirs is the save that may be refused.
    nd.save(_params_path(prefix, epoch), _tagged(arg_params, aux_params))
    if symbol is not None:
        symbol.save(_symbol_path(prefix))


class FeedForward:
    """MXNet's oldest interface, for inference. It takes and gives NumPy's arrays."""

    def __init__(
        self,
        symbol: Symbol,
        ctx: Contexts = None,
        *,
        numpy_batch_size: int = 128,
        arg_params: Params | None = None,
        aux_params: Params | None = None,
        allow_extra_params: bool = False,
    ) -> None:
        self.symbol, self.ctx, self.numpy_batch_size = symbol, ctx, numpy_batch_size
        self.arg_params, self.aux_params = arg_params, aux_params
        self._module: Any = None

    @staticmethod
    def load(prefix: Path, epoch: int, ctx: Contexts = None, **kwargs: Any) -> FeedForward:
        graph, arg_params, aux_params = load_checkpoint(prefix, epoch)
        return FeedForward(graph, ctx, arg_params=arg_params, aux_params=aux_params, **kwargs)

    def predict(self, X: Any, num_batch: int | None = None, *, reset: bool = True) -> Any:
        """The output, or a list of them, for an array or an iterator. The first call copies the parameters."""
        from .module import Module

        if hasattr(X, "shape"):
            X = io.NDArrayIter(X, batch_size=min(len(X), self.numpy_batch_size))
        if self._module is None:
            module = Module(self.symbol, [name for name, _ in X.provide_data], context=self.ctx)
            module.set_params(self.arg_params, self.aux_params)
            self._module = module
        self._module.bind(X.provide_data, for_training=False, force_rebind=True)
        outputs = [out.asnumpy() for out in self._module.predict(X, num_batch, reset=reset, always_output_list=True)]
        return outputs[0] if len(outputs) == 1 else outputs

    def __getstate__(self) -> dict[str, Any]:
        """Face detectors send theirs to a pool of processes."""
        return vars(self) | {"_module": None}

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            _lacks.refuse(f"{__name__}.FeedForward", name)
