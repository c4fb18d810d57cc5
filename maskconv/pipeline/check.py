"""A check from start to end: the same steps without the write, then the rules over the set."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from maskconv.dataset.arranging import with_splits
from maskconv.dataset.counts import added
from maskconv.dataset.items import Dataset
from maskconv.dataset.photos import Album, open_album, without_label
from maskconv.files.listing import join
from maskconv.files.text import with_encoding_advice
from maskconv.formats.format import Format
from maskconv.formats.reading import Reading, Request, with_classes
from maskconv.formats.review import Counted, Review, SecondReview
from maskconv.formats.table import FORMAT_NAMES, format_named
from maskconv.messages import count
from maskconv.model import FileCounts, Finding, Report
from maskconv.options import ENCODING, Decoding, Keywords, build
from maskconv.palette.classes import numbered_classes, require_uint8
from maskconv.pipeline import steps
from maskconv.pipeline.sources import (
    Source,
    own_palette,
    report_unpaired,
    summary_of,
    with_format_defaults,
    with_photos,
)
from maskconv.pipeline.totals import Result, Totals
from maskconv.pipeline.twins import find_twins, leaks
from maskconv.rules.earlier_runs import check_output_folders
from maskconv.rules.expectation import Expectation, Loader
from maskconv.rules.labels import LabelOptions
from maskconv.rules.mask_set import ClassTable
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
class Part:
    """A dataset that is checked by itself."""

    name: str  # of its format
    dataset: Dataset
    table: ClassTable | None = None  # that came with it
    photos: Album | None = None  # that came with it
    lists: Sequence[str] = ()  # of its splits
    is_spare: bool = False  # Another part has the same labels as class masks.


@dataclass
class Found:
    """The labels to check, and what came to light while they were looked for."""

    parts: list[Part] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    files_read: int = 0  # besides the labels
    is_whole: bool = True  # No --include or --exclude has left labels out.
    reviews: Mapping[str, SecondReview] = field(default_factory=dict)  # by format


def request_to_check(source: Format, keywords: Keywords, loader: Loader = Loader()) -> Request:
    return Request(
        purpose="check",
        decoding=build(Decoding, keywords),
        labels=with_format_defaults(LabelOptions(), source),
        options=build(source.options, keywords),
        loader=loader,
    )


def check(
    found: Found, expected: Expectation, images: str | None, keywords: Keywords, runner: Runner
) -> Result:
    parts = sorted(found.parts, key=lambda part: (part.is_spare, FORMAT_NAMES.index(part.name)))
    steps.require_visible(runner, [p.dataset.items[0].path for p in parts if p.dataset.items])
    parts, findings = _with_photos(parts, images)
    # Where there are lists, those say which photos are meant.
    if not images and found.is_whole and parts and parts[0].photos and not parts[0].lists:
        findings += _photos_left_over(parts, parts[0].photos)
    expectations = [_held_to(part, expected) for part in parts]
    sources = [_source(*pair, keywords, runner) for pair in zip(parts, expectations, strict=True)]
    findings[:0] = [*found.findings, *(f for source in sources for f in source.dataset.findings)]
    paths = [item.path for source in sources for item in source.dataset.items]
    findings += check_output_folders(paths)
    splits = {item.split for source in sources for item in source.dataset.items} - {None}
    if len(splits) > 1 and PHOTO_IN_TWO_SPLITS.name not in expected.skip:
        findings += leaks(sources, find_twins(sources, runner))

    totals, reviews = [], []
    for source, own_expected in zip(sources, expectations, strict=True):
        own = Totals(source)
        task = steps.Task(source.format, source.reading)
        for item, outcome in steps.run(runner, task, source.dataset.items):
            own.add(item, outcome, expected.skip)
        counted = Counted(source.dataset, source.reading, own.counts, own.findings)
        review = source.format.review(counted, own_expected, runner)
        if source.name in found.reviews:
            review = found.reviews[source.name](counted, review)
        reviews.append(review)
        own.source = replace(source, reading=replace(source.reading, classes=review.palette))
        totals.append(own)
        findings += review.findings
    texts = [i.path for s in sources if not s.format.holds.pixels for i in s.dataset.items]
    findings = with_encoding_advice(findings, texts, build(Decoding, keywords).encoding)
    report = Report(tuple(finding for finding in findings if finding.rule not in expected.skip))
    return Result(_summarized(report, found, expected, totals, reviews), totals)


def _held_to(part: Part, expected: Expectation) -> Expectation:
    """A table that came with the data counts where the user has said nothing else."""
    if part.table is None or expected.given_classes:
        return expected
    classes, path = part.table
    if not format_named(part.name).holds.pixels:
        return replace(expected, given_classes=classes, palette_path=path)
    if format_named(part.name).holds.needs_palette:
        return replace(expected, mask_classes=classes, palette_path=path, num_classes=None)
    if expected.mask_classes or expected.num_classes not in (None, len(classes)):
        return expected
    return replace(expected, mask_classes=classes, palette_path=path)


def _with_photos(parts: Sequence[Part], images: str | None) -> tuple[list[Part], list[Finding]]:
    items = (item for part in parts for item in part.dataset.items)
    album = open_album(images, items) if images else None
    paired = []
    accounted: set[str] = set()
    findings: list[Finding] = []
    for part in parts:
        dataset, unpaired = with_photos(format_named(part.name), part.dataset, album or part.photos)
        if part.lists:
            dataset = with_splits(dataset, part.lists, ENCODING)
        paired.append(replace(part, dataset=dataset))
        own = dataset.items
        uses = [PhotoUse(i.photo.path, i.path, i.split) for i in own if i.photo.path]
        findings += [
            *report_unpaired(unpaired, as_warning=album is None),
            *check_sharing(uses),
        ]
        if album:
            findings += check_file_names(own, album.folder, as_warning=False)
            accounted.update(use.photo for use in uses)
            accounted.update(join(album.folder, n) for one in unpaired for n in one.candidates)
    if album:
        findings += unlabeled_photos(path for path in album.paths() if path not in accounted)
    return paired, findings


def _photos_left_over(parts: Sequence[Part], album: Album) -> Iterator[Finding]:
    """One finding for all, since nobody has said that these photos need labels."""
    items = [item for part in parts for item in part.dataset.items]
    if left := without_label(album, items):
        more = f", and neither have {count(len(left) - 1, 'other photo')}" if left[1:] else ""
        hint = "Label such photos, or move them out of the set. A conversion leaves them out."
        yield PHOTO_WITHOUT_LABEL.at(left[0], f"has no label{more}", hint, files=left)


def _source(part: Part, expected: Expectation, keywords: Keywords, runner: Runner) -> Source:
    name, source = part.name, format_named(part.name)
    has_table = expected.mask_classes if source.holds.pixels else expected.given_classes
    dataset = replace(part.dataset, table=expected.palette_path if has_table else None)
    request = request_to_check(source, keywords, expected.loader)
    if source.holds.pixels:
        reading = _reading_masks(source, request, expected)
    else:
        classes = expected.given_classes
        if classes is None:
            dataset, classes = own_palette(source, dataset, request, runner)
        if classes.background is None or request.labels.unlabeled:
            # Unlabeled pixels then belong to no class.
            unlabeled = None if classes.ignore_index is None else "ignore"
            request = replace(request, labels=replace(request.labels, unlabeled=unlabeled))
        reading = with_classes(request, classes)
    return Source(name, source, source.inspect(dataset, reading), reading)


def _reading_masks(source: Format, request: Request, expected: Expectation) -> Reading:
    given, ignore = expected.mask_classes, expected.ignore_index
    number = expected.num_classes or (len(given) if given else None)
    classes = source.fit_palette(numbered_classes(number or 1, ignore, given), request.options)
    if source.holds.needs_palette:
        require_uint8(classes)
    return replace(with_classes(request, classes), num_classes=number, ignore_index=ignore)


def _summarized(
    report: Report,
    found: Found,
    expected: Expectation,
    totals: Sequence[Totals],
    reviews: Sequence[Review],
) -> Report:
    sources = [one.source for one in totals]
    notes = [*found.notes, *(note for source in sources for note in source.dataset.notes)]
    if len(sources) > 1:
        notes.append("The table of classes below counts only the first of these datasets.")
    is_detector = any(source.format.holds.for_detectors for source in sources[:1])
    is_detector = is_detector or expected.loader.by_position
    return replace(
        report,
        classes=reviews[0].classes if reviews else (),
        files=_file_counts(set(report.bad_paths), totals, found.files_read),
        num_classes=reviews[0].num_classes if reviews else expected.num_classes,
        ignore_index=None if is_detector else expected.ignore_index,
        totals=dict(sorted((+added([one.counts for one in totals]).totals).items())),
        notes=tuple(notes),
        not_checked=tuple(found.not_checked),
        detector=is_detector,
        datasets=tuple(summary_of(source.name, source.dataset) for source in sources),
    )


def _file_counts(bad: set[str], totals: Sequence[Totals], files_read: int) -> FileCounts:
    """A file of several items with an error outside any one of them counts once."""
    own_files = {i.path for one in totals for i in one.source.dataset.items if not i.place}
    broken_items = sum(one.states["failed"] for one in totals if one.source.format.holds.one_file)
    failed = len(bad & own_files) + max(broken_items, len(bad - own_files))
    read = files_read + sum(
        one.states.total() + len(one.source.dataset.unreadable) for one in totals
    )
    return FileCounts(read, failed=min(read, failed))
