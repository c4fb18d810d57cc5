"""A run gives the truth, or asks a question of which one answer does."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from builders import cli, load, mostly_long, words_of
from random_datasets import write_dataset

SEEDS = range(int(os.environ.get("MASKCONV_LAYOUTS", 150)))


def fault_in(truth, report):
    """What is wrong with the folder `out`, if anything is."""
    photos = [path for path in Path("out/images").rglob("*") if path.is_file()]
    if sorted(path.read_bytes() for path in photos) != sorted(truth.masks):
        return "other photos"
    if report["files"]["written"] != len(photos):
        return "other masks"
    moves = set()
    for photo in photos:
        name = photo.relative_to("out/images")
        mask = load(Path("out", name).with_suffix(".png"))
        true = truth.masks[photo.read_bytes()].astype(np.uint8)
        if mask.shape != true.shape:
            return "another size"
        moves.update(divmod(int(pair), 256) for pair in np.unique(true * np.uint16(256) + mask))
        if truth.splits[photo.read_bytes()] not in (None, name.parts[0]):
            return "another split"
    are_kept_apart = len(moves) == len(dict(moves)) == len({new for _, new in moves})
    if not are_kept_apart or (truth.has_order and any(old != new for old, new in moves)):
        return f"other classes: {sorted(moves)}"
    names = [row["name"] for row in report["classes"] if row["index"] != 255]
    if truth.names not in (None, names) or len(names) != len(moves):
        return f"other names: {names}"
    return None


def outcomes(truth, words, asked):
    """For each way through the questions: how many there were, and the fault of the result."""
    shutil.rmtree("out", ignore_errors=True)
    result = cli([*words, "--json"])
    report = json.loads(result.stdout)
    if result.exit_code == 0:
        yield len(asked), fault_in(truth, report)
        return
    finding = report["findings"][0]
    assert finding["message"] not in asked, f"{words} leads back: {truth.told}"
    lines = [line.strip() for line in finding["hint"].splitlines()]
    commands = [words_of(line)[1:] for line in lines if line.startswith("maskconv convert")]
    if result.exit_code != 2 or not commands:
        yield len(asked), f"{finding['message']}: {finding['hint']}"
    for command in commands if result.exit_code == 2 else ():
        yield from outcomes(truth, command, [*asked, finding["message"]])


@pytest.mark.parametrize("seed", mostly_long(SEEDS, 30))
def test_a_run_gives_the_truth_or_asks(seed, record_property):
    truth = write_dataset(seed)
    faults = []
    for questions, fault in outcomes(truth, words_of("convert d --copy-images -o out"), []):
        if fault is None:
            record_property("questions", questions)
            return
        faults.append((questions, fault))
    pytest.fail(f"{truth.told}\n{faults}")
