"""Class tables that a dataset's author made up in JSON or YAML. They are read by their shape."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from maskconv.messages import count, near_match
from maskconv.model import IGNORE
from maskconv.palette.derived import with_background
from maskconv.palette.rows import (
    BAD_PALETTE,
    DEFAULT_IGNORE,
    Row,
    as_color,
    fold,
    is_background,
    parse_color,
    parse_number,
    whole_number,
)
from maskconv.palette.text_tables import TITLES, VOID_NAMES, in_id_order, plain_title

_CLASSES = re.compile(
    r"(id2|idx2|index2|idto|idxto|indexto|seg|semantic|mask)?(class(es)?|labels?|categor(y|ies))"
    r"(names?|map(ping)?|list|dict|info|ids?|(2|to)(id|idx|index))?|names|legend"
)
_COLORS = re.compile(r"(id2|class|label|mask|segmentation)?(colou?rs?(map)?|palette|cmap)")
_FIELDS = {
    "name": (*TITLES["name"], "readable"),
    "color": (*TITLES["color"], "rgbcolor", "colors"),
    "index": TITLES["index"],
    "id": (*TITLES["id"], "labelvalue", "gray", "grayvalue"),
}
_DEEPEST = 1


def read(tree: Any, path: str) -> list[Row] | None:
    """None for what has no table's shape."""
    rows = _within(tree, path, _DEEPEST) or _collection(tree, path)
    if not rows:
        return None
    if isinstance(tree, Mapping):
        rows = _with_declared_void(rows, tree)
    rows = in_id_order(rows)
    ids = [row.id for row in rows if row.index != IGNORE]
    starts_above_0 = all(ids) and not any(row.id == 0 or row.index == 0 for row in rows)
    if starts_above_0 and not any(is_background(row.name) for row in rows):
        return with_background(rows)  # 0 is then what has no class.
    return rows


def _members(tree: Mapping[Any, Any], keys: re.Pattern[str]) -> list[Any]:
    return [
        value
        for key, value in tree.items()
        if keys.fullmatch(plain_title(str(key))) and value and isinstance(value, list | Mapping)
    ]


def _within(tree: Any, path: str, depth: int) -> list[Row] | None:
    """Under a key such as `classes`, perhaps with their colors under another."""
    if not isinstance(tree, Mapping):
        return None
    colors = _members(tree, _COLORS)
    classes = _members(tree, _CLASSES)
    found = [rows for value in classes if (rows := _collection(value, path))]
    if found:
        # Datumaro has the names twice, and only `label_map` has their numbers.
        rows = max(found, key=lambda rows: rows[0].id is not None)
        return _with_colors(rows, colors[0], path) if colors else rows
    if colors and not classes and (of_colors := _collection(colors[0], path)):
        return of_colors
    inner = (_within(value, path, depth - 1) for value in tree.values()) if depth else ()
    return next(filter(None, inner), None)


def _with_colors(rows: list[Row], colors: Any, path: str) -> list[Row]:
    if isinstance(colors, Mapping):
        by_key = {str(key): value for key, value in colors.items()}
        keys = [(row.name, str(n if row.id is None else row.id)) for n, row in enumerate(rows)]
        colors = [by_key.get(name, by_key.get(number)) for name, number in keys]
    elif whole_number(colors[0]) is not None and len(colors) >= 3 * len(rows):  # as Pillow has it
        colors = [colors[start : start + 3] for start in range(0, 3 * len(rows), 3)]
    if len(colors) != len(rows):
        message = f"has {count(len(rows), 'class')} and {count(len(colors), 'color')}"
        raise BAD_PALETTE.error(path, message, "Give each class one color, in the same order.")
    return [
        row if color is None else replace(row, color=parse_color(color, path, row.place))
        for row, color in zip(rows, colors, strict=True)
    ]


def _collection(value: Any, path: str) -> list[Row] | None:
    if isinstance(value, Mapping):
        rows = [_keyed_row(str(key), entry, path) for key, entry in value.items()]
    elif isinstance(value, list) and as_color(value) is None:
        rows = [_listed_row(entry, number, path) for number, entry in enumerate(value)]
    else:
        return None
    found = [row for row in rows if row]
    if len(found) < len(rows):
        return None
    # Sorted keys put "10" before "2", while a list of colors beside them goes by the numbers.
    return in_id_order(found) if isinstance(value, Mapping) else found


