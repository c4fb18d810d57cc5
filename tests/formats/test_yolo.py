import json
import os
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from builders import (
    cli,
    convert,
    errors,
    labelme,
    load,
    load_json,
    only,
    photo,
    random_mask,
    rules,
    save,
    shape,
    write,
)

import maskconv

BIG, SMALL = "1 0.1 0.1 0.9 0.1 0.9 0.9 0.1 0.9", "0 0.3 0.3 0.6 0.3 0.6 0.6"
CLASSES = {"background": [0, 0, 0], "a": [1, 0, 0], "b": [2, 0, 0], "c": [3, 0, 0]}


def dataset(*rows, names=("cat", "dog"), split="", size=(32, 24), orientation=1):
    write(Path("in/labels", split, "a.txt"), "\n".join(rows) + "\n")
    photo(Path("in/images", split, "a.jpg"), size, orientation)
    if names:
        write("in/data.yaml", yaml.safe_dump({"names": list(names)}))
    return "in"


def by_the_stated_rule(text, size):
    """Fractions times the size in float32, cut to whole numbers, with the smallest on top."""
    layers = []
    for words in filter(None, map(str.split, text.splitlines())):
        points = np.array(words[1:], np.float32).reshape(-1, 2) * np.array(size, np.float32)
        pixels = cv2.fillPoly(np.zeros(size[::-1], np.uint8), [points.astype(np.int32)], 1)
        layers.append((pixels > 0, int(words[0]) + 1))
    mask = np.zeros(size[::-1], np.uint8)
    for pixels, index in sorted(layers, key=lambda layer: -layer[0].sum()):
        mask[pixels] = index
    return mask


RULE_CASES = {
    "bad-row": ("line 2: is a box", lambda: maskconv.check(dataset(BIG, "0 0.5 0.5 0.2 0.2"))),
    "not-yolo-polygons": ("YOLO boxes", lambda: maskconv.check(dataset("0 0.5 0.5 0.2 0.2"))),
}


@pytest.mark.parametrize("seed", range(10))
def test_masks_follow_the_stated_rule(seed):
    rng = np.random.default_rng(seed)
    size = tuple(rng.integers(8, 200, 2).tolist())
    rows = [
        f"{rng.integers(2)} " + " ".join(f"{n:.6f}" for n in rng.random(2 * rng.integers(3, 9)))
        for _ in range(6)
    ]
    report = convert(dataset(*rows, size=size), "yolo")
    assert report.ok and [row.name for row in report.classes] == ["background", "cat", "dog"]
    assert np.array_equal(load("out/a.png"), by_the_stated_rule("\n".join(rows), size))


@pytest.mark.parametrize("seed", range(25))
def test_any_mask_comes_back_with_the_same_pixels(seed):
    mask = random_mask(np.random.default_rng(seed), 4, ignore=False)
    save("in/a.png", mask)
    assert convert("in", "index", "yolo", palette=CLASSES).ok
    size = mask.shape[::-1]
    assert np.array_equal(by_the_stated_rule(Path("out/labels/a.txt").read_text(), size), mask)
    assert not errors(convert("out", "yolo", out="back", size=size))
    assert np.array_equal(load("back/a.png"), mask)


@pytest.mark.parametrize("width", [640, 1920, 20_001])
def test_no_column_is_shifted_by_rounding(width):
    mask = np.tile((np.arange(width) % 3 + 1).astype(np.uint8), (2, 1))
    mask[:, 700:-700] = 0
    save("in/a.png", mask)
    convert("in", "index", "yolo", palette=CLASSES)
    drawn = by_the_stated_rule(Path("out/labels/a.txt").read_text(), (width, 2))
    assert np.array_equal(drawn, mask)


def test_holes_and_ignored_pixels_are_counted():
    mask = np.ones((9, 9), np.uint8)
    mask[2:4, 2:4], mask[6, 6] = 0, 255
    report = convert(save("in/a.png", mask), "index", "yolo", palette=CLASSES)
    assert rules(report) == ["ignore-lost"]
    assert report.totals == {"holes_bridged": 2, "ignore_pixels_lost": 1}


def test_the_output_is_a_folder_with_its_splits_photos_and_names():
    for name in "abcde":
        labelme(f"in/{name}.json", shape("猫: 1"), shape("no", [[9, 9], [20, 9], [20, 20]]))
        photo(f"in/{name}.jpg")
    report = convert("in", "labelme", "yolo", copy_images=True, split={"train": 0.8, "val": 0.2})
    assert report.ok and report.num_classes == 2
    assert yaml.safe_load(Path("out/data.yaml").read_bytes()) == {
        "train": "images/train",
        "val": "images/val",
        "names": {0: "no", 1: "猫: 1"},
    }
    for split, number in (("train", 4), ("val", 1)):
        assert len(os.listdir(f"out/labels/{split}")) == number
        assert len(os.listdir(f"out/images/{split}")) == number
    assert not maskconv.check("out").findings


