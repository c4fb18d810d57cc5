"""The copy of an item's photo. It is byte for byte, unless its writer or an edit needs another."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from maskconv.dataset.items import Item
from maskconv.dataset.reach import where_is
from maskconv.dataset.samples import Sample
from maskconv.files.embedded import Embedded
from maskconv.files.images import read_header
from maskconv.files.raster import Header, Storage
from maskconv.files.text import read_bytes
from maskconv.formats.writer import PhotoNeeds
from maskconv.messages import count
from maskconv.model import Size
from maskconv.rules.photos import LABEL_WITHOUT_PHOTO, MISSING_BAND, SIZE_MISMATCH

if TYPE_CHECKING:
    from maskconv.pipeline.tiling import Square

_WRITTEN = (".png", ".jpg", ".tif", ".bmp", ".webp")


@dataclass
class PhotoCopy:
    """The photo is opened only as far as it is needed, and decoded at most once."""

    path: str  # of the photo, or of the label file that holds it
    embedded: Embedded | None
    label_size: Size
    needs: PhotoNeeds
    max_pixels: int
    more_paths: tuple[str, ...] = ()  # as in `Photo`
    channel_names: tuple[str, ...] = ()
    new_size: Size | None = None
    is_cut: bool = False
    bands: tuple[int, ...] | None = None  # from --bands

    @cached_property
    def header(self) -> Header:
        return self.embedded.header() if self.embedded else read_header(self.path)

    @cached_property
    def storage(self) -> Storage:
        """Of `stored`."""
        storage = self.header.storage
        if self.more_paths:
            files = [storage, *(read_header(path).storage for path in self.more_paths)]
            dtype = np.result_type(*(file.dtype for file in files)).name
            storage = Storage(sum(file.bands for file in files), dtype, no_data=storage.no_data)
        if len(self.channel_names) == storage.bands:
            storage = storage._replace(band_names=self.channel_names, may_have_alpha=False)
        if not self.bands or self._is_gray_among_others:
            return storage
        if max(self.bands) > storage.bands:
            message = f"has {count(storage.bands, 'band')}, but --bands names {max(self.bands)}"
            raise MISSING_BAND.error(self.path, message, "Name only bands that every photo has.")
        names = tuple(storage.band_names[n - 1] for n in self.bands if storage.band_names)
        return storage._replace(bands=len(self.bands), may_have_alpha=False, band_names=names)

    @property
    def _is_gray_among_others(self) -> bool:
        """Such a photo is the same in red, green and blue."""
        is_gray = self.header.storage.bands == 1 and not self.more_paths
        return is_gray and self.bands is not None and max(self.bands) <= 3

    @cached_property
    def suffix(self) -> str:
        if self.needs == PhotoNeeds():
            given = "" if self.embedded else os.path.splitext(self.path)[1]
            return given or self.header.suffix
        storage = self.storage
        allowed = self.needs.suffixes or tuple(s for s in _WRITTEN if _can_hold(s, storage))
        if self.is_cut or self._changes_bands:  # One more JPEG would lose a little more.
            allowed = tuple(suffix for suffix in allowed if suffix != ".jpg") or allowed
        return self.header.suffix if self.header.suffix in allowed else allowed[0]

    @property
    def _changes_bands(self) -> bool:
        return bool(self.bands or self.more_paths)

    def contents(self, square: Square | None = None) -> list[Callable[[], bytes]]:
        """For each file of the copy, or of one tile."""
        if self.needs == PhotoNeeds():
            return [self._data]
        files = range(max(1, self.needs.band_files))
        return [partial(self._content, square, number) for number in files]

    def _content(self, square: Square | None, number: int) -> bytes:
        from maskconv.files import photo_pixels

        if square is None and self._is_fit_as_it_is():
            return self._data()
        pixels = self.pixels if square is None else self._tile(*square)
        storage = self.storage._replace(no_data=self._no_data)
        if self.needs.band_files:
            bands = np.atleast_3d(pixels)
            pixels = bands[..., number if bands.shape[2] > 1 else 0]
            storage = Storage()
        return photo_pixels.encode(pixels, self.suffix, storage, self.path)

    def _is_fit_as_it_is(self) -> bool:
        from maskconv.files import photo_pixels

        header = self.header
        needs = self.needs
        if self.suffix != header.suffix or header.orientation != 1 or self._changes_bands:
            return False
        if self.new_size not in (None, header.size) or (needs.scale and self.storage.is_deep):
            return False
        if needs.band_files:  # A TIFF may have missing data, or a compression that is not read.
            return needs.band_files == header.storage.bands == 1 and self.suffix != ".tif"
        return not self._must_be_rgb or photo_pixels.is_rgb(self._data(), self.suffix)

    @property
    def _must_be_rgb(self) -> bool:
        """A trainer of ordinary photos would take the second of two bands for transparency."""
        needs = self.needs
        is_dropped = needs.drops_alpha and self.storage.may_have_alpha
        has_two_bands = self.storage.bands == 2 and not is_dropped
        return needs.rgb or (has_two_bands and bool(needs.suffixes) and not needs.any_bands)

    @property
    def _no_data(self) -> float | None:
        """The mark in `pixels`. A trainer knows of none."""
        return None if self.needs.suffixes else self.storage.no_data

    def _tile(self, left: int, top: int, side: int) -> NDArray[Any]:
        """Black where the photo ends."""
        shown = self.pixels[top : top + side, left : left + side]
        square = np.zeros((side, side, *shown.shape[2:]), shown.dtype)
        square[: shown.shape[0], : shown.shape[1]] = shown
        return square

    def _data(self) -> bytes:
        return self.embedded.data() if self.embedded else read_bytes(self.path)

    def stored(self) -> NDArray[Any]:
        """The bands of all its files, or those that were chosen."""
        from maskconv.files import photo_pixels

        pixels = photo_pixels.decode(self._data(), self.path, self.max_pixels)
        if self.more_paths:
            more = [photo_pixels.decode(read_bytes(p), p, self.max_pixels) for p in self.more_paths]
            for path, channel in zip(self.more_paths, more, strict=True):
                if channel.shape[:2] != pixels.shape[:2]:
                    hint = "Give every channel of a photo one size."
                    raise SIZE_MISMATCH.error(path, f"has another size than {self.path}", hint)
            pixels = np.dstack([pixels, *more])
        if self.bands and not self._is_gray_among_others:
            pixels = np.atleast_3d(pixels)[..., [number - 1 for number in self.bands]]
        return pixels

    def upright(self) -> NDArray[Any]:
        """Turned as the label is. One that fits only the stored pixels was drawn on those."""
        from maskconv.files import photo_pixels

        header = self.header
        is_stored = self.needs.labels_fit == "stored" and self.label_size == header.size
        if self.label_size == header.shown_size and not is_stored:
            return photo_pixels.turned(self.stored(), header.orientation)
        return self.stored()

    @cached_property
    def pixels(self) -> NDArray[Any]:
        """As the copy has them."""
        from maskconv.files import photo_pixels

        needs = self.needs
        storage = self.storage
        pixels = self.upright()
        if needs.drops_alpha and pixels.ndim == 3:  # A palette may have added a band.
            pixels = pixels[..., : storage.bands - storage.may_have_alpha]
        if needs.scale and storage.is_deep:
            pixels = photo_pixels.to_8_bits(pixels, needs.scale, storage.no_data)
        elif needs.any_bands and storage.is_deep:
            missing = photo_pixels.is_missing(pixels, storage.no_data)
            pixels = np.where(missing, pixels.dtype.type(0), pixels)
        if self.new_size:
            pixels = photo_pixels.resized(pixels, self.new_size, self._no_data)
        return photo_pixels.as_rgb(pixels) if self._must_be_rgb else pixels

    def for_a_program(self) -> NDArray[Any]:
        """An ordinary photo as RGB, and any other as it is stored."""
        from maskconv.files import photo_pixels

        storage = self.storage
        pixels = self.upright()
        if storage.is_deep or self.more_paths:
            return pixels
        if storage.may_have_alpha and photo_pixels.is_transparency(pixels[..., -1]):
            return photo_pixels.as_rgb(pixels[..., :-1])
        return photo_pixels.as_rgb(pixels) if storage.bands in (1, 3) else pixels


def _can_hold(suffix: str, storage: Storage) -> bool:
    # Only a TIFF can say that its second or fourth band is no transparency.
    if storage.bands in (2, 4) and not storage.may_have_alpha:
        return suffix == ".tif"
    return storage.fits_in(suffix)


def copy_for(item: Item, sample: Sample, needs: PhotoNeeds, max_pixels: int) -> PhotoCopy:
    path = item.photo.path
    # The tool showed the embedded photo, so a file stands for it only if it fits as stored.
    if sample.embedded and not (path and read_header(path)[:2] == (sample.size, 1)):
        return PhotoCopy(item.path, sample.embedded, sample.size, needs, max_pixels)
    if path:
        # A link can give any file a photo's name. Pillow cannot read HEIC, which is only copied.
        if os.path.islink(path) or not path.lower().endswith(".heic"):
            read_header(path)
        channels = item.photo.more_paths, item.photo.channel_names
        return PhotoCopy(path, None, sample.size, needs, max_pixels, *channels)
    hint = where_is(item.photo, "Put the photo beside the label, or name its folder with --images.")
    raise LABEL_WITHOUT_PHOTO.error(item.path, "has no photo to copy", hint, item.place)
