"""Naming a group of files, in a finding or with --include."""

from __future__ import annotations

import glob
import posixpath
import re
from collections.abc import Iterator, Sequence

from maskconv.files.listing import (
    IMAGE_SUFFIXES,
    common_folder,
    matching,
    with_suffix,
)

_ROOM = 900  # Characters for patterns. A longer command is hard to paste, and Windows cuts it.
_FLAG = len(" --include ")


def scope(paths: Sequence[str]) -> str:
    """The one file, or the folder that holds all of them."""
    return paths[0] if len(paths) == 1 else common_folder(paths)


def patterns_for(wanted: set[str], names: list[str]) -> list[str] | None:
    """The shortest --include that leaves exactly the wanted images."""
    return min(_matching(wanted, with_suffix(names, IMAGE_SUFFIXES)), key=_length, default=None)


def _matching(names: set[str], images: list[str]) -> Iterator[list[str]]:
    """Lists of patterns that match these names among the images, and no other."""
    by_name = {glob.escape(name) for name in names}
    by_folder = {f"{glob.escape(posixpath.dirname(name))}/*" for name in names}
    by_ending = {"*" + glob.escape(re.sub(r"^.*(?=_)|^.*(?=\.)", "", n, count=1)) for n in names}
    above = posixpath.commonpath([posixpath.dirname(name) for name in names] or [""])
    for patterns in (by_name, by_folder, by_ending, {f"{glob.escape(above)}/*"}):
        listed = sorted(patterns)
        if _length(listed) <= _ROOM and set(matching(images, listed)) == names:
            yield listed


def _length(patterns: list[str]) -> int:
    return sum(len(pattern) + _FLAG for pattern in patterns)
