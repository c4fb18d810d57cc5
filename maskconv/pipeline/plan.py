"""Everything that a conversion will write, worked out before it writes anything."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from maskconv.dataset.items import Item
from maskconv.dataset.samples import Sample
from maskconv.dataset.splits import SplitOptions
from maskconv.files.listing import split_suffix
from maskconv.formats.reading import Reading
from maskconv.formats.writer import Destination, Writing, Written
from maskconv.model import Finding
from maskconv.opening.source import Source, items_of, with_items
from maskconv.palette.growing import matching_indices
from maskconv.pipeline import other_sources, output, steps
from maskconv.pipeline.other_sources import Departed, Others
from maskconv.pipeline.splitting import with_shared_tiles, with_splits
from maskconv.pipeline.steps import Outcome, Task
from maskconv.pipeline.targets import Target, destination_for, label_names
from maskconv.rules.log import Log
from maskconv.runner.mapping import Runner


@dataclass
class Plan:
    """Items are known by their position among those of all the sources."""

    sources: list[Source]  # with every item in its split
    target: Target  # with the photos' one suffix, if it needs one
    items: list[Item]
    failed: set[int]  # as far as a trial run has shown
    findings: Sequence[Finding]
    notes: Sequence[str]
    contents: Sequence[str]  # for `Entry.content`
    files: list[list[str]] = field(default_factory=list)  # relative to the output folder
    photos: set[str] = field(default_factory=set)  # the names that a photo of the user's may have

    @property
    def names(self) -> list[str]:
        return [name for files in self.files for name in files]


def make_plan(
    sources: Sequence[Source],
    target: Target,
    options: SplitOptions,
    others: Others,
    earlier_splits: Mapping[int, str],
    departed: Sequence[Departed],
    runner: Runner,
    *,
    needs_trial: bool,
) -> Plan:
    """Splits depend on each item's classes, a copy's name on its photo, and tiles on its size.

    Each takes a trial run, which reads every item and writes nothing.
    """
    writing = target.writing
    if target.edits.tile and not target.edits.slices and not others.staying:
        sources = with_shared_tiles(sources, options)
    items = items_of(sources)
    lacks_splits = bool(writing.splits) and not all(item.split for item in items)
    trial: dict[int, Outcome] = {}
    failed: set[int] = set()
    if needs_trial or lacks_splits or writing.copies_photos or target.edits.tile:
        # Only a run that moves earlier output must know each item that its writer would refuse.
        writer = target.writer if needs_trial else replace(target.writer, write=_classes_in)
        outcomes = _trial_run(sources, replace(target, writer=writer), runner)
        trial = {n: _brief(outcome) for n, outcome in enumerate(outcomes) if not outcome.failed}
        failed = set(range(len(items))) - trial.keys()
    suffix = ""
    if target.writer.photos.one_suffix and writing.copies_photos:
        suffix = _one_suffix(trial.values(), others, target)
        needs = replace(target.writer.photos, suffixes=(suffix,))
        target = replace(target, writer=replace(target.writer, photos=needs))

    ignored = {writing.classes.ignore_index}
    classes = {n: (o.counts.keys() | o.objects.keys()) - ignored for n, o in trial.items()}
    staying = list(other_sources.as_items(others.staying, target))
    items, findings, notes, contents = with_splits(
        sources, staying, departed, classes, earlier_splits, options, writing, runner
    )
    plan = Plan(with_items(sources, items), target, items, failed, findings, notes, contents)
    for position, item in enumerate(items):
        _add_files(plan, item, trial.get(position), suffix)
    pairs = zip(plan.files, items, strict=True)
    output.require_distinct((name, item) for files, item in pairs for name in files)
    return plan


def _trial_run(sources: Sequence[Source], target: Target, runner: Runner) -> Iterator[Outcome]:
    for source in sources:
        task = Task(source.format, source.reading, target)
        for _, outcome in steps.run(runner, task, source.dataset.items):
            yield outcome


def _classes_in(
    sample: Sample, _: Destination, reading: Reading, writing: Writing, __: Log
) -> Written:
    """In place of a writer, whose drawing and tracing the plan does not need."""
    classes = reading.classes
    present = {*sample.counts, *(found.index for found in sample.objects if found.index >= 0)}
    if reading.purpose != "draw":
        present.discard(classes.background)
    elif sample.held is None and reading.unlabeled is not None:
        present.add(reading.unlabeled)
    present.discard(classes.ignore_index)
    if classes.rows != writing.classes.rows:  # A trainer has its own order.
        written = matching_indices(writing.classes, classes)
        present = {written.get(index, index) for index in present}
    return Written(dict.fromkeys(present, 1), {})


def _add_files(plan: Plan, item: Item, trial: Outcome | None, suffix: str) -> None:
    target = plan.target
    if trial is None:
        names = list(label_names(item, item.key, target))
    else:
        destinations = [
            destination_for(
                item._replace(split=old.split) if item.shares else item,
                old.key,
                suffix or split_suffix(old.copy)[1],
                target,
            )
            for old, _, _ in trial.pieces
        ]
        copies = [name for destination in destinations for name in destination.copies]
        names = [*(name for destination in destinations for name in destination.files), *copies]
        plan.photos.update(copies)
    plan.files.append(names)
    if item.photo.name and not item.photo.path:  # It may be in the output folder, unseen.
        named = posixpath.basename(item.photo.name).casefold()
        plan.photos.update(name for name in names if posixpath.basename(name).casefold() == named)


def _one_suffix(trial: Collection[Outcome], others: Others, target: Target) -> str:
    copies = (piece.destination.copy for outcome in trial for piece in outcome.pieces)
    suffixes = {split_suffix(copy)[1] for copy in copies}
    for entry in others.staying:  # Those photos are not written again, so they decide.
        for suffix in other_sources.copy_suffixes(entry, target).values():
            output.require_lossless(suffixes, suffix, target.writing.out)
            return suffix
    if len(suffixes) == 1:
        return suffixes.pop()
    return next(iter(target.writer.photos.suffixes), ".png")


def _brief(outcome: Outcome) -> Outcome:
    """Without what would make the trial's memory grow with the size of the labels."""
    pieces = tuple(piece._replace(share=None) for piece in outcome.pieces)
    return outcome._replace(findings=(), pieces=pieces, whole=None)
