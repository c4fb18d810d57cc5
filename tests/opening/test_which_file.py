"""Which file is a mask, which is a photo, and which belong together."""

import os
from pathlib import Path

import numpy as np
import pytest
from builders import (
    annotation,
    cli,
    coco,
    findings_of,
    labelme,
    load,
    only,
    photo,
    save,
    shape,
    stripes,
    write,
)
from following import printed_commands
from PIL import Image

import maskconv

WHITE = stripes(0, 0, 0, 255)


def pairs(photos, masks, keys=range(6), mask=WHITE):
    expected = {}
    for key in keys:
        expected[save(f"d/{masks.format(key)}", mask)] = photo(f"d/{photos.format(key)}")
    return expected


def found(**options):
    return {item._item.path: item.image_path for item in maskconv.open_masks("d", **options)}


@pytest.mark.parametrize(
    ("photos", "masks"),
    [
        ("images/2{}_scan.tif", "drawn/2{}_expert1.gif"),
        ("frames/img00{}.png", "truth/seg00{}.png"),
        ("a/{}.png", "b/000{}.png"),
        ("case{}/flair.png", "case{}/lesion.png"),
        ("masks/{}.png", "images/{}.png"),
        ("{}.png", "{}_bin.png"),
    ],
)
@pytest.mark.parametrize("total", [1, 2, 60])
def test_files_are_told_by_content_and_paired_by_what_varies(photos, masks, total):
    assert pairs(photos, masks, range(total)) == found()


def test_two_sets_of_masks_for_the_same_photos_are_a_question():
    pairs("eye{}.jpg", "eye{}_first.png")
    pairs("eye{}.jpg", "eye{}_second.png", mask=stripes(255, 0, 0, 0))
    first, second, both = printed_commands("convert d --copy-images -o out")
    for words, name, mask in [
        (first, "eye0_first", stripes(0, 0, 0, 1)),
        (second, "eye0_second", stripes(1, 0, 0, 0)),
        (both, "eye0", stripes(2, 0, 0, 1)),
    ]:
        words[words.index("out")] = name
        assert cli(words).exit_code == 0 and np.array_equal(load(f"{name}/{name}.png"), mask)
        assert len(os.listdir(f"{name}/images")) == 6


def test_a_mask_for_each_object_is_joined_by_its_photo():
    for case in ("a1", "b2", "c3"):
        photo(f"d/{case}/images/{case}.png")
        save(f"d/{case}/masks/{case[0]}9f0.png", stripes(255, 0, 0, 0))
        save(f"d/{case}/masks/{case[0]}77e.png", WHITE)
    assert cli(printed_commands("convert d -o out")[0]).exit_code == 0
    masks = list(Path("out").rglob("*.png"))
    assert len(masks) == 3 and all(np.array_equal(load(m), stripes(1, 0, 0, 1)) for m in masks)


@pytest.mark.parametrize("stray", [photo, lambda path: save(path, np.tile(stripes(9, 99), (3, 3)))])
def test_one_picture_at_the_top_decides_nothing(stray):
    expected = pairs("dent/all/dent{}.jpg", "dent/all/dent{}.png", range(3))
    expected |= pairs("scratch/all/scratch{}.jpg", "scratch/all/scratch{}.png", range(3))
    stray("d/overview.png")
    assert found() == expected


def test_an_image_that_is_left_out_is_named():
    pairs("images/{}.jpg", "masks/{}.png")
    save("d/legend.png", np.tile(stripes(9, 99), (3, 3)))
    assert any("legend.png" in note for note in maskconv.convert("d", "out").notes)


def test_videos_with_the_same_frame_names_stay_apart():
    expected = {}
    for video in ("boat", "horse", "kite"):
        expected |= pairs(
            f"JPEGImages/{video}/0{{}}.jpg", f"Annotations/{video}/0{{}}.png", range(3)
        )
    assert found() == expected


def test_small_copies_of_the_photos_are_neither_masks_nor_photos():
    expected = pairs("full/{}.png", "drawn/{}.png")
    for path in expected.values():
        save(f"d/small/{Path(path).name}", Image.open(path).resize((16, 12)))
    assert found() == expected


def test_tiles_are_not_masks_for_each_class():
    for x, y in np.ndindex(3, 3):
        save(f"d/scene_x{x}_y{y}.png", WHITE)
    assert maskconv.convert("d", "out").files.written == 9


