"""The journal of an output folder: what maskconv wrote there, and what a second run must keep.

Each line is JSON. The first has the run's settings, and the second its classes and how its split
was drawn. A list is an `Entry`. `wrote` names files that cover the whole set, and `left` ends a
finished run. A file's line is written before the file gets its name, so a killed run leaves
nothing that could pass for a person's work. The journal holds no date, so equal runs leave equal
folders.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from hashlib import blake2b
from typing import IO, Any, NamedTuple

import msgspec

from maskconv.files.atomic import unwritable, write_atomic, writing
from maskconv.files.listing import join
from maskconv.files.replaced import REPLACED
from maskconv.files.text import read_bytes

NAME = ".maskconv.jsonl"
SCRATCH = ".maskconv-partial"
VERSION = 3
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)

Digests = dict[str, str]  # by relative name. An empty one is not known.

# Version 1 wrote every option. Now an option that has its default is left out.
_DEFAULTS_OF_VERSION_1: dict[str, object] = {
    **dict.fromkeys(("tolerance", "overlap", "unlabeled")),
    **dict.fromkeys(("colormap", "remap_ids", "polygons", "mend", "copy_images", "flat"), False),
    "unknown": "error",
    "order": "rgb",
    "crowd": "class",
    "encoding": "utf-8",
    "drop": [],
    "split": [],
    "first_id": 0,
    "seed": 0,
}


class Entry(NamedTuple):
    """One item. It outlives the item's files, so that an item that returns gets its old split."""

    key: str
    source: str = ""  # a digest of the path that was converted. Versions 1 and 2 have none.
    origin: str = ""  # a digest of the place of its labels, likewise
    split: str | None = None
    pieces: tuple[str, ...] = ()  # the keys of its samples that are in the folder
    files: Mapping[str, str] = {}
    old_key: str = ""
    photo: str = ""  # as a list names it, where it is not copied
    stamp: str = ""  # identifies its labels and its files, for --resume
    summary: Any = None  # what the run found in it, for a run that skips it
    content: str = ""  # a digest of its photo, which may return under another name
    photo_bytes: int = 0  # tells a source that was moved from another one with the same names
    label_suffix: str = ""  # as in `Item`
    whole: Any = None  # its part of the folder's record of pieces
    other_splits: Mapping[str, str] = {}  # of the pieces that are not in `split`


@dataclass
class Journal:
    folder: str
    settings: dict[str, Any]
    version: int
    finished: bool = False
    classes: Any = None  # Versions 1 and 2 have only the folder's palette.yml.
    drawn_by: dict[str, Any] = field(default_factory=dict)  # the options that made the split
    entries: dict[str, Entry] = field(default_factory=dict)  # by origin, or else by key
    files: Digests = field(default_factory=dict)
    # What a file held before its latest line. A kill may have come before the new file.
    previous: Digests = field(default_factory=dict)
    left: list[str] = field(default_factory=list)  # by versions 1 and 2, from runs before theirs

    @property
    def names_every_file(self) -> bool:
        """Version 1 named neither lists, COCO files nor copies of photos."""
        return self.version > 1

    def wrote(self, name: str, content_digest: str) -> bool:
        return content_digest in (self.files.get(name), self.previous.get(name))

    def is_unchanged(self, name: str) -> bool:
        """Whether this file is still as maskconv wrote it."""
        return self.wrote(name, file_digest(join(self.folder, name)))


def new_digest(data: bytes = b"") -> blake2b:
    return blake2b(data, digest_size=8)


def digest(data: bytes) -> str:
    return new_digest(data).hexdigest()


def file_digest(path: str) -> str:
    summary = new_digest()
    try:
        with open(path, "rb") as file:
            while piece := file.read(1 << 20):
                summary.update(piece)
    except (OSError, ValueError):
        return "-"
    return summary.hexdigest()


def _records(folder: str) -> Iterator[Any]:
    with suppress(OSError), open(os.path.join(folder, NAME), "rb") as file:
        for line in file:
            with suppress(ValueError, RecursionError):  # A kill can cut a line short.
                yield json.loads(line)


def format_in(folder: str) -> str | None:
    """The format that maskconv wrote into this folder, if it did."""
    head = next(_records(folder), None)
    return head.get("to") if isinstance(head, dict) else None


def ended_cleanly(folder: str) -> bool:
    """Whether its run finished and left no older file, which the last line alone tells."""
    end = b"\n" + line_of({"left": {}}) + b"\n"
    with suppress(OSError), open(os.path.join(folder, NAME), "rb") as file:
        file.seek(-len(end), os.SEEK_END)
        return file.read() == end
    return False


