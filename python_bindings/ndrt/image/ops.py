"""`nd.image`: functions of images, made of ops, on either device. The random ones draw from ndrt's generator."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import error, nd
from .._core import Context, NDArray
from . import _geometry

__all__ = [
    "adjust_lighting",
    "crop",
    "flip_left_right",
    "flip_top_bottom",
    "normalize",
    "random_brightness",
    "random_color_jitter",
    "random_contrast",
    "random_flip_left_right",
    "random_flip_top_bottom",
    "random_hue",
    "random_lighting",
    "random_saturation",
    "resize",
    "to_tensor",
]

LUMA = (0.299, 0.587, 0.114)
# The principal components of ImageNet's colours, as columns, by which AlexNet varied the lighting.
EIGENVALUES = np.array([55.46, 4.794, 1.148])
EIGENVECTORS = np.array([[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]])
_CPU = Context("cpu")


def _check(data: NDArray, caller: str, ranks: tuple[int, ...] = (3, 4)) -> None:
    if not isinstance(data, NDArray):
        raise error.TypeError(f"{caller}: expected an NDArray, got {type(data).__name__}; use nd.array")
    if data.ndim not in ranks:
        batch = ", or a batch with 4" if 4 in ranks else ""
        raise error.ValueError(f"{caller}: expected an image with 3 axes{batch}, got shape {data.shape}")


def constant(values: Any, like: NDArray) -> NDArray:
    """Floats to compute with `like`."""
    dtype = np.float64 if like._dtype_name == "float64" else np.float32
    return nd.from_numpy(np.array(values, dtype)).as_in_context(like.context)


def to_tensor(data: NDArray) -> NDArray:
    """From (height, width, channels) in [0, 255] to float32 (channels, height, width) in [0, 1]. Also for a batch."""
    _check(data, "to_tensor")
    planes = nd.transpose(data, (2, 0, 1) if data.ndim == 3 else (0, 3, 1, 2))
    return (planes if data._dtype_name in ("uint8", "float32") else planes.astype("float32")) / 255


@functools.lru_cache(64)
def _per_channel(values: tuple[float, ...], is_double: bool) -> NDArray:
    return nd.from_numpy(np.array(values, np.float64 if is_double else np.float32).reshape(-1, 1, 1))


def _channel_operand(given: Any, data: NDArray) -> float | NDArray:
    values, channels = given if isinstance(given, tuple) else tuple(np.ravel(given).tolist()), data.shape[-3]
    # As in MXNet, one channel takes the first of several values. Other counts point to channels that are last.
    if values and (channels == 1 or (channels == 3 and len(values) == 1)):
        return float(values[0])
    if len(values) != channels:
        raise error.ValueError(
            "normalize: expected 1 or 3 channels before the height and width, or a mean and a std for each; "
            f"got shape {data.shape} and {len(values)} values"
        )
    return _per_channel(values, data._dtype_name == "float64").as_in_context(data.context)


def normalize(data: NDArray, mean: float | Sequence[float] = 0.0, std: float | Sequence[float] = 1.0) -> NDArray:
    """(data - mean) / std of (channels, height, width) or a batch, with a number for all channels or one for each."""
    _check(data, "normalize")
    result = (data - _channel_operand(mean, data)) / _channel_operand(std, data)
    return result if "int" in data._dtype_name else result.astype(data._dtype_name, copy=False)


def resize(data: NDArray, size: int | Sequence[int], keep_ratio: bool = False, interp: int = 1) -> NDArray:
    """To a size of (width, height). One number is that of both sides, or with `keep_ratio` of the shorter."""
    _check(data, "resize")
    extents = np.ravel(size).tolist()
    if len(extents) not in (1, 2) or not all(isinstance(extent, int) and extent > 0 for extent in extents):
        raise error.ValueError(f"resize: expected a size of one or two positive integers, got {size!r}")
    width, height = extents[0], extents[-1]
    if keep_ratio and len(extents) == 1:
        shorter = max(min(data.shape[-3:-1]), 1)
        width, height = width * data.shape[-2] // shorter, height * data.shape[-3] // shorter
    if data.ndim == 3:
        return _geometry.imresize(data, width, height, interp)
    if _geometry.needs_op(data):
        return _geometry.resize_by_op(data, width, height, interp)
    if len(data) == 0:
        return nd.empty((0, height, width, data.shape[3]), data.context, data._dtype_name)
    return nd.stack(*(_geometry.imresize(image, width, height, interp) for image in data))


def crop(data: NDArray, x: int, y: int, width: int, height: int) -> NDArray:
    """A copy of a part of (height, width, channels), or of each image of a batch."""
    _check(data, "crop")
    if not (0 <= x < x + width <= data.shape[-2] and 0 <= y < y + height <= data.shape[-3]):
        raise error.ValueError(f"crop: {width}x{height} at ({x}, {y}) does not lie in an image of shape {data.shape}")
    return data[..., y : y + height, x : x + width, :].copy()


def flip_left_right(data: NDArray) -> NDArray:
    _check(data, "flip_left_right", (3,))
    return nd.flip(data, 1).copy()


def flip_top_bottom(data: NDArray) -> NDArray:
    _check(data, "flip_top_bottom", (3,))
    return nd.flip(data, 0).copy()


def _uniform(low: float, high: float) -> float:
    return low + (high - low) * float(nd.random_uniform(0, 1, (), _CPU, "float64").item())


def random_flip_left_right(data: NDArray, p: float = 0.5) -> NDArray:
    _check(data, "random_flip_left_right", (3,))
    return flip_left_right(data) if _uniform(0, 1) < p else data.copy()


def random_flip_top_bottom(data: NDArray, p: float = 0.5) -> NDArray:
    _check(data, "random_flip_top_bottom", (3,))
    return flip_top_bottom(data) if _uniform(0, 1) < p else data.copy()


def _recolour(data: NDArray, caller: str, change: Callable[[NDArray, Any], NDArray], amount: Any) -> NDArray:
    """Computes in floats. Back in uint8, values are clipped and then truncated, as in MXNet."""
    _check(data, caller, (3,))
    if data.shape[2] not in (1, 3):
        raise error.ValueError(f"{caller}: expected 1 or 3 channels, which are last, got shape {data.shape}")
    if data.shape[2] == 1 and change not in (_brighten, _contrast):
        return data.copy()
    dtype = data._dtype_name
    result = change(data if dtype == "float64" else data.astype("float32", copy=False), amount)
    return (nd.clip(result, 0, 255) if dtype == "uint8" else result).astype(dtype, copy=False)


def luma(image: NDArray) -> NDArray:
    """The brightness, as one channel."""
    return image if image.shape[2] == 1 else nd.dot(image, constant(LUMA, image).reshape(3, 1))


def _brighten(image: NDArray, factor: float) -> NDArray:
    return image * factor


def _contrast(image: NDArray, factor: float) -> NDArray:
    return image * factor + luma(image).mean() * (1 - factor)


def _saturate(image: NDArray, factor: float) -> NDArray:
    return image * factor + luma(image) * (1 - factor)


def _turn_hue(image: NDArray, turns: float) -> NDArray:
    """A pixel keeps its largest and its least value. The hue counts sixths of a turn."""
    red, green, blue = image.transpose(2, 0, 1).contiguous()
    most = nd.maximum(nd.maximum(red, green), blue)
    spread = most - nd.minimum(nd.minimum(red, green), blue)
    others = nd.where(most == green, blue - red + 2 * spread, red - green + 4 * spread)
    hue = nd.where(most == red, green - blue, others) / nd.where(spread > 0, spread, nd.ones_like(spread))
    place = hue + constant([[[start + 6 * turns]] for start in (5, 3, 1)], image)
    place = place - 6 * nd.floor(place / 6)
    return (most - spread * nd.clip(nd.minimum(place, 4 - place), 0, 1)).transpose(1, 2, 0).contiguous()


def _light(image: NDArray, alpha: Sequence[float]) -> NDArray:
    return image + constant(EIGENVECTORS @ (EIGENVALUES * alpha), image)


def random_brightness(data: NDArray, min_factor: float, max_factor: float) -> NDArray:
    return _recolour(data, "random_brightness", _brighten, _uniform(min_factor, max_factor))


def random_contrast(data: NDArray, min_factor: float, max_factor: float) -> NDArray:
    return _recolour(data, "random_contrast", _contrast, _uniform(min_factor, max_factor))


def random_saturation(data: NDArray, min_factor: float, max_factor: float) -> NDArray:
    return _recolour(data, "random_saturation", _saturate, _uniform(min_factor, max_factor))


def random_hue(data: NDArray, min_factor: float, max_factor: float) -> NDArray:
    """The factors are whole turns of the colour wheel."""
    return _recolour(data, "random_hue", _turn_hue, _uniform(min_factor, max_factor))


def random_color_jitter(data: NDArray, brightness: float, contrast: float, saturation: float, hue: float) -> NDArray:
    """Changes each by up to that much, in random order."""
    changes = [(_brighten, 1, brightness), (_contrast, 1, contrast), (_saturate, 1, saturation), (_turn_hue, 0, hue)]
    result = data
    for change, neutral, most in sorted(changes, key=lambda _: _uniform(0, 1)):
        if most > 0:
            result = _recolour(result, "random_color_jitter", change, neutral + _uniform(-most, most))
    return data.copy() if result is data else result


def adjust_lighting(data: NDArray, alpha: Sequence[float]) -> NDArray:
    """Adds that much of each of the three principal components of natural colours."""
    return _recolour(data, "adjust_lighting", _light, alpha)


def random_lighting(data: NDArray, alpha_std: float = 0.05) -> NDArray:
    return _recolour(data, "random_lighting", _light, alpha_std * nd.random.normal(shape=3, ctx=_CPU).asnumpy())
