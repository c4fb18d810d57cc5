"""What is worth a look and is no fault, so that `check` only notes it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from maskconv.dataset.items import Item
from maskconv.dataset.samples import Sample
from maskconv.geometry.crossings import edges_of, extents, first_crossing
from maskconv.geometry.shapes import Bitmap, Polygon
from maskconv.geometry.spans import area
from maskconv.messages import count, some
from maskconv.palette.classes import Classes
from maskconv.pixels.specks import SIDE, first_speck

CROSSED_OUTLINE = "crossed-outline"
SPECK = "speck"
NO_SHAPE = "no-shape"

# For each kind: what an image has, and what to do about it.
WORDS = {
    CROSSED_OUTLINE: (
        "an outline that crosses itself",
        "Where it overlaps itself, a hole may appear. Move the points apart if that matters.",
    ),
    SPECK: (
        f"a speck of at most {SIDE * SIDE} pixels",
        "Erase it if it is a stray click.",
    ),
    NO_SHAPE: (
        "no shape",
        "That is right for a photo of only background, but not for one that nobody has labeled.",
    ),
}


class Oddity(NamedTuple):
    kind: str
    point: tuple[int, int] | None = None  # of the first in an image


def in_mask(sample: Sample, classes: Classes) -> Iterator[Oddity]:
    blank = classes.background or 0, classes.ignore_index
    if sample.held is not None and (point := first_speck(sample.held, blank)):
        yield Oddity(SPECK, point)


def in_objects(sample: Sample, item: Item) -> Iterator[Oddity]:
    # A photo without a label file has a note of its own.
    if not sample.objects and os.path.isfile(item.path):
        yield Oddity(NO_SHAPE)
    parts = [part for instance in sample.objects for part in instance.parts]
    specks = [
        divmod(int(part.spans[0]), sample.size[1])
        for part in parts
        if isinstance(part, Bitmap) and 0 < len(part.spans) <= 4 * SIDE * SIDE
        if area(part.spans) <= SIDE * SIDE
    ]
    if rings := [ring for part in parts if isinstance(part, Polygon) for ring in part.rings]:
        edges = edges_of(rings)
        if (crossing := first_crossing(edges)) is not None:
            yield Oddity(CROSSED_OUTLINE, (int(crossing.real), int(crossing.imag)))
        tiny = edges.starts[edges.firsts[extents(edges) <= SIDE]]
        specks += ((int(point.real), int(point.imag)) for point in tiny[:1])
    if specks:
        yield Oddity(SPECK, specks[0])


def notes(found: Mapping[str, Sequence[tuple[Item, Oddity]]]) -> Iterator[str]:
    for kind, (what, advice) in WORDS.items():
        if own := found.get(kind):
            places = some((_place(item, oddity) for item, oddity in own), 3)
            verb = "have" if own[1:] else "has"
            yield f"{count(len(own), 'image')} {verb} {what}: {places}. {advice}"


def _place(item: Item, oddity: Oddity) -> str:
    details = [item.place] if item.place else []
    if oddity.point:
        details.append("x={}, y={}".format(*oddity.point))
    return f"{item.path} ({', '.join(details)})" if details else item.path
