"""A sample as a verified index mask, or as a layer for each class, for the writers of pixels."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from maskconv.dataset.samples import Sample, count_objects, layers
from maskconv.formats.reading import Reading
from maskconv.geometry.fills import spans_of
from maskconv.geometry.paint import paint
from maskconv.geometry.shapes import Bitmap
from maskconv.geometry.spans import Spans, area, by_value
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
        message = f"has {count(painted.uncovered, 'pixel')} without a class"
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
        whole[value] = spans_of([part for one in own for part in one.parts], sample.size)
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
