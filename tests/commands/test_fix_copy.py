"""The links in the copy that `fix` makes, and what a stopped `fix` leaves behind."""

import errno
import os
import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from builders import cli, contents, load, photo, save, stripes, write
from processes import long_job, start, wait_until

import maskconv

posix = pytest.mark.skipif(os.name == "nt", reason="It needs links and signals")
WHITE, RIGHT = stripes(0, 255), stripes(0, 1)


def fix(out="deep/er/fixed"):
    return maskconv.fix("d", out=out, num_classes=2, workers=1)


@posix
def test_a_link_is_copied_as_a_link_to_the_same_place():
    save("d/masks/a.png", WHITE)
    photo("store/a.jpg")
    write("d/.annex/notes", "hidden")
    write("d/readme.md", "text")
    targets = {
        "images": "../store",
        "whole": os.path.abspath("store/a.jpg"),
        "annexed": ".annex/notes",
        "inner.md": "readme.md",
        "broken": "../nowhere",
    }
    for name, target in targets.items():
        os.symlink(target, f"d/{name}")
    assert fix().changes
    for name in targets.keys() - {"inner.md"}:
        assert os.path.islink(f"deep/er/fixed/{name}")
        assert os.path.realpath(f"deep/er/fixed/{name}") == os.path.realpath(f"d/{name}")
    assert os.readlink("deep/er/fixed/images") == "../../../store"
    assert os.readlink("deep/er/fixed/whole") == targets["whole"]
    assert os.readlink("deep/er/fixed/inner.md") == "readme.md"


@posix
@pytest.mark.parametrize("dry_run", [False, True])
def test_a_label_behind_a_link_is_corrected_in_the_copy_only(dry_run):
    save("store/deep/a.bmp", WHITE)
    save("store/blank.png", stripes(0))
    save("single.png", WHITE)
    save("d/masks/own.png", WHITE)
    os.symlink("../../store", "d/masks/more")
    os.symlink("../../single.png", "d/masks/b.png")
    os.symlink("own.png", "d/masks/again.png")
    before = contents("store"), contents("d"), Path("single.png").read_bytes()
    report = maskconv.fix("d", num_classes=2, dry_run=dry_run)
    assert report.ok and len(report.changes) == 4
    assert before == (contents("store"), contents("d"), Path("single.png").read_bytes())
    if not dry_run:
        for name in ("more/deep/a", "b", "own", "again"):
            assert np.array_equal(load(f"fixed/masks/{name}.png"), RIGHT)
        assert os.path.samefile("fixed/masks/more/blank.png", "store/blank.png")


def hidden():
    return sorted(Path().glob(".maskconv-*"))


def running_fix():
    long_job()
    process = start("fix", "in", "--palette", "palette.json", "--workers", 2, "-o", "big")
    wait_until(lambda: list(Path().glob(".maskconv-*/work/tmp*/out/*/*.png")))
    return process


@posix
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_stopped_fix_leaves_nothing(number, status):
    process = running_fix()
    process.send_signal(number)
    _, stderr = process.communicate(timeout=60)
    assert process.returncode == status and "--resume" not in stderr
    assert sorted(os.listdir()) == ["in", "palette.json"]


@posix
def test_the_next_fix_removes_a_killed_copy_and_nothing_else():
    save("d/a.png", WHITE)
    process = running_fix()
    os.killpg(process.pid, signal.SIGSTOP)
    try:
        (theirs,) = hidden()
        mine = [
            write(f"{name}/work/notes.txt", "mine")
            for name in (".maskconv-fix-backup", ".maskconv-fix-0123456789abcdef")
        ]
        assert fix("first").ok
        assert (theirs / "work/copy").is_dir()
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
    assert fix("second").ok
    assert not theirs.exists() and all(map(os.path.exists, mine))


def full(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize(
    ("line", "failing"),
    [
        ("fix d --num-classes 2", (shutil, "copyfile")),
        ("fix d --num-classes 2", (os, "replace")),
        ("check d --report r.html", (os, "replace")),
        ("compare d d --report r.html", (os, "replace")),
        ("palette d", (os, "replace")),
        ("convert d", (os, "replace")),
    ],
)
def test_a_full_disk_advises_only_the_commands_own_flags(line, failing, monkeypatch):
    save("d/a.png", WHITE)
    monkeypatch.setattr(*failing, full)
    result, name = cli(line), line.split()[0]
    assert result.exit_code == 2 and "cannot-write" in result.output
    assert set(re.findall(r"--[a-z-]+", result.output)) == (
        {"--resume"} if name == "convert" else set()
    )
    assert not hidden()


@posix
def test_a_dead_worker_stops_a_fix_without_advising_resume():
    process = running_fix()
    process.children()[-1].kill()
    _, stderr = process.communicate(timeout=60)
    assert process.returncode == 2 and "worker-died" in stderr and "--resume" not in stderr
    assert sorted(os.listdir()) == ["in", "palette.json"]
