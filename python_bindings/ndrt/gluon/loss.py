"""Losses. Each gives one value per sample, times `weight` and the call's `sample_weight`. A 0 removes its term."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import _core
from ._layer import Layer, define_layers
from .block import HybridBlock
from .parameter import ParameterDict

__all__ = ["Loss", "SoftmaxCELoss"]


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


class _BuiltinLoss(Loss, Layer):
    __repr__ = Layer.__repr__

    def _configure(self, options: dict[str, Any], **block: Any) -> None:
        super()._configure(options, **block)
        self._weight = options["weight"]
        self._batch_axis = self._native_layer.batch_axis


if TYPE_CHECKING:
    from ._loss import *  # noqa: F403
else:
    define_layers(globals(), _core.blocks.loss_records(), _BuiltinLoss)


SoftmaxCELoss = SoftmaxCrossEntropyLoss  # noqa: F405
