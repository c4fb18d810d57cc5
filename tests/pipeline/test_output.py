"""No input is replaced, and an output folder has one meaning."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from builders import (
    COLORS,
    annotation,
    cli,
    coco,
    colored,
    contents,
    convert,
    findings_of,
    labelme,
    load,
    load_json,
    only,
    photo,
    rules,
    save,
    shape,
    stripes,
    write,
)
from processes import JOB, is_gone, long_job, start, wait_until, written

from maskconv import check

posix_only = pytest.mark.skipif(os.name == "nt", reason="Windows has no such names or signals")


def refused(line):
    """The message of a command that must stop before it changes anything."""
    before, result = contents("."), cli(line)
    assert result.exit_code == 2 and "output-exists" in result.stderr, result.output
    assert contents(".") == before
    return result.stderr


def color_mask(path, index=1):
    return save(path, colored(stripes(0, index)))


@pytest.fixture(autouse=True)
def _palette():
    write("palette.json", COLORS)


def test_copies_of_photos_are_outputs_too():
    for folder, size in (("d", (32, 24)), ("e", (64, 48))):
        labelme(f"{folder}/a.json", shape(), size=size)
        photo(f"{folder}/a.jpg", size)
    assert cli("labelme2coco d -o o --copy-images --split train=1").exit_code == 0
    assert "a.jpg" in refused("labelme2coco e -o o --copy-images --split val=1")


@pytest.mark.parametrize("flag", ["", "--overwrite"])
def test_a_copy_never_replaces_a_photo_of_the_users(flag):
    labelme("d/a.json", shape())
    photo("d/a.jpg")
    cli("labelme2coco d -o o")
    write("o/images/a.jpg", "mine")
    assert "--overwrite" not in refused(f"labelme2coco d -o o --copy-images {flag}")


def test_its_own_copies_are_replaced_on_request():
    labelme("d/a.json", shape())
    photo("d/a.jpg")
    for flag in ("", "--overwrite", "--resume"):
        result = cli(f"labelme2coco d -o d/o --copy-images --images d --strict {flag}")
        assert result.exit_code == 0


@pytest.mark.parametrize("flag", ["", "--overwrite", "--resume"])
@pytest.mark.parametrize("name", ["a", "b"])
def test_a_subfolder_with_labels_is_no_output_folder(name, flag):
    color_mask("m/a.png"), color_mask(f"m/val/{name}.png", 2)
    assert "--overwrite" not in refused(f"rgb2index m --palette palette.json -o m/val {flag}")


def test_its_own_output_inside_the_input_is_not_read_again():
    save("m/a.png", stripes(0, 1))
    for flag in ({}, {"overwrite": True}):
        assert convert("m", "index", out="m/out", **flag).files.read == 1


@pytest.mark.parametrize("flag", ["", "--overwrite"])
@pytest.mark.parametrize(
    "line",
    [
        "labelme2index ann -o images",
        "labelme2index ann -o images --images .",
        "coco2index annotations/x.json -o images",
        "rgb2index masks --palette palette.json --images . -o images",
    ],
)
def test_a_photo_is_never_replaced_by_its_mask(line, flag):
    photo("images/a.png")
    labelme("ann/a.json", shape(), name="../images/a.png")
    coco("annotations/x.json", annotation(), images=["a.png"])
    color_mask("masks/a.png")
    assert "--overwrite" not in refused(f"{line} {flag}")


def test_the_class_table_is_an_input():
    color_mask("m/a.png"), color_mask("m/b.png")
    write("o/train.txt", "0 0 0 background\n255 0 0 cat\n")
    line = "rgb2index m --palette o/train.txt -o o --split train=0.5,val=0.5 --overwrite"
    assert "is one of the inputs" in refused(line)


@pytest.mark.parametrize("name", ["a.json", "palette.yml"])
def test_the_advice_keeps_an_edit(name):
    save("in/a.png", stripes(0, 1))
    line = "convert in --from index --to labelme -o o"
    cli(line)
    assert "Add --resume" in refused(line)
    write(f"o/{name}", Path("o", name).read_text().replace("class_1", "corrected"))
    assert "--overwrite" not in refused(line)


def test_resume_replaces_only_what_its_run_wrote():
    save("in/a.png", stripes(0, 1))
    cli("index2rgb in -o o")
    save("in/b.png", stripes(0, 1)), write("o/b.png", "mine")
    assert "kept-file" in cli("index2rgb in -o o --resume").output
    assert Path("o/b.png").read_text() == "mine"


def test_the_advice_keeps_a_palette_that_may_be_edited():
    color_mask("m/a.png")
    cli("palette m")
    assert "moves it to .replaced" in refused("palette m")


FOLDERS = [".", "a", "a/b", "a/b/c", "a/images", "d", "d/images", "images"]


@pytest.mark.parametrize("seed", range(150))
def test_no_choice_of_folders_changes_an_input(seed):
    rng = np.random.default_rng(seed)
    src, photos, out = (str(rng.choice(FOLDERS)) for _ in range(3))
    source = str(rng.choice(["rgb", "labelme", "coco"]))
    target = str(rng.choice(["index", "labelme", "coco"]))
    suffix = ".jpg" if photos == src and source == "rgb" else str(rng.choice([".png", ".jpg"]))
    keys = ["x", "b/x", "images/x"][: rng.integers(1, 4)]
    for key in keys:
        photo(f"{photos}/{key}{suffix}")
    for key in keys:
        named = os.path.relpath(f"{photos}/{key}{suffix}", os.path.dirname(f"{src}/{key}"))
        if source == "rgb":
            color_mask(f"{src}/{key}.png")
        elif source == "labelme":
            labelme(f"{src}/{key}.json", shape(), name=named)
    if source == "coco":
        coco(f"{src}/annotations.json", annotation(), images=[key + suffix for key in keys])
    options = {
        "palette": write(f"{rng.choice(FOLDERS)}/train.txt", "0 0 0 background\n255 0 0 cat\n"),
        "images": photos if source != "labelme" or rng.integers(2) else None,
        "split": "train=1" if rng.integers(2) else None,
        "copy_images": target == "coco" != source and bool(rng.integers(2)),
    }
    inputs = contents(".").items()
    for flag in ({}, {"overwrite": True}, {"resume": True}, {"overwrite": True}):
        findings_of(convert, src, source, target, out, **options, **flag)
        assert inputs <= contents(".").items()


@pytest.mark.parametrize(("target", "name"), [("coco", "test.json"), ("index", "test.txt")])
def test_an_old_split_leaves_the_folder(target, name):
    for number in range(10):
        labelme(f"d/{number}.json", shape())
    convert("d", "labelme", target, split="train=0.6,val=0.2,test=0.2", remap_ids=target == "coco")
    again = {"split": "train=0.8,val=0.2", "overwrite": True, "remap_ids": target == "coco"}
    assert convert("d", "labelme", target, **again).findings == check("out").findings == ()
    assert not os.path.exists(f"out/{name}")


@pytest.mark.parametrize("broken", ["{", annotation(category_id=9)])
def test_the_output_of_a_file_that_now_fails_is_stale(broken):
    convert(coco("x.json", annotation()), "coco", "coco")
    write("x.json", broken) if broken == "{" else coco("x.json", broken)
    report = convert("x.json", "coco", "coco", overwrite=True)
    is_moved = os.path.exists("out/.replaced/annotations.json")
    assert not report.ok and is_moved != ("stale-output" in rules(report))
    assert is_moved != os.path.exists("out/annotations.json")


def test_an_input_in_the_output_folder_is_not_stale():
    labelme("d/a.json", shape())
    convert("d", "labelme", "coco")
    assert convert("out/annotations.json", "coco").findings == ()
    assert os.path.exists("out/annotations.json")


def test_resume_checks_the_photos_as_a_fresh_run_does():
    color_mask("m/a.png"), photo("ph/a.jpg", (64, 48))
    convert("m", "rgb", palette=COLORS)
    resumed = convert("m", "rgb", palette=COLORS, images="ph", resume=True)
    assert rules(resumed) == ["size-mismatch"] and not os.path.exists("out/a.png")


def test_resume_redoes_a_mask_whose_photo_gave_it_another_size():
    labelme("d/a.json", shape(), imageWidth=None, imageHeight=None)
    photo("d/a.jpg")
    convert("d", "labelme")
    assert convert("d", "labelme", resume=True).files.skipped == 1
    photo("d/a.jpg", (64, 48))
    assert convert("d", "labelme", resume=True).ok and load("out/a.png").shape == (48, 64)


def test_the_journal_holds_only_the_options_that_were_changed():
    convert(color_mask("a.png"), "rgb", palette=COLORS, colormap=True)
    head = Path("out/.maskconv.jsonl").read_text().splitlines()[0]
    assert load_json(write("head.json", head)).keys() == {
        *("version", "from", "to", "palette", "colormap")
    }


@posix_only
def test_a_busy_folder_is_refused_and_a_killed_run_frees_it():
    long_job()
    cli([*JOB, "-o", "out"])
    shutil.rmtree("out/0")
    first = start(*JOB, "-o", "out", "--overwrite", "--colormap", "--workers", 2)
    wait_until(lambda: any(path.parent.name == "0" for path in written()))
    os.killpg(first.pid, signal.SIGSTOP)
    workers = first.children(recursive=True)
    try:
        second = cli([*JOB, "-o", "out", "--overwrite"])
    finally:
        os.killpg(first.pid, signal.SIGKILL)
    assert second.exit_code == 2 and "output-busy" in second.stderr
    first.communicate(timeout=60)
    wait_until(lambda: all(map(is_gone, workers)))
    for path in ("out", "out/1", "."):
        assert "unfinished-run" in rules(check(path))
    assert cli([*JOB, "-o", "out", "--colormap", "--resume"]).exit_code == 0
    assert check("out").findings == ()


@posix_only
@pytest.mark.parametrize("target", ["coco", "labelme"])
def test_a_name_that_is_not_text_fails_alone(target):
    odd = color_mask(os.fsdecode(b"m/\xff\xfe.png"))
    color_mask("m/a.png")
    report = convert("m", "rgb", target, palette=COLORS)
    assert only(report, "unwritable-name").path == odd and report.files.written == 1
    assert check("out").ok


@posix_only
@pytest.mark.parametrize("name", ["a\nb", "a\rb", "a\tb"])
def test_a_name_cannot_break_a_line_of_a_list(name):
    for key in (name, "c d"):
        color_mask(f"m/{key}.png"), photo(f"ph/{key}.jpg")
    only(convert("m", "rgb", palette=COLORS, images="ph"), "unwritable-name")
    assert Path("out/all.txt").read_bytes() == b"../ph/c d.jpg\tc d.png\n"
