"""detectron2's `cfg` and datasets, from a YAML file or from a script, which is never run."""

from __future__ import annotations

import ast
import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from maskconv.files.text import TOO_COMPLEX
from maskconv.files.yaml_tree import Place, Section
from maskconv.trainers.config import MISSING_DATA, Config
from maskconv.trainers.python_config.interpreter import (
    UNREADABLE,
    Expressions,
    Scope,
    follow,
    read_source,
)
from maskconv.trainers.python_config.reader import package_folders
from maskconv.trainers.python_config.values import (
    UNKNOWN,
    Imported,
    LimitError,
    Memory,
    Settings,
    require,
)

# What a Python script registers with detectron2, and what it sets in `cfg`. It is never run.

_PARAMETERS = {
    "register_coco_instances": ("name", "metadata", "json_file", "image_root"),
    "load_coco_json": ("json_file", "image_root", "dataset_name"),
    "load_coco_panoptic_json": ("json_file", "image_root", "gt_dir"),
    "load_sem_seg": ("gt_root", "image_root", "gt_ext", "image_ext"),
}
_PATH_FUNCTIONS: dict[str, Callable[[str], str]] = {
    "os.path.dirname": os.path.dirname,
    "os.path.normpath": os.path.normpath,
}


class Base(NamedTuple):
    """A YAML file that the script merges into `cfg`."""

    name: Any
    is_in_zoo: bool


@dataclass
class Script:
    datasets: dict[Any, Settings] = field(default_factory=dict)  # the arguments of each, by name
    pixel_classes: dict[Any, tuple[Any, ...]] = field(default_factory=dict)  # by dataset
    # In order. A setting's key is such as "MODEL.MASK_ON".
    changes: list[tuple[str | Base, Any, Place]] = field(default_factory=list)
    functions: dict[str, ast.FunctionDef] = field(default_factory=dict)  # not yet followed


class _WithPaths(Expressions):
    """Scripts find their data from their own folder."""

    def _call(self, node: ast.Call) -> Any:
        is_for_a_path = _called(node) in ("dirname", "normpath", "abspath", "realpath")
        function = self.value(node.func) if is_for_a_path and len(node.args) == 1 else None
        name = function.name if isinstance(function, Imported) else ""
        if name in (*_PATH_FUNCTIONS, "os.path.abspath", "os.path.realpath"):
            require(isinstance(path := self.value(node.args[0]), str))
            require(name in _PATH_FUNCTIONS or os.path.isabs(path))
            return _PATH_FUNCTIONS.get(name, os.path.normpath)(path)
        return super()._call(node)


def read_script(path: str, encoding: str) -> Script:
    variables = Settings((path, ""))
    variables["__file__"] = os.path.abspath(path)
    reader = _WithPaths(path, Scope(Memory(path), variables))
    script = Script()
    try:
        _walk(reader, read_source(path, encoding, new_style=True).statements, script)
        # Those that other code calls. A `main` usually comes last, and calls the rest in order.
        while script.functions:
            _walk_function(reader, script.functions.popitem()[1], script)
    except (LimitError, RecursionError):
        hint = "Move the lines that register the data and set `cfg` into a file of their own."
        raise TOO_COMPLEX.error(path, "is too long or too deeply nested to read", hint) from None
    return script


def _walk(reader: Expressions, statements: list[ast.stmt], script: Script) -> None:
    for node in statements:
        reader.memory.spend()
        match node:
            case ast.FunctionDef():
                script.functions[node.name] = node
            case ast.If(test=ast.Compare(left=ast.Name(id="__name__"))) | ast.With() | ast.Try():
                _walk(reader, node.body, script)
            case ast.If() if isinstance(test := reader.value(node.test), int | str | None):
                _walk(reader, node.body if test else node.orelse, script)
            case ast.For():
                _walk_loop(reader, node, script)
            case ast.Assign(targets=[target]) if key := _setting_key(target):
                value = reader.memory.copy(reader.value(node.value))
                script.changes.append((key, value, reader.place(node)))
            case ast.Expr(ast.Call() as call) if _note_call(reader, call, script):
                pass
            case ast.Expr(value) | ast.Assign(value=value) if _called(value) in script.functions:
                _walk_function(reader, script.functions.pop(_called(value)), script)
                _skip(reader, node, script)
            case _:
                _skip(reader, node, script)


def _walk_function(reader: Expressions, function: ast.FunctionDef, script: Script) -> None:
    outer = dict(reader.scope.variables)
    names = [part.arg for part in ast.walk(function.args) if isinstance(part, ast.arg)]
    reader.scope.variables.update(dict.fromkeys(names, UNKNOWN))
    _walk(reader, function.body, script)
    reader.scope.variables.clear()
    reader.scope.variables.update(outer)


def _walk_loop(reader: Expressions, node: ast.For, script: Script) -> None:
    try:
        rounds = [list(reader.pairs(node.target, value)) for value in reader.loop(node.iter)]
    except UNREADABLE:
        _skip(reader, node, script)
        return
    for pairs in rounds:
        reader.scope.variables.update((ast.unparse(target), value) for target, value in pairs)
        _walk(reader, node.body, script)


def _skip(reader: Expressions, node: ast.stmt, script: Script) -> None:
    """What such a statement may set in `cfg` is unknown from there on."""
    follow(reader, [node])
    attributes = (part for part in ast.walk(node) if isinstance(part, ast.Attribute))
    for part in attributes:
        if isinstance(part.ctx, ast.Store) and (key := _setting_key(part)):
            script.changes.append((key, UNKNOWN, reader.place(part)))


def _setting_key(node: ast.expr) -> str:
    keys: list[str] = []
    while isinstance(node, ast.Attribute) and node.attr.isupper():
        keys = [node.attr, *keys]
        node = node.value
    return ".".join(keys) if keys[1:] else ""


