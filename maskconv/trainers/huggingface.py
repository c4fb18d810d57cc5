"""Hugging Face: a folder for `datasets`, a model's config for `transformers`, and their errors."""

from __future__ import annotations

import csv
import io
import json
import os
import posixpath
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from maskconv.dataset.folders import leaves_its_folder
from maskconv.dataset.items import Dataset
from maskconv.files.images import read_raster
from maskconv.files.listing import join, stem
from maskconv.files.text import SYNTAX_ERROR, read_text, reading
from maskconv.files.yaml_tree import Section
from maskconv.formats.writer import Converted, Done, Finished, Layout, PhotoNeeds, Writer, Writing
from maskconv.messages import count, shorten, some
from maskconv.model import IGNORE, LabelError, Rule, Size, has_error
from maskconv.palette.rows import DEFAULT_IGNORE, fold, is_background, whole_number
from maskconv.rules.expectation import Loader
from maskconv.rules.log import Log
from maskconv.rules.masks import VALUE_OUT_OF_RANGE
from maskconv.trainers.config import (
    BAD_CONFIG,
    CONFIG_MISMATCH,
    MISSING_DATA,
    NO_SAMPLES,
    Config,
    classes_named,
    report_unknown_values,
    with_stored_values,
)
from maskconv.trainers.export import Export, full_path, text_file, typed
from maskconv.trainers.languages import load
from maskconv.trainers.support import TrainerSupport
from maskconv.trainers.symptoms import CHECK_MASKS, Symptom

# The messages of Hugging Face's `transformers` and `datasets`.

_CHECK_MODEL = "maskconv check --config MODEL/config.json --root DATASET"
_CHECK_DATASET = "maskconv check --config DATASET/train/metadata.jsonl"

SYMPTOMS = (
    Symptom(
        r"ignore_index\W{0,2} must be provided",
        "The image processor reduces labels, and has no ignore value",
        "With do_reduce_labels, 0 becomes the ignore value and the other values move down by one. "
        "If 0 is one of your classes, pass do_reduce_labels=False. Otherwise pass "
        "ignore_index=255. Mask2Former's reduction turns a 255 in the masks into class 254.",
        (_CHECK_MODEL,),
    ),
    Symptom(
        r"You passed (?:along )?\W?num_labels=\d+\W? (?:which is|with an) incompatible",
        "num_labels is not the length of id2label",
        "This is only a warning, but one of the two is wrong. id2label often still lists the "
        "classes of the checkpoint. Pass your own id2label, with the background, and leave "
        "num_labels out.",
        (_CHECK_MODEL,),
    ),
    Symptom(
        r"Invalid image shape\. Expected either 3 or 2 dimensions",
        "The image processor got a mask with another shape than height by width",
        "Most likely the masks are color images, or are opened as RGB. Convert them to index "
        "masks.",
        (CHECK_MASKS,),
    ),
    Symptom(
        r"file_names?\W{0,2} must be present as dictionary key in metadata"
        r"|Invalid metadata file_name",
        "A metadata file does not name its photos as `datasets` needs",
        'Each line needs both files, as in {"file_name": "images/a.jpg", "label_file_name": '
        '"labels/a.png"}. The paths start at the folder of the metadata file, and may not leave '
        "it. `maskconv convert --for huggingface` writes such a folder.",
        (_CHECK_DATASET,),
    ),
)


# An image folder as `datasets` loads it: a metadata file in each split, and the class names.

METADATA = "metadata.jsonl"
CLASS_NAMES = "id2label.json"

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "dev", "val"), "val"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
_EXAMPLE = 'Write each line as {"file_name": "images/a.jpg", "label_file_name": "labels/a.png"}.'


def read_folder(config: Config, folder: str) -> None:
    config.expect(ignore_index=DEFAULT_IGNORE, loader=Loader(rotates=True))
    if names := names_in_folder(config, folder):
        config.expect(
            num_classes=len(names),
            setting=f" in {join(folder, CLASS_NAMES)}",
            mask_classes=classes_named(names, DEFAULT_IGNORE),
        )
    add_masks(config, folder, "index")
    script = join(folder, _SCRIPT_NAME)
    has_validation = any(item.split == "val" for item in config.items.get("index", ()))
    if os.path.isfile(script) and not has_validation and not has_error(config.findings):
        message = "reads the split `validation`, which has no photos"
        config.findings.append(NO_SAMPLES.at(script, message, "Give that split some photos."))
    config.not_checked.append(
        "the model and its image processor. To check them, give its config.json as --config, and "
        "this folder as --root"
    )


