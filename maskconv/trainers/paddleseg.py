"""PaddleSeg: its configs, its folder and its error messages."""

from __future__ import annotations

import glob
import os
from dataclasses import replace

from maskconv.dataset.items import Dataset
from maskconv.files.images import read_header
from maskconv.files.listing import list_files
from maskconv.files.yaml_tree import Section
from maskconv.formats.writer import Converted, Finished, Layout, PhotoNeeds, Writer, Writing
from maskconv.messages import count, dimensions, printable
from maskconv.model import LabelError, Rule, Size
from maskconv.palette.loading import load_classes
from maskconv.palette.rows import DEFAULT_IGNORE
from maskconv.rules.expectation import Loader
from maskconv.rules.photos import SIZE_MISMATCH
from maskconv.trainers import frameworks
from maskconv.trainers.config import (
    BAD_CONFIG,
    CONFIG_MISMATCH,
    NO_SAMPLES,
    Config,
    as_list,
    sections_in,
)
from maskconv.trainers.export import (
    Export,
    crop_side,
    full_path,
    text_file,
    typed,
    usual_size,
    yaml_text,
)
from maskconv.trainers.lists import (
    NAME_OUTSIDE_ASCII,
    Listed,
    pair_by_position,
    read_list,
    voc_list,
)
from maskconv.trainers.support import TrainerSupport
from maskconv.trainers.symptoms import CHECK_CONFIG, Symptom

# The `loss` section against the model and the classes.

LOSS_LENGTH = Rule(
    "loss-length",
    "error",
    "PaddleSeg needs one loss and one `coef` for each output of the model, and one `weight` for "
    "each class. It finds out only at the first training step.",
)

# How many outputs each model has in training.
_OUTPUTS = {
    **dict.fromkeys(("DeepLabV3P", "DeepLabV3", "FCN", "SegNet", "SegFormer", "HarDNet"), 1),
    **dict.fromkeys(("UNet", "UNetPlusPlus", "AttentionUNet", "PPHumanSegLite"), 1),
    "OCRNet": 2,
    "DANet": 4,
    "BiSeNetV2": 5,
    "U2Net": 7,
    "U2Netp": 7,
}
# These have a second output with `enable_auxiliary_loss`, whose default is given.
_AUXILIARY = {"PSPNet": True, "FastSCNN": True, "GCNet": True, "ANN": True, "UPerNet": False}


def output_count(model: Section) -> int | None:
    kind = str(model.get("type"))
    if kind in _AUXILIARY:
        return 2 if model.get("enable_auxiliary_loss", _AUXILIARY[kind]) else 1
    if kind == "PPLiteSeg":
        return len(as_list(model.get("backbone_indices"))) or 3
    if kind == "STDCSeg":
        return 3 + sum(1 for n in (2, 4, 8) if model.get(f"use_boundary_{n}", n == 8))
    return _OUTPUTS.get(kind)


def losses_in(loss: Section) -> list[Section]:
    """A MixedLoss is replaced by its parts."""
    entries = sections_in(loss.get("types"))
    return [member for entry in entries for member in sections_in(entry.get("losses", entry))]


def check_loss(config: Config, tree: Section) -> None:
    loss = tree.section("loss")
    model = tree.section("model")
    if not loss or not config.require(loss, "loss", "types", "coef"):
        return
    types = sections_in(loss["types"])
    coef = as_list(loss["coef"])
    outputs = output_count(model)
    has = f"coef has {count(len(coef), 'entry')}"
    if outputs is None:
        config.not_checked.append(f"the number of outputs of {model.get('type')}")
    if outputs is not None and outputs != len(coef):
        message = f"{has}, but {model['type']} has {count(outputs, 'output')}"
        hint = f"Write `coef: {[1] * outputs}`, with one entry in `types`, or one for each."
        config.report(LOSS_LENGTH, loss, "coef", message, hint)
    elif len(types) not in (1, len(coef)):
        hint = "Give one type, which is repeated, or one for each coef."
        config.report(LOSS_LENGTH, loss, "types", f"{has}, but types has {len(types)}", hint)
    for entry in types:
        _check_entry(config, entry)


