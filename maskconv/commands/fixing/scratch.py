"""The hidden folder that `fix` works in. If a run is killed, the next one removes it."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from maskconv.files import lock
from maskconv.files.atomic import writing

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
