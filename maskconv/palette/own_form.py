"""Reading and writing `palette.yml`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from maskconv.files.yaml_tree import Section, parse_yaml
from maskconv.messages import near_match
from maskconv.model import IGNORE, LabelError
from maskconv.palette.rows import BAD_PALETTE, Row, Table, parse_color, parse_number

_TOP_KEYS = ("classes", "ignore_index")
_ROW_KEYS = ("name", "color", "id", "index", "stuff")
_NOTHING = (None, "", "~", "null", "none")
_PLAIN_NAME = re.compile(r"(?!(?i:yes|no|true|false|on|off|null)$)[A-Za-z_]\w*( \w+)*", re.ASCII)
_UNQUOTED_HEX = re.compile(r"^(?!classes:)[^#]*:\s+(#[0-9a-f]{6})\b", re.IGNORECASE)


def parse(text: str, path: str) -> Any:
    for number, line in enumerate(text.split("\n"), 1):
        if match := _UNQUOTED_HEX.match(line):
            message = f"YAML reads the unquoted {match[1]} as a comment"
            raise BAD_PALETTE.error(path, message, f'Write "{match[1]}".', f"line {number}")
    tree, repeats = parse_yaml(text, path, typed=False)
    if repeats:
        raise LabelError(*(BAD_PALETTE.take_over(repeat) for repeat in repeats))
    return tree


def read(tree: Any, path: str) -> Table:
    """The long form, or a short one: `name: color`, or a list of names."""
    ignore: int | None = IGNORE
    classes = tree
    if isinstance(tree, Mapping):
        keys = {str(key).casefold(): key for key in tree}
        if (key := keys.get("ignore_index")) is not None:
            ignore = _ignore_index(tree[key], path, _line(tree, key))
        if "classes" in keys:
            classes = _known_keys(tree, _TOP_KEYS, path)["classes"]
        else:
            classes = Section()
            classes.update({name: color for name, color in tree.items() if name != key})
            classes.places = getattr(tree, "places", {})
    if isinstance(classes, Mapping):
        rows = [_named_row(str(k), v, path, _line(classes, k)) for k, v in classes.items()]
    elif isinstance(classes, list | tuple):
        rows = [_listed_row(entry, path, f"row {n}") for n, entry in enumerate(classes, 1)]
    else:
        hint = "Write one `name: [r, g, b]` on each line, with a space after the colon."
        raise BAD_PALETTE.error(path, "lists no classes", hint)
    return Table(rows, ignore)


def _line(mapping: Any, key: object) -> str:
    return mapping.where(key)[1] if isinstance(mapping, Section) else ""


def _is_nothing(value: object) -> bool:
    return (value.casefold() if isinstance(value, str) else value) in _NOTHING


def _ignore_index(value: object, path: str, place: str) -> int | None:
    if _is_nothing(value):
        return None
    number = parse_number(value, "ignore_index", path, place)
    if not 0 <= number <= 255:
        message = f"ignore_index {number} does not fit a uint8 mask"
        raise BAD_PALETTE.error(path, message, "Use 255, or null for none.", place)
    return number


def _known_keys(mapping: Mapping[Any, Any], known: tuple[str, ...], path: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in mapping.items():
        name = str(key).casefold()
        if name not in known or name in fields:
            hint = f"{near_match(name, set(known) - {name})}The keys here are {', '.join(known)}."
            message = f"the key {key!r} is {'repeated' if name in fields else 'unknown'}"
            raise BAD_PALETTE.error(path, message, hint, _line(mapping, key))
        fields[name] = value
    return fields


def _named_row(name: str, value: object, path: str, place: str) -> Row:
    if isinstance(value, Mapping):
        return _row({"name": name} | _known_keys(value, _ROW_KEYS[1:], path), path, place)
    return _row({"name": name, "color": value}, path, place)


def _listed_row(entry: object, path: str, place: str) -> Row:
    if not isinstance(entry, Mapping):
        return _row({"name": entry}, path, place)
    place = _line(entry, None) or place
    if len(entry) == 1 and str(name := next(iter(entry))).casefold() not in _ROW_KEYS:
        return _named_row(str(name), entry[name], path, place)
    return _row(_known_keys(entry, _ROW_KEYS, path), path, place)


def _row(fields: dict[str, Any], path: str, place: str) -> Row:
    name = fields.get("name")
    if not isinstance(name, str | int):
        hint = "Write it as `- {name: road, color: [128, 64, 128]}`."
        raise BAD_PALETTE.error(path, "a row has no name", hint, place)
    given = {key: value for key, value in fields.items() if not _is_nothing(value)}
    return Row(
        str(name),
        parse_index(given["index"], path, place) if "index" in given else None,
        parse_color(given["color"], path, place) if "color" in given else None,
        parse_number(given["id"], "id", path, place) if "id" in given else None,
        place,
        is_stuff=_parse_switch(given.get("stuff", False), path, place),
    )


def _parse_switch(value: object, path: str, place: str) -> bool:
    word = str(value).strip().casefold()
    if word not in ("true", "yes", "1", "false", "no", "0"):
        raise BAD_PALETTE.error(path, f"stuff cannot be {value!r}", "Write true or false.", place)
    return word in ("true", "yes", "1")


def parse_index(value: object, path: str, place: str) -> int:
    if str(value).strip().casefold() == "ignore":
        return IGNORE
    index = parse_number(value, "index", path, place)
    if index < 0:
        hint = "Write `ignore` as the index of an ignored label."
        raise BAD_PALETTE.error(path, f"the index {index} is negative", hint, place)
    return index


def dump(
    rows: Iterable[Row],
    ignore_index: int | None,
    *,
    comments: Mapping[Row, str] | None = None,
    ascii_only: bool = False,
) -> str:
    lines = [f"ignore_index: {'null' if ignore_index is None else ignore_index}", "classes:"]
    for row in rows:
        comment = f"  # {comments[row]}" if comments and row in comments else ""
        lines.append(f"  - {_flow(row, ascii_only)}{comment}")
    return "\n".join(lines) + "\n"


def _flow(row: Row, ascii_only: bool) -> str:
    fields = {
        "name": row.name,
        "index": "ignore" if row.index == IGNORE else row.index,
        "color": list(row.color) if row.color else None,
        "id": row.id,
        "stuff": True if row.is_stuff else None,
    }
    given = {key: value for key, value in fields.items() if value is not None}
    if _PLAIN_NAME.fullmatch(row.name):
        words = {key: "true" if value is True else value for key, value in given.items()}
        return "{" + ", ".join(f"{key}: {word}" for key, word in words.items()) + "}"
    import yaml  # Only now, since it takes a tenth of a short run to import.

    return yaml.safe_dump(
        given,
        default_flow_style=True,
        sort_keys=False,
        allow_unicode=not ascii_only and row.name.isprintable(),
        width=math.inf,
    ).strip()
