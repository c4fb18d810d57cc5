"""The splits that a dataset declares are used, or the run stops."""

import json
import os

import numpy as np
import pytest
from builders import cli, findings_of, photo, save, stripes, write
from following import printed_commands

import maskconv

KEYS = "abcde"
SPLITS = {"a": "train", "b": "train", "c": "val", "d": "val", "e": "test"}
POLYGON = "0 0.1 0.1 0.4 0.1 0.4 0.5\n"


def pairs(folders=None, *, polygons=False, masks="masks/{}", photos="images/{}"):
    for key in KEYS:
        folder = (folders or {}).get(SPLITS[key], "")
        noise = np.random.default_rng(ord(key)).integers(0, 256, (24, 32, 3), np.uint8)
        save(f"in/{photos.format(folder)}/{key}.jpg", noise, "JPEG")
        if polygons:
            write(f"in/labels/{folder}/{key}.txt", POLYGON)
        else:
            save(f"in/{masks.format(folder)}/{key}.png", stripes(0, 1, 2))


def list_of_other_files():
    pairs()
    write("in/val.txt", "x\ny")
    return maskconv.check("in")


RULE_CASES = {"unusable-split": ("fits no label", list_of_other_files)}


def splits(path="in", out="out", **options):
    maskconv.convert(path, out, **options)
    return splits_in(out)


def splits_in(out):
    found = {}
    for name in os.listdir(out):
        if name in ("train.txt", "val.txt", "test.txt", "unlisted.txt"):
            with open(f"{out}/{name}", encoding="utf-8") as file:
                found |= {line.strip()[-5]: name[:-4] for line in file}
    return found


@pytest.mark.parametrize("polygons", [False, True])
@pytest.mark.parametrize(
    "entries",
    [
        "train: images/north\nval: images/south\ntest: images/west",
        "train: ../images/north\nval: ../images/south\ntest: ../images/west",
        "path: ../datasets/in\ntrain: [images/north]\nval: [images/south]\ntest: images/west",
        "path: images\ntrain: north\nval: south\ntest: west",
        "path: /content/x\ntrain: C:\\x\\images\\north\nval: images/south/\ntest: ./images/west",
        "train: [one.txt, two.txt]\nval: images/south\ntest: [images/west, images/gone]",
    ],
)
def test_data_yaml_names_the_splits(entries, polygons):
    pairs({"train": "north", "val": "south", "test": "west"}, polygons=polygons)
    write("in/one.txt", "./images/north/a.jpg")
    write("in/two.txt", "/content/x/images/north/b.jpg")
    write("in/data.yaml", f"{entries}\nnames: [ground, cat, dog]")
    assert splits() == SPLITS


def test_data_yaml_counts_for_the_folder_of_masks_and_for_a_trainer():
    pairs({"train": "north", "val": "test", "test": "north"})
    write("in/data.yaml", "train: images/north\nval: images/test\nnames: [ground, cat, dog]")
    assert splits("in/masks") == SPLITS | {"e": "train"}
    assert maskconv.convert("in", "voc", trainer="voc").datasets[0].splits == {"train": 3, "val": 2}


def test_train_that_is_val_too_is_no_split_and_the_test_stays():
    pairs({"train": "north", "val": "north", "test": "west"})
    write("in/data.yaml", "train: images\nval: images\nnames: [ground, cat, dog]")
    assert splits(out="first") == {}
    entries = "train: images/north\nval: images/north\ntest: images/west"
    write("in/data.yaml", f"{entries}\nnames: [ground, cat, dog]")
    assert splits() == SPLITS | {"c": "train", "d": "train"}


def rows(form, head=""):
    return head + "".join(form.format(key, split) + "\n" for key, split in SPLITS.items())


def lists(name, line="{}", head="", words=("train", "val", "test")):
    groups = zip(words, ("ab", "cd", "e"), strict=True)
    return {name.format(w): head + "\n".join(map(line.format, keys)) for w, keys in groups}


FOLD = {"train": ["a", "b"], "val": ["c", "d"], "test": ["e"]}
OTHER_FOLD = {"train": ["c", "d"], "val": ["a", "b"]}


