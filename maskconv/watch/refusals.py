"""Why the loss cannot take its labels: a file, a function or the model is at fault."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maskconv.messages import count, path_word
from maskconv.model import Finding, Rule
from maskconv.rules.causes import FOREGROUND_255, NUM_CLASSES_TOO_SMALL
from maskconv.rules.masks import COLOR_MASK, PALETTE_READ_AS_GRAY, VALUE_OUT_OF_RANGE
from maskconv.watch.facts import Facts, Fault, Loss, Part, Step, shown, values_in
from maskconv.watch.origins import (
    Check,
    LabelFile,
    blamed_place,
    checked,
    label_file,
    label_files,
    listed,
    maker,
    number,
    where,
)
from maskconv.watch.silent import advice_on_resampling, is_resampling

VALUE_MADE_IN_CODE = Rule(
    "value-made-in-code",
    "error",
    "`watch` saw the loss get a value that is no class, and the label's file does not hold it. "
    "The training's own code made it: by padding, by a resize with interpolation, or by a table.",
)
WRONG_IGNORE_INDEX = Rule(
    "wrong-ignore-index",
    "error",
    "`watch` saw the loss get 255, which usually marks the pixels to ignore. But the loss has "
    "another `ignore_index`, or none. The default of PyTorch and Paddle is -100.",
)
TOO_FEW_OUTPUTS = Rule(
    "too-few-outputs",
    "error",
    "`watch` saw the loss get a class for which the model has no output. The labels are right, "
    "and `num_classes` is too small.",
)
UNTRACED_VALUE = Rule(
    "untraced-value",
    "error",
    "`watch` saw the loss get a value that is no class, but could not follow it back to a file or "
    "a function. The message says what it could not find.",
)
LABEL_SHAPE = Rule(
    "label-shape",
    "error",
    "`watch` saw the loss refuse labels whose shape does not fit the model's output. They have "
    "color channels, an extra axis of 1, or another height or width.",
)
LABEL_TYPE = Rule(
    "label-type",
    "error",
    "`watch` saw the loss refuse the labels' type of number. Cross-entropy needs whole numbers of "
    "64 bits, and a binary loss needs floating-point numbers.",
)

_VOID = 255
_UNSET = -100  # the frameworks' default for ignore_index


def explain_fault(fault: Fault, facts: Facts, check: Check) -> Finding:
    if fault.kind == "value":
        finding = _explain_value(_BadValue(fault, facts, check))
    else:
        finding = _explain_shape(fault, check) if fault.kind == "shape" else _explain_type(fault)
    loss = fault.loss
    known = {
        "loss": loss.name,
        "loss_place": str(loss.place),
        "num_classes": loss.classes,
        "ignore_index": loss.ignore,
        "values": [value for value, _ in fault.values],
    }
    return replace(finding, facts={**finding.facts, **known})


@dataclass(frozen=True)
class _BadValue:
    fault: Fault
    facts: Facts
    check: Check

    @property
    def loss(self) -> Loss:
        return self.fault.loss

    @property
    def value(self) -> float:
        return self.fault.values[0][0]

    @property
    def parts(self) -> list[Part]:
        return self.fault.replay.parts if self.fault.replay else []

    @cached_property
    def origin(self) -> tuple[Part, Step] | None:
        """The first mask that holds the value."""
        if not (self.fault.replay and self.fault.replay.is_found):
            return None
        most = 2 * len(self.fault.present) + 32  # A flat photo has more values than that.
        holding = [
            (part, step)
            for part in self.parts
            for step in part.steps
            if self.value in step.values and len(step.values) <= most
        ]
        # A photo or a color mask may have it in a channel, and yet be no cause.
        results = [(part, step) for part, step in holding if step.is_result]
        label = min(results, key=lambda pair: self._strangeness(pair[1]), default=None)
        alike = (pair for pair in holding if label and _planes(pair[1]) <= _planes(label[1]))
        return next(alike, None) or next(iter(holding), None)

    def _strangeness(self, step: Step) -> tuple[int, int]:
        """The label has few values that the loss did not get."""
        return len(step.values.difference(self.fault.present)), len(step.values)

    def headline(self, unit: str = "pixel") -> str:
        loss = self.loss
        (first, *others) = self.fault.values
        got = f"{number(first[0])} ({count(first[1], unit)})"
        if others:
            got += f" and {count(len(others), 'other value')}"
        if loss.kind == "binary":
            return f"the loss got {got}, but a binary loss needs values from 0 to 1"
        if loss.kind == "one_hot":
            limit = count(loss.classes, "class") if loss.classes > 0 else "only classes from 0 up"
            return f"one_hot got {got}, but it has {limit} and no ignore value"
        model = f"the model has {count(loss.classes, 'class')}"
        return f"the loss got {got}, but {model} and ignore_index is {loss.ignore}"

    def finding(self, rule: Rule, cause: str, advice: str, at: tuple[str, str]) -> Finding:
        return rule.at(at[0], f"{self.headline()}. {cause}", advice, at[1])

    @property
    def is_void(self) -> bool:
        return self.value == _VOID and self.loss.kind != "binary" and self.loss.classes < _VOID

    @cached_property
    def needed_classes(self) -> int | None:
        """Where the bad values go on from the last class without a gap."""
        first = (s for parts in self.facts.first_batches for p in parts for s in p.steps)
        results = (step.values for step in first if step.is_result and not step.is_float)
        values = {*self.fault.present}.union(*(result for result in results if len(result) < 200))
        needed = self.loss.classes
        while needed in values and needed != _VOID:
            needed += 1
        is_beyond = self.loss.kind != "binary" and self.loss.classes <= self.value < needed
        return needed if is_beyond else None


def _planes(step: Step) -> int:
    return int(math.prod(sorted(step.array.shape)[:-2]))


def _explain_value(bad: _BadValue) -> Finding:
    if finding := _of_a_detector(bad):
        return finding
    if bad.loss.kind == "classes" and bad.loss.classes == 1 and bad.needed_classes == 2:
        return _one_output(bad)
    if bad.origin is None:
        return _in_a_recent_picture(bad) or _untraced(bad)
    part, step = bad.origin
    files = label_files(part)
    for file in files:
        if finding := _read_as_gray(bad, file, step):
            return finding
    for file in files:
        if bad.value in file.values:
            return _in_the_file(bad, file, part.steps)
    earlier = [
        own_step for own_step in part.steps[: part.steps.index(step)] if not own_step.is_colored
    ]
    has_past = any(before_step.values & step.values - {0} for before_step in earlier)
    is_made = has_past or is_resampling(step) or _is_border(step, bad.value)
    if part.item and not files and not is_made:
        return _in_the_data(bad, part)
    return _made_by_code(bad, step, earlier, files[0] if files else None)


def _one_output(bad: _BadValue) -> Finding:
    """No label can be at fault, since cross-entropy learns nothing from one output."""
    cause = "This loss needs an output for the background too"
    advice = (
        "Set num_classes to 2. Or keep the one output, and use a binary loss such as "
        "BCEWithLogitsLoss."
    )
    return bad.finding(TOO_FEW_OUTPUTS, cause, advice, where(bad.loss.place))


def _read_as_gray(bad: _BadValue, file: LabelFile, step: Step) -> Finding | None:
    if bad.value in file.values:
        return None
    if (color := file.color_with_gray(bad.value)) and file.likeness(step) > 0.5:
        reading = f"its color {color} is read as the gray value {number(bad.value)}"
    elif file.is_color_mask and file.has_in_a_channel(step.values):
        reading = "one of its channels is taken as the label"
    else:
        return None
    if file.is_color_mask:
        cause = f"This file is a color mask, and {reading} by {maker(step)}"
        return _with_fix_of_check(bad, file, cause, COLOR_MASK)
    cause = f"This file is a palette image, and {reading} by {maker(step)}"
    advice = "Read its indices with `np.array(Image.open(path))`, and do not convert it to gray."
    return bad.finding(PALETTE_READ_AS_GRAY, cause, advice, (file.path, ""))


def _with_fix_of_check(bad: _BadValue, file: LabelFile, cause: str, otherwise: Rule) -> Finding:
    classes = bad.loss.classes if bad.loss.classes > 0 else None
    ignore = bad.loss.ignore
    if bad.loss.kind != "binary" and _VOID in file.values and _VOID not in bad.fault.present:
        ignore = _VOID  # The code takes it out before the loss, so it is no fault of the file.
    found = checked(file.path, bad.check, num_classes=classes, ignore_index=ignore)
    if not found:
        advice = "Make each pixel of the mask a class index, or the ignore value."
        return bad.finding(otherwise, cause, advice, (file.path, ""))
    location = found[0].location if found[0].path == file.path else ""
    if bad.value in file.values:  # The place that `check` gives may be that of another value.
        location = file.place_of(bad.value)
    message = f"{bad.headline()}. {cause}"
    return replace(found[0], path=file.path, location=location, message=message)


def _in_the_file(bad: _BadValue, file: LabelFile, steps: list[Step]) -> Finding:
    cause = f"This file holds {number(bad.value)}"
    results = [step.values for step in steps if step.is_result and not step.is_float]
    kept = {*file.values, 0, bad.loss.ignore}
    if results and not any(values <= kept for values in results) and not bad.is_void:
        # `check` knows nothing of that table, and its fix would renumber the masks a second time.
        cause += ". The dataset's code changes its other values, but leaves this one as it is"
        advice = "Give this value a class or the ignore value in that code, or repaint its pixels."
        return bad.finding(VALUE_OUT_OF_RANGE, cause, advice, (file.path, ""))
    finding = _with_fix_of_check(bad, file, cause, VALUE_OUT_OF_RANGE)
    if finding.rule == NUM_CLASSES_TOO_SMALL.name:
        cause += f", and so do other masks. The loss is at {bad.loss.place}"
        message = f"{bad.headline()}. {cause}"
        return replace(TOO_FEW_OUTPUTS.take_over(finding), message=message)
    if bad.is_void and finding.rule != FOREGROUND_255.name and file.values - {0, _VOID}:
        return _wrong_ignore(bad, f"{file.path} holds 255 beside its classes")
    return finding


def _wrong_ignore(bad: _BadValue, cause: str) -> Finding:
    if bad.loss.kind == "one_hot":
        advice = (
            "If 255 marks the pixels to ignore, set them to 0 before one_hot, and leave them out "
            "of the loss with a mask."
        )
    else:
        advice = "If 255 marks the pixels to ignore, give this loss ignore_index=255."
        if bad.loss.ignore != _UNSET:
            advice += f" Or turn 255 into {bad.loss.ignore} when you load the label."
    advice += " If it is a class, give it an index."
    return bad.finding(WRONG_IGNORE_INDEX, cause, advice, where(bad.loss.place))


def _in_the_data(bad: _BadValue, part: Part) -> Finding:
    assert part.item
    opened = f"It opened {shown(part.files[-1])}" if part.files else "It opened no file"
    cause = (
        f"Item {part.item.index} of {part.item.place.owner} holds the value from the start. "
        f"{opened}, and maskconv could not find the mask that the value is from"
    )
    if bad.is_void:
        return _wrong_ignore(bad, cause)
    advice = "Look at that item's label, and at the code that loads the dataset."
    if bad.needed_classes:
        advice = f"If it is a class, set num_classes to {bad.needed_classes} or more."
        return bad.finding(TOO_FEW_OUTPUTS, cause, advice, where(bad.loss.place))
    return bad.finding(UNTRACED_VALUE, cause, advice, where(bad.loss.place))


def _made_by_code(
    bad: _BadValue, step: Step, earlier: list[Step], file: LabelFile | None
) -> Finding:
    sources = _renumbered_from(bad.value, step, earlier)
    cause = f"The value is made {f'from {listed(sources)} ' if sources else ''}by {maker(step)}"
    if file:
        cause = f"{file.contents()}. {cause}"
    if bad.is_void:
        return _wrong_ignore(bad, cause)
    rule = VALUE_MADE_IN_CODE
    ignore = bad.loss.ignore
    if _is_border(step, bad.value) and not sources:
        advice = _advice_on_padding(bad.loss)
    elif is_resampling(step):
        advice = advice_on_resampling(step)
    elif bad.needed_classes:
        rule = TOO_FEW_OUTPUTS
        advice = (
            f"If {number(bad.value)} is a class, set num_classes to {bad.needed_classes} or more: "
            "the background counts too. If it is not, correct that code."
        )
    elif bad.loss.kind == "binary":
        advice = "Give the loss 0 for the background and 1 for the foreground."
    else:
        advice = f"Change that code, so that it gives a class from 0 to {bad.loss.classes - 1}"
        advice += "." if ignore is None else f", or {ignore} for the pixels to ignore."
    return bad.finding(rule, cause, advice, where(blamed_place(step.stack) or bad.loss.place))


def _advice_on_padding(loss: Loss) -> str:
    if loss.ignore is None:
        return "Pad labels with the background, or leave the padding out of the loss with a mask."
    if loss.ignore == _UNSET:
        return "Pad labels with 255, and give the loss ignore_index=255."
    return f"Pad labels with {loss.ignore}."


def _is_border(step: Step, value: float) -> bool:
    """Whether padding has filled a whole side, or the corners after a turn."""
    names = " ".join(f"{place.name} {place.code}" for place in step.stack[:3]).lower()
    if "pad" in names or "border" in names:
        return True
    pixels = step.pixels
    sides = (pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1])
    corners = pixels[[0, 0, -1, -1], [0, -1, 0, -1]]
    return any((side == value).all() for side in sides) or (corners == value).all()


def _renumbered_from(value: float, step: Step, earlier: list[Step]) -> frozenset[float]:
    """The earlier values that have become this one, if every value was simply replaced."""
    after = step.pixels
    for before in (before_step.pixels for before_step in earlier):
        if before.shape == after.shape:
            sources = values_in(before[after == value])
            if np.array_equal(np.isin(before, list(sources)), after == value):
                return sources
    return frozenset()


def _of_a_detector(bad: _BadValue) -> Finding | None:
    """Its labels are lists of classes, to which it may add 1 for the background."""
    part = next((part for part in bad.parts if part.classes), None)
    coco = next(iter(bad.facts.coco_files), None)
    is_mask = bad.origin is not None and len(bad.origin[1].values) > 2
    if part is None or is_mask or bad.loss.kind == "binary":
        return None
    headline = bad.headline("label")
    if coco and bad.loss.classes <= bad.value <= len(coco.ids):
        cause = f"This file lists {count(len(coco.ids), 'category')}"
        advice = (
            f"Set num_classes to {len(coco.ids)}. If your detector counts the background as a "
            f"class, as torchvision's do, set it to {len(coco.ids) + 1}."
        )
        return TOO_FEW_OUTPUTS.at(shown(coco.path), f"{headline}. {cause}", advice)
    if coco and bad.value in coco.ids:
        cause = f"That is the id of one of this file's {count(len(coco.ids), 'category')}"
        advice = "The loader takes the ids as classes, so number them without gaps."
        command = ("check", path_word(shown(coco.path)))
        message = f"{headline}. {cause}"
        return TOO_FEW_OUTPUTS.at(shown(coco.path), message, advice, commands=[command])
    field = next((name for name, values in part.classes.items() if bad.value in values), None)
    if field is None or part.item is None:
        return None
    opened = f", which opens {shown(part.files[0])}," if part.files else ""
    cause = f"Item {part.item.index} of {part.item.place.owner}{opened} has it in `{field}`"
    advice = (
        f"If {number(bad.value)} is a class, the model needs {number(bad.value + 1)} outputs or "
        "more. If it is not, correct that item's label."
    )
    path, line = where(part.item.place)
    return TOO_FEW_OUTPUTS.at(path, f"{headline}. {cause}", advice, line)


def _in_a_recent_picture(bad: _BadValue) -> Finding | None:
    if bad.fault.loader == "map":
        return None
    for file in filter(None, map(label_file, reversed(bad.fault.pictures))):
        # If the loss did not get its other values too, it is a photo, or the code changes it.
        is_as_stored = len(file.values & {*bad.fault.present}) > len(file.values) / 2
        if bad.value in file.values and is_as_stored:
            return _in_the_file(bad, file, [])
    return None


def _untraced(bad: _BadValue) -> Finding:
    fault = bad.fault
    rule = UNTRACED_VALUE
    advice = "Check the files, and then look at the code that changes the labels."
    if fault.loader == "none":
        cause = "maskconv could not find the item, because the batch is not from a DataLoader"
    elif fault.loader == "iterable":
        cause = "maskconv could not find the item, because the dataset is an iterable one"
    elif fault.is_in_batch is False and fault.replay and not fault.replay.is_found:
        rule = VALUE_MADE_IN_CODE
        cause = (
            "The batch did not hold it when it left the loader. So it is made between the loader "
            "and this loss, and maskconv could not find the line"
        )
        advice = "Look at the training loop, and at a preprocessor that pads the batch."
    else:
        cause = "maskconv read the items again, and could not find one that holds the value"
        advice = "Look for a rare random transform, and for code that changes the batch in place."
    if bad.is_void:
        return _wrong_ignore(bad, cause)
    if bad.needed_classes and rule is UNTRACED_VALUE:
        advice = f"If it is a class, set num_classes to {bad.needed_classes} or more. {advice}"
    return bad.finding(rule, cause, advice, where(bad.loss.place))


def _first_item(fault: Fault) -> Part | None:
    parts = fault.replay.parts if fault.replay else []
    return next((part for part in parts if part.item), None)


def _label_of(part: Part | None) -> Step | None:
    results = [step for step in part.steps if step.is_result] if part else []
    return min(results, key=lambda step: len(step.values), default=None)


def _history(part: Part | None, is_like: bool, fault: Fault) -> tuple[str, tuple[str, str]]:
    """A sentence on the first step with the label's form, and where that step is."""
    label = _label_of(part)
    if part is None or label is None or not is_like:
        return "", where(fault.loss.place)
    if fault.kind == "type":
        alike = (step for step in part.steps if step.array.dtype == label.array.dtype)
    else:
        alike = (s for s in part.steps if sorted(s.array.shape) == sorted(label.array.shape))
    step = next(step for step in alike if len(step.values) <= 2 * len(label.values) + 32)
    files = label_files(part)
    name = f"The label from {files[0].path}" if files else "The label"
    return f". {name} gets that {fault.kind} from {maker(step)}", where(blamed_place(step.stack))


