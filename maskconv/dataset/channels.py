"""Photos whose channels are files, as nnU-Net names them: `case_0000.png` and `case_0001.png`."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cache, partial

from maskconv.dataset.items import Item
from maskconv.files.json_text import plain, read_json
from maskconv.files.listing import VOLUME_SUFFIXES, join, split_suffix
from maskconv.files.text import reading

_FIRST = "_0000"
_CHANNEL = re.compile(r"(.+)_([0-9]{4})((?:\.nii)?\.[^.]+)")


def channel_file(first: str, number: int) -> str:
    name, suffix = split_suffix(first)
    return f"{name.removesuffix(_FIRST)}_{number:04}{suffix}"


def with_channels(items: Sequence[Item], encoding: str) -> list[Item]:
    """Each photo with the further channels that the photos of its folder have.

    The frames of a video are numbered in the same way. So the label must be named after the case
    alone, or a dataset.json must declare channels.
    """
    by_folder: dict[str, list[int]] = {}
    for position, item in enumerate(items):
        path = item.photo.path or ""
        if _FIRST in path and split_suffix(path)[0].endswith(_FIRST):
            by_folder.setdefault(os.path.dirname(path), []).append(position)
    result = _with_names_in_volumes(items, encoding)
    labeled = {item.photo.path for item in items} if by_folder else set()
    for folder, positions in by_folder.items():
        names = _declared_names(folder, encoding)
        if not names:
            positions = [n for n in positions if _FIRST not in items[n].key.rpartition("/")[2]]
        firsts = {os.path.basename(items[n].photo.path or "") for n in positions}
        numbers = range(1, _number_of_files(folder, firsts))
        for position in positions:
            photo = items[position].photo
            more = tuple(channel_file(photo.path or "", number) for number in numbers)
            if labeled.isdisjoint(more):
                photo = photo._replace(more_paths=more, channel_names=names)
                result[position] = items[position]._replace(photo=photo)
    return result


def _with_names_in_volumes(items: Sequence[Item], encoding: str) -> list[Item]:
    """The Medical Decathlon has all channels of a scan in one file."""
    names_in = cache(partial(_declared_names, encoding=encoding))
    result = list(items)
    for position, item in enumerate(items):
        photo = item.photo
        if photo.path and photo.path.endswith(VOLUME_SUFFIXES) and not photo.channel_names:
            names = names_in(os.path.dirname(photo.path))
            result[position] = item._replace(photo=photo._replace(channel_names=names))
    return result


def _number_of_files(folder: str, firsts: set[str]) -> int:
    """The most that any of these photos has."""
    with reading(folder):
        matches = map(_CHANNEL.fullmatch, os.listdir(folder or ".") if firsts else ())
    numbers = (int(m[2]) for m in matches if m and f"{m[1]}{_FIRST}{m[3]}" in firsts)
    return 1 + max(numbers, default=0)


def _declared_names(folder: str, encoding: str) -> tuple[str, ...]:
    """From the dataset.json beside the photos' folder."""
    path = os.path.normpath(join(folder or ".", "../dataset.json"))
    if not os.path.isfile(path):
        return ()
    content = plain(read_json(path, encoding), path)
    if not isinstance(content, dict):
        return ()
    names = content.get("channel_names") or content.get("modality")  # the key of version 1
    if not isinstance(names, dict):
        return ()
    return tuple(str(names[key]) for key in sorted(names, key=lambda key: key.zfill(4)))
