"""What is to be checked, and what it is held to."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from maskconv.job import Item, Trainer
from maskconv.model import Finding
from maskconv.palette.classes import Classes


class CocoSet(NamedTuple):
    path: str
    split: str | None = None
    photos: str | None = None  # the folder that the trainer joins each file_name to


@dataclass
class Expected:
    num_classes: int | None = None
    ignore_index: int | None = None
    setting: str = ""  # where num_classes is set, as " in FILE, line N"
    classes: Classes | None = None  # names the masks' classes
    palette_path: str | None = None  # a file that has the classes' colors
    trainer: Trainer = field(default_factory=Trainer)
    mask_format: str = "index"
    masks: list[Item] = field(default_factory=list)
    labelme: list[Item] = field(default_factory=list)
    coco: list[CocoSet] = field(default_factory=list)
    by_position: bool = False  # a category's class is its place in the list, whatever its id
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    files_read: int = 0  # besides the labels above
