"""The page's confusion matrix, and its pictures of the files that differ most."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from maskconv.dataset.samples import Sample
from maskconv.messages import count
from maskconv.model import IGNORE, Color, ComparedFile, Comparison
from maskconv.palette.rows import is_background
from maskconv.pipeline.comparing.counting import read_pair
from maskconv.pipeline.comparing.run import Compared
from maskconv.pixels.runs import count_values
from maskconv.report import marks, pictures, previews
from maskconv.report.colors import IGNORED as IGNORED_COLOR
from maskconv.report.colors import bright_color, shown_color
from maskconv.report.comparison import IGNORED, Score
from maskconv.report.pictures import Picture
from maskconv.report.regions import MAX_PIXELS
from maskconv.report.space import Space
from maskconv.rules.log import Log

_MATRIX = 150  # classes
_SIDE = 640


class Matrix(NamedTuple):
    titles: list[str]
    rows: list[tuple[Score, list[int]]]


class Worst(NamedTuple):
    file: ComparedFile
    pictures: list[Picture]
    legend: list[tuple[str, Color]]


def colors_of(compared: Compared) -> list[Color]:
    """For each class the color that TRUTH gives it, and at the end that of IGNORE."""
    matching, classes = compared.matching, compared.sources[0].reading.classes
    own = {matching.truth[n]: shown_color(classes, n) for n in range(len(classes))}
    taken = set(own.values())
    spare = (color for color in map(bright_color, range(1, 2000)) if color not in taken)
    return [*(own.get(n) or next(spare) for n in range(len(matching.names))), IGNORED_COLOR]


def matrix(comparison: Comparison, scores: Sequence[Score], space: Space) -> Matrix:
    if len(scores) > _MATRIX:
        space.left_out.append(
            f"{count(len(scores) - _MATRIX, 'class')} with high IoU, from the matrix"
        )
        scores = sorted(sorted(scores, key=lambda row: row.iou)[:_MATRIX])
    titles = [row.name for row in scores]
    rows = [
        (row, [comparison.confusion[row.place][column.place] for column in scores])
        for row in scores
    ]
    if ignored := comparison.ignored_in_other:
        titles.append(IGNORED)
        for row, cells in rows:
            cells.append(ignored.get(row.name, 0))
    space.left["gallery"] -= 80 * sum(bool(cell) for _, cells in rows for cell in cells)
    return Matrix(titles, rows)


def worst(compared: Compared, files: Sequence[ComparedFile], space: Space) -> Iterator[Worst]:
    matching, colors, sides = compared.matching, colors_of(compared), compared.sides
    limit = min(MAX_PIXELS, sides.truth.reading.decoding.max_pixels)
    sides = sides.limited(limit)
    names, table = [*matching.names, IGNORED], np.array(colors, np.uint8)
    is_labeled = np.array([not is_background(name) for name in names])
    for file, pair in zip(files, compared.worst, strict=True):
        masks = space.left["gallery"] > 0 and read_pair(sides, Log(pair.truth), Log(pair.other))
        if not masks:
            space.left_out.append(f"the pictures of {file.name}")
            yield Worst(file, [], [])
            continue
        ours = np.array(matching.truth, np.int16)[masks[0]]
        theirs = np.array(matching.other, np.int16)[masks[1]]
        size = ours.shape[1], ours.shape[0]
        photo = previews.photo_for(
            pair.truth if pair.truth.photo.path else pair.other, Sample(size), size
        )
        truth, other = (
            previews.Preview(table[own], labeled=is_labeled[own], photo=photo)
            for own in (ours, theirs)
        )
        flags = (ours != theirs) & (ours != IGNORE)
        made = [
            pictures.of_labels(truth, None, _SIDE)._replace(caption="Truth"),
            pictures.of_labels(other, None, _SIDE)._replace(caption="Other"),
            marks.marked(truth, (0, 0, *size), flags, side=_SIDE)._replace(
                caption="The difference, in magenta"
            ),
        ]
        present = sorted(count_values(ours).keys() | count_values(theirs).keys())[:40]
        yield Worst(file, space.spend("gallery", made), [(names[n], colors[n]) for n in present])
