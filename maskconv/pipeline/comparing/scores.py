"""From counts of pixels to scores, and what they suggest about the classes' numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskconv.messages import some
from maskconv.model import IGNORE, ComparedFile, Comparison, Finding, ItemScores, ObjectScores, Rule
from maskconv.pipeline.comparing.distances import Distances
from maskconv.pipeline.comparing.doubts import Doubt
from maskconv.pipeline.comparing.matching import Matching
from maskconv.pipeline.comparing.pairs import Pair

CLASSES_EXCHANGED = Rule(
    "classes-exchanged",
    "warning",
    "Most pixels of one class in TRUTH are a second class in PREDICTIONS, and the other way round. "
    "The two sides probably list their classes in a different order.",
)
CLASSES_SHIFTED = Rule(
    "classes-shifted",
    "warning",
    "Nearly every class of TRUTH is the next class, or the one before, in PREDICTIONS. Usually "
    "only one side counts the background, or has used `reduce_zero_label`.",
)
CLASS_ON_ONE_SIDE = Rule(
    "class-on-one-side",
    "warning",
    "A class has pixels on one side of a comparison, and the other side does not list it. Its IoU "
    "is 0, which lowers the mean. Often it only has another name there.",
)

Pixels = Counter[tuple[int, int]]  # by class in TRUTH and class in PREDICTIONS, which may be IGNORE

_WORST = 20
_TABLE = "If so, give the predictions' own class table with --other-palette."


def by_class(stored: Mapping[tuple[int, int], int], matching: Matching) -> Pixels:
    pixels: Pixels = Counter()
    for (ours, theirs), number in stored.items():
        if (place := matching.truth[ours]) != IGNORE:
            pixels[place, matching.other[theirs]] += number
    return pixels


def _overlaps(pixels: Pixels) -> dict[int, tuple[int, int]]:
    """For each class that occurs: the pixels that agree, and the sum of both sides' pixels."""
    sums: Counter[int] = Counter()
    for (ours, theirs), number in pixels.items():
        sums[ours] += number
        sums[theirs] += number
    return {n: (pixels[n, n], sums[n]) for n in sorted(sums) if n != IGNORE}


def _ious(pixels: Pixels, names: Sequence[str]) -> dict[str, float]:
    return {names[n]: both / (added - both) for n, (both, added) in _overlaps(pixels).items()}


def _dices(pixels: Pixels, names: Sequence[str]) -> dict[str, float]:
    return {names[n]: 2 * both / added for n, (both, added) in _overlaps(pixels).items()}


def _mean(values: Collection[float]) -> float | None:
    return sum(values) / len(values) if values else None


def differing(pixels: Pixels) -> int:
    return sum(number for (ours, theirs), number in pixels.items() if ours != theirs)


class Scored(NamedTuple):
    """One pair that could be compared."""

    pair: Pair
    scores: ItemScores
    confused: NDArray[np.int64]  # a row for each two classes that differ: both, and the pixels
    doubt: Doubt | None


def of_pair(
    pair: Pair, pixels: Pixels, matching: Matching, doubt: Doubt | None, hd95: Distances | None
) -> Scored:
    ious = _ious(pixels, matching.names)
    dices = _dices(pixels, matching.names)
    distances = {matching.names[place]: length for place, length in (hd95 or {}).items()}
    own = ItemScores(
        pair.truth.key,
        pixels.total(),
        differing(pixels),
        _mean(ious.values()),
        ious,
        dices,
        distances,
    )
    cells = [(ours, theirs, n) for (ours, theirs), n in pixels.items() if ours != theirs]
    return Scored(pair, own, np.array(cells, np.int64), doubt)


def worst_first(scored: Sequence[Scored]) -> list[Scored]:
    return sorted(scored, key=lambda pair: pair.scores.badness, reverse=True)


def _as_file(pair: Scored) -> ComparedFile:
    wrong = pair.scores.pixels_differing
    paths = (pair.pair.truth.path, pair.pair.other.path)
    accuracy = 1 - pair.scores.share_differing
    return ComparedFile(pair.scores.name, *paths, wrong, accuracy, pair.scores.mean_iou or 0.0)


