"""COCO to masks, against pycocotools."""

import json

import numpy as np
import pytest
from builders import RING, annotation, coco, coco_of, convert, load, only, random_mask, rules, write
from pycocotools import mask as coco_mask
from references import coco_masks

from maskconv import Palette

CATEGORIES = (90, "c"), (3, "a"), (17, "b")
NAMES = ["background", "a", "b", "c"]


def random_segmentation(rng, height, width):
    if (kind := rng.integers(4)) < 2:
        rings = (rng.uniform(-9, 70, 2 * rng.integers(3, 9)) for _ in range(rng.integers(1, 4)))
        return [ring.round(rng.choice([0, 2])).tolist() for ring in rings]
    pixels = np.resize(random_mask(rng, 2, ignore=False), (height, width))
    if kind == 2:
        rle = coco_mask.encode(np.asfortranarray(pixels))
        return {"size": rle["size"], "counts": rle["counts"].decode()}
    changes = np.flatnonzero(np.diff(pixels.T.ravel(), prepend=0))
    counts = np.diff(changes, prepend=0, append=pixels.size).tolist()
    return {"size": [height, width], "counts": counts}


@pytest.mark.parametrize("seed", range(100))
def test_masks_equal_ann_to_mask(seed):
    rng = np.random.default_rng(seed)
    width, height = rng.integers(1, 64, 2).tolist()
    annotations = [
        annotation(
            image_id=int(rng.integers(1, 3)),
            category_id=int(rng.choice([3, 17, 90])),
            segmentation=random_segmentation(rng, height, width),
            iscrowd=int(rng.integers(2)),
        )
        for _ in range(rng.integers(1, 12))
    ]
    images = "a.jpg", "b.jpg", "empty.jpg"
    coco("a.json", *annotations, categories=CATEGORIES, images=images, size=(width, height))
    for overlap in ("order", None):
        report = convert("a.json", "coco", overlap=overlap, overwrite=True)
        assert report.ok and Palette.load("out/palette.yml").names == NAMES
        expected = dict(coco_masks("a.json", NAMES, smallest=overlap is None))
        for name, mask in expected.items():
            assert np.array_equal(load(f"out/{name[:-4]}.png"), mask)
        totals = np.bincount(np.ravel(list(expected.values())), minlength=4)
        assert [row.pixels for row in report.classes] == totals.tolist()


@pytest.mark.parametrize(("crowd", "value"), [("class", 1), ("ignore", 255), ("skip", 0)])
def test_crowds(crowd, value):
    convert(coco("a.json", annotation(iscrowd=1)), "coco", crowd=crowd)
    assert load("out/a.png")[4, 4] == value


def test_categories_match_the_palette_by_name():
    convert(coco("a.json", annotation()), "coco", palette=["background", "dog", "Cat"])
    assert load("out/a.png")[4, 4] == 2


@pytest.mark.parametrize(
    "file",
    [
        coco_of(annotation(segmentation=RING, image_id="1"), categories=[(0, "cat")] * 2),
        coco_of(annotation(category_id=3), categories=[(0, "cat"), (3, "cat")]),
        coco_of(annotation(iscrowd=..., bbox=..., area=..., id=...)),
        coco_of(annotation(iscrowd=False), size=("32", 24.0)),
        coco_of(annotation(segmentation=[[1, 1, 2, 2], RING])),
    ],
    ids=["VIA", "Roboflow", "bare", "loose types", "short rings"],
)
def test_real_exports_draw_as_clean_ones(file):
    assert convert(write("a.json", file), "coco").ok
    assert load("out/a.png").sum() == 36


def test_backslashes_in_a_file_name_are_folders():
    convert(coco("a.json", annotation(), images=["day\\a.b.JPG"]), "coco")
    assert load("out/day/a.b.png").sum() == 36


@pytest.mark.parametrize(
    ("segmentation", "rule"),
    [
        ([[0, 0, float("nan"), 1, 5, 5]], "bad-coordinate"),
        ([[0, 0, float("inf"), 1, 5, 5]], "bad-coordinate"),
        ([[0, 0, None, 1, 5, 5]], "bad-coordinate"),
        ([[0, 0, 1e8, 1, 5, 5]], "bad-coordinate"),
        ([[0, 0, 9e5, 9e5] * 9], "bad-coordinate"),
        ({"size": [24, 32], "counts": [5, 5]}, "bad-rle"),
        ({"size": [24, 32], "counts": [800, -32]}, "bad-rle"),
        ({"size": [32, 24], "counts": [768]}, "bad-rle"),
        ({"size": [24, 32], "counts": "55"}, "bad-rle"),
        ({"size": [24, 32], "counts": "é"}, "bad-rle"),
        ([], "no-segmentation"),
        ([[]], "no-segmentation"),
        ("text", "bad-field"),
    ],
)
def test_pycocotools_never_sees_bad_geometry(segmentation, rule):
    bad = annotation(segmentation=segmentation, image_id=2)
    write("a.json", json.dumps(coco_of(annotation(), bad, images=["a.jpg", "b.jpg"])))
    report = convert("a.json", "coco")
    assert only(report, rule).location == "annotation 2, image b.jpg"
    assert (report.files.written, report.files.failed) == (1, 1)


def test_a_file_of_boxes_gets_one_finding():
    boxes = [annotation(segmentation=..., image_id=n) for n in (1, 2)]
    report = convert(coco("a.json", *boxes, images=["a.jpg", "b.jpg"]), "coco")
    assert rules(report) == ["no-segmentation"]
