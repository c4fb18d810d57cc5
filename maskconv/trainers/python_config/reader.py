"""A Python config with its bases, merged as `mmengine.Config` would merge it, but never run."""

from __future__ import annotations

import ast
import importlib.util
import os
from dataclasses import dataclass
from typing import Any

from maskconv.files.text import TOO_COMPLEX
from maskconv.files.yaml_tree import Place
from maskconv.trainers.config import BAD_CONFIG, as_list
from maskconv.trainers.python_config.interpreter import (
    BASE,
    Expressions,
    Scope,
    Source,
    follow,
    read_source,
)
from maskconv.trainers.python_config.values import (
    UNKNOWN,
    BaseValue,
    Imported,
    LimitError,
    Memory,
    Settings,
    children,
    is_scalar,
    merge,
    update,
)

# Where the file is that a config names as its base.


def file_for_path(name: str, config: str) -> str | None:
    """`../base.py`, or `mmdet::folder/base.py` among the configs of an installed package."""
    package, separator, inside = name.partition("::")
    if separator:
        return _file_in_package(package, ".mim", "configs", inside)
    return _python_file(os.path.dirname(config), name)


def file_for_module(module: str, level: int, config: str) -> str | None:
    """`from ..folder.base import *`, whose level is 2, or `from mmdet.configs.base import *`."""
    first, *rest = f"{module.replace('.', '/')}.py".split("/")
    if level:
        return _python_file(os.path.dirname(config), *[os.pardir] * (level - 1), first, *rest)
    return _file_in_package(first, *rest)


def name_package(value: Any, package: str) -> None:
    """MMEngine notes in each outermost dict with a `type` which package it was taken from."""
    if not (isinstance(value, Settings) and "type" in value):
        for child in children(value):
            name_package(child, package)
    elif value.get("_scope_") is None:
        value.put("_scope_", package, value.place)


def package_folders(package: str) -> list[str]:
    # Asking for a dotted name would import its parent. A plain name imports nothing.
    if not package.isidentifier() or package.startswith("__"):
        return []
    spec = importlib.util.find_spec(package)
    return list((spec and spec.submodule_search_locations) or [])


def _file_in_package(package: str, *parts: str) -> str | None:
    folders = package_folders(package)
    return next(filter(None, (_python_file(folder, *parts) for folder in folders)), None)


def _python_file(*parts: str) -> str | None:
    path = os.path.normpath(os.path.join(*parts))
    return path if path.endswith(".py") and os.path.isfile(path) else None


# A Python config with its bases, merged as `mmengine.Config` would merge it, but never run.

MAX_FILES = 100


@dataclass(frozen=True)
class UnreadBase:
    """A base that does not exist, is not a Python file, or is in a package that is not here."""

    name: str
    place: Place


@dataclass(frozen=True)
class PythonConfig:
    """Any value in `tree` may be UNKNOWN, as is all that the unread bases would have set."""

    tree: Settings
    unread_bases: list[UnreadBase]


def read_config(path: str, encoding: str = "utf-8") -> PythonConfig:
    reader = _Reader(path, encoding)
    try:
        tree = reader.read(path, (), new_style=None)
        _name_imported_types(tree)
        tree = reader.memory.copy(tree, lambda leaf: leaf if is_scalar(leaf) else UNKNOWN)
    except LimitError as error:
        message = str(error)
    except (RecursionError, MemoryError):  # The second is how Python's parser says the same.
        message = "has code that nests too deeply to read"
    else:
        return PythonConfig(tree, reader.unread)
    file, line = reader.memory.place
    raise TOO_COMPLEX.error(file, message, "Make the value smaller, or write it more simply.", line)


