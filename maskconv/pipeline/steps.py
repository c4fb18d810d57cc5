"""What a worker does with one item: read it, hold it against its photo, and write or count it."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import maskconv
from maskconv.dataset.items import Item
from maskconv.dataset.samples import Sample, count_objects
from maskconv.files.atomic import is_about_the_name
from maskconv.files.images import read_header
from maskconv.files.piece_record import as_json
from maskconv.files.raster import TOO_MANY_PIXELS, Header, damaged, require_size
from maskconv.files.text import reading_once
from maskconv.formats.detections import measure_objects
from maskconv.formats.drawing import draw
from maskconv.formats.format import Format
from maskconv.formats.located import read_located, with_no_data
from maskconv.formats.reading import Reading
from maskconv.formats.writer import Written
from maskconv.model import Counts, Finding, LabelError, Size
from maskconv.pipeline import stamps
from maskconv.pipeline.edits import PHOTO, fitted_to_photo
from maskconv.pipeline.pieces import Output, Piece, write_item
from maskconv.pipeline.targets import Staged, Target
from maskconv.rules import oddities
from maskconv.rules.log import Log
from maskconv.rules.oddities import Oddity
from maskconv.rules.photos import MASK_OFF_GRID, check_channels, check_depth, check_photo
from maskconv.runner.mapping import CLUSTER_UNUSABLE, Runner, map_within_memory

_NO_SAMPLE = Sample((0, 0))
_NOTHING = Written({}, {})


@dataclass(frozen=True)
class Task:
    """The same for every item of a dataset. Without a target, it is a check."""

    format: Format
    reading: Reading
    target: Target | None = None
    only_faults: bool = False  # A check then measures no objects, and notes nothing odd.

    @property
    def activity(self) -> str:
        """For the progress bar."""
        if self.target is None:
            return "checking"
        return "converting" if self.target.scratch else "reading"

    def limited(self, max_pixels: int) -> Task:
        decoding = replace(self.reading.decoding, max_pixels=max_pixels)
        return replace(self, reading=replace(self.reading, decoding=decoding))


class Outcome(NamedTuple):
    """What a worker returns for an item. Never a mask."""

    findings: tuple[Finding, ...]
    counts: Counts
    objects: Counts
    totals: dict[str, int]
    failed: bool = False
    skipped: bool = False  # already converted, by the run that is being resumed
    size: Size = (0, 0)
    traits: Hashable = None
    pieces: tuple[Piece, ...] = ()
    files: Mapping[str, Staged] = {}
    stamp: str = ""  # identifies the labels and the output, for --resume
    oddities: tuple[Oddity, ...] = ()
    by_split: Mapping[str, Counts] = {}  # the counts, of an item whose tiles are shared out
    whole: Any = None  # its part of the folder's record of pieces, as JSON


def run(
    runner: Runner, task: Task, items: Sequence[Item], old_stamps: Sequence[str] = ()
) -> Iterator[tuple[Item, Outcome]]:
    """In the items' order. `old_stamps` are those of the run that is resumed, for each item."""
    work = list(zip(items, old_stamps or [""] * len(items), strict=True))
    outcomes = map_within_memory(
        runner,
        process,
        task.limited,
        work,
        task.activity,
        max_pixels=task.reading.decoding.max_pixels,
        is_too_large=lambda outcome: any(f.rule == TOO_MANY_PIXELS.name for f in outcome.findings),
    )
    return zip(items, outcomes, strict=True)


def process(task: Task, work: tuple[Item, str]) -> Outcome:
    if task.target is None:
        return reading_once(_checked, task, work[0])
    return reading_once(_converted, task, task.target, *work)  # for its stamp and its labels


def _checked(task: Task, item: Item) -> Outcome:
    log = Log(item)
    sample = _NO_SAMPLE
    found = _NOTHING
    try:
        sample = read_located(task.format, task.reading, log)
        found = Written(sample.counts, {})  # They stay, even if its photo cannot be read.
        check_against_photo(sample, task.format, task.reading, log)
        found = _measure(sample, task, log)
    except (LabelError, MemoryError) as error:
        _note(error, log)
    findings = log.merged()
    totals = dict(log.totals)
    outcome = Outcome(
        findings, found.counts, found.objects, totals, log.failed, False, sample.size, log.traits
    )
    if log.failed or task.only_faults:
        return outcome
    if sample.is_volume:  # In a slice, the tip of every organ is a speck.
        return outcome
    if task.format.holds.pixels:
        return outcome._replace(oddities=tuple(oddities.in_mask(sample, task.reading.classes)))
    return outcome._replace(oddities=tuple(oddities.in_objects(sample, item)))


def _note(error: LabelError | MemoryError, log: Log) -> None:
    if isinstance(error, MemoryError):
        log.add(TOO_MANY_PIXELS, "does not fit in memory", "Free some, or use fewer --workers.")
    elif isinstance(error.__cause__, OSError) and not is_about_the_name(error):
        raise error  # A full disk ends the run.
    else:
        log.findings += error.findings


