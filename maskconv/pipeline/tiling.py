"""`--tile`: cutting a sample into squares that together show exactly its pixels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, repeat
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from maskconv.dataset.samples import Object, Sample, layers
from maskconv.dataset.splits import Split
from maskconv.formats.detections import detections
from maskconv.formats.drawing import draw
from maskconv.formats.reading import Reading
from maskconv.frames.frame import on_map
from maskconv.geometry.fills import each_spans
from maskconv.geometry.paint import drawing_order
from maskconv.geometry.rle import bounding_box
from maskconv.geometry.shapes import Bitmap, Box, Shape, moved, shift
from maskconv.geometry.spans import (
    Columns,
    Patch,
    area,
    columns_of,
    from_patch,
    in_square,
    uncovered,
    union,
    without_later_holes,
)
from maskconv.messages import dimensions
from maskconv.model import IGNORE, Rule, Size
from maskconv.pixels.packed import Rows
from maskconv.pixels.runs import as_rows, count_values
from maskconv.rules.log import Log
from maskconv.rules.shapes import report_cut_away

CANNOT_TILE = Rule(
    "cannot-tile",
    "error",
    "An image would give more than 100,000 tiles, or it is smaller than a tile and the palette has "
    "no ignore value to pad it with.",
)

_MOST_TILES = 100_000


class Square(NamedTuple):
    left: int
    top: int
    side: int

    def key_for(self, key: str) -> str:
        return f"{key}_x{self.left}_y{self.top}"

    def of(self, size: Size) -> Size:
        """How much of it an image fills."""
        return min(self.side, size[0]), min(self.side, size[1])


def squares(size: Size, side: int, overlap: int, path: str) -> list[Square]:
    """Row by row. The last of a row or a column moves back, to stay whole."""
    xs, ys = ([*range(0, length - side, side - overlap), max(0, length - side)] for length in size)
    if len(xs) * len(ys) > _MOST_TILES:
        message = f"would give {len(xs) * len(ys):,} tiles, above the limit of {_MOST_TILES:,}"
        raise CANNOT_TILE.error(path, message, "Give a larger --tile or a smaller --tile-overlap.")
    return [Square(left, top, side) for top in ys for left in xs]


def squares_by_split(
    size: Size, side: int, overlap: int, shares: Split, path: str
) -> dict[Square, str]:
    """Each split gets its own stretch of the longer side. Empty where that is too short."""
    axis = int(size[1] > size[0])
    spare = size[axis] - side * len(shares)
    if spare < 0:
        return {}
    found = {}
    end = size[axis]
    for number, (split, share) in reversed(list(enumerate(shares))):
        # The first takes the rest.
        extra = min(spare, max(0, round(share * size[axis]) - side)) if number else spare
        spare -= extra
        start = end - side - extra
        part = (end - start, size[1]) if axis == 0 else (size[0], end - start)
        for left, top, _ in squares(part, side, overlap, path):
            found[Square(left + start * (1 - axis), top + start * axis, side)] = split
        end = start
    return dict(sorted(found.items(), key=lambda pair: (pair[0].top, pair[0].left)))


def cut(sample: Sample, places: Sequence[Square], reading: Reading, log: Log) -> Iterator[Sample]:
    """One at a time. What is wrong with the shapes is reported once, for the whole image."""
    side = places[0].side
    for_detector = reading.purpose == "objects"
    filler = reading.ignore_index
    if for_detector and reading.classes.background is not None:
        filler = reading.classes.value(reading.classes.background)
    needs_filler = sample.held is not None or not for_detector
    if min(sample.size) < side and needs_filler and filler is None:
        message = f"is {dimensions(sample.size)}, and there is no ignore value to pad it with"
        hint = f"Set ignore_index: 255 in the palette, or give --tile {min(sample.size)}."
        raise CANNOT_TILE.error(log.item.path, message, hint)
    if sample.held is None:
        tiles = _cut_objects(structs.replace(sample, no_data=None), places, reading, log)
    else:
        masks = _squares_of(as_rows(sample.held), places, filler or 0)
        tiles = (Sample((side, side), mask, count_values(mask)) for mask in masks)
    gaps = repeat(None) if sample.no_data is None else _squares_of(sample.no_data, places, True)
    whole = on_map(sample.frame)
    for square, tile, no_data in zip(places, tiles, gaps, strict=False):
        frame = whole and whole.cut(square.left, square.top)
        yield structs.replace(tile, frame=frame, no_data=no_data)


def _squares_of(image: Rows, places: Sequence[Square], filler: int) -> Iterator[NDArray[Any]]:
    for (top, side), row in groupby(places, key=lambda square: square[1:]):
        band = image[top : top + side]
        for left, _, _ in row:
            square = np.full((side, side), filler, image.dtype)
            shown = band[:, left : left + side]
            square[: shown.shape[0], : shown.shape[1]] = shown
            yield square


class _Part(NamedTuple):
    owner: int  # its object's position
    shape: Shape
    columns: Columns
    pixels: int


def _cut_objects(
    sample: Sample, places: Sequence[Square], reading: Reading, log: Log
) -> Iterator[Sample]:
    for_detector = reading.purpose == "objects"
    objects = detections(sample, reading, log) if for_detector else sample.objects
    if not for_detector:
        draw(sample, reading, log)
    stack = layers(objects)
    owners = {id(found): number for number, found in enumerate(objects)}
    drawn = list(each_spans([shape for _, shape in stack], sample.size))
    order = drawing_order(drawn, reading.labels.overlap or "order")
    parts = []
    boxes = np.zeros((len(order), 4))
    for layer, number in enumerate(order):
        owner, shape = stack[number]
        spans = drawn[number]
        if for_detector and not len(spans):
            report_cut_away([shape], sample.size, log)
        shape = structs.replace(shape, layer=layer)
        parts.append(
            _Part(owners[id(owner)], shape, columns_of(spans, sample.size[1]), area(spans))
        )
        boxes[layer] = bounding_box(spans, sample.size)

    areas: Counter[int] = Counter()
    for part in parts:
        areas[part.owner] += part.pixels
    padding = [] if for_detector else _padding(sample.size, places[0], len(parts))
    only_boxes = [found for found in objects if not found.parts]
    starts = boxes[:, :2]
    ends = starts + boxes[:, 2:]
    for square in places:
        size = square.side, square.side
        is_near = ((starts - square[:2] < square.side) & (ends > square[:2])).all(axis=1)
        shapes: dict[int, list[Shape]] = {}
        for number, shown in _shown([parts[n] for n in np.flatnonzero(is_near)], square, log):
            shapes.setdefault(number, []).append(shown)
        inside = {n: structs.replace(objects[n], parts=shapes[n], box=None) for n in shapes}
        if for_detector:
            inside = _with_the_same_on_top(inside, areas, size, log)
        kept = [inside[number] for number in sorted(inside)]
        for found in only_boxes:
            if found.box and (box := _box_in(found.box, square)):
                kept.append(structs.replace(found, box=box))
        yield Sample(size, objects=[*kept, *padding], by_class=sample.by_class)


def _with_the_same_on_top(
    objects: Mapping[int, Object], whole_areas: Mapping[int, int], size: Size, log: Log
) -> dict[int, Object]:
    """In a detector's format the smaller object is on top, and a tile changes which that is.

    So an object that would come out on top only here loses the pixels that it lies under.
    """
    if len({found.index for found in objects.values()}) < 2:
        return dict(objects)
    top_first = sorted(objects, key=lambda number: (whole_areas[number], -number))
    drawn = each_spans([part for number in top_first for part in objects[number].parts], size)
    spans = [union([next(drawn) for _ in objects[number].parts], size) for number in top_first]
    indices = np.array([objects[number].index for number in top_first])
    boxes = np.array([bounding_box(own, size) for own in spans])
    starts = boxes[:, :2]
    ends = starts + boxes[:, 2:]
    kept = {}
    for place, number in enumerate(top_first):
        is_near = ((starts[:place] < ends[place]) & (ends[:place] > starts[place])).all(axis=1)
        above = np.flatnonzero(is_near & (indices[:place] != indices[place])).tolist()
        before = area(spans[place])
        # The largest first, since each cut makes this object smaller.
        for other in sorted(above, key=lambda other: (-area(spans[other]), top_first[other])):
            if (area(spans[place]), -number) < (area(spans[other]), -top_first[other]):
                spans[place] = without_later_holes([spans[place], spans[other]], [1], size)[0]
        found = objects[number]
        if hidden := before - area(spans[place]):
            log.totals["pixels_under_other_shapes"] += hidden
            first = found.parts[0]
            rest = Bitmap(spans[place], place=first.place, layer=first.layer)
            found = structs.replace(found, parts=[rest])
        if len(spans[place]):
            kept[number] = found
    return kept


def _shown(parts: Sequence[_Part], square: Square, log: Log) -> Iterator[tuple[int, Shape]]:
    """A shape keeps its vertices where it is whole, and they draw the same pixels in the tile."""
    inside = [in_square(part.columns, *square) for part in parts]
    move = shift(square.left, square.top)
    are_whole = [area(spans) == part.pixels for part, spans in zip(parts, inside, strict=True)]
    shifted = [moved(p.shape, move) if w else None for p, w in zip(parts, are_whole, strict=True)]
    redrawn = each_spans(list(filter(None, shifted)), (square.side, square.side))
    for part, spans, is_whole, shape in zip(parts, inside, are_whole, shifted, strict=True):
        is_same = shape is not None and np.array_equal(next(redrawn), spans)
        if not len(spans):
            continue
        if not is_whole:
            log.totals["shapes_cut_by_tiles"] += 1
        if shape is None or not is_same:
            shape = Bitmap(spans, place=part.shape.place, layer=part.shape.layer)
        yield part.owner, shape


def _box_in(box: Box, square: Square) -> Box | None:
    left, top, right, bottom = (np.subtract(box, square[:2] * 2)).clip(0, square.side).tolist()
    return (left, top, right, bottom) if left < right and top < bottom else None


def _padding(size: Size, square: Square, layer: int) -> list[Object]:
    if min(size) >= square.side:
        return []
    image = from_patch(Patch(0, 0, np.ones(square.of(size)[::-1], bool)), square.side)
    rest = uncovered([image], (square.side, square.side))
    return [Object(IGNORE, [Bitmap(rest, place="the padding", layer=layer)])]
