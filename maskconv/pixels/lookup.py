"""Colors to indices, through a table with a slot for each of the 2**24 colors."""

from __future__ import annotations

import mmap
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskconv.model import Color, Counts
from maskconv.pixels.runs import (
    AnyMask,
    Ints,
    Mask,
    RowRuns,
    as_array,
    bands,
    count_values,
    differences,
    run_lengths,
    run_starts,
    total_by_value,
    with_counts,
)

# A packed color is red | green << 8 | blue << 16 | alpha << 24: its bytes as they lie in memory.
Packed = NDArray[np.uint32]
Entries = tuple[tuple[Color, int], ...]  # each color with the value it becomes

OPAQUE = np.uint32(0xFF000000)
_RGB = np.uint32(0x00FFFFFF)
_SAMPLE = 251  # One word in so many shows whether an image is noise.


class ColorRuns(NamedTuple):
    """A whole color image."""

    shape: tuple[int, int]  # height, width
    colors: Packed
    starts: Ints  # offsets in row order


class Unknown(NamedTuple):
    """The colors that the table lacks, most frequent first."""

    colors: Packed
    pixels: Ints
    first: Ints  # offsets in row order


class Lookup(NamedTuple):
    held: AnyMask  # It is the very array that was looked up, if that stores its indices.
    counts: Counts
    unknown: Unknown | None


def pack(color: Sequence[int]) -> int:
    return color[0] | color[1] << 8 | color[2] << 16 | int(OPAQUE)


def unpack(colors: Packed) -> NDArray[np.uint8]:
    """(..., 4) RGBA."""
    return np.ascontiguousarray(colors, "<u4")[..., None].view(np.uint8)


@lru_cache(maxsize=4)
def _table(entries: Entries) -> NDArray[np.uint16]:
    # Slots hold value + 1. Zero then means unknown, and untouched pages take no memory.
    # Mapped here, since numpy would ask for huge pages, and each color would clear 2 MB.
    table = np.frombuffer(mmap.mmap(-1, 2 << 24), np.uint16)
    for color, value in entries:
        table[pack(color) & int(_RGB)] = value + 1
    return table


@lru_cache(maxsize=16)
def _own_indices(colormap: bytes, entries: Entries) -> frozenset[int]:
    """The stored values whose opaque color stands for that same value."""
    colors = np.frombuffer(colormap, "<u4")
    is_own = (_table(entries).take(colors & _RGB) == np.arange(1, 257)) & (colors >= OPAQUE)
    return frozenset(is_own.nonzero()[0].tolist())


