"""Labels and category names against the palette, and against each other."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from maskconv.messages import count, near_match, some
from maskconv.model import Edit, Finding, Fix, Mark, Point, Rule, Safety
from maskconv.options import ENCODING, bad_option, option
from maskconv.palette.classes import Classes
from maskconv.palette.rows import fold, is_object, tidy
from maskconv.rules.log import Log

UNKNOWN_LABEL = Rule(
    "unknown-label",
    "error",
    "A shape's label or an annotation's category is not in the palette. Other converters drop "
    "such shapes in silence.",
)
SIMILAR_LABELS = Rule(
    "similar-labels",
    "warning",
    "Labels differ only by letter case, a typo or an instance number (`cat1`, `cat2`). Most "
    "converters make a class of each, which splits one class and raises the class count. "
    "maskconv joins those that differ only by the case or the width of their letters, unless a "
    "class table lists them apart. Single letters, such as `K` and `k`, stay apart.",
)
TOO_MANY_LABELS = Rule(
    "too-many-labels",
    "error",
    "The label files use more labels than `num_classes` has room for. A segmentation model "
    "counts the background as a class; a detector does not.",
)

_MOST_LABELS = 1000  # In a larger vocabulary, many real words are one letter apart.
_INDEXED_LETTERS = 100


@dataclass(frozen=True)
class LabelOptions:
    """How labels become classes, whatever their format."""

    unknown: str = option(
        "error",
        "Say what happens to a label that is not in the palette: error (the default) or ignore. "
        "Colors also take nearest or repair, and shapes take drop.",
        "MODE",
    )
    overlap: str | None = option(
        None,
        "Say which shape is on top: the later one (order), the smaller one, or neither (ignore). "
        "By default they are drawn as their tool draws them.",
        choices=("order", "smallest", "ignore"),
    )
    unlabeled: str | None = option(
        None,
        "Give the pixels without a label this class, or `ignore`. The default is the background.",
        "NAME",
    )
    crowd: str = option(
        "class",
        "Say what a crowd becomes. By default it keeps its class, and its mark where the format "
        "has one. With `object`, it becomes a single object.",
        choices=("class", "object", "ignore", "skip"),
    )
    no_data: str = option(
        "ignore",
        "Say what happens to a label where its georeferenced photo has no data: it becomes ignore "
        "(the default), or you keep it.",
        choices=("ignore", "keep"),
    )
    align: str | None = option(
        None,
        "Say what holds where a georeferenced mask is not on its photo's grid: its place on the "
        "map, or its pixels as they are.",
        choices=("map", "pixels"),
    )
    drop: tuple[str, ...] = option(
        (), "Leave out the shapes of this label. You can repeat the flag.", "NAME", repeatable=True
    )


def report_unknown(
    label: str, place: str, classes: Classes, encoding: str, log: Log, outline: Iterable[Point]
) -> None:
    near = near_match(label, [row.name for row in classes.of_source.rows])
    hint = f"{near}Correct the label, or add it to the palette."
    if not near:  # A misspelled label is an object of a class that is wanted.
        hint += " If you do not train on it, --unknown drop leaves out every unknown label."
    if encoding != ENCODING and not label.isascii():
        hint += " If the palette itself is UTF-8, add --palette-encoding utf-8."
    log.add(UNKNOWN_LABEL, f"{label!r} is not in the palette", hint, place, outline=outline)


def is_dropped(label: str, classes: Classes, options: LabelOptions) -> bool:
    if options.unknown == "drop" and classes.index_of(label) is None:
        return True
    return any(_names_label(name, label, classes.of_source) for name in options.drop)


def _names_label(name: str, label: str, classes: Classes) -> bool:
    """Another spelling does too, unless the classes have the two apart."""
    return fold(name) == fold(label) and classes.index_of(name) in (None, classes.index_of(label))


def require_one_class_each(drop: Collection[str], listed: Iterable[str]) -> None:
    """For a dataset's own table, from which --drop removes the rows in every spelling."""
    names = set(map(tidy, listed))
    given = set(map(tidy, drop))
    for name in sorted(given):
        spellings = {other for other in names if fold(other) == fold(name)}
        if len(spellings) > 1 and not spellings <= given:
            message = (
                f"--drop {name!r} matches several classes: {some(map(repr, sorted(spellings)))}"
            )
            hint = "Give --drop for each of them, or join one to the background with --map."
            raise bad_option(message, hint)


def require_known(drop: Iterable[str], labels: Iterable[str]) -> None:
    known = {fold(label): label for label in labels}
    for name in drop:
        if fold(name) not in known:
            hint = f"{near_match(name, known.values())}Name a label that occurs."
            raise bad_option(f"--drop {name!r} matches no label", hint)


def notes_on_joined(labels: Iterable[str], classes: Classes) -> Iterator[str]:
    """For the labels that are spelled in several ways, and became one class."""
    spellings: dict[tuple[str, int], set[str]] = {}
    for label in labels:
        index = classes.index_of(label)
        if index is not None and index >= 0 and is_object(label):
            spellings.setdefault((fold(label), index), set()).add(tidy(label))
    for (_, index), names in sorted(spellings.items()):
        if len(names) > 1:
            listed = some(map(repr, sorted(names)))
            yield f"These labels are joined as the class {classes.name_of(index)!r}: {listed}."


