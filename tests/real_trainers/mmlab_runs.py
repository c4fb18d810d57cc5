"""What the tests of mmseg, mmdet and detectron2 share."""

import json
import math
import shlex
import sys
from pathlib import Path

import pytest
from builders import need, run

from maskconv import LabelError, check, explain
from maskconv.trainers.table import read_config


def dataset_of(package, split, path="out/dataset.py"):
    """With the loading steps of its own pipeline, which leave the pixels as they are."""
    need(package)
    from mmengine import Config, init_default_scope
    from mmengine.registry import DATASETS

    init_default_scope(package)
    settings = Config.fromfile(path)[f"{split}_dataloader"].dataset
    settings.pipeline = [s for s in settings.pipeline if s.type.startswith("Load")]
    return DATASETS.build(settings)


def train(package, report, *changes):
    """Run the printed command with the package's own train.py. Gives all that it logged."""
    _, script, config = shlex.split(report.next_steps[1])
    script = Path(need(package).__file__).parent / ".mim" / script
    changes += ("train_dataloader.num_workers=0", "val_dataloader.num_workers=0")
    changes += ("default_hooks.logger.interval=1", "default_hooks.checkpoint=None")
    changes += ("randomness.seed=1",)
    result = run(sys.executable, script, config, "--work-dir", "work", "--cfg-options", *changes)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr
    (path,) = Path("work").glob("*/vis_data/scalars.json")
    logged = {k: v for line in path.read_text().splitlines() for k, v in json.loads(line).items()}
    assert math.isfinite(logged["loss"]) and logged["loss"] > 0
    assert check(config=config).ok and check(config="work/train_config.py").ok
    with pytest.raises(LabelError):  # A log of a run that went well shows no fault.
        explain(result.stdout + result.stderr)
    return logged


def stock_errors(trainer, folder, pattern="*.py"):
    """How many shipped configs were read as the trainer's, and the errors besides absent data."""
    checked, found = 0, {}
    for path in sorted((Path(need(trainer).__file__).parent / folder).rglob(pattern)):
        try:
            config = read_config(str(path), "", "utf-8")
        except LabelError as error:
            # Schedules, scripts and configs for other packages lie among them.
            assert error.findings[0].rule == "unknown-trainer", path
            continue
        checked += f"The config was read by the rules of {trainer}." in config.notes
        for finding in config.findings:
            if finding.severity == "error" and " leads to " not in finding.message:
                found[path] = finding.message
    return checked, found
