"""Finding each label's photo, naming it in COCO output, and gathering copies."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from maskconv.files.atomic import write_atomic
from maskconv.files.images import read_header
from maskconv.files.listing import (
    IMAGE_SUFFIXES,
    join,
    list_files,
    nothing_found,
    relative,
    require_path,
    stem,
    with_suffix,
)
from maskconv.files.pairing import Photos
from maskconv.files.text import read_bytes
from maskconv.formats.labelme import embedded_bytes, embedded_header
from maskconv.job import Item, Job, Log, Sample
from maskconv.model import Finding
from maskconv.options import bad_option
from maskconv.rules.photos import LABEL_WITHOUT_PHOTO, missing_photo, unlabeled_photos

COPIES = "images"


class Album(NamedTuple):
    folder: str
    names: set[str]
    photos: Photos


def open_album(folder: str, masks: Sequence[Item], out: str | None = None) -> Album:
    """The photos under `folder`. Masks that lie among them are not photos."""
    require_path(folder)
    if not os.path.isdir(folder):
        raise bad_option(f"--images {folder} is a file", "Give the folder that holds the photos.")
    outs = {os.path.realpath(out)} if out else set()
    everything = list_files(folder, lambda path: os.path.realpath(path) in outs)
    labels = {os.path.abspath(item.path) for item in masks}
    root = os.path.abspath(folder)
    names = [n for n in with_suffix(everything, IMAGE_SUFFIXES) if join(root, n) not in labels]
    if not names:
        raise nothing_found(folder, "photos", everything, "Give --images the photos' folder.")
    return Album(folder, set(names), Photos(names))


def pair(items: Sequence[Item], album: Album, *, mild: bool) -> tuple[list[Item], list[Finding]]:
    paired, findings = [], []
    for item in items:
        recorded = item.image.file_name.replace("\\", "/") if item.image else ""
        name = recorded if recorded in album.names else None
        name = name or album.photos.partner(stem(recorded) or item.key)
        paired.append(item._replace(photo=name and join(album.folder, name)))
        if name is None:
            place = f"image {recorded}" if recorded else ""
            findings.append(missing_photo(item.path, place, album.folder, mild=mild))
    return paired, findings


def unpaired(items: Sequence[Item], album: Album) -> list[Finding]:
    used = {item.photo for item in items}
    paths = (join(album.folder, name) for name in sorted(album.names))
    return list(unlabeled_photos(path for path in paths if path not in used))


def name_photo(sample: Sample, job: Job, log: Log) -> str:
    """The `file_name` for COCO output. With --copy-images, the photo is copied to that name."""
    item, photo = log.item, log.item.photo or sample.photo
    if job.source == "coco":
        return ""
    on_disk = photo if photo and os.path.isfile(photo) else None
    if not job.options.copy_images:
        if photo:
            return relative(photo, job.root)
        if job.source == "labelme":
            return item.key + ".jpg"
        return item.key + os.path.splitext(item.path)[1]

    # labelme shows the embedded photo, so a file on disk stands for it only if it fits as stored.
    if sample.embedded and not (on_disk and read_header(on_disk)[:2] == (sample.size, 1)):
        data = embedded_bytes(sample.embedded, item.path)
        name = item.key + embedded_header(sample.embedded, item.path).suffix
    elif on_disk:
        data, name = read_bytes(on_disk), item.key + os.path.splitext(on_disk)[1]
    else:
        hint = "Put the photo beside the label, or name its folder with --images."
        raise LABEL_WITHOUT_PHOTO.error(item.path, "has no photo to copy", hint)
    if job.scratch:
        write_atomic(join(job.out, f"{COPIES}/{name}"), data, job.scratch)
    return name
