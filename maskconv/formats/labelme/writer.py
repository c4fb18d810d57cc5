"""Writing labelme JSON. Polygons stay polygons, and pixels become one where that is exact."""

from __future__ import annotations

import base64
import os
import posixpath
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import msgspec
import numpy as np
from msgspec import structs

from maskconv.dataset.items import Item
from maskconv.dataset.samples import Object, Sample, layers
from maskconv.files import json_text, png
from maskconv.files.listing import join, relative
from maskconv.formats import outlining
from maskconv.formats.drawing import Drawn, draw
from maskconv.formats.labelme import reader
from maskconv.formats.labelme.reader import CROWD_FLAG, FILL_KEY, TRACED
from maskconv.formats.outlining import OutlineOptions, as_ring
from maskconv.formats.reading import Reading, Request, with_classes
from maskconv.formats.writer import (
    Converted,
    Destination,
    Finished,
    Writing,
    Written,
    lists_of_labels,
)
from maskconv.geometry import pillow
from maskconv.geometry.fills import each_spans, spans_of
from maskconv.geometry.outlines import bridged_outline, holes_of, with_holes_filled
from maskconv.geometry.paint import drawing_order, paint
from maskconv.geometry.regions import center_outline, regions
from maskconv.geometry.shapes import (
    PILLOW,
    Figure,
    Polygon,
    Shape,
    corners,
    extent,
    points_of,
    ring_of,
)
from maskconv.geometry.spans import Patch, from_patch, to_patch, uncovered
from maskconv.model import Counts, Edit, Point, Size
from maskconv.options import Decoding
from maskconv.palette.classes import Classes, numbered_classes
from maskconv.palette.rows import DEFAULT_IGNORE
from maskconv.pixels.runs import Mask, count_values, to_colors
from maskconv.rules.labels import LabelOptions, is_dropped
from maskconv.rules.log import Log

_VERSION = "5.5.0"  # A labelme that has `mask` shapes.

Entry = dict[str, Any]


def write(
    sample: Sample, destination: Destination, reading: Reading, writing: Writing, log: Log
) -> Written:
    drawn = draw(sample, reading, log)
    options = writing.options
    classes = reading.classes
    if sample.mask is None and reading.labels.overlap != "ignore":
        outlined = _outlined(sample, options, reading, log)
        entries = list(_from_objects(outlined, reading, options))
        objects = drawn.objects
    elif options.changes_shapes:
        stack = polygons_for(drawn, classes.value(classes.background), options, log)
        entries = [_entry(classes.name_of(n), points_of(shape.rings[0])) for n, shape in stack]
        objects = dict(Counter(n for n, _ in stack if n != classes.background))
    else:
        entries, objects = _from_regions(drawn, sample.size, classes)
    picture = None
    if destination.photo is None:  # labelme opens no file without a picture, so the mask stands in.
        colors = to_colors(drawn.mask, reading.classes.colormap)
        picture = sample.embedded.data() if sample.embedded else png.encode(colors)
    name = posixpath.basename(log.item.photo.name or f"{destination.key}.png")
    document: dict[str, Any] = {
        "version": _VERSION,
        "flags": {},
        "shapes": entries,
        "imagePath": _image_path(destination, writing) or name,
        "imageData": picture and base64.b64encode(picture).decode(),
        "imageHeight": sample.size[1],
        "imageWidth": sample.size[0],
    }
    return Written(drawn.counts, objects, [partial(encode, document)])


def rewrite(
    sample: Sample, destination: Destination, reading: Reading, writing: Writing, log: Log
) -> Written:
    """The source file, with each label replaced by its class's name."""
    drawn = draw(sample, reading, log)
    path = log.item.path
    classes = reading.classes
    document = json_text.plain(json_text.read_json(path, reading.decoding.encoding), path)
    before = _parts_by_layer(sample)
    after = _parts_by_layer(_outlined(sample, writing.options, reading, log))
    entries = {
        reader.layer_of(number, str(entry["label"]), reading): entry
        for number, entry in enumerate(document["shapes"] or (), 1)
    }
    shapes = []
    for layer, entry in sorted(entries.items()):
        label = str(entry["label"])
        if is_dropped(label, classes, reading.labels):
            continue
        entry["label"] = classes.name_of(classes.index_of(label))
        if reading.labels.crowd == "object" and isinstance(entry.get("flags"), dict):
            entry["flags"].pop(CROWD_FLAG, None)
        shapes += _rewritten(entry, before.get(layer), after.get(layer), sample.size)
    document["shapes"] = shapes
    if image_path := _image_path(destination, writing):
        document["imagePath"] = image_path
    elif log.item.photo.refusal:
        document["imagePath"] = posixpath.basename(log.item.photo.name)
    return Written(drawn.counts, drawn.objects, [partial(encode, document)])


