"""A small RF-DETR folder, and changes to it, for the tests with and without the trainer."""

import os

from builders import annotation, coco_of, photo, write

CATEGORIES = [(3, "cat"), (7, "dog")]
WITH_PARENT = [(0, "animals"), *CATEGORIES]


def split(name, categories=CATEGORIES, used=(3, 7), parent="animals", **fields):
    content = coco_of(*(annotation(category_id=n, **fields) for n in used), categories=categories)
    for category in content["categories"]:
        category["supercategory"] = parent if category["id"] else "none"
    photo(f"data/{name}/a.jpg")
    write(f"data/{name}/_annotations.coco.json", content)


def dataset():
    split("train"), split("valid")
    return "data"


def parent_used_in_validation():
    split("train", WITH_PARENT), split("valid", WITH_PARENT, (0, 3, 7))


# Each split then gives a cat as class 0 and a dog as class 1, both with a mask.
HARMLESS = [
    lambda: split("train", CATEGORIES[::-1]),
    lambda: (split("train", WITH_PARENT), split("valid", WITH_PARENT)),
    lambda: split("train", WITH_PARENT),
    lambda: (split("train", [(0, "cat"), *CATEGORIES], parent="cat"), split("valid", parent="cat")),
    lambda: split("valid", [(1, "bird"), *CATEGORIES]),
    lambda: split("train", ignore=1),
    lambda: split("test", used=()),
]
FAULTS = [
    ("splits-differ", lambda: split("valid", [(7, "cat"), (3, "dog")], (7, 3))),
    ("splits-differ", lambda: split("valid", [(4, "cat"), (8, "dog")], (4, 8))),
    ("splits-differ", parent_used_in_validation),
    ("missing-data", lambda: os.rename("data/valid", "data/val")),
    ("label-without-photo", lambda: os.remove("data/train/a.jpg")),
    ("missing-key", lambda: split("train", area=...)),
    ("all-crowd", lambda: split("train", iscrowd=1)),
    ("no-segmentation", lambda: split("train", segmentation=[])),
    ("exif-rotation", lambda: photo("data/train/a.jpg", (32, 24), orientation=6)),
]
