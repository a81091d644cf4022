"""MXNet's rarer optimizers, whose rules are made of ops."""

from __future__ import annotations

import math
from typing import Any

from . import error, nd, random
from ._core import NDArray
from ._updater import Index
from .optimizer import Optimizer

__all__ = ["DCASGD", "LBSGD", "SGLD"]


def _begin(rule: Optimizer, index: Index, grad: NDArray) -> tuple[float, float, NDArray]:
    """Counts the update, and gives its rate, its decay, and the rescaled and clipped gradient."""
    rule._update_count(index)
    grad = grad * rule.rescale_grad
    if rule.clip_gradient is not None:
        grad = grad.clip(-rule.clip_gradient, rule.clip_gradient)
    return rule._get_lr(index), rule._get_wd(index), grad


class SGLD(Optimizer):
    """Langevin dynamics, which samples the weights: half a step of SGD, plus normal noise of variance lr."""

    def update(self, index: Index, weight: NDArray, grad: NDArray, state: Any) -> None:
        lr, wd, grad = _begin(self, index, grad)
        noise = random.normal(0, math.sqrt(lr), weight.shape, weight.dtype, weight.context)
        weight += noise - lr / 2 * (grad + wd * weight)


class DCASGD(Optimizer):
    """SGD that corrects a delayed gradient g by `lamda` * g^2 * (the weight's last step)."""

    def __init__(self, momentum: float = 0.0, lamda: float = 0.04, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum, self.lamda = momentum, lamda

    def create_state(self, index: Index, weight: NDArray) -> Any:
        return nd.zeros_like(weight), weight.copy()

    def update(self, index: Index, weight: NDArray, grad: NDArray, state: Any) -> None:
        lr, wd, grad = _begin(self, index, grad)
        step, before = state
        corrected = grad + self.lamda * grad.square() * (weight - before)
        before[...] = weight
        nd.sgd_mom_update(weight, corrected, step, lr, self.momentum, wd, out=weight)


class LBSGD(Optimizer):
    """SGD for large batches: it steps by the mean of every `batch_scale` gradients.

    The rate rises to `batch_scale` times its own over `warmup_epochs`, as a "linear", "power2" or "sqrt" function.
    With "lars" it follows the ratio of the weight's norm to the gradient's instead. `num_epochs` has no effect.
    """

    def __init__(
        self,
        momentum: float = 0.0,
        multi_precision: bool = False,
        warmup_strategy: str = "linear",
        warmup_epochs: int = 5,
        batch_scale: int = 1,
        updates_per_epoch: int = 32,
        begin_epoch: int = 0,
        num_epochs: int = 60,
        **kwargs: Any,
    ) -> None:
        super().__init__(multi_precision=multi_precision, **kwargs)
        if warmup_strategy not in (*_POWERS, "lars"):
            raise error.ValueError(f"LBSGD: expected one of {[*_POWERS, 'lars']} as warmup_strategy")
        self.momentum, self.batch_scale, self.num_epochs = momentum, batch_scale, num_epochs
        self.warmup_strategy, self.warmup_epochs, self.updates_per_epoch = (
            warmup_strategy,
            warmup_epochs,
            updates_per_epoch,
        )
        self.init_updates = begin_epoch * updates_per_epoch

    def create_state(self, index: Index, weight: NDArray) -> Any:
        return nd.zeros_like(weight), nd.zeros_like(weight)

    def _boost(self, count: int, weight: NDArray, grad: NDArray, wd: float) -> float:
        if self.warmup_strategy == "lars":
            weights, grads = (float(array.astype("float64").square().sum()) for array in (weight, grad))
            return min(max(math.sqrt(weights / (grads + wd * weights + 1e-18)), 0.01), 100)
        share = count / max(count, self.warmup_epochs * self.updates_per_epoch)
        return float(1 + (self.batch_scale - 1) * share ** _POWERS[self.warmup_strategy])

    def update(self, index: Index, weight: NDArray, grad: NDArray, state: Any) -> None:
        lr, wd = self._get_lr(index), self._get_wd(index)
        self._update_count(index)
        step, total = state
        total += grad
        count = self.init_updates + self._index_update_count[index] - self.begin_num_update
        if count % self.batch_scale != 0:
            return
        total /= self.batch_scale
        lr *= self._boost(count, weight, total, wd)
        nd.sgd_mom_update(
            weight, total, step, lr, self.momentum, wd, self.rescale_grad, self.clip_gradient or -1, out=weight
        )
        total[...] = 0


_POWERS = {"linear": 1, "power2": 2, "sqrt": 0.5}