def names_in_folder(config: Config, folder: str) -> list[object] | None:
    path = join(folder, CLASS_NAMES)
    return class_names(config, load(config, path)) if os.path.isfile(path) else None


def class_names(config: Config, id2label: Section) -> list[object] | None:
    """A model has as many outputs as it has entries, whatever their numbers."""
    names = {whole_number(key): name for key, name in id2label.items()}
    hint = 'Number the classes from 0 without gaps, as in {"0": "background", "1": "road"}.'
    if not names or None in names:
        config.report(BAD_CONFIG, id2label, None, "id2label has no numbers as its keys", hint)
        return None
    if missing := [number for number in range(len(names)) if number not in names]:
        message = f"id2label has {count(len(names), 'class')}, but no class {some(missing)}"
        config.report(BAD_CONFIG, id2label, None, message, hint, as_warning=True)
    return [names.get(number, f"class_{number}") for number in range(len(names))]


def metadata_in(folder: str) -> str | None:
    paths = (join(folder, name) for name in (METADATA, "metadata.csv"))
    return next(filter(os.path.isfile, paths), None)


def add_masks(config: Config, folder: str, format: str) -> None:
    with reading(folder):
        names = sorted(_SPLITS.keys() & set(os.listdir(folder or ".")))
    columns: dict[str, set[str]] = {}
    for name in names:
        home = join(folder, name)
        if path := metadata_in(home):
            try:
                columns[path] = _add_split(config, path, _SPLITS[name], format)
            except LabelError as error:
                config.findings += error.findings
        elif os.path.isdir(home):
            message = f"has no {METADATA}, so `datasets` finds no photo and no mask in it"
            config.findings.append(NO_SAMPLES.at(home, message, f"Create that file. {_EXAMPLE}"))
    filled = [(path, own) for path, own in columns.items() if own]
    for path, own in filled[1:]:
        first, expected = filled[0]
        if own != expected:
            message = (
                f"has the columns {some(sorted(own))}, but {first} has {some(sorted(expected))}"
            )
            config.findings.append(
                BAD_CONFIG.at(path, message, "Give every split the same columns.")
            )


def _add_split(config: Config, path: str, split: str, format: str) -> set[str]:
    """Returns its columns."""
    config.files_read += 1
    rows = dict(_rows(path, config.encoding))
    if not rows:
        raise NO_SAMPLES.error(path, "is empty", _EXAMPLE)
    columns = {key for row in rows.values() for key in row}
    files = sorted(key for key in columns if key == "file_name" or key.endswith("_file_name"))
    photo_key = next((key for key in ("file_name", "image_file_name") if key in files), "")
    others = [key for key in files if key != photo_key]
    if not photo_key or not others:
        message = f"does not name a photo and a mask: its columns are {some(sorted(columns))}"
        hint = f"Only a column whose name ends in file_name is opened as an image. {_EXAMPLE}"
        raise BAD_CONFIG.error(path, message, hint)
    if others[1:] and "label_file_name" not in others:
        config.not_checked.append(f"the masks of {path}, which may be any of {some(others)}")
        return columns
    mask_key = others[0] if not others[1:] else "label_file_name"
    faults: dict[tuple[Rule, str], list[tuple[int, str]]] = {}
    for number, row in rows.items():
        found = []
        for key in (photo_key, mask_key):
            if fault := _fault(path, key, row.get(key)):
                rule, message, hint = fault
                faults.setdefault((rule, hint), []).append((number, message))
            found.append(None if fault else _file(path, row[key]))
        photo, mask = found
        if mask:
            config.add_mask(mask, f"{split}/{stem(row[mask_key])}", photo, split, format)
    for (rule, hint), lines in faults.items():
        numbers, messages = zip(*lines, strict=True)
        config.report_lines(rule, path, numbers, messages[0], hint)
    return columns


def _file(metadata: str, name: str) -> str:
    return os.path.normpath(join(os.path.dirname(metadata), name.replace("\\", "/")))


