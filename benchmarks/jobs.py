"""What the jobs share. A job yields its rows only once the outputs are seen to agree."""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.measure import Command, Timing, maskconv


class Setup(NamedTuple):
    work: Path
    masks: Path | None  # real color masks, in place of the seeded ones
    palette: str

    @property
    def ours(self) -> Path:
        return self.work / "output" / "maskconv"


class Row(NamedTuple):
    job: str
    against: str
    one: Timing
    every: Timing | None  # with all cores
    theirs: Timing


def both(*words: object, out: Path | None = None) -> tuple[Command, Command]:
    return maskconv(*words, "--workers", 1, out=out), maskconv(*words, out=out)


def require(agree: bool, what: object) -> None:
    if not agree:
        sys.exit(f"The outputs differ: {what}")


def require_same_masks(setup: Setup, rival: Command, share: float = 1) -> None:
    """In each mask, at least this share of the pixels must be equal."""
    ours, theirs = (sorted(folder.glob("*.png")) for folder in (setup.ours, rival.out))
    require(len(ours) == len(theirs) > 0, "the number of files")
    for one, other in zip(ours, theirs, strict=True):
        equal = np.asarray(Image.open(one)) == np.asarray(Image.open(other))
        require(np.count_nonzero(equal) >= share * equal.size, one)
