"""Reading one image's COCO annotations into objects."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from msgspec import Struct

from maskconv.dataset.items import Item
from maskconv.dataset.samples import Object, Sample
from maskconv.files.json_text import decode
from maskconv.files.raster import require_size
from maskconv.formats.coco.file import Share, is_crowd, rewriting
from maskconv.formats.reading import Purpose, Reading, class_of, size_of
from maskconv.geometry.fills import spans_of
from maskconv.geometry.rle import Ring, bounding_box, coordinate_fault, read_rle
from maskconv.geometry.shapes import PYCOCOTOOLS, Bitmap, Polygon, Shape
from maskconv.geometry.spans import area
from maskconv.messages import count, dimensions, shorten
from maskconv.model import LabelError, Point, Rule, Size
from maskconv.rules.log import Log
from maskconv.rules.shapes import BAD_COORDINATE, NO_SEGMENTATION

BAD_POLYGON = Rule(
    "bad-polygon",
    "error",
    "A COCO polygon is empty, has fewer than three points, has an odd count of numbers, is not "
    "inside a list, or is written as `[x, y]` pairs. pycocotools stops at the last two, which a "
    "conversion reads. It also stops at a short first polygon. A conversion leaves out a short "
    "polygon with a warning, since it has no pixels. COCO to COCO does that only with `--mend`.",
)
BAD_RLE = Rule(
    "bad-rle",
    "error",
    "A run-length mask does not fit its image: its `size` (height, then width) differs, or its "
    "runs do not add up. pycocotools then returns scrambled or uninitialized pixels, or hangs.",
)
UNREADABLE_RLE = Rule(
    "unreadable-rle",
    "error",
    "An object's mask is run-length encoded (RLE), and the model in the config trains only on "
    "polygons. Training stops when it reaches that object. mmdet ignores the object instead.",
)
BAD_BOX = Rule(
    "bad-box",
    "error",
    "A `bbox` is not four finite numbers. Loaders fail on it, or train on a NaN.",
)
EMPTY_BOX = Rule(
    "empty-box",
    "warning",
    "An annotation's `bbox` has no width or height, or its `area` is not above 0. Loaders drop "
    "it, so the object is learned as background. `--mend` computes both from the mask.",
)

_NUMBERS = {int, float}
RESHAPED = "polygons_reshaped"  # the total of those that are written in another form than COCO's
MEASURED = "boxes_measured"  # the total of the empty boxes and areas that COCO output computes
NEEDS_MEND = "needs_mend"  # the fact that only leaving something out makes a polygon load


class Rle(Struct):
    counts: str | list[int]
    size: tuple[int, int]


class Annotation(Struct):
    id: Any = None
    segmentation: list[list[list[float | None] | float | None] | float | None] | Rle | None = None
    bbox: Any = None
    area: Any = None
    iscrowd: Any = 0
    score: Any = None


class _Named(Struct):
    id: Any = None


def read(item: Item, reading: Reading, log: Log) -> Sample:
    share: Share = item.content
    if share.is_predicted:
        share = share._replace(size=size_of(item, reading))
    if min(share.size) <= 0:  # Reported with the file's structure.
        return Sample(share.size)
    # pycocotools counts pixels in 32 bits.
    require_size(share.size, min(reading.decoding.max_pixels, 2**31 - 1), item.path)
    objects = []
    for raw, label in zip(share.annotations, share.labels, strict=True):
        if label is None:
            continue
        try:
            annotation = decode(raw, Annotation, item.path, "")
        except LabelError as error:
            place = f"annotation {decode(raw, _Named, item.path, '').id}"
            log.findings += [replace(finding, location=place) for finding in error.findings]
            continue
        if found := _object(annotation, label, share, reading, log):
            objects.append(found)
    return Sample(share.size, objects=objects)


def _object(
    annotation: Annotation, label: str, share: Share, reading: Reading, log: Log
) -> Object | None:
    place = f"annotation {annotation.id}"
    if share.is_predicted and annotation.id is None:
        place = "a prediction"
    bbox = annotation.bbox
    crowd = is_crowd(annotation.iscrowd)
    checking = reading.checking
    if checking:
        _check_box(annotation, share.size, place, log)
    elif reading.purpose == "rewrite":  # Any other conversion measures the box anew.
        is_empty_box = _check_box_form(bbox, place, log) and _has_empty_box(annotation)
        if is_empty_box or _has_empty_area(annotation):
            _count_measured(annotation, share.size, log)
    index = class_of(label, place, reading, log, corners(bbox), is_crowd=crowd)
    if index is None:
        return None
    polygons = annotation.segmentation
    is_empty = isinstance(polygons, list) and polygons and all(ring == [] for ring in polygons)
    if is_empty and reading.purpose == "rewrite":
        hint = "Outline the object, or keep only its box."
        facts = {NEEDS_MEND: True}
        log.add(BAD_POLYGON, "has an empty polygon", hint, place, facts=facts, as_warning=True)
    elif is_empty and checking:
        # Even for a box detector: PaddleDetection's loader then misaligns boxes and classes.
        hint = "Outline the object, or write `segmentation: []` to keep only its box."
        fix = rewriting(log.item.path, safe=False, mend=True)
        log.add(BAD_POLYGON, "has an empty polygon", hint, place, outline=corners(bbox), fix=fix)
        return None
    hint = reading.loader.instead_of_rle
    is_loaded = reading.loader.loads_crowds or not crowd
    if hint and is_loaded and isinstance(polygons, Rle) and log.item.split == "train":
        log.add(UNREADABLE_RLE, "is an RLE mask, not polygons", hint, place, outline=corners(bbox))
    shape = None
    is_required = reading.loader.masks == "required" and not share.is_among_boxes
    if reading.loader.masks != "unused":
        shape = _shape(annotation, share.size, place, log, reading.purpose, is_required)
    if shape is None and is_required:
        return None
    box = (bbox[0], bbox[1], bbox[0] + bbox[2], bbox[1] + bbox[3]) if is_box(bbox) else None
    score = annotation.score if type(annotation.score) in _NUMBERS else None
    return Object(index, () if shape is None else (shape,), label, crowd, box, score)


def _shape(
    annotation: Annotation, size: Size, place: str, log: Log, purpose: Purpose, is_required: bool
) -> Shape | None:
    """None where there is nothing to draw."""
    segmentation = annotation.segmentation
    box = corners(annotation.bbox)
    if isinstance(segmentation, Rle):
        try:
            if segmentation.size != size[::-1]:
                raise ValueError(
                    f"has the size {list(segmentation.size)}, but a {dimensions(size)} image "
                    f"needs {list(size[::-1])}"
                )
            return Bitmap(read_rle(segmentation.counts, size), place=place)
        except ValueError as error:
            hint = "Make sure that the image's size is right, then encode the mask again."
            log.add(BAD_RLE, str(error), hint, place, outline=box)
            return None
    if not segmentation or segmentation.count([]) == len(segmentation):
        if is_required:
            hint = "Outline the object. Only if it is no object, delete this annotation."
            log.add(NO_SEGMENTATION, "has no mask", hint, place, outline=box)
        log.totals["boxes_without_mask"] += 1
        return None
    rings = _rings(segmentation, place, log, purpose)
    return Polygon(rings, PYCOCOTOOLS, place=place) if rings else None


def as_lists_of_numbers(segmentation: list[Any]) -> list[Any]:
    """COCO's own form. Scripts also write one flat list, or `[x, y]` pairs for the points."""
    if list not in map(type, segmentation):
        return [segmentation]
    if _is_pairs(segmentation):
        return [list(chain.from_iterable(segmentation))]
    return [list(chain.from_iterable(ring)) if _is_pairs(ring) else ring for ring in segmentation]


