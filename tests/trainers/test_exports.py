"""What `convert --for` says, whichever the trainer."""

import pytest
from builders import COLORS, colored, labelme, photo, save, shape, stripes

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
