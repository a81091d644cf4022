"""Resizing, cropping and rotating. An image is (height, width, channels), and a size is (width, height)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core, error, nd
from .._batch_random import numpy_random, python_random
from .._core import NDArray

Size = Sequence[int]
Box = tuple[int, int, int, int]
"""Left, top, width and height."""

_NEAREST, _LINEAR, _CUBIC, _AREA, _LANCZOS = range(5)
_BY_SIZE, _AT_RANDOM = 9, 10
_KERNEL_TYPES = ("uint8", "float32", "float64")


def size_of(image: NDArray, caller: str) -> tuple[int, int]:
    if not isinstance(image, NDArray):
        raise error.TypeError(f"{caller}: expected an NDArray, got {type(image).__name__}; use nd.array")
    if image.ndim != 3 or image.size == 0:
        raise error.ValueError(f"{caller}: expected an image of (height, width, channels), got shape {image.shape}")
    return image.shape[1], image.shape[0]


def _method(interp: int, old: Size, new: Size) -> int:
    if interp == _AT_RANDOM:
        return int(python_random().randint(_NEAREST, _LANCZOS))
    if interp == _BY_SIZE:
        grows, shrinks = (new[0] > old[0] and new[1] > old[1]), (new[0] < old[0] and new[1] < old[1])
        return _CUBIC if grows else _AREA if shrinks else _LINEAR
    if interp not in range(_LANCZOS + 1):
        raise error.ValueError(f"imresize: expected an interpolation of 0 to 4, 9 or 10, got {interp!r}")
    return int(interp)


def _rounded_to(values: NDArray, dtype: str) -> NDArray:
    if "int" in dtype:
        values = nd.clip(nd.rint(values), int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
    return values.astype(dtype, copy=False)


def resize_by_op(images: NDArray, width: int, height: int, interp: int) -> NDArray:
    """For a batch that is on a GPU, or is being recorded or traced."""
    if interp != _LINEAR:
        raise error.ValueError(
            f"imresize: on a GPU, and while recording or tracing, the only interpolation is 1, bilinear; got {interp}"
        )
    planes = images.transpose(0, 3, 1, 2)
    planes = planes.astype("float32") if "int" in images._dtype_name else planes
    resized = nd.bilinear_resize(planes, height=height, width=width, align_corners=False)
    return _rounded_to(resized.transpose(0, 2, 3, 1), images._dtype_name)


def needs_op(image: NDArray) -> bool:
    is_recorded = image._is_tracked and _core.is_recording()
    return image.context.device_type == "gpu" or is_recorded or image.is_placeholder or _core.is_tracing()


def imresize(src: NDArray, w: int, h: int, interp: int = 1, out: NDArray | None = None) -> NDArray:
    """`interp` is 0 nearest, 1 bilinear, 2 bicubic, 3 area, 4 Lanczos, 9 chosen by the sizes, or 10 at random."""
    old = size_of(src, "imresize")
    if not all(hasattr(extent, "__index__") and 0 < int(extent) < 2**31 for extent in (w, h)):
        raise error.ValueError(f"imresize: expected a positive whole width and height, got {w!r} and {h!r}")
    w, h, method = int(w), int(h), _method(interp, old, (w, h))
    if needs_op(src):
        resized = resize_by_op(src.expand_dims(0), w, h, method)[0]
    elif src._dtype_name in _KERNEL_TYPES:
        resized = _core.data.resize_image(src, h, w, method)
    else:
        resized = _rounded_to(_core.data.resize_image(src.astype("float64"), h, w, method), src._dtype_name)
    return resized if out is None else resized.copyto(out)


def resize_short(src: NDArray, size: int, interp: int = 2) -> NDArray:
    """Gives the shorter side that size, and keeps the proportions."""
    width, height = size_of(src, "resize_short")
    shorter = min(width, height)
    return imresize(src, size * width // shorter, size * height // shorter, interp)


def scale_down(src_size: Size, size: Size) -> tuple[int, int]:
    """`size`, shrunk in proportion if it does not fit in `src_size`."""
    width: float = size[0]
    height: float = size[1]
    if height > src_size[1]:
        width, height = width * src_size[1] / height, src_size[1]
    if width > src_size[0]:
        width, height = src_size[0], height * src_size[0] / width
    return int(width), int(height)


def fixed_crop(src: NDArray, x0: int, y0: int, w: int, h: int, size: Size | None = None, interp: int = 2) -> NDArray:
    """A copy of a part of an image, resized to `size` if one is given. The part ends at the image's edge."""
    width, height = size_of(src, "fixed_crop")
    if not (0 <= x0 < width and 0 <= y0 < height and w > 0 and h > 0):
        raise error.ValueError(f"fixed_crop: {w}x{h} at ({x0}, {y0}) does not start in an image of {width}x{height}")
    part = src[y0 : y0 + h, x0 : x0 + w]
    # The augmenters work in place, and a view would let them change the dataset.
    return part.copy() if size is None or part.shape[1::-1] == tuple(size) else imresize(part, size[0], size[1], interp)


def _crop(src: NDArray, box: Box, size: Size, interp: int) -> tuple[NDArray, Box]:
    return fixed_crop(src, *box, size, interp), box


def _random_box(within: Size, width: int, height: int) -> Box:
    draw = python_random().randint
    return draw(0, within[0] - width), draw(0, within[1] - height), width, height


def _fitted(whole: Size, size: Size) -> tuple[int, int]:
    width, height = scale_down(whole, size)
    return max(width, 1), max(height, 1)


