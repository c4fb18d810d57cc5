"""Which of a folder's files are whose: the labels of each format, the masks and the photos."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from maskconv.dataset.folders import Folder
from maskconv.files import journal
from maskconv.files.listing import (
    JSON_SUFFIXES,
    VOLUME_SUFFIXES,
    in_photo_folder,
    join,
    size_of_file,
    with_suffix,
)
from maskconv.files.volumes.reading import is_volume
from maskconv.formats.format import Candidate, Claim
from maskconv.formats.nearby_tables import is_a_broken_table
from maskconv.formats.table import MASKS_BY_CLASS, PLAIN_MASKS, all_formats, format_named
from maskconv.model import LabelError
from maskconv.opening.mask_sets import MaskSet
from maskconv.opening.options import Opening
from maskconv.opening.plain_masks import Images, album_of, on_strays, open_images
from maskconv.opening.volumes import open_volumes, volumes_among
from maskconv.options import Decoding

_UNKNOWN = ""
_UNREADABLE = "?"
_RESULTS = "!"  # a model's predictions, in a form that holds no dataset
_FEW = 12  # files of a folder that are opened
_MOST_FOLDERS = 200


@dataclass(frozen=True)
class LabelSet:
    """The label files of one dataset."""

    name: str  # of its format
    folder: Folder  # without the label files of the others
    claim: Claim  # the files that are known to be its own, and what their layout says about them
    masks: MaskSet | None = None  # for images that no layout has, with their photos
    images: Images | None = None  # for volumes, whose scans are not the folder's photos

    @property
    def is_known(self) -> bool:
        return self.masks is None

    @property
    def is_plain(self) -> bool:
        """Only its pixels, or the user, can tell what it holds."""
        return self.masks is not None and self.name == PLAIN_MASKS

    @property
    def paths(self) -> list[str]:
        return [join(self.folder.root, name) for name in self.claim.names]


@dataclass(frozen=True)
class Discovery:
    label_sets: list[LabelSet]
    images: Images
    unknown: list[str]  # the paths of JSON files that no format knows


def discover(everything: Folder, chosen: Folder, options: Opening) -> Discovery:
    """`chosen` is what --include and --exclude leave. Only a few files are opened."""
    decoding = options.decoding
    claims, taken = _claims(everything, decoding)
    rest = [name for name in chosen.names if name not in taken] if taken else chosen.names
    owners = _owners(replace(chosen, names=rest), decoding.encoding)
    if not claims and set(owners.values()) <= {_UNKNOWN}:
        owners |= _written_owner(chosen, owners)
    unknown = with_suffix((name for name in owners if owners[name] == _UNKNOWN), JSON_SUFFIXES)
    foreign = set(unknown)
    label_sets = []
    for key in (key for key, _ in all_formats() if key in owners.values()):
        names = [n for n in rest if n not in foreign and owners.get(n) in (None, _UNKNOWN, key)]
        claim = Claim([name for name in owners if owners[name] == key])
        label_sets.append(LabelSet(key, replace(chosen, names=names), claim))
    wanted = set(chosen.names) if chosen is not everything else None
    for name, claim in claims:
        if names := [n for n in claim.names if wanted is None or n in wanted]:
            folder = replace(chosen, names=names)
            label_sets.append(LabelSet(name, folder, claim._replace(names=names)))
    of_volumes = volumes_among(everything.root, [n for n in everything.names if n not in taken])
    volumes = _volume_sets(everything, chosen, of_volumes, options)
    label_sets = [_with_scans(labels, of_volumes) for labels in label_sets]
    are_scans = any(labels.images and labels.images.are_all_photos for labels in volumes)
    has_volumes = bool(volumes) and not are_scans
    has_labels = bool(label_sets)
    images = open_images(
        everything,
        chosen,
        {*taken, *of_volumes},
        options,
        has_labels=has_labels,
        has_scans=has_volumes,
    )
    if has_volumes:
        images, volumes = _without_previews(images, volumes)
    label_sets += (plain_set(chosen, masks) for masks in images.sets)
    label_sets += volumes if has_volumes or not label_sets else []
    return Discovery(label_sets, images, [join(chosen.root, name) for name in unknown])


def plain_set(folder: Folder, masks: MaskSet, images: Images | None = None) -> LabelSet:
    own = replace(folder, names=masks.names)
    return LabelSet(PLAIN_MASKS, own, Claim(masks.names), masks, images)


def _without_previews(images: Images, volumes: list[LabelSet]) -> tuple[Images, list[LabelSet]]:
    """Beside labels that have their scans, a flat mask without a photo only shows one of those."""
    if not images.are_all_photos and not any(s.masks and s.masks.first_photos for s in volumes):
        return images, volumes
    kept = [masks for masks in images.sets if masks.first_photos]
    previews = [name for masks in images.sets if not masks.first_photos for name in masks.names]
    notes = on_strays(volumes[0].folder.root, previews)
    noted = [
        replace(s, images=s.images and replace(s.images, notes=[*s.images.notes, *notes]))
        for s in volumes
    ]
    return replace(images, sets=kept), noted


def _with_scans(labels: LabelSet, others: Sequence[str]) -> LabelSet:
    """For volumes that a format has claimed, the other volumes are the scans."""
    root = labels.folder.root
    if not is_volume(join(root, labels.claim.names[0])):
        return labels
    return replace(labels, images=Images(found_photos=album_of(root, others)))


def _volume_sets(
    everything: Folder, chosen: Folder, names: Sequence[str], options: Opening
) -> list[LabelSet]:
    if not names:
        return []
    volumes = open_volumes(everything, chosen, names, options)
    sets = [plain_set(chosen, masks, volumes.images) for masks in volumes.images.sets]
    if volumes.by_name:
        named = plain_set(replace(chosen, parts=volumes.parts), volumes.by_name, volumes.images)
        sets.append(replace(named, name=MASKS_BY_CLASS))
    return sets


def _written_owner(folder: Folder, names: Collection[str]) -> dict[str, str]:
    """Label files that are all empty look like nothing, but maskconv noted what it wrote."""
    written = journal.format_in(folder.root or ".") if names and not folder.is_one_file else None
    if written is None:
        return {}
    return dict.fromkeys(with_suffix(names, format_named(written).suffixes), written)


def _claims(folder: Folder, decoding: Decoding) -> tuple[list[tuple[str, Claim]], set[str]]:
    """Those that are sure, and their files. What maskconv wrote is in the format that it noted."""
    written = journal.format_in(folder.root or ".") if not folder.is_one_file else None
    claims: list[tuple[str, Claim]] = []
    taken: set[str] = set()
    for name, source in all_formats():
        if written and (name != written or source.holds.pixels):
            continue  # Converted masks keep their names, but no longer hold what those say.
        offered = list(source.claim(folder, decoding))
        is_made_of_images = source.holds.bitmaps and not source.suffixes
        if name == written and is_made_of_images and not offered:
            images = with_suffix(folder.names, (".png", ".tif", *VOLUME_SUFFIXES))
            offered = [Claim([image for image in images if not in_photo_folder(image)])]
        for claim in offered:
            if names := [n for n in claim.names if n not in taken]:
                claims.append((name, claim._replace(names=names)))
                taken.update(names, claim.others)
    return claims, taken


def _owners(folder: Folder, encoding: str) -> dict[str, str]:
    suffixes = tuple({suffix for _, source in all_formats() for suffix in source.suffixes})
    names = _some_of_each_folder(folder.root, with_suffix(folder.names, suffixes))
    owners = {name: _owner(join(folder.root, name), encoding) for name in names}
    found = set(owners.values())
    for name, owner in owners.items():
        if owner == _UNREADABLE and is_a_broken_table(join(folder.root, name)):
            owners[name] = _UNKNOWN
        elif owner == _UNREADABLE:
            owners[name] = _likely_owner(name, found)
        elif owner == _RESULTS:
            has_labels = found - {_UNKNOWN, _UNREADABLE, _RESULTS}
            owners[name] = _UNKNOWN if has_labels else _likely_owner(name, ())
    return owners


def _some_of_each_folder(root: str, names: Sequence[str]) -> list[str]:
    groups: dict[tuple[str, str], list[str]] = {}
    for name in names:
        groups.setdefault((posixpath.dirname(name), posixpath.splitext(name)[1]), []).append(name)
    nearest = sorted(groups, key=lambda key: key[0].count("/"))[:_MOST_FOLDERS]
    chosen: set[str] = set()
    for group in (groups[key] for key in nearest):
        chosen.update(group[:: -(-len(group) // _FEW)], _oddly_named(group))
        # Most files of a YOLO dataset may be empty, and so tell nothing.
        chosen.update(islice((name for name in group if size_of_file(join(root, name))), 1))
    return sorted(chosen)


def _oddly_named(names: Sequence[str]) -> list[str]:
    """Such as one `annotations.json` among the numbered files of another format."""
    by_shape: dict[str, list[str]] = {}
    for name in names:
        by_shape.setdefault(re.sub(r"\d+", "", name), []).append(name)
    alone = [alike[0] for alike in by_shape.values() if len(alike) == 1]
    return alone if len(alone) <= _FEW else []


def format_of_file(path: str, encoding: str) -> str | None:
    """For a label file that is no image."""
    owner = _owner(path, encoding)
    if owner in (_UNREADABLE, _RESULTS):
        owner = _likely_owner(path, ())
    return owner or None


def _owner(path: str, encoding: str) -> str:
    file = Candidate(path, encoding)
    try:
        for name, source in all_formats():
            if path.lower().endswith(source.suffixes) and source.recognize(file):
                return _RESULTS if source.is_results(file) else name
    except LabelError:
        return _UNREADABLE
    return _UNKNOWN


def _likely_owner(name: str, found: Collection[str]) -> str:
    """The format whose reader is to report a file that cannot be parsed."""
    fitting = {
        key: source for key, source in all_formats() if name.lower().endswith(source.suffixes)
    }
    if present := [key for key in fitting if key in found]:
        return min(present, key=lambda key: fitting[key].holds.one_file)
    # Broken JSON was surely meant as labels. A text file may be anything.
    alone = [key for key, source in fitting.items() if source.rewriter and source.holds.one_file]
    return alone[0] if alone and name.lower().endswith(JSON_SUFFIXES) else _UNKNOWN
