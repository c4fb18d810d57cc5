"""The photos that Ultralytics finds from a data.yaml."""

from __future__ import annotations

import os
from typing import NamedTuple

from maskconv.dataset.reach import not_opened
from maskconv.files.listing import join, list_files, with_suffix
from maskconv.files.text import read_text
from maskconv.files.yaml_tree import Section
from maskconv.messages import count, shorten, some
from maskconv.model import LabelError
from maskconv.trainers.config import BAD_CONFIG, MISSING_DATA, NO_SAMPLES, Config, as_list

READABLE = (".png", ".bmp", ".tif", ".tiff", ".webp", ".jpg", ".jpeg")
SUFFIXES = (*READABLE, ".avif", ".dng", ".heic", ".heif", ".jp2", ".mpo")


class Photos(NamedTuple):
    """Those of one entry under `train`, `val` or `test`."""

    split: str
    source: str  # a folder or a list file
    paths: list[str]


Splits = list[Photos]


def find_root(config: Config, tree: Section) -> str | None:
    """The folder that the splits start from."""
    path, home = tree.get("path"), os.path.dirname(config.path)
    if not path:
        return home
    if not isinstance(path, str):
        config.report(BAD_CONFIG, tree, "path", "path is not text", "Put it in quotes.")
        return None
    # The second is where `datasets_dir` leads, unless the user has changed that setting.
    places = [os.path.join(config.root, path), os.path.join(config.root, "datasets", path)]
    if found := next(filter(os.path.isdir, places), None):
        return os.path.normpath(found)
    if tree.get("download"):
        config.not_checked.append("the files, which Ultralytics downloads")
        return None
    hint = "Correct path."
    if not os.path.isabs(path):
        hint = (
            "A relative path starts at the working directory, or at the datasets_dir that `yolo "
            "settings` shows. Give that folder with --root, or write the full path."
        )
    message = f"path leads to {os.path.abspath(places[0])}, which does not exist"
    config.report(MISSING_DATA, tree, "path", message, _home_hint(config, tree) or hint)
    return None


def _home_hint(config: Config, tree: Section) -> str:
    home, train = os.path.dirname(config.path), tree.get("train")
    if tree.get("path") and isinstance(train, str) and os.path.exists(_entry(home, train)):
        return "If the data beside this file is meant, remove `path`. Ultralytics then starts here."
    return ""


def _entry(root: str, name: str) -> str:
    """Roboflow writes ../train/images for a folder beside the file, and Ultralytics allows it."""
    path = os.path.normpath(os.path.join(root, name))
    beside = os.path.normpath(os.path.join(root, name.removeprefix("../")))
    return beside if not os.path.exists(path) and os.path.exists(beside) else path


def by_split(config: Config, tree: Section, root: str) -> Splits:
    splits = []
    for split in ("train", "val", "test"):
        given = tree.get(split)
        for name in as_list(given):
            if not isinstance(name, str):
                message = f"{split} has {shorten(repr(name), 60)}"
                config.report(BAD_CONFIG, tree, split, message, "Name a folder or a list file.")
                continue
            if not name:
                continue
            path = os.path.join(root, name) if isinstance(given, list) else _entry(root, name)
            is_optional = split == "test"  # Training never opens it.
            if not os.path.exists(path):
                message = f"{split} leads to {os.path.abspath(path)}, which does not exist"
                hint = _home_hint(config, tree) or f"Correct {split}."
                config.report(MISSING_DATA, tree, split, message, hint, as_warning=is_optional)
            elif paths := _photos_in(config, root, path, is_optional):
                splits.append(Photos(split, path, paths))
    return splits


def _listed_in(config: Config, root: str, path: str) -> tuple[list[str], list[str]]:
    """The paths in a list file, and its lines that lead out of the dataset."""
    config.files_read += 1
    home = os.path.dirname(path)
    reach = config.reach(root, home)
    listed, outside = [], []
    for line in read_text(path, config.encoding).strip().splitlines():
        if photo := reach.follow(home if line.startswith("./") else config.root, line):
            listed.append(photo)
        else:
            outside.append(line)
    return listed, outside


def _photos_in(config: Config, root: str, path: str, is_optional: bool) -> list[str]:
    try:
        if os.path.isdir(path):
            listed = [join(path, name) for name in list_files(path)]
        else:
            listed, outside = _listed_in(config, root, path)
            if outside:
                config.findings.append(not_opened(path, outside))
                if not listed:
                    return []
    except LabelError as error:
        config.findings += error.findings
        return []
    photos = [os.path.normpath(photo) for photo in with_suffix(listed, SUFFIXES)]
    found = list(filter(os.path.isfile, photos))
    if not photos:
        hint = f"Ultralytics reads files that end in {some(READABLE, 7)}, and a few others."
        config.findings.append(NO_SAMPLES.at(path, "has no photos", hint, as_warning=is_optional))
    elif missing := sorted(set(photos) - set(found)):
        message = (
            f"names {count(len(missing), 'photo')} that cannot be found, and would be skipped: "
            f"{some(map(os.path.abspath, missing), 3)}"
        )
        hint = (
            "A name that begins with ./ starts at this file. Other relative names start at the "
            "working directory, which --root gives."
        )
        as_warning = is_optional or bool(found)
        config.findings.append(MISSING_DATA.at(path, message, hint, as_warning=as_warning))
    return found
