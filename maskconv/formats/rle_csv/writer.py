"""Writing a table with a row for each class of each photo."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from maskconv.dataset.items import Dataset
from maskconv.dataset.samples import Sample
from maskconv.formats.class_layers import class_layers
from maskconv.formats.reading import Reading
from maskconv.formats.rle_csv.listing import Order
from maskconv.formats.writer import Converted, Destination, Done, Finished, Writing, Written
from maskconv.geometry.spans import transposed
from maskconv.palette.classes import Classes
from maskconv.rules.log import Log

_FORMULA = re.compile(r"^(?=['=+@-])")  # A spreadsheet would run a cell that starts so.


def prepare(classes: Classes, options: Order) -> Classes:
    options.require()
    return classes


def document_names(_: Dataset, writing: Writing) -> list[str]:
    return [f"{name}.csv" for name in writing.splits or ["annotations"]]


def write(sample: Sample, _: Destination, reading: Reading, writing: Writing, log: Log) -> Written:
    layers, drawn = class_layers(sample, reading, log)
    by_rows, rows = writing.options.rle_order == "rows", []
    for value, spans in layers.items():
        runs = transposed(spans, sample.size) if by_rows else spans.copy()
        runs[1::2] -= runs[::2]
        runs[::2] += 1
        name = _FORMULA.sub("'", writing.classes.name_of(value))
        rows.append((name, " ".join(map(str, runs.tolist()))))
    return Written(drawn.counts, drawn.objects, share=tuple(rows) or (("", ""),))


def finish(converted: Converted, writing: Writing) -> Finished:
    names, splits = document_names(converted.dataset, writing), writing.splits or [None]
    tables = {n: _table(converted.of_split(split)) for n, split in zip(names, splits, strict=True)}
    return Finished(tables if converted.done else {})


def _table(photos: Sequence[Done]) -> Iterator[bytes]:
    yield b"ImageId,ClassId,EncodedPixels,width,height\n"
    for _, destination, size, rows in photos:
        name = _FORMULA.sub("./", destination.photo_name)
        for row in rows:
            yield (",".join(_cell(str(value)) for value in (name, *row, *size)) + "\n").encode()


def _cell(text: str) -> str:
    """The `csv` module cannot write a NUL in Python 3.10, and leaves a carriage return bare."""
    if any(character in text for character in ',"\r\n'):
        return '"' + text.replace('"', '""') + '"'
    return text
