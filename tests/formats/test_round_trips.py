import importlib
import itertools
from pathlib import Path

import numpy as np
import pytest
from builders import (
    COLORS,
    SAMPLES,
    annotation,
    coco,
    convert,
    load,
    load_json,
    need,
    photo,
    random_mask,
    save,
    stripes,
)
from pycocotools import mask as coco_mask
from references import coco_masks

EXACT = ["rgb", "index", "ids", "labelme", "coco"]


@pytest.mark.parametrize("via", ["rgb", "ids", "labelme", "coco"])
@pytest.mark.parametrize("seed", range(8))
def test_there_and_back_is_exact(via, seed):
    rng = np.random.default_rng(seed)
    masks = [random_mask(rng, 3) for _ in range(25)]
    for number, mask in enumerate(masks):
        save(f"in/{number}.png", mask)
    there = convert("in", "index", via, "there", palette=COLORS)
    back = convert("there", via, palette="there/palette.yml")
    assert there.ok and back.ok
    if via == "coco":
        lost = {f.path for f in there.findings if f.rule == "ignore-lost"}
        assert lost == {str(Path(f"in/{n}.png")) for n, mask in enumerate(masks) if 255 in mask}
        masks = [np.where(mask == 255, 0, mask) for mask in masks]
        for name, drawn in coco_masks("there/annotations.json", list(COLORS)):
            assert np.array_equal(drawn, masks[int(name[:-4])])
    for number, mask in enumerate(masks):
        assert np.array_equal(load(f"out/{number}.png"), mask)


@pytest.mark.parametrize(("source", "target"), list(itertools.product(EXACT, repeat=2)))
def test_every_pair_keeps_the_pixels(source, target):
    # Without polygons, which labelme and COCO draw differently.
    mask = np.indices((24, 32)).sum(axis=0).astype(np.uint8) % 3
    save("in/a.png", mask)
    assert convert("in", "index", source, "first", palette=COLORS).ok
    assert convert("first", source, target, "second", palette=COLORS).ok
    assert convert("second", target, palette=COLORS).ok
    assert np.array_equal(load("out/a.png"), mask)


def ringed():
    mask = np.zeros((24, 32), np.uint8)
    mask[2:12, 2:12], mask[5:8, 5:8], mask[14:20, 20:30], mask[0, 31] = 1, 0, 1, 2
    return mask


def test_coco_has_an_object_for_each_region():
    save("in/a.png", ringed())
    photo("photos/a.jpg")
    convert("in", "index", "coco", palette=COLORS, images="photos")
    file = load_json("out/annotations.json")
    found = [(a["category_id"], a["area"], a["iscrowd"]) for a in file["annotations"]]
    assert found == [(1, 91, 0), (1, 60, 0), (2, 1, 0)]
    assert file["images"][0]["file_name"] == "a.jpg"


@pytest.mark.parametrize("seed", range(20))
def test_coco_polygons_keep_every_pixel_and_hole(seed):
    mask = random_mask(np.random.default_rng(seed), 3, ignore=False) if seed else ringed()
    save("in/a.png", mask)
    report = convert("in", "index", "coco", palette=COLORS, polygons=True)
    ((_, drawn),) = coco_masks("out/annotations.json", list(COLORS), smallest=True)
    assert np.array_equal(drawn, mask) and not report.findings
    assert seed or report.totals == {"pixels_changed": 0, "holes_bridged": 1}


@pytest.mark.parametrize("seed", range(5))
def test_coco_polygons_keep_holes_that_touch_at_their_corners(seed):
    mask = (np.random.default_rng(seed).random((48, 64)) < 0.6).astype(np.uint8)
    convert(save("a.png", mask), "index", "coco", palette=COLORS, polygons=True)
    found = load_json("out/annotations.json")["annotations"]
    assert all(isinstance(fields["segmentation"], list) for fields in found)
    ((_, drawn),) = coco_masks("out/annotations.json", list(COLORS), smallest=True)
    assert np.array_equal(drawn, mask)


def test_labelme_output_has_polygons_where_they_are_exact():
    save("in/a.png", ringed())
    convert("in", "index", "labelme", palette=COLORS)
    shapes = load_json("out/a.json")["shapes"]
    assert [one["shape_type"] for one in shapes] == ["mask", "polygon", "mask"]
    assert len(shapes[1]["points"]) == 4


@pytest.mark.parametrize("images", [None, "photos"])
def test_labelme_opens_the_output(images):
    need("labelme")
    reader = importlib.import_module("labelme._label_file")
    save("in/a.png", np.maximum(ringed(), stripes(0, 0, 0, 0, 0, 0, 0, 255)))
    photo("photos/a.jpg")
    convert("in", "index", "labelme", palette=COLORS, images=images)
    opened = reader.read_label_file(filename="out/a.json")
    assert [one["label"] for one in opened.shapes] == ["cat", "cat", "__ignore__"]
    assert opened.shapes[0]["mask"].sum() == 91


def test_the_samples_agree_with_each_other():
    palette = SAMPLES / "scenes/palette.yml"
    convert(SAMPLES / "scenes/masks", "rgb", out="a", palette=palette)
    convert(SAMPLES / "scenes/labelme", "labelme", out="b", palette=palette)
    pairs = [(load(path), load(f"b/{path.name}")) for path in Path("a").glob("*.png")]
    assert len(pairs) == 8 and all(np.array_equal(*pair) for pair in pairs)


def test_objects_groups_and_crowds_survive_labelme():
    two_parts = [[1.5, 1.25, 9.75, 2, 6, 8.5], [20, 12, 30, 12.5, 25.25, 22]]
    crowd = {"size": [24, 32], "counts": [10, 5, 19, 5, 19, 2, 1, 2, 705]}
    given = [
        annotation(segmentation=two_parts),
        annotation(category_id=1, segmentation=[[12.5, 3, 18, 3.5, 15.25, 9]]),
        annotation(category_id=1, segmentation=crowd, iscrowd=1),
    ]
    coco("a.json", *given, categories=((0, "cat"), (1, "dog")))
    assert convert("a.json", "coco", "labelme", "there").ok
    assert convert("there", "labelme", "coco", palette="there/palette.yml").ok

    def objects(annotations):
        return sorted((a["category_id"], a["iscrowd"], outline(a)) for a in annotations)

    def outline(one):
        found = one["segmentation"]
        if isinstance(found, list):
            return found
        rle = coco_mask.frPyObjects(found, 24, 32) if isinstance(found["counts"], list) else found
        return coco_mask.decode(rle).tolist()

    assert objects(load_json("out/annotations.json")["annotations"]) == objects(given)
