"""An item's shapes as objects, and the palette that their classes give."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.samples import Object, Sample
from maskconv.formats import entries
from maskconv.formats.format import FoundPalette
from maskconv.formats.label_files import palette_of_labels
from maskconv.formats.reading import Reading, Request, class_of
from maskconv.formats.vector.scenes import Cut
from maskconv.frames.maps import MapFrame
from maskconv.geometry.parts import AREA, LINE, Parts
from maskconv.geometry.rle import Ring
from maskconv.geometry.shapes import GDAL, Bitmap, Polygon, Shape
from maskconv.messages import some
from maskconv.model import Size
from maskconv.palette.classes import Classes, from_rows
from maskconv.palette.derived import with_background, without_repeats
from maskconv.palette.rows import DEFAULT_IGNORE, Row, is_background, whole_number
from maskconv.pixels.runs import Ints, run_starts
from maskconv.questions import Answer, question
from maskconv.rules.labels import is_dropped
from maskconv.rules.log import Log
from maskconv.runner.mapping import Runner


class Shown(NamedTuple):
    """One layer on one photo."""

    cut: Cut
    numbers: Ints  # for each part, the number of its feature in a message
    labels: Sequence[str]  # An empty one is no class.
    codes: Ints  # for each part, its place in `labels`
    where: str  # ends a feature's place, where a photo has several layers
    has_marks: bool  # Its lines and points without a class are rulers and marks, and no labels.

    def are_marks(self) -> NDArray[np.bool_]:
        has_no_class = np.array([label in ("", entries.UNNAMED) for label in self.labels], bool)
        marks: NDArray[np.bool_] = has_no_class[self.codes] & (self.cut.kinds != AREA)
        return marks & self.has_marks

    def uses(self) -> dict[str, int]:
        """How many features have each label."""
        firsts = run_starts(self.cut.features)
        totals = np.bincount(self.codes[firsts[~self.are_marks()[firsts]]]).tolist()
        return {label: total for label, total in zip(self.labels, totals, strict=False) if total}


class Stack(NamedTuple):
    """An item's content."""

    size: Size
    frame: MapFrame | None
    layers: Sequence[Shown]  # the bottom one first


def fingerprint(item: Item) -> bytes:
    stack: Stack = item.content
    pieces = [repr((stack.size, stack.frame)).encode()]
    for shown in stack.layers:
        cut = shown.cut
        arrays = [*cut.polygons[:3], cut.features, shown.codes, *cut.drawn.values()]
        pieces += [repr((shown.labels, list(cut.drawn))).encode(), *(a.tobytes() for a in arrays)]
    return b"".join(pieces)


def read(item: Item, reading: Reading, log: Log) -> Sample:
    stack: Stack = item.content
    max_pixels = reading.decoding.max_pixels
    if math.prod(stack.size) > max_pixels and stack.size != reading.size_of_truth:
        from maskconv.files.photo_windows import require_room  # Only now: it imports Pillow.

        require_room(stack.size, item.photo.path, max_pixels, item.path)
    objects = [found for shown in stack.layers for found in _objects(shown, reading, log)]
    return Sample(stack.size, objects=objects, frame=stack.frame)


def _objects(shown: Shown, reading: Reading, log: Log) -> Iterator[Object]:
    cut = shown.cut
    classes = reading.classes
    labels = [
        label if label in reading.labels.drop else _as_in_palette(label, classes)
        for label in shown.labels
    ]
    # A label that the palette has needs no look at each of its features.
    known = [
        classes.index_of(label)
        if label and not is_dropped(label, classes, reading.labels)
        else None
        for label in labels
    ]
    rings = _rings(cut.polygons)
    numbers = shown.numbers.tolist()
    codes = shown.codes.tolist()
    are_marks = shown.are_marks().tolist()
    for first, end in pairwise([*run_starts(cut.features).tolist(), len(codes)]):
        place = f"feature {numbers[first]}{shown.where}"
        parts: list[Shape] = []
        for position in range(first, end):
            if are_marks[position]:
                kind = "line" if cut.kinds[position] == LINE else "point"
                entries.report_no_area(f"{kind} without a class", place, log)
            elif position in cut.drawn:
                parts.append(Bitmap(cut.drawn[position], place=place))
            else:
                own = next(rings)
                parts.append(Polygon(own[:1], GDAL, own[1:], place=place))
        label = labels[codes[first]]
        index = known[codes[first]]
        if index is None and parts:
            index = _unknown(label, place, reading, log)
        if index is not None and parts:
            yield Object(index, parts, label)


