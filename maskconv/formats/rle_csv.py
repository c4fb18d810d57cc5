"""Kaggle's tables of run-length masks: pairs of a start, counted from 1, and a length."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from maskconv.dataset.folders import Folder
from maskconv.dataset.items import Dataset, Item
from maskconv.dataset.samples import Object, Sample
from maskconv.files.json_text import BAD_FIELD
from maskconv.files.text import SYNTAX_ERROR, text_pieces
from maskconv.formats.drawing import class_layers
from maskconv.formats.entries import UNNAMED, only_label
from maskconv.formats.format import Candidate, Format, FoundPalette, Holds
from maskconv.formats.label_files import (
    Listing,
    item_for,
    open_files,
    palette_of_labels,
    palette_saved_in,
)
from maskconv.formats.reading import Reading, Request, SizeOptions, class_of, size_of
from maskconv.formats.writer import Converted, Destination, Done, Finished, Writer, Writing, Written
from maskconv.geometry.shapes import Bitmap
from maskconv.geometry.spans import Spans, transposed, without_empty
from maskconv.messages import dimensions, some
from maskconv.model import LabelError, Rule, Size
from maskconv.options import BAD_OPTION, option
from maskconv.palette.classes import Classes, from_rows
from maskconv.palette.derived import with_background
from maskconv.palette.rows import Row, whole_number
from maskconv.questions import Answer, Question
from maskconv.rules.log import Log
from maskconv.rules.shapes import UNKNOWN_SIZE
from maskconv.runner.mapping import Runner

# Titles without their case, spaces and underscores, the likeliest first.
_TITLES = {
    "runs": ("encodedpixels", "rlemask", "rle", "segmentation", "predicted", "annotation"),
    "photo": ("imageidclassid", "imageid", "imagelabel", "img", "image", "filename", "id"),
    "label": ("classid", "class", "celltype", "organ", "label", "category"),
    "width": ("width", "imgwidth"),
    "height": ("height", "imgheight"),
}
_JOINED = ("imageidclassid", "imagelabel")  # as in `a.jpg_3`
_TITLE_LINES = 5
# The `csv` module of Python 3.10 refuses a NUL. Half a surrogate pair is in no decoded text.
_NUL_STAND_IN = "\ud800"
_EXAMPLE = re.compile(r"sample_submission\w*\.csv$")  # Every Kaggle download has one.


@dataclass(frozen=True)
class Order:
    rle_order: str | None = option(
        None,
        "Say whether a Kaggle table counts its pixels down the columns or along the rows.",
        choices=("columns", "rows"),
        needs="a table of run-length masks",
    )

    def require(self) -> None:
        if self.rle_order is None:
            hint = (
                "Add --rle-order columns, as for Severstal and Airbus, or --rle-order rows, as for "
                "Carvana, UW-Madison and Sartorius. The wrong one scrambles the masks."
            )
            message = "a table does not say in which order its pixels are counted"
            answers = [Answer({"rle_order": order}) for order in ("columns", "rows")]
            raise Question(BAD_OPTION.at("", message, hint), hint, answers)


@dataclass(frozen=True)
class Options(Order, SizeOptions):
    pass


class Entry(NamedTuple):
    line: int
    label: str | None  # None in a table without classes
    runs: str
    width: int | None
    height: int | None


class Rows(NamedTuple):
    """Of one photo."""

    entries: list[Entry]
    by_class: bool  # Each row of the table is all of one class, and not one object.


class _Header(NamedTuple):
    line: int
    separator: str
    columns: dict[str, int]
    is_joined: bool


def _header(text: str) -> _Header | None:
    """A title or empty rows may come before it."""
    for number, line in enumerate(text[:20_000].split("\n")[:_TITLE_LINES], 1):
        separator = max(",;\t", key=line.count)
        titles = [re.sub(r'[\s_"]', "", cell).casefold() for cell in line.split(separator)]
        columns = {
            role: titles.index(found)
            for role, known in _TITLES.items()
            if (found := next((title for title in known if title in titles), None))
        }
        if columns.keys() >= {"runs", "photo"}:
            return _Header(number, separator, columns, titles[columns["photo"]] in _JOINED)
    return None


def recognize(file: Candidate) -> bool:
    return _header(next(text_pieces(file.path, file.encoding))) is not None


def open_dataset(folder: Folder, request: Request, _: Runner) -> Dataset:
    wanted = "a table of run-length masks"
    examples = [] if folder.is_one_file else list(filter(_EXAMPLE.search, folder.names))
    folder = replace(folder, names=[name for name in folder.names if name not in examples])
    dataset = open_files(folder, (".csv", ".tsv"), wanted, _list_file, request)
    notes = [f"Skipped {name}, whose masks only show the form of an answer." for name in examples]
    dataset = replace(dataset, notes=[*dataset.notes, *notes])
    if dataset.items and not request.checking:  # Counting pixels needs no order.
        request.options.require()
    return dataset


def _list_file(file: Candidate) -> Listing | None:
    if (header := _header(file.text)) is None:
        return None
    by_photo: dict[str, list[Entry]] = {}
    for line, row in _rows(file, header):
        cells = {role: row[n].strip() if n < len(row) else "" for role, n in header.columns.items()}
        photo = cells["photo"]
        label = cells.get("label")
        if header.is_joined:
            photo, _, label = photo.rpartition("_")
        if not photo or (label == "" and cells["runs"]):
            message = f"has no {'class' if photo else 'image name'}"
            raise BAD_FIELD.error(file.path, message, "Fill in that cell.", f"line {line}")
        label = label and re.sub(r"^'(?=['=+@-])", "", label)  # The mark of text in a spreadsheet.
        if (number := whole_number(label)) is not None and "." in (label or ""):
            label = str(number)  # pandas writes 3.0 in a column that has empty cells.
        sides = (whole_number(cells.get(side)) for side in ("width", "height"))
        by_photo.setdefault(photo, []).append(Entry(line, label, cells["runs"], *sides))
    folders = ("images", "train", "train_images")
    by_class = all(len({row.label for row in rows}) == len(rows) for rows in by_photo.values())
    items = [
        item_for(file.path, name, Rows(rows, by_class), folders) for name, rows in by_photo.items()
    ]
    labels = (entry.label for own in by_photo.values() for entry in own)
    return Listing(items, [UNNAMED if label is None else label for label in labels if label != ""])


def _rows(file: Candidate, header: _Header) -> Iterator[tuple[int, Sequence[str]]]:
    text = file.text.replace("\0", _NUL_STAND_IN)
    table = csv.reader(io.StringIO(text), delimiter=header.separator, strict=True)
    limit = csv.field_size_limit(2**31 - 1)  # One mask's runs can be megabytes long.
    try:
        rows = [
            (table.line_num, [cell.replace(_NUL_STAND_IN, "\0") for cell in row]) for row in table
        ]
    except csv.Error as error:
        raise _broken(file.path, str(error), table.line_num) from None
    finally:
        csv.field_size_limit(limit)
    titles = next((row for line, row in rows if line == header.line), [])
    for line, row in rows:
        if line > header.line and any(cell.strip() for cell in row) and row != titles:
            if any(cell.strip() for cell in row[len(titles) :]):
                raise _broken(file.path, "the row has more cells than the header", line)
            yield line, row


def _broken(path: str, cause: str, line: int) -> LabelError:
    hint = "Correct that line. Put a name that holds the separator in quotes."
    return SYNTAX_ERROR.error(path, f"is not valid CSV: {cause}", hint, f"line {line}")


def palette(dataset: Dataset, request: Request, runner: Runner) -> FoundPalette:
    if saved := palette_saved_in(dataset.root, request):
        return saved
    numbers = [whole_number(label) or 0 for label in dataset.label_uses]
    if request.labels.drop or not numbers or not 0 < min(numbers) <= max(numbers) < 255:
        return palette_of_labels(dataset, request, runner)
    # Each number stays its index, also where this table lacks a class.
    return FoundPalette(from_rows(with_background([Row(str(n + 1)) for n in range(max(numbers))])))


BAD_RUNS = Rule(
    "bad-runs",
    "error",
    "A cell of a Kaggle table, such as `1 3 10 5`, holds pairs of a start and a length. The "
    "starts must rise, and count from 1 at the first pixel. The last run must end inside the "
    "image.",
)


def read(item: Item, reading: Reading, log: Log) -> Sample:
    rows: Rows = item.content
    entries = rows.entries
    sizes = sorted({(row.width, row.height) for row in entries if row.width and row.height})
    if sizes[1:]:
        message = f"its rows record several sizes: {some(map(dimensions, sizes))}"
        raise UNKNOWN_SIZE.error(item.path, message, "Correct the width and the height.")
    size = size_of(item, reading, *(sizes[0] if sizes else ()))
    objects = []
    for entry in entries:
        if entry.runs.casefold() in ("", "-1", "nan"):
            continue
        label = _label(entry.label, reading.classes.of_source)
        place = f"line {entry.line}"
        try:
            spans = _spans(entry.runs, size)
        except ValueError as error:
            hint = "Make sure that the size is right, and that each start counts from pixel 1."
            log.add(BAD_RUNS, str(error), hint, place)
            continue
        if reading.options.rle_order == "rows":
            spans = transposed(spans, size[::-1])
        if (index := class_of(label, place, reading, log)) is not None:
            objects.append(Object(index, [Bitmap(spans, place=place)], label))
    return Sample(size, objects=objects, by_class=rows.by_class)


def _label(written: str | None, classes: Classes) -> str:
    """A number that is no class's name is an id."""
    if written is None:
        return only_label(classes)
    number = whole_number(written) if classes.index_of(written) is None else None
    value = None if number is None else classes.value_by_id.get(number)
    return written if value is None else classes.name_of(value)


