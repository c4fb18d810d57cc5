"""What mmseg and mmdet share: a config's datasets and heads, and the configs that we write.

A dataset's Python class is read, never run. Tutorials tell users to edit the trainer's own
classes, so the source counts before any table.
"""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from maskconv.files.text import read_bytes, read_text
from maskconv.files.yaml_tree import Section
from maskconv.formats.writer import Writing
from maskconv.messages import count, shorten, some
from maskconv.model import LabelError, Rule
from maskconv.trainers.config import BAD_CONFIG, CONFIG_MISMATCH, Config, place_of
from maskconv.trainers.export import full_path, typed
from maskconv.trainers.python_config.interpreter import Expressions, Scope, follow, read_source
from maskconv.trainers.python_config.reader import package_folders
from maskconv.trainers.python_config.values import UNKNOWN, LimitError, Memory, Settings

# Looking things up in a config of which some values are unknown.

_SAVED_CONFIG = (
    "Some settings are known only when the config runs. Training saves a plain copy of the config "
    "in its work_dir: give that file to --config to check them too."
)


def dicts_in(value: Any) -> list[Settings]:
    """A setting may be one dict or a list of them."""
    values = value if isinstance(value, list | tuple) else [value]
    return [own_value for own_value in values if isinstance(own_value, Settings)]


def all_dicts(value: Any, name: str, skip: Collection[str] = ()) -> Iterator[tuple[str, Settings]]:
    """Each dict at any depth, with a name such as `model.auxiliary_head[1]`."""
    if isinstance(value, Settings):
        yield name, value
        for key, child in value.items():
            if key not in skip:
                yield from all_dicts(child, f"{name}.{key}", skip)
    elif isinstance(value, list | tuple):
        for number, child in enumerate(value):
            yield from all_dicts(child, f"{name}[{number}]", skip)


def is_for(package: str, tree: Section, own_keys: Collection[str]) -> bool:
    """A part of a config has no `default_scope`, and nor has one whose base is not here."""
    if isinstance(scope := tree.get("default_scope"), str):
        return scope == package
    if any(not member.keys().isdisjoint(own_keys) for _, member in all_dicts(tree, "")):
        return True
    return scope is UNKNOWN and f"{package}::".encode() in read_bytes(tree.place[0])


def unknown(config: Config, what: str) -> None:
    if what not in config.not_checked:
        config.not_checked.append(what)
    if _SAVED_CONFIG not in config.notes:
        config.notes.append(_SAVED_CONFIG)


def setting(config: Config, name: str, holder: Settings, key: str, kind: type, default: Any) -> Any:
    """The value if it is of this kind, the default if it is None or absent, and else UNKNOWN."""
    value = holder.get(key)
    if value is None:
        return default
    if value is UNKNOWN:
        unknown(config, f"{name}.{key}")
    elif kind is bool and isinstance(value, int):
        return bool(value)
    elif type(value) is not kind:
        words = {int: "a whole number", str: "text in quotes", bool: "True or False"}
        message = f"{name}.{key} is {shorten(repr(value), 60)}"
        config.report(BAD_CONFIG, holder, key, message, f"Write {words[kind]}.")
        return UNKNOWN
    return value


def class_count(config: Config, name: str, holder: Settings, key: str) -> int | None:
    if key not in holder:
        return None
    if holder[key] is UNKNOWN:
        unknown(config, f"{name}.{key}")
        return None
    return config.number(holder, key)


# The datasets of a config, taken out of their loaders and wrappers.

UNUSED_SETTING = Rule(
    "unused-setting",
    "warning",
    "A Python config sets a variable such as `data_root` or `num_classes`, and nothing uses it. "
    "MMEngine works out each base file by itself, so a variable changes nothing that is inherited.",
)

_WRAPPERS = ("RepeatDataset", "ClassBalancedDataset", "MultiImageMixDataset", "ConcatDataset")


class Head(NamedTuple):
    """A part of the model that states the number of classes, under `key`."""

    name: str
    settings: Settings
    key: str
    classes: int


@dataclass(frozen=True)
class DatasetSettings:
    name: str  # such as "train_dataloader.dataset"
    split: str
    settings: Settings
    steps: tuple[Settings, ...]  # its pipeline, then those of its wrappers
    is_old: bool  # It is under `data`, as in mmseg 0.x and mmdet 2.x.

    @property
    def kind(self) -> Any:
        kind = self.settings.get("type")
        return kind.rpartition(".")[2] if isinstance(kind, str) else kind

    @property
    def class_holder(self) -> Settings:
        """The dict with the keys `classes` and `palette`."""
        return self.settings if self.is_old else self.settings.section("metainfo")

    def steps_of(self, *kinds: str) -> list[Settings]:
        return [step for step in self.steps if str(step.get("type")).rpartition(".")[2] in kinds]

    def how_to_name_classes(self, names: Sequence[str] | None = None) -> str:
        written = "(...)" if names is None else repr(tuple(names))
        return f"`classes={written}`" if self.is_old else f"`metainfo=dict(classes={written})`"


