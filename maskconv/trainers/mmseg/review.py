"""mmseg: the faults that show only when its settings are held against the masks' values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from maskconv.formats.review import Counted, Review
from maskconv.messages import count, some
from maskconv.model import Finding, Rule
from maskconv.palette.rows import is_background
from maskconv.rules import classes as spread
from maskconv.rules.causes import IDS_FROM_ONE, NUM_CLASSES_TOO_SMALL
from maskconv.rules.masks import is_about_one_bit
from maskconv.trainers.mmengine.values import Settings
from maskconv.trainers.mmseg.numbering import CLASSES_RENUMBERED, USE_PLAIN_CLASS, Numbering

WEIGHTS_WITH_IGNORE = Rule(
    "weights-with-ignore",
    "error",
    "In mmseg 1.2, CrossEntropyLoss looks up every label in `class_weight`, the ignore value too. "
    "It stops with an index error although the masks are right. This is only a warning if "
    "nothing but padding brings the ignore value.",
)


@dataclass(frozen=True)
class MaskReview:
    numbering: Numbering
    stored: Sequence[str | None]  # the class that each value becomes. None is ignored.
    weighted_losses: Sequence[Settings]
    pads: bool

    def __call__(self, counted: Counted, review: Review) -> Review:
        values = {value for value, pixels in counted.counts.pixels.items() if pixels}
        findings = [f for f in review.findings if not is_about_one_bit(f)]
        own = list(self._check_weights(values, counted.reading.ignore_index))
        if not (self.numbering.reduces or self.numbering.is_subset):
            return review._replace(findings=[*own, *findings])
        classes = sum(name is not None for name in self.stored)
        in_range = values - {counted.reading.ignore_index}
        own += [*self._check_reduction(in_range), *self._check_subset(in_range)]
        findings = [f for one in findings for f in self._corrected(one, counted, review, classes)]
        findings = list(dict.fromkeys(findings))
        return review._replace(findings=[*own, *findings], num_classes=classes)

    def _corrected(
        self, finding: Finding, counted: Counted, review: Review, classes: int
    ) -> Iterator[Finding]:
        """The format's rules take each stored value for a class."""
        rows = [row for row in review.classes if self.stored[row.index] is not None]
        if finding.rule == spread.EMPTY_CLASS.name:
            yield from spread.check_empty(rows, finding.path)
        elif finding.rule == spread.CLASS_MISSING_FROM_SPLIT.name:
            present = counted.counts.present_by_split(counted.reading.classes)
            yield from spread.check_splits(rows, present, finding.path)
        elif finding.rule in (NUM_CLASSES_TOO_SMALL.name, IDS_FROM_ONE.name):
            yield self._too_few_classes(finding, classes)
        else:
            yield finding

    def _too_few_classes(self, found: Finding, classes: int) -> Finding:
        """The masks are right here, so the finding has no fix that would change them."""
        last = max(found.mark.values)
        message = (
            f"{count(len(found.files), 'mask')} with values up to {last}; valid are 0 to "
            f"{len(self.stored) - 1}, which mmseg turns into {count(classes, 'class')}"
        )
        advice = f"With reduce_zero_label, 1 to {last} are {last} classes. Give the config as many."
        if self.numbering.is_subset:
            advice = f"{USE_PLAIN_CLASS}, which leaves the values as they are."
        return NUM_CLASSES_TOO_SMALL.at(
            found.path,
            message,
            advice,
            found.location,
            as_warning=found.severity == "warning",
            files=found.files,
            mark=found.mark,
        )

    def _check_reduction(self, values: set[int]) -> Iterator[Finding]:
        """Masks made for it reach one value further than those that count from 0."""
        numbering, last = self.numbering, len(self.stored) - 1
        if not numbering.reduces or 0 not in values or max(values) >= last:
            return
        dataset, first = numbering.dataset, self.stored[1]
        message = (
            f"reduce_zero_label ignores the masks' 0 and turns 1 into {first!r}, but the masks "
            f"seem to count their classes from 0: none holds {last}"
        )
        if "reduce_zero_label" not in dataset.settings:
            message += f". {dataset.kind} turns reduce_zero_label on by itself"
        hint = (
            "If 0 is a class in your masks, write `reduce_zero_label=False` in each dataset, and "
            "in LoadAnnotations if it is set there. If 0 marks unlabeled pixels, nothing is wrong."
        )
        is_clear = values == set(range(last)) and is_background(first or "")
        path, line = dataset.settings.where("reduce_zero_label")
        yield CLASSES_RENUMBERED.at(path, message, hint, line, as_warning=not is_clear)

    def _check_subset(self, values: set[int]) -> Iterator[Finding]:
        numbering = self.numbering
        names, dataset = numbering.names, numbering.dataset
        # Masks in the dataset class's own numbering would reach further.
        if not numbering.is_subset or not values <= set(range(len(names))):
            return
        moved = [value for value in sorted(values) if self.stored[value] != names[value]]
        if moved:
            changes = some(f"{value} ({names[value]!r}) {self._fate(value)}" for value in moved)
            message = f"{dataset.kind} reads the masks by its own class numbers, so {changes}"
            hint = (
                f"If your masks count the classes as this list does, change the type. "
                f"{USE_PLAIN_CLASS}, with img_suffix and seg_map_suffix."
            )
            path, line = dataset.class_holder.where("classes")
            is_reordered = len(names) == len(numbering.kind)  # Both numberings fit such masks.
            yield CLASSES_RENUMBERED.at(path, message, hint, line, as_warning=is_reordered)

    def _fate(self, value: int) -> str:
        return "is ignored" if self.stored[value] is None else f"becomes {self.stored[value]!r}"

    def _check_weights(self, values: set[int], ignore: int | None) -> Iterator[Finding]:
        if ignore in range(-len(self.stored), len(self.stored)):
            return
        ignored = {ignore, *(value for value, name in enumerate(self.stored) if name is None)}
        is_held = not ignored.isdisjoint(values)
        source = "the masks have ignored pixels" if is_held else "padding may add ignored pixels"
        hint = (
            "Do not change the masks. Remove class_weight, or use OhemCrossEntropy, which takes "
            "class_weight together with an ignore value."
        )
        if self.weighted_losses and (is_held or self.pads):
            path, line = self.weighted_losses[0].where("class_weight")
            message = f"{source}, and mmseg 1.2 fails to look up their {ignore} in class_weight"
            yield WEIGHTS_WITH_IGNORE.at(path, message, hint, line, as_warning=not is_held)
