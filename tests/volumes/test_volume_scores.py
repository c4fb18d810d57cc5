"""Dice and distances for volumes, and the slices that the report shows."""

import re
from pathlib import Path

import numpy as np
import pytest
from builders import cli, only, save, stripes
from volume_data import AFFINE, SHAPE, cases, moved, nifti, organs, volume

import maskconv


def slab(last):
    """From slice 1 on, and 2.5 mm for each."""
    labels = np.zeros(SHAPE, np.uint8)
    labels[:, :, 1 : last + 1] = 1
    return labels


def test_the_distance_is_in_millimeters_and_none_for_a_class_that_is_missed():
    missed = slab(3)
    missed[0, 0, 8] = 2
    for name, truth, predicted in [("a", slab(3), slab(5)), ("b", missed, slab(3))]:
        volume(f"truth/{name}.nii.gz", truth)
        volume(f"predicted/{name}.nrrd", predicted)
    result = maskconv.compare("truth", "predicted").comparison
    assert result.items[0].hd95 == {"class_1": pytest.approx(5)}
    assert result.items[0].dice["class_1"] == 0.75
    assert result.items[1].hd95 == {"class_1": 0, "class_2": None}
    assert result.item_hd95["class_1"] == pytest.approx(2.5)
    output = cli("compare truth predicted --report a.html").output
    assert re.search(r"\na +class_1 +0.7500 +5\n", output)
    page = Path("a.html").read_text(encoding="utf-8")
    assert "HD95 5 mm" in page and "Truth, in slice 4" in page


def test_ignored_voxels_and_other_units_count_as_they_should():
    truth = slab(3)
    truth[:, :, 5:] = 255
    nifti("truth/a.nii.gz", truth, change=lambda image: image.header.set_xyzt_units("micron"))
    nifti("predicted/a.nii.gz", slab(8))
    (item,) = maskconv.compare("truth", "predicted").comparison.items
    assert item.hd95 == {"class_1": pytest.approx(0.0025)}


def test_a_prediction_is_laid_on_the_truth_by_its_header():
    nifti("truth/a.nii.gz", organs())
    nifti("predicted/a.nii.gz", organs()[::-1], moved(19, 0, 0) @ np.diag([-1, 1, 1, 1]))
    assert maskconv.compare("truth", "predicted").comparison.pixels_differing == 0
    finer = moved(-0.25, 0, 0) @ np.diag([0.5, 1, 1, 1])
    nifti("predicted/a.nii.gz", organs().repeat(2, axis=0), finer)
    assert only(maskconv.compare("truth", "predicted"), "grid-mismatch").fix is None
    assert maskconv.compare("truth", "predicted", resize=True).comparison.pixels_differing == 0


def test_a_flat_prediction_of_a_volume_is_an_error():
    nifti("truth/a.nii.gz", organs(), AFFINE)
    save("predicted/a.png", stripes(0, 1))
    assert "--stitch" in only(maskconv.compare("truth", "predicted"), "sizes-differ").hint


def test_the_report_shows_the_slice_of_a_fault_before_and_after():
    cases()
    faulty = organs()
    faulty[9, 9, 7] = 9
    volume("data/labels/case_1.nii.gz", faulty)
    maskconv.check("data", num_classes=3, report="a.html")
    page = Path("a.html").read_text(encoding="utf-8")
    assert "marked in magenta, in slice 7" in page and 'class="photo"' in page
    maskconv.fix("data", out="fixed", num_classes=3, unsafe=True, report="a.html")
    assert "After, in slice 7" in Path("a.html").read_text(encoding="utf-8")


def test_the_pictures_of_the_report_have_the_true_proportions():
    cases()
    faulty = organs()
    faulty[9, 9, 7] = 9
    volume("data/labels/case_1.nii.gz", faulty)
    volume("predicted/case_0.nii.gz", organs(shift=1))
    maskconv.check("data", num_classes=3, report="a.html")
    maskconv.compare("data", "predicted", include=["*case_0*"], report="b.html")
    for name in ("a.html", "b.html"):
        ratios = re.findall(r"--ratio: ([\d.]+)\"", Path(name).read_text(encoding="utf-8"))
        assert ratios and np.allclose(np.array(ratios, float), 20 * 0.8 / (16 * 1.1), atol=0.01)


def test_the_terminal_speaks_of_voxels_and_scans():
    cases()
    output = cli("check data").output
    assert "3 volumes" in output and "The scans are in" in output
    volume("predicted/case_0.nii.gz", organs(shift=1))
    for own in (output, cli("compare data predicted --include *case_0*").output):
        assert "voxels" in own and not re.search("pixel|The photos", own)


def test_two_files_are_a_pair_whatever_their_names_but_two_folders_are_not():
    paths = volume("one/rater_a.nii.gz", slab(3)), volume("two/model.nii.gz", slab(5))
    assert maskconv.compare(*paths).comparison.dice["class_1"] == 0.75
    assert not maskconv.compare("one", "two").ok
