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
