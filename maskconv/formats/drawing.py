"""A sample as a verified index mask, or as a layer for each class, for the writers of pixels."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskconv.dataset.samples import Object, Sample, count_objects, layers
from maskconv.files.extras import require_extra
from maskconv.formats.reading import Reading
from maskconv.frames.frame import of_volume
from maskconv.frames.scans import ScanFrame, Voxels, as_mask
from maskconv.geometry.fills import spans_of
from maskconv.geometry.paint import paint, what_shows
from maskconv.geometry.regions import regions
from maskconv.geometry.shapes import Bitmap
from maskconv.geometry.spans import Spans, area, by_value, ranges
from maskconv.messages import count
from maskconv.model import IGNORE, Counts
from maskconv.pixels.runs import AnyMask, Mask, as_array, count_values, overwritten
from maskconv.rules.labels import UNKNOWN_LABEL
from maskconv.rules.log import Log
from maskconv.rules.masks import VALUE_OUT_OF_RANGE, check_values
from maskconv.rules.shapes import report_hidden


class Drawn(NamedTuple):
    held: AnyMask
    counts: Counts
    objects: Counts

    @property
    def mask(self) -> Mask:
        return as_array(self.held)


def draw(sample: Sample, reading: Reading, log: Log) -> Drawn:
    if sample.held is not None:
        return Drawn(sample.held, sample.counts, {})
    classes = reading.classes
    ignore = reading.classes.ignore_index
    overlap = reading.labels.overlap or "order"
    stack = layers(sample.objects)
    for instance, shape in stack if ignore is None else ():
        if instance.index == IGNORE:
            hint = "Set ignore_index: 255 in the palette."
            message = "is to be ignored, but there is no ignore value"
            log.add(VALUE_OUT_OF_RANGE, message, hint, shape.place)
    painted = paint(
        [shape for _, shape in stack],
        [classes.value(instance.index) or 0 for instance, _ in stack],
        sample.size,
        overlap=overlap,
        unlabeled=reading.unlabeled or 0,
        contested=ignore or 0,
    )
    if reading.unlabeled is None and not reading.checking and painted.uncovered:
        message = f"has {count(painted.uncovered, log.unit)} without a class"
        hint = "The palette has no background. Add --unlabeled ignore, or name their class."
        log.add(UNKNOWN_LABEL, message, hint)
    if painted.uncovered and ignore is not None and reading.unlabeled == ignore:
        log.totals["pixels_without_shape"] += painted.uncovered
    if painted.overlapped:
        log.totals["pixels_under_other_shapes"] += painted.overlapped
    report_hidden(stack, painted, sample.size, overlap, log)
    held = painted.held
    counts = painted.counts
    if sample.no_data is not None and ignore is not None:
        held = overwritten(held, sample.no_data, ignore)
        counts = count_values(held)
    check_values(held, counts, len(classes), ignore, log)
    return Drawn(held, counts, count_objects(sample.objects))


def numbered_objects(
    sample: Sample,
    drawn: Drawn,
    reading: Reading,
    *,
    skipped: Collection[int | None] = (),
    whole: Collection[int] = (),
) -> tuple[NDArray[np.uint32], list[Object]]:
    """For each pixel the number of its object, from 1, and the objects that show.

    The classes in `skipped` and the ignored pixels get 0. A class in `whole` is one object.
    """
    mask = drawn.mask
    classes = drawn.counts.keys() - {*skipped, reading.classes.ignore_index}
    countable = classes - set(whole)
    numbers = np.zeros(mask.shape, np.uint32)
    objects: list[Object] = []
    frame = of_volume(sample.frame)
    if frame and sample.objects and not sample.by_class:
        objects = [found for found in sample.objects if found.index in countable]
        numbers = as_mask(object_numbers(objects, frame)).astype(np.uint32)
    elif sample.mask is None and not sample.by_class:
        numbers, objects = _shown_objects(sample, mask, countable, reading)
    # Each region of a mask is an object. So is one of the class that unlabeled pixels have.
    is_left = numbers == 0
    left = count_values(mask[is_left].reshape(1, -1)).keys() if objects else countable
    if left & countable and frame:
        for value in sorted(left & countable):
            is_own = is_left & (mask == value)
            own, total = _regions_in_volume(is_own, frame)
            numbers[is_own] = own[is_own] + len(objects)
            objects += [Object(value, ())] * total
    elif left & countable:
        rest = np.where(is_left, mask, reading.classes.ignore_index or 255).astype(np.uint8)
        for value, (x, y, pixels) in regions(rest, left & countable):
            objects.append(Object(value, ()))
            numbers[y:, x:][: len(pixels), : pixels.shape[1]][pixels] = len(objects)
    segment_ids = {found.index: found.segment_id for found in reversed(sample.objects)}
    for value in sorted(classes - countable):
        objects.append(Object(value, (), segment_id=segment_ids.get(value, 0)))
        numbers[mask == value] = len(objects)
    return numbers, objects


def object_numbers(objects: Sequence[Object], frame: ScanFrame) -> Voxels:
    """From 1. The objects of an instance volume do not overlap."""
    numbers = np.zeros(frame.shape[::-1], np.min_scalar_type(len(objects)))
    for number, instance in enumerate(objects, 1):
        for part in instance.parts:
            assert isinstance(part, Bitmap)
            starts = part.spans[::2]
            numbers.reshape(-1)[ranges(starts, part.spans[1::2] - starts)] = number
    return numbers


def _regions_in_volume(flags: NDArray[np.bool_], frame: ScanFrame) -> tuple[Voxels, int]:
    """Their numbers, and how many there are. Voxels that touch in any way are one region."""
    require_extra("volumes", "", "a volume is to be parted into objects")
    from scipy.ndimage import label

    numbers, total = label(frame.stacked(flags), np.ones((3, 3, 3)))
    return as_mask(numbers), total


def _shown_objects(
    sample: Sample, mask: Mask, classes: Collection[int], reading: Reading
) -> tuple[NDArray[np.uint32], list[Object]]:
    """In their order, without a gap in their numbers."""
    objects = [found for found in sample.objects if found.index in classes]
    stack = layers(sample.objects)
    positions = {id(found): number for number, found in enumerate(objects, 1)}
    overlap = reading.labels.overlap or "order"
    shapes = [shape for _, shape in stack]
    shown = what_shows(shapes, sample.size, overlap.replace("ignore", "order"))
    owners = np.array([0, *(positions.get(id(found), 0) for found, _ in stack)], np.uint32)[shown]
    if overlap == "ignore":
        owners[mask == reading.classes.ignore_index] = 0
    present = np.flatnonzero(np.bincount(owners.reshape(-1), minlength=1)[1:])
    dense = np.zeros(len(objects) + 1, np.uint32)
    dense[present + 1] = np.arange(1, len(present) + 1)
    return dense[owners], [objects[position] for position in present]


_HIDDEN = "pixels_under_other_shapes"


class Layers(NamedTuple):
    by_value: dict[int, Spans]  # without the background
    drawn: Drawn


def class_layers(sample: Sample, reading: Reading, log: Log) -> Layers:
    """Classes keep their overlap if the smallest on top, which is how they are read, is right."""
    drawn = draw(sample, reading, log)
    classes = reading.classes
    background = classes.value(classes.background)
    shown = {value: spans for value, spans in by_value(drawn.mask).items() if value != background}
    if sample.mask is not None or log.failed:
        return Layers(shown, drawn)
    whole = dict(shown)
    for value in {classes.value(instance.index) or 0 for instance in sample.objects} - {background}:
        own = [instance for instance in sample.objects if classes.value(instance.index) == value]
        whole[value] = spans_of([part for found in own for part in found.parts], sample.size)
        if own[1:] and not sample.by_class:
            log.totals["objects_joined_by_class"] += len(own)
    values = sorted(value for value in whole if len(whole[value]))
    bitmaps = [Bitmap(whole[value]) for value in values]
    again = paint(bitmaps, values, sample.size, overlap="smallest", unlabeled=background or 0)
    log.totals.pop(_HIDDEN, None)
    if np.array_equal(again.mask, drawn.mask):
        return Layers({value: whole[value] for value in values}, drawn)
    if hidden := sum(map(area, whole.values())) - sum(map(area, shown.values())):
        log.totals[_HIDDEN] += hidden
    return Layers(shown, drawn)
