"""A large TIFF of labels, a few rows at a time. Any other image is one band."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from maskconv.files.images import read_header, read_raster
from maskconv.files.listing import TIFF_SUFFIXES
from maskconv.files.raster import Raster, Window, decoding
from maskconv.files.text import reading
from maskconv.files.volumes.reading import is_volume
from maskconv.pixels.packed import is_large

if TYPE_CHECKING:
    from maskconv.files.tiff import Parts

_BAND = 1 << 23  # pixels
_GLANCES = 12
_GLANCE = 4096, 8  # columns and rows
_ANY_SIZE = 1 << 62


def parts_of(path: str, max_pixels: int) -> Parts | None:
    """None for an image that is read all at once."""
    if not path.lower().endswith(TIFF_SUFFIXES):
        return None
    if not is_large(read_header(path).size) or is_volume(path):
        return None
    from maskconv.files.tiff import Parts

    with reading(path), decoding(path):
        parts = Parts(path, max_pixels, any_bands=False)
    return parts if parts.is_readable else None


def bands_in(parts: Parts) -> Iterator[tuple[int, Raster]]:
    """Each with its top row."""
    width, height = parts.size
    rows = max(1, _BAND // width)
    block = parts.around(Window(0, 0, 1, min(rows, height))).bottom
    for top in range(0, height, block):
        with reading(parts.path), decoding(parts.path):
            raster = parts.label(Window(0, top, width, min(top + block, height)))
        for start in range(0, len(raster.pixels), 2 * rows):
            yield top + start, raster._replace(pixels=raster.pixels[start : start + 2 * rows])


def read_bands(path: str, max_pixels: int) -> Iterator[Raster]:
    if parts := parts_of(path, max_pixels):
        return (raster for _, raster in bands_in(parts))
    return iter([read_raster(path, max_pixels)])


def read_glance(path: str, max_pixels: int) -> Raster:
    """Enough to see what kind of image it is: of a large one, some rows along its diagonal."""
    parts = parts_of(path, _ANY_SIZE)
    if parts is None or is_large(parts.around(Window(0, 0, 1, 1)).size):
        return read_raster(path, max_pixels)
    width, height = map(min, parts.size, _GLANCE)
    rasters = []
    for number in range(_GLANCES):
        left = (parts.size[0] - width) * number // (_GLANCES - 1)
        top = (parts.size[1] - height) * number // (_GLANCES - 1)
        with reading(path), decoding(path):
            raster = parts.raster(Window(left, top, left + width, top + height))
        rasters.append(raster._replace(pixels=raster.pixels.copy()))  # It frees the whole block.
    return rasters[0]._replace(pixels=np.concatenate([raster.pixels for raster in rasters]))
