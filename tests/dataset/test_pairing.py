"""Each photo goes to its own label, and to one split."""

import os
import random
from pathlib import Path

import pytest
from builders import (
    COLORS,
    annotation,
    coco,
    convert,
    labelme,
    load_json,
    only,
    photo,
    rules,
    save,
    shape,
    stripes,
    write,
)
from configs import paddleseg

from maskconv import check, open_masks
from maskconv.dataset import pairing
from maskconv.dataset.pairing import Label, pair
from maskconv.dataset.photos import Album
from maskconv.opening.mask_photos import fitting_photos


@pytest.mark.parametrize(
    ("labels", "photos", "expected"),
    [
        ("v1/0 v2/0", "v1/0.jpg", "v1/0.jpg -"),
        ("v1/0 v2/1", "v1/0.jpg v1/1.jpg", "v1/0.jpg -"),
        ("v1/0 v2/0", "0.jpg", "- -"),
        ("v1/0 v2/0", "v2/0.jpg v3/0.jpg", "- v2/0.jpg"),
        ("v1/0>v1/0.jpg v2/0>v2/0.jpg", "v2/0.jpg v3/0.jpg", "- v2/0.jpg"),
        ("v1/0>v3/0.jpg v2/0>v2/0.jpg", "v2/0.jpg v3/0.jpg", "v3/0.jpg v2/0.jpg"),
        ("train/0 val/0", "train/0.jpg test/0.jpg", "train/0.jpg -"),
        ("train/0 val/0", "train/0.jpg validation/0.jpg", "train/0.jpg validation/0.jpg"),
        ("x/a/0 y/b/0 y/c/0", "x/a/0.jpg y/b/0.jpg y/d/0.jpg", "x/a/0.jpg y/b/0.jpg -"),
        ("x/gt/0 y/masks/0", "x/rgb/0.jpg y/images/0.jpg", "x/rgb/0.jpg y/images/0.jpg"),
        ("v09/0 v10/0", "v9/0.jpg v10/0.jpg", "v9/0.jpg v10/0.jpg"),
        ("cats/a dog/b", "cat/a.jpg dog/b.jpg", "cat/a.jpg dog/b.jpg"),
        ("v1/0 v2/0", "v2/rgb/0.jpg v1/rgb/0.jpg", "v1/rgb/0.jpg v2/rgb/0.jpg"),
        ("x/1/2/0 x/2/1/0", "1/2/0.jpg 2/1/0.jpg", "1/2/0.jpg 2/1/0.jpg"),
        ("train/a val/b", "a.jpg b.jpg", "a.jpg b.jpg"),
        ("a b", "train/a.jpg val/b.jpg", "train/a.jpg val/b.jpg"),
        ("a", "a.jpg a.png", "-"),
        ("a", "a.jpg a_rgb.jpg", "a.jpg"),
        ("a a_mask", "a.jpg", "a.jpg -"),
        ("a A", "A.jpg a.jpg", "a.jpg A.jpg"),
        ("a.png", "a.jpg a.png", "a.png"),
        ("a>b.jpg", "a.jpg b.jpg", "b.jpg"),
        ("a>a.png", "deep/a.jpg deep/a.png", "deep/a.png"),
        ("a>gone.jpg", "a.jpg", "a.jpg"),
        ("a b>a.jpg", "a.jpg", "- a.jpg"),
    ],
)
def test_the_matching(labels, photos, expected):
    pairs = pair([Label(*label.split(">")) for label in labels.split()], photos.split())
    assert [found.photo or "-" for found in pairs] == expected.split()


KEYS = {
    "tiles": [f"{row}_{column}" for row in range(6) for column in range(6)],
    "folders": [f"{video}/{frame}" for video in range(6) for frame in range(6)],
    "letters": [f"r{row}c{column}" for row in range(6) for column in range(6)],
    "words": [f"{word} ({n})" for word in ("benign", "normal") for n in range(18)],
    "eyes": [f"{n:02}{side}" for n in range(18) for side in "LR"],
    "copies": [f"{n}{ending}" for n in range(18) for ending in ("", "_flip")],
}


