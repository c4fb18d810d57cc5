"""A COCO file's categories against the class count, and against the other splits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import zip_longest

from maskconv.formats.coco.file import CocoFile, as_id, rewriting
from maskconv.formats.coco.structure import REPEATED_CATEGORY, about
from maskconv.messages import count, some
from maskconv.model import Finding, Rule
from maskconv.palette.rows import fold, is_object
from maskconv.palette.tool_tables import Category

TOO_MANY_CATEGORIES = Rule(
    "too-many-categories",
    "error",
    "A COCO file lists more categories than `num_classes`. A detector does not count the "
    "background in that number. Training stops at the first object of an extra category. This is "
    "only a warning while no annotation has one.",
)
TOO_FEW_CATEGORIES = Rule(
    "too-few-categories",
    "warning",
    "A detector's `num_classes` is larger than the number of categories in its file, often "
    "because it is still COCO's 80. Training runs, but evaluation stops with a KeyError when one "
    "of the extra classes is predicted.",
)
SPARSE_IDS = Rule(
    "sparse-ids",
    "error",
    "Category ids do not count up from 0, or from `--first-id`. DETR and hand-written loaders use "
    "the id as the class, and fail. PaddleDetection and detectron2 renumber, and do not mind. This "
    "is only a warning unless `--num-classes`, `--first-id` or a palette is given.",
)
UNUSED_CATEGORY = Rule(
    "unused-category",
    "warning",
    "No annotation uses a category. A trainer still counts it as a class, so `num_classes` must "
    "count it too. Roboflow adds such a category, with id 0.",
)
SPLITS_DIFFER = Rule(
    "splits-differ",
    "error",
    "Two COCO files have different categories, ids or order. Trainers number each file on its "
    "own, so a class means one thing in training and another in evaluation.",
)

_KEEP_ONE = "Keep one entry for each name, with all of its annotations."


def names_used_twice(file: CocoFile) -> list[str]:
    """The names that have annotations under two ids."""
    return [name for name, times in Counter(file.used_names()).items() if times > 1]


def _spare_twins(file: CocoFile) -> list[Category]:
    """The unused entries whose name another entry has, which a rewrite removes."""
    names = Counter(file.names.values())
    return [c for c in file.categories if c.id not in file.used_ids and names[c.label] > 1]


def _with_ids(categories: Iterable[Category]) -> str:
    return some(f"{category.label!r} (id {category.id})" for category in categories)


def check_repeats(file: CocoFile) -> Iterator[Finding]:
    yield from check_merged(file)
    names = Counter(c.label for c in file.categories)
    merged = names_used_twice(file)
    if twice := [repr(name) for name, times in names.items() if times > 1 and name not in merged]:
        message = f"lists {some(twice)} more than once"
        fix = rewriting(file.path, safe=True)
        yield REPEATED_CATEGORY.at(
            file.path, message, _KEEP_ONE, "categories", as_warning=True, fix=fix
        )


def check_merged(file: CocoFile) -> Iterator[Finding]:
    if twice := names_used_twice(file):
        entries = _with_ids(c for c in file.categories if c.label in twice)
        message = f"has annotations under two ids with one name: {entries}"
        hint = (
            "If they are different classes, give each its own name. If they are one class, every "
            "conversion merges them, and `maskconv remap` writes such a file."
        )
        yield REPEATED_CATEGORY.at(file.path, message, hint, "categories", as_warning=True)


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
    fix = None
    if len({category.label for category in file.categories}) <= num_classes:
        hint = f"{_KEEP_ONE} Then num_classes is large enough."
        fix = rewriting(file.path, safe=True)
    if heads := [head for head in file.heads if as_id(head.category_id) in excess]:
        holders = {as_id(head.image_id) for head in heads}
        names = [image.name for image in file.images if as_id(image.id) in holders]
        message += f"; they are in {count(len(names), 'image')}: {some(names, 20)}"
        yield about(TOO_MANY_CATEGORIES, file, heads[:1], message, hint, fix=fix)
    else:
        yield TOO_MANY_CATEGORIES.at(
            file.path, message, hint, "categories", as_warning=True, fix=fix
        )


def check_spare(file: CocoFile, num_classes: int, setting: str) -> Iterator[Finding]:
    if 0 < (total := len(file.categories)) < num_classes:
        message = f"lists {count(total, 'category')}, but num_classes is {num_classes}"
        hint = f"Set num_classes to {total}{setting}. A detector counts no background."
        yield TOO_FEW_CATEGORIES.at(file.path, message, hint, "categories")


def check_dense(file: CocoFile, first_id: int, *, as_warning: bool) -> Iterator[Finding]:
    ids = sorted({category.id for category in file.categories})
    if ids != list(range(first_id, first_id + len(ids))):
        message = f"has the category ids {some(ids, 8)}, which do not count up from {first_id}"
        if len(ids) == 1:
            message = f"has one category, whose id is {ids[0]} and not {first_id}"
        hint = "Renumber them."
        if from_one := ids == list(range(1, len(ids) + 1)):
            hint = "If the trainer counts from 1, add --first-id 1. If not, renumber them."
        fix = rewriting(file.path, safe=not (as_warning and from_one), remap_ids=True)
        yield SPARSE_IDS.at(file.path, message, hint, "categories", as_warning=as_warning, fix=fix)


def check_unused(files: Sequence[CocoFile]) -> Iterator[Finding]:
    """Over all splits together. A class that only one of them lacks is another rule's."""
    if not any(file.heads for file in files):
        return
    used = {name for file in files for name in file.used_names()}
    file = files[0]
    used_ids = {(key, other.names.get(key)) for other in files for key in other.used_ids}
    if twins := [c for c in _spare_twins(file) if (c.id, c.label) not in used_ids]:
        message = f"no annotation uses {_with_ids(twins)}"
        fix = rewriting(file.path, safe=True)
        yield UNUSED_CATEGORY.at(file.path, message, _KEEP_ONE, "categories", fix=fix)
    # An id with two names is an error of its own.
    if unused := [
        c for c in file.categories if c.label not in used and c not in twins and file.names[c.id]
    ]:
        hint = f"Count them in num_classes. {_removal(unused, used)}"
        yield UNUSED_CATEGORY.at(
            file.path, f"no annotation uses {_with_ids(unused)}", hint, "categories"
        )


