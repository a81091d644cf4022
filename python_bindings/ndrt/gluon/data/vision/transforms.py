"""Blocks for `Dataset.transform_first`. An image is (height, width, channels), and a size (width, height).

`Normalize` and the rotations come after `ToTensor`, which puts the channels first.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .... import error, image
from ...._batch_random import numpy_random, python_random
from ...._core import NDArray
from ...._dtypes import DTypeLike
from ....image import ops
from ...block import Block, HybridBlock
from ...nn import Sequential

__all__ = [
    "Cast",
    "CenterCrop",
    "Compose",
    "CropResize",
    "Normalize",
    "RandomApply",
    "RandomBrightness",
    "RandomColorJitter",
    "RandomContrast",
    "RandomFlipLeftRight",
    "RandomFlipTopBottom",
    "RandomHue",
    "RandomLighting",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomSaturation",
    "Resize",
    "Rotate",
    "ToTensor",
]

Size = int | Sequence[int]


def _pair(size: Any) -> tuple[int, int]:
    width, height = size if isinstance(size, Iterable) else (size, size)
    return width, height


class _Function(Block):
    """Calls `function(x, *arguments)`."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        super().__init__()
        self._function, self._args = function, arguments

    def forward(self, x: Any) -> Any:
        return self._function(x, *self._args)


class _HybridFunction(HybridBlock, _Function):
    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return self._function(x, *self._args)


class Compose(Sequential):
    """Applies blocks or functions one after another."""

    def __init__(self, transforms: Iterable[Callable[[Any], Any]]) -> None:
        super().__init__()
        self.add(*(step if isinstance(step, Block) else _Function(step) for step in transforms))

    def __getitem__(self, key: int | slice) -> Any:
        return Compose(list(self)[key]) if isinstance(key, slice) else super().__getitem__(key)


class RandomApply(Block):
    """Applies a transform, or a list of them, with probability `p`."""

    def __init__(self, transforms: Any, p: float = 0.5) -> None:
        super().__init__()
        self.transforms, self.p = transforms if callable(transforms) else Compose(transforms), p

    def forward(self, x: Any) -> Any:
        return self.transforms(x) if python_random().random() < self.p else x


class Cast(HybridBlock):
    def __init__(self, dtype: DTypeLike = "float32") -> None:
        super().__init__()
        self._dtype = dtype

    def hybrid_forward(self, F: Any, x: NDArray) -> NDArray:
        return x.astype(self._dtype)


class ToTensor(_HybridFunction):
    """From [0, 255] to float32 (channels, height, width) in [0, 1]. It takes a batch too."""

    def __init__(self) -> None:
        super().__init__(ops.to_tensor)


class Normalize(_HybridFunction):
    """(x - mean) / std, with a number for all channels or one for each. It takes a batch too."""

    def __init__(self, mean: float | Sequence[float] = 0.0, std: float | Sequence[float] = 1.0) -> None:
        super().__init__(ops.normalize, mean, std)


class Resize(_HybridFunction):
    """One number is the size of both sides, or with `keep_ratio` of the shorter. It takes a batch too."""

    def __init__(self, size: Size, keep_ratio: bool = False, interpolation: int = 1) -> None:
        super().__init__(ops.resize, size, keep_ratio, interpolation)


class CropResize(HybridBlock):
    """A fixed part, resized if `size` is given. It takes a batch too."""

    def __init__(
        self, x: int, y: int, width: int, height: int, size: Size | None = None, interpolation: int | None = None
    ) -> None:
        super().__init__()
        self._box, self._size, self._interp = (x, y, width, height), size, 1 if interpolation is None else interpolation

    def hybrid_forward(self, F: Any, x: NDArray) -> NDArray:
        part = ops.crop(x, *self._box)
        return part if self._size is None else ops.resize(part, self._size, False, self._interp)


class _Crop(_Function):
    def forward(self, x: Any) -> Any:
        return super().forward(x)[0]


class CenterCrop(_Crop):
    def __init__(self, size: Size, interpolation: int = 1) -> None:
        super().__init__(image.center_crop, _pair(size), interpolation)


class RandomResizedCrop(_Crop):
    """A part whose share of the area is within `scale`, and whose width to height is within `ratio`, resized."""

    def __init__(
        self,
        size: Size,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: int = 1,
    ) -> None:
        super().__init__(image.random_size_crop, _pair(size), scale, ratio, interpolation)


class Rotate(_Function):
    """`image.imrotate`."""

    def __init__(self, rotation_degrees: Any, zoom_in: bool = False, zoom_out: bool = False) -> None:
        super().__init__(image.imrotate, rotation_degrees, zoom_in, zoom_out)


class RandomRotation(_Function):
    """`image.random_rotate`, with probability `rotate_with_proba`."""

    def __init__(
        self, angle_limits: Sequence[float], zoom_in: bool = False, zoom_out: bool = False, rotate_with_proba: float = 1
    ) -> None:
        if not (angle_limits[0] < angle_limits[1] and 0 <= rotate_with_proba <= 1):
            raise error.ValueError(
                f"RandomRotation: expected rising limits and a probability, got {angle_limits} and {rotate_with_proba}"
            )
        super().__init__(image.random_rotate, angle_limits, zoom_in, zoom_out)
        self._probability = rotate_with_proba

    def forward(self, x: Any) -> Any:
        return super().forward(x) if numpy_random().random() < self._probability else x


class RandomFlipLeftRight(_HybridFunction):
    def __init__(self, p: float = 0.5) -> None:
        super().__init__(ops.random_flip_left_right, p)


class RandomFlipTopBottom(_HybridFunction):
    def __init__(self, p: float = 0.5) -> None:
        super().__init__(ops.random_flip_top_bottom, p)


class RandomBrightness(_HybridFunction):
    """By a factor within `brightness` of 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__(ops.random_brightness, max(1 - brightness, 0), 1 + brightness)


class RandomContrast(_HybridFunction):
    def __init__(self, contrast: float) -> None:
        super().__init__(ops.random_contrast, max(1 - contrast, 0), 1 + contrast)


class RandomSaturation(_HybridFunction):
    def __init__(self, saturation: float) -> None:
        super().__init__(ops.random_saturation, max(1 - saturation, 0), 1 + saturation)


class RandomHue(_HybridFunction):
    """By up to `hue` turns of the colour wheel."""

    def __init__(self, hue: float) -> None:
        super().__init__(ops.random_hue, -hue, hue)


class RandomColorJitter(_HybridFunction):
    """Changes brightness, contrast, saturation and hue, in random order."""

    def __init__(self, brightness: float = 0, contrast: float = 0, saturation: float = 0, hue: float = 0) -> None:
        super().__init__(ops.random_color_jitter, brightness, contrast, saturation, hue)


class RandomLighting(_HybridFunction):
    """AlexNet's noise along the principal components of colour, with deviation `alpha`."""

    def __init__(self, alpha: float) -> None:
        super().__init__(ops.random_lighting, alpha)
