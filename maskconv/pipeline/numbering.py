"""The class numbers of a second run: the folder's own, unless a flag asks for others."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from maskconv.files.images import read_raster
from maskconv.files.journal import Journal
from maskconv.files.listing import join
from maskconv.formats.reading import with_classes
from maskconv.formats.table import format_named
from maskconv.messages import count, some
from maskconv.model import LabelError, Rule
from maskconv.opening.source import Source
from maskconv.options import ENCODING, MAX_PIXELS
from maskconv.palette import growing
from maskconv.palette.classes import TOO_MANY_CLASSES, Classes, from_rows
from maskconv.palette.loading import SAVED_PALETTE, load_classes
from maskconv.palette.rows import Row
from maskconv.pipeline.history import History
from maskconv.pipeline.targets import Target

MIXED_NUMBERS = Rule(
    "mixed-numbers",
    "error",
    "The output folder holds labels that this run would leave as they are, although it gives their "
    "values another meaning. They come from another source, or you have edited them. Nothing was "
    "written.",
)

# A flag among these asks for other numbers, unless the earlier run had it too.
_RENUMBERING = ("map", "reduce_zero_label", "drop", "unlabeled")


class Numbered(NamedTuple):
    sources: Sequence[Source]
    target: Target
    earlier: Classes | None = None  # those of the folder
    keeps_numbers: bool = True  # Each class of the folder has the number that it had.
    notes: Sequence[str] = ()


def as_record(classes: Classes) -> list[Any]:
    rows = [(row.name, row.index, row.color, row.id) for row in classes.rows]
    return [rows, classes.ignore_index]


def classes_of(journal: Journal) -> Classes | None:
    with suppress(LabelError, TypeError, ValueError, AttributeError):
        if journal.classes is None:
            return load_classes(join(journal.folder, SAVED_PALETTE), ENCODING)
        records, ignore_index = journal.classes
        rows = [Row(name, index, color and tuple(color), id) for name, index, color, id in records]
        return from_rows(rows, ignore_index)
    return None


def describes(path: str, encoding: str, classes: Classes) -> bool:
    """Whether this palette file says what the values of these classes mean."""
    try:
        saved = load_classes(path, encoding)
    except LabelError:
        return False
    indices = {index: index for index in range(len(classes))}
    is_alike = growing.matching_indices(saved, classes) == indices
    return is_alike and saved.ignore_index == classes.ignore_index


def numbered(
    sources: Sequence[Source],
    target: Target,
    settings: Mapping[str, Any],
    history: History,
    *,
    is_given: bool,
    others_stay: bool,
) -> Numbered:
    """`is_given` says that the palette comes from --palette or --num-classes."""
    if history.journal is None:
        return Numbered(sources, target)
    old = classes_of(history.journal)
    wanted = target.writing.classes
    by_color = format_named(settings["to"]).holds.colors
    if old is not None and has_numbers_of(wanted, old, target, by_color=by_color):
        return Numbered(sources, target, old)

    before = history.journal.settings
    is_asked = is_given or any(
        settings.get(n, before.get(n)) != before.get(n) for n in _RENUMBERING
    )
    if old is None or (not others_stay and (is_asked or _is_unrelated(old, wanted, history))):
        if others_stay:
            raise _would_mix(target.writing.out)
        return Numbered(sources, target, old, keeps_numbers=False)

    has_values = all(source.format.holds.pixels for source in sources)
    was_mapped = any(name in settings or name in before for name in _RENUMBERING)
    after, indices = growing.grown(
        old,
        wanted,
        may_rename=has_values and not others_stay and not was_mapped,
        ids_ascend=target.writer.category_ids is not None,
    )
    if is_given and not has_numbers_of(after, wanted, target, by_color=by_color):
        raise _would_mix(target.writing.out)
    if len(after) > 255 and target.writer.category_ids is None:
        message = f"would have {len(after)} classes with those of this run, and a mask holds 255"
        raise TOO_MANY_CLASSES.error(target.writing.out, message, "Choose a new folder with -o.")
    after = target.writer.prepare(after, target.writing.options)
    writing = replace(target.writing, classes=target.writer.palette(after))
    sources = [_leading_to(after, source, wanted, indices) for source in sources]
    notes = list(_notes(old, after, indices, target.writing.out))
    return Numbered(sources, replace(target, writing=writing), old, notes=notes)


def has_numbers_of(classes: Classes, old: Classes, target: Target, *, by_color: bool) -> bool:
    """Whether every class of `old` is written as `old` would write it."""
    if growing.matching_indices(classes, old) != {index: index for index in range(len(old))}:
        return False
    pairs = list(zip(classes.by_index, old.by_index, strict=False))
    if by_color and any(row.color != old_row.color for row, old_row in pairs):
        return False
    if target.writer.category_ids:
        try:
            ids, old_ids = (
                list(target.writer.category_ids(own, target.writing.options).items())
                for own in (classes, old)
            )
        except LabelError:
            return False
        return ids[: len(old_ids)] == old_ids
    return not target.writer.writes_ids or all(row.id == old_row.id for row, old_row in pairs)


def _is_unrelated(old: Classes, wanted: Classes, history: History) -> bool:
    """Another dataset takes the place of the folder's own."""
    shared = set(growing.matching_indices(old, wanted).values()) - {old.background}
    return not shared and not history.earlier and not history.gone


