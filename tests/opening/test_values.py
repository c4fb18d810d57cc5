"""What the values of masks mean. A reading is tested before it is taken."""

import numpy as np
import pytest
from builders import (
    cli,
    encoded,
    findings_of,
    load,
    only,
    paletted,
    photo,
    rules,
    save,
    stripes,
    write,
)
from following import printed_commands
from PIL import Image

import maskconv

SIZE = (128, 96)
Y, X = np.mgrid[:96, :128]


def blocks(*values, dtype=np.uint8):
    mask = np.zeros((96, 128), dtype)
    for number, value in enumerate(values):
        mask[10:40, 4 + 24 * number : 24 + 24 * number] = value
    return mask


def pairs(mask_of, total=4, suffix=".png"):
    for number in range(total):
        photo(f"d/images/p{number}.jpg", SIZE)
        mask = mask_of(number)
        if suffix == ".npy":
            write(f"d/masks/p{number}.npy", b"")
            np.save(f"d/masks/p{number}.npy", mask)
        else:
            save(f"d/masks/p{number}{suffix}", mask)


def converted(**options):
    report = maskconv.convert("d", "out", **options)
    assert report.ok
    return report


def names(report):
    return [row.name for row in report.classes]


def answers(line="convert d -o out"):
    """The first mask, as each answer to the question converts it."""
    assert cli(line).exit_code == 2
    masks = []
    for number, words in enumerate(printed_commands(line)):
        words[words.index("out")] = f"out{number}"
        result = cli(words)
        assert result.exit_code == 0, result.output
        masks.append(load(f"out{number}/p0.png").tolist())
    return masks


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        ("background\ntumor\n", {}, ["background", "tumor"]),
        ("tumor\n", {}, ["background", "tumor"]),
        ("healthy\ntumor\n", {}, ["healthy", "tumor"]),
        ("", {"num_classes": 2}, ["background", "class_1"]),
        ("", {"palette": ["background", "polyp"], "source": "ids"}, ["background", "polyp"]),
    ],
)
@pytest.mark.parametrize("white", [np.uint8(255), np.uint16(255), np.uint16(65535)])
def test_white_is_the_second_of_two_classes(table, options, expected, white):
    pairs(lambda _: blocks(white, dtype=white.dtype))
    if table:
        write("d/classes.txt", table)
    report = converted(**options)
    assert names(report) == expected and np.array_equal(load("out/p0.png"), blocks(1))
    assert f"These stored values change: {white} becomes 1 ({expected[1]})." in report.notes


def test_white_among_more_classes_is_a_question():
    pairs(lambda _: blocks(255))
    write("d/classes.txt", "background\ncat\ndog\n")
    assert answers() == [blocks(1).tolist(), blocks(2).tolist(), blocks(255).tolist()]


def test_white_is_not_ignored_because_the_format_is_named():
    pairs(lambda _: blocks(255))
    assert answers("convert d --from index -o out") == [blocks(1).tolist(), blocks(255).tolist()]


def test_masks_with_1_beside_masks_with_255_are_a_question():
    pairs(lambda number: blocks(1 if number > 40 else 255), 44)
    assert answers() == [blocks(value).tolist() for value in (1, 2, 255)]


def test_a_declared_void_has_no_fix_and_is_a_question():
    pairs(lambda _: blocks(255))
    rows = "- {name: background}\n- {name: tumor}\n- {name: void, index: ignore}\n"
    write("d/palette.yml", f"classes:\n{rows}")
    assert only(maskconv.check("d"), "foreground-255").fix is None
    assert not maskconv.fix("d", out="fixed", unsafe=True).changes
    assert answers() == [blocks(1).tolist(), blocks(255).tolist()]


@pytest.mark.parametrize("layout", ["d/masks/{}", "d/{}/masks"])
def test_another_split_shows_that_255_is_void(layout):
    save(f"{layout.format('train')}/a.png", blocks(1, 255))
    val = layout.format("val")
    save(f"{val}/b.png", blocks(255))
    assert not maskconv.fix(val, out="fixed", unsafe=True).changes
    assert maskconv.convert(val, "out").ok and np.array_equal(load("out/b.png"), blocks(255))


