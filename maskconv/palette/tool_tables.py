"""Class tables in other tools' JSON, YAML and XML files."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from msgspec import Raw, Struct

from maskconv.files.json_text import decode, member
from maskconv.files.xml_tree import Element
from maskconv.files.yaml_tree import Section
from maskconv.model import IGNORE
from maskconv.palette.derived import BLACK, with_background, without_repeats
from maskconv.palette.rows import (
    BAD_PALETTE,
    DEFAULT_IGNORE,
    IGNORE_NAME,
    Row,
    Table,
    as_color,
    is_background,
    parse_color,
    parse_number,
    resolve,
    tidy,
    whole_number,
)
from maskconv.palette.text_tables import ACCEPTED


class Category(Struct, frozen=True):
    id: int
    name: str | int
    color: Any = None
    isthing: Any = None

    @property
    def row(self) -> Row:
        return Row(self.label, color=as_color(self.color), id=self.id, is_stuff=self.isthing == 0)

    @property
    def label(self) -> str:
        return tidy(str(self.name)) or f"category_{self.id}"


def category_rows(categories: Iterable[Category]) -> list[Row]:
    """Background, then one class for each name, by ascending id.

    Of two categories with one name the higher id names the class: Roboflow's unused one is 0.
    """
    by_name = {category.label: category for category in sorted(categories, key=lambda c: c.id)}
    kept = sorted(by_name.values(), key=lambda category: category.id)
    return with_background(without_repeats([category.row for category in kept]))


def read_json_table(top: dict[str, Raw] | list[Raw], path: str) -> Table | None:
    """None for a file that may be a palette in maskconv's own form."""
    if isinstance(top, list):
        if not top or bytes(top[0])[:1] != b"{" or b'"name"' not in bytes(top[0]):
            return None
        return _categories([decode(raw, Any, path, "a category") for raw in top], top, path)
    # Only its name tells this table from a short palette, whose first row is index 0.
    if "machine_color" in os.path.basename(path).casefold():
        return Table(_machine_colors({name: member(top, name, Any, path) for name in top}, path))
    if "id2label" in top and "id2color" not in top:  # A Hugging Face model's config.
        return Table(_by_number(member(top, "id2label", dict[str, Any], path) or {}, path))
    if top and all(whole_number(key) is not None and bytes(top[key])[:1] == b'"' for key in top):
        names = {key: member(top, key, str, path) for key in top}
        if not any(map(as_color, names.values())):
            return Table(_by_number(names, path))
    if "labels" in top and top.keys() & {"channel_names", "modality", "numTraining"}:
        return Table(_nnunet(member(top, "labels", dict[str, Any], path) or {}, path))
    if "categories" in top and top.keys() & {"images", "annotations"}:
        return Table(category_rows(member(top, "categories", list[Category], path) or ()))
    if isinstance(entries := member(top, "categories", Any, path), list):
        return _categories(entries, member(top, "categories", list[Raw], path), path)
    if "colors" in top and "type" in top:
        return Table(list(_xanylabeling(top, path)))
    # Supervisely's `id` is a database key, so it is not read.
    entries = member(top, "classes", Any, path)
    if isinstance(entries, list) and entries and _all_have(entries, "title"):
        return Table(list(_colored_names(entries, "title", path)))
    if "shapes" in top:
        raise BAD_PALETTE.error(path, "is a labelme file, not a class table", ACCEPTED)
    return None


def _categories(entries: list[Any], raws: list[Raw], path: str) -> Table | None:
    """COCO's have no background. In any other list, a class with the id 0 keeps that number."""
    if not _all_have(entries, "id") or not _all_have(entries, "name"):
        return None
    if any("trainId" in entry or "index" in entry for entry in entries):
        return None
    if any(whole_number(e["id"]) == 0 and "supercategory" not in e for e in entries):
        return None
    return Table(category_rows(decode(raw, Category, path, "a category") for raw in raws))


