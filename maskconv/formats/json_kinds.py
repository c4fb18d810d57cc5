"""Telling labelme files from COCO files and other JSON."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Raw, Struct

from maskconv.files.json_text import member, read_json
from maskconv.job import Item
from maskconv.model import Finding, LabelError, Rule

NOT_A_LABEL_FILE = Rule(
    "not-a-label-file",
    "warning",
    "A JSON file among the labels is not in the format being read, and was passed over.",
)


class Survey(NamedTuple):
    kind: str  # labelme, coco, other, or broken
    labels: tuple[str, ...] = ()


class _Labeled(Struct):
    label: str | int = ""


def kind_of(top: dict[str, Raw] | list[Raw]) -> str:
    if isinstance(top, list):  # A results file, which the COCO reader then names.
        return "coco" if top and b'"image_id"' in bytes(top[0]) else "other"
    if top.keys() & {"shapes", "imagePath", "imageData"}:
        return "labelme"
    return "coco" if top.keys() & {"images", "annotations"} else "other"


def survey(encoding: str, item: Item) -> Survey:
    """A quick first look. Faults are left for the real reader to report."""
    try:
        top = read_json(item.path, encoding)
        if isinstance(top, list) or kind_of(top) != "labelme":
            return Survey(kind_of(top))
        shapes = member(top, "shapes", list[_Labeled], item.path) or ()
    except LabelError:
        return Survey("broken")
    return Survey("labelme", tuple(str(shape.label) for shape in shapes))


def passed_over(path: str, kind: str, wanted: str) -> Finding:
    what = {"labelme": "is a labelme file", "coco": "is a COCO file"}
    message = f"{what.get(kind, f'is not {wanted}')}, and was passed over"
    return NOT_A_LABEL_FILE.at(path, message, "Nothing to do, unless it should hold labels.")
