"""Telling whether an item that an earlier run converted needs to be converted again."""

from __future__ import annotations

from zlib_ng import zlib_ng

from maskconv.dataset.items import Item
from maskconv.files.images import read_header
from maskconv.files.journal import digest, file_digest
from maskconv.files.listing import join, relative
from maskconv.files.volumes.reading import describe
from maskconv.formats.format import Format
from maskconv.formats.located import frame_of_label, frame_of_photo
from maskconv.model import LabelError
from maskconv.pipeline.pieces import Piece
from maskconv.pipeline.scan_copies import scan_copy
from maskconv.pipeline.targets import Staged, Target, destination_for

_LARGE = 1 << 16


def of_source(source: Format, item: Item, target: Target) -> str:
    """By content, since copies and checkouts reset the dates. Empty where it cannot be skipped."""
    if not target.can_skip:
        return ""
    if target.writing.volume_suffix:
        return _of_volume(item, target.writing.out)
    return _of_flat_labels(source, item)


def _of_volume(item: Item, out: str) -> str:
    """With all that the record of pieces says of it.

    A checksum would not do: that of a gzip file can cancel out against the one inside it.
    """
    if item.frame:  # It is stitched.
        return ""
    paths = [item.path, *item.more_files, *item.photo.paths]
    try:
        paths += [own for path in paths if (own := describe(path).data_file)]
    except LabelError:  # The reader will say why.
        return ""
    files = [(relative(path, out), file_digest(path)) for path in paths]
    return digest(ascii([files, item.key, item.old_key, item.split, item.content]).encode())


def _of_flat_labels(source: Format, item: Item) -> str:
    try:
        # On a map, the result also depends on the photo, and on the files beside the label.
        if frame_of_label(item) or frame_of_photo(item):
            return ""
        content = source.fingerprint(item)
    except LabelError:  # The reader will say why.
        return ""
    if len(content) < _LARGE:
        return digest(content)
    # Hashing a BMP would take longer than converting it. A checksum notices an edit as well.
    return f"{zlib_ng.crc32(content):08x}{len(content) % (1 << 32):08x}"


def if_unchanged(
    item: Item, known: str, target: Target, max_pixels: int
) -> tuple[Piece, dict[str, Staged]] | None:
    """What is in the folder, if its files still have the digests that are joined in `known`.

    A flat photo is in no stamp. Where it would give a finding, the item is done again.
    """
    out = target.writing.out
    try:
        suffix = scan_copy(item, target, max_pixels).suffix if target.writing.copies_photos else ""
        destination = destination_for(item, item.key, suffix, target)
        names = (*destination.copies, *destination.files)  # in the order in which they are saved
        files = {name: Staged(file_digest(join(out, name)), "") for name in names}
        if "".join(file.digest for file in files.values()) != known:
            return None
        size = read_header(join(out, destination.files[0])).size
        fits = not item.photo.path or read_header(item.photo.path)[:2] == (size, 1)
    except LabelError:
        return None
    return (Piece(destination, size), files) if fits else None
