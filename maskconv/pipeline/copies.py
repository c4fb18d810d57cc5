"""The copy of an item's photo. It is byte for byte, unless its writer or an edit needs another."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskconv.dataset.items import Item
from maskconv.dataset.reach import where_is
from maskconv.dataset.samples import Sample
from maskconv.files.embedded import EmbeddedPhoto
from maskconv.files.images import read_header
from maskconv.files.raster import Header
from maskconv.files.text import read_bytes
from maskconv.formats.writer import PhotoNeeds
from maskconv.model import Size
from maskconv.rules.photos import LABEL_WITHOUT_PHOTO

_WRITTEN = (".png", ".jpg", ".tif", ".bmp", ".webp")


@dataclass
class PhotoCopy:
    """The photo is opened only as far as it is needed, and decoded at most once."""

    path: str  # of the photo, or of the label file that holds it
    embedded: EmbeddedPhoto | None
    label_size: Size
    needs: PhotoNeeds
    max_pixels: int
    new_size: Size | None = None
    is_cut: bool = False

    @cached_property
    def header(self) -> Header:
        return self.embedded.header() if self.embedded else read_header(self.path)

    @cached_property
    def suffix(self) -> str:
        if self.needs == PhotoNeeds():
            own = "" if self.embedded else os.path.splitext(self.path)[1]
            return own or self.header.suffix
        allowed = self.needs.suffixes or _WRITTEN
        if self.is_cut:  # A JPEG of each tile would lose a little more.
            allowed = tuple(suffix for suffix in allowed if suffix != ".jpg") or allowed
        return self.header.suffix if self.header.suffix in allowed else allowed[0]

    def content(self) -> bytes:
        if self.needs == PhotoNeeds():
            return self._data()
        from maskconv.files import photo_pixels

        if (
            self.suffix == self.header.suffix
            and self.header.orientation == 1
            and not self._is_resized
        ):
            data = self._data()
            if not self.needs.rgb or photo_pixels.is_rgb(data, self.suffix):
                return data
        return photo_pixels.encode(self.pixels, self.suffix, self.path)

    @property
    def _is_resized(self) -> bool:
        return self.new_size not in (None, self.header.size)

    def tile(self, left: int, top: int, side: int) -> bytes:
        """Black where the photo ends."""
        from maskconv.files import photo_pixels

        shown = self.pixels[top : top + side, left : left + side]
        square = np.zeros((side, side, *shown.shape[2:]), shown.dtype)
        square[: shown.shape[0], : shown.shape[1]] = shown
        return photo_pixels.encode(square, self.suffix, self.path)

    def _data(self) -> bytes:
        return self.embedded.data() if self.embedded else read_bytes(self.path)

    @cached_property
    def pixels(self) -> NDArray[Any]:
        """Turned as the label is. One that fits only the stored pixels was drawn on those."""
        from maskconv.files import photo_pixels

        pixels = photo_pixels.decode(self._data(), self.path, self.max_pixels)
        if self.label_size == self.header.shown_size:
            pixels = photo_pixels.turned(pixels, self.header.orientation)
        if self.new_size:
            pixels = photo_pixels.resized(pixels, self.new_size)
        return photo_pixels.as_rgb(pixels, self.path) if self.needs.rgb else pixels


def copy_for(item: Item, sample: Sample, needs: PhotoNeeds, max_pixels: int) -> PhotoCopy:
    path = item.photo.path
    # The tool showed the embedded photo, so a file stands for it only if it fits as stored.
    if sample.embedded and not (path and read_header(path)[:2] == (sample.size, 1)):
        return PhotoCopy(item.path, sample.embedded, sample.size, needs, max_pixels)
    if path:
        # A link can give any file a photo's name. Pillow cannot read HEIC, which is only copied.
        if os.path.islink(path) or not path.lower().endswith(".heic"):
            read_header(path)
        return PhotoCopy(path, None, sample.size, needs, max_pixels)
    hint = where_is(item.photo, "Put the photo beside the label, or name its folder with --images.")
    raise LABEL_WITHOUT_PHOTO.error(item.path, "has no photo to copy", hint, item.place)
