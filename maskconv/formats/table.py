"""The table of formats. A new format is its module and one row here."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING

from maskconv.options import require_choice

if TYPE_CHECKING:
    from maskconv.formats.format import Format

# Each name with its module in this folder. `check` reports in this order. A file goes to
# the first that recognizes it, and COCO takes any JSON file that has `annotations`.
_MODULES = {
    "rgb": "masks.rgb",
    "index": "masks.index",
    "ids": "masks.ids",
    "labelme": "labelme",
    "panoptic": "panoptic",
    "label-studio": "label_studio",
    "coco": "coco",
    "yolo": "yolo",
    "cvat": "cvat",
    "supervisely": "supervisely",
    "via": "via",
    "isat": "isat",
    "cityscapes": "cityscapes",
    "labelme-folders": "labelme_folders",
    "instances": "instances",
    "per-class": "per_class",
    "rle-csv": "rle_csv",
    "geojson": "vector.geojson",
    "shapefile": "vector.shapefile",
    "geopackage": "vector.geopackage",
}
FORMAT_NAMES = tuple(_MODULES)
_SHORTCUT_FORMATS = ("rgb", "index", "ids", "labelme", "coco")
PLAIN_MASKS = "index"  # what images are taken for when nothing says otherwise
MASKS_BY_CLASS = "per-class"


def format_named(name: str, flag: str = "--from") -> Format:
    """Its module is imported only now."""
    require_choice(flag, name, FORMAT_NAMES)
    found: Format = import_module(f"maskconv.formats.{_MODULES[name]}").FORMAT
    return found


def is_shortcut(source: str | None, target: str | None) -> bool:
    """Between two such formats, both named, each output has the path of its input."""
    return source in _SHORTCUT_FORMATS and target in _SHORTCUT_FORMATS


def all_formats() -> Iterator[tuple[str, Format]]:
    return ((name, format_named(name)) for name in FORMAT_NAMES)
