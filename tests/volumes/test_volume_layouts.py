"""Scans are told from labels, and paired, in the layouts that public datasets have."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from builders import (
    cli,
    errors,
    findings_of,
    load_json,
    need,
    only,
    photo,
    rules,
    save,
    stripes,
    words_of,
    write,
)
from volume_data import (
    SHAPE,
    cases,
    lies_on,
    moved,
    nifti,
    noise,
    nrrd_file,
    organs,
    scan,
    segmentation,
    volume,
    voxels_of,
)

import maskconv

NAMES = ["background", "liver", "spleen"]


def nnunet(case):
    volume(f"data/labelsTr/la_{case:03}.nii.gz", organs(shift=case))
    scan(f"data/imagesTs/la_{case + 50:03}_0000.nii.gz")
    return [scan(f"data/imagesTr/la_{case:03}_{channel:04}.nii.gz") for channel in range(2)]


def decathlon(case):
    labels = dict(enumerate(NAMES))
    write("data/dataset.json", {"modality": {"0": "T2", "1": "ADC"}, "labels": labels})
    write(f"data/labelsTr/._prostate_{case:02}.nii.gz", b"\0\5\x16\7")
    volume(f"data/labelsTr/prostate_{case:02}.nii.gz", organs(shift=case).astype(np.float32))
    scan(f"data/imagesTs/prostate_{case + 50}.nii.gz", shape=(*SHAPE, 2))
    return [scan(f"data/imagesTr/prostate_{case:02}.nii.gz", shape=(*SHAPE, 2))]


def brats(case):
    start = f"data/BraTS20_Training_{case:03}/BraTS20_Training_{case:03}"
    volume(f"{start}_seg.nii", organs(shift=case))
    return [scan(f"{start}_{name}.nii") for name in ("flair", "t1", "t1ce", "t2")]


def brats_2023(case):
    start = f"data/BraTS-GLI-{case:05}-000/BraTS-GLI-{case:05}-000"
    volume(f"{start}-seg.nii.gz", organs(shift=case))
    return [scan(f"{start}-{name}.nii.gz") for name in ("t1c", "t1n", "t2f", "t2w")]


def modality_first(case):
    volume(f"data/pat{case:04}_1/OTMultiClass.nii.gz", organs(shift=case))
    return [scan(f"data/pat{case:04}_1/{name}_normalized.nii.gz") for name in ("Flair", "T1c")]


def kits(case):
    volume(f"data/case_{case:05}/segmentation.nii.gz", organs(shift=case))
    scan("data/case_00299/imaging.nii.gz")
    return [scan(f"data/case_{case:05}/imaging.nii.gz")]


def lits(case):
    volume(f"data/segmentation-{case}.nii", organs(shift=case))
    return [scan(f"data/volume-{case}.nii")]


def lits_on_kaggle(case):
    volume(f"data/segmentations/segmentation-{case}.nii", organs(shift=case))
    return [scan(f"data/volume_pt{1 + case // 2}/volume-{case}.nii")]


def acdc(case):
    start = f"data/training/patient{1 + case // 2:03}/patient{1 + case // 2:03}"
    scan(f"{start}_4d.nii.gz", shape=(*SHAPE, 3))
    volume(f"{start}_frame{1 + 11 * (case % 2):02}_gt.nii.gz", organs(shift=case))
    return [scan(f"{start}_frame{1 + 11 * (case % 2):02}.nii.gz")]


def btcv(case):
    volume(f"data/label/label{case:04}.nii.gz", organs(shift=case))
    return [scan(f"data/img/img{case:04}.nii.gz")]


def totalsegmentator(case):
    for value, name in enumerate(["liver", "spleen", "vertebrae_L1"], 1):
        is_own = organs(shift=case) == value
        volume(f"data/s{case:04}/segmentations/{name}.nii.gz", is_own.astype(np.uint8))
    return [scan(f"data/s{case:04}/ct.nii.gz")]


def slicer(case):
    """Each file numbers its segments in the order in which they were added, and is cropped."""
    order = (1, 2) if case % 2 else (2, 1)
    names = {"liver": (0, order[0]), "spleen": (0, order[1])}
    cropped = organs(order, shift=case)[2:, 3:13, 1:7]
    folder = f"data/{['anna', 'ben', 'cleo', 'dan'][case]}"
    segmentation(f"{folder}/Segmentation.seg.nrrd", [cropped], names, moved(2, 3, 1))
    return [scan(f"{folder}/{case + 2} Abdomen 5.0 B30f.nrrd")]


def slicer_in_one_folder(case):
    segmentation(f"data/c{case}.seg.nrrd", [organs(shift=case)], {"a": (0, 1), "b": (0, 2)})
    return [scan(f"data/c{case}.nrrd")]


def without_telling_names(case):
    volume(f"data/b/{case}.nhdr", organs(shift=case))
    return [scan(f"data/a/{case}.nhdr")]


LAYOUTS = [
    *(nnunet, decathlon, brats, brats_2023, kits, lits, lits_on_kaggle, acdc, btcv),
    *(totalsegmentator, slicer, slicer_in_one_folder, without_telling_names, modality_first),
]


@pytest.mark.parametrize("number", [1, 4])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_label_gets_its_own_scan_with_all_channels(layout, number):
    scans = [layout(case) for case in range(number)]
    items = maskconv.open_masks("data")
    assert len(items) == number
    for case, (item, paths) in enumerate(zip(items, scans, strict=True)):
        assert np.array_equal(item.mask.T, organs(shift=case))
        channels = np.stack([voxels_of(path) for path in paths], axis=3).squeeze()
        assert np.array_equal(item.image.swapaxes(0, 2), channels)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_checked_and_becomes_a_folder_for_nnunet(layout):
    for case in range(4):
        layout(case)
    assert set(rules(maskconv.check("data"))) <= {
        *("photo-without-label", "empty-class"),
        *(["grid-mismatch"] if layout is slicer else []),
    }
    report = maskconv.convert("data", "out", trainer="nnunet")
    assert not errors(report)
    settings = load_json("out/dataset.json")
    labels = sorted(Path("out/labelsTr").iterdir())
    assert len(labels) == settings["numTraining"] == 4
    for case, label in enumerate(labels):
        name = label.name.removesuffix(settings["file_ending"])
        assert "seg" not in name.lower() and np.array_equal(voxels_of(label), organs(shift=case))
        for channel in settings["channel_names"]:
            assert lies_on(label, f"out/imagesTr/{name}_000{channel}{settings['file_ending']}")


@pytest.mark.parametrize(
    ("layout", "names"),
    [(decathlon, ["T2", "ADC"]), (brats, ["flair", "t1", "t1ce", "t2"]), (kits, ["CT"])],
)
def test_the_channels_keep_their_names_and_their_voxels(layout, names):
    paths, *_ = map(layout, range(3))
    maskconv.convert("data", "out", trainer="nnunet")
    assert list(load_json("out/dataset.json")["channel_names"].values()) == names
    copies = sorted(Path("out/imagesTr").iterdir())[: len(names)]
    ours, theirs = (np.stack(list(map(voxels_of, own)), 3).squeeze() for own in (copies, paths))
    assert np.array_equal(ours, theirs)


def test_a_label_that_starts_with_the_name_of_a_scan_gets_that_scan():
    scans = [scan(f"data/sub-01/anat/sub-01_{name}.nii.gz") for name in ("T1w", "T2star", "T2w")]
    volume("data/derivatives/labels/sub-01/anat/sub-01_T2w_seg-manual.nii.gz", organs())
    (item,) = maskconv.open_masks("data/derivatives/labels", images="data")
    assert np.array_equal(item.image.T, voxels_of(scans[2]))


@pytest.mark.parametrize("encoding", ["ascii", "bzip2"])
def test_nrrd_in_a_rare_encoding_becomes_one_that_simpleitk_reads(encoding):
    for name in "ab":
        nrrd_file(f"data/images/{name}.nrrd", noise(name), encoding=encoding)
        nrrd_file(f"data/labels/{name}.nrrd", organs().astype(np.uint16), encoding=encoding)
    assert maskconv.convert("data", "out", trainer="nnunet", workers=1).ok
    assert lies_on("out/labelsTr/a.nrrd", "out/imagesTr/a_0000.nrrd")
    assert np.array_equal(voxels_of("out/labelsTr/a.nrrd"), organs())
    assert np.array_equal(voxels_of("out/imagesTr/a_0000.nrrd"), noise("a"))


def test_a_missing_channel_is_an_error():
    Path([brats(case) for case in range(3)][1][2]).unlink()
    assert "001_t1ce" in only(maskconv.check("data"), "missing-band").message


def test_five_folds_keep_a_patient_together_and_stay_in_a_second_run():
    for case in range(20):
        acdc(case)
    maskconv.convert("data", "out", trainer="nnunet")
    folds = load_json("out/splits_final.json")
    patients = [{name[:10] for name in fold["val"]} for fold in folds]
    assert list(map(len, patients)) == [2] * 5 and len(set().union(*patients)) == 10
    assert all(
        sorted(fold["val"] + fold["train"]) == sorted(folds[0]["val"] + folds[0]["train"])
        for fold in folds
    )
    for case in (20, 21):
        acdc(case)
    assert maskconv.convert("data", "out", trainer="nnunet", resume=True).ok
    for old, new in zip(folds, load_json("out/splits_final.json"), strict=True):
        assert set(old["val"]) <= set(new["val"])


def test_a_patient_in_two_splits_is_reported():
    for split, name in [("train", "sub-1_ses-1"), ("train", "sub-2_ses-1"), ("val", "sub-2_ses-2")]:
        scan(f"data/{split}/{name}.nii.gz")
        volume(f"data/{split}/{name}_mask.nii.gz", organs())
    assert "one patient" in only(maskconv.check("data"), "photo-in-two-splits").message


def with_table(*names):
    rows = "".join(
        f'<Label Key="{key}" Red="0.0" Green="1.0" Blue="0.{key}"><![CDATA[{name}]]></Label>'
        for key, name in enumerate(names, 1)
    )
    text = f"<CaretExtension><LabelTable>{rows}</LabelTable></CaretExtension>".encode()
    return lambda image: image.header.extensions.append(
        need("nibabel").nifti1.Nifti1Extension(0, text)
    )


def test_the_names_in_a_header_are_the_classes():
    nifti("data/a.nii.gz", organs(), change=with_table("liver", "spleen"))
    assert [row.name for row in maskconv.check("data").classes] == NAMES
    report = maskconv.convert("data", "out", map={"liver": "background"})
    assert [row.name for row in report.classes] == ["background", "spleen"]
    assert np.array_equal(voxels_of("out/a.nii.gz"), organs() == 2)
    nifti("data/b.nii.gz", organs(), change=with_table("spleen", "liver"))
    assert [f.rule for f in findings_of(maskconv.convert, "data", "new")] == ["palettes-differ"]


def test_segments_in_layers_are_found_by_name_and_keep_their_overlap_in_a_file_each():
    tumor = np.zeros(SHAPE, np.uint8)
    tumor[3:5, 4:6, 2] = 1
    names = {"liver": (0, 1), "spleen": (0, 2), "TUMOR": (1, 1)}
    path = segmentation("data/a.seg.nrrd", [organs(), tumor], names)
    Path(path).write_bytes(Path(path).read_bytes().replace(b"TUMOR", "肿瘤".encode()))
    expected = np.where(tumor, 3, organs())
    assert maskconv.convert("data", "out").totals["pixels_under_other_shapes"] == 4
    assert np.array_equal(voxels_of("out/a.nrrd"), expected)
    assert np.array_equal(maskconv.read_mask(path, [*NAMES, "肿瘤"]).T, expected)
    assert maskconv.convert("data", "each", target="per-class").ok
    assert np.array_equal(voxels_of("each/liver/a.nrrd"), organs() == 1)
    assert np.array_equal(maskconv.open_masks("each")[0].mask.T, expected)


def test_a_value_without_a_segment_is_an_error_and_an_empty_segmentation_is_background():
    segmentation("data/a.seg.nrrd", [organs()], {"liver": (0, 1)})
    assert only(maskconv.check("data"), "unknown-id").location == "slice 2, x=7, y=4"
    scan("data/a.nrrd")
    segmentation("data/a.seg.nrrd", [np.zeros((1, 1, 1), np.uint8)], {"liver": (0, 1)}, np.eye(4))
    assert maskconv.open_masks("data")[0].mask.shape == SHAPE[::-1]


def test_a_label_whose_scan_is_missing_gets_no_other():
    scan("data/a.nii.gz")
    for name in "ab":
        volume(f"data/{name}_seg.nii.gz", organs())
    assert [item.image_path is None for item in maskconv.open_masks("data")] == [False, True]


def test_two_raters_are_a_question_whose_commands_lead_forward():
    for case in range(3):
        scan(f"data/case{case}/image.nii.gz")
        for rater in (1, 2):
            volume(f"data/case{case}/rater{rater}.nii.gz", organs([1], shift=rater))
    (asked,) = findings_of(maskconv.convert, "data", "out")
    for rater, line in enumerate(asked.command_lines[:2], 1):
        assert cli([*words_of(line)[1:], "--overwrite"]).exit_code == 0
        assert np.array_equal(voxels_of(f"out/case0/rater{rater}.nii.gz"), organs([1], shift=rater))


def test_previews_beside_volumes_are_left_out_and_a_flat_dataset_is_a_question():
    cases()
    save("data/previews/case_0.png", stripes(0, 1))
    report = maskconv.convert("data", "out")
    assert report.files.written == 3 and "Left out 1 image" in " ".join(report.notes)
    for name in "abc":
        photo(f"data/flat/images/{name}.jpg")
        save(f"data/flat/masks/{name}.png", stripes(0, 1))
    (asked,) = findings_of(maskconv.convert, "data", "new")
    assert [cli([*words_of(line)[1:], "--dry-run"]).exit_code for line in asked.command_lines] == [
        0,
        0,
    ]


def test_the_scans_beside_or_given_or_named_by_a_pattern_are_found():
    for case in range(2):
        nnunet(case)
    for keywords in ({}, {"images": "data/imagesTr"}, {"images": "data", "pair": "*=*_0000"}):
        assert maskconv.open_masks("data/labelsTr", **keywords)[1].image.shape == (9, 16, 20, 2)


def stacks(**options):
    for case in range(3):
        for folder, voxels in [("images", noise(str(case))), ("masks", organs(shift=case))]:
            Path("data", folder).mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(f"data/{folder}/{case}.tif", voxels.T, **options)


def test_a_stack_keeps_its_spacing_for_nnunet():
    known = {"axes": "ZYX", "spacing": 2.0, "unit": "um"}
    stacks(imagej=True, resolution=(4, 2), metadata=known)
    tifffile.imwrite("data/masks/1.tif", organs(shift=1).T, compression="zlib")
    assert not errors(maskconv.convert("data", "out", trainer="nnunet"))
    assert np.array_equal(tifffile.imread("out/labelsTr/1.tif").T, organs(shift=1))
    assert np.array_equal(tifffile.imread("out/imagesTr/1_0000.tif").T, noise("1"))
    for folder in ("imagesTr", "labelsTr"):
        assert load_json(f"out/{folder}/1.json") == {"spacing": [2, 0.5, 0.25]}


def test_a_stack_of_objects_becomes_one_class_and_its_slices_keep_the_objects():
    Path("data").mkdir()
    tifffile.imwrite("data/cells.tif", organs((7, 9)).astype(np.uint16).T)
    assert maskconv.convert("data", "out", source="instances").ok
    assert np.array_equal(tifffile.imread("out/cells.tif").T, organs() > 0)
    maskconv.convert("data", "coco", source="instances", target="coco", slices="axial")
    assert len(load_json("coco/annotations.json")["annotations"]) == 8


@pytest.mark.parametrize("name", ["a.dcm", "IM000001", "1.2.840.113619.2"])
def test_dicom_is_refused_by_name(name):
    write(f"data/{name}", bytes(128) + b"DICM")
    (refusal,) = findings_of(maskconv.check, "data")
    assert "DICOM" in refusal.message and "dcm2niix" in refusal.hint


def test_classes_become_objects_in_three_dimensions_and_those_keep_their_scans():
    cases(values=(1, 2, 1))
    assert maskconv.convert("data", "out", target="instances", copy_images=True).ok
    assert np.array_equal(voxels_of("out/case_0.nii.gz"), organs((1, 3, 2)))
    assert maskconv.convert("out", "again", target="instances", copy_images=True).ok
    assert np.array_equal(voxels_of("again/case_0.nii.gz"), organs((1, 3, 2)))
    item = maskconv.open_masks("again")[0]
    assert np.array_equal(item.mask.T, organs((1, 2, 1)))
    assert np.array_equal(item.image.T, voxels_of("data/images/case_0.nii.gz"))


def test_many_objects_of_one_voxel_are_no_scan():
    spots = np.zeros(SHAPE, np.uint16)
    spots[1::2, 1::2, 4] = np.arange(1, 81).reshape(10, 8)
    volume("data/a.nii.gz", spots)
    assert maskconv.open_masks("data", source="instances")[0].mask.sum() == 80


@pytest.mark.parametrize("folder", ["labelsTr", "b"])
def test_a_scan_among_labels_without_their_scans_is_reported(folder):
    for case in range(1, 4):
        volume(f"{folder}/case_{case}.nii.gz", organs())
    path = scan(f"{folder}/case_0.nii.gz")
    assert Path(only(maskconv.check(folder), "scan-as-label").path) == Path(path)


def test_a_folder_with_its_own_scans_is_a_patient():
    for name in ("anna", "ben", "cleo", "dan", "eve"):
        for visit in ("march", "june"):
            scan(f"data/{name}/{visit}.nii.gz")
            volume(f"data/{name}/{visit}_seg.nii.gz", organs())
    maskconv.convert("data", "out", trainer="nnunet")
    folds = load_json("out/splits_final.json")
    assert [len({name.partition("_")[0] for name in fold["val"]}) for fold in folds] == [1] * 5


def test_a_file_for_each_class_of_any_name_is_a_question():
    for case in range(3):
        scan(f"data/p{case}/image.nii.gz")
        for value, name in enumerate(["GTV", "cord"], 1):
            volume(f"data/p{case}/{name}.nii.gz", (organs() == value).astype(np.uint8))
    (asked,) = findings_of(maskconv.convert, "data", "out")
    assert cli(words_of(asked.command_lines[-1])[1:]).exit_code == 0
    (written,) = Path("out").rglob("p1*/*.nii.gz")
    assert np.array_equal(voxels_of(written), organs((2, 1)))


def test_one_volume_does_not_push_flat_masks_aside():
    save("data/masks/a.png", stripes(0, 1))
    volume("data/atlas.nii.gz", organs())
    assert [f.rule for f in findings_of(maskconv.convert, "data", "out")] == ["unclear-dataset"]
