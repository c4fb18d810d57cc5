"""pysot: its sizes, annotation files and crops. It generates its labels, and reads no mask."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from maskconv.dataset.reach import not_opened
from maskconv.files.json_text import BAD_FIELD, decode, read_json
from maskconv.files.yaml_tree import Section
from maskconv.messages import shorten
from maskconv.model import LabelError, Rule
from maskconv.trainers import frameworks
from maskconv.trainers.config import BAD_CONFIG, MISSING_DATA, NO_SAMPLES, Config, as_list
from maskconv.trainers.support import TrainerSupport
from maskconv.trainers.symptoms import CHECK_CONFIG, Symptom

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
    "`[x1, y1, x2, y2]` or `[w, h]`. It fails only when it is sampled. This is only a warning for "
    "a box without area, which pysot drops in silence.",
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
_WRONG_OUTPUT_SIZE = Symptom(
    # Not any 17 near any 25, which a log's clock and step counts supply.
    r"\b17(?:, ?|x)17\b.{0,300}\b25(?:, ?|x)25\b|\b25(?:, ?|x)25\b.{0,300}\b17(?:, ?|x)17\b"
    r"|(?:error|tensor|match|expected|shape)\D{0,80}"
    r"\b(?:17\)? [a-z][a-z_. ]{1,50}\(?25|25\)? [a-z][a-z_. ]{1,50}\(?17)\b(?![:.]\d)",
    "pysot's labels are 25 cells wide, and its network gives 17",
    "The config uses AlexNet and has no TRAIN section, so ResNet-50's defaults apply. Under "
    "TRAIN, set BASE_SIZE: 0 and OUTPUT_SIZE: 17. The annotations are not the cause.",
    (CHECK_CONFIG,),
    "This holds for pysot alone. In another trainer, these numbers mean something else.",
)
_REMARKS = {frameworks.FAILED_ASSERTION: "In pysot it is TRAIN.OUTPUT_SIZE."}


class _Fault(NamedTuple):
    rule: Rule
    problem: str
    remedy: str
    is_dropped: bool = False  # pysot leaves the frame out and goes on, so this is only a warning


def recognizes(tree: Section) -> bool:
    return any(key in tree for key in ("META_ARC", "BACKBONE", "ANCHOR", "RPN"))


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
        section = datasets.section(name)
        (folder, file) = _DATASETS.get(name, ("", ""))
        anno = section.get("ANNO", f"training_dataset/{folder}/{file}")
        crops = section.get("ROOT", f"training_dataset/{folder}/crop511")
        path = config.existing(section, "ANNO", anno)
        if path and (root := config.existing(section, "ROOT", crops)):
            try:
                _check_tracks(config, path, root)
            except LabelError as error:
                config.findings += error.findings
    config.not_checked.append("the crops' pixels, the anchors and the pretrained weights")


def _check_sizes(config: Config, tree: Section) -> None:
    train = tree.section("TRAIN")
    defaults = {"EXEMPLAR_SIZE": 127, "SEARCH_SIZE": 255, "BASE_SIZE": 8, "OUTPUT_SIZE": 25}
    numbers = [config.number(train, key, default) for key, default in defaults.items()]
    stride = config.number(tree.section("ANCHOR"), "STRIDE", 8)
    exemplar, search, base, output = numbers
    if exemplar is None or search is None or base is None or output is None or not stride:
        return
    has = f"TRAIN.OUTPUT_SIZE is {output}"
    if "OUTPUT_SIZE" not in train:
        has += " by default"
    steps = (search - exemplar) / stride + 1
    backbone = str(tree.section("BACKBONE").get("TYPE"))
    wanted = steps + base
    if backbone in _MARGINS:
        kernel, field = ((size - _MARGINS[backbone]) // 8 + 1 for size in (exemplar, search))
        if tree.section("ADJUST").get("ADJUST", True) and kernel < 20:
            kernel = min(kernel, 7)  # The neck crops the exemplar's features.
        wanted = field - kernel + 1
    else:
        config.not_checked.append(f"the output size of the backbone {backbone}")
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
    config.files_read += 1
    top = read_json(path, config.encoding)
    if not isinstance(top, dict):
        raise BAD_FIELD.error(path, "is a list", "Nest it as video, track, frame, box.")
    faults: dict[_Fault, list[tuple[str, str]]] = {}  # each kind, with its places and messages
    usable = 0
    reach = config.reach(root)
    folders = {video: reach.follow(root, video) for video in top}
    if outside := [video for video, folder in folders.items() if not folder]:
        config.findings.append(not_opened(path, outside))
    for video, raw in top.items():
        if not (folder := folders[video]):
            continue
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
                    fault = _Fault(MISSING_DATA, message, "Crop the set again, or correct ROOT.")
                if fault:
                    place = f"{video}, track {track}, frame {frame}"
                    faults.setdefault(fault._replace(problem=""), []).append((place, fault.problem))
                if frame.isdigit() and not (fault and fault.is_dropped):
                    usable += 1
    for kind, found in faults.items():
        place, message = found[0]
        if len(found) > 1:
            message += f" (and {len(found) - 1:,} more frames)"
        finding = kind.rule.at(path, message, kind.remedy, place, as_warning=kind.is_dropped)
        config.findings.append(finding)
    if not usable:
        config.findings.append(NO_SAMPLES.at(path, "has no frame with a box", "Add some."))


def _fault(frame: str, box: Any) -> _Fault | None:
    if not frame.isdigit():  # pysot skips other keys.
        return None
    if len(frame) != 6 and (len(frame) < 6 or frame[0] == "0"):
        return _Fault(BAD_TRACK, "is not six digits", "Pad frame keys to six digits, as in 000012.")
    has = f"has the box {shorten(repr(box), 60)}"
    if not (
        isinstance(box, list) and len(box) in (2, 4) and all(type(n) in (int, float) for n in box)
    ):
        return _Fault(BAD_TRACK, has, "Write [x1, y1, x2, y2].")
    if min(box if len(box) == 2 else (box[2] - box[0], box[3] - box[1])) <= 0:
        hint = "Write corners, [x1, y1, x2, y2], not a width and height."
        return _Fault(BAD_TRACK, has, hint, is_dropped=True)
    return None


SUPPORT = TrainerSupport(recognizes, read, (_WRONG_OUTPUT_SIZE,), _REMARKS)
