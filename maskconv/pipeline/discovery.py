"""Asking the formats which of a folder's files are theirs."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from maskconv.dataset.folders import Folder
from maskconv.dataset.image_folders import SortedImages, sort_images
from maskconv.dataset.items import Dataset
from maskconv.files import journal
from maskconv.files.listing import (
    ARRAY_SUFFIXES,
    IMAGE_SUFFIXES,
    JPEG_SUFFIXES,
    JSON_SUFFIXES,
    in_photo_folder,
    join,
    relative,
    size_of_file,
    stem,
    with_suffix,
)
from maskconv.formats.format import Candidate, Claim
from maskconv.formats.table import PLAIN_MASKS, all_formats, format_named
from maskconv.model import LabelError
from maskconv.options import Decoding
from maskconv.runner.mapping import Runner

_UNKNOWN, _UNREADABLE = "", "?"
_FEW, _MOST_FOLDERS = 12, 200  # files of a folder, and folders, that a quick look opens


@dataclass(frozen=True)
class Recognized:
    """One dataset in a folder."""

    name: str  # of its format
    folder: Folder  # without the label files of the others
    claim: Claim  # its own label files, and what their layout says about them
    kind: str = ""  # tells it from another in the same format
    is_known: bool = True  # False for images that are masks only because they are nothing else


class Discovery(NamedTuple):
    datasets: list[Recognized]
    photos: list[str]  # as in `Folder.names`
    unknown: list[str]  # the paths of JSON files that no format knows


def discover(
    everything: Folder, chosen: Folder, decoding: Decoding, runner: Runner | None
) -> Discovery:
    """`chosen` is what --include and --exclude leave. Without a runner, few files are opened."""
    claims, taken = _claims(everything, decoding)
    rest = [name for name in chosen.names if name not in taken] if taken else chosen.names
    owners = _owners(replace(chosen, names=rest), decoding.encoding, runner)
    if not claims and set(owners.values()) <= {_UNKNOWN}:
        owners |= _written_owner(chosen, owners)
    unknown = with_suffix((name for name in owners if owners[name] == _UNKNOWN), JSON_SUFFIXES)
    datasets, foreign = [], set(unknown)
    for key in (key for key, _ in all_formats() if key in owners.values()):
        names = [n for n in rest if n not in foreign and owners.get(n) in (None, _UNKNOWN, key)]
        own = Claim([name for name in owners if owners[name] == key])
        datasets.append(Recognized(key, replace(chosen, names=names), own))
    tree = {
        home: images
        for home, names in everything.tree.items()
        if (images := [n for n in with_suffix(names, IMAGE_SUFFIXES) if n not in taken])
    }
    has_labels = bool(claims or datasets)
    masks, photos = sort_images(everything.root, tree, has_labels=has_labels)
    if not has_labels and (arrays := with_suffix(rest, ARRAY_SUFFIXES)):
        masks, photos = _with_arrays(
            arrays, [name for own in tree.values() for name in own], photos
        )
    wanted = set(chosen.names) if chosen is not everything else None
    groups = [(name, claim, str(number), True) for number, (name, claim) in enumerate(claims)]
    groups += [(PLAIN_MASKS, Claim(names), kind, False) for kind, names in masks.items()]
    for name, claim, kind, is_known in groups:
        if names := [n for n in claim.names if wanted is None or n in wanted]:
            folder = replace(chosen, names=names)
            datasets.append(Recognized(name, folder, claim._replace(names=names), kind, is_known))
    return Discovery(datasets, photos, [join(chosen.root, name) for name in unknown])


def _written_owner(folder: Folder, names: Collection[str]) -> dict[str, str]:
    """Label files that are all empty look like nothing, but maskconv noted what it wrote."""
    written = journal.format_in(folder.root or ".") if names and not folder.is_one_file else None
    own = with_suffix(names, format_named(written).suffixes) if written else []
    return dict.fromkeys(own, written or _UNKNOWN)


def _with_arrays(arrays: list[str], images: list[str], photos: list[str]) -> SortedImages:
    """NumPy files are the masks if every image is a photo. If not, the masks' listing decides."""
    outside = [name for name in arrays if not in_photo_folder(name)]
    if outside and all(in_photo_folder(n) or n.lower().endswith(JPEG_SUFFIXES) for n in images):
        return SortedImages({"": outside}, images)
    return SortedImages({"": sorted([*arrays, *images])}, photos)


