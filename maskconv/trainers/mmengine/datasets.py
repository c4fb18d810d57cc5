"""The datasets of a config, taken out of their loaders and wrappers."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from maskconv.files.text import read_text
from maskconv.messages import shorten
from maskconv.model import Rule
from maskconv.trainers.config import BAD_CONFIG, Config, place_of
from maskconv.trainers.mmengine.settings import dicts_in, setting, unknown
from maskconv.trainers.mmengine.values import UNKNOWN, Settings

UNUSED_SETTING = Rule(
    "unused-setting",
    "warning",
    "A Python config sets a variable such as `data_root` or `num_classes`, and nothing uses it. "
    "MMEngine works out each base file by itself, so a variable changes nothing that is inherited.",
)

_WRAPPERS = ("RepeatDataset", "ClassBalancedDataset", "MultiImageMixDataset", "ConcatDataset")


class Head(NamedTuple):
    """A part of the model that states the number of classes, under `key`."""

    name: str
    settings: Settings
    key: str
    classes: int


@dataclass(frozen=True)
class DatasetSettings:
    name: str  # such as "train_dataloader.dataset"
    split: str
    settings: Settings
    steps: tuple[Settings, ...]  # its pipeline, then those of its wrappers
    is_old: bool  # It is under `data`, as in mmseg 0.x and mmdet 2.x.

    @property
    def kind(self) -> Any:
        kind = self.settings.get("type")
        return kind.rpartition(".")[2] if isinstance(kind, str) else kind

    @property
    def class_holder(self) -> Settings:
        """The dict with the keys `classes` and `palette`."""
        return self.settings if self.is_old else self.settings.section("metainfo")

    def steps_of(self, *kinds: str) -> list[Settings]:
        return [step for step in self.steps if str(step.get("type")).rpartition(".")[2] in kinds]

    def how_to_name_classes(self, names: Sequence[str] | None = None) -> str:
        written = "(...)" if names is None else repr(tuple(names))
        return f"`classes={written}`" if self.is_old else f"`metainfo=dict(classes={written})`"


def datasets_in(config: Config, tree: Settings) -> list[DatasetSettings]:
    is_old = "data" in tree and "train_dataloader" not in tree
    found: list[DatasetSettings] = []
    for split in ("train", "val", "test"):
        if is_old:
            name, value = f"data.{split}", tree.section("data").get(split)
        else:
            name = f"{split}_dataloader.dataset"
            value = tree.section(f"{split}_dataloader").get("dataset")
        found += (
            DatasetSettings(inner_name, split, settings, steps, is_old)
            for inner_name, settings, steps in _unwrapped(config, name, value, ())
        )
    if not found and not tree.partial:
        config.not_checked.append("the data, since this config has no dataset")
    return found


def _unwrapped(
    config: Config, name: str, value: Any, outer: tuple[Settings, ...]
) -> Iterator[tuple[str, Settings, tuple[Settings, ...]]]:
    if value is UNKNOWN:
        unknown(config, name)
    elif isinstance(value, list | tuple):
        for number, one in enumerate(value):
            yield from _unwrapped(config, f"{name}[{number}]", one, outer)
    elif isinstance(value, Settings):
        steps, kind = (*dicts_in(value.get("pipeline")), *outer), value.get("type")
        key = "datasets" if "datasets" in value else "dataset"
        if key in value and (kind is UNKNOWN or str(kind).endswith(_WRAPPERS)):
            yield from _unwrapped(config, f"{name}.{key}", value[key], steps)
        else:
            yield name, value, steps


def class_names(config: Config, dataset: DatasetSettings) -> Any:
    """The names that the config gives, None if it gives none, or UNKNOWN."""
    holder = dataset.class_holder
    names = holder.get("classes")
    if isinstance(names, str):  # The name of a file that lists them, or a forgotten comma.
        if os.path.isfile(path := os.path.join(config.root, names)):
            return tuple(read_text(path, config.encoding).splitlines())
        message = f"classes is the text {shorten(names, 60)!r}, which is no list and no file"
        hint = f"For one class, add a comma: `classes={(names,)!r}`."
        config.report(BAD_CONFIG, holder, "classes", message, hint)
        return UNKNOWN
    if names is None:
        return None
    if not isinstance(names, list | tuple) or UNKNOWN in names:
        unknown(config, f"the classes of {dataset.name}")
        return UNKNOWN
    return tuple(map(str, names))


def data_path(config: Config, dataset: DatasetSettings, holder: Settings, key: str) -> str | None:
    """A setting that the dataset joins to its `data_root`, if that leads somewhere."""
    root = setting(config, dataset.name, dataset.settings, "data_root", str, "")
    written = setting(config, dataset.name, holder, key, str, "")
    if UNKNOWN in (root, written):
        return None
    if "://" in root + written:
        config.not_checked.append(f"{dataset.name}.{key}, which is not on this computer")
        return None
    if root and not os.path.isabs(written) and not config.existing(dataset.settings, "data_root"):
        return None
    return config.existing(holder, key, root, written or ".")


def check_variables(
    config: Config, tree: Settings, parts: Sequence[DatasetSettings | Head]
) -> None:
    users = [(part.name, part.settings) for part in parts]
    for key in ("data_root", "metainfo", "num_classes"):
        value = tree.get(key)
        if value is None or value is UNKNOWN or tree.where(key)[0] != config.path:
            continue
        having = [(name, one) for name, one in users if key in one and one[key] is not UNKNOWN]
        if key == "metainfo" and not having:
            having = [(name, one) for name, one in users if "pipeline" in one and not one.partial]
        # A value set in this same file was set on purpose.
        if not having or any(
            one.get(key) == value or (key in one and one.where(key)[0] == config.path)
            for _, one in having
        ):
            continue
        name, user = having[0]
        has = f"still has no {key}"
        if key in user:
            has = f"still has {shorten(repr(user[key]), 60)}, from {place_of(user, key)}"
        hint = (
            f"If it is meant for {name}, write `{key}={key}` there, and wherever else it is used."
        )
        config.report(UNUSED_SETTING, tree, key, f"{key} is set here, but {name} {has}", hint)


def drop_repeats(config: Config) -> None:
    """Several loaders are often given one and the same dict."""
    config.findings[:] = dict.fromkeys(config.findings)
    config.not_checked[:] = dict.fromkeys(config.not_checked)
