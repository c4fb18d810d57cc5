"""What a dataset's Python class settles, which no config shows. Its source is read, never run.

Tutorials tell users to edit the trainer's own classes, so the source counts before any table.
"""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from maskconv.files.text import read_bytes
from maskconv.model import LabelError
from maskconv.trainers.config import Config
from maskconv.trainers.mmengine.bases import package_folders
from maskconv.trainers.mmengine.datasets import DatasetSettings
from maskconv.trainers.mmengine.expressions import Expressions
from maskconv.trainers.mmengine.memory import LimitError, Memory
from maskconv.trainers.mmengine.scope import Scope
from maskconv.trainers.mmengine.settings import unknown
from maskconv.trainers.mmengine.source import read_source
from maskconv.trainers.mmengine.statements import follow
from maskconv.trainers.mmengine.values import UNKNOWN, Settings

_MAX_PARENTS = 5


@dataclass(frozen=True)
class DatasetClass:
    names: tuple[str, ...] = ()
    unnamed: int = 0  # the number of classes, where a table does not list their names
    defaults: Mapping[str, Any] = field(default_factory=dict)  # of its settings
    path: str = ""  # of its source, if that was read

    def __len__(self) -> int:
        return len(self.names) or self.unnamed

    def if_edited(self, package: str) -> str:
        """A sentence for the end of a hint."""
        if self.path:
            return ""
        return f" If you changed the class in {package}'s own code, give that folder with --root."


class DatasetClasses:
    """`known` has the classes whose way of finding and loading files we know."""

    def __init__(
        self, config: Config, tree: Settings, package: str, known: Mapping[str, DatasetClass]
    ) -> None:
        self.config = config
        self.package = package
        self.known = known
        self.files = list(_source_files(config.root, tree, package))
        self.found: dict[str, DatasetClass | None] = {}

    def of(self, dataset: DatasetSettings) -> DatasetClass | None:
        """With None, the dataset's files are noted as not checked."""
        if dataset.kind is UNKNOWN:
            unknown(self.config, f"the files of {dataset.name}, whose type is unknown")
            return None
        if (kind := self.find(dataset.kind)) is None:
            self.config.not_checked.append(
                f"the files of {dataset.name}: how {dataset.kind} loads them is unknown. "
                f"If it is a class of your own, give {self.package}'s folder with --root"
            )
        return kind

    def find(self, name: Any, depth: int = 0) -> DatasetClass | None:
        if not isinstance(name, str) or depth > _MAX_PARENTS:
            return None
        if name not in self.found:
            try:
                self.found[name] = self._from_source(name, depth)
            except (LabelError, LimitError, RecursionError):
                self.found[name] = None
        return self.found[name]

    def _from_source(self, name: str, depth: int) -> DatasetClass | None:
        for path in self.files:
            if f"class {name}(".encode() not in read_bytes(path):
                continue
            statements = read_source(path, self.config.encoding, new_style=True).statements
            for number, node in enumerate(statements):
                if isinstance(node, ast.ClassDef) and node.name == name:
                    reader = Expressions(path, Scope(Memory(path), Settings((path, ""))))
                    follow(reader, statements[:number])
                    return self._read(node, reader, depth)
        return self.known.get(name)

    def _read(self, node: ast.ClassDef, reader: Expressions, depth: int) -> DatasetClass | None:
        methods = {one.name: one for one in node.body if isinstance(one, ast.FunctionDef)}
        parent = self.known.get(node.name)
        if parent is None and methods.keys() <= {"__init__"} and len(node.bases) == 1:
            parent = self.find(ast.unparse(node.bases[0]).rpartition(".")[2], depth + 1)
        if parent is None:
            return None
        follow(reader, [one for one in node.body if isinstance(one, ast.Assign | ast.AnnAssign)])
        variables = reader.scope.variables
        names = reader.memory.known(variables.get("METAINFO", variables.get("CLASSES")))
        if isinstance(names, Settings):
            names = reader.memory.known(names.get("classes", ()))
        if isinstance(names, list | tuple) and UNKNOWN not in names:
            parent = replace(parent, names=tuple(map(str, names)), unnamed=0)
        elif names is not None:
            return None
        passed = _passed_on(methods["__init__"], reader) if "__init__" in methods else {}
        if passed.get("metainfo") is not None:  # It finds its classes as it starts.
            return None
        return replace(parent, defaults={**parent.defaults, **passed}, path=reader.path)


def _passed_on(method: ast.FunctionDef, reader: Expressions) -> dict[str, Any]:
    """The keywords that `__init__` gives to its parent's, when the config sets none of them."""
    arguments = method.args
    defaults = [
        *zip(arguments.args[::-1], arguments.defaults[::-1], strict=False),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ]
    for argument, default in defaults:
        reader.scope.variables[argument.arg] = reader.value(default) if default else UNKNOWN
    for statement in method.body:
        match statement:
            case ast.Expr(ast.Call(func=ast.Attribute(attr="__init__"), keywords=keywords)):
                return {word.arg: reader.value(word.value) for word in keywords if word.arg}
        follow(reader, [statement])
    return {}


def _source_files(root: str, tree: Settings, package: str) -> Iterator[str]:
    """The config's `custom_imports`, then the trainer in the working directory, or as installed."""
    modules = tree.section("custom_imports").get("imports")
    own = [
        os.path.join(root, *module.split("."))
        for module in (modules if isinstance(modules, list | tuple) else [modules])
        if isinstance(module, str)
    ]
    yield from filter(os.path.isfile, (f"{path}.py" for path in own))
    trainers = [os.path.join(root, package), *package_folders(package)]
    folders = [os.path.join(folder, "datasets") for folder in trainers]
    for folder in [*filter(os.path.isdir, own), *list(filter(os.path.isdir, folders))[:1]]:
        paths = (os.path.join(folder, name) for name in sorted(os.listdir(folder)))
        yield from (path for path in paths if path.endswith(".py") and os.path.isfile(path))
