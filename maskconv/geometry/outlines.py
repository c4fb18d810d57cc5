"""Outlines as rings: joined with their holes, simplified, or cut at the image's edge."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskconv.geometry.regions import corner_outline, opencv, regions
from maskconv.geometry.spans import Patch
from maskconv.model import Point

Vertices = NDArray[Any]  # (N, 2), as x and y
_Pixel = tuple[int, int]

Outline = list[Point]

_MOST_LANDINGS = 64  # the vertices of a part from which a cut to another may start
_MOST_RINGS = 64  # Each is compared with every other, so more are joined in two halves.
_MOST_EDGES = 3000  # Each is compared with every other.


def bridged_outline(patch: Patch) -> tuple[Vertices, int]:
    """A ring through the centers of a connected region's border pixels, and its number of holes.

    It reaches each hole along a row of the region's own pixels, and comes back the same way. So a
    fill that includes the outline draws exactly the region.
    """
    cv2 = opencv()
    padded = np.ascontiguousarray(np.pad(patch.pixels, 1), np.uint8)
    contours, _ = cv2.findContours(padded, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    # The outer border is the last one found, and the one that reaches farthest to the left.
    outer, *holes = sorted((c[:, 0] for c in reversed(contours)), key=lambda c: c[:, 0].min())
    ring = np.array(list(_walk(outer, holes, padded))) if holes else outer
    return _corners(ring) + np.array([patch.x - 1, patch.y - 1]), len(holes)


def _walk(outer: Vertices, holes: list[Vertices], pixels: NDArray[np.uint8]) -> Iterator[_Pixel]:
    bridges: dict[_Pixel, list[list[_Pixel]]] = {}
    for hole in holes:
        border = [(x, y) for x, y in np.roll(hole, -hole[:, 0].argmin(), axis=0).tolist()]
        x, y = border[0]
        # Going left, the region ends at the outer border, or at that of a hole farther left.
        landing = int(np.flatnonzero(pixels[y, :x] == 0)[-1]) + 1, y
        bridges.setdefault(landing, []).append([*border, border[0], landing])
    pending = [(x, y) for x, y in reversed(outer.tolist())]
    while pending:
        yield (pixel := pending.pop())
        for detour in bridges.pop(pixel, ()):
            pending += reversed(detour)


def _corners(ring: Vertices) -> Vertices:
    """Without repeated points, and those in the middle of a straight piece."""
    moves = (ring != np.roll(ring, 1, axis=0)).any(axis=1)
    ring = ring[moves] if moves.any() else ring[:1]
    steps = np.sign(ring - np.roll(ring, 1, axis=0))
    turns = (steps != np.roll(steps, -1, axis=0)).any(axis=1)
    return ring[turns] if turns.any() else ring


def corner_borders(patch: Patch) -> list[Vertices]:
    """The borders of a connected region and its holes, along the sides of their pixels.

    A pixel of the region lies inside an odd number of them, which is how pycocotools fills a ring.
    """
    borders = []
    pending = [patch]
    while pending:
        region = pending.pop()
        borders.append(np.reshape(corner_outline(region), (-1, 2)))
        if holes := holes_of(region):
            enclosed = with_holes_filled(region, holes).pixels & ~region.pixels
            for _, (x, y, pixels) in regions(enclosed.astype(np.uint8), [1]):
                pending.append(Patch(region.x + x, region.y + y, pixels))
    return borders


def joined_rings(rings: Sequence[Vertices]) -> Vertices:
    """One ring for an object with parts or holes. A cut without width leads to each, and back."""
    if len(rings) > _MOST_RINGS:
        places = np.array([ring[0] for ring in rings])
        order = places[:, np.ptp(places, axis=0).argmax()].argsort(kind="stable")
        halves = np.array_split(order, 2)
        rings = [joined_rings([rings[number] for number in half]) for half in halves]
    return _joined_to_nearest(rings)


def _joined_to_nearest(rings: Sequence[Vertices]) -> Vertices:
    """The cuts are kept short, since OpenCV draws each as a thin line."""
    rings = sorted(rings, key=len, reverse=True)
    points = np.concatenate(rings)
    ends = np.cumsum([len(ring) for ring in rings]).tolist()
    starts = [0, *ends[:-1]]
    owners = np.repeat(np.arange(len(rings)), [len(ring) for ring in rings])
    spots = points @ np.array([1, 1j])
    is_waiting = np.ones(len(points), bool)
    gaps = np.full(len(points), np.inf)  # from each point to the parts that are joined so far
    landings = np.zeros(len(points), np.intp)
    detours: dict[int, list[int]] = {}
    part = 0
    for _ in rings[1:]:
        is_waiting[starts[part] : ends[part]] = False
        waiting = np.flatnonzero(is_waiting)
        step = -(-len(rings[part]) // _MOST_LANDINGS)
        offered = np.arange(starts[part], ends[part], step)
        distances = abs(spots[waiting, None] - spots[offered])
        is_nearer = distances.min(axis=1) < gaps[waiting]
        gaps[waiting[is_nearer]] = distances.min(axis=1)[is_nearer]
        landings[waiting[is_nearer]] = offered[distances.argmin(axis=1)[is_nearer]]
        entry = int(waiting[gaps[waiting].argmin()])
        landing = int(landings[entry])
        part = int(owners[entry])
        around = [*range(entry, ends[part]), *range(starts[part], entry)]
        detours.setdefault(landing, []).extend([*around, entry, landing])
    order = []
    pending = list(reversed(range(ends[0])))
    while pending:
        order.append(pending.pop())
        pending += reversed(detours.pop(order[-1], []))
    joined: Vertices = points[order]
    return joined


def holes_of(patch: Patch) -> list[Patch]:
    """What a region encloses. A hole does not continue across a corner, as a region does."""
    outside = np.ascontiguousarray(np.pad(~patch.pixels, 1, constant_values=True), np.uint8)
    cv2 = opencv()  # The default algorithm crashes in version 4.5.5, which PaddleSeg pins.
    found = cv2.connectedComponentsWithStatsWithAlgorithm(outside, 4, cv2.CV_32S, cv2.CCL_WU)
    _, labels, stats, _ = found
    holes = [
        Patch(patch.x + x - 1, patch.y + y - 1, labels[y : y + height, x : x + width] == number)
        for number, (x, y, width, height, _) in enumerate(stats.tolist())
        if number not in (0, labels[0, 0])
    ]
    return sorted(holes, key=lambda hole: (hole.y, hole.x + int(hole.pixels[0].argmax())))


def with_holes_filled(patch: Patch, holes: list[Patch]) -> Patch:
    pixels = patch.pixels.copy()
    for x, y, hole in holes:
        pixels[y - patch.y :, x - patch.x :][: hole.shape[0], : hole.shape[1]] |= hole
    return patch._replace(pixels=pixels)


def simplified(ring: Vertices, tolerance: float) -> Vertices:
    """Some of its vertices, three or more, so that no other is farther than this from the ring."""
    while len(ring) > 3 and tolerance > 0.1:
        if len(kept := _douglas_peucker(ring, tolerance)) >= 3:
            return kept
        tolerance /= 2  # A small region would collapse to a line.
    return ring


def _douglas_peucker(ring: Vertices, tolerance: float) -> Vertices:
    # Not OpenCV's, which measures to the endless line in some versions, and so loses thin spikes.
    points = np.append(ring, ring[:1], axis=0) @ np.array([1, 1j])
    keep = np.zeros(len(points), bool)
    keep[[0, -1]] = True
    while True:  # Each round splits every edge at once, at its farthest vertex.
        kept = keep.nonzero()[0]
        edge = np.minimum(keep.cumsum() - 1, len(kept) - 2)
        start = points[kept[edge]]
        along = np.diff(points[kept])[edge]
        share = ((points - start) * along.conj()).real / np.maximum(abs(along) ** 2, 1e-12)
        distances = abs(points - start - share.clip(0, 1) * along)
        farthest = np.maximum.reduceat(distances, kept[:-1])[edge]
        chosen = ((distances == farthest) & (distances > tolerance)).nonzero()[0]
        if not len(chosen):
            return ring.compress(keep[:-1], axis=0)
        keep[chosen[np.unique(edge[chosen], return_index=True)[1]]] = True


def with_area(ring: Vertices) -> Vertices:
    """A pixel or a line of pixels as a polygon, which every tool wants to have three corners."""
    if len(ring) >= 3:
        return ring
    # A quarter of a pixel changes no pixel, whether a fill cuts or rounds.
    corners: Vertices = np.append(ring, ring[-1] + np.array([[0.25, 0], [0.25, 0.25]]), axis=0)
    return corners


def cut_to_box(
    outer: Outline, holes: Sequence[Outline], far: Point
) -> tuple[list[Outline], list[Outline]]:
    """The pieces between (0, 0) and `far`, and the holes that stay whole."""
    pieces = [outer]
    whole = list(holes)
    for axis, limit, sign in ((0, 0, 1), (1, 0, 1), (0, far[0], -1), (1, far[1], -1)):
        chains: list[Outline] = []
        for rings in (pieces, whole):
            depths = [[sign * (point[axis] - limit) for point in ring] for ring in rings]
            pairs = list(zip(rings, depths, strict=True))
            rings[:] = [ring for ring, sides in pairs if not _is_cut(sides)]
            chains += (c for ring, sides in pairs if _is_cut(sides) for c in _chains(ring, sides))
        pieces += _linked(chains, axis, limit)
    return pieces, whole


def _is_cut(depths: list[float]) -> bool:
    """A hole that runs along the edge is opened by it, as one that crosses the edge is."""
    return min(depths) < 0 or (0, 0) in pairwise([*depths, depths[0]])


def _chains(ring: Outline, depths: Sequence[float]) -> list[Outline]:
    """Each stretch that lies inside, with the point before it and the point after it."""
    start = min(range(len(ring)), key=depths.__getitem__)
    chains: list[Outline] = []
    for before, here in pairwise([*range(start, len(ring)), *range(start + 1)]):
        if depths[before] <= 0 < depths[here]:
            chains.append([ring[before]])
        if depths[before] > 0 or depths[here] > 0:
            chains[-1].append(ring[here])
    return chains


def _linked(chains: Sequence[Outline], axis: int, limit: float) -> list[Outline]:
    """Along the edge, the shape lies between the first two crossings, the next two, and so on."""
    crossings = {}
    for number, chain in enumerate(chains):
        for end, (outside, inside) in enumerate((chain[:2], chain[:-3:-1])):
            step = inside[1 - axis] - outside[1 - axis]
            depth = inside[axis] - outside[axis]
            along = outside[1 - axis] + step * (limit - outside[axis]) / depth
            # Two that meet at one point have the order that they have just inside the edge.
            crossings[number, end] = along, step / abs(depth)
    ordered = sorted(crossings, key=crossings.__getitem__)
    partner = {end: ordered[position ^ 1] for position, end in enumerate(ordered)}
    rings = []
    waiting = set(range(len(chains)))
    while waiting:
        ring: Outline = []
        number = min(waiting)
        end = 0
        while number in waiting:
            waiting.remove(number)
            ends = (crossings[number, side][0] for side in (0, 1))
            first, last = ((along, limit) if axis else (limit, along) for along in ends)
            ring += [first, *chains[number][1:-1], last][:: -1 if end else 1]
            number, end = partner[number, 1 - end]
        rings.append(ring)
    return rings


def may_cross(rings: Sequence[Outline]) -> bool:
    """Whether two edges cross, or there are too many to tell."""
    starts = np.concatenate(rings).astype(float)
    if len(starts) > _MOST_EDGES:
        return True
    ends = np.concatenate([np.roll(ring, -1, axis=0) for ring in rings])
    across, down = (ends - starts).T[:, :, None]
    before, after = (
        np.sign(across * (y - starts[:, 1:]) - down * (x - starts[:, :1]))
        for x, y in (starts.T, ends.T)
    )
    parts = before * after < 0
    return bool((parts & parts.T).any())
