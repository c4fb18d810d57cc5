"""A plain 24-bit BMP as runs, straight from its bytes. Pillow would copy it three times."""

from __future__ import annotations

import struct

import numpy as np

from maskconv.pixels.lookup import OPAQUE, ColorRuns, color_runs

# The mark, where the pixels start, the header's length, the size, planes, bits and compression.
_HEADER = struct.Struct("<2s8xIIiiHHI")
_LENGTHS = (40, 108, 124)  # of the headers that Windows has had
_LARGEST = 1 << 23  # pixels. A larger image is looked at in bands, to save memory.


def decode_runs(data: bytes, max_pixels: int) -> ColorRuns | None:
    """None for a file that is unusual, busy or damaged. The ordinary decoder then judges it."""
    if len(data) < _HEADER.size:
        return None
    mark, start, length, width, signed, *kind = _HEADER.unpack_from(data)
    height = abs(signed)
    stride = (3 * width + 3) // 4 * 4
    if not (
        (mark, *kind) == (b"BM", 1, 24, 0)
        and length in _LENGTHS
        and start == 14 + length
        and 0 < width * height <= min(max_pixels, _LARGEST)
        and len(data) >= start + height * stride
    ):
        return None
    rows = np.ndarray((height, width, 3), np.uint8, data, start, (stride, 3, 1))
    # The last row comes first, unless the height is negative. Blue comes before red.
    colors, starts = color_runs(rows[::-1] if signed > 0 else rows, None)
    if starts is None:
        return None
    return ColorRuns((height, width), colors.byteswap() >> np.uint32(8) | OPAQUE, starts)
