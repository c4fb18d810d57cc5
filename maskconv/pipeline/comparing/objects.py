"""Scores of single objects, matched and added up by the rules of pycocotools' COCOeval."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from maskconv.dataset.samples import Object, Sample
from maskconv.geometry.fills import spans_of
from maskconv.geometry.rle import to_rle
from maskconv.geometry.spans import NO_SPANS, resized_spans
from maskconv.model import IGNORE, ObjectScores, Size
from maskconv.palette.rows import is_background
from maskconv.pipeline.comparing.matching import Matching

_THRESHOLDS = np.linspace(0.5, 0.95, 10).tolist()
_RECALLS = np.linspace(0, 1, 101)
_MOST_FOR_AP = 100  # of one class in one image

# `hits` and `spared` have a bit for each threshold. A spared guess lies on a crowd.
_GUESS = np.dtype(
    [("place", "i2"), ("rank", "i4"), ("score", "f8"), ("hits", "u2"), ("spared", "u2")]
)


class Matched(NamedTuple):
    """The objects of one pair."""

    truths: Counter[int]  # by class, without crowds
    guesses: NDArray[Any]  # of `_GUESS`. A score is NaN where there is none.


def match(truth: Sample, other: Sample, matching: Matching, size: Size) -> Matched | None:
    if any(sample.held is not None or sample.by_class for sample in (truth, other)):
        return None
    ours = _by_class(truth, matching.truth, matching)
    theirs = _by_class(other, matching.other, matching)
    ignored = ours.pop(IGNORE, [])
    theirs.pop(IGNORE, None)
    rows = []
    for place, guesses in theirs.items():
        singles = [instance for instance in ours.get(place, ()) if not instance.is_crowd]
        crowds = [*(instance for instance in ours.get(place, ()) if instance.is_crowd), *ignored]
        ious = np.zeros((len(guesses), 0))
        if singles or crowds:
            are_crowds = [0] * len(singles) + [1] * len(crowds)
            wanted = _encoded([*singles, *crowds], truth.size, size)
            ious = coco_mask.iou(_encoded(guesses, other.size, size), wanted, are_crowds)
        scores = np.array([guess.score for guess in guesses], float)
        # Without scores, the best overlap chooses first.
        sureness = ious.max(axis=1, initial=0) if np.isnan(scores).any() else scores
        order = np.argsort(-sureness, kind="stable")
        for rank, bits in enumerate(_greedily(ious[order], len(singles))):
            rows.append((place, rank, scores[order[rank]], *bits))
    truths = Counter(
        place for place, own in ours.items() for instance in own if not instance.is_crowd
    )
    return Matched(truths, np.array(rows, _GUESS))


def _by_class(sample: Sample, places: list[int], matching: Matching) -> dict[int, list[Object]]:
    found: dict[int, list[Object]] = {}
    for instance in sample.objects:
        place = places[instance.index] if instance.index >= 0 else IGNORE
        if place == IGNORE or not is_background(matching.names[place]):
            found.setdefault(place, []).append(instance)
    return found


def _encoded(objects: Sequence[Object], own: Size, size: Size) -> list[dict[str, Any]]:
    drawn = (spans_of(instance.parts, own) if instance.parts else NO_SPANS for instance in objects)
    if own != size:
        drawn = (resized_spans(spans, own, size) for spans in drawn)
    return [to_rle(spans, size) for spans in drawn]


def _greedily(ious: NDArray[Any], singles: int) -> list[tuple[int, int]]:
    """Each guess in turn takes the free object that it overlaps most. Crowds come last."""
    taken: list[set[int]] = [set() for _ in _THRESHOLDS]
    result = []
    for row in ious:
        near = np.flatnonzero(row[:singles] >= _THRESHOLDS[0]).tolist()
        best_first = sorted(((float(row[column]), column) for column in near), reverse=True)
        on_crowd = row[singles:].max(initial=0)
        hits = spared = 0
        for bit, least in enumerate(_THRESHOLDS):
            free = [
                column for iou, column in best_first if iou >= least and column not in taken[bit]
            ]
            if free:
                taken[bit].add(free[0])
                hits |= 1 << bit
            elif on_crowd >= least:
                spared |= 1 << bit
        result.append((hits, spared))
    return result


def scores(pairs: Sequence[Matched], min_score: float) -> ObjectScores:
    """Of two guesses with one score, that of the earlier pair counts first."""
    truths: Counter[int] = Counter()
    for pair in pairs:
        truths.update(pair.truths)
    guesses = np.concatenate([pair.guesses for pair in pairs])
    counted = guesses[~(guesses["score"] < min_score) & (guesses["spared"] & 1 == 0)]
    matched = int(np.count_nonzero(counted["hits"] & 1))
    wanted = truths.total()
    made = len(counted)
    has_scores = len(guesses) > 0 and not np.isnan(guesses["score"]).any()
    return ObjectScores(
        precision=matched / made if made else None,
        recall=matched / wanted if wanted else None,
        f1=2 * matched / (made + wanted) if made + wanted else None,
        ap=_mean_precision(guesses, truths) if has_scores and wanted else None,
        in_truth=wanted,
        predicted=made,
        matched=matched,
    )


def _mean_precision(guesses: NDArray[Any], truths: Counter[int]) -> float:
    guesses = guesses[guesses["rank"] < _MOST_FOR_AP]
    guesses = guesses[np.argsort(-guesses["score"], kind="stable")]
    means = []
    for place, wanted in truths.items():
        own = guesses[guesses["place"] == place]
        for bit in range(len(_THRESHOLDS)):
            found = (own["hits"][own["spared"] >> bit & 1 == 0] >> bit & 1).cumsum()
            precisions = np.append(found / np.arange(1, len(found) + 1), 0)
            best_from_here = np.maximum.accumulate(precisions[::-1])[::-1]
            means.append(best_from_here[np.searchsorted(found / wanted, _RECALLS)].mean())
    return float(np.mean(means))
