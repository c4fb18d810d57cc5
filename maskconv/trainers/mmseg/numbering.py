"""mmseg: which class each value of a mask becomes, once a dataset has loaded it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from maskconv.messages import count, some
from maskconv.model import Rule
from maskconv.trainers.config import BAD_CONFIG, CONFIG_MISMATCH, Config
from maskconv.trainers.mmengine.dataset_classes import DatasetClass
from maskconv.trainers.mmengine.datasets import DatasetSettings, class_names
from maskconv.trainers.mmengine.settings import setting, unknown
from maskconv.trainers.mmengine.values import UNKNOWN

CLASSES_RENUMBERED = Rule(
    "classes-renumbered",
    "error",
    "The trainer changes the masks' values as it loads them, and these masks were not made for "
    "that. `reduce_zero_label` ignores 0 and lowers the rest by one; some dataset classes turn it "
    "on by themselves. In mmseg, naming only some of a dataset class's classes ignores the "
    "others. This is only a warning if the masks may be right.",
)

USE_PLAIN_CLASS = "For data of your own, write `type='BaseSegDataset'`"


@dataclass(frozen=True)
class Numbering:
    dataset: DatasetSettings
    kind: DatasetClass
    names: tuple[str, ...]  # empty if nothing names the classes
    total: int
    reduces: bool

    @property
    def is_subset(self) -> bool:
        return bool(self.kind.names) and self.names != self.kind.names

    def stored_names(self, total: int) -> list[str | None]:
        """The class that each value in a file becomes, or None if it is ignored."""
        names: list[str | None] = [
            *self.names,
            *map("class_{}".format, range(len(self.names), total)),
        ]
        if self.is_subset:
            names = [name if name in self.names else None for name in self.kind.names]
        else:
            names = names[:total]
        return [None, *names] if self.reduces else names


def own_setting(
    config: Config, dataset: DatasetSettings, kind: DatasetClass, key: str, of_type: type
) -> Any:
    default = kind.defaults[key]
    value = setting(config, dataset.name, dataset.settings, key, of_type, default)
    if value is default and not isinstance(default, of_type):
        unknown(config, f"{dataset.name}.{key}")
        return UNKNOWN
    return value


def numbering_of(config: Config, dataset: DatasetSettings, kind: DatasetClass) -> Numbering | None:
    """None if it cannot be known, or if the dataset refuses to start."""
    given = class_names(config, dataset)
    reduces = own_setting(config, dataset, kind, "reduce_zero_label", bool)
    if given is UNKNOWN or reduces is UNKNOWN:
        return None
    _check_pipeline(config, dataset, reduces)
    holder, names = dataset.class_holder, given or kind.names
    if given and kind.unnamed:
        config.not_checked.append(
            f"the files of {dataset.name}: {dataset.kind} renumbers its masks to fit `classes`, "
            "and its own names are known only where mmseg is installed or is under --root"
        )
        return None
    if kind.names and (foreign := [name for name in names if name not in kind.names]):
        message = f"{dataset.kind} takes only its own classes, and not {some(map(repr, foreign))}"
        hint = f"{USE_PLAIN_CLASS}, with img_suffix and seg_map_suffix.{kind.if_edited('mmseg')}"
        config.report(BAD_CONFIG, holder, "classes", message, hint)
        return None
    total = len(names) or len(kind)
    if not total and dataset.split != "train":
        message = f"{dataset.name} names no classes, and the metric needs them"
        hint = f"Add {dataset.how_to_name_classes()} to each dataset, with the background."
        is_test = dataset.split == "test"
        config.report(BAD_CONFIG, dataset.settings, "type", message, hint, as_warning=is_test)
    numbering = Numbering(dataset, kind, names, total, reduces)
    _check_palette(config, numbering)
    return numbering


def _check_palette(config: Config, numbering: Numbering) -> None:
    holder, total = numbering.dataset.class_holder, numbering.total
    colors = holder.get("palette")
    if not isinstance(colors, list | tuple) or len(colors) in (0, total):
        return
    if not (numbering.is_subset and len(colors) >= len(numbering.kind)):
        message = f"palette has {count(len(colors), 'color')} for {count(total, 'class')}"
        config.report(CONFIG_MISMATCH, holder, "palette", message, "Give each class one color.")


def _check_pipeline(config: Config, dataset: DatasetSettings, reduces: bool) -> None:
    if dataset.split == "test":
        return
    for step in dataset.steps_of("LoadAnnotations"):
        own = step.get("reduce_zero_label", False if dataset.is_old else None)
        if own is None or own is UNKNOWN or bool(own) == reduces:
            continue
        message = f"LoadAnnotations has reduce_zero_label={own}, but {dataset.name} has {reduces}"
        hint = (
            "If 0 is a class in your masks, set it to False in both places. If 0 marks unlabeled "
            "pixels, set it to True in both. An inherited pipeline changes only if you give the "
            "dataset a whole `pipeline` of your own."
        )
        config.report(CONFIG_MISMATCH, step, "reduce_zero_label", message, hint)
    loads, resizes = dataset.steps_of("LoadAnnotations"), dataset.steps_of("Resize")
    order = [step for step in dataset.steps if step in loads or step in resizes]
    if dataset.split == "val" and loads and resizes and order[-1] in resizes:
        message = "validation resizes the mask, but compares it with a prediction of the old size"
        hint = "In the pipeline for validation, put LoadAnnotations after Resize."
        config.report(CONFIG_MISMATCH, loads[0], "type", message, hint, as_warning=True)
