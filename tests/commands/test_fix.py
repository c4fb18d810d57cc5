import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from builders import (
    COLORS,
    RING,
    SAMPLES,
    annotation,
    cli,
    coco_of,
    colored,
    contents,
    findings_of,
    labelme,
    load,
    load_json,
    photo,
    rules,
    save,
    shape,
    stripes,
    words_of,
    write,
)
from configs import paddleseg
from following import printed_commands
from PIL import Image
from references import coco_masks

import maskconv

ROW = "0 0.1 0.1 0.9 0.1 0.9 0.9"


def changed(before, after):
    old, new = contents(before), contents(after)
    return sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))


def test_the_broken_sample_is_left_with_what_a_person_must_decide():
    shutil.copytree(SAMPLES / "broken", "in")
    result = cli("fix in --unsafe -o out")
    assert result.exit_code == 1 and "Your decision is needed for 4 findings" in result.output
    left = maskconv.check("out")
    assert sorted(rules(left)) == [
        "damaged-image",
        "hidden-shape",
        "sparse-ids",
        "unlisted-category",
    ]
    assert {finding.fix for finding in left.findings} == {None}
    assert changed("in", SAMPLES / "broken") == [] and "masks/good.png" not in changed("in", "out")
    assert (
        not maskconv.fix("out", out="again", unsafe=True).changes and changed("out", "again") == []
    )


def test_without_unsafe_only_the_safe_fixes_are_applied():
    report = maskconv.fix(SAMPLES / "broken", out="out")
    names = ["labelme/good.json", "masks/gray.png", "masks/one_bit.png", "masks/red.png"]
    assert changed(SAMPLES / "broken", "out") == sorted(c.path for c in report.changes) == names
    assert "--unsafe" in report.next_steps[-1] and "safe" not in {f.fix for f in report.findings}


def test_a_dry_run_lists_the_same_changes_and_writes_nothing():
    dry = maskconv.fix(SAMPLES / "broken", unsafe=True, dry_run=True)
    assert contents(".") == {} and ".maskconv-" not in json.dumps(dry.to_dict())
    assert [c[:2] for c in map(tuple, map(dict.values, dry.to_dict()["changes"]))] == [
        (change.path, change.rule)
        for change in maskconv.fix(SAMPLES / "broken", unsafe=True).changes
    ]


def test_check_ends_with_a_command_that_runs():
    save("my masks/a.png", stripes(0, 38, 75))
    *_, lead, line = cli("check 'my masks' --num-classes 3 --ignore-index none").output.splitlines()
    assert "can correct 1 finding" in lead
    words = words_of(line)[1:]
    assert cli(words).exit_code == 0 and np.array_equal(
        load(f"{words[-1]}/a.png"), stripes(0, 1, 2)
    )


def test_an_existing_folder_is_never_replaced():
    save("in/a.png", stripes(0, 255))
    for out in ("in", ".", write("out/mine.txt", "")[:3]):
        assert findings_of(maskconv.fix, "in", out=out)[0].rule == "output-exists"
    assert maskconv.fix("in", out="in/fixed").ok and load("in/fixed/a.png").max() == 1


@pytest.mark.parametrize(("values", "number"), [((0, 1, 2), 2), ((0, 1, 150), 150)])
def test_a_whole_class_beyond_the_count_is_the_users_decision(values, number):
    save("in/a.png", stripes(*values))
    report = maskconv.fix("in", num_classes=number, unsafe=True)
    assert not report.ok and changed("in", "fixed") == []


def test_a_fault_behind_another_is_fixed_in_the_same_run():
    mask = stripes(0, 1)
    mask[0, 0] = 9
    save("in/masks/a.bmp", np.dstack([mask] * 3))
    photo("in/images/a.jpg", (64, 48))
    report = maskconv.fix("in", num_classes=2, unsafe=True)
    assert not report.findings and not Path("fixed/masks/a.bmp").exists()
    assert np.array_equal(load("fixed/masks/a.png")[::2, ::2], np.where(mask == 9, 255, mask))