def similar_labels(
    uses: Mapping[str, Sequence[str]], given: Classes | None, editor: str = ""
) -> Iterator[Finding]:
    """`uses` has the file of each shape, by label. A palette settles what it spells out."""
    settled = {row.name for row in given.rows} if given else set()
    listed: dict[str, list[str]] = {}
    for name in settled:
        listed.setdefault(fold(name), []).append(name)
    labels = sorted(
        (name for name in uses if uses[name] and is_object(name)), key=lambda n: (-len(uses[n]), n)
    )
    if given:  # The rest are errors already.
        labels = [name for name in labels if given.index_of(name) is not None]
    stems = Counter(_without_number(name) for name in labels)
    groups: dict[str, list[str]] = {}
    near = _near_spellings(list(stems)) if len(labels) <= _MOST_LABELS else {}
    for name in labels:
        key = _without_number(name)
        if stems[key] == 1:
            for other in near.get(key, ()):
                if other in groups and _is_typo(key, other, uses[name], uses[groups[other][0]]):
                    key = other
                    break
        groups.setdefault(key, []).append(name)
    for names in groups.values():
        if len({tidy(name) for name in names}) > 1 and not settled.issuperset(map(tidy, names)):
            files = list(dict.fromkeys(path for name in names[1:] for path in uses[name]))
            spellings = some(f"{name!r} ({count(len(uses[name]), 'shape')})" for name in names)
            hint = (
                "If they are one class, use one spelling (with group_id to tell objects apart), "
                "or give their rows the same `index` in a palette."
            )
            message = f"these look alike: {spellings}"
            mark = Mark(labels=tuple(names[1:]))
            fix = _one_spelling(names, uses, listed, editor) if editor else None
            yield SIMILAR_LABELS.at(files[0], message, hint, files=files, mark=mark, fix=fix)


def _one_spelling(
    names: Sequence[str],
    uses: Mapping[str, Sequence[str]],
    settled: Mapping[str, list[str]],
    editor: str,
) -> Fix | None:
    """Only letter case changes no class. The palette's spelling wins, or else the commonest."""
    commonest = {fold(name): name for name in reversed(names)}
    spellings = {}
    for name in names:
        listed = settled.get(fold(name), [])
        best = tidy(listed[0] if listed else commonest[fold(name)])
        if name != best and not listed[1:]:
            spellings[name] = best
    files = dict.fromkeys(path for name in spellings for path in uses[name])
    if not files:
        return None
    return Fix(Edit(editor, spellings=tuple(spellings.items())), tuple(files), Safety.SAFE)


def _without_number(label: str) -> str:
    return re.sub(r"(?<=[^\d\s_#.-])[\s_#.-]*\d+$", "", fold(label))


def _is_typo(rare: str, common: str, rare_uses: Sequence[str], common_uses: Sequence[str]) -> bool:
    if min(len(rare), len(common)) < 3 or abs(len(rare) - len(common)) > 1:
        return False
    if sorted(rare) == sorted(common):
        return sum(a != b for a, b in zip(rare, common, strict=True)) == 2
    matcher = difflib.SequenceMatcher(None, rare, common)
    if max(len(rare), len(common)) - sum(m.size for m in matcher.get_matching_blocks()) > 1:
        return False
    # Short words are often one letter apart (cat, car), so there the spelling must be a rarity.
    return max(len(rare), len(common)) >= 6 or 5 * len(rare_uses) <= len(common_uses)


def _near_spellings(words: Sequence[str]) -> dict[str, list[str]]:
    """For each word, the others that may be a typo or a plural of it, in the order of `words`."""
    sharing: dict[str, list[int]] = {}
    for number, word in enumerate(words):
        for key in _spelling_keys(word):
            sharing.setdefault(key, []).append(number)
    near = {}
    for number, word in enumerate(words):
        others = {other for key in _spelling_keys(word) for other in sharing[key]} - {number}
        near[word] = [words[other] for other in sorted(others)]
    return near


def _spelling_keys(word: str) -> set[str]:
    """Two words share a key if they differ by one letter, or by the order of their letters."""
    head = word[:_INDEXED_LETTERS]
    shortened = (head[:place] + head[place + 1 :] for place in range(len(head)))
    return {word, "".join(sorted(word)), *shortened}


def alike_pairs(sources: Mapping[str, Collection[str]]) -> list[tuple[str, str]]:
    """Names such as `car` and `cars`, or `traffic light` and `TrafficLight`, in their order.

    `sources` has the datasets that use each name. One that uses both names tells them apart.
    """
    names = list(sources)
    by_letters: dict[str, list[int]] = {}
    for number, name in enumerate(names):
        by_letters.setdefault(re.sub(r"[\s_.-]", "", fold(name)), []).append(number)
    pairs = []
    for letters, near in _near_spellings(list(by_letters)).items():
        for other in (letters, *near):
            for first, second in product(by_letters[letters], by_letters[other]):
                if first >= second or not set(sources[names[first]]).isdisjoint(
                    sources[names[second]]
                ):
                    continue
                if _look_alike(letters, other):
                    pairs.append((first, second))
    return [(names[first], names[second]) for first, second in sorted(pairs)]


def _look_alike(first: str, second: str) -> bool:
    if first.removesuffix("s") == second.removesuffix("s"):
        return True
    return min(len(first), len(second)) > 4 and _is_typo(first, second, (), ())


def too_many_labels(
    uses: Mapping[str, Sequence[str]], classes: Classes, num_classes: int, where: str
) -> Iterator[Finding]:
    if len(classes) <= num_classes:
        return
    excess = [name for name in uses if (classes.index_of(name) or 0) >= num_classes]
    files = sorted({path for name in excess for path in uses[name]})
    names = some((repr(row.name) for row in classes.by_index[1:]), 12)
    yield TOO_MANY_LABELS.at(
        files[0] if files else where,
        f"the files use {count(len(classes) - 1, 'label')} ({names}), but num_classes is "
        f"{num_classes}",
        f"Set num_classes to {len(classes)} for segmentation or {len(classes) - 1} for a detector, "
        "or merge the labels that are one class.",
        files=files,
    )
