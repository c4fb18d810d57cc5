"""The volumes of a folder: which are scans and which are labels, and how they belong together."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from maskconv.dataset.folders import Folder
from maskconv.dataset.image_folders import is_label_folder, is_photo_folder
from maskconv.dataset.pairing import Label, by_pattern, pair
from maskconv.dataset.photos import Album, open_album
from maskconv.dataset.scans import LABEL_WORD, ScanFiles, with_channels_joined
from maskconv.files.listing import (
    SCAN_SUFFIXES,
    TIFF_SUFFIXES,
    VOLUME_SUFFIXES,
    join,
    relative,
    split_suffix,
    stem,
    with_suffix,
)
from maskconv.files.volumes.reading import describe, is_volume, looks_like_a_scan
from maskconv.model import LabelError
from maskconv.opening.declared_pairs import declared_pairs
from maskconv.opening.mask_photos import fitting_photos
from maskconv.opening.mask_sets import MaskSet, sort_masks
from maskconv.opening.options import Opening
from maskconv.opening.plain_masks import Images, album_of, on_strays, photos_beside

_TIFFS_OPENED = 8
# The first words of TotalSegmentator's files. Two of them in one folder are classes, not cases.
_ORGANS = re.compile(
    r"(adrenal|aorta|autochthon|bladder|brain|clavicula|colon|duodenum|esophagus|femur|gallbladder"
    r"|gluteus|heart|hip|humerus|iliac|iliopsoas|kidney|liver|lung|pancreas|portal|prostate|rib"
    r"|sacrum|scapula|skull|small|spinal|spleen|sternum|stomach|thyroid|trachea|urinary|vertebrae)"
    r"(_[a-z]\w*)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Volumes:
    images: Images = field(default_factory=Images)  # those that hold a number for each class
    by_name: MaskSet | None = None  # those whose classes have names: segments, or a file for each
    parts: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # as in `Folder`


def volumes_among(root: str, names: Sequence[str]) -> list[str]:
    """A few TIFF files speak for the rest, unless most of them are stacks."""
    tiffs = with_suffix(names, TIFF_SUFFIXES)
    few = tiffs[:: len(tiffs) // _TIFFS_OPENED + 1]
    has_stacks = 2 * sum(is_volume(join(root, name)) for name in few) >= len(few)
    stacks = [name for name in tiffs if has_stacks and is_volume(join(root, name))]
    if 2 * len(stacks) > len(tiffs):  # The others are damaged stacks, or stray images.
        homes = set(map(_kind, stacks))
        stacks = [name for name in tiffs if _kind(name) in homes]
    return sorted([*with_suffix(names, VOLUME_SUFFIXES), *stacks])


def open_volumes(
    everything: Folder, chosen: Folder, names: Sequence[str], options: Opening
) -> Volumes:
    root = everything.root
    scans = _scans_among(root, names, options)
    wanted = set(chosen.names)
    labels = [name for name in names if name not in scans and name in wanted]
    # Their reader then says what they are.
    are_all_scans = not labels
    labels = labels or [name for name in names if name in wanted]
    if not labels:
        return Volumes()
    found = album_of(root, sorted(scans.difference(labels))) or photos_beside(root, SCAN_SUFFIXES)
    album = found
    if options.images:
        others = [join(root, name) for name in names if name not in scans]
        album = open_album(options.images, others, options.out, SCAN_SUFFIXES)
    channels: dict[str, ScanFiles] = {}
    fitting: dict[str, tuple[str, ...]] = {}
    if album:
        if not options.pairing.pair:
            channels = with_channels_joined(album, labels)
        fitting = _fitting(everything, labels, _firsts(album, channels), options)

    parts = _classes_by_file(root, labels, fitting) if not are_all_scans else {}
    named = sorted({*parts, *_with_segments(root, labels)})
    numbered = sorted(set(labels).difference(named))
    joins_all = bool(
        options.selection.include_globs or options.pairing.pair or options.keeps_folders
    )
    masks = sort_masks(root, numbered, _of(numbered, fitting), joins_all=joins_all)
    sets = [own for own in masks.sets if own.names]
    images = Images(sets, album, found, are_all_scans, on_strays(root, masks.strays), channels)
    if not named:
        return Volumes(images)
    photos = {name: own[0] for name, own in _of(named, fitting).items() if not own[1:]}
    rivals = {name: own for name, own in _of(named, fitting).items() if own[1:]}
    return Volumes(images, MaskSet(named, photos, rivals), parts)


def _of(names: Sequence[str], fitting: Mapping[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    return {name: fitting[name] for name in names if name in fitting}


def _kind(name: str) -> str:
    """Equal for the files of one kind, whose names differ only in their numbers."""
    return re.sub(r"\d+", "0", name)


def _kinds(names: Sequence[str]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(_kind(name), []).append(name)
    return list(groups.values())


def _scans_among(root: str, names: Sequence[str], options: Opening) -> set[str]:
    """By the user's flags, and by their content. One that is named as a label is read as one."""
    given = {name: _by_flags(root, name, options) for name in names}
    if all(given.values()):
        given = dict.fromkeys(names)
    looks: dict[str, bool | None] = {}
    for group in _kinds([name for name in names if given[name] is None]):
        looks |= _judged(root, group, options.decoding.max_pixels)
    # The name of a folder that holds both kinds of file speaks for neither. But where scans and
    # labels each have their folder, such a file is misplaced, and its reader says so.
    seen = {(posixpath.dirname(name), look) for name, look in looks.items()}
    mixed = {home for home, look in seen if look and (home, False) in seen}
    if {True, False} <= {_by_folder_name(root, name) for name in looks}:
        mixed = set()
    for name, look in looks.items():
        named = _by_file_name(name)
        if named is None and posixpath.dirname(name) not in mixed:
            named = _by_folder_name(root, name)
        given[name] = look if named is None else named
    # A word such as `seg` may be in every name, and then says nothing.
    are_alike = len({bool(verdict) for verdict in given.values()}) == 1
    if are_alike and {True, False} <= set(looks.values()):
        given |= looks
    return {name for name in names if given[name]}


