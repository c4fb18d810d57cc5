"""Class tables in text, with one class on each line. A header may say what the columns are."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from maskconv.messages import shorten, some
from maskconv.model import IGNORE, LabelError
from maskconv.palette.own_form import parse_index
from maskconv.palette.rows import (
    BAD_PALETTE,
    DEFAULT_IGNORE,
    FEW_CLASSES,
    Row,
    fold,
    is_background,
    is_object,
    parse_color,
    parse_number,
    whole_number,
)

ACCEPTED = (
    "Accepted: palette.yml; CSV or TSV with a header such as name,r,g,b; lines of `R G B name`, "
    "`name:r,g,b::`, `id name` or one name each; COCO categories; Supervisely meta.json; a YOLO "
    "data.yaml; id2label; nnU-Net's dataset.json; isat.yaml; CVAT's or Label Studio's XML; a "
    "bonnetal config; JSON or YAML that gives each name an id or a color."
)

VOID_NAMES = ("void", "ignore", "ignored", "__ignore__", "unlabeled", "unlabelled")

_N = r"-?[0-9]+(?:\.[0-9]+)?"
_WORDS = r"[^\W\d][^\t,;:=\d]*?"
# Without a header, numbers between commas could be anything, so those need their brackets.
_COLOR = r"\d+\s+\d+\s+\d+|[(\[]\d+[\s,]+\d+[\s,]+\d+[)\]]|#[0-9A-Fa-f]{6}"
_LINE_FORMS = {
    "ITK-SNAP": rf'(?P<id>\d+)\s+(?P<color>{_N}\s+{_N}\s+{_N})\s+[\d.\s]+"(?P<name>.*)"',
    "`R G B name`": rf"(?P<color>{_N}[\s,;]+{_N}[\s,;]+{_N})[\s,;]+(?P<name>.+)",
    "`name:r,g,b::`": rf"(?P<name>[^:]+):\s*(?P<color>{_N}\s*,\s*{_N}\s*,\s*{_N})?\s*(:.*)?",
    "`name R G B`": rf"(?P<name>{_WORDS})[\s,;:=]+(?P<color>{_COLOR})",
    "`id name R G B`": rf"(?P<id>\d+)[\s,;:]+(?P<name>{_WORDS})[\s,;:=]+(?P<color>{_COLOR})",
    "`id name`": r"(?P<id>-?\d+)\s*[:=\t ]\s*(?P<name>[^\d\s].*)",
    "`name: id`": rf"(?P<name>{_WORDS})\s*[:=]\s*(?P<id>-?\d+)",
}

Lines = list[tuple[str, str]]  # place, text

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 10  # lines that are not blank
# Tables use these titles for a class's name, and for its number.
_NAME_OR_NUMBER = ("class", "label", "category")
TITLES = {
    "name": (
        *("name", "classname", "labelname", *_NAME_OR_NUMBER, "title", "categoryname"),
        *("names", "classnames", "labelnames", "classes", "labels", "categories"),
    ),
    "r": ("r", "red"),
    "g": ("g", "green"),
    "b": ("b", "blue"),
    "color": ("color", "colour", "hex", "hexcolor", "colorhex", "hexcode", "rgb", "colorrgb"),
    "index": (
        *(of + word for of in ("", *_NAME_OR_NUMBER) for word in ("index", "idx")),
        "trainid",
    ),
    "id": ("id", "classid", "labelid", "pixelvalue", "value", "categoryid"),
}
# Titles of numbers that describe a class, and so cannot be what a mask stores.
_DESCRIBES_A_CLASS = re.compile(
    "count|pixels|images|instances|objects|area|freq|percent|ratio|share|total|weight"
    "|alpha|^a$|opacity|parent|super"
)


def is_blank(line: str) -> bool:
    return re.fullmatch(r'[\s,;"]*', line) is not None


def is_comment(line: str) -> bool:
    """`# my classes` is one. `#1 pole` may be a name."""
    return re.match(r"#+(\W|$)", line) is not None


def row_from_cells(cells: dict[str, str], path: str, place: str) -> Row:
    channels = [cells.get(channel) for channel in "rgb"]
    color = channels if any(channels) else cells.get("color")
    written_index = cells.get("index")
    written_id = cells.get("id")
    source_id = parse_number(written_id, "id", path, place) if written_id else None
    number = whole_number(written_index)
    index: int | None
    name = fold(cells["name"])
    # Under another name, 255 may be the foreground of a mask of 0 and 255.
    is_void = number == -1 or (number == DEFAULT_IGNORE and name in VOID_NAMES)
    is_ignored_gray = name == "ignore" and not written_index and (source_id or 0) >= FEW_CLASSES
    if is_void or is_ignored_gray:
        index = IGNORE
    elif written_index:
        index = parse_index(written_index, path, place)
    else:
        index = IGNORE if source_id == -1 else None
    parsed_color = parse_color(color, path, place) if color else None
    return Row(cells["name"], index, parsed_color, source_id, place)


def in_id_order(rows: list[Row]) -> list[Row]:
    """In id order, a table whose ids are already dense keeps them as its indices."""
    classes = [row for row in rows if row.index != IGNORE]
    has_indices = any(row.index is not None for row in classes)
    lacks_an_id = any(row.id is None and is_object(row.name) for row in classes)
    if has_indices or lacks_an_id:
        return rows
    return sorted(rows, key=lambda row: row.id or 0)


def read_lines(all_lines: list[str], path: str) -> list[Row]:
    filled = [
        (f"line {n}", line.strip()) for n, line in enumerate(all_lines, 1) if not is_blank(line)
    ]
    lines = [(place, line) for place, line in filled if line[0] != "#"]
    unclear = [(place, line) for place, line in filled if line[0] == "#" and not is_comment(line)]
    for form, pattern in _LINE_FORMS.items():
        if 2 * sum(1 for _, line in lines if _match(pattern, line)) > len(lines):
            _refuse_comment_or_class(
                [(p, line) for p, line in unclear if _match(pattern, line)], path
            )
            return in_id_order(list(_rows_in_form(lines, form, path)))
    _refuse_comment_or_class(unclear, path)
    return list(_names(lines, path))


def _match(pattern: str, line: str) -> re.Match[str] | None:
    return re.fullmatch(pattern, line[:1000])


def _refuse_comment_or_class(lines: Lines, path: str) -> None:
    if lines:
        place, line = lines[0]
        message = f"{line[:60]!r} could be a comment or a class, and the later indices depend on it"
        hint = (
            "If it is a comment, put a space after the #. If it is a class, save the table as a "
            ".csv file with the title `name` above the names."
        )
        raise BAD_PALETTE.error(path, message, hint, place)


def _rows_in_form(lines: Lines, form: str, path: str) -> Iterator[Row]:
    has_begun = False
    for place, line in lines:
        if match := _match(_LINE_FORMS[form], line):
            has_begun = True
            if "\t" in match["name"]:
                message = f"{line[:60]!r} has more columns than the form {form}"
                hint = "Remove the extra column, or add a header with a title for each column."
                raise BAD_PALETTE.error(path, message, hint, place)
            yield row_from_cells(match.groupdict(), path, place)
        elif has_begun or not _is_title(line):
            message = f"{line[:60]!r} is not in the form of the other lines, {form}"
            raise BAD_PALETTE.error(path, message, "Correct or remove that line.", place)


def _is_title(line: str) -> bool:
    """Text above the first row is skipped, but a broken first row must not be."""
    has_marks_of_a_row = re.search(r'\d[\s,;]+\d|^-?\d|::|:\s*\d+,|^"[^"]*$', line) is not None
    return not has_marks_of_a_row and all(map(is_object, re.findall(r"\w+", line)))


def _names(lines: Lines, path: str) -> Iterator[Row]:
    for place, line in lines:
        if re.search(r"\t|[,;][\s\"]*[\d#]|^\d+\s*[,;]|\d\s+\d+\s+\d", line):
            message = f"{line[:60]!r} has columns, but no header says what they are"
            raise BAD_PALETTE.error(path, message, ACCEPTED, place)
        if line.startswith('"') and line.count('"') % 2:
            message = f"{line[:60]!r} opens a quote that its line does not close"
            raise BAD_PALETTE.error(path, message, "Write each name on one line.", place)
        yield Row(line, place=place)


class _Record(NamedTuple):
    cells: list[str]
    place: str


class _Header(NamedTuple):
    cells: list[str]
    place: str
    delimiter: str
    follows_text: bool
    below: Iterator[_Record]


class _Column(NamedTuple):
    title: str
    cells: list[str]

    @property
    def numbers(self) -> list[int]:
        return [number for number in map(whole_number, self.cells) if number is not None]

    @property
    def holds_numbers(self) -> bool:
        """One mistyped number, or a word such as `ignore`, does not make it a column of text."""
        return 2 * len(self.numbers) > sum(1 for cell in self.cells if cell)

    @property
    def holds_words(self) -> bool:
        return not self.holds_numbers and any(map(str.isalpha, "".join(self.cells)))


def read_csv(lines: list[str], path: str) -> list[Row] | None:
    """None for a file that has no header."""
    header = _find_header(lines, path)
    if header is None:
        return None
    if len(header.cells) == 1 and header.follows_text:
        message = f"{header.cells[0]!r} could be the header, or a class like the line above it"
        hint = "Make `name` the first line of the file, with only the classes below it."
        raise BAD_PALETTE.error(path, message, hint, header.place)
    if 0 < len(_meanings(header.cells).keys() & set("rgb")) < 3:
        hint = "Name the three color columns r, g and b."
        raise BAD_PALETTE.error(path, "the header lacks a color column", hint, header.place)
    records = list(header.below)
    if not records:
        raise BAD_PALETTE.error(path, "has a header but no rows", "Add the classes.")
    for record in records:
        if any(record.cells[len(header.cells) :]):
            hint = f"Give each column a title, and quote a value that holds {header.delimiter!r}."
            raise BAD_PALETTE.error(path, "has more cells than the header", hint, record.place)
    columns = [
        _Column(title, [cells[at] if at < len(cells) else "" for cells, _ in records])
        for at, title in enumerate(header.cells)
    ]
    used = _choose_columns(columns, path, header.place)
    if "index" in used and "id" not in used and _are_grays(columns[used["index"]]):
        used["id"] = used.pop("index")
    rows = [
        row_from_cells({meaning: columns[at].cells[n] for meaning, at in used.items()}, path, place)
        for n, (_, place) in enumerate(records)
    ]
    _refuse_notes(rows, path)
    if "index" not in used:
        _refuse_other_numbering(columns, used, rows, path, header.place)
    return in_id_order(rows)


def _records(lines: list[str], start: int, delimiter: str, path: str) -> Iterator[_Record]:
    """The rows from `start` on that hold something. A quoted cell may span several lines."""
    rest = (f"{line}\n" for line in itertools.islice(lines, start, None))
    reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True)
    first = start
    try:
        for cells in reader:
            end = start + reader.line_num
            if any("\n" in cell for cell in cells):
                _require_closed_quotes(lines[first:end], delimiter, path, f"line {first + 1}")
            if not is_blank("".join(cells)):
                one_line = [" ".join(filter(None, map(str.strip, c.split("\n")))) for c in cells]
                yield _Record(one_line, f"line {first + 1}")
            first = end
    except csv.Error as error:
        message = f"is not a table: {error}"
        raise BAD_PALETTE.error(path, message, ACCEPTED, f"line {first + 1}") from None


def _require_closed_quotes(lines: list[str], delimiter: str, path: str, place: str) -> None:
    """A stray quote would take the classes below it into one cell."""
    try:
        list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        message = "has a quote that is not closed at the end of its cell"
        raise BAD_PALETTE.error(path, message, "Close the quote, or remove it.", place) from None


def plain_title(title: str) -> str:
    return re.sub(r"[\W_]", "", title.casefold())


def is_a_header(line: str, *, has_no_others: bool = False) -> bool:
    """Whether it has a title for the names, and one for their numbers or colors."""
    titles = list(filter(plain_title, re.split(f"[{_DELIMITERS}]", line)))
    meanings = _meanings(titles)
    if has_no_others and len(meanings) < len(titles):
        return False
    return "name" in meanings and len(meanings) > 1


def _meanings(titles: list[str]) -> dict[str, int]:
    plain = [plain_title(title) for title in titles]
    return {
        meaning: plain.index(found[0])
        for meaning, spellings in TITLES.items()
        if (found := [spelling for spelling in spellings if spelling in plain])
    }


def _find_header(lines: list[str], path: str) -> _Header | None:
    """The line with the most known titles, since a title above it may hold one too."""
    best = None
    most = 0
    starts = (number for number, line in enumerate(lines) if not is_blank(line))
    for start in itertools.islice(starts, _HEADER_WITHIN):
        for delimiter in _DELIMITERS:
            records = _records(lines, start, delimiter, path)
            try:
                cells, place = next(records)
            except (LabelError, StopIteration):
                continue  # This delimiter or this line is not the table's.
            known = len(_meanings(cells))
            if known > most and _can_be_header(cells, path):
                follows_text = start > 0 and not is_blank(lines[start - 1])
                best = _Header(cells, place, delimiter, follows_text, records)
                most = known
    return best


def _can_be_header(cells: list[str], path: str) -> bool:
    meanings = _meanings(cells).keys()
    if len(cells) == 1 and any(delimiter in cells[0] for delimiter in _DELIMITERS):
        return False
    if len(meanings) > 1:
        return "name" in meanings or all(whole_number(cell) is None for cell in cells)
    # A lone "name" could be a class in a list of names, unless the file says that it is CSV.
    if not path.lower().endswith((".csv", ".tsv")):
        return False
    if "name" in meanings:
        return True
    has_titles = all(whole_number(cell) is None for cell in cells)
    return has_titles and bool(meanings & {"color", "index", "id"})


def _choose_columns(columns: list[_Column], path: str, place: str) -> dict[str, int]:
    used = _meanings([column.title for column in columns])
    titled = used.pop("name", None)
    if titled is not None and not _numbers_the_classes(columns[titled]):
        used["name"] = titled
    else:
        words = [at for at, c in enumerate(columns) if c.holds_words and at not in used.values()]
        named = [at for at in words if plain_title(columns[at].title) in TITLES["name"]]
        words = named[:1] or words
        if len(words) == 1:
            used["name"] = words[0]
        elif titled is not None:
            used["name"] = titled
        else:
            message = "no column holds the names of the classes"
            if words:
                message = f"the names could be in {some(repr(columns[at].title) for at in words)}"
            hint = "Give the column of class names the title `name`."
            raise BAD_PALETTE.error(path, message, hint, place)
    if not used.keys() & {"index", "id"}:
        for at, column in enumerate(columns):
            if at != used["name"] and _numbers_the_classes(column):
                return used | {"index": at}
    return used


def _are_grays(column: _Column) -> bool:
    """Such as 0, 127 and 255. Whatever their title, no model has such indices."""
    numbers = [whole_number(cell) or 0 for cell in column.cells]
    return any(FEW_CLASSES + 3 * len(numbers) <= number < DEFAULT_IGNORE for number in numbers)


def _numbers_the_classes(column: _Column) -> bool:
    return plain_title(column.title) in _NAME_OR_NUMBER and column.holds_numbers


def _refuse_notes(rows: list[Row], path: str) -> None:
    """A heading or a note among the rows would take an index."""
    empty = [row for row in rows if (row.color, row.id, row.index) == (None, None, None)]
    filled = sum(1 for row in rows if row.color or row.id is not None or (row.index or 0) > 0)
    suspects = [row for row in empty if is_object(row.name) and row.name]
    for row in suspects:
        if filled >= len(suspects) or is_comment(row.name):
            where = "under" if row is rows[-1] else "in"
            name = shorten(repr(row.name), 60)
            message = f"{name} has no color or number: it may be a note {where} the table"
            hint = "Remove that line, or fill in its other cells."
            raise BAD_PALETTE.error(path, message, hint, row.place)


def _refuse_other_numbering(
    columns: list[_Column], used: dict[str, int], rows: list[Row], path: str, place: str
) -> None:
    """Leaving out a column that numbers the classes would give them other indices."""
    index_at = {row.place: index for index, row in enumerate(in_id_order(rows))}
    indices = [index_at[row.place] for row in rows]
    agreeing = [indices, [row.id for row in rows]]
    if is_background(rows[0].name):
        agreeing.append([index + 1 for index in indices])  # A spreadsheet's count of its rows.
    for at, column in enumerate(columns):
        numbers = column.numbers
        if at == used["name"]:
            # Names such as the teeth 11 and 12 are only names.
            could_number = "id" not in used and sorted(numbers) == sorted(indices)
        else:
            could_number = at not in used.values() and _could_number_the_classes(column)
        if could_number and numbers not in agreeing:
            title = repr(shorten(column.title, 60)) if column.title else f"number {at + 1}"
            message = (
                f"the column {title} holds {some(numbers)}, and it is unclear whether these "
                "number the classes"
            )
            hint = (
                "If the new masks are to store these numbers, give them the title `index`. If "
                "your present labels use them, give them the title `id`. Otherwise remove the "
                "column. The class names need a column of their own, with the title `name`."
            )
            raise BAD_PALETTE.error(path, message, hint, place)


def _could_number_the_classes(column: _Column) -> bool:
    if not column.holds_numbers or _DESCRIBES_A_CLASS.search(plain_title(column.title)):
        return False
    values = set(column.numbers)
    is_constant = len(values) == 1 and len(column.numbers) > 1
    is_yes_or_no = values <= {0, 1} and len(column.numbers) > 2
    return not is_constant and not is_yes_or_no