def _converted(task: Task, target: Target, item: Item, old_stamp: str) -> Outcome:
    is_trial = not (target.scratch or old_stamp)
    source_stamp = "" if is_trial else stamps.of_source(task.format, item, target)
    if source_stamp and old_stamp.startswith(source_stamp):
        known = old_stamp[len(source_stamp) :]
        if found := stamps.if_unchanged(item, known, target, task.reading.decoding.max_pixels):
            piece, files = found
            return Outcome((), {}, {}, {}, skipped=True, pieces=(piece,), files=files)

    log = Log(item)
    sample = _NO_SAMPLE
    output = Output()
    try:
        sample = read_located(task.format, task.reading, log)
        if not sample.is_volume:
            sample = _on_its_photo(sample, task, target, log)
        if not log.failed:
            write_item(sample, task.format, task.reading, target, log, output)
    except (LabelError, MemoryError) as error:
        _note(error, log)
    digests = "".join(file.digest for file in output.files.values())
    return Outcome(
        log.merged(),
        output.counts,
        output.objects,
        dict(log.totals),
        failed=log.failed,
        size=sample.size,
        traits=log.traits,
        pieces=tuple(output.pieces),
        files=output.files,
        by_split=output.by_split,
        whole=output.whole and as_json(output.whole),
        stamp=source_stamp + digests if source_stamp and digests else "",
    )


def _on_its_photo(sample: Sample, task: Task, target: Target, log: Log) -> Sample:
    if target.edits.resize == PHOTO and not log.failed:
        sample = fitted_to_photo(sample, task.format, task.reading, log)
    check_against_photo(sample, task.format, task.reading, log)
    if target.writer.ignores_no_data or task.reading.is_prediction:
        sample = with_no_data(sample, task.reading, log)
    if not (target.edits.tile or target.writer.takes_rows):
        require_size(sample.size, task.reading.decoding.max_pixels, log.item.path)
    return sample


def check_against_photo(sample: Sample, source: Format, reading: Reading, log: Log) -> None:
    photo = log.item.photo
    holds = source.holds
    if any(finding.rule == MASK_OFF_GRID.name for finding in log.findings):  # It names the sizes.
        return
    if sample.is_volume or not min(sample.size) or not (photo.path or sample.embedded):
        return

    def check(name: str, header: Header) -> None:
        check_photo(
            sample.size,
            name,
            header,
            log,
            is_recorded=not (holds.pixels or holds.bitmaps),
            is_upright=holds.upright,
            loader_rotates=reading.loader.rotates,
            can_resize=reading.checking and holds.pixels and not holds.needs_palette,
        )

    if photo.path and photo.is_given:
        header = read_header(photo.path)
        if header.is_cut_short:
            raise damaged(photo.path, "it is cut short")
        check(photo.path, header)
        check_channels(photo, header, log)
        if reading.loader.decoder and header.storage.is_deep:
            check_depth(
                photo.path, header, reading.loader.decoder, reading.decoding.max_pixels, log
            )
        return
    # Nobody has asked for this photo, so one that cannot be read is no fault of the label.
    with suppress(LabelError):
        if sample.embedded:
            if (header := sample.embedded.header()).shown_size != sample.size:
                check("the embedded photo", header)
        elif photo.path and not (holds.one_file and reading.purpose == "rewrite"):
            check(photo.path, read_header(photo.path))


def _measure(sample: Sample, task: Task, log: Log) -> Written:
    """What a check counts, in place of writing."""
    if check_item := task.reading.loader.check_item:
        check_item(sample.size, log)
    if task.format.holds.pixels:
        return Written(sample.counts, {})
    if task.format.holds.for_detectors and task.only_faults:
        return Written({}, count_objects(sample.objects))
    if task.format.holds.for_detectors:
        return Written(*measure_objects(sample))
    if len(task.reading.classes) > 255:
        return Written({}, count_objects(sample.objects))
    drawn = draw(with_no_data(sample, task.reading, log), task.reading, log)
    return Written(drawn.counts, drawn.objects)


def require_visible(runner: Runner, paths: list[str]) -> None:
    """Before any work, so that a cluster without the files gives one error, not thousands."""
    if not runner.foreign:
        return
    try:
        problem = runner.call(_probe, maskconv.__version__, paths)
    except ImportError as error:
        problem = f"cannot import maskconv: {error}"
    if problem:
        hint = "Install the same maskconv on every worker, and mount the data at the same path."
        raise CLUSTER_UNUSABLE.error("", f"a worker {problem}", hint)


def _probe(version: str, paths: list[str]) -> str:
    if maskconv.__version__ != version:
        return f"runs maskconv {maskconv.__version__}, not {version}"
    return next((f"cannot see {path}" for path in paths if not os.path.exists(path)), "")