def _check_entry(config: Config, entry: Section) -> None:
    if entry.get("type") == "MixedLoss":
        losses = sections_in(entry.get("losses"))
        coef = as_list(entry.get("coef"))
        if len(losses) != len(coef):
            message = f"MixedLoss has {count(len(losses), 'loss')} and {len(coef)} coef"
            config.report(LOSS_LENGTH, entry, "coef", message, "Give each loss one coef.")
        for inner in losses:
            _check_entry(config, inner)
    weight = entry.get("weight")
    total = config.expected.num_classes
    takes_weights = entry.get("type") in ("CrossEntropyLoss", "OhemCrossEntropyLoss", "DiceLoss")
    if takes_weights and isinstance(weight, list) and total not in (None, len(weight)):
        message = f"weight has {count(len(weight), 'entry')}, but num_classes is {total}"
        config.report(LOSS_LENGTH, entry, "weight", message, "Give each class one weight.")


# Where each type of dataset finds its photos and masks.

_PRESETS = {"Cityscapes": "cityscapes", "PascalVOC": "voc"}
_CITYSCAPES_LABEL = "_gtFine_labelTrainIds.png"


def find_data(config: Config, name: str, dataset: Section, *, may_be_multi_label: bool) -> None:
    listed = _listed(config, name, dataset)
    total = config.expected.num_classes or 1
    if (
        may_be_multi_label
        and total > 1
        and any(_is_stacked(member, total) for member in listed[:20])
    ):
        _check_stacked(config, name, listed, total)
        return
    for member in listed:
        config.add_mask(*member, name.removesuffix("_dataset"))


def _listed(config: Config, name: str, dataset: Section) -> list[Listed]:
    kind = str(dataset.get("type"))
    mode = str(dataset.get("mode") or "train").lower()
    if kind == "Dataset" and not dataset.get("mode"):  # That is reported already.
        mode = name.removesuffix("_dataset")
    if kind not in ("Dataset", "OpticDiscSeg", *_PRESETS) or mode not in ("train", "val"):
        config.not_checked.append(f"the files of {name} (type {kind}, mode {mode})")
        return []
    if kind != "Dataset" and dataset.get("dataset_root") is None:
        config.not_checked.append(f"the files of {name}, which PaddleSeg downloads")
        return []
    keys = ["dataset_root", f"{mode}_path"] if kind == "Dataset" else ["dataset_root"]
    if not config.require(dataset, f"{name} in mode {mode}", *keys):
        return []
    if (root := config.existing(dataset, "dataset_root")) is None:
        return []
    given = str(dataset["dataset_root"])
    if os.name == "nt" and not given.isascii():
        message = "dataset_root has letters outside ASCII, and OpenCV on Windows cannot open that"
        hint = "Move the dataset to a folder such as C:\\data, and correct the paths in the config."
        config.report(NAME_OUTSIDE_ASCII, dataset, "dataset_root", message, hint)
    if kind in _PRESETS:
        config.expect(mask_classes=load_classes(_PRESETS[kind], config.encoding))
    if kind == "Cityscapes":
        return _cityscapes(config, dataset, mode)
    if kind == "PascalVOC":
        path = config.existing(dataset, keys[-1], voc_list(os.path.join(given, "VOC2012"), mode))
        return read_list(config, path, os.path.join(root, "VOC2012"), voc=True) if path else []
    parts = (given, f"{mode}_list.txt") if kind == "OpticDiscSeg" else ()
    path = config.existing(dataset, keys[-1], *parts)
    separator = dataset.get("separator", " ")
    if separator == "" or not isinstance(separator, str | None):
        config.report(BAD_CONFIG, dataset, "separator", "separator is not text", 'Write " ".')
        return []
    return read_list(config, path, root, separator) if path else []


def _cityscapes(config: Config, dataset: Section, mode: str) -> list[Listed]:
    img, lbl = (
        config.existing(dataset, "dataset_root", dataset["dataset_root"], folder, mode)
        for folder in ("leftImg8bit", "gtFine")
    )
    if img is None or lbl is None:
        return []
    photos = _in_cities(config, img, "_leftImg8bit.png")
    labels = _in_cities(config, lbl, _CITYSCAPES_LABEL)
    return pair_by_position(config, img, photos, lbl, labels) if photos and labels else []