def _fault(metadata: str, key: str, name: object) -> tuple[Rule, str, str] | None:
    if not name or not isinstance(name, str):
        return BAD_CONFIG, f"has no {key}", _EXAMPLE
    if leaves_its_folder(posixpath.normpath(name.replace("\\", "/"))):
        hint = "`datasets` refuses full paths and `..`. Put the files below the metadata's folder."
        return BAD_CONFIG, f"names {shorten(name, 120)}, which does not start at its folder", hint
    if not os.path.isfile(_file(metadata, name)):
        message = f"names {os.path.abspath(_file(metadata, name))}, which does not exist"
        return MISSING_DATA, message, "Names start at the folder of this file. Correct the line."
    return None


def _rows(path: str, encoding: str) -> Iterator[tuple[int, dict[str, Any]]]:
    text = read_text(path, encoding)
    if path.endswith(".csv"):
        table = csv.DictReader(io.StringIO(text), restkey="")
        try:
            yield from ((table.line_num, row) for row in table)
        except csv.Error as error:
            message = f"is not valid CSV ({error})"
            raise SYNTAX_ERROR.error(path, message, "Close every quote.") from None
        return
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            message = f"{shorten(line, 80)!r} is not a JSON object"
            raise SYNTAX_ERROR.error(path, message, _EXAMPLE, f"line {number}")
        yield number, row


# A model's config.json, with the image processor's settings beside it.

_PROCESSOR = "preprocessor_config.json"
# Their processor makes a binary mask of each value, and their loss knows no ignore value.
_MASK_MODELS = ("mask2former", "maskformer", "oneformer")
_KEEP_ZERO = "If 0 is a class in your masks, set do_reduce_labels to false."


def recognizes(tree: Section) -> bool:
    return any(k in tree for k in ("model_type", "image_processor_type", "feature_extractor_type"))


def read(config: Config, tree: Section) -> None:
    home = os.path.dirname(config.path)
    is_model = "model_type" in tree
    path = join(home, _PROCESSOR if is_model else "config.json")
    other = load(config, path) if os.path.isfile(path) else None
    model, processor = (tree, other) if is_model else (other, tree)
    if model is None:
        hint = "Give the model's config.json as --config."
        config.findings.append(MISSING_DATA.at(config.path, "has no config.json beside it", hint))
        return
    if processor is None:
        config.not_checked.append(f"the image processor, since there is no {_PROCESSOR}")
    names = _names(config, model)
    if names is None:
        return
    data = next((side for side in (config.root, home) if metadata_in(join(side, "train"))), None)
    own_names = None if data is None else names_in_folder(config, data)
    processor = processor or Section()
    reduces = _reduces(config, processor)
    if own_names:  # The dataset may also name the 0 that is left out.
        names_zero = reduces and len(own_names) == len(names) + 1
        _compare(config, model, names, own_names[1:] if names_zero else own_names)
    names = _expect(config, model, processor, names)
    format = "index"
    if reduces:
        _check_reduction(config, model, processor, names, own_names)
        format = _expect_reduced(config, model, names)
    if data is None:
        config.not_checked.append(
            f"the masks. Give --root the folder that has train/{METADATA}. Without that "
            "file, `datasets` takes the masks for more photos"
        )
    else:
        add_masks(config, data, format)
    config.not_checked.append("what your code passes to from_pretrained, which overrides the files")


def _names(config: Config, model: Section) -> list[object] | None:
    stated = config.number(model, "num_labels")
    key = "num_labels" if model.get("id2label") is None else "id2label"
    names: list[object] | None = [f"LABEL_{number}" for number in range(stated or 2)]
    if key == "id2label":
        names = class_names(config, model.section(key))
    if names and stated not in (None, len(names)):
        message = f"num_labels is {stated}, but id2label has {count(len(names), 'class')}"
        hint = "List your own classes in id2label, and remove num_labels."
        config.report(CONFIG_MISMATCH, model, "num_labels", message, hint, as_warning=True)
    config.set_num_classes(len(names or ()), model, key)
    return names


def _compare(config: Config, model: Section, names: list[object], own: list[object]) -> None:
    ours, theirs = ([fold(str(name)) for name in side] for side in (own, names))
    hint = f"Pass the dataset's {CLASS_NAMES} to from_pretrained as id2label."
    if len(names) != len(own):
        message = f"has {count(len(names), 'class')}, but {CLASS_NAMES} has {len(own)}"
    elif ours != theirs and set(ours) == set(theirs):
        first = next(n for n in range(len(own)) if ours[n] != theirs[n])
        message = f"class {first} is {names[first]!r}, but {own[first]!r} in {CLASS_NAMES}"
    else:
        return
    config.report(CONFIG_MISMATCH, model, "id2label", message, hint, as_warning=True)


