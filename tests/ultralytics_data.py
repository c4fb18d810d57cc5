"""Small Ultralytics datasets, and changes to them, for the tests with and without the trainer."""

import os
import shutil
from contextlib import suppress

import numpy as np
import pytest
from builders import colored, edit, paletted, photo, save, stripes, write

ROW = "0 0.1 0.1 0.5 0.1 0.5 0.5\n1 0.6 0.6 0.9 0.6 0.9 0.9\n"
DATA, LABEL, MASK = "data/data.yaml", "data/labels/train/a.txt", "data/masks/train/a.png"
PHOTO = "data/images/train/a.jpg"


def dataset(task):
    """Two photos for training and one for validation."""
    for name in ("train/a", "train/b", "val/c"):
        photo(f"data/images/{name}.jpg")
        if task == "semantic":
            save(f"data/masks/{name}.png", stripes(0, 1))
        else:
            write(f"data/labels/{name}.txt", ROW)
    return write(DATA, "train: images/train\nval: images/val\nnames: [cat, dog]\n")


def add(line):
    edit(DATA, "names:", f"{line}\nnames:")


def listed(*lines):
    write("data/train.txt", "\r\n".join(lines), "utf-8-sig")
    edit(DATA, "images/train", "train.txt")


def mapped(*values):
    add("label_mapping: {-1: ignore_label, 7: 1, 9: ignore_label}")
    save(MASK, stripes(*values))


def boxes():
    for name in ("train/a", "train/b", "val/c"):
        write(f"data/labels/{name}.txt", "0 0.5 0.5 0.2 0.2")


def linked(*folders):
    """Their files lie elsewhere."""
    os.mkdir("store")
    for folder in folders:
        os.rename(f"data/{folder}", f"store/{folder}")
        with suppress(OSError):
            os.symlink(os.path.abspath(f"store/{folder}"), f"data/{folder}", True)
        if not os.path.islink(f"data/{folder}"):  # Wine makes none, and raises nothing.
            pytest.skip("needs the right to make links")


# Ultralytics loads all three photos, each with its label.
HARMLESS = [
    ("segment", lambda: edit(DATA, "[cat, dog]", "{1: dog, '0': cat}")),
    ("segment", lambda: edit(DATA, "[cat, dog]", "[crane, crane]")),
    ("segment", lambda: edit(DATA, "[cat, dog]", "[background, __ignore__]")),
    ("segment", lambda: edit(DATA, "[cat, dog]", "[0, no]")),
    ("segment", lambda: edit(DATA, "names: [cat, dog]", "nc: '2'")),
    ("segment", lambda: edit(DATA, "val:", "validation:")),
    ("segment", lambda: linked("images", "labels")),
    ("segment", lambda: linked("labels")),
    ("segment", lambda: edit(DATA, " images/", " ../images/")),
    ("segment", lambda: edit(DATA, "images/train", "[images/train]")),
    ("segment", lambda: add("path: data\ntest: None")),
    ("segment", lambda: add("test:\ndownload: raise SystemExit")),
    ("segment", lambda: listed("./images/train/a.jpg", "data/images/train/b.jpg")),
    ("segment", lambda: write(LABEL, ROW.replace("\n", "\r\n\r\n"), "utf-8-sig")),
    ("segment", lambda: write("data/labels/train/classes.txt", "cat\ndog")),
    ("semantic", lambda: edit(DATA, "[cat, dog]", "[cat]")),
    ("semantic", lambda: (os.rename("data/masks", "data/gt"), add("masks_dir: gt"))),
    ("semantic", lambda: save(MASK, stripes(0, 1, 255))),
    ("semantic", lambda: save(MASK, np.dstack([stripes(0, 1)] * 3))),
    ("semantic", lambda: save(MASK, stripes(0, 1, dtype=bool))),
    ("semantic", lambda: save(MASK, stripes(0, 1, dtype=np.uint16))),
    ("semantic", lambda: save(MASK, paletted(stripes(0, 1), [(0, 0, 0), (128, 0, 0)]))),
    ("semantic", lambda: save(MASK, paletted(stripes(0, 1), [(0, 0, 0), (9, 9, 9), (1, 2, 3)]))),
    ("semantic", lambda: (os.remove(MASK), save(MASK.replace("png", "bmp"), stripes(0, 1)))),
    ("semantic", lambda: mapped(0, 7, 9, 255)),
]
# Ultralytics stops, or loses a photo or its label.
FAULTS = [
    ("segment", "bad-config", lambda: edit(DATA, "val: images/val", "")),
    ("segment", "bad-config", lambda: edit(DATA, "names: [cat, dog]", "")),
    ("segment", "bad-config", lambda: edit(DATA, "[cat, dog]", "{1: cat, 2: dog}")),
    ("segment", "bad-config", lambda: edit(DATA, "[cat, dog]", "cat dog")),
    ("segment", "bad-config", lambda: edit(DATA, "images/train", "2024")),
    ("segment", "bad-config", lambda: add("nc: two")),
    ("segment", "bad-config", lambda: add("path: 5")),
    ("segment", "config-mismatch", lambda: add("nc: 3")),
    ("segment", "missing-data", lambda: add("path: .")),
    ("segment", "missing-data", lambda: add("path: elsewhere")),
    ("segment", "missing-data", lambda: listed("./images/train/a.jpg", "images/train/b.jpg")),
    ("segment", "no-samples", lambda: shutil.rmtree("data/labels/train")),
    ("segment", "no-samples", lambda: os.remove("data/images/val/c.jpg")),
    ("segment", "no-samples", lambda: linked("images")),
    ("segment", "unknown-label", lambda: edit(LABEL, "\n1 ", "\n2 ")),
    ("segment", "bad-row", lambda: write(LABEL, ROW + "0 0.5 0.5 0.2 0.2")),
    ("segment", "bad-row", lambda: write(LABEL, ROW + "0 1 1 20 1 20 20")),
    ("segment", "bad-row", lambda: edit(LABEL, "0.5\n", "0.5 0.97\n")),
    ("segment", "not-yolo-polygons", boxes),
    ("segment", "small-photo", lambda: photo(PHOTO, (32, 9))),
    ("segment", "damaged-image", lambda: write(PHOTO, b"")),
    ("segment", "label-without-photo", lambda: os.rename(PHOTO, PHOTO.replace("jpg", "jfif"))),
    ("semantic", "value-out-of-range", lambda: save(MASK, stripes(0, 1, 77))),
    ("semantic", "color-mask", lambda: save(MASK, colored(stripes(0, 1)))),
    ("semantic", "size-mismatch", lambda: save(MASK, stripes(0, 1)[:20])),
    ("semantic", "photo-without-label", lambda: os.remove(MASK)),
    ("semantic", "no-samples", lambda: add("masks_dir: gt")),
    ("semantic", "unknown-id", lambda: mapped(0, 7, 8)),
    ("semantic", "bad-config", lambda: add("label_mapping: {1: 2}")),
    ("semantic", "bad-config", lambda: add("label_mapping: [1]")),
    (
        "semantic",
        "palette-read-as-gray",
        lambda: save(MASK, paletted(stripes(0, 1), [(0, 0, 0), (9, 9, 9)])),
    ),
]