def _in_cities(config: Config, folder: str, suffix: str) -> list[str]:
    """PaddleSeg looks exactly one folder deep."""
    found = sorted(glob.glob(os.path.join("*", f"*{suffix}"), root_dir=folder))
    others = [name for name in list_files(folder) if name.endswith(suffix) and name.count("/") != 1]
    if others:
        message = (
            f"has {count(len(others), 'file')} that PaddleSeg skips, such as {others[0]}, because "
            "it looks exactly one folder deep"
        )
        hint = f"Put each file directly into a city's folder, as in aachen/a{suffix}."
        config.findings.append(NO_SAMPLES.at(folder, message, hint, as_warning=bool(found)))
    elif not found:
        hint = f"Put the photos there, as in aachen/a{suffix}."
        if suffix == _CITYSCAPES_LABEL:
            hint = (
                "Make them from the labelIds masks with `maskconv remap --palette cityscapes`, and "
                f"put each beside its source, renamed to end in {suffix}."
            )
        config.findings.append(NO_SAMPLES.at(folder, f"holds no *{suffix}", hint))
    return found


def _sizes(listed: Listed) -> tuple[Size, Size]:
    """Of the mask, and of its photo."""
    return read_header(listed.label).size, read_header(listed.photo or listed.label).size


def _is_stacked(listed: Listed, total: int) -> bool:
    """A multi-label mask has a binary mask for each class, side by side or one above the other."""
    try:
        mask, (width, height) = _sizes(listed)
    except LabelError:
        return False
    return mask in ((width * total, height), (width, height * total))


def _check_stacked(config: Config, name: str, listed: list[Listed], total: int) -> None:
    config.not_checked.append(f"the values in the multi-label masks of {name}")
    config.files_read += len(listed)
    for member in listed:
        if member.photo and not _is_stacked(member, total):
            try:
                mask, photo = map(dimensions, _sizes(member))
            except LabelError as error:
                config.findings += error.findings
                continue
            message = f"is {mask}, which is not {total} times as wide as its photo of {photo}"
            hint = "A multi-label mask holds a binary mask for each class, side by side."
            config.findings.append(SIZE_MISMATCH.at(member.label, message, hint))


# The settings of its datasets, and where they must agree.

_REQUIRED = ("batch_size", "iters", "train_dataset", "optimizer", "lr_scheduler", "model")
# The number of classes of each built-in dataset.
_BUILT_IN = {
    "Cityscapes": 19,
    "PascalVOC": 21,
    "OpticDiscSeg": 2,
    "ADE20K": 150,
    "PSSLDataset": 1001,
}
_MATTING = ("MattingDataset", "Composition1K", "Distinctions646")
_PADDING = (
    "Padding",
    "PaddingByAspectRatio",
    "RandomAffine",
    "RandomPaddingCrop",
    "RandomRotation",
    "ScalePadding",
)


def read(config: Config, tree: Section) -> None:
    tree = config.inherit(
        tree,
        lambda section: [str(base) for base in as_list(section.get("_base_"))],
        lambda ours, _: ours.get("_inherited_") is False,
    )
    config.expect(loader=Loader(rotates=True, decoder="opencv"))
    train = tree.section("train_dataset")
    model = tree.section("model")
    if (train or tree.section("val_dataset")).get("type") in _MATTING:
        config.not_checked.append("this matting config, whose labels are not classes")
        return
    config.require(tree, "the config", *_REQUIRED, "loss")
    datasets = {key: tree.section(key) for key in ("train_dataset", "val_dataset") if tree.get(key)}
    _settle_num_classes(config, model, datasets)
    losses = losses_in(tree.section("loss"))
    _settle_ignore_index(config, datasets, losses)
    if train.get("type") == "Dataset":
        _check_agreement(config, model, datasets)
    check_loss(config, tree)
    one_class_each = any(str(loss.get("type")).endswith("CrossEntropyLoss") for loss in losses)
    is_named = any(str(loss.get("type")).startswith("MultiLabel") for loss in losses)
    for name, dataset in datasets.items():
        if dataset.get("type") in ("Dataset", *_BUILT_IN):
            own = ["mode"] if dataset["type"] == "Dataset" else []
            config.require(dataset, name, *own, "transforms")
        find_data(config, name, dataset, may_be_multi_label=is_named or not one_class_each)
    config.not_checked.append("the optimizer, the other transforms and the pretrained weights")