def _leading_to(after: Classes, source: Source, wanted: Classes, indices: Sequence[int]) -> Source:
    classes = source.reading.classes
    # A trainer may write its classes in another order than they are read in.
    written = growing.matching_indices(wanted, classes.plain)
    own_indices = [indices[written[index]] for index in range(len(classes))]
    if classes.ignore_index is not None and classes.ignore_index >= len(after):
        after = replace(after, ignore_index=classes.ignore_index)
    classes = growing.leading_to(after, classes, own_indices)
    return replace(source, reading=with_classes(source.reading, classes))


def _notes(old: Classes, after: Classes, indices: Sequence[int], out: str) -> Iterable[str]:
    note = f"The classes keep the numbers that they have in {out}."
    if new := [repr(row.name) for row in after.by_index[len(old) :]]:
        note += f" These are new, and come last: {some(new, 20)}."
    for row, new_row in zip(old.by_index, after.by_index, strict=False):
        if row.name != new_row.name:
            note += f" {row.name!r} is now named {new_row.name!r}."
    used = {*indices, after.background}
    if unused := [repr(row.name) for row in after.by_index if row.index not in used]:
        note += f" These stay, although this run has none of them: {some(unused, 20)}."
    yield note


def _would_mix(out: str) -> LabelError:
    message = "holds the labels of another source, which would keep other class numbers than these"
    hint = (
        "Convert both sources with one command, or choose a new folder with -o. Or give a palette "
        f"that begins with the classes of {join(out, SAVED_PALETTE)}, in their order."
    )
    return MIXED_NUMBERS.error(out, message, hint)


def require_no_old_ignore(masks: Iterable[str], old: Classes, new: Classes) -> None:
    """For masks that stay. Some trainers ignore the value after the last class, which moves."""
    if old.ignore_index is None or old.ignore_index == new.ignore_index:
        return
    holders = []
    for path in masks:
        with suppress(LabelError):
            if (read_raster(path, MAX_PIXELS).pixels == old.ignore_index).any():
                holders.append(path)
    if holders:
        message = (
            f"would stay as it is, and holds {old.ignore_index} for its ignored pixels. This run "
            f"ignores {new.ignore_index} instead"
        )
        if holders[1:]:
            message += f". The same holds for {count(len(holders) - 1, 'other mask')}"
        hint = (
            "Choose a new folder with -o. If the mask is from another source, convert both sources "
            "with one command. If you have edited it, make the same correction in its source."
        )
        raise LabelError(MIXED_NUMBERS.at(holders[0], message, hint, files=holders))
