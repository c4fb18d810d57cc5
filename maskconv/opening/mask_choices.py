"""Where masks and photos are not one to one: the readings that fit, as answers to a question."""

from __future__ import annotations

import glob
import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from maskconv.dataset.folders import Folder
from maskconv.dataset.image_folders import is_label_folder
from maskconv.dataset.pairing import Label, pair
from maskconv.dataset.photos import Album
from maskconv.dataset.split_files import split_lists
from maskconv.dataset.varying import common_start, words_of
from maskconv.files.listing import (
    MASK_SUFFIXES,
    join,
    matching,
    split_suffix,
    stem,
    with_suffix,
)
from maskconv.formats import per_class
from maskconv.messages import some
from maskconv.opening.discovery import LabelSet, plain_set
from maskconv.opening.mask_sets import MaskSet, classes_of
from maskconv.opening.options import Opening
from maskconv.opening.plain_masks import Images
from maskconv.questions import UNCLEAR_DATASET, Answer, question

_ROOM = 300  # Characters for patterns. A longer command is hard to read and to paste.
_BY_CLASS = {"source": "per-class"}


def only(
    labels: LabelSet, everything: Folder, images: Images, others: Sequence[str] = ()
) -> Answer:
    """The answer that leaves this set of masks, no other, and none of the label files `others`."""
    names = labels.claim.names
    files = with_suffix(everything.names, MASK_SUFFIXES)
    inner = posixpath.commonpath([posixpath.dirname(name) for name in names])
    inside = [name for name in files if name.startswith(f"{inner}/")]
    # Its own folder is plainer, unless the photos or the lists would be lost from there.
    is_alone = is_label_folder(inner) and len(inside) == len(names)
    has_photos = bool(labels.masks and labels.masks.first_photos)
    masks = _without_photos(files, everything, images.found_photos)
    patterns = _plainest(names, [*masks, *others])
    # A file needs to match only one --include, so these replace the user's own.
    if patterns is None or (is_alone and not has_photos and not split_lists(everything.tree)):
        return Answer({"include": (), "exclude": ()}, join(everything.root, inner))
    return Answer({"include": tuple(patterns), "exclude": ()})


def _without_photos(names: Sequence[str], everything: Folder, album: Album | None) -> list[str]:
    photos = set(map(os.path.normpath, album.paths())) if album else set()
    return [name for name in names if os.path.normpath(join(everything.root, name)) not in photos]


def _plainest(names: Sequence[str], images: Sequence[str]) -> list[str] | None:
    wanted = set(names)
    fitting = (p for p in _patterns(names) if set(matching(images, p)) == wanted)
    return min(fitting, key=len, default=None)


def _patterns(names: Sequence[str]) -> Iterator[list[str]]:
    """The plainest come first."""
    bases = [posixpath.basename(name) for name in names]
    homes = sorted({posixpath.dirname(name) for name in names})
    start, end = map(glob.escape, _ends_of(bases))
    in_homes = [posixpath.commonpath(homes)] if homes[12:] else homes
    starts = [[f"{glob.escape(home)}/" for home in in_homes if home], [""]]
    folders = set.intersection(*(set(home.split("/")) for home in homes)) - {""}
    starts += ([f"*/{glob.escape(folder)}/"] for folder in sorted(folders))
    for base in ("*", f"*{end}", f"{start}*{end}"):
        yield from ([folder + base for folder in own] for own in starts if own)
    for word in sorted(set.intersection(*(set(words_of(name)) for name in names))):
        yield [f"*{glob.escape(word)}*"]
    yield [f"*[0-9]{end}"]
    shapes = {re.sub(r"\d", "[0-9]", glob.escape(name)) for name in names}
    for listed in (set(map(glob.escape, names)), shapes):
        if sum(map(len, listed)) <= _ROOM:
            yield sorted(listed)


def _ends_of(names: Sequence[str]) -> tuple[str, str]:
    """What all of these names begin with, and what they end with. Digits are a part of the key."""
    start = common_start(names).rstrip("0123456789") if names[1:] else ""
    end = common_start([name[len(start) :][::-1] for name in names])[::-1]
    return start, end


def as_one(label_sets: Sequence[LabelSet]) -> LabelSet:
    """All of these masks together, each as one class of its photo."""
    sets = [labels.masks for labels in label_sets if labels.masks]
    first = label_sets[0]
    return plain_set(replace(first.folder, parts=classes_of(sets)), _joined(sets), first.images)


def _joined(sets: Sequence[MaskSet]) -> MaskSet:
    joined = MaskSet(sorted(name for masks in sets for name in masks.names))
    for masks in sets:
        joined.photos |= masks.photos
        joined.rivals |= masks.rivals
    return joined


def as_parts(label_sets: Sequence[LabelSet]) -> Answer | None:
    """If these may be the parts of one dataset: each has photos of its own."""
    sets = [labels.masks for labels in label_sets if labels.masks and labels.masks.first_photos]
    kinds = {(labels.name, labels.images is None) for labels in label_sets}
    if len(sets) < len(label_sets) or len(kinds) > 1 or _joined(sets).shares_photos:
        return None
    return Answer({"include": ("*",)}, effect="takes them all, as one dataset")


