"""TIFF files as stored. Pillow turns, inverts or byte-swaps some, and cannot open others."""

from __future__ import annotations

import io
import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from maskconv.files import tiff_segments
from maskconv.files.raster import SEVERAL_PAGES, Header, Raster, require_size, unsupported

_PHOTOMETRIC, _ORIENTATION, _NO_DATA = 262, 274, 42113
_GEOREFERENCING = (33922, 34264, 34735)  # tie points, a transformation, a coordinate system
_GRAY = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK)
_COLOR = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
_JPEG = (COMPRESSION.OJPEG, COMPRESSION.JPEG)
_BUILT_IN = (COMPRESSION.NONE, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE)


def header(file: IO[bytes]) -> Header:
    with _complaints(), TiffFile(file) as tiff:
        page = tiff.pages.first
        return Header((int(page.imagewidth), int(page.imagelength)), _orientation(page), ".tif")


def no_data(file: IO[bytes]) -> float | None:
    with _complaints(), TiffFile(file) as tiff:
        return _no_data(tiff.pages.first)


def decode(data: bytes, path: str, max_pixels: int, *, any_bands: bool = False) -> Raster:
    with _complaints() as complaints, TiffFile(io.BytesIO(data)) as tiff:
        pages = [page.aspage() for page in tiff.pages]
        if complaints:  # tifffile goes on without the tag or the page that it could not read.
            raise ValueError("its list of tags or pages is broken or cut short")
        # A GeoTIFF's smaller overviews are not pages.
        full = [page for page in pages if not page.is_reduced] or pages
        images = [page for page in full if not page.is_mask]
        if not images:
            raise ValueError("it holds no image")
        page = images[0]
        # ImageJ describes only the first page of a large stack.
        if images[1:] or page.imagedepth > 1 or (tiff.imagej_metadata or {}).get("images", 1) > 1:
            raise unsupported(path, *SEVERAL_PAGES)
        if any_bands and page.samplesperpixel > 1 and page.photometric in (*_GRAY, *_COLOR):
            return Raster(_pixels(page, data, path, max_pixels), page.bitspersample)
        _require_one_reading(page, path)
        if not all(_pixels(own, data, path, max_pixels).all() for own in full if own.is_mask):
            hint = "Give the hidden pixels a no-data value in place of that mask, and export again."
            raise unsupported(path, "has a separate transparency mask that hides pixels", hint)
        return Raster(
            _without_spare_band(_pixels(page, data, path, max_pixels), page, path),
            page.bitspersample,
            _colormap(page),
            lossy="JPEG" if page.compression in _JPEG else "",
            orientation=_orientation(page),
            white_is_zero=page.photometric == PHOTOMETRIC.MINISWHITE,
            no_data=_no_data(page),
            georeferenced=any(code in page.tags for code in _GEOREFERENCING),
        )


@contextmanager
def _complaints() -> Iterator[list[logging.LogRecord]]:
    """The errors that tifffile logs for this thread. Nothing that it logs here is printed."""
    errors: list[logging.LogRecord] = []
    logger, thread = logging.getLogger("tifffile"), threading.get_ident()

    def is_for_others(record: logging.LogRecord) -> bool:
        if threading.get_ident() != thread:
            return True
        if record.levelno >= logging.ERROR:
            errors.append(record)
        return False

    logger.addFilter(is_for_others)
    try:
        yield errors
    finally:
        logger.removeFilter(is_for_others)


def _require_one_reading(page: TiffPage, path: str) -> None:
    bands, bits = page.samplesperpixel, page.bitspersample
    if page.photometric not in (*_GRAY, *_COLOR, PHOTOMETRIC.PALETTE):
        mode = "CMYK" if page.photometric == PHOTOMETRIC.SEPARATED else _name(page.photometric)
        raise unsupported(path, f"is in {mode} mode")
    if page.photometric in _COLOR:
        usual = bands in (3, 4)
    else:
        usual = bands == 1 or (bands == 2 and page.photometric in _GRAY and _has_alpha(page))
    if not usual:
        hint = "Export the band that holds the labels as a file of its own."
        raise unsupported(path, f"holds {bands} bands", hint)
    if bands > 1 and (bits != 8 or page.dtype != np.uint8):
        raise unsupported(path, f"has {bits}-bit color channels ({page.dtype})")
    if page.dtype is None or page.dtype.kind not in "buif":
        raise unsupported(path, f"holds {bits}-bit values that are not plain numbers")
    if page.dtype.kind in "if" and bits != 8 * page.dtype.itemsize:
        raise unsupported(path, f"holds signed {bits}-bit values")


