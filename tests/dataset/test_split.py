from pathlib import Path

import numpy as np
import pytest
from builders import cli, convert, labelme, load_json, photo, save, shape, stripes, write
from folders import add_items, scene, splits_in

from maskconv import LabelError


def listed(name, out="out"):
    return Path(out, f"{name}.txt").read_text().splitlines()


@pytest.fixture
def masks():
    for number in range(10):
        save(f"in/{number}.png", stripes(0, 1, 2 if number == 7 else 1))
        photo(f"photos/{number}.jpg")


def test_a_split_is_the_same_on_every_machine(masks):
    convert("in", "index", images="photos", split="train=0.8,val=0.2")
    assert listed("val") == ["../photos/4.jpg 4.png", "../photos/9.jpg 9.png"]
    assert len(listed("train")) == 8


def test_a_rare_class_is_in_train_whatever_the_seed(masks):
    splits = set()
    for seed in range(12):
        convert("in", "index", split={"train": 0.3, "val": 0.7}, seed=seed, overwrite=True)
        assert "7.png" in listed("train")
        splits.add(tuple(listed("train")))
    assert len(splits) > 6


def test_coco_splits_share_their_categories():
    for number in range(5):
        labelme(f"in/{number}.json", shape("dog" if number else "cat"))
    convert("in", "labelme", "coco", split="train=80,val=20")
    train, val = load_json("out/train.json"), load_json("out/val.json")
    assert train["categories"] == val["categories"]
    assert (len(train["images"]), len(val["images"]), val["annotations"][0]["id"]) == (4, 1, 1)


@pytest.mark.parametrize("split", ["train=0.8", "0.8", "a=0.5,a=0.5", "../a=0.5,b=0.5", "a=nan"])
def test_a_faulty_split_is_refused(masks, split):
    with pytest.raises(LabelError, match="--split"):
        convert("in", "index", split=split)


def converted(flags="--for mmseg"):
    result = cli(f"convert d -o o {flags}")
    assert result.exit_code == 0, result.output
    return result.output


def sides(groups):
    """For each group of items, the splits that they are in."""
    splits = splits_in("o")
    return [set().union(*(splits[f"p{number}"] for number in group)) for group in groups]


def test_the_summary_gives_the_real_counts_and_their_reason():
    add_items("d", range(8))
    assert "train has 6 (75%) and val has 2 (25%). That is not 80% and 20%" in converted()
    for number in range(8, 20):
        labelme(f"d/p{number}.json", shape(f"rare{number}"))
    output = converted("--split train=0.5,val=0.5 --overwrite")
    assert "train has 13 (65%) and val has 7 (35%)" in output and "every class first" in output


@pytest.mark.parametrize("seed", range(4))
def test_copies_share_a_split(seed):
    add_items("d", range(20))
    for number in range(20):
        save(f"d/p{number}.jpg", scene(number // 2), quality=60 + 30 * (number % 2))
    assert "train has 16 (80%) and val has 4 (20%).\n" in converted(f"--for mmseg --seed {seed}")
    assert all(len(side) == 1 for side in sides([(n, n + 1) for n in range(0, 20, 2)]))


def test_roboflows_copies_of_one_photo_share_a_split():
    for number in range(30):
        name = f"p{number // 3}_jpg.rf.{(number + 1) * 7919**11 % 16**32:032x}"
        save(f"d/train/images/{name}.jpg", scene(number))
        write(f"d/train/labels/{name}.txt", "0 0.1 0.1 0.4 0.1 0.4 0.5\n")
    write("d/data.yaml", "train: train/images\nnames: [cat]\n")
    converted()
    assert sorted(map(sorted, splits_in("o").values())) == [["train"]] * 8 + [["val"]] * 2


def test_the_tiles_of_one_photo_share_a_split_when_they_are_converted_again():
    add_items("first", range(10))
    assert cli("convert first --tile 24 -o d").exit_code == 0
    converted()
    assert sorted(map(sorted, splits_in("o").values())) == [["train"]] * 8 + [["val"]] * 2


def test_the_frames_of_a_scene_share_a_split():
    add_items("d", range(40))
    for number in range(40):
        save(f"d/p{number}.jpg", np.roll(scene(number // 4), number % 4, axis=1))
    converted()
    assert all(len(side) == 1 for side in sides([range(n, n + 4) for n in range(0, 40, 4)]))


def test_a_new_twin_joins_its_old_photo():
    add_items("d", range(10))
    converted()
    add_items("d", range(10, 20))
    for number in range(10):
        save(f"d/p{number + 10}.jpg", scene(number)[:, ::-1])
    converted("--for mmseg --resume --strict")
    assert all(len(side) == 1 for side in sides([(n, n + 10) for n in range(10)]))


def test_the_photos_of_a_fixed_camera_are_cut_into_stretches():
    add_items("d", range(20))
    for number in range(20):
        picture = scene(0)
        picture[40:43, 3 * number : 3 * number + 3] = 0
        save(f"d/p{number}.jpg", picture)
    assert "cut into stretches" in converted()
    assert sides([range(16), range(16, 20)]) == [{"train"}, {"val"}]


def test_a_large_group_does_not_fill_the_small_split():
    add_items("d", range(20))
    for number in range(15):
        save(f"d/p{number}.jpg", scene(0))
    for seed in range(5):
        converted(f"--for mmseg --seed {seed} --overwrite")
        assert sides([range(15)]) == [{"train"}]