def decoder_of(datasets: Iterable[DatasetSettings]) -> Literal["", "opencv"]:
    """Known only where photos are loaded by the usual step, with its usual settings."""
    steps = [step for dataset in datasets for step in dataset.steps_of("LoadImageFromFile")]
    is_changed = any("color_type" in step or "imdecode_backend" in step for step in steps)
    return "opencv" if steps and not is_changed else ""


def datasets_in(config: Config, tree: Settings) -> list[DatasetSettings]:
    is_old = "data" in tree and "train_dataloader" not in tree
    found: list[DatasetSettings] = []
    for split in ("train", "val", "test"):
        if is_old:
            name = f"data.{split}"
            value = tree.section("data").get(split)
        else:
            name = f"{split}_dataloader.dataset"
            value = tree.section(f"{split}_dataloader").get("dataset")
        found += (
            DatasetSettings(inner_name, split, settings, steps, is_old)
            for inner_name, settings, steps in _unwrapped(config, name, value, ())
        )
    if not found and not tree.partial:
        config.not_checked.append("the data, since this config has no dataset")
    return found


def _unwrapped(
    config: Config, name: str, value: Any, outer: tuple[Settings, ...]
) -> Iterator[tuple[str, Settings, tuple[Settings, ...]]]:
    if value is UNKNOWN:
        unknown(config, name)
    elif isinstance(value, list | tuple):
        for number, member in enumerate(value):
            yield from _unwrapped(config, f"{name}[{number}]", member, outer)
    elif isinstance(value, Settings):
        steps = (*dicts_in(value.get("pipeline")), *outer)
        kind = value.get("type")
        key = "datasets" if "datasets" in value else "dataset"
        if key in value and (kind is UNKNOWN or str(kind).endswith(_WRAPPERS)):
            yield from _unwrapped(config, f"{name}.{key}", value[key], steps)
        else:
            yield name, value, steps


def class_names(config: Config, dataset: DatasetSettings) -> Any:
    """The names that the config gives, None if it gives none, or UNKNOWN."""
    holder = dataset.class_holder
    names = holder.get("classes")
    if isinstance(names, str):  # The name of a file that lists them, or a forgotten comma.
        if os.path.isfile(path := os.path.join(config.root, names)):
            return tuple(read_text(path, config.encoding).splitlines())
        message = f"classes is the text {shorten(names, 60)!r}, which is no list and no file"
        hint = f"For one class, add a comma: `classes={(names,)!r}`."
        config.report(BAD_CONFIG, holder, "classes", message, hint)
        return UNKNOWN
    if names is None:
        return None
    if not isinstance(names, list | tuple) or UNKNOWN in names:
        unknown(config, f"the classes of {dataset.name}")
        return UNKNOWN
    return tuple(map(str, names))


def data_path(config: Config, dataset: DatasetSettings, holder: Settings, key: str) -> str | None:
    """A setting that the dataset joins to its `data_root`, if that leads somewhere."""
    root = setting(config, dataset.name, dataset.settings, "data_root", str, "")
    written = setting(config, dataset.name, holder, key, str, "")
    if UNKNOWN in (root, written):
        return None
    if "://" in root + written:
        config.not_checked.append(f"{dataset.name}.{key}, which is not on this computer")
        return None
    if root and not os.path.isabs(written) and not config.existing(dataset.settings, "data_root"):
        return None
    return config.existing(holder, key, root, written or ".")


def check_variables(
    config: Config, tree: Settings, parts: Sequence[DatasetSettings | Head]
) -> None:
    users = [(part.name, part.settings) for part in parts]
    for key in ("data_root", "metainfo", "num_classes"):
        value = tree.get(key)
        if value is None or value is UNKNOWN or tree.where(key)[0] != config.path:
            continue
        having = [
            (name, member) for name, member in users if key in member and member[key] is not UNKNOWN
        ]
        if key == "metainfo" and not having:
            having = [
                (name, member)
                for name, member in users
                if "pipeline" in member and not member.partial
            ]
        # A value set in this same file was set on purpose.
        if not having or any(
            member.get(key) == value or (key in member and member.where(key)[0] == config.path)
            for _, member in having
        ):
            continue
        name, user = having[0]
        has = f"still has no {key}"
        if key in user:
            has = f"still has {shorten(repr(user[key]), 60)}, from {place_of(user, key)}"
        hint = (
            f"If it is meant for {name}, write `{key}={key}` there, and wherever else it is used."
        )
        config.report(UNUSED_SETTING, tree, key, f"{key} is set here, but {name} {has}", hint)


