"""Losses. Each gives one value per sample, times `weight` and the call's `sample_weight`. A 0 removes its term."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import _core, _lacks
from .._core import NDArray
from .block import HybridBlock, _indices, _input
from .parameter import ParameterDict

__all__ = ["CTCLoss", "L2Loss", "Loss", "SoftmaxCELoss", "SoftmaxCrossEntropyLoss"]


def _weights(sample_weight: Any) -> NDArray | None:
    return None if sample_weight is None else _input(sample_weight, "sample_weight")


class Loss(HybridBlock):
    """Derive from it and define `hybrid_forward`, which finds the arguments in `_weight` and `_batch_axis`."""

    _kind = "Loss"

    def __init__(
        self, weight: float | None, batch_axis: int, prefix: str | None = None, params: ParameterDict | None = None
    ) -> None:
        self._arguments = {**self._arguments, "weight": weight, "batch_axis": batch_axis}
        super().__init__(prefix, params)
        self._weight = weight
        self._batch_axis = batch_axis


class L2Loss(Loss):
    """The mean of half the squared differences. `label` may have any shape of the size of `pred`."""

    _kind = "L2Loss"
    _native: _core.blocks.L2Loss

    def __init__(self, weight: float = 1.0, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def hybrid_forward(self, F: Any, pred: NDArray, label: NDArray, sample_weight: NDArray | None = None) -> NDArray:
        return self._native.run(_input(pred, "pred"), _input(label, "label"), [_weights(sample_weight)])


class SoftmaxCrossEntropyLoss(Loss):
    """A label is a class, or without `sparse_label` a distribution. `from_logits` means log-probabilities."""

    _kind = "SoftmaxCrossEntropyLoss"
    _native: _core.blocks.SoftmaxCrossEntropyLoss

    def __init__(
        self,
        axis: int = -1,
        sparse_label: bool = True,
        from_logits: bool = False,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        self._arguments = {"axis": axis, "sparse_label": sparse_label, "from_logits": from_logits}
        super().__init__(weight, batch_axis, **kwargs)

    def hybrid_forward(self, F: Any, pred: NDArray, label: Any, sample_weight: NDArray | None = None) -> NDArray:
        label = _indices(label, self, "label") if self._arguments["sparse_label"] else _input(label, "label")
        return self._native.run(_input(pred, "pred"), label, [_weights(sample_weight)])


SoftmaxCELoss = SoftmaxCrossEntropyLoss


class CTCLoss(Loss):
    """`nd.ctc_loss` on logits. Unlike in the op's default, the blank is the last class and the padding is -1."""

    _kind = "CTCLoss"
    _native: _core.blocks.CTCLoss

    def __init__(
        self, layout: str = "NTC", label_layout: str = "NT", weight: float | None = None, **kwargs: Any
    ) -> None:
        self._arguments = {"layout": layout, "label_layout": label_layout}
        super().__init__(weight, 1 if label_layout == "TN" else 0, **kwargs)

    def hybrid_forward(
        self,
        F: Any,
        pred: NDArray,
        label: Any,
        pred_lengths: Any = None,
        label_lengths: Any = None,
        sample_weight: NDArray | None = None,
    ) -> NDArray:
        named = {"pred_lengths": pred_lengths, "label_lengths": label_lengths}
        lengths = [None if value is None else _indices(value, self, role) for role, value in named.items()]
        rest = [*lengths, _weights(sample_weight)]
        return self._native.run(_input(pred, "pred"), _indices(label, self, "label"), rest)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        raise _lacks.no_attribute(__name__, name)
