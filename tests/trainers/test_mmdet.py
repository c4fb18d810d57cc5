"""mmdet's configs and folder, without mmdet. real_trainers has the tests that need it."""

import shutil

import pytest
from builders import errors, load_json, only, rules
from mmlab_configs import RLE, coco_files, mmdet

import maskconv
from maskconv import check
from maskconv.trainers.python_config.reader import read_config

SWAPPED = ("'cat', 'dog'", "'dog', 'cat'")

RULE_CASES = {
    "class-order": ("class 0 is 'dog' here, but 'cat'", lambda: mmdet(SWAPPED)),
    "class-not-in-file": ("Did you mean 'cat'?", lambda: mmdet(("'cat'", "'Cat'"))),
}


def test_a_clean_config_with_sparse_ids():
    report = mmdet()
    assert rules(report) == [] and report.num_classes == 2


@pytest.mark.parametrize(
    ("change", "rule", "severity", "words"),
    [
        (("[dict(num_classes=2", "[dict(num_classes=1"), "config-mismatch", "error", "head[0]"),
        (("d=dict(num_classes=2", "d=dict(num_classes=80"), "config-mismatch", "warning", "mask_"),
        (("'data/val.json'", "'val.json'"), "missing-data", "error", "not joined to data_root"),
        (("'data/val.json'", "'data/train.json'"), "config-mismatch", "warning", "predicts on"),
        (("'cat', 'dog'", "'cat'"), "bad-config", "error", "add a comma"),
        (("root='data'", "root='data', filter_cfg=dict(min_size=32)"), "no-samples", "error", "32"),
    ],
)
def test_a_fault_in_the_config(change, rule, severity, words):
    finding = only(mmdet(change), rule)
    assert finding.severity == severity and words in str(finding)


def test_the_hint_for_another_order_is_the_files_order():
    assert "classes=('cat', 'dog')" in mmdet(SWAPPED).findings[0].hint


def test_without_metainfo_it_looks_for_the_names_of_coco():
    report = mmdet(("metainfo=metainfo, ", ""), categories=((3, "crack"), (7, "rust")))
    assert {"unused-setting", "class-not-in-file"} <= set(rules(report))
    assert "classes=('crack', 'rust')" in "".join(errors(report))


def test_training_on_some_of_the_classes_only_warns():
    report = mmdet(("'cat', 'dog'", "'dog',"), ("classes=2", "classes=1"))
    assert report.ok and set(rules(report)) == {"dropped-annotation"} and report.num_classes == 1


def test_boxes_are_enough_only_for_a_model_without_masks():
    assert rules(mmdet(("with_mask=True", "with_bbox=True"), segmentation=[])) == []
    assert set(rules(mmdet(segmentation=[]))) == {"no-segmentation"}


def test_a_box_under_a_pixel_is_dropped():
    assert set(rules(mmdet(bbox=[2, 2, 0.5, 6]))) == {"dropped-annotation"}


def test_the_folder_names_the_classes_in_the_order_of_its_files_and_can_be_moved():
    coco_files(categories=((7, "dog"), (3, "cat")))
    assert maskconv.convert("data", "out", source="coco", images="data/img", trainer="mmdet").ok
    shutil.move("out", "moved")
    names = read_config("moved/dataset.py").tree["metainfo"]["classes"]
    listed = [one["name"] for one in load_json("moved/annotations/val.json")["categories"]]
    assert list(names) == listed and sorted(names) == ["cat", "dog"]
    for path in ("moved", "moved/train_config.py"):
        report = check(config=path)
        assert (
            rules(report) == [] and report.notes[0] == "The config was read by the rules of mmdet."
        )


def test_a_model_that_is_told_its_classes_may_be_validated_on_others():
    other = ("(**data, ann_file='val", "(type='CocoDataset', data_root='data', ann_file='val")
    in_words = ("dict(roi_head", "dict(language_model=dict(), roi_head")
    assert "config-mismatch" in rules(mmdet(other))
    assert "config-mismatch" not in rules(mmdet(other, in_words))


def test_rle_is_lost_only_without_poly2mask():
    assert rules(mmdet(segmentation=RLE)) == []
    (error,) = errors(mmdet(("mask=True", "mask=True, poly2mask=False"), segmentation=RLE))
    assert "poly2mask=True" in error


def test_the_heads_are_checked_under_a_base_that_is_not_installed():
    base = ("metainfo = ", "_base_ = 'absent::model.py'\nmetainfo = ")
    (error,) = errors(mmdet(base, ("d=dict(num_classes=2", "d=dict(num_classes=1")))
    assert "mask_head has num_classes=1" in error
