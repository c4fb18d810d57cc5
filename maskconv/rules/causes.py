"""Causes that show over a whole set of masks. Each replaces the symptoms that it explains.

A cause has a fix only where the set leaves no doubt about which value is which class.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator

from maskconv.messages import count, some
from maskconv.model import IGNORE, Convert, Finding, Fix, Mark, Rule, Safety
from maskconv.palette.presets import PRESETS
from maskconv.rules import readings
from maskconv.rules.mask_set import MaskSet
from maskconv.rules.masks import VALUE_OUT_OF_RANGE

FOREGROUND_255 = Rule(
    "foreground-255",
    "error",
    "Masks hold 0 and 255 where the trainer needs 0 and 1. As 255 is the usual ignore value, "
    "nothing crashes: the whole foreground is left out of the loss, and the model learns to "
    "predict background everywhere. This is only a warning if other masks do use 1.",
)
IDS_FROM_ONE = Rule(
    "ids-from-one",
    "error",
    "The masks count their classes from 1, so class 0 never occurs and the last one is out of "
    "range. This is only a warning if the number of classes is not given.",
)
NUM_CLASSES_TOO_SMALL = Rule(
    "num-classes-too-small",
    "error",
    "Many masks use the values just above the valid range, so the masks are right and "
    "`num_classes` is wrong. Most often it leaves out the background, which is a class too.",
)
RAW_IDS = Rule(
    "raw-ids",
    "error",
    "The masks hold Cityscapes label ids (0 to 33) or COCO category ids (up to 90), not training "
    "indices. If the number of classes is not given, files named `labelIds` get a warning.",
)
SAVED_AS_GRAY = Rule(
    "saved-as-gray",
    "error",
    "A palette or color mask was converted to gray, so it holds each color's brightness: 38, 75 "
    "and 113 for VOC's classes 1, 2 and 3. This is only a warning if the number of classes is not "
    "given.",
)
BLENDED_EDGES = Rule(
    "blended-edges",
    "error",
    "Some values occur only along the edges between others. The mask was resized with "
    "interpolation, which averages class numbers. This is only a warning as long as those values "
    "are all in range.",
)

_ADE20K_CLASSES = 150


def find_causes(masks: MaskSet, skip: Collection[str]) -> list[Finding]:
    """No file has two causes, unless one is a warning without a fix."""
    causes = [cause for cause in _blended(masks) if cause.rule not in skip]
    # A thin value that other masks hold as well may be a thin class, so its file stays in the set.
    crisp = masks.without(masks.blended).values()
    blurred = [p for cause in causes for p in cause.files if not crisp >= set(masks.blended[p])]
    fixed = [path for cause in causes if cause.correction for path in cause.files]
    # Those of 16-bit instance masks, which often lie in the same folder, say nothing of the rest.
    instances = masks.where(lambda values: max(values) >= 1000 and len(values) > 8)
    masks = masks.without([*blurred, *fixed, *instances])
    for find in (_minus_one, _gray, _binary, _raw_ids, _from_one, _sparse, _void, _too_small):
        for cause in find(masks) if masks.paths else ():
            if cause.rule not in skip:
                causes.append(cause)
                masks = masks.without(cause.files)
    return causes


def _cause(
    rule: Rule,
    files: list[str],
    what: str,
    hint: str,
    values: Collection[int],
    *,
    as_warning: bool = False,
    fix: Fix | None = None,
) -> Finding:
    lead = f"this and {count(len(files) - 1, 'other mask')} hold" if files[1:] else "holds"
    mark = Mark(values=tuple(sorted(values)))
    return rule.at(
        files[0], f"{lead} {what}", hint, as_warning=as_warning, files=files, mark=mark, fix=fix
    )


def _remap(masks: MaskSet, files: list[str], moves: readings.Moves) -> tuple[str, Fix | None]:
    """The sentence that says which value becomes which index, and the fix that does it."""
    named = {old: "ignore" if new == IGNORE else new for old, new in sorted(moves.items())}
    hint = f"Turn {some((f'{old} into {new}' for old, new in named.items()), 12)}."
    held = {value for path in files for value in masks.held[path]}
    indices = [moves.get(value, value) for value in held if value != masks.ignore_index]
    ignores = IGNORE in indices or masks.ignore_index in held - moves.keys()
    if ignores and masks.ignore_index != 255:  # `remap` knows no other without a palette.
        return f"{hint} Use `maskconv remap`, with a palette that has your ignore value.", None
    number = masks.num_classes or max([*indices, *moves.values()]) + 1
    if number > 255:
        return hint, None
    pairs = ",".join(f"{old}={new}" for old, new in named.items())
    remap = Convert("ids", "index", num_classes=number, map=pairs)
    return hint, Fix(remap, tuple(files), Safety.SAFE)


def _blended(masks: MaskSet) -> Iterator[Finding]:
    held = {path: masks.held[path] for path in masks.blended if path in masks.held}
    # A file with other values out of range keeps its own finding.
    files = sorted(p for p in held if not masks.bad(held[p].difference(masks.blended[p], [255])))
    out_of_range = [path for path in files if masks.bad(held[path])]
    in_range = [path for path in files if not masks.bad(held[path])]
    for group, as_warning in ((out_of_range, False), (in_range, True)):
        if group:
            blends = sorted({value for path in group for value in masks.blended[path]})
            hint = "Resize the original again, with nearest-neighbor interpolation, or remove it."
            two_tone = all(held[p].difference(masks.blended[p]) == {0, 255} for p in group)
            fix = None
            # A single value along the edges may be drawn on purpose, as in a trimap.
            if two_tone and len(blends) > 1 and readings.has_one_foreground(masks, group):
                snap = Convert("rgb", "index", palette="binary", unknown="repair")
                fix = Fix(snap, tuple(group), Safety.UNSAFE)
                hint += " Or snap its edges to black and white."
            what = f"values that occur only along edges: {some(blends)}"
            first = masks.blended[group[0]]
            yield _cause(BLENDED_EDGES, group, what, hint, first, as_warning=as_warning, fix=fix)


def _gray(masks: MaskSet) -> Iterator[Finding]:
    if (reading := readings.as_brightness(masks)) is None:
        return
    files, moves, doubt = reading
    hint = f"{doubt} Convert the original color masks if you still have them."
    fix = None
    if not doubt:
        hint, fix = _remap(masks, files, moves)
    meant = {gray: "the ignore value" if n == IGNORE else f"class {n}" for gray, n in moves.items()}
    pairs = some(f"{gray} stands for {name}" for gray, name in meant.items())
    what = f"the gray values of colors, not class numbers: {pairs}"
    yield _cause(
        SAVED_AS_GRAY, files, what, hint, moves, as_warning=masks.num_classes is None, fix=fix
    )


def _binary(masks: MaskSet) -> Iterator[Finding]:
    if frozenset({0, 255}) not in masks.paths or (masks.num_classes or 0) > 255:
        return
    # Where 255 lies beside a class, it is void or one class of several.
    if any(255 in values and not values <= {0, 255} for values in masks.paths):
        return
    others = masks.values() - {0, 255}
    if any(value != 1 and not masks.bad([value]) for value in others):
        return
    files = masks.where(lambda values: 255 in values)
    ignored = masks.ignore_index == 255
    effect = "is the ignore value, so the foreground is never learned"
    what = f"only 0 and 255, and 255 {effect if ignored else 'is out of range'}"
    fix = None
    if masks.void_in:
        hint = (
            f"{masks.void_in} shows that 255 is void, so no {masks.unit} here has a class but "
            "the background. If 255 is a class here after all, give it that class's index with "
            "`maskconv remap --num-classes N --map OLD=NEW`."
        )
    elif masks.num_classes is None and others == {1}:
        hint = (
            "Other masks hold 1, so 255 may be the same class, another class, or void. If it is "
            "the same, check again with --num-classes 2 to get a command."
        )
    elif readings.has_one_foreground(masks, files) and not (others - {1}) & masks.areas:
        remap = Convert("ids", "index", palette="binary")
        fix = Fix(remap, tuple(files), Safety.safe_if(not others))
        hint = "If 255 is the foreground here, turn it into 1." if others else "Turn 255 into 1."
    elif masks.num_classes != 2 and (words := readings.class_words(files)):
        hint = readings.one_file_for_each_class(words)
    else:
        hint = (
            "There seems to be more than one class beside the background, and these masks do not "
            "say which one 255 is. Give it that class's index with "
            "`maskconv remap --num-classes N --map OLD=NEW`."
        )
    # A table that declares void does not show that any class is ever labeled. Other masks do.
    has_classes = masks.void_in not in (None, *(table.path for table in masks.tables))
    may_be_void = ignored and (1 in others or has_classes)
    yield _cause(FOREGROUND_255, files, what, hint, [255], as_warning=may_be_void, fix=fix)


def _minus_one(masks: MaskSet) -> Iterator[Finding]:
    """Beside 0, that is. Masks of -1 and 1 may well have -1 for their background."""
    files = masks.where(lambda held: masks.bad(held) == [-1])
    if files and 0 in masks.values():
        hint, fix = _remap(masks, files, {-1: IGNORE})
        what = f"-1, which labelme and others store for the {masks.unit}s to ignore"
        yield _cause(VALUE_OUT_OF_RANGE, files, what, hint, [-1], fix=fix)


# Each preset with its title, its numbers of classes, and whether it shows streets.
_SETS_WITH_IDS = (("cityscapes", "Cityscapes", (19,), True), ("coco", "COCO", (80, 81), False))


def _raw_ids(masks: MaskSet) -> Iterator[Finding]:
    for preset, title, counts, of_streets in _SETS_WITH_IDS:
        rows = PRESETS[preset]()
        values = masks.values()
        trained = {row.id for row in rows if row.index != IGNORE}
        beyond = sorted(value for value in values if value >= counts[-1])
        if not values <= {row.id for row in rows} or not trained.intersection(beyond):
            continue
        files = masks.where(lambda held: not held.isdisjoint(beyond))  # noqa: B023
        named = of_streets and readings.are_label_ids(files)
        # Values that merely go on from the last class mean that num_classes is too small.
        goes_on = beyond == list(range(counts[-1], counts[-1] + len(beyond))) and beyond[-1] != 33
        # Any set of up to 34 classes fits Cityscapes' ids, but not with a road in most masks.
        roads = len(masks.where(lambda held: 7 in held))
        is_street = 2 * roads > len(files) and {23, 26} <= values  # The sky, and a car.
        telling = named or not of_streets or is_street
        by_count = masks.num_classes in counts and telling and not goes_on
        if not by_count and not (named and masks.num_classes is None):
            continue
        doubtful = readings.may_hold_ids(masks.without(files), of_streets, trained)
        hint = f"If these are {title} labels, turn the ids into training indices."
        fix = None
        if doubtful:
            hint = (
                f"{some(doubtful, 3)} may hold either ids or indices. Convert those masks that "
                f"hold ids with `maskconv remap --palette {preset}`, and no others."
            )
        elif masks.ignore_index != 255 and of_streets:
            hint = "Set the ignore value to 255, as some of these ids are void, and check again."
        else:
            fix = Fix(Convert("ids", "index", palette=preset), tuple(files), Safety.safe_if(named))
        if masks.num_classes not in (None, counts[-1]):
            hint = f"Set num_classes to {counts[-1]}{masks.setting}, with the background. {hint}"
        what = f"raw {title} ids, such as {some(beyond)}"
        yield _cause(
            RAW_IDS, files, what, hint, beyond, as_warning=masks.num_classes is None, fix=fix
        )
        return


def _from_one(masks: MaskSet) -> Iterator[Finding]:
    values = masks.values()
    last = max(values, default=0)
    if masks.num_classes not in (last, None) or min(values, default=-1) < 0:
        return
    has_zero = any(0 in held for held in masks.paths)
    if has_zero and masks.num_classes and (masks.ignore_index == 0 or last == _ADE20K_CLASSES):
        what = f"{last}: as in ADE20K, 0 means unlabeled, and the classes are numbered 1 to {last}"
        hint = (
            "Do not change the masks if your trainer has `reduce_zero_label` turned on. If not, "
            "0 must become the ignore value 255, and the other values must move down by one."
        )
        choice = None
        if last < 255:
            # Done both here and in the trainer, it would cost a class.
            lower = Convert("index", "index", num_classes=last, reduce_zero_label=True)
            choice = Fix(lower, tuple(sorted(masks.held)), Safety.CHOICE)
            hint += " This command writes such masks to a new folder:"
        files = masks.where(lambda held: last in held)
        yield _cause(IDS_FROM_ONE, files, what, hint, [last], fix=choice)
        return
    complete = len(values) == last
    if has_zero or 1 not in values or (masks.num_classes is None and not (complete and last > 1)):
        return
    files = masks.where(lambda held: held - {masks.ignore_index})
    fix = None
    if masks.num_classes and complete:
        hint, fix = _remap(masks, files, {value: value - 1 for value in values})
        hint = f"All of the masks must count from 0. {hint}"
    elif masks.num_classes:
        hint = (
            "If all of the masks count from 1, lower each value by one with `maskconv remap "
            f"--num-classes {last} --map OLD=NEW`. If class 0 merely does not occur here, set "
            f"num_classes to {last + 1}."
        )
    else:
        hint = (
            f"If there are {last} classes, check again with --num-classes {last} to get a command. "
            f"If class 0 merely does not occur here, there are {last + 1}, and the masks are right."
        )
    what = f"values from 1 to {last}, and no mask holds 0"
    yield _cause(
        IDS_FROM_ONE, files, what, hint, [last], as_warning=masks.num_classes is None, fix=fix
    )


def _sparse(masks: MaskSet) -> Iterator[Finding]:
    if (reading := readings.as_ids(masks)) is None:
        return
    files, moves, doubt = reading
    if doubt:
        pairs = ",".join(f"{old}={'ignore' if n == IGNORE else n}" for old, n in moves.items())
        flags = f"--num-classes {masks.num_classes} --map {pairs}"
        hint = f"{doubt} Once you know what each value means, use `maskconv remap`, as in {flags}."
        fix = None
    else:
        hint, fix = _remap(masks, files, moves)
        hint = f"The masks hold one value for each class, so each only needs its index. {hint}"
    what = f"{some(moves)}; valid are 0 to {(masks.num_classes or 256) - 1}"
    yield _cause(VALUE_OUT_OF_RANGE, files, what, hint, moves, fix=fix)


def _void(masks: MaskSet) -> Iterator[Finding]:
    if masks.bad(masks.values()) != [255]:
        return
    ignore = "no ignore value" if masks.ignore_index is None else f"{masks.ignore_index} to ignore"
    what = f"255; valid are 0 to {(masks.num_classes or 256) - 1}, with {ignore}"
    hint = (
        f"255 usually marks void {masks.unit}s. If it does here, the masks are right: set the "
        "trainer's ignore value to 255. If it is a class, give it an index with "
        "`maskconv remap --num-classes N --map OLD=NEW`."
    )
    yield _cause(VALUE_OUT_OF_RANGE, masks.where(lambda held: 255 in held), what, hint, [255])


def _too_small(masks: MaskSet) -> Iterator[Finding]:
    if masks.num_classes is None:
        return
    uses: Counter[int] = Counter()
    for values, group in masks.paths.items():
        uses.update(dict.fromkeys(masks.bad(values), len(group)))
    needed = masks.num_classes
    while needed in uses:
        needed += 1
    extra = range(masks.num_classes, needed)
    files = masks.where(lambda held: (bad := masks.bad(held)) and all(v in extra for v in bad))
    # A stray value in a file or two is those files' own fault.
    if len(files) < 2 or 4 * len(files) < sum(map(len, masks.paths.values())):
        return
    hint = (
        f"Set num_classes to {needed}{masks.setting}: the background counts as a class. If "
        f"{needed - 1} marks void, make it the ignore value instead. If 0 marks unlabeled "
        f"{masks.unit}s, convert the masks with --reduce-zero-label, and keep num_classes."
    )
    what = f"{some(extra)}, but num_classes is {masks.num_classes}"
    yield _cause(NUM_CLASSES_TOO_SMALL, files, what, hint, extra)
