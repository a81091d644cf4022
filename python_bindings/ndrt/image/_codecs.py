"""Image files, through Pillow, with the pixels that MXNet gets from OpenCV."""

import functools
import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray as NumpyArray

from .. import _core, error
from .._core import Context, NDArray
from .._text_files import PathLike

# Not all that Pillow knows: for some, it runs other programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
_PNG_START = b"\x89PNG\r\n\x1a\n"
_CPU = Context("cpu")
# Pillow's tobytes holds its result twice. For a whole image, malloc would fetch and return those pages each time.
_STRIP_BYTES = 96 << 10


@functools.cache
def pillow() -> Any:
    try:
        from PIL import Image
    except ImportError as cause:
        raise ImportError("reading and writing images needs Pillow: pip install 'ndrt[image]'") from cause
    Image.preinit()
    return Image


def _is_deep(image: Any) -> bool:
    return bool(image.mode.startswith("I"))


def _converted(image: Any, mode: str) -> Any:
    if _is_deep(image):
        # Pillow would clip to 255.
        image = pillow().fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    elif image.mode == "P":
        image = image.convert("RGBA")
    return image if image.mode == mode else image.convert(mode)


def _without_metadata(encoded: bytes) -> bytes:
    """A PNG less its texts and colour profile, which change no pixel. Pillow refuses large or damaged ones."""
    if not encoded.startswith(_PNG_START):
        return encoded
    kept, start = bytearray(_PNG_START), len(_PNG_START)
    while start < len(encoded):
        # A chunk is a length, a type, its data and a checksum.
        end = start + 12 + int.from_bytes(encoded[start : start + 4], "big")
        if encoded[start + 4 : start + 8] not in (b"tEXt", b"zTXt", b"iTXt", b"iCCP"):
            kept += encoded[start:end]
        start = end
    return bytes(kept)


def _open(encoded: bytes, name: str, grey: bool, upright: bool) -> Any:
    module = pillow()
    try:
        image = module.open(io.BytesIO(encoded), formats=_FORMATS)
        if grey:
            image.draft("L", None)  # A JPEG's own brightness channel.
        image.load()
        if upright:
            from PIL import ImageOps

            image = ImageOps.exif_transpose(image)
    except (OSError, SyntaxError, ValueError, EOFError, module.DecompressionBombError) as cause:
        if (bare := _without_metadata(encoded)) != encoded:
            return _open(bare, name, grey, upright)
        if isinstance(cause, module.UnidentifiedImageError):
            raise error.FormatError(f"cannot decode {name}: it is none of {', '.join(_FORMATS)}") from None
        raise error.FormatError(f"cannot decode {name}: {cause}") from cause
    if image.mode == "F":
        raise error.FormatError(f"cannot decode {name}: its pixels are floats, which have no 8-bit form")
    return image


def _to_array(image: Any, channels: str) -> NDArray:
    width, height = image.size
    shape, rows = (height, width, len(channels)), max(_STRIP_BYTES // (width * len(channels)), 1)
    if height <= rows:
        return _core.from_bytes(image.tobytes("raw", channels), shape, "uint8", _CPU)
    array = _core.empty(shape, _CPU, "uint8")
    pixels = np.asarray(array)
    for top in range(0, height, rows):
        strip = image.crop((0, top, width, min(top + rows, height))).tobytes("raw", channels)
        pixels[top : top + rows] = np.frombuffer(strip, np.uint8).reshape(-1, *shape[1:])
    return array


def decode(encoded: bytes, name: str, flag: int = 1, to_rgb: bool = True, upright: bool = False) -> NDArray:
    """`name` is for errors."""
    if flag not in (0, 1):
        raise error.ValueError(f"expected the flag 1 for colour or 0 for grey, got {flag!r}")
    image = _converted(_open(encoded, name, flag == 0, upright), "RGB" if flag else "L")
    return _to_array(image, "BGR" if flag and not to_rgb else image.mode)


def imdecode(
    buf: Any, flag: int = 1, to_rgb: bool = True, out: NDArray | None = None, *, upright: bool = False
) -> NDArray:
    """An image of (height, width, channels) uint8 on the CPU, from the bytes of a file.

    `flag=0` gives one grey channel, and `to_rgb=False` BGR. `upright` turns the image as its EXIF data asks.
    """
    if not isinstance(buf, bytes | bytearray | memoryview | np.ndarray | NDArray):
        raise error.ValueError(f"imdecode: expected bytes or an array of them, got {type(buf).__name__}")
    encoded = buf if isinstance(buf, bytes) else np.asarray(buf).tobytes()
    image = decode(encoded, "the image", flag, to_rgb, upright)
    return image if out is None else image.copyto(out)


def imread(
    filename: PathLike, flag: int = 1, to_rgb: bool = True, out: NDArray | None = None, *, upright: bool = False
) -> NDArray:
    """`imdecode` of a file."""
    try:
        encoded = Path(filename).read_bytes()
    except OSError as cause:
        raise error._make(7, f"cannot read '{filename}': {cause.strerror}", cause.errno or 0) from None
    image = decode(encoded, f"'{filename}'", flag, to_rgb, upright)
    return image if out is None else image.copyto(out)


def _swap_red_and_blue(pixels: NumpyArray[Any]) -> NumpyArray[Any]:
    return pixels if pixels.ndim == 2 else pixels.take([2, 1, 0, 3][: pixels.shape[2]], axis=2)


def decode_bgr(encoded: bytes, iscolor: int) -> NumpyArray[Any]:
    """As OpenCV's own imdecode, which unlike MXNet's follows EXIF, unless it is to change nothing."""
    if iscolor not in (-1, 0, 1):
        raise error.ValueError(f"unpack_img: expected an iscolor of -1, 0 or 1, got {iscolor!r}")
    image = _open(encoded, "the record's image", iscolor == 0, iscolor != -1)
    if iscolor != -1:
        mode = "RGB" if iscolor else "L"
    elif _is_deep(image):
        return np.asarray(image).astype(np.uint16)
    else:
        mode = "L" if image.mode in ("1", "L") else "RGBA" if image.has_transparency_data else "RGB"
    return _swap_red_and_blue(np.array(_converted(image, mode)))


def encode_bgr(pixels: NumpyArray[Any], quality: int, extension: str) -> bytes:
    options: dict[str, dict[str, Any]] = {
        ".jpg": {"format": "JPEG", "quality": quality},
        ".jpeg": {"format": "JPEG", "quality": quality},
        ".png": {"format": "PNG", "compress_level": min(max(quality, 0), 9)},
    }
    if extension.lower() not in options:
        raise error.ValueError(f"pack_img: expected an img_fmt among {', '.join(options)}, got {extension!r}")
    is_png = extension.lower() == ".png"
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[:, :, 0]
    if pixels.size == 0 or not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))):
        raise error.ValueError(f"pack_img: expected an image of 1, 3 or 4 channels, which are last; got {pixels.shape}")
    if pixels.dtype != np.uint8 and not (pixels.dtype == np.uint16 and pixels.ndim == 2 and is_png):
        rounded = np.rint(pixels)
        if not ((rounded >= 0) & (rounded <= 255)).all():
            raise error.ValueError(f"pack_img: expected values from 0 to 255, got {pixels.min()} to {pixels.max()}")
        pixels = rounded.astype(np.uint8)
    image, encoded = pillow().fromarray(_swap_red_and_blue(pixels)), io.BytesIO()
    (image.convert("RGB") if image.mode == "RGBA" and not is_png else image).save(encoded, **options[extension.lower()])
    return encoded.getvalue()
