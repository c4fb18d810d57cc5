"""Deciding which palette color a damaged pixel had."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskconv.pixels.edges import interior
from maskconv.pixels.lookup import Packed
from maskconv.pixels.mixing import NO_MIX, Floats, distance_from_mixes, rgb_of, squared_distances
from maskconv.pixels.runs import Ints, find_runs

Choices = NDArray[np.int32]  # row numbers in an array of palette colors

# How far JPEG moves a flat color, with room to spare. Real palettes have colors 20 apart.
DRIFT = 12.0
NEARLY = 64.0  # In a mask of two tones, an area this near to black or white is black or white.
_REACH = 3
_UNSURE = -1
_CHUNK = 1 << 15
# JPEG keeps brightness far better than hue, so distances weigh the chroma rows less.
_LUMA_CHROMA = np.array(
    [[0.299, 0.587, 0.114], [-0.084, -0.166, 0.25], [0.25, -0.209, -0.041]], np.float32
)


class Nearest(NamedTuple):
    choice: Choices
    distance: Floats


def _weighted(rgb: Floats) -> Floats:
    weighted: Floats = (rgb[:, None, :] * _LUMA_CHROMA).sum(axis=2)
    return weighted


def nearest(colors: Packed, palette: Floats) -> Nearest:
    """For each pixel, the nearest of the (N, 3) palette colors; the first, if two tie."""
    runs = find_runs(colors)
    distinct, slots = np.unique(runs.values, return_inverse=True)
    choice = np.empty(len(distinct), np.int32)
    squared = np.empty(len(distinct), np.float32)
    for start in range(0, len(distinct), _CHUNK):
        part = slice(start, start + _CHUNK)
        distances = squared_distances(rgb_of(distinct[part]), palette)
        choice[part] = distances.argmin(axis=1)
        squared[part] = distances.min(axis=1)

    def spread(per_color: NDArray[Any]) -> NDArray[Any]:
        return per_color[slots].repeat(runs.lengths).reshape(colors.shape)

    return Nearest(spread(choice), spread(np.sqrt(squared)))


def repair(colors: Packed, palette: Floats, near: Nearest) -> Choices:
    """Keep the sure pixels, and give each other one the nearest color among sure ones close by."""
    exact = near.distance == 0
    solid = interior(near.choice, 1) & (near.distance <= DRIFT)
    sure = np.where(solid | exact, near.choice, _UNSURE).astype(np.int32)
    sure.flat[_exact_blends(palette, near.choice, exact, solid)] = _UNSURE
    unmixed = _unmixed(colors, palette, near)
    sure.flat[unmixed] = near.choice.flat[unmixed]

    pending = np.flatnonzero(sure == _UNSURE)
    while len(pending):
        decided = _decide(colors, palette, sure, pending)
        if (decided == _UNSURE).all():  # Nothing in the image is sure.
            return near.choice
        sure.flat[pending] = decided
        pending = pending[decided == _UNSURE]
    return sure


def _unmixed(colors: Packed, palette: Floats, near: Nearest) -> Ints:
    """The pixels that no mix of the other colors explains. A thin object has no other sure ones."""
    offsets = np.flatnonzero(near.distance)
    distinct, first, slots = np.unique(colors.flat[offsets], return_index=True, return_inverse=True)
    chosen = near.choice.flat[offsets[first]]
    distances = np.zeros(len(distinct), np.float32)
    for choice in np.unique(chosen) if len(palette) > 1 else ():
        others = np.delete(palette, choice, axis=0)
        is_chosen = chosen == choice
        distances[is_chosen] = distance_from_mixes(rgb_of(distinct[is_chosen]), others)
    is_unmixed = distances > np.maximum(NO_MIX, near.distance.flat[offsets[first]])
    return offsets[is_unmixed[slots]]


def _decide(colors: Packed, palette: Floats, sure: Choices, pending: Ints) -> Choices:
    decided = np.empty(len(pending), np.int32)
    padded = np.pad(sure, _REACH, constant_values=_UNSURE)
    targets = _weighted(palette)
    for start in range(0, len(pending), _CHUNK):
        offsets = pending[start : start + _CHUNK]
        close = _close_by(padded, offsets, len(palette))
        distances = squared_distances(_weighted(rgb_of(colors.flat[offsets])), targets)
        best = np.where(close, distances, np.inf).argmin(axis=1)
        decided[start : start + _CHUNK] = np.where(close.any(axis=1), best, _UNSURE)
    return decided


def _close_by(padded: Choices, offsets: Ints, choices: int) -> NDArray[np.bool_]:
    """For each pixel, which choices occur within reach of it."""
    stride = padded.shape[1]
    y, x = np.divmod(offsets, stride - 2 * _REACH)
    corners = y * stride + x
    rows = np.arange(len(offsets))
    close = np.zeros((len(offsets), choices + 1), bool)  # The last column takes the unsure.
    for down in range(2 * _REACH + 1):
        for right in range(2 * _REACH + 1):
            close[rows, padded.take(corners + (down * stride + right))] = True
    return close[:, :-1]


def _exact_blends(
    palette: Floats, choice: Choices, exact: NDArray[np.bool_], solid: NDArray[np.bool_]
) -> Ints:
    """Edge pixels that hit a palette color by chance: half of (128, 0, 0) is VOC's (64, 0, 0)."""
    touches_damage = ~interior(exact, 1)
    suspects = np.flatnonzero(exact & ~solid & touches_damage)
    padded = np.pad(np.where(solid, choice, _UNSURE), _REACH, constant_values=_UNSURE)
    close = _close_by(padded, suspects, len(palette))
    chosen = choice.flat[suspects]
    blend = np.zeros(len(suspects), bool)
    present = np.flatnonzero(close.any(axis=0))
    for number, first in enumerate(present):
        for second in present[:number]:
            line = palette[second] - palette[first]
            away = palette - palette[first]
            along = np.clip((away * line).sum(axis=1) / (line * line).sum(), 0, 1)
            on_line = ((away - along[:, None] * line) ** 2).sum(axis=1) <= 4
            blend |= close[:, first] & close[:, second] & on_line[chosen]
    return suspects[blend & ~close[np.arange(len(suspects)), chosen]]
