"""mmseg: a config's datasets against its model, and both against the masks' values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from maskconv.files.yaml_tree import Section
from maskconv.formats.review import Counted, Review
from maskconv.messages import count, some
from maskconv.model import Finding, Rule
from maskconv.palette.classes import Classes
from maskconv.palette.rows import DEFAULT_IGNORE, Row, is_background
from maskconv.rules import classes as spread
from maskconv.rules.causes import IDS_FROM_ONE, NUM_CLASSES_TOO_SMALL
from maskconv.rules.expectation import Loader
from maskconv.rules.masks import is_about_one_bit
from maskconv.trainers.config import BAD_CONFIG, CONFIG_MISMATCH, Config, place_of
from maskconv.trainers.mmengine import (
    DatasetClasses,
    DatasetSettings,
    Head,
    all_dicts,
    check_heads,
    check_same_names,
    check_variables,
    class_count,
    datasets_in,
    decoder_of,
    dicts_in,
    drop_repeats,
    is_for,
    setting,
    unknown,
)
from maskconv.trainers.mmseg.datasets import (
    BUILT_IN,
    CLASSES_RENUMBERED,
    USE_PLAIN_CLASS,
    Numbering,
    add_masks,
    numbering_of,
)
from maskconv.trainers.python_config.values import UNKNOWN, Settings

# The heads, their losses, and the places that each state the ignore value.

# These learn edges or depth, whatever the classes are.
_OTHER_TASKS = ("STDCHead", "VPDDepthHead")


def heads_of(config: Config, model: Settings) -> list[Head]:
    heads = []
    for key in ("decode_head", "auxiliary_head"):
        for name, head in all_dicts(model.get(key), f"model.{key}"):
            if head.get("type") in _OTHER_TASKS:
                continue
            if number := class_count(config, name, head, "num_classes"):
                heads.append(_checked(config, Head(name, head, "num_classes", number)))
    if not heads and model.get("decode_head") is not None:
        unknown(config, "the model's number of classes")
    return heads


def _checked(config: Config, head: Head) -> Head:
    outputs = head.settings.get("out_channels")
    settings = head.settings
    has_plain_loss = "loss_decode" in settings  # Other heads have another use for `out_channels`.
    if has_plain_loss and type(outputs) is int and outputs not in (1, head.classes):
        message = f"{head.name} has out_channels={outputs} and num_classes={head.classes}"
        hint = "Remove out_channels. It may differ only as 1, for two classes."
        config.report(BAD_CONFIG, settings, "out_channels", message, hint)
    is_binary = has_plain_loss and 1 in (outputs, head.classes)
    if is_binary and head.classes > 2:
        message = f"{head.name} has out_channels=1, which is for two classes, not {head.classes}"
        config.report(BAD_CONFIG, settings, "out_channels", message, "Remove out_channels.")
    losses = dicts_in(settings.get("loss_decode"))
    for loss in losses:
        _check_weights(config, loss, 1 if is_binary else head.classes, "each output of the head")
    for loss in dicts_in(settings.get("loss_cls")):
        _check_weights(config, loss, head.classes + 1, "each class, and one more for `no object`")
    # One output with a sigmoid tells two classes apart.
    if head.classes == 1 and any(loss.get("use_sigmoid") for loss in losses):
        return head._replace(classes=2)
    return head


def _check_weights(config: Config, loss: Settings, needed: int, what: str) -> None:
    weights = loss.get("class_weight")
    if isinstance(weights, list | tuple) and len(weights) != needed:
        message = f"class_weight has {count(len(weights), 'entry')}, but the loss needs {needed}"
        config.report(CONFIG_MISMATCH, loss, "class_weight", message, f"Give one for {what}.")


def weighted_losses(heads: Sequence[Head]) -> Iterator[Settings]:
    """The losses that look up each label in `class_weight`, the ignore value too."""
    for head in heads:
        for loss in dicts_in(head.settings.get("loss_decode")):
            is_plain = loss.get("type") == "CrossEntropyLoss" and not loss.get("use_sigmoid")
            is_mean = loss.get("reduction", "mean") == "mean"
            if is_plain and is_mean and loss.get("class_weight") not in (None, UNKNOWN):
                yield loss


def ignore_value(config: Config, heads: Sequence[Head]) -> int:
    """The loss goes by its head's value alone."""
    if not heads:
        return DEFAULT_IGNORE
    value = setting(config, heads[0].name, heads[0].settings, "ignore_index", int, None)
    return value if type(value) is int else DEFAULT_IGNORE


