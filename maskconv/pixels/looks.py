"""What a picture looks like: a photo or a mask, and a mask of classes or of objects."""

from __future__ import annotations

from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

_ROWS = 96  # that are looked at, spread over the picture
_FEW_VALUES = 16
_MANY_VALUES = 24
_NOISY = 0.3  # In a region of 2 by 2 voxels, a quarter differ from both.
_FAR = 48  # of 255. JPEG's ringing stays below this.


class Looks(Enum):
    MASK = "It has flat regions with sharp edges."
    SOFT_MASK = "It has flat regions, with blur or JPEG noise along their edges."
    BLANK = "It has one value."
    PHOTO = "It has texture or smooth slopes."


def looks_of(pixels: NDArray[Any]) -> Looks:
    rows = np.atleast_3d(pixels)[:: max(1, len(pixels) // _ROWS), :4096]
    rows = np.nan_to_num(rows.astype(np.float32), posinf=0, neginf=0)
    # One number for each color. The weights only have to keep colors apart.
    codes = rows.astype(np.float64) @ 257.0 ** np.arange(rows.shape[2])
    values, counts = np.unique(codes, return_counts=True)
    if len(values) <= _FEW_VALUES or codes.shape[1] < 2:
        return Looks.BLANK if len(values) == 1 else Looks.MASK

    changes = codes[:, 1:] != codes[:, :-1]
    is_painted = codes[:, 1:] != values[counts.argmax()]
    steps = np.abs(np.diff(rows, axis=1)).max(axis=2)
    if _share(changes, is_painted) < 0.3:
        # The values of a slope differ by little. Those of neighboring regions differ by anything.
        is_slope = len(values) > 2 * _FEW_VALUES and _share(steps <= 2, changes) > 0.9
        return Looks.PHOTO if is_slope and changes.mean() > 0.05 else Looks.MASK
    if changes.mean() > 0.5:
        return Looks.PHOTO

    scale = 1.0 if pixels.dtype == np.uint8 else 255 / float(np.ptp(rows))
    ground = rows.reshape(-1, rows.shape[2])[(codes == values[counts.argmax()]).argmax()]
    distances = np.abs(rows[:, 1:] - ground).max(axis=2) * scale
    is_far = distances > _FAR
    if not is_far.any():
        return Looks.SOFT_MASK if changes.mean() < 0.1 else Looks.PHOTO
    # A thin line has no flat inside, but even in a JPEG it keeps most of its contrast.
    is_crisp = _share(~changes, is_far) > 0.35 or _share(distances > 200, is_far) > 0.55
    # Blur leaves a small object no flat inside, but it still rises smoothly to pure white.
    is_blurred = not ground.any() and _share(distances >= 250, is_far) > 0.1
    return Looks.SOFT_MASK if is_crisp or is_blurred else Looks.PHOTO


def is_measured(values: NDArray[Any]) -> bool:
    """Whether a slice is one of a scan. In labels, few voxels differ from both neighbors.

    Small objects do, but their neighbors are the ground.
    """
    first, right, below = values[:-1, :-1], values[:-1, 1:], values[1:, :-1]
    differs = first != right
    if np.count_nonzero(differs) <= _MANY_VALUES:
        return False
    is_set = values != values[0, 0]
    least = _NOISY * np.count_nonzero(is_set)
    if np.count_nonzero(differs) <= least:
        return False
    alone = first[differs & (first != below) & is_set[:-1, :-1] & is_set[:-1, 1:] & is_set[1:, :-1]]
    return bool(len(alone) > least) and len(np.unique(alone)) > _MANY_VALUES


def _share(flags: NDArray[Any], among: NDArray[Any]) -> float:
    return float(np.count_nonzero(flags & among)) / max(1, int(np.count_nonzero(among)))


def pieces_of(values: NDArray[Any], without: int = 0) -> tuple[int, int]:
    """How many values a mask has besides `without`, and how many of those lie in one piece.

    A piece has no empty row or column across it, which is quick to see and nearly as telling.
    """
    step = max(1, max(values.shape) // 1024)
    small = values[::step, ::step]
    broken = []
    for lines in (small, small.T):
        # The first pixel of each run is enough to show which values a line has.
        is_first = lines != without
        is_first[:, 1:] &= lines[:, 1:] != lines[:, :-1]
        places, _ = is_first.nonzero()
        labels, owners = np.unique(lines[is_first], return_inverse=True)
        owner, place = np.divmod(np.unique(owners * np.int64(len(lines)) + places), len(lines))
        has_gap = (np.diff(owner) == 0) & (np.diff(place) > 1)
        broken += owner[1:][has_gap].tolist()
    return len(labels), len(labels) - len(set(broken))