def _parts_by_layer(sample: Sample) -> dict[float, Shape]:
    return {part.layer: part for _, part in layers(sample.objects)}


def _rewritten(entry: Entry, old: Shape | None, new: Shape | None, size: Size) -> list[Entry]:
    """Its other fields stay, whatever becomes of its outline."""
    if new is old:
        # labelme opens no rectangle that has four points.
        if isinstance(old, Figure) and old.kind == "rectangle" and len(old.points) > 2:
            box = extent(old)
            return [entry | {"points": [box[:2], box[2:]]}]
        return [entry]
    if isinstance(new, Polygon):
        rule = entry.get(FILL_KEY) if new.fill != PILLOW else None
        own = {key: value for key, value in entry.items() if key != FILL_KEY or rule}
        return [
            own | {"shape_type": "polygon", "mask": None, "points": points_of(r)} for r in new.rings
        ]
    if new is None:
        return []
    traced = _Tracer(size).entry("", to_patch(spans_of([new], size), size))
    return [entry | {key: traced[key] for key in ("shape_type", "mask", "points")}]


def _outlined(sample: Sample, options: OutlineOptions, reading: Reading, log: Log) -> Sample:
    if not options.changes_shapes:
        return sample
    objects = outlining.without_specks(sample.objects, sample.size, options.min_area, log)
    if options.wants_polygons:
        objects = outlining.as_polygons(objects, sample.size, PILLOW, options.simplify, log)
    outlining.count_changed(
        sample.objects, objects, sample.size, reading.labels.overlap or "order", log
    )
    return structs.replace(sample, objects=objects)


def finish(converted: Converted, writing: Writing) -> Finished:
    """With the way back, which needs a flag where the palette has no background."""
    finished = lists_of_labels(converted, writing)
    if writing.classes.background is not None:
        return finished
    note = (
        "The palette has no background. So when you convert these files back to masks, add "
        "--unlabeled ignore for the pixels that no shape covers."
    )
    if writing.options.simplify or writing.options.min_area:
        note += " --simplify and --min-area leave such gaps between the shapes."
    return finished._replace(notes=[note])


def encode(document: dict[str, Any]) -> bytes:
    return msgspec.json.format(json_text.encode(document), indent=2) + b"\n"


def _image_path(destination: Destination, writing: Writing) -> str | None:
    folder = os.path.dirname(join(writing.out, destination.files[0]))
    return destination.photo and relative(destination.photo, folder)


def _entry(label: str, points: Sequence[Point]) -> Entry:
    return {
        "label": label,
        "points": points,
        "group_id": None,
        "description": "",
        "shape_type": "polygon",
        "flags": {},
        "mask": None,
    }


def _from_regions(drawn: Drawn, size: Size, classes: Classes) -> tuple[list[Entry], Counts]:
    found = list(regions(drawn.mask, drawn.counts.keys() - {classes.value(classes.background)}))
    tracer = _Tracer(size)
    entries = [tracer.entry(classes.name_of(value), patch) for value, patch in found]
    return entries, dict(Counter(value for value, _ in found))


def _from_objects(sample: Sample, reading: Reading, options: OutlineOptions) -> Iterator[Entry]:
    """The bottom one first, since labelme draws them in the file's order."""
    classes = reading.classes
    size = sample.size
    tracer = _Tracer(size)
    stack = layers(sample.objects)
    spans = list(each_spans([shape for _, shape in stack], size))
    is_background = reading.unlabeled == classes.value(classes.background)
    if not is_background and len(rest := uncovered(spans, size)):
        label = classes.name_of(reading.unlabeled)
        if options.wants_polygons:  # It lies under every shape, so it needs no holes.
            yield _entry(label, corners((0, 0, size[0] - 1, size[1] - 1)))
        else:
            yield tracer.entry(label, to_patch(rest, size))
    groups = {
        id(instance): n for n, instance in enumerate(filter(_has_several_shapes, sample.objects), 1)
    }
    for number in drawing_order(spans, reading.labels.overlap or "order"):
        instance, shape = stack[number]
        label = classes.name_of(instance.index)
        entries = []
        if isinstance(shape, Polygon) and not shape.holes:
            rule = {} if shape.fill == PILLOW else {FILL_KEY: shape.fill}
            entries = [_entry(label, points_of(ring)) | rule for ring in shape.rings]
        elif len(spans[number]):
            entries = [tracer.entry(label, to_patch(spans[number], size)) | {FILL_KEY: TRACED}]
        flags = {CROWD_FLAG: True} if instance.is_crowd else {}
        yield from (
            entry | {"group_id": groups.get(id(instance)), "flags": flags} for entry in entries
        )


