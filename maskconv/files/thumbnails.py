"""A photo as a small gray square, which is all that the search for twins looks at."""

from __future__ import annotations

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from maskconv.files import photo_pixels
from maskconv.files.images import open_image
from maskconv.files.raster import DAMAGED_IMAGE, require_size
from maskconv.pixels.look_alikes import SIDE

_JPEG = b"\xff\xd8\xff"
_LARGEST_SIDE = 1024  # Of a larger photo, only some of the rows and columns are read.
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # JPEG's, so that a PNG of it looks the same


def thumbnail(data: bytes, path: str, max_pixels: int) -> NDArray[np.uint8]:
    """Its darkest pixel is 0 and its brightest 255, unless it is flat.

    It is not turned by its EXIF tag, since the search tries every turn.
    """
    if data.startswith(_JPEG):
        gray = _small_jpeg(data, path, max_pixels)
    else:
        gray = _gray(photo_pixels.decode(data, path, max_pixels))
    return _stretched(gray)


def large_thumbnail(path: str, max_pixels: int) -> NDArray[np.uint8]:
    from maskconv.files.photo_windows import PhotoWindows  # Only now, since it imports tifffile.

    photo = PhotoWindows(path, max_pixels)
    width, height = (min(side, _LARGEST_SIDE) for side in photo.header.size)
    return _stretched(_gray(photo.reduced((width, height))))


def _stretched(gray: Image.Image) -> NDArray[np.uint8]:
    small = np.asarray(gray.resize((SIDE, SIDE), Image.Resampling.BILINEAR), np.float64)
    span = np.ptp(small)
    if not span > 1e-5 * np.abs(small).max():  # Less than that is the resize's rounding.
        return np.zeros((SIDE, SIDE), np.uint8)
    stretched: NDArray[np.uint8] = ((small - small.min()) * (255 / span)).round().astype(np.uint8)
    return stretched


def _small_jpeg(data: bytes, path: str, max_pixels: int) -> Image.Image:
    """The decoder can skip the colors and the finest detail, which is most of its work."""
    try:
        image = open_image(io.BytesIO(data))
        require_size(image.size, max_pixels, path)
        image.draft("L", (SIDE, SIDE))
        return image.convert("F")
    except (OSError, SyntaxError) as error:
        raise DAMAGED_IMAGE.error(path, f"cannot be decoded: {error}", "Copy it again.") from None


def _gray(pixels: photo_pixels.Pixels) -> Image.Image:
    rows, columns = (-(-side // _LARGEST_SIDE) for side in pixels.shape[:2])
    bands = np.atleast_3d(pixels)[::rows, ::columns]
    # A second or fourth band is usually transparency.
    weights = _LUMA if bands.shape[2] >= 3 else _LUMA[:1]
    with np.errstate(all="ignore"):
        gray = sum(bands[..., n].astype(np.float32) * weight for n, weight in enumerate(weights))
    # Maps mark missing data with NaN, or with a number near the end of the range.
    return Image.fromarray(np.where(np.abs(gray) < 1e30, gray, np.float32(0)))
