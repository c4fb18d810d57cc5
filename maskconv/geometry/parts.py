"""Very many polygons, lines and points in a few arrays, so that one call handles them all."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskconv.geometry.spans import ranges
from maskconv.pixels.runs import Ints

Floats = NDArray[np.float64]

AREA, LINE, POINT = range(3)


class Parts(NamedTuple):
    """An area is an outline and then its holes. A line or a point is one ring. No ring is empty."""

    points: Floats  # (N, 2)
    starts: Ints  # each ring's first point, and then the number of points
    firsts: Ints  # each part's first ring, and then the number of rings
    kinds: Ints
    features: Ints  # for each part, the position of its feature in the file

    @property
    def total(self) -> int:
        return len(self.kinds)

    def taken(self, numbers: Ints) -> Parts:
        counts = self.firsts[numbers + 1] - self.firsts[numbers]
        rings = ranges(self.firsts[numbers], counts)
        sizes = self.starts[rings + 1] - self.starts[rings]
        points = self.points[ranges(self.starts[rings], sizes)]
        return Parts(
            points, offsets(sizes), offsets(counts), self.kinds[numbers], self.features[numbers]
        )

    def boxes(self) -> Floats:
        """For each part the least x and y, and then the greatest."""
        begins = self.starts[self.firsts[:-1]]
        sides = (side.reduceat(self.points, begins) for side in (np.minimum, np.maximum))
        return np.hstack(list(sides))

    def following(self) -> Floats:
        """For each point the next one around its ring."""
        following = np.concatenate([self.points[1:], self.points[:1]])
        following[self.starts[1:] - 1] = self.points[self.starts[:-1]]
        return following

    def sums(self, by_point: Floats) -> Floats:
        """For each part."""
        return np.add.reduceat(by_point, self.starts[self.firsts[:-1]])

    def signed_areas(self) -> Floats:
        """For each ring. It is positive for one that runs counterclockwise where y points up."""
        x, y = self.points.T
        next_x, next_y = self.following().T
        return np.add.reduceat((x - next_x) * (y + next_y), self.starts[:-1]) / 2


def offsets(sizes: Ints) -> Ints:
    """Where each of these begins, and then where the last ends."""
    result = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=result[1:])
    return result


def joined_parts(first: Parts, second: Parts) -> Parts:
    return Parts(
        np.concatenate([first.points, second.points]),
        np.concatenate([first.starts[:-1], second.starts + first.starts[-1]]),
        np.concatenate([first.firsts[:-1], second.firsts + first.firsts[-1]]),
        np.concatenate([first.kinds, second.kinds]),
        np.concatenate([first.features, second.features]),
    )


def meeting(boxes: Floats | Ints, box: Floats | Ints) -> NDArray[np.bool_]:
    """Which of the boxes touch this one."""
    meets: NDArray[np.bool_] = (boxes[:, 0] <= box[2]) & (boxes[:, 2] >= box[0])
    meets &= (boxes[:, 1] <= box[3]) & (boxes[:, 3] >= box[1])
    return meets
