"""What an earlier conversion has left in its output folder."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum

from maskconv.files import journal
from maskconv.files.listing import folders_of, join, relative
from maskconv.files.replaced import REPLACED
from maskconv.messages import count, some
from maskconv.model import Finding, Rule

STALE_OUTPUT = Rule(
    "stale-output",
    "warning",
    "The output folder holds files from an earlier run, and a trainer would still load them. The "
    "last run could read no label at all, or an older version of maskconv left them there.",
)
KEPT_FILE = Rule(
    "kept-file",
    "warning",
    "`--resume` found a file in the output folder that you have edited, or that maskconv did not "
    "write, and left it as it is. The counts in the summary are those of its source.",
)
OUTDATED_FILE = Rule(
    "outdated-file",
    "error",
    "`--resume` kept a list, a config or a COCO file that you have edited. But the dataset has "
    "changed since, so that file lacks a new photo or class, or names one that is gone.",
)
UNFINISHED_RUN = Rule(
    "unfinished-run",
    "error",
    "The conversion that wrote these labels was stopped, or is still running. Labels are missing, "
    "and those of an earlier run may lie among the new ones, with other classes.",
)


class Reason(Enum):
    """Why a file was moved out of the way."""

    EDITED = "that you had edited"
    UNKNOWN = "that maskconv has no record of writing"
    DAMAGED = "that could not be read"
    GONE = "whose labels are no longer in the source"
    FAILED = "whose source now has an error"
    OTHER_SOURCE = "of another source"
    OLDER = "that an older version of maskconv wrote"
    OTHER_FORMAT = "in another format"
    CACHE = "that the trainer had computed from the old labels"


@dataclass
class Displaced:
    """What a second run did with the files that it could not simply replace, by their names."""

    kept: dict[str, bool] = field(default_factory=dict)  # with whether its source has changed too
    outdated: list[str] = field(default_factory=list)  # those of the kept that cover the whole set
    moved: dict[Reason, list[str]] = field(default_factory=dict)


def check_kept(folder: str, displaced: Displaced) -> Iterator[Finding]:
    for name in displaced.outdated:
        message = "is not as maskconv wrote it, so it was kept. But it no longer fits the dataset"
        hint = (
            "Move it out of this folder, and run the same command again. Then make your changes "
            "in the new file."
        )
        yield OUTDATED_FILE.at(join(folder, name), message, hint)
    kept = {name: flag for name, flag in displaced.kept.items() if name not in displaced.outdated}
    for source_changed in (False, True):
        if paths := [join(folder, name) for name in kept if kept[name] == source_changed]:
            message = "was kept, because you have edited it, or maskconv did not write it"
            if source_changed:
                message = "was kept as you have edited it, although its source has changed too"
            if paths[1:]:
                message += f". The same holds for {count(len(paths) - 1, 'other file')}"
            hint = (
                "You need to do nothing, if you want your own file. To get maskconv's, move yours "
                "out of this folder, and run the same command again."
            )
            yield KEPT_FILE.at(paths[0], message, hint, files=paths)


def notes_on_moved(folder: str, displaced: Displaced, *, dry_run: bool) -> Iterator[str]:
    for reason, names in displaced.moved.items():
        verb = "Would move" if dry_run else "Moved"
        note = f"{verb} {count(len(names), 'file')} {reason.value} to {join(folder, REPLACED)}"
        yield f"{note}: {some(names, 3)}."
        if reason is Reason.OTHER_SOURCE:
            yield "To have both sources in this folder, give both of their paths in one command."


def stale_output(folder: str, names: Iterable[str]) -> Iterator[Finding]:
    paths = (join(folder, name) for name in sorted(names))
    if left := [path for path in paths if os.path.isfile(path)]:
        more = f", and so are {count(len(left) - 1, 'other file')}" if left[2:] else ""
        more = f", and so is {left[1]}" if len(left) == 2 else more
        # Not "delete it": where its source is gone, it is the last copy of that label.
        hint = f"Convert again with --resume, which moves such files to `{REPLACED}`."
        yield STALE_OUTPUT.at(left[0], f"is left from an earlier run{more}", hint, files=left)


def check_output_folders(paths: Sequence[str]) -> Iterator[Finding]:
    """For the conversions that wrote any of these label files."""
    for folder in _folders_above(paths):
        has_journal = os.path.isfile(join(folder, journal.NAME))
        found = journal.read(folder) if has_journal and not journal.ended_cleanly(folder) else None
        if found is None or (found.finished and not found.left):
            continue
        if not any(relative(path, folder) in found.files for path in paths):
            continue
        if not found.finished:
            message = "is the output of a conversion that did not finish"
            hint = "Run the same conversion again with --resume, or wait if it is still running."
            yield UNFINISHED_RUN.at(folder, message, hint)
        yield from stale_output(folder, found.left)


def _folders_above(paths: Iterable[str]) -> list[str]:
    folders: dict[str, str] = {}
    for folder in sorted({folder or "." for folder in folders_of(paths)}):
        while (absolute := os.path.abspath(folder)) not in folders:
            folders[absolute] = folder
            folder = os.path.normpath(os.path.join(folder, os.pardir))
    return list(folders.values())
