"""TIFF files as stored. Pillow turns, inverts or byte-swaps some, and cannot open others."""

from __future__ import annotations

import html
import io
import logging
import operator
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from tifffile import (
    COMPRESSION,
    EXTRASAMPLE,
    PHOTOMETRIC,
    TiffFile,
    TiffPage,
)

from maskconv.files import geo_tags, tiff_segments
from maskconv.files.raster import (
    SEVERAL_PAGES,
    Header,
    Raster,
    Storage,
    Window,
    fits_in_windows,
    require_size,
    unsupported,
)
from maskconv.files.tiff_segments import Segments

_PHOTOMETRIC = 262
_ORIENTATION = 274
_BAND_NAME = r'sample="(\d+)" role="description">([^<]*)<'
_GRAY = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK)
_COLOR = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
_JPEG = (COMPRESSION.OJPEG, COMPRESSION.JPEG)


def header(file: IO[bytes]) -> Header:
    with logged_errors(), TiffFile(file) as tiff:
        page = tiff.pages.first
        size = int(page.imagewidth), int(page.imagelength)
        frame = geo_tags.frame_of(page)
        storage = _storage(page)
        if frame and any(_is_mask_of(other.aspage(), page) for other in tiff.pages):
            storage = storage._replace(has_mask_band=True)
        ends = map(operator.add, page.dataoffsets, page.databytecounts)
        is_cut_short = max(ends, default=0) > tiff.filehandle.size
        return Header(size, _orientation(page), ".tif", storage, frame, is_cut_short)


def _is_mask_of(other: TiffPage, page: TiffPage) -> bool:
    return bool(other.is_mask) and other.shaped[2:4] == page.shaped[2:4]


def _storage(page: TiffPage) -> Storage:
    if page.photometric == PHOTOMETRIC.PALETTE and page.bitspersample <= 8:
        return Storage()
    if page.photometric == PHOTOMETRIC.SEPARATED:  # Inks are no bands to choose from.
        return Storage()
    bands = int(page.samplesperpixel)
    dtype = "uint8" if page.dtype is None or page.bitspersample < 8 else page.dtype.name
    colors = 3 if page.photometric in _COLOR else 1
    # GDAL stores colors of 16 bits as one gray band and further ones.
    ends_in_alpha = bands == 4 and any(page.extrasamples[-1:])
    may_have_alpha = ends_in_alpha or (bands == colors + 1 and _has_alpha(page))
    return Storage(bands, dtype, may_have_alpha, _no_data(page), _band_names(page, bands))


def _band_names(page: TiffPage, bands: int) -> tuple[str, ...]:
    """As GDAL stores them."""
    names = dict(re.findall(_BAND_NAME, str(page.tags.valueof(geo_tags.GDAL_METADATA, ""))))
    if names.keys() != set(map(str, range(bands))):
        return ()
    return tuple(html.unescape(names[str(band)]) for band in range(bands))


def no_data(file: IO[bytes]) -> float | None:
    with logged_errors(), TiffFile(file) as tiff:
        return _no_data(tiff.pages.first)


def decode(data: bytes, path: str, max_pixels: int, *, any_bands: bool = False) -> Raster:
    file = io.BytesIO(data)
    with logged_errors() as complaints, TiffFile(file) as tiff:
        page, masks = _image_and_masks(tiff, complaints, path)
        meaning = _meaning(page, path, any_bands=any_bands)
        if not any_bands:
            _require_nothing_hidden((_pixels(mask, file, path, max_pixels) for mask in masks), path)
        return _with_pixels(meaning, _pixels(page, file, path, max_pixels), page, path)


def each_page(path: str) -> Iterator[NDArray[Any]]:
    """Of a stack, whose size the caller has held against the limit."""
    with open(path, "rb") as file, logged_errors(), TiffFile(file) as tiff:
        first = tiff.pages.first
        for page in (page.aspage() for page in tiff.pages):
            if not page.is_reduced:
                yield _pixels(page, file, path, first.imagewidth * first.imagelength)


