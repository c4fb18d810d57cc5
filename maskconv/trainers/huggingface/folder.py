"""An image folder as `datasets` loads it: a metadata file in each split, and the class names."""

from __future__ import annotations

import csv
import io
import json
import os
import posixpath
from collections.abc import Iterator
from typing import Any

from maskconv.dataset.folders import leaves_its_folder
from maskconv.files.listing import join, stem
from maskconv.files.text import SYNTAX_ERROR, read_text, reading
from maskconv.files.yaml_tree import Section
from maskconv.messages import count, shorten, some
from maskconv.model import LabelError, Rule
from maskconv.palette.rows import DEFAULT_IGNORE, whole_number
from maskconv.rules.expectation import Loader
from maskconv.trainers.class_names import classes_named
from maskconv.trainers.config import BAD_CONFIG, MISSING_DATA, NO_SAMPLES, Config
from maskconv.trainers.languages import load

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
