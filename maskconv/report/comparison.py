"""What the terminal and the page say about a comparison."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from maskconv.messages import count, shorten, unit_of
from maskconv.model import IGNORE, Comparison, Finding, ItemScores, ObjectScores
from maskconv.report.summary import percent

IGNORED = "ignore"
_MATRIX = 150  # classes


class Score(NamedTuple):
    place: int  # in the confusion matrix
    name: str
    iou: float
    dice: float
    in_truth: int  # pixels
    in_other: int
    item_iou: float | None  # the mean over the files that have the class
    item_dice: float | None
    item_hd95: float | None


class Confusion(NamedTuple):
    truth: str
    other: str
    pixels: int
    share: float  # of the class in TRUTH


def score(value: float | None) -> str:
    """Only full agreement shows as 1."""
    if value is None:
        return "-"
    return f"{min(value, 0.9999) if value < 1 else 1:.4f}"


def length(value: float | None) -> str:
    return "-" if value is None else f"{value:.4g}"


def by_case(items: Iterable[ItemScores]) -> list[tuple[str, str, float, float | None]]:
    """For volumes: each case and class with its Dice and its distance, the worst first."""
    rows = [
        (item.name, name, item.dice[name], distance)
        for item in items
        for name, distance in item.hd95.items()
    ]
    return sorted(rows, key=lambda row: (row[2], -(row[3] or 0)))


def scores(comparison: Comparison) -> list[Score]:
    """Of the classes that occur."""
    matrix = comparison.confusion
    ignored = comparison.ignored_in_other
    return [
        Score(
            place,
            name,
            iou,
            comparison.dice[name] or 0,
            sum(matrix[place]) + ignored.get(name, 0),
            sum(row[place] for row in matrix),
            comparison.item_iou[name],
            comparison.item_dice[name],
            comparison.item_hd95.get(name),
        )
        for place, (name, iou) in enumerate(comparison.iou.items())
        if iou is not None
    ]


def confusions(comparison: Comparison, most: int | None) -> list[Confusion]:
    """The largest first."""
    names = [*comparison.iou, IGNORED]
    found = []
    for row in scores(comparison):
        cells = [*comparison.confusion[row.place], comparison.ignored_in_other.get(row.name, 0)]
        found += [
            Confusion(row.name, names[place], pixels, pixels / row.in_truth)
            for place, pixels in enumerate(cells)
            if pixels and place != row.place
        ]
    return sorted(found, key=lambda confusion: -confusion.pixels)[:most]


def unit(comparison: Comparison) -> str:
    return unit_of(bool(comparison.item_hd95))


def headline(comparison: Comparison, findings: Sequence[Finding] = ()) -> str:
    for finding in findings:
        if "min_iou" in finding.facts:
            least = finding.facts["min_iou"]
            return f"The mean IoU is {score(comparison.mean_iou)}, which fails --min-iou {least}"
    if not comparison.pixels:
        return f"No {unit(comparison)}s could be compared"
    if not comparison.pixels_differing:
        return f"No {unit(comparison)} differs in the {count(comparison.files, 'file')} compared"
    return f"The labels differ, with a mean IoU of {score(comparison.mean_iou)}"


def details(comparison: Comparison) -> list[str]:
    sentences = []
    if wrong := comparison.pixels_differing:
        sentences.append(
            f"They differ in {wrong:,} of {count(comparison.pixels, unit(comparison))} "
            f"({percent(wrong / comparison.pixels)}), in {comparison.files_differing:,} of "
            f"{count(comparison.files, 'file')}. The {unit(comparison)} accuracy is "
            f"{score(comparison.pixel_accuracy)}."
        )
        sentences.append(_about_the_weakest(comparison))
        if comparison.files > 1:
            sentences.append(
                f"File by file, the mean IoU is {score(comparison.item_mean_iou)}. There a file "
                "with small objects counts as much as one with large ones. It is the mean over "
                "the files, where the table's is the mean over the classes."
            )
    if comparison.item_hd95:
        sentences.append(_about_distances(comparison))
    if comparison.objects and comparison.objects.f1 is not None:
        sentences.append(_about_objects(comparison.objects))
    absent = sum(value is None for value in comparison.iou.values())
    if absent and comparison.pixels:
        sentences.append(f"The mean leaves out {count(absent, 'class')} that neither side has.")
    return sentences


def _about_the_weakest(comparison: Comparison) -> str:
    weakest = min(scores(comparison), key=lambda row: (row.iou, -row.in_truth))
    lead = (
        f"The weakest class is {shorten(weakest.name, 60)!r}, with an IoU of {score(weakest.iou)}."
    )
    every = confusions(comparison, None)
    missed = next((confusion for confusion in every if confusion.truth == weakest.name), None)
    extra = next((confusion for confusion in every if confusion.other == weakest.name), None)
    if missed and (extra is None or missed.pixels >= extra.pixels):
        return f"{lead} {percent(missed.share)} of it is taken for {shorten(missed.other, 60)!r}."
    if extra:
        where = f"{count(extra.pixels, unit(comparison))} of {shorten(extra.truth, 60)!r}"
        return f"{lead} It is predicted on {where}."
    return lead


def _about_distances(comparison: Comparison) -> str:
    sentence = (
        "HD95 is the distance in mm within which 95% of each surface lies from the other, as the "
        "mean over the cases. A stack without a spacing counts 1 mm for a voxel."
    )
    if missed := sum(row[3] is None for row in by_case(comparison.items)):
        times = count(missed, "time")
        sentence += f" The means leave out that a class is on only one side of a case, {times}."
    return sentence


def _about_objects(objects: ObjectScores) -> str:
    sentence = (
        f"The predictions find {objects.matched:,} of {count(objects.in_truth, 'object')} at an "
        f"IoU of 0.5, and add {objects.predicted - objects.matched:,} that match none. The "
        f"precision is {score(objects.precision)}, the recall {score(objects.recall)}, and F1 "
        f"{score(objects.f1)}."
    )
    return sentence if objects.ap is None else f"{sentence} The mask AP is {score(objects.ap)}."


def mean(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return sum(present) / len(present) if present else None


class Matrix(NamedTuple):
    """The confusion matrix of the classes that occur."""

    columns: list[tuple[int, str]]  # each class's place, or IGNORE, and its name
    rows: list[tuple[Score, list[int]]]
    left_out: int  # classes with a high IoU


def matrix(comparison: Comparison) -> Matrix:
    every = scores(comparison)
    shown = sorted(sorted(every, key=lambda row: row.iou)[:_MATRIX])
    columns = [(row.place, row.name) for row in shown]
    rows = [
        (row, [comparison.confusion[row.place][place] for place, _ in columns]) for row in shown
    ]
    if ignored := comparison.ignored_in_other:
        columns.append((IGNORE, IGNORED))
        for row, cells in rows:
            cells.append(ignored.get(row.name, 0))
    return Matrix(columns, rows, len(every) - len(shown))
