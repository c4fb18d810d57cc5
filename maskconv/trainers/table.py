"""The table of trainers. A new trainer is its module and one row here."""

from __future__ import annotations

import os
from collections.abc import Iterator
from importlib import import_module

from maskconv.files.listing import join, require_path
from maskconv.model import Rule, has_error
from maskconv.options import bad_option, require_choice
from maskconv.trainers.config import Config
from maskconv.trainers.export import Export
from maskconv.trainers.languages import language_of, load
from maskconv.trainers.support import TrainerSupport

UNKNOWN_TRAINER = Rule(
    "unknown-trainer",
    "error",
    "The file given to `--config` is not the config of a trainer that maskconv knows. The message "
    "lists those trainers. Configs written in Python are read as data and never run.",
)

# Each trainer's name and module. A config goes to the first that recognizes it. The last word of
# the module is the trainer's name for `--for`.
TRAINERS = {
    "detectron2": "maskconv.trainers.detectron2",
    "mmseg": "maskconv.trainers.mmseg",
    "mmdet": "maskconv.trainers.mmdet",
    "PaddleDetection": "maskconv.trainers.paddledetection",
    "PaddleSeg": "maskconv.trainers.paddleseg",
    "pysot": "maskconv.trainers.pysot",
    "bonnetal": "maskconv.trainers.bonnetal",
    "Ultralytics": "maskconv.trainers.ultralytics",
    "VOC": "maskconv.trainers.voc",
    "Hugging Face": "maskconv.trainers.huggingface",
    "nnU-Net": "maskconv.trainers.nnunet",
    "RF-DETR": "maskconv.trainers.rfdetr",
}


def trainers() -> Iterator[tuple[str, TrainerSupport]]:
    """A module is imported only when its row is reached."""
    for name, module in TRAINERS.items():
        yield name, import_module(module).SUPPORT


def export_for(trainer: str, target: str | None) -> Export:
    """`target` chooses among the trainer's formats."""
    modules = {module.rpartition(".")[2]: module for module in TRAINERS.values()}
    module = modules.get(trainer.lower())
    exports: tuple[Export, ...] = import_module(module).SUPPORT.exports if module else ()
    if not exports and trainer.lower().startswith("yolo"):
        raise bad_option(f"--for cannot be {trainer!r}", "YOLO's trainer is --for ultralytics.")
    if not exports:
        offered = (name for name, path in modules.items() if import_module(path).SUPPORT.exports)
        require_choice("--for", trainer, offered)
    for export in exports:
        if target in (None, export.format):
            return export
    formats = " or ".join(export.format for export in exports)
    raise bad_option(f"--for {trainer} writes {formats}, not {target}", "Leave --to out.")


def _folder_with(entry: str, path: str) -> str | None:
    """The folder that holds this entry, where `path` is that folder or lies on the way down."""
    folder = os.path.normpath(path)
    above = [
        os.path.normpath(os.path.join(folder, *[".."] * n)) for n in range(entry.count("/") + 2)
    ]
    for depth, top in enumerate(above):
        way = os.path.join(top, *entry.split("/")[:depth])
        if os.path.abspath(way) == os.path.abspath(path) and os.path.exists(join(top, entry)):
            return top
    return None


def _entries(path: str) -> dict[str, tuple[str, TrainerSupport, str]]:
    """Each entry that the path may stand for, with its trainer's name, support and folder."""
    return {
        join(folder, export.entry): (name, trainer, folder)
        for name, trainer in trainers()
        for export in trainer.exports
        if (folder := _folder_with(export.entry, path)) is not None
    }


def read_config(path: str, root: str, encoding: str, images: str | None = None) -> Config:
    """`path` is a config, or a folder that is laid out as `convert --for` does it."""
    require_path(path)
    entries = _entries(path)
    if os.path.isdir(path) and len(entries) != 1:
        has = f"the files of several trainers: {', '.join(entries)}" if entries else "no config"
        raise UNKNOWN_TRAINER.error(path, f"is a folder with {has}", "Name the config itself.")
    for entry, (name, trainer, folder) in entries.items():
        if trainer.read_folder:
            config = Config(entry, root, encoding, images=images)
            config.notes.append(f"The folder was read by the rules of {name}.")
            trainer.read_folder(config, folder)
            return config
        path = entry if os.path.isdir(path) else path
    return _read_file(Config(path, root, encoding, images=images))


def _read_file(config: Config) -> Config:
    path = config.path
    language = language_of(path)
    tree = load(config, path)
    for name, trainer in trainers():
        if language in trainer.languages and trainer.recognizes(tree):
            config.notes.append(f"The config was read by the rules of {name}.")
            trainer.read(config, tree)
            config.files_read += config.loads
            return config
    if has_error(config.findings):
        config.files_read = 1
        config.not_checked.append("everything else, until the config can be parsed")
        return config
    raise UNKNOWN_TRAINER.error(
        path,
        f"is not a config of {', '.join(TRAINERS)}",
        "Name the labels yourself, as in `maskconv check FOLDER --num-classes N`.",
    )
