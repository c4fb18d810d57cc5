"""The PNG container: its chunks on the way in, and a fast encoder for masks on the way out."""

from __future__ import annotations

import itertools
import re
import struct
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from maskconv.pixels.packed import is_large
from maskconv.pixels.runs import AnyMask, ColumnRuns, Mask, as_array, bands, bands_of

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GRAY = 0
RGB = 2
PALETTE = 3
GRAY_ALPHA = 4
RGBA = 6
CHANNELS = {GRAY: 1, RGB: 3, PALETTE: 1, GRAY_ALPHA: 2, RGBA: 4}
# The passes of an interlaced file: the first column and row, and the steps across and down.
_PASSES = (
    (0, 0, 8, 8),
    (4, 0, 8, 8),
    (0, 4, 4, 8),
    (2, 0, 4, 4),
    (0, 2, 2, 4),
    (1, 0, 2, 2),
    (0, 1, 1, 2),
)
_NO_EFFECT = rb"(?:pHYs|sRGB|gAMA|cHRM|iCCP|sBIT|bKGD|tIME|tEXt|[iz]TXt)*"
_LEAD = struct.Struct(">I4s")
_NUMBER = struct.Struct(">I")
_UP = 2  # the filter that stores each row minus the one above
_AT_ONCE = 1 << 22
_FEED = 1 << 16  # The unpacker copies its remaining input at each call, so it gets little at once.


@cache
def fast_codecs() -> Any:
    """Those of kornia-rs, or None. It has no wheel for some systems, where Pillow serves."""
    try:
        import kornia_rs
    except ImportError:
        return None
    return kornia_rs.io


class Png(NamedTuple):
    width: int
    height: int
    bits: int
    color_type: int
    interlaced: bool
    chunks: dict[bytes, list[memoryview]]
    order: bytes  # the names of the chunks, one after another

    def chunk(self, name: bytes) -> bytes:
        return b"".join(self.chunks.get(name, ()))

    def is_plain(self) -> bool:
        """Whether it is not interlaced, and has the usual methods and chunks, in their order."""
        return self.chunk(b"IHDR").endswith(bytes(3)) and _is_usual(self.order, self.color_type)


@lru_cache(maxsize=16)
def _is_usual(order: bytes, color_type: int) -> bool:
    colors = b"PLTE" + _NO_EFFECT if color_type == PALETTE else b""
    return bool(re.fullmatch(rb"IHDR%b%b(?:IDAT)+%bIEND" % (_NO_EFFECT, colors, _NO_EFFECT), order))


def parse(data: bytes) -> Png:
    """Raises ValueError for damage, much of which Pillow would accept in silence."""
    view = memoryview(data)
    size = len(data)
    offset = len(SIGNATURE)
    chunks: dict[bytes, list[memoryview]] = {}
    names = []
    while b"IEND" not in chunks:
        length, name = _LEAD.unpack_from(data, offset) if offset + 8 <= size else (0, b"")
        end = offset + 8 + length
        if end + 4 > size:
            raise ValueError(f"it is cut short at byte {size:,}")
        if zlib_ng.crc32(view[offset + 4 : end]) != _NUMBER.unpack_from(data, end)[0]:
            raise ValueError(f"the checksum of the chunk at byte {offset:,} is wrong")
        names.append(name)
        chunks.setdefault(name, []).append(view[offset + 8 : end])
        offset = end + 4
    header = b"".join(chunks.get(b"IHDR", ()))
    if len(header) != 13 or header[9] not in CHANNELS:
        raise ValueError("it has no valid header")
    width, height, bits, color_type, _, _, interlace = struct.unpack(">IIBBBBB", header)
    return Png(width, height, bits, color_type, bool(interlace), chunks, b"".join(names))


