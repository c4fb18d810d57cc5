"""A COCO file's structure: which annotations belong to which image and category.

Annotations stay as views of the file's bytes. Only a worker parses their geometry.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import UNSET, Raw, Struct

from maskconv.files.json_text import decode, member
from maskconv.model import Convert, Fix, LabelError, Rule, Safety, Size
from maskconv.palette.rows import whole_number
from maskconv.palette.tool_tables import Category

NOT_COCO_INSTANCES = Rule(
    "not-coco-instances",
    "error",
    "A file looks like COCO, but is not an instances file with `images`, `annotations` and "
    "`categories`. Results files list no images, and panoptic files keep their pixels in PNGs.",
)

Id = int | str

_MASK = re.compile(rb'"segmentation"\s*:[\s\[\],]*(?:\{|"?-?[0-9])')


class Image(Struct, gc=False):
    id: int | float | str
    file_name: str | None = None
    width: float | None = None
    height: float | None = None
    coco_url: str | None = None

    @property
    def name(self) -> str:
        """LVIS 1.0 names its images only by URL."""
        return self.file_name or "/".join((self.coco_url or "").split("/")[-2:])

    @property
    def size(self) -> Size:
        """(0, 0) unless both sides are recorded, positive and whole."""
        width, height = self.width or 0.0, self.height or 0.0
        is_known = 0 < width < 1e16 and 0 < height < 1e16 and width % 1 == height % 1 == 0
        return (int(width), int(height)) if is_known else (0, 0)


class Head(Struct, gc=False):
    """An annotation without its segmentation."""

    image_id: int | float | str
    category_id: int | float | str
    id: Any = UNSET
    iscrowd: Any = UNSET
    area: Any = UNSET
    ignore: Any = None
    bbox: Raw = Raw()  # Immutable, and only its presence matters.


class _CategoryId(Struct):
    id: Any = None


@dataclass(frozen=True)
class CocoFile:
    path: str
    top: dict[str, Raw]
    categories: list[Category]
    images: list[Image]
    annotations: list[Raw]
    heads: list[Head]
    text_category_ids: bool
    names: dict[Id, str | None] = field(default_factory=dict)  # None: one id, two names

    def positions(self) -> dict[Id, int]:
        """Each category's place in the list. Of a repeated id, loaders keep the last."""
        return {category.id: number for number, category in enumerate(self.categories)}

    def label(self, head: Head) -> str | None:
        return self.names.get(as_id(head.category_id))

    @cached_property
    def image_ids(self) -> set[Id]:
        return {as_id(image.id) for image in self.images}

    @cached_property
    def used_ids(self) -> set[Id]:
        """The category ids that annotations have, listed or not."""
        return set(map(as_id, {head.category_id for head in self.heads}))

    def used_names(self) -> list[str]:
        """A name is here once for each of its ids that is in use."""
        return [name for key, name in self.names.items() if name and key in self.used_ids]

    @cached_property
    def only_crowds(self) -> bool:
        return bool(self.heads) and all(is_crowd(head.iscrowd) for head in self.heads)


class Share(NamedTuple):
    """One image's share of a COCO file, so that the whole file never travels."""

    size: Size
    annotations: list[Raw]
    labels: list[str | None]  # each annotation's category; None if the file leaves it unclear
    is_among_boxes: bool = False  # Its file has no masks, which one finding has said for all.
    position: int = 0  # of the image in the file's list
    is_predicted: bool = False  # It is of a results file, which records no size.


def rewriting(path: str, *, safe: bool, mend: bool = False, remap_ids: bool = False) -> Fix:
    """What one fault asks for. `review` joins these into one rewrite of the files."""
    rewrite = Convert("coco", "coco", remap_ids=remap_ids, mend=mend)
    return Fix(rewrite, (path,), Safety.safe_if(safe))


def as_id(value: object) -> Id:
    """VIA writes "7" in one place and 7 in another."""
    if type(value) is int:
        return value
    number = whole_number(value)
    return str(value) if number is None else number


def is_crowd(flag: object) -> bool:
    return flag not in (UNSET, 0, None, "0")


def has_mask(annotation: Raw) -> bool:
    return _MASK.search(annotation) is not None


def load(top: dict[str, Raw] | list[Raw], path: str) -> CocoFile:
    if isinstance(top, list):
        hint = (
            "Give the instances file. To score results, run `maskconv compare INSTANCES RESULTS`."
        )
        raise NOT_COCO_INSTANCES.error(path, "is a bare list: a results file", hint)
    for key in ("images", "categories"):
        if key not in top:
            raise NOT_COCO_INSTANCES.error(path, f"has no `{key}`", "Export it as COCO instances.")
    annotations: list[Raw] = member(top, "annotations", list[Raw], path) or []
    if annotations and b'"segments_info"' in bytes(annotations[0]):
        hint = "Convert it with `maskconv convert --from panoptic`."
        raise NOT_COCO_INSTANCES.error(path, "is a panoptic file: its pixels are in PNGs", hint)

    categories: list[Category] = member(top, "categories", list[Category], path) or []
    raw_ids = member(top, "categories", list[_CategoryId], path) or []
    file = CocoFile(
        path,
        top,
        categories,
        member(top, "images", list[Image], path) or [],
        annotations,
        _heads(top, annotations, path),
        any(isinstance(category.id, str) for category in raw_ids),
    )
    for category in categories:
        if file.names.setdefault(category.id, category.label) != category.label:
            file.names[category.id] = None
    return file


def _heads(top: dict[str, Raw], annotations: list[Raw], path: str) -> list[Head]:
    try:
        return member(top, "annotations", list[Head], path) or []
    except LabelError:  # Again one by one, to name the annotation.
        for number, raw in enumerate(annotations):
            known = decode(raw, _CategoryId, path, f"annotations[{number}]").id
            decode(
                raw,
                Head,
                path,
                f"annotations[{number}]" if known is None else f"annotation {known}",
            )
        raise
