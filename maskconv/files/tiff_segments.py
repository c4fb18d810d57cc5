"""The pixels in a TIFF's strips or tiles, for all of the image or for a window.

Pillow only unpacks the segments for which tifffile would need imagecodecs. It is shown them as the
strips of a plain gray image, so it never learns of the number type, the byte order or the
orientation, and cannot act on them.
"""

from __future__ import annotations

import io
import itertools
import math
import os
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.TiffImagePlugin import TiffImageFile
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage
from zlib_ng import zlib_ng

from maskconv.files.raster import Window

# Pillow is built without it for Windows. Trying it there can crash the process.
HAS_ZSTANDARD = os.name != "nt"

_DEFLATE = (COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE)
_LOSSLESS = (
    COMPRESSION.NONE,
    COMPRESSION.CCITTRLE,
    3,  # the two fax codings, whose names differ between versions of tifffile
    4,
    COMPRESSION.LZW,
    *_DEFLATE,
    COMPRESSION.PACKBITS,
    COMPRESSION.LZMA,
    COMPRESSION.ZSTD,
)
_AT_ONCE = 1 << 20  # bytes. Larger buffers come fresh from the system, which is slower.
_FAX_OPTIONS = 292
_JPEG_TABLES = 347
_SUBSAMPLING = 530
_INTEGER_DIFFERENCES = 2
_FLOAT_DIFFERENCES = 3
_TOO_FEW_ROWS = "it holds fewer rows than its header says"


def can_read(page: TiffPage) -> bool:
    if page.compression == COMPRESSION.JPEG:
        is_color = page.photometric == PHOTOMETRIC.YCBCR
        return page.bitspersample == 8 and page.shaped[-1] in ((3,) if is_color else (1, 3))
    if page.compression == COMPRESSION.ZSTD and not HAS_ZSTANDARD:
        return False
    is_plain = page.photometric != PHOTOMETRIC.YCBCR
    return is_plain and page.compression in _LOSSLESS and page.predictor in (1, 2, 3)


def require_all(page: TiffPage, file_size: int) -> None:
    """Only offset 0 with length 0 is meant to be missing, by GDAL."""
    if not page.imagewidth or not page.imagelength:
        raise ValueError("it has no pixels")
    if not len(page.dataoffsets) == len(page.databytecounts) >= math.prod(page.chunked):
        raise ValueError(_TOO_FEW_ROWS)
    for offset, length in zip(page.dataoffsets, page.databytecounts, strict=True):
        if offset + length > file_size or bool(offset) != bool(length):
            raise ValueError(f"it is cut short at byte {file_size:,}")


def rows_at_once(page: TiffPage) -> int:
    """The fewest that can be decoded."""
    return 1 if _is_raw_strips(page) else int(page.tilelength or page.rowsperstrip)


def _is_raw_strips(page: TiffPage) -> bool:
    """Any of their rows can be read alone. One such strip often holds the whole image."""
    return page.compression == COMPRESSION.NONE and not page.is_tiled