def _means(each: Iterable[Mapping[str, float]], names: Sequence[str]) -> dict[str, float | None]:
    values: dict[str, list[float]] = {name: [] for name in names}
    for scores in each:
        for name, value in scores.items():
            values[name].append(value)
    return {name: _mean(own) for name, own in values.items()}


def _mean_distances(items: Sequence[ItemScores], names: Sequence[str]) -> dict[str, float | None]:
    if not any(item.hd95 for item in items):
        return {}
    return _means(({n: d for n, d in item.hd95.items() if d is not None} for item in items), names)


def of_set(
    pixels: Pixels, matching: Matching, scored: Sequence[Scored], objects: ObjectScores | None
) -> Comparison:
    total = pixels.total()
    wrong = differing(pixels)
    places = range(max(matching.listed, max(_overlaps(pixels), default=-1) + 1))
    names = matching.names[: len(places)]
    absent: dict[str, float | None] = dict.fromkeys(names)
    items = [pair.scores for pair in scored]
    changed = [pair for pair in scored if pair.scores.pixels_differing]
    changed.sort(key=lambda pair: -pair.scores.share_differing)
    return Comparison(
        mean_iou=_mean(_ious(pixels, names).values()),
        pixel_accuracy=(total - wrong) / total if total else None,
        pixels=total,
        pixels_differing=wrong,
        files=len(items),
        files_differing=len(changed),
        iou=absent | _ious(pixels, names),
        dice=absent | _dices(pixels, names),
        confusion=[[pixels[ours, theirs] for theirs in places] for ours in places],
        ignored_in_other={names[n]: pixels[n, IGNORE] for n in places if pixels[n, IGNORE]},
        worst=[_as_file(pair) for pair in changed[:_WORST]],
        items=items,
        item_mean_iou=_mean([item.mean_iou for item in items if item.mean_iou is not None]),
        item_iou=_means((item.iou for item in items), names),
        item_dice=_means((item.dice for item in items), names),
        objects=objects,
        item_hd95=_mean_distances(items, names),
    )


def suspicions(pixels: Pixels, matching: Matching, path: str) -> Iterator[Finding]:
    sums: Counter[int] = Counter()
    for (ours, _), number in pixels.items():
        sums[ours] += number
    # What each class of TRUTH mostly is in PREDICTIONS.
    mostly = {ours: theirs for (ours, theirs), n in sorted(pixels.items()) if 2 * n > sums[ours]}
    names = matching.names
    for step, way in ((1, "higher"), (-1, "lower")):
        moved = [n for n, theirs in mostly.items() if theirs == n + step != IGNORE]
        # The background may stay, and the class at the end has no neighbor to become.
        end = max(sums, default=0) if step > 0 else 0
        free = {0, *([] if mostly.get(end) == end else [end])}
        if len(moved) >= max(2, 0.8 * len(sums.keys() - free.difference(moved))):
            shifts = some((f"{names[n]!r} is {names[n + step]!r}" for n in moved), 3)
            message = f"has its classes one {way} than TRUTH: {shifts}"
            hint = f"Check whether only one side counts the background as a class. {_TABLE}"
            yield CLASSES_SHIFTED.at(path, message, hint)
            return
    for ours, theirs in mostly.items():
        if ours < theirs and mostly.get(theirs) == ours:
            message = f"seems to have {names[ours]!r} and {names[theirs]!r} exchanged"
            hint = f"Check whether it lists its classes in another order. {_TABLE}"
            yield CLASSES_EXCHANGED.at(path, message, hint)


def one_sided(pixels: Pixels, matching: Matching, path: str) -> Iterator[Finding]:
    in_truth = set(range(matching.listed))
    in_other = set(matching.other)
    occurring = _overlaps(pixels) if matching.listed else {}
    parts = [
        f"only {side} lists {some(repr(matching.names[n]) for n in own)}"
        for side, far in (("TRUTH", in_other), ("PREDICTIONS", in_truth))
        if (own := [n for n in occurring if n not in far])
    ]
    if parts:
        hint = (
            "If a class has two names, give --palette a table where both names have the same "
            "`index`. If PREDICTIONS holds ids and not indices, add --other-from ids."
        )
        yield CLASS_ON_ONE_SIDE.at(path, ", and ".join(parts), hint)