def packed_colors(pixels: Mask, colormap: Mask | None) -> Packed:
    """Every pixel's color. `pixels` is RGB, RGBA, or single-channel with a (256, 4) colormap."""
    if colormap is not None:
        return colormap.view("<u4")[:, 0][pixels]
    flat = np.ascontiguousarray(pixels).reshape(-1)
    if pixels.shape[2] == 4:
        return flat.view("<u4").reshape(pixels.shape[:2])
    colors = np.empty(len(flat) // 3, np.uint32)
    # Four bytes at each pixel but the last, whose fourth would lie outside the array.
    words: Packed = np.ndarray((len(colors) - 1,), "<u4", flat, 0, (3,))
    np.bitwise_or(words, OPAQUE, out=colors[:-1])
    colors[-1] = pack(tuple(flat[-3:].tolist()))
    return colors.reshape(pixels.shape[:2])


def _rgb_runs(band: Mask) -> tuple[Packed, Ints] | None:
    """Run colors and starts, or None for noise, where runs would be slower than pixels."""
    flat = np.ascontiguousarray(band).reshape(-1)
    total = len(flat) // 3
    if total < 64:
        return None
    # Each word that differs holds parts of at most four pixels, and only those are looked at.
    size = (len(flat) - 16) // 8 * 8
    later = flat[3 : 3 + size].view(np.uint64)
    earlier = flat[:size].view(np.uint64)
    if np.count_nonzero(later[::_SAMPLE] != earlier[::_SAMPLE]) * 5 * _SAMPLE > len(later):
        return None
    firsts = (differences(later, earlier) * 8 - 5) // 3
    firsts[0] = 0
    fours = np.ndarray((total - 5,), "V16", flat, 0, (3,))[firsts]
    colors = np.empty(4 * len(firsts) + total - size // 3, np.uint32)
    for step in range(4):
        words: Packed = np.ndarray((len(firsts),), "<u4", fours, 3 * step, (16,))
        np.bitwise_or(words, OPAQUE, out=colors[step : 4 * len(firsts) : 4])
    colors[4 * len(firsts) :] = list(map(pack, flat[size // 3 * 3 :].reshape(-1, 3).tolist()))
    firsts = np.concatenate([firsts, np.arange(size // 3, total, 4)])

    real = run_starts(colors)
    # Neighboring words share pixels. Going over those again gives only empty runs.
    return colors.take(real), np.maximum.accumulate(firsts.take(real >> 2) + (real & 3))


def color_runs(band: Mask, colormap: Mask | None) -> tuple[Packed, Ints | None]:
    """The color and start of each run; or of each pixel, with no starts, for noise."""
    if colormap is not None:
        flat = band.reshape(-1)
        starts = run_starts(flat)
        return colormap.view("<u4").take(flat.take(starts)), starts
    if band.shape[2] == 3:
        return _rgb_runs(band) or (packed_colors(band, None).reshape(-1), None)
    colors = packed_colors(band, None).reshape(-1)
    sample = colors[:: max(1, len(colors) // 4096)][:-1]
    after = colors[1 :: max(1, len(colors) // 4096)][: len(sample)]
    if np.count_nonzero(sample != after) * 4 > len(sample):
        return colors, None
    starts = run_starts(colors)
    return colors[starts], starts


def _parts(
    pixels: Mask | ColorRuns, colormap: Mask | None
) -> Iterator[tuple[int, int, Packed, Ints | None]]:
    """Each band's top row and number of rows, with its `color_runs`."""
    if isinstance(pixels, ColorRuns):
        yield 0, pixels.shape[0], pixels.colors, pixels.starts
    else:
        for top, band in bands(pixels):
            yield top, len(band), *color_runs(band, colormap)


def look_up(
    pixels: Mask | ColorRuns,
    colormap: Mask | None,
    entries: Entries,
    *,
    unlabeled: int | None,
    fill: int = 0,
    counted: bool = True,
) -> Lookup:
    """Transparent pixels become `unlabeled` (unknown if None), and unknown ones `fill`."""
    table = _table(entries)
    height, width = pixels.shape[:2]
    if colormap is not None and not isinstance(pixels, ColorRuns) and pixels.size:
        unchanged = _own_indices(colormap.tobytes(), entries)
        # A mask that stores its indices needs only to be counted.
        if pixels.flat[0] in unchanged and (stored := count_values(pixels)).keys() <= unchanged:
            return Lookup(pixels, stored, None)
    whole = np.empty((height, width), np.uint8)  # It takes memory only if bands are put into it.
    mask: AnyMask = whole
    counts: Counts = {}
    missing = []
    for top, rows, colors, starts in _parts(pixels, colormap):
        lengths = None if starts is None else run_lengths(starts, rows * width)
        codes = table.take(colors & _RGB)
        if colors.min() < OPAQUE:
            codes[colors < OPAQUE] = 0
            codes[colors <= _RGB] = 0 if unlabeled is None else unlabeled + 1
        if not codes.all():
            lost = (codes == 0).nonzero()[0]
            codes[lost] = fill + 1
            offsets = top * width + (lost if starts is None else starts[lost])
            sizes = np.ones_like(lost) if lengths is None else lengths[lost]
            missing.append(_by_color(colors[lost], sizes, offsets))
        values = (codes - np.uint16(1)).astype(np.uint8)
        if counted:
            counts = with_counts(counts, total_by_value(values, lengths))
        part: AnyMask
        if starts is None or lengths is None:
            part = values.reshape(rows, width)
        else:
            part = RowRuns((rows, width), values, starts, lengths)
        if rows == height:
            mask = part
        else:
            whole[top : top + rows] = as_array(part)
    unknown = _by_color(*map(np.concatenate, zip(*missing, strict=True))) if missing else None
    return Lookup(mask, counts, unknown)


def _by_color(colors: Packed, pixels: Ints, offsets: Ints) -> Unknown:
    # A transparent pixel may hide any color, and all of them are one fault.
    colors = np.where(colors <= _RGB, np.uint32(0), colors)
    distinct, first, slots = np.unique(colors, return_index=True, return_inverse=True)
    totals: NDArray[Any] = np.bincount(slots, pixels).astype(np.int64)
    order = np.argsort(-totals, kind="stable")
    return Unknown(distinct[order], totals[order], offsets[first][order])
