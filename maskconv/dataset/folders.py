"""The files under the path that a user gives, from which a format lists its items."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from maskconv.dataset.items import Item
from maskconv.dataset.name_lists import files_named, is_list, read_lists
from maskconv.dataset.pairing import Patterns, parse_patterns
from maskconv.files import journal, piece_record
from maskconv.files.listing import (
    IMAGE_SUFFIXES,
    join,
    list_files,
    matching,
    nothing_found,
    relative,
    require_path,
    stem,
    with_suffix,
)
from maskconv.options import option

PHOTO_SUFFIXES = (*IMAGE_SUFFIXES, ".jfif", ".heic")
# Windows drops the spaces that end a name, and starts `C:a.jpg` on another drive.
_LEAVING = re.compile(r"^/|^[A-Za-z]:/|(^|/)\.\. *(/|$)" + ("|^.:" if os.name == "nt" else ""))


@dataclass(frozen=True)
class Selection:
    include: tuple[str, ...] = option(
        (),
        "Read only the files that match, or that @FILE lists. You can repeat the flag.",
        "GLOB|@FILE",
        repeatable=True,
    )
    exclude: tuple[str, ...] = option(
        (),
        "Skip the files that match, or that @FILE lists. You can repeat the flag.",
        "GLOB|@FILE",
        repeatable=True,
    )
    # The lines of each @FILE, once `with_lists` has read them.
    only_names: tuple[str, ...] | None = None
    skipped_names: tuple[str, ...] = ()

    @property
    def include_globs(self) -> tuple[str, ...]:
        return tuple(pattern for pattern in self.include if not is_list(pattern))

    @property
    def exclude_globs(self) -> tuple[str, ...]:
        return tuple(pattern for pattern in self.exclude if not is_list(pattern))

    def with_lists(self, encoding: str) -> Selection:
        only = read_lists(self.include, encoding) if any(map(is_list, self.include)) else None
        return replace(self, only_names=only, skipped_names=read_lists(self.exclude, encoding))


@dataclass(frozen=True)
class Pairing:
    pair: Patterns = option(
        (),
        'Say which photo a label belongs to, as in "*_mask=*_scan". You can repeat the flag.',
        "LABEL=PHOTO",
        repeatable=True,
        parse=parse_patterns,
    )


@dataclass(frozen=True)
class Folder:
    path: str  # as it was given: a folder, or one file
    root: str
    names: list[str]  # relative to `root`, with `/`
    images: str | None = None  # the folder of the photos, if one was given
    outputs: tuple[str, ...] = ()  # the folders in it that maskconv wrote, which `names` leave out
    # For masks of one class each, where their photos tell: the item's key, and the class.
    parts: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    # For a format that finds its own photos: their folder, their names in it, and --pair.
    photo_root: str = ""
    photos: Sequence[str] = ()
    patterns: Patterns = ()

    @property
    def is_one_file(self) -> bool:
        return self.path != self.root

    @cached_property
    def tree(self) -> dict[str, list[str]]:
        """`names` by the folder that they lie in directly, which is "" for the root."""
        tree: dict[str, list[str]] = {}
        for name in self.names:
            tree.setdefault(name[: max(0, name.rfind("/"))], []).append(name)
        return tree

    def candidates(self, suffixes: tuple[str, ...]) -> list[str]:
        """A file that the user names is read, whatever its suffix."""
        return self.names if self.is_one_file else with_suffix(self.names, suffixes)

    def items(self, names: Iterable[str]) -> list[Item]:
        """For a format that has a file for each photo."""
        return [Item(join(self.root, name), stem(name)) for name in names]


def open_folder(
    path: str,
    selection: Selection = Selection(),
    *,
    images: str | None = None,
    out: str | None = None,
    wanted: str | None = None,
) -> Folder:
    """Earlier outputs in a format other than `wanted` stay out."""
    require_path(path)
    if os.path.isdir(path):
        outputs: list[str] = []
        names = names_under(path, out, wanted, outputs)
        folder = Folder(path, path, names, images, tuple(sorted(outputs)))
    else:
        folder = Folder(path, os.path.dirname(path), [os.path.basename(path)], images)
    return selected(folder, selection)


def selected(folder: Folder, selection: Selection) -> Folder:
    if not selection.include and not selection.exclude:
        return folder
    names = folder.names
    chosen = matching(names, selection.include_globs) if selection.include_globs else names
    left_out = set(matching(chosen, selection.exclude_globs))
    left_out.update(files_named(chosen, folder.root, selection.skipped_names))
    chosen = [name for name in chosen if name not in left_out]
    if names and not chosen:
        hint = "A pattern matches a file's name or its path in that folder, as in '*_mask.png'."
        raise nothing_found(folder.path, "files that --include and --exclude leave", names, hint)
    return replace(folder, names=chosen)


def names_under(
    folder: str, out: str | None, wanted: str | None = None, outputs: list[str] | None = None
) -> list[str]:
    """Without what maskconv wrote into `out`. Anything else there is the user's, and is listed."""
    real_out = out and os.path.realpath(out)
    written: set[str] = set()

    def leave_out(path: str) -> bool:
        if os.path.realpath(path) != real_out:
            is_output = bool(wanted) and journal.format_in(path) not in (None, wanted)
            if is_output and outputs is not None:
                outputs.append(os.path.normpath(path))
            return is_output
        earlier = journal.read(path)
        if earlier is None:
            return False
        prefix = relative(path, folder)
        written.update(f"{prefix}/{name}" for name in earlier.files)
        return not earlier.names_every_file

    names = [name for name in list_files(folder, leave_out) if name not in written]
    # It is no label file and no class table, and may be large.
    records = [name for name in names if name.endswith(piece_record.NAME)]
    for name in records:
        if piece_record.is_record(join(folder, name)):
            names.remove(name)
    return names


def leaves_its_folder(name: str) -> bool:
    """Whether a name with `/` is absolute on some system, or has a `..`."""
    return _LEAVING.search(name) is not None


def key_for(photo_name: str) -> str:
    """The key of an item that a file of several items names by its photo."""
    name = posixpath.normpath(photo_name.replace("\\", "/"))
    if leaves_its_folder(name):
        name = posixpath.basename(name)
    # Only an image's suffix goes: `frame.001` keeps its number.
    return stem(name) if name.lower().endswith(PHOTO_SUFFIXES) else name