def _spans(text: str, size: Size) -> Spans:
    words = text.split()
    if len(words) % 2 or not all(word.isdecimal() and len(word) < 13 for word in words):
        raise ValueError("is not pairs of whole numbers")
    offsets = np.array(list(map(int, words)), np.int64)
    offsets[::2] -= 1
    offsets[1::2] += offsets[::2]
    if offsets[0] < 0:
        raise ValueError("has the start 0, but pixels are counted from 1")
    if (np.diff(offsets) < 0).any():
        raise ValueError("has a run that starts before the end of the last, as relative starts do")
    if offsets[-1] > size[0] * size[1]:
        raise ValueError(
            f"has runs up to pixel {offsets[-1]:,}, past the end of {dimensions(size)}"
        )
    return without_empty(offsets)


_FORMULA = re.compile(r"^(?=['=+@-])")  # A spreadsheet would run a cell that starts so.


def prepare(classes: Classes, options: Order) -> Classes:
    options.require()
    return classes


def document_names(_: Dataset, writing: Writing) -> list[str]:
    return [f"{name}.csv" for name in writing.splits or ["annotations"]]


def write(sample: Sample, _: Destination, reading: Reading, writing: Writing, log: Log) -> Written:
    layers, drawn = class_layers(sample, reading, log)
    by_rows = writing.options.rle_order == "rows"
    rows = []
    for value, spans in layers.items():
        runs = transposed(spans, sample.size) if by_rows else spans.copy()
        runs[1::2] -= runs[::2]
        runs[::2] += 1
        name = _FORMULA.sub("'", writing.classes.name_of(value))
        rows.append((name, " ".join(map(str, runs.tolist()))))
    return Written(drawn.counts, drawn.objects, share=tuple(rows) or (("", ""),))


def finish(converted: Converted, writing: Writing) -> Finished:
    names = document_names(converted.dataset, writing)
    splits = writing.splits or [None]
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


FORMAT = Format(
    title="table of run-length masks",
    holds=Holds(one_file=True),
    suffixes=(".csv", ".tsv"),
    recognize=recognize,
    open=open_dataset,
    palette=palette,
    read=read,
    writer=Writer(
        options=Order,
        prepare=prepare,
        documents=document_names,
        write=write,
        finish=finish,
        writes_json=True,
    ),
    options=Options,
    overlap="smallest",
)
