"""Where a path that stands in a label file may lead. No other code joins one to a folder.

Label files come from strangers, and what they name gets copied and shown. The decision is made
from the text alone, because on Windows even a look at `//host/a.jpg` contacts that host.
"""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from maskconv.dataset.folders import PHOTO_SUFFIXES, key_for, leaves_its_folder
from maskconv.dataset.image_folders import is_label_folder, is_photo_folder
from maskconv.dataset.items import Dataset, Item, Photo
from maskconv.dataset.pairing import Label, pair
from maskconv.dataset.splits import split_named
from maskconv.files.images import read_header
from maskconv.files.listing import native, stem
from maskconv.messages import count, shorten
from maskconv.model import Finding, LabelError, Rule

OUTSIDE_DATASET = Rule(
    "outside-dataset",
    "error",
    "A list or a label file that a config leads to names a file outside the config's folders. "
    "maskconv does not open it, since it may be private, and so cannot check it. Often the path "
    "is from another computer, and training stops there.",
)

_ROOTED = re.compile(r"/|[A-Za-z]:")


class Reach:
    """The folders that the user has given. A link in one of them is the user's, and is followed."""

    def __init__(self, folders: Iterable[str | None]) -> None:
        given = {folder or "." for folder in folders if folder is not None}
        whole = {spelled(path) for path in given for spelled in (os.path.abspath, os.path.realpath)}
        self._homes = tuple(map(_prefix, whole))
        self._parents = set(filter(None, map(_above_labels, whole)))

    def follow(self, start: str, name: str, label: str = "") -> str | None:
        """The path that `name` gives from the folder `start`, or None if it must not be opened.

        Outside the folders, a relative name may still lead to the photo of `label`'s own name.
        """
        plain = os.path.normpath(name.replace("\0", ""))
        name = posixpath.normpath(plain.replace("\\", "/"))
        if not leaves_its_folder(name) and not leaves_its_folder(plain):
            return os.path.join(start, plain)  # A trainer on Linux does not mend a backslash.
        is_rooted = bool(_ROOTED.match(name))
        if is_rooted and not os.path.isabs(name):  # It was written on another system.
            return None
        # With each `..` gone, the system cannot climb from the far end of a link.
        path = os.path.normpath(os.path.join(start, name))
        if self._holds(path) or (not is_rooted and _is_photo_of(name, label)):
            return path
        return None

    def locate(self, start: str, name: str) -> str:
        """The same, but a name that leads out is looked up by its last part."""
        return self.follow(start, name) or os.path.join(start, last_part(name))

    def _holds(self, path: str) -> bool:
        whole = _prefix(os.path.abspath(path))
        if whole.startswith(self._homes):
            return True
        # `data/images` belongs to `data/annotations`, whether a label names it or not.
        inner = (whole[len(above) :] for above in self._parents if whole.startswith(above))
        return any(is_photo_folder(rest.partition(os.sep)[0]) for rest in inner)


def _prefix(folder: str) -> str:
    return os.path.join(os.path.normcase(folder), "")


def _above_labels(folder: str) -> str | None:
    above, name = os.path.split(folder)
    if split_named(name):
        above, name = os.path.split(above)
    return _prefix(above) if is_label_folder(name) else None


def _is_photo_of(name: str, label: str) -> bool:
    if not label or not name.lower().endswith(PHOTO_SUFFIXES):
        return False
    own = stem(os.path.basename(label))
    photo = last_part(name)
    return own == stem(photo) or pair([Label(own)], [photo], nearby=True)[0].photo is not None


def last_part(name: str) -> str:
    part = re.split(r"[/\\]", name.replace("\0", ""))[-1]
    if os.name == "nt":  # `C:a.jpg` is on another drive.
        part = part.rpartition(":")[2]
    return part if part.strip(". ") else "photo"


def with_named_photos(dataset: Dataset, reach: Reach) -> Dataset:
    """Each item with the place of the photo that it names. A format gives only the name."""
    tails = _tails(dataset.items)
    items = []
    for item in dataset.items:
        photo = item.photo
        if photo.name and not photo.expected and not photo.path:
            tail = tails.get((item.path, photo.name), "")
            key = item.key
            if tail:
                key = key.removesuffix(key_for(photo.name)) + key_for(tail)
            item = item._replace(key=key, photo=named_photo(item, reach, tail))
        items.append(item)
    return replace(dataset, items=items)


def _tails(items: Sequence[Item]) -> dict[tuple[str, str], str]:
    """In one file, `/x/left/0.jpg` and `/x/right/0.jpg` need more than their last part."""
    alike: dict[tuple[str, str], set[str]] = {}
    for item in items:
        if item.place and leaves_its_folder(name := item.photo.name):
            alike.setdefault((item.path, last_part(name)), set()).add(name)
    tails = {}
    for (path, _), names in alike.items():
        parts = {name: [last_part(part) for part in name.split("/")] for name in names}
        for length in range(2, max(map(len, parts.values())) + 1) if len(names) > 1 else ():
            own = {(path, name): "/".join(parts[name][-length:]) for name in names}
            if len(set(own.values())) == len(names):
                tails.update(own)
                break
    return tails


def named_photo(item: Item, reach: Reach, tail: str = "") -> Photo:
    """`tail` is looked up in place of the last part."""
    photo = item.photo
    home = os.path.dirname(item.path)
    # In a file for many photos, every photo would pass for the label's own.
    label = "" if item.place else item.path
    starts = [
        start for folder in photo.folders if (start := _start(home, folder, reach)) is not None
    ]
    followed = [path for start in starts if (path := reach.follow(start, photo.name, label))]
    is_outside = len(followed) < len(starts)
    places = followed
    if is_outside or not item.place:  # A photo often moves along with its label.
        beside = [os.path.join(start, native(tail or last_part(photo.name))) for start in starts]
        places = [*beside, *followed] if _ROOTED.match(photo.name) else [*followed, *beside]
    found = next(filter(os.path.isfile, places), None)
    if found and os.path.abspath(found) in map(os.path.abspath, item.more_files):
        return photo
    if found and not is_photo(found):
        return photo._replace(refusal="no-image")
    expected = found or places[-1 if item.place else 0]
    return photo._replace(expected=expected, path=found, refusal="outside" if is_outside else "")


def _start(home: str, folder: str, reach: Reach) -> str | None:
    return reach.follow(home, folder) if folder else home


def is_photo(path: str) -> bool:
    """A damaged file with an image's name counts, so that the damage is reported."""
    if path.lower().endswith(PHOTO_SUFFIXES):
        return True
    try:
        read_header(path)
    except LabelError:
        return False
    return True


def where_is(photo: Photo, hint: str) -> str:
    """The hint for a label without a photo. `hint` is for one whose photo is simply missing."""
    name = shorten(photo.name, 120)
    if photo.refusal == "outside":
        return (
            f"The label names {name}, which is outside the dataset and was not opened. If that is "
            "your photo, name its folder with --images."
        )
    if photo.refusal == "no-image":
        return f"The label names {name}, which is not an image. Correct that name."
    return hint


def not_opened(path: str, names: Sequence[str]) -> Finding:
    """For a file that a trainer reads, where no other file may stand in for the named one."""
    message = (
        f"names {count(len(names), 'file')} outside the dataset, such as {shorten(names[0], 120)}. "
        "Such a file is not opened, and not checked"
    )
    hint = (
        "If the paths are from another computer, correct them. If they are right, name a folder "
        "that holds these files with --images."
    )
    return OUTSIDE_DATASET.at(path, message, hint)
