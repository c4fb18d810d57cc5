"""Several datasets as one: one palette, and no key twice. `--map` applies here, to one as well."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from maskconv.dataset.image_folders import is_label_folder
from maskconv.dataset.items import Dataset
from maskconv.dataset.splits import split_named
from maskconv.files.listing import stem
from maskconv.formats.format import Format
from maskconv.messages import count, some
from maskconv.model import Finding
from maskconv.palette import joining, mapping
from maskconv.palette.classes import Classes
from maskconv.palette.mapping import MapOptions, Mapped
from maskconv.palette.rows import IGNORE_NAME, fold
from maskconv.rules.labels import SIMILAR_LABELS, alike_pairs


def one_palette(
    formats: Sequence[Format], palettes: Sequence[Classes], options: MapOptions, *, is_counted: bool
) -> tuple[list[Classes], list[Mapped]]:
    """For each dataset the new palette, which also knows how to read that dataset."""
    by_id = [one.holds.needs_palette and not one.holds.colors for one in formats]
    has_masks, parts = any(one.holds.pixels for one in formats), []
    for one, classes, own in zip(formats, palettes, by_id, strict=True):
        pairs = options
        if not one.holds.pixels:
            pairs = mapping.by_name_only(options, classes, is_alone=not has_masks)
        parts.append(mapping.mapped(classes, pairs, by_id=own, is_counted=is_counted))
    mapping.require_matched(options, parts)
    after = joining.joined(parts, keeps_all=is_counted and not options.reduce_zero_label)
    readings = [
        joining.reading_of(p, after, by_id=own) for p, own in zip(parts, by_id, strict=True)
    ]
    return readings, parts


def origins(paths: Sequence[str], parts: Sequence[Mapped]) -> Iterator[str]:
    for path, part in zip(paths, parts, strict=True):
        names = [name for name in dict.fromkeys(part.names) if name != IGNORE_NAME]
        yield f"{path} gave {count(len(names), 'class')}: {some(names, 40)}."
    if sum(any(map(mapping.number_in, part.names)) for part in parts) > 1:
        yield "Classes without names are joined by their numbers. Make sure that those agree."


def near_names(paths: Sequence[str], parts: Sequence[Mapped]) -> Iterator[Finding]:
    """Those of two datasets that may be one class. Only --map joins them."""
    owners: dict[str, dict[str, str]] = {}
    for path, part in zip(paths, parts, strict=True):
        for name in part.names:
            if mapping.number_in(name) is None and name != IGNORE_NAME:
                owners.setdefault(fold(name), {}).setdefault(path, name)
    for first, second in alike_pairs(owners):
        here, ours = next(iter(owners[first].items()))
        there, theirs = next(iter(owners[second].items()))
        message = f"has the class {theirs!r}, and {here} has {ours!r}. They stay two classes"
        hint = "If they are one class, join them with --map OLD=NEW."
        yield SIMILAR_LABELS.at(there, message, hint)


def with_distinct_keys(paths: Sequence[str], datasets: Sequence[Dataset]) -> list[Dataset]:
    """A key that two datasets have gets the name of each in front of its last part."""
    uses = Counter(key for one in datasets for key in {i.key.casefold() for i in one.items})
    result = []
    for name, dataset in zip(_names(paths), datasets, strict=True):
        items = list(dataset.items)
        for number, item in enumerate(items):
            if uses[item.key.casefold()] > 1:
                folder, slash, base = item.key.rpartition("/")
                items[number] = item._replace(key=f"{folder}{slash}{name}_{base}")
        result.append(replace(dataset, items=items))
    return result


def _names(paths: Sequence[str]) -> list[str]:
    """The last telling word of each path, with its position where that is not enough."""
    names = []
    for path in map(os.path.abspath, paths):
        words = [
            word for word in (path if os.path.isdir(path) else stem(path)).split(os.sep) if word
        ]
        telling = [word for word in words if not is_label_folder(word) and not split_named(word)]
        names.append([(telling or words or ["set"])[-1], *words[-1:]])
    for choice in (0, -1):
        if len({own[choice].casefold() for own in names}) == len(names):
            return [own[choice] for own in names]
    return [f"{own[0]}{number}" for number, own in enumerate(names, 1)]
