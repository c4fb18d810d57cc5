"""`watch` with mmseg's own train.py."""

import shlex
from pathlib import Path

from builders import load, need, save
from trainer_inputs import INPUTS
from watching import assert_clean, assert_named, python_without_maskconv


def test_mmseg():
    home = Path(need("mmseg").__file__).parent / ".mim"
    _, script, config = shlex.split(INPUTS["awkward"]().convert("mmseg").next_steps[1])
    changes = ["model.pretrained=None", "train_dataloader.num_workers=1", "randomness.seed=1"]
    command = [python_without_maskconv("environment"), home / script, config, "--work-dir", "work"]
    command += ["--cfg-options", *changes]
    assert_clean(*command, flags=["--steps", "2"])

    path = min(Path("out").glob("*/train/*.png"))
    mask = load(path)
    mask[8:60, 10:90] = 9
    save(path, mask)
    assert_named(command, "value-out-of-range", path.as_posix(), "got 9")