def test_three_grays_get_a_command_for_each_reading():
    pairs(lambda _: blocks(128, 255))
    expected = [(1, 2), (1, 255), (255, 1), (128, 255)]
    assert answers() == [blocks(*values).tolist() for values in expected]
    (finding,) = findings_of(maskconv.convert, "d")
    assert [sentence.count("255") for sentence in finding.advice.split(". ")] == [1, 1, 1, 1]
    assert cli("convert d --from ids").exit_code == 2


@pytest.mark.parametrize("values", [(0, 1, 2, 4), (1, 2, 3), (0, 2)])
def test_values_with_a_gap_are_a_question(values):
    pairs(lambda _: np.kron(stripes(*values, *values), np.ones((4, 4), np.uint8)))
    by_rank, *_, kept = answers()
    assert np.unique(by_rank).tolist() == list(range(len(values)))
    assert np.unique(kept).tolist() == list(values)


def test_a_table_names_as_many_grays_as_it_has_classes():
    pairs(lambda _: blocks(100, 200))
    write("d/classes.txt", "background\ncat\ndog\n")
    assert answers() == [blocks(1, 2).tolist()]
    assert maskconv.Palette.load("out0/palette.yml").names == ["background", "cat", "dog"]


def test_a_table_without_the_background_is_a_question():
    pairs(lambda _: blocks(1, 2))
    write("d/classes.txt", "cat\ndog\n")
    lowered = np.array([255, 0, 1])[blocks(1, 2)]
    assert answers() == [blocks(1, 2).tolist(), lowered.tolist()]


def disc(number):
    return (np.clip((25 + number - np.hypot(Y - 45.3, X - 60.7)) / 2, 0, 1) * 255).astype(np.uint8)


@pytest.mark.parametrize("table", ["", "background\nmole\n"])
@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_soft_edges_are_a_question_whose_command_gives_two_classes(table, suffix):
    pairs(disc, suffix=suffix)
    if table:
        write("d/classes.txt", table)
    assert answers() == [(load(f"d/masks/p0{suffix}") > 127).tolist()]
    assert (
        maskconv.Palette.load("out0/palette.yml").names[1] == (table.split() or ["foreground"])[-1]
    )


@pytest.mark.parametrize("flags", ["", "--from ids", "--from index"])
def test_one_soft_mask_among_many_is_found(flags):
    pairs(lambda number: disc(0) if number == 21 else blocks(255), 40)
    assert answers(f"convert d -o out {flags}") == [blocks(1).tolist()]


def test_a_soft_mask_need_not_reach_white():
    pairs(lambda number: np.uint8(disc(number) * 0.93))
    assert answers() == [(load("d/masks/p0.png") > 127).tolist()]


def test_classes_that_a_resize_invented_are_a_question():
    small = Image.fromarray(np.uint8(np.hypot(Y - 40, X - 60) < 30) * np.uint8(4)).resize((40, 30))
    pairs(lambda _: np.array(small.resize(SIZE, Image.Resampling.BILINEAR)))
    assert np.unique(answers()[0]).tolist() == [0, 1, 255]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_numbers_that_count_up_are_offered_as_objects(dtype):
    pairs(lambda number: blocks(*range(1, 3 + number), dtype=dtype))
    assert answers() == [blocks(1, 1).tolist(), blocks(1, 2).tolist()]


def test_objects_keep_the_name_of_the_one_class():
    pairs(lambda number: blocks(*range(1, 3 + number)))
    write("d/classes.txt", "background\ncell\n")
    assert answers() == [blocks(1, 1).tolist()]
    assert maskconv.Palette.load("out0/palette.yml").names == ["background", "cell"]


@pytest.mark.parametrize(
    "mask_of", [lambda _: blocks(1, 2, 3), lambda n: blocks(*[(1, 2, 3), (2,), (1, 3), (3,)][n])]
)
def test_organs_are_classes_though_each_is_one_piece(mask_of):
    pairs(mask_of)
    assert converted().num_classes == 4