@pytest.mark.parametrize("kinds", [("color/{}.png", "heat/{}.png"), ("{}_day.png", "{}_night.png")])
def test_two_kinds_of_photos_are_a_question_where_photos_are_written(kinds):
    for kind in kinds:
        pairs(kind, "masks/{}.png")
    for number, words in enumerate(printed_commands("convert d --copy-images -o out")):
        assert cli([*words, "--overwrite"]).exit_code == 0
        assert (
            Path("out/images/0.png").read_bytes() == Path("d", kinds[number].format(0)).read_bytes()
        )
    assert number == 1


def test_pair_says_what_is_what_whatever_the_pixels_show():
    for number in range(3):
        save(f"d/{number}_chart.png", stripes(0, 90, 200))
        save(f"d/{number}_bars.png", stripes(0, 1, 1))
    assert found(pair="*_bars=*_chart") == {
        f"d{os.sep}{number}_bars.png": f"d{os.sep}{number}_chart.png" for number in range(3)
    }


def test_pair_serves_label_files_too():
    labelme("d/json/1.json", shape(), name="gone.jpg")
    photo("d/shots/1_left.jpg"), photo("d/shots/1_right.jpg")
    assert list(found(pair="*=*_right").values()) == [os.path.normpath("d/shots/1_right.jpg")]


def test_pair_joins_the_two_sides_of_a_comparison():
    for number in range(3):
        save(f"truth/{number}_expert.png", stripes(0, 1))
        save(f"other/{number}_best.png", stripes(0, 1))
        save(f"other/{number}_last.png", stripes(1, 0))
    report = maskconv.compare("truth", "other", pair="*_expert=*_best", other_include="*best*")
    assert report.ok and report.comparison.mean_iou == 1


@pytest.mark.parametrize("pattern", ["*_mask", "*=", "*_*=*"])
def test_a_pattern_needs_two_sides_with_the_same_stars(pattern):
    pairs("{}.jpg", "{}.png")
    assert findings_of(maskconv.convert, "d", pair=pattern)[0].rule == "bad-option"


def test_a_mask_whose_photo_is_missing_stays_in_its_set():
    expected = pairs("raw/s{}_scan.png", "drawn/s{}_expert1.png")
    os.remove(expected[os.path.normpath("d/drawn/s3_expert1.png")])
    photo("d/raw/s9_scan.png")
    report = maskconv.convert("d", "out")
    assert "s3" in only(report, "label-without-photo").path and report.files.written == 6


def test_predictions_for_other_photos_do_not_join_the_labels_unasked():
    labels = pairs("train/image/{}.png", "train/label/{}.png")
    predicted = pairs("test/{}.png", "test/{}_predict.png", range(10, 14))
    assert len(printed_commands("convert d")) == 3
    assert found(include="train/*") == labels and found(include="*") == labels | predicted


def test_flat_photos_among_others_stay_photos():
    expected = pairs("images/{}.png", "masks/{}_pixels.png")
    for path in list(expected.values())[:3]:
        save(path, stripes(200, 201))
    assert found() == expected


def test_empty_masks_in_a_folder_of_photos_are_masks():
    expected = pairs("good/imgs/g{}.jpg", "good/imgs/g{}.png", mask=stripes(0))
    assert expected | pairs("bad/imgs/b{}.jpg", "bad/imgs/b{}.png") == found()


def test_names_that_begin_with_a_split_declare_it():
    pairs("images/train_{}.jpg", "masks/train_{}.png", range(3))
    pairs("images/val{}.jpg", "masks/val{}.png", range(3, 6))
    assert maskconv.convert("d", "out").datasets[0].splits == {"train": 3, "val": 3}


def test_a_table_may_lie_among_the_lists():
    pairs("JPEGImages/{}.jpg", "masks/{}.png", mask=stripes(0, 1))
    write("d/ImageSets/Segmentation/class.txt", "background\ngrain\n")
    assert maskconv.open_masks("d").palette.names == ["background", "grain"]


def test_a_project_without_images_is_an_error():
    write("d/project.json", {"_via_settings": {}, "_via_img_metadata": {}})
    assert findings_of(maskconv.convert, "d")[0].rule == "no-input"


