"""The data for `planted_training.py`, the faults that are planted in it, and ways to watch it."""

import json
import os
import shutil
import site
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from builders import ROOT, cli, photo, run, save, write

SCRIPT = ROOT / "tests/planted_training.py"
CLASSES = range(6)
REDS = [(51 * index, 0, 0) for index in CLASSES]


def scene(number):
    """64x64, with three of the classes 1 to 5. Its top left corner is background."""
    mask = np.zeros((64, 64), np.uint8)
    y, x = np.mgrid[:64, :64]
    mask[16 + number : 40, 14:34] = 1 + number % 5
    mask[np.hypot(y - 44, x - 44) < 13] = 1 + (number + 1) % 5
    mask[46:60, 4 : 16 + number] = 1 + (number + 3) % 5
    return mask


def scenes(change=np.copy, only=range(8)):
    """`change` gives what is saved in place of these scenes."""
    for number in range(8):
        save(f"masks/scene{number}.png", change(scene(number)) if number in only else scene(number))
        photo(f"photos/scene{number}.png", (64, 64))
    shutil.copy(SCRIPT, "train.py")


def with_spot(value):
    def change(mask):
        mask[30, 20:23] = value
        return mask

    return change


def table(*values):
    return lambda mask: np.array(values, np.uint8)[mask]


def with_void(mask):
    mask[40:44] = 255
    return mask


def with_every_class(mask):
    """Interpolation makes no new value here, but puts class 1 between 0 and 2."""
    return np.array([0, 2, 2, 2, 2, 2], np.uint8)[mask] + np.pad(np.ones((9, 9), np.uint8), (0, 55))


BINARY = table(0, 255, 255, 255, 255, 255)


def line_of(code):
    (number,) = [n for n, line in enumerate(SCRIPT.read_text().splitlines(), 1) if code in line]
    return f"train.py line {number}"


class Planted(NamedTuple):
    words: str  # for train.py
    rule: str
    told: tuple  # what the finding must say
    change: object = np.copy
    only: range = range(8)

    def plant(self):
        scenes(self.change, self.only)
        return self.words.split()

    def assert_named(self, findings):
        """They are as in JSON."""
        assert [finding["rule"] for finding in findings] == [self.rule], findings
        text = "{path}, {location}: {message} {hint}".format(**findings[0]).replace("\\", "/")
        assert [words for words in self.told if words not in text] == [], text


ONE = range(5, 6)
# Those that are tried with each framework, as a command.
FAULTS = {
    "stray value": Planted(
        "plain --workers 2",
        "value-out-of-range",
        ("masks/scene5.png, x=20, y=30", "got 9 (3 pixels)", "6 classes", "maskconv fix masks"),
        with_spot(9),
        ONE,
    ),
    "color as gray": Planted(
        "as_gray --batch dict",
        "color-mask",
        ("masks/scene5.png", "(255, 0, 0) is read as the gray value 76", "by as_gray"),
        table(*[(0, 0, 0), *[(255, 0, 0)] * 5]),
        ONE,
    ),
    "wrong ignore": Planted(
        "plain --ignore -100",
        "wrong-ignore-index",
        ("masks/scene", "ignore_index is -100", "give this loss ignore_index=255"),
        with_void,
    ),
    "too few outputs": Planted(
        "plain --classes 4", "too-few-outputs", ("masks/scene", "Set num_classes to 6")
    ),
    "wrong shape": Planted(
        "as_rgb", "label-shape", ("(2, 64, 64, 3)", f"as_rgb, at {line_of('RGB')}")
    ),
    "wrong type": Planted(
        "plain --dtype float32",
        "label-type",
        ("type float32", "masks/scene", f"Scenes.__getitem__, at {line_of('options.dtype)')}"),
    ),
    "bad padding": Planted(
        "bad_padding --workers 1",
        "value-made-in-code",
        (
            "the loss got 250 (2,176 pixels), but the model has 6 classes and ignore_index is 255",
            ".png holds only 0, ",
            f"made by add_border, at {line_of('np.pad(')}",
            "Pad labels with 255.",
        ),
    ),
    "interpolation": Planted(
        "smooth_resize --workers 1",
        "invented-classes",
        ("masks/scene", "made by smooth_resize, at train.py", "nearest-neighbor"),
    ),
    "scaled to 0": Planted(
        "scaled --epochs 5000",
        "labels-erased",
        ("masks/scene", f"divided by 255 by to_tensor, at {line_of('float32) / 255')}"),
    ),
}


# `make test` meets these as in a notebook, and leaves their commands to the trainers' suites.
OF_THE_LOSS = ("wrong ignore", "too few outputs", "wrong shape", "wrong type")


def assert_named_by_command(name, python, *more):
    code, report = watched(python, "train.py", *FAULTS[name].plant(), *more)
    FAULTS[name].assert_named(report["findings"])
    assert (code, report["ok"], report["not_checked"]) == (1, False, [])
    assert report["batches"] < 20_000  # A fault that never crashes ends the training too.


def python_without_maskconv(folder):
    """It borrows this environment's packages, but not their .pth files, which lead to maskconv."""
    assert run(sys.executable, "-m", "venv", "--without-pip", folder).returncode == 0
    python = Path(folder).absolute().joinpath("Scripts" if os.name == "nt" else "bin", "python")
    home = run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").stdout
    write(Path(home.strip(), "borrowed.pth"), "\n".join(site.getsitepackages()))
    absent = run(python, "-E", "-c", "import maskconv", cwd=folder)
    assert "No module named 'maskconv'" in absent.stderr
    return python


def watched(*command, flags=()):
    """The exit code, and the report as JSON. The command's output goes to this process's stderr."""
    path = os.environ.pop("PYTHONPATH", None)  # It may lead to maskconv.
    try:
        result = cli(["watch", "--json", *flags, "--", *command])
    finally:
        os.environ.update({"PYTHONPATH": path} if path else {})
    return result.exit_code, json.loads(result.stdout)


def assert_clean(*command, flags=()):
    code, report = watched(*command, flags=flags)
    assert (code, report["findings"], report["not_checked"]) == (0, [], []), report
    assert report["batches"] > 0
    return report


def assert_named(command, rule, *told, flags=()):
    code, report = watched(*command, flags=flags)
    Planted("", rule, told).assert_named(report["findings"])
    assert (code, report["not_checked"]) == (1, []), report
