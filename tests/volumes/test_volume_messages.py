"""What is said about volumes, in their own words, and what must not be said."""

import os

import numpy as np
import pytest
import tifffile
from builders import load_json, rules
from volume_data import cases, noise, organs, scan, volume

import maskconv


def test_findings_count_voxels():
    cases(number=2)
    stray = organs()
    stray[0, 0, 0] = 9
    volume("data/labels/case_1.nii.gz", stray)
    volume("ignored/a.nii.gz", np.full_like(stray, 255))
    findings = [
        *maskconv.check("data", num_classes=3).findings,
        *maskconv.check("ignored", num_classes=3).findings,
        *maskconv.check("data/labels/case_0.nii.gz", num_classes=4).findings,
    ]
    text = "\n".join(map(str, findings))
    for words in ("9 (1 voxel)", "those voxels", "every voxel", "has voxels of"):
        assert words in text
    assert "pixel" not in text


def test_neighboring_ids_of_a_volume_are_never_offered_as_noise():
    cases(number=1, values=(26, 41, 42, 43))
    with pytest.raises(maskconv.LabelError) as asked:
        maskconv.convert("data", "out")
    commands = asked.value.findings[0].commands
    assert commands[0][-2:] == ("--from", "ids")
    assert not any("--map" in command for command in commands)


@pytest.mark.parametrize("is_solid_elsewhere", [False, True])
def test_a_class_is_a_blend_only_if_the_whole_volume_shows_that(is_solid_elsewhere, monkeypatch):
    monkeypatch.setattr("maskconv.formats.masks.index._EDGE_SAMPLE", 3 * 32 * 32)
    labels = np.zeros((32, 32, 9), np.uint8)
    labels[7:25, 7:25, 3:6] = 1
    labels[8:24, 8:24, 3:6] = 2
    if is_solid_elsewhere:
        labels[4:28, 4:28, :2] = 1
    volume("a.nii.gz", labels)
    assert ("blended-edges" in rules(maskconv.check("a.nii.gz"))) != is_solid_elsewhere


def test_a_label_without_its_scan_is_named_and_gets_no_other():
    for number in (1, 2, 3):
        volume(f"data/labels/sub-0{number}_T1w_lesion.nii.gz", organs((1,), shift=number))
    scan("data/images/sub-01_T1w.nii.gz")
    findings = maskconv.check("data").findings
    assert [os.path.basename(finding.path)[:6] for finding in findings] == ["sub-02", "sub-03"]
    assert all(finding.message.startswith("has no scan in ") for finding in findings)


def test_the_spacing_of_an_ome_stack_reaches_nnunet():
    known = {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5}
    known |= {"PhysicalSizeZ": 2, "PhysicalSizeZUnit": "\u00b5m", "axes": "ZYX"}
    os.makedirs("data/images")
    os.makedirs("data/labels")
    for name in "ab":
        tifffile.imwrite(f"data/images/{name}.tif", noise(name).T, ome=True, metadata=known)
        tifffile.imwrite(f"data/labels/{name}.tif", organs().T)
    assert maskconv.convert("data", "out", trainer="nnunet", workers=1).ok
    assert load_json("out/imagesTr/a.json")["spacing"] == pytest.approx([2, 0.5, 0.25])
