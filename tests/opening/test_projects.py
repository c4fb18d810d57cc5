"""A dataset inside a whole project, among its copies, its configs and a trainer's pictures."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from builders import cli, labelme, load, load_json, only, photo, rules, save, shape, stripes, write
from following import printed_commands

import maskconv

TRIANGLE = "0 0.1 0.1 0.4 0.1 0.4 0.5\n"
LISTS = {"a": ["dog", "cat"], "b": ["cat", "cat", "dog"]}
BY_NAME = {"a": stripes(0, 2, 1), "b": stripes(0, 1, 1, 2)}


def own_numbers(key):
    return stripes(*range(len(LISTS[key]) + 1))


def as_yaml(key):
    return "label_names:\n" + "".join(f"- {name}\n" for name in ["_background_", *LISTS[key]])


def gathered(masks="mask", lists="yaml"):
    write("in/labels.txt", "_background_\nroad\nhouse\ntree\n")  # of another dataset
    for key in LISTS:
        save(f"in/set/{masks}/{key}.png", own_numbers(key))
        write(f"in/set/{lists}/{key}.yaml", as_yaml(key))
        photo(f"in/set/imgs/{key}.jpg")
        photo(f"in/set/label_viz/{key}.png")


def assert_joined_by_name(report):
    assert [row.name for row in report.classes] == ["background", "cat", "dog"]
    for key, expected in BY_NAME.items():
        assert np.array_equal(load(f"out/{key}.png"), expected)


@pytest.mark.parametrize("lists", ["yaml", "mask"])
def test_each_mask_is_read_by_its_own_list_of_names(lists):
    gathered(lists=lists)
    report = maskconv.convert("in", "out")
    assert_joined_by_name(report)
    assert Path(report.datasets[0].images) == Path("in/set/imgs")
    assert "ids-differ" in rules(maskconv.check("in"))


def test_a_name_that_a_list_repeats_keeps_touching_objects_apart():
    gathered()
    maskconv.convert("in", "out", target="coco", include=["b.png"])
    (path,) = Path("out").rglob("annotations.json")
    found = load_json(path)["annotations"]
    assert [one["area"] for one in found] == [8 * 24] * 3
    assert len({one["category_id"] for one in found}) == 2


def test_a_mask_that_has_lost_its_list_is_an_error():
    gathered()
    os.remove("in/set/yaml/b.yaml")
    result = cli("convert in -o out")
    assert result.exit_code == 1 and "b.yaml" in result.output and not Path("out/b.png").exists()


def exports():
    for key in LISTS:
        save(f"in/labelme_json/{key}_json/label.png", own_numbers(key))
        write(f"in/labelme_json/{key}_json/info.yaml", as_yaml(key))
        photo(f"in/labelme_json/{key}_json/img.png")
        photo(f"in/pic/{key}.jpg")


def test_copies_of_exports_are_not_read_without_their_names():
    exports()
    for key in LISTS:
        save(f"in/cv2_mask/{key}.png", own_numbers(key))
    assert_joined_by_name(maskconv.convert("in", "out"))


def test_masks_that_were_joined_already_are_no_copies():
    exports()
    for key, mask in BY_NAME.items():
        save(f"in/masks/{key}.png", mask)
    assert maskconv.convert("in", "out").datasets[0].format == "index"


def voc(home):
    for key in "1234":
        save(f"in/{home}/SegmentationClass/{key}.png", stripes(0, 1))
        photo(f"in/{home}/JPEGImages/{key}.jpg")


def test_the_photos_beside_vocs_masks_win_over_others_of_their_names():
    voc("VOC2007")
    shutil.copytree("in/VOC2007/JPEGImages", "in/detection")
    shutil.copytree("in/VOC2007/JPEGImages", "in/datasets/JPEGImages")
    report = maskconv.convert("in", "out")
    assert not report.findings and Path(report.datasets[0].images) == Path("in/VOC2007/JPEGImages")


def test_a_folders_name_does_not_win_over_a_nearer_photo():
    voc("VOC2007")
    shutil.copytree("in/VOC2007/JPEGImages", "in/images")
    os.rename("in/VOC2007/JPEGImages", "in/VOC2007/shots")
    assert cli("convert in --for mmseg -o out").exit_code == 2


def test_a_list_names_the_labels_of_its_own_part_of_the_project():
    voc("VOC2007")
    voc("datasets")
    write("in/VOC2007/ImageSets/Segmentation/train.txt", "1\n2\n3\n")
    write("in/VOC2007/ImageSets/Segmentation/val.txt", "4\n")
    assert cli(printed_commands("convert in --for mmseg -o out")[-1]).exit_code == 0
    (held_out,) = Path("out/img_dir/val").iterdir()
    assert held_out.read_bytes() == Path("in/VOC2007/JPEGImages/4.jpg").read_bytes()
    assert len(list(Path("out/img_dir/train").iterdir())) == 3


def yolo():
    for split, keys in (("train", ["ab", "cd", "ef"]), ("val", ["gh"])):
        for key in keys:
            write(f"in/data/labels/{split}/{key}.txt", TRIANGLE)
            photo(f"in/data/images/{split}/{key}.jpg")


def test_a_label_that_has_lost_its_photo_does_not_get_a_trainers_picture():
    yolo()
    os.remove("in/data/images/train/cd.jpg")
    photo("in/runs/segment/train/labels.jpg")
    assert only(maskconv.convert("in", "out"), "unknown-size").path.endswith("cd.txt")


def test_one_label_with_a_path_to_its_photo_does_not_part_the_others_from_theirs():
    photo("in/result/x.jpg")
    for key in "abc":
        photo(f"in/set/pic/{key}.jpg")
        labelme(
            f"in/set/json/{key}.json", shape(), name="../pic/a.jpg" if key == "a" else f"{key}.jpg"
        )
    assert not maskconv.convert("in", "out", copy_images=True).findings
    assert len(list(Path("out").rglob("*.jpg"))) == 3


@pytest.mark.parametrize("path", ["config.yaml", "config/data.yaml"])
def test_yolos_names_are_found_in_the_projects_config(path):
    yolo()
    start = r"D:\My work\data\images"
    write(f"in/{path}", f"train: {start}\\train\nval: {start}\\val\nnames: [leaf]\n")
    report = maskconv.convert("in", "out")
    assert report.classes[1].name == "leaf"
    assert Path(report.datasets[0].palette) == Path("in", path)


def test_the_config_of_another_dataset_names_no_class():
    yolo()
    write("in/coco8.yaml", "path: coco8\ntrain: images/train\nval: images/val\nnames: [person]\n")
    report = maskconv.convert("in", "out")
    assert report.classes[1].name == "yolo_0" and report.datasets[0].palette is None


@pytest.mark.parametrize(
    ("right", "more_bytes", "is_refused"), [(60, 500, True), (60, 0, False), (33, 500, False)]
)
def test_a_via_file_is_not_drawn_on_a_photo_that_was_made_smaller(right, more_bytes, is_refused):
    photo("in/a.jpg")
    outline = {"name": "polygon", "all_points_x": [2, right, 2], "all_points_y": [2, 2, 20]}
    size = os.path.getsize("in/a.jpg") + more_bytes
    image = {"filename": "a.jpg", "size": str(size), "regions": [{"shape_attributes": outline}]}
    write("in/via.json", json.dumps({"a.jpg": image}))
    assert ("size-mismatch" in rules(maskconv.convert("in", "out"))) == is_refused
