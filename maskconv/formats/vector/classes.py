"""The class of each feature: one of its attributes, the name of its layer, or one for all."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from maskconv.formats.entries import UNNAMED
from maskconv.formats.vector.layers import QUPATH_CLASS, Column
from maskconv.formats.vector.options import Options
from maskconv.formats.vector.pairing import Placed
from maskconv.formats.vector.scenes import Scene
from maskconv.geometry.parts import Floats
from maskconv.messages import near_match, shorten, some
from maskconv.options import BAD_OPTION
from maskconv.pixels.runs import Ints
from maskconv.questions import Answer, Question, question

# Attributes, by their letters alone. A sure name wins over the others, which need no question
# only where they stand alone.
_SURE = re.compile(r"(class(ification)?|label|category)(name|id)?")
_LIKELY = re.compile(r".*(class|label|categor|type|landuse|landcover|crop|species).*|dn|gridcode")
_NEVER = re.compile(
    r"(ogcf|f|g|o|uu|gu|object|osm|osmway|image|building|feature)?id"
    r"|(shape|orig)?(area|len|leng|length)|perimeter|truncated|partial.*|islocked|objecttype"
)
_MOST_CLASSES = 255
_FEW = 12  # Of more features than this, some share a class.
_MOST_ANSWERS = 9
_COMPARED = 200  # shapes of a layer


class Naming(NamedTuple):
    attribute: str | None
    of_kinds: Mapping[str, str]  # the class in a layer that lacks the attribute
    note: str = ""

    def labels(self, entry: Placed) -> tuple[Sequence[str], Ints]:
        """The classes, and each feature's place among them. The first is for those without one."""
        layer = entry.layer
        codes = np.zeros(layer.total, np.int64)
        column = _column(entry, self.attribute)
        if column is None:
            return [self.of_kinds.get(entry.kind, "")], codes
        codes[column.features] = column.codes + 1
        return ["", *column.values], codes


def _column(entry: Placed, attribute: str | None) -> Column | None:
    """A shapefile may spell it in capitals."""
    columns = {name.casefold(): column for name, column in entry.layer.columns.items()}
    column = entry.layer.columns.get(attribute or "", columns.get((attribute or "").casefold()))
    return column if attribute and column and column.values else None


def naming(placed: Sequence[Placed], options: Options, path: str) -> Naming:
    """`placed` are the layers that have shapes on a photo. `path` is the one that was given."""
    by_layer = _names_of_kinds(placed)
    as_one = dict.fromkeys(by_layer, UNNAMED)
    if options.class_from or not placed:
        return Naming(None, by_layer if options.class_from == "layer" else as_one)
    examples = _examples(placed)
    fitting = _fitting(placed)
    has_kinds = len(by_layer) > 1 and not all(entry.layer.is_from_qupath for entry in placed)
    attribute = options.class_attribute or _sure(fitting, has_kinds=has_kinds)
    if attribute and any(_column(entry, attribute) for entry in placed):
        note = f"The classes are the attribute {attribute!r}."
        lacking = by_layer.keys() - {entry.kind for entry in placed if _column(entry, attribute)}
        of_kinds = {kind: by_layer[kind] for kind in sorted(lacking)} if has_kinds else {}
        if of_kinds:
            note += f" A layer without it is a class of its own: {some(of_kinds.values())}."
        return Naming(attribute, of_kinds, note)
    if not attribute and not fitting and not has_kinds:
        note = "No attribute looks like a class, so all shapes are of one."
        if examples:
            note += f" To use one of {some(map(repr, examples), 8)}, add --class-attribute."
        return Naming(None, as_one, note)

    answers = [
        Answer(
            {"class_attribute": name},
            effect=f"takes {name!r}, such as {shorten(examples[name], 30)!r}",
        )
        for name in (fitting or (list(examples) if attribute else []))[: _MOST_ANSWERS - 1]
    ]
    no_attribute = {"class_attribute": None}
    if has_kinds:
        effect = f"makes a class of each layer: {some(by_layer.values())}"
        by_name = Answer({**no_attribute, "class_from": "layer"}, effect=effect)
        answers.insert(len(answers) if any(map(_is_sure, fitting)) else 0, by_name)
    effect = "gives all shapes one class"
    answers.append(Answer({**no_attribute, "class_from": "none"}, effect=effect))
    if not attribute:
        raise question(path, "does not say what the classes of its shapes are", "", answers)
    asked = question(
        path, f"has no attribute {attribute!r}", near_match(attribute, examples).strip(), answers
    )
    raise Question(BAD_OPTION.take_over(asked.findings[0]), asked.lead, answers)


