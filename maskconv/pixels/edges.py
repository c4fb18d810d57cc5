"""Telling areas from edges: what separates a class from the residue of resizing or JPEG."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskconv.model import Counts
from maskconv.pixels.runs import Mask, Runs, total_by_value


def interior(image: NDArray[Any], radius: int) -> NDArray[np.bool_]:
    """The pixels whose whole square neighborhood has their value. The border repeats outward."""
    same = np.ones(image.shape, bool)
    for step in range(1, radius + 1):
        equal = image[:, step:] == image[:, :-step]
        same[:, step:] &= equal
        same[:, :-step] &= equal
    inside = same.copy()
    for step in range(1, radius + 1):
        equal = (image[step:] == image[:-step]) & same[step:] & same[:-step]
        inside[step:] &= equal
        inside[:-step] &= equal
    return inside


def solid_areas(image: NDArray[Any], among: NDArray[np.bool_] | None = None) -> Counts:
    """The values that fill about 10x10 pixels or more. Blur and JPEG leave no flat patch so big."""
    inside = interior(image, 2)
    totals = total_by_value(image[inside if among is None else inside & among], None)
    return {value: pixels for value, pixels in totals.items() if pixels >= 36}


def blended_values(mask: Mask, runs: Runs) -> tuple[int, ...]:
    """The values that form no area, if they mostly lie between a lower and a higher neighbor.

    A thin class, such as a crack, forms no area either, but has the same class on both sides.
    """
    values = runs.values
    all_runs = np.bincount(values, minlength=256)
    # In most masks, a few of the runs are enough to show that each value forms an area.
    for some in (Runs(*(column[::7] for column in runs)), runs):
        above, below = _above_and_below(mask, some)
        solid = (some.lengths >= 3) & (above == some.values) & (below == some.values)
        thin = (all_runs > 0) & (np.bincount(some.values[solid], minlength=256) * 20 <= all_runs)
        if all_runs[thin].sum() < 16:
            return ()

    def between(low: Mask, high: Mask) -> NDArray[np.bool_]:
        return (np.minimum(low, high) < values) & (values < np.maximum(low, high))

    beside = between(np.roll(values, 1), np.roll(values, -1)) & (runs.lengths <= 3)
    blends = np.count_nonzero((beside | between(above, below)) & thin[values])
    return tuple(thin.nonzero()[0].tolist()) if blends * 2 >= all_runs[thin].sum() else ()


def _above_and_below(mask: Mask, runs: Runs) -> tuple[Mask, Mask]:
    """The values over and under the middle of each run."""
    width = mask.shape[1]
    flat = mask.reshape(-1)
    middles = runs.starts + (runs.lengths >> 1)
    return flat.take(middles - width, mode="clip"), flat.take(middles + width, mode="clip")