class Segments:
    """It is made while the page's file is open, and keeps no file open itself."""

    def __init__(self, page: TiffPage) -> None:
        self.page = page
        self.planes, _, self.height, self.width, self.samples = page.shaped
        self.rows = page.tilelength or min(page.rowsperstrip, self.height)
        self.columns = page.tilewidth or self.width
        self.stride = (self.columns * self.samples * page.bitspersample + 7) // 8
        self.dtype = np.dtype(np.uint8 if page.bitspersample == 1 else page.dtype)
        self.fax_options = page.tags.valueof(_FAX_OPTIONS, 0)
        self.subsampling = page.tags.valueof(_SUBSAMPLING)
        self.jpeg_tables = page.jpegtables
        self._is_raw_strips = _is_raw_strips(page)

    def around(self, window: Window) -> Window:
        """With all that has to be decoded for it anyway."""
        left, top, right, bottom = window
        rows = 1 if self._is_raw_strips else self.rows
        return Window(
            left - left % self.columns,
            top - top % rows,
            min(right + -right % self.columns, self.width),
            min(bottom + -bottom % rows, self.height),
        )

    def read(self, file: IO[bytes], window: Window) -> NDArray[Any]:
        """(H, W) or (H, W, bands). The window is one that `around` gave."""
        width, height = window.size
        pixels = np.empty((height, width, self.planes * self.samples), self.dtype)
        for plane in range(self.planes):
            bands = pixels[..., plane * self.samples :][..., : self.samples]
            for top, left, values in self._decoded(file, plane, window):
                part = bands[top - window.top :, left - window.left :]
                part = part[: len(values), : self.columns]
                part[:] = values[: len(part), : part.shape[1]]
        return pixels[..., 0] if pixels.shape[2] == 1 else pixels

    def _decoded(
        self, file: IO[bytes], plane: int, window: Window
    ) -> Iterator[tuple[int, int, NDArray[Any]]]:
        """Each segment's top, left and pixels."""
        step = max(1, _AT_ONCE // (self.rows * self.stride))
        places = self._places(plane, window)
        # Such strips differ in their rows, since the window may begin inside one.
        while batch := list(itertools.islice(places, 1 if self._is_raw_strips else step)):
            stored = []
            for top, left, rows, offset, length in batch:
                if length:
                    file.seek(offset)
                    stored.append((top, left, rows, file.read(length)))
                else:  # GDAL leaves out segments that hold no data.
                    blank = np.full((1, 1, 1), self.page.nodata, self.dtype)
                    yield top, left, np.broadcast_to(blank, (rows, self.columns, self.samples))
            if stored:
                tops, lefts, heights, strips = zip(*stored, strict=True)
                values = self._numbers(self._unpacked(strips, heights))
                parts = np.split(values, np.cumsum(heights)[:-1])
                yield from zip(tops, lefts, parts, strict=True)

    def _places(self, plane: int, window: Window) -> Iterator[tuple[int, int, int, int, int]]:
        """Each segment's top, left and number of rows, and its offset and length in the file."""
        down = -(-self.height // self.rows)
        across = -(-self.width // self.columns)
        for top in range(window.top - window.top % self.rows, window.bottom, self.rows):
            rows = self.rows if self.page.is_tiled else min(self.rows, self.height - top)
            for left in range(window.left, window.right, self.columns):
                number = (plane * down + top // self.rows) * across + left // self.columns
                offset = self.page.dataoffsets[number]
                length = self.page.databytecounts[number]
                if not self._is_raw_strips:
                    yield top, left, rows, offset, length
                    continue
                if 0 < length < rows * self.stride:
                    raise ValueError(_TOO_FEW_ROWS)
                first = max(top, window.top)
                rows = min(top + rows, window.bottom) - first
                offset += (first - top) * self.stride
                yield first, left, rows, offset, length and rows * self.stride

    def _unpacked(self, strips: Sequence[bytes], heights: Sequence[int]) -> NDArray[np.uint8]:
        """The bytes of each row."""
        page = self.page
        if page.fillorder == 1 and page.compression in (COMPRESSION.NONE, *_DEFLATE):
            sizes = (rows * self.stride for rows in heights)
            data = b"".join(map(self._inflated, strips, sizes))
        else:
            data = load_in_pillow(_file_of(b"".join(strips), self._tags(strips, heights))).tobytes()
        return np.frombuffer(data, np.uint8).reshape(sum(heights), self.stride)

    def _inflated(self, strip: bytes, size: int) -> bytes:
        if self.page.compression != COMPRESSION.NONE:
            inflater = zlib_ng.decompressobj()
            strip = inflater.decompress(strip, size + 1)  # With one more, it reaches the checksum.
            if len(strip) <= size and not inflater.eof:
                raise ValueError("its compressed pixels are cut short")
        if len(strip) < size:
            raise ValueError(_TOO_FEW_ROWS)
        return strip[:size]

    def _tags(self, strips: Sequence[bytes], heights: Sequence[int]) -> dict[int, Sequence[int]]:
        page = self.page
        lengths = [len(strip) for strip in strips]
        one_bit = page.bitspersample == 1  # The fax codings count pixels, not bytes.
        tags: dict[int, Sequence[int]] = {
            256: [self.columns * self.samples if one_bit else self.stride],
            257: [sum(heights)],
            258: [1 if one_bit else 8],
            259: [page.compression],
            262: [1],
            266: [page.fillorder],
            273: list(itertools.accumulate(lengths[:-1], initial=8)),
            278: [heights[0]],
            279: lengths,
        }
        if page.compression != COMPRESSION.JPEG:
            return {**tags, _FAX_OPTIONS: [self.fax_options]}
        if self.samples == 3:
            colors = PHOTOMETRIC.YCBCR if page.photometric == PHOTOMETRIC.YCBCR else PHOTOMETRIC.RGB
            tags |= {256: [self.columns], 258: [8] * 3, 262: [colors], 277: [3]}
        optional = {_JPEG_TABLES: self.jpeg_tables, _SUBSAMPLING: self.subsampling}
        return tags | {code: values for code, values in optional.items() if values}

    def _numbers(self, rows: NDArray[np.uint8]) -> NDArray[Any]:
        """(rows, columns, samples) from each row's bytes."""
        page = self.page
        bits = page.bitspersample
        dtype = self.dtype
        shape = len(rows), self.columns, self.samples
        if bits != 8 * dtype.itemsize:
            digits = np.unpackbits(rows, axis=1, count=self.columns * self.samples * bits)
            digits = digits.reshape(*shape, bits)
            values = np.zeros(shape, dtype)
            for place in range(bits):
                values = values << 1 | digits[..., place]
            return values
        if page.predictor == _FLOAT_DIFFERENCES:
            # A row holds the highest byte of every number, then the next byte, and so on. Each byte
            # is stored as its difference from that of the same band, one pixel to the left.
            summed = rows.reshape(len(rows), -1, self.samples).cumsum(axis=1, dtype=np.uint8)
            summed = summed.reshape(len(rows), dtype.itemsize, -1)
            return summed.transpose(0, 2, 1).copy().view(dtype.newbyteorder(">")).reshape(shape)
        words = rows.view(f"{page.parent.byteorder}u{dtype.itemsize}").reshape(shape)
        native = words.dtype.newbyteorder("=")
        if page.predictor == _INTEGER_DIFFERENCES:
            words = words.cumsum(axis=1, dtype=native)
        return words.astype(native, copy=False).view(dtype)


def load_in_pillow(data: bytes) -> Image.Image:
    """Without Pillow's size limit, which has no public switch but one for the whole process."""
    image = TiffImageFile(io.BytesIO(data))
    # The limit is applied only when the reader has to set the memory aside itself.
    image.im = Image.new(image.mode, image.size).im
    image.load()
    return image


def _file_of(body: bytes, tags: Mapping[int, Sequence[int]]) -> bytes:
    """A TIFF with `body` at byte 8, then the tags' lists, then the tags."""
    lists = b""
    entries = b""
    for code, values in sorted(tags.items()):
        is_bytes = isinstance(values, bytes)
        packed = bytes(values) if is_bytes else struct.pack(f"<{len(values)}I", *values)
        entries += struct.pack("<HHI", code, 7 if is_bytes else 4, len(values))
        offset = struct.pack("<I", 8 + len(body) + len(lists))
        entries += packed.ljust(4, b"\0") if len(packed) <= 4 else offset
        lists += packed
    head = b"II*\0" + struct.pack("<I", 8 + len(body) + len(lists))
    return b"".join([head, body, lists, struct.pack("<H", len(tags)), entries, bytes(4)])
