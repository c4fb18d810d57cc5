"""A dataset that is open: its labels, its palette, its photos and its splits are settled."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.photos import Album, Unpaired
from maskconv.dataset.scans import hold_volumes
from maskconv.files.listing import common_folder
from maskconv.formats.format import Format
from maskconv.formats.reading import Reading
from maskconv.formats.writer import Writer
from maskconv.model import DatasetSummary, Finding, LabelError
from maskconv.options import bad_option
from maskconv.palette import classes as palettes
from maskconv.questions import Question
from maskconv.rules.log import Log
from maskconv.rules.mask_set import ClassTable
from maskconv.rules.photos import missing_photo


@dataclass(frozen=True)
class Source:
    name: str  # of its format
    format: Format
    dataset: Dataset
    reading: Reading
    path: str = ""  # as the user gave it
    table: ClassTable | None = None  # that came with it, or that its pixels suggest
    is_table_guessed: bool = False
    album: Album | None = None  # the folder that its photos were taken from, if there is one
    photos_beside: Album | None = None  # those that came with it, whether its labels fit or not
    unpaired: Sequence[Unpaired] = ()
    has_lists: bool = False  # which then say which of the photos are meant
    is_spare: bool = False  # In its layout, class masks say the same.
    remark: Question | None = None  # on another reading of its masks, which stops nothing

    @property
    def summary(self) -> DatasetSummary:
        items = self.dataset.items
        files = {item.path for item in items}.union(self.dataset.unreadable)
        photos = {item.photo.path for item in items if item.photo.path}
        path = common_folder(files) if files else self.dataset.root
        return DatasetSummary(
            self.name,
            next(iter(files)) if len(files) == 1 else path,
            len(items),
            self.dataset.table,
            common_folder(photos) if photos else None,
            dict(Counter(item.split for item in items if item.split)),
            hold_volumes(items),
        )

    def with_dataset(self, **changes: object) -> Source:
        return replace(self, dataset=replace(self.dataset, **changes))  # type: ignore[arg-type]


def items_of(sources: Sequence[Source]) -> list[Item]:
    return [item for source in sources for item in source.dataset.items]


def with_items(sources: Sequence[Source], items: Sequence[Item]) -> list[Source]:
    """`items` take the places of those that `items_of` gives."""
    result = []
    start = 0
    for source in sources:
        end = start + len(source.dataset.items)
        result.append(source.with_dataset(items=items[start:end]))
        start = end
    return result


def require_writable(source: Format, reading: Reading, writer: Writer | None = None) -> None:
    """That the palette has every value that the output needs. Without a writer, it is a mask."""
    holds = source.holds
    unlabeled = reading.unlabeled
    has_gaps = not holds.pixels and not holds.bitmaps
    if has_gaps and unlabeled is None and (writer is None or writer.needs_unlabeled):
        advice = (
            "Add --unlabeled ignore, or name their class. --unlabeled background adds a class 0, "
            "and raises every other index by 1."
        )
        raise bad_option(
            "the palette has no background for the pixels that no shape covers", advice
        )
    if holds.pixels or writer is None or writer.category_ids is None:
        palettes.require_uint8(reading.classes)
        for flag in ("unknown", "overlap", "crowd"):
            if getattr(reading.labels, flag) == "ignore":
                palettes.require_ignore(reading.classes, f"--{flag} ignore")


def photos_embedded(source: Source) -> Iterator[bool]:
    """For each file that can be read, whether its photo is in it."""
    if source.format.holds.pixels or source.format.holds.one_file:
        return
    for item in source.dataset.items:
        with suppress(LabelError):  # The conversion reports it.
            yield source.format.read(item, source.reading, Log(item)).embedded is not None


def report_unpaired(source: Source, *, as_warning: bool) -> list[Finding]:
    return [
        missing_photo(
            item.path, item.place, folder, rivals, as_warning=as_warning, photo=item.photo
        )
        for item, folder, rivals in source.unpaired
    ]
