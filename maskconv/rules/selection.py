"""Naming a group of files, in a finding or with --include."""

from __future__ import annotations

from collections.abc import Sequence

from maskconv.files.listing import (
    common_folder,
)


def scope(paths: Sequence[str]) -> str:
    """The one file, or the folder that holds all of them."""
    return paths[0] if len(paths) == 1 else common_folder(paths)