@pytest.mark.parametrize("keys", KEYS)
@pytest.mark.parametrize("endings", [("", ""), ("_mask", ""), ("_expert1", "_scan"), ("", "_t1")])
def test_a_label_that_lost_its_photo_does_not_get_one_that_has_no_label(keys, endings):
    chance = random.Random(0)
    truth = {f"m/{key}{endings[0]}": f"i/{key}{endings[1]}.jpg" for key in KEYS[keys]}
    for _ in range(10):
        labels = sorted(chance.sample(sorted(truth), 28))
        photos = sorted(chance.sample(sorted(truth.values()), 28))
        expected = {label: truth[label] for label in labels if truth[label] in photos}
        pairs = zip(labels, pair(list(map(Label, labels)), photos), strict=True)
        assert {label: found.photo for label, found in pairs if found.photo} == expected
        masks = fitting_photos(
            "d", [f"{label}.png" for label in labels], Album("d", photos), (), {}
        )
        assert masks == {f"{label}.png": (name,) for label, name in expected.items()}


@pytest.mark.parametrize("mask", ["{n}_{kind}", "{kind}/{n}", "seg{n}_{kind}", "{n}_{kind}_2"])
@pytest.mark.parametrize("picture", ["{split}/{n}", "{place}_{n}", "{split}/{place}/p{n}_scan"])
def test_photos_that_are_filed_in_several_ways_keep_all_their_masks(mask, picture):
    chance = random.Random(0)
    expected = {}
    for n in range(1, 31):
        split = chance.choice(["train", "train", "val"])
        name = picture.format(n=n, split=split, place=chance.choice(["north", "south"]))
        for kind in chance.choices(["cat", "dog", "owl"], [5, 5, 1], k=3):
            expected[f"m/{mask.format(n=n, kind=kind)}.png"] = (f"i/{name}.jpg",)
    album = Album("d", sorted({name for (name,) in expected.values()}))
    assert fitting_photos("d", sorted(expected), album, (), {}) == expected


def test_the_work_grows_as_the_number_of_folders(monkeypatch):
    calls, fold = [], pairing.fold
    monkeypatch.setattr(pairing, "fold", lambda name: calls.append(name) or fold(name))
    work = []
    for total in (400, 4000):
        photos = [f"v{n}/rgb/0.jpg" for n in range(total)]
        assert [p.photo for p in pair([Label(f"v{n}/0") for n in range(total)], photos)] == photos
        work.append(len(calls) - sum(work))
    assert work[1] <= 10 * work[0]


@pytest.mark.parametrize("source", ["index", "labelme"])
def test_no_photo_is_lent_to_a_second_label(source):
    for folder in ("v1", "v2"):
        save(f"index/{folder}/0.png", stripes(0, 1)), labelme(f"labelme/{folder}/0.json", shape())
    photo("ph/v1/0.jpg")
    assert "v2" in only(convert(source, source, images="ph"), "label-without-photo").path
    assert Path("out/all.txt").read_text() == "../ph/v1/0.jpg v1/0.png\n"


@pytest.mark.parametrize("named", ["b.jpg", "a.png", "../ph/b.jpg", "C:\\old\\b.jpg"])
def test_the_photo_that_a_label_names_wins(named):
    labelme("d/a.json", shape(), name=named)
    for name in ("a.jpg", "a.png", "b.jpg"):
        photo(f"ph/{name}")
    assert convert("d", "labelme", "coco", images="ph").findings == ()
    assert load_json("out/annotations.json")["images"][0]["file_name"] == named[-5:]