def _settle_num_classes(config: Config, model: Section, datasets: dict[str, Section]) -> None:
    stated = []
    for name, section in (datasets | {"model": model}).items():
        kind = str(section.get("type"))
        if kind == "Dataset":
            config.require(section, name, "num_classes")
        if kind in _BUILT_IN:
            stated.append((f"{name} ({kind})", section, "type", _BUILT_IN[kind]))
        elif number := config.number(section, "num_classes"):
            stated.append((name, section, "num_classes", number))
    if stated:
        first, section, key, total = stated[0]
        config.set_num_classes(total, section, key)
        if len(stated) > 1:
            config.expect(setting=config.expected.setting + ", and wherever else it is given")
        for name, section, key, number in stated[1:]:
            if number != total:
                message = f"{name} has {count(number, 'class')}, but {first} has {total}"
                config.report(CONFIG_MISMATCH, section, key, message, "Give both one num_classes.")


def _settle_ignore_index(
    config: Config, datasets: dict[str, Section], losses: list[Section]
) -> None:
    train = datasets.get("train_dataset") or Section((config.path, ""))
    kind = train.get("type")
    in_datasets = [
        dataset["ignore_index"] for dataset in datasets.values() if "ignore_index" in dataset
    ]
    in_losses = [loss for loss in losses if "ignore_index" in loss]
    default = 1001 if kind == "PSSLDataset" else DEFAULT_IGNORE
    ignore = in_datasets[0] if in_datasets else default
    # Only then does PaddleSeg leave the losses' own values alone.
    is_free = kind == "Dataset" and not in_datasets
    if is_free and in_losses:
        ignore = in_losses[0]["ignore_index"]
    config.expect(ignore_index=ignore if type(ignore) is int else DEFAULT_IGNORE)
    if kind not in ("Dataset", *_BUILT_IN):
        config.not_checked.append(f"the ignore value of the dataset type {kind}")
        return
    expected = DEFAULT_IGNORE if is_free else ignore
    for loss in in_losses:
        if loss["ignore_index"] != expected:
            message = f"the loss ignores {loss['ignore_index']}, the dataset {expected}"
            if is_free:
                message += ". PaddleSeg 2.6 refuses that, and later versions score those pixels"
            hint = "Set ignore_index in the datasets alone: PaddleSeg copies it into the losses."
            config.report(CONFIG_MISMATCH, loss, "ignore_index", message, hint, as_warning=is_free)
    _check_padding(config, train)


def _check_agreement(config: Config, model: Section, datasets: dict[str, Section]) -> None:
    train = datasets["train_dataset"]
    val = datasets.get("val_dataset")
    for key, default in (("type", None), ("ignore_index", DEFAULT_IGNORE), ("img_channels", 3)):
        if val and (ours := val.get(key, default)) != (theirs := train.get(key, default)):
            message = f"val_dataset has the {key} {ours}, but train_dataset has {theirs}"
            # PaddleSeg compares only the values that are written. Then only the scores are wrong.
            runs = key == "ignore_index" and not (key in train and key in val)
            hint = f"Give both the same {key}."
            config.report(CONFIG_MISMATCH, val, key, message, hint, as_warning=runs)
    network = model.section("backbone") or model
    channels = train.get("img_channels", 3)
    if network.get("in_channels", channels) != channels:
        message = f"in_channels is {network['in_channels']}, but the photos load with {channels}"
        hint = "Set img_channels in both datasets to the same number."
        config.report(CONFIG_MISMATCH, network, "in_channels", message, hint)


def _check_padding(config: Config, train: Section) -> None:
    ignore = config.expected.ignore_index
    total = config.expected.num_classes or 256
    for transform in sections_in(train.get("transforms")):
        fill = transform.get("label_padding_value", DEFAULT_IGNORE)
        if transform.get("type") in _PADDING and fill != ignore and fill not in range(total):
            message = f"{transform['type']} pads labels with {fill}, but ignore_index is {ignore}"
            hint = f"Add `label_padding_value: {ignore}` to it."
            config.report(CONFIG_MISMATCH, transform, "type", message, hint, as_warning=True)


