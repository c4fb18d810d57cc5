"""The colors that an image shows, whatever its mode."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from maskconv.files.raster import UNSUPPORTED_IMAGE, Raster, unsupported
from maskconv.pixels.runs import Mask, count_values
from maskconv.rules.masks import first_position, held, without_color


class Colors(NamedTuple):
    pixels: Mask  # RGB, RGBA, or single-channel
    colormap: Mask | None  # (256, 4), for single-channel pixels


def colors_of(raster: Raster, path: str) -> Colors:
    pixels = raster.pixels
    transparent = raster.transparent
    if pixels.dtype != np.uint8:
        # Editors widen 8-bit colors to 16 bits by repeating the byte.
        if pixels.dtype != np.uint16 or raster.bits != 16 or (pixels % 257).any():
            hint = "If it holds ids, use `maskconv remap`. If not, export it as an 8-bit PNG."
            raise unsupported(path, f"holds {raster.bits}-bit values, not 8-bit colors", hint)
        pixels = (pixels // 257).astype(np.uint8)
        transparent = tuple(v // 257 for v in transparent)
    if pixels.ndim == 2:
        if raster.colormap is not None:
            _require_colors(raster, path)
            own = np.ascontiguousarray(raster.colormap)  # Any spare rows go unused.
            return Colors(pixels, own if len(own) == 256 else np.resize(own, (256, 4)))
        levels = np.arange(256)
        grays = np.minimum(levels * (255 // (2 ** min(raster.bits, 8) - 1)), 255)
        alphas = np.where(np.isin(levels, transparent), 0, 255)
        return Colors(pixels, np.column_stack([grays, grays, grays, alphas]).astype(np.uint8))
    if pixels.shape[2] == 2:
        return Colors(pixels[..., [0, 0, 0, 1]], None)
    if transparent:
        opaque = (pixels != np.array(transparent, np.uint16)).any(axis=2)
        return Colors(np.dstack([pixels, opaque * np.uint8(255)]), None)
    return Colors(pixels, None)


def _require_colors(raster: Raster, path: str) -> None:
    if missing := without_color(raster):
        values = held(missing, count_values(raster.pixels))
        message = f"holds {values}, for which its own palette has no color"
        hint = (
            "If its stored values are the classes, read it by value, with `maskconv convert "
            "--from index`. Otherwise export it again with all of its colors."
        )
        raise UNSUPPORTED_IMAGE.error(path, message, hint, first_position(raster.pixels, missing))


def alpha_as_gray(raster: Raster, path: str) -> Raster:
    pixels, colormap = colors_of(raster, path)
    if colormap is not None:
        alphas = colormap[:, 3][pixels]
    elif pixels.shape[2] == 4:
        alphas = np.ascontiguousarray(pixels[..., 3])
    else:
        alphas = None
    # Read by its alpha, an ordinary color mask would become all foreground.
    has_alpha = alphas is not None and (colormap is None or colormap[:, 3].min() < 255)
    if alphas is None or not has_alpha or (alphas.min() == 255 and (pixels != pixels[0, 0]).any()):
        hint = "Convert this file without --alpha."
        raise unsupported(path, "has no transparency for --alpha to read", hint)
    return raster._replace(
        pixels=alphas, bits=8, colormap=None, transparent=(), white_is_zero=False
    )
