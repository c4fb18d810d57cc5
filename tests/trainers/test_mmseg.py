"""mmseg's configs and folder, without mmseg. real_trainers has the tests that need it."""

import shutil
from pathlib import Path

import pytest
from builders import SAMPLES, errors, labelme, only, photo, rules, save, shape, stripes, write
from mmlab_configs import mmseg

import maskconv
from maskconv import check
from maskconv.trainers.python_config.reader import read_config

NAMES = "('background', 'cat', 'dog')"
WEIGHTS = ("type='CrossEntropyLoss'", "type='CrossEntropyLoss', class_weight=[1, 2, 3]")
REDUCED = ("data_root='data'", "data_root='data', reduce_zero_label=True")


def with_a_png():
    photo("data/img/train/other.png")
    return mmseg()


def child_with_a_variable():
    mmseg()
    return check(config=write("child.py", "_base_ = 'seg.py'\nnum_classes = 5"))


RULE_CASES = {
    "skipped-photo": ("other.png", with_a_png),
    "unused-setting": ("still has 3, from seg.py, line 4", child_with_a_variable),
    "classes-renumbered": ("none holds 3", lambda: mmseg(REDUCED)),
    "weights-with-ignore": ("Do not change", lambda: mmseg(WEIGHTS, values=(0, 1, 2, 255))),
}


def test_a_clean_config():
    report = mmseg()
    assert rules(report) == [] and report.num_classes == 3
    assert [row.name for row in report.classes] == ["background", "cat", "dog"]


@pytest.mark.parametrize(
    ("change", "rule", "severity", "words"),
    [
        (("Head', num_classes=3", "Head', num_classes=2"), "config-mismatch", "error", "head[0]"),
        (("(num_classes=3", "(num_classes=19"), "config-mismatch", "warning", "to 3 in every"),
        (("(num_classes=3", "(out_channels=2, num_classes=3"), "bad-config", "error", "Remove"),
        ((NAMES, "('cat')"), "bad-config", "error", "add a comma"),
        ((NAMES, f"{NAMES}, palette=[[0, 0, 0]]"), "config-mismatch", "error", "1 color for 3"),
        (("BaseSegDataset", "CityscapesDataset"), "bad-config", "error", "only its own classes"),
        (("root='data'", "root='elsewhere'"), "missing-data", "error", "elsewhere"),
        (("'IoUMetric'", "'IoUMetric', ignore_index=0"), "config-mismatch", "warning", "255"),
        (WEIGHTS, "weights-with-ignore", "warning", "padding"),
    ],
)
def test_a_fault_in_the_config(change, rule, severity, words):
    finding = only(mmseg(change), rule)
    assert finding.severity == severity and words in str(finding)


def test_a_pipeline_that_was_made_for_ade20k():
    report = mmseg(("'LoadAnnotations'", "'LoadAnnotations', reduce_zero_label=True"))
    assert set(rules(report)) == {"config-mismatch"}
    assert report.findings[0].location == "line 6"


def test_a_dataset_class_that_hides_its_reduction():
    changes = ("BaseSegDataset", "LoveDADataset"), ("metainfo=metainfo, ", ""), ("ses=3", "ses=7")
    report = mmseg(*changes, ("metainfo = ", "unused = "), values=range(7), suffix=".png")
    (error,) = errors(report)
    assert "LoveDADataset turns reduce_zero_label on by itself" in error


def test_masks_that_were_made_for_the_reduction():
    report = mmseg(REDUCED, values=(0, 1, 2, 3))
    assert rules(report) == [] and report.num_classes == 3


def test_a_dataset_class_of_the_users_is_read_and_not_run():
    source = """\
open("ran", "w")
class Pets(BaseSegDataset):
    METAINFO = dict(classes=("background", "cat", "dog"))
    def __init__(self, **kwargs):
        super().__init__(img_suffix=".png", **kwargs)
"""
    write("mmseg/datasets/pets.py", source)
    report = mmseg(("BaseSegDataset", "Pets"))
    assert rules(report) == ["no-samples"] * 2 and "img_suffix='.jpg'" in report.findings[0].hint
    assert not Path("ran").exists()


def test_what_only_running_would_tell_is_listed():
    report = mmseg(("root='data'", "root=find_data()"), ("(num_classes=3", "(num_classes=count()"))
    assert rules(report) == []
    assert {"train_dataloader.dataset.data_root", "model.decode_head.num_classes"} <= {
        *report.not_checked
    }


def test_a_photo_without_a_mask_and_a_mask_out_of_range():
    photo("data/img/val/alone.jpg")
    report = mmseg(values=(0, 1, 2, 3))
    assert "alone.png" in errors(report)[0] and "seg.py, line 4" in errors(report)[1]


def test_a_config_of_mmseg_0():
    photo("img/a.jpg")
    save("ann/a.png", stripes(0, 1))
    write("train.txt", "a\nb\n")
    dataset = "dict(type='CustomDataset', img_dir='img', ann_dir='ann', split='train.txt')"
    text = f"model = dict(decode_head=dict(num_classes=2))\ndata = dict(train={dataset})"
    assert only(check(config=write("old.py", text)), "missing-data").location == "line 2"


def test_the_folder_can_be_moved():
    scenes = SAMPLES / "scenes"
    report = maskconv.convert(scenes / "labelme", "out", trainer="mmseg", images=scenes / "photos")
    assert not errors(report) and "train_config.py" in report.next_steps[1]
    shutil.move("out", "it's moved")
    for path in ("it's moved", "it's moved/train_config.py"):
        moved = check(config=path)
        assert not errors(moved) and moved.files.read > 8 and moved.num_classes == 6


def test_class_names_stay_text():
    name = "{{fileDirname}}'), open('ran', 'w') #"
    for key in "ab":
        labelme(f"in/{key}.json", shape(name))
        photo(f"in/{key}.jpg")
    assert not errors(maskconv.convert("in", "out", trainer="mmseg"))
    assert read_config("out/dataset.py").tree["metainfo"]["classes"][1] == name


def test_the_heads_are_checked_under_a_base_that_is_not_installed():
    base = ("metainfo = ", "_base_ = 'absent::model.py'\nmetainfo = ")
    (error,) = errors(mmseg(base, ("(num_classes=3", "(num_classes=2")))
    assert "decode_head has num_classes=2" in error
