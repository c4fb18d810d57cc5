"""bonnetal: its config, where each of its parsers finds the files, and its folder."""

from __future__ import annotations

import itertools
import os
from dataclasses import replace
from typing import NamedTuple

from maskconv.files.listing import join, nothing_found
from maskconv.files.yaml_tree import Section
from maskconv.formats.writer import Converted, Finished, Layout, PhotoNeeds, Writer, Writing
from maskconv.messages import count, some
from maskconv.model import LabelError, Rule
from maskconv.palette.classes import Classes, from_rows
from maskconv.palette.loading import load_classes
from maskconv.palette.rows import DEFAULT_IGNORE, Row
from maskconv.rules.expectation import Loader
from maskconv.trainers import frameworks
from maskconv.trainers.config import BAD_CONFIG, CONFIG_MISMATCH, NO_SAMPLES, Config
from maskconv.trainers.export import (
    Export,
    crop_side,
    full_path,
    has_ignored_pixels,
    text_file,
    typed,
    usual_size,
    with_ignore_value,
    yaml_text,
)
from maskconv.trainers.lists import pair_by_position, read_list, voc_list
from maskconv.trainers.support import TrainerSupport

# Where each of its parsers finds the photos and the labels.

_SUFFIXES = (".jpg", ".jpeg", ".png")  # In lowercase only.


class Folders(NamedTuple):
    """In the paths, {} stands for the split."""

    photos: str = "{}/img"
    labels: str = "{}/lbl"
    splits: tuple[str, ...] = ("train", "valid")
    photo_suffixes: tuple[str, ...] = _SUFFIXES
    label_suffixes: tuple[str, ...] = _SUFFIXES
    decodes: str = ""  # how the parser gets classes from a label, if not as gray


PARSERS = {
    "persons": Folders(),
    "cityscapes": Folders(
        "leftImg8bit/{}", "gtFine/{}", ("train", "val"), label_suffixes=("_labelTrainIds.png",)
    ),
    "coco": Folders(
        "{}2017", "annotations/panoptic_{}2017_remap", ("train", "val"), (".jpg",), (".png",)
    ),
    "mapillary": Folders(
        "{}/images", "{}/instances", ("training", "validation"), decodes="from their upper byte"
    ),
    # Its parser makes the splits itself.
    "synthia": Folders("RGB", "GT", ("",), (".jpg", ".png"), decodes="by a table of colors"),
}


def add_folders(config: Config, location: str, folders: Folders, masks_as: str, batch: int) -> None:
    if folders.decodes:
        config.not_checked.append(f"the labels' values, which the parser reads {folders.decodes}")
    names = [(folders.photos.format(s), folders.labels.format(s)) for s in folders.splits]
    hint = (
        f"dataset.location must be the folder that holds {', '.join(sum(names, ()))}, with photos "
        f"that end in lowercase {' or '.join(folders.photo_suffixes)}."
    )
    for split, inner in zip(folders.splits, names, strict=True):
        img, lbl = (join(location, name) for name in inner)
        photos = _samples(config, img, folders.photo_suffixes, hint)
        labels = _samples(config, lbl, folders.label_suffixes, hint)
        listed = pair_by_position(config, img, photos, lbl, labels) if photos and labels else []
        if not folders.decodes:
            for entry in listed:
                config.add_mask(*entry, split, masks_as)
        if split == folders.splits[0]:
            _require_batch(config, lbl, len(labels), batch)


def add_pascal(config: Config, location: str, batch: int) -> None:
    """Its parser reads a palette PNG's indices, and makes 255 the last class, which is void."""
    for split in ("train", "val"):
        path = voc_list(location, split)
        if not os.path.isfile(path):
            hint = "dataset.location must be the folder that holds JPEGImages and ImageSets."
            config.findings.append(NO_SAMPLES.at(path, "does not exist", hint))
            continue
        listed = read_list(config, path, location, voc=True)
        for entry in listed:
            config.add_mask(*entry, split)
        if split == "train":
            _require_batch(config, path, len(listed), batch)


def _require_batch(config: Config, path: str, total: int, batch: int) -> None:
    if 0 < total < batch:
        message = f"holds {count(total, 'label')}, fewer than one batch of {batch}"
        hint = "Lower train.batch_size, or add samples."
        config.findings.append(NO_SAMPLES.at(path, message, hint))


