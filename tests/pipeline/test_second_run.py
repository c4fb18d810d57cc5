"""A second run keeps the numbers, the splits and every edit, and leaves nothing stale."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from builders import (
    annotation,
    cli,
    coco,
    contents,
    edit,
    labelme,
    load,
    load_json,
    only,
    rules,
    save,
    shape,
    stripes,
    write,
)
from folders import (
    SIZE,
    SPLIT,
    TARGETS,
    add_item,
    add_items,
    masks_in,
    names_in,
    scene,
    splits_in,
    visible,
    wrong_masks,
)

import maskconv

FLAGS = ["--resume", "--overwrite"]


def ran(line, exit_code=0):
    result = cli(line)
    assert result.exit_code == exit_code, result.output
    return result.output


def replaced(out="o"):
    return [data for data in contents(f"{out}/.replaced").values() if data is not False]


def corrected(path):
    """A person paints a pixel."""
    mask = load(path)
    mask[47, 0] = 1
    return Path(save(path, mask)).read_bytes()


@pytest.mark.parametrize("flag", FLAGS)
@pytest.mark.parametrize("target", TARGETS)
def test_a_dataset_can_grow_and_shrink(target, flag):
    add_items("d", range(12))
    ran(f"convert d {target} -o o")
    before = splits_in("o")
    add_items("d", range(12, 20), ["bird", "dog"])
    os.remove("d/p3.json")
    ran(f"convert d {target} -o o {flag}")
    after = splits_in("o")
    assert names_in("o") == ["background", "cat", "dog", "bird"]
    assert after.keys() == {f"p{number}" for number in range(20)} - {"p3"}
    assert all(len(splits) == 1 for splits in after.values())
    assert all(after[name] == before[name] for name in before.keys() - {"p3"})
    assert list(after.values()).count({"val"}) == (4 if "--for" in target else 6)
    assert not any(path.name.startswith("p3") for path in visible("o"))
    if not any(word in target for word in ("per-class", "instances", "tile")):
        assert wrong_masks("o") == []
    assert any(b"p3" in data for data in replaced()) or list(Path("o/.replaced").rglob("p3*"))


@pytest.mark.parametrize("target", TARGETS)
def test_another_seed_leaves_each_item_in_one_split(target):
    add_items("d", range(10))
    ran(f"convert d {target} -o o")
    before = splits_in("o")
    ran(f"convert d {target} -o o --seed 3 --overwrite")
    ran(f"convert d {target} -o fresh --seed 3")
    assert splits_in("o") == splits_in("fresh") != before
    assert contents("o").keys() == contents("fresh").keys()
    ran(f"convert d {target} -o o --overwrite")
    assert splits_in("o") == splits_in("fresh")
    ran(f"convert d {target} -o o --seed 0 --overwrite")
    assert splits_in("o") == before


def test_new_coco_categories_come_last_and_yolo_rows_follow():
    add_items("d", range(4))
    for flag in ("", "--resume"):
        ran(f"convert d --to coco --remap-ids -o c {flag}")
        ran(f"convert d --to yolo -o y {flag}")
        add_item("d", 4, ["bird"])
    categories = load_json("c/annotations.json")["categories"]
    assert [(c["id"], c["name"]) for c in categories] == [(0, "cat"), (1, "dog"), (2, "bird")]
    assert Path("y/labels/p4.txt").read_text()[:2] == "2 "


@pytest.mark.parametrize("target", ["index", "coco", "ids"])
def test_a_new_export_with_other_ids_keeps_the_numbers(target):
    coco("x.json", annotation(category_id=2), categories=[(1, "cat"), (2, "dog")])
    ran(f"convert x.json --to {target} -o o")
    coco("x.json", annotation(category_id=3), categories=[(1, "bird"), (2, "cat"), (3, "dog")])
    assert "These are new, and come last: 'bird'" in ran(
        f"convert x.json --to {target} -o o --resume"
    )
    assert names_in("o") == ["background", "cat", "dog", "bird"]
    if target == "coco":
        assert load_json("o/annotations.json")["annotations"][0]["category_id"] == 2
    else:
        assert load("o/a.png").max() == 2


def test_a_new_stored_value_comes_last():
    save("m/a.png", stripes(0, 38, 75))
    ran("convert m --from ids -o o")
    save("m/b.png", stripes(0, 50, 75))
    ran("convert m --from ids -o o --resume")
    assert [np.unique(load(f"o/{name}.png")).tolist() for name in "ab"] == [[0, 1, 2], [0, 2, 3]]


def test_names_for_the_same_values_are_no_new_classes():
    save("m/a.png", stripes(0, 1, 2))
    ran("convert m -o o")
    write("m/classes.txt", "background\ncat\ndog\n")
    ran("convert m -o o --resume")
    assert names_in("o") == ["background", "cat", "dog"]
    assert np.array_equal(load("o/a.png"), stripes(0, 1, 2))


def test_a_class_that_left_keeps_its_number():
    add_item("d", 0, ["cat"]), add_item("d", 1, ["dog"])
    ran("convert d -o o")
    os.remove("d/p0.json")
    assert "although this run has none of them: 'cat'" in ran("convert d -o o --resume")
    assert names_in("o") == ["background", "cat", "dog"] and wrong_masks("o") == []


def test_an_item_that_returns_gets_its_old_split():
    add_items("d", range(10))
    ran("convert d --for mmseg -o o")
    before = splits_in("o")
    name = next(name for name in before if before[name] == {"val"})
    shutil.move(f"d/{name}.json", "away.json")
    add_items("d", range(10, 15))
    ran("convert d --for mmseg -o o --resume")
    shutil.move("away.json", f"d/{name}.json")
    ran("convert d --for mmseg -o o --resume")
    assert before.items() <= splits_in("o").items()


@pytest.mark.parametrize("target", ["--for mmseg", f"--to index {SPLIT}"])
def test_a_second_folder_of_labels_changes_names_but_no_split_and_no_edit(target):
    add_items("d/week1", range(10))
    ran(f"convert d {target} -o o")
    before, mine = splits_in("o"), corrected(masks_in("o")[0])
    add_items("d/week2", range(10, 20))
    for suffix in (".json", ".jpg"):  # The same name twice makes a trainer's names longer.
        shutil.copy(f"d/week1/p0{suffix}", "d/week2")
    ran(f"convert d {target} -o o --resume")
    assert before.items() <= splits_in("o").items()
    assert len(masks_in("o")) == 21 and replaced() == []
    assert [path.read_bytes() for path in masks_in("o")].count(mine) == 1


@pytest.mark.parametrize("target", ["--for mmseg", "--to index"])
def test_a_dataset_that_was_moved_is_the_same_source(target):
    add_items("d", range(10))
    ran(f"convert d {target} -o o")
    os.rename("d", "renamed"), os.remove("renamed/p3.json")
    ran(f"convert renamed {target} -o o --resume")
    assert len(masks_in("o")) == 9


def test_one_file_can_be_converted_again_by_itself():
    add_items("d", range(4))
    ran("convert d -o o")
    add_item("d", 1, ["dog"])
    ran("convert d/p1.json -o o --overwrite")
    assert len(masks_in("o")) == 4 and wrong_masks("o") == [] and load("o/p1.png")[20, 6] == 0


@pytest.mark.parametrize("flag", FLAGS)
@pytest.mark.parametrize("target", [t for t in TARGETS if "tile" not in t])
def test_another_source_joins_the_folder_or_takes_its_place_whole(target, flag):
    add_items("d", range(10))
    add_items("next_week", range(10, 15), ["bird", "dog"])
    ran(f"convert d {target} -o o")
    before, files = splits_in("o"), contents("o")
    output = ran(f"convert next_week {target} -o o {flag}")
    after = splits_in("o")
    assert names_in("o") == ["background", "cat", "dog", "bird"]
    assert all(len(splits) == 1 for splits in after.values())
    if "give both of their paths" in output:
        assert len(after) == 5
        labels = [data for name, data in files.items() if name.endswith(("train.json", ".csv"))]
        assert set(labels) <= set(replaced())
    else:
        assert len(after) == 15 and before.items() <= after.items() and replaced() == []
    if "per-class" not in target and "instances" not in target:
        assert wrong_masks("o") == []


def test_the_lists_name_the_photos_of_both_sources():
    for folder, number in (("d", 0), ("e", 1)):
        save(f"{folder}/masks/p{number}.png", np.ones(SIZE[::-1], np.uint8))
        save(f"{folder}/images/p{number}.jpg", scene(number))
        ran(f"convert {folder} --num-classes 2 -o o --overwrite")
    lines = Path("o/all.txt").read_text().splitlines()
    assert lines == ["../d/images/p0.jpg p0.png", "../e/images/p1.jpg p1.png"]


def test_a_file_of_another_source_with_the_same_name_is_set_aside():
    add_items("d", range(4)), add_item("e", 0, ["bird"])
    ran("convert d -o o")
    first = Path("o/p0.png").read_bytes()
    ran("convert e -o o --overwrite")
    assert replaced() == [first] and len(masks_in("o")) == 4 and wrong_masks("o") == []


def test_a_palette_gets_its_numbers_unless_another_source_stays():
    add_items("d", range(3)), add_items("e", [3], ["cat"])
    write("p.txt", "background\ndog\ncat\n")
    ran("convert d -o o")
    mine = corrected("o/p0.png")
    assert "cannot-resume" in ran("convert d -o o --palette p.txt --resume", 2)
    ran("convert d -o o --palette p.txt --overwrite")
    assert names_in("o") == ["background", "dog", "cat"] and replaced() == [mine]
    ran("convert e -o o --overwrite")
    write("p.txt", "background\ncat\ndog\n")
    before = contents("o")
    assert "mixed-numbers" in ran("convert d -o o --palette p.txt --overwrite", 2)
    assert contents("o") == before and wrong_masks("o") == []


def test_a_palette_that_grew_at_its_end_can_be_resumed():
    add_items("d", range(3))
    write("p.txt", "background\ndog\ncat\n")
    ran("convert d -o o --palette p.txt")
    add_item("d", 3, ["bird"]), write("p.txt", "background\ndog\ncat\nbird\n")
    ran("convert d -o o --palette p.txt --resume")
    assert names_in("o") == ["background", "dog", "cat", "bird"]


def test_a_new_map_gets_its_numbers():
    add_items("d", range(3))
    ran("convert d -o o")
    ran("convert d -o o --map cat=ignore --overwrite")
    assert names_in("o") == ["background", "dog"]


def test_the_folders_palette_is_not_left_to_describe_other_numbers():
    add_items("d", range(3))
    ran("convert d -o o")
    line = "convert d -o o --palette o/palette.yml --overwrite"
    assert "is one of the inputs" in ran(f"{line} --map cat=ignore", 2)
    ran(line)


@pytest.mark.parametrize("trainer", ["nnunet", "bonnetal"])
def test_an_ignore_value_that_moves_never_becomes_a_class(trainer):
    add_items("d", range(5), ["cat", "ant"])
    line = f"convert d --for {trainer} --map ant=ignore -o o"
    ran(line)
    path = masks_in("o")[0]
    corrected(path), add_item("d", 5, ["dog"])
    before = contents("o")
    assert "mixed-numbers" in ran(f"{line} --resume", 2) and contents("o") == before
    ran(f"{line} --overwrite")
    assert names_in("o") == ["background", "cat", "dog"] and load(path)[20, 42] == 3


@pytest.fixture
def predictions():
    for number in range(3):
        save(f"predictions/p{number}.png", np.ones(SIZE[::-1], np.uint8))
        save(f"photos/p{number}.jpg", scene(number))
    write("classes.txt", "background\ncat\ndog\n")
    line = "convert predictions --to labelme --palette classes.txt --images photos -o photos"
    ran(line)
    edit("photos/p0.json", '"cat"', '"dog"')
    return line


def test_resume_keeps_a_correction_and_overwrite_keeps_a_copy(predictions):
    mine = Path("photos/p0.json").read_bytes()
    assert "Add --resume" in ran(predictions, 2)
    for _ in range(2):
        assert "p0.json: was kept" in ran(f"{predictions} --resume")
        assert Path("photos/p0.json").read_bytes() == mine
    assert "Moved 1 file that you had edited" in ran(f"{predictions} --overwrite")
    assert b'"cat"' in Path("photos/p0.json").read_bytes()
    edit("photos/p0.json", '"cat"', '"bird"')
    ran(f"{predictions} --overwrite")
    assert mine in replaced("photos") and len(replaced("photos")) == 2


def test_resume_says_when_the_source_of_an_edited_file_has_changed_too(predictions):
    save("predictions/p0.png", np.zeros(SIZE[::-1], np.uint8))
    assert "its source has changed too" in ran(f"{predictions} --resume")


def test_a_dry_run_says_what_would_move_and_moves_nothing(predictions):
    before = contents(".")
    assert "Would move 1 file that you had edited" in ran(f"{predictions} --overwrite --dry-run")
    assert "was kept" in ran(f"{predictions} --resume --dry-run")
    assert contents(".") == before


def test_a_file_that_appears_after_ctrl_c_is_kept(monkeypatch):
    add_items("d", range(3))

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("maskconv.pipeline.steps.process", interrupt)
        ran("convert d --to labelme -o o", 130)
    mine = Path(labelme("o/p1.json", shape("dog"))).read_bytes()
    assert "was kept" in ran("convert d --to labelme -o o --resume")
    assert Path("o/p1.json").read_bytes() == mine and len(visible("o")) == 4


def test_overwrite_keeps_a_copy_in_a_folder_without_a_journal():
    add_items("d", range(2))
    write("o/p0.png", "mine"), write("o/palette.yml", "- mine")
    ran("convert d -o o --overwrite")
    assert sorted(replaced()) == [b"- mine", b"mine"]


def test_an_edited_config_is_kept_and_is_an_error_once_it_is_outdated():
    add_items("d", range(10))
    ran("convert d --for mmseg -o o")
    edit("o/dataset.py", "batch_size=2", "batch_size=8")
    add_item("d", 10, ["cat"])
    only(maskconv.convert("d", "o", trainer="mmseg", resume=True), "kept-file")
    add_item("d", 11, ["bird"])
    report = maskconv.convert("d", "o", trainer="mmseg", resume=True)
    assert "outdated-file" in rules(report) and not report.ok
    assert "batch_size=8" in Path("o/dataset.py").read_text()
    os.rename("o/dataset.py", "mine.py")
    assert maskconv.convert("d", "o", trainer="mmseg", resume=True).ok


def test_an_edited_palette_is_kept_until_it_lacks_a_class():
    add_items("d", range(3))
    ran("convert d -o o")
    edit("o/palette.yml", "classes:", "classes:  # mine")
    mine = Path("o/palette.yml").read_bytes()
    ran("convert d -o o --resume")
    assert Path("o/palette.yml").read_bytes() == mine
    add_item("d", 3, ["bird"])
    ran("convert d -o o --resume")
    assert replaced() == [mine] and names_in("o")[-1] == "bird"


@pytest.mark.parametrize("flag", FLAGS)
def test_an_item_that_a_person_moved_stays_in_its_new_split(flag):
    add_items("d", range(10))
    ran("convert d --for mmseg -o o")
    name = next(Path("o/ann_dir/train").iterdir()).stem
    shutil.move(f"o/ann_dir/train/{name}.png", "o/ann_dir/val")
    shutil.move(f"o/img_dir/train/{name}.jpg", "o/img_dir/val")
    ran(f"convert d --for mmseg -o o --strict {flag}")
    assert splits_in("o")[name] == {"val"}


def test_the_output_of_a_source_that_now_fails_leaves_the_folder():
    add_items("d", range(10))
    ran("convert d --for mmseg -o o")
    before, good = splits_in("o"), Path("d/p0.json").read_bytes()
    write("d/p0.json", good[:50])
    assert "whose source now has an error" in ran("convert d --for mmseg -o o --resume", 1)
    assert "p0" not in splits_in("o") and len(replaced()) == 2
    write("d/p0.json", good)
    ran("convert d --for mmseg -o o --resume")
    assert splits_in("o") == before


def test_the_cache_of_ultralytics_goes_when_a_label_changes():
    add_items("d", range(5))
    ran("convert d --for ultralytics -o o")
    write("o/labels/train.cache", "cached")
    ran("convert d --for ultralytics -o o --resume")
    assert os.path.exists("o/labels/train.cache")
    add_item("d", 0, ["dog", "cat"])
    ran("convert d --for ultralytics -o o --resume")
    assert not os.path.exists("o/labels/train.cache")


def test_a_split_that_no_longer_exists_leaves_no_folder():
    add_items("d", range(10))
    ran("convert d --for bonnetal --split train=0.6,val=0.2,test=0.2 -o o")
    ran("convert d --for bonnetal -o o --resume")
    assert os.path.isdir("o/test")
    ran("convert d --for bonnetal --split train=0.8,val=0.2 -o o --overwrite")
    assert not os.path.exists("o/test") and not os.path.exists("o/.replaced")


@pytest.mark.parametrize("name", ["../mine.txt", "link/mine.txt", "..\\mine.txt"])
def test_a_journal_cannot_lead_to_files_outside_its_folder(name):
    add_items("d", range(2)), write("mine.txt", "mine")
    ran("convert d -o o")
    if name.startswith("link"):
        try:
            os.symlink("..", "o/link")
        except OSError:
            pytest.skip("This system makes no links")
    with open("o/.maskconv.jsonl", "a") as file:
        file.write(f'{{"wrote": {{"{name}": "0"}}}}\n'.replace("\\", "\\\\"))
    cli("convert d -o o --overwrite")
    assert Path("mine.txt").read_text() == "mine"


@pytest.fixture
def listed():
    add_items("d", range(15))
    write("d/train.txt", "".join(f"p{number}\n" for number in range(8)))
    write("d/val.txt", "p8\np9\n")


@pytest.mark.usefixtures("listed")
def test_photos_that_no_list_names_are_a_question_whose_answers_keep_the_lists():
    lines = ran("convert d --for mmseg -o o", 2).split("maskconv ")[1:]
    sizes = []
    for line in lines:
        shutil.rmtree("o", ignore_errors=True)
        ran(line)
        splits = splits_in("o")
        assert all(splits[f"p{n}"] == {"train" if n < 8 else "val"} for n in range(10))
        sizes.append([list(splits.values()).count({name}) for name in ("train", "val")])
    assert sizes == [[12, 3], [13, 2], [8, 2]]


def test_a_grown_dataset_with_lists_can_be_resumed(listed):
    ran("convert d --for mmseg --unlisted skip -o o")
    ran("convert d --for mmseg --unlisted share -o o --resume")
    before = splits_in("o")
    add_items("d", range(15, 20))
    ran("convert d --for mmseg --unlisted share -o o --resume")
    assert before.items() <= splits_in("o").items() and len(splits_in("o")) == 20


def after(change, src="d", **keywords):
    add_items("d", range(3))
    maskconv.convert("d", "o", split="train=1")
    change()
    return maskconv.convert(src, "o", split="train=1", **keywords)


def with_an_outdated_list():
    write("o/train.txt", "p0.png\n"), add_item("d", 3, ["cat"])


def with_an_unreadable_source():
    maskconv.convert(coco("x.json", annotation()), "o")
    return maskconv.convert(write("x.json", "{"), "o", source="coco", resume=True)


RULE_CASES = {
    "kept-file": ("was kept", lambda: after(lambda: corrected("o/p0.png"), resume=True)),
    "outdated-file": ("no longer fits", lambda: after(with_an_outdated_list, resume=True)),
    "mixed-numbers": (
        "another source",
        lambda: after(lambda: add_item("e", 3, ["dog"]), "e", palette=["dog"], unlabeled="ignore"),
    ),
    "stale-output": ("a.png", with_an_unreadable_source),
}


@pytest.mark.parametrize("target", ["--for mmseg", f"--to index {SPLIT}", f"--to coco {SPLIT}"])
@pytest.mark.parametrize("pause", [False, True])
def test_a_photo_that_returns_under_another_name_keeps_its_split(target, pause):
    add_items("d", range(20))
    ran(f"convert d {target} -o o")
    before = splits_in("o")
    for number in range(10):
        os.remove(f"d/p{number}.json")
    if pause:
        ran(f"convert d {target} -o o --resume")
    for number in range(10):
        add_item("d", number + 100, ["cat"])
        shutil.move(f"d/p{number}.jpg", f"d/p{number + 100}.jpg")
    ran(f"convert d {target} -o o --resume")
    assert all(splits_in("o")[f"p{n + 100}"] == before[f"p{n}"] for n in range(10))


def test_a_new_export_from_roboflow_keeps_the_splits():
    for export in (1, 2):
        shutil.rmtree("d", ignore_errors=True)
        for number in range(10 * export):
            name = f"d/p{number}_jpg.rf.{(number + 1) * export * 7919**11 % 16**32:032x}"
            labelme(f"{name}.json", shape(), size=SIZE)
            save(f"{name}.jpg", scene(100 * export + number))
        before = splits_in("o")
        ran("convert d --for mmseg -o o --resume")
    assert len(before) == 10 and before.items() <= splits_in("o").items()


def test_a_source_that_was_displaced_gets_its_splits_back():
    add_items("d", range(10)), add_items("e", range(10))
    for number in range(10):
        save(f"e/p{number}.jpg", scene(50 + number))
    ran("convert d --for mmseg -o o")
    val = {path.read_bytes() for path in Path("o/img_dir/val").iterdir()}
    ran("convert e --for mmseg -o o --resume")
    ran("convert d e --for mmseg -o o --resume")
    ours = {path.read_bytes() for path in Path("o/img_dir/val").glob("d_*")}
    assert ours == val


def test_a_class_that_a_map_made_is_not_renamed_when_the_map_goes():
    save("m/a.png", stripes(0, 1, 2)), write("m/classes.txt", "background\ncar\nbus\n")
    ran("convert m -o o --map car=vehicle,bus=vehicle")
    ran("convert m -o o --overwrite")
    assert names_in("o") == ["background", "vehicle", "car", "bus"]


def test_a_dry_run_knows_that_an_edited_file_is_outdated():
    assert "outdated-file" in rules(after(with_an_outdated_list, resume=True, dry_run=True))