def _by_flags(root: str, name: str, options: Opening) -> bool | None:
    if options.images and name.startswith(f"{relative(options.images, root)}/"):
        return True
    label, scan = (
        max((len(p[side]) for p in options.pairing.pair if _fits(name, p[side])), default=0)
        for side in (0, 1)
    )
    return None if label == scan else scan > label


def _fits(name: str, pattern: str) -> bool:
    return by_pattern(*split_suffix(name), pattern) is not None


def _by_file_name(name: str) -> bool | None:
    """False for a label, as in the verdicts on content."""
    base = stem(posixpath.basename(name))
    return False if LABEL_WORD.search(base) else None


def _by_folder_name(root: str, name: str) -> bool | None:
    folder = posixpath.basename(posixpath.dirname(name)) or os.path.basename(os.path.abspath(root))
    if is_photo_folder(folder):
        return True
    return False if is_label_folder(folder) else None


def _judged(root: str, group: Sequence[str], max_pixels: int) -> dict[str, bool | None]:
    """A few files speak for a group, and one if its name agrees. If they differ, each counts."""
    named = _by_file_name(group[0])
    named = _by_folder_name(root, group[0]) if named is None else named
    votes = set()
    for name in dict.fromkeys([*group[:2], group[-1]]):
        votes.add(looks_like_a_scan(join(root, name), max_pixels))
        if named is not None and named in votes:
            return dict.fromkeys(group, named)
    if votes >= {True, False}:
        each = {name: looks_like_a_scan(join(root, name), max_pixels) for name in group}
        scans = sum(map(bool, each.values()))
        # A scan that is named like many labels stands in a label's place.
        return dict.fromkeys(group, False) if 3 * scans <= len(group) else each
    return dict.fromkeys(group, next(iter(votes - {None}), None))


def _firsts(album: Album, channels: Mapping[str, ScanFiles]) -> Album:
    """With one file for each scan."""
    further = {path for files in channels.values() for path in files.paths}
    names = {name for name in album.names if join(album.folder, name) not in further}
    return album._replace(names=sorted(names.union(channels)))


