"""From open sources and a user's options for the output to a conversion that is ready to run."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

from maskconv.commands.call import Call, Inputs
from maskconv.commands.shared import Results, Workers
from maskconv.dataset.arranging import UNLISTED, with_every_split
from maskconv.dataset.folders import Pairing, Selection
from maskconv.dataset.items import Dataset
from maskconv.dataset.keys import with_distinct_keys
from maskconv.dataset.splits import SplitOptions, settled
from maskconv.files.listing import common_folder, join
from maskconv.formats import volumes
from maskconv.formats.table import format_named
from maskconv.formats.writer import Writer, Writing
from maskconv.frames.scans import PLANES
from maskconv.opening.options import Opening, require_used
from maskconv.opening.source import (
    Source,
    items_of,
    photos_embedded,
    report_unpaired,
    require_writable,
    with_items,
)
from maskconv.options import MAX_PIXELS, Decoding, bad_option, changed, not_applicable, option
from maskconv.palette.mapping import MapOptions
from maskconv.pipeline.conversion import Conversion, RunOptions
from maskconv.pipeline.edits import PHOTO, Edits
from maskconv.pipeline.targets import Target
from maskconv.questions import Answer, question
from maskconv.rules.labels import LabelOptions
from maskconv.rules.photos import check_file_names


@dataclass(frozen=True)
class Placement:
    copy_images: bool = option(False, "Copy the photos to OUT/images.")
    flat: bool = option(False, "Write all files into one folder, without their subfolders.")
    png: bool = option(False, "Write the masks of a georeferenced scene as PNG, not as GeoTIFF.")


# The options of every conversion, besides those of its two formats.
RECORDS = (
    Inputs,
    LabelOptions,
    MapOptions,
    Edits,
    Selection,
    Pairing,
    Placement,
    SplitOptions,
    RunOptions,
    Results,
    Decoding,
    Workers,
)


@dataclass(frozen=True)
class Output:
    """What a user has said about the output."""

    folder: str
    format: str
    edits: Edits
    placement: Placement
    splits: SplitOptions
    run: RunOptions

    @classmethod
    def of(cls, call: Call, folder: str, format: str) -> Output:
        return cls(
            folder,
            format,
            call.build(Edits),
            call.build(Placement),
            call.build(SplitOptions),
            call.build(RunOptions),
        )


def writer_for(name: str, *, rewrites: bool = False) -> Writer:
    target = format_named(name, "--to")
    writer = target.rewriter if rewrites else target.writer
    if writer is None:
        message = f"maskconv reads the format {name!r}, but does not write it"
        raise bad_option(message, "Choose another format with --to.")
    return writer


def rewritten_format(output: Output, options: Opening) -> str:
    """The output's, if a source in it can keep its own fields. After an edit, they do not fit."""
    rewriter = format_named(output.format).rewriter
    if rewriter is None or output.edits != Edits():
        return ""
    lacking = options.formats.unused_by([rewriter.options])
    if any(field.name in lacking for field in fields(writer_for(output.format).options)):
        return ""
    return output.format


def conversion(
    sources: Sequence[Source], options: Opening, output: Output, writer: Writer
) -> Conversion:
    require_used(options, [(s.format, s.reading.purpose) for s in sources], [writer.options])
    if output.placement.png:
        if not format_named(output.format).holds.pixels:
            raise not_applicable("png", "masks as output")
        writer = replace(writer, writes_geotiff=False, keeps_frames=False)
    writer_options = options.formats.of(writer.options)
    summaries = tuple(source.summary for source in sources)
    volume_suffix = _volume_suffix(sources, output.edits, writer)
    if output.edits.one_window:
        writer = replace(writer, photos=replace(writer.photos, scale=output.edits.one_window))
    sources = [_prepared(source, writer, writer_options, output.edits) for source in sources]
    # Where the labels of a whole set are one file, that file keeps its name.
    is_one_file = format_named(output.format).holds.one_file
    if is_one_file and (options.keeps_folders or writer.purpose == "rewrite"):
        sources = _without_splits(sources, output.splits)
    if volume_suffix or output.edits.slices:
        sources = _with_own_types(sources, keeps=bool(volume_suffix) and writer.keeps_frames)
    sources, split_names = _arranged(sources, output)

    for name in ("colormap", "png") if volume_suffix else ():
        if name in changed(writer_options, output.placement):
            raise not_applicable(name, "flat masks or --slices")
    edits = output.edits
    copies = output.placement.copy_images
    copies = copies or (edits.changes_photos and all(map(_has_photos, sources)))
    if (edits.bands or edits.exif) and not copies:
        flag = "--bands" if edits.bands else "--exif"
        raise bad_option(f"{flag} needs the photos", "Name the photos' folder with --images.")
    albums = [source.album for source in sources if source.album]
    if copies:
        photo_root = join(output.folder, writer.layout.photo.partition("{")[0].rstrip("/"))
    else:
        roots = [s.album.folder if s.album else s.dataset.root for s in sources]
        photo_root = common_folder(os.path.join(r, "") for r in roots) if roots[1:] else roots[0]
    writing = Writing(
        classes=sources[0].reading.classes.plain,
        out=output.folder,
        options=writer_options,
        splits=split_names,
        photo_root=photo_root,
        has_photos=copies or (bool(albums) and not edits.changes_photos),
        copies_photos=copies,
        volume_suffix=volume_suffix,
        lists_all=options.keeps_folders and not output.splits.split,
    )
    settings = changed(
        options.labels,
        *(source.reading.options for source in sources),
        writer_options,
        options.selection,
        options.pairing,
        output.placement,
        output.splits,
        replace(options.decoding, max_pixels=MAX_PIXELS),  # It changes nothing that is written.
        edits,
        options.mapping,
    )
    return Conversion(
        [_with_findings(source, writer, writing) for source in sources],
        Target(writer, writing, edits=edits),
        output.splits,
        output.run,
        {"from": ",".join(source.name for source in sources), "to": output.format, **settings},
        [source.path for source in sources],
        options.palette is not None or options.num_classes is not None,
        albums,
        summaries,
    )


