"""A large color PNG as runs, without decoding most of its pixels.

A PNG stores each pixel as its difference from a guess that its neighbors give, and undoing that,
one pixel after another, is most of decoding. In a mask nearly all differences are zero.

Take a strip of rows, and a column whose differences there are zero, as are those of the column to
its left. If the two are equal in the row above, they are equal in the whole strip, under every
filter but Average. Leaving that column out changes no other pixel's neighbors. So each strip is
cut down to the columns that remain, and the ordinary decoder reads it as a narrow PNG.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskconv.files import png
from maskconv.pixels.lookup import OPAQUE, ColorRuns, Packed
from maskconv.pixels.runs import Ints, Mask, run_lengths, run_starts

_ROWS = 24  # in a strip. More rows keep more columns, and fewer need more calls.
_STRIPS = 4  # searched together, while they are in the processor's cache
# Where this way is the quicker one: the least size and compression, and the largest shares of the
# pixels that are kept and that start a run.
_WIDTH = 1200
_HEIGHT = 600
_COMPRESSION = 100
_KEPT = 0.3
_RUNS = 0.03

_EXACT_FILTERS = bytes([0, 1, 2, 4])  # None, Sub, Up and Paeth
_UP = bytes([2])
_BYTE = np.uint32(8)


class _Strip(NamedTuple):
    filters: Mask  # each row's
    words: Packed  # (width, rows): the four stored bytes that end with each pixel
    needed: NDArray[np.bool_]  # the columns with a difference in or just before them


def decode_runs(file: png.Png, max_pixels: int) -> ColorRuns | None:
    """None for a file that is unusual, busy or damaged. The ordinary decoder then judges it."""
    try:
        return _runs(file) if _suits(file, max_pixels) else None
    except ValueError:
        return None


def _suits(file: png.Png, max_pixels: int) -> bool:
    size = sum(map(len, file.chunks.get(b"IDAT", ())))
    return (
        file.color_type in (png.RGB, png.RGBA)
        and file.bits == 8
        and file.width >= _WIDTH
        and file.height >= _HEIGHT
        and size * _COMPRESSION / 3 < file.width * file.height <= max_pixels
        and file.is_plain()
        and png.fast_codecs() is not None
    )


def _runs(file: png.Png) -> ColorRuns | None:
    channels = 3 if file.color_type == png.RGB else 4
    # The row above: its colors from each of these columns on. Over the first row, PNG has zeros.
    columns = np.zeros(1, np.int64)
    above = np.zeros(1, np.uint32)
    parts: list[tuple[Packed, Ints]] = []
    kept = 0
    for strip in _strips(file, channels):
        lefts = columns[1:]
        strip.needed[lefts[above[1:] != above[:-1]]] = True
        columns = strip.needed.nonzero()[0]
        kept += len(columns)
        if kept > _KEPT * file.width * (len(parts) + 5):  # A busy strip or two is no harm.
            return None
        colors = _decode(strip, channels, columns, above.take(lefts.searchsorted(columns, "right")))
        parts.append((colors, columns))
        above = colors[-len(columns) :]
    colors = np.concatenate([colors for colors, _ in parts])
    places = run_starts(colors)
    if len(places) > _RUNS * file.width * file.height:
        return None
    starts = _in_image(places, [columns for _, columns in parts], file.width)
    inside = starts.searchsorted(file.width * file.height)
    colors = colors.take(places[:inside]) | (OPAQUE if channels == 3 else np.uint32(0))
    return ColorRuns((file.height, file.width), colors, starts[:inside])


def _strips(file: png.Png, channels: int) -> Iterator[_Strip]:
    width = file.width
    stride = 1 + file.width * channels
    used = np.zeros((_STRIPS, 7 + stride), np.uint8)
    # Eight bytes end with each pixel and hold the one before. In RGB, the lowest two are spare.
    pairs = np.ndarray((_STRIPS, width), "<u8", used, channels, (7 + stride, channels))
    for stored in _stored_rows(file, stride, _STRIPS * _ROWS):
        rows = np.ndarray((_STRIPS, _ROWS, stride), np.uint8, stored)
        np.bitwise_or.reduce(rows, axis=1, out=used[:, 7:])
        needed = pairs.copy() > np.uint64(0xFFFF if channels == 3 else 0)
        needed[:, 0] = True
        steps = (_ROWS * stride, channels, stride)
        words = np.ndarray((_STRIPS, width, _ROWS), "<u4", stored, channels - 3, steps)
        yield from map(_Strip, rows[..., 0], words, needed)


def _stored_rows(file: png.Png, stride: int, at_once: int) -> Iterator[bytes]:
    """Each is its filter's number, then the differences. Black rows fill up the last lot."""
    # An encoder that picks filters seldom begins with Up.
    if next(png.inflate(file, 1)) == _UP:
        raise ValueError("every row is likely to have the filter Up, which is quick to undo")
    for stored in png.inflate(file, at_once * stride):
        if stored[::stride].translate(None, _EXACT_FILTERS):
            raise ValueError("a row has another filter")
        yield stored.ljust(at_once * stride, b"\0")


def _decode(strip: _Strip, channels: int, columns: Ints, first: Packed) -> Packed:
    """These columns, row by row. `first` has their colors in the row above. RGB gets alpha 0."""
    width = len(columns)
    height = 1 + _ROWS
    kept = strip.words[columns]  # As RGBA, since numpy moves words far faster than triples.
    if channels == 3:
        kept >>= _BYTE
    narrow = np.zeros((height, 1 + 4 * width), np.uint8)
    narrow[1:, 0] = strip.filters
    words = np.ndarray((width, height), "<u4", narrow, 1, (4, 1 + 4 * width))
    words[:, 0] = first
    words[:, 1:] = kept
    decoded = png.fast_codecs().decode_image_png_u8(
        png.uncompressed(narrow), (height, width), "rgba"
    )
    return np.frombuffer(decoded, "<u4")[width:]


def _in_image(places: Ints, columns: list[Ints], width: int) -> Ints:
    """The offsets in the image of ascending places among the kept pixels of all strips."""
    widths = np.array([len(kept) for kept in columns], np.int64).repeat(_ROWS)
    row_starts = widths.cumsum() - widths
    in_row = run_lengths(places.searchsorted(row_starts), len(places))
    # A row's columns begin, among those of all strips, where its strip's do.
    shifts = (row_starts[::_ROWS] // _ROWS).repeat(_ROWS) - row_starts
    starts: Ints = np.concatenate(columns).take(places + shifts.repeat(in_row))
    return starts + (np.arange(len(widths), dtype=np.int64) * width).repeat(in_row)
