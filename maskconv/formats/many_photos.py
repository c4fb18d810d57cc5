"""Listing a format whose files each hold the labels of many photos."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from maskconv.dataset.folders import Folder, key_for
from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.photos import recorded_photo
from maskconv.formats.format import Candidate, FoundPalette
from maskconv.formats.label_files import skipped
from maskconv.formats.own_tables import palette_of_tables
from maskconv.formats.reading import Request
from maskconv.model import Finding, LabelError
from maskconv.options import BAD_OPTION
from maskconv.palette.rows import Row
from maskconv.runner.mapping import Runner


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
