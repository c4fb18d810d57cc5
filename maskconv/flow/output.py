"""What must hold before anything is written to the output folder, and its scratch space."""

from __future__ import annotations

import os
import re
import shutil
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from maskconv.files.atomic import CANNOT_WRITE, writing
from maskconv.files.listing import is_inside, join
from maskconv.job import Item
from maskconv.model import Finding, Rule
from maskconv.phrases import count
from maskconv.runner.mapping import Runner

OUTPUT_EXISTS = Rule(
    "output-exists",
    "error",
    "A file that would be written is already there. Nothing is replaced without `--overwrite` or "
    "`--resume`, and an input never is.",
)
NAME_COLLISION = Rule(
    "name-collision",
    "error",
    "Two inputs would be written under one name, such as `a.png` and `a.bmp`. Names that differ "
    "only by letter case count, since Windows and macOS hold them as one file.",
)
UNSAFE_NAME = Rule(
    "unsafe-name",
    "error",
    "An output would land outside the output folder, through an absolute `file_name`, a `..` in "
    "it, or a link.",
)
STALE_OUTPUT = Rule(
    "stale-output",
    "warning",
    "The output folder holds a file from an earlier run that this run did not write: its source "
    "is gone, or now has an error. A trainer would still load it.",
)

_SCRATCH = ".maskconv-partial"
_LEAVES = re.compile(r"^/|^[A-Za-z]:|(^|/)\.\.(/|$)|\x00|^\.maskconv|^\.?$")


def _place(item: Item) -> str:
    return f"image {item.image.file_name}" if item.image else ""


def require_names(items: Sequence[Item], out: str) -> None:
    first: dict[str, Item] = {}
    for item in items:
        # A file listed on disk may have any name; one that a COCO file gives may not.
        if item.image and _unsafe(item.key):
            hint = "Correct the name, or add --flat to name the outputs without their folders."
            raise UNSAFE_NAME.error(item.path, f"is no name inside {out}", hint, _place(item))
        other = first.setdefault(unicodedata.normalize("NFC", item.key).casefold(), item)
        if other is not item:
            message = f"would get the same output name as {_place(other) or other.path}"
            raise NAME_COLLISION.error(item.path, message, "Rename one of the two.", _place(item))
    if os.path.isdir(out):
        for folder in {os.path.dirname(item.key) for item in items}:
            require_inside(join(out, folder), out)


def _unsafe(key: str) -> bool:
    # Windows drops the dots and spaces that end a name, and reads `a:b` as a hidden stream.
    odd_on_windows = os.name == "nt" and re.search(r":|(^|/)[. ]+/", key)
    return bool(_LEAVES.search(key) or odd_on_windows)


def require_inside(folder: str, out: str) -> None:
    if not is_inside(folder, out):
        hint = "Remove the link, or choose another place with -o."
        raise UNSAFE_NAME.error(folder, f"is a link that leads out of {out}", hint)


def require_apart(out: str, folders: Sequence[str | None]) -> None:
    if any(f is not None and os.path.realpath(f) == os.path.realpath(out) for f in folders):
        hint = "Choose a folder of its own with -o. The input is never changed."
        raise OUTPUT_EXISTS.error(out, "is the input folder", hint)


def require_free(out: str, paths: Iterator[str], inputs: Iterator[str], *, replace: bool) -> None:
    if os.path.lexists(out) and not os.path.isdir(out):
        raise CANNOT_WRITE.error(out, "is a file, and -o names a folder", "Choose another name.")
    existing = [path for path in paths if os.path.lexists(path)] if os.path.isdir(out) else []
    if not existing:
        return
    taken = {_identity(path): path for path in existing}
    for path in inputs:
        if (identity := _identity(path)) and identity in taken:
            hint = "Choose another folder with -o. The input is never changed."
            raise OUTPUT_EXISTS.error(taken[identity], "is one of the inputs", hint)
    if not replace:
        more = f", with {count(len(existing) - 1, 'more output')}" if existing[1:] else ""
        hint = "Add --overwrite to replace it, --resume to finish that run, or choose another -o."
        raise OUTPUT_EXISTS.error(existing[0], f"already exists{more}", hint)


def _identity(path: str) -> object:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def stale(paths: Sequence[str]) -> Iterator[Finding]:
    if left := [path for path in paths if os.path.isfile(path)]:
        more = f", as {count(len(left) - 1, 'other file')}" if left[1:] else ""
        message = f"is left from an earlier run{more}"
        yield STALE_OUTPUT.at(left[0], message, "Delete it, or mend its source.", files=left)


@contextmanager
def scratch_in(out: str, runner: Runner) -> Iterator[str]:
    """One folder for all partial files, so that those of a killed run go with the next."""
    folder = os.path.join(out, _SCRATCH)
    require_inside(folder, out)
    with writing(out):
        os.makedirs(folder, exist_ok=True)
    try:
        yield folder
    finally:
        runner.stop()  # First, or a worker could write there again.
        shutil.rmtree(folder, ignore_errors=True)
