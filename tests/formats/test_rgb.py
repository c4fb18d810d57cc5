import os

import numpy as np
import pytest
from builders import COLORS, cli, colored, contents, convert, load, only, save, stripes, write
from PIL import Image, ImageFilter

from maskconv import LabelError, Palette


@pytest.mark.parametrize("seed", range(60))
def test_the_lookup_equals_a_plain_dictionary(seed):
    rng = np.random.default_rng(seed)
    # From few levels too, so that colors differ in one channel or one bit.
    levels = rng.choice(256, rng.choice([2, 3, 256]), replace=False)
    colors = np.unique(rng.choice(levels, (rng.integers(2, 255), 3)), axis=0).astype(np.uint8)
    known = rng.permutation(colors)[: max(1, len(colors) - seed % 3)]
    table = {tuple(color): n for n, color in enumerate(known.tolist())}
    height, width = rng.integers(1, 90, 2)
    lengths = rng.geometric(rng.choice([1, 0.3, 0.02]), height * width)
    picks = rng.integers(0, len(colors), height * width).repeat(lengths)[: height * width]
    image = colors[picks].reshape(height, width, 3)
    expected = [[table.get(tuple(pixel), 255) for pixel in row] for row in image.tolist()]

    palette = Palette.load({f"c{n}": list(color) for color, n in table.items()})
    rgba = np.dstack([image, np.full((height, width), 255, np.uint8)])
    for form in (image, rgba, np.asfortranarray(image), Image.fromarray(image)):
        assert palette.to_index(form, unknown="ignore").tolist() == expected
    assert palette.to_index(image[..., ::-1], order="bgr", unknown="ignore").tolist() == expected


@pytest.mark.parametrize("width", range(72, 80))
def test_a_short_run_is_found_at_every_place_in_a_row(width):
    """Runs are found eight bytes at a time, which lie across pixels in three ways."""
    palette = Palette.load(COLORS)
    for start in range(width):
        for length in range(1, 6):
            mask = np.zeros((1, width), np.uint8)
            mask[0, start:], mask[0, start + length :] = 1, 2
            assert np.array_equal(palette.to_index(colored(mask)), mask)


def test_a_mask_of_several_bands():
    mask = np.random.default_rng(0).integers(0, 3, (75, 60), np.uint8).repeat(31, 0).repeat(37, 1)
    image = colored(mask)
    assert np.array_equal(Palette.load(COLORS).to_index(image), mask)
    image[2300, 7] = 9
    with pytest.raises(LabelError, match="x=7, y=2300"):
        Palette.load(COLORS).to_index(image)


@pytest.fixture
def masks():
    image = colored(stripes(0, 1, 2))
    save("in/good.png", image)
    image[5, 3:6] = 250, 4, 0
    save("in/sub/bad.v2.png", image)
    write("palette.yml", COLORS)


def test_an_unknown_color_fails_its_own_file_only(masks):
    before = contents("in")
    report = convert("in", "rgb", palette="palette.yml")
    finding = only(report, "unknown-color")
    assert (finding.path, finding.location) == (os.path.join("in", "sub", "bad.v2.png"), "x=3, y=5")
    assert "(250, 4, 0) in 3 pixels (nearest: 'cat' (255, 0, 0))" in finding.message
    assert (report.files.written, report.files.failed, report.ok) == (1, 1, False)
    assert set(contents("out")) == {"good.png", "palette.yml", ".maskconv.jsonl"}
    assert contents("in") == before


def test_output_is_8_bit_gray_with_its_palette(masks):
    report = convert("in", "rgb", palette=COLORS, unknown="ignore")
    assert report.ok and report.totals == {"pixels_ignored": 3}
    assert Image.open("out/good.png").mode == "L"
    assert load("out/sub/bad.v2.png")[5, 2:7].tolist() == [0, 255, 255, 255, 0]
    assert Palette.load("out/palette.yml") == Palette.load(COLORS)
    assert [row.pixels for row in report.classes] == [2 * 11 * 24 - 3, 2 * 11 * 24, 2 * 10 * 24]


def test_a_colormap_keeps_the_ignore_value(masks):
    convert("in", "rgb", palette=COLORS, unknown="ignore", colormap=True)
    image = Image.open("out/sub/bad.v2.png")
    assert (image.mode, len(image.getpalette()), image.getpixel((3, 5))) == ("P", 768, 255)


def test_nearest_stays_within_the_tolerance(masks):
    report = convert("in", "rgb", palette=COLORS, unknown="nearest", tolerance=7)
    assert report.totals == {"pixels_changed": 3} and load("out/sub/bad.v2.png")[5, 3] == 1
    report = convert("in", "rgb", out="tight", palette=COLORS, unknown="nearest", tolerance=6)
    assert "--tolerance 7" in only(report, "unknown-color").hint


