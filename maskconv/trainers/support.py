"""What each trainer's module provides, under the name `SUPPORT`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from maskconv.files.yaml_tree import Section
from maskconv.trainers.config import Config
from maskconv.trainers.export import Export
from maskconv.trainers.languages import Language
from maskconv.trainers.symptoms import Symptom


@dataclass(frozen=True)
class TrainerSupport:
    recognizes: Callable[[Section], bool]  # whether a config is this trainer's
    read: Callable[[Config, Section], None]  # fills the Config
    symptoms: tuple[Symptom, ...] = ()  # error messages that only this trainer gives
    # What a framework's error means in this trainer, as a sentence that names the trainer.
    remarks: Mapping[Symptom, str] = field(default_factory=dict)
    languages: tuple[Language, ...] = ("yaml",)  # only such configs are shown to `recognizes`
    exports: tuple[Export, ...] = ()  # for `convert --for`. The first is the default.
    # For a trainer whose entry is no config: fills the Config from the folder that was written.
    read_folder: Callable[[Config, str], None] | None = None