def _by_number(names: dict[str, Any], path: str) -> list[Row]:
    """Numbers from 0 without a gap are indices. Any others are ids."""
    numbers = {key: parse_number(key, "number", path, key) for key in names}
    rows = [Row(str(names[key]), id=numbers[key], place=key) for key in names]
    rows.sort(key=lambda row: row.id or 0)
    # ADE20K's and COCO's tables give two classes one name, which a palette does not allow.
    seen: Counter[str] = Counter()
    for position, row in enumerate(rows):
        seen[row.name] += 1
        if seen[row.name] > 1:
            rows[position] = replace(row, name=f"{row.name} {row.id}")
    # After 0 and 128, 255 is one more gray. After 0, 1 and 2, it is the ignore value.
    if 2 < len(rows) <= DEFAULT_IGNORE == rows[-1].id and (rows[-2].id or 0) < len(rows):
        rows[-1] = replace(rows[-1], index=IGNORE)
    return rows


def _nnunet(labels: dict[str, Any], path: str) -> list[Row]:
    """Version 1 has each number's name, and version 2 each name's number."""
    if all(whole_number(key) is not None and isinstance(labels[key], str) for key in labels):
        return _by_number(labels, path)
    rows = []
    for name, value in labels.items():
        place = f"labels.{name}"
        if isinstance(value, list) and len(value) != 1:
            message = f"{name!r} is a region of several values, and a class has one"
            hint = "Write a palette with a row for each value, and give it as --palette."
            raise BAD_PALETTE.error(path, message, hint, place)
        number = parse_number(value[0] if isinstance(value, list) else value, "value", path, place)
        rows.append(Row(name, IGNORE if name == "ignore" else None, id=number, place=place))
    return sorted(rows, key=lambda row: row.id or 0)


def _all_have(entries: list[Any], key: str) -> bool:
    return all(isinstance(entry, dict) and key in entry for entry in entries)


def _colored_names(entries: list[dict[str, Any]], name: str, path: str) -> Iterator[Row]:
    for number, entry in enumerate(entries, 1):
        place = f"class {number}"
        color = parse_color(entry["color"], path, place) if "color" in entry else None
        yield Row("" if entry[name] is None else str(entry[name]), color=color, place=place)


def _machine_colors(colors: dict[str, Any], path: str) -> list[Row]:
    """Supervisely draws class k as (k, k, k), and does not list the unlabeled pixels, 0."""
    rows = []
    for name, value in colors.items():
        color = parse_color([value] * 3 if isinstance(value, int) else value, path, name)
        if len(set(color)) > 1:
            message = f"{name!r} is not gray, as the colors of Supervisely's machine masks are"
            hint = "If this is a palette of your own, take `machine_color` out of its file name."
            raise BAD_PALETTE.error(path, message, hint, name)
        rows.append(Row(name, color=color, id=color[0], place=name))
    if rows and all(row.id for row in rows):
        name_is_taken = any(is_background(row.name) for row in rows)
        rows.append(Row("unlabeled" if name_is_taken else "background", color=BLACK, id=0))
    return sorted(rows, key=lambda row: row.id or 0)


def _xanylabeling(top: dict[str, Raw], path: str) -> Iterator[Row]:
    colors = member(top, "colors", dict[str, Any], path) or {}
    priorities = member(top, "label_priority", dict[str, int], path) or {}
    if unknown := [name for name in priorities if name not in colors]:
        message = f"{unknown[0]!r} has a priority, but no color"
        hint = "Spell each name as it is in `colors`."
        raise BAD_PALETTE.error(path, message, hint, "label_priority")
    for name, value in colors.items():
        gray = value if isinstance(value, int) else None
        color = parse_color(value if gray is None else [gray] * 3, path, name)
        priority = priorities.get(name, 0)
        yield Row(name, color=color, id=gray, place=f"colors.{name}", priority=priority)


def read_yaml_table(tree: Any, path: str) -> Table | None:
    """None for a file that may be a palette in maskconv's own form."""
    if not isinstance(tree, Section):
        return None
    if "labels" in tree.section("dataset"):
        return Table(list(_bonnetal(tree.section("dataset"), path)), ignore_index=None)
    if isinstance(names := tree.get("names"), list | Section) and as_color(names) is None:
        return Table(list(_numbered(names, path)))  # YOLO
    if any(whole_number(key) is not None for key in tree.section("color_map")):
        message = (
            "has a color_map outside a bonnetal `dataset` section, so it is unclear whether its "
            "colors are RGB or BGR, and which of its numberings is the index"
        )
        raise BAD_PALETTE.error(path, message, ACCEPTED, tree.where("color_map")[1])
    return None


