"""Finding the thumbnails that show the same thing, without comparing all pairs.

A sketch of 64 numbers holds a thumbnail's large shapes. The sketches are halved again and again
into bins of similar ones, several times over. Each gets its nearest few from its bins, and only
those pairs are compared in detail, once one is moved to lie on the other.

Many different photos agree in their large shapes. So those only guide the move, and the fine
detail decides. Every function takes a stack of thumbnails, since one alone is too little work.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

Thumbnails = NDArray[np.uint8]  # (N, SIDE, SIDE)
Floats = NDArray[np.float32]

SIDE = 48
POSES = 8  # four turns, and their mirror images

_STEPS = 6  # of the move
_FARTHEST = 0.3  # that it may shift, turn or scale, where the photo is 2 wide
_EDGE = 4  # pixels from a backdrop to what lies on it
_FAINT = 0.5  # Detail of this many gray levels counts half. Stronger detail counts about alike.
_BESIDE_AN_EDGE = 0.1  # what a slope of one gray level for each pixel adds to that
_LEAST_DETAIL = 40.0  # in pixels that count fully


def posed(thumbnails: Thumbnails, poses: NDArray[np.intp]) -> Thumbnails:
    """A pose's three bits say: exchange the axes, reverse the rows, reverse the columns."""
    bits = poses[:, None, None]
    thumbnails = np.where(bits & 1, thumbnails.swapaxes(1, 2), thumbnails)
    thumbnails = np.where(bits & 2, thumbnails[:, ::-1], thumbnails)
    return np.where(bits & 4, thumbnails[:, :, ::-1], thumbnails)


def likeness(first: Thumbnails, second: Thumbnails) -> Floats:
    """For each pair, 1 if the detail is the same, and about 0 if it is unrelated or missing."""
    fixed = first.astype(np.float32)
    moving = second.astype(np.float32)
    moves = _best_moves(_outline(fixed), _outline(moving))
    moved, is_inside = _moved(moving, moves)
    # The edge of a plain backdrop is layout: letterbox bars, a lens's circle, a white table.
    is_layout = _grown(_is_plain(fixed) | _is_plain(moved), _EDGE)
    shown = (is_inside & ~is_layout).astype(np.float32)
    detail, other = _detail(np.stack([fixed, moved]), shown)
    amount = np.sqrt(_dot(detail, detail) * _dot(other, other))
    scores: Floats = _dot(detail, other) / np.maximum(amount, _LEAST_DETAIL)
    return scores


def _dot(first: Floats, second: Floats) -> Floats:
    products: Floats = np.einsum("nij,nij->n", first, second)
    return products


def _blur(side: int, sigma: float) -> Floats:
    """A matrix that blurs the columns of what it is multiplied with."""
    places = np.arange(side)
    weights = np.exp(-0.5 * ((places[:, None] - places) / sigma) ** 2)
    weights[weights < 1e-6] = 0  # Processors are slow with the tiniest numbers.
    blur: Floats = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    return blur


def _grid(side: int) -> Floats:
    """The rows x, y and 1 for the centers of all pixels, from -1 to 1."""
    centers = (np.arange(side) + 0.5) * 2 / side - 1
    x, y = np.meshgrid(centers, centers)
    return np.stack([x.ravel(), y.ravel(), np.ones(side * side)]).astype(np.float32)


_HALF = SIDE // 2
_GRIDS = {side: _grid(side) for side in (_HALF, SIDE)}
_SHRINK = _blur(SIDE, 1.5).reshape(_HALF, 2, SIDE).mean(axis=1)
_SURROUNDINGS = _blur(_HALF, 2.5)
_SOFTEN = _blur(SIDE, 0.6)
_AROUND = _blur(SIDE, 1.0)
# A turned copy has empty corners, and a cropped one other edges.
_MIDDLE = np.clip(1.15 - np.hypot(*_GRIDS[_HALF][:2]), 0, 0.3) / np.float32(0.3)


def _outline(images: Floats) -> Floats:
    """Half as large, and the same under any brightness and contrast."""
    small = _SHRINK @ images @ _SHRINK.T
    small -= _SURROUNDINGS @ small @ _SURROUNDINGS.T
    outline: Floats = small / np.sqrt(_SURROUNDINGS @ small**2 @ _SURROUNDINGS.T + 1)
    return outline