def _has_several_shapes(found: Object) -> bool:
    return sum(len(part.rings) if isinstance(part, Polygon) else 1 for part in found.parts) > 1


class _Tracer:
    """Turns pixels into a polygon where labelme draws that polygon as these very pixels."""

    def __init__(self, size: Size) -> None:
        self._canvas = pillow.blank(size)

    def entry(self, label: str, patch: Patch) -> Entry:
        points = center_outline(patch)
        if len(points) >= 3:
            redrawn = pillow.draw_alone(Polygon([ring_of(points)], PILLOW), self._canvas)
            if np.array_equal(redrawn, from_patch(patch, self._canvas.height)):
                return _entry(label, points)
        height, width = patch.pixels.shape
        box = [(patch.x, patch.y), (patch.x + width - 1, patch.y + height - 1)]
        mask = base64.b64encode(png.encode(patch.pixels.astype(np.uint8))).decode()
        return _entry(label, box) | {"shape_type": "mask", "mask": mask}


Layer = tuple[int, Polygon]  # with its value


def polygons_for(
    drawn: Drawn, background: int | None, options: OutlineOptions, log: Log
) -> list[Layer]:
    """Without `simplify` and `min_area`, they draw exactly this mask."""
    mask = drawn.mask
    areas = list(_filled_regions(drawn, background, options.min_area, log))
    # A hole comes before the region that fills it exactly.
    areas.sort(key=lambda pair: (-np.count_nonzero(pair[1].pixels), pair[0] != background))
    stack = [(value, _outline(patch, options.simplify)) for value, patch in areas]
    again = _painted(stack, mask, background)
    if not options.simplify and not options.min_area and (wrong := again != mask).any():
        # Where two regions cross at a corner, neither lies inside the other.
        for value in count_values(mask[wrong][None]):
            rest = regions((wrong & (mask == value)).view(np.uint8), [1])
            stack += [(value, _outline(patch, 0)) for _, patch in rest]
        again = _painted(stack, mask, background)
    log.totals["pixels_changed"] += int(np.count_nonzero(again != mask))
    return stack


def _filled_regions(
    drawn: Drawn, background: int | None, min_area: int, log: Log
) -> Iterator[tuple[int, Patch]]:
    for value, patch in regions(drawn.mask, drawn.counts.keys() - {background}):
        if np.count_nonzero(patch.pixels) < min_area:
            log.totals["small_regions_dropped"] += 1
            continue
        holes = holes_of(patch)
        yield value, with_holes_filled(patch, holes)
        if background is None:
            continue
        for hole in holes:
            inside = drawn.mask[hole.y :, hole.x :][: len(hole.pixels), : hole.pixels.shape[1]]
            if np.count_nonzero(inside[hole.pixels] == background) >= max(1, min_area):
                yield background, with_holes_filled(hole, holes_of(hole))


def _outline(patch: Patch, tolerance: float) -> Polygon:
    return Polygon([as_ring(bridged_outline(patch)[0].astype(float), tolerance)], PILLOW)


def _painted(stack: list[Layer], mask: Mask, background: int | None) -> Mask:
    shapes = [shape for _, shape in stack]
    values = [value for value, _ in stack]
    size = mask.shape[1], len(mask)
    unlabeled = DEFAULT_IGNORE if background is None else background  # A gap is no class then.
    return paint(shapes, values, size, overlap="order", unlabeled=unlabeled).mask


def edit(path: str, asked: Edit, decoding: Decoding, _: bool) -> bytes:
    document = json_text.plain(json_text.read_json(path, decoding.encoding), path)
    spellings = dict(asked.spellings)
    broken = _broken_shapes(path, decoding) if asked.drops_broken else set()
    document["shapes"] = [
        shape | {"label": spellings[shape["label"]]} if _is_spelled(shape, spellings) else shape
        for number, shape in enumerate(document["shapes"], 1)
        if number not in broken
    ]
    return encode(document)


def _is_spelled(shape: Any, spellings: Mapping[str, str]) -> bool:
    return isinstance(shape, dict) and str(shape.get("label")) in spellings


def _broken_shapes(path: str, decoding: Decoding) -> set[int]:
    """By their numbers, as the reader finds them. The classes play no part in that."""
    request = Request(purpose="check", decoding=decoding, labels=LabelOptions(unknown="ignore"))
    log = Log(Item(path))
    reader.read_objects(
        json_text.read_json(path, decoding.encoding),
        (1, 1),
        with_classes(request, numbered_classes(1, 255)),
        log,
    )
    return {finding.facts["shape"] for finding in log.findings if finding.correction}