def for_ultralytics_masks(table: Table, tree: Section, path: str) -> Table:
    """`label_mapping` gives stored values their classes. The values that it lacks stay."""
    rows = table.rows
    if len(rows) == 1 and tree.keys() & {"masks_dir", "label_mapping"}:
        rows = [Row("background"), replace(rows[0], index=None)]  # One name is a foreground.
    mapping = tree.get("label_mapping")
    if mapping in (None, "", "null", "~") or mapping == {}:
        return table._replace(rows=rows)
    hint = f"Map each stored value to a class from 0 to {len(rows) - 1}, or to ignore_label."
    if not isinstance(mapping, Section):
        place = tree.where("label_mapping")[1]
        raise BAD_PALETTE.error(path, "label_mapping is not a mapping", hint, place)
    by_index = {row.index: row for row in resolve(Table(rows), path)[0]}
    stored: dict[int, Row] = {}
    for key, target in mapping.items():
        place = mapping.where(key)[1]
        if target in ("ignore_label", "", "null", "~", str(DEFAULT_IGNORE)):
            row = Row(IGNORE_NAME, IGNORE)
        elif whole_number(target) in by_index:
            row = by_index[whole_number(target)]
        else:
            raise BAD_PALETTE.error(path, f"label_mapping turns {key} into {target}", hint, place)
        stored[parse_number(key, "stored value", path, place)] = row
    stored |= {n: row for n, row in by_index.items() if n is not None and n not in stored}
    rows = [replace(row, id=value) for value, row in stored.items()]
    unused = [row for row in by_index.values() if row not in stored.values()]
    rows = sorted([*rows, *unused], key=lambda row: (row.index == IGNORE, row.index))
    return Table(rows, stores_ids=True)


def _numbered(names: Any, path: str) -> Iterator[Row]:
    if isinstance(names, Section):
        for key, name in names.items():
            place = names.where(key)[1]
            yield Row(str(name), parse_number(key, "index", path, place), place=place)
    elif isinstance(names, list):
        yield from (Row(str(name), place=f"name {n}") for n, name in enumerate(names, 1))


def _bonnetal(dataset: Section, path: str) -> Iterator[Row]:
    colors = dataset.section("color_map")
    for row in _numbered(dataset["labels"], path):
        if (key := str(row.index)) in colors:
            blue, green, red = parse_color(colors[key], path, colors.where(key)[1])
            row = replace(row, color=(red, green, blue))
        yield row


def united(rows: Iterable[Row]) -> list[Row]:
    """Each name once, after the background."""
    first: dict[str, Row] = {}
    for row in rows:
        first.setdefault(tidy(row.name), replace(row, index=None))
    return with_background(without_repeats(first.values()))


def is_isat_table(tree: Any) -> bool:
    return isinstance(tree, Section) and isinstance(tree.get("label"), list)


def isat_rows(tree: Any, path: str) -> list[Row]:
    """From isat.yaml, where a class's position is its index."""
    hint = "Save the classes again from ISAT, or give another --palette."
    if not is_isat_table(tree):
        raise BAD_PALETTE.error(path, "has no `label` list", hint)
    rows = []
    for number, entry in enumerate(tree["label"], 1):
        name = entry.get("name") if isinstance(entry, Section) else None
        place = f"label {number}"
        if not isinstance(name, str) or not tidy(name):
            raise BAD_PALETTE.error(path, "has no `name`", hint, place)
        rows.append(Row(name, color=as_color(entry.get("color")), place=place))
    return united(rows)


def xml_rows(root: Element) -> list[Row]:
    """The labels of a CVAT export, or of a Label Studio project's config."""
    rows = []
    for element in (inner for top in root.named("meta") or [root] for inner in top.descendants()):
        place = f"line {element.line}"
        if element.tag == "Label" and (name := element.attributes.get("value")):
            rows.append(
                Row(name, color=as_color(element.attributes.get("background")), place=place)
            )
        # In CVAT a tag marks a whole photo, and a label with a parent is a joint of a skeleton.
        elif (
            element.tag == "label"
            and element.text_of("type") != "tag"
            and not element.text_of("parent")
        ):
            rows.append(
                Row(element.text_of("name"), color=as_color(element.text_of("color")), place=place)
            )
    return [row for row in rows if tidy(row.name)]
