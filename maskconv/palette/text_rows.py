"""What the readers of CSV and of plain text share."""

from __future__ import annotations

import re

from maskconv.model import IGNORE
from maskconv.palette.own_form import parse_index
from maskconv.palette.rows import (
    DEFAULT_IGNORE,
    Row,
    fold,
    is_object,
    parse_color,
    parse_number,
    whole_number,
)

ACCEPTED = (
    "Accepted: palette.yml; CSV or TSV with a header such as name,r,g,b; lines of `R G B name`, "
    "`name:r,g,b::`, `id name` or one name each; COCO categories; Supervisely meta.json; a YOLO "
    "data.yaml; id2label; nnU-Net's dataset.json; isat.yaml; CVAT's or Label Studio's XML; a "
    "bonnetal config."
)

VOID_NAMES = ("void", "ignore", "ignored", "__ignore__", "unlabeled", "unlabelled")


def is_blank(line: str) -> bool:
    return re.fullmatch(r'[\s,;"]*', line) is not None


def is_comment(line: str) -> bool:
    """`# my classes` is one. `#1 pole` may be a name."""
    return re.match(r"#+(\W|$)", line) is not None


def row_from_cells(cells: dict[str, str], path: str, place: str) -> Row:
    channels = [cells.get(channel) for channel in "rgb"]
    color = channels if any(channels) else cells.get("color")
    written_index, written_id = cells.get("index"), cells.get("id")
    source_id = parse_number(written_id, "id", path, place) if written_id else None
    number = whole_number(written_index)
    index: int | None
    # Under another name, 255 may be the foreground of a mask of 0 and 255.
    if number == -1 or (number == DEFAULT_IGNORE and fold(cells["name"]) in VOID_NAMES):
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
