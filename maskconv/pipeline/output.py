"""What must hold before anything is written to the output folder."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from maskconv.dataset.items import Dataset, Item
from maskconv.files import journal, lock
from maskconv.files.atomic import CANNOT_WRITE
from maskconv.files.listing import identity, is_inside, join, stem
from maskconv.files.replaced import REPLACED
from maskconv.messages import count
from maskconv.model import LabelError, Rule
from maskconv.opening.source import Source
from maskconv.pipeline.targets import Target

OUTPUT_EXISTS = Rule(
    "output-exists",
    "error",
    "The output folder holds files that this run would change. `--resume` brings it up to date, "
    "and `--overwrite` also replaces the files that you have edited. A label, photo or class table "
    "that the run reads is never replaced, and neither is a photo that maskconv did not copy.",
)
NAME_COLLISION = Rule(
    "name-collision",
    "error",
    "Two inputs would be written under one name, such as `a.png` and `a.bmp`. So would `a.png` "
    "and `A.png`, because Windows and macOS do not tell them apart.",
)
UNSAFE_NAME = Rule(
    "unsafe-name",
    "error",
    "An output would land outside the output folder, through a link or a `file_name` that no "
    "output can have.",
)

_LEAVES = re.compile(r"^/|^[A-Za-z]:|(^|/)\.\.(/|$)|\x00|^\.maskconv|^\.replaced(/|$)|^\.?$")
_ELSEWHERE = "Choose another folder with -o."


def require_safe(sources: Sequence[Source], target: Target) -> None:
    """What can be refused before any item is read."""
    writer = target.writer
    writing = target.writing
    if os.path.lexists(writing.out) and not os.path.isdir(writing.out):
        message = "is a file, and -o names a folder"
        raise CANNOT_WRITE.error(writing.out, message, "Choose another name.")
    has_own_files = bool(writer.files("", writing))
    for source in sources:
        dataset = source.dataset
        holds = source.format.holds
        if (has_own_files or writing.copies_photos) and not writer.rename:
            _require_names(dataset.items, writing.out)
        if has_own_files and not holds.one_file:
            require_apart(writing.out, dataset.root)
        if not holds.one_file:
            _require_no_labels_in(writing.out, dataset)


def _require_names(items: Iterable[Item], out: str) -> None:
    # A file listed on disk may have any name; one that a label file gives may not.
    if item := next((item for item in items if item.place and _unsafe(item.key)), None):
        hint = "Correct the name, or add --flat to name the outputs without their folders."
        raise UNSAFE_NAME.error(item.path, f"is no name inside {out}", hint, item.place)


def require_distinct(owners: Iterable[tuple[str, Item]]) -> None:
    """`owners` has each output's name, with the item that it is for."""
    first: dict[str, Item] = {}
    for name, item in owners:
        other = first.setdefault(unicodedata.normalize("NFC", stem(name)).casefold(), item)
        if other is not item:
            message = f"would get the same output name as {other.place or other.path}"
            raise NAME_COLLISION.error(item.path, message, "Rename one of the two.", item.place)


def _unsafe(key: str) -> bool:
    # Windows drops the dots and spaces that end a name, and reads `a:b` as a hidden stream.
    odd_on_windows = os.name == "nt" and re.search(r":|(^|/)[. ]+/", key)
    return bool(_LEAVES.search(key) or odd_on_windows)


def require_inside(out: str, names: Iterable[str]) -> None:
    """That no link leads one of these files out of the output folder."""
    folders = {journal.SCRATCH, *(name.rpartition("/")[0] for name in names)}
    if os.path.lexists(join(out, REPLACED)):
        folders |= {f"{REPLACED}/{folder}" for folder in folders}
    for folder in sorted(folders) if os.path.isdir(out) else ():
        if not is_inside(join(out, folder), out):
            hint = "Remove the link, or choose another place with -o."
            raise UNSAFE_NAME.error(join(out, folder), f"is a link that leads out of {out}", hint)


def require_apart(out: str, folder: str) -> None:
    if os.path.realpath(folder) == os.path.realpath(out):
        hint = "Choose a folder of its own with -o. The input is never changed."
        raise OUTPUT_EXISTS.error(out, "is the input folder", hint)


def _require_no_labels_in(out: str, dataset: Dataset) -> None:
    """Among the labels that are read, the output would be read by the next run, or hide them."""
    root = dataset.root or "."
    if not os.path.isdir(out) or not is_inside(out, root) or is_inside(root, out):
        return
    for folder, path in {os.path.dirname(i.path): i.path for i in dataset.items}.items():
        if is_inside(folder, out):
            message = f"holds labels that maskconv did not write, such as {path}"
            raise OUTPUT_EXISTS.error(out, message, f"{_ELSEWHERE} The input is never changed.")


def is_empty(out: str) -> bool:
    """One look, which spares a new folder a look for each output."""
    try:
        return set(os.listdir(out)) <= {lock.NAME}
    except OSError:
        return not os.path.isdir(out)


def require_no_inputs(out: str, existing: Iterable[str], inputs: Iterable[str]) -> None:
    taken = {identity(join(out, name)): name for name in existing}
    for path in inputs if taken else ():
        if (found := identity(path)) and found in taken:
            hint = f"{_ELSEWHERE} The input is never changed."
            raise OUTPUT_EXISTS.error(join(out, taken[found]), "is one of the inputs", hint)


def require_no_photos(out: str, unknown: Iterable[str], photos: Collection[str]) -> None:
    """`photos` are the names that may be a user's photos."""
    if name := next((name for name in unknown if name in photos), None):
        message = "has the name of a label's photo, so it may be one of the inputs"
        raise OUTPUT_EXISTS.error(join(out, name), message, _ELSEWHERE)


def require_lossless(suffixes: Collection[str], wanted: str, out: str) -> None:
    if wanted == ".jpg" and set(suffixes) - {wanted}:
        message = (
            "holds the JPEG photos of another source, and this trainer takes one type of photo"
        )
        hint = "Convert both sources with one command, or choose another folder with -o."
        raise OUTPUT_EXISTS.error(out, message, hint)


def refusal(
    out: str, existing: Sequence[str], users: Sequence[str], *, can_resume: bool
) -> LabelError:
    """For a run without --resume or --overwrite. `users` are not as maskconv wrote them."""
    first = (users or existing)[0]
    if users:
        message = "already exists, and may be your own work"
        if users[1:]:
            message += f". The same holds for {count(len(users) - 1, 'other file')}"
    else:
        message = "already exists"
        if existing[1:]:
            message += f", with {count(len(existing) - 1, 'more output')}"
    if can_resume:
        hint = "Add --resume to bring the folder up to date. That keeps the files that you edited."
    elif users:
        hint = "Choose another place with -o, or move your files out of the way."
    else:
        hint = "Add --overwrite to replace the earlier output, or choose another -o."
    return OUTPUT_EXISTS.error(join(out, first), message, hint)
