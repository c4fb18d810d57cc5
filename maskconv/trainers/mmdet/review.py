"""mmdet chooses a file's categories by name, and then numbers them by their place in the file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from maskconv.files.json_text import decode
from maskconv.formats.coco import categories
from maskconv.formats.coco.file import CocoFile, Head, as_id
from maskconv.formats.coco.listing import files_of
from maskconv.formats.coco.reader import is_box
from maskconv.formats.coco.structure import DROPPED_ANNOTATION, about
from maskconv.formats.review import Counted, Review
from maskconv.messages import count, near_match, some
from maskconv.model import Finding, Rule, Size
from maskconv.rules.classes import CLASS_MISSING_FROM_SPLIT
from maskconv.trainers.config import NO_SAMPLES
from maskconv.trainers.mmengine.dataset_classes import DatasetClass
from maskconv.trainers.mmengine.datasets import DatasetSettings

CLASS_ORDER = Rule(
    "class-order",
    "error",
    "mmdet numbers the classes by their place in the COCO file, but names them by their place in "
    "`classes`. In another order, training runs, and every prediction gets another class's name.",
)
CLASS_NOT_IN_FILE = Rule(
    "class-not-in-file",
    "error",
    "A name in mmdet's `classes` is not a category of the COCO file. Names must match exactly. "
    "The objects that were meant are dropped, and later classes move up by one. This is only a "
    "warning if neither happens.",
)


class Loaded(NamedTuple):
    """The dataset that reads a file."""

    dataset: DatasetSettings
    kind: DatasetClass
    names: Sequence[str]


@dataclass(frozen=True)
class CocoReview:
    loaded: Mapping[str, Loaded]  # by the file's path

    def __call__(self, counted: Counted, review: Review) -> Review:
        files, own = files_of(counted.dataset), []
        for file in files:
            loaded = self.loaded[file.path]
            own += [*_check_names(file, loaded), *_check_left_out(file, loaded)]
        if not files:
            return review
        chosen = [_chosen(file, self.loaded[file.path].names) for file in files]
        # A category that `classes` does not name takes no class slot.
        dropped = {categories.UNUSED_CATEGORY.name}
        if all(names == chosen[0] for names in chosen):
            dropped.add(categories.SPLITS_DIFFER.name)
        if len(chosen[0]) < len(files[0].categories):
            dropped.add(CLASS_MISSING_FROM_SPLIT.name)
        names = self.loaded[files[0].path].names
        ids = {category.id for category in files[0].categories if category.name in names}
        rows = [row for row in review.classes if row.id in ids] or review.classes
        return review._replace(
            findings=[*own, *(f for f in review.findings if f.rule not in dropped)],
            classes=tuple(replace(row, index=index) for index, row in enumerate(rows)),
            num_classes=len(names) if list(names) == chosen[0] else None,
        )


def _chosen(file: CocoFile, names: Sequence[str]) -> list[str]:
    return [str(category.name) for category in file.categories if category.name in names]


def _check_names(file: CocoFile, loaded: Loaded) -> Iterator[Finding]:
    dataset, names = loaded.dataset, list(loaded.names)
    path, line = dataset.class_holder.where("classes")
    chosen = _chosen(file, names)
    left_out = [c for c in file.categories if c.name not in names and c.id in file.used_ids]
    others = [str(category.name) for category in left_out]
    missing = [name for name in names if name not in chosen]
    in_order = [str(c.name) for c in file.categories if c.name in names or c in left_out]
    write = f"write {dataset.how_to_name_classes(in_order if len(in_order) <= 30 else None)}"
    write += " in the train, val and test datasets, in the file's order"
    is_harmless = bool(chosen) and not others and chosen == names[: len(chosen)]
    if missing and "classes" not in dataset.class_holder:
        message = (
            f"{dataset.name} names no classes, so mmdet looks for the {len(names)} of "
            f"{dataset.kind} in {file.path}, and finds {len(chosen) or 'none'}"
        )
        hint = f"To use your own classes, {write}.{loaded.kind.if_edited('mmdet')}"
        yield CLASS_NOT_IN_FILE.at(path, message, hint, line, as_warning=is_harmless)
    elif missing:
        message = f"classes has {some(map(repr, missing))}, which {file.path} does not list"
        hint = f"{near_match(missing[0], others)}To use the file's classes, {write}."
        yield CLASS_NOT_IN_FILE.at(path, message, hint, line, as_warning=is_harmless)
    elif twice := [name for name in names if chosen.count(name) > 1]:
        message = f"lists {some(map(repr, twice))} twice, and mmdet gives each entry a class"
        hint = "Keep one entry for each name. `maskconv convert --for mmdet` writes such a file."
        yield CLASS_ORDER.at(file.path, message, hint, "categories")
    elif chosen != names:
        wrong = next(n for n, name in enumerate(names) if chosen[n : n + 1] != [name])
        actual = repr(chosen[wrong]) if wrong < len(chosen) else "missing"
        message = f"class {wrong} is {names[wrong]!r} here, but {actual} in {file.path}"
        hint = (
            f"If all splits list their categories alike, write "
            f"{dataset.how_to_name_classes(chosen if len(chosen) <= 30 else None)}, in the file's "
            "order. A model that is already trained keeps working."
        )
        yield CLASS_ORDER.at(path, message, hint, line)
    if left_out and not missing:
        ids = {category.id for category in left_out}
        heads = [head for head in file.heads if as_id(head.category_id) in ids]
        what = f"is left out, since classes does not name {some(map(repr, others))}"
        hint = f"If that is not what you mean, {write}, and raise num_classes."
        yield about(DROPPED_ANNOTATION, file, heads, what, hint, as_warning=True)


def _check_left_out(file: CocoFile, loaded: Loaded) -> Iterator[Finding]:
    dataset = loaded.dataset
    sizes = {as_id(image.id): image.size for image in file.images}
    if heads := [h for h in file.heads if _has_no_room(file, h, sizes.get(as_id(h.image_id)))]:
        what = "has a box that is under one pixel wide or high, or outside its image"
        hint = "mmdet leaves it out. Correct the box, or the image's size."
        is_all = len(heads) == len(file.heads)
        yield about(DROPPED_ANNOTATION, file, heads, what, hint, as_warning=not is_all)
    if dataset.split != "train":
        return
    limit = 32 if dataset.is_old else dataset.settings.section("filter_cfg").get("min_size")
    if type(limit) is int and (small := [i.name for i in file.images if 0 < min(i.size) < limit]):
        message = (
            f"has {count(len(small), 'image')} under {limit} pixels wide or high, which mmdet "
            f"leaves out: {some(small)}"
        )
        hint = (
            "Use larger photos." if dataset.is_old else "To keep them, lower filter_cfg's min_size."
        )
        is_all = len(small) == len(file.images)
        rule = NO_SAMPLES if is_all else DROPPED_ANNOTATION
        yield rule.at(file.path, message, hint, as_warning=not is_all)


def _has_no_room(file: CocoFile, head: Head, size: Size | None) -> bool:
    """An empty box has a rule of its own."""
    box = decode(head.bbox, object, file.path, "") if len(head.bbox) else None
    if not size or not min(size) or not isinstance(box, list) or not is_box(box):
        return False
    left, top, width, height = box
    is_outside = left >= size[0] or top >= size[1] or left + width <= 0 or top + height <= 0
    return bool(min(width, height) > 1e-5 and (min(width, height) < 1 or is_outside))
