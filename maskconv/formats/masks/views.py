"""A mask as it is stored, for the pictures of a report. It shows what it can of a faulty one."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from maskconv.dataset.items import Item
from maskconv.formats import volumes
from maskconv.formats.format import StoredView
from maskconv.formats.masks.colors import colors_of
from maskconv.formats.masks.values import raster_of
from maskconv.formats.reading import Reading
from maskconv.frames.frame import of_volume
from maskconv.pixels.edges import solid_areas
from maskconv.pixels.lookup import packed_colors, unpack
from maskconv.rules.log import Log


def view_indices(item: Item, reading: Reading) -> StoredView:
    return _view(item, reading, int)


def view_ids(item: Item, reading: Reading) -> StoredView:
    return _view(item, reading, reading.classes.value_by_id.get)


def _view(item: Item, reading: Reading, index_of: Callable[[int], int | None]) -> StoredView:
    raster = raster_of(item, reading)
    if own := of_volume(raster.frame):
        log = Log(item)
        placed = volumes.raster_on_scan(raster, reading, log)
        frame = of_volume(placed.frame)
        # A check shows what a trainer gets, which pairs the voxels by their numbers.
        if reading.checking and frame and frame.shape == own.shape:
            return StoredView(raster.pixels, index_of, frame=frame)
        return StoredView(placed.pixels, index_of, frame=frame)
    channels = np.atleast_3d(raster.pixels)
    if not raster.lossy and (channels[..., :3] == channels[..., :1]).all():
        return StoredView(np.ascontiguousarray(channels[..., 0]), index_of)
    packed = packed_colors(*colors_of(raster, item.path))
    strange = ~np.isin(packed, list(solid_areas(packed)))
    return StoredView(colors=unpack(packed)[..., :3], strange=strange)