def center_crop(src: NDArray, size: Size, interp: int = 2) -> tuple[NDArray, Box]:
    """The middle of an image, and where it was. If the image is too small, a smaller part is enlarged."""
    whole = size_of(src, "center_crop")
    width, height = _fitted(whole, size)
    return _crop(src, ((whole[0] - width) // 2, (whole[1] - height) // 2, width, height), size, interp)


def random_crop(src: NDArray, size: Size, interp: int = 2) -> tuple[NDArray, Box]:
    """As `center_crop`, at a random place."""
    whole = size_of(src, "random_crop")
    return _crop(src, _random_box(whole, *_fitted(whole, size)), size, interp)


def random_size_crop(
    src: NDArray, size: Size, area: float | Sequence[float], ratio: Sequence[float], interp: int = 2
) -> tuple[NDArray, Box]:
    """A part with a random share of the area and a random width to height, resized. One number is the least share.

    If ten draws do not fit in the image, it is `center_crop`.
    """
    whole, uniform = size_of(src, "random_size_crop"), python_random().uniform
    least, most = (area, 1.0) if np.isscalar(area) else area  # type: ignore[misc]
    for _ in range(10):
        pixels = uniform(least, most) * (whole[0] * whole[1])
        aspect = math.exp(uniform(math.log(ratio[0]), math.log(ratio[1])))
        width, height = round(math.sqrt(pixels * aspect)), round(math.sqrt(pixels / aspect))
        if 0 < width <= whole[0] and 0 < height <= whole[1]:
            return _crop(src, _random_box(whole, width, height), size, interp)
    return center_crop(src, size, interp)


def copyMakeBorder(
    src: NDArray,
    top: int,
    bot: int,
    left: int,
    right: int,
    type: int = 0,
    value: float = 0,
    values: Sequence[float] = (),
    out: NDArray | None = None,
) -> NDArray:
    """`type` is 0 for `value`, or for each channel's in `values`; 1 repeats the edge, 2 mirrors, 3 wraps round, and 4
    mirrors without the edge itself."""
    width, height = size_of(src, "copyMakeBorder")
    if type not in range(5) or min(top, bot, left, right) < 0:
        raise error.ValueError("copyMakeBorder: expected a type of 0 to 4, and no negative border")
    if type == 0:
        channels = src.shape[2]
        result = nd.empty((top + height + bot, left + width + right, channels), src.context, src._dtype_name)
        result[:] = [*values, *[0] * channels][:channels] if len(values) > 0 else value
        result[top : top + height, left : left + width] = src
    else:
        mode: Any = ["edge", "symmetric", "wrap", "reflect"][type - 1]
        rows, columns = np.pad(np.arange(height), (top, bot), mode), np.pad(np.arange(width), (left, right), mode)
        result = src[rows][:, columns]
    return result if out is None else result.copyto(out)


def _sample(images: NDArray, x: Any, y: Any) -> NDArray:
    """Bilinear samples of each image at its own places. Outside, an image is 0."""
    count, channels, height, width = images.shape
    pixels = images.transpose(0, 2, 3, 1).reshape(-1, channels)
    starts = np.arange(count)[:, None, None] * (height * width)
    terms = []
    for row in (np.floor(y), np.floor(y) + 1):
        for column in (np.floor(x), np.floor(x) + 1):
            is_inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
            weights = (1 - abs(y - row)) * (1 - abs(x - column)) * is_inside
            places = (starts + row.clip(0, height - 1) * width + column.clip(0, width - 1)).astype(np.int64)
            terms.append(nd.take(pixels, nd.from_numpy(places)) * nd.array(weights[..., None], images.context))
    return nd.add_n(*terms).transpose(0, 3, 1, 2).contiguous()


def imrotate(src: NDArray, rotation_degrees: Any, zoom_in: bool = False, zoom_out: bool = False) -> NDArray:
    """Turns a float32 image of (channels, height, width) anticlockwise, or a batch by one angle or by one each.

    `zoom_in` leaves no empty corner, and `zoom_out` cuts none off.
    """
    if zoom_in and zoom_out:
        raise error.ValueError("imrotate: expected zoom_in or zoom_out, not both")
    if src._dtype_name != "float32":
        raise error.TypeError(f"imrotate: expected float32, as ToTensor gives, got {src._dtype_name}")
    if src.ndim not in (3, 4):
        raise error.ValueError(f"imrotate: expected an image or a batch with its channels first, got {src.shape}")
    angles = np.radians(np.asarray(rotation_degrees, np.float64))
    if src.ndim == 3 and angles.ndim > 0:
        raise error.TypeError("imrotate: expected a number as the angle of one image")
    images = src if src.ndim == 4 else src.expand_dims(0)
    count, _, height, width = images.shape
    if angles.shape not in ((), (count,)) or not np.isfinite(angles).all():
        raise error.ValueError(f"imrotate: expected a finite angle, or {count} of them, got {rotation_degrees!r:.60}")
    cos, sin = (function(np.broadcast_to(angles, count))[:, None, None] for function in (np.cos, np.sin))
    # How many times as wide or as high the turned image is.
    growth = abs(cos) + abs(sin) * max(width / height, height / width)
    scale = growth if zoom_out else 1 / growth if zoom_in else 1
    middle_x, middle_y = (width - 1) / 2, (height - 1) / 2
    x, y = np.arange(width) - middle_x, np.arange(height)[:, None] - middle_y
    rotated = _sample(images, (x * cos - y * sin) * scale + middle_x, (x * sin + y * cos) * scale + middle_y)
    return rotated if src.ndim == 4 else rotated[0]


def random_rotate(
    src: NDArray, angle_limits: Sequence[float], zoom_in: bool = False, zoom_out: bool = False
) -> NDArray:
    """`imrotate`, with an angle for each image that is drawn between the limits."""
    angles = numpy_random().uniform(*angle_limits, size=len(src) if src.ndim == 4 else None)
    return imrotate(src, angles, zoom_in, zoom_out)