def test_objects_in_colors_of_their_own_are_offered_as_objects():
    pairs(lambda n: np.dstack([blocks(90 + n, 200), blocks(50, 70 + n), blocks(99, 99)]))
    assert answers()[-1] == blocks(1, 1).tolist()


@pytest.mark.parametrize("stored", [blocks(1) == 0, np.uint8(blocks(1) == 0) * np.uint8(255)])
def test_a_white_background_is_pointed_out_with_the_reverse_command(stored):
    pairs(lambda _: stored)
    (reverse,) = only(converted(), "white-background").commands
    assert np.array_equal(load("out/p0.png"), blocks(1) == 0)
    assert cli(reverse).exit_code == 0 and np.array_equal(load("out/p0.png"), blocks(1))


def test_a_palette_png_is_read_by_its_values_even_if_white_comes_first():
    pairs(lambda _: paletted(blocks(1), [[255] * 3, [0] * 3]))
    checked = maskconv.check("d")
    assert [row.pixels for row in converted().classes] == [row.pixels for row in checked.classes]
    assert np.array_equal(load("out/p0.png"), blocks(1))


def test_palette_pngs_that_number_black_and_white_anew_are_read_by_color():
    inverted = paletted(1 - blocks(1), [[255] * 3, [0] * 3])
    pairs(
        lambda number: inverted if number == 11 else paletted(blocks(1), [[0] * 3, [255] * 3]), 30
    )
    converted()
    assert np.array_equal(load("out/p11.png"), blocks(1))


def test_a_channel_can_hold_the_classes():
    pairs(lambda _: np.dstack([blocks(1, 1, 2), blocks(1, 2, 3), blocks()]))
    assert answers()[:2] == [blocks(1, 1, 2).tolist(), blocks(1, 2, 3).tolist()]
    write("d/classes.txt", "background\ncat\ndog\n")
    (words,) = printed_commands("convert d -o named")
    assert cli(words).exit_code == 0 and np.array_equal(load("named/p0.png"), blocks(1, 1, 2))
    assert maskconv.Palette.load("named/palette.yml").names == ["background", "cat", "dog"]


def test_a_gray_mask_has_no_channel():
    write("d/a.png", encoded(blocks(1)))
    assert rules(maskconv.convert("d", "out", source="index", channel="red")) == [
        "unsupported-image"
    ]


def test_one_color_on_black_needs_no_question():
    pairs(lambda _: np.dstack([blocks(255), blocks(40), blocks()]))
    assert names(converted()) == ["background", "foreground"]


def test_a_second_color_in_one_file_makes_a_question():
    pairs(lambda n: np.dstack([blocks(255), blocks(200 if n == 22 else 40), blocks()]), 40)
    assert answers() == [blocks(1).tolist()] and load("out0/p22.png").max() == 2


@pytest.mark.parametrize("table", ["", "_background_\ncat\n"])
def test_minus_one_is_ignore(table):
    pairs(lambda _: blocks(1, -1, dtype=np.int32), suffix=".npy")
    if table:
        write("d/class_names.txt", table)
    assert "These stored values change: -1 becomes 255 (ignore)." in converted().notes
    assert np.array_equal(load("out/p0.png"), blocks(1, 255))


def test_minus_one_has_a_safe_fix():
    pairs(lambda _: blocks(1, -1, dtype=np.int32), suffix=".tif")
    assert maskconv.fix("d", out="fixed").ok
    (path,) = {change.path for change in maskconv.fix("d", out="again", include="p0*").changes}
    assert np.array_equal(load(f"again/{path}"), blocks(1, 255))


def test_minus_one_beside_only_1_may_be_the_background():
    pairs(lambda _: blocks(2, dtype=np.int32) - 1, suffix=".npy")
    assert blocks(1).tolist() in answers()