def _called(node: ast.AST) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "attr", None) or getattr(function, "id", "")


def _note_call(reader: Expressions, call: ast.Call, script: Script) -> bool:
    name = _called(call)
    _note_pixel_classes(reader, call, script)
    if name == "register_coco_instances":
        arguments = _arguments(reader, call)
        script.datasets[_hashable(arguments.get("name"))] = arguments
    elif name == "register" and len(call.args) == 2:
        match call.args[1]:
            case ast.Lambda(args=own, body=ast.Call() as inner) if _called(inner) in _PARAMETERS:
                names = [argument.arg for argument in own.args]
                defaults = map(reader.value, own.defaults[::-1])
                bound = dict(zip(names[::-1], defaults, strict=False))
                reader.scope.names = reader.scope.names.new_child(bound)
                arguments = _arguments(reader, inner)
                reader.scope.names = reader.scope.names.parents
                script.datasets[_hashable(reader.value(call.args[0]))] = arguments
    elif name == "merge_from_file" and len(call.args) == 1:
        (argument,) = call.args
        match argument:
            case ast.Call(args=[file]) if _called(argument) == "get_config_file":
                base = Base(reader.value(file), is_in_zoo=True)
            case _:
                base = Base(reader.value(argument), is_in_zoo=False)
        script.changes.append((base, None, reader.place(call)))
    else:
        return False
    return True


def _note_pixel_classes(reader: Expressions, call: ast.Call, script: Script) -> None:
    """As in `MetadataCatalog.get("pets").set(stuff_classes=["background", "cat"])`."""
    given = {word.arg: word.value for word in call.keywords}
    match call.func:
        case ast.Attribute(ast.Call(args=[dataset]), "set") if "stuff_classes" in given:
            if isinstance(names := reader.value(given["stuff_classes"]), list | tuple):
                script.pixel_classes[_hashable(reader.value(dataset))] = tuple(names)


def _hashable(name: Any) -> Any:
    return name if isinstance(name, str) else UNKNOWN


def _arguments(reader: Expressions, call: ast.Call) -> Settings:
    is_starred = any(isinstance(argument, ast.Starred) for argument in call.args)
    is_open = is_starred or any(word.arg is None for word in call.keywords)
    arguments = Settings(reader.place(call), partial=is_open)
    arguments["function"] = _called(call)
    given = [] if is_starred else list(zip(_PARAMETERS[_called(call)], call.args, strict=False))
    for name, node in [*given, *((word.arg, word.value) for word in call.keywords if word.arg)]:
        arguments.put(name, reader.value(node), reader.place(node))
    return arguments


# detectron2's `cfg`, from a YAML file with its bases or from a script, with dotted keys.

# Tutorials start from one of these. They are known here even where detectron2 is not installed.
ZOO_OF_MASK_MODELS = "COCO-InstanceSegmentation/"
USUAL_FOR_MASK_MODELS = {
    "MODEL.META_ARCHITECTURE": "GeneralizedRCNN",
    "MODEL.MASK_ON": True,
    "MODEL.ROI_HEADS.NUM_CLASSES": 80,
    "INPUT.MASK_FORMAT": "polygon",
}


def from_yaml(config: Config, tree: Section) -> Settings:
    settings = Settings(tree.place)

    def bases_of(section: Section) -> list[str]:
        base = section.get("_BASE_")
        if isinstance(base, str) and "://" in base:
            settings.partial = True
            config.not_checked.append(f"the settings in the base {base}")
            return []
        return [] if base is None else [os.path.expanduser(str(base))]

    before = len(config.findings)
    _flatten(config.inherit(tree, bases_of, lambda *_: False), "", settings)
    settings.partial |= any(f.rule == MISSING_DATA.name for f in config.findings[before:])
    return settings


def _flatten(section: Section, prefix: str, settings: Settings) -> None:
    for key, value in section.items():
        if isinstance(value, Section):
            _flatten(value, f"{prefix}{key}.", settings)
        else:
            settings.put(f"{prefix}{key}", _decoded(value), section.where(key))


def _decoded(value: Any) -> Any:
    """YAML has no tuples, so they arrive as text."""
    if isinstance(value, str) and value.startswith("("):
        with contextlib.suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return ast.literal_eval(value)
    return value


def from_script(config: Config, script: Script) -> Settings:
    """A script that merges no file is given a `cfg` by other code, with settings of its own."""
    is_whole = any(isinstance(key, Base) for key, _, _ in script.changes)
    settings = Settings((config.path, ""), partial=not is_whole)
    for key, value, place in script.changes:
        if not isinstance(key, Base):
            settings.put(key, value, place)
        elif path := _file_of(config, key):
            base = from_yaml(config, config.load(path))
            settings.update(base)
            settings.places.update(base.places)
            settings.partial |= base.partial
        else:
            settings.update(dict.fromkeys(settings, UNKNOWN))
            settings.partial = True
            if key.is_in_zoo and str(key.name).startswith(ZOO_OF_MASK_MODELS):
                for setting, usual in USUAL_FOR_MASK_MODELS.items():
                    settings.put(setting, usual, place)
            name = key.name if isinstance(key.name, str) else f"the file merged on {place[1]}"
            config.not_checked.append(f"the settings in {name}, which could not be read")
    return settings


def _file_of(config: Config, base: Base) -> str | None:
    if not isinstance(base.name, str):
        return None
    folders = [config.root]
    if base.is_in_zoo:
        installed = package_folders("detectron2")
        folders = [os.path.join(folder, "model_zoo", "configs") for folder in installed]
        folders.append(os.path.join(config.root, "configs"))
    return next(filter(os.path.isfile, (os.path.join(f, base.name) for f in folders)), None)
