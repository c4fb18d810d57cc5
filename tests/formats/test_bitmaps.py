"""Instance masks, a mask for each class, and Kaggle's tables."""

import csv
from pathlib import Path

import numpy as np
import pytest
from builders import (
    COLORS,
    SAMPLES,
    annotation,
    coco,
    convert,
    encoded,
    errors,
    findings_of,
    labelme,
    load,
    load_json,
    only,
    paletted,
    random_mask,
    save,
    shape,
    stripes,
    write,
)

import maskconv

WRITTEN = {
    "instances": {},
    "per-class": {},
    "rle-csv": {"rle_order": "rows"},
}
ODD_NAMES = ["background", "=cmd|a/b", "images", "猫", "CON"]


def table(*rows, head="ImageId,ClassId,EncodedPixels", **options):
    path = write("a.csv", "\n".join([head, *rows]) + "\n")
    return convert(path, None, **{"rle_order": "columns", "size": "4x3", **options})


def noise():
    mask = np.zeros((512, 512), np.uint8)
    mask[::2, ::2] = 1
    return convert(save("a.png", mask), "index", "instances")


RULE_CASES = {
    "bad-runs": ("relative starts", lambda: table("a.jpg,1,5 2 3 1")),
    "not-binary": ("x=", lambda: convert(save("in/a_cat.png", stripes(0, 1, 2)), "per-class")),
    "too-many-objects": ("65,536", noise),
}


@pytest.mark.parametrize("target", WRITTEN)
@pytest.mark.parametrize("seed", range(8))
def test_masks_come_back_with_the_same_pixels(target, seed):
    rng, options = np.random.default_rng(seed), WRITTEN[target]
    masks = {name: random_mask(rng, 5) for name in ("a", "=b", "c_1")}
    for name, mask in masks.items():
        save(f"in/{name}.png", mask)
    palette = {"classes": [{"name": n} for n in (ODD_NAMES if seed % 2 else "vwxyz")]}
    assert not errors(convert("in", "index", target, "there", palette=palette, **options))
    assert not errors(maskconv.check("there"))
    back = convert("there", None, **options, **({} if seed % 2 else {"unlabeled": "ignore"}))
    assert not errors(back) and back.datasets[0].format == target
    assert all(np.array_equal(load(f"out/{name}.png"), mask) for name, mask in masks.items())


@pytest.mark.parametrize("target", WRITTEN)
def test_shapes_come_back_with_the_same_pixels(target):
    source, options = SAMPLES / "scenes/labelme", WRITTEN[target]
    convert(source, "labelme", out="direct")
    convert(source, "labelme", target, "there", split="train=0.5,val=0.5", **options)
    assert not errors(convert("there", None, flat=True, **options))
    for path in Path("direct").glob("*.png"):
        assert np.array_equal(load(path), load(f"out/{path.name}"))


def test_objects_that_touch_keep_their_own_numbers():
    labelme(
        "in/a.json",
        shape(),
        shape("cat", [[9, 2], [12, 8]], "rectangle"),
        shape("dog", [[20, 2], [22, 8]], "rectangle"),
    )
    convert("in", "labelme", "instances")
    mask = load("out/a.png")
    assert mask.dtype == np.uint16 and mask[4, [0, 8, 9, 21]].tolist() == [0, 1, 2, 3]
    convert("out", None, "coco", "back")
    assert [a["category_id"] for a in load_json("back/annotations.json")["annotations"]] == [
        1,
        1,
        2,
    ]


def test_classes_keep_their_overlap_and_joined_objects_are_counted():
    inner, apart = [[4, 4, 6, 4, 6, 6, 4, 6]], [[20, 2, 22, 2, 22, 4, 20, 4]]
    objects = [
        annotation(),
        annotation(segmentation=apart),
        annotation(category_id=1, segmentation=inner),
    ]
    report = convert(
        coco("a.json", *objects, categories=((0, "disc"), (1, "cup"))), "coco", "per-class"
    )
    assert [np.count_nonzero(load(f"out/{name}/a.png")) for name in ("disc", "cup")] == [40, 4]
    assert report.totals == {"objects_joined_by_class": 2}
    assert convert("out", None, out="back").totals == {"pixels_under_other_shapes": 4}


def test_cityscapes_instances_hold_the_class_times_1000():
    save("a_gtFine_instanceIds.png", stripes(7, 26000, 26001, 24, 1, dtype=np.uint16))
    convert("a_gtFine_instanceIds.png", None)
    assert np.array_equal(load("out/a_gtFine_instanceIds.png"), stripes(0, 13, 13, 11, 255))
    convert("a_gtFine_instanceIds.png", None, "coco", "coco")
    assert [a["iscrowd"] for a in load_json("coco/annotations.json")["annotations"]] == [0, 1, 0, 0]


