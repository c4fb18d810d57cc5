"""A photo's pixels, for the copies that cannot be byte for byte."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from maskconv.files import png
from maskconv.files.images import decode_header, decode_raster, open_image
from maskconv.files.raster import DAMAGED_IMAGE, Raster, require_size, unsupported
from maskconv.model import Size

Pixels = NDArray[Any]  # (H, W) or (H, W, bands)

_PILLOW_SETTINGS: dict[str, dict[str, Any]] = {
    ".png": {"format": "PNG", "compress_level": 1},
    ".jpg": {"format": "JPEG", "quality": 95, "subsampling": 0},
    ".webp": {"format": "WEBP", "lossless": True, "exact": True},
    ".bmp": {"format": "BMP"},
}


def decode(data: bytes, path: str, max_pixels: int) -> Pixels:
    """As stored, with every band and at its full depth. A palette becomes its colors."""
    raster = _raster(data, path, max_pixels)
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
    """Whether the header promises three channels of 8 bits."""
    if suffix == ".png":
        file = png.parse(data)
        return (file.color_type, file.bits) == (png.RGB, 8)
    return suffix != ".tif" and open_image(io.BytesIO(data)).getbands() == ("R", "G", "B")


def turned(pixels: Pixels, orientation: int) -> Pixels:
    """As a viewer shows a photo with this EXIF orientation."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels


def resized(pixels: Pixels, size: Size) -> Pixels:
    """Smoothly. Each band goes by itself, since Pillow has no mode for most stacks of them."""
    if pixels.shape[:2] == size[::-1]:
        return pixels
    if pixels.ndim == 3:
        return np.dstack([resized(pixels[..., band], size) for band in range(pixels.shape[2])])
    plane = np.ascontiguousarray(pixels, np.uint8 if pixels.dtype == np.uint8 else np.float32)
    result = np.asarray(Image.fromarray(plane).resize(size, Image.Resampling.BICUBIC))
    if result.dtype.kind == "f" and pixels.dtype.kind != "f":
        limits = np.iinfo(pixels.dtype)
        result = result.round().clip(limits.min, limits.max)
    return result.astype(pixels.dtype, copy=False)


def as_rgb(pixels: Pixels, path: str) -> Pixels:
    """Without transparency, as the trainers' own loaders read it."""
    _require_ordinary(pixels, (np.uint8,), "RGB", path)
    bands = np.atleast_3d(pixels)
    return bands[..., :3] if bands.shape[2] >= 3 else bands[..., :1].repeat(3, axis=2)


def encode(pixels: Pixels, suffix: str, path: str) -> bytes:
    """Only JPEG loses anything."""
    file = io.BytesIO()
    bands = np.atleast_3d(pixels).shape[2]
    if suffix == ".tif":
        import tifffile

        kind = "rgb" if bands >= 3 else "minisblack"
        layout = "contig" if bands > 1 else None
        tifffile.imwrite(file, pixels, photometric=kind, planarconfig=layout, compression="zlib")
        return file.getvalue()
    if suffix == ".png" and bands in (1, 3):
        _require_ordinary(pixels, (np.uint8, np.uint16), suffix, path)
        return png.encode(pixels)
    _require_ordinary(pixels, (np.uint8,), suffix, path)
    if suffix != ".png" and bands in (2, 4):
        pixels = as_rgb(pixels, path)
    Image.fromarray(np.ascontiguousarray(pixels)).save(file, **_PILLOW_SETTINGS[suffix])
    return file.getvalue()


def _require_ordinary(pixels: Pixels, dtypes: tuple[type, ...], wanted: str, path: str) -> None:
    bands = np.atleast_3d(pixels).shape[2]
    if bands > 4 or pixels.dtype not in dtypes:
        what = f"{bands} bands" if bands > 4 else f"{pixels.dtype} values"
        hint = "Export the photo with 8-bit gray or RGB pixels, scaled as you want to train on it."
        raise unsupported(path, f"holds {what}, which a copy as {wanted} cannot hold", hint)
