"""Class tables in CSV or plain text."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator

from maskconv.model import IGNORE
from maskconv.palette.own_form import parse_index
from maskconv.palette.rows import (
    BAD_PALETTE,
    Row,
    is_object,
    parse_color,
    parse_number,
    whole_number,
)

ACCEPTED = (
    "Accepted: palette.yml; CSV or TSV with a header such as name,r,g,b; lines of `R G B name`, "
    "`name:r,g,b::`, `id name` or one name each; COCO categories; Supervisely meta.json; a YOLO "
    "data.yaml; a bonnetal config."
)

_COLUMNS = {
    "name": ("name", "classname", "labelname", "class", "label", "category", "title"),
    "r": ("r", "red"),
    "g": ("g", "green"),
    "b": ("b", "blue"),
    "color": ("color", "colour", "hex", "hexcolor", "colorhex", "hexcode", "rgb", "colorrgb"),
    "index": ("index", "idx", "classindex", "trainid"),
    "id": ("id", "classid", "labelid", "pixelvalue", "value"),
}
_N = r"-?[0-9]+(?:\.[0-9]+)?"
_LINE_FORMS = {
    "ITK-SNAP": rf'(?P<id>\d+)\s+(?P<color>{_N}\s+{_N}\s+{_N})\s+[\d.\s]+"(?P<name>.*)"',
    "`R G B name`": rf"(?P<color>{_N}[\s,;]+{_N}[\s,;]+{_N})[\s,;]+(?P<name>.+)",
    "`name:r,g,b::`": rf"(?P<name>[^:]+):\s*(?P<color>{_N}\s*,\s*{_N}\s*,\s*{_N})?\s*(:.*)?",
    "`id name`": r"(?P<id>-?\d+)\s*[:\t ]\s*(?P<name>[^\d\s].*)",
}

Lines = list[tuple[str, str]]  # place, text


def read(text: str, path: str) -> list[Row]:
    numbered = enumerate(text.split("\n"), 1)
    lines = [(f"line {n}", line) for n, line in numbered if line.strip(' \t,;"')]
    rows = list(_with_header(lines, path))
    if len(rows) > 1 and [row for row in rows if _is_bare(row)] == rows[-1:]:
        message = (
            f"{rows[-1].name!r} alone has no color or number: it may be a note under the table"
        )
        hint = "Remove that line, or fill in its other cells."
        raise BAD_PALETTE.error(path, message, hint, rows[-1].place)
    if not rows:
        lines = [(place, line.strip()) for place, line in lines if line.lstrip()[0] != "#"]
        rows = list(_by_line_form(lines, path)) or list(_names(lines, path))
    # In id order, a table whose ids are already dense keeps them as its indices.
    if all(row.id is not None and row.index is None for row in rows):
        rows.sort(key=lambda row: row.id or 0)
    return rows


def _is_bare(row: Row) -> bool:
    return row.color is None and row.id is None and row.index is None and is_object(row.name)


def _cells(line: str, delimiter: str, path: str, place: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise BAD_PALETTE.error(path, f"is not a table: {error}", ACCEPTED, place) from None
    return [cell.strip() for cell in cells]


def _columns(cells: list[str]) -> dict[str, int]:
    titles = [re.sub("[^a-z0-9]", "", cell.casefold()) for cell in cells]
    return {
        meaning: titles.index(found[0])
        for meaning, spellings in _COLUMNS.items()
        if (found := [spelling for spelling in spellings if spelling in titles])
    }


def _with_header(lines: Lines, path: str) -> Iterator[Row]:
    for number, (place, line) in enumerate(lines[:10]):
        for delimiter in ",;\t|":
            header = _cells(line, delimiter, path, place)
            columns = _columns(header)
            # A lone "name" could be a class in a list of names, unless the file says it is CSV.
            if "name" in columns and (len(columns) > 1 or path.lower().endswith((".csv", ".tsv"))):
                if len(header) == 1 and any(d in line for d in ",;\t|"):
                    continue
                if 0 < len(columns.keys() & set("rgb")) < 3:
                    hint = "Name the three color columns r, g and b."
                    raise BAD_PALETTE.error(path, "the header lacks a color column", hint, place)
                if not lines[number + 1 :]:
                    raise BAD_PALETTE.error(path, "has a header but no rows", "Add the classes.")
                for place, line in lines[number + 1 :]:
                    cells = _cells(line, delimiter, path, place)
                    if any(cells[len(header) :]):
                        hint = f"Put quotes around a value that holds {delimiter!r}."
                        raise BAD_PALETTE.error(path, "has more cells than the header", hint, place)
                    cells += [""] * len(header)
                    yield _row({key: cells[at] for key, at in columns.items()}, path, place)
                return


def _row(cells: dict[str, str], path: str, place: str) -> Row:
    channels = [cells.get(channel) for channel in "rgb"]
    color = channels if any(channels) else cells.get("color")
    index, source_id = cells.get("index"), cells.get("id")
    if whole_number(index) == -1:
        index = "ignore"
    number = parse_number(source_id, "id", path, place) if source_id else None
    return Row(
        cells["name"],
        parse_index(index, path, place) if index else IGNORE if number == -1 else None,
        parse_color(color, path, place) if color else None,
        number,
        place,
    )


def _by_line_form(lines: Lines, path: str) -> Iterator[Row]:
    for form, pattern in _LINE_FORMS.items():
        matches = [re.fullmatch(pattern, line[:1000]) for _, line in lines]
        if 2 * sum(1 for match in matches if match) <= len(lines):
            continue
        for number, ((place, line), match) in enumerate(zip(lines, matches, strict=True)):
            if match:
                yield _row(match.groupdict(), path, place)
            # A title is text above the first row. With a run of numbers, it is a broken row.
            elif any(matches[:number]) or re.search(r"\d[\s,;]+\d", line):
                message = f"{line[:60]!r} is not in the form of the other lines, {form}"
                raise BAD_PALETTE.error(path, message, "Correct or remove that line.", place)
        return


def _names(lines: Lines, path: str) -> Iterator[Row]:
    for place, line in lines:
        if re.search(r"\t|[,;][\s\"]*[\d#]|^\d+\s*[,;]|\d\s+\d+\s+\d", line):
            message = f"{line[:60]!r} has columns, but no header says what they are"
            raise BAD_PALETTE.error(path, message, ACCEPTED, place)
        yield Row(line, place=place)
