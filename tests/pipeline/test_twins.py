"""Twins, by their names and by their content."""

import io
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from builders import (
    annotation,
    coco,
    encoded,
    in_base64,
    labelme,
    rules,
    save,
    shape,
    stripes,
    write,
)
from PIL import Image, ImageEnhance, ImageOps
from twin_photos import in_split, scene

import maskconv
from maskconv.dataset.items import Dataset, Item, Photo
from maskconv.formats.reading import Request, with_classes
from maskconv.formats.table import format_named
from maskconv.opening.source import Source
from maskconv.options import Decoding
from maskconv.palette.classes import numbered_classes
from maskconv.pipeline.twins import find_twins
from maskconv.pixels import look_alikes
from maskconv.runner.mapping import Runner

RULE = "photo-in-two-splits"


def source_of(paths, split=None, **keywords):
    items = [Item(p + ".txt", p.rpartition(".")[0], Photo(path=p), split) for p in paths]
    index = format_named("index")
    reading = with_classes(Request(decoding=Decoding(**keywords)), numbered_classes(2, 255, None))
    return Source("index", index, Dataset(".", items), reading)


def groups_in(*sources):
    """The positions of the items that have a twin."""
    members = {}
    for position, group in enumerate(find_twins(sources, Runner(1)).groups):
        members.setdefault(group, []).append(position)
    return [positions for positions in members.values() if positions[1:]]


def groups_of(photos, **keywords):
    """`photos` has a picture, or a file's bytes, for each name."""
    paths = [(write if isinstance(p, bytes) else save)(name, p) for name, p in photos.items()]
    return groups_in(source_of(paths, **keywords))


def unrelated(names, seed=0):
    return {name: scene(seed + number) for number, name in enumerate(names)}


def leaks(*paths, **keywords):
    return [f for f in maskconv.check(*paths, **keywords).findings if f.rule == RULE]


def with_exif_turn(image):
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(image.rotate(90, expand=True), "JPEG", exif=exif)


def as_tiff(pixels):
    file = io.BytesIO()
    layout = "contig" if pixels.ndim == 3 else None
    tifffile.imwrite(file, pixels, photometric="minisblack", planarconfig=layout)
    return file.getvalue()


def with_missing_data(image):
    pixels = np.array(image.convert("F")) / 255
    pixels[:4, :4] = np.nan
    pixels[-4:, -4:] = np.finfo(np.float32).min
    return as_tiff(pixels)


