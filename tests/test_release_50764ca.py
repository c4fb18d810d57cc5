"""The folders that release 50764ca wrote, with journal 2, can grow.

The archive never changes. It holds the dataset `d`, and a folder for each line of its
`commands.txt`. `two-seeds` was written for mmseg, and then again with `--seed 3 --overwrite`.
"""

import os
from pathlib import Path
from zipfile import ZipFile

import pytest
from builders import ROOT, cli, contents, write
from folders import add_items, names_in, splits_in, visible, wrong_masks

ARCHIVE = ROOT / "tests/release/50764ca.zip"
with ZipFile(ARCHIVE) as archive:
    TARGETS = dict(line.split(": ") for line in archive.read("commands.txt").decode().splitlines())


def unpack(*folders):
    with ZipFile(ARCHIVE) as archive:
        names = [name for name in archive.namelist() if name.partition("/")[0] in folders]
        archive.extractall(members=names)


@pytest.mark.parametrize("flag", ["--resume", "--overwrite"])
@pytest.mark.parametrize("name", TARGETS)
def test_its_folder_keeps_the_numbers_the_splits_and_an_edit(name, flag):
    unpack("d", name)
    before = splits_in(name)
    edited = next((path for path in visible(name) if path.stem in ("p1", "p1_0000")), None)
    mine = edited and Path(write(edited, edited.read_bytes() + b"\n")).read_bytes()
    add_items("d", range(8, 20), ["bird", "dog"])
    os.remove("d/p2.json")
    result = cli(f"convert d {TARGETS[name]} -o {name} {flag}")
    assert result.exit_code == 0, result.output
    after = splits_in(name)
    assert names_in(name) == ["background", "cat", "dog", "bird"] and wrong_masks(name) == []
    assert "p2" not in after and all(len(splits) == 1 for splits in after.values())
    assert {key: after[key] for key in before if key != "p2"}.items() <= before.items()
    if edited:
        assert mine in contents(name).values()
        assert (edited.read_bytes() == mine) == (flag == "--resume")


@pytest.mark.parametrize("name", ["mmseg", "paddleseg", "nnunet", "voc", "index", "yolo"])
def test_another_source_can_join_its_folder(name):
    unpack("d", name)
    before = splits_in(name)
    add_items("e", range(8, 14), ["bird"])
    assert cli(f"convert e {TARGETS[name]} -o {name} --overwrite").exit_code == 0
    after = splits_in(name)
    assert len(after) == 14 and before.items() <= after.items() and wrong_masks(name) == []


def test_the_copies_that_it_left_in_two_splits_are_moved_away():
    unpack("d", "two-seeds")
    assert max(map(len, splits_in("two-seeds").values())) == 2
    assert "stale-output" in cli("check --config two-seeds").output
    assert cli("convert d --for mmseg -o two-seeds --resume --strict").exit_code == 0
    assert max(map(len, splits_in("two-seeds").values())) == 1
