"""A config in YAML, JSON or Python, as one kind of tree that knows the place of each key."""

from __future__ import annotations

import os
from typing import Any, Literal

from maskconv.files.json_text import plain, read_json
from maskconv.files.text import TOO_COMPLEX
from maskconv.files.yaml_tree import MAX_DEPTH, Section
from maskconv.trainers.config import MISSING_DATA, Config

Language = Literal["yaml", "json", "python"]

_BY_SUFFIX: dict[str, Language] = {".json": "json", ".py": "python"}


def language_of(path: str) -> Language:
    return _BY_SUFFIX.get(os.path.splitext(path)[1].lower(), "yaml")


def load(config: Config, path: str) -> Section:
    """The file's settings. A Python file gives `Settings`, already merged with its bases."""
    language = language_of(path)
    if language == "yaml":
        return config.load(path)
    config.loads += 1
    if language == "python":
        return _load_python(config, path)
    tree = _with_places(plain(read_json(path, config.encoding), path), path, ())
    return tree if isinstance(tree, Section) else Section((path, ""))


def _with_places(value: Any, path: str, keys: tuple[str, ...]) -> Any:
    """In JSON, the place of a value is the keys that lead to it, such as `labels.road`."""
    if len(keys) > MAX_DEPTH:
        message = f"nests deeper than the limit of {MAX_DEPTH} levels"
        raise TOO_COMPLEX.error(path, message, "Remove the nesting.")
    if isinstance(value, list):
        return [_with_places(entry, path, (*keys, str(i))) for i, entry in enumerate(value)]
    if not isinstance(value, dict):
        return value
    section = Section((path, ".".join(keys)))
    for key, entry in value.items():
        section[key] = _with_places(entry, path, (*keys, key))
        section.places[key] = (path, ".".join((*keys, key)))
    return section


def _load_python(config: Config, path: str) -> Section:
    from maskconv.trainers.python_config.reader import read_config

    read = read_config(path, config.encoding)
    for base in read.unread_bases:
        file, line = base.place
        if base.name.endswith(".py") and "::" not in base.name:
            message = f"its base {base.name} does not exist"
            hint = "A base is relative to its file."
            config.findings.append(MISSING_DATA.at(file, message, hint, line))
        config.not_checked.append(f"the settings in the base {base.name}, which could not be read")
    return read.tree
