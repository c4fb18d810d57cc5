"""A check from start to end: the same steps without the write, then the rules over the set."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from maskconv.dataset.counts import added
from maskconv.dataset.folders import Selection
from maskconv.dataset.items import Item
from maskconv.dataset.photos import Album, without_label
from maskconv.files.listing import join
from maskconv.files.text import with_encoding_advice
from maskconv.formats.format import Format
from maskconv.formats.reading import Reading, Request, with_classes
from maskconv.formats.review import Counted, Review, SecondReview
from maskconv.formats.table import PLAIN_MASKS, format_named
from maskconv.messages import count
from maskconv.model import FileCounts, Finding, Report, has_error
from maskconv.opening.options import Opening
from maskconv.opening.source import Source, items_of, report_unpaired
from maskconv.options import bad_option
from maskconv.palette.classes import numbered_classes, require_uint8
from maskconv.palette.loading import SAVED_PALETTE
from maskconv.palette.rows import DEFAULT_IGNORE
from maskconv.pipeline import losses, steps
from maskconv.pipeline.totals import Result, Totals
from maskconv.pipeline.twins import find_twins, leaks
from maskconv.rules import oddities
from maskconv.rules.earlier_runs import check_output_folders
from maskconv.rules.expectation import Expectation
from maskconv.rules.photos import (
    PHOTO_WITHOUT_LABEL,
    PhotoUse,
    check_file_names,
    check_sharing,
    unlabeled_photos,
)
from maskconv.rules.twins import PHOTO_IN_TWO_SPLITS
from maskconv.runner.mapping import Runner


@dataclass(frozen=True)
class Around:
    """What is known besides the labels, most of it from a trainer's config."""

    expected: Expectation
    findings: Sequence[Finding] = ()
    notes: Sequence[str] = ()
    not_checked: Sequence[str] = ()
    files_read: int = 0
    reviews: Mapping[str, SecondReview] = field(default_factory=dict)  # by format
    # For a folder that was just written, whose conversion has measured it and sought its twins.
    only_faults: bool = False


Held = tuple[Source, Expectation]


def check(
    held: Sequence[Held],
    around: Around,
    runner: Runner,
    watch: Callable[[steps.Outcome], None] | None = None,
) -> Result:
    """`watch` is given each item's outcome, in their order."""
    skip = around.expected.skip
    sources = [_ready(source, expected) for source, expected in held]
    steps.require_visible(runner, [s.dataset.items[0].path for s in sources if s.dataset.items])
    findings = [*around.findings, *(f for source in sources for f in source.dataset.findings)]
    items = items_of(sources)
    findings += check_output_folders([item.path for item in items])
    has_splits = len({item.split for item in items} - {None}) > 1
    if has_splits and PHOTO_IN_TWO_SPLITS.name not in skip and not around.only_faults:
        findings += leaks(sources, find_twins(sources, runner))

    totals = []
    reviews = []
    for source, (_, expected) in zip(sources, held, strict=True):
        total = Totals(source)
        task = steps.Task(source.format, source.reading, only_faults=around.only_faults)
        for item, outcome in steps.run(runner, task, source.dataset.items):
            total.add(item, outcome, skip)
            if watch:
                watch(outcome)
        counted = Counted(source.dataset, source.reading, total.counts, total.findings)
        review = source.format.review(counted, expected, runner)
        if source.name in around.reviews:
            review = around.reviews[source.name](counted, review)
        reviews.append(review)
        total.source = replace(source, reading=replace(source.reading, classes=review.palette))
        totals.append(total)
        findings += review.findings
        is_sound = not has_error(f for f in review.findings if f.rule not in skip)
        if is_sound and not around.only_faults:
            findings += losses.check_something_left(total)
            findings += losses.check_none_inverted(total)
    for source in sources[:1]:
        texts = [i.path for s in sources if not s.format.holds.pixels for i in s.dataset.items]
        findings = with_encoding_advice(findings, texts, source.reading.decoding.encoding)
    report = Report(tuple(finding for finding in findings if finding.rule not in skip))
    return Result(_summarized(report, around, totals, reviews), totals)


def held_to(
    source: Source, sources: Sequence[Source], expected: Expectation, named: str | None
) -> Held:
    """A table that came with the data counts where the user has said nothing else.

    Masks are read as a trainer would read them, unless the user has `named` their format, or a
    trainer would use others that are there.
    """
    holds = source.format.holds
    table = source.table
    if not holds.pixels:
        if table and not holds.for_detectors:
            expected = replace(expected, given_classes=table.classes, palette_path=table.path)
        return source, replace(expected, ignore_index=_ignore_index(expected))
    has_better = any(other.format.holds.pixels and not other.is_spare for other in sources)
    is_saved = table is not None and os.path.basename(table.path or "") == SAVED_PALETTE
    if source.is_spare and has_better:
        expected = replace(expected, num_classes=None)
    elif named is None:
        # Raw ids say nothing about the indices.
        if source.is_table_guessed or (holds.ids and not is_saved):
            table = None
        source = _as_indices(source)
    if table and not expected.mask_classes:
        fits = expected.num_classes in (None, len(table.classes))
        if fits or is_saved or source.format.holds.needs_palette:
            expected = replace(expected, mask_classes=table.classes, palette_path=table.path)
    if source.format.holds.needs_palette and expected.mask_classes is None:
        raise bad_option(f"--from {source.name} needs a palette", "Add --palette.")
    return source, replace(expected, ignore_index=_ignore_index(expected))