def as_classes(label_sets: Sequence[LabelSet], options: Opening) -> Answer | None:
    """If these may be a mask for each class."""
    if not all(labels.is_plain for labels in label_sets):
        return None
    labels = as_one(label_sets)
    folder = labels.folder
    if labels.masks and labels.masks.first_photos:
        fits = labels.masks.shares_photos
        fits = fits and per_class.are_binary(folder, folder.names, options.decoding)
    else:
        fits = per_class.resembles(folder, options.decoding)
    if not fits:
        return None
    names = sorted({name for _, name in per_class.parts_of(folder).values()})
    return Answer(_BY_CLASS, effect=f"joins the masks of each photo, as the classes {some(names)}")


def require_one_photo_each(
    labels: LabelSet, everything: Folder, images: Images, options: Opening
) -> None:
    masks = labels.masks
    if masks is None or options.is_prediction:
        return
    if images.album and options.needs_photos and 5 * len(masks.rivals) > len(masks.photos):
        _require_one_album(labels, masks, images.album, everything)
    if images.album and options.needs_photos and not options.pairing.pair:
        _require_no_shift(labels, masks, images.album)
    has_two_classes = options.palette is not None and len(options.palette.classes) <= 2
    if options.source or has_two_classes or (masks.first_photos and not masks.shares_photos):
        return
    if by_class := as_classes([labels], options):
        message = f"may hold several masks for each photo, such as {labels.paths[0]}"
        apart = Answer({"source": "ids"}, effect="keeps each file apart, as a mask of its own")
        raise question(everything.path, message, "", [by_class, apart])


def _require_no_shift(labels: LabelSet, masks: MaskSet, album: Album) -> None:
    """Masks from 1 to 12 beside photos from 0 to 11 pair almost fully, and all wrongly."""
    if len(masks.names) != len(masks.photos) + 1 or not masks.photos:
        return
    homes = set(map(posixpath.dirname, masks.photos.values()))
    photos = [name for name in album.names if posixpath.dirname(name) in homes]
    ours = _last_numbers(masks.names)
    theirs = _last_numbers(photos)
    from_zero = list(range(len(masks.names)))
    from_one = [number + 1 for number in from_zero]
    if masks.names[2:] and (ours, theirs) in ((from_zero, from_one), (from_one, from_zero)):
        message = (
            f"its masks count from {ours[0]} and its photos from {theirs[0]}, so pairing equal "
            "numbers may give every mask the wrong photo"
        )
        advice = (
            "Rename them, or write the pairs in a text file there, as `images/0.jpg masks/1.png` "
            "on each line. If equal numbers do belong together, --exclude the mask without a photo."
        )
        raise UNCLEAR_DATASET.error(labels.folder.path, message, advice)


def _last_numbers(names: Sequence[str]) -> list[int]:
    return sorted(int(n) for name in names for n in re.findall("[0-9]{1,9}", stem(name))[-1:])


def _require_one_album(labels: LabelSet, masks: MaskSet, album: Album, everything: Folder) -> None:
    """Such as color photos beside depth maps."""
    rivals = masks.rivals
    first, offered = next(iter(rivals.items()))
    answers = []
    for position in range(len(offered)):
        wanted = {mask: photos[position] for mask, photos in rivals.items() if photos[position:]}
        whole = _answer_for_photos(masks.photos | wanted, album)
        if answer := whole or _answer_for_photos(wanted, album):
            answers.append(answer)
    if answers[1:]:
        mask = join(labels.folder.root, first)
        photos = some(join(album.folder, name) for name in offered)
        message = f"has several photos for each mask, such as {photos} for {mask}"
        advice = "Run the command for the photos that the model is to see:"
        raise question(everything.path, message, advice, answers)


def _answer_for_photos(wanted: Mapping[str, str], album: Album) -> Answer | None:
    photos = list(wanted.values())
    inner = posixpath.commonpath([posixpath.dirname(photo) for photo in photos])
    inside = [name for name in album.names if name.startswith(f"{inner}/")]
    labels = [Label(stem(mask), suffix=split_suffix(mask)[1]) for mask in wanted]
    if inner and [found.photo for found in pair(labels, inside)] == photos:
        return Answer({"images": join(album.folder, inner)})
    ours = "*".join(_ends_of([posixpath.basename(mask) for mask in wanted]))
    theirs = "*".join(_ends_of([posixpath.basename(photo) for photo in photos]))
    homes = set.intersection(*(set(photo.split("/")[-2:-1]) for photo in photos))
    for pattern in (theirs, *(f"{home}/{theirs}" for home in homes)):
        if [f.photo for f in pair(labels, album.names, patterns=((ours, pattern),))] == photos:
            return Answer({"pair": (f"{ours}={pattern}",)})
    return None
