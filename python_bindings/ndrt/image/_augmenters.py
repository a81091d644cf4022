"""The augmenters of `ImageIter`. Each takes an image of (height, width, channels), and leaves it as it is."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import error, nd
from .._batch_random import numpy_random, python_random
from .._core import NDArray
from . import _geometry, ops
from ._geometry import Size

_TO_YIQ = np.array([ops.LUMA, [0.596, -0.274, -0.321], [0.211, -0.523, 0.311]])
_FROM_YIQ = np.array([[1, 0.956, 0.621], [1, -0.272, -0.647], [1, -1.107, 1.705]])

Augment = Callable[[NDArray], NDArray]


def color_normalize(src: Any, mean: Any, std: Any = None) -> Any:
    """(src - mean) / std, as a new array. Either may be None."""

    def operand(values: Any) -> Any:
        if not isinstance(src, NDArray) or np.isscalar(values):
            return values
        return values.as_in_context(src.context) if isinstance(values, NDArray) else ops.constant(values, src)

    if isinstance(src, NDArray) and "int" in src._dtype_name:
        src = src.astype("float32")
    result = src if mean is None else src - operand(mean)
    return result if std is None else result / operand(std)


class Augmenter:
    """Derive from it, and define `__call__`. The keywords become attributes, and `dumps` shows them."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def dumps(self) -> Any:
        return json.dumps([type(self).__name__.lower(), self._kwargs], default=lambda array: array.tolist())

    def __call__(self, src: NDArray) -> NDArray:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_kwargs", ()):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self._kwargs[name]


class SequentialAug(Augmenter):
    def __init__(self, ts: Sequence[Augment]) -> None:
        super().__init__(ts=ts)

    def dumps(self) -> Any:
        return [type(self).__name__.lower(), [step.dumps() for step in self.ts]]

    def _steps(self) -> list[Augment]:
        return list(self.ts)

    def __call__(self, src: NDArray) -> NDArray:
        for step in self._steps():
            src = step(src)
        return src


class RandomOrderAug(SequentialAug):
    def _steps(self) -> list[Augment]:
        steps = list(self.ts)
        python_random().shuffle(steps)
        return steps


class ResizeAug(Augmenter):
    """`resize_short`."""

    def __init__(self, size: int, interp: int = 2) -> None:
        super().__init__(size=size, interp=interp)

    def __call__(self, src: NDArray) -> NDArray:
        return _geometry.resize_short(src, self.size, self.interp)


class _SizedAug(Augmenter):
    def __init__(self, size: Size, interp: int = 2) -> None:
        super().__init__(size=size, interp=interp)


class ForceResizeAug(_SizedAug):
    def __call__(self, src: NDArray) -> NDArray:
        return _geometry.imresize(src, self.size[0], self.size[1], self.interp)


class CenterCropAug(_SizedAug):
    def __call__(self, src: NDArray) -> NDArray:
        return _geometry.center_crop(src, self.size, self.interp)[0]


class RandomCropAug(_SizedAug):
    def __call__(self, src: NDArray) -> NDArray:
        return _geometry.random_crop(src, self.size, self.interp)[0]


class RandomSizedCropAug(Augmenter):
    def __init__(self, size: Size, area: float | Sequence[float], ratio: Sequence[float], interp: int = 2) -> None:
        super().__init__(size=size, area=area, ratio=ratio, interp=interp)

    def __call__(self, src: NDArray) -> NDArray:
        return _geometry.random_size_crop(src, self.size, self.area, self.ratio, self.interp)[0]


def _jitter(most: float) -> float:
    return float(python_random().uniform(-most, most))


class BrightnessJitterAug(Augmenter):
    def __init__(self, brightness: float) -> None:
        super().__init__(brightness=brightness)

    def __call__(self, src: NDArray) -> NDArray:
        return ops._brighten(src, 1 + _jitter(self.brightness))


class ContrastJitterAug(Augmenter):
    def __init__(self, contrast: float) -> None:
        super().__init__(contrast=contrast)

    def __call__(self, src: NDArray) -> NDArray:
        return ops._contrast(src, 1 + _jitter(self.contrast))


