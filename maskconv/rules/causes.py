"""Causes that show over a whole set of masks. Each replaces the symptoms that it explains."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from maskconv.model import IGNORE, Color, Finding, Mark, Rule
from maskconv.palette.derived import VOID_COLOR, voc_color
from maskconv.palette.presets import PRESETS
from maskconv.phrases import count, some
from maskconv.rules.masks import ALL_IGNORED, VALUE_OUT_OF_RANGE, brightness, out_of_range
from maskconv.rules.mends import THEN_REPLACE, convert_command, renumbering, scope

FOREGROUND_255 = Rule(
    "foreground-255",
    "error",
    "Masks hold 0 and 255 where the trainer needs 0 and 1. As 255 is the usual ignore value, "
    "nothing crashes: the whole foreground is left out of the loss, and the model learns to "
    "predict background everywhere. A warning where other masks do use 1.",
)
IDS_FROM_ONE = Rule(
    "ids-from-one",
    "error",
    "The masks count their classes from 1, so class 0 never occurs and the last one is out of "
    "range. A warning without `num_classes`.",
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
    "indices. A warning without `num_classes`.",
)
SAVED_AS_GRAY = Rule(
    "saved-as-gray",
    "error",
    "A palette or color mask was converted to gray, so it holds each color's brightness: 38, 75 "
    "and 113 for VOC's classes 1, 2 and 3. A warning without `num_classes`.",
)
BLENDED_EDGES = Rule(
    "blended-edges",
    "error",
    "Some values occur only along the edges between others. The mask was resized with "
    "interpolation, which averages class numbers. A warning while those values are all in range.",
)

_SYMPTOMS = (VALUE_OUT_OF_RANGE.name, ALL_IGNORED.name)
Values = frozenset[int]


@dataclass(frozen=True)
class MaskSet:
    """What is known of the masks, once each has been read."""

    paths: dict[Values, list[str]]  # by the values that they hold
    blended: dict[str, tuple[int, ...]]
    num_classes: int | None
    ignore_index: int | None
    setting: str = ""  # where num_classes is set, as " in FILE, line N"
    colors: Sequence[tuple[Color, int]] = field(default_factory=tuple)
    checked: Sequence[str] = ()  # every mask, whether it could be read or not

    def values(self) -> set[int]:
        """Without those of 16-bit instance masks, which often lie in the same folder."""
        plain = (
            values for values in self.paths if max(values - {self.ignore_index}, default=0) < 256
        )
        return {value for values in plain for value in values} - {self.ignore_index}

    def bad(self, values: Collection[int]) -> list[int]:
        return out_of_range(values, self.num_classes, self.ignore_index)

    def where(self, test: Callable[[Values], object]) -> list[str]:
        return sorted(path for values in self.paths if test(values) for path in self.paths[values])

    def without(self, paths: Collection[str]) -> MaskSet:
        rest = {v: [p for p in group if p not in paths] for v, group in self.paths.items()}
        return replace(self, paths={values: group for values, group in rest.items() if group})

    def everything(self) -> str:
        return scope(self.where(bool))

    def are_alone(self, files: Sequence[str]) -> bool:
        """Whether a command for the folder of these files would touch no other mask."""
        if len(files) == 1:
            return True
        folder = os.path.join(os.path.abspath(scope(files)), "")
        return sum(os.path.abspath(p).startswith(folder) for p in self.checked) == len(files)

    def can_count_off(self, files: Sequence[str]) -> bool:
        """Whether `remap` without a palette is safe. It knows no ignore value but 255."""
        ignores = any(self.ignore_index in values for values in self.paths)
        return self.are_alone(files) and (self.ignore_index == 255 or not ignores)


def diagnose(
    findings: Sequence[Finding], masks: MaskSet, skip: Collection[str]
) -> tuple[list[Finding], bool]:
    """The findings with causes in place of symptoms, and whether any cause was found."""
    places = {f.path: f.location for f in findings if f.rule == VALUE_OUT_OF_RANGE.name}
    causes, explained = [], set()
    for find in (_blended, _gray, _binary, _raw_ids, _from_one, _too_small):
        for cause in find(masks) if masks.paths else ():
            if cause.rule not in skip:
                causes.append(replace(cause, location=places.get(cause.path, "")))
                explained |= set(cause.files)
                masks = masks.without(explained)
    rest = [f for f in findings if not (f.rule in _SYMPTOMS and f.path in explained)]
    return causes + rest, bool(causes)


def _cause(
    rule: Rule, files: list[str], what: str, hint: str, values: Collection[int], mild: bool
) -> Finding:
    lead = f"this and {count(len(files) - 1, 'other mask')} hold" if files[1:] else "holds"
    mark = Mark(values=tuple(sorted(values)))
    return rule.at(files[0], f"{lead} {what}", hint, mild=mild, files=files, mark=mark)


def _blended(masks: MaskSet) -> Iterator[Finding]:
    held = {p: values for values, group in masks.paths.items() for p in group if p in masks.blended}
    # A file with other values out of range keeps its own finding.
    files = sorted(p for p in held if not masks.bad(held[p].difference(masks.blended[p], [255])))
    for mild in (False, True):
        if group := [path for path in files if mild != bool(masks.bad(held[path]))]:
            blends = sorted({value for path in group for value in masks.blended[path]})
            hint = "Resize the original again, with nearest-neighbor interpolation, or remove it."
            if all(held[path].difference(masks.blended[path]) <= {0, 255} for path in group):
                flags = ("--palette", "binary", "--unknown", "repair")
                # The same command would blank a sound mask of 0 and 1 beside these.
                alone = masks.are_alone(group)
                hint += f" Or snap {'it' if alone else 'each'} to black and white, {THEN_REPLACE}"
                hint += convert_command("rgb2index", scope(group) if alone else group[0], *flags)
            what = f"values that occur only along edges: {some(blends)}"
            yield _cause(BLENDED_EDGES, group, what, hint, masks.blended[group[0]], mild)


def _gray(masks: MaskSet) -> Iterator[Finding]:
    voc = [(voc_color(n), n) for n in range(min(21, masks.num_classes or 21))]
    primaries = [((0, 0, 0), 0), ((255, 0, 0), 1), ((0, 255, 0), 2), ((0, 0, 255), 3)]
    for colors in (masks.colors, [*voc, (VOID_COLOR, 255)], primaries):
        index_of = {brightness(color): index for color, index in reversed(colors)}
        if index_of.get(255) == 1 or all(gray == index for gray, index in index_of.items()):
            continue  # White on black is the next rule's.
        # Below 29, the brightness of pure blue, a value is more likely a class.
        floor = max(29, masks.num_classes or 0)
        fitting = [
            values
            for values in masks.paths
            if (own := values - {masks.ignore_index}) <= index_of.keys()
            and max(own, default=0) >= floor
        ]
        grays = sorted(set().union(*fitting) - {masks.ignore_index})
        others = masks.values() - set(grays)
        if not fitting or (masks.num_classes is None and max(others, default=0) >= floor):
            continue
        files = masks.where(fitting.__contains__)
        pairs = some(f"{gray} for {index_of[gray]}" for gray in grays if gray != index_of[gray])
        in_order = [index_of[gray] for gray in grays] == list(range(len(grays)))
        hint = renumbering(scope(files), densely=in_order and masks.can_count_off(files))
        what = f"the brightness of colors in place of their indices: {pairs}"
        marked = [gray for gray in grays if gray]
        yield _cause(SAVED_AS_GRAY, files, what, hint, marked, masks.num_classes is None)
        return


def _binary(masks: MaskSet) -> Iterator[Finding]:
    if frozenset({0, 255}) not in masks.paths or (masks.num_classes or 0) > 255:
        return
    # Masks that are wrong for another reason say nothing about this one.
    others = [v for v in masks.paths if not v <= {0, 255} and not masks.bad(v - {255})]
    if any(not values <= {0, 1} for values in others):
        return
    files = masks.where(lambda values: 255 in values and values <= {0, 255})
    ignored = masks.ignore_index == 255
    effect = "is the ignore value, so the foreground is never learned" * ignored
    what = f"only 0 and 255, and 255 {effect or 'is out of range'}"
    hint = f"Turn 255 into 1, {THEN_REPLACE}"
    hint += convert_command("remap", scope(files), "--palette", "binary")
    yield _cause(FOREGROUND_255, files, what, hint, [255], bool(others) and ignored)


def _raw_ids(masks: MaskSet) -> Iterator[Finding]:
    values = masks.values()
    for preset, title, counts in (("cityscapes", "Cityscapes", (19,)), ("coco", "COCO", (80, 81))):
        rows = PRESETS[preset]()
        trained = {row.id for row in rows if row.index != IGNORE}
        beyond = sorted(value for value in values if value >= counts[-1])
        if not values <= {row.id for row in rows} or not trained.intersection(beyond):
            continue
        if masks.num_classes in counts:
            likely = len(beyond) > 1 or beyond != [counts[-1]]
        else:
            sparse = len(values) <= max(values)
            likely = masks.num_classes is None and sparse and len(values & trained) >= 6
            likely = likely and (preset == "coco" or {7, 26} <= values)  # A road and a car.
        if likely:
            files = masks.where(lambda held: not held.isdisjoint(beyond))  # noqa: B023
            hint = f"Map all of the masks to training indices, {THEN_REPLACE}"
            if masks.num_classes not in (None, counts[-1]):
                hint = (
                    f"Set num_classes to {counts[-1]}{masks.setting}, with the background. {hint}"
                )
            hint += convert_command("remap", masks.everything(), "--palette", preset)
            what = f"raw {title} ids, such as {some(beyond)}"
            yield _cause(RAW_IDS, files, what, hint, beyond, masks.num_classes is None)
            return


def _from_one(masks: MaskSet) -> Iterator[Finding]:
    values = masks.values()
    last = max(values, default=0)
    if min(values, default=0) != 1 or masks.num_classes not in (last, None):
        return
    complete = len(values) == last
    if masks.num_classes is None and not (complete and last > 1):
        return
    densely = complete and masks.can_count_off(masks.where(bool))
    hint = "All of the masks must count from 0. " + renumbering(masks.everything(), densely=densely)
    files = masks.where(lambda held: last in held)
    what = f"{last}, and no mask holds 0: the classes are numbered 1 to {last}"
    yield _cause(IDS_FROM_ONE, files, what, hint, [last], masks.num_classes is None)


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
        f"{needed - 1} marks void, make it the ignore value instead."
    )
    what = f"{some(extra)}, but num_classes is {masks.num_classes}"
    yield _cause(NUM_CLASSES_TOO_SMALL, files, what, hint, extra, False)
