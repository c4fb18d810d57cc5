"""Reading a config as data, with its bases, and the rules that every trainer shares."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from maskconv.dataset.items import Item, Photo
from maskconv.dataset.reach import Reach
from maskconv.files.text import SYNTAX_ERROR, TOO_COMPLEX, read_text
from maskconv.files.yaml_tree import Section, parse_yaml
from maskconv.formats.masks.values import UNKNOWN_ID
from maskconv.formats.review import SecondReview
from maskconv.messages import path_word, shorten, some
from maskconv.model import IGNORE, Command, Finding, LabelError, Rule
from maskconv.palette.classes import Classes, from_rows
from maskconv.palette.rows import (
    DEFAULT_IGNORE,
    IGNORE_NAME,
    Row,
    fold,
    is_background,
    is_object,
    tidy,
)
from maskconv.rules.expectation import Expectation
from maskconv.rules.log import Log
from maskconv.rules.masks import held

BAD_CONFIG = Rule(
    "bad-config",
    "error",
    "A setting that the trainer needs is missing, or has a value that it cannot use.",
)
CONFIG_MISMATCH = Rule(
    "config-mismatch",
    "error",
    "Two settings that must agree do not, such as `num_classes` in the dataset and in the model. "
    "This is only a warning if training only sometimes runs into it.",
)
MISSING_DATA = Rule(
    "missing-data",
    "error",
    "A file or folder that the config names does not exist. Relative paths start at the trainer's "
    "working directory, not at the config; `--root` says where that is.",
)
NO_SAMPLES = Rule(
    "no-samples",
    "error",
    "A split has no samples that the trainer would load, or too few for one batch. PyTorch "
    "reports the first as `num_samples=0`.",
)
SKIPPED_PHOTO = Rule(
    "skipped-photo",
    "error",
    "The trainer takes only photos with one ending, in one letter case, and skips the others "
    "without a word. With `.jpg` it never trains on `a.JPG`, `a.jpeg` or `a.png`. This is "
    "only a warning if none of them has a label.",
)

_MAX_FILES = 100
_MAX_SYNTAX_ERRORS = 5


class LabelFile(NamedTuple):
    """A file with the labels of many photos."""

    format: str
    path: str
    split: str | None = None
    photos: str | None = None  # the folder that the trainer joins each photo's name to
    # For a trainer that stops at a missing photo: the settings that make up `photos`.
    photo_settings: str = ""


class PathSetting(NamedTuple):
    key: str
    place: str  # its file and line
    path: str  # where it leads


@dataclass
class Config:
    """A config being read, and what it has been found to expect."""

    path: str
    root: str
    encoding: str
    expected: Expectation = field(default_factory=Expectation)
    # The labels that it names: files for one photo by their format, and files for many.
    items: dict[str, list[Item]] = field(default_factory=dict)
    label_files: list[LabelFile] = field(default_factory=list)
    reviews: dict[str, SecondReview] = field(default_factory=dict)  # by format
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    files_read: int = 0  # besides the labels
    loads: int = 0
    path_settings: list[PathSetting] = field(default_factory=list)
    images: str | None = None  # a further folder that its lists and labels may lead to

    def reach(self, *folders: str | None) -> Reach:
        """What a list or a label file may name: these folders, and those of the settings."""
        named = (setting.path for setting in self.path_settings)
        return Reach([*folders, *named, self.images])

    def move_labels(self, moved: Callable[[str], str]) -> None:
        """To check a copy of the labels by this config's rules."""
        self.items = {
            n: [i._replace(path=moved(i.path)) for i in own] for n, own in self.items.items()
        }
        self.label_files = [file._replace(path=moved(file.path)) for file in self.label_files]

    def expect(self, **changes: Any) -> None:
        self.expected = replace(self.expected, **changes)

    def add_mask(
        self, path: str, key: str, photo: str | None, split: str, format: str = "index"
    ) -> None:
        item = Item(path, key, Photo(path=photo, is_given=photo is not None), split)
        self.items.setdefault(format, []).append(item)

    def load(self, path: str) -> Section:
        """A line that cannot be parsed is reported and skipped, so the rest is checked too."""
        self.loads += 1
        lines = read_text(path, self.encoding).split("\n")
        findings = self.findings
        for _ in range(_MAX_SYNTAX_ERRORS):
            try:
                tree, repeats = parse_yaml("\n".join(lines), path, typed=True)
            except LabelError as error:
                first = error.findings[0]
                if first.rule != SYNTAX_ERROR.name:
                    raise
                # Later errors may only be echoes of the first.
                if all((f.rule, f.path) != (first.rule, path) for f in findings):
                    findings.append(first)
                number = first.facts.get("line", 0)
                lines[number - 1 : number] = [""]
                continue
            findings += [finding for finding in repeats if finding not in findings]
            return tree if isinstance(tree, Section) else Section((path, ""))
        return Section((path, ""))

    def inherit(
        self,
        tree: Section,
        bases_of: Callable[[Section], list[str]],
        replaces: Callable[[Section, Section], bool],
        chain: tuple[str, ...] = (),
    ) -> Section:
        """`bases_of` lists them from the strongest down; the file itself is stronger still."""
        path = tree.place[0]
        chain = (*chain, os.path.realpath(path))
        for name in bases_of(tree):
            base = os.path.normpath(os.path.join(os.path.dirname(path), name))
            if not os.path.isfile(base):
                message = f"its base {base} does not exist"
                hint = "A base is relative to its file."
                self.findings.append(MISSING_DATA.at(path, message, hint))
            elif os.path.realpath(base) in chain or self.loads >= _MAX_FILES:
                message = (
                    f"inherits in a cycle through {base}, or past the limit of {_MAX_FILES} files"
                )
                raise TOO_COMPLEX.error(path, message, "Remove the base that leads back.")
            else:
                merged = self.inherit(self.load(base), bases_of, replaces, chain)
                tree = _merge(tree, merged, replaces)
        return tree

    def report(
        self,
        rule: Rule,
        section: Section,
        key: object,
        message: str,
        hint: str,
        *,
        commands: Iterable[Command] = (),
        as_warning: bool = False,
    ) -> None:
        path, line = section.where(key)
        finding = rule.at(
            path or self.path, message, hint, line, commands=commands, as_warning=as_warning
        )
        self.findings.append(finding)

    def report_lines(
        self,
        rule: Rule,
        path: str,
        numbers: Iterable[int],
        message: str,
        hint: str,
        *,
        as_warning: bool = False,
    ) -> None:
        """One finding for a fault on several lines of a list. `message` is about the first."""
        first, *others = dict.fromkeys(numbers)
        also = f" (also line {some(others, 10)})" if others else ""
        place = f"line {first}"
        self.findings.append(rule.at(path, message + also, hint, place, as_warning=as_warning))

    def number(self, section: Section, key: str, default: int | None = None) -> int | None:
        """A whole number that is not negative."""
        value = section.get(key, default)
        if value is None or (type(value) is int and 0 <= value <= 65536):
            return value
        message = f"{key} is {shorten(repr(value), 60)}"
        self.report(BAD_CONFIG, section, key, message, "Write a whole number.")
        return None

    def require(self, section: Section, name: str, *keys: str) -> bool:
        if missing := [key for key in keys if section.get(key) is None]:
            message = f"{name} has no {', '.join(missing)}"
            self.report(BAD_CONFIG, section, None, message, "Add it: the trainer has no default.")
        return not missing

    def set_num_classes(self, number: int | None, section: Section, key: str) -> None:
        self.expect(num_classes=number or None, setting=f" in {place_of(section, key)}")

    def existing(self, section: Section, key: str, *parts: object) -> str | None:
        """The path that the trainer would open, if it is there. By default, the key's value."""
        written = os.path.join(*(str(part) for part in parts or [section.get(key)]))
        path = os.path.join(self.root, written)
        if os.path.exists(path):
            if written == str(section.get(key)):  # Others are joined to one of these.
                place = place_of(section, key)
                self.path_settings.append(PathSetting(key, place, os.path.normpath(path)))
            return os.path.normpath(path)
        hint = f"Correct {key}, or give the trainer's working directory with --root."
        commands = []
        for folder in self.folders_above():
            if os.path.exists(os.path.join(folder, written)):
                again = ("check", "--config", path_word(self.path), "--root", folder)
                hint = f"{hint} If {os.path.join(folder, written)} is the one meant:"
                commands.append(again)
                break
        message = f"{key} leads to {os.path.abspath(path)}, which does not exist"
        self.report(MISSING_DATA, section, key, message, hint, commands=commands)
        return None

    def folders_above(self) -> Iterator[str]:
        folder = os.path.abspath(self.path)
        while folder != (folder := os.path.dirname(folder)):
            yield folder


