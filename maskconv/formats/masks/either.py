"""For a data loader that names no format: a mask by color or by stored value, whichever fits."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from maskconv.dataset.items import Item
from maskconv.dataset.samples import Sample
from maskconv.files.images import read_raster
from maskconv.files.raster import Raster
from maskconv.formats.masks import index, rgb
from maskconv.formats.reading import Reading
from maskconv.model import Finding, LabelError, Rule
from maskconv.palette.classes import Classes
from maskconv.pixels.runs import count_values
from maskconv.rules.log import Log

AMBIGUOUS_MASK = Rule(
    "ambiguous-mask",
    "error",
    "A PNG with one channel can mean its colors or its stored values. Here both fit the palette "
    "and give different masks, or neither fits and `unknown` is given. `read_mask` does not "
    "guess, so say which with `source`.",
)

_BY_COLOR = partial(rgb.from_colors, counted=False)


def read(item: Item, reading: Reading, log: Log) -> Sample:
    raster = read_raster(item.path, reading.decoding.max_pixels)
    has_colors = bool(reading.classes.value_by_color)
    if has_colors and (raster.pixels.ndim == 3 or raster.lossy):
        return _BY_COLOR(raster, reading, log)
    exactly = replace(reading, labels=replace(reading.labels, unknown="error"))
    samples: list[Sample] = []
    errors: list[Finding] = []
    for way in (_BY_COLOR, index.from_indices) if has_colors else (index.from_indices,):
        attempt = Log(item)
        try:
            sample = way(raster, exactly, attempt)
        except LabelError as error:
            errors += error.findings
            continue
        errors += (finding for finding in attempt.merged() if finding.severity == "error")
        if not attempt.failed:
            samples.append(sample)
    hint = 'Say which is meant: source="rgb" or source="index".'
    if len(samples) == 2 and np.any(samples[0].mask != samples[1].mask):
        raise AMBIGUOUS_MASK.error(item.path, "reads differently by color and by value", hint)
    if samples:
        return samples[0]
    if _fits_as_ids(raster, reading.classes):
        ids = 'Each of its values is an `id` in the palette. If it holds raw ids, add source="ids".'
        errors, hint = [replace(finding, advice=ids) for finding in errors], f"{ids} {hint}"
    if reading.labels.unknown != "error" and has_colors:
        # Read by color, an index mask with one stray pixel would lose every class.
        message = "fits the palette neither by color nor by value"
        raise AMBIGUOUS_MASK.error(item.path, message, hint)
    raise LabelError(*errors)


def _fits_as_ids(raster: Raster, classes: Classes) -> bool:
    pixels = raster.pixels
    return pixels.ndim == 2 and count_values(pixels).keys() <= classes.value_by_id.keys()


FORMAT = replace(index.FORMAT, read=read, options=rgb.Options, unknown_modes=rgb.UNKNOWN_MODES)