def _keyed_row(key: str, value: Any, path: str) -> Row | None:
    """The key is a name, a number or a color, and the value is the rest."""
    # Six digits are a color only with a mark before them.
    color = None if whole_number(key) is not None else as_color(key)
    number = whole_number(key)
    row = _record(value, path, key) if isinstance(value, Mapping) else _parts(value, key)
    if row is None:
        return None
    if color and row.color is None:
        return replace(row, color=color, name=row.name or f"class_{row.id}")
    if number is not None:
        return replace(row, id=number if row.id is None else row.id, name=row.name or key)
    if (row.color, row.id, row.index) == (None, None, None):
        return None  # A word for a word is a setting.
    return replace(row, name=row.name or key)


def _listed_row(entry: Any, number: int, path: str) -> Row | None:
    place = f"class {number + 1}"
    row = _record(entry, path, place) if isinstance(entry, Mapping) else _parts(entry, place)
    if row is None or row.name:
        return row
    if not row.color:
        return None
    return replace(row, name=str(number if row.id is None else row.id))


def _parts(value: Any, place: str) -> Row | None:
    """A name, a number or a color, or a list with one of each."""
    row = Row("", place=place)
    for part in value if isinstance(value, list) and as_color(value) is None else [value]:
        if as_color(part) and row.color is None:
            row = replace(row, color=as_color(part))
        elif whole_number(part) is not None and row.id is None:
            row = replace(row, id=whole_number(part))
        elif isinstance(part, str) and re.search(r"[^\W\d]", part) and not row.name:
            row = replace(row, name=part)
        else:
            return None
    return row if row != Row("") else None


def _record(entry: Mapping[Any, Any], path: str, place: str) -> Row | None:
    given = {plain_title(str(key)): value for key, value in entry.items() if value is not None}
    fields = {
        meaning: given[found[0]]
        for meaning, titles in _FIELDS.items()
        if (found := [title for title in titles if title in given])
    }
    channels = ("r", "g", "b")
    if given.keys() >= set(channels):
        fields["color"] = [given[channel] for channel in channels]
    if not fields or not isinstance(fields.get("name", ""), str | int):
        return None
    for meaning in ("color", "index"):
        _refuse_typo(given, meaning, fields, path, place)
    numbers = {
        what: parse_number(fields[what], what, path, place)
        for what in ("id", "index")
        if what in fields and fields[what] != "ignore"
    }
    name = str(fields.get("name", ""))
    index = numbers.get("index")
    if fields.get("index") == "ignore" or _is_ignored(name, index, given):
        index = IGNORE
    color = parse_color(fields["color"], path, place) if "color" in fields else None
    return Row(name, index, color, numbers.get("id"), place, is_stuff=_is_stuff(given))


def _is_stuff(given: Mapping[str, Any]) -> bool:
    """In the words of COCO, Mapillary, Cityscapes, and maskconv's own palette."""
    has_objects = (given.get(key) for key in ("isthing", "instances", "hasinstances"))
    is_denied = any(_is(value, "false") or _is(value, "0") for value in has_objects)
    return is_denied or _is(given.get("stuff"), "true")


def _is_ignored(name: str, index: int | None, given: Mapping[str, Any]) -> bool:
    if index == -1 or _is(given.get("ignore"), "true"):
        return True
    is_void = fold(name).rpartition("--")[2] in VOID_NAMES  # Mapillary has `void--unlabeled`.
    if index == DEFAULT_IGNORE:
        return is_void or "trainid" in given
    is_left_out = _is(given.get("evaluate"), "false") or _is(given.get("ignoreineval"), "true")
    return is_void and is_left_out


def _is(value: object, word: str) -> bool:
    return str(value).casefold() == word


def _refuse_typo(
    given: Mapping[str, Any], meaning: str, fields: Mapping[str, Any], path: str, place: str
) -> None:
    """Other keys are passed over, and a mistyped one must not be."""
    for key in given if meaning not in fields else ():
        if len(key) <= len(meaning) + 1 and (near := near_match(key, [meaning])):
            raise BAD_PALETTE.error(path, f"the key {key!r} is unknown", near.strip(), place)


def _with_declared_void(rows: Sequence[Row], tree: Mapping[Any, Any]) -> list[Row]:
    keys = ("ignoreindex", "ignorelabel", "ignoreid", "voidlabel")
    void = {whole_number(value) for key, value in tree.items() if plain_title(str(key)) in keys}
    values = [number if row.id is None else row.id for number, row in enumerate(rows)]
    if not void.intersection(values) and all(row.index != IGNORE for row in rows):
        return list(rows)
    if any(row.index not in (None, IGNORE) for row in rows):
        return list(rows)
    # The rows after a void one get lower indices, so each keeps its stored value as its id.
    return [
        replace(row, id=value, index=IGNORE if value in void else row.index)
        for row, value in zip(rows, values, strict=True)
    ]
