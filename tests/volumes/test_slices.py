"""Volumes as slices for a flat trainer, and the way back."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from builders import edit, errors, findings_of, load, load_json, need, only
from volume_data import SHAPE, cases, lies_on, nifti, noise, organs, scan, volume, voxels_of

import maskconv

PLANES = ("axial", "coronal", "sagittal")


def as_predictions(pattern):
    Path("predicted").mkdir()
    for path in Path("out").glob(pattern):
        shutil.copy(path, "predicted")
    return "predicted"


@pytest.mark.parametrize("plane", PLANES)
@pytest.mark.parametrize(("suffix", "more"), [(".nii.gz", {}), (".nrrd", {"tile": 8})])
def test_slices_are_stitched_to_the_same_voxels_and_geometry(plane, suffix, more):
    cases(number=2, suffix=suffix)
    # The second is stored along other axes, and flipped.
    affine = np.array([[0, 0, 1.5, 3], [-0.7, 0, 0, 9], [0, 2, 0, -4], [0, 0, 0, 1]])
    scan(f"data/images/case_1{suffix}", affine)
    volume(f"data/labels/case_1{suffix}", organs(shift=1), affine)
    assert maskconv.convert("data", "out", slices=plane, workers=1, **more).ok
    assert maskconv.convert(as_predictions("*.png"), "back", stitch="out", workers=1).findings == ()
    for name in (f"case_0{suffix}", f"case_1{suffix}"):
        assert np.array_equal(voxels_of(f"back/{name}"), voxels_of(f"data/labels/{name}"))
        assert lies_on(f"back/{name}", f"data/images/{name}")


@pytest.mark.parametrize("plane", PLANES)
def test_the_same_for_real_volumes(corpus, plane):
    folder = corpus.parent / "more-corpus/volume"
    for source, label in [
        ("totalseg-mr", "example_seg_mr.nii.gz"),
        ("pyradiomics-prostate", "prostate_phantom_subvolume-label.nrrd"),
    ]:
        assert maskconv.convert(folder / source, "out", slices=plane, source="index").ok
        assert maskconv.convert(as_predictions("*.png"), "back", stitch="out").ok
        assert np.array_equal(voxels_of(f"back/{label}"), voxels_of(folder / source / label))
        assert lies_on(f"back/{label}", folder / source / label)
        for made in ("out", "predicted", "back"):
            shutil.rmtree(made)


@pytest.mark.parametrize("plane", PLANES)
def test_a_slice_is_upright_however_its_volume_is_stored(plane):
    """As ITK's array of a volume that it has turned to LPS, with the head up."""
    itk = need("SimpleITK")
    affine = np.array([[0, 0, 1.5, 3], [-0.7, 0, 0, 9], [0, 2, 0, -4], [0, 0, 0, 1]])
    scan("data/a.nii.gz", affine)
    nifti("data/a_seg.nii.gz", organs(), affine)
    maskconv.convert("data", "out", slices=plane)
    for name, pattern, read in [("a_seg", "*.png", load), ("a", "images/*", tifffile.imread)]:
        lps = itk.GetArrayFromImage(itk.DICOMOrient(itk.ReadImage(f"data/{name}.nii.gz"), "LPS"))
        expected = {
            "axial": lps,
            "coronal": lps.transpose(1, 0, 2)[:, ::-1],
            "sagittal": lps.transpose(2, 0, 1)[::-1, ::-1],
        }
        assert np.array_equal(list(map(read, sorted(Path("out").glob(pattern)))), expected[plane])