def test_a_named_format_reads_masks_that_a_layout_would_read_otherwise():
    save("d/a_gtFine_labelIds.png", stripes(0, 1, 2))
    assert maskconv.convert("d", "out", source="index").num_classes == 3


@pytest.mark.parametrize(
    ("stranger", "numbers"), [("test/images/{}.jpg", [2]), ("train/overlays/{}.jpg", range(6))]
)
def test_a_mask_that_has_lost_its_photo_gets_none_from_another_set(stranger, numbers):
    expected = pairs("train/images/{}.jpg", "train/masks/{}.png")
    for number in numbers:
        photo(f"d/{stranger.format(number)}")
    lost = os.path.normpath("d/train/masks/2.png")
    os.remove(expected[lost])
    assert found() == expected | {lost: None}


@pytest.mark.parametrize(
    ("name", "head", "line"),
    [
        ("all.txt", "", "images/{}.png masks/{}.png"),
        ("pairs.csv", "mask,image\n", r"C:\data\masks\{1}.png,C:\data\images\{0}.png"),
    ],
)
def test_the_pairs_that_a_list_states_come_before_the_names(name, head, line):
    pairs("images/{}.png", "masks/{}.png")
    write(f"d/{name}", head + "\n".join(line.format(n, (n + 1) % 6) for n in range(6)))
    assert {Path(mask).stem: Path(own).stem for mask, own in found().items()} == {
        str((n + 1) % 6): str(n) for n in range(6)
    }


def test_numbers_that_start_apart_are_not_paired():
    for number in range(5):
        photo(f"d/frame_{number:04}.jpg"), save(f"d/mask_{number + 1}.png", WHITE)
    assert "count from 1" in findings_of(maskconv.convert, "d")[0].message
    write("d/pairs.txt", "\n".join(f"frame_{n:04}.jpg mask_{n + 1}.png" for n in range(5)))
    assert not maskconv.convert("d", "out").findings


def test_one_further_mask_of_a_photo_is_a_question():
    pairs("benign ({}).png", "benign ({})_mask.png")
    save("d/benign (1)_mask_1.png", stripes(255, 0, 0, 0))
    joining = next(words for words in printed_commands("convert d -o out") if "per-class" in words)
    assert cli(joining).exit_code == 0
    assert np.array_equal(load("out/benign (1).png"), stripes(1, 0, 0, 1))


def test_a_column_that_says_yes_for_val_declares_the_splits():
    pairs("images/{}.jpg", "masks/{}.png")
    write("d/meta.csv", "image,is_valid\n" + "".join(f"{n}.jpg,{n > 3}\n" for n in range(6)))
    assert maskconv.convert("d", "out").datasets[0].splits == {"train": 4, "val": 2}


def test_a_word_in_a_folders_name_breaks_no_tie_by_chance():
    pairs("dna-images/dna-{}.png", "ids/dna-{}.png")
    pairs("outlined/dna-{}.png", "ids/dna-{}.png")
    assert len(printed_commands("convert d")) == 2


def test_one_preview_in_a_folder_of_its_own_does_not_join_the_masks():
    expected = pairs("images/{}.jpg", "masks/{}.png")
    pairs("demo/x{}_overlay.jpg", "demo/x{}_color.png", [9])
    assert len(printed_commands("convert d")) == 3 and found(include="masks/*") == expected


def test_yolo_boxes_beside_masks_are_no_second_dataset():
    expected = pairs("images/{}.jpg", "masks/{}.png")
    for key in range(6):
        write(f"d/labels/{key}.txt", "0 0.5 0.5 0.2 0.2\n")
    assert found() == expected
    assert "only boxes" in cli("convert d -o out").output
    write("d/labels/5.txt", "0 0.1 0.1 0.9 0.1 0.9 0.9\n")
    assert len(printed_commands("convert d -o other")) == 2


def test_the_answer_for_masks_leaves_out_the_label_files_beside_them():
    for split in ("train", "val"):
        pairs(f"{split}/images/{split}{{}}.jpg", f"{split}/masks/{split}{{}}.png", range(3))
    coco("d/objects.json", annotation(), images=["train/images/train0.jpg"])
    _, for_masks = printed_commands("convert d -o out")
    assert cli(for_masks).exit_code == 0
