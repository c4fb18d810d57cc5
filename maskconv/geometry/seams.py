"""Objects that were found tile by tile, as objects of the whole image.

An object stays in spans, so memory grows with the outlines and not with the image.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from maskconv.geometry.parts import meeting
from maskconv.geometry.spans import Patch, Spans, from_patch, to_patch, union
from maskconv.model import Size
from maskconv.pixels.runs import Ints

_Box = tuple[int, int, int, int]  # left, top, and the column and the row after the last
Member = tuple[int, int]  # the number of a tile, and that of an object in it

_NEAR = 2  # A model's outline often stops one pixel short of the edge that cuts its object.


class Tile:
    """Its objects are in its own pixels. Those that show only in its padding are left out."""

    def __init__(
        self, corner: tuple[int, int], size: Size, whole: Size, objects: Sequence[tuple[int, Spans]]
    ) -> None:
        left, top = corner
        self.size = size
        self.box: _Box = left, top, min(left + size[0], whole[0]), min(top + size[1], whole[1])
        self.kinds = [kind for kind, _ in objects]
        self.spans = [spans for _, spans in objects]
        patches = (self.patch(number, self.box) for number in range(len(objects)))
        self.boxes = np.array(list(map(_box_of, patches)), np.int64).reshape(-1, 4)
        has_neighbor = np.not_equal(self.box, (0, 0, *whole))
        is_at_edge = abs(self.boxes - self.box) < _NEAR
        self.cut = set((is_at_edge & has_neighbor).nonzero()[0].tolist())

    def patch(self, number: int, box: _Box) -> Patch:
        """What this part of the whole image shows of an object."""
        x, y, pixels = to_patch(self.spans[number], self.size)
        return _inside(Patch(x + self.box[0], y + self.box[1], pixels), box)

    def seen_in(self, box: _Box) -> dict[int, Patch]:
        numbers = np.flatnonzero(meeting(self.boxes, np.array(box))).tolist()
        patches = ((number, self.patch(number, box)) for number in numbers)
        return {number: patch for number, patch in patches if patch.pixels.any()}

    def may_be_one(self, one: int, other: int) -> bool:
        """Both must go on beyond its edge. If they touch, the model has parted them on purpose."""
        if not self.cut.issuperset((one, other)):
            return False
        x, y, pixels = self.patch(one, self.box)
        grown = sliding_window_view(np.pad(pixels, 2), (3, 3)).any(axis=(2, 3))
        around = {one: Patch(x - 1, y - 1, np.asarray(grown))}
        return not any(_meetings(around, {other: self.patch(other, self.box)}))


class Joined(NamedTuple):
    members: list[Member]
    spans: Spans
    is_guessed: bool  # Some of its tiles only touch, and so had no pixel to compare.


class _Link(NamedTuple):
    is_match: bool  # Otherwise one is a piece of the other.
    shared: int
    first: Member
    second: Member
    is_guessed: bool


def joined(tiles: Sequence[Tile], size: Size) -> Iterator[Joined]:
    """`tiles` go from the top down. The objects come in the order of their first members."""
    neighbors = _neighbors(tiles)
    pairs = ((one, other) for one, own in enumerate(neighbors) for other in own if other > one)
    links = [link for one, other in pairs for link in _links(tiles, one, other, neighbors[one])]
    groups = _groups(tiles, links)
    guessed = {
        link.first
        for link in links
        if link.is_guessed and groups[link.first] is groups[link.second]
    }
    for number, tile in enumerate(tiles):
        for member in ((number, position) for position in range(len(tile.spans))):
            members = groups.get(member, [member])
            if member == members[0] and (parts := _parts(tiles, neighbors, members, size)):
                yield Joined(members, union(parts, size), not guessed.isdisjoint(members))


def _neighbors(tiles: Sequence[Tile]) -> list[list[int]]:
    """For each, the others that it overlaps or touches."""
    boxes = np.array([tile.box for tile in tiles], np.int64).reshape(-1, 4)
    tops = boxes[:, 1].copy()
    bottoms = np.maximum.accumulate(boxes[:, 3])
    found = []
    for number, box in enumerate(boxes):
        start = bottoms.searchsorted(box[1])
        rows = boxes[start : tops.searchsorted(box[3], "right")]
        shared = np.minimum(rows[:, 2:], box[2:]) - np.maximum(rows[:, :2], box[:2])
        near = start + np.flatnonzero((shared.min(axis=1) >= 0) & (shared.max(axis=1) > 0))
        found.append(near[near != number].tolist())
    return found


def _links(
    tiles: Sequence[Tile], one: int, other: int, neighbors: Sequence[int]
) -> Iterator[_Link]:
    """Each object matches one at most. Others may be pieces of one, such as the arms of a U."""
    first, second = tiles[one], tiles[other]
    zone = _shared(first.box, second.box)
    only_touch = zone[0] == zone[2] or zone[1] == zone[3]
    if only_touch and any(_lies_across(tiles[number].box, zone) for number in neighbors):
        return  # That tile has seen what these two could only guess.
    ours, theirs = (_at_seam(t, zone) if only_touch else t.seen_in(zone) for t in (first, second))
    pairs = []
    for a, b, shared in _meetings(ours, theirs):
        if first.kinds[a] == second.kinds[b]:
            areas = np.count_nonzero(ours[a].pixels), np.count_nonzero(theirs[b].pixels)
            pairs.append((shared / (sum(areas) - shared), shared, (one, a), (other, b), areas))
    linked: set[Member] = set()
    for iou, shared, here, there, areas in sorted(pairs, reverse=True):
        is_match = iou >= 0.5 and linked.isdisjoint((here, there))
        is_piece = any(
            (at, number) not in linked and number in tiles[at].cut and 2 * shared > area
            for (at, number), area in zip((here, there), areas, strict=True)
        )
        if is_match or is_piece:
            linked.update((here, there))
            yield _Link(is_match, shared, here, there, only_touch)


def _lies_across(box: _Box, seam: _Box) -> bool:
    return box[0] < seam[2] and seam[0] < box[2] and box[1] < seam[3] and seam[1] < box[3]


def _at_seam(tile: Tile, seam: _Box) -> dict[int, Patch]:
    """Where along that line each object is the nearest to it, as one row of pixels."""
    axis = int(seam[1] == seam[3])  # across the seam
    start, end = seam[1 - axis], seam[3 - axis]
    is_before = tile.box[axis] < seam[axis]
    is_free = np.ones(end - start, bool)
    rows: dict[int, NDArray[np.bool_]] = {}
    for step in range(_NEAR):
        at = seam[axis] - 1 - step if is_before else seam[axis] + step
        line = (start, at, end, at + 1) if axis else (at, start, at + 1, end)
        was_free = is_free.copy()
        for number, patch in tile.seen_in(line).items():
            places = patch[1 - axis] - start + np.flatnonzero(patch.pixels)
            rows.setdefault(number, np.zeros_like(is_free))[places] |= was_free[places]
            is_free[places] = False
    ends = ((number, np.flatnonzero(row)) for number, row in rows.items())
    return {n: Patch(own[0], 0, rows[n][None, own[0] : own[-1] + 1]) for n, own in ends if len(own)}


def _meetings(ours: dict[int, Patch], theirs: dict[int, Patch]) -> Iterator[tuple[int, int, int]]:
    """Each pair that shares pixels, and how many."""
    numbers = np.array(list(theirs), np.int64)
    boxes = np.array(list(map(_box_of, theirs.values())), np.int64).reshape(-1, 4)
    for number, patch in ours.items():
        box = _box_of(patch)
        for other in numbers[meeting(boxes, np.array(box))].tolist():
            part = _inside(theirs[other], box)
            if shared := np.count_nonzero(part.pixels & _inside(patch, _box_of(part)).pixels):
                yield number, other, int(shared)


def _groups(tiles: Sequence[Tile], links: Sequence[_Link]) -> dict[Member, list[Member]]:
    """The surest links first."""
    groups = {member: [member] for link in links for member in (link.first, link.second)}
    for link in sorted(links, reverse=True):
        large, small = sorted((groups[link.first], groups[link.second]), key=len, reverse=True)
        if large is small:
            continue
        pairs = ((tiles[here], a, b) for here, a in small for there, b in large if here == there)
        if all(tile.may_be_one(a, b) for tile, a, b in pairs):
            large[:] = sorted([*large, *small])
            groups.update(dict.fromkeys(small, large))
    return groups


def _parts(
    tiles: Sequence[Tile], neighbors: Sequence[Sequence[int]], members: Sequence[Member], size: Size
) -> list[Spans]:
    """Each pixel comes from the nearest of the tiles that found the object.

    There are none if most of it is nearer to tiles that did not find it, since those saw it better.
    """
    finders = {number for number, _ in members}
    parts = []
    pixels = doubted = 0
    for number, position in members:
        patch = tiles[number].patch(position, tiles[number].box)
        kept = patch.pixels.copy()
        is_doubted = np.zeros_like(kept)
        for other in neighbors[number]:
            left, top, right, bottom = zone = _shared(_box_of(patch), tiles[other].box)
            if left >= right or top >= bottom:
                continue
            lead = _distances(tiles[number].box, zone) - _distances(tiles[other].box, zone)
            is_nearer = lead >= 0 if other < number else lead > 0
            place = np.s_[top - patch.y : bottom - patch.y, left - patch.x : right - patch.x]
            if other in finders:
                kept[place] &= ~is_nearer
            else:
                is_doubted[place] |= is_nearer
        if kept.any():
            pixels += int(np.count_nonzero(kept))
            doubted += int(np.count_nonzero(kept & is_doubted))
            parts.append(from_patch(patch._replace(pixels=kept), size[1]))
    return parts if 2 * doubted <= pixels else []


def _distances(tile: _Box, zone: _Box) -> Ints:
    """From each pixel to the tile's center: squared, and in half pixels."""
    across, down = (
        (2 * np.arange(zone[axis], zone[axis + 2], dtype=np.int64) + 1 - sum(tile[axis::2])) ** 2
        for axis in (0, 1)
    )
    distances: Ints = down[:, None] + across
    return distances


def _shared(one: _Box, other: _Box) -> _Box:
    left, top = map(max, one[:2], other[:2])
    right, bottom = map(min, one[2:], other[2:])
    return left, top, right, bottom


def _box_of(patch: Patch) -> _Box:
    return patch.x, patch.y, patch.x + patch.pixels.shape[1], patch.y + len(patch.pixels)


def _inside(patch: Patch, box: _Box) -> Patch:
    left, top, right, bottom = _shared(_box_of(patch), box)
    pixels = patch.pixels[top - patch.y :, left - patch.x :]
    return Patch(left, top, pixels[: max(0, bottom - top), : max(0, right - left)].copy())
