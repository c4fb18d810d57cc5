"""Where a sample goes, and putting it there. The plan and the worker both get the names here."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from maskconv.dataset.channels import channel_file
from maskconv.dataset.items import Item
from maskconv.dataset.samples import Sample
from maskconv.files.atomic import writing
from maskconv.files.journal import new_digest
from maskconv.files.listing import IMAGE_SUFFIXES, join, relative
from maskconv.formats.reading import Reading
from maskconv.formats.writer import Content, Destination, Writer, Writing, Written, placed
from maskconv.pipeline.edits import Edits
from maskconv.rules.log import Log
from maskconv.rules.photos import check_name

_BUFFER = 1 << 13  # Naming it spares a system call for each file.


class Staged(NamedTuple):
    """A whole file in the scratch folder. Only the parent process gives it its name."""

    digest: str
    path: str  # empty for a file that has its name already


@dataclass(frozen=True)
class Target:
    writer: Writer
    writing: Writing
    scratch: str | None = None  # where files are written before they are renamed; None: nowhere
    edits: Edits = Edits()
    records_pieces: bool = False

    @cached_property
    def can_skip(self) -> bool:
        """The stamp of a flat mask covers only its labels. That of a volume covers its scan too."""
        is_plain = not self.writing.copies_photos and not self.records_pieces
        is_covered = is_plain or bool(self.writing.volume_suffix)
        return self.writer.can_skip and is_covered and self.edits == Edits()


def label_names(item: Item, key: str, target: Target) -> tuple[str, ...]:
    place = placed(target.writer.layout.of(item.split).label, key, item.split)
    if item.label_suffix:
        return (place + item.label_suffix,)
    return tuple(target.writer.files(place, target.writing))


def destination_for(item: Item, key: str, copy_suffix: str, target: Target) -> Destination:
    writer = target.writer
    writing = target.writing
    files = label_names(item, key, target)
    if copy_suffix:
        copy = placed(writer.layout.of(item.split).photo, key, item.split) + copy_suffix
        more = tuple(channel_file(copy, number) for number in range(1, writer.photos.band_files))
        path = join(writing.out, copy)
        name = relative(path, writing.photo_root)
        return Destination(key, item.split, files, path, name, copy, more)
    if path_of_photo := item.photo.path or item.photo.expected:
        name = relative(path_of_photo, writing.photo_root)
    else:
        suffix = os.path.splitext(item.path)[1]
        name = key + (suffix if suffix.lower() in IMAGE_SUFFIXES else ".jpg")
    return Destination(key, item.split, files, item.photo.path, name)


def write_sample(
    sample: Sample, destination: Destination, reading: Reading, target: Target, log: Log
) -> Written:
    writer = target.writer
    writing = target.writing
    is_listed = bool(destination.files and (writing.splits or writing.has_photos))
    if writer.writes_json or is_listed:
        names = [destination.photo_name, *destination.files]
        if destination.photo and destination.files:
            names.append(relative(destination.photo, writing.out))
        check_name("/".join(names), log, in_json=writer.writes_json, in_list=is_listed)
    return writer.write(sample, destination, reading, writing, log)


def save(
    destination: Destination,
    written: Written,
    copies: Sequence[Content],
    target: Target,
) -> dict[str, Staged]:
    """By the name that each file is to get, an empty one too."""
    if target.scratch is None:
        return {}
    # The photo comes first, so that a damaged one leaves no label behind.
    contents = dict(zip(destination.copies, copies, strict=True))
    pairs = zip(destination.files, written.contents, strict=True)
    contents.update((name, content) for name, content in pairs if content)
    return {
        name: stage(in_pieces(content()), target.scratch, join(target.writing.out, name))
        for name, content in contents.items()
    }


def in_pieces(content: bytes | Iterable[bytes]) -> Iterable[bytes]:
    return [content] if isinstance(content, bytes) else content


def stage(pieces: Iterable[bytes], scratch: str, final_path: str) -> Staged:
    # Not `tempfile`, whose files only their owner can read.
    path = os.path.join(scratch, f".{os.urandom(8).hex()}.tmp")
    summary = new_digest()
    with writing(final_path), open(path, "xb", buffering=_BUFFER) as file:
        for piece in pieces:
            file.write(piece)
            summary.update(piece)
    return Staged(summary.hexdigest(), path)