def test_label_studios_brush_pngs_are_refused_by_name():
    for name in ("tree-0", "tree-1", "road-0"):
        save(f"d/task-1-annotation-1-by-1-tag-{name}.png", blocks(255))
    (finding,) = findings_of(maskconv.convert, "d")
    assert "Label Studio" in finding.message and '"JSON"' in finding.hint


def test_cellposes_photos_are_not_taken_for_masks():
    for number in range(3):
        photo(f"d/w{number}.tif")
        np.save(f"d/w{number}_seg.npy", np.array({"masks": None}))
    report = maskconv.convert("d", "out", target="coco")
    assert not report.ok and not report.files.written
    assert all(f.path.endswith("_seg.npy") and "in Cellpose" in f.hint for f in report.findings)


@pytest.mark.parametrize("table", ["", "background\ncrack\n"])
def test_dark_specks_do_not_make_white_the_ignore_value(table):
    noisy = blocks(255)
    noisy[90, 5:7] = 1
    pairs(lambda _: noisy)
    if table:
        write("d/classes.txt", table)
    assert answers() == [blocks(1).tolist(), noisy.tolist()]


def test_grays_that_differ_by_one_are_offered_as_one_class():
    pairs(lambda number: blocks(127 + number % 2, 255))
    answers()
    assert load("out0/p0.png").tolist() == load("out0/p1.png").tolist() == blocks(1, 2).tolist()


def test_255_in_the_place_of_the_last_class_is_a_question():
    pairs(lambda _: blocks(1, 255))
    write("d/classes.txt", "background\nroad\ncar\n")
    assert answers() == [blocks(1, 2).tolist(), blocks(1, 255).tolist()]


def test_white_paper_is_the_background_of_a_derived_palette():
    pairs(lambda _: 255 - np.dstack([blocks(), blocks(255), blocks(255)]))
    assert answers() == [blocks(1).tolist()]


def test_the_advice_for_a_label_in_alpha_works_as_it_stands():
    pairs(lambda _: np.dstack([blocks(), blocks(), blocks(), blocks(255)]))
    assert "with --alpha." in cli("convert d -o failed").output
    assert converted(alpha=True) and np.array_equal(load("out/p0.png"), blocks(1))


def white_background():
    pairs(lambda _: blocks(1) == 0)
    return maskconv.convert("d", "out")


def object_numbers():
    pairs(lambda number: blocks(*range(1, 3 + number)))
    return maskconv.check("d")


RULE_CASES = {
    "white-background": ("was taken as the object", white_background),
    "object-numbers": ("may be objects", object_numbers),
}


def test_a_table_may_call_its_grays_indices():
    pairs(lambda _: blocks(127, 255))
    write("d/classes.csv", "class_idx,class_name\n0,background\n127,Ignore\n255,Lung\n")
    assert names(converted()) == ["background", "Lung"]
    assert np.array_equal(load("out/p0.png"), blocks(255, 1))


@pytest.mark.parametrize(
    ("pairs", "names", "written"),
    [
        ("1=core,2=edema,4=rim", ["background", "core", "edema", "rim"], (0, 1, 2, 3)),
        ("4=rim", ["background", "class_1", "class_2", "class_3", "rim"], (0, 1, 2, 4)),
    ],
)
def test_a_name_for_every_value_closes_the_gaps(pairs, names, written):
    save("in/a.png", stripes(0, 1, 2, 4))
    report = maskconv.convert("in", "out", map=pairs)
    assert [row.name for row in report.classes] == names
    assert np.array_equal(load("out/a.png"), stripes(*written))


def test_the_answer_for_halved_black_and_white_masks_is_the_last_question():
    y, x = np.mgrid[:128, :128]
    for radius in (31, 40, 47):
        disk = np.hypot(x - 63, y - 64) < radius
        halved = np.rint(disk.reshape(64, 2, 64, 2).mean(axis=(1, 3)) * 255).astype(np.uint8)
        save(f"in/{radius}.png", halved)
    (command,) = printed_commands("convert in -o out")
    assert cli(command).exit_code == 0
    assert np.array_equal(load("out/47.png"), halved > 127)
