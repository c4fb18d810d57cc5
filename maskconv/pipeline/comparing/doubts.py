"""Where a whole predicted region has no label or another class, the label may be the wrong one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from maskconv.model import IGNORE
from maskconv.palette.rows import is_background
from maskconv.pipeline.comparing.matching import Matching
from maskconv.pixels.components import components
from maskconv.pixels.packed import Rows
from maskconv.pixels.runs import thinned

_SIDE = 256  # Only so many rows and columns are looked at.
_SMALLEST = 0.001  # of the image
_MOST_AGREEING = 0.1  # of the region. With more, the two only differ on where an object ends.


class Doubt(NamedTuple):
    share: float  # of the image
    truth: int  # the class that most of the region has there
    predicted: int
    box: tuple[int, int, int, int]


def largest(truth: Rows, other: Rows, matching: Matching) -> Doubt | None:
    step = -(-max(truth.shape) // _SIDE)
    ours = np.array(matching.truth, np.int16)[thinned(truth, step)]
    theirs = np.array(matching.other, np.int16)[thinned(other, step)]
    if np.array_equal(ours, theirs):
        return None
    numbers = components(theirs)
    areas = np.bincount(numbers.reshape(-1))
    agreeing = np.bincount(numbers.reshape(-1), ((ours == theirs) | (ours == IGNORE)).reshape(-1))
    are_doubtful = (agreeing <= _MOST_AGREEING * areas) & (areas >= _SMALLEST * numbers.size)
    for number in sorted(np.flatnonzero(are_doubtful), key=lambda number: -areas[number]):
        ys, xs = np.nonzero(numbers == number)
        predicted = int(theirs[ys[0], xs[0]])
        if predicted != IGNORE and not is_background(matching.names[predicted]):
            labeled = ours[ys, xs]
            usual = int(np.bincount(labeled[labeled != IGNORE]).argmax())
            left, top, right, bottom = (
                int(edge) * step for edge in (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1)
            )
            return Doubt(len(xs) / numbers.size, usual, predicted, (left, top, right, bottom))
    return None