def test_one_command_fixes_many_files_with_two_faults():
    for number in range(400):
        save(f"in/frame {number}.png", stripes(0, 38) if number % 2 else colored(stripes(0, 1)))
    commands = {finding.commands for finding in maskconv.check("in", num_classes=2).findings}
    assert commands == {(("fix", "in", "--num-classes", "2", "-o", "fixed"),)}
    assert not maskconv.fix("in", num_classes=2).findings and len(changed("in", "fixed")) == 400


@pytest.mark.parametrize("flags", ["", "--quiet"])
def test_each_fix_command_is_printed_once_and_runs_after_the_other(flags):
    stray = stripes(0, 1)
    stray[3, 7:10] = 7
    save("in/stray.png", stray)
    save("in/deep.png", np.dstack([stripes(0, 1)] * 3))
    save("in/red.png", colored(stripes(0, 1)))
    write("fixed/mine.txt", "kept")
    commands = sorted(printed_commands(f"check in --num-classes 2 {flags}"))
    assert [words[-1] for words in commands] == ["fixed-unsafe", "fixed-2"]
    assert [cli(words).exit_code for words in commands] == [0, 1]
    assert np.array_equal(load("fixed-2/stray.png"), stray)
    assert np.array_equal(load("fixed-unsafe/stray.png"), np.where(stray == 7, 255, stray))


def test_a_finding_has_its_commands_and_facts_in_json():
    save("my masks/a.png", stripes(0, 1).astype(bool))
    (finding,) = json.loads(cli(["check", "my masks", "--json"]).stdout)["findings"]
    (line,) = finding["commands"]
    assert words_of(line) == ["maskconv", "fix", "my masks", "-o", "fixed"]
    assert finding["hint"] == f"Save it as an 8-bit gray PNG.\n{line}"
    assert finding["facts"] == {"bits": 1}


def test_a_dry_run_names_the_originals():
    save("in/masks/a.bmp", stripes(0, 255))
    save("in/images/a.png", np.zeros((50, 7, 3), np.uint8))
    (left,) = maskconv.fix("in", num_classes=2, dry_run=True).findings
    assert (left.rule, Path(left.path)) == ("size-mismatch", Path("in/masks/a.bmp"))
    assert f"but {Path('in/images/a.png')} is 7x50" in left.message


def test_a_table_above_the_masks_comes_along():
    save("in/masks/a.png", colored(stripes(0, 1, 2)))
    write("in/palette.yml", COLORS)
    assert maskconv.fix("in/masks").classes[2].name == "dog"
    assert np.array_equal(load("fixed/a.png"), stripes(0, 1, 2))


def test_with_a_config_it_names_the_settings_and_leaves_the_file():
    path = paddleseg()
    mask = next(p for p in sorted(Path().rglob("*.png")) if load(p).ndim == 2)
    truth = load(mask)
    save(mask, np.dstack([truth] * 3))
    before = contents(".")
    report = maskconv.fix(config=path)
    assert report.ok and np.array_equal(load(f"fixed/{report.changes[0].path}"), truth)
    assert any(step.startswith("Set dataset_root to ") for step in report.next_steps)
    assert {name: data for name, data in contents(".").items() if name in before} == before


@pytest.mark.parametrize(
    ("row", "fixed", "kind"),
    [
        (ROW.replace(" ", ","), ROW, "safe"),
        (ROW.replace(".", ","), ROW, "safe"),
        ("0 0.5 0.5 0.8 0.8" + ROW[1:], ROW, "safe"),
        (ROW + " 0.87", ROW, "unsafe"),
        ("0 0.1 0.1 1.4 0.1 0.9 0.9", "0 0.1 0.1 1 0.1 0.9 0.9", "unsafe"),
        ("0 0.5 0.5", "", "unsafe"),
        ("0 10 10 20 10 20 20", "0 10 10 20 10 20 20", None),
    ],
)
def test_yolo_rows(row, fixed, kind):
    write("in/labels/a.txt", f"{ROW}\n{row}\n")
    assert maskconv.check("in").findings[0].fix == kind
    maskconv.fix("in", out="safe")
    assert changed("in", "safe") == ["labels/a.txt"] * (kind == "safe")
    maskconv.fix("in", unsafe=True)
    assert Path("fixed/labels/a.txt").read_text().split() == f"{ROW} {fixed}".split()


