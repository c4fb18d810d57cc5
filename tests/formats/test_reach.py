"""A label file cannot reach out of its dataset."""

import builtins
import os
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from builders import (
    annotation,
    cli,
    coco,
    contents,
    findings_of,
    labelme,
    load_json,
    photo,
    rules,
    save,
    shape,
    stripes,
    write,
)
from configs import paddledetection, paddleseg, pysot
from tool_files import isat_object, isat_of, region, task, via_of, via_region

import maskconv

links = pytest.mark.skipif(os.name == "nt", reason="Few users of Windows may make links")
SECRET = "hoard"  # It is in every path that must not be touched.
INSIDE = re.compile(rf"\b(d|fixed|copy)[/\\]{SECRET}")  # as `d/images/../hoard` is


@pytest.fixture
def touched(monkeypatch):
    """The secret paths that were asked for. The system never sees them."""
    seen, here = [], str(Path.cwd())

    def guarded(function):
        def call(path=".", *arguments, **keywords):
            name = os.path.normpath(str(path)).removeprefix(here + os.sep)
            if SECRET in name and not INSIDE.search(name):
                seen.append(os.fspath(path))
                raise FileNotFoundError(path)
            return function(path, *arguments, **keywords)

        return call

    def watch():
        for name in ("stat", "lstat", "listdir", "scandir", "access"):
            monkeypatch.setattr(os, name, guarded(getattr(os, name)))
        for name in ("isfile", "isdir", "exists"):  # On Windows, these do not call `stat`.
            monkeypatch.setattr(os.path, name, guarded(getattr(os.path, name)))
        monkeypatch.setattr(builtins, "open", guarded(builtins.open))
        return seen

    return watch


def cvat(name):
    polygon = '<polygon label="cat" points="2,2;8,2;8,8"/>'
    image = f'<image id="0" name="{name}" width="32" height="24">{polygon}</image>'
    write("d/a.xml", f"<annotations><version>1.1</version>{image}</annotations>")


def via(name):
    top = via_of(via_region({"class": "cat"}))
    top["a.jpg123"]["filename"] = name
    write("d/a.json", top)


def isat(name):
    top = isat_of(isat_object())
    top["info"]["name"] = name
    write("d/a.json", top)


def label_studio(name):
    own = task(region("polygon", points=[[10, 10], [50, 10], [50, 50]]))
    write("d/a.json", [own | {"data": {"image": name}}])


def panoptic(name):
    segments = [{"id": 1, "category_id": 1}]
    top = {
        "images": [{"id": 1, "file_name": name, "width": 32, "height": 24}],
        "annotations": [{"image_id": 1, "file_name": name, "segments_info": segments}],
        "categories": [{"id": 1, "name": "cat"}],
    }
    write("d/a.json", top)


NAMING = {
    "labelme": lambda name: labelme("d/a.json", shape(), name=name),
    "coco": lambda name: coco("d/a.json", annotation(), images=[name]),
    "cvat": cvat,
    "via": via,
    "isat": isat,
    "label-studio": label_studio,
    "panoptic": panoptic,
    "rle-csv": lambda name: write(
        "d/a.csv", f"ImageId,EncodedPixels,width,height\n{name},1 5,32,24\n"
    ),
}
OPTIONS = {"rle-csv": {"rle_order": "rows"}}
OUTSIDE = [
    "../hoard/family.jpg",
    "sub/../../hoard/notes.txt",
    "{here}/hoard/family.jpg",
    "{here}/hoard/a.jpg",
    "//hoard.invalid/a.jpg",
    "\\\\hoard.invalid\\a.jpg",
    "C:\\hoard\\a.jpg",
]


