"""The trainer sees the photo that the user has: every band, and the whole range."""

import base64
import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from builders import (
    cli,
    contents,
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
from PIL import Image

import maskconv
from maskconv import LabelError
from maskconv.files import photo_pixels
from maskconv.files.images import read_header
from maskconv.files.raster import Storage


def noise(number, bands=1, size=(24, 32)):
    """Each band holds both 0 and 255."""
    values = np.random.default_rng(number).integers(0, 256, (*size, bands), np.uint8)
    values[0, 0] = 0
    values[0, 1] = 255
    return values.squeeze()


def twelve_bits(values):
    return values.astype(np.uint16) * 12 + 300


def store(path, pixels, no_data=None):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if path.endswith(".png"):
        order = [2, 1, 0, 3][: pixels.shape[2]] if pixels.ndim == 3 else slice(None)
        cv2.imwrite(path, pixels[..., order])
        return
    tags = [] if no_data is None else [(42113, "s", 0, str(no_data), True)]
    kind = "rgb" if pixels.shape[2:] in ((3,), (4,)) else "minisblack"
    layout = "contig" if pixels.ndim == 3 else None
    tifffile.imwrite(path, pixels, photometric=kind, planarconfig=layout, extratags=tags)


def dataset(photos, suffix=".tif", first=0, folder="d", **options):
    for number, pixels in enumerate(photos, first):
        store(f"{folder}/images/p{number}{suffix}", pixels, **options)
        save(f"{folder}/masks/p{number}.png", stripes(0, 1))


def convert(trainer=None, folder="d", out="out", **options):
    photos = f"{folder}/images"
    return maskconv.convert(f"{folder}/masks", out, images=photos, trainer=trainer, **options)


def stored(path):
    return photo_pixels.decode(Path(path).read_bytes(), str(path), 1 << 20)


def copy_of(number):
    (path,) = Path("out/img_dir").rglob(f"p{number}.*")
    return load(path)


def scale():
    record = load_json("out/photo_scale.json")
    return record["low"], record["high"]


def refusal(*words, **options):
    with pytest.raises(LabelError) as caught:
        convert(*words, **options)
    return caught.value.findings[0]


def channels(names=("T1", "T2")):
    for case in range(3):
        save(f"d/labelsTr/c{case}.png", stripes(0, 1))
        for channel in range(len(names)):
            save(f"d/imagesTr/c{case}_000{channel}.png", noise(10 * channel + case))
    declared = {"channel_names": dict(enumerate(names)), "labels": {"background": 0, "lesion": 1}}
    write("d/dataset.json", declared | {"numTraining": 3, "file_ending": ".png"})


def lacks_a_channel():
    channels()
    os.remove("d/imagesTr/c1_0001.png")
    return maskconv.check("d")


def deep_photo_in_a_folder(pixels=None, trainer="mmseg"):
    dataset(map(noise, range(3)), ".png")
    assert convert(trainer).ok
    path = next(p for p in Path("out").rglob("p0.png") if "img" in p.as_posix())
    store(str(path), twelve_bits(noise(0)) if pixels is None else pixels)
    return maskconv.check(config="out")


def unlike_types():
    dataset([twelve_bits(noise(0)), noise(1) / np.float32(255)])
    return maskconv.Report((refusal("mmseg"),))


RULE_CASES = {
    "missing-band": ("c1_0001.png", lacks_a_channel),
    "deep-photo": ("nearly black", deep_photo_in_a_folder),
    "unlike-photos": ("would flatten", unlike_types),
}
DEPTHS = {
    "16 bits": (lambda values: values.astype(np.uint16) * 257, (0, 65535)),
    "12 bits": (twelve_bits, (300, 3360)),
    "signed": (lambda values: values.astype(np.int16) * 8 - 1000, (-1000, 1040)),
    "float": (lambda values: values / np.float32(255), (0, 1)),
}


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize(
    ("depth", "suffix"), [*((d, ".tif") for d in DEPTHS), ("16 bits", ".png"), ("12 bits", ".png")]
)
def test_one_scale_for_all_photos(depth, suffix, bands):
    deepen, ends = DEPTHS[depth]
    pictures = [noise(0, bands), noise(1, bands) // 2, noise(2, bands) // 4 + 100]
    dataset(map(deepen, pictures), suffix)
    dataset([noise(3, bands) // 3], suffix, first=3)
    report = convert("mmseg")
    assert report.ok and scale() == ends
    assert any(f"from {ends[0]} to {ends[1]}" in note for note in report.notes)
    for number, picture in enumerate([*pictures, noise(3, bands) // 3]):
        assert np.array_equal(copy_of(number), picture)


@pytest.mark.parametrize(
    ("dtype", "mark", "declared"),
    [
        ("f4", np.nan, None),
        ("f4", -3.4e38, None),
        ("f2", np.inf, None),
        ("f4", -9999, -9999),
        ("i2", -9999, None),
        ("u2", 0, 0),
        ("u2", 65535, 65535),
    ],
)
def test_missing_data_does_not_set_the_scale(dtype, mark, declared):
    photos = [(noise(number).astype("u2") * 2 + 300).astype(dtype) for number in range(3)]
    photos[0][5:] = mark
    dataset(photos, no_data=declared)
    assert convert("mmseg").ok and scale() == (300, 810)
    assert np.array_equal(copy_of(0)[:5], noise(0)[:5]) and not copy_of(0)[5:].any()


def test_faulty_pixels_do_not_darken_the_picture():
    photos = [twelve_bits(noise(number)) for number in range(3)]
    for number, pixels in enumerate(photos):
        pixels[1, :4] = 300, 300, 3360, 3360
        pixels[9, 9] = 40000 + 9000 * number
        pixels[20, 3] = 30000
    dataset(photos)
    report = convert("mmseg")
    assert report.ok and scale() == (300, 3360) and "single pixels" in " ".join(report.notes)
    assert np.array_equal(copy_of(1)[2:9], noise(1)[2:9]) and copy_of(1)[9, 9] == 255


def test_small_bright_objects_keep_their_brightness():
    photos = [noise(number).astype(np.uint16) + 100 for number in range(3)]
    for number, pixels in enumerate(photos):
        pixels[9:11, 9:11] = 3000 + 500 * number
    dataset(photos)
    assert convert("mmseg").ok and scale() == (100, 4000)


def test_one_flat_photo_may_be_empty_but_many_have_another_range():
    dataset([noise(0).astype(np.uint16), *(noise(n) * np.uint16(257) for n in range(1, 5))])
    report = convert("mmseg")
    assert report.ok and any("one color" in note and "p0.tif" in note for note in report.notes)
    dataset([noise(n).astype(np.uint16) for n in (0, 1)])
    assert "for 2 photos" in refusal("mmseg", out="other").message


def test_a_band_that_the_scale_would_flatten_is_a_question():
    dataset([noise(number, 4) * np.float32([1, 12, 0.01, 12]) for number in range(3)])
    finding = refusal("mmseg", bands="4,3,2")
    assert "its band 3 has values from 0 to 2.55" in finding.message
    bright, faint = finding.commands
    assert "4,2" in bright and cli(faint).exit_code == 0
    assert np.array_equal(copy_of(1), noise(1, 4)[..., 2])


def test_a_few_far_levels_all_stay_apart():
    levels = np.array([0, 1000, 2000, 60000], np.uint16)
    dataset([levels[noise(number) // 64] for number in range(3)])
    assert convert("mmseg").ok and scale() == (0, 60000)


@pytest.mark.parametrize("again", ["resume", "overwrite"])
def test_a_second_run_keeps_the_scale_while_it_fits(again):
    dataset([twelve_bits(noise(0)), *(twelve_bits(noise(n) // 2) for n in (1, 2, 3))])
    convert("mmseg")
    dataset([twelve_bits(noise(0) // 2)])
    report = convert("mmseg", **{again: True})
    assert report.ok and scale() == (300, 3360) and "outside" not in " ".join(report.notes)
    assert np.array_equal(copy_of(1), noise(1) // 2)

    dataset([noise(4).astype(np.uint16) * 24 + 300], first=4)
    report = convert("mmseg", **{again: True})
    assert report.ok and scale() == (300, 6420)
    assert "outside the earlier scale of 300 to 3360" in " ".join(report.notes)
    assert np.abs(copy_of(1) - noise(1) // 2 / 2).max() <= 0.5


def test_one_folder_never_holds_two_scales():
    dataset([twelve_bits(noise(number)) for number in range(3)])
    dataset([noise(number) for number in range(3, 6)], first=3, folder="plain")
    dataset([twelve_bits(noise(number)) * 2 for number in range(6, 9)], first=6, folder="bright")
    convert("mmseg")
    assert convert("mmseg", "plain", overwrite=True).ok and scale() == (300, 3360)
    before = contents("out")
    assert "scaled from 300 to 3360" in refusal("mmseg", "bright", overwrite=True).message
    assert contents("out") == before

    record = Path("out/photo_scale.json")
    record.write_text(record.read_text(), "utf-8-sig")  # as Notepad saves it
    assert "scaled from 300 to 3360" in refusal("mmseg", "bright", overwrite=True).message
    record.unlink()
    assert "how they were scaled" in refusal("mmseg", "bright", overwrite=True).message


@pytest.mark.parametrize("suffix", [".tif", ".png"])
def test_a_fourth_band_is_a_question_that_bands_answers(suffix):
    dataset([noise(number, 4) for number in range(3)], suffix)
    commands = refusal("mmseg").commands
    assert not os.path.exists("out")
    assert cli(next(words for words in commands if "3,2,1" in words)).exit_code == 0
    assert np.array_equal(copy_of(1), noise(1, 4)[..., 2::-1])
    assert convert("mmseg", bands=[4], overwrite=True).ok
    assert np.array_equal(copy_of(1), noise(1, 4)[..., 3])


def test_the_inks_of_a_tiff_are_no_bands():
    dataset(map(noise, range(3)))
    Image.fromarray(noise(0, 3)).convert("CMYK").save("d/images/p0.tif")
    assert "CMYK" in convert("mmseg").findings[0].message


def test_only_the_chosen_bands_set_the_scale():
    dataset([twelve_bits(noise(n, 6)) * np.uint16([1, 1, 1, 9, 9, 9]) for n in range(3)])
    assert convert("mmseg", bands="3,2,1").ok and scale() == (300, 3360)


@pytest.mark.parametrize("bands", ["0,1,2", "red", "", "1,2,3,4"])
def test_bands_that_cannot_be(bands):
    dataset([noise(0, 4)])
    assert refusal("mmseg", bands=bands).rule == "bad-option"


def test_a_band_that_a_photo_lacks():
    dataset([noise(0, 3)])
    assert "names 4" in only(convert(bands="4,1,2"), "missing-band").message


@pytest.mark.parametrize("suffix", [".tif", ".png"])
def test_plain_transparency_is_no_band(suffix):
    alpha = np.where(stripes(0, 1, 2) == 1, 0, 255).astype(np.uint8)
    alpha[3] = 90
    dataset([np.dstack([noise(number, 3), alpha]) for number in range(3)], suffix)
    assert convert("mmseg").ok and np.array_equal(copy_of(0)[..., :3], noise(0, 3))
    assert convert("nnunet", out="raw").ok
    assert np.array_equal(load("raw/imagesTr/p0_0000.png"), noise(0, 3))
    assert np.array_equal(maskconv.open_masks("d/masks", images="d/images")[0].image, noise(0, 3))


KINDS = {
    "four bands": lambda number: noise(number, 4),
    "16-bit gray": lambda number: twelve_bits(noise(number)),
    "16-bit color": lambda number: twelve_bits(noise(number, 3)),
    "signed": lambda number: noise(number, 2).astype(np.int16) - 99,
    "six floats": lambda number: noise(number, 6) / np.float32(7),
}


@pytest.mark.parametrize("kind", KINDS)
def test_nnunet_gets_every_band_as_it_is(kind):
    dataset(map(KINDS[kind], range(3)))
    assert convert("nnunet").ok and not os.path.exists("out/photo_scale.json")
    files = sorted(Path("out/imagesTr").glob("p1_*"))
    settings = load_json("out/dataset.json")
    assert np.array_equal(np.dstack(list(map(stored, files))).squeeze(), KINDS[kind](1))
    assert len(settings["channel_names"]) == len(files)
    assert np.array_equal(load(f"out/labelsTr/p1{settings['file_ending']}"), stripes(0, 1))
    assert convert("nnunet", resume=True).ok and not os.path.exists("out/.replaced")


def test_nnunet_needs_the_same_bands_everywhere():
    dataset([noise(0, 4), noise(1, 3), noise(2)])
    (words,) = refusal("nnunet").commands
    assert cli(words).exit_code == 0
    assert np.array_equal(load("out/imagesTr/p0_0000.png"), noise(0, 4)[..., :3])


@pytest.mark.parametrize("kind", KINDS)
def test_tiles_resized_copies_and_python_keep_bands_and_depth(kind):
    pixels = KINDS[kind](0)
    dataset([pixels])
    assert convert(tile=16).ok and convert(out="small", resize="16x12").ok
    tile = stored("out/images/p0_x16_y8.tif")
    assert tile.dtype == pixels.dtype and np.array_equal(tile, pixels[8:, 16:])
    small = stored("small/images/p0.tif")
    assert small.dtype == pixels.dtype and small.shape == (12, 16, *pixels.shape[2:])
    image = maskconv.open_masks("d/masks", images="d/images")[0].image
    assert image.dtype == pixels.dtype and np.array_equal(image, pixels)


@pytest.mark.parametrize("mark", [-9999, np.nan])
def test_a_resize_does_not_blend_missing_data(mark):
    pixels = np.full((24, 32), 5, np.float32)
    pixels[:, :16] = mark
    dataset([pixels], no_data=mark)
    assert convert(resize="16x12").ok
    assert np.allclose(stored("out/images/p0.tif"), pixels[::2, ::2], equal_nan=True)
    assert str(read_header("out/images/p0.tif").storage.no_data) == str(float(mark))


def test_channel_files_are_one_photo():
    channels(("T1", "<T2> é"))
    both = np.dstack([noise(1), noise(11)])
    assert "photo-without-label" not in {f.rule for f in maskconv.check("d").findings}
    assert np.array_equal(maskconv.open_masks("d")[1].image, both)

    assert maskconv.convert("d", "out", trainer="mmseg").ok
    assert np.array_equal(load(next(Path("out/img_dir").rglob("c1.png")))[..., :2], both)
    assert maskconv.convert("d", "coco", target="coco", copy_images=True).ok
    assert np.array_equal(stored("coco/images/c1.tif"), both)
    for source in ("d", "coco"):
        assert maskconv.convert(source, "raw", trainer="nnunet").ok
        assert load_json("raw/dataset.json")["channel_names"] == {"0": "T1", "1": "<T2> é"}
        assert np.array_equal(load("raw/imagesTr/c1_0001.png"), noise(11))
        shutil.rmtree("raw")


def test_shapes_drawn_on_the_first_channel():
    channels()
    for case in range(3):
        labelme(f"drawn/c{case}_0000.json", shape(), name=f"c{case}_0000.png")
    assert maskconv.convert("drawn", "out", images="d/imagesTr", trainer="nnunet").ok
    assert np.array_equal(load("out/imagesTr/c1_0000_0001.png"), noise(11))


def test_frames_of_a_video_are_no_channels():
    for frame in range(3):
        photo(f"d/images/clip_000{frame}.png")
    save("d/masks/clip_0000.png", stripes(0, 1))
    assert maskconv.open_masks("d/masks", images="d/images")[0].image.shape == (24, 32, 3)


def test_an_embedded_photo_is_scaled_too():
    for number in range(3):
        data = cv2.imencode(".png", twelve_bits(noise(number)))[1].tobytes()
        path = labelme(f"d/p{number}.json", shape())
        write(path, load_json(path) | {"imageData": base64.b64encode(data).decode()})
    assert maskconv.convert("d", "out", trainer="mmseg").ok
    assert np.array_equal(copy_of(1), noise(1))


def test_a_check_passes_16_bits_that_the_trainer_shows():
    assert deep_photo_in_a_folder(noise(0).astype(np.uint16) * 257).ok


def test_pillow_would_load_16_bit_gray_as_white():
    report = deep_photo_in_a_folder(noise(0).astype(np.uint16) * 257, "bonnetal")
    assert "as white" in only(report, "deep-photo").message


def test_a_preview_shows_a_deep_photo():
    shown = photo_pixels.for_display(twelve_bits(noise(0, 4)), Storage(4, "uint16"))
    assert np.abs(shown - noise(0, 4)[..., :3].astype(int)).max() <= 2


@pytest.mark.parametrize("labeled", ["stored", "turned"])
def test_photos_on_their_side_settle_a_half_turn(labeled):
    photo("d/images/p0.png", (32, 24) if labeled == "stored" else (24, 32), orientation=6)
    photo("d/images/p1.png", orientation=3)
    save("d/masks/p0.png", stripes(0, 1)), save("d/masks/p1.png", stripes(0, 1))
    assert convert("mmseg").findings == ()
    pixels = np.array(Image.open("d/images/p1.png"))
    assert np.array_equal(copy_of(1), pixels if labeled == "stored" else pixels[::-1, ::-1])


@pytest.mark.parametrize("side", ["turned", "stored"])
def test_a_half_turn_that_nothing_settles_is_a_question(side):
    for number, orientation in enumerate([3, 1, 1]):
        photo(f"d/images/p{number}.png", orientation=orientation)
        save(f"d/masks/p{number}.png", stripes(0, 1))
    pixels = np.array(Image.open("d/images/p0.png"))
    expected = pixels if side == "stored" else pixels[::-1, ::-1]
    commands = refusal("mmseg").commands
    assert not os.path.exists("out")
    assert cli(next(words for words in commands if side in words)).exit_code == 0
    assert np.array_equal(copy_of(0), expected)

    assert "--exif" in only(convert(out="failed", tile=16), "exif-rotation").hint
    assert convert(out="tiles", tile=16, exif=side).findings == ()
    assert np.array_equal(load("tiles/images/p0_x0_y0.png"), expected[:16, :16])


def test_a_label_that_fits_only_one_way_is_not_turned_by_exif():
    photo("d/images/p0.png", (24, 32), orientation=6), save("d/masks/p0.png", stripes(0, 1))
    assert convert(exif="stored").ok and load("out/images/p0.png").shape == (24, 32, 3)
