"""Masks whose label is in the alpha channel."""

import numpy as np
import pytest
from builders import COLORS, cli, colored, convert, load, only, paletted, save, stripes
from PIL import Image

from maskconv import LabelError, Palette, check, read_mask

MASK = stripes(0, 1, 0)


def strokes(alphas, color=(0, 0, 0)):
    return np.dstack([np.full((*alphas.shape, 3), color, np.uint8), alphas])


LARGE = MASK.repeat(40, axis=0).repeat(40, axis=1)
ONE_PIXEL = np.pad([[1]], [(5, 18), (3, 28)]).astype(np.uint8)


@pytest.mark.parametrize(
    ("name", "mode", "mask"),
    [
        ("a.png", "RGBA", MASK),
        ("a.png", "LA", MASK),
        ("a.tif", "RGBA", MASK),
        ("a.tif", "LA", MASK),
        ("a.png", "RGBA", LARGE),
        ("a.png", "RGBA", ONE_PIXEL),
    ],
)
def test_each_command_says_where_the_label_is(name, mode, mask):
    save(f"masks/{name}", Image.fromarray(strokes(mask * 255)).convert(mode))
    for words in ("rgb2index masks --palette binary -o no", "check masks", "palette masks"):
        result = cli(words)
        assert result.exit_code and "label-in-alpha" in result.output and "--alpha" in result.output
    assert "with --alpha" in only(check("masks"), "label-in-alpha").hint
    assert cli("convert masks --alpha -o out").exit_code == 0
    assert np.array_equal(load("out/a.png"), mask)


def test_soft_strokes_are_not_repaired_into_background():
    alphas = MASK * 255
    alphas[:, 10] = 30
    path = save("a.png", strokes(alphas))
    assert only(convert(path, "rgb", palette="binary", unknown="repair"), "label-in-alpha")
    assert convert(path, "rgb", out="o", palette="binary", unknown="repair", alpha=True).ok
    assert np.array_equal(load("o/a.png"), MASK)


def test_alpha_is_read_as_gray_whatever_the_colors():
    grays = {"background": [0, 0, 0], "a": [1, 1, 1], "b": [2, 2, 2]}
    save("in/a.png", np.dstack([colored(MASK), stripes(2, 0, 1)]))
    save("in/b.png", paletted(stripes(0, 1, 2), [(9, 9, 9)] * 3), transparency=b"\2\0\1")
    assert convert("in", "rgb", palette=grays, alpha=True).ok
    assert np.array_equal(load("out/a.png"), stripes(2, 0, 1))
    assert np.array_equal(load("out/b.png"), stripes(2, 0, 1))


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "P"])
def test_an_opaque_color_mask_does_not_become_all_foreground(mode):
    path = save("a.png", Image.fromarray(colored(MASK)).convert(mode))
    report = convert(path, "rgb", palette="binary", alpha=True)
    assert "without --alpha" in only(report, "unsupported-image").hint


def test_transparency_around_colors_is_no_fault():
    assert np.array_equal(read_mask(save("a.png", strokes(MASK * 255, (255, 0, 0))), COLORS), MASK)
    for alpha in (0, 255):
        assert not read_mask(save("a.png", strokes(np.full_like(MASK, alpha))), COLORS).any()
    with pytest.raises(LabelError, match="label-in-alpha"):
        Palette.load(COLORS).to_index(strokes(MASK * 255))
    assert not Palette.load(COLORS).to_index(strokes(MASK * 255), unlabeled="background").any()
