"""nnU-Net's folder and dataset.json. `tests/real_trainers` holds the same cases against it."""

import os
from functools import partial

import numpy as np
import pytest
from builders import errors, load, load_json, only, photo, rules, save, stripes, write
from nnunet_data import DATA, FAULTS, HARMLESS, MASK, PHOTO, change, dataset, in_three_files

from maskconv import check, convert, explain


def damaged(rule):
    dataset(), dict(FAULTS)[rule]()
    return check(config=DATA)


RULE_CASES = {
    "wrong-channels": (
        "has 1 channel, but channel_names has 3",
        partial(damaged, "wrong-channels"),
    ),
    "palette-read-as-colors": ("reads its colors", partial(damaged, "palette-read-as-colors")),
}


@pytest.mark.parametrize("harmless", HARMLESS)
def test_what_nnunet_loads_is_clean(harmless):
    dataset(), harmless()
    report = check(config="data", workers=2)
    assert report.findings == () and report.num_classes == 3 and report.classes[1].files == 5


@pytest.mark.parametrize(
    ("rule", "damage"),
    [
        *FAULTS,
        ("size-mismatch", lambda: in_three_files((9, 9))),
        ("repeated-channels", lambda: save(MASK, np.dstack([stripes(0, 1, 2)] * 3))),
        ("bad-config", lambda: change(channel_names=["R", "G", "B"])),
        ("bad-config", lambda: change(labels={"background": 0, "cat": None})),
        ("bad-config", lambda: change(file_ending="png")),
        ("bad-config", lambda: change(dataset={"a": {"label": 1}})),
        ("no-samples", lambda: change(file_ending=".PNG")),
        ("bad-config", lambda: write("data/splits_final.json", {"train": [], "val": []})),
        ("no-samples", lambda: write("data/splits_final.json", [{"train": ["a"], "val": []}])),
        ("missing-data", lambda: write("data/splits_final.json", [{"train": ["a"], "val": ["z"]}])),
    ],
)
def test_each_fault_is_one_error(rule, damage):
    dataset(), damage()
    assert only(check(config=DATA), rule).severity == "error"


def test_a_photo_with_another_ending_loses_its_mask_in_silence():
    dataset(), os.rename(PHOTO, PHOTO.replace("png", "jpg")), change(numTraining=4)
    report = check(config=DATA)
    assert rules(report) == ["label-without-photo", "no-samples"] and report.ok
    assert "a_0000.jpg" in report.findings[0].hint


def test_other_file_types_and_version_1_are_not_checked():
    dataset(), change(file_ending=".mha")
    for name in "abcde":
        write(f"data/imagesTr/{name}_0000.mha", b""), write(f"data/labelsTr/{name}.mha", b"")
    report = check(config=DATA)
    assert report.findings == () and ".mha" in report.not_checked[0]
    change(channel_names=..., modality={"0": "CT"})
    assert only(check(config=DATA), "bad-config").severity == "warning"


def converted(names, *values, out="out", **options):
    for name in "abcdefgh":
        save(f"masks/{name}.png", stripes(*values))
        if not os.path.exists(f"photos/{name}.png"):
            photo(f"photos/{name}.png")
    palette = write("palette.yml", {"classes": [{"name": name} for name in names]})
    given = {"source": "index", "palette": palette, "images": "photos", "trainer": "nnunet"}
    report = convert("masks", out, **given, **options)
    assert not errors(report)
    return report


@pytest.mark.parametrize(
    ("names", "values", "labels", "written"),
    [
        (["_background_", "cat"], (0, 1), ["background", "cat"], (0, 1)),
        (["road", "car"], (0, 1, 255), ["background", "road", "car", "ignore"], (1, 2, 3)),
        (["a", "Background", "b"], (0, 1, 2), ["background", "a", "b"], (1, 0, 2)),
        (["background", "ignore"], (0, 1, 255), ["background", "ignore_", "ignore"], (0, 1, 2)),
    ],
)
def test_the_background_is_0_and_ignore_is_last(names, values, labels, written):
    converted(names, *values)
    assert load_json("out/dataset.json")["labels"] == {name: n for n, name in enumerate(labels)}
    assert np.array_equal(load("out/labelsTr/a.png"), stripes(*written))


@pytest.mark.parametrize(("gray", "channels"), [("abcdefgh", 1), ("abc", 3)])
def test_photos_stay_gray_only_if_all_are(gray, channels):
    pixels = stripes(0, 4000, dtype=np.uint16) if channels == 1 else stripes(0, 200)
    for number, name in enumerate(gray):
        save(f"photos/{name}.png", pixels if name == "a" else stripes(number, dtype=pixels.dtype))
    converted(["background", "cat"], 0, 1)
    assert len(load_json("out/dataset.json")["channel_names"]) == channels
    assert np.array_equal(
        np.atleast_3d(load("out/imagesTr/a_0000.png")), np.dstack([pixels] * channels)
    )


def test_test_cases_stay_out_of_training():
    report = converted(["background", "cat"], 0, 1, out=None, split="train=0.5,val=0.25,test=0.25")
    (fold,) = load_json(f"{report.out}/splits_final.json")
    names = {f"{name}.png" for name in fold["train"] + fold["val"]}
    assert set(os.listdir("Dataset001_maskconv/labelsTr")) == names and len(names) == 6
    assert len(os.listdir(f"{report.out}/imagesTs")) == 2
    assert "rename" not in "".join(report.next_steps)


def test_a_folder_that_nnunet_would_not_find_is_to_be_renamed():
    assert "rename out to Dataset001_" in converted(["background", "cat"], 0, 1).next_steps[0]


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (
            "Error: Unexpected labels found in file a.\nExpected: [0, 1]\nFound: [ 0. 255.]",
            "0 and 1",
        ),
        ("RuntimeError: Some segmentation images contained unexpected labels.", "0 and 1"),
        ("Error: Shape mismatch between segmentation and corresponding images. \nShape", "shape"),
    ],
)
def test_a_reported_message_is_known(message, words):
    assert words in explain(message)
