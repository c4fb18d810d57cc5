"""Listing files of objects, for one photo each or for many, and finding their classes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from maskconv.dataset.folders import Folder, key_for
from maskconv.dataset.items import Dataset, Item, Photo
from maskconv.dataset.photos import recorded_photo
from maskconv.formats.format import Candidate, FoundPalette
from maskconv.formats.reading import Request
from maskconv.model import Finding, LabelError, Rule
from maskconv.options import BAD_OPTION
from maskconv.palette.classes import Classes, from_rows
from maskconv.palette.derived import label_rows
from maskconv.palette.loading import load_classes, saved_palette
from maskconv.palette.rows import Row, Table, fold, is_background, resolve
from maskconv.palette.tool_tables import united
from maskconv.rules.labels import require_known, require_one_class_each, similar_labels
from maskconv.runner.mapping import Runner

NOT_A_LABEL_FILE = Rule(
    "not-a-label-file",
    "warning",
    "A file among the labels is not in the format being read, and was skipped.",
)


class Survey(NamedTuple):
    """A quick first look at one file."""

    labels: Sequence[str] = ()  # of each shape
    photo: Photo = Photo()


Surveyor = Callable[[Candidate], Survey | None]  # None for a file in another format


def skipped(path: str, wanted: str) -> Finding:
    hint = "You need to do nothing, unless this file should hold labels."
    return NOT_A_LABEL_FILE.at(path, f"is not {wanted}, and was skipped", hint)


def survey_files(
    root: str,
    items: Sequence[Item],
    survey: Surveyor,
    wanted: str,
    request: Request,
    runner: Runner,
) -> Dataset:
    """The items that are in this format, with their labels and the photos that they name."""
    shared = (survey, request.decoding.encoding)
    paths = [item.path for item in items]
    kept = []
    findings = []
    uses: dict[str, list[str]] = {}
    for item, found in zip(items, runner.map(_survey, shared, paths, "reading"), strict=True):
        if found is None:
            findings.append(skipped(item.path, wanted))
            continue
        kept.append(item._replace(photo=found.photo))
        for label in found.labels:
            uses.setdefault(label, []).append(item.path)
    return Dataset(root, kept, findings, label_uses=uses)


def _survey(shared: tuple[Surveyor, str], path: str) -> Survey | None:
    survey, encoding = shared
    try:
        return survey(Candidate(path, encoding))
    except LabelError:  # It stays in, for the reader to report.
        return Survey()


def classes_of_labels(uses: Mapping[str, Sequence[str]], drop: Iterable[str] = ()) -> Classes:
    dropped = set(map(fold, drop))
    return from_rows(label_rows({n: len(p) for n, p in uses.items() if fold(n) not in dropped}))


def palette_of_labels(dataset: Dataset, request: Request, _: Runner) -> FoundPalette:
    """For a format without a class table: the background, then the labels in natural order."""
    uses = dataset.label_uses
    drop = request.labels.drop
    require_known(drop, uses)
    # A check says that with its other findings about the whole set.
    findings = [] if request.checking else list(similar_labels(uses, None))
    return FoundPalette(classes_of_labels(uses, drop), findings)


class Listing(NamedTuple):
    """What one file holds."""

    items: Sequence[Item]
    labels: Sequence[str] = ()  # of each shape
    table: Sequence[Row] = ()  # its classes, if it lists them
    findings: Sequence[Finding] = ()
    notes: Sequence[str] = ()


Lister = Callable[[Candidate], Listing | None]  # None for a file in another format


def open_files(
    folder: Folder, suffixes: tuple[str, ...], wanted: str, list_file: Lister, request: Request
) -> Dataset:
    """Given several files, each gets a folder of outputs."""
    listings: dict[Item, Listing] = {}
    findings: list[Finding] = []
    unreadable = []
    for file in folder.items(folder.candidates(suffixes)):
        try:
            if listing := list_file(Candidate(file.path, request.decoding.encoding)):
                listings[file] = listing
            else:
                findings.append(skipped(file.path, wanted))
        except LabelError as error:
            if error.findings[0].rule == BAD_OPTION.name:  # A question that a flag must answer.
                raise
            findings += error.findings
            unreadable.append(file.path)
    items: list[Item] = []
    uses: dict[str, list[str]] = {}
    for file, listing in listings.items():
        prefix = f"{file.key}/" if len(listings) + len(unreadable) > 1 else ""
        items += (item._replace(key=prefix + item.key) for item in listing.items)
        findings += listing.findings
        for label in listing.labels:
            uses.setdefault(label, []).append(file.path)
    return Dataset(
        folder.root,
        items,
        findings,
        [note for listing in listings.values() for note in listing.notes],
        unreadable,
        other_files=[file.path for file in listings],
        label_uses=uses,
        content={file.path: listing.table for file, listing in listings.items()},
    )


def item_for(path: str, name: str, content: Any, folders: Sequence[str] = ("images",)) -> Item:
    """`name` is its photo's, which lies beside the file or in one of these folders."""
    photo = recorded_photo(name, folders)
    return Item(path, key_for(photo.name), photo, place=f"image {photo.name}", content=content)


def palette_of_files(dataset: Dataset, request: Request, runner: Runner) -> FoundPalette:
    return palette_of_tables(dataset.content, dataset, request, runner)


def palette_saved_in(folder: str, request: Request) -> FoundPalette | None:
    """The one that a conversion has left there."""
    path = saved_palette(folder)
    return FoundPalette(load_classes(path, request.decoding.encoding), path=path) if path else None


def palette_of_tables(
    tables: Mapping[str, Sequence[Row]], dataset: Dataset, request: Request, runner: Runner
) -> FoundPalette:
    """`tables` has each file's rows. Several are joined by name, in the order of the first.

    Where there is no table, or a file's is empty, the labels give the classes.
    """
    if not tables or not all(tables.values()):
        return palette_of_labels(dataset, request, runner)
    rows = [row for own in tables.values() for row in own]
    drop = request.labels.drop
    require_known(drop, [*(row.name for row in rows), *dataset.label_uses])
    require_one_class_each(drop, (row.name for row in rows))
    dropped = {fold(name) for name in drop if not is_background(name)}
    path = next(iter(tables))
    kept = united(row for row in rows if fold(row.name) not in dropped)
    return FoundPalette(Classes(*resolve(Table(kept), path)), path=path)
