"""`convert`: from any format to any other."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

from maskconv.commands import shared
from maskconv.commands.call import Call
from maskconv.commands.conversion import Output, conversion, rewritten_format, writer_for
from maskconv.commands.palette_class import Palette, PathLike, Table
from maskconv.commands.shared import Results, Workers
from maskconv.dataset.folders import Selection
from maskconv.files.listing import is_inside
from maskconv.formats.table import PLAIN_MASKS, format_named, is_shortcut
from maskconv.formats.writer import Writer
from maskconv.model import Report, Size
from maskconv.opening.choosing import choose
from maskconv.opening.options import Opening, Stitching
from maskconv.opening.origins import with_origins
from maskconv.opening.source import Source
from maskconv.options import (
    ENCODING,
    MAX_PIXELS,
    Decoding,
    bad_option,
    not_applicable,
    option,
)
from maskconv.pipeline import convert as converting
from maskconv.pipeline.totals import Result
from maskconv.pipeline.unlabeled_tests import with_unlabeled_tests
from maskconv.runner.mapping import Runner

Paths = PathLike | Sequence[PathLike]

_AGAIN = {"overwrite": True, "resume": None}  # for a command that is run after this one


@dataclass(frozen=True)
class ForTrainer:
    trainer: str | None = option(
        None,
        "Write the folder and the config of paddleseg, paddledetection, bonnetal, mmseg, mmdet, "
        "ultralytics, nnunet, huggingface, voc, detectron2 or rfdetr.",
        "TRAINER",
    )


def convert(
    src: Paths = ".",
    out: PathLike | None = None,
    *,
    source: str | None = None,
    target: str | None = None,
    palette: Palette | Table | None = None,
    num_classes: int | None = None,
    images: PathLike | None = None,
    unknown: str = "error",
    tolerance: float | None = None,
    order: str = "rgb",
    overlap: str | None = None,
    unlabeled: str | None = None,
    crowd: str = "class",
    drop: Iterable[str] = (),
    colormap: bool = False,
    remap_ids: bool = False,
    first_id: int = 0,
    polygons: bool = False,
    mend: bool = False,
    copy_images: bool = False,
    flat: bool = False,
    split: str | Mapping[str, float] | None = None,
    seed: int | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    resume: bool = False,
    strict: bool = False,
    report: PathLike | None = None,
    encoding: str = ENCODING,
    palette_encoding: str | None = None,
    max_pixels: int = MAX_PIXELS,
    workers: int | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    trainer: str | None = None,
    include: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    alpha: bool = False,
    size: str | Size | None = None,
    rle_order: str | None = None,
    class_attribute: str | None = None,
    class_from: str | None = None,
    layer: str | Iterable[str] = (),
    crs: str | None = None,
    swap_axes: bool = False,
    annotator: str | None = None,
    map: str | Mapping[Any, Any] | None = None,
    reduce_zero_label: bool = False,
    group_by: str | None = None,
    unlisted: str | None = None,
    resize: str | Size | None = None,
    tile: int | None = None,
    tile_overlap: int = 0,
    simplify: float = 0.0,
    min_area: int = 0,
    bands: str | Sequence[int] | None = None,
    exif: str | None = None,
    pair: str | Iterable[str] = (),
    channel: str | None = None,
    stuff: str | Iterable[str] = (),
    slices: str | None = None,
    window: str | tuple[float, float] | None = None,
    no_data: str = "ignore",
    align: str | None = None,
    png: bool = False,
    stitch: PathLike | None = None,
    min_score: float = 0.25,
) -> Report:
    """Convert between two formats, such as "rgb" and "index". Each flag is a keyword.

    `src` is one path or several, which become one dataset.
    Without `source`, the format is recognized. `target` is "index" unless `trainer` names a
    trainer, such as "mmseg", whose folder and config are then written.
    Faults in the data are in the report. LabelError means that the run could not start or go on.
    """
    call = Call.of(convert, locals(), "convert")
    results = call.build(Results)
    with shared.running(call.build(Workers)) as runner:
        call = call.on(_paths(src, runner)).but(out=out)
        if trainer is None:
            result = _to_format(call, target or PLAIN_MASKS, runner)
        else:
            result = _for_trainer(call, trainer, runner)
    return shared.finish(result._replace(report=call.answering(result.report, **_AGAIN)), results)


def _paths(src: Paths, runner: Runner) -> list[str]:
    given = [src] if isinstance(src, str | os.PathLike) else list(src) or ["."]
    paths = [shared.path_for(path, runner) for path in given]
    for path, other in itertools.permutations(paths, 2):
        if is_inside(path, other):
            raise bad_option(f"{path} is read twice, as a part of {other}", "Give one of the two.")
    return paths


def _opened(call: Call, options: Opening, writer: Writer, runner: Runner) -> list[Source]:
    stitching = call.build(Stitching)
    if stitching.stitch is None:
        if stitching != Stitching():
            raise not_applicable("min_score", "--stitch")
        return list(map(with_origins, shared.opened(call.paths, options, runner)))
    from maskconv.opening.stitching import open_stitched

    stitching = replace(stitching, stitch=shared.path_for(stitching.stitch, runner))
    images = options.images and shared.path_for(options.images, runner)
    options = replace(options, images=images)
    keeps_objects = not writer.joins_objects
    return [open_stitched(call.paths, stitching, options, runner, keeps_objects=keeps_objects)]


def _to_format(call: Call, target: str, runner: Runner) -> Result:
    output = Output.of(call, shared.path_for(call.given.get("out", target), runner), target)
    if output.splits.group_by and not output.splits.split:
        raise not_applicable("group_by", "--split")
    keeps_folders = is_shortcut(call.given.get("source"), call.given.get("target"))
    options = call.opening(
        purpose=writer_for(target).purpose,
        prefers_objects=writer_for(target).prefers_objects,
        keeps_folders=keeps_folders,
        needs_photos=output.placement.copy_images or not keeps_folders,
        needs_splits=not output.splits.split,
        out=output.folder,
    )
    if not call.paths[1:] and "stitch" not in call.given:
        options = replace(options, rewritten=rewritten_format(output, options))
    with call.asking():
        sources = _opened(call, options, writer_for(target), runner)
    sources = call.with_remarks(sources, **_AGAIN)
    writer = writer_for(target, rewrites=sources[0].name == options.rewritten)
    with call.asking():
        asked = conversion(sources, options, output, writer)
    return converting.convert(asked, runner).result


def _for_trainer(call: Call, trainer: str, runner: Runner) -> Result:
    from maskconv.commands import for_trainer
    from maskconv.trainers.table import export_for

    export = export_for(trainer, call.given.get("target"))
    # A folder with the trainer's own name could be taken for its Python package.
    out = call.given.get("out", export.default_out or f"{trainer}_dataset")
    whole = call.but(**{**export.keywords, **call.given, "copy_images": True})
    output = Output.of(whole, shared.path_for(out, runner), export.format)
    writer = for_trainer.writer_of(export)
    options = whole.opening(
        purpose=writer.purpose,
        prefers_objects=writer.prefers_objects,
        needs_photos=True,
        needs_splits=not output.splits.split,
        out=output.folder,
    )
    with call.asking():
        sources = _opened(call, options, writer, runner)
        sources = call.with_remarks(sources, **_AGAIN)
        asked = conversion(sources, options, output, writer)
        asked = for_trainer.adapted(asked, export, trainer, runner)
        asked = with_unlabeled_tests(asked, options.selection)
    result, written = converting.convert(asked, runner)
    return result._replace(report=for_trainer.checked(result.report, written, export, runner))


def formats_of_remap(src: str, selection: Selection, decoding: Decoding) -> tuple[str, str]:
    """What the `remap` command reads and writes here: new category ids, or ids to indices."""
    # A lone file needs no first look, which for a large one is a second reading.
    names = ["coco"]
    if os.path.isdir(src) or not src.lower().endswith(".json"):
        options = Opening(selection=selection, decoding=decoding, purpose="check", takes_all=True)
        names = [labels.name for labels in choose(src, options).label_sets]
    for name in names:
        rewriter = format_named(name).rewriter
        if rewriter and rewriter.category_ids:
            return name, name
    return "ids", PLAIN_MASKS
