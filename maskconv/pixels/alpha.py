"""Masks that are drawn in one color, so that only their transparency says anything."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from maskconv.model import Color
from maskconv.pixels.lookup import OPAQUE, ColorRuns, Packed, color_runs, unpack
from maskconv.pixels.runs import Mask, bands


class Strokes(NamedTuple):
    color: Color
    alphas: tuple[int, ...]  # ascending, and at least two


def find_strokes(pixels: Mask | ColorRuns, colormap: Mask | None) -> Strokes | None:
    """`pixels` is RGB, RGBA, or single-channel with a (256, 4) colormap."""
    if isinstance(pixels, ColorRuns):
        opaque = bool(pixels.colors.min() >= OPAQUE)
    elif colormap is None:
        opaque = pixels.shape[2] == 3
    else:
        opaque = colormap.tobytes()[3::4].count(255) == len(colormap)
    if opaque:
        return None
    color = None
    alphas = set()
    for colors in _colors(pixels, colormap):
        visible = colors[colors > 0xFFFFFF] & np.uint32(0xFFFFFF)
        if len(visible):
            color = visible[:1] if color is None else color
            if (visible != color).any():
                return None
        alphas.update(np.unique(colors >> 24).tolist())
    if color is None or len(alphas) < 2:
        return None
    red, green, blue, _ = unpack(color)[0].tolist()
    return Strokes((red, green, blue), tuple(sorted(alphas)))


def _colors(pixels: Mask | ColorRuns, colormap: Mask | None) -> Iterator[Packed]:
    if isinstance(pixels, ColorRuns):
        yield pixels.colors
        return
    # A coarse grid comes first, since it shows two colors in most masks.
    yield color_runs(pixels[::16, ::16], colormap)[0]
    for _, band in bands(pixels):
        yield color_runs(band, colormap)[0]
