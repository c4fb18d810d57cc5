"""Labels against their photos."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from maskconv.files.images import Header
from maskconv.job import Job, Log
from maskconv.model import Finding, Rule, Size
from maskconv.phrases import count, dimensions, some

LABEL_WITHOUT_PHOTO = Rule(
    "label-without-photo",
    "error",
    "No photo pairs with a label. A loader stops there, skips it, or pairs all later files "
    "wrongly. A warning in conversions, and where the trainer is known to skip it.",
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
    "Several labelme files name one photo, as happens when a JSON file is copied and renamed. The "
    "COCO file then lists that photo twice, with different objects.",
)
SIZE_MISMATCH = Rule(
    "size-mismatch",
    "error",
    "A mask and its photo differ in size. Training fails with a shape error, unless a resize "
    "hides the difference and the labels slide off their objects.",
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
    "The size in a labelme or COCO file is not its photo's. Usually the photo was resized after "
    "labeling, and the coordinates no longer fit it.",
)
EXIF_ROTATION = Rule(
    "exif-rotation",
    "error",
    "A photo or mask carries an EXIF orientation. OpenCV and labelme apply it and Pillow does "
    "not, so labels and pixels may be turned against each other; a half turn even passes a size "
    "check. A warning unless the trainer is known to get two different sizes.",
)

_BAKE_IN = "Rotate the pixels and drop the tag, as `PIL.ImageOps.exif_transpose` does."


def check_photo(size: Size, photo: str, header: Header, job: Job, log: Log) -> None:
    recorded = job.source in ("labelme", "coco")
    # labelme shows the rotated photo, so its coordinates fit no other size.
    fitting = [header.shown_size] if job.source == "labelme" else [header.size, header.shown_size]
    if size not in fitting:
        message = f"is {dimensions(size)}, but {photo} is {dimensions(header.shown_size)}"
        if size[::-1] in fitting:
            log.add(SIZE_TRANSPOSED, message, "Rotate one of the two, or correct the swapped size.")
        elif recorded:
            hint = "Restore the photo that was labeled, or correct the size and scale the points."
            log.add(WRONG_RECORDED_SIZE, f"says that the image {message}", hint)
        else:
            hint = "Use the matching mask, or resize this one with nearest-neighbor interpolation."
            log.add(SIZE_MISMATCH, message, hint)
    elif header.orientation != 1 and job.checking:
        loaded = {None: size, True: header.shown_size, False: header.size}[job.trainer.rotates]
        message = f"its photo {photo} has EXIF orientation {header.orientation}"
        if loaded != size:
            message += f", and the trainer loads it as {dimensions(loaded)}, not {dimensions(size)}"
        log.add(EXIF_ROTATION, message, _BAKE_IN, mild=loaded == size)


def check_own_orientation(orientation: int, log: Log) -> None:
    if orientation != 1:
        message = f"has EXIF orientation {orientation}; maskconv reads it as stored"
        log.add(EXIF_ROTATION, message, _BAKE_IN, mild=True)


def missing_photo(path: str, location: str, folder: str, *, mild: bool) -> Finding:
    hint = "Add the photo under the label's name, or remove the label."
    message = f"has no photo in {folder}, or several that fit equally"
    return LABEL_WITHOUT_PHOTO.at(path, message, hint, location, mild=mild)


def photos_not_found(path: str, missing: list[str], total: int, folder: str) -> Iterator[Finding]:
    """For a trainer that skips such images, and stops only when none is left."""
    if missing:
        looked = os.path.abspath(os.path.join(folder, missing[0]))
        message = (
            f"{len(missing):,} of its {count(total, 'image')} cannot be found, and would be "
            f"skipped: {some(missing)} (looked for {looked})"
        )
        hint = "Correct image_dir or dataset_dir in the config, or add the photos."
        yield LABEL_WITHOUT_PHOTO.at(path, message, hint, mild=len(missing) < total)


def unlabeled_photos(photos: Iterable[str]) -> Iterator[Finding]:
    for photo in photos:
        yield PHOTO_WITHOUT_LABEL.at(photo, "has no label", "Label it, or move it out of the set.")
