"""Blocks that branch, pass their input on, or move channels into space, and SyncBatchNorm for one device."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any, ClassVar

from ... import _lacks, autograd, error, nd, num_gpus
from ..nn import BatchNorm, HybridBlock, HybridSequential, Sequential, _Stack
from ..parameter import ParameterDict

__all__ = [
    "Concurrent",
    "HybridConcurrent",
    "Identity",
    "PixelShuffle1D",
    "PixelShuffle2D",
    "PixelShuffle3D",
    "SyncBatchNorm",
]
__path__: list[str] = []  # MXNet has a package here.


class _Branches(_Stack):
    def __init__(self, axis: int = -1, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix, params)
        self.axis = axis

    def _run(self, x: Any) -> Any:
        return nd.concat(*(block(x) for block in self), dim=self.axis)

    def _empty_like(self) -> _Branches:
        return type(self)(self.axis, prefix=self.prefix)


class Concurrent(_Branches, Sequential):
    """Gives its input to each of its children, and joins their results along `axis`."""


class HybridConcurrent(_Branches, HybridSequential):
    """A `Concurrent` that can be exported."""


class Identity(HybridBlock):
    """Returns its input, as for the shortcut in a `Concurrent`."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return x


class SyncBatchNorm(BatchNorm):
    """A BatchNorm over axis 1. It infers anywhere, but trains only if `num_devices`, by default all GPUs, is 1."""

    def __init__(self, in_channels: int = 0, num_devices: int | None = None, *args: Any, **kwargs: Any) -> None:
        super().__init__(1, *args, in_channels=in_channels, **kwargs)  # type: ignore[misc]
        self._num_devices = num_gpus() if num_devices is None else num_devices

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if self._num_devices > 1 and autograd.is_training() and not self._native_layer.options.get("use_global_stats"):
            raise error.NotImplementedError(
                f"'{self.name}' is for {self._num_devices} devices, and ndrt lacks statistics across devices; "
                "pass num_devices=1, so that each uses its own"
            )
        return super().forward(*args, **kwargs)


class _PixelShuffle(HybridBlock):
    _spatial_axes: ClassVar[int]

    def __init__(self, factor: int | Sequence[int]) -> None:
        super().__init__()
        given = factor if isinstance(factor, Sequence) else [factor] * self._spatial_axes
        self._factors = tuple(map(operator.index, given))
        if len(self._factors) != self._spatial_axes or min(self._factors) < 1:
            raise error.ValueError(f"expected a factor of 1 or more, or {self._spatial_axes} of them, got {factor}")

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        # An axis at a time, since MXNet transposes at most six. With reshape's codes, an export takes any size.
        for axis, factor in reversed(list(enumerate(self._factors))):
            # The last factor that is left in the channels goes behind its spatial axis.
            x = F.reshape(x, (0, -4, -1, factor, -2))
            x = F.transpose(x, (0, 1, *range(3, 4 + axis), 2, *range(4 + axis, 3 + self._spatial_axes)))
            x = F.reshape(x, (0,) * (2 + axis) + (-3, -2))
        return x

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._factors if self._spatial_axes > 1 else self._factors[0]})"


class PixelShuffle1D(_PixelShuffle):
    """From (N, C * f, W) to (N, C, W * f)."""

    _spatial_axes = 1


class PixelShuffle2D(_PixelShuffle):
    """From (N, C * f1 * f2, H, W) to (N, C, H * f1, W * f2)."""

    _spatial_axes = 2


class PixelShuffle3D(_PixelShuffle):
    """From (N, C * f1 * f2 * f3, D, H, W) to (N, C, D * f1, H * f2, W * f3)."""

    _spatial_axes = 3


__getattr__ = functools.partial(_lacks.refuse, __name__)
