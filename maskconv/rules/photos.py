"""Labels against their photos."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from maskconv.dataset.items import Item, Photo
from maskconv.dataset.reach import Reach, where_is
from maskconv.files.images import read_header
from maskconv.files.listing import VOLUME_SUFFIXES, relative
from maskconv.files.raster import Header
from maskconv.files.text import read_bytes
from maskconv.messages import count, dimensions, some
from maskconv.model import Convert, Finding, Fix, Rule, Safety, Size
from maskconv.rules.log import Log

LABEL_WITHOUT_PHOTO = Rule(
    "label-without-photo",
    "error",
    "No photo pairs with a label. A loader stops there, skips it, or pairs all later files "
    "wrongly. This is only a warning in conversions, and if the trainer is known to skip it.",
)
PHOTO_WITHOUT_LABEL = Rule(
    "photo-without-label",
    "warning",
    "No label pairs with a photo. It is left out of training at best; a loader that pairs files "
    "by sorted position goes wrong from there on.",
)
SHARED_PHOTO = Rule(
    "shared-photo",
    "warning",
    "Several labels have one photo, as happens when a JSON file is copied and renamed, or when a "
    "folder holds two kinds of masks. The photo is then trained twice, with different answers. "
    "With `--for`, this is an error.",
)
WRONG_FILE_NAME = Rule(
    "wrong-file-name",
    "error",
    "A photo is in the photos' folder, but not where the label's `file_name` says. A trainer joins "
    "the folder and the name, and finds no file. This is only a warning in conversions that keep "
    "the name.",
)
UNWRITABLE_NAME = Rule(
    "unwritable-name",
    "error",
    "The output cannot hold a file's name. JSON holds only valid text, and a name from an archive "
    "made on another system may not be. A list file cannot hold a tab or a line break.",
)
SIZE_MISMATCH = Rule(
    "size-mismatch",
    "error",
    "A mask and its photo differ in size. Training fails with a shape error, unless a resize "
    "hides the difference and the labels slide off their objects.",
)
MASK_OFF_GRID = Rule(
    "mask-off-grid",
    "error",
    "A georeferenced mask is shifted against its photo, or has another CRS or pixel size. QGIS "
    "lays it on the photo by its coordinates, so it may look right. A trainer pairs the pixels by "
    "their numbers, and learns from labels that lie beside their objects.",
)
SIZE_TRANSPOSED = Rule(
    "size-transposed",
    "error",
    "A label's width is its photo's height. One of the two was rotated, or a script swapped width "
    "and height.",
)
WRONG_RECORDED_SIZE = Rule(
    "wrong-recorded-size",
    "error",
    "The size that a label file records is not the size of its photo. Usually the photo was "
    "resized after it was labeled, so the coordinates no longer fit it.",
)
EXIF_ROTATION = Rule(
    "exif-rotation",
    "error",
    "A photo or mask carries an EXIF orientation. OpenCV and labelme apply it and Pillow does not, "
    "so labels and pixels may be turned against each other; a half turn even passes a size check. "
    "This is only a warning unless the trainer is known to get two different sizes, or maskconv "
    "must make a copy and cannot tell which way its label was drawn.",
)
MISSING_BAND = Rule(
    "missing-band",
    "error",
    "A photo lacks a band that `--bands` names, or the file of a channel that the other photos "
    "have, such as `case_0001.png`.",
)
DEEP_PHOTO = Rule(
    "deep-photo",
    "error",
    "A photo has more than 8 bits, and the trainer loads it as black, as white or not at all. "
    "OpenCV keeps only the upper 8 of 16 bits, and Pillow makes every gray above 255 white.",
)

WHICH_SIDE = (
    "Open the photo and its label in an image viewer. If they fit each other there, add --exif "
    "turned. If the label is turned or mirrored against the photo, add --exif stored."
)

_DARK = 4096  # Below this, the upper 8 bits have at most 16 levels.
_BAKE_IN = "Rotate the pixels and drop the tag, as `PIL.ImageOps.exif_transpose` does."


def check_photo(
    size: Size,
    photo: str,
    header: Header,
    log: Log,
    *,
    is_recorded: bool,
    is_upright: bool,
    loader_rotates: bool | None,
    can_resize: bool = False,
) -> None:
    """`size` is a mask's own, or else one that its file records."""
    # Where the tool shows the rotated photo, the coordinates fit no other size.
    fitting = [header.shown_size] if is_upright else [header.size, header.shown_size]
    if size not in fitting:
        message = f"is {dimensions(size)}, but {photo} is {dimensions(header.shown_size)}"
        if size[::-1] in fitting:
            log.add(SIZE_TRANSPOSED, message, "Rotate one of the two, or correct the swapped size.")
        elif is_recorded:
            hint = "Restore the photo that was labeled, or correct the size and scale the points."
            log.add(WRONG_RECORDED_SIZE, f"says that the image {message}", hint)
        else:
            hint = "Use the matching mask, or resize this one with nearest-neighbor interpolation."
            fix = _resizing(log.item.path, size, header.shown_size) if can_resize else None
            log.add(SIZE_MISMATCH, message, hint, fix=fix)
    elif header.orientation != 1:
        loaded = {None: size, True: header.shown_size, False: header.size}[loader_rotates]
        message = f"its photo {photo} has EXIF orientation {header.orientation}"
        if loaded != size:
            message += f", and the trainer loads it as {dimensions(loaded)}, not {dimensions(size)}"
        log.add(EXIF_ROTATION, message, _BAKE_IN, facts={"photo": photo}, as_warning=loaded == size)