def test_polygons_keep_their_vertices():
    convert(dataset(SMALL, size=(100, 200)), "yolo", "coco")
    (one,) = load_json("out/annotations.json")["annotations"]
    assert np.allclose(one["segmentation"], [[30, 60, 60, 60, 60, 120]], atol=0.001)


def test_a_photo_without_labels_is_background():
    photo(Path(dataset(BIG), "images/b.png"), (5, 4))
    write("in/labels/c.txt", "")
    photo("in/images/c.png", (6, 4))
    assert convert("in", "yolo").ok
    assert load("out/b.png").tolist() == [[0] * 5] * 4 and load("out/c.png").shape == (4, 6)


def test_the_size_is_that_of_the_photo_as_it_is_shown():
    convert(dataset(BIG, orientation=6), "yolo")
    assert load("out/a.png").shape == (32, 24)


def test_without_a_photo_the_size_is_asked_for():
    write("in/a.txt", BIG)
    assert "--size WxH" in only(convert("in", "yolo"), "unknown-size").hint
    assert cli("convert in --from yolo --to index --size 20x10 -o sized").exit_code == 0
    assert np.array_equal(load("sized/a.png"), by_the_stated_rule(BIG, (20, 10)))
    assert "640x480" in cli("convert in --from yolo --to index --size 20 -o other").output


def test_classes_without_names_are_numbered():
    report = convert(dataset(BIG, names=()), "yolo")
    assert [row.name for row in report.classes] == ["background", "yolo_0", "yolo_1"]
    assert load("out/a.png").max() == 2


@pytest.mark.parametrize(
    "text", [f"\ufeff{BIG}\r\n\r\n{SMALL}\r\n", f"1.0{BIG[1:]}\n  {SMALL.replace(' ', chr(9))} "]
)
def test_a_file_as_it_is_saved_gives_the_same_mask(text):
    assert convert(dataset(text), "yolo").ok
    assert np.array_equal(load("out/a.png"), by_the_stated_rule(f"{BIG}\n{SMALL}", (32, 24)))


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (SMALL + " 0.93", "confidence"),
        ("0 3 3 20 3 20 20", "Divide each x"),
        ("0 0.1 0.1 1.3 0.1 0.5 0.5", "onto its edge"),
        ("0 0,1 0,1 0,5 0,1 0,5 0,5", "comma"),
        ("cat 0.1 0.1 0.5 0.1 0.5 0.5", "begins with 'cat'"),
        ("0 nan 0.1 0.5 0.1 0.5 0.5", "NaN"),
        ("0 0.45 0.45 0.3 0.3" + SMALL[1:], "box before its polygon"),
        ("2" + SMALL[1:], "only classes 0 to 1"),
    ],
)
def test_a_faulty_row_is_named_and_its_file_is_not_written(row, words):
    (error,) = errors(convert(dataset(BIG, row), "yolo"))
    assert "a.txt, line 2" in error and words in error
    assert not os.path.exists("out/a.png")


def test_poses_are_refused_by_name():
    write(Path(dataset(BIG), "data.yaml"), "names: [person, dog]\nkpt_shape: [2, 2]\n")
    assert "poses" in errors(maskconv.check("in"))[0]


def test_check_counts_classes_as_a_detector_does():
    result = json.loads(cli(f"check {dataset(BIG, SMALL, split='train')} --json").output)
    assert result["ok"] and result["detector"] and result["num_classes"] == 2
    assert "Set num_classes to 2" in errors(maskconv.check("in", num_classes=1))[0]


def test_real_files_follow_the_stated_rule(corpus):
    folder = corpus.parent / "more-corpus/yolo-seg/labelformat"
    if not folder.exists():
        pytest.skip("the corpus has no YOLO files")
    convert(folder, "yolo")
    mask = load("out/000000036086.png")
    text = (folder / "labels/000000036086.txt").read_text()
    assert mask.any() and np.array_equal(mask, by_the_stated_rule(text, mask.shape[::-1]))


def test_the_pixels_that_yolo_draws_in_another_way_are_counted():
    labelme(
        "in/a.json",
        shape("dog", [[5, 5], [9, 5], [9, 9]]),
        shape("cat", [[1.5, 2], [27, 6.7], [9, 20]]),
    )
    convert("in", "labelme", out="before")
    report = convert("in", "labelme", "yolo", "there")
    convert("there", "yolo", size="32x24")
    differing = np.count_nonzero(load("before/a.png") != load("out/a.png"))
    assert report.totals["pixels_changed"] == differing > 0
