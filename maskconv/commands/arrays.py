"""Callers' arrays, tensors and PIL images as plain numpy, without importing their libraries."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskconv.files.raster import Raster, unsupported
from maskconv.rules.masks import VALUE_OUT_OF_RANGE

_PLAIN_MODES = ("RGB", "RGBA", "L")
_MODES = (*_PLAIN_MODES, "1", "LA", "P", "PA")


def _as_array(thing: Any) -> NDArray[Any]:
    for step in ("detach", "cpu", "numpy"):  # PyTorch, Paddle and TensorFlow
        if callable(method := getattr(thing, step, None)):
            thing = method()
    return np.asarray(thing)


def as_raster(image: Any) -> Raster:
    if mode := getattr(image, "mode", None) if hasattr(image, "getbands") else None:
        # As RGBA, a palette image and declared transparency read as they do from a file.
        plain = mode in _PLAIN_MODES and "transparency" not in image.info
        if mode not in _MODES:
            raise unsupported("", f"the image is in {mode} mode", "Give an RGB image.")
        image = image if plain else image.convert("RGBA")
    pixels = _as_array(image)
    if pixels.ndim not in (2, 3) or pixels.shape[2:] not in ((), (3,), (4,)) or not pixels.size:
        hint = "Give an (H, W, 3) or (H, W, 4) array, with the channels last."
        raise unsupported("", f"the array has the shape {pixels.shape}", hint)
    if pixels.dtype != np.uint8:
        if pixels.dtype.kind not in "iu" or pixels.min() < 0 or pixels.max() > 255:
            hint = "Give the colors as whole numbers from 0 to 255, before any normalization."
            raise unsupported("", f"the array holds {pixels.dtype} values that are no colors", hint)
        pixels = pixels.astype(np.uint8)
    return Raster(pixels)


def as_indices(mask: Any, name: str) -> NDArray[Any]:
    values = _as_array(mask)
    if values.ndim > 2 and values.shape[-1] == 1:  # TensorFlow keeps an axis for the one channel.
        values = values[..., 0]
    if values.dtype == bool:
        return values.astype(np.uint8)
    if values.dtype.kind in "iu":
        return values
    if values.dtype == np.float16:  # It cannot hold the bound below.
        values = values.astype(np.float32)
    if values.dtype.kind != "f" or not ((values == np.floor(values)) & (abs(values) < 2**31)).all():
        raise VALUE_OUT_OF_RANGE.error(
            name,
            f"holds {values.dtype} values that are not whole numbers",
            "Keep labels out of ToTensor and Normalize, and resize them with nearest-neighbor.",
        )
    return values.astype(np.int64)