def _is_pairs(points: Any) -> bool:
    if not isinstance(points, list) or not points:
        return False
    return all(
        isinstance(point, list) and len(point) == 2 and list not in map(type, point)
        for point in points
    )


def _report_odd(ring: Ring, place: str, purpose: Purpose, log: Log) -> None:
    """After a missing number, every x is read as a y. So the outline may be quite another."""
    is_rewritten = purpose == "rewrite"  # That writer knows whether --mend was given.
    log.add(
        BAD_POLYGON,
        f"has a polygon of {len(ring)} numbers, so one is missing or extra",
        "Add the missing number. Only if the last number is extra, remove it.",
        place,
        facts={NEEDS_MEND: True},
        as_warning=is_rewritten,
        outline=zip(ring[::2], ring[1::2], strict=False),
        fix=None if is_rewritten else rewriting(log.item.path, safe=False, mend=True),
    )


def _rings(segmentation: list[Any], place: str, log: Log, purpose: Purpose) -> list[Ring]:
    checking = purpose == "check"

    def report(message: str, crashes: bool, ring: Ring, *, safe: bool = False) -> None:
        log.add(
            BAD_POLYGON,
            message,
            "Write each polygon as [x, y, x, y, ...] with three points or more, inside a list.",
            place,
            facts={NEEDS_MEND: crashes},
            as_warning=not (crashes and checking),
            outline=zip(ring[::2], ring[1::2], strict=False),
            # A conversion draws what can be drawn, so it needs no corrected copy.
            fix=rewriting(log.item.path, safe=safe, mend=True) if checking else None,
        )

    polygons = as_lists_of_numbers(segmentation)
    is_reshaped = polygons != segmentation
    if is_reshaped and not checking:
        log.totals[RESHAPED] += 1
    rings = []
    for number, ring in enumerate(polygons):
        is_numbers = isinstance(ring, list) and list not in map(type, ring)
        if fault := coordinate_fault(ring) if is_numbers else "mixes numbers and polygons":
            log.add(BAD_COORDINATE, fault, "Correct the number, or redraw the object.", place)
            return []
        if len(ring) < 6:
            report(f"has a polygon of {count(len(ring) // 2, 'point')}", number == 0, ring)
            continue
        if len(ring) % 2:
            _report_odd(ring, place, purpose, log)
        elif is_reshaped and checking:
            is_flat = list not in map(type, segmentation)
            form = "a flat list of numbers" if is_flat else "[x, y] pairs"
            report(f"has {form} where a list of polygons belongs", True, ring, safe=True)
        rings.append(ring[:-1] if len(ring) % 2 else ring)
    return rings


