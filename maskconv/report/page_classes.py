"""The page's class table, and its gallery with a picture of each class."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from maskconv.dataset.items import Item
from maskconv.messages import count, shorten
from maskconv.model import IGNORE, ClassStats, Color, Report
from maskconv.pipeline.totals import Totals
from maskconv.report import marks, pictures
from maskconv.report.colors import shown_color
from maskconv.report.pictures import Picture
from maskconv.report.slices import Focus
from maskconv.report.space import SMALL_SIDE, Row, Rows, Space

_BARS = 1500  # enough for LVIS
_GALLERY = 12  # at least, where there are that many files
_LEGEND = 40
_MARKED = 100  # classes


class ClassRow(NamedTuple):
    stats: ClassStats
    color: Color
    share: float  # of the pixels, or else of the objects
    bars: list[tuple[str, float, float]]  # each split with its share and the bar's length


class Entry(NamedTuple):
    name: str
    picture: Picture
    legend: list[tuple[str, Color]]
    shows: list[int]  # the classes in it, by their index in the table
    best_for: list[int]
    marked: list[tuple[int, Picture]]  # for each of those, a picture with only it marked


def file_name(item: Item) -> str:
    return f"{item.path}, {item.photo.name}" if item.place else item.path


def class_rows(report: Report, totals: Sequence[Totals], space: Space) -> list[ClassRow]:
    rows = report.classes
    if len(rows) > _BARS:
        space.left_out.append(f"the {len(rows) - _BARS:,} rarest classes, from the table")
        rows = tuple(sorted(rows, key=lambda row: (-row.files, row.index))[:_BARS])
    by_pixels = any(row.pixels for row in rows)
    objects = sum(row.objects for row in report.classes) or 1
    splits = list(rows[0].splits)[: min(6, _BARS // len(rows))] if by_pixels else []
    splits = splits if splits[1:] else []
    sums = {split: sum(row.splits[split] for row in report.classes) or 1 for split in splits}
    shares = [row.share if by_pixels else row.objects / objects for row in rows]
    bars = [
        [(split, row.splits[split] / sums[split]) for split in splits] or [("", share)]
        for row, share in zip(rows, shares, strict=True)
    ]
    longest = max((share for own in bars for _, share in own), default=0) or 1
    colors = {}
    for part in totals[:1]:  # By name, since a detector's table counts no background.
        classes = part.source.reading.classes
        colors = {own.name: shown_color(classes, n) for n, own in enumerate(classes.by_index)}
    return [
        ClassRow(
            row,
            colors.get(row.name, row.color),
            share,
            [(split, part, round(100 * part / longest, 2)) for split, part in own],
        )
        for row, share, own in zip(rows, shares, bars, strict=True)
    ]


def splits(report: Report, totals: Sequence[Totals], space: Space) -> list[tuple[str, Rows]]:
    """The files that a conversion put in each split. The smallest split comes first."""
    by_split: dict[str, list[Row]] = {}
    for part in totals if report.out is not None else ():
        for split, items in part.written.items():
            by_split.setdefault(split, []).extend(Row(file_name(item)) for item in items)
    ordered = sorted(by_split.items(), key=lambda pair: len(pair[1]))
    return [(split, space.rows(rows, f"the files in {split}")) for split, rows in ordered]


def gallery(report: Report, totals: Sequence[Totals], space: Space) -> list[Entry]:
    # A detector's table counts no background, so its indices are not the palette's.
    in_table = {row.name: row.index for row in report.classes}
    entries = [entry for part in totals for entry in _entries(part, in_table, space)]
    shown = {index for entry in entries for index in entry.shows}
    if unseen := [row for row in report.classes if row.files and row.index not in shown]:
        space.left_out.append(f"the pictures of {count(len(unseen), 'class')}")
    return entries


def _entries(part: Totals, in_table: dict[str, int], space: Space) -> Iterator[Entry]:
    classes = part.source.reading.classes
    best = part.examples.best
    names = {IGNORE: "ignore", **{index: row.name for index, row in enumerate(classes.by_index)}}
    # The rarest class first: its best file usually shows common ones too.
    wanted = sorted((v for v in best if 0 <= v < len(classes)), key=part.counts.files.__getitem__)
    items = {file_name(best[index][1]): best[index][1] for index in wanted}
    for item in part.examples.first[: max(0, _GALLERY - len(items))]:
        items.setdefault(file_name(item), item)
    seen: set[int] = set()
    to_mark = set(wanted[:_MARKED]) - {classes.background}
    for done, (name, item) in enumerate(items.items()):
        own = [index for index in wanted if file_name(best[index][1]) == name]
        room = space.left["gallery"] // (len(items) - done)
        if room < pictures.SMALLEST_BYTES and seen.issuperset(own):
            continue
        if not (preview := space.preview("gallery", item, part.source)):
            continue
        seen.update(preview.legend)
        (picture,) = space.spend("gallery", [pictures.within(room, preview)])
        first = sorted(preview.legend, key=lambda index: index not in own)[:_LEGEND]
        space.left["gallery"] -= 200 * len(first)
        marked = []
        for index in (index for index in own if names[index] in in_table):
            if index in to_mark and space.left["chosen"] > 0:
                shown = preview
                if preview.where:  # Each class of a volume has its own best slice.
                    shown = (
                        space.preview("chosen", item, part.source, Focus(index=index)) or preview
                    )
                made = marks.of_class(shown, index, shorten(names[index], 60), SMALL_SIDE)
                marked.append((in_table[names[index]], space.spend("chosen", [made])[0]))
        yield Entry(
            name + preview.where,
            picture,
            [(names[index], preview.legend[index]) for index in first],
            [
                in_table[names[index]]
                for index in dict.fromkeys([*preview.legend, *own])
                if names[index] in in_table
            ],
            [in_table[names[index]] for index in own if names[index] in in_table],
            marked,
        )
