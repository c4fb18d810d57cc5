"""One item's labels as numbered regions, read again for a picture. It shows a faulty one too."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskconv.dataset.items import Item
from maskconv.dataset.samples import Object, Sample, confident, layers
from maskconv.dataset.scans import holds_volume
from maskconv.files.raster import TOO_MANY_PIXELS, unsupported
from maskconv.formats.drawing import draw
from maskconv.formats.format import Format, StoredView
from maskconv.formats.located import no_data_of
from maskconv.formats.reading import Reading
from maskconv.frames.frame import of_volume
from maskconv.frames.scans import ScanFrame, Voxels
from maskconv.geometry.paint import paint
from maskconv.geometry.shapes import corners
from maskconv.geometry.spans import nearest_rows
from maskconv.model import IGNORE, Color, LabelError, Point, Size
from maskconv.pixels.lookup import packed_colors
from maskconv.pixels.runs import Mask, as_rows, count_values, find_runs, map_values
from maskconv.report import slices
from maskconv.report.slices import NO_FOCUS, Focus, Slice
from maskconv.rules.expectation import Loader
from maskconv.rules.log import Log

MAX_PIXELS = 40_000_000  # Beyond this, one picture would take seconds.
_REDUCED_PIXELS = 12_000_000
_MOST_COLORS = 4000  # A JPEG has more. The rarest become one region.
_MOST_OBJECTS = 255
_NO_SAMPLE = Sample((0, 0))
_NO_VIEW = StoredView()

Flags = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Region:
    """The pixels of one stored value, of one color, or of one object."""

    index: int | None  # its class or IGNORE; None where it is no class
    stored: str = ""  # the value or the color, or the object's place in its file
    color: Color | None = None  # as stored
    is_blank: bool = False  # No label is there.


@dataclass
class Regions:
    slots: NDArray[Any]  # for each pixel, its position in `regions`
    regions: list[Region]
    sample: Sample = _NO_SAMPLE
    view: StoredView = _NO_VIEW
    boxes: Sequence[tuple[list[Point], int]] = ()  # of the objects that have no outline, by class
    slice: Slice | None = None  # of a volume
    reduced_from: Size | None = None  # the size of a large image, of which this is a smaller copy

    @property
    def size(self) -> Size:
        return self.slots.shape[1], self.slots.shape[0]

    @property
    def whole_size(self) -> Size:
        return self.reduced_from or self.size

    @property
    def aspect(self) -> float:
        return self.slice.aspect if self.slice else 1


def shown_size(size: Size) -> Size:
    """At which an image is shown."""
    if size[0] * size[1] <= MAX_PIXELS:
        return size
    factor = math.sqrt(_REDUCED_PIXELS / (size[0] * size[1]))
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def read(
    item: Item, source: Format, reading: Reading, min_score: float = 0, focus: Focus = NO_FOCUS
) -> Regions:
    """Raises LabelError for a file that cannot be shown."""
    if holds_volume(item):
        return _of_volume(item, source, reading, focus)
    try:
        return _in_full(item, source, reading, min_score)
    except LabelError as error:
        if error.findings[0].rule != TOO_MANY_PIXELS.name:
            raise
    return _reduced(item, source, replace(reading, purpose="draw", loader=Loader()), min_score)


def with_no_data(found: Regions, item: Item, reading: Reading) -> Regions:
    """As a comparison sees the truth."""
    flags = no_data_of(item, found.whole_size, reading)
    if flags is None or reading.classes.ignore_index is None:
        return found
    slots = found.slots.astype(np.uint16)
    slots[nearest_rows(flags, found.size)[:]] = len(found.regions)
    return replace(found, slots=slots, regions=[*found.regions, Region(IGNORE, "no data")])


def _reduced(item: Item, source: Format, reading: Reading, min_score: float) -> Regions:
    """Only its classes. Showing the faults of a file takes all of its pixels."""
    log = Log(item)
    sample = confident(source.read(item, reading, log), min_score)
    if log.failed:
        raise LabelError(*log.merged())
    mask = nearest_rows(as_rows(draw(sample, reading, log).held), shown_size(sample.size))
    return replace(_of_values(StoredView(mask[:]), reading), reduced_from=sample.size)


def _in_full(item: Item, source: Format, reading: Reading, min_score: float) -> Regions:
    decoding = replace(reading.decoding, max_pixels=min(MAX_PIXELS, reading.decoding.max_pixels))
    reading = replace(reading, purpose="draw", decoding=decoding, loader=Loader())
    if source.view:
        view = source.view(item, reading)
        if view.colors is None:
            return _of_values(view, reading)
        return _of_colors(view, view.colors, reading)
    if reading.labels.unknown == "error":
        reading = replace(reading, labels=replace(reading.labels, unknown="ignore"))
    sample = source.read(item, reading, Log(item))
    if sample.mask is None:
        return _of_objects(confident(sample, min_score), reading)
    return replace(_of_values(StoredView(sample.mask), reading), sample=sample)


class Volume(NamedTuple):
    voxels: Voxels
    frame: ScanFrame
    index_of: Callable[[int], int | None]  # as in `StoredView`
    classes: dict[int, int | None]  # of each value that it holds, as in `Region`


@dataclass(frozen=True)
class _Asked:
    """Equal for as long as the same item is read from the same files."""

    place: tuple[object, ...]
    item: Item = field(compare=False)
    source: Format = field(compare=False)
    reading: Reading = field(compare=False)


def read_volume(item: Item, source: Format, reading: Reading) -> Volume:
    dates = map(os.path.getmtime, filter(os.path.isfile, (item.path, *item.more_files)))
    place = item.path, item.key, id(reading.classes), max(dates, default=0)
    return _volume(_Asked(place, item, source, reading))


@lru_cache(maxsize=2)  # the truth and its prediction, for the next slice
def _volume(asked: _Asked) -> Volume:
    item, source, reading = asked.item, asked.source, asked.reading
    if source.view:
        view = source.view(item, reading)
    else:
        labels = replace(reading.labels, unknown="ignore")
        sample = source.read(item, replace(reading, purpose="draw", labels=labels), Log(item))
        view = StoredView(sample.mask, frame=of_volume(sample.frame))
    if view.values is None or view.frame is None:
        raise unsupported(item.path, "cannot be shown", "`maskconv check` says why.")
    classes = {n: _class_of(view.index_of(n), reading) for n in count_values(view.values)}
    return Volume(view.frame.stacked(view.values), view.frame, view.index_of, classes)


def forget_volumes() -> None:
    _volume.cache_clear()
    slices.scan_with_scale.cache_clear()


def _of_volume(item: Item, source: Format, reading: Reading, focus: Focus) -> Regions:
    voxels, frame, index_of, classes = read_volume(item, source, reading)
    shown = Slice(slices.chosen(voxels, focus, classes, reading.classes.background), frame)
    found = _of_values(StoredView(shown.of(voxels), index_of), reading)
    scan = None if reading.truth else slices.of_scan(item, shown, reading.decoding.max_pixels)
    return replace(found, sample=Sample(found.size, embedded=scan), slice=shown)


def _class_of(value: int | None, reading: Reading) -> int | None:
    if value is not None and value == reading.ignore_index:
        return IGNORE
    return value if value in range(len(reading.classes)) else None


def _of_values(view: StoredView, reading: Reading) -> Regions:
    values = view.values
    assert values is not None
    if values.dtype.kind == "f":
        values = np.nan_to_num(values).astype(np.int32)
    stored = sorted(count_values(values))
    slot_of = {value: min(slot, _MOST_COLORS) for slot, value in enumerate(stored)}
    regions = [
        Region(_class_of(view.index_of(value), reading), f"value {value}")
        for value in stored[:_MOST_COLORS]
    ]
    if len(stored) > _MOST_COLORS:
        regions.append(Region(None, f"a value above {stored[_MOST_COLORS - 1]}"))
    slots = map_values(values, slot_of, np.uint16)
    return Regions(slots, regions, view=view._replace(values=values))


def _of_colors(view: StoredView, colors: Mask, reading: Reading) -> Regions:
    runs = find_runs(packed_colors(colors, None))
    _, firsts, numbers = np.unique(runs.values, return_index=True, return_inverse=True)
    by_area = np.argsort(-np.bincount(numbers, runs.lengths), kind="stable")
    ranks = np.minimum(by_area.argsort(), _MOST_COLORS).astype(np.uint16)
    height, width, _ = colors.shape
    slots = ranks[numbers].repeat(runs.lengths).reshape(height, width)
    regions = []
    for offset in runs.starts[firsts[by_area[:_MOST_COLORS]]].tolist():
        place = divmod(offset, width)
        red, green, blue = colors[place].tolist()
        is_strange = view.strange is not None and view.strange[place]
        index = None
        if view.values is not None and not is_strange:
            index = _class_of(int(view.values[place]), reading)
        color = red, green, blue
        is_blank = view.values is None and not any(color)  # Without a table, black is the rest.
        regions.append(Region(index, f"color {red}, {green}, {blue}", color, is_blank))
    if len(by_area) > _MOST_COLORS:
        regions.append(Region(None, "a rare color"))
    return Regions(slots, regions, view=view)


def _of_objects(sample: Sample, reading: Reading) -> Regions:
    """Each object is a region. Of more than a mask holds, those of one class share regions."""
    size = max(1, sample.size[0]), max(1, sample.size[1])
    classes = len({instance.index for instance in sample.objects})
    is_crowded = len(sample.objects) > _MOST_OBJECTS
    turns = max(1, _MOST_OBJECTS // classes) if is_crowded else _MOST_OBJECTS
    regions = [Region(reading.classes.background, "no shape", is_blank=True)]
    slot_of_turn: dict[tuple[int, int], int] = {}
    slot_of_object = {}
    seen: Counter[int] = Counter()
    for instance in sample.objects:
        turn = instance.index, seen[instance.index] % turns
        seen[instance.index] += 1
        if turn not in slot_of_turn and len(regions) <= _MOST_OBJECTS:
            slot_of_turn[turn] = len(regions)
            regions.append(Region(instance.index, "" if is_crowded else _described(instance)))
        slot_of_object[id(instance)] = slot_of_turn.get(turn, 0)
    stack = [(one, shape) for one, shape in layers(sample.objects) if slot_of_object[id(one)]]
    painted = paint(
        [shape for _, shape in stack],
        [slot_of_object[id(one)] for one, _ in stack],
        size,
        overlap=(reading.labels.overlap or "order").replace("ignore", "smallest"),
        unlabeled=0,
    )
    boxes = [
        (corners(instance.box), instance.index)
        for instance in sample.objects
        if instance.box and not instance.parts
    ]
    return Regions(painted.mask, regions, sample, boxes=boxes)


def _described(one: Object) -> str:
    words = [one.parts[0].place if one.parts else "", "a crowd" if one.is_crowd else ""]
    if one.score is not None:
        words.append(f"confidence {one.score:.2f}")
    return ", ".join(filter(None, words))