def test_a_video_without_photos_does_not_get_those_of_one_without_labels():
    write("d/classes.txt", "cat")
    for frame in range(3):
        for labeled, filmed in (("v1", "v2"), ("v2", "v3")):
            write(f"d/labels/{labeled}/{frame}.txt", "0 0.1 0.1 0.9 0.1 0.5 0.9")
            photo(f"d/images/{filmed}/{frame}.jpg")
    found = [(item.key.split("/")[-2], item.image_path) for item in open_masks("d")]
    assert {(video, path and Path(path).parent.name) for video, path in found} == {
        ("v1", None),
        ("v2", "v2"),
    }


def test_two_photos_of_one_name_are_a_question():
    save("m/a.png", stripes(0, 1)), labelme("ph/a.json", shape(), name="gone.jpg")
    photo("ph/a.jpg"), photo("ph/a.png")
    for report in (check("m", images="ph"), convert("ph", "labelme", "coco")):
        message = only(report, "label-without-photo").message
        assert "a.jpg" in message and "a.png" in message


def test_a_label_without_its_photo_does_not_take_its_neighbors():
    labelme("d/a.json", shape(), name="gone.jpg"), labelme("d/b.json", shape(), name="a.jpg")
    photo("d/a.jpg")
    paths = [item.image_path for item in open_masks("d")]
    assert paths == [os.path.join("d", "gone.jpg"), os.path.join("d", "a.jpg")]


@pytest.mark.parametrize("seed", range(5))
def test_one_photo_has_one_split(seed):
    for number in range(6):
        photo(f"ph/x_{number}_leftImg8bit.png")
        for kind in ("first", "second"):
            save(f"m/x_{number}_gtFine_{kind}.png", stripes(0, 1))
    only(convert("m", "ids", images="ph", split="train=0.5,val=0.5", seed=seed), "shared-photo")
    train, val = (set(Path(f"out/{s}.txt").read_text().split()[::2]) for s in ("train", "val"))
    assert len(train) == len(val) == 3 and not train & val


def test_check_reports_a_photo_in_two_splits():
    config = paddleseg()
    write("data/val.txt", "images/1.jpg labels/1.png\n")
    val = "{type: Dataset, dataset_root: data, val_path: data/val.txt, num_classes: 2, mode: val"
    write(config, f"{Path(config).read_text()}val_dataset: {val}, transforms: []}}\n")
    assert "train and val" in only(check(config=config), "photo-in-two-splits").message


def test_coco_splits_that_share_a_photo_are_reported():
    coco("d/train.json", annotation()), coco("d/val.json", annotation())
    photo("ph/a.jpg")
    only(check("d", images="ph"), "photo-in-two-splits")


def test_coco_splits_find_their_own_photos():
    for split in ("train", "val"):
        coco(f"d/{split}.json", annotation()), photo(f"ph/{split}/a.jpg")
    assert convert("d", "coco", images="ph").findings == ()
    assert Path("out/all.txt").read_text().split()[::2] == ["../ph/train/a.jpg", "../ph/val/a.jpg"]


def test_masks_to_labelme_link_the_photo():
    save("m/a.png", stripes(0, 1)), photo("ph/a.jpg")
    convert("m", "index", "labelme", palette=COLORS, images="ph")
    file = load_json("out/a.json")
    assert (file["imagePath"], file["imageData"]) == ("../ph/a.jpg", None)


def test_check_says_where_a_misnamed_photo_is():
    coco("a.json", annotation(), images=["upload/7/a.jpg"]), photo("photos/a.jpg")
    found = only(check("a.json", images="photos"), "wrong-file-name")
    assert found.severity == "error" and os.path.join("photos", "a.jpg") in found.message
    assert convert("a.json", "coco", images="photos").findings == ()


@pytest.mark.parametrize(
    ("rule", "picture"), [("size-transposed", [(24, 32)]), ("exif-rotation", [(32, 24), 3])]
)
def test_the_photo_beside_a_coco_file_is_checked(rule, picture):
    coco("a.json", annotation()), photo("a.jpg", *picture)
    assert rules(convert("a.json", "coco")) == rules(check("a.json")) == [rule]
