"""What a worker does with one pair: draw both sides, and count each pair of stored values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from maskconv.dataset.items import Item
from maskconv.dataset.samples import Sample, confident
from maskconv.files.extras import require_extra
from maskconv.files.images import read_header
from maskconv.files.raster import TOO_MANY_PIXELS, require_size
from maskconv.formats.aligning import aligned
from maskconv.formats.drawing import draw
from maskconv.formats.located import read_located, with_no_data
from maskconv.formats.reading import Reading
from maskconv.frames.frame import of_volume, on_map
from maskconv.frames.grids import Grid
from maskconv.frames.scans import ScanFrame
from maskconv.geometry.spans import nearest_rows
from maskconv.messages import dimensions
from maskconv.model import Finding, LabelError, Rule, Size
from maskconv.pipeline.comparing import distances, doubts, objects
from maskconv.pipeline.comparing.matching import Matching
from maskconv.pipeline.comparing.pairs import Pair
from maskconv.pipeline.steps import Task
from maskconv.pixels.packed import Rows, is_large
from maskconv.pixels.runs import as_rows, count_pairs
from maskconv.rules.log import Log
from maskconv.rules.photos import LABEL_WITHOUT_PHOTO
from maskconv.rules.shapes import HIDDEN_SHAPE, SHAPE_OUTSIDE_IMAGE
from maskconv.runner.mapping import Runner, map_within_memory

SIZES_DIFFER = Rule(
    "sizes-differ",
    "error",
    "The two labels of one image have different sizes, so `compare` cannot lay one on the other. "
    "A model often predicts at a smaller size than the photo's.",
)

_USUAL_IN_PREDICTIONS = (HIDDEN_SHAPE.name, SHAPE_OUTSIDE_IMAGE.name)

Resize = Size | Literal["truth", "photo"] | None


@dataclass(frozen=True)
class Sides:
    """The same for every pair."""

    truth: Task
    other: Task
    matching: Matching
    resize: Resize = None
    min_score: float = 0
    wants_doubts: bool = False

    def limited(self, max_pixels: int) -> Sides:
        truth = self.truth.limited(max_pixels)
        other = self.other.limited(max_pixels)
        return replace(self, truth=truth, other=other)

    def reading_beside(self, truth: Item, size: Size, frame: ScanFrame | None) -> Reading:
        """For the prediction of that item."""
        return replace(
            self.other.reading,
            size_of_truth=size,
            truth=(truth.path, frame) if frame else None,
            resamples=self.resize is not None,
        )


class Counted(NamedTuple):
    findings: tuple[Finding, ...]
    pixels: dict[tuple[int, int], int] | None = None  # by the two values; None after an error
    is_resized: bool = False
    objects: objects.Matched | None = None
    doubt: doubts.Doubt | None = None
    hd95: distances.Distances | None = None


class Drawn(NamedTuple):
    sample: Sample
    mask: Rows


def count_all(sides: Sides, pairs: Sequence[Pair], runner: Runner) -> Iterator[Counted]:
    return map_within_memory(
        runner,
        _count,
        sides.limited,
        pairs,
        "comparing",
        max_pixels=sides.truth.reading.decoding.max_pixels,
        is_too_large=lambda counted: any(f.rule == TOO_MANY_PIXELS.name for f in counted.findings),
    )


def _count(sides: Sides, pair: Pair) -> Counted:
    logs = Log(pair.truth), Log(pair.other)
    counted = Counted(())
    try:
        if both := read_pair(sides, *logs):
            counted = _measured(sides, *both)
    except MemoryError:
        logs[0].add(TOO_MANY_PIXELS, "does not fit in memory", "Free some, or use fewer --workers.")
    findings = (*logs[0].merged(), *logs[1].merged())
    return counted._replace(
        findings=findings,
        is_resized=not logs[1].totals.keys().isdisjoint(("resized", "volumes_resampled")),
    )


def _measured(sides: Sides, truth: Drawn, other: Drawn) -> Counted:
    matching = sides.matching
    if frame := of_volume(truth.sample.frame):
        hd95 = distances.of_classes(truth.mask[:], other.mask[:], frame, matching)
        return Counted((), count_pairs(truth.mask, other.mask), hd95=hd95)
    return Counted(
        (),
        count_pairs(truth.mask, other.mask),
        objects=objects.match(truth.sample, other.sample, matching, _size(truth.mask)),
        doubt=doubts.largest(truth.mask, other.mask, matching) if sides.wants_doubts else None,
    )


def read_pair(sides: Sides, of_truth: Log, of_other: Log) -> tuple[Drawn, Drawn] | None:
    """With two masks of one size, or None with an error in a log."""
    truth = _read(sides.truth, of_truth)
    if truth is None:
        return None
    ours = _size(truth.mask)
    frame = of_volume(truth.sample.frame)
    reading = sides.reading_beside(of_truth.item, ours, frame)
    other = _read(
        replace(sides.other, reading=reading),
        of_other,
        sides.min_score,
        (truth.sample, of_truth.item.path),
    )
    if other is None:
        return None
    if bool(frame) != bool(of_volume(other.sample.frame)):
        message = f"is {'flat' if frame else 'a volume'}, and {of_truth.item.path} is not"
        hint = "Join predicted slices with `maskconv convert --stitch` first."
        of_other.add(SIZES_DIFFER, message, hint)
        return None
    if frame:  # Its reader has laid the prediction on the truth.
        require_extra("volumes", of_truth.item.path, "is a volume with surfaces to measure")
        return truth, other
    theirs = _size(other.mask)
    is_turned = ours != theirs and ours == theirs[::-1]
    if is_turned or (ours != theirs and sides.resize is None):
        hint = "Add --resize to scale PREDICTIONS to the size of TRUTH, with nearest neighbor."
        if is_turned:
            hint = "The width and the height are exchanged. Rotate one of the two, or transpose it."
        message = f"is {dimensions(theirs)}, but {of_truth.item.path} is {dimensions(ours)}"
        of_other.add(SIZES_DIFFER, message, hint)
        return None
    try:
        size = _common_size(sides, ours, of_truth, of_other)
    except LabelError as error:
        of_truth.findings += error.findings
        return None
    if size == ours == theirs:
        return truth, other
    of_other.totals["resized"] += 1
    return _scaled(truth, size), _scaled(other, size)


def _read(
    task: Task, log: Log, min_score: float = 0, truth: tuple[Sample, str] | None = None
) -> Drawn | None:
    try:
        sample = read_located(task.format, task.reading, log)
        if truth and (own := on_map(sample.frame)) and (frame := on_map(truth[0].frame)):
            sample = aligned(sample, own, Grid(frame, truth[0].size), truth[1], task.reading, log)
        sample = with_no_data(sample, task.reading, log)
        if log.failed:
            return None
        mask = as_rows(draw(confident(sample, min_score), task.reading, log).held)
    except LabelError as error:
        log.findings += error.findings
        return None
    if any(instance.score is not None for instance in sample.objects):
        log.findings = [f for f in log.findings if f.rule not in _USUAL_IN_PREDICTIONS]
    return None if log.failed else Drawn(sample, mask)


def _size(mask: Rows) -> Size:
    return mask.shape[1], mask.shape[0]


def _common_size(sides: Sides, of_truth: Size, *logs: Log) -> Size:
    size = sides.resize
    item = logs[0].item
    if size is None or size == "truth":
        return of_truth
    if size == "photo":
        if not (path := item.photo.path or logs[1].item.photo.path):
            message = "has no photo to take a size from"
            advice = "Give the photos with --images, or use --resize without a value."
            raise LABEL_WITHOUT_PHOTO.error(item.path, message, advice, item.place)
        size = read_header(path).shown_size
    require_size(size, sides.truth.reading.decoding.max_pixels, item.path)
    return size


def _scaled(side: Drawn, size: Size) -> Drawn:
    if not isinstance(side.mask, np.ndarray) or is_large(size):
        return side._replace(mask=nearest_rows(side.mask, size))
    image = Image.fromarray(side.mask).resize(size, Image.Resampling.NEAREST)
    return side._replace(mask=np.asarray(image))
