"""Raw id masks: each stored value is the `id` of a row in the palette."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import partial

import numpy as np

from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.samples import Sample
from maskconv.files.images import read_no_data
from maskconv.files.raster import Raster
from maskconv.formats import volumes
from maskconv.formats.drawing import draw
from maskconv.formats.format import Format, FoundPalette, Holds
from maskconv.formats.masks import layouts, listing, review, views
from maskconv.formats.masks.values import (
    UNKNOWN_ID,
    Options,
    Values,
    large_values,
    map_to_indices,
    raster_of,
    stored_values,
    values_in_files,
)
from maskconv.formats.masks.writing import encoded_mask, mask_writer
from maskconv.formats.reading import Reading, Request
from maskconv.formats.writer import Destination, Writing, Written
from maskconv.messages import some
from maskconv.model import IGNORE
from maskconv.palette.classes import Classes, from_rows
from maskconv.palette.derived import id_rows, no_data_id
from maskconv.palette.rows import BAD_PALETTE, Row
from maskconv.pixels.runs import as_array, count_values, map_values
from maskconv.rules.log import Log
from maskconv.runner.mapping import Runner

# The next run would take the indices of a converted color mask for ids.
_APART = "Put the result beside this run's output, not among the id masks."


def palette(dataset: Dataset, request: Request, runner: Runner) -> FoundPalette:
    rows, notes = rows_for_ids(values_in_files(dataset, request.decoding.max_pixels, runner))
    return FoundPalette(from_rows(rows), notes=notes)


def rows_for_ids(files: Iterable[tuple[str, Collection[int]]]) -> tuple[list[Row], list[str]]:
    """From each file's path and values: the rows, and notes on those that became ignore."""
    declared: set[int] = set()
    plain: set[int] = set()
    for path, values in files:
        no_data = read_no_data(path) if values else None
        own = set() if no_data is None else {no_data_id(no_data)}.intersection(values)
        declared |= own
        plain |= set(values) - own
    # A value that one file declares as no data may be a class in another.
    rows = id_rows(declared | plain, declared - plain)
    ignored = {row.id or 0 for row in rows if row.index == IGNORE}
    notes = []
    if void := sorted(n for n in ignored if n < -1 or n in declared):
        notes.append(
            f"No-data and negative values become ignore: {some(void)}. If one is a class, such as "
            "the background, give it an `index` in the palette, and convert with that --palette."
        )
    if disputed := sorted(declared & plain - ignored):
        notes.append(
            f"Only some files declare {some(disputed)} as no data, so it stays a class. If it is "
            "none, give it `index: ignore` in the palette, and convert with that --palette."
        )
    return rows, notes


def read(item: Item, reading: Reading, log: Log) -> Sample:
    if values := large_values(item, reading, log, _APART):
        return _sample(values, reading, log)
    return volumes.read_with(from_ids, raster_of(item, reading), reading, log)


def from_ids(raster: Raster, reading: Reading, log: Log) -> Sample:
    values = stored_values(raster, log, checking=reading.checking, aside=_APART)
    return _sample(Values(values, raster.size, raster), reading, log)


def _sample(stored: Values, reading: Reading, log: Log) -> Sample:
    values = stored.rows
    if values is None:
        return Sample(stored.size)
    return map_to_indices(values, count_values(values), reading.classes.value_by_id, reading, log)


def id_by_value(classes: Classes) -> dict[int, int]:
    """The first storable id of each class, and of the ignore value."""
    ids = {value: n for n, value in reversed(classes.value_by_id.items()) if 0 <= n <= 65535}
    if missing := [row.name for row in classes.by_index if row.index not in ids]:
        message = f"the palette has no id from 0 to 65535 for {some(map(repr, missing))}"
        raise BAD_PALETTE.error("", message, "Give those rows an `id`.")
    return ids


def _prepare(classes: Classes, _: object) -> Classes:
    id_by_value(classes)
    return classes


def write(
    sample: Sample, destination: Destination, reading: Reading, writing: Writing, log: Log
) -> Written:
    mask, counts, objects = draw(sample, reading, log)
    ids = id_by_value(writing.classes)
    if not counts.keys() <= ids.keys():
        hint = "Add a row with `index: ignore` and an unused `id` to the palette."
        log.add(UNKNOWN_ID, f"has ignore {log.unit}s, and the palette has no id for them", hint)
        return Written(counts, {})
    dtype = np.uint8 if max(ids.values()) < 256 else np.uint16
    if writing.volume_suffix:
        values = map_values(as_array(mask), ids, dtype)
        return Written(counts, objects, [volumes.encoder(values, sample, destination)])
    stored = partial(map_values, mapping=ids, dtype=dtype)
    ignored = next((ids[value] for value in ids if value == writing.classes.ignore_index), None)
    content = partial(encoded_mask, mask, sample, destination, stored=stored, ignored=ignored)
    return Written(counts, objects, [content])


FORMAT = Format(
    title="masks",
    holds=Holds(pixels=True, needs_palette=True),
    claim=layouts.claim_ids,
    open=listing.open_dataset,
    palette=palette,
    read=read,
    options=Options,
    review=review.review_converted,
    view=views.view_ids,
    writer=mask_writer(prepare=_prepare, write=write, writes_ids=True, writes_volumes=True),
    unknown_modes=("error", "ignore"),
)
