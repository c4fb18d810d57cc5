"""Finding the items whose photos show the same thing, by their names and by their content."""

from __future__ import annotations

import os
import posixpath
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from maskconv.dataset import twin_names
from maskconv.dataset.groups import connected
from maskconv.dataset.items import Item
from maskconv.dataset.scans import is_a_slice, of_scans, patients
from maskconv.files import piece_record
from maskconv.files.images import read_header
from maskconv.files.listing import TIFF_SUFFIXES
from maskconv.files.raster import TOO_MANY_PIXELS
from maskconv.files.text import byte_pieces, read_bytes
from maskconv.files.volumes.reading import is_volume
from maskconv.model import Finding, LabelError
from maskconv.opening.source import Source
from maskconv.pipeline.steps import Task
from maskconv.pixels import look_alikes
from maskconv.pixels.look_alikes import SIDE, Floats, Thumbnails
from maskconv.pixels.packed import is_large
from maskconv.pixels.video import filmed_steps
from maskconv.rules.log import Log
from maskconv.rules.twins import Pair, Reason, check_twins
from maskconv.runner.mapping import Runner, map_within_memory

_ONE_CLIP = 0.8  # A series with this share of small steps is one video, fast moments included.


@dataclass(frozen=True)
class Twins:
    groups: list[int]  # for each item of the sources; equal for twins, even through others
    pairs: list[Pair]  # enough to join each group, and not all that there are
    digests: Sequence[bytes] = ()  # of each item's photo. An empty one could not be read.


class _Look(NamedTuple):
    """What a worker returns for a photo. It is empty for one that cannot be read."""

    digest: bytes = b""
    thumbnail: bytes = b""
    is_too_large: bool = False


def find_twins(sources: Sequence[Source], runner: Runner) -> Twins:
    items = [item for source in sources for item in source.dataset.items]
    names = twin_names.names_of([source.dataset for source in sources])
    files = _first_of_each(map(_file_of, items))
    digests, thumbnails = _look_at_all(sources, files, runner)
    # The blank slices at the ends of all scans are equal, and join no patients.
    originals = _first_of_each(
        b"" if is_a_slice(i) else own for i, own in zip(items, digests, strict=True)
    )
    pairs = [
        *(Pair(first, n, Reason.SAME_FILE) for n, first in enumerate(files) if first != n),
        *(Pair(first, n, Reason.SAME_BYTES) for n, first in enumerate(originals) if first != n),
        *_chained(twin_names.augmented_copies(names), Reason.AUGMENTED),
        *_chained(twin_names.tiles(names), Reason.TILES),
    ]
    pairs += _chained(patients(items), Reason.PATIENT)
    # The scans of two patients may look as alike as two copies of a photo.
    seen = [
        bool(own) and not is_scan for own, is_scan in zip(digests, of_scans(items), strict=True)
    ]
    distinct = [n for n, is_seen in enumerate(seen) if is_seen and originals[n] == n]
    series = [[n for n in members if seen[n]] for members in twin_names.numbered_series(names)]
    sketches = look_alikes.sketches_of(thumbnails)
    pairs += _by_content(thumbnails, sketches, distinct)
    pairs += _frames(sketches, series)
    return Twins(_groups(len(items), pairs), pairs, digests)


def leaks(sources: Sequence[Source], twins: Twins) -> Iterator[Finding]:
    """By each item's split in `sources`, which have the same items as for `find_twins`."""
    items = [item for source in sources for item in source.dataset.items]
    # Each split may have a `1.jpg` of its own, so the name of a missing photo proves nothing.
    pairs = [
        pair
        for pair in twins.pairs
        if pair.reason is not Reason.SAME_FILE or items[pair.first].photo.path
    ]
    apart = set(_in_stretches(items, [pair for pair in pairs if pair.reason is Reason.TILES]))
    pairs = [pair for pair in pairs if pair.reason is not Reason.TILES or pair.first not in apart]
    yield from check_twins(items, _groups(len(items), pairs), pairs)


def _in_stretches(items: Sequence[Item], tiles: Sequence[Pair]) -> Iterator[int]:
    """The tiles of each scene that `--tile` divided, if none has left its stretch since."""
    scenes: dict[int, list[int]] = {}
    for position, group in enumerate(_groups(len(items), tiles) if tiles else ()):
        scenes.setdefault(group, []).append(position)
    home_of = cache(piece_record.folder_above)
    stretches_in = cache(_stretches_in)
    for positions in scenes.values():
        own = [items[position] for position in positions]
        splits = {item.split for item in own if item.split}
        home = home_of(os.path.dirname(own[0].path)) if len(splits) > 1 else None
        if home is None:
            continue
        stretches = stretches_in(home)
        names = (posixpath.basename(item.old_key or item.key) for item in own)
        found = [stretches.get(name) for name in names]
        # A trainer may call the splits otherwise, so each stretch need only be in one of them.
        homes = {(at, item.split) for at, item in zip(found, own, strict=True) if at and item.split}
        is_one_scene = all(found) and len({scene for (scene, _), _ in homes}) == 1
        if is_one_scene and len(homes) == len({at for at, _ in homes}):
            yield from positions


