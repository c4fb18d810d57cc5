"""Whether photos in a row are frames of a video."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from maskconv.pixels.look_alikes import Floats

_FEWEST = 8  # In a shorter row, chance alone makes neighbors alike.
_FARTHEST = 0.5  # 1 minus the correlation of two frames' sketches
_SMALL = 0.4  # of the usual distance in the row


def filmed_steps(sketches: Floats) -> NDArray[np.bool_]:
    """For each photo but the last, whether the next one follows it in a video.

    In a video, most neighbors are far more alike than frames that lie well apart. That is not so
    for photos that are merely numbered, however much they all resemble each other.
    """
    steps = _distances(sketches[:-1], sketches[1:])
    if len(sketches) < _FEWEST:
        return np.zeros(len(steps), bool)
    usual = np.median(_distances(sketches, np.roll(sketches, len(sketches) // 2, axis=0)))
    is_small: NDArray[np.bool_] = steps < min(_FARTHEST, _SMALL * float(usual))
    return is_small if is_small.mean() > 0.5 else np.zeros_like(is_small)


def _distances(first: Floats, second: Floats) -> Floats:
    distances: Floats = 1 - np.einsum("nk,nk->n", first, second)
    return distances