CHANGES = {
    "recompressed": lambda image: encoded(image, "JPEG", quality=40),
    "halved": lambda image: image.reduce(2),
    "stretched": lambda image: image.resize((256, 256)),
    "mirrored": ImageOps.mirror,
    "upside down": ImageOps.flip,
    "turned by 90": lambda image: image.rotate(90, expand=True),
    "turned by 180": lambda image: image.rotate(180),
    "turned by 270": lambda image: image.rotate(270, expand=True),
    "turned and mirrored": lambda image: image.transpose(Image.Transpose.TRANSVERSE),
    "turned by 3": lambda image: image.rotate(3, Image.Resampling.BILINEAR),
    "turned by its tag": with_exif_turn,
    "brightened": lambda image: ImageEnhance.Brightness(image).enhance(1.3),
    "darkened": lambda image: ImageEnhance.Brightness(image).enhance(0.3),
    "cropped all around": lambda image: image.crop((8, 6, 312, 234)),
    "cropped at one side": lambda image: image.crop((16, 0, 320, 240)),
    "cropped at a corner": lambda image: image.crop((0, 0, 304, 228)),
    "gray": lambda image: image.convert("L"),
    "CMYK": lambda image: image.convert("CMYK"),
    "with a palette": lambda image: encoded(image.quantize(256)),
    "with transparency": lambda image: encoded(image.convert("RGBA")),
    "16 bits": lambda image: encoded(np.array(image.convert("L"), np.uint16) * 200),
    "six bands": lambda image: as_tiff(np.dstack([image, image]).astype(np.uint16) * 16),
    "fractions": with_missing_data,
    "large": lambda image: encoded(image.resize((2400, 1800)), "BMP"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_copy_is_a_twin(change):
    photos = unrelated(f"{letter}.jpg" for letter in "abcde")
    photos |= {"x.jpg": CHANGES[change](scene(1)), "y.jpg": CHANGES[change](scene(3))}
    assert groups_of(photos) == [[1, 5], [3, 6]]


def with_grain(pixels, seed):
    grain = np.random.default_rng(seed).normal(0, 2, (240, 320))
    return (pixels + grain).clip(0, 255).astype(np.uint8)


def gray(seed):
    return np.array(scene(seed).convert("L"), float)


ROWS, COLUMNS = np.mgrid[-120:120, -160:160]
RADIUS = np.hypot(ROWS, COLUMNS)
LAYOUTS = {
    "flat": lambda seed: np.full((240, 320), 20 * seed, np.uint8),
    "dark": lambda seed: with_grain(3, seed),
    "vignette": lambda seed: with_grain(220 - RADIUS**2 / 250, seed),
    "letterbox": lambda seed: with_grain(150 + gray(seed) / 20, seed) * (abs(ROWS) < 60),
    "lens": lambda seed: with_grain(150 + gray(seed) / 10, seed) * (RADIUS < 110),
    "white table": lambda seed: np.where(RADIUS < 50, gray(seed) / 3, 255).astype(np.uint8),
    "same large shapes": lambda seed: with_grain(
        np.array(scene(99).convert("L").resize((5, 4)).resize((320, 240))) + gray(seed) / 8, seed
    ),
}


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_shared_layout_makes_no_twins_but_equal_bytes_do(layout, suffix):
    photos = {f"{seed:04}.{suffix}": LAYOUTS[layout](seed) for seed in range(12)}
    assert groups_of(photos | {f"copy.{suffix}": LAYOUTS[layout](4)}) == [[4, 12]]


def test_a_photo_that_cannot_be_read_is_nobodys_twin():
    whole = encoded(scene(0), "JPEG")
    broken = [b"", b"text", whole[:20], whole[:900], encoded(scene(0))[:900], b"II*\0junk"]
    paths = [write(f"{copy}{n}.jpg", data) for n, data in enumerate(broken) for copy in "ab"]
    assert groups_in(source_of([*paths, write("whole.jpg", whole), "gone.jpg"])) == []


def test_a_photo_above_max_pixels_is_not_decoded():
    photos = {name: scene(0) for name in ("a.jpg", "b.jpg", "c.png", "d.png")}
    assert groups_of(photos, max_pixels=320 * 240) == [[0, 1, 2, 3]]
    assert groups_of(photos, max_pixels=320 * 240 - 1) == []


def test_two_labels_of_one_photo_are_twins():
    paths = [write("a.jpg", b"broken"), save("b.jpg", scene(0)), "./a.jpg"]
    assert groups_in(source_of(paths)) == [[0, 2]]


@pytest.mark.parametrize(
    "name",
    [
        "p{photo}_jpg.rf.{copy:032x}.jpg",
        "p{photo}_png_rf_{copy:032x}.jpg",
        "p{photo}_jpg.rf.{copy:032x}_x0_y{copy}.png",
        "map.{photo}_x{copy}_y512.png",
        "map_{photo}_x0_y{copy}_1a2b3c4d.png",
        "map{photo}_x{copy}_y0_x0_y64.png",
        "{photo}/map_x{copy}_y0.png",
    ],
)
def test_names_tell_of_copies_and_tiles(name):
    names = [name.format(photo=number // 3, copy=number) for number in range(6)]
    assert groups_of(unrelated(names)) == [[0, 1, 2], [3, 4, 5]]


def test_a_name_tells_nothing_about_another_export():
    def export(seed, split):
        return source_of([save(f"1_jpg.rf.{seed:032x}.jpg", scene(seed))], split)

    assert groups_in(export(0, "train"), export(1, "train")) == []
    assert groups_in(export(0, None), export(1, None)) == []
    assert groups_in(export(0, "train"), export(1, "val")) == [[0, 1]]


def test_a_name_that_many_photos_have_tells_nothing():
    names = [f"{'image' if n > 5 else f'p{n // 2}'}_jpg.rf.{n:032x}.jpg" for n in range(20)]
    assert groups_of(unrelated(names)) == [[0, 1], [2, 3], [4, 5]]


def frame(seed, left):
    return scene(seed, (640, 240)).crop((left, 0, left + 320, 240))


@pytest.mark.parametrize("name", ["{clip}/{number:05}.jpg", "video{clip}_{number}.jpg"])
def test_a_clip_is_one_group_even_across_a_jump(name):
    photos = {
        name.format(clip=clip, number=number): frame(clip, 6 * number + 200 * (number > 7))
        for clip in range(3)
        for number in range(12)
    }
    assert groups_of(photos) == [list(range(start, start + 12)) for start in (0, 12, 24)]


def test_each_scene_of_one_series_is_a_group():
    photos = {f"p{number}.jpg": frame(number // 4, 5 * (number % 4)) for number in range(40)}
    assert groups_of(photos) == [list(range(start, start + 4)) for start in range(0, 40, 4)]


@pytest.mark.parametrize("folders", [["images"], ["cat", "dog", "bird"]])
def test_numbers_alone_make_no_twins(folders):
    assert groups_of(unrelated(f"{f}/{n:04}.jpg" for f in folders for n in range(15))) == []


def test_a_large_set_is_searched_in_part_and_alike_by_any_number_of_workers(monkeypatch):
    monkeypatch.setattr(look_alikes, "_BIN", 20)
    paths = [save(f"{n}.jpg", scene(n, (96, 72))) for n in range(300)]
    paths += [save(f"copy{n}.jpg", ImageOps.mirror(scene(n, (96, 72)))) for n in range(20)]
    compared = []
    correlations = look_alikes._correlations
    monkeypatch.setattr(
        look_alikes, "_correlations", lambda s: compared.append(len(s) ** 2) or correlations(s)
    )
    assert groups_in(source_of(paths)) == [[n, 300 + n] for n in range(20)]
    assert sum(compared) < 0.6 * 320**2
    runner = Runner(2)
    try:
        assert find_twins([source_of(paths)], runner) == find_twins([source_of(paths)], Runner(1))
    finally:
        runner.stop()


def given_splits():
    for seed in range(6):
        in_split("train", f"train{seed}", scene(seed))
    in_split("val", "val0", scene(0))
    in_split("val", "val1", ImageOps.mirror(scene(1)))
    in_split("val", "val9", scene(9))


def test_check_names_each_pair_with_both_photos_and_splits():
    given_splits()
    report = maskconv.check("d")
    assert rules(report) == [RULE, RULE] and report.ok
    for number, finding in enumerate(report.findings):
        pair = f"d/images/train/train{number}.jpg in train and d/images/val/val{number}.jpg in val"
        assert pair in finding.message.replace("\\", "/")
        assert {Path(path).stem for path in finding.files} == {f"train{number}", f"val{number}"}
    assert "exact copies" in report.findings[0].message


def test_check_names_every_copy_and_no_twins_within_one_split():
    given_splits()
    for number, change in enumerate(("halved", "brightened", "turned by 90", "gray", "darkened")):
        in_split("val", f"copy{number}", CHANGES[change](scene(2)))
    in_split("train", "again", scene(3))
    named = {Path(path).stem for finding in leaks("d") for path in finding.files}
    copies = {f"copy{number}" for number in range(5)}
    assert named == {"train0", "train1", "train2", "val0", "val1", *copies}


def test_check_finds_twins_in_several_paths():
    in_split("train", "a", scene(0), "one")
    in_split("val", "b", scene(0).reduce(2), "two")
    (finding,) = leaks(["one", "two"])
    assert "a.jpg in train" in finding.message and "b.jpg in val" in finding.message


def test_check_trusts_a_name_within_one_export_only():
    for seed, (root, split) in enumerate([("one", "train"), ("one", "val"), ("two", "test")]):
        in_split(split, f"1_jpg.rf.{seed:032x}", scene(seed), root)
    (finding,) = leaks(["one", "two"])
    assert "Roboflow" in finding.message and len(finding.files) == 2


def test_check_finds_twins_in_a_trainers_folder():
    given_splits()
    maskconv.convert("d", "out", trainer="ultralytics")
    assert len(leaks(config="out/data.yaml")) == 2


def test_embedded_photos_count():
    for path, seed in (("train/a", 0), ("train/b", 1), ("val/c", 1), ("val/d", 2)):
        data = in_base64(scene(seed), "JPEG" if path == "val/c" else "PNG")
        labelme(f"d/{path}.json", shape(), size=(320, 240), name="image.jpg", imageData=data)
    (finding,) = leaks("d")
    assert {Path(path).name for path in finding.files} == {"b.json", "c.json"}


def test_one_split_is_not_searched(monkeypatch):
    monkeypatch.setattr(sys.modules["maskconv.pipeline.check"], "find_twins", None)
    for name in "ab":
        in_split("train", name, scene(0))
    assert rules(maskconv.check("d")) == []


def test_labels_without_photos_have_no_twins():
    for split in ("train", "val"):
        save(f"d/masks/{split}/a.png", stripes(0, 1))
        coco(f"d/{split}.json", annotation(), images=["1.jpg"])
    assert rules(maskconv.check("d")) == []


def test_a_fixed_camera_gets_one_finding():
    for number in range(60):
        image = scene(0)
        # Ten visitors, each in six photos. A photo's nearest ones are all of its own visitor.
        image.paste(scene(1 + number // 6, (30, 50)), (28 * (number // 6) + number % 6, 90))
        in_split("val" if number % 5 == 0 else "train", f"{number * 7919:x}z", image)
    (finding,) = leaks("d")
    assert "nearly all photos look alike (60 of 60)" in finding.message
    assert len(finding.files) == 60
