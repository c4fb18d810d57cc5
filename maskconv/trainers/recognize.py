"""Every trainer, with the top-level keys that give its configs away."""

from __future__ import annotations

from maskconv.files.listing import require_path
from maskconv.model import Rule, has_error
from maskconv.trainers import bonnetal, paddledetection, paddleseg, pysot
from maskconv.trainers.config import Config
from maskconv.trainers.expected import Expected

UNKNOWN_TRAINER = Rule(
    "unknown-trainer",
    "error",
    "The file given to `--config` is not a YAML config of PaddleSeg, PaddleDetection, bonnetal or "
    "pysot. Configs written in Python are never run.",
)

TRAINERS = {
    "PaddleDetection": ({"_BASE_", "TrainDataset", "EvalDataset"}, paddledetection.read),
    "PaddleSeg": ({"_base_", "train_dataset", "val_dataset"}, paddleseg.read),
    "pysot": ({"META_ARC", "BACKBONE", "ANCHOR", "RPN"}, pysot.read),
    "bonnetal": ({"backbone", "decoder", "dataset"}, bonnetal.read),
}


def read_config(path: str, root: str, encoding: str) -> Expected:
    require_path(path)
    config = Config(path, root, encoding)
    expected = config.expected
    if not path.lower().endswith(".py"):
        tree = config.load(path)
        for name, (keys, read) in TRAINERS.items():
            if keys & tree.keys() and (name != "bonnetal" or "labels" in tree.section("dataset")):
                expected.notes.append(f"Read as a {name} config.")
                read(config, tree)
                expected.files_read += config.loads
                return expected
    if has_error(expected.findings):
        expected.files_read = 1
        expected.not_checked.append("everything else, until the config can be parsed")
        return expected
    raise UNKNOWN_TRAINER.error(
        path,
        f"is not a config of {', '.join(TRAINERS)}",
        "Name the labels yourself, as in `maskconv check FOLDER --num-classes N`.",
    )