def _has_alpha(page: TiffPage) -> bool:
    """OpenCV writes alpha without saying what the band is."""
    return EXTRASAMPLE.UNSPECIFIED not in page.extrasamples


def _without_spare_band(pixels: NDArray[Any], page: TiffPage, path: str) -> NDArray[Any]:
    if pixels.shape[2:] != (4,) or _has_alpha(page):
        return pixels
    if (pixels[..., 3] != pixels[0, 0, 3]).any():
        hint = "Export only the colors, or only the band that holds the labels."
        raise unsupported(path, "holds a fourth band that is not marked as transparency", hint)
    return np.ascontiguousarray(pixels[..., :3])


def _pixels(page: TiffPage, data: bytes, path: str, max_pixels: int) -> NDArray[Any]:
    require_size((page.imagewidth, page.imagelength), max_pixels, path)
    if page.tilewidth * page.tilelength > max(max_pixels, 1 << 26):
        raise ValueError("its tiles are far larger than the image")
    _require_all_segments(page, len(data))
    if page.compression in _JPEG or page.photometric == PHOTOMETRIC.YCBCR:
        return _converted(page)
    # What tifffile reads without the large package imagecodecs.
    whole_bytes = page.bitspersample in (8, 16, 32, 64)
    if page.compression in _BUILT_IN and page.predictor in (1, 2) and whole_bytes:
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    elif page.compression in tiff_segments.COMPRESSIONS and page.predictor in (1, 2, 3):
        planes = tiff_segments.decode(page, data)
    else:
        hint = "Export it again with LZW or Deflate compression, or as a PNG."
        raise unsupported(path, f"is a TIFF with {_name(page.compression)} compression", hint)
    pixels = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
    return np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _require_all_segments(page: TiffPage, file_size: int) -> None:
    """tifffile fills in what is missing. Only offset 0 with length 0 is meant so, by GDAL."""
    if not page.imagewidth or not page.imagelength:
        raise ValueError("it has no pixels")
    if not len(page.dataoffsets) == len(page.databytecounts) >= math.prod(page.chunked):
        raise ValueError("it holds fewer rows than its header says")
    for offset, length in zip(page.dataoffsets, page.databytecounts, strict=True):
        if offset + length > file_size or bool(offset) != bool(length):
            raise ValueError(f"it is cut short at byte {file_size:,}")


def _converted(page: TiffPage) -> NDArray[Any]:
    """Pillow makes RGB of these. The tags that have it turn or invert them are reset in a copy."""
    if _orientation(page) != 1:
        page.tags[_ORIENTATION].overwrite(1)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        page.tags[_PHOTOMETRIC].overwrite(1)
    file = page.parent.filehandle
    file.seek(0)
    return np.array(tiff_segments.load_in_pillow(file.read()))


def _colormap(page: TiffPage) -> NDArray[np.uint8] | None:
    if page.photometric != PHOTOMETRIC.PALETTE or page.dtype not in (np.uint8, np.bool_):
        return None
    if page.colormap is None:
        raise ValueError("its palette is missing")
    colors = page.colormap.T[:256] >> 8
    return np.column_stack([colors, np.full(len(colors), 255)]).astype(np.uint8)


def _orientation(page: TiffPage) -> int:
    orientation = page.tags.valueof(_ORIENTATION)
    return int(orientation) if orientation in range(2, 9) else 1


def _no_data(page: TiffPage) -> float | None:
    try:
        return float(page.tags.valueof(_NO_DATA))
    except (TypeError, ValueError):
        return None


def _name(code: int) -> str:
    return getattr(code, "name", f"unknown ({code})")