def check_ignore_values(
    config: Config, tree: Settings, heads: Sequence[Head], datasets: Sequence[DatasetSettings]
) -> None:
    if not heads or heads[0].settings.get("ignore_index") is UNKNOWN:
        return
    ignore = ignore_value(config, heads)
    main = heads[0]

    def compare(name: str, holder: Settings, key: str, *, may_be_class: bool = False) -> None:
        value = holder.get(key, DEFAULT_IGNORE)
        if type(value) is not int or value == ignore:
            return
        if not (may_be_class and value in range(main.classes)):
            message = f"{name} has {key}={value}, but {main.name} ignores {ignore}"
            hint = f"Set {key} to {ignore} there, or set the heads' ignore_index to {value}."
            config.report(CONFIG_MISMATCH, holder, key, message, hint, as_warning=True)

    for head in heads[1:]:
        if "loss_decode" in head.settings:
            compare(head.name, head.settings, "ignore_index")
    for metric in dicts_in(tree.get("val_evaluator")):
        if metric.get("type") == "IoUMetric":
            compare("val_evaluator", metric, "ignore_index")
    for dataset in datasets:
        if dataset.split == "train":
            if "ignore_index" in dataset.settings:
                compare(dataset.name, dataset.settings, "ignore_index")
            for step in dataset.steps_of("RandomRotate", "RandomMosaic"):
                compare(step["type"], step, "seg_pad_val", may_be_class=True)
    if padding := tree.section("model").section("data_preprocessor"):
        compare("model.data_preprocessor", padding, "seg_pad_val", may_be_class=True)


# The faults that show only when its settings are held against the masks' values.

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
        findings = [
            f for finding in findings for f in self._corrected(finding, counted, review, classes)
        ]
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
        numbering = self.numbering
        last = len(self.stored) - 1
        if not numbering.reduces or 0 not in values or max(values) >= last:
            return
        dataset = numbering.dataset
        first = self.stored[1]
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
        names = numbering.names
        dataset = numbering.dataset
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


# A config's datasets against its model, and what the masks are then held to.

_WITH_BACKGROUND = "The background counts as a class."


def recognizes(tree: Section) -> bool:
    return is_for("mmseg", tree, ("decode_head", "seg_map_path", "ann_dir", "iou_metrics"))


def read(config: Config, tree: Section) -> None:
    assert isinstance(tree, Settings)
    # A model such as SAN is told its classes in words, and may be validated on other ones.
    is_open = "text_encoder" in tree.section("model")
    datasets = datasets_in(config, tree)
    heads = [] if is_open else heads_of(config, tree.section("model"))
    ignore = ignore_value(config, heads)
    config.expect(loader=Loader(rotates=True, decoder=decoder_of(datasets)), ignore_index=ignore)
    check_ignore_values(config, tree, heads, datasets)
    check_variables(config, tree, [*datasets, *heads])

    classes = DatasetClasses(config, tree, "mmseg", BUILT_IN)
    numberings = []
    for dataset in datasets:
        if (kind := classes.of(dataset)) is None:
            continue
        if numbering := numbering_of(config, dataset, kind):
            numberings.append(numbering)
            if dataset.split != "test" and _agrees(config, numbering, numberings[0]):
                add_masks(config, dataset, kind)
    if not is_open:
        check_same_names(
            config,
            [
                (own_numbering.dataset, own_numbering.names)
                for own_numbering in numberings
                if own_numbering.names
            ],
        )
    if not numberings:
        _compare_heads(config, heads, datasets)
    _expect_classes(config, tree, heads, numberings[0] if numberings else None)
    config.not_checked.append("the test files, the other transforms, the optimizer and the weights")
    drop_repeats(config)


