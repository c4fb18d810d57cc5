"""The copy of a dataset that `fix` corrects. The original is only ever read."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from tempfile import gettempdir

from maskconv.commands.fixing import links
from maskconv.files import lock
from maskconv.files.atomic import write_atomic, writing
from maskconv.files.listing import (
    MASK_SUFFIXES,
    join,
    list_files,
    relative,
    split_suffix,
    with_suffix,
)
from maskconv.files.text import read_bytes
from maskconv.formats.nearby_tables import tables_beside
from maskconv.options import bad_option
from maskconv.pipeline.output import OUTPUT_EXISTS
from maskconv.runner.mapping import Runner
from maskconv.trainers.config import Config


@dataclass
class Copy:
    original: str  # the folder whose layout it has
    folder: str
    renamed: dict[str, str] = field(default_factory=dict)  # masks that got another type of file
    first_names: dict[str, str] = field(default_factory=dict)  # of those, by their last names
    changed: set[str] = field(default_factory=set)

    def name_of(self, path: str) -> str:
        """For a path in the original or in the copy."""
        own = relative(path, self.folder)
        is_own = not own.startswith("../") and own != ".." and not os.path.isabs(own)
        name = own if is_own else relative(path, self.original)
        return self.renamed.get(name, name)

    def path_of(self, path: str) -> str:
        return os.path.normpath(join(self.folder, self.name_of(path)))

    def replace(self, path: str, content: bytes, suffix: str = "") -> bool:
        """Whether that changed the file. With a suffix, the file gets it too."""
        old = self.path_of(path)
        name = self.name_of(path)
        base, own = split_suffix(name)
        new_name = base + suffix if suffix and own.lower() != suffix else name
        new = join(self.folder, new_name)
        if content == read_bytes(old) or (new_name != name and os.path.lexists(new)):
            return False
        with writing(new):
            links.open_up(self.folder, name)
        write_atomic(new, content)  # It takes the place of a link, and never writes through one.
        self.changed.add(name)
        if new_name != name:
            os.remove(old)
            first = self.first_names[new_name] = self.first_names.pop(name, name)
            self.renamed[first] = self.renamed[name] = new_name
        return True


def require_new(out: str) -> None:
    if os.path.lexists(out) and not (os.path.isdir(out) and not os.listdir(out)):
        hint = "Choose a new folder with -o. `fix` replaces nothing."
        raise OUTPUT_EXISTS.error(out, "already exists", hint)


def files_under(
    paths: Sequence[str], tables: Iterable[str], encoding: str
) -> tuple[str, dict[str, str]]:
    """The folder that holds them all, and each file by its name in the copy.

    A class table from outside comes along. Without it, the copy could be read in another way.
    """
    base = _common(path if os.path.isdir(path) else os.path.dirname(path) for path in paths)
    files = [
        file
        for path in paths
        for file in ([join(path, n) for n in list_files(path)] if os.path.isdir(path) else [path])
    ]
    named = {relative(file, base): file for file in files}
    beside = (table.path for table in tables_beside(with_suffix(files, MASK_SUFFIXES), encoding))
    copied = set(map(os.path.abspath, files))
    for table in (*tables, *beside):
        if table and os.path.isfile(table) and os.path.abspath(table) not in copied:
            named.setdefault(os.path.basename(table), table)
    return base, named


def files_of_config(config: Config, used: Iterable[str]) -> tuple[str, dict[str, str]]:
    """The same for the labels, photos and lists that a config leads to."""
    places = [setting.path for setting in config.path_settings]
    files = [path for path in dict.fromkeys([*used, *places]) if os.path.isfile(path)]
    base = _common([*map(os.path.dirname, files), *filter(os.path.isdir, places)])
    return base, {relative(file, base): file for file in files}


def _common(folders: Iterable[str]) -> str:
    paths = [os.path.abspath(folder) for folder in folders] or [os.getcwd()]
    drives = sorted({os.path.splitdrive(path)[0].upper() for path in paths})
    if len(drives) > 1:
        message = f"the files are on the drives {' and '.join(drives)}, but fix makes one copy"
        raise bad_option(message, "Move them to one drive, or fix each folder of labels by itself.")
    return os.path.commonpath(paths)


@contextmanager
def working_copy(
    base: str, files: dict[str, str], out: str | None, runner: Runner
) -> Iterator[Copy]:
    """It lies beside `out`, to be renamed once it is whole. A dry run has no `out`."""
    beside = gettempdir() if out is None else os.path.dirname(os.path.abspath(out))
    with scratch_in(beside) as scratch:
        copy = Copy(base, os.path.join(scratch, "copy"))
        with writing(out or beside):
            os.mkdir(copy.folder)
            links.copy_files(base, files, copy.folder)
        try:
            yield copy
        finally:
            runner.stop()  # A worker that is still writing would create the folder again.


def publish(copy: Copy, out: str) -> None:
    require_new(out)
    with writing(out):
        links.settle(copy.original, copy.folder, out, copy.changed)
        if os.path.isdir(out):
            os.rmdir(out)
        os.rename(copy.folder, out)
    copy.folder = out


_PREFIX = ".maskconv-fix-"
_NAME = re.compile(rf"{re.escape(_PREFIX)}[0-9a-f]{{16}}")
_WORK = "work"  # It exists only once its run holds the lock.


@contextmanager
def scratch_in(parent: str) -> Iterator[str]:
    """An empty folder, which is gone afterwards."""
    _remove_abandoned(parent)
    folder = os.path.join(parent, _PREFIX + os.urandom(8).hex())
    work = os.path.join(folder, _WORK)
    try:
        with writing(parent):
            os.makedirs(folder, mode=0o700)  # The parent may be the system's shared one.
        with lock.locked(folder):
            try:
                with writing(parent):
                    os.mkdir(work)
                yield work
            finally:
                shutil.rmtree(work, ignore_errors=True)
    finally:
        with suppress(OSError):
            os.rmdir(folder)


def _remove_abandoned(parent: str) -> None:
    names = []
    with suppress(OSError):
        names = os.listdir(parent)
    for name in filter(_NAME.fullmatch, names):
        folder = os.path.join(parent, name)
        with suppress(OSError):  # It is another user's, or another run has just removed it.
            is_ours = not os.path.islink(folder) and set(os.listdir(folder)) == {_WORK, lock.NAME}
            if is_ours and lock.is_abandoned(folder):
                # The lock goes last, so that a run that is killed here leaves the same signs.
                shutil.rmtree(os.path.join(folder, _WORK))
                shutil.rmtree(folder)