def check_channels(photo: Photo, first: Header, log: Log) -> None:
    for path in photo.more_paths:
        if not os.path.isfile(path):
            message = f"its photo lacks the channel {path}, which other photos have"
            log.add(MISSING_BAND, message, "Add that file, or leave the label out with --exclude.")
        elif (size := read_header(path).size) != first.size:
            message = f"{photo.path} is {dimensions(first.size)}, but {path} is {dimensions(size)}"
            log.add(SIZE_MISMATCH, message, "Give every channel of a photo one size.")


def check_depth(photo: str, header: Header, decoder: str, max_pixels: int, log: Log) -> None:
    """For a deep photo, and a trainer that loads 8 bits."""
    from maskconv.files import photo_pixels

    storage = header.storage
    message = f"its photo {photo} holds {storage.dtype} values, and the trainer loads only 8 bits"
    if storage.dtype == "uint16":
        highest = int(photo_pixels.decode(read_bytes(photo), photo, max_pixels).max())
        clips = decoder == "pillow" and storage.bands == 1
        is_shown = highest <= 255 if clips else highest >= _DARK
        if is_shown or not highest:
            return
        looks = "every value above 255 as white" if clips else "it as nearly black"
        message = f"its photo {photo} has values up to {highest}, and the trainer loads {looks}"
    log.add(DEEP_PHOTO, message, "`maskconv convert --for` scales the photos in a copy.")


def is_stretched(size: Size, other: Size) -> bool:
    """Whether their proportions differ by more than rounding to whole pixels explains."""
    return abs(size[0] * other[1] - size[1] * other[0]) > max(*size, *other)


def _resizing(path: str, size: Size, wanted: Size) -> Fix | None:
    """With other proportions, the mask may as well be of a part of the photo."""
    if is_stretched(size, wanted):
        return None
    return Fix(Convert("index", "index", resize=dimensions(wanted)), (path,), Safety.UNSAFE)


def settle_rotation(photo: str, orientation: int, log: Log, *, is_certain: bool) -> None:
    """For a copy without the tag. It is a concern only where the label fits the photo both ways."""
    log.findings = [
        finding
        for finding in log.findings
        if not (finding.rule == EXIF_ROTATION.name and "photo" in finding.facts)
    ]
    if not is_certain:
        message = (
            f"its photo {photo} has EXIF orientation {orientation}, and the label's size fits it "
            "both turned and as stored"
        )
        log.add(EXIF_ROTATION, message, WHICH_SIDE, facts={"photo": photo})


def check_own_orientation(orientation: int, log: Log) -> None:
    if orientation != 1:
        message = f"has EXIF orientation {orientation}; maskconv reads it as stored"
        log.add(EXIF_ROTATION, message, _BAKE_IN, as_warning=True)


class PhotoUse(NamedTuple):
    photo: str
    label: str
    split: str | None