class SaturationJitterAug(Augmenter):
    def __init__(self, saturation: float) -> None:
        super().__init__(saturation=saturation)

    def __call__(self, src: NDArray) -> NDArray:
        return ops._saturate(src, 1 + _jitter(self.saturation))


class HueJitterAug(Augmenter):
    """Turns the colours in YIQ space, by up to `hue` half turns."""

    def __init__(self, hue: float) -> None:
        super().__init__(hue=hue)

    def __call__(self, src: NDArray) -> NDArray:
        angle = math.pi * _jitter(self.hue)
        turn = np.array([[1, 0, 0], [0, math.cos(angle), -math.sin(angle)], [0, math.sin(angle), math.cos(angle)]])
        return nd.dot(src, ops.constant((_FROM_YIQ @ turn @ _TO_YIQ).T, src))


class ColorJitterAug(RandomOrderAug):
    def __init__(self, brightness: float, contrast: float, saturation: float) -> None:
        kinds = [(BrightnessJitterAug, brightness), (ContrastJitterAug, contrast), (SaturationJitterAug, saturation)]
        super().__init__([kind(most) for kind, most in kinds if most > 0])


class LightingAug(Augmenter):
    def __init__(self, alphastd: float, eigval: Any, eigvec: Any) -> None:
        super().__init__(alphastd=alphastd, eigval=eigval, eigvec=eigvec)

    def __call__(self, src: NDArray) -> NDArray:
        amounts = numpy_random().normal(0, self.alphastd, 3) * np.asarray(self.eigval)
        return src + ops.constant(np.asarray(self.eigvec) @ amounts, src)


class ColorNormalizeAug(Augmenter):
    def __init__(self, mean: Any, std: Any) -> None:
        super().__init__(mean=mean, std=std)

    def __call__(self, src: NDArray) -> NDArray:
        normalized: NDArray = color_normalize(src, self.mean, self.std)
        return normalized


class _ChanceAug(Augmenter):
    def __init__(self, p: float) -> None:
        super().__init__(p=p)

    def _happens(self) -> bool:
        return bool(python_random().random() < self.p)


class RandomGrayAug(_ChanceAug):
    def __call__(self, src: NDArray) -> NDArray:
        return nd.dot(src, ops.constant(np.outer([0.21, 0.72, 0.07], np.ones(3)), src)) if self._happens() else src


class HorizontalFlipAug(_ChanceAug):
    def __call__(self, src: NDArray) -> NDArray:
        return ops.flip_left_right(src) if self._happens() else src


class CastAug(Augmenter):
    def __init__(self, typ: Any = "float32") -> None:
        super().__init__(type=typ)
        self.typ = typ

    def __call__(self, src: NDArray) -> NDArray:
        return src.astype(self.typ)


def CreateAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: bool = False,
    rand_resize: bool = False,
    rand_mirror: bool = False,
    mean: Any = None,
    std: Any = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    hue: float = 0,
    pca_noise: float = 0,
    rand_gray: float = 0,
    inter_method: int = 2,
) -> list[Augment]:
    """The usual steps to float32 images for a `data_shape` of (channels, height, width). A `mean` or `std` of True is
    ImageNet's."""
    if rand_resize and not rand_crop:
        raise error.ValueError("CreateAugmenter: rand_resize needs rand_crop")
    size = data_shape[2], data_shape[1]
    crop: Augmenter = (RandomCropAug if rand_crop else CenterCropAug)(size, inter_method)
    mean, std = (123.68, 116.28, 103.53) if mean is True else mean, (58.395, 57.12, 57.375) if std is True else std
    steps = [
        (resize > 0, ResizeAug(resize, inter_method)),
        (True, RandomSizedCropAug(size, 0.08, (3 / 4, 4 / 3), inter_method) if rand_resize else crop),
        (rand_mirror, HorizontalFlipAug(0.5)),
        (True, CastAug()),
        (brightness or contrast or saturation, ColorJitterAug(brightness, contrast, saturation)),
        (hue, HueJitterAug(hue)),
        (pca_noise > 0, LightingAug(pca_noise, ops.EIGENVALUES, ops.EIGENVECTORS)),
        (rand_gray > 0, RandomGrayAug(rand_gray)),
        (mean is not None or std is not None, ColorNormalizeAug(mean, std)),
    ]
    return [step for is_wanted, step in steps if is_wanted]