def _is_mask_model(model: Section) -> bool:
    return model.get("model_type") in _MASK_MODELS


def _ignore_key(model: Section) -> str:
    return "loss_ignore_index" if "loss_ignore_index" in model else "semantic_loss_ignore_index"


def _expect(
    config: Config, model: Section, processor: Section, names: list[object]
) -> list[object]:
    """Returns the names of the masks' classes."""
    ignore = model.get(_ignore_key(model), DEFAULT_IGNORE)
    if _is_mask_model(model):
        ignore = processor.get("ignore_index") if processor else DEFAULT_IGNORE
    elif len(names) == 1:
        config.notes.append("With one class, a mask holds 0 for the background and 1 for it.")
        names = ["background", *names]
    ignore = ignore if type(ignore) is int else None
    config.expect(
        num_classes=len(names),
        ignore_index=ignore,
        mask_classes=classes_named(names, ignore),
        loader=Loader(rotates=True),
    )
    return names


def _check_reduction(
    config: Config,
    model: Section,
    processor: Section,
    names: list[object],
    own: list[object] | None,
) -> None:
    ignore = config.expected.ignore_index
    key = "do_reduce_labels"
    if _is_mask_model(model) and ignore is None:
        hint = f"{_KEEP_ZERO} Otherwise set ignore_index to 255."
        config.report(BAD_CONFIG, processor, key, f"{key} needs an ignore_index", hint)
    elif not _is_mask_model(model) and ignore != DEFAULT_IGNORE:
        message = f"{key} turns 0 into 255, but the loss ignores {ignore}"
        hint = f"{_KEEP_ZERO} Otherwise set {_ignore_key(model)} to 255."
        config.report(CONFIG_MISMATCH, model, _ignore_key(model), message, hint)
    if is_background(str(names[0])) or own == names:
        message = (
            f"{key} ignores the masks' 0 and turns 1 into {names[0]!r}. If the masks count their "
            "classes from 0, each is learned under the name before it"
        )
        # Some datasets list the classes as they are after the reduction.
        is_sure = own == names and is_background(str(names[0]))
        config.report(CONFIG_MISMATCH, processor, key, message, _KEEP_ZERO, as_warning=not is_sure)


def _expect_reduced(config: Config, model: Section, names: list[object]) -> str:
    """Returns the format that the masks are read in."""
    if len(names) >= DEFAULT_IGNORE:  # No palette has room for these and an ignore value.
        config.expect(num_classes=len(names) + 1, mask_classes=None)
        return "index"
    moved = {0: IGNORE} | {index + 1: index for index in range(len(names))}
    moves_255 = _is_mask_model(model) and config.expected.ignore_index != DEFAULT_IGNORE - 1
    config.expect(
        ignore_index=DEFAULT_IGNORE,
        mask_classes=with_stored_values(classes_named(names, DEFAULT_IGNORE), moved),
        loader=Loader(rotates=True, check_item=partial(_check_reduced, len(names), moves_255)),
    )
    return "ids"


def _reduces(config: Config, processor: Section) -> bool:
    if "do_reduce_labels" not in processor and processor.get("reduce_labels"):
        config.notes.append(
            "The masks are checked as reduced. Only transformers 4 reads `reduce_labels`: write "
            "`do_reduce_labels` to get the same in every version."
        )
    return bool(processor.get("do_reduce_labels", processor.get("reduce_labels")))


def _check_reduced(total: int, moves_255: bool, _: Size, log: Log) -> None:
    hint = f"With do_reduce_labels, the values 1 to {total} are the classes of id2label."
    report_unknown_values(log, "is not a class", f"{hint} Add the class, or repaint those pixels.")
    # The size has been within the limit before.
    if (
        moves_255
        and not log.failed
        and (read_raster(log.item.path, sys.maxsize).pixels == 255).any()
    ):
        message = "holds 255, which this model's do_reduce_labels turns into the class 254"
        hint = "With do_reduce_labels, ignored pixels must be 0. Turn 255 into 0, or do not reduce."
        log.add(VALUE_OUT_OF_RANGE, message, hint, values=[255])


