"""A photo's pixels, a part at a time. Only a large TIFF is not decoded all at once for that."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from maskconv.files import photo_pixels, tiff
from maskconv.files.images import read_header, read_image_bytes
from maskconv.files.photo_pixels import Pixels
from maskconv.files.raster import Window, decoding, require_size
from maskconv.files.text import reading
from maskconv.model import Size
from maskconv.pixels.packed import Rows, gathered, is_large
from maskconv.pixels.runs import nearest

_BAND = 1 << 22  # pixels
_AHEAD = 8192  # columns, which the next tiles of the row will need
_MASK_FILE = ".msk"  # follows the photo's whole name


class PhotoWindows:
    """The pixels are those of `photo_pixels.decode`. Neighboring windows are the quickest."""

    def __init__(self, path: str, max_pixels: int) -> None:
        self.path = path
        self.max_pixels = max_pixels
        self.header = read_header(path)
        self._kept: tuple[Window, Pixels] | None = None

    @cached_property
    def parts(self) -> tiff.Parts | None:
        if self.header.suffix != ".tif":
            return None
        with reading(self.path), decoding(self.path):
            parts = tiff.Parts(self.path, self.max_pixels, any_bands=True)
        return parts if parts.is_readable else None

    def read(self, window: Window) -> Pixels:
        if self._kept is None or not self._kept[0].holds(window):
            self._kept = None  # Two blocks would take twice the memory.
            self._kept = self._block_around(window)
        return window.of(self._kept[1], self._kept[0]).copy()  # A view would keep the block alive.

    def _block_around(self, window: Window) -> tuple[Window, Pixels]:
        if is_large(self.header.size) and self.parts:
            right = max(window.right, min(window.left + _AHEAD, self.header.size[0]))
            block = self.parts.around(window._replace(right=right))
            with reading(self.path), decoding(self.path):
                return block, photo_pixels.of_raster(self.parts.raster(block))
        whole = photo_pixels.decode(
            read_image_bytes(self.path, self.max_pixels), self.path, self.max_pixels
        )
        return Window(0, 0, *self.header.size), whole

    def band_windows(self) -> Iterator[Window]:
        """All of it, a few rows at a time."""
        width, height = self.header.size
        rows = max(1, _BAND // width)
        # In step with the file's own strips or tiles, so that none is decoded twice.
        block = self.parts.around(Window(0, 0, 1, rows)).bottom if self.parts else rows
        for start in range(0, height, block):
            end = min(start + block, height)
            yield from (
                Window(0, top, width, min(top + rows, end)) for top in range(start, end, rows)
            )

    def bands(self) -> Iterator[Pixels]:
        return map(self.read, self.band_windows())

    def reduced(self, size: Size) -> Pixels:
        """By nearest neighbor."""
        rows = nearest(self.header.size[1], size[1])
        columns = nearest(self.header.size[0], size[0])
        parts = []
        for window in self.band_windows():
            own = rows[slice(*rows.searchsorted([window.top, window.bottom]))] - window.top
            if len(own):
                parts.append(self.read(window)[np.ix_(own, columns)])
        return np.concatenate(parts)


def require_room(size: Size, photo: str | None, max_pixels: int, path: str) -> None:
    """For a label above the limit that is held in parts: its photo must bear out its size."""
    windows = PhotoWindows(photo, max_pixels) if photo else None
    if not (windows and windows.header.size == size and windows.parts):
        require_size(size, max_pixels, path)


def pixels_without_data(path: str, max_pixels: int) -> Rows | None:
    """Flags, by a mask band, by an alpha band, or by the value in every band. None for no mark."""
    photo = PhotoWindows(path, max_pixels)
    storage = photo.header.storage
    size = photo.header.size
    if storage.has_mask_band and (parts := photo.parts):
        with reading(path), decoding(path):
            return gathered((~parts.shown(window) for window in photo.band_windows()), size)
    if os.path.isfile(path + _MASK_FILE) and read_header(path + _MASK_FILE).size == size:
        masks = PhotoWindows(path + _MASK_FILE, max_pixels).bands()
        return gathered((_in_every_band(band, 0) for band in masks), size)
    if storage.no_data is not None or storage.dtype.startswith("float"):
        return gathered((_in_every_band(band, storage.no_data) for band in photo.bands()), size)
    return _transparent(photo) if storage.may_have_alpha else None


def _in_every_band(pixels: Pixels, no_data: float | None) -> NDArray[np.bool_]:
    first, *others = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    missing = photo_pixels.is_missing(first, no_data)
    for band in others if missing.any() else ():
        missing &= photo_pixels.is_missing(band, no_data)
    return missing


def _transparent(photo: PhotoWindows) -> Rows | None:
    """GDAL marks any fourth band of 8 bits as alpha, and infrared is 0 over water."""
    opaque = visible = 0
    has_picture = False

    def flags() -> Iterator[NDArray[np.bool_]]:
        nonlocal opaque, visible, has_picture
        for band in photo.bands():
            alpha = band[..., -1]
            # Beside colors of 16 bits, GDAL has long written 255 for opaque too.
            opaque += int(np.count_nonzero((alpha == 255) | (alpha == np.iinfo(alpha.dtype).max)))
            visible += int(np.count_nonzero(alpha))
            has_picture = has_picture or bool((band != band[0, 0]).any())
            yield alpha == 0

    transparent = gathered(flags(), photo.header.size)
    is_alpha = 2 * opaque >= visible if visible else not has_picture
    return transparent if is_alpha else None
