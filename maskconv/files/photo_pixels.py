"""A photo's pixels, for the copies that cannot be byte for byte."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from maskconv.files import png
from maskconv.files.images import decode_header, decode_raster, open_image
from maskconv.files.raster import DAMAGED_IMAGE, Raster, Scale, Storage, require_size, unsupported
from maskconv.frames.frame import Frame
from maskconv.messages import count
from maskconv.model import Size
from maskconv.pixels.runs import bands as bands_of_rows

Pixels = NDArray[Any]  # (H, W) or (H, W, bands)

_SAMPLED = 1 << 22  # values, which are enough to find a photo's range for the eye
_HUGE = 1e30
_PILLOW_SETTINGS: dict[str, dict[str, Any]] = {
    ".png": {"format": "PNG", "compress_level": 1},
    ".jpg": {"format": "JPEG", "quality": 95, "subsampling": 0},
    ".webp": {"format": "WEBP", "lossless": True, "exact": True},
    ".bmp": {"format": "BMP"},
}


def decode(data: bytes, path: str, max_pixels: int) -> Pixels:
    """As stored, with every band and at its full depth. A palette becomes its colors."""
    return of_raster(_raster(data, path, max_pixels))


def of_raster(raster: Raster) -> Pixels:
    pixels = raster.pixels
    if raster.colormap is not None:
        bands = 3 if (raster.colormap[:, 3] == 255).all() else 4
        return raster.colormap[:, :bands].take(pixels, axis=0, mode="clip")
    if raster.bits < 8:
        pixels = pixels.astype(np.uint8) * np.uint8(255 // (2**raster.bits - 1))
    return ~pixels if raster.white_is_zero and pixels.dtype.kind == "u" else pixels


def _raster(data: bytes, path: str, max_pixels: int) -> Raster:
    header = decode_header(io.BytesIO(data), path)
    require_size(header.size, max_pixels, path)
    if header.suffix == ".tif" or (image := open_image(io.BytesIO(data))).mode != "CMYK":
        return decode_raster(data, path, max_pixels, any_bands=True)
    try:
        return Raster(np.asarray(image.convert("RGB")))
    except OSError as error:
        raise DAMAGED_IMAGE.error(path, f"cannot be decoded: {error}", "Copy it again.") from None


def is_rgb(data: bytes, suffix: str) -> bool:
    """Whether the header promises three channels of 8 bits. It is not for a TIFF."""
    if suffix == ".png":
        file = png.parse(data)
        return (file.color_type, file.bits) == (png.RGB, 8)
    return open_image(io.BytesIO(data)).getbands() == ("R", "G", "B")


def is_transparency(band: Pixels) -> bool:
    """Most of what transparency shows, it shows in full. A measured band has few such pixels."""
    return bool(2 * np.count_nonzero(band == band.max()) >= np.count_nonzero(band))


def is_missing(pixels: Pixels, no_data: float | None) -> NDArray[np.bool_]:
    """Maps also mark missing data with NaN, or with a number near the end of the range."""
    missing = np.zeros(pixels.shape, bool)
    if pixels.dtype.kind == "f":
        missing = ~(np.abs(pixels, dtype=np.promote_types(pixels.dtype, np.float32)) < _HUGE)
    if no_data is not None:
        with np.errstate(over="ignore"):
            missing |= pixels == no_data
    return missing


def to_8_bits(pixels: Pixels, scale: Scale, no_data: float | None) -> Pixels:
    """Missing data becomes black."""
    factor = 255 / (scale.high - scale.low)
    result = np.empty(pixels.shape, np.uint8)
    for top, rows in bands_of_rows(pixels):
        values = np.where(is_missing(rows, no_data), scale.low, rows.astype(np.float64))
        result[top : top + len(rows)] = ((values - scale.low) * factor).round().clip(0, 255)
    return result


def turned(pixels: Pixels, orientation: int) -> Pixels:
    """As a viewer shows a photo with this EXIF orientation."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels


