"""The folder `.replaced`, which takes every file that a run displaces and cannot make again."""

from __future__ import annotations

import itertools
import os

from maskconv.files.atomic import writing
from maskconv.files.listing import join, split_suffix

REPLACED = ".replaced"  # Hidden, so that neither a trainer nor maskconv reads it as labels.


def set_aside(folder: str, name: str) -> str:
    """Move this file of the folder, and return its new path. An older copy is never replaced."""
    first = join(folder, f"{REPLACED}/{name}")
    stem, suffix = split_suffix(first)
    numbered = (f"{stem}-{number}{suffix}" for number in itertools.count(2))
    path = next(path for path in itertools.chain([first], numbered) if not os.path.lexists(path))
    with writing(join(folder, name)):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.rename(join(folder, name), path)
    return path
