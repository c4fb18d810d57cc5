"""One run at a time in a folder. The system drops the lock of a process that is killed."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from maskconv.files.atomic import writing
from maskconv.model import Rule

OUTPUT_BUSY = Rule(
    "output-busy",
    "error",
    "Another run of maskconv is writing to the output folder. Two runs at once would leave labels "
    "of two meanings there. A run that was killed does not keep the folder busy.",
)

NAME = ".maskconv.lock"
_HELD = (errno.EACCES, errno.EAGAIN, errno.EDEADLK)

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

    def _release(descriptor: int, path: str) -> None:
        os.close(descriptor)
        with suppress(OSError):  # Windows refuses while the next run has it open.
            os.remove(path)

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _release(descriptor: int, path: str) -> None:
        with suppress(OSError):
            os.remove(path)
        os.close(descriptor)


@contextmanager
def locked(folder: str) -> Iterator[None]:
    """Creates the folder if it is missing."""
    path = os.path.join(folder, NAME)
    is_new = not os.path.exists(folder)
    with writing(folder):
        os.makedirs(folder, exist_ok=True)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o666)
    if not _acquire(descriptor, path):
        os.close(descriptor)
        hint = "Wait until that run ends, or choose another folder with -o."
        raise OUTPUT_BUSY.error(folder, "is being written by another run of maskconv", hint)
    try:
        yield
    finally:
        _release(descriptor, path)
        if is_new:
            with suppress(OSError):  # It goes only if the run was refused, and left it empty.
                os.rmdir(folder)


def is_abandoned(folder: str) -> bool:
    """Whether the run that locked it has ended. On a drive without locks, nobody can tell."""
    descriptor = os.open(os.path.join(folder, NAME), os.O_RDWR)
    try:
        _lock(descriptor)
    except OSError:
        return False
    finally:
        os.close(descriptor)
    return True


def _acquire(descriptor: int, path: str) -> bool:
    try:
        _lock(descriptor)
        # A run that ended just now has removed this file, and a third may hold the new one.
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except OSError as error:
        # Some network drives have no locks. A run there is better than none.
        return error.errno not in (*_HELD, errno.ENOENT)
