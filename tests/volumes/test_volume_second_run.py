"""What --resume skips, and the test scans that have no label."""

import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from builders import load_json, only, photo, save, stripes, write
from volume_data import SHAPE, cases, moved, noise, organs, scan, volume, voxels_of

import maskconv

ONE = {"workers": 1}


def contents(folder):
    paths = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def for_nnunet(out="out", **options):
    return maskconv.convert("data", out, trainer="nnunet", **ONE, **options)


def test_resume_skips_unchanged_volumes_and_leaves_the_same_folder():
    cases()
    volume("data/labels/case_1.nii.gz", organs((1, 255)))
    first = for_nnunet()
    before = contents("out")
    for _ in range(2):
        again = for_nnunet(resume=True)
        assert (again.files.written, again.files.skipped) == (0, 3)
        assert again.classes == first.classes and contents("out") == before
    assert load_json("out/dataset.json")["labels"]["ignore"] == 3


def test_resume_notices_a_changed_scan_label_or_copy():
    cases(number=4)
    for_nnunet()
    volume("data/images/case_0.nii.gz", noise("another"))
    volume("data/labels/case_1.nii.gz", organs(shift=3))
    os.remove("out/imagesTr/case_2_0000.nii.gz")
    report = for_nnunet(resume=True)
    assert (report.files.written, report.files.skipped) == (3, 1)
    assert np.array_equal(voxels_of("out/imagesTr/case_0_0000.nii.gz"), noise("another"))
    assert np.array_equal(voxels_of("out/labelsTr/case_1.nii.gz"), organs(shift=3))
    assert os.path.exists("out/imagesTr/case_2_0000.nii.gz")


def test_resume_notices_a_moved_scan_and_the_data_file_of_a_header():
    cases(suffix=".nhdr")
    maskconv.convert("data", "out", **ONE)
    header = Path("data/labels/case_0.nhdr").read_bytes()
    volume("data/labels/case_0.nhdr", organs(shift=3))
    Path("data/labels/case_0.nhdr").write_bytes(header)
    scan("data/images/case_1.nhdr", moved(1, 0, 0))
    report = maskconv.convert("data", "out", resume=True, **ONE)
    assert (report.files.written, report.files.skipped) == (1, 1)
    assert np.array_equal(voxels_of("out/case_0.nrrd"), organs(shift=3))
    assert only(report, "grid-mismatch").path.endswith("case_1.nhdr")


def decathlon():
    labels = {"0": "background", "1": "PZ", "2": "TZ"}
    write("data/dataset.json", {"modality": {"0": "T2", "1": "ADC"}, "labels": labels})
    for case in range(2):
        volume(f"data/labelsTr/p_{case}.nii.gz", organs(shift=case))
        scan(f"data/imagesTr/p_{case}.nii.gz", shape=(*SHAPE, 2))
    write("data/imagesTs/._p_7.nii.gz", b"\0\5\x16\7")
    return [scan(f"data/imagesTs/p_{case}.nii.gz", shape=(*SHAPE, 2)) for case in (7, 8)]


def test_unlabeled_test_scans_get_a_file_for_each_channel():
    first, _ = decathlon()
    report = for_nnunet()
    assert not report.findings and any("2 test scans" in note for note in report.notes)
    assert sorted(os.listdir("out/imagesTs")) == [
        f"p_{case}_000{channel}.nii.gz" for case in (7, 8) for channel in (0, 1)
    ]
    for channel in (0, 1):
        copy = f"out/imagesTs/p_7_000{channel}.nii.gz"
        assert np.array_equal(voxels_of(copy), voxels_of(first)[..., channel])
    assert load_json("out/dataset.json")["numTraining"] == 2

    again = maskconv.convert("out", "again", trainer="nnunet", exclude=["p_8*"], **ONE)
    assert again.ok
    assert contents("again/imagesTs") == {
        name: content for name, content in contents("out/imagesTs").items() if "p_7" in name
    }


def test_a_test_scan_that_gets_a_label_or_leaves_is_not_lost():
    _, second = decathlon()
    for_nnunet()
    before = contents("out/imagesTs")
    volume("data/labelsTs/p_7.nii.gz", organs())
    os.remove(second)
    assert for_nnunet(resume=True).ok
    assert sorted(contents("out/.replaced/imagesTs")) == ["p_8_0000.nii.gz", "p_8_0001.nii.gz"]
    assert contents("out/imagesTs") | contents("out/.replaced/imagesTs") == before
    assert os.listdir("out/labelsTs") == ["p_7.nii.gz"]


@pytest.mark.parametrize("rule", ["missing-band", "damaged-image"])
def test_a_faulty_test_scan_is_named_and_left_out(rule):
    first, _ = decathlon()
    scan(first) if rule == "missing-band" else write(first, Path(first).read_bytes()[:900])
    report = for_nnunet()
    assert report.ok and "not copied" in only(report, rule).hint
    assert sorted(os.listdir("out/imagesTs")) == ["p_8_0000.nii.gz", "p_8_0001.nii.gz"]


def test_a_test_stack_gets_its_spacing_file():
    known = {"imagej": True, "metadata": {"axes": "ZYX", "spacing": 3, "unit": "mm"}}
    for folder in ("imagesTr", "imagesTs", "labelsTr"):
        os.makedirs(f"data/{folder}")
    for name in ("imagesTr/a_0000", "imagesTr/b_0000", "imagesTs/c_0000"):
        tifffile.imwrite(f"data/{name}.tif", noise(name).T, **known)
    for name in "ab":
        tifffile.imwrite(f"data/labelsTr/{name}.tif", organs().T, **known)
    assert for_nnunet().ok
    assert load_json("out/imagesTs/c.json") == {"spacing": [3, 1, 1]}
    assert for_nnunet(resume=True).files.skipped == 2


def test_flat_test_photos_without_a_label_are_named():
    for name in ("imagesTr/a_0000", "imagesTr/b_0000", "imagesTs/c_0000"):
        photo(f"data/{name}.png")
    for name in "ab":
        save(f"data/labelsTr/{name}.png", stripes(0, 1))
    assert any("Left out 1 test image without a label" in note for note in for_nnunet().notes)