class _Reader:
    def __init__(self, path: str, encoding: str) -> None:
        self.encoding = encoding
        self.memory = Memory(path)
        self.unread: list[UnreadBase] = []
        self.files = 0

    def read(self, path: str, chain: tuple[str, ...], *, new_style: bool | None) -> Settings:
        """`chain` holds the files that inherit from this one, and `new_style` is their style."""
        self.files += 1
        if os.path.realpath(path) in chain or self.files > MAX_FILES:
            file, line = self.memory.place
            message = f"inherits in a cycle through {path}, or past the limit of {MAX_FILES} files"
            raise TOO_COMPLEX.error(file, message, "Remove the base that leads back.", line)
        chain = (*chain, os.path.realpath(path))
        self.memory.place = (path, "")
        source = read_source(path, self.encoding, new_style=bool(new_style))
        if new_style is None:
            new_style = bool(source.base_imports)
        if source.base_assignments if new_style else source.base_imports:
            message = "mixes `_base_ = ...` with `with read_base():`, alone or through inheritance"
            raise BAD_CONFIG.error(path, message, "Use one style in a config and all its bases.")
        file_reader = Expressions(path, Scope(self.memory, Settings((path, ""))))
        if new_style:
            return self.new_style(file_reader, source, chain)
        return self.old_style(file_reader, source, chain)

    def old_style(self, reader: Expressions, source: Source, chain: tuple[str, ...]) -> Settings:
        inherited = Settings((reader.path, ""), inherited=True)
        for assignment in source.base_assignments[:1]:
            for name in as_list(reader.value(assignment.value)):
                self.add_base(inherited, name, reader.place(assignment), chain)
        variables = reader.scope.variables
        variables[BASE] = inherited
        follow(reader, source.statements)
        for name, value in list(variables.items()):
            if name in (BASE, "_deprecation_"):
                del variables[name]
            elif isinstance(value, Imported):
                variables[name] = UNKNOWN
        base = self.memory.copy(inherited)
        own = self.memory.copy(variables, lambda leaf: self.memory.copy(_filled(leaf, base)))
        return merge(_public(own), base, strict=True)

    def add_base(
        self, inherited: Settings, name: Any, place: Place, chain: tuple[str, ...]
    ) -> None:
        self.memory.place = place
        path = file_for_path(name, place[0]) if isinstance(name, str) else None
        if path is None:
            self.unread.append(UnreadBase(name if isinstance(name, str) else "unknown", place))
            inherited.partial = True
            return
        base = self.read(path, chain, new_style=False)
        if "::" in name:
            name_package(base, name.partition("::")[0])
        inherited.partial |= base.partial
        for key, value in base.items():
            # An unknown value may be a function or a module, which MMEngine leaves out.
            if key in inherited and UNKNOWN not in (value, inherited[key]):
                message = f"two bases set {key}: {inherited.where(key)[0]} and {base.where(key)[0]}"
                hint = f"MMEngine refuses that. Keep {key} in only one of them."
                raise BAD_CONFIG.error(place[0], message, hint, place[1])
            inherited.put(key, value, base.where(key))

    def new_style(self, reader: Expressions, source: Source, chain: tuple[str, ...]) -> Settings:
        variables = reader.scope.variables
        files: dict[str, Settings] = {}
        for node in source.base_imports:
            self.memory.place = place = reader.place(node)
            if not isinstance(node, ast.ImportFrom) or not node.module:
                message = "has a line under `with read_base():` that does not import from a file"
                hint = "Write only lines such as `from .base import *` there."
                raise BAD_CONFIG.error(place[0], message, hint, place[1])
            path = file_for_module(node.module, node.level, reader.path)
            if path is None:
                self.unread.append(UnreadBase("." * node.level + node.module, place))
            elif path not in files:
                files[path] = self.read(path, chain, new_style=True)
            base = files[path] if path else Settings(place, partial=True)
            for alias in node.names:
                if alias.name == "*":
                    update(self.memory, variables, base)
                else:
                    value = base.get(alias.name, UNKNOWN)
                    variables.put(alias.asname or alias.name, value, base.where(alias.name))
        follow(reader, source.statements)
        return _public(self.memory.copy(variables))


def _public(variables: Settings) -> Settings:
    for name in [name for name in variables if name.startswith("__")]:
        del variables[name]
    return variables


def _filled(leaf: Any, base: Any) -> Any:
    if not isinstance(leaf, BaseValue):
        return leaf
    for key in leaf.keys:
        base = base.get(key, UNKNOWN) if isinstance(base, Settings) else UNKNOWN
    return base


def _name_imported_types(value: Any) -> None:
    """`type=CocoDataset` means what `type='CocoDataset'` does. Other imports stay unknown."""
    if isinstance(value, Settings) and isinstance(imported := value.get("type"), Imported):
        module, _, name = imported.name.rpartition(".")
        value["type"] = name if module else UNKNOWN
    for child in children(value):
        _name_imported_types(child)