def _samples(config: Config, folder: str, suffixes: tuple[str, ...], hint: str) -> list[str]:
    """As bonnetal lists them: hidden files too, and no linked folders."""
    paths = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    names = sorted(os.path.relpath(path, folder) for path in paths)
    samples = [name for name in names if name.endswith(suffixes)]
    if not os.path.isdir(folder):
        message = f"does not exist (looked for {os.path.abspath(folder)})"
        config.findings.append(NO_SAMPLES.at(folder, message, hint))
    elif not samples:
        (finding,) = nothing_found(folder, "samples", names, hint).findings
        config.findings.append(NO_SAMPLES.take_over(finding))
    return samples


# bonnetal's folder, as its `persons` parser reads it, and a whole config for ERFNet.

_ENTRY = "cfg.yaml"
_CONFIG = """\
# Written by maskconv. If you move this folder, correct `location`.
dataset:
  name: persons
  location: {location}
  workers: 2
  img_means: [0.485, 0.456, 0.406]
  img_stds: [0.229, 0.224, 0.225]
  img_prop: {{width: {side}, height: {side}, depth: 3}}
  labels:
{labels}
  labels_w:
{weights}
  color_map:  # blue, green, red
{colors}

# The rest is a start. For another model, replace it with the same parts of that model's config.
train:
  batch_size: {batch_size}
  crop_prop: {{width: {side}, height: {side}}}
  loss: xentropy
  max_epochs: 100
  up_epochs: 1
  down_epochs: 10
  min_lr: 0.001
  max_lr: 0.01
  min_momentum: 0.85
  max_momentum: 0.9
  final_decay: 0.99
  w_decay: 0.0001
  avg_N: 3
  report_batch: 10
  report_epoch: 1
  save_summary: false
  save_imgs: false
backbone: {{name: ERFNet, train: true, OS: 8, dropout: 0.01, bn_d: 0.1, extra: {{}}}}
decoder:
  name: ERFNet
  train: true
  dropout: 0.01
  bn_d: 0.1
  extra: {{skips: true, os_chan: {{4: 64, 2: 16, 1: 16}}}}
head: {{name: segmentation, dropout: 0.1}}"""


def _palette(classes: Classes) -> Classes:
    """bonnetal has no ignore value. Ignored pixels become one more class, with the weight 0."""
    return with_ignore_value(classes, len(classes))


def _writer(masks: Writer) -> Writer:
    return replace(
        masks,
        layout=Layout(label="{split}/lbl/{key}", photo="{split}/img/{key}"),
        photos=PhotoNeeds(suffixes=(".png", ".jpg")),
        documents=_documents,
        finish=_finish,
    )


def _documents(*_: object) -> list[str]:
    return [_ENTRY]


def _finish(converted: Converted, writing: Writing) -> Finished:
    classes = writing.classes
    notes = []
    names = [row.name for row in classes.by_index]
    if has_ignored_pixels(converted, writing):
        choices = (f"void_{number}" if number else "void" for number in itertools.count())
        names.append(next(name for name in choices if name not in map(str.casefold, names)))
        notes.append(
            f"bonnetal has no ignore value, so ignored pixels are the class {len(classes)} "
            f"({names[-1]}), which has the weight 0."
        )

    def table(values: list[object]) -> str:
        return "\n".join(f"    {index}: {value}" for index, value in enumerate(values))

    config = _CONFIG.format(
        location=yaml_text(full_path(writing)),
        # The parser scales a photo's shorter side to this, and the network halves it three times.
        side=crop_side(min(usual_size(converted))),
        labels=table(list(map(yaml_text, names))),
        weights=table([float(index < len(classes)) for index in range(len(names))]),
        colors=table([list(classes.color(index)[::-1]) for index in range(len(names))]),
        # Both splits need one whole batch.
        batch_size=max(1, min(4, *(len(converted.of_split(s)) for s in ("train", "valid")))),
    )
    return Finished({_ENTRY: text_file([config])}, notes)


def _start(writing: Writing) -> list[str]:
    return [
        "To train, run this in bonnetal's folder train/tasks/segmentation:",
        typed("python", "train.py", "--cfg", full_path(writing, _ENTRY)),
    ]


EXPORT = Export(
    format="index",
    writer=_writer,
    entry=_ENTRY,
    start=_start,
    split_names={"val": "valid"},
    palette=_palette,
)


UNWEIGHTED_CLASS = Rule(
    "unweighted-class",
    "error",
    "A class has no entry in bonnetal's `labels_w`. It gets the weight 0, and silently leaves the "
    "loss and the IoU.",
)

