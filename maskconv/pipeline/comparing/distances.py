"""The 95% Hausdorff distance between the surfaces of two volumes, as MONAI defines it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskconv.frames.scans import ScanFrame
from maskconv.model import IGNORE
from maskconv.palette.rows import is_background
from maskconv.pipeline.comparing.matching import Matching
from maskconv.pixels.runs import Mask

Distances = dict[int, float | None]  # by class, in mm. None where only one side has the class.
_PERCENTILE = 95


def of_classes(truth: Mask, other: Mask, frame: ScanFrame, matching: Matching) -> Distances:
    """Without the background, and without the voxels that the truth ignores."""
    from scipy.spatial import KDTree

    of_truth, of_other = (_classes(places, matching) for places in (matching.truth, matching.other))
    is_ignored = np.array(matching.truth) == IGNORE
    pairs = zip(frame.stacked(truth), frame.stacked(other), strict=True)
    ours = _surfaces(of_truth.take(own) for own in frame.stacked(truth))
    theirs = _surfaces(
        np.where(is_ignored.take(own), IGNORE, of_other.take(far)) for own, far in pairs
    )
    spacing = frame.spacing[::-1] * frame.unit

    def directed(start: NDArray[Any], end: NDArray[Any]) -> float:
        tree = KDTree(end * spacing, balanced_tree=False, compact_nodes=False)
        return float(np.percentile(tree.query(start * spacing)[0], _PERCENTILE))

    distances: Distances = dict.fromkeys(sorted({*ours, *theirs}))
    for place in ours.keys() & theirs.keys():
        first, second = ours[place], theirs[place]
        distances[place] = max(directed(first, second), directed(second, first))
    return distances


def _classes(places: Sequence[int], matching: Matching) -> NDArray[np.int16]:
    """For each stored value. The background counts as IGNORE."""
    blank = {place for place, name in enumerate(matching.names) if is_background(name)}
    return np.array([IGNORE if place in blank else place for place in places], np.int16)


def _surfaces(slices: Iterator[NDArray[Any]]) -> dict[int, NDArray[Any]]:
    """For each class, its voxels that share a face with something else, or with the edge."""
    padded = (np.pad(own, 1, constant_values=IGNORE) for own in slices)
    middle = next(padded)
    below = outside = np.full_like(middle, IGNORE)
    points = []
    for number, above in enumerate(chain(padded, [outside])):
        own = middle[1:-1, 1:-1]
        is_edge = (own != below[1:-1, 1:-1]) | (own != above[1:-1, 1:-1])
        for neighbor in (middle[:-2, 1:-1], middle[2:, 1:-1], middle[1:-1, :-2], middle[1:-1, 2:]):
            is_edge |= own != neighbor
        ys, xs = np.divmod(np.flatnonzero(is_edge & (own != IGNORE)), own.shape[1])
        points.append(np.column_stack([own[ys, xs], np.full(len(ys), number), ys, xs]))
        below, middle = middle, above
    every = np.concatenate(points)
    return {place: every[every[:, 0] == place, 1:] for place in np.unique(every[:, 0]).tolist()}
