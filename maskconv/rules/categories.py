"""A COCO file's categories against the class count, and against the other splits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from maskconv.formats.coco_file import CocoFile, as_id
from maskconv.model import Finding, Rule
from maskconv.phrases import count, some
from maskconv.rules.coco import REPEATED_CATEGORY, about
from maskconv.rules.mends import THEN_REPLACE, convert_command, scope

TOO_MANY_CATEGORIES = Rule(
    "too-many-categories",
    "error",
    "A COCO file lists more categories than `num_classes`, which for a detector counts no "
    "background. Training stops at the first object of a class beyond it. A warning while no "
    "annotation uses the excess.",
)
TOO_FEW_CATEGORIES = Rule(
    "too-few-categories",
    "warning",
    "A detector's `num_classes` exceeds its file's categories, often because it is still COCO's "
    "80. Training runs, but evaluation raises a KeyError when a spare class is predicted.",
)
SPARSE_IDS = Rule(
    "sparse-ids",
    "error",
    "Category ids do not count up from 0, or from `--first-id`. DETR and hand-written loaders use "
    "the id as the class, and fail. PaddleDetection and detectron2 renumber, and do not mind. A "
    "warning unless `--num-classes`, `--first-id` or a palette is given.",
)
UNUSED_CATEGORY = Rule(
    "unused-category",
    "warning",
    "No annotation uses a category. It still takes a class slot, so `num_classes` must count it. "
    "Roboflow adds such a category, with id 0.",
)
SPLITS_DIFFER = Rule(
    "splits-differ",
    "error",
    "Two COCO files have different categories, ids or order. Trainers number each file on its "
    "own, so a class means one thing in training and another in evaluation.",
)


def remap_command(files: Sequence[CocoFile], first_id: int) -> str:
    """The end of a hint. Splits that were numbered apart would give one class different ids."""
    start = ["--first-id", first_id] if first_id else []
    path = scope([file.path for file in files])
    return f", {THEN_REPLACE}{convert_command('remap', path, *start)}"


def check_repeats(file: CocoFile, remap: str) -> Iterator[Finding]:
    names = Counter(category.label for category in file.categories)
    if twice := [repr(name) for name, times in names.items() if times > 1]:
        message = f"lists {some(twice)} more than once"
        hint = "Merge the entries of one name" + remap
        yield REPEATED_CATEGORY.at(file.path, message, hint, "categories", mild=True)


def check_count(file: CocoFile, num_classes: int, setting: str) -> Iterator[Finding]:
    total = len(file.categories)
    if total <= num_classes:
        return
    excess = {key for key, position in file.positions().items() if position >= num_classes}
    message = (
        f"the file lists {count(total, 'category')}, but num_classes is {num_classes}, which "
        f"leaves no class for {some(repr(c.label) for c in file.categories[num_classes:])}"
    )
    hint = (
        f"Set num_classes to {total}{setting}. If some of these are one class, give them one "
        "`index` in a palette and run `maskconv remap` with it."
    )
    if heads := [head for head in file.heads if as_id(head.category_id) in excess]:
        holders = {as_id(head.image_id) for head in heads}
        names = [image.name for image in file.images if as_id(image.id) in holders]
        message += f"; they are in {count(len(names), 'image')}: {some(names, 20)}"
        yield about(TOO_MANY_CATEGORIES, file, heads[:1], message, hint)
    else:
        yield TOO_MANY_CATEGORIES.at(file.path, message, hint, "categories", mild=True)


def check_spare(file: CocoFile, num_classes: int, setting: str) -> Iterator[Finding]:
    if 0 < (total := len(file.categories)) < num_classes:
        message = f"lists {count(total, 'category')}, but num_classes is {num_classes}"
        hint = f"Set num_classes to {total}{setting}. A detector counts no background."
        yield TOO_FEW_CATEGORIES.at(file.path, message, hint, "categories")


def check_dense(file: CocoFile, first_id: int, remap: str, *, mild: bool) -> Iterator[Finding]:
    ids = sorted({category.id for category in file.categories})
    if ids != list(range(first_id, first_id + len(ids))):
        message = f"has the category ids {some(ids, 8)}, which do not count up from {first_id}"
        from_one = ids == list(range(1, len(ids) + 1))
        lead = "If the trainer counts from 1, add --first-id 1. Else renumber" * from_one
        hint = f"{lead or 'Renumber'} them{remap}"
        yield SPARSE_IDS.at(file.path, message, hint, "categories", mild=mild)


def check_unused(files: Sequence[CocoFile]) -> Iterator[Finding]:
    """Over all splits together. A class that only one of them lacks is another rule's."""
    if not any(file.heads for file in files):
        return
    used = {
        (key, file.names.get(key))
        for file in files
        for key in map(as_id, {head.category_id for head in file.heads})
    }
    file = files[0]
    if unused := [c for c in file.categories if (c.id, file.names[c.id]) not in used]:
        message = f"no annotation uses {some(f'{c.label!r} (id {c.id})' for c in unused)}"
        hint = "Count them in num_classes, or remove them with `maskconv remap --drop NAME`."
        yield UNUSED_CATEGORY.at(file.path, message, hint, "categories")


def check_splits(files: Sequence[CocoFile], remap: str, *, ids_matter: bool) -> Iterator[Finding]:
    def entries(file: CocoFile) -> list[str]:
        return [f"{c.label!r}" + f" (id {c.id})" * ids_matter for c in file.categories]

    for file in files[1:]:
        ours, theirs = entries(file), entries(files[0])
        if ours == theirs:
            continue
        pairs = zip([*ours, "missing"], [*theirs, "missing"], strict=False)
        position, (here, there) = next(pair for pair in enumerate(pairs) if len({*pair[1]}) > 1)
        yield SPLITS_DIFFER.at(
            file.path,
            f"class {position} is {here} here, but {there} in {files[0].path}",
            "Give every split one list of categories" + remap,
            "categories",
        )
