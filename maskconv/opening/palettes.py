"""The palette that each source is read with: its own, or one that all share, with `--map`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from maskconv.formats.format import Format
from maskconv.formats.reading import Reading, Request, with_classes
from maskconv.messages import count, some
from maskconv.model import Finding
from maskconv.opening.options import Opening
from maskconv.opening.source import Source
from maskconv.options import bad_option
from maskconv.palette import joining, mapping
from maskconv.palette.classes import Classes, add_background, numbered_classes
from maskconv.palette.derived import BLACK, WHITE
from maskconv.palette.mapping import MapOptions, Mapped
from maskconv.palette.rows import DEFAULT_IGNORE, IGNORE_NAME, fold, is_background
from maskconv.rules.labels import SIMILAR_LABELS, alike_pairs
from maskconv.rules.mask_set import ClassTable
from maskconv.runner.mapping import Runner

UNSETTLED = numbered_classes(1, DEFAULT_IGNORE)  # stands in until a source has its palette


def given_table(options: Opening) -> ClassTable | None:
    if options.num_classes is None:
        return options.palette
    if options.palette or not 0 < options.num_classes <= 256:
        raise _wrong_num_classes()
    return ClassTable(numbered_classes(options.num_classes, DEFAULT_IGNORE))


def _wrong_num_classes() -> Exception:
    advice = "Give a number from 1 to 256, and leave out --palette."
    return bad_option("--num-classes stands in for the palette of index masks", advice)


def with_own(source: Source, options: Opening, runner: Runner) -> Source:
    """The user's palette, or else the table that came with it, or else its format's own."""
    holds = source.format.holds
    request = source.reading
    if options.num_classes is not None and (holds.colors or not holds.pixels):
        raise _wrong_num_classes()
    table = given_table(options)
    if table and source.table and not source.is_table_guessed:
        table = source.table  # It is the user's, and may have been fitted to the masks.
    if table is None and options.lent_palette and (lent := options.lent_palette(source)):
        table = ClassTable(lent)
    table = table or source.table
    if table:
        classes = table.classes
        source = source.with_dataset(table=table.path)
    elif options.checking and holds.pixels:
        return source  # What the masks hold is for the check to find.
    else:
        found = source.format.palette(source.dataset, request, runner)
        classes = found.classes
        source = source.with_dataset(
            findings=[*source.dataset.findings, *found.findings],
            notes=[*source.dataset.notes, *found.notes],
            other_files=[*source.dataset.other_files, *filter(None, [found.path])],
            table=found.path,
        )
    return replace(source, reading=reading_for(source.format, classes, request))


def reading_for(source: Format, classes: Classes, request: Request) -> Reading:
    """With what this format and this request need of the palette."""
    if not request.checking:
        classes = source.fit_palette(classes, request.options)
        unlabeled = request.labels.unlabeled
        if unlabeled and is_background(unlabeled) and classes.background is None:
            classes = add_background(classes)
    return with_classes(request, classes)


def with_shared(sources: Sequence[Source], options: Opening, runner: Runner) -> list[Source]:
    sources = [with_own(source, options, runner) for source in sources]
    if sources[1:] or options.mapping != MapOptions():
        sources = _with_one_palette(sources, options)
    if options.checking:
        return sources
    sources = list(map(_with_note_on_values, sources))
    return [replace(s, dataset=s.format.inspect(s.dataset, s.reading)) for s in sources]


def _with_note_on_values(source: Source) -> Source:
    """The summary shows every stored value whose number changes."""
    classes = source.reading.classes
    holds = source.format.holds
    if not holds.pixels:
        return source
    note = _on_black_and_white(classes) if holds.colors else _on_values(source)
    return source.with_dataset(notes=[*source.dataset.notes, note]) if note else source


def _on_values(source: Source) -> str:
    classes = source.reading.classes
    value_of = classes.value_by_id if source.format.holds.ids else classes.value_by_index
    stored = set(value_of)  # Unless every mask was opened, all of the table's values may occur.
    if source.dataset.stored_values is not None:
        stored = set().union(*source.dataset.stored_values.values())
    moves = []
    for value in sorted(stored):
        new = value_of.get(value, classes.ignore_index if value == -1 else value)
        if new != value:
            name = "ignore" if new == classes.ignore_index else classes.name_of(new)
            moves.append(f"{value} becomes {new} ({name})")
    return f"These stored values change: {some(moves, 256)}." if moves else ""


def _on_black_and_white(classes: Classes) -> str:
    value_of = dict(classes.value_by_color)
    if value_of.keys() != {BLACK, WHITE}:
        return ""
    black, white = (f"{value_of[c]} ({classes.name_of(value_of[c])})" for c in (BLACK, WHITE))
    return f"Black becomes {black}, and white (255) becomes {white}."


def _with_one_palette(sources: Sequence[Source], options: Opening) -> list[Source]:
    is_counted = options.num_classes is not None
    has_masks = any(source.format.holds.pixels for source in sources)
    parts = []
    for source in sources:
        classes = source.reading.classes
        pairs = options.mapping
        if not source.format.holds.pixels:
            pairs = mapping.by_name_only(pairs, classes, is_alone=not has_masks)
        by_id = source.format.holds.ids
        parts.append(mapping.mapped(classes, pairs, by_id=by_id, is_counted=is_counted))
    mapping.require_matched(options.mapping, parts)
    after = joining.joined(parts, keeps_all=is_counted and not options.mapping.reduce_zero_label)
    result = []
    for source, part in zip(sources, parts, strict=True):
        classes = joining.reading_of(part, after, by_id=source.format.holds.ids)
        result.append(replace(source, reading=with_classes(source.reading, classes)))
    result[0] = _with_remarks(result, parts, after, options.mapping)
    return result


def _with_remarks(
    sources: Sequence[Source], parts: Sequence[Mapped], after: Classes, options: MapOptions
) -> Source:
    notes = list(sources[0].dataset.notes)
    findings = list(sources[0].dataset.findings)
    if sources[1:]:
        paths = [source.path for source in sources]
        notes += origins(paths, parts)
        findings += near_names(paths, parts)
    elif options.reduce_zero_label:
        # A table may list the classes with or without that of 0, so say how it was read.
        notes.append(f"0 is now ignored, and the first class is {after.by_index[0].name!r}.")
    return sources[0].with_dataset(notes=notes, findings=findings)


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