_OWN_PARSER = "maskconv"  # samples/bonnetal/parser.py
_REMARKS = {
    frameworks.EMPTY_DATASET: "bonnetal needs train/img, train/lbl, valid/img and valid/lbl under "
    "`location`."
}


def recognizes(tree: Section) -> bool:
    return "labels" in tree.section("dataset")


def read(config: Config, tree: Section) -> None:
    if tree.section("head").get("name") == "classification":
        config.not_checked.append("this classification config, which has no masks")
        return
    dataset = tree.section("dataset")
    config.expect(loader=Loader(reads_gray=True, rotates=False, decoder="pillow"))
    _read_classes(config, dataset)
    crop = tree.section("train").section("crop_prop")
    size = dataset.section("img_prop")
    for side in ("width", "height"):
        cropped = config.number(crop, side)
        whole = config.number(size, side)
        if cropped and whole and cropped > whole:
            message = f"crop_prop has the {side} {cropped}, but img_prop only {whole}"
            config.report(CONFIG_MISMATCH, crop, side, message, "Crop inside the image.")

    if not config.require(dataset, "dataset", "name", "location"):
        return
    location = config.existing(dataset, "location", os.path.expanduser(str(dataset["location"])))
    if location is None:
        return
    name = str(dataset["name"])
    batch = config.number(tree.section("train"), "batch_size") or 1
    if name == "pascal":
        config.expect(loader=Loader(rotates=False, decoder="pillow"), ignore_index=DEFAULT_IGNORE)
        add_pascal(config, location, batch)
    elif name == _OWN_PARSER:
        add_folders(config, location, Folders(), _use_palette(config, dataset, location), batch)
    elif name in PARSERS:
        add_folders(config, location, PARSERS[name], "index", batch)
    elif os.path.isdir(os.path.join(location, "train", "img")):
        config.not_checked.append(f"dataset/{name}/parser.py, taken to load as `persons` does")
        add_folders(config, location, Folders(), "index", batch)
    else:
        config.not_checked.append(f"the files that dataset/{name}/parser.py reads")


def _read_classes(config: Config, dataset: Section) -> None:
    labels, weights, colors = (dataset.section(k) for k in ("labels", "labels_w", "color_map"))
    total = len(labels)
    if not total or labels.keys() != set(range(total)):
        message = f"labels has the keys {some(labels) or 'of nothing'}"
        hint = "Number them from 0 without gaps, as in `0: background`."
        config.report(BAD_CONFIG, dataset, "labels", message, hint)
    config.set_num_classes(total, dataset, "labels")
    config.expect(setting=config.expected.setting + " (one entry of `labels` for each class)")
    names = [str(labels.get(index, "")).strip() or f"class_{index}" for index in range(total)]
    if 0 < len(set(names)) == total and "__ignore__" not in map(str.casefold, names):
        config.expect(mask_classes=from_rows([Row(name) for name in names], None))

    if extra := [key for key in weights if key not in range(total)]:
        message = f"labels_w has the keys {some(extra)}, but there are only {count(total, 'label')}"
        hint = "Remove them. bonnetal has no ignore value: void is a class with the weight 0."
        config.report(CONFIG_MISMATCH, weights, extra[0], message, hint)
    if config.require(dataset, "dataset", "labels_w", "color_map"):
        if unweighted := [f"{n} {names[n]!r}" for n in range(total) if n not in weights]:
            message = f"labels_w lacks {some(unweighted)}"
            hint = "Add each, as in `1: 1.0`. For a class that is to be left out, write 0."
            config.report(UNWEIGHTED_CLASS, dataset, "labels_w", message, hint)
        if colors.keys() != set(range(total)):
            message = f"color_map has the keys {some(colors)}, not 0 to {total - 1}"
            hint = "Give each label one BGR color. They are only for display."
            config.report(CONFIG_MISMATCH, dataset, "color_map", message, hint, as_warning=True)


def _use_palette(config: Config, dataset: Section, location: str) -> str:
    """The format that the masks are then read in."""
    path = os.path.join(location, "palette.yml")
    try:
        classes = load_classes(path, config.encoding)
    except LabelError as error:
        config.findings += error.findings
        return "index"
    if len(classes) != config.expected.num_classes:
        message = f"labels has {config.expected.num_classes} entries, but {path} has {len(classes)}"
        config.report(CONFIG_MISMATCH, dataset, "labels", message, "List the same classes in both.")
    config.expect(mask_classes=classes, num_classes=len(classes))
    return "rgb"


SUPPORT = TrainerSupport(recognizes, read, remarks=_REMARKS, exports=(EXPORT,))
