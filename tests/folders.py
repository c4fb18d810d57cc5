"""Datasets that grow, and what an output folder holds, read without its journal."""

import json
import re
from pathlib import Path

import numpy as np
from builders import labelme, load, save, shape
from PIL import Image

from maskconv import Palette

SIZE = (64, 48)
NAMES = ("cat", "dog", "bird", "ant", "zebra")  # Each has a place of its own in every photo.
TRAINERS = [
    *("paddleseg", "paddledetection", "bonnetal", "mmseg", "mmdet", "detectron2"),
    *("ultralytics", "nnunet", "huggingface", "rfdetr", "voc"),
]
SPLIT = "--split train=0.7,val=0.3"
TARGETS = [
    *(f"--for {trainer}" for trainer in TRAINERS),
    "--for ultralytics --to index",
    *(f"--to {name} {SPLIT}" for name in ("index", "rgb", "ids", "labelme", "coco", "yolo")),
    *(f"--to {name} {SPLIT} --copy-images" for name in ("index", "coco", "per-class", "instances")),
    f"--to rle-csv --rle-order rows {SPLIT}",
    "--for mmseg --tile 48",
]


def scene(seed):
    patches = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    return np.array(Image.fromarray(patches).resize(SIZE, Image.Resampling.BICUBIC))


def add_item(folder, number, names, top=4):
    shapes = []
    for name in names:
        left = 2 + 12 * NAMES.index(name)
        shapes.append(shape(name, [[left, top], [left + 8, top], [left + 8, 30], [left, 30]]))
    labelme(f"{folder}/p{number}.json", *shapes, size=SIZE)
    save(f"{folder}/p{number}.jpg", scene(number))


def add_items(folder, numbers, names=("cat", "dog")):
    for number in numbers:
        add_item(folder, number, names)


def visible(out):
    paths = (path for path in Path(out).rglob("*") if path.is_file())
    return [p for p in paths if not any(w.startswith(".") for w in p.relative_to(out).parts)]


def splits_in(out):
    """For each item, every split that a trainer would find it in."""
    found = {}

    def add(word, text):
        split = {"valid": "val", "validation": "val"}.get(word, word)
        for name in (
            re.findall(r"(?<![a-z])p\d+", text) if split in ("train", "val", "test") else ()
        ):
            found.setdefault(name, set()).add(split)

    for path in visible(out):
        words = path.relative_to(out).with_suffix("").parts
        if path.name == "splits_final.json":
            for word, keys in json.loads(path.read_text())[0].items():
                add(word, " ".join(keys))
        for word in words:
            add(word, path.name)
            if path.suffix in (".txt", ".json", ".jsonl", ".csv") and not re.match(
                r"p\d", path.name
            ):
                add(word, path.read_text())
    return found


def names_in(out):
    return Palette.load(f"{out}/palette.yml").names


def masks_in(out):
    """Index masks. The photos are JPEGs, or else PNGs with three channels."""
    return [path for path in visible(out) if path.suffix == ".png" and load(path).ndim == 2]


def wrong_masks(out):
    """Those in which a class's place holds another class, by the folder's palette."""
    wrong = []
    for path in masks_in(out):
        row, names = load(path)[20], names_in(out)
        for number, name in enumerate(NAMES):
            value = row[6 + 12 * number]
            if value and names[value : value + 1] != [name]:
                wrong.append(f"{path} has {value} for {name}")
    return wrong