def _unknown(label: str, place: str, reading: Reading, log: Log) -> int | None:
    if label or reading.labels.unknown != "error":
        return class_of(label, place, reading, log)
    hint = "Give it a class. In a conversion, --unknown ignore or --unknown drop goes on without."
    log.add(entries.UNCLEAR_CLASS, "has no class", hint, place)
    return None


def _rings(parts: Parts) -> Iterator[tuple[Ring, ...]]:
    """Of each part, without the last point where it repeats the first."""
    starts = parts.starts[:-1]
    ends = parts.starts[1:]
    ends = ends - (parts.points[starts] == parts.points[ends - 1]).all(axis=1)
    numbers = tuple(parts.points.reshape(-1).tolist())  # The garbage collector soon skips tuples.
    bounds = zip((2 * starts).tolist(), (2 * ends).tolist(), strict=True)
    rings = tuple(numbers[start:end] for start, end in bounds)
    return (rings[first:end] for first, end in pairwise(parts.firsts.tolist()))


def _as_in_palette(label: str, classes: Classes) -> str:
    """A number that is no class's name is its id, or in a palette without ids its index."""
    if not label or classes.index_of(label) is not None:
        return label
    if label == entries.UNNAMED:
        return entries.only_label(classes)
    table = classes.of_source
    number = whole_number(label)
    value = None if number is None else table.value_by_id.get(number)
    return label if value is None else table.name_of(value)


def inspect(dataset: Dataset, reading: Reading) -> Dataset:
    """Numbers that count a table's classes from 0 would each get the class before their own."""
    table = reading.classes.of_source
    uses = dataset.label_uses
    numbers = [whole_number(label) for label in uses if table.index_of(label) is None]
    is_by_position = table.background == 0 and all(row.id is None for row in table.rows)
    if not is_by_position or "0" not in uses or "0" in reading.labels.drop:
        return dataset
    if 0 not in numbers or len(table) - 1 in numbers:
        return dataset
    message = f"has shapes of the class 0, which may be the background or {table.name_of(1)!r}"
    hint = (
        "Give each class of the table its number as an `id`, in a --palette. If those shapes are "
        "the background, add --drop 0."
    )
    raise entries.UNCLEAR_CLASS.error(uses["0"][0], message, hint)


def palette(dataset: Dataset, request: Request, runner: Runner) -> FoundPalette:
    found = palette_of_labels(dataset, request, runner)
    rows = found.classes.foreground
    numbers = {whole_number(row.name): row.name for row in rows}
    if rows and None not in numbers and len(numbers) == len(rows):
        by_number = {number or 0: name for number, name in numbers.items()}
        return _of_numbers(by_number, next(iter(dataset.content)), request)
    colors = {name: color for own in dataset.content.values() for name, color in own.items()}
    colored = without_repeats([Row(row.name, color=colors.get(row.name)) for row in rows])
    return found._replace(classes=from_rows(with_background(colored)))


def _of_numbers(names: dict[int, str], path: str, request: Request) -> FoundPalette:
    """Each number is a class and its id. So 255 is not ignored, and 256 does not wrap around."""
    rows = [Row(names[number], id=number if number >= 0 else None) for number in sorted(names)]
    unlabeled = request.labels.unlabeled
    if 0 not in names or len(names) == 1 or request.purpose != "draw":
        rows = with_background(rows)
    elif unlabeled is None:
        answers = [
            Answer({"unlabeled": "background"}, effect="adds a background before the classes"),
            Answer({"unlabeled": names[0]}, effect="gives the class 0 to those pixels too"),
            Answer({"unlabeled": "ignore"}, effect="ignores those pixels"),
        ]
        message = "has shapes of the class 0, which is also the usual value where no shape lies"
        raise question(path, message, "", answers)
    elif is_background(unlabeled):
        rows = with_background(rows)
    classes = from_rows(rows)
    indices = ((number, classes.index_of(name)) for number, name in sorted(names.items()))
    moves = [f"{number} becomes {index}" for number, index in indices if number != index]
    notes = [f"These class numbers change: {some(moves, 256)}."] if moves else []
    if DEFAULT_IGNORE in names and len(names) > 1:
        notes.append("255 is a class here. If it marks what to ignore, add --map 255=ignore.")
    return FoundPalette(classes, notes=notes)
