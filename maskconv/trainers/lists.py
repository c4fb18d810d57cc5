"""How trainers pair photos and masks: by a list file, or by their places in sorted order."""

from __future__ import annotations

import codecs
import os
from typing import NamedTuple

from maskconv.dataset.pairing import Label, pair
from maskconv.dataset.reach import not_opened
from maskconv.files.listing import stem
from maskconv.files.text import read_bytes, read_text
from maskconv.messages import count, shorten, some
from maskconv.model import LabelError, Rule
from maskconv.trainers.config import MISSING_DATA, NO_SAMPLES, Config

# List files as trainers read them: a photo and its mask on each line, or the name of both.

BAD_LIST_FILE = Rule(
    "bad-list-file",
    "error",
    "A trainer cannot read a line of a list file. PaddleSeg splits each line on `separator` and "
    "needs exactly a photo and a label, so a tab, a double space or a space in a name breaks it. "
    "An empty line or a BOM also breaks the lists of the VOC layout.",
)
NAME_OUTSIDE_ASCII = Rule(
    "name-outside-ascii",
    "error",
    "A list file has a name with letters outside ASCII, such as Chinese ones. The trainer reads "
    "the list in the system's encoding, so on Windows it stops or does not find the file. On "
    "other systems, this is only a warning.",
)


class Listed(NamedTuple):
    label: str
    key: str
    photo: str | None


def voc_list(folder: str, split: str) -> str:
    return os.path.join(folder, "ImageSets", "Segmentation", f"{split}.txt")


def read_list(
    config: Config, path: str, root: str, separator: str | None = " ", *, voc: bool = False
) -> list[Listed]:
    """The masks that exist. In the VOC layout, `root` is the folder that holds JPEGImages."""
    config.files_read += 1
    try:
        lines = read_text(path, config.encoding).splitlines()
    except LabelError as error:
        config.findings += error.findings
        return []
    listed = []
    malformed = []
    missing = []
    outside = []
    reach = config.reach(root)
    for number, line in enumerate(lines, 1):
        name = line.strip()
        fields = name.split(separator)
        if voc and name:
            fields = [f"JPEGImages/{name}.jpg", f"SegmentationClass/{name}.png"]
        if len(fields) != 2:
            malformed.append((number, line, len(fields)))
            continue
        label = reach.follow(root, fields[1])
        photo = reach.follow(root, fields[0], label or "")
        outside += [name for name, path in zip(fields, (photo, label), strict=True) if not path]
        if absent := [name for name in (photo, label) if name and not os.path.isfile(name)]:
            missing.append((number, absent[0]))
        if label and label not in absent:
            photo = os.path.normpath(photo) if photo and not absent else None
            listed.append(Listed(os.path.normpath(label), stem(fields[1]), photo))

    form = "a photo's name without .jpg" if voc else "`photo label`"
    if outside:
        config.findings.append(not_opened(path, outside))
    if not lines:
        config.findings.append(NO_SAMPLES.at(path, "is empty", f"List {form} on each line."))
    if malformed:
        _, text, total = malformed[0]
        message = f"{shorten(text, 120)!r} has {count(total, 'field')} when split on {separator!r}"
        hint = f"Write {form} on each line. For tabs, or names with spaces, set `separator`."
        if not text.strip():
            message = "is an empty line"
            hint = "Delete it."
        config.report_lines(
            BAD_LIST_FILE, path, [number for number, _, _ in malformed], message, hint
        )
    elif read_bytes(path).startswith(codecs.BOM_UTF8):
        message = "starts with a BOM, which the trainer takes as part of the first name"
        config.report_lines(BAD_LIST_FILE, path, [1], message, "Save it as UTF-8 without a BOM.")
    if missing:
        message = f"names {os.path.abspath(missing[0][1])}, which does not exist"
        hint = "Names are joined to dataset_root. Correct that, or the line."
        if voc:
            hint = "The trainer adds .jpg for the photo and .png for the mask. Correct the line, "
            hint += "or save the file with that type and name."
        config.report_lines(MISSING_DATA, path, [number for number, _ in missing], message, hint)
    if foreign := [number for number, line in enumerate(lines, 1) if not line.isascii()]:
        message = f"{shorten(lines[foreign[0] - 1], 120)!r} has letters outside ASCII"
        hint = (
            "To train on Windows, rename the files with English letters and digits. "
            "`maskconv convert --for` does that in a copy."
        )
        is_read = os.name != "nt"
        config.report_lines(NAME_OUTSIDE_ASCII, path, foreign, message, hint, as_warning=is_read)
    return listed


# For a trainer that sorts its photos and its labels, and pairs them by position.

MISPAIRED_FILES = Rule(
    "mispaired-files",
    "error",
    "bonnetal, detectron2 and PaddleSeg's Cityscapes dataset sort the photos and the labels and "
    "pair them by position. So one missing or misnamed file gives every later photo the wrong "
    "label. This is only a warning if the names have nothing in common, so that the order cannot "
    "be verified.",
)


def pair_by_position(
    config: Config, img: str, photos: list[str], lbl: str, labels: list[str]
) -> list[Listed]:
    """Reports where position and name disagree. Each label is returned with its name's photo."""
    keys = [Label(stem(name).replace(os.sep, "/")) for name in labels]
    pairs = pair(keys, [name.replace(os.sep, "/") for name in photos])
    partners = [found.photo and found.photo.replace("/", os.sep) for found in pairs]
    wrong = [
        (label, photo)
        for label, photo, partner in zip(labels, photos, partners, strict=False)
        if photo != partner
    ]
    hint = "Give each label its photo's name, and move away the files that have no partner."
    if len(photos) != len(labels):
        alone = [label for label, partner in zip(labels, partners, strict=True) if not partner]
        alone += sorted(set(photos).difference(partners))
        message = f"holds {count(len(labels), 'label')} for {count(len(photos), 'photo')}"
        config.findings.append(MISPAIRED_FILES.at(lbl, f"{message}; alone: {some(alone)}", hint))
    elif wrong:
        message = f"would be paired with {os.path.join(img, wrong[0][1])}"
        if len(wrong) > 1:
            message += f", and {len(wrong) - 1:,} more have another name than their photo"
        path = os.path.join(lbl, wrong[0][0])
        config.findings.append(
            MISPAIRED_FILES.at(path, message, hint, as_warning=not any(partners))
        )
    return [
        Listed(os.path.join(lbl, label), stem(label), partner and os.path.join(img, partner))
        for label, partner in zip(labels, partners, strict=True)
    ]
