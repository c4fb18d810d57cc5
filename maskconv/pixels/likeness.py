"""Whether two thumbnails show the same thing, once one is moved to lie on the other.

Many different photos agree in their large shapes. So those only guide the move, and the fine
detail decides. Every function takes a stack of thumbnails, since one alone is too little work.
"""

from __future__ import annotations

from collections.abc import Callable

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