def test_repair_never_makes_a_third_class_of_a_blend():
    colors = {"background": [0, 0, 0], "red": [128, 0, 0], "half": [64, 0, 0]}
    mask = stripes(0, 1)
    blurred = Image.fromarray(colored(mask, colors)).filter(ImageFilter.GaussianBlur(1))
    palette = Palette.load(colors)
    assert 2 in palette.to_index(blurred, unknown="nearest")
    assert np.array_equal(palette.to_index(blurred, unknown="repair"), mask)


@pytest.mark.parametrize("mode", ["nearest", "repair"])
def test_a_large_unknown_area_is_a_missing_class(mode):
    image = colored(stripes(0, 1))
    image[4:20, 4:20] = 200, 60, 0
    with pytest.raises(LabelError, match="missing class"):
        Palette.load(COLORS).to_index(image, unknown=mode)


PURE = {"background": [0, 0, 0], "artery": [255, 0, 0], "crossing": [0, 255, 0]}


def with_small_class(side, quality=75):
    """A JPEG whose class 2 has only squares of this side, or lines if it is 1."""
    mask = np.zeros((96, 128), np.uint8)
    mask[8:40, 8:120] = 1
    for left in range(13, 110, 19):
        mask[53 : 53 + (side if side > 1 else 40), left : left + side] = 2
    save("in/a.jpg", colored(mask, PURE), quality=quality)
    return mask


@pytest.mark.parametrize("quality", [50, 75, 95])
@pytest.mark.parametrize("side", [1, 7])
def test_a_class_of_small_objects_is_no_jpeg_noise(side, quality):
    mask = with_small_class(side, quality)
    lacking = dict(list(PURE.items())[:2])
    report = convert("in", "rgb", palette=lacking, unknown="repair")
    assert "missing class" in only(report, "unknown-color").message
    assert not os.path.exists("out/a.png")

    assert convert("in", "rgb", out="auto", palette="auto", unknown="repair").num_classes == 3
    found = np.array([0, 2, 1])[load("auto/a.png")]  # Green comes before red.
    assert np.mean(found[mask == 2] == 2) > 0.9 and np.mean(found != mask) < 0.01


def test_repair_keeps_the_small_objects_of_a_known_class():
    mask = with_small_class(3)
    assert convert("in", "rgb", palette=PURE, unknown="repair").ok
    assert np.mean(load("out/a.png")[mask == 2] == 2) > 0.9


def test_a_tolerance_says_that_small_areas_are_no_class():
    with_small_class(7)
    lacking = dict(list(PURE.items())[:2])
    assert convert("in", "rgb", palette=lacking, unknown="repair", tolerance=442).ok


@pytest.mark.parametrize("seed", range(6))
def test_the_false_colors_of_jpeg_are_no_class(seed):
    rng = np.random.default_rng(seed)
    corners = [[r, g, b] for r in (0, 255) for g in (0, 255) for b in (0, 255)]
    colors = dict(zip("abc", rng.permutation(corners).tolist(), strict=False))
    mask = np.kron(rng.integers(0, 3, (4, 4)), np.ones((43, 43))).astype(np.uint8)
    for place in rng.integers(0, len(mask), 6):
        mask[place : place + 1 + place % 2] = rng.integers(3)
    save("in/a.jpg", colored(mask, colors), quality=50)
    assert convert("in", "rgb", palette=colors, unknown="repair").ok
    assert convert("in", "rgb", out="auto", palette="auto", unknown="repair").num_classes == 3


def test_exchanged_red_and_blue_are_named():
    save("in/a.png", colored(stripes(0, 1, 2))[..., ::-1].copy())
    assert "--order bgr" in only(convert("in", "rgb", palette=COLORS), "swapped-channels").hint
    assert convert("in", "rgb", palette=COLORS, order="bgr").ok
    assert np.array_equal(load("out/a.png"), stripes(0, 1, 2))


def test_without_a_palette_the_command_to_draft_one_is_given():
    save("in/a.png", colored(stripes(0, 1, 2)))
    result = cli("rgb2index in")
    assert result.exit_code == 2 and "maskconv palette" in result.output
    assert "--palette auto" in result.output and cli("palette in").exit_code == 0
    assert "--palette palette.yml" in cli("rgb2index in").output


@pytest.mark.parametrize("unknown", ["error", "nearest", "repair"])
@pytest.mark.parametrize("values", [(0, 1), (1, 2), (0, 1, 2, 255)])
def test_an_index_mask_is_never_repaired_into_background(values, unknown):
    save("masks/a.png", stripes(*values))
    hint = only(convert("masks", "rgb", palette=COLORS, unknown=unknown), "unknown-color").hint
    assert "index mask already" in hint and "--unknown" not in hint
    assert not os.path.exists("out/a.png")


def test_a_faint_gray_beside_a_color_is_still_repaired():
    image = colored(stripes(0, 1))
    image[0, 0] = 1
    save("masks/a.png", image)
    assert convert("masks", "rgb", palette=COLORS, unknown="repair").ok
    assert np.array_equal(load("out/a.png"), stripes(0, 1))
