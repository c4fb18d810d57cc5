"""Advice on masks is judged on the whole set. Where two readings fit, there is no command."""

from pathlib import Path

import numpy as np
import pytest
from builders import COLORS, cli, colored, convert, load, only, rules, save, stripes, write
from following import follow_all, printed_commands

from maskconv import Palette, check


def masks(*rows, folder="in"):
    return [save(f"{folder}/{n}.png", stripes(*values)) for n, values in enumerate(rows)]


def with_strays(mask, value=7):
    mask = mask.copy()
    mask[3, 7:10] = value
    return mask


@pytest.mark.parametrize(
    ("values", "shown"),
    [((0, 127), "127 into 1"), ((0, 128, 255), "255 into 2"), ((0, 1, 2, 4), "4 into 3")],
)
def test_as_many_values_as_classes_are_renumbered(values, shown):
    masks(values)
    assert shown in only(check("in", num_classes=len(values)), "value-out-of-range").hint
    assert follow_all(f"check in --num-classes {len(values)}")
    assert np.array_equal(load("in/0.png"), stripes(*range(len(values))))


@pytest.mark.parametrize(
    ("rows", "flags", "said"),
    [
        ([(0, 1, 2, 255)], "--num-classes 3 --ignore-index none", "ignore value to 255"),
        ([(0, 1, 255)], "--num-classes 3 --ignore-index none", "ignore value to 255"),
        ([(0, 1, 7)], "--num-classes 2", "another class"),
        ([(0, 50, 255)], "--num-classes 3", "another class"),
        ([(0, 255)], "--num-classes 3", "which one 255 is"),
        ([(0, 76), (0, 76), (0, 1)], "--num-classes 2", "which color is which class"),
        ([(0, 29, 76, 150)], "--num-classes 4", "which color is which class"),
        ([(0, 38, 75), (0, 1)], "--num-classes 21", "several classes have the brightness 38"),
        ([(0, 2, 4), (0, 2)], "--num-classes 3", "either ids or indices"),
        ([(0, 1), (1, 2, 4, 5)], "--num-classes 5", "in another way"),
        ([(0, 1), (0, 255)], "", "--num-classes 2"),
        ([(0, 2, 4), (0, 76, 94)], "", "which color is which class"),
        ([(4, 5, 17, 21, 26), (4, 7, 17, 23, 26)], "--num-classes 19", "raise num_classes"),
        ([(0, 1), (0, 127)], "--num-classes 3", "in another way"),
        ([(1, 2, 3)], "", "--num-classes 3"),
        ([(1, 2, 3, 100)], "--num-classes 3 --ignore-index 100", "your ignore value"),
        ([(0, 4, 100)], "--ignore-index 100", "--num-classes"),
        ([(0, 1, 90), (0, 18)], "--num-classes 81", "either ids or indices"),
        ([(0, 7, 19, 20)], "--num-classes 19", "raise num_classes"),
        ([(0, 4, 5, 7, 17, 19, 21, 24, 26)], "", "id-gaps"),
    ],
)
def test_where_two_readings_fit_it_explains_and_offers_no_command(rows, flags, said):
    masks(*rows)
    assert said in cli(f"check in {flags}").output
    assert printed_commands(f"check in {flags}") == []


def test_a_jpeg_of_small_values_is_not_repaired_to_a_blank_mask():
    save("in/a.jpg", stripes(0, 1, 0), quality=95)
    assert "JPEG noise" in only(check("in", num_classes=2), "lossy-mask").hint
    assert printed_commands("check in --num-classes 2") == []


def test_a_black_and_white_jpeg_is_repaired():
    mask = stripes(0, 1).repeat(2, axis=0).repeat(2, axis=1)
    save("in/a.png", mask * np.uint8(255), "JPEG", quality=90)
    assert follow_all("check in") and np.array_equal(load("in/a.png"), mask)


@pytest.mark.parametrize("flags", ["", "--num-classes 3"])
@pytest.mark.parametrize("pattern", ["in/{photo}_{organ}.png", "in/{organ}/{photo}.png"])
def test_one_file_for_each_class_is_not_made_one_class(pattern, flags):
    for photo in "ab":
        for organ in ("liver", "kidney"):
            save(pattern.format(photo=photo, organ=organ), stripes(0, 255))
    assert "one file for each class (kidney, liver)" in cli(f"check in {flags}").output
    assert printed_commands(f"check in {flags}") == []


