"""One item's labels as colors, with its photo."""

from __future__ import annotations

import io
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from maskconv.dataset.items import Item
from maskconv.dataset.reach import Reach, last_part
from maskconv.dataset.samples import Sample
from maskconv.dataset.scans import holds_volume
from maskconv.files import photo_pixels
from maskconv.files.images import decode_header, read_header
from maskconv.files.listing import PHOTO_FOLDERS, stem
from maskconv.files.raster import Header, Storage, require_size
from maskconv.files.text import read_bytes
from maskconv.formats.format import Format
from maskconv.formats.reading import Reading
from maskconv.model import Color, LabelError, Point, Size
from maskconv.pixels.runs import Mask, count_values
from maskconv.report import regions
from maskconv.report.colors import NO_CLASS, apart, shown_color
from maskconv.report.regions import MAX_PIXELS, Flags, Regions
from maskconv.report.slices import NO_FOCUS, Focus

_MOST_IN_WINDOWS = 1 << 32  # pixels


@dataclass
class Preview:
    colors: Mask  # (H, W, 3)
    labeled: Flags | None = None  # where the colors cover a photo; None: everywhere
    photo: Image.Image | None = None
    boxes: list[tuple[list[Point], Color]] = field(default_factory=list)
    legend: Mapping[int, Color] = field(default_factory=dict)  # the classes in it, and IGNORE
    regions: Regions | None = None
    fill: int = 70  # of 255, so that the photo stays clear and a wrong label shows against it
    aspect: float = 1  # the height of a pixel, if its width is 1

    @property
    def size(self) -> Size:
        return self.colors.shape[1], self.colors.shape[0]

    @property
    def slice_number(self) -> int | None:
        return self.regions.slice.number if self.regions and self.regions.slice else None

    @property
    def where(self) -> str:
        """The end of a caption, which names the slice of a volume."""
        return "" if self.slice_number is None else f", in slice {self.slice_number}"


def load(item: Item, source: Format, reading: Reading, focus: Focus = NO_FOCUS) -> Preview:
    """Raises LabelError for a file that cannot be shown."""
    found = regions.read(item, source, reading, focus=focus)
    legend = apart({index: shown_color(reading.classes, index) for index in classes_in(found)})
    preview = colored(found, legend, [reading.classes.background])
    preview.photo = photo_for(item, found.sample, found.size)
    return preview


def classes_in(found: Regions) -> list[int]:
    indices = {found.regions[slot].index for slot in count_values(found.slots)}
    indices.update(index for _, index in found.boxes)
    return sorted(index for index in indices if index is not None)


def colored(
    found: Regions, legend: Mapping[int, Color], backgrounds: Collection[int | None]
) -> Preview:
    colors = []
    is_labeled = []
    for region in found.regions:
        if region.index is None:
            colors.append(region.color or NO_CLASS)
            is_labeled.append(not region.is_blank)
        else:
            colors.append(legend.get(region.index, NO_CLASS))
            is_labeled.append(region.index not in backgrounds)
    boxes = [(points, legend[index]) for points, index in found.boxes]
    pixels = np.array(colors, np.uint8).take(found.slots, axis=0)
    labeled = np.array(is_labeled).take(found.slots)
    return Preview(pixels, labeled, None, boxes, legend, found, aspect=found.aspect)


class PhotoFile(NamedTuple):
    path: str  # empty for one that is embedded
    data: bytes
    header: Header
    is_turned: bool  # by its EXIF tag, since the labels do not fit it as it is stored

    @property
    def size(self) -> Size:
        return self.header.shown_size if self.is_turned else self.header.size

    @property
    def is_plain(self) -> bool:
        """Whether a browser shows these bytes as the labels need them."""
        storage = self.header.storage
        is_usual = not storage.is_deep and storage.bands in (1, 3)
        return is_usual and self.header.suffix in (".jpg", ".png") and self.header.orientation == 1

    def decoded(self) -> Image.Image:
        pixels = photo_pixels.decode(self.data, "", MAX_PIXELS)
        if self.is_turned:
            pixels = photo_pixels.turned(pixels, self.header.orientation)
        return Image.fromarray(photo_pixels.for_display(pixels, self.header.storage))


def photo_files(item: Item, sample: Sample, size: Size | None) -> Iterator[PhotoFile]:
    """The likeliest first. `size` is that of the labels, if they can be read."""
    for source, certain in _photo_sources(item, sample):
        path = source if isinstance(source, str) else ""
        with suppress(LabelError):  # A photo is only decoration.
            data = _data(source) if isinstance(source, str) else source
            header = decode_header(io.BytesIO(data), "")
            require_size(header.size, MAX_PIXELS, path)
            photo = PhotoFile(path, data, header, header.size != size)
            if certain or size in (None, photo.size):
                yield photo


def _data(path: str) -> bytes:
    """Of a large photo, a smaller copy."""
    size = read_header(path).size
    if regions.shown_size(size) == size:
        return read_bytes(path)
    return _reduced(path, os.path.getmtime(path))


@lru_cache(maxsize=4)  # A page asks for several pictures of one item.
def _reduced(path: str, _saved: float) -> bytes:
    from maskconv.files.photo_windows import PhotoWindows

    header = read_header(path)
    # Only a TIFF is read in windows.
    photo = PhotoWindows(path, _MOST_IN_WINDOWS if header.suffix == ".tif" else MAX_PIXELS)
    pixels = photo.reduced(regions.shown_size(header.size))
    return photo_pixels.encode(
        photo_pixels.for_display(pixels, header.storage), ".jpg", Storage(), path
    )


def photo_for(item: Item, sample: Sample, size: Size) -> Image.Image | None:
    for photo in photo_files(item, sample, size):
        with suppress(LabelError):
            return photo.decoded()
    return None


def _photo_sources(item: Item, sample: Sample) -> Iterator[tuple[str | bytes, bool]]:
    """Each with whether it is known to be the photo. The rest are guesses by name."""
    if holds_volume(item):
        yield from [(sample.embedded.data(), True)] if sample.embedded else []
        return
    folder = os.path.dirname(item.path)
    photo = item.photo
    if photo.path and photo.is_given:
        yield photo.path, True
    if sample.embedded:
        yield sample.embedded.data(), True
    if photo.path:
        yield photo.path, True
    name = stem(last_part(photo.name or item.path))
    reach = Reach([folder])
    places = [f"{up}{sub}/" for up in ("", "../") for sub in PHOTO_FOLDERS]
    guesses = [f"{place}{name}{suffix}" for place in places for suffix in (".jpg", ".png")]
    for guess in (f"{name}.jpg", *guesses):
        path = reach.follow(folder, guess, "" if item.place else item.path)
        if path and path != item.path and os.path.isfile(path):
            yield path, False
