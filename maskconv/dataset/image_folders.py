"""What a folder's name suggests. That breaks ties, and decides nothing against the content."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

from maskconv.dataset.splits import named_in, split_named
from maskconv.files.listing import PHOTO_FOLDERS

GLANCE_PIXELS = 1 << 26  # A larger image is too costly to open just to see what it is.

_SPLIT = re.compile(r"(train|val|test)(ing|idation|id)?\d*|(?<=[a-z]s)t[rs]$")
_LABELS = re.compile(
    r"(^|[_ -])(masks?|labels?|labeled|lbls?|ann(ot(ations?)?|s)?|gts?|ground[_ ]?truths?|segs?)"
    r"\d*($|[_ -])"
    r"|^(segmentation|labeledapproved|gtfine|gtcoarse|trimaps)"
)
_PHOTOS = {*map(str.casefold, PHOTO_FOLDERS), "image", "img_dir", "701_stillsraw_full"}
_PHOTO = "/"  # No folder has this name.


def without_split(word: str) -> str:
    """`annot` for `trainannot`."""
    return _SPLIT.sub("", word.casefold()).strip("_ -.")


@lru_cache(maxsize=4096)
def _role(word: str) -> str:
    """Of one folder: `_PHOTO`, the name of a set of labels without its split, or nothing."""
    plain = without_split(word)
    if plain in _PHOTOS:
        return _PHOTO
    return plain if _LABELS.search(plain) else ""


def is_label_folder(word: str) -> bool:
    return _role(word) not in ("", _PHOTO)


def is_photo_folder(word: str) -> bool:
    return _role(word) == _PHOTO


def split_of_folder(word: str) -> str | None:
    """`train`, and also `trainannot` and `val_labels`."""
    return split_named(word) or (named_in(_spaced(word)) if _role(word) else None)


def _spaced(word: str) -> str:
    return _SPLIT.sub(lambda match: f" {match[0]} ", word.casefold())


def kind_of_folder(folder: str) -> str:
    """The name of the set of labels that a folder lies in, such as `masks`, or nothing."""
    role = next(filter(None, map(_role, folder.split("/")[::-1])), "")
    return "" if role == _PHOTO else role


@lru_cache(maxsize=4096)
def split_of_path(folder: str) -> str | None:
    """That of the innermost folder that names one."""
    return next(filter(None, map(split_of_folder, folder.split("/")[::-1])), None)


def shared_folders(path: Sequence[str], other: Sequence[str]) -> int:
    """The number of folders with which the paths of two files, given in parts, both begin."""
    pairs = zip(path[:-1], other[:-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
