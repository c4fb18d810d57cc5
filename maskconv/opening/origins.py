"""What `pieces.json` knows about the labels in its folder, which their own files cannot hold."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence

from maskconv.dataset.items import Item, Origin
from maskconv.files import journal, piece_record
from maskconv.files.listing import join, relative
from maskconv.files.piece_record import Whole
from maskconv.frames.frame import on_map
from maskconv.opening.source import Source


def with_origins(source: Source) -> Source:
    """So that outlines from an earlier run's output lie on their map or their slide."""
    dataset = source.dataset
    folder = piece_record.folder_above(dataset.root)
    if folder is None:
        return source
    record = join(folder, piece_record.NAME)
    # In a folder that maskconv wrote, a file of that name is a record, however damaged.
    if not (piece_record.is_record(record) or journal.format_in(folder)):
        return source
    by_name: dict[str, dict[str, Origin | None]] = {}
    for key, origin in _origins(piece_record.read(record)):
        by_name.setdefault(posixpath.basename(key), {})[key] = origin

    def origin_of(item: Item) -> Origin | None:
        by_key = by_name.get(posixpath.basename(item.key), {})
        keys = list(by_key)
        if keys[1:]:  # Pieces of several folders have its name.
            path = "/" + relative(join(dataset.root, item.key), folder)
            keys = [key for key in keys if path.endswith(f"/{key}")]
        return by_key[max(keys, key=len)] if keys else None

    return source.with_dataset(
        items=[item._replace(origin=item.origin or origin_of(item)) for item in dataset.items]
    )


def _origins(wholes: Sequence[Whole]) -> Iterator[tuple[str, Origin | None]]:
    for whole in wholes:
        frame = on_map(whole.frame)
        frame = frame and frame.resized(whole.size, whole.cut_size)
        for piece in whole.pieces:
            if frame:
                yield piece.key, Origin(piece.size, frame.cut(piece.left, piece.top))
            elif whole.slide and piece.size == whole.cut_size:
                yield piece.key, Origin(piece.size, slide=whole.slide)
            else:
                yield piece.key, None
