"""RF-DETR's folder. `tests/real_trainers` holds the same cases against it."""

import pytest
from builders import only, photo, rules, write
from rfdetr_data import FAULTS, HARMLESS, dataset, split

from maskconv import check, explain


@pytest.mark.parametrize("change", HARMLESS)
def test_what_rfdetr_loads_is_clean(change):
    dataset(), change()
    for path in ("data", "data/train/_annotations.coco.json"):
        report = check(config=path)
        assert report.findings == () and report.num_classes == 2
        assert [(c.index, c.name, c.objects) for c in report.classes] == [
            (0, "cat", 2),
            (1, "dog", 2),
        ]


def test_a_photo_that_fits_when_it_is_turned_passes():
    dataset(), photo("data/train/a.jpg", (24, 32), orientation=6)
    assert only(check(config="data"), "exif-rotation").severity == "warning"


@pytest.mark.parametrize(("rule", "damage"), FAULTS)
def test_each_fault_is_found(rule, damage):
    dataset(), damage()
    assert set(rules(check(config="data"))) == {rule}


def test_a_missing_iscrowd_is_only_a_warning():
    dataset(), split("train", iscrowd=...)
    assert only(check(config="data"), "missing-key").severity == "warning"


def test_a_broken_training_file_is_the_only_finding():
    dataset(), write("data/train/_annotations.coco.json", '{"images": [')
    only(check(config="data"), "syntax-error")


@pytest.mark.parametrize(
    "message",
    [
        'Assertion `-sizes[i] <= index && index < sizes[i] && "index out of bounds"` failed',
        "IndexError: index 3 is out of bounds for dimension 0 with size 3",
    ],
)
def test_an_old_versions_failed_lookup_is_known(message):
    assert "RF-DETR uses each category id" in explain(message)
