"""Regions as valid polygons along the sides of their pixels. It takes runs, and never a mask."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from maskconv.geometry.parts import AREA, Parts, offsets
from maskconv.geometry.spans import ranges
from maskconv.pixels.components import joined_groups
from maskconv.pixels.runs import Ints, run_lengths, run_starts


class Strips(NamedTuple):
    """Runs of pixels that each lie in one line, which is a row or a column.

    They are sorted by their owner, line and start. Two of one owner in one line do not touch.
    """

    owners: Ints
    lines: Ints
    starts: Ints
    ends: Ints


def borders(strips: Strips) -> Parts:
    """A polygon for each region whose pixels touch by their sides. Its feature is its owner.

    A point is a place along a line, and then the line. No ring touches itself.
    """
    if not len(strips.owners):
        none = np.zeros(0, np.int64)
        return Parts(np.zeros((0, 2)), offsets(none), offsets(none), none, none)
    regions = _regions(strips)
    owners, lines, places, across = _corners(strips, regions)
    # Along a line, each corner is joined to its neighbor in the order. Across, to `across`.
    order, sizes = _rings(across[np.arange(len(across)) ^ 1])
    starts = offsets(sizes)
    of_rings = owners[order[starts[:-1]]]
    firsts = run_starts(of_rings)
    return Parts(
        np.column_stack([places[order], lines[order]]).astype(np.float64),
        starts,
        offsets(run_lengths(firsts, len(sizes))),
        np.full(len(firsts), AREA),
        strips.owners[of_rings[firsts]],
    )


def _regions(strips: Strips) -> Ints:
    """For each strip, the first one of its region."""
    length = int(strips.ends.max()) + 1
    # Lines are numbered anew, so that only neighbors of one owner get numbers that follow.
    steps = np.diff(strips.lines, prepend=0).clip(0, 2)
    steps[run_starts(strips.owners)] = 2
    base = steps.cumsum() * length
    first = (base + strips.ends).searchsorted(base + length + strips.starts, "right")
    counts = (base + strips.starts).searchsorted(base + length + strips.ends) - first
    return joined_groups(len(base), np.arange(len(base)).repeat(counts), ranges(first, counts))


def _corners(strips: Strips, regions: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """Each one's region, line and place, sorted by those, and the corner across the lines from it.

    A strip's start and its end each have a point on both of its sides. Two points that meet are
    no corner if both are of starts, or both of ends. Otherwise two pixels touch there diagonally.
    """
    order = regions.argsort(kind="stable")
    regions = regions[order]
    lines = strips.lines[order]
    length = int(strips.ends.max()) + 1
    # A region has a strip in each of its lines, so its sides can be numbered one after another.
    steps = np.diff(lines, prepend=0)
    steps[run_starts(regions)] = 2
    sides = steps.cumsum()
    # The lowest bit puts a start before an end at one place, which keeps such pixels together.
    near = np.column_stack([strips.starts[order] * 2, strips.ends[order] * 2 + 1])
    near = (near + sides[:, None] * (2 * length)).reshape(-1)
    keys = np.setxor1d(near, near + 2 * length, assume_unique=True)
    on_sides, codes = np.divmod(keys, 2 * length)
    nearest = sides.searchsorted(on_sides, "right") - 1
    by_place = codes.argsort(kind="stable")
    across = np.empty_like(by_place)
    across[by_place] = by_place.reshape(-1, 2)[:, ::-1].reshape(-1)
    return regions[nearest], lines[nearest] + on_sides - sides[nearest], codes >> 1, across


def _rings(following: Ints) -> tuple[Ints, Ints]:
    """The corners ring by ring, and each ring's size. A region's outline comes before its holes.

    `following` leads to the corner after the next, so each step stands for two corners.
    """
    after = following.data
    is_seen = bytearray(len(following) // 2)
    order = np.empty(len(is_seen), np.int64)
    walked = order.data
    ends = []
    done = 0
    pair = is_seen.find(0)
    while pair >= 0:
        corner = 2 * pair
        while not is_seen[corner >> 1]:
            is_seen[corner >> 1] = True
            walked[done] = corner
            done += 1
            corner = after[corner]
        ends.append(done)
        pair = is_seen.find(0, pair)
    return np.column_stack([order, order ^ 1]).reshape(-1), 2 * np.diff(ends, prepend=0)
