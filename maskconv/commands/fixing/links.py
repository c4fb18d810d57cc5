"""The links in the copy that `fix` makes.

While the copy is corrected, each link leads to the original, so that correcting one name never
changes another. Nothing is written until the links on its way have been opened up.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping

from maskconv.files.listing import join, relative


def copy_files(original: str, files: Mapping[str, str], folder: str) -> None:
    """`files` has each path by its name in the copy. What lies behind a link is not copied."""
    made: dict[str, bool] = {}  # each name on the way to a file, and whether it became a link
    for name, path in files.items():
        is_in_place = os.path.abspath(path) == os.path.abspath(join(original, name))
        for step in _steps_to(name):
            if step not in made:
                made[step] = is_in_place and _copy_link(join(original, step), join(folder, step))
                if not made[step] and step != name:
                    os.mkdir(join(folder, step))
            if made[step]:
                break
        else:
            if os.path.exists(path):  # The check has reported a broken link.
                shutil.copyfile(path, join(folder, name))


def _steps_to(name: str) -> Iterator[str]:
    parts = name.split("/")
    return ("/".join(parts[: number + 1]) for number in range(len(parts)))


def _copy_link(path: str, new: str) -> bool:
    if not os.path.islink(path):
        return False
    try:
        _link(os.path.realpath(path), new, os.path.isdir(path))
    except OSError:  # Windows lets few users make links, and some drives have none.
        return False
    return True


def _link(target: str, path: str, is_folder: bool) -> None:
    if os.path.islink(path):
        os.remove(path)
    os.symlink(target, path, target_is_directory=is_folder)


def open_up(folder: str, name: str) -> None:
    """Each linked folder on the way to this file becomes a real folder that holds links."""
    for step in list(_steps_to(name))[:-1]:
        if os.path.islink(path := join(folder, step)):
            target = os.readlink(path)
            os.remove(path)
            os.mkdir(path)
            for entry in os.listdir(target):
                inner = os.path.join(target, entry)
                _link(inner, os.path.join(path, entry), os.path.isdir(inner))


def settle(original: str, folder: str, out: str, changed: Collection[str]) -> None:
    """Spell each link as the original does, for the time when `folder` has been renamed `out`."""
    home = os.path.realpath(original)
    out = os.path.realpath(out)
    touched = {step for name in changed for step in _steps_to(name)}
    links = dict.fromkeys(_links_in(folder))
    for name in links:
        path = join(folder, name)
        source = join(original, name)
        if not os.path.islink(source):  # It stands for a file in a linked folder.
            continue
        target = os.readlink(source)
        if not os.path.isabs(target):
            target = os.path.realpath(source)
            inner = relative(target, home)
            is_inside = inner.split("/")[0] not in ("..", ".") and not os.path.isabs(inner)
            if is_inside and inner not in touched and _is_copied(folder, inner, links):
                target = join(out, inner)
            target = relative(target, os.path.dirname(join(out, name))).replace("/", os.sep)
        _link(target, path, os.path.isdir(source))


def _is_copied(folder: str, name: str, links: Collection[str]) -> bool:
    """Hidden folders are not, and git-annex keeps its files in one."""
    return name not in links and os.path.exists(join(folder, name))


def _links_in(folder: str) -> Iterable[str]:
    for home, folders, files in os.walk(folder):
        paths = (os.path.join(home, name) for name in (*folders, *files))
        yield from (relative(path, folder) for path in paths if os.path.islink(path))