def _explain_shape(fault: Fault, check: Check) -> Finding:
    loss = fault.loss
    part = _first_item(fault)
    label = _label_of(part)
    message = f"the loss got labels of the shape {loss.shape}, but needs {loss.needed_shape}"
    is_like = label is not None and sorted(label.array.shape) == sorted(loss.shape[1:])
    was_right = label is not None and label.array.shape == loss.needed_shape[1:] != loss.shape[1:]
    if was_right:
        message += ". The dataset gives the right shape, so the code after it changes the labels"
        advice = (
            "Look for `unsqueeze`, `squeeze` or a resize in the training loop and in collate_fn."
        )
        path, line = where(loss.place)
        return LABEL_SHAPE.at(path, message, advice, line)
    cause, (path, line) = _history(part, is_like, fault)
    files = label_files(part) if part else []
    pixels = math.prod(loss.shape)
    needed = math.prod(loss.needed_shape)
    has_channels = len(loss.shape) > 3 and pixels in (3 * needed, 4 * needed)
    if has_channels and files and files[0].is_color_mask:
        classes = {"num_classes": loss.classes, "ignore_index": loss.ignore}
        for finding in checked(files[0].path, check, **classes):
            return replace(finding, path=files[0].path, message=f"{message}. This is a color mask")
    if has_channels:
        advice = "Read the mask with one channel, as `np.array(Image.open(path))` does."
    elif pixels == needed and len(loss.shape) > len(loss.needed_shape):
        advice = "Remove the axis of 1 with `squeeze`, and do not use ToTensor on a mask."
    elif pixels == needed and len(loss.shape) < len(loss.needed_shape):
        advice = "Add the missing axis with `labels.unsqueeze(1)`."
    elif loss.shape[-2:] != loss.needed_shape[-2:]:
        advice = (
            "Resize and crop the mask together with its photo. If the model's output is smaller "
            "than its input, enlarge the output before the loss."
        )
    else:
        advice = (
            "Give cross-entropy one class for each pixel, and a binary loss a mask for each output."
        )
    return LABEL_SHAPE.at(path, message + cause, advice, line)


def _explain_type(fault: Fault) -> Finding:
    loss = fault.loss
    part = _first_item(fault)
    label = _label_of(part)
    needed = "float32" if loss.kind == "binary" else "int64"
    is_like = label is not None and np.dtype(label.array.dtype).name == loss.dtype
    cause, (path, line) = _history(part, is_like, fault)
    cast = "float()" if loss.kind == "binary" else "long()"
    if loss.framework == "paddle":
        cast = f'astype("{needed}")'
    advice = f"Convert them with `labels.{cast}`."
    if label and loss.kind != "binary" and any(0 < value < 1 for value in label.values):
        advice = (
            "Do not divide the mask by 255, as ToTensor does: its classes would all become 0. "
            f"Keep its values as they are, and then convert it with `labels.{cast}`."
        )
    message = f"the loss got labels of the type {loss.dtype}, but needs {needed}{cause}"
    return LABEL_TYPE.at(path, message, advice, line)
