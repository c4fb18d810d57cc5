"""The classes that a set of masks seems to have, for a new palette."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maskconv.dataset.counts import SetCounts
from maskconv.dataset.items import Dataset, Item
from maskconv.files.listing import nothing_found
from maskconv.formats.masks.ids import rows_for_ids
from maskconv.formats.masks.paint_counts import Paint, PaintCounts, count_paints, is_blend
from maskconv.messages import count
from maskconv.model import IGNORE, FileCounts, Report
from maskconv.palette.classes import Classes, from_rows
from maskconv.palette.derived import BLACK, VOID_COLOR
from maskconv.palette.presets import PRESETS
from maskconv.palette.rows import Row
from maskconv.pixels.mixing import NO_MIX, distance_from_mixes, squared_distances
from maskconv.pixels.repair import DRIFT
from maskconv.runner.mapping import Runner


class CountedClasses(NamedTuple):
    report: Report
    classes: Classes | None  # None if no file could be read
    counts: SetCounts
    shares: Mapping[Row, float] = {}  # of all pixels


def classes_in_masks(
    dataset: Dataset, by_color: bool | None, max_pixels: int, runner: Runner
) -> CountedClasses:
    counted = list(runner.map(count_paints, (by_color, max_pixels), dataset.items, "reading"))
    findings = tuple(finding for file in counted for finding in file.findings)
    files = FileCounts(len(counted), failed=sum(bool(file.findings) for file in counted))
    pixels, holders = _class_paints(counted)
    if not pixels:
        if findings:
            return CountedClasses(Report(findings, files=files), None, SetCounts())
        names = [item.path for item in dataset.items]
        raise nothing_found(dataset.root, "masks, only photos", names, "Give the masks' folder.")

    if all(paint.id is not None for paint in pixels):
        by_paint, notes = _id_rows(dataset.items, counted, pixels)
    else:
        by_paint, notes = _color_rows(pixels), []
    classes, counts = from_rows(list(by_paint.values())), SetCounts()
    total, shares = sum(file.total for file in counted), {}
    for paint, row in zip(by_paint, classes.rows, strict=True):
        counts.pixels[row.index or 0] += pixels[paint]
        counts.files[row.index or 0] += holders[paint]
        shares[row] = pixels[paint] / total
    notes = [*dataset.notes, *notes, *_notes(dataset.items, counted, pixels, total)]
    return CountedClasses(
        Report(findings, files=files, notes=tuple(notes)), classes, counts, shares
    )


def _class_paints(counted: Sequence[PaintCounts]) -> tuple[Counter[Paint], Counter[Paint]]:
    """The pixels and files of each color or id that is a class, not noise."""
    # A stored value is an id only if every file agrees on its color.
    seen = {paint for file in counted for paint in file.pixels}
    colors, ids = {paint.color for paint in seen}, {paint.id for paint in seen}
    by_id = None in colors and None not in ids
    agree = None not in ids and len(colors) == len(ids) == len(seen)

    def key(paint: Paint) -> Paint:
        if by_id:
            return Paint(None, paint.id)
        return paint if agree else Paint(paint.color, None)

    solid = {key(paint) for file in counted for paint in file.solid}
    pixels: Counter[Paint] = Counter()
    holders: Counter[Paint] = Counter()
    for file in sorted(counted, key=lambda file: file.damaged):
        for paint, number in sorted(file.pixels.items(), key=lambda pair: -pair[1]):
            paint = key(paint)
            if file.damaged:  # Compression shifts a flat color a little in each file.
                paint = next((p for p in pixels if p.distance(paint) <= DRIFT), paint)
            pixels[paint] += number
            holders[paint] += 1
    areas = [paint for paint in pixels if paint in solid]
    for paint in [paint for paint in pixels if paint not in solid and is_blend(paint, areas)]:
        del pixels[paint]
    if not by_id:
        _add_spots(counted, pixels, holders)
    return pixels, holders


def _add_spots(
    counted: Sequence[PaintCounts], pixels: Counter[Paint], holders: Counter[Paint]
) -> None:
    """A color that is small in one file may fill an area in another, or be purer in another."""
    spots = [spot for file in counted for spot in file.spots]
    if not spots:
        return
    points = np.array([spot.color for spot in spots], np.float32)
    paints = [paint for paint in pixels if paint.color]
    while True:
        palette = np.array([paint.color for paint in paints], np.float32)
        distances = distance_from_mixes(points, palette)
        if distances.max() <= NO_MIX:
            break
        paints.append(Paint(spots[distances.argmax()].color, None))
    for spot, choice in zip(spots, squared_distances(points, palette).argmin(axis=1), strict=True):
        pixels[paints[choice]] += spot.pixels
        holders[paints[choice]] += 1


def _id_rows(
    items: Sequence[Item], counted: Sequence[PaintCounts], pixels: Counter[Paint]
) -> tuple[dict[Paint, Row], list[str]]:
    by_id = {paint.id: paint for paint in pixels}
    rows, notes = rows_for_ids(
        (item.path, [paint.id or 0 for paint in file.pixels if paint.id in by_id])
        for item, file in zip(items, counted, strict=True)
    )
    paints = [by_id.get(row.id, Paint(None, row.id)) for row in rows]
    return {p: replace(row, color=p.color) for p, row in zip(paints, rows, strict=True)}, notes


def _color_rows(pixels: Counter[Paint]) -> dict[Paint, Row]:
    # By color, not by share, so that two splits of one set get the same order.
    by_color = sorted((paint.color, paint) for paint in pixels if paint.color)
    rows = {}
    for color, paint in by_color:
        if color == BLACK:
            rows[paint] = Row("background", None, color)
        elif color == VOID_COLOR and len(by_color) > 1:
            rows[paint] = Row("void", IGNORE, color)
        else:
            rows[paint] = Row(f"color_{bytes(color).hex()}", None, color)
    return rows


def _notes(
    items: Sequence[Item], counted: Sequence[PaintCounts], pixels: Counter[Paint], total: int
) -> list[str]:
    notes = []
    if photos := [i.path for i, file in zip(items, counted, strict=True) if file.is_photo]:
        notes.append(f"Skipped {count(len(photos), 'photo')}, such as {photos[0]}.")
    if noise := total - pixels.total():
        notes.append(
            f"{count(noise, 'pixel')} ({100 * noise / total:.2g}%) look like edge or JPEG noise, "
            "and are not listed. A class of only small objects can be among them: add it by hand. "
            "Convert with --unknown repair."
        )
    colors = {paint.color for paint in pixels}
    for name in ("voc", "cityscapes"):
        if len(colors) > 2 and None not in colors and colors <= {r.color for r in PRESETS[name]()}:
            notes.append(f"These are colors of the preset `{name}`, which also has their names.")
    return [*notes, "Rename the classes, and check their order: it gives the indices."]
