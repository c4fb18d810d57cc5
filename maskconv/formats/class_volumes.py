"""Volumes whose classes have names: 3D Slicer's segments, and a file for each class."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from maskconv.dataset.items import Item
from maskconv.dataset.samples import Object, Sample
from maskconv.files.listing import with_suffix
from maskconv.files.raster import unsupported
from maskconv.files.volumes import reading as volume_files
from maskconv.files.volumes.reading import Labels
from maskconv.formats import volumes
from maskconv.formats.masks.values import UNKNOWN_ID
from maskconv.formats.reading import Reading, class_of
from maskconv.formats.writer import Writing, Written
from maskconv.frames.scans import ScanFrame, Voxels, as_mask, is_same_grid
from maskconv.geometry.shapes import Bitmap
from maskconv.geometry.spans import NO_SPANS, Spans, union
from maskconv.messages import position
from maskconv.model import LabelError
from maskconv.pixels.runs import count_values
from maskconv.rules.log import Log
from maskconv.rules.masks import NOT_BINARY, first_position
from maskconv.rules.scans import GRID_MISMATCH


def with_segments(files: Sequence[Item]) -> tuple[list[Item], dict[str, list[str]]]:
    """Those that are a whole item, and the file of each segment by its name."""
    items = []
    uses: dict[str, list[str]] = {}
    for item in (item for item in files if with_suffix([item.path], (".nrrd", ".nhdr"))):
        try:
            segments = volume_files.describe(item.path).segments
        except LabelError:  # Its reader reports it.
            items += [item] * (".seg." in item.path.lower())
            continue
        items += [item] * bool(segments)
        for segment in segments:
            uses.setdefault(segment.name, []).append(item.path)
    return items, uses


def read(item: Item, reading: Reading, log: Log) -> Sample:
    """The item's content has the class of each file, or is None for a file of segments."""
    frame: ScanFrame | None = None
    objects = []
    for name, path in zip(item.content or [""], (item.path, *item.more_files), strict=True):
        labels = volume_files.read_labels(path, reading.decoding.max_pixels)
        own = labels.stored.frame
        volumes.note_storage(labels.rounded, own, reading, log)
        if name:
            _require_binary(labels, path)
        if own.shape == (1, 1, 1) and not name and (scan := volumes.scan_frame(reading, log)):
            # Slicer saves an empty segmentation so, and its place means nothing.
            return volumes.painted([], scan, reading, log, by_class=True)
        voxels, own = volumes.on_scan(labels.voxels, own, reading, log)
        frame = frame or own
        if not is_same_grid(own, frame) and not log.failed:
            hint = "Name the scans' folder with --images, so that each goes on its scan's grid."
            raise GRID_MISMATCH.error(path, f"has another grid than {item.path}", hint)
        if log.failed and not is_same_grid(own, frame):
            return Sample(frame.size, frame=frame)
        found = _foreground(voxels, name) if name else _segments(voxels, labels, own, log)
        for label, spans in found:
            place = f"class {label!r}"
            if (index := class_of(label, place, reading, log)) is not None:
                objects.append(Object(index, [Bitmap(spans, place=place)], label))
    assert frame
    if item.content:  # Of two classes with one size, the later in the palette is on top.
        objects.sort(key=lambda one: (one.index < 0, one.index))
    return volumes.painted(objects, frame, reading, log, by_class=True)


def _require_binary(labels: Labels, path: str) -> None:
    voxels = labels.voxels
    if voxels.shape[3] > 1:
        hint = "Save one class in each file."
        raise unsupported(path, f"holds {voxels.shape[3]} values for each voxel", hint)
    mask = as_mask(voxels[..., 0])
    if others := sorted(count_values(mask).keys() - {0})[1:]:
        where = first_position(mask, others, voxels.shape[1])
        hint = "If it holds several classes, leave it out with --exclude, and convert it by itself."
        raise NOT_BINARY.error(path, "holds more than one value beside 0", hint, where)


def _foreground(voxels: Voxels, name: str) -> Iterator[tuple[str, Spans]]:
    by_value = volumes.spans_by_value(voxels[..., 0])
    return ((name, spans) for value, spans in by_value.items() if value)


def _segments(
    voxels: Voxels, labels: Labels, frame: ScanFrame, log: Log
) -> Iterator[tuple[str, Spans]]:
    """In the file's order. A value means another segment in each layer."""
    found = {
        (layer, value): spans
        for layer in range(voxels.shape[3])
        for value, spans in volumes.spans_by_value(voxels[..., layer]).items()
        if value
    }
    segments = labels.stored.segments
    for layer, value in sorted(found.keys() - {(own.layer, own.value) for own in segments}):
        message = f"holds {value} in layer {layer}, which no segment of its header has"
        where = position(int(found[layer, value][0]), *frame.shape[:2])
        log.add(UNKNOWN_ID, message, "Open it in 3D Slicer, and save it again.", where)
    for segment in segments:
        if (segment.layer, segment.value) in found:
            yield segment.name, found[segment.layer, segment.value]


def write(sample: Sample, values: Sequence[int], writing: Writing, log: Log) -> Written:
    """A volume of 0 and 1 for each of these values. Classes that overlapped still do."""
    assert isinstance(sample.frame, ScanFrame) and sample.mask is not None
    classes = writing.classes
    parts = {value: [spans] for value, spans in volumes.spans_by_value(sample.mask[None]).items()}
    for instance in sample.objects:
        own = (part.spans for part in instance.parts if isinstance(part, Bitmap))
        parts.setdefault(classes.value(instance.index) or 0, []).extend(own)
    log.totals.pop("pixels_under_other_shapes", None)
    contents = [
        partial(_encode, parts.get(value, [NO_SPANS]), sample.frame, writing.volume_suffix)
        if value in parts or value != classes.ignore_index
        else None
        for value in values
    ]
    return Written(sample.counts, {}, contents)


def _encode(parts: Sequence[Spans], frame: ScanFrame, suffix: str) -> bytes:
    width, height = frame.size
    lengths = np.diff(union(parts, frame.size), prepend=0, append=width * height)
    flat = np.resize(np.array([0, 1], np.uint8), len(lengths)).repeat(lengths)
    return volume_files.encode(frame.stacked(flat), frame, suffix)