def _volume_suffix(sources: Sequence[Source], edits: Edits, writer: Writer) -> str:
    """As in `Writing`. Volumes that the output cannot hold are a question."""
    suffixes = [volumes.suffix_for(source.dataset.items) for source in sources]
    if edits.slices and not all(suffixes):
        raise not_applicable("slices", "volumes as input")
    if edits.slices or not any(suffixes):
        return ""
    if not writer.writes_volumes:
        cause = "this output holds only flat images"
    elif edits.tile or edits.resize not in (None, PHOTO):
        cause = f"{'--tile' if edits.tile else '--resize'} applies to flat images"
    else:
        of_volumes = [source for source, own in zip(sources, suffixes, strict=True) if own]
        return volumes.suffix_for(items_of(of_volumes))
    lead = "--for nnunet takes whole volumes. To cut them into slices, choose the plane:"
    answers = [Answer({"slices": plane}) for plane in PLANES]
    raise question(sources[0].path, f"holds volumes, and {cause}", lead, answers)


def _with_own_types(sources: Sequence[Source], *, keeps: bool) -> list[Source]:
    """A volume is written as the type that it came in, unless the writer names its files."""
    items = items_of(sources)
    suffixes = map(volumes.suffix_of, items) if keeps else [""] * len(items)
    pairs = zip(items, suffixes, strict=True)
    return with_items(sources, [item._replace(label_suffix=suffix) for item, suffix in pairs])


def _prepared(source: Source, writer: Writer, writer_options: object, edits: Edits) -> Source:
    require_writable(source.format, source.reading, writer)
    classes = source.reading.classes
    prepared = writer.prepare(classes.plain, writer_options)
    classes = replace(prepared, renumbering=classes.renumbering)
    reading = replace(source.reading, classes=classes, resamples=edits.resize == PHOTO)
    return replace(source, reading=reading)


def _without_splits(sources: Sequence[Source], options: SplitOptions) -> list[Source]:
    items = items_of(sources)
    result = with_items(sources, [item._replace(split=None) for item in items])
    is_lost = any(item.split for item in items) and not options.split
    if is_lost and not result[0].format.holds.one_file:
        note = "All splits go into one file. For a file for each, use `convert` without --from."
        result[0] = result[0].with_dataset(notes=[*result[0].dataset.notes, note])
    return result


def _arranged(sources: Sequence[Source], output: Output) -> tuple[list[Source], tuple[str, ...]]:
    """With their final keys and splits, and the names of those splits."""
    items = items_of(sources)
    if output.placement.flat:
        items = [item._replace(key=item.key.rpartition("/")[2]) for item in items]
    result = with_items(sources, items)
    if result[1:]:
        datasets = with_distinct_keys([s.path for s in result], [s.dataset for s in result])
        whole = Dataset("", [item for dataset in datasets for item in dataset.items])
        if not output.splits.split:
            whole = with_every_split(whole)
        items = list(whole.items)
        result[0] = result[0].with_dataset(notes=[*result[0].dataset.notes, *whole.notes])
    settled_items, names = settled(items, output.splits)
    result = with_items(result, settled_items)
    if output.splits.unlisted and UNLISTED in names:
        result = [_with_unlisted(source, output.splits.unlisted) for source in result]
        names = tuple(dict.fromkeys(item.split for item in items_of(result) if item.split))
    return result, names


def _with_unlisted(source: Source, choice: str) -> Source:
    items = []
    for item in source.dataset.items:
        if item.split != UNLISTED:
            items.append(item)
        elif choice != "skip":
            items.append(item._replace(split="train" if choice == "train" else None))
    return source.with_dataset(items=items)


def _with_findings(source: Source, writer: Writer, writing: Writing) -> Source:
    dataset = source.dataset
    findings = [*dataset.findings, *writer.inspect(dataset, source.reading, writing)]
    findings += report_unpaired(source, as_warning=True)
    if source.album and writer.purpose == "rewrite" and not writing.copies_photos:
        findings += check_file_names(dataset.items, source.album.folder, as_warning=True)
    return source.with_dataset(findings=findings)


def _has_photos(source: Source) -> bool:
    """Then an edit is applied to them too, since the old ones would no longer fit."""
    if source.album or all(item.photo.path for item in source.dataset.items):
        return True
    return next(photos_embedded(source), False)
