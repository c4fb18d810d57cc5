"""The output folder while a run writes to it. Every file gets its name, or loses it, here.

A file is deleted or replaced only if it is still as maskconv wrote it, and this run makes it again.
Any other is kept, or is moved to `.replaced`.
"""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import numpy as np

from maskconv.files import journal
from maskconv.files.atomic import writing
from maskconv.files.images import read_raster
from maskconv.files.journal import Digests, Entry, Journal, Recording
from maskconv.files.listing import IMAGE_SUFFIXES, join
from maskconv.files.raster import TOO_MANY_PIXELS
from maskconv.files.replaced import set_aside
from maskconv.files.text import read_bytes
from maskconv.model import LabelError
from maskconv.options import MAX_PIXELS
from maskconv.palette.loading import SAVED_PALETTE
from maskconv.pipeline.targets import Staged, stage
from maskconv.rules.earlier_runs import Displaced, Reason
from maskconv.runner.mapping import Runner


class Author(Enum):
    NOBODY = "There is no such file."
    MASKCONV = "It is as maskconv wrote it."
    EDITOR = "maskconv wrote it, and it has changed since."
    UNKNOWN = "The journal has no digest of it."


class _Look(NamedTuple):
    status: tuple[int, int]  # its size and date, which tell whether it was saved again meanwhile
    digest: str


@dataclass
class OutputFolder:
    """Without a `scratch` folder it is a dry run, which only keeps track."""

    path: str
    earlier: Journal | None
    keeps_edits: bool
    is_empty: bool  # which spares a look for each output
    scratch: str | None = None
    recording: Recording | None = None
    # Earlier files that this run cannot make again, although it writes another under their name.
    orphans: dict[str, Reason] = field(default_factory=dict)
    caches: list[str] = field(default_factory=list)  # a trainer's, which any change outdates
    displaced: Displaced = field(default_factory=Displaced)
    _looks: dict[str, _Look | None] = field(default_factory=dict)
    _removed: set[str] = field(default_factory=set)

    def look_at(self, names: Iterable[str], runner: Runner) -> None:
        """On every core, since a second run reads each file that it may replace."""
        present = [] if self.is_empty else [n for n in names if os.path.lexists(self._at(n))]
        looks = runner.map(_look, self.path, present, "comparing")
        self._looks.update(zip(present, looks, strict=True))

    def digest_of(self, name: str) -> str | None:
        if self.is_empty or name in self._removed:
            return None
        look = self._looks.get(name)
        if look is None or look.status != _status(self._at(name)):
            look = self._looks[name] = _look(self.path, name)
        return look.digest if look else None

    def author(self, name: str) -> Author:
        digest = self.digest_of(name)
        if digest is None:
            return Author.NOBODY
        if self.earlier is None or not self.earlier.files.get(name):
            return Author.UNKNOWN
        return Author.MASKCONV if self.earlier.wrote(name, digest) else Author.EDITOR

    def keeps(self, name: str) -> bool:
        return self.keeps_edits and self.author(name) in (Author.EDITOR, Author.UNKNOWN)

    def on_record(self, names: Iterable[str]) -> Digests:
        """For the files that stay as they are: what maskconv last wrote under each name."""
        written = self.earlier.files if self.earlier else {}
        digests = {}
        for name in names:
            author = self.author(name)
            if author is Author.MASKCONV:
                digests[name] = self.digest_of(name) or ""
            elif author is not Author.NOBODY:
                digests[name] = written.get(name, "")
        return digests

    def remove(self, name: str, reason: Reason | None) -> None:
        """Without a reason, this run makes the file again, and only an edit is worth keeping."""
        author = self.author(name)
        if author is Author.NOBODY:
            return
        if reason is None and author is not Author.MASKCONV:
            reason = Reason.EDITED if author is Author.EDITOR else Reason.UNKNOWN
        self._drop_caches()
        if reason:
            self._set_aside(name, reason)
        elif self.scratch:
            with writing(self._at(name)):
                os.remove(self._at(name))
        self._removed.add(name)

    def rename(self, old: str, new: str) -> None:
        """For an edited file whose item has another name now."""
        if self.scratch:
            _put(self._at(old), self._at(new))
        if self.earlier:
            self.earlier.files[new] = self.earlier.files[old]
        self._removed.add(old)

    def record(self, record: object) -> None:
        if self.recording:
            self.recording.add(record)

    def add_item(self, entry: Entry, files: Mapping[str, Staged]) -> bool:
        """Give an item's files their names. The result says whether any of them is new."""
        placed = {name: file for name, file in files.items() if self._makes_room(name, file)}
        kept = self.on_record(name for name in files if name in self.displaced.kept)
        digests = {name: kept.get(name, file.digest) for name, file in files.items()}
        self.record(entry._replace(files=digests))
        for name, file in placed.items():
            self._place(name, file)
        return len(kept) < len(files) or not files

    def add_document(self, name: str, pieces: Iterable[bytes]) -> None:
        """For a file that covers the whole set."""
        file = Staged("", "")
        if self.scratch:
            file = stage(pieces, self.scratch, self._at(name))
        elif self.author(name) is not Author.NOBODY:
            file = Staged(journal.digest(b"".join(pieces)), "")
        written = self.earlier.files.get(name) if self.earlier else None
        is_outdated = bool(file.digest) and file.digest != written
        if self.keeps(name):
            self.orphans.pop(name, None)
        if self.author(name) is Author.UNKNOWN and self._is_old_record(name):
            self.orphans.setdefault(name, Reason.UNKNOWN)
        if name == SAVED_PALETTE and is_outdated and self.keeps(name):
            self.orphans.setdefault(name, Reason.EDITED)  # It must say what the masks mean.
        if self._makes_room(name, file):
            self.record({"wrote": {name: file.digest}})
            self._place(name, file)
        elif name in self.displaced.kept:
            self.record({"wrote": self.on_record([name])})
            if is_outdated:
                self.displaced.outdated.append(name)
        else:
            self.record({"wrote": {name: file.digest}})

    def _is_old_record(self, name: str) -> bool:
        """Older journals name some files without a digest."""
        earlier = self.earlier
        return earlier is not None and earlier.version < journal.VERSION and name in earlier.files

    def _makes_room(self, name: str, file: Staged) -> bool:
        """Whether the new file is to take the name."""
        author = self.author(name)
        if author is Author.NOBODY:
            return True
        if self.digest_of(name) == file.digest:
            return False
        reason = self.orphans.get(name)
        if self._is_unrecorded_output(name, file):
            return True
        if reason is None and author is not Author.MASKCONV:
            if author is Author.EDITOR and _is_damaged(self._at(name)):
                reason = Reason.DAMAGED
            elif self.keeps_edits:
                written = self.earlier.files.get(name) if self.earlier else None
                source_changed = bool(written and file.path) and written != file.digest
                self.displaced.kept[name] = source_changed
                return False
            else:
                reason = Reason.EDITED if author is Author.EDITOR else Reason.UNKNOWN
        self._drop_caches()
        if reason:
            self._set_aside(name, reason)
        return True

    def _is_unrecorded_output(self, name: str, file: Staged) -> bool:
        """Older versions had no digest of some files, and stored the same labels in other bytes."""
        if self.earlier is None or self.earlier.version == journal.VERSION or not file.path:
            return False
        if self.author(name) is not Author.UNKNOWN:
            return False
        with suppress(LabelError, ValueError, RecursionError):
            paths = (self._at(name), file.path)
            if name.endswith(".png"):
                before, after = (read_raster(path, MAX_PIXELS) for path in paths)
                return np.array_equal(before.pixels, after.pixels)
            old, new = (json.loads(read_bytes(path)) for path in paths)
            return bool(old == new)
        return False

    def _place(self, name: str, file: Staged) -> None:
        if file.path:
            _put(file.path, self._at(name))
        self._removed.discard(name)

    def _set_aside(self, name: str, reason: Reason) -> None:
        if reason is not Reason.DAMAGED and self.author(name) is Author.EDITOR:
            reason = Reason.EDITED  # That matters most to its author.
        if self.scratch:
            set_aside(self.path, name)
        self.displaced.moved.setdefault(reason, []).append(name)

    def _drop_caches(self) -> None:
        while self.caches:
            self.remove(self.caches.pop(), Reason.CACHE)

    def remove_empty_folders(self) -> None:
        """A trainer may take an empty `test` for a split."""
        for name in self._removed if self.scratch else ():
            with suppress(OSError):
                while name := name.rpartition("/")[0]:
                    os.rmdir(self._at(name))

    def _at(self, name: str) -> str:
        return join(self.path, name)


