"""One item's labels as colors, read again for a picture. It shows what it can of a faulty one."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from maskconv.files.images import Raster, open_image, read_raster, require_size
from maskconv.files.json_text import decode
from maskconv.files.listing import PHOTO_FOLDERS, stem
from maskconv.files.text import read_bytes
from maskconv.formats import rgb
from maskconv.formats.coco import Annotation, corners
from maskconv.formats.drawing import overlap_of
from maskconv.formats.labelme import embedded_bytes
from maskconv.formats.table import FORMATS
from maskconv.formats.unknown_colors import entries_of
from maskconv.geometry.paint import paint
from maskconv.geometry.shapes import Shape
from maskconv.job import Item, Job, Log, Sample, Trainer
from maskconv.model import IGNORE, Color, Point, Size
from maskconv.options import MASK_FORMATS
from maskconv.palette.derived import voc_color
from maskconv.pixels.edges import solid_areas
from maskconv.pixels.lookup import pack, packed_colors, unpack
from maskconv.pixels.runs import Mask, count_values, map_values

MAX_PIXELS = 40_000_000  # Beyond this, one picture would take seconds.
IGNORED: Color = (190, 190, 190)
_NO_CLASS: Color = (90, 90, 90)

Flags = NDArray[np.bool_]


@dataclass
class Scene:
    colors: Mask  # (H, W, 3)
    indices: list[int] = field(default_factory=list)  # the classes in it, and IGNORE
    labeled: Flags | None = None  # where the colors cover a photo; None: everywhere
    values: NDArray[Any] | None = None  # as stored
    strange: Flags | None = None  # colors that the palette lacks, or that compression left
    boxes: list[tuple[list[Point], Color]] = field(default_factory=list)
    shapes: tuple[Shape, ...] = ()
    photo: Image.Image | None = None

    @property
    def size(self) -> Size:
        return self.colors.shape[1], self.colors.shape[0]


def shown_color(job: Job, index: int) -> Color:
    """The palette's color, unless those are ids in near-black grays."""
    if index == IGNORE:
        return IGNORED
    colormap = job.classes.colormap[: len(job.classes)]
    is_dark = colormap.max() < 64 and (colormap == colormap[:, :1]).all()
    return voc_color(index) if is_dark else job.classes.color(index)


def load(item: Item, job: Job) -> Scene:
    """Raises LabelError for a file that cannot be shown."""
    options = replace(job.options, max_pixels=min(MAX_PIXELS, job.options.max_pixels))
    job = replace(job, target="index", options=options, trainer=Trainer())
    sample = Sample((0, 0))
    if job.source in MASK_FORMATS:
        scene = _from_raster(read_raster(item.path, options.max_pixels), item, job)
    else:
        lenient = (
            replace(job, options=replace(options, unknown="ignore"))
            if options.unknown == "error"
            else job
        )
        sample = FORMATS[job.source].read(item._replace(photo=None), lenient, Log(item))
        scene = _from_shapes(sample, item, job)
    scene.photo = _photo(item, sample, scene.size)
    return scene


def _from_raster(raster: Raster, item: Item, job: Job) -> Scene:
    by_color, channels = job.source == "rgb", np.atleast_3d(raster.pixels)
    if not by_color and not raster.lossy and (channels[..., :3] == channels[..., :1]).all():
        return _from_values(np.ascontiguousarray(channels[..., 0]), job)
    packed = packed_colors(*rgb.colors_of(raster, item.path))
    if by_color and (mask := rgb.from_colors(raster, job, Log(item)).mask) is not None:
        scene = _from_values(mask, replace(job, source="index"))
    else:
        scene = Scene(unpack(packed)[..., :3])
    known = [pack(color) for color, _ in entries_of(job)] if by_color else list(solid_areas(packed))
    scene.strange = ~np.isin(packed, known)
    return scene


def _from_values(values: NDArray[Any], job: Job) -> Scene:
    values = np.nan_to_num(values).astype(np.int32) if values.dtype.kind == "f" else values
    stored = list(count_values(values))
    slots = map_values(values, {value: slot for slot, value in enumerate(stored)}, np.int32)
    scene = _from_slots(slots, [_index_of(value, job) for value in stored], job)
    scene.values = values
    return scene


def _index_of(stored: int, job: Job) -> int | None:
    value = job.classes.value_by_id.get(stored) if job.source == "ids" else stored
    if value is not None and value == job.ignore_index:
        return IGNORE
    return value if value in range(len(job.classes)) else None


def _from_slots(slots: NDArray[Any], indices: list[int | None], job: Job) -> Scene:
    """`slots` holds each pixel's position in `indices`."""
    colors = [_NO_CLASS if index is None else shown_color(job, index) for index in indices]
    labeled = np.array([index is None or index != job.classes.background for index in indices])
    present = sorted({index for n in count_values(slots) if (index := indices[n]) is not None})
    return Scene(np.array(colors, np.uint8)[slots], present, labeled[slots])


def _from_shapes(sample: Sample, item: Item, job: Job) -> Scene:
    size = max(1, sample.size[0]), max(1, sample.size[1])
    # Numbered afresh, as a detector can have more classes than a mask holds.
    indices = list(dict.fromkeys(shape.index for shape in sample.shapes))[:255]
    shapes = [shape for shape in sample.shapes if shape.index in indices]
    slots = [indices.index(shape.index) + 1 for shape in shapes]
    overlap = overlap_of(job).replace("ignore", "smallest")
    mask = paint(shapes, slots, size, overlap=overlap, unlabeled=0).mask
    scene = _from_slots(mask, [job.classes.background, *indices], job)
    scene.shapes = sample.shapes
    scene.labeled = (mask > 0) if scene.labeled is None else scene.labeled & (mask > 0)
    for raw, label in zip(*item.image[2:4], strict=True) if item.image else ():
        index = job.classes.index_of(label or "")
        annotation = decode(raw, Annotation, item.path, "")
        if index is not None and not annotation.segmentation:
            scene.boxes.append((list(corners(annotation.bbox)), shown_color(job, index)))
            scene.indices = sorted({*scene.indices, index})
    return scene


def _photo(item: Item, sample: Sample, size: Size) -> Image.Image | None:
    for source, certain in _photo_sources(item, sample):
        try:
            data = read_bytes(source) if isinstance(source, str) else source
            image = open_image(io.BytesIO(data))
            require_size(image.size, MAX_PIXELS, "")
            photo = (
                image if image.size == size else ImageOps.exif_transpose(image) or image
            ).convert("RGB")
        except Exception:  # A photo is only decoration, and Pillow raises a dozen classes.
            continue
        if certain or photo.size == size:
            return photo
    return None


def _photo_sources(item: Item, sample: Sample) -> Iterator[tuple[str | bytes, bool]]:
    """Each with whether it is known to be the photo. The rest are guesses by name."""
    folder = os.path.dirname(item.path)
    if item.photo:
        yield item.photo, True
    if sample.embedded:
        yield embedded_bytes(sample.embedded, item.path), True
    if sample.photo and not item.image and os.path.isfile(sample.photo):
        yield sample.photo, True
    name = stem(
        os.path.basename(item.image.file_name.replace("\\", "/") if item.image else item.path)
    )
    places = [os.path.join(folder, up, sub) for up in ("", "..") for sub in PHOTO_FOLDERS]
    guesses = [
        os.path.join(place, name + suffix) for place in places for suffix in (".jpg", ".png")
    ]
    beside = os.path.join(folder, item.image.file_name if item.image else f"{name}.jpg")
    yield from ((p, False) for p in [beside, *guesses] if p != item.path and os.path.isfile(p))
