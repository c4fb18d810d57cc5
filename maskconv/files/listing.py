"""Listing a folder, the same way on every machine."""

from __future__ import annotations

import fnmatch
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from maskconv.files.text import reading
from maskconv.messages import near_match, some
from maskconv.model import Command, LabelError, Rule

NO_INPUT = Rule(
    "no-input",
    "error",
    "The path does not exist, or holds no file of the kind that the command reads. The message "
    "says where maskconv looked and what it saw there.",
)

JPEG_SUFFIXES = (".jpg", ".jpeg")
TIFF_SUFFIXES = (".tif", ".tiff", ".gtif", ".gtiff", ".geotiff")
IMAGE_SUFFIXES = (".png", ".bmp", *TIFF_SUFFIXES, ".webp", ".gif", *JPEG_SUFFIXES)
ARRAY_SUFFIXES = (".npy", ".npz")
NIFTI_SUFFIXES = (".nii", ".nii.gz")
VOLUME_SUFFIXES = (*NIFTI_SUFFIXES, ".nrrd", ".nhdr")  # A TIFF may be a volume too.
SCAN_SUFFIXES = (*VOLUME_SUFFIXES, *TIFF_SUFFIXES)
MASK_SUFFIXES = (*IMAGE_SUFFIXES, *ARRAY_SUFFIXES, *VOLUME_SUFFIXES)
_DOUBLE_SUFFIXES = (".nii.gz", ".seg.nrrd", ".seg.nhdr")
JSON_SUFFIXES = (".json",)
PHOTO_FOLDERS = ("images", "img", "imgs", "photos", "JPEGImages", "leftImg8bit")

_PHOTO_FOLDER = re.compile(f"(?:^|/)(?:{'|'.join(PHOTO_FOLDERS)})/", re.IGNORECASE)


def list_files(folder: str, leave_out: Callable[[str], bool] = lambda _: False) -> list[str]:
    """Sorted relative names, with `/`. Hidden files and the folders to leave out are not in it."""
    names = []
    pending: list[tuple[str, tuple[str, ...]]] = [("", (os.path.realpath(folder),))]
    while pending:
        prefix, ancestors = pending.pop()
        current = os.path.join(folder, prefix)
        with reading(current), os.scandir(current) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.name == "__MACOSX":
                    continue
                if entry.is_dir():
                    real = os.path.realpath(entry.path)
                    if real not in ancestors and not leave_out(entry.path):
                        pending.append((f"{prefix}{entry.name}/", (*ancestors, real)))
                elif entry.is_file() or not os.path.exists(entry.path):
                    # A broken link is listed, so that it is reported; a pipe would block.
                    names.append(prefix + entry.name)
    return sorted(names)


def size_of_file(path: str) -> int:
    """In bytes. A broken link has none."""
    return os.path.getsize(path) if os.path.isfile(path) else 0


def with_suffix(names: Iterable[str], suffixes: tuple[str, ...]) -> list[str]:
    return [name for name in names if name.lower().endswith(suffixes)]


def in_photo_folder(name: str) -> bool:
    """For a relative name, with `/`."""
    return _PHOTO_FOLDER.search(name) is not None


def matching(names: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """The relative paths that a pattern matches, whole or by the file's name."""
    if not patterns:
        return []
    globs = (pattern.replace("\\", "/").removeprefix("./") for pattern in patterns)
    match = re.compile("|".join(fnmatch.translate(glob) for glob in globs)).match
    return [name for name in names if match(name) or match(name.rpartition("/")[2])]


def native(path: str) -> str:
    """Windows also takes `/`, but a path must have one spelling to be compared."""
    return path.replace("/", os.sep)


def join(folder: str, name: str) -> str:
    if folder in ("", "."):
        return native(name)
    if folder[-1].isalnum() and name[:1].isalnum() and ":" not in name:
        return native(f"{folder}/{name}")  # The usual path, in a third of the time.
    return native(os.path.join(folder, name))


def stem(name: str) -> str:
    start, _, suffix = name.rpartition(".")
    if len(suffix) == 3 and start[-1:].isalnum() and suffix.isalnum():
        return start  # The usual name, in a third of the time.
    return split_suffix(name)[0]


def split_suffix(name: str) -> tuple[str, str]:
    """`.nii.gz` is one suffix."""
    start, suffix = os.path.splitext(name)
    if name[-9:].lower().endswith(_DOUBLE_SUFFIXES):
        start, first = os.path.splitext(start)
        return start, first + suffix
    return start, suffix


def relative(path: str, folder: str) -> str:
    """With `/`, as COCO and list files need. Absolute when on another Windows drive."""
    try:
        return os.path.relpath(path, folder or ".").replace(os.sep, "/")
    except ValueError:
        return os.path.abspath(path).replace(os.sep, "/")


def is_device(name: str) -> bool:
    """Windows allows no file or folder of such a name, whatever follows it after a dot."""
    return bool(re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", name, re.IGNORECASE))


def require_path(path: str) -> None:
    if os.path.exists(path):
        return
    parent, name = os.path.split(os.path.abspath(path))
    siblings = os.listdir(parent) if os.access(parent, os.R_OK) and os.path.isdir(parent) else []
    message = f"does not exist (looked for {os.path.abspath(path)})"
    raise NO_INPUT.error(path, message, f"{near_match(name, siblings)}Check the path.")


def nothing_found(
    path: str, wanted: str, names: list[str], hint: str, commands: Iterable[Command] = ()
) -> LabelError:
    kinds = Counter(split_suffix(name)[1].lower() or "without a suffix" for name in names)
    seen = some(f"{number:,} {kind}" for kind, number in kinds.most_common()) or "no files"
    message = f"holds no {wanted}: looked in {os.path.abspath(path)} and saw {seen}"
    return NO_INPUT.error(path, message, hint, commands=commands)


def folders_of(paths: Iterable[str]) -> set[str]:
    """As `dirname` gives them, which is too slow to call for each file of a large set."""
    if os.altsep:
        return set(map(os.path.dirname, paths))
    return set(map(os.path.dirname, {path[: path.rfind(os.sep) + 1] for path in paths}))


def common_folder(paths: Iterable[str]) -> str:
    """The deepest folder that holds all these files."""
    folders = folders_of(paths)
    try:
        return os.path.commonpath(folders) or "."
    except ValueError:  # Absolute and relative paths together, or several drives.
        return "."


def identity(path: str) -> object:
    """Equal for all names of one file, and None where there is no file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def is_inside(path: str, folder: str) -> bool:
    """With links followed. A folder is inside itself."""
    path, folder = (os.path.normcase(os.path.realpath(p)) for p in (path, folder))
    return os.path.join(path, "").startswith(os.path.join(folder, ""))
