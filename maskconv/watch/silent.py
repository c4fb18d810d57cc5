"""Faults that never crash, from the first items. Each counts only if the loss has felt it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from maskconv.model import Finding, Rule
from maskconv.pixels.edges import interior
from maskconv.rules.causes import FOREGROUND_255
from maskconv.watch.facts import Facts, Part, Step, values_in
from maskconv.watch.origins import (
    Check,
    blamed_place,
    checked,
    label_files,
    listed,
    maker,
    where,
)

LABELS_ERASED = Rule(
    "labels-erased",
    "error",
    "`watch` saw the training's code turn a mask's classes into 0. ToTensor divides by 255, so "
    "class 1 becomes 0.004 and then 0. Nothing crashes, and the model learns only the background. "
    "This is only a warning if no division was seen, since the class may just be rare.",
)
INVENTED_CLASSES = Rule(
    "invented-classes",
    "error",
    "`watch` saw the training's code resize or rotate a label with interpolation. That averages "
    "class numbers, so the edge between the classes 0 and 2 becomes class 1. Nothing crashes, and "
    "the model learns classes that nobody drew.",
)
RULES = (LABELS_ERASED, INVENTED_CLASSES, FOREGROUND_255)

Pixels = NDArray[Any]

_RESAMPLING = re.compile(
    r"resiz|rescal|resampl|rotat|warp|affine|interpolat|zoom|thumbnail|elastic|grid_sample"
    r"|perspective|distort|bilinear|bicubic|INTER_",
    re.IGNORECASE,
)
_DIVISION = re.compile(r"/=?\s*255|div_?\(255")
_MULTIPLICATION = re.compile(r"\*=?\s*255|255\s*\*|mul_?\(255")
_FAINT = 32 / 255  # What a class number is after a division by 255, at the most.
_AFTER_THE_LOADER = "the code between the loader and the loss"


@dataclass(frozen=True)
class _Felt:
    """What the losses got in the first batches."""

    values: frozenset[float]  # without the ignore value
    indices: frozenset[float]  # those that a loss took as class numbers
    classes: int
    ignored: frozenset[float]
    has_255: bool
    highest: float  # in the whole run so far


def find_silent_faults(facts: Facts, check: Check, skip: Collection[str]) -> list[Finding]:
    """One finding at the most, since one cause may show in several ways."""
    losses = facts.losses
    if not losses:
        return []
    ignored = frozenset(loss.ignore for loss in losses if loss.ignore not in (None, 0))
    got = frozenset(value for loss in losses for value in loss.values)
    indexed = [loss for loss in losses if loss.kind != "binary" and "int" in loss.dtype]
    felt = _Felt(
        values=got - ignored,
        indices=frozenset(value for loss in indexed for value in loss.values) - ignored,
        classes=max(loss.classes for loss in losses),
        ignored=frozenset(map(float, filter(None, ignored))),
        has_255=255 in got,
        highest=max(seen.highest for seen in facts.seen),
    )
    warnings = []
    for finding in _findings(facts, felt, check):
        if finding.rule in skip:
            continue
        if finding.severity == "error":
            return [finding]
        warnings.append(finding)
    return warnings[:1]


def _findings(facts: Facts, felt: _Felt, check: Check) -> Iterator[Finding]:
    parts = [part for parts in facts.first_batches for part in parts if part.steps]
    yield from _foreground_255(parts, felt, check)
    for part in (*parts, *facts.handovers):
        # The values of a photo or of a color mask say nothing of the classes.
        steps = [step for step in part.steps if not step.is_colored]
        is_handover = any(part is handover for handover in facts.handovers)
        for find in (_erased, _invented):
            if finding := find(part, steps, felt, is_handover):
                path, line = where(facts.losses[0].place)
                yield finding if finding.path else replace(finding, path=path, location=line)


def _foreground_255(parts: list[Part], felt: _Felt, check: Check) -> Iterator[Finding]:
    """The loss ignores it, or its trainer leaves it out of a binary loss."""
    if felt.classes != 2 or not felt.has_255 or not felt.values <= {0, 255}:
        return
    files = (file for part in parts for file in label_files(part) if file.values == {0, 255})
    if file := next(files, None):
        message = (
            "the loss got only 0 and 255, and never a 1. This file holds 255 as its foreground"
        )
        for finding in checked(file.path, check, num_classes=2, ignore_index=255):
            if finding.rule == FOREGROUND_255.name:
                yield replace(finding, path=file.path, message=message)


def _label_name(part: Part) -> str:
    files = label_files(part)
    return files[0].path if files else "The label"


# Labels that become 0.


def _erased(part: Part, steps: list[Step], felt: _Felt, is_handover: bool) -> Finding | None:
    is_empty = max(felt.values, default=0) <= _FAINT
    # In masks like VOC's, the division also turns the ignore value into class 1.
    if not is_empty and not (felt.indices == {0, 1} and felt.classes > 2):
        return None
    classes = range(1, 128 if is_empty else felt.classes)
    holding = [n for n, s in enumerate(steps) if len(s.values) <= 64 and _whole(s) & {*classes}]
    if not is_empty:
        holding = [n for n in holding if _whole(steps[n]) & {*classes[1:]}]
    if not holding or holding[-1] == len(steps) - 1:
        return None
    before = steps[holding[-1]]
    later = steps[holding[-1] + 1 :]
    pixels = before.pixels
    lost = values_in(np.where(interior(pixels, 1), pixels, 0)) & {*classes}
    step = next((seen for seen in later if _erases(seen, pixels, lost)), None)
    if step is None or not any(seen.is_result for seen in later):
        return None
    is_restored = any(_MULTIPLICATION.search(_code_of(seen)) for seen in later)
    is_divided = not is_restored and any(_is_divided(seen, lost) for seen in later)
    is_sure = is_divided or (is_handover and is_empty and felt.classes > 2 and len(later) == 1)
    if not is_sure and felt.highest > 0:
        return None
    by = _AFTER_THE_LOADER if is_handover else maker(step)
    got = f"the loss got only {listed(felt.values)}"
    if is_divided:
        cause = f"The values are divided by 255 by {by}"
        advice = (
            "Keep the mask's values as they are, with `torch.from_numpy(np.array(mask))` in place "
            "of ToTensor. Divide only a mask of 0 and 255 by 255."
        )
    else:
        cause = f"They are turned into 0 by {by}"
        advice = "If those are classes, change that code. Do not divide a mask of indices by 255."
    name = _label_name(part)
    files = label_files(part)
    if files and files[0].values != before.values:  # The code has changed it since it was read.
        name = f"The label from {name}"
    message = f"{got}. {name} holds {listed(before.values)}. {cause}"
    path, line = where(blamed_place(step.stack))
    return LABELS_ERASED.at(path, message, advice, line, as_warning=not is_sure)


def _whole(step: Step) -> frozenset[float]:
    """Its values, unless it holds fractions."""
    return step.values if all(value % 1 == 0 for value in step.values) else frozenset()


def _erases(step: Step, before: Pixels, lost: frozenset[float]) -> bool:
    """A crop has another size, so it may well hold only the background."""
    after = step.pixels
    if not lost or after.shape != before.shape:
        return False
    return bool(after[np.isin(before, list(lost))].max() < 0.5)


def _code_of(step: Step) -> str:
    """A value that lives only within one line is never seen, so the line has to tell."""
    place = blamed_place(step.stack)
    return place.code if place else ""


def _is_divided(step: Step, lost: frozenset[float]) -> bool:
    if _DIVISION.search(_code_of(step)):
        return True
    return step.is_float and all(np.isclose([*step.values], value / 255).any() for value in lost)


# Classes that interpolation invents.


def is_resampling(step: Step) -> bool:
    """By the names in the code, since a border that is drawn on purpose has the same pixels."""
    place = blamed_place(step.stack)
    inner = step.stack[: step.stack.index(place) + 1] if place else []
    names = [seen.name for seen in inner] + [seen.code for seen in inner if seen.whose == "user"]
    return bool(_RESAMPLING.search(" ".join(names)))


def advice_on_resampling(step: Step) -> str:
    advice = "Resize and rotate labels with nearest-neighbor interpolation."
    code = _code_of(step)
    if "cv2.resize(" in code:
        advice += " Write `cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST)`."
        if "INTER_NEAREST" in code and "interpolation" not in code:
            advice += " Without the word `interpolation=`, OpenCV does not use that setting."
    return advice


def _invented(part: Part, steps: list[Step], felt: _Felt, is_handover: bool) -> Finding | None:
    """Soft targets and binary masks are blended on purpose, or do no harm."""
    if felt.classes < 3 or len(felt.indices) < 3:
        return None
    drawn = frozenset[float]().union(*(file.values for file in label_files(part)))
    for number, step in enumerate(steps):
        earlier = steps[:number]
        has_new_size = all(seen.array.shape[-2:] != step.array.shape[-2:] for seen in earlier)
        is_resized_in_loop = is_handover and step.is_result and has_new_size
        if not earlier or not (is_resampling(step) or is_resized_in_loop):
            continue
        blended = _as_classes(step)
        known = drawn.union(*(values_in(_as_classes(seen)) for seen in earlier))
        invented = _new_between(blended, known | felt.ignored)
        if not invented and not is_handover:
            invented = _misplaced_between(blended, _as_classes(earlier[-1]))
        results = [own_step for own_step in steps[number:] if own_step.is_result]
        if invented and any(_is_kept(invented, blended, known, r, felt) for r in results):
            by = _AFTER_THE_LOADER if is_handover else maker(step)
            message = (
                f"the loss got classes that nobody drew. {_label_name(part)} gains "
                f"{listed(invented)} along the edges between other classes. They are made by {by}"
            )
            advice = advice_on_resampling(step)
            path, line = where(blamed_place(step.stack))
            return INVENTED_CLASSES.at(path, message, advice, line)
    return None


def _as_classes(step: Step) -> Pixels:
    """What a later conversion to whole numbers makes of it."""
    pixels = step.pixels
    if not step.is_float:
        return pixels
    whole: Pixels = np.round(pixels * 255) if pixels.max() <= 1 else np.floor(pixels)
    return whole


def _new_between(pixels: Pixels, known: Collection[float]) -> frozenset[float]:
    """The new values that lie on the way from a lower to a higher one, as no padding does."""
    new = values_in(pixels) - {*known}
    if not new:
        return new
    between = []
    for rows in (pixels, pixels.T):
        flat = rows.ravel()
        runs = flat[np.append(True, flat[1:] != flat[:-1])]
        left = runs[:-2]
        middle = runs[1:-1]
        right = runs[2:]
        is_between = (np.minimum(left, right) < middle) & (middle < np.maximum(left, right))
        is_new = np.isin(middle, list(new))
        between.append((middle[is_between & is_new], np.count_nonzero(is_new)))
    found = np.concatenate([values for values, _ in between])
    is_usual = len(found) >= max(8, 0.4 * sum(total for _, total in between))
    # A table gives new values too, but then few of the old ones are left.
    is_mostly_known = np.isin(pixels, list(known)).mean() > 0.5
    return values_in(found) if is_usual and is_mostly_known else frozenset()


def _misplaced_between(after: Pixels, before: Pixels) -> frozenset[float]:
    """For a mask that has every class already: those that appear where it has none nearby."""
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for new, old in zip(after.shape, before.shape, strict=True)
    )
    differs = after != before[np.ix_(rows, columns)]
    if differs.mean() > 0.25:  # This is no plain resize of that mask.
        return frozenset()
    y, x = (axis[:: max(1, len(axis) // 2000)] for axis in np.nonzero(differs))
    reach = 2 + max(old // new for new, old in zip(after.shape, before.shape, strict=True))
    windows = sliding_window_view(np.pad(before, reach, "edge"), (2 * reach + 1,) * 2)
    near = windows[rows[y], columns[x]]
    values = after[y, x]
    is_foreign = (near != values[:, None, None]).all(axis=(1, 2))
    is_between = (near.min(axis=(1, 2)) < values) & (values < near.max(axis=(1, 2)))
    found = values[is_foreign & is_between]
    # After a turn or a shift, most foreign values lie far from any edge.
    is_usual = len(found) >= max(8, 0.95 * np.count_nonzero(is_foreign))
    return values_in(found) if is_usual else frozenset()


def _is_kept(
    invented: frozenset[float], blended: Pixels, known: frozenset[float], result: Step, felt: _Felt
) -> bool:
    """Whether the loss gets them. A threshold turns a blended mask of 0 and 255 into a good one."""
    values = _whole(result) - felt.ignored
    if not values <= {*range(felt.classes)} or len(values) < 3:
        return False
    if invented & values & felt.indices and (known - {0}) & values:
        return True
    # They are ids, and a table has made classes of them.
    pixels = result.pixels
    if pixels.shape != blended.shape or len(values) <= len(known):
        return False
    return len(values_in(blended * 65536.0 + pixels)) == len(values_in(blended))