def _as_indices(source: Source) -> Source:
    indices = format_named(PLAIN_MASKS)
    if source.format is indices:
        return source
    note = (
        "A trainer reads masks as indices, so they were checked as indices. To check them as what "
        f"they hold, add --from {source.name}."
    )
    source = source.with_dataset(notes=[*source.dataset.notes, note])
    return replace(
        source, format=indices, reading=replace(source.reading, options=indices.options())
    )


def _ignore_index(expected: Expectation) -> int | None:
    if expected.mask_classes:
        return expected.mask_classes.ignore_index
    is_a_class = (expected.num_classes or 0) > DEFAULT_IGNORE
    return None if is_a_class else DEFAULT_IGNORE


def check_photos(sources: Sequence[Source], options: Opening) -> list[Finding]:
    findings = []
    for source in sources:
        items = source.dataset.items
        findings += report_unpaired(source, as_warning=options.images is None)
        findings += check_sharing(
            PhotoUse(item.photo.path, item.path, item.split) for item in items if item.photo.path
        )
        if options.images and source.album:
            findings += check_file_names(items, source.album.folder, as_warning=False)
    if not sources:
        return findings
    first = sources[0]
    items = items_of(sources)
    is_whole = options.selection == Selection() and os.path.isdir(first.path)
    if options.images and first.album:
        accounted = {path for item in items for path in (item.path, *item.photo.paths)}
        for entry in (entry for source in sources for entry in source.unpaired):
            accounted.update(join(entry.folder, name) for name in entry.candidates)
        findings += unlabeled_photos(path for path in first.album.paths() if path not in accounted)
    elif first.photos_beside and is_whole and not first.has_lists:
        findings += _photos_left_over(items, first.photos_beside)
    return findings


def _photos_left_over(items: Sequence[Item], album: Album) -> Iterator[Finding]:
    """One finding for all, since nobody has said that these photos need labels."""
    if left := without_label(album, items):
        more = f", and neither have {count(len(left) - 1, 'other photo')}" if left[1:] else ""
        advice = "Label such photos, or move them out of the set. A conversion leaves them out."
        yield PHOTO_WITHOUT_LABEL.at(left[0], f"has no label{more}", advice, files=left)


def _ready(source: Source, expected: Expectation) -> Source:
    reading = source.reading
    if source.format.holds.pixels:
        reading = _reading_masks(source.format, reading, expected)
        if source.dataset.table is None and expected.mask_classes:
            source = source.with_dataset(table=expected.palette_path)
    elif reading.classes.background is None or reading.labels.unlabeled:
        # Unlabeled pixels then belong to no class.
        unlabeled = None if reading.classes.ignore_index is None else "ignore"
        reading = replace(reading, labels=replace(reading.labels, unlabeled=unlabeled))
    return replace(source, dataset=source.format.inspect(source.dataset, reading), reading=reading)


def _reading_masks(source: Format, request: Request, expected: Expectation) -> Reading:
    given = expected.mask_classes
    ignore = expected.ignore_index
    number = expected.num_classes or (len(given) if given else None)
    classes = source.fit_palette(numbered_classes(number or 1, ignore, given), request.options)
    if source.holds.needs_palette:
        require_uint8(classes)
    return replace(with_classes(request, classes), num_classes=number, ignore_index=ignore)


def _summarized(
    report: Report,
    around: Around,
    totals: Sequence[Totals],
    reviews: Sequence[Review],
) -> Report:
    sources = [total.source for total in totals]
    expected = around.expected
    notes = [*around.notes, *(note for source in sources for note in source.dataset.notes)]
    notes += losses.joined_names(totals)
    notes += (note for total in totals for note in oddities.notes(total.oddities))
    if len(sources) > 1:
        notes.append("The table of classes below counts only the first of these datasets.")
    is_detector = any(source.format.holds.for_detectors for source in sources[:1])
    is_detector = is_detector or expected.loader.by_position
    return replace(
        report,
        classes=reviews[0].classes if reviews else (),
        files=_file_counts(set(report.bad_paths), totals, around.files_read),
        num_classes=reviews[0].num_classes if reviews else expected.num_classes,
        ignore_index=None if is_detector else expected.ignore_index,
        totals=dict(sorted((+added([total.counts for total in totals]).totals).items())),
        notes=tuple(notes),
        not_checked=tuple(around.not_checked),
        detector=is_detector,
        datasets=tuple(source.summary for source in sources),
    )


def _file_counts(bad: set[str], totals: Sequence[Totals], files_read: int) -> FileCounts:
    """A file of several items with an error outside any one of them counts once."""
    own_files = {i.path for total in totals for i in total.source.dataset.items if not i.place}
    broken_items = sum(
        total.states["failed"] for total in totals if total.source.format.holds.one_file
    )
    failed = len(bad & own_files) + max(broken_items, len(bad - own_files))
    read = files_read + sum(
        total.states.total() + len(total.source.dataset.unreadable) for total in totals
    )
    return FileCounts(read, failed=min(read, failed))