def test_labelme_keeps_all_but_its_broken_shapes():
    broken = [shape("cat", [[1, 1]]), shape("cat", [[1, 1], [5, None], [5, 5]])]
    far = shape("CAT ", [[20, 2], [28, 2], [28, 8]], note="kept")
    labelme("in/a.json", shape(), *broken, far, custom=[1])
    maskconv.fix("in", out="safe")
    assert [one["label"] for one in load_json("safe/a.json")["shapes"]] == ["cat"] * 4
    assert not maskconv.fix("in", unsafe=True).findings
    assert load_json("fixed/a.json") == load_json("in/a.json") | {
        "shapes": [shape(), far | {"label": "cat"}]
    }


MASK_SPOILERS = [
    lambda mask: mask,
    lambda mask: np.dstack([mask] * 3),
    lambda mask: mask.astype(np.uint16),
    colored,
    lambda mask: np.array(Image.fromarray(colored(mask)).convert("L")),
]


def spoil_coco(file, rng):
    file = copy.deepcopy(file)
    ids = dict(enumerate(rng.choice(np.arange(5, 90), 2, replace=False).tolist()))
    for category in file["categories"]:
        category["id"] = ids[category["id"]]
    for one in file["annotations"]:
        one["category_id"] = ids[one["category_id"]]
        changes = [
            {"id": 0},
            {"area": 0},
            {"image_id": "1"},
            {"segmentation": one["segmentation"][0]},
        ]
        one |= changes[rng.integers(4)]
        one.pop(str(rng.choice(["iscrowd", "bbox", "none"])), None)
    return file


@pytest.mark.parametrize("seed", range(20))
def test_labels_spoiled_in_several_safe_ways_come_back_exactly(seed):
    rng, masks = np.random.default_rng(seed), {}
    write("in/palette.yml", COLORS)
    for number in range(6):
        name = f"masks/{('train', 'val')[number % 2]}/{number}.png"
        masks[name] = np.roll(stripes(*rng.permutation(3)), rng.integers(32), axis=1)
        save(f"in/{name}", MASK_SPOILERS[rng.integers(5)](masks[name]))
    far = annotation(category_id=1, segmentation=[[n + 12 for n in RING]], bbox=[14, 14, 6, 6])
    true = coco_of(annotation(), far, categories=((0, "cat"), (1, "dog")))
    for split in ("train", "val"):
        write(f"in/{split}.json", spoil_coco(true, rng))
    assert not maskconv.fix("in").findings
    for name, mask in masks.items():
        assert load(f"fixed/{name}").dtype == np.uint8 and np.array_equal(
            load(f"fixed/{name}"), mask
        )
    ((_, drawn),) = coco_masks(write("true.json", true), list(COLORS))
    for split in ("train", "val"):
        assert np.array_equal(next(coco_masks(f"fixed/{split}.json", list(COLORS)))[1], drawn)
    assert load_json("fixed/train.json")["categories"] == load_json("fixed/val.json")["categories"]
    assert not maskconv.fix("fixed", out="again", unsafe=True).changes


@pytest.mark.parametrize("seed", range(60))
def test_a_safe_fix_never_joins_or_ignores_values(seed):
    """Whatever the masks hold, pixels that differed still differ, and none becomes ignore."""
    rng = np.random.default_rng(seed)
    values = rng.choice([0, 0, 1, 1, 2, 3, 7, 38, 75, 76, 113, 128, 255], 4)
    for number in range(rng.integers(1, 5)):
        mask = stripes(*rng.choice(values, rng.integers(1, 4)))
        mask[0, : rng.integers(3)] = rng.choice(values)
        save(f"in/{number}.png", np.dstack([mask] * 3) if rng.random() < 0.3 else mask)
    maskconv.fix("in", num_classes=[None, 2, 3, 4][seed % 4])
    for path in Path("in").iterdir():
        old, new = (np.atleast_3d(load(p))[..., 0] for p in (path, f"fixed/{path.name}"))
        pairs = set(zip(old.ravel().tolist(), new.ravel().tolist(), strict=True))
        assert len(pairs) == len(np.unique(old)) == len(np.unique(new))
        assert all(before == 255 for before, after in pairs if after == 255)
    assert not maskconv.fix("fixed", out="again", num_classes=[None, 2, 3, 4][seed % 4]).changes
