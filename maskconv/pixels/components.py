"""The connected regions of a mask. It needs no OpenCV, which a server often cannot import."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskconv.pixels.runs import Ints


def components(mask: NDArray[Any]) -> Ints:
    """A number for each pixel. Pixels of one value share it if they touch by a side."""
    begins = np.ones(mask.shape, bool)
    begins[:, 1:] = mask[:, 1:] != mask[:, :-1]
    runs = (begins.reshape(-1).cumsum() - 1).reshape(mask.shape)
    meet = (mask[1:] == mask[:-1]) & (begins[1:] | begins[:-1])
    numbers: Ints = joined_groups(runs[-1, -1] + 1, runs[:-1][meet], runs[1:][meet])[runs]
    return numbers


def joined_groups(total: int, upper: Ints, lower: Ints) -> Ints:
    """For each of so many things, the first one that these pairs connect it with."""
    roots = np.arange(total)
    while (roots[upper] != roots[lower]).any():
        ends = roots[upper], roots[lower]
        np.minimum.at(roots, np.maximum(*ends), np.minimum(*ends))
        while (roots[roots] != roots).any():
            roots = roots[roots]
    return roots
