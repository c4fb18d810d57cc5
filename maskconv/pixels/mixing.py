"""Which colors a blur or JPEG can mix from a palette's, and which must be classes of their own."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskconv.model import Color
from maskconv.pixels.edges import interior
from maskconv.pixels.lookup import OPAQUE, Packed, packed_colors, unpack
from maskconv.pixels.runs import Ints, Mask, bands

Floats = NDArray[np.float32]

# JPEG keeps less of the hue than of the brightness, and so makes false colors along the edges.
NO_MIX = 64.0  # Those that are this far from every mix are at most two pixels wide.
_HARDLY_FALSE = 176.0  # Hardly any is this far.
_LEAST_PIXELS = 36
_SHADE = 32  # levels of each channel that count as one
_MOST_SPOTS = 32
_STIRS = 8
_CHUNK = 1 << 15
_RGB = 0xFFFFFF
_DOUBTFUL = 1
_CERTAIN = 2


class Spot(NamedTuple):
    """The small areas of one color."""

    color: Color
    pixels: int
    first: int  # as an offset in the image


def rgb_of(colors: Packed) -> Floats:
    return unpack(colors)[..., :3].astype(np.float32)


def squared_distances(points: Floats, palette: Floats) -> Floats:
    # Spelled out, since a matrix product rounds differently from one processor to the next.
    red, green, blue = ((points[:, None, c] - palette[None, :, c]) ** 2 for c in range(3))
    total: Floats = red + green + blue
    return total


def distance_from_mixes(points: Floats, palette: Floats) -> Floats:
    """For each of the (N, 3) colors, by the method of Frank and Wolfe."""
    distances = np.empty(len(points), np.float32)
    for start in range(0, len(points), _CHUNK):
        part = points[start : start + _CHUNK]
        mix = palette[squared_distances(part, palette).argmin(axis=1)]
        for _ in range(_STIRS):  # Each adds as much of one color as brings the mix nearer.
            lacking = part - mix
            gains = sum(lacking[:, None, c] * palette[None, :, c] for c in range(3))
            step = palette[np.argmax(gains, axis=1)] - mix
            share = (lacking * step).sum(axis=1) / np.maximum((step * step).sum(axis=1), 1)
            mix = mix + share.clip(0, 1)[:, None] * step
        distances[start : start + _CHUNK] = np.linalg.norm(part - mix, axis=1)
    return distances


def foreign_spots(pixels: Mask, colormap: Mask | None, held: Packed, palette: Floats) -> list[Spot]:
    """The colors that the palette lacks, though JPEG or a blur has left none of their areas flat.

    `held` are the image's distinct colors. Those of the palette may be left out.
    """
    spots: list[Spot] = []
    held = held[held >= OPAQUE]
    while len(spots) < _MOST_SPOTS:
        distances = distance_from_mixes(rgb_of(held), palette)
        certain = held[distances > _HARDLY_FALSE]
        held = held[distances > NO_MIX]
        offsets, points = _foreign_pixels(pixels, colormap, held, certain)
        if len(points) < _LEAST_PIXELS:
            break
        color = _purest(points, palette)
        palette = np.vstack([palette, np.array(color, np.float32)])
        own = offsets[distance_from_mixes(points, palette) <= NO_MIX]
        if len(own) < _LEAST_PIXELS:
            break
        spots.append(Spot(color, len(own), int(own[0])))
    return spots


def _purest(points: Floats, palette: Floats) -> Color:
    """The commonest shade among the farthest pixels, which have the least of their neighbors."""
    distances = distance_from_mixes(points, palette)
    points = points[distances >= np.quantile(distances, 0.75)]
    shades = (points // _SHADE).astype(np.intp) @ [1, 256, 65536]
    kinds, counts = np.unique(shades, return_counts=True)
    red, green, blue = map(int, np.median(points[shades == kinds[counts.argmax()]], axis=0))
    return red, green, blue


def _foreign_pixels(
    pixels: Mask, colormap: Mask | None, doubtful: Packed, certain: Packed
) -> tuple[Ints, Floats]:
    """A doubtful color counts only among eight doubtful neighbors."""
    levels = np.zeros(_RGB + 1, np.uint8)
    levels[doubtful & _RGB] = _DOUBTFUL
    levels[certain & _RGB] = _CERTAIN
    offsets = [np.empty(0, np.int64)]
    points = [np.empty((0, 3), np.float32)]
    for top, band in bands(pixels, 1 << 22) if len(doubtful) else ():
        colors = packed_colors(band, colormap)
        level = np.where(colors >= OPAQUE, levels[colors & _RGB], 0)
        is_doubtful = level >= _DOUBTFUL
        is_foreign = (is_doubtful & interior(is_doubtful, 1)) | (level == _CERTAIN)
        offsets.append(np.flatnonzero(is_foreign) + top * colors.shape[1])
        points.append(rgb_of(colors[is_foreign]))
    return np.concatenate(offsets), np.concatenate(points)
