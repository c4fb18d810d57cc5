"""`convert`: from any format to any other."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

from maskconv.commands import shared
from maskconv.commands.conversion import conversion
from maskconv.commands.opening import Located, find_source
from maskconv.commands.palette_class import Palette, PathLike, Table
from maskconv.commands.shared import Results, Workers
from maskconv.dataset.folders import Selection, open_folder
from maskconv.files.listing import is_inside
from maskconv.formats.table import FIRST_FORMATS, PLAIN_MASKS, format_named
from maskconv.model import Report
from maskconv.options import (
    ENCODING,
    MAX_PIXELS,
    Decoding,
    Keywords,
    bad_option,
    build,
    not_applicable,
    option,
)
from maskconv.pipeline import convert as converting
from maskconv.pipeline.discovery import first_format
from maskconv.pipeline.totals import Result
from maskconv.runner.mapping import Runner

Paths = PathLike | Sequence[PathLike]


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
    **more: Any,
) -> Report:
    """Convert between two formats, such as "rgb" and "index". Each flag is a keyword.

    `src` is one path or several, which become one dataset.
    Without `source`, the format is recognized. `target` is "index" unless `trainer` names a
    trainer, such as "mmseg", whose folder and config are then written.
    Faults in the data are in the report. LabelError means that the run could not start or go on.
    """
    keywords = shared.given_keywords(convert, locals())
    keywords = {key: value for key, value in keywords.items() if key not in ("source", "target")}
    results = build(Results, keywords)
    if (trainer := keywords.pop("trainer", None)) is not None:
        return shared.finish(_for_trainer(src, out, source, target, trainer, keywords), results)
    if keywords.get("group_by") and not keywords.get("split"):
        raise not_applicable("group_by", "--split")
    as_it_is, target = {source, target} <= set(FIRST_FORMATS), target or PLAIN_MASKS
    with shared.running(build(Workers, keywords)) as runner:
        out = shared.path_for(target if out is None else out, runner)
        located = _locate(src, source, out, keywords, runner, as_it_is)
        result, _ = converting.convert(conversion(located, out, target, keywords, runner), runner)
    return shared.finish(result, results)


def _for_trainer(
    src: Paths,
    out: PathLike | None,
    source: str | None,
    target: str | None,
    trainer: str,
    keywords: Keywords,
) -> Result:
    from maskconv.commands import for_trainer
    from maskconv.trainers.table import export_for

    export = export_for(trainer, target)
    keywords = {**export.keywords, **keywords, "copy_images": True}
    # A folder with the trainer's own name could be taken for its Python package.
    out = (export.default_out or f"{trainer}_dataset") if out is None else out
    with shared.running(build(Workers, keywords)) as runner:
        out = shared.path_for(out, runner)
        writer = for_trainer.writer_of(export)
        located = _locate(src, source, out, keywords, runner)
        asked = conversion(located, out, export.format, keywords, runner, writer)
        asked = for_trainer.adapted(asked, export, trainer)
        result, asked = converting.convert(asked, runner)
    return result._replace(report=for_trainer.checked(result.report, asked, export, keywords))


def _locate(
    src: Paths,
    name: str | None,
    out: str,
    keywords: Keywords,
    runner: Runner,
    as_it_is: bool = False,
) -> list[Located]:
    given = [src] if isinstance(src, str | os.PathLike) else list(src) or ["."]
    paths = [shared.path_for(path, runner) for path in given]
    for one, other in itertools.permutations(paths, 2):
        if is_inside(one, other):
            raise bad_option(f"{one} is read twice, as a part of {other}", "Give one of the two.")
    return [find_source(p, name, keywords, runner, out=out, as_it_is=as_it_is) for p in paths]


def remap_keywords(src: str, keywords: Keywords) -> dict[str, Any]:
    """What the `remap` command means for this input: new category ids, or ids to indices."""
    # A lone file needs no first look, which for a large one is a second reading.
    name: str | None = "coco"
    if os.path.isdir(src) or not src.lower().endswith(".json"):
        folder = open_folder(src, build(Selection, keywords))
        name = first_format(folder, build(Decoding, keywords).encoding)
    rewriter = format_named(name).rewriter if name else None
    if rewriter and rewriter.category_ids:
        return {"source": name, "target": name, "remap_ids": True}
    return {"source": "ids", "target": PLAIN_MASKS}
