"""Losses. Each gives one value per sample, times `weight` and the call's `sample_weight`. A 0 removes its term."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import _core
from .._core import NDArray
from ._layer import Layer, define_layers
from .block import HybridBlock
from .parameter import ParameterDict

__all__ = ["Loss", "SigmoidBCELoss", "SoftmaxCELoss"]


class Loss(HybridBlock):
    """Derive from it and define `hybrid_forward`, which finds the arguments in `_weight` and `_batch_axis`."""

    def __init__(
        self, weight: float | None, batch_axis: int, prefix: str | None = None, params: ParameterDict | None = None
    ) -> None:
        super().__init__(prefix, params)
        self._weight = weight
        self._batch_axis = batch_axis

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_axis={self._batch_axis}, w={self._weight})"


# Losses that were written for MXNet import these two.


def _apply_weighting(F: Any, loss: NDArray, weight: float | None = None, sample_weight: NDArray | None = None) -> Any:
    weighted = loss if sample_weight is None else F.weigh(loss, sample_weight)
    return weighted if weight is None else F.weigh(weighted, weight)


def _reshape_like(F: Any, x: NDArray, y: NDArray) -> Any:
    return F.reshape_like(x, y)


class _BuiltinLoss(Loss, Layer):
    __repr__ = Layer.__repr__

    def _configure(self, options: dict[str, Any], **block: Any) -> None:
        super()._configure(options, **block)
        self._weight = options["weight"]
        self._batch_axis = self._native_layer.batch_axis

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """A subclass that was written for MXNet finds each option under a private name, such as `_axis`."""
            options = vars(self)["_native_layer"].options if "_native_layer" in vars(self) else {}
            if name.startswith("_") and name[1:] in options:
                return options[name[1:]]
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")


if TYPE_CHECKING:
    from ._loss import *  # noqa: F403
else:
    define_layers(globals(), _core.blocks.loss_records(), _BuiltinLoss)


SigmoidBCELoss = SigmoidBinaryCrossEntropyLoss  # noqa: F405
SoftmaxCELoss = SoftmaxCrossEntropyLoss  # noqa: F405
