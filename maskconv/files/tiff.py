"""TIFF files as stored. Pillow turns, inverts or byte-swaps some, and cannot open others.

Pillow only unpacks the strips or tiles for which tifffile would need imagecodecs. It is shown them
as the strips of a plain gray image, so it never learns of the number type, the byte order or the
orientation, and cannot act on them.
"""

from __future__ import annotations

import html
import io
import itertools
import logging
import math
import re
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.TiffImagePlugin import TiffImageFile
from tifffile import (
    COMPRESSION,
    EXTRASAMPLE,
    PHOTOMETRIC,
    SAMPLEFORMAT,
    TiffFile,
    TiffPage,
    imwrite,
)

from maskconv.files.raster import SEVERAL_PAGES, Header, Raster, Storage, require_size, unsupported

_PHOTOMETRIC = 262
_ORIENTATION = 274
_GDAL_METADATA = 42112
_NO_DATA = 42113
_BAND_NAME = r'sample="(\d+)" role="description">([^<]*)<'
_GEOREFERENCING = (33922, 34264, 34735)  # tie points, a transformation, a coordinate system
_GRAY = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK)
_COLOR = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
_JPEG = (COMPRESSION.OJPEG, COMPRESSION.JPEG)
_BUILT_IN = (COMPRESSION.NONE, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE)

_BY_PILLOW = (
    COMPRESSION.NONE,
    COMPRESSION.CCITTRLE,
    3,  # the two fax codings, whose names differ between versions of tifffile
    4,
    COMPRESSION.LZW,
    COMPRESSION.ADOBE_DEFLATE,
    COMPRESSION.DEFLATE,
    COMPRESSION.PACKBITS,
    COMPRESSION.LZMA,
    COMPRESSION.ZSTD,
)
_AT_ONCE = 1 << 24  # bytes
_FAX_OPTIONS = 292
_INTEGER_DIFFERENCES = 2
_FLOAT_DIFFERENCES = 3


def header(file: IO[bytes]) -> Header:
    with _complaints(), TiffFile(file) as tiff:
        page = tiff.pages.first
        size = int(page.imagewidth), int(page.imagelength)
        return Header(size, _orientation(page), ".tif", _storage(page))


def _storage(page: TiffPage) -> Storage:
    if page.photometric == PHOTOMETRIC.PALETTE and page.bitspersample <= 8:
        return Storage()
    if page.photometric == PHOTOMETRIC.SEPARATED:  # Inks are no bands to choose from.
        return Storage()
    bands = int(page.samplesperpixel)
    dtype = "uint8" if page.dtype is None or page.bitspersample < 8 else page.dtype.name
    colors = 3 if page.photometric in _COLOR else 1
    may_have_alpha = bands == colors + 1 and _has_alpha(page)
    return Storage(bands, dtype, may_have_alpha, _no_data(page), _band_names(page, bands))


def _band_names(page: TiffPage, bands: int) -> tuple[str, ...]:
    """As GDAL stores them."""
    names = dict(re.findall(_BAND_NAME, str(page.tags.valueof(_GDAL_METADATA, ""))))
    if names.keys() != set(map(str, range(bands))):
        return ()
    return tuple(html.unescape(names[str(band)]) for band in range(bands))


def encode(pixels: NDArray[Any], storage: Storage) -> bytes:
    """`storage` says what the bands mean."""
    bands = np.atleast_3d(pixels).shape[2]
    colors = 3 if bands >= 3 else 1
    extra = EXTRASAMPLE.UNASSALPHA if storage.may_have_alpha else EXTRASAMPLE.UNSPECIFIED
    tags = []
    if storage.no_data is not None:
        tags.append((_NO_DATA, "s", 0, f"{storage.no_data:.17g}", True))
    if storage.band_names:
        items = "".join(
            f'<Item name="DESCRIPTION" sample="{band}" role="description">{name}</Item>'
            for band, name in enumerate(map(html.escape, storage.band_names))
        )
        text = f"<GDALMetadata>{items}</GDALMetadata>".encode("ascii", "xmlcharrefreplace")
        tags.append((_GDAL_METADATA, "s", 0, text.decode(), True))
    file = io.BytesIO()
    imwrite(
        file,
        pixels,
        photometric="rgb" if colors == 3 else "minisblack",
        planarconfig="contig" if bands > 1 else None,
        extrasamples=[extra] * (bands - colors) or None,
        compression="zlib",
        extratags=tags,
    )
    return file.getvalue()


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
        if not all(_pixels(other, data, path, max_pixels).all() for other in full if other.is_mask):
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


def _pixels(page: TiffPage, data: bytes, path: str, max_pixels: int) -> NDArray[Any]:
    require_size((page.imagewidth, page.imagelength), max_pixels, path)
    if page.tilewidth * page.tilelength > max(max_pixels, 1 << 26):
        raise ValueError("its tiles are far larger than the image")
    _require_all_segments(page, len(data))
    if page.compression in _JPEG or page.photometric == PHOTOMETRIC.YCBCR:
        return _converted(page)
    # What tifffile reads without the large package imagecodecs.
    whole_bytes = page.bitspersample in (8, 16, 32, 64)
    # It would add up the differences of floats as floats, where libtiff adds up their bits.
    predictors = (1,) if page.sampleformat == SAMPLEFORMAT.IEEEFP else (1, 2)
    if page.compression in _BUILT_IN and page.predictor in predictors and whole_bytes:
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    elif page.compression in _BY_PILLOW and page.predictor in (1, 2, 3):
        planes = _decode_segments(page, data)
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
    return np.array(_load_in_pillow(file.read()))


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


