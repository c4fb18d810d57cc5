"""Writing so that a file is either whole or absent, whenever the process is killed."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from maskconv.model import LabelError, Rule

CANNOT_WRITE = Rule(
    "cannot-write",
    "error",
    "The output cannot be written: the disk is full, the folder is read-only, a name is not "
    "valid there, or on Windows another program has the file open. No file is left half written.",
)
_BUFFER = 1 << 13  # Naming it spares a system call for each file.
CLOSE_IT = "Close the program that has this file open, such as Excel or a viewer, and try again."


def may_be_open_elsewhere(error: OSError, path: str) -> bool:
    """Windows refuses such a file with the same error as one without permission."""
    return os.name == "nt" and isinstance(error, PermissionError) and os.path.isfile(path)


@contextmanager
def writing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise unwritable(path, error) from error


def unwritable(path: str, error: OSError) -> LabelError:
    hint = "Choose another place for the output, or correct its permissions."
    if error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
        hint = "Free some space, then run the command again."
    elif may_be_open_elsewhere(error, path):
        hint = f"{CLOSE_IT} If none has, correct its permissions, or choose another place."
    return CANNOT_WRITE.error(path, f"cannot be written: {error.strerror or error}", hint)


def is_about_the_name(error: LabelError) -> bool:
    """Whether other files can still be written."""
    names = (errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ, errno.ENOTDIR, errno.EISDIR)
    return getattr(error.__cause__, "errno", None) in (*names, errno.EEXIST)


def write_atomic(path: str, data: bytes | Iterable[bytes], scratch: str | None = None) -> None:
    """Write in `scratch` (by default beside the target), then rename."""
    # Not `tempfile`, whose files only their owner can read.
    temporary = os.path.join(scratch or _folder_of(path), f".{os.urandom(8).hex()}.tmp")
    try:
        if not scratch:
            os.makedirs(_folder_of(path), exist_ok=True)
        with open(temporary, "xb", buffering=_BUFFER) as file:
            file.writelines([data] if isinstance(data, bytes) else data)
        try:
            os.replace(temporary, path)
        except FileNotFoundError:  # That is rare, so no file pays for looking first.
            os.makedirs(_folder_of(path), exist_ok=True)
            os.replace(temporary, path)
    except BaseException as error:
        with suppress(OSError):
            os.remove(temporary)
        if isinstance(error, OSError):
            raise unwritable(path, error) from error
        raise


def _folder_of(path: str) -> str:
    return os.path.dirname(path) or "."