def stored_size(png: Png) -> int:
    """The bytes of all rows, each with its filter's number in front."""
    if not png.interlaced and png.width:
        return png.height * (1 + (png.width * CHANNELS[png.color_type] * png.bits + 7) // 8)
    total = 0
    for left, top, across, down in _PASSES:
        if columns := len(range(left, png.width, across)):
            stride = 1 + (columns * CHANNELS[png.color_type] * png.bits + 7) // 8
            total += len(range(top, png.height, down)) * stride
    return total


def inflate(png: Png, at_once: int) -> Iterator[bytes]:
    """The stored rows, in lots of `at_once` bytes and a last one that may be shorter.

    Raises ValueError for a wrong checksum or missing rows, at the latest after the last lot.
    kornia-rs skips that checksum, and Pillow fills missing rows with zeros.
    """
    packed = memoryview(png.chunk(b"IDAT"))
    unpacker = zlib_ng.decompressobj()
    feeds = (packed[start : start + _FEED] for start in range(0, len(packed), _FEED))

    def read(size: int) -> bytes:
        pieces = []
        while size and not unpacker.eof:
            feed = unpacker.unconsumed_tail or next(feeds, b"")
            try:
                pieces.append(unpacker.decompress(feed, size))
            except zlib_ng.error as error:  # type: ignore[misc]
                raise ValueError(f"its compressed pixels are corrupt ({error})") from None
            if not feed and not pieces[-1] and not unpacker.eof:
                raise ValueError("its compressed pixels are cut short")
            size -= len(pieces[-1])
        return b"".join(pieces)

    total = stored_size(png)
    for start in range(0, total, at_once):
        size = min(at_once, total - start)
        if len(lot := read(size)) < size:
            raise ValueError("it holds fewer rows than its header says")
        yield lot
    while read(_FEED):  # Decoders allow spare bytes, and the checksum comes after them.
        pass


def require_intact(png: Png) -> None:
    for _ in inflate(png, 1 << 20):
        pass


def intact_values(png: Png) -> Mask | None:
    """`require_intact`. Most palette files have no filter, so that this gives their values too."""
    has_colors = png.color_type == PALETTE and len(png.chunk(b"PLTE")) in range(3, 769, 3)
    if not (has_colors and png.bits == 8 and png.is_plain() and 0 < stored_size(png) <= _AT_ONCE):
        require_intact(png)
        return None
    stored = b"".join(inflate(png, _AT_ONCE))
    rows = np.frombuffer(stored, np.uint8).reshape(png.height, 1 + png.width)
    return None if rows[:, 0].any() else rows[:, 1:].copy()


def encode(pixels: NDArray[Any], colormap: NDArray[np.uint8] | None = None) -> bytes:
    """Gray (8 or 16 bits), RGB, or 8-bit palette with the given (256, 3) colors."""
    return encode_bands([pixels], len(pixels), colormap)


def encode_mask(mask: AnyMask, colormap: NDArray[np.uint8] | None = None) -> bytes:
    """`encode`, by the shortest way from the form that the mask is in."""
    if is_large(mask.shape):
        return encode_bands(bands_of(mask), mask.shape[0], colormap)
    if isinstance(mask, ColumnRuns) and all(mask.shape):
        return _file(mask.shape, 8, colormap, _packed([_marked_changes(mask)]))
    return encode(as_array(mask), colormap)


def encode_bands(
    bands: Iterable[NDArray[Any]], height: int, colormap: NDArray[np.uint8] | None = None
) -> bytes:
    """`encode`, from a few rows at a time."""
    rest = iter(bands)
    first = next(rest)
    every = itertools.chain([first], rest)
    return _file(
        (height, *first.shape[1:]), 8 * first.itemsize, colormap, _packed(_filtered(every))
    )


def _filtered(parts: Iterable[NDArray[Any]]) -> Iterator[NDArray[np.uint8]]:
    """Each row's bytes, minus those of the row above."""
    above = None
    for part in parts:
        stored = np.ascontiguousarray(part, part.dtype.newbyteorder(">"))
        for _, band in bands(stored.view(np.uint8).reshape(len(part), -1), 1 << 18):
            filtered = np.empty((len(band), band.shape[1] + 1), np.uint8)
            filtered[:, 0] = _UP
            filtered[0, 1:] = band[0] if above is None else band[0] - above
            np.subtract(band[1:], band[:-1], out=filtered[1:, 1:])
            above = band[-1]
            yield filtered


def _marked_changes(runs: ColumnRuns) -> NDArray[np.uint8]:
    """What `_filtered` gives for its pixels."""
    height, width = runs.shape
    filtered = np.zeros((height, 1 + width), np.uint8)
    y, x, steps = runs.changes()
    filtered.reshape(-1)[1:][y * (1 + width) + x] = steps
    filtered[0, 1:] = runs.top_row()
    filtered[:, 0] = _UP
    return filtered


def _packed(filtered: Iterable[NDArray[np.uint8]]) -> bytes:
    # A row minus the one above is nearly all zeros, which run-length coding packs as small as
    # Pillow's default does, many times faster.
    packer = zlib_ng.compressobj(1, zlib_ng.DEFLATED, 15, 8, zlib_ng.Z_RLE)
    return b"".join([*(packer.compress(rows.data) for rows in filtered), packer.flush()])


def _file(
    shape: tuple[int, ...], bits: int, colormap: NDArray[np.uint8] | None, stream: bytes
) -> bytes:
    color_type = GRAY if colormap is None else PALETTE
    if len(shape) == 3:
        color_type = RGB
    colors = b"" if colormap is None else _chunk(b"PLTE", colormap.tobytes())
    return _head(shape[1], shape[0], bits, color_type) + colors + _chunk(b"IDAT", stream) + _END


def uncompressed(rows: NDArray[np.uint8]) -> bytes:
    """An 8-bit RGBA file of rows that are already filtered, each with its filter in front."""
    # Framed here, since setting up a compressor takes longer than copying a small image.
    head, checksum, blocks = _frame(*rows.shape)
    data = rows.ravel().data
    pieces: list[Any] = [head]
    for lead, part in blocks:
        pieces += lead, data[part]
        checksum = zlib_ng.crc32(pieces[-1], zlib_ng.crc32(lead, checksum))
    adler = zlib_ng.adler32(data).to_bytes(4, "big")
    return b"".join([*pieces, adler, zlib_ng.crc32(adler, checksum).to_bytes(4, "big"), _END])


@lru_cache(maxsize=2048)
def _frame(height: int, stride: int) -> tuple[bytes, int, list[tuple[bytes, slice]]]:
    """Such a file up to its first block, the checksum so far, and each block's lead and part."""
    total = height * stride
    blocks = []
    for start in range(0, total, 0xFFFF):
        size = min(0xFFFF, total - start)
        lead = struct.pack("<?HH", start + size == total, size, size ^ 0xFFFF)
        blocks.append((lead, slice(start, start + size)))
    length = struct.pack(">I", 2 + 5 * len(blocks) + total + 4)
    opening = b"IDAT\x78\x01"
    return _head(stride // 4, height, 8, RGBA) + length + opening, zlib_ng.crc32(opening), blocks


def _head(width: int, height: int, bits: int, color_type: int) -> bytes:
    return SIGNATURE + _chunk(b"IHDR", struct.pack(">IIBB3x", width, height, bits, color_type))


def _chunk(name: bytes, body: bytes) -> bytes:
    checksum = zlib_ng.crc32(body, zlib_ng.crc32(name))
    return b"".join([struct.pack(">I", len(body)), name, body, struct.pack(">I", checksum)])


_END = _chunk(b"IEND", b"")
