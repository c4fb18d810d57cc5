"""What `check` finds in volumes, and what `fix` and `convert` make of it."""

import gzip
import itertools
import os
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import tifffile
from builders import contents, errors, findings_of, load_json, need, only, rules, write
from PIL import Image
from volume_data import (
    AFFINE,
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

LABEL = "data/labels/case_0.nii.gz"
SCAN = "data/images/case_0.nii.gz"
ORIENTATIONS = [
    np.column_stack([order, flips])
    for order in itertools.permutations(range(3))
    for flips in itertools.product((1, -1), repeat=3)
]


def save_in_every_orientation(label, scan_path):
    nibabel = need("nibabel")
    Path("data/images").mkdir(parents=True)
    for number, orientation in enumerate(ORIENTATIONS):
        turned = nibabel.load(label).as_reoriented(orientation)
        write(f"data/labels/{number}.nii.gz", gzip.compress(turned.to_bytes(), 1))
        write(f"data/images/{number}.nii.gz", Path(scan_path).read_bytes())


def assert_all_48_are_fixed(label, scan_path):
    save_in_every_orientation(label, scan_path)
    found = [f for f in maskconv.check("data", workers=1).findings if f.severity == "error"]
    assert [(f.rule, f.fix) for f in found] == [("grid-mismatch", "safe")] * 47
    assert maskconv.fix("data", out="fixed", workers=1).ok
    for number in range(48):
        fixed = f"fixed/labels/{number}.nii.gz"
        assert np.array_equal(voxels_of(fixed), voxels_of(label)) and lies_on(fixed, scan_path)


def test_all_48_flips_and_axis_orders_are_fixed_exactly():
    assert_all_48_are_fixed(volume("a.nii.gz", organs()), scan("b.nii.gz"))


def test_the_same_for_a_real_label_which_keeps_its_names(corpus):
    folder = corpus.parent / "more-corpus/volume/totalseg-mr"
    assert_all_48_are_fixed(folder / "example_seg_mr.nii.gz", folder / "example_mr_sm.nii.gz")
    assert maskconv.open_masks("fixed").palette.names[1] == "spleen"


def flipped():
    cases()
    nifti(LABEL, organs()[::-1], moved(19, 0, 0) @ np.diag([-1, 1, 1, 1]))
    return maskconv.check("data")


def scaled():
    cases()
    nifti(LABEL, organs((1, 2, 3)).astype(float) * 4 // 3, change=lambda i: i.set_data_dtype("u1"))
    return maskconv.check("data", skip=["id-gaps"])


def scan_as_label():
    cases()
    scan(LABEL)
    return maskconv.check("data")


def with_qform(affine):
    def change(image):
        image.header.set_qform(affine, 1)
        image.header.set_sform(AFFINE, 2)

    return change


def two_forms():
    cases()
    nifti(LABEL, organs(), change=with_qform(moved(40.5, 0, 0)))
    return maskconv.check("data")


def label_as_scan():
    cases(number=5)
    nifti("data/images/case_2.nii.gz", organs(shift=2).astype(np.int16))
    return maskconv.check("data")


RULE_CASES = {
    "label-as-scan": ("is a copy of these labels", label_as_scan),
    "grid-mismatch": ("its axes point to RAS, not LAS", flipped),
    "scaled-labels": ("with a scale", scaled),
    "scan-as-label": ("looks like a scan", scan_as_label),
    "forms-differ": ("its origin is", two_forms),
}


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd"])
def test_a_volume_is_written_as_its_own_type_on_its_scan_and_the_same_each_time(suffix):
    cases(suffix=suffix, values=(1, 4))
    turned = organs((1, 4)).swapaxes(0, 2).astype(np.int16)[1:7, 2:, 1:]
    volume(f"data/labels/case_0{suffix}", turned, moved(1, 2, 1)[:, [2, 1, 0, 3]])
    for out in ("out", "again"):
        report = maskconv.convert("data", out, source="ids", copy_images=True)
    assert report.ok and report.totals["volumes_realigned"] == 1
    written = voxels_of(f"out/case_0{suffix}")
    assert written.dtype == np.uint8 and np.array_equal(written, organs())
    assert lies_on(f"out/case_0{suffix}", f"data/images/case_0{suffix}")
    assert contents("out") == contents("again") and maskconv.check("out").ok


def test_a_second_run_follows_a_scan_whose_grid_has_changed():
    cases()
    maskconv.convert("data", "out")
    scan(SCAN, moved(0, 0, -1), (20, 16, 12))
    assert maskconv.convert("data", "out", resume=True).ok
    assert lies_on("out/case_0.nii.gz", SCAN)


def test_sparse_ids_are_found_at_their_voxel_and_fixed_as_volumes():
    cases(values=(1, 2, 4))
    only(maskconv.check("data"), "id-gaps")
    assert only(maskconv.check("data", num_classes=4), "value-out-of-range").location == (
        "slice 3, x=12, y=5"
    )
    assert maskconv.fix("data", out="fixed", num_classes=4).findings == ()
    assert np.array_equal(voxels_of("fixed/labels/case_0.nii.gz"), organs((1, 2, 3)))
    assert lies_on("fixed/labels/case_0.nii.gz", SCAN)


def test_scaled_labels_are_rounded_and_never_cut():
    assert only(scaled(), "scaled-labels").fix == "safe"
    assert np.unique(voxels_of(LABEL).astype(int)).tolist() == [0, 1, 4]
    assert maskconv.fix("data", out="fixed").ok
    assert np.array_equal(voxels_of("fixed/labels/case_0.nii.gz"), organs((1, 2, 4)))


@pytest.mark.parametrize("value", [1.5, np.nan, 1e20])
def test_a_value_that_is_far_from_whole_is_refused_with_its_place(value):
    labels = organs().astype(np.float32)
    labels[3, 4, 5] = value
    volume("data/a.nii.gz", labels)
    assert only(maskconv.check("data"), "unsupported-image").location == "slice 5, x=3, y=4"


def test_resampling_is_unsafe_and_equals_that_of_simpleitk():
    itk = need("SimpleITK")
    cases()
    nifti(LABEL, organs(), moved(0.3, 0.2, 0.1) @ np.diag([1.3, 0.9, 1.2, 1]))
    assert only(maskconv.check("data"), "grid-mismatch").fix == "unsafe"
    assert not maskconv.fix("data", out="safe").changes
    assert rules(maskconv.convert("data", "out")) == ["grid-mismatch"]
    assert maskconv.fix("data", out="fixed", unsafe=True).ok
    assert maskconv.convert("data", "near", resize="photo").ok
    images = itk.ReadImage(LABEL), itk.ReadImage(SCAN)
    expected = itk.GetArrayFromImage(
        itk.Resample(*images, itk.Transform(), itk.sitkNearestNeighbor)
    )
    for path in ("fixed/labels/case_0.nii.gz", "near/case_0.nii.gz"):
        assert np.array_equal(voxels_of(path).T, expected)


@pytest.mark.parametrize(
    ("affine", "fix"),
    [(np.eye(4), None), (moved(300, 0, 0), None), (moved(1, 0, 0), "unsafe"), (None, None)],
)
def test_a_header_that_may_be_wrong_is_never_replaced_or_trusted(affine, fix):
    cases()
    nifti(LABEL, organs(), affine)
    finding = only(maskconv.check("data"), "grid-mismatch")
    assert finding.fix == fix and "only its header is wrong" in finding.hint
    assert not maskconv.convert("data", "out").ok and not os.path.exists("out/case_0.nii.gz")


@pytest.mark.parametrize(
    ("labels", "word"),
    [
        (organs().swapaxes(0, 1), "Transpose"),
        (organs().T, "Transpose"),
        (organs()[::2, ::2], "resized"),
        (organs().repeat(2, axis=0), "resized"),
        (organs()[2:, 3:, 1:], "cropped"),
        (np.pad(organs(), 2), "padded"),
    ],
)
def test_another_shape_under_the_header_of_the_scan_is_not_put_at_its_corner(labels, word):
    cases()
    nifti(LABEL, labels)
    finding = only(maskconv.check("data"), "grid-mismatch")
    assert finding.fix is None and word in finding.hint
    assert not maskconv.convert("data", "out", resize="photo").ok
    assert not os.path.exists("out/case_0.nii.gz")


def test_slices_may_be_missing_at_either_end_so_that_fix_is_unsafe():
    cases()
    nifti(LABEL, organs()[:, :, :-1])
    assert only(maskconv.check("data"), "grid-mismatch").fix == "unsafe"
    assert maskconv.fix("data", out="fixed", unsafe=True).ok
    assert np.array_equal(voxels_of("fixed/labels/case_0.nii.gz"), organs())


def test_one_exchanged_pair_is_named_and_the_others_keep_their_scans():
    cases()
    scan("data/labels/odd.nii.gz")
    nifti("data/images/odd.nii.gz", organs())
    report = maskconv.check("data")
    assert rules(report) == ["scan-as-label"]
    assert Path(report.findings[0].path).match("labels/odd.nii.gz")
    assert report.datasets[0].images.endswith("images")


def test_a_copy_of_the_labels_is_no_scan_but_a_phantom_is():
    assert only(label_as_scan(), "label-as-scan").path.endswith("case_2.nii.gz")
    assert not maskconv.convert("data", "out", trainer="nnunet").ok
    nifti("data/images/case_2.nii.gz", organs(shift=2) * np.int16(300))
    assert maskconv.check("data").ok


def test_the_example_of_a_scaled_label_is_not_shown_as_a_whole_number():
    cases()
    nifti(LABEL, organs() * (1 + 1e-12))
    assert "such as 2.000000000002" in only(maskconv.check("data"), "scaled-labels").message


def test_labels_beyond_the_scan_are_not_cut_off_safely():
    cases()
    nifti(LABEL, np.pad(organs(), 2), moved(-2, -2, -2))
    assert only(maskconv.check("data"), "grid-mismatch").fix == "safe"
    nifti(LABEL, np.pad(organs(), 2, constant_values=1), moved(-2, -2, -2))
    assert only(maskconv.check("data"), "grid-mismatch").fix != "safe"


def test_two_forms_are_fixed_only_if_just_one_fits_the_scan():
    assert only(two_forms(), "forms-differ").fix == "safe"
    assert not lies_on(LABEL, SCAN)
    assert maskconv.fix("data", out="fixed").findings == ()
    assert lies_on("fixed/labels/case_0.nii.gz", SCAN)
    mirror = with_qform(moved(19, 0, 0) @ np.diag([-1, 1, 1, 1]))
    nifti(LABEL, organs(), change=mirror)
    assert only(maskconv.check("data"), "forms-differ").fix is None
    nifti(SCAN, noise(SCAN), change=mirror)
    assert only(maskconv.convert("data", "out"), "forms-differ").severity == "warning"
    assert lies_on("out/case_0.nii.gz", SCAN)


def test_a_cropped_segmentation_is_fixed_with_its_layers_and_names():
    scan("data/a.nrrd")
    layers = [organs()[2:, 3:, 1:], organs([1], shift=2)[2:, 3:, 1:]]
    names = {"liver": (0, 1), "spleen": (0, 2), "cyst": (1, 1)}
    segmentation("data/a.seg.nrrd", layers, names, moved(2, 3, 1))
    assert maskconv.fix("data", out="fixed").findings == ()
    voxels, header = need("nrrd").read("fixed/a.seg.nrrd")
    assert np.array_equal(voxels, [organs(), organs([1], shift=2)])
    assert (header["Segment2_Name"], header["Segment2_Extent"]) == ("cyst", "0 19 0 15 0 8")
    assert lies_on("fixed/a.seg.nrrd", "data/a.nrrd")


def test_the_config_of_nnunet_leads_to_its_volumes():
    maskconv.convert(cases(number=5), "out", trainer="nnunet")
    assert maskconv.check(config="out/dataset.json").findings == ()
    nifti("out/labelsTr/case_0.nii.gz", organs()[:, ::-1], moved(0, 15, 0) @ np.diag([1, -1, 1, 1]))
    scan("out/imagesTr/case_1_0001.nii.gz")
    report = maskconv.check(config="out/dataset.json")
    assert rules(report) == ["grid-mismatch", "wrong-channels"]
    assert rules(maskconv.fix(config="out/dataset.json", out="fixed")) == ["wrong-channels"]


def test_ignored_voxels_get_the_ignore_label_of_nnunet():
    report = maskconv.convert(cases(values=(1, 2, 255)), "out", trainer="nnunet")
    assert not errors(report) and "3d_fullres" in report.next_steps[-1]
    assert load_json("out/dataset.json")["labels"]["ignore"] == 3
    assert np.array_equal(voxels_of("out/labelsTr/case_0.nii.gz"), organs((1, 2, 3)))


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd"])
@pytest.mark.parametrize("kind", ["images", "labels"])
@pytest.mark.parametrize("share", [0, 0.1, 0.9])
def test_a_truncated_file_is_named(suffix, kind, share):
    cases(suffix=suffix)
    path = Path(f"data/{kind}/case_1{suffix}")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert only(maskconv.check("data"), "damaged-image").path == str(path)


def huge_nifti(path):
    data = bytearray(Path(volume("a.nii", organs())).read_bytes())
    struct.pack_into("<3h", data, 42, 30000, 30000, 30000)
    write(path, gzip.compress(data) if path.endswith("gz") else bytes(data))


def huge_nrrd(path):
    data = Path(volume("a.nrrd", organs())).read_bytes()
    write(path, data.replace(b"sizes: 20 16 9", b"sizes: 30000 30000 30000"))


@pytest.mark.parametrize(
    ("save", "name"), [(huge_nifti, "a.nii"), (huge_nifti, "a.nii.gz"), (huge_nrrd, "a.nrrd")]
)
def test_a_header_that_claims_a_huge_size_is_refused_at_once(save, name):
    save(f"data/{name}")
    maskconv.check("data")  # for the imports
    tracemalloc.start()
    finding = only(maskconv.check("data"), "damaged-image")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "27,000,000,000," in finding.message
    assert peak < 20e6


def test_a_volume_above_the_limit_is_refused_with_the_flag():
    volume("data/a.nii.gz", organs())
    finding = only(maskconv.check("data", max_pixels=1000), "too-many-pixels")
    assert "20x16x9" in finding.message and "--max-pixels 2880" in finding.hint


@pytest.mark.parametrize("name", ["../private.raw", "..\\private.raw", "ABSOLUTE", "LIST"])
def test_a_header_cannot_name_a_file_outside_its_folder(name):
    write("private.raw", organs().tobytes())
    name = name.replace("ABSOLUTE", os.path.abspath("private.raw"))
    fields = f"type: uchar\ndimension: 3\nsizes: 20 16 9\nencoding: raw\ndata file: {name}\n"
    write("data/a.nhdr", f"NRRD0004\n{fields}")
    only(maskconv.check("data"), "unreadable-file")


def as_nifti_2(labels):
    nibabel = need("nibabel")
    nibabel.save(nibabel.Nifti2Image(labels, AFFINE), "a.nii")
    return "a.nii"


def big_endian(labels):
    nibabel = need("nibabel")
    header = nibabel.Nifti1Header(endianness=">")
    nibabel.save(nibabel.Nifti1Image(labels, AFFINE, header, dtype="int16"), "a.nii")
    return "a.nii"


def in_two_gzip_parts(labels):
    data = Path(nifti("a.nii", labels)).read_bytes()
    return write("A.NII.GZ", gzip.compress(data[:999]) + gzip.compress(data[999:]))


def by_pillow(labels):
    first, *others = map(Image.fromarray, labels.T)
    first.save("a.tif", save_all=True, append_images=others, compression="tiff_lzw")
    return "a.tif"


def page_by_page(labels):
    for page in labels.T:
        tifffile.imwrite("a.tif", page, append=True)
    return "a.tif"


def with_crlf(labels):
    text = Path(nrrd_file("a.nhdr", labels)).read_bytes()
    return write("a.nhdr", b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))


@pytest.mark.parametrize(
    "save",
    [
        *(as_nifti_2, big_endian, in_two_gzip_parts, by_pillow, page_by_page, with_crlf),
        lambda labels: nifti("a.nii.gz", labels[..., None].astype(np.float64)),
        lambda labels: nifti("a.nii.gz", labels.astype(np.int64)),
        lambda labels: nrrd_file("a.nrrd", labels.astype(">i2"), encoding="raw"),
        lambda labels: nrrd_file("a.nrrd", labels, encoding="bzip2"),
        lambda labels: nrrd_file("a.nrrd", labels, encoding="ascii"),
    ],
)
def test_each_way_of_storing_gives_the_same_voxels(save):
    mask = maskconv.read_mask(save(organs()), ["background", "a", "b"])
    assert mask.dtype == np.uint8 and np.array_equal(mask.T, organs())


@pytest.mark.parametrize(
    "keywords", [{"target": "coco"}, {"target": "rgb"}, {"trainer": "mmseg"}, {"tile": 8}]
)
def test_a_flat_output_asks_for_a_plane(keywords):
    (asked,) = findings_of(maskconv.convert, cases(), "out", **keywords)
    assert "--slices axial" in asked.command_lines[0] and not os.path.exists("out")


def test_one_hot_labels_are_refused():
    nifti("data/a_seg.nii.gz", np.zeros((*SHAPE, 3), np.uint8))
    assert "3 values for each voxel" in only(maskconv.check("data"), "unsupported-image").message


def test_a_volume_is_not_called_damaged_when_colors_are_asked_for():
    volume("data/a.nii.gz", organs())
    report = maskconv.convert("data", "out", source="rgb", palette="voc")
    assert "without --from rgb" in only(report, "unsupported-image").hint
