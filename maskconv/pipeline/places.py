"""How an output keeps its places: in the tags of GeoTIFFs, and in the folder's record of pieces."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress

from maskconv.dataset.items import Item
from maskconv.files.listing import TIFF_SUFFIXES, folders_of
from maskconv.files.world_files import may_place_an_image
from maskconv.formats.located import frame_of_label, frame_of_photo
from maskconv.frames.maps import MapFrame
from maskconv.model import LabelError
from maskconv.opening.source import items_of
from maskconv.pipeline.second_run import Continuation
from maskconv.runner.mapping import Runner


def on_a_map(items: Sequence[Item], runner: Runner) -> set[int]:
    """The positions of those items. Most datasets show by their names alone that they have none."""
    paths = [path for item in items for path in (item.path, item.photo.path) if path]
    has_world_files = any(map(_has_world_files, folders_of(paths)))
    positions = [n for n, item in enumerate(items) if has_world_files or _may_have_a_frame(item)]
    chosen = [items[n]._replace(content=None) for n in positions]
    verdicts = runner.map(_is_on_a_map, None, chosen, "reading") if chosen else iter(())
    return {n for n, is_on_a_map in zip(positions, verdicts, strict=True) if is_on_a_map}


def _has_world_files(folder: str) -> bool:
    with suppress(OSError, ValueError):
        return any(map(may_place_an_image, os.listdir(folder or ".")))
    return False


def _may_have_a_frame(item: Item) -> bool:
    paths = item.path, item.photo.path or ""
    return item.frame is not None or any(path.lower().endswith(TIFF_SUFFIXES) for path in paths)


def _is_on_a_map(_: None, item: Item) -> bool:
    with suppress(LabelError):  # Its conversion reports it.
        return isinstance(frame_of_label(item) or frame_of_photo(item), MapFrame)
    return False


def as_geotiffs(items: Sequence[Item], positions: set[int]) -> list[Item]:
    return [
        item._replace(label_suffix=item.label_suffix or ".tif") if n in positions else item
        for n, item in enumerate(items)
    ]


def needs_record(run: Continuation, *, has_frames: bool) -> bool:
    """Wherever a prediction could not be put in its place by its own name, size and tags."""
    writer = run.target.writer
    edits = run.target.edits
    is_edited = bool(edits.tile or edits.slices) or isinstance(edits.resize, tuple)
    loses_frames = has_frames and not writer.keeps_frames
    has_origins = any(item.origin for item in items_of(run.sources))
    has_earlier = any(entry.whole for entry in run.others.staying)
    return is_edited or loses_frames or has_origins or has_earlier or writer.rename is not None