def _names_of_kinds(placed: Sequence[Placed]) -> dict[str, str]:
    """Without the words that all have: `site_roads` and `site_water` give roads and water."""
    words = {entry.kind: entry.kind.split("_") for entry in placed}
    if len(words) == 1:
        (kind,) = words
        return {kind: kind if placed[1:] else placed[0].layer.name or placed[0].key.split("/")[-1]}
    shared = set.intersection(*map(set, words.values())) if words else set()
    short = {kind: "_".join(w for w in own if w not in shared) for kind, own in words.items()}
    is_clear = all(short.values()) and len(set(short.values())) == len(short)
    return short if is_clear else {kind: kind for kind in words}


def _examples(placed: Sequence[Placed]) -> dict[str, str]:
    columns = (pair for entry in placed for pair in entry.layer.columns.items())
    return {name: column.values[0] for name, column in columns if column.values}


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _is_sure(name: str) -> bool:
    return _SURE.fullmatch(_letters(name)) is not None


def _fitting(placed: Sequence[Placed]) -> list[str]:
    """The attributes whose values behave like classes, the likeliest first."""
    by_name: dict[str, list[Column]] = {}
    spellings: dict[str, str] = {}
    for entry in placed:
        for name, column in entry.layer.columns.items():
            if column.values and not _NEVER.fullmatch(_letters(name)):
                by_name.setdefault(spellings.setdefault(name.casefold(), name), []).append(column)
    is_qupath = all(entry.layer.is_from_qupath for entry in placed)
    if is_qupath and QUPATH_CLASS in by_name:
        return [QUPATH_CLASS]
    total = sum(entry.layer.total for entry in placed)
    fitting = []
    for name, columns in by_name.items():
        values = len(set().union(*(column.values for column in columns)))
        features = sum(len(column.features) for column in columns)
        repeats = values < features if is_qupath else values <= max(_FEW, features / 2)
        is_whole = not any(column.has_fractions for column in columns)
        is_named = _LIKELY.fullmatch(_letters(name))
        is_like_classes = is_whole and repeats and values <= _MOST_CLASSES
        if _is_sure(name) or (
            is_like_classes and (is_named or (values > 1 and 2 * features > total))
        ):
            fitting.append(name)
    return sorted(
        fitting, key=lambda name: (not _is_sure(name), not _LIKELY.fullmatch(_letters(name)))
    )


def _sure(fitting: Sequence[str], *, has_kinds: bool) -> str | None:
    sure = list(filter(_is_sure, fitting))
    if len(sure) == 1:
        return sure[0]
    is_alone = len(fitting) == 1 and not has_kinds
    return fitting[0] if is_alone and _LIKELY.fullmatch(_letters(fitting[0])) else None


def require_no_rivals(by_scene: Mapping[Scene, Sequence[Placed]], path: str) -> None:
    """Two layers with the same shapes are two people's labels, two dates, or a copy."""
    for scene, first, second in _pairs(by_scene):
        if not _coincide(first.cuts[scene].boxes, second.cuts[scene].boxes):
            continue
        is_by_kind = first.kind != second.kind
        every = dict.fromkeys(entry for own in by_scene.values() for entry in own)
        names = {
            entry: entry.kind if is_by_kind else entry.layer.name or entry.key for entry in every
        }
        both = list(dict.fromkeys(names.values()))
        answers = [
            Answer(
                {"layer": [n for n in both if n != names[other]]},
                effect=f"takes {entry.layer.name or entry.key}",
            )
            for entry, other in ((first, second), (second, first))
        ]
        answers.append(Answer({"layer": both}, effect="draws both, with the later one on top"))
        message = (
            f"has two layers with nearly the same shapes on {scene.name}: {_described(first)} and "
            f"{_described(second)}"
        )
        raise question(path, message, "", answers)


def _described(entry: Placed) -> str:
    return f"{entry.layer.path} ({entry.layer.name})" if entry.layer.name else entry.layer.path


def _pairs(by_scene: Mapping[Scene, Sequence[Placed]]) -> Iterator[tuple[Scene, Placed, Placed]]:
    """Two kinds are compared on a few photos, and not on all."""
    times: Counter[tuple[str, str]] = Counter()
    for scene, own in by_scene.items():
        for first, second in combinations(own[:_FEW], 2):
            times[first.kind, second.kind] += 1
            if times[first.kind, second.kind] <= _FEW:
                yield scene, first, second


def _coincide(first: Floats, second: Floats) -> bool:
    """Whether most boxes of the smaller layer lie nearly on one of the other's."""
    few, many = sorted((first, second), key=len)
    few = few[:: len(few) // _COMPARED + 1]
    areas = (many[:, 2:] - many[:, :2]).prod(axis=1)
    matched = 0
    for box in few:
        sides = np.minimum(many[:, 2:], box[2:]) - np.maximum(many[:, :2], box[:2])
        shared = sides.clip(0).prod(axis=1)
        matched += bool((shared > 0.7 * (areas + (box[2:] - box[:2]).prod() - shared)).any())
    return 2 * matched > len(few)
