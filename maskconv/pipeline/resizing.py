"""`--resize`: nearest neighbor for masks, and scaled vertices for objects."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np
from msgspec import structs

from maskconv.dataset.samples import Object, Sample
from maskconv.files.raster import Header
from maskconv.formats.reading import Reading
from maskconv.frames.frame import on_map
from maskconv.geometry.fills import each_spans, spans_of
from maskconv.geometry.regions import regions
from maskconv.geometry.shapes import Bitmap, Shape, moved, scale, trace
from maskconv.geometry.spans import nearest_rows, resized_spans
from maskconv.messages import count, dimensions
from maskconv.model import Rule, Size
from maskconv.pixels.runs import Mask, as_array, as_rows, count_values, nearest
from maskconv.rules.log import Log
from maskconv.rules.photos import SIZE_TRANSPOSED, is_stretched

LOST_IN_RESIZE = Rule(
    "lost-in-resize",
    "warning",
    "`--resize` leaves no pixel of a class in a mask, or of an object. It is smaller than one "
    "pixel of the new size, so the model learns that nothing is there.",
)

_HINT = "Choose a larger size, or cut the images with --tile, which keeps every pixel."


def size_of_photo(label: Size, photo: str, header: Header, log: Log, *, is_upright: bool) -> Size:
    """The size to give the label, which must lie the same way as its photo."""
    for size in [header.shown_size] if is_upright else [header.shown_size, header.size]:
        if (label[0] - label[1]) * (size[0] - size[1]) >= 0:
            if is_stretched(label, size):
                log.totals["labels_stretched"] += 1
            return size
    message = (
        f"is {dimensions(label)}, but {photo} is {dimensions(header.shown_size)}. One is wide and "
        "the other is tall, so the label is turned, not scaled"
    )
    hint = "Rotate one of the two first. A resize would move the labels off their objects."
    raise SIZE_TRANSPOSED.error(log.item.path, message, hint)


def resized(sample: Sample, size: Size, reading: Reading, log: Log) -> Sample:
    if size == sample.size:
        return sample
    frame = on_map(sample.frame)
    sample = structs.replace(
        sample,
        frame=frame and frame.resized(sample.size, size),
        no_data=None if sample.no_data is None else nearest_rows(sample.no_data, size),
    )
    if sample.held is None:
        return structs.replace(sample, size=size, objects=list(_objects(sample, size, log)))
    mask = nearest_rows(as_rows(sample.held), size)
    counts = count_values(mask)
    names = reading.classes.by_index
    gone = sorted(sample.counts.keys() - counts.keys() - {reading.ignore_index})
    lost = [f"{names[n].name!r} ({count(sample.counts[n], 'pixel')})" for n in gone]
    if reading.purpose == "objects":
        lost += _lost_regions(as_array(sample.held), set(counts), size, reading)
    if lost:
        message = f"at {dimensions(size)}, nothing is left of {', '.join(lost)}"
        log.add(LOST_IN_RESIZE, message, _HINT, values=gone)
    return structs.replace(sample, size=size, held=mask, counts=counts)


def _lost_regions(mask: Mask, values: set[int], size: Size, reading: Reading) -> Iterator[str]:
    """For a detector, each region is an object."""
    rows, across = (np.zeros(length, bool) for length in mask.shape)
    rows[nearest(len(rows), size[1])] = True
    across[nearest(len(across), size[0])] = True
    lost: Counter[int] = Counter()
    for index, patch in regions(mask, values - {reading.ignore_index, reading.classes.background}):
        height, width = patch.pixels.shape
        if not patch.pixels[rows[patch.y :][:height]][:, across[patch.x :][:width]].any():
            lost[index] += 1
    for index, number in lost.items():
        yield f"{count(number, 'object')} of {reading.classes.by_index[index].name!r}"


def _objects(sample: Sample, size: Size, log: Log) -> Iterator[Object]:
    old = sample.size
    move = scale(sample.size, size)
    stretches = is_stretched(old, size)

    def scaled(shape: Shape) -> Shape:
        if new := moved(shape, move, stretches=stretches):
            return new
        spans = resized_spans(spans_of([shape], old), old, size)
        return Bitmap(spans, place=shape.place, layer=shape.layer)

    parts = [list(map(scaled, instance.parts)) for instance in sample.objects]
    drawn = each_spans([part for own in parts for part in own], size)
    for instance, own in zip(sample.objects, parts, strict=True):
        kept = []
        for before, after in zip(instance.parts, own, strict=True):
            # One that never had a pixel is for the writer to report.
            if len(next(drawn)) or not len(spans_of([before], old)):
                kept.append(after)
            else:
                message = f"at {dimensions(size)}, nothing is left of it"
                log.add(LOST_IN_RESIZE, message, _HINT, before.place, outline=trace(before, old))
                log.totals["shapes_lost_in_resize"] += 1
        if kept or not instance.parts:
            box = instance.box and (*move(*instance.box[:2]), *move(*instance.box[2:]))
            yield structs.replace(instance, parts=kept, box=box)