def _merge(strong: Section, weak: Section, replaces: Callable[[Section, Section], bool]) -> Section:
    merged = Section(strong.place, strong.tag)
    merged.update(weak | strong)
    merged.places = weak.places | strong.places
    for key, ours in strong.items():
        theirs = weak.get(key)
        if isinstance(ours, Section) and isinstance(theirs, Section) and not replaces(ours, theirs):
            merged[key] = _merge(ours, theirs, replaces)
    return merged


def place_of(section: Section, key: str) -> str:
    return ", ".join(filter(None, section.where(key)))


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def sections_in(value: Any) -> list[Section]:
    return [entry for entry in as_list(value) if isinstance(entry, Section)]


# The class names of a config as a palette.


def distinct_names(names: Iterable[object], *, has_background: bool = True) -> list[str]:
    """A trainer goes by a class's number, so it allows names that a palette would merge or ignore.

    Such a name gets its number added.
    """
    distinct: dict[str, str] = {}
    for number, given in enumerate(names):
        name = tidy(str(given))
        if has_background and is_background(name):
            has_background = False
        elif not name or not is_object(name):
            name = f"{name} ({number})".strip()
        while fold(name) in distinct:
            name += f" ({number})"
        distinct[fold(name)] = name
    return list(distinct.values())


def classes_named(names: Iterable[object], ignore_index: int | None) -> Classes:
    rows = [Row(name) for name in distinct_names(names)]
    return from_rows(rows, ignore_index if (ignore_index or 0) in range(len(rows), 256) else None)


def with_stored_values(classes: Classes, indices: Mapping[int, int]) -> Classes:
    """For a trainer that turns each stored value into an index, or IGNORE, as ids are read."""
    rows = [
        replace(Row(IGNORE_NAME, IGNORE) if index == IGNORE else classes.by_index[index], id=value)
        for value, index in indices.items()
    ]
    return from_rows([*classes.rows, *rows], DEFAULT_IGNORE)


def report_unknown_values(log: Log, which: str, advice: str) -> None:
    """The palette of `with_stored_values` is not the user's, so no message may speak of it."""

    def for_the_trainer(finding: Finding) -> Finding:
        values = finding.facts["values"]
        pixels = dict(zip(values, finding.facts["pixels"], strict=True))
        message = f"holds {held(values, pixels, log.unit)}, which {which}"
        return UNKNOWN_ID.at(
            finding.path, message, advice, finding.location, facts=finding.facts, mark=finding.mark
        )

    log.findings = [
        for_the_trainer(finding) if finding.rule == UNKNOWN_ID.name else finding
        for finding in log.findings
    ]
