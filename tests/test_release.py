"""What release 699956f wrote still opens, and its commands still write the same labels."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from builders import ROOT, SAMPLES, cli, contents, errors, load, load_json

from maskconv import Palette, check, open_masks

RELEASE = ROOT / "tests/release"
LINES = (RELEASE / "commands.txt").read_text().splitlines()
COMMANDS = dict(line.split(": ") for line in LINES if line[0] != "#")
FINISHED = [name for name in COMMANDS if name != "unfinished"]


@pytest.fixture(autouse=True)
def _samples(request):
    shutil.copytree(SAMPLES, "samples")
    parameters = getattr(request.node, "callspec", None)
    if parameters and parameters.params["name"] in ("traced", "labelme"):
        shutil.rmtree("samples/scenes/photos")  # That release did not look beside the masks.


def labels_in(folder):
    """By value, since another encoder may store the same labels in other bytes."""
    readers = {".png": lambda path: load(path).tolist(), ".json": load_json}
    paths = (path for path in Path(folder).iterdir() if path.name[0] != ".")
    return {path.name: readers.get(path.suffix, Path.read_text)(path) for path in paths}


@pytest.mark.parametrize("name", FINISHED)
def test_the_same_command_writes_the_same_labels(name):
    assert cli(f"{COMMANDS[name]} -o out").exit_code == 0
    assert labels_in("out") == labels_in(RELEASE / name)


@pytest.mark.parametrize("name", FINISHED)
def test_its_output_opens(name):
    folder = RELEASE / name
    palette = Palette.load(folder / "palette.yml")
    palette.save("again.yml")
    assert Path("again.yml").read_bytes() == (folder / "palette.yml").read_bytes()
    source = "rgb" if name == "colored" else "index"
    assert errors(check(folder, source=source, first_id=int(name in ("remapped", "traced")))) == []
    masks = [item.mask for item in open_masks(folder, palette)]
    assert masks and all(0 < np.max(mask) < palette.num_classes for mask in masks)


@pytest.mark.parametrize("flag", ["--resume", "--overwrite"])
@pytest.mark.parametrize("name", COMMANDS)
def test_its_run_can_be_finished_or_repeated(name, flag):
    shutil.copytree(RELEASE / name, "out")
    result = cli(f"{COMMANDS[name]} -o out {flag} --strict")
    assert result.exit_code == 0, result.output
    cli(f"{COMMANDS[name]} -o fresh")
    assert labels_in("out") == labels_in("fresh")
    assert contents("out").keys() == contents("fresh").keys()


def test_resuming_its_run_keeps_the_files_that_are_done():
    shutil.copytree(RELEASE / "unfinished", "out")
    assert (
        "5 written to out, 3 already done"
        in cli(f"{COMMANDS['unfinished']} -o out --resume").output
    )


def test_resuming_its_run_needs_the_options_that_it_began_with():
    shutil.copytree(RELEASE / "unfinished", "out")
    result = cli(COMMANDS["unfinished"].replace("--colormap", "-o out --resume"))
    assert result.exit_code == 2 and "--colormap" in result.output
