"""The ways in which a mask's pixels can fit a palette: as indices, as ids or as colors."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maskconv.dataset.items import Item
from maskconv.dataset.samples import Sample
from maskconv.files.images import read_raster
from maskconv.files.raster import Raster
from maskconv.formats import volumes
from maskconv.formats.masks import ids, index, rgb
from maskconv.formats.masks.colors import colors_of
from maskconv.formats.masks.values import stored_values
from maskconv.formats.reading import Reading
from maskconv.frames.frame import of_volume
from maskconv.model import Color, Counts, LabelError, Rule
from maskconv.palette.classes import Classes
from maskconv.pixels.lookup import packed_colors, unpack
from maskconv.pixels.runs import count_values, find_runs
from maskconv.rules.log import Log
from maskconv.rules.masks import without_color

AMBIGUOUS_MASK = Rule(
    "ambiguous-mask",
    "error",
    "A PNG with pixel channel can mean its colors or its stored values. Here both fit the palette "
    "and give different masks, or neither fits and `unknown` is given. `read_mask` does not "
    "guess, so say which with `source`.",
)


class Seen(NamedTuple):
    """What some pixels hold."""

    value: int | None  # None in a color image
    color: Color | None


def seen_in(raster: Raster, path: str, counts: Counts | None = None) -> set[Seen]:
    """`counts` are those of its stored values, if the caller has them."""
    values = stored_values(raster, Log(Item(path)), checking=True)
    is_wide = values is not None and (values.dtype != np.uint8 or raster.bits > 8)
    if values is not None and (is_wide or without_color(raster)):
        return {Seen(value, None) for value in counts or count_values(values)}
    pixels, colormap = colors_of(raster, path)
    if values is None:
        rgba = unpack(np.unique(find_runs(packed_colors(pixels, colormap)).values)[:1024])
        return {
            Seen(None, (red, green, blue)) for red, green, blue, alpha in rgba.tolist() if alpha
        }
    counts = counts or count_values(values)
    shown = {n: [n] * 3 if colormap is None else colormap[n].tolist() for n in counts}
    return {Seen(n, (color[0], color[1], color[2])) for n, color in shown.items()}


def fitting_readings(seen: Collection[Seen], classes: Classes) -> dict[str, dict[Seen, int]]:
    """The readings that give every pixel a class, the likeliest first."""
    indices = classes.value_by_index
    has_ids = any(row.id is not None for row in classes.rows)
    tables: dict[str, Callable[[Seen], int | None]] = {
        "ids": lambda pixel: classes.value_by_id.get(pixel.value) if has_ids else None,  # type: ignore[arg-type]
        "index": lambda pixel: indices.get(pixel.value),  # type: ignore[arg-type]
        "rgb": lambda pixel: dict(classes.value_by_color).get(pixel.color),  # type: ignore[arg-type]
    }
    # A palette PNG may number its colors anew in a file that was not opened.
    has_colors = any(pixel.color and len(set(pixel.color)) > 1 for pixel in seen)
    fitting = {}
    for name in ("rgb", "ids", "index") if has_colors else tables:
        values = {pixel: value for pixel in seen if (value := tables[name](pixel)) is not None}
        if len(values) == len(seen) and (name == "ids" or not classes.stores_ids):
            fitting[name] = values
    return fitting


def read_by_what_fits(item: Item, reading: Reading, log: Log) -> Sample:
    """For one mask by itself, where no other file can settle a doubt."""
    raster = read_raster(item.path, reading.decoding.max_pixels)
    if of_volume(raster.frame):
        read = ids.from_ids if reading.classes.stores_ids else index.from_indices
        return volumes.read_with(read, raster, reading, log)
    has_colors = bool(reading.classes.value_by_color)
    if has_colors and (raster.pixels.ndim == 3 or raster.lossy):
        return rgb.from_colors(raster, reading, log, counted=False)
    fitting = fitting_readings(seen_in(raster, item.path), reading.classes)
    as_ids = 'Each of its values is an `id` in the palette. If it holds raw ids, add source="ids". '
    advice = 'Say which is meant: source="rgb" or source="index".'
    if "rgb" in fitting and fitting.get("index", fitting["rgb"]) != fitting["rgb"]:
        raise AMBIGUOUS_MASK.error(item.path, "reads differently by color and by value", advice)
    if "rgb" in fitting:
        return rgb.from_colors(raster, reading, log, counted=False)
    if "index" in fitting or not ("ids" in fitting or has_colors):
        return index.from_indices(raster, reading, log)
    if reading.labels.unknown != "error" and has_colors:
        # Read by color, an index mask with one stray pixel would lose every class.
        message = "fits the palette neither by color nor by value"
        raise AMBIGUOUS_MASK.error(item.path, message, as_ids * ("ids" in fitting) + advice)
    if has_colors:
        with suppress(LabelError):
            rgb.from_colors(raster, reading, log, counted=False)
    sample = index.from_indices(raster, reading, log)
    if "ids" in fitting:
        log.findings = [replace(finding, advice=as_ids.strip()) for finding in log.findings]
    return sample


ANY_MASK = replace(
    index.FORMAT, read=read_by_what_fits, options=rgb.Options, unknown_modes=rgb.UNKNOWN_MODES
)