def _fitting(
    everything: Folder, labels: Sequence[str], album: Album, options: Opening
) -> dict[str, tuple[str, ...]]:
    root = everything.root
    patterns = options.pairing.pair
    declared = declared_pairs(everything, labels, album, options.decoding.encoding)
    beside = {} if patterns or declared else _in_case_folders(root, labels, album)
    rest = [name for name in labels if name not in beside]
    free = album._replace(names=sorted(set(album.names).difference(beside.values())))
    fitting = fitting_photos(root, rest, free, patterns, declared) if rest and free.names else {}
    fitting = {label: _named_by(label, scans) for label, scans in fitting.items()}
    if not (fitting or beside or patterns or album.names[1:]):
        beside = _of_one_scan(labels, album.names[0])
    return fitting | {label: (scan,) for label, scan in beside.items()}


def _named_by(label: str, scans: tuple[str, ...]) -> tuple[str, ...]:
    """Of scans that fit equally, `a_T2w_seg` belongs to `a_T2w`."""
    base = stem(posixpath.basename(label))
    return tuple(scan for scan in scans if _starts_with_scan(base, scan)) or scans


def _starts_with_scan(name: str, scan: str) -> bool:
    start = re.escape(stem(posixpath.basename(scan)).removesuffix("_0000"))
    return re.match(rf"{start}(?![^\W_])", name, re.IGNORECASE) is not None


def _in_case_folders(root: str, labels: Sequence[str], album: Album) -> dict[str, str]:
    """Labels in a folder with one scan, or just below it."""
    scans: dict[str, list[str]] = {}
    for name in album.names:
        home = os.path.dirname(os.path.abspath(join(album.folder, name)))
        scans.setdefault(home, []).append(name)
    cases: dict[str, list[str]] = {}
    for name in labels:
        home = os.path.dirname(os.path.abspath(join(root, name)))
        cases.setdefault(home if home in scans else os.path.dirname(home), []).append(name)
    found: dict[str, str] = {}
    for home, own in cases.items():
        if len(scans.get(home, ())) == 1:
            found |= _of_one_scan(own, scans[home][0])
    return found


def _of_one_scan(labels: Sequence[str], scan: str) -> dict[str, str]:
    """All of these labels, unless their names show that some have lost another scan."""
    base = posixpath.basename(scan)
    names = [stem(posixpath.basename(label)) for label in labels]
    if any(found.photo for found in pair(list(map(Label, names)), [base], nearby=True)):
        pairs = zip(labels, names, strict=True)
        return {label: scan for label, name in pairs if _starts_with_scan(name, scan)}
    numbers = _numbers(re.sub(r"(?i)(?<![a-z])t[12](?!\d)", "", base))
    return {
        label: scan
        for label, name in zip(labels, names, strict=True)
        if not numbers or not _numbers(name) or _numbers(name)[-1] in numbers
    }


def _numbers(name: str) -> list[int]:
    return [int(digits) for digits in re.findall("[0-9]{1,18}", name)]


def _classes_by_file(
    root: str, labels: Sequence[str], fitting: Mapping[str, tuple[str, ...]]
) -> dict[str, tuple[str, str]]:
    """For folders with a file for each organ: each file's case, and its class."""
    homes: dict[str, list[str]] = {}
    for name in labels:
        homes.setdefault(posixpath.dirname(name), []).append(name)
    parts: dict[str, tuple[str, str]] = {}
    for home, names in homes.items():
        classes = [stem(posixpath.basename(name)) for name in names]
        organs = sum(_ORGANS.fullmatch(name) is not None for name in classes)
        folder = os.path.abspath(join(root, home))
        is_usual = os.path.basename(folder) == "segmentations"
        if organs + is_usual < 2 or len({fitting.get(name) for name in names}) > 1:
            continue
        case = posixpath.dirname(home) if is_usual else home
        case = case or os.path.basename(os.path.dirname(folder) if is_usual else folder)
        parts |= {name: (case, label) for name, label in zip(names, classes, strict=True)}
    return parts


def _with_segments(root: str, labels: Collection[str]) -> list[str]:
    """3D Slicer's segmentations. One that cannot be read counts by its name."""
    found = []
    for name in with_suffix(labels, (".nrrd", ".nhdr")):
        has_segments = ".seg." in name.lower()
        with suppress(LabelError):
            has_segments = bool(describe(join(root, name)).segments)
        if has_segments:
            found.append(name)
    return found
