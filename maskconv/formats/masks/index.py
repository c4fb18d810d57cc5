"""Index masks: each stored value is a class's index, or the ignore value."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.samples import Sample
from maskconv.files.raster import Raster
from maskconv.formats import volumes
from maskconv.formats.drawing import draw
from maskconv.formats.format import Format, FoundPalette, Holds
from maskconv.formats.masks import layouts, listing, review, views
from maskconv.formats.masks.values import (
    Options,
    Values,
    large_values,
    map_to_indices,
    raster_of,
    values_in_files,
    values_of,
)
from maskconv.formats.masks.writing import encoded_mask, mask_writer
from maskconv.formats.reading import Reading, Request
from maskconv.formats.writer import Destination, Writing, Written
from maskconv.model import Counts
from maskconv.options import option
from maskconv.palette.classes import Classes, from_rows
from maskconv.palette.derived import index_rows
from maskconv.palette.loading import load_classes, saved_palette
from maskconv.palette.rows import DEFAULT_IGNORE
from maskconv.pixels.edges import blended_values
from maskconv.pixels.packed import Rows
from maskconv.pixels.runs import (
    RowRuns,
    as_array,
    count_values,
    find_runs,
    map_rows,
    total_by_value,
)
from maskconv.rules import masks
from maskconv.rules.log import Log
from maskconv.rules.mask_set import Traits, areas_in
from maskconv.runner.mapping import Runner

_MOST_AS_RUNS = 1 << 22  # pixels
_EDGE_SAMPLE = 1 << 22  # In a larger mask, one band shows whether it was interpolated.


@dataclass(frozen=True)
class WriteOptions:
    colormap: bool = option(
        False,
        "Write palette PNGs, which show colors but store indices.",
        needs="index masks as output",
    )


def palette(dataset: Dataset, request: Request, runner: Runner) -> FoundPalette:
    if path := saved_palette(dataset.root):
        return FoundPalette(load_classes(path, request.decoding.encoding), path=path)
    held = values_in_files(dataset, request.decoding.max_pixels, runner)
    last = max((n for _, values in held for n in values if n < DEFAULT_IGNORE), default=0)
    return FoundPalette(from_rows(index_rows(max(0, last) + 1)))


def read(item: Item, reading: Reading, log: Log) -> Sample:
    if values := large_values(item, reading, log):
        return _sample(values, reading, log)
    return volumes.read_with(from_indices, raster_of(item, reading), reading, log)


def from_indices(raster: Raster, reading: Reading, log: Log) -> Sample:
    return _sample(values_of(raster, reading, log), reading, log)


def _sample(stored: Values, reading: Reading, log: Log) -> Sample:
    checking = reading.checking
    ignore = reading.ignore_index
    values, size, raster = stored
    if values is None:
        return Sample(size)
    runs = None
    if checking and values.dtype == np.uint8 and size[0] * size[1] <= _MOST_AS_RUNS:
        runs = find_runs(values[:])  # The counts and the search for specks both need them.
    counts = total_by_value(runs.values, runs.lengths) if runs else count_values(values)
    if checking:
        _inspect(values, counts, raster, reading, log)
    has_minus_one = -1 in counts and ignore is not None and not checking
    if has_minus_one or reading.labels.unknown == "ignore" or reading.classes.renumbering:
        return map_to_indices(values, counts, reading.classes.value_by_index, reading, log)
    masks.check_values(values, counts, reading.num_classes, ignore, log)
    if runs and not log.failed:
        return Sample(size, RowRuns(size[::-1], *runs), counts)
    # Only now is the cast safe.
    is_needed = not checking or values.dtype == np.uint8  # A check may hold values above 255.
    if log.failed or not is_needed:
        return Sample(size, None, counts)
    if values.dtype != np.uint8:
        values = map_rows(values, {value: value for value in counts})
    return Sample(size, values, counts)


def _inspect(values: Rows, counts: Counts, raster: Raster, reading: Reading, log: Log) -> None:
    """Note what `check` needs besides the counts."""
    blended: tuple[int, ...] = ()
    if values.dtype == np.uint8 and len(counts) > 2:
        rows = max(1, _EDGE_SAMPLE // values.shape[1])
        top = max(0, (len(values) - rows) // 2)
        middle = values[top : top + rows]
        blended = blended_values(middle, find_runs(middle))
        if blended and log.slice_height:  # A few slices may show only the rim of a class.
            blended = blended_values(values[:], find_runs(values[:]))
    own = () if raster.colormap is None else raster.colormap[:, :3]
    colors = tuple((n, own[n].tobytes()) for n in sorted(counts) if 0 <= n < len(own))
    log.traits = Traits(frozenset(counts), frozenset(areas_in(counts)), blended, colors)
    masks.check_storage(raster, counts, log, reads_gray=reading.loader.reads_gray)
    if reading.loader.reads_gray:
        masks.check_gray_reading(raster, counts, log)


def _prepare(classes: Classes, options: WriteOptions) -> Classes:
    return classes.colored() if options.colormap else classes


def write(
    sample: Sample, destination: Destination, reading: Reading, writing: Writing, log: Log
) -> Written:
    mask, counts, objects = draw(sample, reading, log)
    if writing.volume_suffix:
        return Written(counts, objects, [volumes.encoder(as_array(mask), sample, destination)])
    colormap = writing.classes.colormap if writing.options.colormap else None
    ignored = writing.classes.ignore_index
    content = partial(encoded_mask, mask, sample, destination, colormap=colormap, ignored=ignored)
    return Written(counts, objects, [content])


FORMAT = Format(
    title="masks",
    holds=Holds(pixels=True),
    claim=layouts.claim_indices,
    open=listing.open_dataset,
    palette=palette,
    read=read,
    options=Options,
    edit=volumes.edit,
    review=review.review_indices,
    view=views.view_indices,
    writer=mask_writer(options=WriteOptions, prepare=_prepare, write=write, writes_volumes=True),
    unknown_modes=("error", "ignore"),
)