def test_a_fix_leaves_the_correct_masks_beside_raw_ids_alone():
    save("in/a_gtFine_labelIds.png", stripes(0, 7, 23, 26))
    save("in/b_gtFine_labelIds.png", stripes(7, 8, 21))
    save("in/a_gtFine_labelTrainIds.png", stripes(255, 0, 10, 13))
    save("in/a_gtFine_instanceIds.png", stripes(*range(9), 26001, dtype=np.uint16))
    assert follow_all("check in") == ["in/a_gtFine_labelIds.png", "in/b_gtFine_labelIds.png"]
    assert np.array_equal(load("in/a_gtFine_labelIds.png"), stripes(255, 0, 10, 13))


def test_the_colors_of_a_preset_keep_its_indices():
    save("in/a.png", colored(stripes(0, 1, 2), {0: (0, 0, 0), 1: (128, 64, 0), 2: (224, 224, 192)}))
    assert follow_all("check in") and np.array_equal(load("in/a.png"), stripes(0, 17, 255))


def test_the_table_beside_color_masks_gives_their_order():
    write("set/class_dict.csv", "name,r,g,b\nsky,0,128,255\nroad,0,0,0\ncar,255,0,0\nwall,9,9,9\n")
    save("set/rgb/a.png", colored(stripes(0, 1, 2)))
    save("set/rgb/b.png", np.dstack([stripes(0)] * 3))
    assert len(follow_all("check set")) == 2
    assert np.array_equal(load("set/rgb/a.png"), stripes(1, 2, 0))
    assert np.array_equal(load("set/rgb/b.png"), stripes(1))


def test_two_tables_in_different_orders_give_no_command():
    write("in/class_dict.csv", "name,r,g,b\nsky,0,128,255\nroad,0,0,0\ncar,255,0,0\n")
    write("in/label_colors.txt", "0 0 0 road\n255 0 0 car\n0 128 255 sky\n")
    save("in/a.png", colored(stripes(0, 1, 2)))
    assert "label_colors.txt" in only(check("in"), "color-mask").hint
    assert printed_commands("check in") == []


def test_the_table_beside_index_masks_explains_their_gaps():
    write("in/_classes.csv", "Pixel Value, Class\n0, background\n1, car\n2, cow\n3, grass\n")
    masks((0, 1, 3))
    assert "'cow'" in only(check("in"), "empty-class").message
    assert "'cow'" in only(check("in/0.png"), "empty-class").message
    assert printed_commands("check in") == []


@pytest.mark.parametrize(
    ("path", "colors", "name"),
    [
        ("a.png", [(1, 0, 0, 1), (4, 0, 0, 2), (7, 0, 0, 3), (35, 0, 0, 4)], "BDD100K"),
        ("a.png", [(0, 0, 0), (1, 1, 0), (1, 2, 0), (184, 0, 0)], "two-channel panoptic"),
        ("a_seg.png", [(0, 0, 0), (10, 56, 159), (40, 101, 191), (70, 118, 223)], "ADE20K"),
        ("panoptic_val/a.png", [(0, 0, 0), (70, 130, 180), (107, 142, 35)], "COCO panoptic"),
    ],
)
def test_numbers_packed_into_channels_are_named(path, colors, name):
    write("panoptic_val.json", {})
    save(path, np.array(colors, np.uint8)[stripes(*range(len(colors)))])
    assert name in cli(f"check {path}").output and printed_commands(f"check {path}") == []


@pytest.mark.parametrize("names", [["background", "dog", "cat"], ["background", "cat"]])
def test_folders_with_different_palettes_are_held_against_each_other(names):
    mask = save("a.png", stripes(0, 1))
    convert(mask, "index", out="A", palette=list(COLORS))
    convert(mask, "index", out="B", palette=names)
    for paths in (["A", "B"], ["B", "A"]):
        report = check(paths)
        assert not report.ok and rules(report) == ["palettes-differ"]
        assert "cat" not in [row.name for row in report.classes]


