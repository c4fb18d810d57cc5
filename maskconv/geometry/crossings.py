"""Outlines that cross themselves. The tools fill such an outline in different ways."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskconv.geometry.rle import Ring
from maskconv.geometry.spans import ranges

_MOST_PAIRS = 2_000_000  # of edges. A scribble has more, and is tested only in part.

Floats = NDArray[np.float64]


class Edges(NamedTuple):
    """Of several rings in a row. Points are complex numbers, which keeps the products short."""

    starts: NDArray[np.complex128]
    ends: NDArray[np.complex128]
    firsts: NDArray[np.int64]  # each ring's first edge
    rings: NDArray[np.int64]  # each edge's ring


def edges_of(rings: Sequence[Ring]) -> Edges:
    """Each ring has a point or more."""
    lengths = np.array([len(ring) // 2 for ring in rings])
    starts = np.fromiter(chain.from_iterable(rings), np.float64).view(np.complex128)
    firsts = lengths.cumsum() - lengths
    following = np.arange(1, len(starts) + 1)
    following[firsts + lengths - 1] = firsts
    return Edges(starts, starts[following], firsts, np.arange(len(rings)).repeat(lengths))


def extents(edges: Edges) -> Floats:
    """The longer side of each ring's box."""
    sides = [
        np.maximum.reduceat(own, edges.firsts) - np.minimum.reduceat(own, edges.firsts)
        for own in (edges.starts.real, edges.starts.imag)
    ]
    longer: Floats = np.maximum(sides[0], sides[1])
    return longer


def first_crossing(edges: Edges) -> complex | None:
    """Edges that only touch do not count, since a cut to a hole runs along itself."""
    # Only edges that overlap from left to right are paired. Each ring gets a stretch of its own.
    apart = edges.rings * (np.ptp(edges.starts.real) + 1)
    lefts = np.minimum(edges.starts.real, edges.ends.real) + apart
    rights = np.maximum(edges.starts.real, edges.ends.real) + apart
    order = lefts.argsort()
    nexts = np.arange(1, len(order) + 1)
    partners = np.maximum(0, lefts[order].searchsorted(rights[order]) - nexts)
    if partners.sum() > _MOST_PAIRS:
        partners = np.minimum(partners, max(1, _MOST_PAIRS // len(order)))
    edge = order.repeat(partners)
    other = order[ranges(nexts, partners)]
    a = edges.starts[edge]
    b = edges.ends[edge]
    c = edges.starts[other]
    d = edges.ends[other]
    along = (b - a).conj()
    across = (d - c).conj()
    of_a = (across * (a - c)).imag
    of_b = (across * (b - c)).imag
    crosses = (of_a * of_b < -1e-6) & ((along * (c - a)).imag * (along * (d - a)).imag < -1e-6)
    if not crosses.any():
        return None
    at = crosses.argmax()
    return complex(a[at] + (b[at] - a[at]) * of_a[at] / (of_a[at] - of_b[at]))
