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
    upper = runs[:-1][meet]
    lower = runs[1:][meet]
    roots = np.arange(runs[-1, -1] + 1)
    while (roots[upper] != roots[lower]).any():
        ends = roots[upper], roots[lower]
        np.minimum.at(roots, np.maximum(*ends), np.minimum(*ends))
        while (roots[roots] != roots).any():
            roots = roots[roots]
    numbers: Ints = roots[runs]
    return numbers