def _removal(unused: list[Category], used: Collection[str]) -> str:
    # --drop goes by name, in any letter case, so it would take a namesake's annotations too.
    if set(map(fold, used)).intersection(fold(category.label) for category in unused):
        return "Or delete each unused entry from `categories`, in every split."
    return "Or remove a category that no split uses with --drop NAME, for every split alike."


def check_placeholder(
    files: Sequence[CocoFile], drop: Iterable[str], *, rewrites: bool
) -> Iterator[Finding]:
    """For a conversion without a palette: the unused id 0 that Roboflow adds."""
    file = files[0]
    first = next((category for category in file.categories if category.id == 0), None)
    if first is None or not file.heads or any(0 in other.used_ids for other in files):
        return
    if not is_object(first.label) or fold(first.label) in map(fold, drop):
        return
    used = {name for other in files for name in other.used_names()}
    message = f"no annotation uses {_with_ids([first])}"
    if first in _spare_twins(file) and not rewrites:  # Rewriting is how it is removed.
        message += ", which repeats the name of another category"
        hint = "The output has one class of that name. A trainer that reads this file counts two."
    elif first.label not in used:
        message += ", but it is a class of the output"
        hint = f"Count it in num_classes. {_removal([first], used)}"
    else:
        return
    yield UNUSED_CATEGORY.at(file.path, message, hint, "categories")


def check_splits(files: Sequence[CocoFile], *, ids_matter: bool) -> Iterator[Finding]:
    def entries(file: CocoFile) -> list[str]:
        return [_with_ids([c]) if ids_matter else repr(c.label) for c in file.categories]

    for file in files[1:]:
        ours = entries(file)
        theirs = entries(files[0])
        if ours == theirs:
            continue
        pairs = enumerate(zip_longest(ours, theirs, fillvalue="missing"))
        position, here, there = next((n, a, b) for n, (a, b) in pairs if a != b)
        yield SPLITS_DIFFER.at(
            file.path,
            f"class {position} is {here} here, but {there} in {files[0].path}",
            "Give every split one list of categories, matched by name.",
            "categories",
            fix=rewriting(file.path, safe=True, remap_ids=True),
        )