@pytest.mark.parametrize("name", OUTSIDE)
@pytest.mark.parametrize("source", NAMING)
def test_no_command_touches_a_path_outside(source, name, touched):
    photo("hoard/family.jpg")
    photo("hoard/a.jpg")
    write("hoard/notes.txt", "secret")
    NAMING[source](name.format(here=Path.cwd().as_posix()))
    seen, more = touched(), OPTIONS.get(source, {})
    for line in (
        "convert d --copy-images -o copies",
        "convert d --to coco -o listed",
        "convert d --to labelme -o drawn",
        "check d --report r.html",
        "check d --images d",
        "fix d -o fixed",
        "palette d",
        "compare d d",
    ):
        cli(f"{line} --from {source} --workers 1" + (" --rle-order rows" if more else ""))
    with suppress(maskconv.LabelError):
        masks = maskconv.open_masks("d", source=source, **more)
        assert SECRET not in masks[0].image_path
        assert masks[0].image is None, "it has no photo"
    with suppress(maskconv.LabelError):
        maskconv.read_mask("d/a.json", "voc", source=source)
    assert seen == []
    for folder in filter(os.path.isdir, ("copies", "listed", "drawn")):
        files = {n: data for n, data in contents(folder).items() if data and n[0] != "."}
        assert not [name for name, data in files.items() if SECRET.encode() in data]


@pytest.mark.parametrize("source", sorted(NAMING.keys() - {"panoptic"}))
def test_a_path_outside_is_looked_up_by_its_last_part(source):
    NAMING[source]("C:\\Users\\me\\b.jpg")
    own = photo("d/b.jpg")
    masks = maskconv.open_masks("d", source=source, **OPTIONS.get(source, {}))
    assert Path(masks[0].image_path) == Path(own)


@pytest.mark.parametrize("name", ["../d/pictures/b.jpg", "{here}/d/pictures/b.jpg"])
@pytest.mark.parametrize("source", ["labelme", "coco", "cvat"])
def test_a_path_that_ends_inside_is_followed(source, name):
    NAMING[source](name.format(here=Path.cwd().as_posix()))
    own = photo("d/pictures/b.jpg")
    assert os.path.samefile(maskconv.open_masks("d", source=source)[0].image_path, own)


def test_a_photo_of_the_labels_own_name_may_lie_outside():
    labelme("d/a.json", shape(), name="..\\shots\\a.jpg")
    own = Path(photo("shots/a.jpg"))
    assert maskconv.convert("d/a.json", "out", copy_images=True).ok
    assert own.read_bytes() in contents("out").values()


def test_the_finding_says_why_and_its_advice_works():
    labelme("d/a.json", shape(), name="../shots/b.jpg")
    own = Path(photo("shots/b.jpg"))
    (finding,) = findings_of(maskconv.convert, "d", "first", copy_images=True)
    assert "../shots/b.jpg, which is outside the dataset" in finding.hint
    assert "--images" in finding.hint
    assert maskconv.convert("d", "out", copy_images=True, images="shots").ok
    assert own.read_bytes() in contents("out").values()


def test_a_coco_file_finds_the_images_beside_its_annotations():
    coco("d/annotations/all.json", annotation(), images=["../images/a.jpg"])
    own = Path(photo("d/images/a.jpg"))
    for number, path in enumerate(("d", "d/annotations", "d/annotations/all.json")):
        assert maskconv.convert(path, f"out{number}", copy_images=True).ok
        assert own.read_bytes() in contents(f"out{number}").values()


def test_two_photos_with_one_last_part_stay_two():
    names = ["/far/left/0.jpg", "/far/right/0.jpg"]
    coco("d/all.json", annotation(), annotation(image_id=2), images=names)
    photo("d/0.jpg")
    left = photo("d/left/0.jpg")
    masks = maskconv.open_masks("d/all.json")
    assert [item.key for item in masks] == ["left/0", "right/0"]
    assert Path(masks[0].image_path) == Path(left)
    assert not os.path.exists(masks[1].image_path)


def test_a_file_that_is_no_image_is_never_a_photo():
    labelme("d/a.json", shape(), name="notes.md")
    write("d/notes.md", "secret")
    (finding,) = findings_of(maskconv.convert, "d", "out", copy_images=True)
    assert "notes.md, which is not an image" in finding.hint
    assert b"secret" not in contents("out").values()
    assert maskconv.open_masks("d")[0].image_path is None