# PaddleSeg's folder: photos, masks, a list for each split, and a config that trains as it is.

_ENTRY = "dataset.yml"
_CLASS_NAMES = "class_names.txt"
_CONFIG = """\
# Written by maskconv. If you move this folder, correct the four paths below.
train_dataset:
  type: Dataset
  mode: train
  dataset_root: {root}
  train_path: {train}
  num_classes: {num_classes}
  ignore_index: {ignore}
  transforms:
    - type: ResizeStepScaling
      min_scale_factor: 0.5
      max_scale_factor: 2.0
      scale_step_size: 0.25
    - type: RandomPaddingCrop
      crop_size: [{width}, {height}]
    - type: RandomHorizontalFlip
    - type: Normalize

val_dataset:
  type: Dataset
  mode: val
  dataset_root: {root}
  val_path: {val}
  num_classes: {num_classes}
  ignore_index: {ignore}
  transforms:
    - type: Normalize

# The rest is a start. For another model, replace `model` and `loss` with those of its config.
batch_size: {batch_size}
iters: 10000

model:
  type: UNet

loss:
  types:
    - type: CrossEntropyLoss
  coef: [1]

optimizer:
  type: SGD
  momentum: 0.9
  weight_decay: 4.0e-5

lr_scheduler:
  type: PolynomialDecay
  learning_rate: 0.01
  end_lr: 0
  power: 0.9"""


def _writer(masks: Writer) -> Writer:
    layout = Layout(label="labels/{key}", photo="images/{key}")
    photos = PhotoNeeds(suffixes=(".png", ".jpg", ".bmp"))
    return replace(masks, layout=layout, photos=photos, documents=_documents, finish=_finish)


def _documents(_: Dataset, writing: Writing) -> list[str]:
    return [_ENTRY, _CLASS_NAMES, *(f"{split}.txt" for split in writing.splits)]


def _finish(converted: Converted, writing: Writing) -> Finished:
    documents = {
        f"{split}.txt": text_file(
            f"{member.destination.copy} {member.destination.files[0]}"
            for member in converted.of_split(split)
        )
        for split in writing.splits
    }
    documents[_CLASS_NAMES] = text_file(printable(row.name) for row in writing.classes.by_index)
    width, height = map(crop_side, usual_size(converted))
    config = _CONFIG.format(
        root=yaml_text(full_path(writing)),
        train=yaml_text(full_path(writing, "train.txt")),
        val=yaml_text(full_path(writing, "val.txt")),
        num_classes=len(writing.classes),
        ignore=writing.classes.ignore_index,
        width=width,
        height=height,
        # PaddleSeg drops an incomplete batch, and waits forever if it has no other.
        batch_size=max(1, min(4, len(converted.of_split("train")))),
    )
    return Finished({**documents, _ENTRY: text_file([config])})


def _start(writing: Writing) -> list[str]:
    config = full_path(writing, _ENTRY)
    return [
        "To train, run this in PaddleSeg's folder:",
        typed("python", "tools/train.py", "--config", config, "--do_eval"),
    ]


EXPORT = Export(format="index", writer=_writer, entry=_ENTRY, start=_start)


_SYMPTOMS = (
    Symptom(
        r"length of logits_list should equal",
        "PaddleSeg needs one loss for each output of the model",
        "The first number in the message is how many outputs the model has. Give `coef` under "
        "`loss` that many entries. The labels are not the cause.",
        (CHECK_CONFIG,),
    ),
    Symptom(
        r"File list format incorrect",
        "A line of PaddleSeg's list file is not a photo and a label",
        "PaddleSeg splits each line on `separator`, which is one space by default. An empty line, "
        "a tab, a double space or a space in a file name breaks that.",
        (CHECK_CONFIG,),
    ),
)
_REMARKS = {
    frameworks.ILLEGAL_ACCESS: "In PaddleSeg it is reported for LovaszSoftmaxLoss with Paddle "
    "2.3.2 on Windows, on data that trains on the CPU."
}


def recognizes(tree: Section) -> bool:
    return any(key in tree for key in ("_base_", "train_dataset", "val_dataset"))


SUPPORT = TrainerSupport(recognizes, read, _SYMPTOMS, _REMARKS, exports=(EXPORT,))
