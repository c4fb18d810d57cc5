"""What the names of volumes tell: the channels of a scan, a case's name, and its patient."""

from __future__ import annotations

import os
import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from maskconv.dataset.groups import connected
from maskconv.dataset.image_folders import split_of_folder
from maskconv.dataset.items import Item
from maskconv.dataset.photos import Album
from maskconv.files.listing import join, split_suffix
from maskconv.files.volumes.reading import describe, is_volume
from maskconv.frames.frame import of_volume
from maskconv.model import LabelError

_LABEL_WORD = r"(seg|segs|segm|segmentations?|gt|truth|labels?|labelmap|masks?)"
LABEL_WORD = re.compile(rf"(?<![a-z]){_LABEL_WORD}[-_. ]?\d*$|^{_LABEL_WORD}(?![a-z])", re.I)
_MODALITY = r"t1(?:c|ce|gd|n|w)?|t2(?:f|w|star)?|flair|pd|adc|dwi|ct|pet|suv"
# What comes before a channel's word, the word, and what follows it.
_CHANNEL_WORDS = (
    re.compile(r"(.*?)([^\W_]+)()"),
    re.compile(rf"(.*?)(?<![^\W_])({_MODALITY})([-_. ][^/]*)", re.IGNORECASE),
)
_OPENED = 5
_MOST_VISITS = 4  # of a patient, on average
_SEQUENCE = re.compile(r"t[12]", re.IGNORECASE)


class ScanFiles(NamedTuple):
    """A scan that has a file for each channel. A file may be missing."""

    paths: tuple[str, ...]
    names: tuple[str, ...]


def with_channels_joined(album: Album, labels: Sequence[str]) -> dict[str, ScanFiles]:
    """Scans such as `a_t1` and `a_flair`, by the name of the first.

    A word is a channel's if no label has it, and most cases do. It is the last of its name, or
    else a modality, as in `flair_a`.
    """
    of_labels = {word.casefold() for name in labels for word in re.split(r"[\W_]+", name)}
    ways = (_joined_by(pattern, album, of_labels) for pattern in _CHANNEL_WORDS)
    return next(filter(None, ways), {})


def _joined_by(pattern: re.Pattern[str], album: Album, of_labels: set[str]) -> dict[str, ScanFiles]:
    cases: dict[tuple[str, str], set[str]] = {}
    for name in album.names:
        start, suffix = split_suffix(name)
        match = pattern.fullmatch(start)
        if match and not match[2].isdecimal() and match[2].casefold() not in of_labels:
            cases.setdefault((match[1], match[3] + suffix), set()).add(match[2])
    uses = Counter(word for words in cases.values() for word in words)
    channels = sorted(word for word in uses if 2 * uses[word] > len(cases))
    # `img1` and `img2` are two cases.
    kinds = {word if _SEQUENCE.fullmatch(word) else word.rstrip("0123456789") for word in channels}
    if len(kinds) < 2:
        return {}
    scans = {}
    for (start, end), words in cases.items():
        if not words.isdisjoint(channels):
            names = [start + word + end for word in channels]
            paths = tuple(join(album.folder, name) for name in names)
            scans[names[0]] = ScanFiles(paths, tuple(channels))
    few = list(scans.values())[:3]
    return scans if any(_have_one_shape(files.paths) for files in few) else {}


def _have_one_shape(paths: Sequence[str]) -> bool:
    try:
        return len({describe(path).frame.shape for path in paths}) == 1
    except LabelError:  # The check of that case reports it.
        return True


def case_name(key: str) -> str:
    """`case_7` for `case_7/segmentation` and for `case_7_seg`."""
    folder, base = posixpath.split(key)
    name = re.sub(rf"(?i)(?<![a-z]){_LABEL_WORD}$|^{_LABEL_WORD}(?![a-z])", "", base).strip("-_. ")
    if name.isdecimal() and name != base:
        name = f"case_{name}"
    return posixpath.join(folder, name).rstrip("/") or key


_PATIENT = re.compile(r"(?<![a-z])(patient|pat|pt|subject|subj|sub)([-_ ][a-z]{0,8})?\d+", re.I)
_VISIT = re.compile(
    r"(?:(?<=\d)|[-_ /])(frame|time|tp|visit|ses|session|phase|day|week|month)[-_]?\d+"
    r"|[-_](ed|es|pre|post|baseline|followup)(?![a-z])",
    re.IGNORECASE,
)
_SLICE = re.compile(r"_(axial|coronal|sagittal)\d{3,}(_x\d+_y\d+)?$")
_BRATS = re.compile(r"BraTS-[A-Z]+-\d{5}(?=-\d{3})")


def _patient_of(key: str) -> str:
    """Equal for `patient7_frame01` and `patient7_frame12`, and for `a_pre` and `a_post`."""
    name = case_name(_SLICE.sub("", key))
    if match := _BRATS.search(name) or _PATIENT.search(name):
        return name[: match.end()].rpartition("/")[2]
    visit = _VISIT.search(name)
    return name[: visit.start()] if visit else name


def is_a_slice(item: Item) -> bool:
    """By the name that --slices gives it."""
    return _SLICE.search(item.key) is not None


def holds_volume(item: Item) -> bool:
    return of_volume(item.frame) is not None or is_volume(item.path)


def hold_volumes(items: Sequence[Item]) -> bool:
    """A few speak for all, since a TIFF must be opened to see."""
    few = items[:: len(items) // _OPENED + 1]
    return 2 * sum(map(holds_volume, few)) > len(few)


def of_scans(items: Sequence[Item]) -> list[bool]:
    """For each, whether it is a volume or a slice of one."""
    return [True] * len(items) if hold_volumes(items) else list(map(is_a_slice, items))


def patients(items: Sequence[Item]) -> list[list[int]]:
    """The positions of each patient's volumes and slices, by their names and by their folders."""
    positions = list(compress(range(len(items)), of_scans(items)))
    names = [_patient_of(_without_split(items[position])) for position in positions]
    homes = _case_folders([items[position] for position in positions])
    links = [filter(None, [name, home]) for name, home in zip(names, homes, strict=True)]
    groups: dict[int, list[int]] = {}
    for position, group in zip(positions, connected(links), strict=True):
        groups.setdefault(group, []).append(position)
    # One patient for all is rather the name of the set.
    return list(groups.values()) if len(groups) > 1 else []


def _case_folders(items: Sequence[Item]) -> list[tuple[str] | None]:
    """Where many small folders each hold labels with their scans, each is a patient's."""
    homes = [os.path.dirname(item.path) for item in items]
    pairs = zip(items, homes, strict=True)
    own = {home for item, home in pairs if os.path.dirname(item.photo.path or "/") == home}
    own = {home for home in own if not split_of_folder(os.path.basename(home))}
    are_patients = len(own) > 2 and len(items) <= _MOST_VISITS * len(own)
    return [(home,) if are_patients and home in own else None for home in homes]


def _without_split(item: Item) -> str:
    words = (item.old_key or item.key).split("/")
    return "/".join(word for word in words if not split_of_folder(word))
