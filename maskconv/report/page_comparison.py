"""The page's confusion matrix, and its pictures of the files that differ most."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from maskconv.dataset.samples import Sample
from maskconv.dataset.scans import holds_volume
from maskconv.frames.frame import of_volume
from maskconv.messages import command_line, count, path_word, unit_of
from maskconv.model import IGNORE, Color, Comparison
from maskconv.palette.rows import is_background
from maskconv.pipeline.comparing.counting import Drawn, Sides, read_pair
from maskconv.pipeline.comparing.pairs import Pair
from maskconv.pipeline.comparing.run import Compared, Plan
from maskconv.pipeline.comparing.scores import Scored, worst_first
from maskconv.pixels.runs import count_values
from maskconv.report import comparison as said
from maskconv.report import marks, pictures, previews, slices
from maskconv.report.colors import IGNORED as IGNORED_COLOR
from maskconv.report.colors import bright_color, shown_color
from maskconv.report.comparison import Matrix
from maskconv.report.pictures import Picture
from maskconv.report.regions import MAX_PIXELS
from maskconv.report.space import Row, Rows, Space
from maskconv.rules.log import Log

_SIDE = 640
_WORST = 20


class Worst(NamedTuple):
    file: Scored
    pictures: list[Picture]
    legend: list[tuple[str, Color]]


def colors_of(plan: Plan) -> list[Color]:
    """For each class the color that TRUTH gives it, and at the end that of IGNORE."""
    matching = plan.sides.matching
    classes = plan.truth.source.reading.classes
    own = {matching.truth[n]: shown_color(classes, n) for n in range(len(classes))}
    return [*(own.get(n) or bright_color(n) for n in range(len(matching.names))), IGNORED_COLOR]


def matrix(comparison: Comparison, space: Space) -> Matrix:
    made = said.matrix(comparison)
    if made.left_out:
        space.left_out.append(f"{count(made.left_out, 'class')} with high IoU, from the matrix")
    space.left["gallery"] -= 110 * sum(bool(cell) for _, cells in made.rows for cell in cells)
    return made


def files(compared: Compared, space: Space) -> Rows:
    """The facts are each class's IoU, as in "3", and the pixels of each confusion, as in "3>5"."""
    places = {name: place for place, name in enumerate(compared.plan.sides.matching.names)}
    start = ["view", *map(path_word, (compared.plan.truth.path, compared.plan.other.path))]
    rows = []
    for scored_pair in worst_first(compared.scored):
        own = scored_pair.scores
        facts = {str(places[name]): round(iou, 5) for name, iou in own.iou.items()}
        facts |= {
            f"{ours}>{theirs}": pixels for ours, theirs, pixels in scored_pair.confused.tolist()
        }
        wrong = count(own.pixels_differing, unit_of(bool(own.hd95)))
        text = f"mean IoU {said.score(own.mean_iou)}, {wrong} wrong"
        for _, name, dice, distance in said.by_case([own]):
            apart = "on one side only" if distance is None else f"HD95 {said.length(distance)} mm"
            text += f"; {name}: Dice {said.score(dice)}, {apart}"
        command = command_line([*start, *compared.flags, "--find", own.name])
        rows.append(Row(own.name, text, command, facts))
    return space.rows(rows, "compared files")


def worst(compared: Compared, space: Space) -> Iterator[Worst]:
    colors = colors_of(compared.plan)
    sides = compared.plan.sides
    matching = sides.matching
    flat = sides.limited(min(MAX_PIXELS, sides.truth.reading.decoding.max_pixels))
    names = [*matching.names, said.IGNORED]
    table = np.array(colors, np.uint8)
    is_labeled = np.array([not is_background(name) for name in names])
    differing = [
        scored_pair for scored_pair in compared.scored if scored_pair.scores.pixels_differing
    ]
    for file in worst_first(differing)[:_WORST]:
        pair = file.pair
        own_sides = sides if holds_volume(pair.truth) else flat
        both = space.left["gallery"] > 0 and read_pair(own_sides, Log(pair.truth), Log(pair.other))
        if not both:
            space.left_out.append(f"the pictures of {file.scores.name}")
            yield Worst(file, [], [])
            continue
        both, shown = _in_worst_slice(pair, both, sides)
        where, aspect = (f", in slice {shown.number}", shown.aspect) if shown else ("", 1)
        ours = np.array(matching.truth, np.int16)[both[0].mask[:]]
        theirs = np.array(matching.other, np.int16)[both[1].mask[:]]
        size = ours.shape[1], ours.shape[0]
        photo = previews.photo_for(
            pair.truth if pair.truth.photo.path else pair.other, both[0].sample, size
        )
        truth, other = (
            previews.Preview(table[own], labeled=is_labeled[own], photo=photo, aspect=aspect)
            for own in (ours, theirs)
        )
        flags = (ours != theirs) & (ours != IGNORE)
        made = [
            pictures.of_labels(truth, None, _SIDE)._replace(caption=f"Truth{where}"),
            pictures.of_labels(other, None, _SIDE)._replace(caption="Predictions"),
            marks.marked(truth, (0, 0, *size), flags, side=_SIDE)._replace(
                caption="The difference, in magenta"
            ),
        ]
        present = sorted(count_values(ours).keys() | count_values(theirs).keys())[:40]
        yield Worst(file, space.spend("gallery", made), [(names[n], colors[n]) for n in present])


def _in_worst_slice(
    pair: Pair, both: tuple[Drawn, Drawn], sides: Sides
) -> tuple[tuple[Drawn, Drawn], slices.Slice | None]:
    """With that slice. Flat masks stay as they are."""
    frame = of_volume(both[0].sample.frame)
    if frame is None:
        return both, None
    truth, other = (frame.stacked(side.mask[:]) for side in both)
    tables = np.array([sides.matching.truth, sides.matching.other], np.int16)
    shown = slices.Slice(slices.most_differing(truth, other, tables[0], tables[1]) or 0, frame)
    scan = slices.of_scan(pair.truth, shown, sides.truth.reading.decoding.max_pixels)
    sample = Sample(frame.shape[:2], embedded=scan)
    sliced = Drawn(sample, shown.of(truth)), Drawn(sample, shown.of(other))
    return sliced, shown