@pytest.mark.parametrize(
    "files",
    [
        lists("{}.lst", "images/{0}.jpg masks/{0}.png"),
        lists("{}_split.txt", "{}.jpg 1"),
        lists("splits/{}.csv", "7,{}.jpg", ",file\n"),
        lists("ImageSets/Main/{}.txt") | {"ImageSets/Main/trainval.txt": "a\nb\nc\nd"},
        lists("ImageSets/Segmentation/{}.txt") | {"ImageSets/Main/val.txt": "a"},
        lists("some/where/pets_{}.txt", words=("training", "dev", "eval")),
        lists("{}.json", '["{}"]') | {"train.json": ["a", "b"], "val.json": ["c", "d"]},
        {"trainval.txt": "a\nb\nc\nd", "val.txt": "c\nd", "test.txt": "e"},
        {"val_fold0.txt": "c\nd", "val_fold1.txt": "a\nb", "test.txt": "e"},
        {"metadata.csv": rows("{}.jpg;sunny;{}", "file;weather;part\n")},
        {"split.txt": rows("{1} {0}")},
        {"splits_final.json": [FOLD, OTHER_FOLD]},
        {"about.json": {"splits": FOLD}},
        {"parts.yaml": json.dumps(FOLD)},
        {"index.json": SPLITS},
        {"index.json": {"files": [{"set": s, "image": f"{k}.jpg"} for k, s in SPLITS.items()]}},
    ],
    ids=lambda files: next(iter(files)),
)
def test_lists_are_known_by_their_form(files):
    pairs()
    for name, content in files.items():
        write(f"in/{name}", content)
    assert splits() == SPLITS


@pytest.mark.parametrize(
    "names",
    [
        ("Training Set", "Validation Set", "Test Set"),
        ("train_data", "val_data", "test_data"),
        ("TrainDataset", "ValDataset", "TestDataset"),
        ("train", "dev", "eval"),
        ("train", "eval", "test"),
        ("训练集", "验证集", "测试集"),
    ],
)
def test_folders_with_other_words(names):
    folders = dict(zip(("train", "val", "test"), names, strict=True))
    pairs(folders, masks="{}/masks", photos="{}/images")
    assert splits() == SPLITS


@pytest.mark.parametrize(
    ("photos", "path"),
    [("images/{}", "in"), ("images/{}", "in/masks"), ("{}/images", "in"), ("{}_images", "in")],
)
def test_the_folders_of_the_photos_alone(photos, path):
    pairs({split: split for split in SPLITS.values()}, masks="masks", photos=photos)
    assert splits(path) == SPLITS
    assert splits(path, "for", trainer="paddleseg") == SPLITS


def test_a_scene_with_such_a_word_is_no_split():
    pairs({"train": "beaker", "val": "test_tube", "test": "flask"})
    assert splits() == {}


def test_nnunets_folders_and_folds():
    for key, split in SPLITS.items():
        ending = "Ts" if split == "test" else "Tr"
        photo(f"in/images{ending}/{key}_0000.png")
        save(f"in/labels{ending}/{key}.png", stripes(0, 1, 2))
    assert splits(out="first") == SPLITS | {"c": "train", "d": "train"}
    write("in/splits_final.json", [{"train": ["a", "b"], "val": ["c", "d"]}, OTHER_FOLD])
    assert splits() == SPLITS


def test_a_list_may_name_folders():
    pairs({"train": "bear", "val": "swan", "test": "goat"})
    for split, folder in (("train", "bear"), ("val", "swan"), ("test", "goat")):
        write(f"in/ImageSets/2017/{split}.txt", folder)
    assert splits() == SPLITS


@pytest.mark.parametrize("other", ["train", "val"])
def test_a_trainer_keeps_the_test_of_a_dataset_with_two_splits(other):
    pairs({"train": other, "val": other, "test": "test"})
    maskconv.convert("in", "out", trainer="paddleseg")
    found = splits_in("out")
    assert [key for key in found if found[key] == "test"] == ["e"] and "val" in found.values()


@pytest.mark.parametrize(
    "files",
    [
        {"train.txt": "x\ny", "val.txt": "z"},
        {"train.txt": "a\nb", "val.txt": "z"},
        {"split.csv": "file,part\na,0\nb,1"},
        {"data.yaml": "train: images/gone\nval: images/lost\nnames: [ground, cat, dog]"},
        lists("{}.txt") | lists("lists/{}.txt", words=("val", "train", "test")),
    ],
)
def test_a_split_that_cannot_be_followed_stops_and_each_command_leads_on(files):
    pairs()
    for name, content in files.items():
        write(f"in/{name}", content)
    assert findings_of(maskconv.convert, "in", "out")[0].rule == "unusable-split"
    assert not os.path.exists("out") and not maskconv.check("in").ok
    commands = printed_commands("convert in --for voc")
    assert len(commands) > 1
    for number, words in enumerate(commands):
        assert cli([*words, "-o", f"out{number}"]).exit_code == 0