def read(folder: str) -> Journal | None:
    records = _records(folder)
    head = next(records, None)
    if not isinstance(head, dict):
        return None
    version = head.pop("version", 1)
    journal = Journal(folder, head, version if version in (1, 2) else VERSION)
    for record in records:
        # An edited line is as good as none: its files are then not known to be maskconv's.
        with suppress(TypeError, ValueError, LookupError, AttributeError, msgspec.MsgspecError):
            if isinstance(record, list):
                _add_entry(journal, record)
            else:
                _add_record(journal, record)
    if journal.version == 1:
        _upgrade(journal)
    if journal.version < VERSION:
        names = ("split", "seed", "group_by")
        journal.drawn_by = {name: head[name] for name in names if name in head}
    journal.left = [name for name in journal.left if name in journal.files]
    return journal


def _add_entry(journal: Journal, record: list[Any]) -> None:
    if journal.version < VERSION:
        key, stamp, counts, objects, totals, warnings, *named = record
        # Version 1 named no files. Its stamp ended with a mask's digest, and JSON files had none.
        suffix = ".png" if stamp else ".json"
        files = named[0] if named else {key + suffix: stamp[16:]}
        summary = [counts, objects, totals, warnings]
        record = list(Entry(key, pieces=(key,), files=files, stamp=stamp, summary=summary))
    entry = msgspec.convert(record, Entry)
    if all(map(_stays_inside, entry.files)):
        journal.entries[entry.origin or entry.key] = entry
        _add_files(journal, entry.files)


def _add_record(journal: Journal, record: dict[str, Any]) -> None:
    if "classes" in record:
        journal.classes = record["classes"]
        journal.drawn_by = dict(record["drawn_by"])
    # Version 2 began with the files of the runs before it, and with those that it planned.
    _add_files(journal, {name: journal.files.get(name, "") for name in record.get("planned", ())})
    for key in ("earlier", "wrote", "left"):
        _add_files(journal, msgspec.convert(record.get(key, {}), Digests))
    journal.left = list(record.get("left", ()))
    journal.finished = "left" in record


def _add_files(journal: Journal, files: Mapping[str, str]) -> None:
    for name in filter(_stays_inside, files):
        before = journal.files.get(name)
        if before and before != files[name]:
            journal.previous[name] = before
        journal.files[name] = files[name]


def _stays_inside(name: str) -> bool:
    """A journal may have come with a download, and a second run removes the files that it names."""
    words = name.replace("\\", "/").split("/")
    has_drive = os.path.splitdrive(name)[0]
    return not (has_drive or "\0" in name or ".." in words or words[0] in ("", REPLACED, NAME))


def _upgrade(journal: Journal) -> None:
    """Work out what version 1 did not write down."""
    settings = journal.settings
    for key, default in _DEFAULTS_OF_VERSION_1.items():
        if key in settings and settings[key] == default:
            del settings[key]
    journal.finished = not os.path.isdir(os.path.join(journal.folder, SCRATCH))
    splits = [name for name, _ in settings.get("split", ())]
    if journal.entries:
        documents = [f"{name}.txt" for name in splits or ["all"]]
    else:
        documents = [f"{name}.json" for name in splits or ["annotations"]]
    _add_files(journal, dict.fromkeys([*documents, "palette.yml"], ""))


def line_of(record: object) -> bytes:
    return _ENCODER.encode(record).encode()


def reopen(folder: str) -> None:
    """Mark the folder as unfinished, before a second run takes the first file away."""
    path = os.path.join(folder, NAME)
    write_atomic(path, [read_bytes(path), b"\n{}\n"], os.path.join(folder, SCRATCH))


class Recording:
    """The journal of the run in progress. Each line reaches the file at once."""

    def __init__(self, folder: str, head: bytes, file: IO[bytes]) -> None:
        self._folder = folder
        self._head = head
        self._file = file
        self._start = file.tell()

    def add(self, record: object) -> None:
        try:
            self._file.write(line_of(record) + b"\n")
            self._file.flush()
        except OSError as error:
            raise unwritable(self._file.name, error) from error

    def finish(self) -> None:
        """Keep only this run's lines, so that a resumed run ends as an unbroken one does."""
        path = self._file.name
        self._file.close()

        def pieces() -> Iterator[bytes]:
            yield self._head
            with open(path, "rb") as file:
                file.seek(self._start)
                yield from iter(partial(file.read, 1 << 20), b"")
            yield line_of({"left": {}}) + b"\n"

        write_atomic(path, pieces(), os.path.join(self._folder, SCRATCH))


@contextmanager
def recording(
    folder: str,
    settings: Mapping[str, object],
    classes: object,
    drawn_by: Mapping[str, object],
    known: Iterable[object],
) -> Iterator[Recording]:
    """`known` are the records that must not be lost if this run is killed."""
    path = os.path.join(folder, NAME)
    first = [{"version": VERSION, **settings}, {"classes": classes, "drawn_by": drawn_by}]
    head = b"".join(line_of(record) + b"\n" for record in first)
    lines = [head, *(line_of(record) + b"\n" for record in known)]
    write_atomic(path, lines, os.path.join(folder, SCRATCH))
    with writing(path):
        file = open(path, "ab")  # noqa: SIM115
    try:
        yield Recording(folder, head, file)
    finally:
        with suppress(OSError):  # A full disk has been reported by the write.
            file.close()
