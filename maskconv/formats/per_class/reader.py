"""One photo's binary masks as an object for each class."""

from __future__ import annotations

from functools import reduce

import numpy as np
from numpy.typing import NDArray

from maskconv.dataset.items import Item
from maskconv.dataset.samples import Object, Sample
from maskconv.files.images import read_raster
from maskconv.files.raster import Raster
from maskconv.formats.reading import Reading, class_of
from maskconv.geometry.shapes import Bitmap
from maskconv.geometry.spans import Patch, from_patch
from maskconv.messages import dimensions, position
from maskconv.model import Rule, Size
from maskconv.rules.log import Log
from maskconv.rules.masks import LOSSY_MASK
from maskconv.rules.photos import SIZE_MISMATCH

NOT_BINARY = Rule(
    "not-binary",
    "error",
    "A mask for one class holds more than a background of 0 and one other value or color. Its "
    "edges were blended, or it holds several classes.",
)


def foreground(raster: Raster, path: str) -> NDArray[np.bool_]:
    """It may be 1, 255, a palette's entry, one color, or the only part that is not transparent."""
    hint = (
        "If its edges are blended, first convert it with `maskconv rgb2index --palette binary "
        "--unknown nearest`."
    )
    if raster.lossy:
        raise LOSSY_MASK.error(path, f"is a {raster.lossy}, so its values are not exact", hint)
    pixels = np.atleast_3d(raster.pixels)
    if pixels.shape[2] in (2, 4):
        alpha = pixels[..., -1:]
        pixels = alpha if alpha.min() == 0 else pixels[..., :-1]
    is_set: NDArray[np.bool_] = reduce(np.logical_or, pixels.transpose(2, 0, 1) != 0)
    first = pixels.reshape(-1, pixels.shape[2])[is_set.argmax()]
    odd = is_set & (pixels != first).any(axis=2)
    if odd.any():
        where = position(int(odd.argmax()), odd.shape[1])
        raise NOT_BINARY.error(path, "holds more than one value beside 0", hint, where)
    return is_set


def read(item: Item, reading: Reading, log: Log) -> Sample:
    size: Size | None = None
    objects = []
    for label, path in zip(item.content, (item.path, *item.more_files), strict=True):
        raster = read_raster(path, reading.decoding.max_pixels)
        size = size or raster.size
        if raster.size != size:
            message = f"is {dimensions(raster.size)}, but {item.path} is {dimensions(size)}"
            raise SIZE_MISMATCH.error(path, message, "Give all masks of one photo one size.")
        spans = from_patch(Patch(0, 0, foreground(raster, path)), size[1])
        place = f"class {label!r}"
        if len(spans) and (index := class_of(label, place, reading, log)) is not None:
            objects.append(Object(index, [Bitmap(spans, place=place)], label))
    # Of two classes with one area, the later in the palette is on top, whatever their names.
    objects.sort(key=lambda one: (one.index < 0, one.index))
    return Sample(size or (0, 0), objects=objects, by_class=True)
