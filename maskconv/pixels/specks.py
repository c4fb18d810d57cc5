"""Finding a few pixels that lie alone, as a stray click of a brush leaves them."""

from __future__ import annotations

import numpy as np

from maskconv.pixels.runs import AnyMask, RowRuns, Runs, as_array, find_runs

SIDE = 2  # A speck fits in a square of so many pixels.
_SIDES = range(-1, SIDE + 1)
_MOST_PIXELS = 1 << 24  # The runs of a larger mask may not fit in memory.
_MOST_TRIED = 20_000


def first_speck(mask: AnyMask, but: tuple[int | None, ...]) -> tuple[int, int] | None:
    """Its x and y. No pixel around its square has its value, which is none of `but`."""
    height, width = mask.shape
    if height * width > _MOST_PIXELS:
        return None
    if isinstance(mask, RowRuns):
        runs = Runs(mask.values, mask.starts, mask.lengths)
    else:
        runs = find_runs(as_array(mask))
    short = np.flatnonzero(runs.lengths <= SIDE)
    for value in but:
        short = short[runs.values[short] != value]
    short = short[runs.lengths[short] > 0][:_MOST_TRIED]
    ys, xs = np.divmod(runs.starts[short], width)
    values = runs.values[short]
    # The row above comes first, since it rules out nearly every edge of a larger region.
    around = [(x, y) for y in _SIDES for x in _SIDES if not (0 <= x < SIDE and 0 <= y < SIDE)]
    for right, down in around:
        if not len(values):
            return None
        x, y = xs + right, ys + down
        there = runs.values[runs.starts.searchsorted(y * width + x, "right") - 1]
        is_alone = (there != values) | (x < 0) | (x >= width) | (y < 0) | (y >= height)
        xs = xs[is_alone]
        ys = ys[is_alone]
        values = values[is_alone]
    return (int(xs[0]), int(ys[0])) if len(values) else None