def missing_photo(
    path: str,
    location: str,
    folder: str,
    candidates: Sequence[str],
    *,
    as_warning: bool,
    photo: Photo | None = None,
) -> Finding:
    """`photo` is the one that the label names, which may have been refused."""
    noun = "scan" if path.lower().endswith(VOLUME_SUFFIXES) else "photo"
    message = f"has no {noun} in {folder or '.'}"
    hint = f"Add the {noun} under the label's name, or move the label out of the set."
    if candidates[1:]:
        message = f"has several {noun}s that fit equally in {folder or '.'}: {some(candidates)}"
        hint = "Which one was labeled? Say so with --images or --pair, or move the others away."
    elif candidates:
        message += f" of its own: {candidates[0]} fits a label in another folder equally"
        hint = f"Put the {noun}s in folders that are named like the folders of their labels."
    elif photo:
        hint = where_is(photo, hint)
    # Photos that fit equally are rivals. One that another label claims too is not.
    facts = {"rivals": len(candidates) if candidates[1:] else 0}
    return LABEL_WITHOUT_PHOTO.at(path, message, hint, location, facts=facts, as_warning=as_warning)


def check_file_names(items: Iterable[Item], folder: str, *, as_warning: bool) -> Iterator[Finding]:
    """For the files of several items, whose names for photos a trainer joins to `folder`."""
    wrong: dict[str, list[tuple[str, str]]] = {}
    reach = Reach([folder])
    for item in items:
        photo = item.photo
        if item.place and photo.path and photo.is_given:
            named = reach.follow(folder, photo.name)
            if not named or not os.path.isfile(named):
                wrong.setdefault(item.path, []).append((photo.name, photo.path))
    return (_misnamed(path, names, folder, as_warning) for path, names in wrong.items())


def _misnamed(
    path: str, names: Sequence[tuple[str, str]], folder: str, as_warning: bool
) -> Finding:
    """`names` has each recorded name, with the place where that photo is."""
    name, photo = names[0]
    message = f"a trainer would open {os.path.join(folder, name)}, but the photo is {photo}"
    if names[1:]:
        message += f". The same holds for {count(len(names) - 1, 'other image')}"
    hint = f"Change `file_name` to {relative(photo, folder)}, or move the photo to where it says."
    return WRONG_FILE_NAME.at(path, message, hint, f"image {name}", as_warning=as_warning)


def check_sharing(uses: Iterable[PhotoUse]) -> Iterator[Finding]:
    """A photo that is in two splits is left to `check_twins`."""
    by_photo: dict[str, list[PhotoUse]] = {}
    for use in uses:
        by_photo.setdefault(os.path.abspath(use.photo), []).append(use)
    shared = [
        group
        for group in by_photo.values()
        if len({use.label for use in group}) > 1 and len({use.split for use in group} - {None}) < 2
    ]
    if shared:
        message = f"several labels have the photo {some(group[0].photo for group in shared)}"
        hint = (
            "If a copied file still names the old photo, correct that name. If the folder holds "
            "several kinds of labels, choose one kind with --include."
        )
        files = list(dict.fromkeys(use.label for group in shared for use in group))
        yield SHARED_PHOTO.at(files[0], message, hint, files=files)


def check_name(name: str, log: Log, *, in_json: bool, in_list: bool) -> None:
    hint = "Rename the file, with ordinary letters and digits."
    if in_json and re.search("[\ud800-\udfff]", name):
        log.add(UNWRITABLE_NAME, "its name, or its photo's, is not text that JSON can hold", hint)
    elif in_list and re.search("[\t\n\r]", name):
        log.add(UNWRITABLE_NAME, "its name, or its photo's, would break a list file", hint)


def photos_not_found(
    path: str, missing: list[str], total: int, folder: str, settings: str
) -> Finding:
    """A trainer with `settings` stops at the first. One without stops only when none is left."""
    outcome = "training would stop there" if settings else "would be skipped"
    message = (
        f"{len(missing):,} of its {count(total, 'image')} cannot be found, and {outcome}: "
        f"{some(missing)} (looked for {os.path.abspath(os.path.join(folder, missing[0]))})"
    )
    hint = f"Correct {settings or 'image_dir or dataset_dir in the config'}, or add the photos."
    as_warning = not settings and len(missing) < total
    return LABEL_WITHOUT_PHOTO.at(path, message, hint, as_warning=as_warning)


def require_bands(
    wanted: tuple[int, ...] | None, total: int, path: str, band: str, photo: str
) -> None:
    """`wanted` is from --bands. The last two are the words for a band and for a photo."""
    if wanted and max(wanted) > total:
        message = f"has {count(total, band)}, but --bands names {max(wanted)}"
        raise MISSING_BAND.error(path, message, f"Name only {band}s that every {photo} has.")


def unlabeled_photos(photos: Iterable[str]) -> Iterator[Finding]:
    for photo in photos:
        yield PHOTO_WITHOUT_LABEL.at(photo, "has no label", "Label it, or move it out of the set.")
