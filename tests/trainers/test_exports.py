"""What `convert --for` says, whichever the trainer."""

from pathlib import Path

import numpy as np
import pytest
from builders import COLORS, colored, labelme, only, photo, save, shape, stripes, write

import maskconv
from maskconv import convert


@pytest.mark.parametrize("trainer", ["ultralytics", "mmseg", "mmdet", "paddleseg", "bonnetal"])
def test_a_single_photo_gets_the_cause_and_no_fault_in_the_written_files(trainer):
    labelme("data/a.json", shape())
    photo("data/a.jpg")
    report = convert("data", "out", trainer=trainer)
    (error,) = (finding for finding in report.findings if finding.severity == "error")
    assert error.rule == "empty-split" and "there is only one" in error.message
    assert not report.next_steps


def test_a_void_class_is_pointed_out_and_the_advice_ignores_it():
    palette = dict(zip(["road", "Void", "sky"], COLORS.values(), strict=True))
    for name in "abc":
        save(f"data/masks/{name}.png", colored(stripes(0, 1, 2)))
        photo(f"data/images/{name}.jpg", stripes(0, 1, 2).shape[::-1])
    report = convert("data", "out", trainer="mmseg", palette=palette)
    assert any("add --map Void=ignore" in note for note in report.notes)
    report = convert("data", "again", trainer="mmseg", palette=palette, map="Void=ignore")
    assert [row.name for row in report.classes] == ["road", "sky"]
    assert not any("Void" in note for note in report.notes)


def two_backgrounds():
    """As CVAT exports a project whose own label is named Background."""
    colors = np.array([(0, 0, 0), (64, 128, 64), (0, 128, 192)], np.uint8)
    for name in "abc":
        save(f"d/SegmentationClass/{name}.png", colors[stripes(0, 0, 1, 2)])
        photo(f"d/JPEGImages/{name}.jpg")
    rows = ["Background:64,128,64::", "Bone:0,128,192::", "background:0,0,0::"]
    write("d/labelmap.txt", "\n".join(["# label:color_rgb:parts:actions", *rows]))


@pytest.mark.parametrize("trainer", ["ultralytics", "mmdet"])
def test_of_two_backgrounds_the_painted_one_is_a_class(trainer):
    two_backgrounds()
    for options in ({}, {"resume": True}):
        report = maskconv.convert("d", "out", trainer=trainer, **options)
        found = [(row.name, row.pixels) for row in report.classes]
        assert report.ok and found == [("Background", 576), ("Bone", 576)]


def test_hugging_face_needs_photos_to_validate_on():
    labelme("d/a.json", shape()), photo("d/a.jpg")
    report = maskconv.convert("d", "out", trainer="huggingface")
    assert only(report, "empty-split").severity == "error" and not report.next_steps


def test_a_trainer_gets_no_photo_with_two_answers():
    labelme("d/a.json", shape(), name="a.jpg"), photo("d/a.jpg")
    labelme("d/b.json", shape("dog"), name="a.jpg")
    with pytest.raises(maskconv.LabelError, match="several labels have the photo"):
        maskconv.convert("d", "out", trainer="mmseg")
    assert not Path("out").exists()