def test_broken_folds_are_not_taken_for_labels():
    pairs()
    write("in/splits_final.json", '[{"train": ["a"], "val": ["b"]},]')
    found = findings_of(maskconv.convert, "in", "out")
    assert [finding.rule for finding in found] == ["syntax-error", "unusable-split"]


def test_a_list_in_another_encoding_stops():
    pairs()
    write("in/val.txt", "c\nd", "utf-16")
    assert findings_of(maskconv.convert, "in", "out")[0].rule == "text-encoding"
    assert splits(encoding="utf-16") == SPLITS | {"e": "train"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("train.txt", "epoch 1 loss 0.5\nepoch 2 loss 0.4"),
        ("runs/train.csv", "step,miou\n1,0.5"),
        ("train.yaml", "lr: 0.1"),
        ("test.txt", "unlabeled_photo"),
        ("train_notes.txt", "a\nwas blurred\nso we dropped it"),
    ],
)
def test_other_files_are_no_lists(name, content):
    pairs()
    write(f"in/{name}", content)
    assert splits() == {}


def numbered_pairs():
    for number, key in enumerate(KEYS, 1):
        photo(f"in/images/v2_{number:03}_{key}.jpg")
        save(f"in/masks/v2_{number:03}_{key}.png", stripes(0, 1, 2))


@pytest.mark.parametrize(
    "files",
    [
        {"train_test_split.yaml": "train: [1, 2]\nval: [3, 4]\ntest: [5]"},
        {"parts.json": {"train": [1, 2, 6], "val": [3, 4], "test": [5]}},
        {"train.txt": "01\n02", "val.txt": "3\n4", "test.txt": "5"},
        {"split.csv": "id,set\n1,train\n2,train\n3,val\n4,val\n5,test"},
    ],
)
def test_a_list_may_have_only_the_numbers_of_the_names(files):
    numbered_pairs()
    for name, content in files.items():
        write(f"in/{name}", content)
    assert splits() == SPLITS


@pytest.mark.parametrize("options", [{}, {"include": ["masks/*"]}])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("split.yaml", "train: [1, 2]\nval: [3, 4]\ntest: [0]"),
        ("split.yaml", "train: [x, y]\nval: [z]"),
        ("split.csv", "row,file,set\n1,x,train\n2,y,train\n3,z,val"),
    ],
)
def test_positions_and_other_names_are_not_taken_for_those_numbers(name, content, options):
    numbered_pairs()
    write(f"in/{name}", content)
    assert findings_of(maskconv.convert, "in", "out", **options)[0].rule == "unusable-split"


RECORDS = [{"image_id": f"{key}.jpg", "tags": ["x"], "part": part} for key, part in SPLITS.items()]
OF_OTHER_PHOTOS = [{"part": part, "image_id": f"z{n}.jpg"} for n, part in enumerate(["train"] * 20)]


@pytest.mark.parametrize(
    "content",
    [
        RECORDS,
        {"images": [*OF_OTHER_PHOTOS, *RECORDS, {"image_id": "y.jpg", "part": None}]},
        {"annotations": [record | {"part": f" {record['part']} "} for record in RECORDS]},
        {key: {"size": 3, "part": part} for key, part in SPLITS.items()},
    ],
)
def test_records_about_the_photos_give_splits_and_are_no_coco_file(content):
    pairs()
    write("in/about.json", content)
    assert splits() == SPLITS


@pytest.mark.parametrize(("train", "test"), [("training_set", "test_set"), ("X-TR", "X-TE")])
def test_the_other_split_may_have_no_labels(train, test):
    pairs(masks=f"{train}/masks", photos=f"{train}/images")
    photo(f"in/{test}/images/z.jpg")
    assert splits() == dict.fromkeys(KEYS, "train")


def listed(train, val, missing):
    for key in {*train, *val} - {missing}:
        photo(f"in/images/{key}.jpg")
        save(f"in/masks/{key}.png", stripes(0, 1, 2))
    write("in/train.txt", "\n".join(train))
    write("in/val.txt", "\n".join(val))


def listed_splits():
    return {item.key.removeprefix("masks/"): item.split for item in maskconv.open_masks("in")}


def test_a_line_without_a_label_does_not_name_the_frame_of_another_video():
    listed(["v1/4", "v1/5", "v2/4"], ["v2/5", "v2/6"], missing="v1/5")
    found = listed_splits()
    assert found == {"v1/4": "train", "v2/4": "train", "v2/5": "val", "v2/6": "val"}


def test_a_number_without_a_label_does_not_name_a_longer_name():
    listed(["1", "2", "3"], ["3_flip", "4"], missing="3")
    found = listed_splits()
    assert found == {"1": "train", "2": "train", "3_flip": "val", "4": "val"}
