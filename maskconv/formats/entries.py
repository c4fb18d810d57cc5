"""What the readers of the annotation tools' files share, to take one shape after another."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from msgspec import Raw, structs
from numpy.typing import NDArray

from maskconv.dataset.samples import Object
from maskconv.files.embedded import bad_image_in
from maskconv.files.images import decode_raster
from maskconv.files.json_text import BAD_FIELD, read_json
from maskconv.formats.reading import Reading, class_of
from maskconv.geometry.rle import Ring, coordinate_fault
from maskconv.geometry.shapes import Polygon, points_of
from maskconv.messages import count, shorten, some
from maskconv.model import LabelError, Rule, Size
from maskconv.palette.classes import Classes
from maskconv.rules.log import Log
from maskconv.rules.shapes import (
    BAD_COORDINATE,
    DEGENERATE_SHAPE,
    UNSUPPORTED_SHAPE,
    check_extent,
)

UNCLEAR_CLASS = Rule(
    "unclear-class",
    "error",
    "A shape has no class, or has several. VIA and Label Studio save such shapes, but a pixel "
    "holds exactly one class.",
)
NOT_AN_AREA = Rule(
    "not-an-area",
    "warning",
    "A shape marks a point or a line, and its tool defines no pixels for it. It is left out.",
)

UNNAMED = "object"

Points = list[tuple[float | None, float | None]]  # JSON's NaN is read as None.


def read_with_objects(path: str, encoding: str, wanted: str) -> dict[str, Raw]:
    """The top of a JSON file that keeps its shapes in `objects`."""
    top = read_json(path, encoding)
    if not isinstance(top, dict) or "objects" not in top:
        raise BAD_FIELD.error(path, "has no `objects` list", f"Give {wanted}.")
    return top


@contextmanager
def reported(log: Log) -> Iterator[None]:
    """A fault in one shape is noted, so that the shapes after it are still looked at."""
    try:
        yield
    except LabelError as error:
        log.findings += error.findings


def checked(numbers: Iterable[float | None], place: str, log: Log) -> list[float]:
    """Raises LabelError unless these numbers, in pairs, are coordinates that can be drawn."""
    ring: list[Any] = list(numbers)
    if fault := coordinate_fault(ring):
        hint = "Correct the number, or redraw the shape."
        raise BAD_COORDINATE.error(log.item.path, fault, hint, place)
    return ring


def whole_ring(ring: Ring, place: str, log: Log, *, draws_from: int = 3) -> Ring | None:
    """With three points or more, or None. Some tools draw a polygon from fewer points than that."""
    points = len(ring) // 2
    if points >= 3:
        return ring
    is_drawn = points >= draws_from
    message = f"is a polygon of {count(points, 'point')}{'' if is_drawn else ', and is left out'}"
    hint = "Redraw it, or delete it if it is a stray click."
    log.add(DEGENERATE_SHAPE, message, hint, place, outline=points_of(ring))
    return [*ring, *list(ring[-2:]) * (3 - points)] if is_drawn else None


def checked_numbers(texts: Iterable[object], place: str, log: Log) -> list[float]:
    """For numbers of any kind, such as a center and a radius, which may be written as text."""
    numbers = []
    for text in texts:
        try:
            numbers.append(float(text))  # type: ignore[arg-type]
        except (TypeError, ValueError, OverflowError):
            message = "lacks one of its numbers"
            if text is not None:
                message = f"has {shorten(repr(text), 40)} where a number belongs"
            hint = "Correct the number, or redraw the shape."
            raise BAD_COORDINATE.error(log.item.path, message, hint, place) from None
    checked([*numbers, *numbers[-1:]] if len(numbers) % 2 else numbers, place, log)
    return numbers


def unsupported(kind: object, place: str, log: Log) -> LabelError:
    hint = "Redraw it as a polygon. If you do not train on its class, leave that out with --drop."
    return UNSUPPORTED_SHAPE.error(log.item.path, f"is a {shorten(repr(kind), 40)}", hint, place)


def inspected(polygon: Polygon, size: Size, reading: Reading, log: Log) -> Polygon:
    if reading.checking:
        check_extent(polygon, size, log)
    return polygon


def polygon_of(
    ring: Ring, fill: str, place: str, size: Size, reading: Reading, log: Log
) -> Polygon | None:
    """None for a ring of under three points."""
    whole = whole_ring(checked(ring, place, log), place, log)
    return inspected(Polygon([whole], fill, place=place), size, reading, log) if whole else None


def shown_pixels(image: bytes, place: str, reading: Reading, log: Log) -> NDArray[np.bool_]:
    """Of a shape that is stored as an image: those with any alpha, or else those not black."""
    try:
        raster = decode_raster(image, log.item.path, reading.decoding.max_pixels)
    except LabelError as error:
        raise bad_image_in(f"{place}, bitmap", error, "Redraw it.") from None
    pixels = raster.pixels
    if raster.colormap is not None:
        has_alpha = raster.colormap[:, 3].min() < 255
        shown = raster.colormap[:, 3] if has_alpha else raster.colormap[:, :3].max(1)
        pixels = np.take(shown, pixels, mode="clip")
    elif pixels.ndim == 3:
        pixels = pixels[..., -1] if pixels.shape[2] in (2, 4) else pixels.max(axis=2)
    is_set: NDArray[np.bool_] = pixels != 0
    return is_set


def report_no_area(kind: str, place: str, log: Log) -> None:
    log.totals["shapes_without_area"] += 1
    hint = "If it belongs in the mask, redraw it as a polygon."
    log.add(NOT_AN_AREA, f"is a {kind}, which has no area, and is left out", hint, place)


def one_class(
    labels: Sequence[str], place: str, reading: Reading, log: Log
) -> tuple[str, int | None]:
    """The label and the index of a shape that its tool lets have any number of labels."""
    classes = reading.classes
    known = [label for label in labels if classes.index_of(label) is not None]
    if len(set(map(classes.index_of, known))) > 1:
        hint = "Keep one of them on the shape, or give a --palette that lists only one of them."
        message = f"has several classes: {some(map(repr, known))}"
        raise UNCLEAR_CLASS.error(log.item.path, message, hint, place)
    if not labels and reading.labels.unknown == "error":
        hint = "Give it a class. To convert without one, --unknown ignore marks it as ignored."
        raise UNCLEAR_CLASS.error(log.item.path, "has no class", hint, place)
    label = [*known, *labels, ""][0]
    return label, class_of(label, place, reading, log)


def only_label(classes: Classes) -> str:
    """For objects whose file names no class: the palette's one class beside the background."""
    rows = classes.of_source.foreground
    return rows[0].name if len(rows) == 1 else UNNAMED


def joined(grouped: Iterable[tuple[Hashable, Object]]) -> list[Object]:
    """Shapes with one class and one group are the parts of one object. None is no group."""
    objects: dict[Hashable, Object] = {}
    for number, (group, found) in enumerate(grouped):
        key = number if group is None else (group, found.index, found.label, found.is_crowd)
        if first := objects.get(key):
            found = structs.replace(first, parts=[*first.parts, *found.parts])
        objects[key] = found
    return list(objects.values())
