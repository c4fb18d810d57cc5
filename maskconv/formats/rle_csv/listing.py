"""Finding a table's columns by their titles, and each photo's rows."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from maskconv.dataset.folders import Folder
from maskconv.dataset.items import Dataset
from maskconv.files.json_text import BAD_FIELD
from maskconv.files.text import SYNTAX_ERROR, text_pieces
from maskconv.formats.entries import UNNAMED
from maskconv.formats.format import Candidate, FoundPalette
from maskconv.formats.label_files import palette_of_labels
from maskconv.formats.many_photos import Listing, item_for, open_files
from maskconv.formats.own_tables import palette_saved_in
from maskconv.formats.reading import Request
from maskconv.formats.sizes import SizeOptions
from maskconv.model import LabelError
from maskconv.options import bad_option, option
from maskconv.palette.classes import from_rows
from maskconv.palette.derived import with_background
from maskconv.palette.rows import Row, whole_number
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
            raise bad_option("a table does not say in which order its pixels are counted", hint)


@dataclass(frozen=True)
class Options(Order, SizeOptions):
    pass


class Entry(NamedTuple):
    line: int
    label: str | None  # None in a table without classes
    runs: str
    width: int | None
    height: int | None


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
        photo, label = cells["photo"], cells.get("label")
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
    items = [item_for(file.path, name, own, folders) for name, own in by_photo.items()]
    labels = (entry.label for own in by_photo.values() for entry in own)
    return Listing(items, [UNNAMED if label is None else label for label in labels if label != ""])


def _rows(file: Candidate, header: _Header) -> Iterator[tuple[int, Sequence[str]]]:
    table = csv.reader(io.StringIO(file.text), delimiter=header.separator, strict=True)
    limit = csv.field_size_limit(2**31 - 1)  # One mask's runs can be megabytes long.
    try:
        rows = [(table.line_num, row) for row in table]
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