def _status(path: str) -> tuple[int, int] | None:
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns


def _look(folder: str, name: str) -> _Look | None:
    path = join(folder, name)
    status = _status(path)
    if status is None or (os.path.isdir(path) and not os.path.islink(path)):
        return None
    return _Look(status, journal.file_digest(path) if os.path.isfile(path) else "-")


def _is_damaged(path: str) -> bool:
    """As a power cut leaves a file. An empty text file may be a label without objects."""
    try:
        if path.lower().endswith(IMAGE_SUFFIXES):
            from maskconv.files import photo_pixels

            photo_pixels.decode(read_bytes(path), path, MAX_PIXELS)
            return False
        content = read_bytes(path)
    except LabelError as error:
        return error.findings[0].rule != TOO_MANY_PIXELS.name
    return not content.strip(b"\0") and (bool(content) or not path.endswith(".txt"))


def _put(path: str, target: str) -> None:
    with writing(target):
        try:
            os.replace(path, target)
        except FileNotFoundError:  # That is rare, so no file pays for looking first.
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.replace(path, target)


@contextmanager
def scratch_in(path: str, stop_workers: Callable[[], None]) -> Iterator[str]:
    """All partial files are in one folder, so that those of a killed run go with the next."""
    scratch = os.path.join(path, journal.SCRATCH)
    with writing(path):
        os.makedirs(scratch, exist_ok=True)
    try:
        yield scratch
    finally:
        stop_workers()  # First, or a worker could write there again.
        shutil.rmtree(scratch, ignore_errors=True)