def _claims(folder: Folder, decoding: Decoding) -> tuple[list[tuple[str, Claim]], set[str]]:
    """Those that are sure, and their files. What maskconv wrote is in the format that it noted."""
    written = journal.format_in(folder.root or ".") if not folder.is_one_file else None
    claims: list[tuple[str, Claim]] = []
    taken: set[str] = set()
    for name, one in all_formats():
        own = list(one.claim(folder, decoding))
        if written and (name != written or one.holds.pixels):
            continue  # Converted masks keep their names, but no longer hold what those say.
        if name == written and one.holds.bitmaps and not own:
            own = [
                Claim([n for n in with_suffix(folder.names, (".png",)) if not in_photo_folder(n)])
            ]
        for claim in own:
            if names := [n for n in claim.names if n not in taken]:
                claims.append((name, claim._replace(names=names)))
                taken.update(names, claim.others)
    return claims, taken


def doubtful_formats(folder: Folder, decoding: Decoding) -> list[str]:
    """Those that these masks may be in as well."""
    return [name for name, one in all_formats() if one.resembles(folder, decoding)]


def _owners(folder: Folder, encoding: str, runner: Runner | None) -> dict[str, str]:
    names = _candidates(folder)
    if runner is None:
        names = _some_of_each_folder(folder.root, names)
    paths = [join(folder.root, name) for name in names]
    if runner is None:
        owners = {name: _owner(encoding, path) for name, path in zip(names, paths, strict=True)}
    else:
        runner.start_before_loading(paths[:50])
        owners = dict(zip(names, runner.map(_owner, encoding, paths, "reading"), strict=True))
    found = set(owners.values())
    for name, owner in owners.items():
        if owner == _UNREADABLE:
            owners[name] = _likely_owner(name, found)
    return owners


def _some_of_each_folder(root: str, names: Sequence[str]) -> list[str]:
    groups: dict[tuple[str, str], list[str]] = {}
    for name in names:
        groups.setdefault((posixpath.dirname(name), posixpath.splitext(name)[1]), []).append(name)
    nearest = sorted(groups.items(), key=lambda pair: pair[0][0].count("/"))[:_MOST_FOLDERS]
    chosen = {name for _, own in nearest for name in own[:: -(-len(own) // _FEW)]}
    for _, own in nearest:  # Most files of a YOLO dataset may be empty, and so tell nothing.
        chosen.update(islice((name for name in own if size_of_file(join(root, name))), 1))
    return sorted(chosen)


def first_format(folder: Folder, encoding: str) -> str | None:
    """The format of the first label file that is no image. The images beside it are photos."""
    unreadable = None
    for name in _candidates(folder):
        owner = _owner(encoding, join(folder.root, name))
        if owner not in (_UNKNOWN, _UNREADABLE):
            return owner
        if owner == _UNREADABLE:
            unreadable = unreadable or _likely_owner(name, ())
    return None if with_suffix(folder.names, IMAGE_SUFFIXES) else unreadable or None


def _candidates(folder: Folder) -> list[str]:
    return with_suffix(folder.names, tuple({s for _, one in all_formats() for s in one.suffixes}))


def _owner(encoding: str, path: str) -> str:
    file = Candidate(path, encoding)
    try:
        for name, one in all_formats():
            if path.lower().endswith(one.suffixes) and one.recognize(file):
                return name
    except LabelError:
        return _UNREADABLE
    return _UNKNOWN


def _likely_owner(name: str, found: Collection[str]) -> str:
    """The format whose reader is to report a file that cannot be parsed."""
    fitting = [key for key, one in all_formats() if name.lower().endswith(one.suffixes)]
    present = [key for key in fitting if key in found]
    if present:
        return min(present, key=lambda key: format_named(key).holds.one_file)
    # Broken JSON was surely meant as labels. A text file may be anything.
    alone = [
        key for key in fitting if format_named(key).rewriter and format_named(key).holds.one_file
    ]
    return alone[0] if alone and name.lower().endswith(JSON_SUFFIXES) else _UNKNOWN


def without_photos_of(folder: Folder, datasets: Sequence[Dataset]) -> Folder:
    """Beside labels in another format, most images are their photos, or parts of those labels."""
    if not datasets or not os.path.isdir(folder.path):
        return folder
    items = [item for dataset in datasets for item in dataset.items]
    paths = {p for item in items for p in (item.photo.path, *item.more_files) if p}
    known = {relative(path, folder.root) for path in paths}
    labels = {relative(path, folder.root) for path in {item.path for item in items}}
    stems = set(map(stem, labels))
    shared = {item.path for item in items if item.place}.union(*(d.unreadable for d in datasets))
    beside = {posixpath.dirname(relative(path, folder.root)) for path in shared}
    names = [
        name
        for name in with_suffix(folder.names, IMAGE_SUFFIXES)
        if not name.lower().endswith(JPEG_SUFFIXES)
        and name not in known
        and stem(name) not in stems
        and posixpath.dirname(name) not in beside
    ]
    return replace(folder, names=names)