def _agrees(config: Config, numbering: Numbering, first: Numbering) -> bool:
    """All masks of one check are held to one numbering."""
    dataset = numbering.dataset
    if numbering.reduces != first.reduces and dataset.kind == first.dataset.kind:
        message = (
            f"{dataset.name} has reduce_zero_label={numbering.reduces}, but {first.dataset.name} "
            f"has {first.reduces}"
        )
        hint = "Give both the same: False if 0 is a class, True if 0 marks unlabeled pixels."
        config.report(CONFIG_MISMATCH, dataset.settings, "reduce_zero_label", message, hint)
    ours, theirs = (side.stored_names(side.total) for side in (numbering, first))
    if numbering.reduces == first.reduces and (ours == theirs or not (ours and theirs)):
        return True
    config.not_checked.append(f"the files of {dataset.name}, which has other classes")
    return False


def _compare_heads(
    config: Config, heads: Sequence[Head], datasets: Sequence[DatasetSettings]
) -> None:
    """Where the masks' numbering is unknown, the names that the config gives still count."""
    names = datasets[0].class_holder.get("classes") if datasets else None
    if isinstance(names, list | tuple) and names:
        source = f"{datasets[0].name} has {count(len(names), 'class')}"
        check_heads(config, heads, len(names), source, _WITH_BACKGROUND)
    elif heads:
        check_heads(config, heads, heads[0].classes, f"{heads[0].name} has {heads[0].classes}", "")


def _expect_classes(
    config: Config, tree: Settings, heads: Sequence[Head], numbering: Numbering | None
) -> None:
    named = numbering.total if numbering else 0
    if numbering and named:
        source = f"{numbering.dataset.name} has {count(named, 'class')}"
        hint = _WITH_BACKGROUND
        if "classes" not in numbering.dataset.class_holder:
            source += f", those of {numbering.dataset.kind}"
            hint = (
                f"If those are not your classes, write `type='BaseSegDataset'` and "
                f"{numbering.dataset.how_to_name_classes()} instead."
                + numbering.kind.if_edited("mmseg")
            )
        check_heads(config, heads, named, source, hint)
    elif numbering:
        _compare_heads(config, heads, ())
    total = named or (heads[0].classes if heads else 0)
    where = f" in {place_of(heads[0].settings, heads[0].key)} and" if heads else ""
    config.expect(num_classes=total or None, setting=f"{where} in every head, with a name for each")
    if not numbering or not total:
        return
    stored = numbering.stored_names(total)
    ignore = config.expected.ignore_index
    if None in stored and ignore != DEFAULT_IGNORE:
        message = f"{heads[0].name} ignores {ignore}, but the dataset gives ignored pixels 255"
        hint = "Set ignore_index to 255 in every head."
        config.report(CONFIG_MISMATCH, heads[0].settings, "ignore_index", message, hint)
    if numbering.reduces:
        config.notes.append("With reduce_zero_label, 0 is ignored and 1 is the first class.")
    if numbering.is_subset:
        config.notes.append(f"The masks hold {numbering.dataset.kind}'s own class numbers.")
    rows = tuple(Row(name or f"({value} is ignored)", value) for value, name in enumerate(stored))
    table = Classes(rows, ignore if ignore in range(len(rows), 256) else None)
    config.expect(num_classes=len(rows), mask_classes=table)
    losses = [] if numbering.dataset.is_old else list(weighted_losses(heads))
    padding = tree.section("model").section("data_preprocessor")
    pads = bool(padding) and padding.get("seg_pad_val", DEFAULT_IGNORE) == ignore
    config.reviews["index"] = MaskReview(numbering, stored, losses, pads)
