"""kornia-rs has no wheel for some systems. Pillow then gives the same values."""

import sys

import cv2
import numpy as np
import pytest
from builders import SAMPLES, contents, run

import maskconv
from maskconv.files import png
from maskconv.files.images import read_colors, read_raster


@pytest.mark.parametrize("bands", [1, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_every_png_has_its_values(dtype, bands, monkeypatch):
    monkeypatch.setattr(png, "fast_codecs", lambda: None)
    values = np.random.default_rng(0).integers(0, 65536, (9, 7, bands)).astype(dtype)
    cv2.imwrite("a.png", values[..., [2, 1, 0, 3][:bands] if bands > 1 else 0])
    found = read_raster("a.png", 100).pixels
    assert found.dtype == dtype and np.array_equal(found, values.squeeze())


def test_a_large_mask_is_read_whole(monkeypatch):
    monkeypatch.setattr(png, "fast_codecs", lambda: None)
    cv2.imwrite("a.png", np.full((600, 1200, 3), 7, np.uint8), [cv2.IMWRITE_PNG_COMPRESSION, 9])
    assert (read_colors("a.png", 1 << 20).pixels == 7).all()


def test_a_conversion_does_not_import_it():
    masks = str(SAMPLES / "scenes/masks")
    script = "import sys; sys.modules['kornia_rs'] = None; import maskconv; "
    script += "assert maskconv.convert(sys.argv[1], 'without', workers=1).ok"
    assert run(sys.executable, "-c", script, masks).returncode == 0
    maskconv.convert(masks, "with")
    assert contents("without") == contents("with")
