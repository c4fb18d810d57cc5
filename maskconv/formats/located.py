"""What any format's sample gets from the files around it: a frame, and where data is missing."""

from __future__ import annotations

from dataclasses import replace

from msgspec import structs

from maskconv.dataset.items import Item
from maskconv.dataset.samples import Sample
from maskconv.files.images import read_frame, read_header
from maskconv.files.listing import IMAGE_SUFFIXES
from maskconv.formats.format import Format
from maskconv.formats.reading import Reading
from maskconv.frames.frame import on_map
from maskconv.frames.grids import Grid
from maskconv.frames.maps import MapFrame
from maskconv.model import LabelError, Rule, Size
from maskconv.pixels.packed import Rows
from maskconv.pixels.runs import count_values, overwritten
from maskconv.rules.log import Log

NO_DATA_KEPT = Rule(
    "no-data-kept",
    "warning",
    "A georeferenced photo has pixels without data, and the palette has no ignore value for them. "
    "They keep their labels, so the model learns from pixels that show nothing.",
)


def read_located(source: Format, reading: Reading, log: Log) -> Sample:
    """The format's sample, on the grid of its photo if that has a frame."""
    sample = _on_its_photo(source, reading, log)
    origin = log.item.origin
    if origin is None or sample.frame or sample.size != origin.size:
        return sample
    return structs.replace(sample, frame=origin.frame, slide=origin.slide)


def _on_its_photo(source: Format, reading: Reading, log: Log) -> Sample:
    item = log.item
    sample = source.read(item, reading, log)
    if sample.frame or not min(sample.size):
        return sample
    own = frame_of_label(item)
    of_photo = frame_of_photo(item)
    if of_photo is None:
        return structs.replace(sample, frame=own) if own else sample
    path = item.photo.paths[0]
    size = read_header(path).size
    if own is None:
        return structs.replace(sample, frame=of_photo.resized(size, sample.size))
    from maskconv.formats.aligning import aligned

    can_fix = reading.checking and source.holds.pixels and not source.holds.needs_palette
    return aligned(sample, own, Grid(of_photo, size), path, reading, log, can_fix=can_fix)


def frame_of_label(item: Item) -> MapFrame | None:
    if item.place or not item.path.lower().endswith(IMAGE_SUFFIXES):
        return on_map(item.frame)
    return on_map(read_frame(item.path))


def frame_of_photo(item: Item) -> MapFrame | None:
    """A frame places the stored pixels, so it does not hold for a photo that a tag turns."""
    path = item.photo.path
    frame = on_map(read_frame(path)) if path else None
    return frame if path and frame and read_header(path).orientation == 1 else None


def no_data_of(item: Item, size: Size, reading: Reading) -> Rows | None:
    """Flags, for a label of this size. Only on a map: another photo's alpha may mean anything."""
    path = item.photo.path
    if reading.labels.no_data != "ignore" or not path or not frame_of_photo(item):
        return None
    if read_header(path).size != size:
        return None
    from maskconv.files.photo_windows import pixels_without_data  # Only now: it imports Pillow.

    try:
        return pixels_without_data(path, reading.decoding.max_pixels)
    except LabelError as error:
        remark = "The photo is read to find its pixels without data. --no-data keep skips that."
        raise LabelError(*(replace(finding, remark=remark) for finding in error.findings)) from None


def with_no_data(sample: Sample, reading: Reading, log: Log) -> Sample:
    if not on_map(sample.frame) or log.failed:
        return sample
    path = log.item.photo.path
    no_data = no_data_of(log.item, sample.size, reading)
    pixels = 0 if no_data is None else count_values(no_data).get(True, 0)
    if no_data is None or not pixels:
        return sample
    ignore = reading.classes.ignore_index
    if ignore is None:
        hint = "Set ignore_index: 255 in the palette. If the labels are right, add --no-data keep."
        log.add(NO_DATA_KEPT, f"its photo {path} has no data in {pixels:,} of its pixels", hint)
        return sample
    log.totals["pixels_without_data"] += pixels
    if sample.held is None:
        return structs.replace(sample, no_data=no_data)
    held = overwritten(sample.held, no_data, ignore)
    return structs.replace(sample, held=held, counts=count_values(held), no_data=no_data)
