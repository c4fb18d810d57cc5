"""The copy of an item's photo. It is byte for byte, unless its writer or an edit needs another."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from maskconv.dataset.items import Item
from maskconv.dataset.reach import where_is
from maskconv.dataset.samples import Sample
from maskconv.files.embedded import Embedded
from maskconv.files.images import decode_header, read_header
from maskconv.files.raster import Header, Storage, Window
from maskconv.files.text import byte_pieces, read_bytes, reading
from maskconv.formats.writer import Content, PhotoNeeds
from maskconv.frames.frame import Frame
from maskconv.model import Size
from maskconv.pixels.packed import is_large
from maskconv.rules.photos import LABEL_WITHOUT_PHOTO, SIZE_MISMATCH, require_bands

if TYPE_CHECKING:
    from maskconv.files.photo_windows import PhotoWindows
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
    frame: Frame | None = None  # of its label
    is_geotiff: bool = False  # It must be one, whatever the photo is.
    _last_tile: tuple[Square, NDArray[Any]] | None = None  # Each band may need it for its file.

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
        require_bands(self.bands, storage.bands, self.path, "band", "photo")
        names = tuple(storage.band_names[n - 1] for n in self.bands if storage.band_names)
        return storage._replace(bands=len(self.bands), may_have_alpha=False, band_names=names)

    @property
    def _is_gray_among_others(self) -> bool:
        """Such a photo is the same in red, green and blue."""
        is_gray = self.header.storage.bands == 1 and not self.more_paths
        return is_gray and self.bands is not None and max(self.bands) <= 3

    @cached_property
    def suffix(self) -> str:
        if self._needs_tags:
            return ".tif"
        if self.needs == PhotoNeeds():
            given = "" if self.embedded else os.path.splitext(self.path)[1]
            return given or self.header.suffix
        if self.is_geotiff:
            return ".tif"
        storage = self.storage
        allowed = self.needs.suffixes or tuple(s for s in _WRITTEN if _can_hold(s, storage))
        if self.is_cut or self._changes_bands:  # One more JPEG would lose a little more.
            allowed = tuple(suffix for suffix in allowed if suffix != ".jpg") or allowed
        return self.header.suffix if self.header.suffix in allowed else allowed[0]

    @property
    def _changes_bands(self) -> bool:
        return bool(self.bands or self.more_paths)

    @cached_property
    def _needs_tags(self) -> bool:
        """Whether a copy of its bytes would lose the frame, which a world file may give."""
        if self.frame is None or self.embedded:
            return False
        if not self.is_geotiff and (self.header.suffix != ".tif" or self.needs.suffixes):
            return False
        with reading(self.path), open(self.path, "rb") as file:
            own = decode_header(file, self.path).frame
        return own is None or own != self.header.frame

    def contents(self, piece: Sample, square: Square | None) -> list[Content]:
        """For each file of the copy, or of one tile. `piece` is its label."""
        if self.needs == PhotoNeeds() and not self._needs_tags:
            return [self._bytes]
        files = range(max(1, self.needs.band_files))
        return [partial(self._content, piece, square, number) for number in files]

    def _content(
        self, piece: Sample, square: Square | None, number: int
    ) -> bytes | Iterable[bytes]:
        from maskconv.files import photo_pixels, tiff_writing

        if square is None and self._is_fit_as_it_is():
            return self._bytes()
        storage = Storage() if self.needs.band_files else self.storage
        storage = storage._replace(no_data=self._no_data)
        if square is None and self.is_in_windows and self.suffix == ".tif":
            bands = (self._band(self._finished(band), number) for band in self.stored_bands())
            return tiff_writing.encode_bands(bands, piece.size[1], storage, piece.frame)
        pixels = self._band(self.pixels if square is None else self._tile(square), number)
        shown = None
        if storage.has_mask_band and piece.no_data is not None and not self.needs.suffixes:
            shown = ~piece.no_data[:]
        return photo_pixels.encode(pixels, self.suffix, storage, self.path, piece.frame, shown)

    def _band(self, pixels: NDArray[Any], number: int) -> NDArray[Any]:
        """For the file of this number."""
        if not self.needs.band_files:
            return pixels
        bands = np.atleast_3d(pixels)
        return bands[..., number if bands.shape[2] > 1 else 0]

    def _is_fit_as_it_is(self) -> bool:
        from maskconv.files import photo_pixels

        header = self.header
        needs = self.needs
        if self.suffix != header.suffix or header.orientation != 1 or self._changes_bands:
            return False
        if self._needs_tags:
            return False
        if self.new_size not in (None, header.size) or (needs.scale and self.storage.is_deep):
            return False
        if needs.band_files:  # A TIFF may have missing data, or a compression that is not read.
            return needs.band_files == header.storage.bands == 1 and self.suffix != ".tif"
        if not self._must_be_rgb:
            return True
        return self.suffix != ".tif" and photo_pixels.is_rgb(self._data(), self.suffix)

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

    def _tile(self, square: Square) -> NDArray[Any]:
        """Where the photo ends, it has no data, or is black."""
        if self._last_tile and self._last_tile[0] == square:
            return self._last_tile[1]
        left, top, side = square
        if self.is_in_windows:
            width, height = self.header.size
            window = Window(left, top, min(left + side, width), min(top + side, height))
            shown = self._finished(self.stored(window))
        else:
            shown = self.pixels[top : top + side, left : left + side]
        tile = np.zeros((side, side, *shown.shape[2:]), shown.dtype)
        if self._no_data is not None and shown.shape[:2] != tile.shape[:2]:
            with np.errstate(all="ignore"):  # A file may declare a value that it cannot store.
                tile[:] = np.array(self._no_data).astype(tile.dtype)
        tile[: shown.shape[0], : shown.shape[1]] = shown
        self._last_tile = square, tile
        return tile

    def _data(self) -> bytes:
        return self.embedded.data() if self.embedded else read_bytes(self.path)

    def _bytes(self) -> Iterable[bytes]:
        return [self.embedded.data()] if self.embedded else byte_pieces(self.path)

    @property
    def is_in_windows(self) -> bool:
        """Whether it is large, and each part of its copy comes from the same part of it."""
        is_in_place = self.header.orientation == 1 and self.new_size in (None, self.header.size)
        return is_large(self.header.size) and is_in_place and not self.embedded

    @cached_property
    def _windows(self) -> list[PhotoWindows]:
        from maskconv.files.photo_windows import PhotoWindows

        return [PhotoWindows(path, self.max_pixels) for path in (self.path, *self.more_paths)]

    def stored_bands(self) -> Iterator[NDArray[Any]]:
        """`stored`, a few rows at a time if it is large."""
        if not self.is_in_windows:
            return iter([self.stored()])
        return map(self.stored, self._windows[0].band_windows())

    def stored(self, window: Window | None = None) -> NDArray[Any]:
        """The bands of all its files, or those that were chosen."""
        from maskconv.files import photo_pixels

        for path in self.more_paths:
            if read_header(path).size != self.header.size:
                hint = "Give every channel of a photo one size."
                raise SIZE_MISMATCH.error(path, f"has another size than {self.path}", hint)
        if window:
            pixels, *more = (photo.read(window) for photo in self._windows)
        else:
            pixels = photo_pixels.decode(self._data(), self.path, self.max_pixels)
            more = [photo_pixels.decode(read_bytes(p), p, self.max_pixels) for p in self.more_paths]
        if more:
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
        return self._finished(self.upright())

    def _finished(self, pixels: NDArray[Any]) -> NDArray[Any]:
        from maskconv.files import photo_pixels

        needs = self.needs
        storage = self.storage
        if needs.drops_alpha and pixels.ndim == 3:  # A palette may have added a band.
            pixels = pixels[..., : storage.bands - storage.may_have_alpha]
        if needs.scale and storage.is_deep:
            pixels = photo_pixels.to_8_bits(pixels, needs.scale, storage.no_data)
        elif needs.any_bands and storage.is_deep:
            missing = photo_pixels.is_missing(pixels, storage.no_data)
            pixels = np.where(missing, pixels.dtype.type(0), pixels)
        if self.new_size and not self.is_in_windows:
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
