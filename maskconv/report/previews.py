"""One item's labels as colors, read again for a picture. It shows what it can of a faulty one."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from maskconv.dataset.items import Item
from maskconv.dataset.reach import Reach, last_part
from maskconv.dataset.samples import Object, Sample, layers
from maskconv.files import photo_pixels
from maskconv.files.images import decode_header
from maskconv.files.listing import PHOTO_FOLDERS, stem
from maskconv.files.text import read_bytes
from maskconv.formats.format import Format, StoredView
from maskconv.formats.reading import Reading
from maskconv.geometry.paint import paint
from maskconv.geometry.shapes import corners
from maskconv.model import IGNORE, Color, LabelError, Point, Size
from maskconv.palette.classes import Classes
from maskconv.palette.derived import voc_color
from maskconv.pixels.runs import Mask, count_values, map_values
from maskconv.rules.expectation import Loader
from maskconv.rules.log import Log

MAX_PIXELS = 40_000_000  # Beyond this, one picture would take seconds.
IGNORED: Color = (190, 190, 190)
_NO_CLASS: Color = (90, 90, 90)

Flags = NDArray[np.bool_]


@dataclass
class Preview:
    colors: Mask  # (H, W, 3)
    indices: list[int] = field(default_factory=list)  # the classes in it, and IGNORE
    labeled: Flags | None = None  # where the colors cover a photo; None: everywhere
    values: NDArray[Any] | None = None  # as stored
    strange: Flags | None = None  # colors that the palette lacks, or that compression left
    boxes: list[tuple[list[Point], Color]] = field(default_factory=list)
    objects: tuple[Object, ...] = ()
    photo: Image.Image | None = None

    @property
    def size(self) -> Size:
        return self.colors.shape[1], self.colors.shape[0]


def shown_color(classes: Classes, index: int) -> Color:
    """The palette's color, unless those are ids in near-black grays."""
    if index == IGNORE:
        return IGNORED
    colormap = classes.colormap[: len(classes)]
    is_dark = colormap.max() < 64 and (colormap == colormap[:, :1]).all()
    return voc_color(index) if is_dark else classes.color(index)


def load(item: Item, source: Format, reading: Reading) -> Preview:
    """Raises LabelError for a file that cannot be shown."""
    decoding = replace(reading.decoding, max_pixels=min(MAX_PIXELS, reading.decoding.max_pixels))
    reading = replace(reading, purpose="draw", decoding=decoding, loader=Loader())
    sample = Sample((0, 0))
    if source.view:
        preview = _from_view(source.view(item, reading), reading)
    else:
        if reading.labels.unknown == "error":
            reading = replace(reading, labels=replace(reading.labels, unknown="ignore"))
        sample = source.read(item, reading, Log(item))
        if sample.mask is None:
            preview = _from_objects(sample, reading)
        else:
            preview = _from_view(StoredView(sample.mask), reading)
    preview.photo = photo_for(item, sample, preview.size)
    return preview


def _from_view(view: StoredView, reading: Reading) -> Preview:
    values, classes = view.values, reading.classes
    if values is None:
        assert view.colors is not None
        return Preview(view.colors, strange=view.strange)

    def index_of(stored: int) -> int | None:
        value = view.index_of(stored)
        if value is not None and value == reading.ignore_index:
            return IGNORE
        return value if value in range(len(classes)) else None

    values = np.nan_to_num(values).astype(np.int32) if values.dtype.kind == "f" else values
    stored = list(count_values(values))
    slots = map_values(values, {value: slot for slot, value in enumerate(stored)}, np.int32)
    preview = _from_slots(slots, list(map(index_of, stored)), classes)
    preview.values, preview.strange = values, view.strange
    return preview


def _from_slots(slots: NDArray[Any], indices: list[int | None], classes: Classes) -> Preview:
    """`slots` holds each pixel's position in `indices`."""
    colors = [_NO_CLASS if index is None else shown_color(classes, index) for index in indices]
    labeled = np.array([index is None or index != classes.background for index in indices])
    present = sorted({index for n in count_values(slots) if (index := indices[n]) is not None})
    return Preview(np.array(colors, np.uint8)[slots], present, labeled[slots])


def _from_objects(sample: Sample, reading: Reading) -> Preview:
    classes, size = reading.classes, (max(1, sample.size[0]), max(1, sample.size[1]))
    # Numbered afresh, as a detector can have more classes than a mask holds.
    indices = list(dict.fromkeys(one.index for one in sample.objects))[:255]
    stack = layers(one for one in sample.objects if one.index in indices)
    slots = [indices.index(one.index) + 1 for one, _ in stack]
    overlap = (reading.labels.overlap or "order").replace("ignore", "smallest")
    mask = paint([shape for _, shape in stack], slots, size, overlap=overlap, unlabeled=0).mask
    preview = _from_slots(mask, [classes.background, *indices], classes)
    preview.objects = tuple(sample.objects)
    preview.labeled = (mask > 0) if preview.labeled is None else preview.labeled & (mask > 0)
    for one in sample.objects:
        if one.box and not one.parts:
            preview.boxes.append((corners(one.box), shown_color(classes, one.index)))
            preview.indices = sorted({*preview.indices, one.index})
    return preview


def photo_for(item: Item, sample: Sample, size: Size) -> Image.Image | None:
    for source, certain in _photo_sources(item, sample):
        try:
            data = read_bytes(source) if isinstance(source, str) else source
            header = decode_header(io.BytesIO(data), "")
            pixels = photo_pixels.decode(data, "", MAX_PIXELS)
        except LabelError:  # A photo is only decoration.
            continue
        if header.size != size:
            pixels = photo_pixels.turned(pixels, header.orientation)
        photo = Image.fromarray(photo_pixels.for_display(pixels, header.storage))
        if certain or photo.size == size:
            return photo
    return None


def _photo_sources(item: Item, sample: Sample) -> Iterator[tuple[str | bytes, bool]]:
    """Each with whether it is known to be the photo. The rest are guesses by name."""
    folder = os.path.dirname(item.path)
    photo = item.photo
    if photo.path and photo.is_given:
        yield photo.path, True
    if sample.embedded:
        yield sample.embedded.data(), True
    if photo.path:
        yield photo.path, True
    name, reach = stem(last_part(photo.name or item.path)), Reach([folder])
    places = [f"{up}{sub}/" for up in ("", "../") for sub in PHOTO_FOLDERS]
    guesses = [f"{place}{name}{suffix}" for place in places for suffix in (".jpg", ".png")]
    for guess in (f"{name}.jpg", *guesses):
        path = reach.follow(folder, guess, "" if item.place else item.path)
        if path and path != item.path and os.path.isfile(path):
            yield path, False