def _stretches_in(folder: str) -> dict[str, tuple[str, str | None]]:
    """The scene and the split of each piece, by its name."""
    try:
        wholes = piece_record.read(os.path.join(folder, piece_record.NAME))
    except LabelError:  # Only --stitch depends on it.
        return {}
    return {
        posixpath.basename(piece.key): (whole.key, piece.split)
        for whole in wholes
        if not whole.plane
        for piece in whole.pieces
    }


def _file_of(item: Item) -> str | None:
    """The same for two labels of one photo."""
    # A file for one photo may hold it too, and then often gives every photo the same name.
    path = item.photo.path or (item.photo.expected if item.place else None)
    return path and os.path.abspath(path)


def _first_of_each(values: Iterable[Hashable]) -> list[int]:
    """The position at which each value first came. An empty value equals no other."""
    first: dict[Hashable, int] = {}
    return [first.setdefault(value, n) if value else n for n, value in enumerate(values)]


def _chained(groups: Iterable[Sequence[int]], reason: Reason) -> Iterator[Pair]:
    return (Pair(*step, reason) for members in groups for step in pairwise(members))


def _groups(count: int, pairs: Sequence[Pair]) -> list[int]:
    links: list[list[int]] = [[n] for n in range(count)]
    for pair in pairs:
        links[pair.second].append(pair.first)
    return connected(links)


def _look_at_all(
    sources: Sequence[Source], files: Sequence[int], runner: Runner
) -> tuple[list[bytes], Thumbnails]:
    """A photo that several items have is read for the first of them only."""
    digests = [b""] * len(files)
    thumbnails = np.zeros((len(files), SIDE, SIDE), np.uint8)
    start = 0
    for source in sources:
        holds = source.format.holds
        may_embed = not holds.pixels and not holds.one_file
        wanted = {
            n: item
            for n, item in enumerate(source.dataset.items, start)
            if files[n] == n and (item.photo.path or may_embed)
        }
        looks = map_within_memory(
            runner,
            _look_at,
            Task(source.format, source.reading).limited,
            list(wanted.values()),
            "looking for twins",
            max_pixels=source.reading.decoding.max_pixels,
            is_too_large=lambda look: look.is_too_large,
        )
        for n, look in zip(wanted, looks, strict=True):
            if look.digest:
                digests[n] = look.digest
                thumbnails[n] = np.frombuffer(look.thumbnail, np.uint8).reshape(SIDE, SIDE)
        start += len(source.dataset.items)
    return digests, thumbnails


def _look_at(task: Task, item: Item) -> _Look:
    from maskconv.files.thumbnails import large_thumbnail, thumbnail  # They import Pillow.

    try:
        if item.photo.path and is_volume(item.photo.path):
            # A detached header may be the same for every patient.
            pieces = byte_pieces(item.photo.path)
            if item.photo.path.lower().endswith(".nhdr"):
                pieces = iter([item.photo.path.encode(errors="replace")])
            return _Look(_digest(pieces), bytes(SIDE * SIDE))
        if item.photo.path and _is_a_large_scene(item.photo.path):
            small = large_thumbnail(item.photo.path, task.reading.decoding.max_pixels)
            return _Look(_digest(byte_pieces(item.photo.path)), small.tobytes())
        if item.photo.path:
            data = read_bytes(item.photo.path)
        elif embedded := task.format.read(item, task.reading, Log(item)).embedded:
            data = embedded.data()
        else:
            return _Look()
        small = thumbnail(data, item.path, task.reading.decoding.max_pixels)
    except LabelError as error:  # The check or the conversion of this item reports it.
        return _Look(is_too_large=any(f.rule == TOO_MANY_PIXELS.name for f in error.findings))
    except MemoryError:
        return _Look(is_too_large=True)
    return _Look(_digest([data]), small.tobytes())


def _digest(pieces: Iterable[bytes]) -> bytes:
    summary = sha256()
    for piece in pieces:
        summary.update(piece)
    return summary.digest()


def _is_a_large_scene(path: str) -> bool:
    return path.lower().endswith(TIFF_SUFFIXES) and is_large(read_header(path).size)


def _by_content(thumbnails: Thumbnails, sketches: Floats, among: Sequence[int]) -> list[Pair]:
    """In a crowd of twins, each one's nearest few may all lie in its own corner of the crowd.

    So the search is repeated with one photo for each group, for as long as that joins groups.
    """
    pairs: list[Pair] = []
    while len(among) > 1:
        similar = look_alikes.similar_pairs(sketches, np.array(among))
        same = look_alikes.same_pairs(thumbnails, sketches, similar).tolist()
        pairs += (Pair(first, second, Reason.SAME_CONTENT) for first, second in same)
        groups = _groups(len(thumbnails), pairs)
        joined = Counter(groups[n] for n in among)
        among = list({groups[n]: n for n in among if joined[groups[n]] > 1}.values())
    return pairs


def _frames(sketches: Floats, all_series: Sequence[Sequence[int]]) -> Iterator[Pair]:
    """One series among several is one clip. A series that is most of the set may hold many."""
    total = sum(map(len, all_series))
    for series in all_series:
        if len(series) < 2:
            continue
        is_small = filmed_steps(sketches[series])
        is_clip = len(series) < _ONE_CLIP * total and is_small.sum() >= _ONE_CLIP * len(is_small)
        for step, is_near in zip(pairwise(series), is_small, strict=True):
            if is_near or is_clip:
                yield Pair(*step, Reason.FRAMES)