def resized(pixels: Pixels, size: Size, no_data: float | None = None) -> Pixels:
    """Smoothly. Each band goes by itself, since Pillow has no mode for most stacks of them."""
    if pixels.shape[:2] == size[::-1]:
        return pixels
    if pixels.ndim == 3:
        return np.dstack([resized(band, size, no_data) for band in np.moveaxis(pixels, 2, 0)])
    missing = is_missing(pixels, no_data)
    if not missing.any():
        return _interpolated(pixels, size)
    # A mark for missing data is no value to blend. Near one, the nearest pixel is taken.
    rows = (np.arange(size[1]) * 2 + 1) * pixels.shape[0] // (2 * size[1])
    columns = (np.arange(size[0]) * 2 + 1) * pixels.shape[1] // (2 * size[0])
    is_near = np.isnan(_interpolated(np.where(missing, np.float32("nan"), np.float32(0)), size))
    smooth = _interpolated(np.where(missing, pixels.dtype.type(0), pixels), size)
    return np.where(is_near, pixels[np.ix_(rows, columns)], smooth)


def _interpolated(band: Pixels, size: Size) -> Pixels:
    plane = np.ascontiguousarray(band, np.uint8 if band.dtype == np.uint8 else np.float32)
    result = np.asarray(Image.fromarray(plane).resize(size, Image.Resampling.BICUBIC))
    if result.dtype.kind == "f" and band.dtype.kind != "f":
        limits = np.iinfo(band.dtype)
        result = result.astype(np.float64).round().clip(limits.min, limits.max)
    return result.astype(band.dtype, copy=False)


def as_rgb(pixels: Pixels) -> Pixels:
    """Gray is repeated. Two bands become red and green, and of more, the first three are taken."""
    bands = np.atleast_3d(pixels)
    if bands.shape[2] == 1:
        return bands.repeat(3, axis=2)
    if bands.shape[2] == 2:
        return np.dstack([bands, np.zeros_like(bands[..., 0])])
    return bands[..., :3]


def for_display(pixels: Pixels, storage: Storage) -> Pixels:
    """As 8-bit RGB. A deep photo is stretched by itself, which suits only a person's eye."""
    if storage.may_have_alpha:
        pixels = pixels[..., :-1]
    pixels = np.atleast_3d(pixels)[..., :3]
    if pixels.dtype != np.uint8:
        some = pixels[:: 1 + pixels.size // _SAMPLED]
        values = some[~is_missing(some, storage.no_data)].astype(np.float64)
        low, high = np.percentile(values, [0.5, 99.5]) if values.size else (0, 0)
        pixels = to_8_bits(pixels, Scale.spanning(low, high), storage.no_data)
    return as_rgb(pixels)


def encode(
    pixels: Pixels,
    suffix: str,
    storage: Storage,
    path: str,
    frame: Frame | None = None,
    shown: NDArray[np.bool_] | None = None,
) -> bytes:
    """Only JPEG loses anything. `storage` says what the bands mean. The last two are a TIFF's."""
    bands = np.atleast_3d(pixels).shape[2]
    if not storage._replace(bands=bands, dtype=pixels.dtype.name).fits_in(suffix):
        what = f"{count(bands, 'band')} of {pixels.dtype} values"
        hint = "Export the photo with 8-bit gray or RGB pixels, scaled as you want to train on it."
        raise unsupported(path, f"holds {what}, which a copy as {suffix} cannot hold", hint)
    if bands == 1:
        pixels = pixels.reshape(pixels.shape[:2])
    if suffix == ".tif":
        from maskconv.files import tiff_writing

        return tiff_writing.encode(pixels, storage, frame, shown)
    if suffix == ".png" and bands in (1, 3):
        return png.encode(pixels)
    file = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(pixels)).save(file, **_PILLOW_SETTINGS[suffix])
    return file.getvalue()
