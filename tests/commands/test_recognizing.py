"""A folder as it is published, converted with no flag but -o."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from builders import (
    annotation,
    cli,
    coco,
    colored,
    errors,
    findings_of,
    in_base64,
    labelme,
    load,
    only,
    photo,
    rules,
    save,
    shape,
    stripes,
    write,
)
from following import printed_commands
from layouts import (
    LAYOUTS,
    MASK,
    NAMES,
    ade20k,
    by_split,
    camvid,
    cityscapes,
    labelme_exports,
    two_sets,
    voc,
    voc_from_labelme,
    with_lists,
)

import maskconv

RULE_CASES = {
    "ids-differ": ("1 is 'dog'", lambda: maskconv.check(labelme_exports())),
    "unclear-dataset": ("several datasets", lambda: maskconv.convert(two_sets())),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_converts_with_its_classes_photos_and_splits(layout):
    names, report = layout(), maskconv.convert("in", "out")
    assert not report.findings and [row.name for row in report.classes[:3]] == names
    (dataset,) = report.to_dict()["datasets"]
    assert (dataset["files"], dataset["splits"]) == (2, {"train": 1, "val": 1})
    for split in ("train", "val"):
        photo_path, mask = Path(f"out/{split}.txt").read_text().split()
        assert np.array_equal(load(f"out/{mask}"), MASK) and load(f"out/{photo_path}").ndim == 3
    assert not errors(maskconv.check("out"))
    assert maskconv.convert("out", "again").ok
    (item,) = pickle.loads(pickle.dumps(maskconv.open_masks("in", split="val")))
    assert np.array_equal(item.mask, MASK) and item.image.shape == (24, 32, 3)


@pytest.mark.parametrize(
    "layout", [cityscapes, voc, voc_from_labelme, ade20k, by_split, with_lists]
)
def test_check_takes_each_dataset_of_a_layout_by_itself(layout):
    layout()
    report = maskconv.check("in")
    assert not errors(report) and all(one.files == 2 and one.images for one in report.datasets)
    assert len(report.datasets) == {cityscapes: 4, voc: 2, voc_from_labelme: 2}.get(layout, 1)


def test_color_masks_are_still_an_error_whose_fix_uses_the_table():
    camvid()
    assert set(rules(maskconv.check("in"))) == {"color-mask"}
    assert "class_dict.csv" in maskconv.check("in").findings[0].advice
    assert printed_commands("check in") == [["fix", "in", "-o", "fixed"]]


def test_what_is_left_out_is_said_and_can_be_chosen():
    cityscapes()
    assert "--from instances" in cli("convert in -o out").output
    assert maskconv.convert("in", "a", source="instances").files.written == 2
    assert maskconv.convert("in", "b", include="*_color.png").datasets[0].format == "rgb"


def test_several_datasets_get_a_command_each():
    result = cli(["convert", two_sets(), "-o", "out"])
    commands = printed_commands("convert in")
    assert result.exit_code == 2 and len(commands) == 3 and not os.path.exists("out")
    for number, words in enumerate(commands):
        assert cli([*words, "-o", number]).exit_code == 0 and os.path.exists(f"{number}/a.png")
    assert len(maskconv.check("in").datasets) == 3


def test_labelmes_exports_are_joined_by_name():
    assert not maskconv.convert(labelme_exports(), "out").findings
    assert (load("out/a.png").max(), load("out/b.png").max()) == (2, 1)
    assert cli(printed_commands("check in")[0]).exit_code == 0


def test_roboflows_coco_files_are_the_splits():
    for split in ("train", "valid"):
        coco(f"in/{split}/_annotations.coco.json", annotation())
        photo(f"in/{split}/a.jpg")
    assert maskconv.convert("in", "out").datasets[0].splits == {"train": 1, "val": 1}
    assert load("out/val/a.png").sum() == 36


def test_the_masks_folder_alone_finds_what_lies_beside_it():
    with_lists()
    write("in/classes.txt", "\n".join(NAMES))
    (dataset,) = maskconv.convert("in/annotations", "out").datasets
    assert (Path(dataset.palette), Path(dataset.images)) == (
        Path("in/classes.txt"),
        Path("in/images"),
    )


def test_masks_of_0_and_255_have_one_foreground():
    assert maskconv.convert(save("a.png", stripes(0, 255)), "out").num_classes == 2
    assert np.array_equal(load("out/a.png"), stripes(0, 1))


@pytest.mark.parametrize(
    ("values", "palette"), [((0, 128, 255), None), ((0, 38, 75), None), ((7, 8, 11), "cityscapes")]
)
def test_two_readings_are_a_question(values, palette):
    path = save("a.png", stripes(*values))
    (finding,) = findings_of(maskconv.convert, path, "out", palette=palette)
    assert "--from ids" in finding.hint and "--from index" in finding.hint


def test_tables_that_differ_are_a_question():
    save("in/a.png", MASK)
    write("in/classes.txt", "background\ncat\ndog")
    write("in/labels.txt", "background\ndog\ncat")
    assert "--palette" in findings_of(maskconv.convert, "in", "out")[0].hint


def test_a_mask_that_the_table_beside_it_does_not_explain_is_an_error():
    save("in/a.png", stripes(0, 7))
    write("in/classes.txt", "background\ncat\ndog")
    only(maskconv.convert("in", "out"), "value-out-of-range")


def test_files_in_no_split_are_kept_apart():
    with_lists()
    save("in/annotations/c.png", MASK)
    assert maskconv.convert("in", "out").datasets[0].splits == {"train": 1, "val": 1, "unlisted": 1}


def test_both_formats_named_keep_the_paths_and_find_the_table():
    by_split()
    report = maskconv.convert("in", "out", source="index", target="index")
    assert os.path.exists("out/train/masks/a.png") and report.classes[1].name == "cat"


def test_an_earlier_output_is_no_second_dataset():
    with_lists()
    os.chdir("in")
    assert cli("convert -o first").exit_code == cli("convert --to coco").exit_code == 0


def test_an_embedded_photo_is_the_items_image():
    pixels = colored(MASK)
    labelme("in/a.json", shape(), imageData=in_base64(pixels))
    assert np.array_equal(maskconv.open_masks("in")[0].image, pixels)
    assert "has none" in findings_of(maskconv.open_masks, "in", split="val")[0].hint


def test_ids_in_an_array_become_indices():
    palette = maskconv.Palette.load("ade20k")
    assert palette.to_index(np.array([[0, 1, 150]]), source="ids").tolist() == [[255, 0, 149]]
    assert findings_of(palette.to_index, np.array([[151]]), source="ids")[0].rule == "unknown-id"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("config.json", {"id2label": {"2": "dog", "0": "background", "1": "cat"}}),
        (
            "dataset.json",
            {"channel_names": {}, "labels": {"background": 0, "dog": 2, "cat": 1, "ignore": 3}},
        ),
        ("dataset.json", {"modality": {}, "labels": {"0": "background", "1": "cat", "2": "dog"}}),
        ("isat.yaml", "label:\n- name: cat\n- name: dog\n"),
    ],
)
def test_other_tools_class_tables(name, content):
    assert maskconv.Palette.load(write(name, content)).names == NAMES


def test_the_camvid_preset_is_the_published_table_with_void_ignored(corpus):
    preset, table = map(maskconv.Palette.load, ("camvid", corpus / "camvid/class_dict.csv"))
    pairs = zip(table.names, table.colors, strict=True)
    assert list(zip(preset.names, preset.colors, strict=True)) == [
        p for p in pairs if p[0] != "Void"
    ]


def test_photos_without_a_label_are_reported():
    by_split()
    photo("in/train/images/c.png")
    assert only(maskconv.check("in"), "photo-without-label").path.endswith("c.png")
    assert "No label was read for 1 photo" in " ".join(maskconv.convert("in", "out").notes)


def test_a_split_of_only_background_is_reported():
    save("in/a.png", MASK)
    save("in/b.png", stripes(0))
    assert "empty-split" in rules(maskconv.convert("in", "out", split="train=0.5,val=0.5"))


def test_open_masks_asks_among_several_datasets():
    assert "source='labelme'" in findings_of(maskconv.open_masks, two_sets())[0].hint
    assert [item.key for item in maskconv.open_masks("in", source="labelme")] == ["drawn/a"]
