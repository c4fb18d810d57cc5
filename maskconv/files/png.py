"""The PNG container: its chunks on the way in, and a fast encoder for masks on the way out."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from maskconv.pixels.runs import bands

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GRAY, RGB, PALETTE, GRAY_ALPHA, RGBA = 0, 2, 3, 4, 6


@dataclass(frozen=True, slots=True)
class Png:
    width: int
    height: int
    bits: int
    color_type: int
    interlaced: bool
    chunks: dict[bytes, list[memoryview]]

    def chunk(self, name: bytes) -> bytes:
        return b"".join(self.chunks.get(name, ()))


def parse(data: bytes) -> Png:
    """Raises ValueError for damage, much of which Pillow would pass over in silence."""
    view, offset = memoryview(data), len(SIGNATURE)
    chunks: dict[bytes, list[memoryview]] = {}
    while b"IEND" not in chunks:
        end = offset + 8 + int.from_bytes(view[offset : offset + 4], "big")
        if end + 4 > len(data):
            raise ValueError(f"it is cut short at byte {len(data):,}")
        if zlib_ng.crc32(view[offset + 4 : end]) != int.from_bytes(view[end : end + 4], "big"):
            raise ValueError(f"the checksum of the chunk at byte {offset:,} is wrong")
        chunks.setdefault(data[offset + 4 : offset + 8], []).append(view[offset + 8 : end])
        offset = end + 4
    header = b"".join(chunks.get(b"IHDR", ()))
    if len(header) != 13:
        raise ValueError("it has no valid header")
    width, height, bits, color_type, _, _, interlace = struct.unpack(">IIBBBBB", header)
    return Png(width, height, bits, color_type, bool(interlace), chunks)


def require_all_rows(png: Png) -> None:
    """Pillow fills missing rows with zeros when the compressed stream ends early but cleanly."""
    channels = 2 if png.color_type == GRAY_ALPHA else 1
    # Interlacing only adds bytes, so this is a lower bound there.
    needed = png.height * (1 + (png.width * channels * png.bits + 7) // 8)
    if len(zlib_ng.decompressobj().decompress(png.chunk(b"IDAT"), needed)) < needed:
        raise ValueError("it holds fewer rows than its header says")


def encode(pixels: NDArray[Any], colormap: NDArray[np.uint8] | None = None) -> bytes:
    """Gray (8 or 16 bits), RGB, or 8-bit palette with the given (256, 3) colors."""
    height, width = pixels.shape[:2]
    color_type = RGB if pixels.ndim == 3 else GRAY if colormap is None else PALETTE
    header = struct.pack(">IIBBBBB", width, height, 8 * pixels.itemsize, color_type, 0, 0, 0)
    stored = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">"))
    rows = stored.view(np.uint8).reshape(height, -1)

    # A row minus the one above (filter 2) is nearly all zeros, which run-length coding packs as
    # small as Pillow's default does, many times faster.
    packer = zlib_ng.compressobj(1, zlib_ng.DEFLATED, 15, 8, zlib_ng.Z_RLE)
    packed = []
    for top, band in bands(rows, 1 << 18):
        filtered = np.empty((len(band), band.shape[1] + 1), np.uint8)
        filtered[:, 0] = 2
        filtered[0, 1:] = band[0] - rows[top - 1] if top else band[0]
        np.subtract(band[1:], band[:-1], out=filtered[1:, 1:])
        packed.append(packer.compress(filtered.data))
    packed.append(packer.flush())

    colors = b"" if colormap is None else _chunk(b"PLTE", colormap.tobytes())
    body = _chunk(b"IDAT", b"".join(packed))
    return SIGNATURE + _chunk(b"IHDR", header) + colors + body + _chunk(b"IEND", b"")


def _chunk(name: bytes, body: bytes) -> bytes:
    checksum = zlib_ng.crc32(body, zlib_ng.crc32(name))
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", checksum)