# An image folder that `datasets` loads, with the class names and a script that trains on it.

_SCRIPT_NAME = "train_segformer.py"
_SCRIPT = '''\
"""Written by maskconv: trains a SegFormer on this folder. Change it as you like."""

import argparse
import json
from pathlib import Path

import torch
from datasets import load_dataset
from transformers import SegformerForSemanticSegmentation, SegformerImageProcessor

parser = argparse.ArgumentParser()
parser.add_argument("--model", default="nvidia/mit-b0", help="a name on the Hub, or a folder")
parser.add_argument("--epochs", type=int, default=20)
parser.add_argument("--batch-size", type=int, default=4)
parser.add_argument("--size", type=int, default=512, help="photos are resized to this square")
parser.add_argument("--output", default="segformer_trained")
args = parser.parse_args()

folder = Path(__file__).resolve().parent
data = load_dataset("imagefolder", data_dir=str(folder))
names = json.loads((folder / "id2label.json").read_text(encoding="utf-8"))
id2label = {int(index): name for index, name in names.items()}

# 0 is a class in these masks. The processor of a checkpoint may be set to ignore it.
processor = SegformerImageProcessor(
    do_reduce_labels=False, size={"height": args.size, "width": args.size}
)
model = SegformerForSemanticSegmentation.from_pretrained(
    args.model,
    id2label=id2label,
    label2id={name: index for index, name in id2label.items()},
    semantic_loss_ignore_index=255,
    ignore_mismatched_sizes=True,
)
device = "cuda" if torch.cuda.is_available() else "cpu"
optimizer = torch.optim.AdamW(model.to(device).parameters(), lr=6e-5)


def run(split, is_training):
    """One pass over a split. Returns its mean loss."""
    model.train(is_training)
    losses = []
    for batch in data[split].shuffle(keep_in_memory=True).iter(args.batch_size):
        inputs = processor(batch["image"], batch["label"], return_tensors="pt").to(device)
        if (inputs["labels"] == 255).all():  # The loss would be NaN.
            continue
        with torch.set_grad_enabled(is_training):
            loss = model(**inputs).loss
        if is_training:
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        losses.append(loss.item())
    return torch.tensor(losses).mean().item()


for epoch in range(1, args.epochs + 1):
    training, validation = run("train", True), run("validation", False)
    print(f"epoch {epoch}: training loss {training:.4f}, validation loss {validation:.4f}")
    model.save_pretrained(args.output)
    processor.save_pretrained(args.output)'''


def _writer(masks: Writer) -> Writer:
    layout = Layout(label="{split}/labels/{key}", photo="{split}/images/{key}")
    photos = PhotoNeeds(suffixes=(".png", ".jpg", ".bmp", ".webp"), rgb=True)
    return replace(
        masks, layout=layout, photos=photos, documents=_documents, finish=_finish, writes_json=True
    )


def _documents(_: Dataset, writing: Writing) -> list[str]:
    return [CLASS_NAMES, _SCRIPT_NAME, *(f"{split}/{METADATA}" for split in writing.splits)]


def _row(done: Done) -> str:
    photo = done.destination.copy
    mask = done.destination.files[0]
    split = done.destination.split
    names = {"file_name": photo, "label_file_name": mask}
    return json.dumps({key: posixpath.relpath(name, split) for key, name in names.items()})


def _finish(converted: Converted, writing: Writing) -> Finished:
    """The JSON is in ASCII, so that `open` reads it in any locale."""
    names = {index: row.name for index, row in enumerate(writing.classes.by_index)}
    documents = {
        f"{split}/{METADATA}": text_file(map(_row, done))
        for split in writing.splits
        if (done := converted.of_split(split))
    }
    documents[CLASS_NAMES] = text_file([json.dumps(names, indent=2)])
    return Finished({**documents, _SCRIPT_NAME: text_file([_SCRIPT])})


def _start(writing: Writing) -> list[str]:
    return ["To train a SegFormer, run:", typed("python", full_path(writing, _SCRIPT_NAME))]


EXPORT = Export(
    format="index",
    writer=_writer,
    entry=f"train/{METADATA}",
    start=_start,
    split_names={"val": "validation"},
    opens_any_letters=True,
)


SUPPORT = TrainerSupport(
    recognizes, read, SYMPTOMS, languages=("json",), exports=(EXPORT,), read_folder=read_folder
)