def drop_repeats(config: Config) -> None:
    """Several loaders are often given one and the same dict."""
    config.findings[:] = dict.fromkeys(config.findings)
    config.not_checked[:] = dict.fromkeys(config.not_checked)


# What a dataset's Python class settles, which no config shows. Its source is read, never run.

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
        methods = {
            member.name: member for member in node.body if isinstance(member, ast.FunctionDef)
        }
        parent = self.known.get(node.name)
        if parent is None and methods.keys() <= {"__init__"} and len(node.bases) == 1:
            parent = self.find(ast.unparse(node.bases[0]).rpartition(".")[2], depth + 1)
        if parent is None:
            return None
        follow(
            reader,
            [member for member in node.body if isinstance(member, ast.Assign | ast.AnnAssign)],
        )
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


# The places that each state the number of classes, held against each other.


def check_heads(config: Config, heads: Sequence[Head], total: int, source: str, hint: str) -> None:
    """Too few outputs stop training at the first label past them. Too many are only wasted."""
    for head in heads:
        if head.classes != total:
            message = f"{head.name} has {head.key}={head.classes}, but {source}"
            advice = f"Set {head.key} to {total} in every head. {hint}".strip()
            is_spare = head.classes > total
            config.report(
                CONFIG_MISMATCH, head.settings, head.key, message, advice, as_warning=is_spare
            )


def check_same_names(
    config: Config, named: Sequence[tuple[DatasetSettings, Sequence[str]]]
) -> None:
    """Validation on other data can be meant. Then the other datasets are of another type."""
    for dataset, names in named[1:]:
        first, first_names = named[0]
        if names == first_names or dataset.kind != first.kind:
            continue
        message = (
            f"{dataset.name} has {count(len(names), 'class')} ({some(map(repr, names), 3)}), but "
            f"{first.name} has {len(first_names)} ({some(map(repr, first_names), 3)})"
        )
        if sorted(names) == sorted(first_names):
            message = f"{dataset.name} has its classes in another order than {first.name}"
        hint = f"Give the train, val and test datasets the same {dataset.how_to_name_classes()}."
        holder = dataset.class_holder
        is_test = dataset.split == "test"
        config.report(CONFIG_MISMATCH, holder, "classes", message, hint, as_warning=is_test)


# Pieces of the configs that `convert --for` writes for mmseg and mmdet.

# MMEngine refuses two bases that share a key. So the data is alone in one file, which any config
# can take as a base, and the model is in another.
ENTRY = "dataset.py"
TRAIN_CONFIG = "train_config.py"

_HEAD = """\
# Written by maskconv. This is the data part of a config: name it in `_base_`, as
# {config} does. If you move this file out of its folder, correct data_root.
data_root = {root}
metainfo = dict(
    classes=(
{names}
    ),
    palette=[
{colors}
    ],
)
"""


def python_text(text: str) -> str:
    """MMEngine replaces patterns such as `{{fileDirname}}` even inside quotes."""
    return repr(text).replace("{", r"\x7b")


def config_head(writing: Writing, indices: Iterable[int]) -> str:
    """The start of `ENTRY`: where the data is, and these classes."""
    classes = writing.classes
    folder = full_path(writing)
    rows = [(classes.by_index[index].name, classes.color(index)) for index in indices]
    # The pattern lets the folder be moved. But MMEngine pastes the path in without escaping it.
    is_plain = folder.isprintable() and not re.search(r'["\\{]', folder)
    return _HEAD.format(
        config=TRAIN_CONFIG,
        root='"{{fileDirname}}"' if is_plain else python_text(folder),
        names="\n".join(f"        {python_text(name)}," for name, _ in rows),
        colors="\n".join(f"        {list(color)}," for _, color in rows),
    )


def split_for_testing(writing: Writing) -> str:
    return "test" if "test" in writing.splits else "val"


def start(trainer: str, writing: Writing) -> list[str]:
    return [
        f"To train, run this in {trainer}'s folder:",
        typed("python", "tools/train.py", full_path(writing, TRAIN_CONFIG)),
        f"For another model, follow the comment at the top of {TRAIN_CONFIG}.",
    ]
