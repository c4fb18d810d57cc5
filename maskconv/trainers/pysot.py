"""pysot: its sizes, annotation files and crops. It generates its labels, and reads no mask."""

from __future__ import annotations

import os
from typing import Any

from maskconv.files.json_text import BAD_FIELD, decode, read_json
from maskconv.files.yaml_tree import Section
from maskconv.model import LabelError, Rule
from maskconv.phrases import shorten
from maskconv.trainers.config import BAD_CONFIG, MISSING_DATA, NO_SAMPLES, Config, as_list

OUTPUT_SIZE = Rule(
    "output-size",
    "error",
    "pysot makes its labels `TRAIN.OUTPUT_SIZE` cells wide, and never compares that with the "
    "network. The default, 25, fits ResNet-50; AlexNet gives 17. The loss then indexes past the "
    "scores, which ends in a CUDA assertion.",
)
BAD_TRACK = Rule(
    "bad-track",
    "error",
    "A frame in a pysot annotation file has a key that is not six digits, or a box that is not "
    "`[x1, y1, x2, y2]` or `[w, h]`. It fails only when it is sampled. A warning for a box without "
    "area, which pysot drops in silence.",
)

_DATASETS = {
    "VID": ("vid", "train.json"),
    "COCO": ("coco", "train2017.json"),
    "DET": ("det", "train.json"),
    "YOUTUBEBB": ("yt_bb", "train.json"),
}
# Each backbone's features are (size - margin) // 8 + 1 cells wide.
_MARGINS = {
    **dict.fromkeys(("alexnet", "alexnetlegacy"), 87),
    **dict.fromkeys(("resnet18", "resnet34", "resnet50", "mobilenetv2"), 15),
}


def read(config: Config, tree: Section) -> None:
    _check_sizes(config, tree)
    # pysot's paths start at its repository, wherever it is run from.
    marks = ("pysot/core", "training_dataset")
    above = (f for f in config.folders_above() for m in marks if os.path.isdir(os.path.join(f, m)))
    config.root = config.root or next(above, "")
    datasets = tree.section("DATASET")
    for name in map(str, as_list(datasets.get("NAMES", list(_DATASETS)))):
        if name not in _DATASETS and not datasets.section(name).keys() >= {"ROOT", "ANNO"}:
            message = f"DATASET.{name} has no ROOT and ANNO"
            config.report(BAD_CONFIG, datasets, "NAMES", message, "Add them, or remove the name.")
            continue
        section, (folder, file) = datasets.section(name), _DATASETS.get(name, ("", ""))
        anno = section.get("ANNO", f"training_dataset/{folder}/{file}")
        crops = section.get("ROOT", f"training_dataset/{folder}/crop511")
        path = config.existing(section, "ANNO", anno)
        if path and (root := config.existing(section, "ROOT", crops)):
            try:
                _check_tracks(config, path, root)
            except LabelError as error:
                config.expected.findings += error.findings
    config.expected.not_checked.append("the crops' pixels, the anchors and the pretrained weights")


def _check_sizes(config: Config, tree: Section) -> None:
    train = tree.section("TRAIN")
    defaults = {"EXEMPLAR_SIZE": 127, "SEARCH_SIZE": 255, "BASE_SIZE": 8, "OUTPUT_SIZE": 25}
    numbers = [config.number(train, key, default) for key, default in defaults.items()]
    stride = config.number(tree.section("ANCHOR"), "STRIDE", 8)
    exemplar, search, base, output = numbers
    if exemplar is None or search is None or base is None or output is None or not stride:
        return
    has = f"TRAIN.OUTPUT_SIZE is {output}" + " by default" * ("OUTPUT_SIZE" not in train)
    steps = (search - exemplar) / stride + 1
    backbone = str(tree.section("BACKBONE").get("TYPE"))
    wanted = steps + base
    if backbone in _MARGINS:
        kernel, field = ((size - _MARGINS[backbone]) // 8 + 1 for size in (exemplar, search))
        if tree.section("ADJUST").get("ADJUST", True) and kernel < 20:
            kernel = min(kernel, 7)  # The neck crops the exemplar's features.
        wanted = field - kernel + 1
    else:
        config.expected.not_checked.append(f"the output size of the backbone {backbone}")
    hint = f"Under TRAIN, set BASE_SIZE: {wanted - steps:g} and OUTPUT_SIZE: {wanted:g}."
    if steps != int(steps):
        hint = "Make SEARCH_SIZE - EXEMPLAR_SIZE a multiple of ANCHOR.STRIDE."
    if backbone in _MARGINS and output != wanted:
        section, key = (train, "OUTPUT_SIZE") if train else (tree.section("BACKBONE"), "TYPE")
        config.report(OUTPUT_SIZE, section, key, f"{has}, but {backbone} gives {wanted}", hint)
    elif output != steps + base:
        equation = f"({search} - {exemplar}) / {stride} + 1 + BASE_SIZE {base} is {steps + base:g}"
        config.report(OUTPUT_SIZE, train, "OUTPUT_SIZE", f"{has}, but {equation}", hint)


def _check_tracks(config: Config, path: str, root: str) -> None:
    expected = config.expected
    expected.files_read += 1
    top = read_json(path, config.encoding)
    if not isinstance(top, dict):
        raise BAD_FIELD.error(path, "is a list", "Nest it as video, track, frame, box.")
    faults: dict[tuple[Rule, bool, str], list[tuple[str, str]]] = {}
    usable = 0
    for video, raw in top.items():
        folder = os.path.join(root, video)
        crops = (
            set(os.listdir(folder))
            if os.access(folder, os.R_OK) and os.path.isdir(folder)
            else set()
        )
        for track, frames in decode(raw, dict[str, dict[str, Any]], path, video).items():
            for frame, box in frames.items():
                crop = f"{frame}.{track}.x.jpg"
                fault = _fault(frame, box)
                if fault is None and frame.isdigit() and crop not in crops:
                    message = f"has no crop {os.path.join(folder, crop)}"
                    fault = MISSING_DATA, False, "Crop the set again, or correct ROOT.", message
                if fault:
                    faults.setdefault(fault[:3], []).append(
                        (f"{video}, track {track}, frame {frame}", fault[3])
                    )
                usable += frame.isdigit() and not (fault and fault[1])
    for (rule, mild, hint), found in faults.items():
        place, message = found[0]
        message += f" (and {len(found) - 1:,} more frames)" * (len(found) > 1)
        expected.findings.append(rule.at(path, message, hint, place, mild=mild))
    if not usable:
        expected.findings.append(NO_SAMPLES.at(path, "has no frame with a box", "Add some."))


def _fault(frame: str, box: Any) -> tuple[Rule, bool, str, str] | None:
    """The rule, whether it is mild, the hint and the message."""
    if not frame.isdigit():  # pysot passes over other keys.
        return None
    if len(frame) != 6 and (len(frame) < 6 or frame[0] == "0"):
        return BAD_TRACK, False, "Pad frame keys to six digits, as in 000012.", "is not six digits"
    has = f"has the box {shorten(repr(box), 60)}"
    if not (
        isinstance(box, list) and len(box) in (2, 4) and all(type(n) in (int, float) for n in box)
    ):
        return BAD_TRACK, False, "Write [x1, y1, x2, y2].", has
    if min(box if len(box) == 2 else (box[2] - box[0], box[3] - box[1])) <= 0:
        return BAD_TRACK, True, "Write corners, [x1, y1, x2, y2], not a width and height.", has
    return None