def _decode_segments(page: TiffPage, data: bytes) -> NDArray[Any]:
    """(planes, height, width, samples)."""
    planes, _, height, width, samples = page.shaped
    rows = page.tilelength or min(page.rowsperstrip, height)
    columns = page.tilewidth or width
    stride = (columns * samples * page.bitspersample + 7) // 8
    dtype = np.dtype(np.uint8 if page.bitspersample == 1 else page.dtype)
    pixels = np.full((planes, height, width, samples), page.nodata, dtype)
    places = list(itertools.product(range(0, height, rows), range(0, width, columns)))
    segments = zip(page.dataoffsets, page.databytecounts, strict=True)
    step = max(1, _AT_ONCE // (rows * stride))
    for plane in pixels:
        stored = [
            (top, left, data[offset : offset + length])
            for (top, left), (offset, length) in zip(places, segments, strict=False)
            if length  # GDAL leaves out segments that hold no data.
        ]
        for start in range(0, len(stored), step):
            batch = stored[start : start + step]
            last_rows = min(rows, height - batch[-1][0]) if not page.is_tiled else rows
            size = stride, rows * (len(batch) - 1) + last_rows
            unpacked = _unpack(page, [packed for _, _, packed in batch], size, rows)
            values = _numbers(page, unpacked, columns, samples, dtype)
            for number, (top, left, _) in enumerate(batch):
                part = plane[top : top + rows, left : left + columns]
                part[:] = values[number * rows :][: len(part), : part.shape[1]]
    return pixels


def _load_in_pillow(data: bytes) -> Image.Image:
    """Without Pillow's size limit, which has no public switch but one for the whole process."""
    image = TiffImageFile(io.BytesIO(data))
    # The limit is applied only when the reader has to set the memory aside itself.
    image.im = Image.new(image.mode, image.size).im
    image.load()
    return image


def _unpack(
    page: TiffPage, strips: list[bytes], size: tuple[int, int], rows: int
) -> NDArray[np.uint8]:
    """The bytes of each row. `size` is their number in a row, and the number of rows."""
    stride, height = size
    lengths = [len(strip) for strip in strips]
    if page.compression == COMPRESSION.NONE:  # Pillow would read on into the next strip.
        needed = [min(rows, height - top) * stride for top in range(0, height, rows)]
        if any(length < least for length, least in zip(lengths, needed, strict=True)):
            raise ValueError("it holds fewer rows than its header says")
    one_bit = page.bitspersample == 1  # The fax codings count pixels, not bytes.
    tags = {
        256: [(page.tilewidth or page.imagewidth) if one_bit else stride],
        257: [height],
        258: [1 if one_bit else 8],
        259: [page.compression],
        262: [1],
        266: [page.fillorder],
        273: list(itertools.accumulate(lengths[:-1], initial=8)),
        278: [rows],
        279: lengths,
        _FAX_OPTIONS: [page.tags.valueof(_FAX_OPTIONS, 0)],
    }
    image = _load_in_pillow(_file_of(b"".join(strips), tags))
    return np.frombuffer(image.tobytes(), np.uint8).reshape(height, stride)


def _file_of(body: bytes, tags: dict[int, list[int]]) -> bytes:
    """A TIFF with `body` at byte 8, then the tags' lists, then the tags."""
    lists = b""
    entries = b""
    for code, values in tags.items():
        value = values[0] if len(values) == 1 else 8 + len(body) + len(lists)
        entries += struct.pack("<HHII", code, 4, len(values), value)
        lists += struct.pack(f"<{len(values)}I", *values)
    head = b"II*\0" + struct.pack("<I", 8 + len(body) + len(lists))
    return b"".join([head, body, lists, struct.pack("<H", len(tags)), entries, bytes(4)])


def _numbers(
    page: TiffPage, rows: NDArray[np.uint8], columns: int, samples: int, dtype: np.dtype[Any]
) -> NDArray[Any]:
    """(rows, columns, samples) from each row's bytes."""
    bits = page.bitspersample
    shape = (len(rows), columns, samples)
    if bits != 8 * dtype.itemsize:
        digits = np.unpackbits(rows, axis=1, count=columns * samples * bits).reshape(*shape, bits)
        values = np.zeros(shape, dtype)
        for place in range(bits):
            values = values << 1 | digits[..., place]
        return values
    if page.predictor == _FLOAT_DIFFERENCES:
        # A row holds the highest byte of every number, then the next byte, and so on. Each byte
        # is stored as its difference from that of the same band, one pixel to the left.
        summed = rows.reshape(len(rows), -1, samples).cumsum(axis=1, dtype=np.uint8)
        summed = summed.reshape(len(rows), dtype.itemsize, -1)
        return summed.transpose(0, 2, 1).copy().view(dtype.newbyteorder(">")).reshape(shape)
    words = rows.view(f"{page.parent.byteorder}u{dtype.itemsize}").reshape(shape)
    native = words.dtype.newbyteorder("=")
    if page.predictor == _INTEGER_DIFFERENCES:
        words = words.cumsum(axis=1, dtype=native)
    return words.astype(native, copy=False).view(dtype)
