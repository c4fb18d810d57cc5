"""Finding the thumbnails that show the same thing, without comparing all pairs.

A sketch of 64 numbers holds a thumbnail's large shapes. The sketches are halved again and again
into bins of similar ones, several times over. Each gets its nearest few from its bins, and only
those pairs are compared in detail.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from maskconv.pixels.likeness import POSES, SIDE, Floats, Thumbnails, likeness, posed

Numbers = NDArray[np.intp]
Pairs = NDArray[np.intp]  # (N, 2) numbers of thumbnails

_NEAREST = 3  # how many others each thumbnail is compared with
_WAVES = 8  # along each side of a sketch
_BIN = 400
_SORTINGS = 8
_SIMILAR = 0.6  # the least correlation of two sketches that is worth a closer look
_SAME = 0.75  # the least likeness of twins
_BATCH = 32  # pairs, whose arrays then stay in the processor's cache

_ORDERS = np.arange(_WAVES)
_CENTERS = (np.arange(SIDE) + 0.5) / SIDE
_COSINES = np.cos(np.pi * _ORDERS[:, None] * _CENTERS)
# The edges count less, since a crop or a slight turn changes them most.
_WINDOW = np.sin(np.pi * _CENTERS)
_BASIS = _COSINES * _WINDOW
_BASIS = (_BASIS - np.outer(_BASIS.sum(axis=1), _WINDOW) / _WINDOW.sum()).astype(np.float32)
_BASIS[0] = _WINDOW / np.sqrt(2)
# Long waves are the strongest in any photo, and would drown the others.
_WEIGHTS = np.hypot(_ORDERS[:, None], _ORDERS).astype(np.float32)
_MIRRORED = ((-1) ** _ORDERS).astype(np.float32)


def sketches_of(thumbnails: Thumbnails) -> Floats:
    """(N, 64), of length 1, or all 0 for a flat thumbnail."""
    sketches = np.empty((len(thumbnails), _WAVES * _WAVES), np.float32)
    for start in range(0, len(thumbnails), _BIN):
        waves = _BASIS @ thumbnails[start : start + _BIN].astype(np.float32) @ _BASIS.T
        sketches[start : start + _BIN] = (waves * _WEIGHTS).reshape(len(waves), -1)
    sketches /= np.maximum(np.linalg.norm(sketches, axis=1, keepdims=True), 1)
    return sketches


def similar_pairs(sketches: Floats, among: Numbers) -> Pairs:
    """Each of `among` with its nearest few, in any pose. The smaller number comes first."""
    among = among[sketches[among].any(axis=1)]
    own = sketches[among]
    telling = _what_differs(own)
    scores = np.zeros((len(own), _NEAREST), np.float32)
    nearest = np.full((len(own), _NEAREST), -1, np.intp)
    for members in _bins(own):
        table = _correlations(telling[members])
        _keep_nearest(table, members, scores, nearest)
    rows, columns = np.nonzero(nearest >= 0)
    pairs = np.column_stack([among[rows], among[nearest[rows, columns]]])
    return np.unique(np.sort(pairs, axis=1), axis=0)


def same_pairs(thumbnails: Thumbnails, sketches: Floats, pairs: Pairs) -> Pairs:
    """Those of the pairs that show the same thing."""
    is_same = np.zeros(len(pairs), bool)
    for start in range(0, len(pairs), _BATCH):
        first, second = pairs[start : start + _BATCH].T
        by_pose = np.einsum("nk,pnk->np", sketches[first], _in_every_pose(sketches[second]))
        close = np.flatnonzero(by_pose.max(axis=1) >= _SIMILAR)
        if len(close):
            turned = posed(thumbnails[second[close]], by_pose[close].argmax(axis=1))
            is_same[start + close] = likeness(thumbnails[first[close]], turned) >= _SAME
    return pairs[is_same]


def _what_differs(sketches: Floats) -> Floats:
    """Whitened, so that what the whole set shares, such as the shape of a chest, counts little."""
    # A few photos cannot tell what is usual, so this counts like ten unrelated ones.
    spread = np.eye(_WAVES * _WAVES) * 10 * POSES / _WAVES**2
    for start in range(0, len(sketches), _BIN):
        rows = _in_every_pose(sketches[start : start + _BIN]).reshape(-1, len(spread))
        spread += rows.T @ rows
    amounts, directions = np.linalg.eigh(spread)
    scales = (amounts + 0.02 * amounts.mean()) ** -0.5
    whitened: Floats = sketches @ ((directions * scales) @ directions.T).astype(np.float32)
    whitened /= np.linalg.norm(whitened, axis=1, keepdims=True)
    return whitened


def _in_every_pose(sketches: Floats) -> Floats:
    """(POSES, N, 64): the sketches that the thumbnails would have after `posed`."""
    waves = sketches.reshape(-1, _WAVES, _WAVES)
    poses = [waves, waves.swapaxes(1, 2)]
    poses += [pose * _MIRRORED[:, None] for pose in poses]
    poses += [pose * _MIRRORED for pose in poses]
    return np.stack(poses).reshape(POSES, *sketches.shape)


def _correlations(sketches: Floats) -> Floats:
    """Of each with each of the others, in the pose that fits best."""
    table = np.zeros((len(sketches), len(sketches)), np.float32)
    for pose in _in_every_pose(sketches):
        np.maximum(table, sketches @ pose.T, out=table)
    np.fill_diagonal(table, 0)
    return table


def _keep_nearest(table: Floats, members: Numbers, scores: Floats, nearest: Numbers) -> None:
    """Where a bin has a nearer one, it takes the place of the farthest so far."""
    rows = np.arange(len(members))
    for _ in range(_NEAREST):
        columns = table.argmax(axis=1)
        found = members[columns]
        score = table[rows, columns]
        table[rows, columns] = 0
        slots = scores[members].argmin(axis=1)
        is_new = (nearest[members] != found[:, None]).all(axis=1)
        is_nearer = is_new & (score > scores[members, slots])
        places = members[is_nearer], slots[is_nearer]
        scores[places] = score[is_nearer]
        nearest[places] = found[is_nearer]


def _bins(sketches: Floats) -> Iterator[Numbers]:
    """A cut may part two twins, but hardly in every sorting."""
    everything = np.arange(len(sketches))
    if len(sketches) <= _BIN:
        yield from [everything] if len(sketches) else []
        return
    # A mirror changes only signs, and a turn exchanges the axes. So these hold in every pose.
    strengths = np.abs(sketches).reshape(-1, _WAVES, _WAVES)
    traits = (strengths + strengths.swapaxes(1, 2))[:, _ORDERS[:, None] <= _ORDERS]
    random = np.random.default_rng(0)
    waiting = [everything] * _SORTINGS
    while waiting:
        members = waiting.pop()
        if len(members) <= _BIN:
            yield members
            continue
        ends = traits[random.choice(members, 2, replace=False)]
        order = np.argsort(traits[members] @ (ends[0] - ends[1]), kind="stable")
        bins = -(-len(members) // _BIN)
        waiting += np.split(members[order], [bins // 2 * len(members) // bins])