@links
def test_the_users_links_work():
    labelme("d/a.json", shape(), name="shots/x.jpg")
    labelme("d/b.json", shape())
    photo("store/x.jpg")
    os.rename(photo("annex/blob.jpg"), "annex/blob")
    os.symlink("../store", "d/shots")
    os.symlink("../annex/blob", "d/b.jpg")
    assert maskconv.convert("d", "out", source="labelme", copy_images=True).ok
    assert len(list(Path("out").rglob("*.jpg"))) == 2


@links
def test_a_link_gives_a_label_no_way_out():
    coco("d/all.json", annotation(), images=["shots/../family.jpg", "b.jpg"])
    photo("home/shots/x.jpg")
    family = Path(photo("home/family.jpg", (24, 32)))
    write("home/key", "secret")
    os.symlink("../home/shots", "d/shots")
    os.symlink("../home/key", "d/b.jpg")
    assert not maskconv.convert("d/all.json", "out", copy_images=True).ok
    assert not {b"secret", family.read_bytes()} & set(contents("out").values())


def test_the_report_guesses_no_photo_outside(monkeypatch):
    from maskconv.report import previews

    opened = []
    monkeypatch.setattr(previews, "read_bytes", lambda path: opened.append(Path(path).name))
    labelme("d/a.json", shape(), name="/far/family.jpg")
    labelme("d/b.json", shape())
    photo("photos/family.jpg")
    photo("photos/b.jpg")
    maskconv.check("d", report="r.html", workers=1)
    assert set(opened) == {"b.jpg"}


def test_our_own_labelme_files_find_their_photos_again():
    save("d/masks/a_mask.png", stripes(0, 1))
    own = photo("d/images/a.jpg")
    assert maskconv.convert("d", "out", target="labelme").ok
    assert np.array_equal(maskconv.open_masks("out")[0].mask, stripes(0, 1))
    assert os.path.samefile(maskconv.open_masks("out")[0].image_path, own)


def test_a_fix_keeps_the_names_of_photos():
    coco("d/all.json", annotation(area=...), images=["/far/a.jpg"])
    assert maskconv.fix("d", out="fixed").changes
    assert load_json("fixed/all.json")["images"][0]["file_name"] == "/far/a.jpg"


def listed_outside(line="../hoard/family.jpg labels/0.png"):
    config = paddleseg()
    photo("hoard/family.jpg")
    write("data/train.txt", f"images/1.jpg labels/1.png\n{line}\n")
    return config


def named_outside():
    photo("hoard/family.jpg")
    return paddledetection(images=["../../hoard/family.jpg"])


def yolo_list():
    photo("data/images/a.jpg")
    write("data/labels/a.txt", "0 0.1 0.1 0.5 0.1 0.5 0.5\n")
    write("data/train.txt", "./images/a.jpg\n//hoard.invalid/a.jpg\n")
    return write("data/data.yaml", "train: train.txt\nval: train.txt\nnames: [cat]\n")


def tracks():
    config = pysot()
    write("crops.json", {"../hoard/x": {"00": {"000001": [1, 1, 9, 9]}}})
    return config


@pytest.mark.parametrize(
    "make",
    [
        listed_outside,
        lambda: listed_outside("images/0.jpg //hoard.invalid/0.png"),
        named_outside,
        yolo_list,
        tracks,
    ],
)
def test_a_configs_lists_and_labels_stay_inside(make, touched):
    config, seen = make(), touched()
    assert "outside-dataset" in rules(maskconv.check(config=config, report="r.html", workers=1))
    maskconv.fix(config=config, workers=1)
    assert seen == []


@pytest.mark.parametrize("make", [listed_outside, named_outside])
def test_images_lets_a_configs_photos_lie_elsewhere(make):
    assert maskconv.check(config=make(), images="hoard").ok


RULE_CASES = {
    "outside-dataset": ("outside the dataset", lambda: maskconv.check(config=named_outside()))
}
