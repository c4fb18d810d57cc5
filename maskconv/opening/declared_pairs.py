"""The pairs that a dataset's own lists state, as in the line `images/5.jpg masks/0.png`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from maskconv.dataset.folders import Folder
from maskconv.dataset.photos import Album
from maskconv.dataset.split_files import Entry, read_lines
from maskconv.files.listing import (
    MASK_SUFFIXES,
    join,
    relative,
    size_of_file,
    with_suffix,
)
from maskconv.model import LabelError

_SUFFIXES = (".txt", ".lst", ".list", ".csv", ".tsv")
_FEW = 12  # such files in a folder. Where there are more, each belongs to a photo.
_MOST_OPENED = 40
_LARGEST = 1 << 26  # bytes


class _Names:
    """Files by the last part of their paths, since a list may come from another computer."""

    def __init__(self, names: Iterable[str], folder: str = "") -> None:
        self._by_end: dict[str, list[str]] = {}
        for name in names:
            parts = f"{folder}/{name}".split("/")
            for length in range(1, len(parts) + 1):
                self._by_end.setdefault("/".join(parts[-length:]), []).append(name)

    def best_for(self, cell: str) -> tuple[int, str | None]:
        """The most last parts that a file shares with the cell, and that file if it is one."""
        parts = cell.replace("\\", "/").split("/")
        for length in range(len(parts), 0, -1):
            if names := self._by_end.get("/".join(parts[-length:])):
                return length, None if names[1:] else names[0]
        return 0, None


def declared_pairs(
    everything: Folder, masks: Sequence[str], album: Album, encoding: str
) -> dict[str, str]:
    """Each listed mask's photo. A mask that two lines give different photos is not among them."""
    paths = [path for path in _lists(everything) if size_of_file(path) <= _LARGEST]
    lists = [lines for path in paths[:_MOST_OPENED] if (lines := _with_two_files(path, encoding))]
    if not lists:
        return {}
    sides = (_Names(masks), _Names(album.names, relative(album.folder, everything.root)))
    photos: dict[str, set[str]] = {}
    for lines in lists:
        for mask, photo in filter(None, (_pair_in(line, *sides) for line in lines)):
            photos.setdefault(mask, set()).add(photo)
    return {mask: own.pop() for mask, own in photos.items() if len(own) == 1}


def _with_two_files(path: str, encoding: str) -> list[Entry]:
    """The lines that name two images or more."""
    try:
        lines = read_lines(path, encoding)
    except LabelError:  # If it is the list of a split, that reader reports it.
        return []
    return [line for line in lines if len(set(with_suffix(line, MASK_SUFFIXES))) > 1]


def _lists(folder: Folder) -> Iterator[str]:
    for home in sorted(folder.tree, key=len):
        names = with_suffix(folder.tree[home], _SUFFIXES)
        if len(names) <= _FEW:
            yield from (join(folder.root, name) for name in names)


def _pair_in(line: Entry, masks: _Names, photos: _Names) -> tuple[str, str] | None:
    """If the line names just one mask and one photo."""
    named_masks = set()
    named_photos = set()
    # Without a delimiter, the first cell is the whole line, which ends like its last word.
    is_split_at_spaces = line[0].split() == list(line[1:])
    for cell in line[1:] if is_split_at_spaces else line:
        as_mask, mask = masks.best_for(cell)
        as_photo, photo = photos.best_for(cell)
        if mask and as_mask > as_photo:
            named_masks.add(mask)
        elif photo and as_photo > as_mask:
            named_photos.add(photo)
    if len(named_masks) == len(named_photos) == 1:
        return named_masks.pop(), named_photos.pop()
    return None
