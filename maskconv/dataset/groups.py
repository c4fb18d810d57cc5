"""Which items must share a split: those of one photo, and those of one scene or patient."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Hashable, Iterable, Sequence

from maskconv.dataset.items import Item
from maskconv.options import BAD_OPTION


def group_of(item: Item, group_by: str) -> Hashable:
    """By its folder, or by what a pattern matches in its name: its groups, if it has any."""
    key = item.old_key or item.key
    if group_by == "folder":
        return (
            (item.path, posixpath.dirname(item.photo.name))
            if item.place
            else os.path.dirname(item.path)
        )
    match = re.search(group_by, posixpath.basename(key)) or re.search(group_by, key)
    if match is None:
        message = f"--group-by does not match its name, {key!r}"
        hint = "Give a pattern that matches in every name, such as '^[^_]+' for `video1_0042`."
        raise BAD_OPTION.error(item.path, message, hint, item.place)
    return match.groups() or match[0]


def connected(links: Sequence[Iterable[Hashable]]) -> list[int]:
    """A number for each member, the same for all that share a link, even through others."""
    parents = list(range(len(links)))

    def root(number: int) -> int:
        while parents[number] != number:
            parents[number] = parents[parents[number]]  # This keeps the way short.
            number = parents[number]
        return number

    first: dict[Hashable, int] = {}
    for number, own in enumerate(links):
        for link in own:
            parents[root(number)] = root(first.setdefault(link, number))
    return list(map(root, range(len(links))))
