"""--copy-images, and what a trainer's writer can ask of the copies."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from builders import (
    annotation,
    coco,
    contents,
    convert,
    labelme,
    load,
    load_json,
    only,
    photo,
    save,
    shape,
    stripes,
    write,
)
from PIL import Image, ImageOps

from maskconv.formats.masks import index
from maskconv.formats.writer import PhotoNeeds


@pytest.fixture
def asking(monkeypatch):
    """Converts to index masks, with a writer that is changed as a trainer's is."""

    def run(source="index", **changes):
        writer = replace(index.FORMAT.writer, **changes)
        monkeypatch.setattr(index, "FORMAT", replace(index.FORMAT, writer=writer))
        return convert("in", source, images="photos", copy_images=True, workers=1)

    return run


def shown(path):
    with Image.open(path) as image:
        return np.array(ImageOps.exif_transpose(image))


@pytest.mark.parametrize("target", ["index", "rgb", "labelme", "coco"])
@pytest.mark.parametrize("source", ["index", "labelme", "coco"])
def test_every_target_names_the_copy(source, target):
    photo("photos/a.jpg")
    save("index/a.png", stripes(0, 1)), labelme("labelme/a.json", shape())
    coco("coco/x.json", annotation(), images=["gone/a.jpg"])
    report = convert(source, source, target, images="photos", copy_images=True, flat=True)
    assert report.findings == ()
    assert contents("out/images") == contents("photos")
    if target == "coco":
        assert load_json("out/annotations.json")["images"][0]["file_name"] == "a.jpg"
    elif target == "labelme":
        assert load_json("out/a.json")["imagePath"] == "images/a.jpg"
    else:
        assert Path("out/all.txt").read_text() == "images/a.jpg a.png\n"


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_rotation_is_baked_in(asking, orientation):
    expected = shown(photo("photos/a.jpg", orientation=orientation))
    labelme("in/a.json", shape(), size=expected.shape[1::-1])
    assert asking("labelme", photos=PhotoNeeds(suffixes=(".png",))).findings == ()
    assert np.array_equal(shown("out/images/a.png"), expected)


def test_a_mask_that_fits_only_the_stored_photo_keeps_it_so(asking):
    photo("photos/a.png", orientation=6), save("in/a.png", stripes(0, 1))
    assert asking(photos=PhotoNeeds(upright=True)).findings == ()
    assert np.array_equal(shown("out/images/a.png"), load("photos/a.png"))


def test_a_half_turn_under_a_mask_has_two_readings(asking):
    photo("photos/a.png", orientation=3), save("in/a.png", stripes(0, 1))
    report = asking(photos=PhotoNeeds(upright=True))
    assert "both turned and" in only(report, "exif-rotation").message
    assert not report.ok and not os.path.exists("out/a.png")


@pytest.mark.parametrize(("other", "suffix"), [("b.JPEG", ".jpg"), ("b.bmp", ".png")])
def test_one_suffix_for_all(asking, other, suffix):
    for name in ("a.jpg", other):
        photo(f"photos/{name}"), save(f"in/{name[0]}.png", stripes(0, 1))
    assert asking(photos=PhotoNeeds(one_suffix=True)).ok
    assert list(contents("out/images")) == [f"a{suffix}", f"b{suffix}"]
    assert np.array_equal(load(f"out/images/b{suffix}"), load(f"photos/{other}"))
    assert (contents("out/images").get("b.jpg") == contents("photos")[other]) == (suffix == ".jpg")


@pytest.mark.parametrize("name", ["1.png", "L.png", "P.png", "RGBA.png", "CMYK.jpg", "RGB.tif"])
def test_any_mode_becomes_rgb(asking, name):
    image = Image.fromarray(load(photo("noise.png"))).convert(name[:-4])
    save(f"photos/a{name[-4:]}", image), save("in/a.png", stripes(0, 1))
    assert asking(photos=PhotoNeeds(suffixes=(".png",), rgb=True)).ok
    with Image.open(f"photos/a{name[-4:]}") as original:
        assert np.array_equal(load("out/images/a.png"), original.convert("RGB"))


def test_a_photo_that_cannot_be_copied_leaves_no_label(asking):
    write("photos/a.jpg", Path(photo("a.jpg")).read_bytes()[:-300])
    tifffile.imwrite("photos/b.tif", np.zeros((24, 32), np.float32))
    save("in/a.png", stripes(0, 1)), save("in/b.png", stripes(0, 1))
    report = asking(photos=PhotoNeeds(suffixes=(".png",)))
    assert [f.rule for f in report.findings] == ["damaged-image", "unsupported-image"]
    assert not list(Path("out").rglob("*.png"))


def test_names_that_a_trainer_makes_equal_stay_apart(asking):
    for key in ("a b", "a_b", "c d"):
        photo(f"photos/{key}.jpg"), save(f"in/{key}.png", stripes(0, 1))
    assert asking(rename=lambda key: key.replace(" ", "_")).ok
    assert re.fullmatch(r"a_b.jpg a_b_\w{8}.jpg c_d.jpg", " ".join(contents("out/images")))
