"""Random histories of a dataset and its output folder, with runs that are killed at any point."""

import os
import random
import sys
from pathlib import Path

import pytest
from builders import cli, contents, load, mostly_long, save, write
from folders import (
    NAMES,
    TARGETS,
    add_item,
    names_in,
    scene,
    splits_in,
    visible,
    wrong_masks,
)

KILLED = 9


def run_until_killed(line, changes):
    """The process ends without any cleaning up, just before that many changes to files."""
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    left = [changes]

    def count_down(event, _):
        if event in ("os.rename", "os.remove", "os.rmdir"):
            left[0] -= 1
            if left[0] < 0:
                os._exit(KILLED)

    sys.addaudithook(count_down)
    try:
        os._exit(cli(line).exit_code)
    finally:
        os._exit(1)


class History:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.target = TARGETS[seed % len(TARGETS)]
        self.made = 0
        self.flags = {"--seed": 0}
        self.mine = {}  # what the user last wrote at each path of the output folder
        self.displaced = set()  # the same, for the files that a run has moved since
        self.names = None  # as of the last run that finished, while no flag asks for others
        self.splits = None
        self.log = []

    def labels(self):
        return sorted(Path("d").rglob("*.json"))

    def some_names(self):
        known = NAMES[: 2 + self.made // 5]
        return self.random.sample(known, self.random.randint(1, 2))

    def add_sources(self):
        folder = self.random.choice(["d/a", "d/a", "d/b"])
        for _ in range(self.random.randint(1, 4)):
            add_item(folder, self.made, self.some_names())
            self.made += 1

    def edit_source(self):
        path = self.random.choice(self.labels())
        add_item(path.parent, int(path.stem[1:]), self.some_names(), self.random.randint(2, 15))

    def remove_source(self):
        if len(self.labels()) > 6:
            self.random.choice(self.labels()).unlink()

    def edit_output(self):
        if not (paths := sorted(visible("o"))):
            return
        path = self.random.choice(paths)
        if path.suffix == ".jpg":
            save(path, scene(self.random.randint(1000, 2**30)))
        elif path.suffix == ".png":
            pixels = load(path)
            pixels[self.random.randint(35, 47), : self.random.randint(1, 40)] = pixels[20].max(0)
            save(path, pixels, compress_level=self.random.randint(0, 9))
        else:
            write(path, path.read_bytes() + b"\n" * self.random.randint(1, 200))
        self.mine[path] = path.read_bytes()

    def add_own_file(self):
        path = Path(write(f"o/notes{self.made}.md", str(self.random.random())))
        self.mine[path] = path.read_bytes()

    def another_seed(self):
        self.flags["--seed"] += 1
        self.splits = None
        self.run("--overwrite")

    def another_palette(self):
        names = self.random.sample(NAMES, len(NAMES))
        self.flags["--palette"] = write("p.txt", "\n".join(["background", *names]))
        self.names = None
        self.run("--overwrite")

    def resume(self):
        self.run("--resume")

    def overwrite(self):
        self.run("--overwrite")

    def run(self, flag):
        words = " ".join(f"{name} {value}" for name, value in self.flags.items())
        line = f"convert d {self.target} -o o {words} {flag} --workers 1"
        before = {p: data for p, data in self.mine.items() if p.is_file()}
        if hasattr(os, "fork") and self.random.random() < 0.35:
            changes = self.random.randint(0, 40)
            self.log.append(f"{line}, killed after {changes} changes")
            assert run_until_killed(line, changes) in (0, 2, KILLED) or flag == "--resume"
        else:
            self.log.append(line)
            self.judge(cli(line), flag, before)
        for path, data in before.items():
            if not path.is_file() or path.read_bytes() != data:
                self.displaced.add(self.mine.pop(path))

    def judge(self, result, flag, before):
        if result.exit_code == 1 and "error empty-split" in result.output:
            assert "val" not in {name for own in splits_in("o").values() for name in own}
            return  # The only photo of val has left the source.
        if flag == "--resume" and result.exit_code:
            expected = ("outdated-file", "cannot-resume", "output-exists")
            assert any(rule in result.output for rule in expected), result.output
            return
        assert result.exit_code == 0, result.output
        splits, names = splits_in("o"), names_in("o")
        assert splits.keys() == {path.stem for path in self.labels()}
        assert self.splits is None or all(splits.get(k, s) == s for k, s in self.splits.items())
        assert self.names is None or names[: len(self.names)] == self.names
        self.splits, self.names = (self.splits or {}) | splits, names
        if flag == "--resume":
            present = {path.read_bytes() for path in visible("o")}
            for path, data in before.items():
                is_of_an_item = path.stem.split("_")[0] in splits
                assert data in present or not is_of_an_item or "--tile" in self.target, path

    def check(self):
        present = set(contents("o").values()) if os.path.isdir("o") else set()
        assert {*self.mine.values(), *self.displaced} <= present, "a byte of the user's is lost"
        assert all(len(splits) == 1 for splits in splits_in("o").values())
        if not any(word in self.target for word in ("per-class", "instances", "tile", "ids")):
            assert wrong_masks("o") == []


SEEDS = range(int(os.environ.get("MASKCONV_HISTORIES", 72)))


@pytest.mark.parametrize("seed", mostly_long(SEEDS, 12))
def test_no_history_loses_a_byte_or_mixes_splits_or_numbers(seed):
    history = History(seed)
    while history.made < 7:
        history.add_sources()
    steps = [
        *(history.add_sources, history.edit_source, history.remove_source, history.add_own_file),
        *(history.another_seed, history.another_palette, history.overwrite),
        *[history.edit_output, history.resume] * 3,
    ]
    try:
        for step in [history.resume, *history.random.choices(steps, k=18), history.overwrite]:
            history.log.append(step.__name__)
            step()
            history.check()
    except AssertionError as error:
        raise AssertionError("\n".join(history.log)) from error