def _best_moves(fixed: Floats, moving: Floats) -> Floats:
    """The affine maps (N, 2, 3) that lay `moving` on `fixed`, by Lucas and Kanade's method."""
    count = len(fixed)
    down, across = np.gradient(fixed, 2 / _HALF, axis=(1, 2))
    slopes = np.stack([across, down], axis=1).reshape(count, 2, 1, -1)
    effects = (slopes * _GRIDS[_HALF]).reshape(count, 6, -1)
    weighted = effects * _MIDDLE
    # The added diagonal keeps a photo with only straight stripes solvable.
    normal = weighted @ effects.swapaxes(1, 2) + np.eye(6, dtype=np.float32)
    solver = np.linalg.inv(normal) @ weighted
    still = np.eye(2, 3, dtype=np.float32)
    change = np.zeros((count, 2, 3), np.float32)
    for _ in range(_STEPS):
        moved, is_inside = _moved(moving, still + change)
        error = ((fixed - moved) * is_inside).reshape(count, -1, 1)
        change = np.clip(change + (solver @ error).reshape(count, 2, 3), -_FARTHEST, _FARTHEST)
    return still + change


def _moved(images: Floats, moves: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """The images under these maps, and which of the pixels come from inside them."""
    count, side, _ = images.shape
    places = (moves @ _GRIDS[side] + 1) * (side / 2) - 0.5
    within = places.clip(0, side - 1.001)
    is_inside = (np.abs(places - within) < 0.5).all(axis=1)
    corners = np.floor(within)
    right, down = (within - corners).swapaxes(0, 1)
    at = (corners[:, 1] * side + corners[:, 0]).astype(np.intp)
    at += np.arange(count)[:, None] * side * side
    flat = images.ravel()
    upper = flat.take(at) * (1 - right) + flat[1:].take(at) * right
    lower = flat[side:].take(at) * (1 - right) + flat[side + 1 :].take(at) * right
    moved = upper + (lower - upper) * down
    return moved.reshape(images.shape), is_inside.reshape(images.shape)


def _detail(images: Floats, shown: Floats) -> Floats:
    """From -1 to 1, and 0 where `shown` is. Hidden pixels have no part in their neighbors'."""
    soft = _blurring(_SOFTEN, shown)(images)
    around = _blurring(_AROUND, shown)
    smooth = around(soft)
    fine = soft - smooth
    fine -= around(fine)  # What a curved slope leaves is not detail.
    down, across = np.gradient(smooth, axis=(-2, -1))
    # Look-alikes share their strong edges, so detail beside one counts less.
    faint = _FAINT + _BESIDE_AN_EDGE * np.sqrt(down**2 + across**2)
    detail: Floats = shown * fine / (np.abs(fine) + faint)
    return detail[..., 2:-2, 2:-2]  # At the rim, a mere slope looks like detail.


def _blurring(blur: Floats, shown: Floats) -> Callable[[Floats], Floats]:
    scales: Floats = np.reciprocal(blur @ shown @ blur.T + np.float32(1e-6))
    return lambda images: np.multiply(blur @ (images * shown) @ blur.T, scales)


def _is_plain(images: Floats) -> NDArray[np.bool_]:
    """The pixels that equal all those around them."""
    is_step = np.zeros(images.shape, bool)
    is_step[:, 1:] = np.abs(np.diff(images, axis=1)) > 0.5
    is_step[:, :, 1:] |= np.abs(np.diff(images, axis=2)) > 0.5
    return ~_grown(is_step, 1)


def _grown(marks: NDArray[np.bool_], pixels: int) -> NDArray[np.bool_]:
    places = np.arange(SIDE)
    reach = (np.abs(places[:, None] - places) <= pixels).astype(np.float32)
    grown: NDArray[np.bool_] = reach @ marks.astype(np.float32) @ reach > 0
    return grown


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
    chosen = sketches[among]
    telling = _what_differs(chosen)
    scores = np.zeros((len(chosen), _NEAREST), np.float32)
    nearest = np.full((len(chosen), _NEAREST), -1, np.intp)
    for members in _bins(chosen):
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