def is_box(bbox: Any) -> bool:
    if not isinstance(bbox, list) or len(bbox) != 4:
        return False
    return _NUMBERS.issuperset(map(type, bbox)) and max(map(abs, bbox)) < 1e9


def corners(bbox: Any) -> Iterator[Point]:
    """Lazy, as only a finding needs them."""
    if is_box(bbox):
        x, y, width, height = bbox
        yield from [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]


def _has_empty_box(annotation: Annotation) -> bool:
    bbox = annotation.bbox
    return bbox == [] or (is_box(bbox) and min(bbox[2:]) <= 1e-5)


def _has_empty_area(annotation: Annotation) -> bool:
    return type(annotation.area) in (int, float) and annotation.area <= 0


def measured_fields(annotation: Annotation, size: Size) -> dict[str, Any]:
    """`bbox` and `area`, where they are missing or empty and the annotation tells what they are."""
    needs_box = not annotation.bbox or _has_empty_box(annotation)
    needs_area = annotation.area is None or _has_empty_area(annotation)
    if not needs_box and not needs_area:
        return {}
    fields: dict[str, Any] = {}
    shape = _shape(annotation, size, "", Log(Item("")), "draw", is_required=False)
    spans = None if shape is None else spans_of([shape], size)
    if spans is None or not len(spans):
        if needs_area and is_box(annotation.bbox) and not needs_box:
            fields["area"] = annotation.bbox[2] * annotation.bbox[3]
        # With nothing to measure, an empty value at least spares loaders a KeyError.
        elif annotation.area is None:
            fields["area"] = 0
        if spans is not None and annotation.bbox is None:
            fields["bbox"] = bounding_box(spans, size)
        return fields
    if needs_box:
        fields["bbox"] = bounding_box(spans, size)
    if needs_area:
        fields["area"] = area(spans)
    return fields


def _count_measured(annotation: Annotation, size: Size, log: Log) -> None:
    if any(measured_fields(annotation, size).values()):
        log.totals[MEASURED] += 1


def _check_box_form(bbox: Any, place: str, log: Log) -> bool:
    if bbox is None or bbox == [] or is_box(bbox):
        return True
    hint = "Write the box as [x, y, width, height]."
    log.add(BAD_BOX, f"has the bbox {shorten(repr(bbox), 80)}", hint, place)
    return False


def _check_box(annotation: Annotation, size: Size, place: str, log: Log) -> None:
    bbox = annotation.bbox
    if not _check_box_form(bbox, place, log):
        return
    if _has_empty_box(annotation):
        key = "bbox"
        message = f"has the bbox {bbox}"
    elif _has_empty_area(annotation):
        key = "area"
        message = f"has the area {annotation.area}"
    else:
        return
    hint = "It has no pixels to measure. Redraw the object, or correct its box."
    fix = None
    if measured_fields(annotation, size).get(key):
        hint = "Compute each empty box and area from the object's outline."
        fix = rewriting(log.item.path, safe=True, mend=True)
    log.add(EMPTY_BOX, message, hint, place, outline=corners(bbox), fix=fix)
