"""`open_datasets`: the one way from paths, or from a trainer's config, to sources.

For each path: choose the labels, settle their format and class table, list the items, and give
those their photos and splits. Then all of them get their palette.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from maskconv.dataset.folders import Folder
from maskconv.dataset.items import Dataset
from maskconv.dataset.reach import Reach, with_named_photos
from maskconv.dataset.splits import named_in
from maskconv.files import journal
from maskconv.files.listing import NO_INPUT, join, stem
from maskconv.formats.format import Format
from maskconv.formats.masks.values import Options as StoredOptions
from maskconv.formats.reading import Purpose, Request, with_classes
from maskconv.formats.table import PLAIN_MASKS, format_named
from maskconv.model import LabelError, has_error
from maskconv.opening import palettes, tables, values
from maskconv.opening.choosing import Choice, choose, layers_among, no_labels, none_in_format
from maskconv.opening.discovery import LabelSet
from maskconv.opening.doubts import Asked
from maskconv.opening.joining import joined_alike
from maskconv.opening.listed import as_listed
from maskconv.opening.options import Opening, request_for
from maskconv.opening.photos import arranged, with_photos
from maskconv.opening.scenes import require_own_photos, with_scenes
from maskconv.opening.source import Source, items_of
from maskconv.opening.survey import sample
from maskconv.opening.values import Meaning
from maskconv.questions import Question
from maskconv.rules.mask_set import ClassTable
from maskconv.runner.mapping import Runner

if TYPE_CHECKING:
    from maskconv.trainers.config import Config


def open_datasets(place: Sequence[str] | Config, options: Opening, runner: Runner) -> list[Source]:
    """One source for each path, unless the options take all that there are."""
    if isinstance(place, Sequence) and (layers := layers_among(place, options)):
        home = layers.everything.path
        sources = _under(home, [home], options, runner, layers)
    elif isinstance(place, Sequence):
        sources = [source for path in place for source in _under(path, place, options, runner)]
        require_own_photos(sources if not options.checking else ())
    else:
        from maskconv.opening.configs import sources_of

        sources = sources_of(place, options, runner)
    if options.takes_all:
        return [palettes.with_own(source, options, runner) for source in joined_alike(sources)]
    return palettes.with_shared(sources, options, runner)


def open_files(
    name: str, folder: Folder, options: Opening, runner: Runner, source: Format | None = None
) -> Source:
    """For files whose format and palette are settled already, so that nothing is looked for.

    `source` takes the place of the named format.
    """
    source = source or format_named(name)
    request = request_for(source, options, _purpose(name, options))
    if source.holds.pixels:
        dataset = Dataset(folder.root, folder.items(folder.names))
    else:
        dataset = listed(source, folder, request, runner)
        dataset = replace(dataset, items=with_photos(source, dataset.items, None).items)
    opened = Source(name, source, dataset, with_classes(request, palettes.UNSETTLED), folder.path)
    return palettes.with_shared([opened], options, runner)[0]


def _under(
    path: str, paths: Sequence[str], options: Opening, runner: Runner, choice: Choice | None = None
) -> list[Source]:
    choice = choice or choose(path, options)
    reach = Reach([*(p if os.path.isdir(p) else os.path.dirname(p) for p in paths), options.images])
    opened = (_open(labels, choice, options, reach, runner) for labels in choice.label_sets)
    sources = [source for source in _without_parts(list(opened)) if _has_labels(source.dataset)]
    if not sources and options.source:
        raise none_in_format(choice, options.source, options.decoding.encoding)
    if not sources:
        raise no_labels(choice.everything, options.decoding.encoding)
    sources = as_listed(sources, choice.everything, options.selection)

    if not options.checking and not any(_has_items(source.dataset) for source in sources):
        advice = "Export the labels again, with the images that they belong to."
        raise NO_INPUT.error(path, "has a label file that lists no labeled image", advice)

    tables_read = {os.path.normpath(s.table.path or "") for s in sources if s.table}
    skipped = [f for f in choice.findings if os.path.normpath(f.path) not in tables_read]
    first = sources[0].dataset
    sources[0] = sources[0].with_dataset(
        notes=[*first.notes, *choice.notes], findings=[*skipped, *first.findings]
    )
    # The folders above the one given say nothing about the split, unless several are given.
    if paths[1:]:
        split = named_in(path if os.path.isdir(path) else stem(path))
        sources = [_in_split(source, split) for source in sources]
    for output in choice.everything.outputs if options.takes_all else ():
        with suppress(LabelError):  # It may hold nothing in the format that is asked for.
            sources += (replace(s, path=path) for s in _under(output, paths[:1], options, runner))
    return sources


def _without_parts(sources: Sequence[Source]) -> list[Source]:
    """Images that other labels name, as their photos or as their parts, are no masks."""
    items = items_of([source for source in sources if source.format.suffixes])
    named = (path for item in items for path in (item.photo.path, *item.more_files) if path)
    taken = set(map(os.path.abspath, named)) if sources[1:] else set()
    result = []
    for source in sources:
        if taken and source.format.holds.pixels:
            free = [i for i in source.dataset.items if os.path.abspath(i.path) not in taken]
            source = source.with_dataset(items=free)
        result.append(source)
    return result


def _has_labels(dataset: Dataset) -> bool:
    return bool(dataset.items or dataset.unreadable or dataset.content)


def _has_items(dataset: Dataset) -> bool:
    """Or else an error that says why not."""
    return bool(dataset.items or dataset.unreadable or has_error(dataset.findings))


def _in_split(source: Source, split: str | None) -> Source:
    items = source.dataset.items
    if split is None or any(item.split for item in items):
        return source
    return source.with_dataset(items=[item._replace(split=split) for item in items])


def _open(
    labels: LabelSet, choice: Choice, options: Opening, reach: Reach, runner: Runner
) -> Source:
    if format_named(options.source or labels.name).holds.finds_photos:
        labels = with_scenes(labels, choice, options)
    meaning = _meaning(labels, options, runner)
    source = format_named(meaning.format)
    request = request_for(source, options, _purpose(meaning.format, options))
    dataset = listed(source, labels.folder, request, runner, reach)
    dataset = replace(
        dataset,
        findings=[*dataset.findings, *meaning.findings],
        stored_values=_stored_values(meaning),
        void_in=meaning.void_in,
    )
    # Each file of many photos that is rewritten stays as it is arranged.
    keeps_keys = options.keeps_folders or (request.purpose == "rewrite" and source.holds.one_file)
    dataset, album, beside, unpaired = arranged(
        source, dataset, labels, choice, options, keeps_keys=keeps_keys
    )
    return Source(
        meaning.format,
        source,
        dataset,
        with_classes(request, palettes.UNSETTLED),
        path=choice.everything.path,
        table=meaning.table,
        is_table_guessed=meaning.is_guessed,
        album=album,
        photos_beside=beside,
        unpaired=unpaired,
        has_lists=bool(choice.lists),
        is_spare=labels.claim.is_spare,
        remark=meaning.remark,
    )


def _stored_values(meaning: Meaning) -> dict[str, Collection[int]] | None:
    survey = meaning.survey
    if survey is None or not survey.is_whole:
        return None
    by_kind = {held: held.values for held in set(survey.held.values())}
    return {path: by_kind[held] for path, held in survey.held.items()}


def _purpose(name: str, options: Opening) -> Purpose:
    rewriter = format_named(name).rewriter
    return rewriter.purpose if rewriter and name == options.rewritten else options.purpose


def listed(
    source: Format, folder: Folder, request: Request, runner: Runner, reach: Reach | None = None
) -> Dataset:
    """Every format is listed here, so that none decides how far its labels may reach."""
    reach = reach or Reach([folder.root, folder.images])
    return with_named_photos(source.open(folder, request, runner), reach)


def _meaning(labels: LabelSet, options: Opening, runner: Runner) -> Meaning:
    name = options.source or labels.name
    table = palettes.given_table(options)
    if table is None and labels.claim.table:
        table = tables.table_at(labels.claim.table, "")
    if not format_named(name).holds.pixels:
        return Meaning(name, table or tables.table_of_objects(labels, name, options))
    if labels.name != PLAIN_MASKS or labels.claim.table:
        return Meaning(name, table)
    return _meaning_of_masks(labels, table, options, runner)


def _meaning_of_masks(
    labels: LabelSet, table: ClassTable | None, options: Opening, runner: Runner
) -> Meaning:
    folder = labels.folder
    paths = [join(folder.root, name) for name in folder.names]
    written = journal.format_in(folder.root or ".")
    if written and (
        not format_named(written).holds.pixels or options.source not in (None, written)
    ):
        written = None
    name = options.source or written
    by_colors = name and format_named(name).holds.colors and table and table.classes.value_by_color
    if not paths or by_colors or (written and table):
        return Meaning(name or PLAIN_MASKS, table)
    channel = options.formats.of(StoredOptions).channel
    survey = sample(paths, channel, options.decoding.max_pixels, runner)
    try:
        if not options.derives_palette:
            seen = values.seen_for_tables(survey)
            table = table or tables.table_of_masks(labels, paths, seen, options)
        if written and table:
            return Meaning(written, table)
        return values.meaning_of(survey, table, Asked(folder.path, folder.root, options))
    except Question as question:
        if not options.checking:  # A check reads every mask anyway, and says what it holds.
            raise
        warnings = [question.warning] if question.warning else []
        return Meaning(name or PLAIN_MASKS, table, findings=warnings)