def test_folders_with_the_same_classes_share_them():
    for out in "AB":
        convert(save("a.png", stripes(0, 1, 2)), "index", out=out, palette=list(COLORS))
    report = check("A", "B")
    assert report.findings == () and [row.name for row in report.classes] == list(COLORS)


def test_gray_masks_among_correct_ones_get_the_known_map():
    masks((0, 1, 2, 3), (0, 38), (0, 3), (0, 75, 113))
    assert follow_all("check in --num-classes 4") == ["in/1.png", "in/3.png"]
    assert np.array_equal(load("in/3.png"), stripes(0, 2, 3))


@pytest.mark.parametrize("paths", ["train val", "."])
def test_faults_in_files_of_one_name_do_not_collide(paths):
    save("train/000.png", with_strays(stripes(0, 1)))
    save("val/000.png", np.dstack([stripes(1, 0)] * 3))
    save("train/001.png", stripes(0, 1, dtype=np.uint16))
    save("val/001.png", with_strays(stripes(0, 1)))
    assert len(follow_all(f"check {paths} --num-classes 2")) == 4
    assert check("train", "val", num_classes=2).findings == ()


def test_a_command_reads_no_file_that_was_not_checked():
    masks((0, 255), (0, 255), (0, 255))
    assert follow_all("check in/0.png in/1.png") == ["in/0.png", "in/1.png"]


def test_many_masks_with_one_cause_get_one_command():
    sound = stripes(0, 1)
    for number in range(400):
        save(f"in/{number:03}.png", with_strays(sound) if number % 4 else sound)
    assert len(printed_commands("check in --num-classes 2")) == 1
    follow_all("check in --num-classes 2")
    assert np.array_equal(load("in/399.png"), with_strays(sound, 255))
    assert np.array_equal(load("in/000.png"), sound)


def test_a_few_pixels_of_a_value_that_fills_an_area_elsewhere_are_not_ignored():
    save("in/a.png", with_strays(stripes(0, 1)))
    save("in/b.png", stripes(0, 1, 7))
    assert printed_commands("check in --num-classes 2") == []


def test_a_few_pixels_of_the_next_index_are_not_ignored():
    save("in/a.png", with_strays(stripes(0, 1), 2))
    assert printed_commands("check in --num-classes 2") == []


def test_a_command_is_printed_however_many_findings_come_before_it():
    for number in range(8):
        save(f"in/{number}.png", np.dstack([stripes(0, 255 if number < 7 else 0)] * 3))
    assert len(follow_all("check in")) == 8


def test_a_conversion_does_not_advise_putting_indices_among_ids():
    save("in/a.png", stripes(7, 26))
    save("in/b.png", colored(stripes(0, 1)))
    hint = only(convert("in", "ids", palette="cityscapes"), "color-mask").hint
    assert "not among the id masks" in hint and "\nmaskconv " not in hint


@pytest.mark.parametrize(
    ("rows", "num_classes", "weighted"),
    [
        ([(0, 1, 2)] * 2, 3, True),
        ([(0, 1, 2)] * 2, 2, False),
        ([(0, 255)], 2, False),
        ([(0, 255), (0, 1)], 2, False),
        ([(0, 38, 75)], None, False),
    ],
)
def test_faulty_masks_give_no_loss_weights(rows, num_classes, weighted):
    masks(*rows)
    check("in", num_classes=num_classes, report="a.html")
    assert ('id="weights"' in Path("a.html").read_text(encoding="utf-8")) == weighted


def test_among_color_masks_each_is_told_its_own_cause():
    Palette.load(COLORS).save("in/palette.yml")
    mask = colored(stripes(0, 1, 2))
    save("in/right.png", mask)
    save("in/swapped.png", mask[..., ::-1])
    save("in/stranger.png", colored(stripes(0, 1), {"a": [0, 0, 0], "b": [9, 200, 9]}))
    found = check("in", palette="in/palette.yml").findings
    hints = {Path(finding.path).stem: finding.hint for finding in found}
    assert "--order bgr" in hints["swapped"] and "other classes" in hints["swapped"]
    assert "lacks (9, 200, 9). " in hints["stranger"]
    assert "stranger.png" in hints["right"] and "swapped.png" in hints["right"]
    assert not any("\nmaskconv " in hint for hint in hints.values())