class Parts:
    """A TIFF that is read in windows. Between two calls, no file is open."""

    def __init__(self, path: str, max_pixels: int, *, any_bands: bool) -> None:
        self.path = path
        with open(path, "rb") as file, logged_errors() as complaints, TiffFile(file) as tiff:
            page, masks = _image_and_masks(tiff, complaints, path)
            self._meaning = _meaning(page, path, any_bands=any_bands)
            # Other kinds can only be decoded all at once.
            self.is_readable = all(map(tiff_segments.can_read, (page, *masks)))
            for each in (page, *masks):
                size = each.imagewidth, each.imagelength
                rows = tiff_segments.rows_at_once(each)
                if not (self.is_readable and fits_in_windows(size, rows, max_pixels)):
                    require_size(size, max_pixels, path)
                _require_whole(each, path, max_pixels)
            self._image = Segments(page)
            self._masks = [Segments(mask) for mask in masks if _is_mask_of(mask, page)]
        self.size = self._image.width, self._image.height

    def around(self, window: Window) -> Window:
        """With all that has to be decoded for it anyway."""
        return self._image.around(window)

    def raster(self, window: Window) -> Raster:
        pixels = self._read(self._image, window)
        return _with_pixels(self._meaning, pixels, self._image.page, self.path)

    def shown(self, window: Window) -> NDArray[np.bool_]:
        """By its transparency mask, which it must have."""
        return np.asarray(np.atleast_3d(self._read(self._masks[0], window)).any(axis=2))

    def label(self, window: Window) -> Raster:
        _require_nothing_hidden((self._read(mask, window) for mask in self._masks), self.path)
        return self.raster(window)

    def _read(self, segments: Segments, window: Window) -> NDArray[Any]:
        block = segments.around(window)
        with open(self.path, "rb") as file:
            return window.of(segments.read(file, block), block)


def _image_and_masks(
    tiff: TiffFile, complaints: Sequence[object], path: str
) -> tuple[TiffPage, list[TiffPage]]:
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
    return page, [other for other in full if other.is_mask]


def _meaning(page: TiffPage, path: str, *, any_bands: bool) -> Raster | None:
    """A raster that still lacks its pixels, or None for the plain bands of a photo."""
    if any_bands and page.samplesperpixel > 1 and page.photometric in (*_GRAY, *_COLOR):
        return None
    _require_one_reading(page, path)
    return Raster(
        np.empty((0, 0)),
        page.bitspersample,
        _colormap(page),
        lossy="JPEG" if page.compression in _JPEG else "",
        orientation=_orientation(page),
        white_is_zero=page.photometric == PHOTOMETRIC.MINISWHITE,
        no_data=_no_data(page),
        has_control_points=geo_tags.has_control_points(page),
        frame=geo_tags.frame_of(page),
    )


def _with_pixels(meaning: Raster | None, pixels: NDArray[Any], page: TiffPage, path: str) -> Raster:
    if meaning is None:
        return Raster(pixels, page.bitspersample)
    return meaning._replace(pixels=_without_spare_band(pixels, page, path))


def _require_nothing_hidden(masks: Iterable[NDArray[Any]], path: str) -> None:
    if not all(mask.all() for mask in masks):
        hint = "Give the hidden pixels a no-data value in place of that mask, and export again."
        raise unsupported(path, "has a separate transparency mask that hides pixels", hint)


@contextmanager
def logged_errors() -> Iterator[list[logging.LogRecord]]:
    """The errors that tifffile logs for this thread. Nothing that it logs here is printed."""
    errors: list[logging.LogRecord] = []
    logger = logging.getLogger("tifffile")
    thread = threading.get_ident()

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
    bands = page.samplesperpixel
    bits = page.bitspersample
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


def _pixels(page: TiffPage, file: IO[bytes], path: str, max_pixels: int) -> NDArray[Any]:
    require_size((page.imagewidth, page.imagelength), max_pixels, path)
    _require_whole(page, path, max_pixels)
    if tiff_segments.can_read(page):
        return Segments(page).read(file, Window(0, 0, page.imagewidth, page.imagelength))
    return _converted(page)


def _require_whole(page: TiffPage, path: str, max_pixels: int) -> None:
    if page.tilewidth * page.tilelength > max(max_pixels, 1 << 26):
        raise ValueError("its tiles are far larger than the image")
    tiff_segments.require_all(page, page.parent.filehandle.size)
    is_converted = page.compression in _JPEG or page.photometric == PHOTOMETRIC.YCBCR
    if not (is_converted or tiff_segments.can_read(page)):
        hint = "Export it again with LZW or Deflate compression, or as a PNG."
        raise unsupported(path, f"is a TIFF with {_name(page.compression)} compression", hint)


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
        return float(page.tags.valueof(geo_tags.NO_DATA))
    except (TypeError, ValueError):
        return None


def _name(code: int) -> str:
    return getattr(code, "name", f"unknown ({code})")
