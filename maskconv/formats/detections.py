"""A sample as a detector's objects: the step that every writer of objects shares.

A detector has no background and no ignore value. Background shapes cut holes in what lies under
them, and ignored areas are lost.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import structs

from maskconv.dataset.samples import Object, Sample, count_objects, layers
from maskconv.formats.reading import Reading
from maskconv.geometry.fills import each_spans
from maskconv.geometry.regions import regions
from maskconv.geometry.shapes import Bitmap
from maskconv.geometry.spans import area, from_patch, union, without_later_holes
from maskconv.messages import count
from maskconv.model import HOLE, IGNORE, Counts, Rule, Size
from maskconv.pixels.runs import Mask
from maskconv.rules.log import Log
from maskconv.rules.shapes import report_cut_away

IGNORE_LOST = Rule(
    "ignore-lost",
    "warning",
    "A detector's format, such as COCO, has no ignore value. Ignored pixels and shapes get no "
    "annotation, so they read back as unlabeled.",
)


def detections(sample: Sample, reading: Reading, log: Log) -> list[Object]:
    """Each connected region of a mask is an object. An object with a hole becomes a bitmap."""
    if sample.mask is not None:
        return list(_regions(sample, sample.mask, reading, log))
    kept = []
    erasers = (HOLE, reading.classes.background)
    for instance in sample.objects:
        if instance.index != IGNORE:
            kept.append(instance)
            continue
        for part in instance.parts:
            log.totals["ignore_shapes_lost"] += 1
            _report_ignored("it", log, part.place)
    if all(found.index not in erasers for found in kept):
        return kept
    return list(with_holes_cut(kept, erasers, sample.size, log))


def _report_ignored(what: str, log: Log, location: str = "") -> None:
    hint = "Keep the original labels if the ignored areas matter."
    log.add(IGNORE_LOST, f"{what} cannot be marked as ignored in this format", hint, location)


def _regions(sample: Sample, mask: Mask, reading: Reading, log: Log) -> Iterator[Object]:
    ignore = reading.ignore_index
    background = reading.classes.background
    if ignore is not None and ignore in sample.counts:
        log.totals["ignore_pixels_lost"] += sample.counts[ignore]
        _report_ignored(count(sample.counts[ignore], "pixel"), log)
    for index, patch in regions(mask, sample.counts.keys() - {ignore, background}):
        yield Object(index, [Bitmap(from_patch(patch, sample.size[1]))])


def with_holes_cut(
    objects: Sequence[Object], erasers: Sequence[int | None], size: Size, log: Log
) -> Iterator[Object]:
    stack = layers(objects)
    drawn = list(each_spans([shape for _, shape in stack], size))
    holes = [number for number, (found, _) in enumerate(stack) if found.index in erasers]
    left = without_later_holes(drawn, holes, size)
    positions = {id(shape): number for number, (_, shape) in enumerate(stack)}
    for instance in objects:
        if instance.index in erasers:
            continue
        numbers = [positions[id(part)] for part in instance.parts]
        whole, rest = (union([spans[n] for n in numbers], size) for spans in (drawn, left))
        if area(rest) == area(whole):
            yield instance
        elif len(rest):
            first = instance.parts[0]
            yield structs.replace(
                instance, parts=[Bitmap(rest, place=first.place, layer=first.layer)]
            )
        else:
            report_cut_away(instance.parts, size, log)


def measure_objects(sample: Sample) -> tuple[Counts, Counts]:
    """The pixels and the objects of each class. A detector's objects do not hide each other."""
    pixels: Counter[int] = Counter()
    drawn = each_spans([part for found in sample.objects for part in found.parts], sample.size)
    for found in sample.objects:
        parts = [next(drawn) for _ in found.parts]
        pixels[found.index] += area(union(parts, sample.size)) if parts else 0
    return dict(pixels), count_objects(sample.objects)