def test_voc_objects_take_their_class_from_the_twin():
    colors = list(COLORS.values())
    save("voc/SegmentationObject/a.png", paletted(stripes(0, 1, 3, 255), colors))
    save("voc/SegmentationClass/a.png", paletted(stripes(0, 2, 2, 255), colors))
    report = convert("voc", "instances")
    assert np.array_equal(load("out/a.png"), stripes(0, 2, 2, 255))
    assert report.classes[2].objects == 2


def test_cells_without_classes_are_asked_about_and_all_kept():
    cells = np.zeros((40, 40), np.uint16)
    cells[::2, ::2] = np.arange(400).reshape(20, 20) * 3
    save("masks/a.tif", cells)
    assert "--from instances" in findings_of(convert, "masks", None)[0].hint
    assert convert("masks", "instances").classes[1].objects == 399
    assert np.array_equal(load("out/a.png"), cells > 0)


@pytest.mark.parametrize(
    "pattern", ["{c}/{k}.png", "{k}_{c}.png", "{k}/{k}_{c}.png", "{k}/{c}.png", "train/{c}/{k}.png"]
)
def test_the_class_is_found_in_a_folder_or_a_suffix(pattern):
    for key in ("case_01", "case_02"):
        save("in/" + pattern.format(c="l_eye", k=key), stripes(0, 255, 0, 0))
        save("in/" + pattern.format(c="skin", k=key), stripes(0, 1, 1, 0))
    assert "--from per-class" in findings_of(convert, "in", None)[0].hint
    report = convert("in", "per-class", flat=True)
    assert [row.name for row in report.classes] == ["background", "l_eye", "skin"]
    assert np.array_equal(load("out/case_02.png"), stripes(0, 1, 2, 0))


def test_a_table_counts_from_one_in_the_order_given():
    expected = np.zeros(12)
    expected[[1, 2, 3, 11]] = 3
    table("a.jpg,3,2 3 12 1", "b.jpg,,")
    assert (
        np.array_equal(load("out/a.png"), expected.reshape(4, 3).T) and not load("out/b.png").any()
    )
    table("a.jpg_3,2 3 12 1", head="ImageId_ClassId,EncodedPixels", rle_order="rows", out="b")
    assert np.array_equal(load("b/a.png"), expected.reshape(3, 4))


def test_a_table_needs_its_order_and_its_size():
    assert "--rle-order" in findings_of(table, "a.jpg,1,1 1", rle_order=None)[0].hint
    assert "--size" in only(table("a.jpg,1,1 1", size=None), "unknown-size").hint
    assert only(table("a.jpg,1,9 5", out="b"), "bad-runs").location == "line 2, image a.jpg"


def test_a_written_table_holds_no_formula():
    palette = {"classes": [{"name": "background"}, {"name": "=1+1"}]}
    convert(save("=a.png", stripes(0, 1)), "index", "rle-csv", palette=palette, rle_order="columns")
    with open("out/annotations.csv") as file:
        assert list(csv.reader(file))[1] == ["./=a.png", "'=1+1", "385 384", "32", "24"]


def test_the_real_samples(corpus):
    home = corpus.parent / "more-corpus"
    convert(home / "instance/voc", "instances")
    name = "2007_000063.png"
    assert np.array_equal(load(f"out/{name}"), load(home / "instance/voc/SegmentationClass" / name))
    assert (
        convert(home / "instance/stardist/mask2d.tif", "instances", out="a").classes[1].objects
        == 65
    )
    assert all(
        row.pixels for row in convert(home / "binary-per-class", "per-class", out="b").classes
    )
    assert convert(corpus / "suim/binary", "per-class", out="c").num_classes == 6
    assert convert(home / "kaggle-rle", None, out="d", rle_order="rows", size="360x310").ok
    for path in (corpus / "cityscapes/ids").glob("*instanceIds.png"):
        twin = path.with_name(path.name.replace("instance", "label"))
        masks = [maskconv.open_masks(one)[0].mask for one in (path, twin)]
        assert np.array_equal(*masks)


@pytest.mark.parametrize("name", ["a,b", 'a"b', "a\rb", "a\nb"])
def test_a_class_name_stays_one_cell_of_the_table(name):
    write("masks/a.png", encoded(np.ones((2, 2), np.uint8)))
    palette = {"background": [0, 0, 0], name: [255, 0, 0]}
    assert convert("masks", "index", "rle-csv", palette=palette, rle_order="rows").ok
    with open("out/annotations.csv", newline="") as file:
        assert [row["ClassId"] for row in csv.DictReader(file)] == [name]