def test_a_trainer_gets_one_scale_and_each_volume_in_one_split():
    cases(number=5)
    volume("data/images/case_0.nii.gz", noise("a") // 4)
    report = maskconv.convert("data", "out", slices="axial", trainer="mmseg", workers=1)
    assert not errors(report) and report.pieces == 45
    scale = load_json("out/photo_scale.json")
    assert (scale["low"], scale["high"]) == (-1000, 999)
    (copy,) = Path("out").rglob("img_dir/**/case_0_axial003.png")
    expected = ((noise("a")[:, ::-1, 3].T // 4 + 1000) / 1999 * 255).round()
    assert np.array_equal(np.atleast_3d(load(copy))[..., 0], expected)
    places = {(path.name[:6], path.parent) for path in Path("out").rglob("img_dir/**/*.png")}
    assert len(places) == 5 and len({parent for _, parent in places}) == 2
    assert maskconv.check("out", workers=1).ok


def test_slices_that_are_split_later_stay_with_their_volume():
    maskconv.convert(cases(number=4), "flat", slices="axial", window=(-160, 240))
    assert load_json("flat/photo_scale.json")["high"] == 240
    expected = (noise("data/images/case_1.nii.gz")[:, ::-1, 2].T + 160) / 400 * 255
    assert np.array_equal(load("flat/images/case_1_axial002.png"), expected.round().clip(0, 255))
    maskconv.convert("flat", "out", split="train=0.7,val=0.3", workers=1)
    assert len(Path("out/val.txt").read_text().splitlines()) == 9


def test_scans_of_unlike_ranges_are_each_given_their_own_scale():
    for case, factor in enumerate([1, 1, 500]):
        volume(f"data/images/{case}.nii.gz", np.abs(noise(str(case))) * np.float32(factor))
        volume(f"data/labels/{case}.nii.gz", organs(shift=case))
    asked = {"slices": "axial", "trainer": "mmseg", "workers": 1}
    (question,) = findings_of(maskconv.convert, "data", "out", **asked)
    assert question.commands[0][-2:] == ("--window", "each")
    assert maskconv.convert("data", "out", window="each", **asked).ok
    percentiles = load_json("out/photo_scale.json")["percentiles_of_each_scan"]
    for case in (0, 2):
        values = voxels_of(f"data/images/{case}.nii.gz").astype(float)
        low, high = np.percentile(values, percentiles)
        expected = ((values[:, ::-1, 2].T - low) / (high - low) * 255).clip(0, 255)
        (copy,) = Path("out/img_dir").glob(f"*/{case}_axial002.png")
        assert np.abs(np.atleast_3d(load(copy))[..., 0] - expected).max() < 0.51
    (refusal,) = findings_of(
        maskconv.convert, cases("other"), "out", window=(0, 9), overwrite=True, **asked
    )
    assert "--window each" in refusal.message


def test_channels_are_chosen_and_predictions_are_scaled_back():
    for case in range(3):
        scan(f"data/images/{case}.nii.gz", shape=(*SHAPE, 4))
        volume(f"data/labels/{case}.nii.gz", organs(shift=case))
    asked = {"slices": "axial", "trainer": "paddleseg", "resize": "40x32", "workers": 1}
    (question,) = findings_of(maskconv.convert, "data", "out", **asked)
    assert question.commands[0][-2:] == ("--bands", "1,2,3")
    assert not errors(maskconv.convert("data", "out", bands="4,1,2", **asked))
    maskconv.convert(as_predictions("[!i]*/**/*.png"), "back", stitch="out", report="a.html")
    assert maskconv.compare("data", "back").comparison.pixels_differing == 0
    assert "in slice" in Path("a.html").read_text(encoding="utf-8")


def test_a_missing_slice_is_an_error_and_an_edited_record_is_refused():
    maskconv.convert(cases(number=2), "out", slices="axial")
    Path(as_predictions("*.png"), "case_1_axial004.png").unlink()
    assert (
        "1 slice"
        in only(maskconv.convert("predicted", "back", stitch="out"), "missing-piece").message
    )
    assert [path.name for path in Path("back").glob("*.gz")] == ["case_0.nii.gz"]
    edit("out/pieces.json", json.dumps(SHAPE), "[20, 16, 9000]")
    (refusal,) = findings_of(maskconv.convert, "predicted", "new", stitch="out")
    assert refusal.rule == "bad-piece-record"


def test_the_volumes_that_nnunet_predicts_get_their_names_back():
    for case in range(3):
        scan(f"data/case {case}/imaging.nii.gz")
        volume(f"data/case {case}/segmentation.nrrd", organs(shift=case))
    maskconv.convert("data", "out", trainer="nnunet")
    assert maskconv.convert(as_predictions("labelsTr/*"), "back", stitch="out").ok
    assert np.array_equal(voxels_of("back/case 2/segmentation.nrrd"), organs(shift=2))
