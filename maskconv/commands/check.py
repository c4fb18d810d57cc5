"""`check`: what is here, and what is wrong with it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from maskconv.commands import shared
from maskconv.commands.check_folders import under_paths
from maskconv.commands.palette_class import Palette, PathLike, Table
from maskconv.commands.shared import Inputs, Results, Workers
from maskconv.dataset.folders import Selection
from maskconv.files.listing import is_inside
from maskconv.fixes import offer_fixes
from maskconv.formats.table import PLAIN_MASKS, format_named
from maskconv.model import Report
from maskconv.options import (
    ENCODING,
    MAX_PIXELS,
    Decoding,
    Keywords,
    bad_option,
    build,
    keywords_of,
    option,
)
from maskconv.palette.loading import load_classes, saved_palette
from maskconv.palette.rows import DEFAULT_IGNORE, whole_number
from maskconv.pipeline import check as checking
from maskconv.pipeline import check_inputs
from maskconv.pipeline.check import Found
from maskconv.pipeline.totals import Result
from maskconv.rules.classes import check_tables
from maskconv.rules.expectation import Expectation
from maskconv.rules.mask_set import ClassTable
from maskconv.runner.mapping import Runner

if TYPE_CHECKING:
    from maskconv.trainers.config import Config


def _ignore_index(given: object) -> object:
    if not isinstance(given, str) or given == "auto":
        return given
    if given.lower() in ("none", "null"):
        return None
    if (number := whole_number(given)) is None:
        raise bad_option(f"--ignore-index cannot be {given!r}", "Give a number, or none.")
    return number


def _rule_names(given: Sequence[str]) -> tuple[str, ...]:
    from maskconv.commands.explain import require_rules

    names = tuple(name for names in given for name in names.split(","))
    require_rules(names)
    return names


@dataclass(frozen=True)
class CheckOptions:
    ignore_index: int | Literal["auto"] | None = option(
        "auto",
        "Give the ignore value. The default is the palette's, or else 255.",
        "V|none",
        parse=_ignore_index,
    )
    config: PathLike | None = option(
        None, "Check the data of this trainer's config, or of a folder from convert --for.", "FILE"
    )
    root: PathLike | None = option(
        None,
        "Give the folder in which you start training, where the config's paths begin.",
        "FOLDER",
    )
    source: str = option(
        PLAIN_MASKS,
        "Read this format. By default it is recognized, and masks are read as index.",
        "FORMAT",
    )
    first_id: int | None = option(
        None,
        "Expect COCO's category ids to start at 0, the default, or at 1.",
        "0|1",
        type=int,
        choices=(0, 1),
    )
    skip: tuple[str, ...] = option(
        (),
        "Turn this rule off. You can repeat the flag.",
        "RULE",
        repeatable=True,
        parse=_rule_names,
    )


RECORDS = (Inputs, CheckOptions, Selection, Results, Decoding, Workers)


def check(
    *paths: PathLike | Iterable[PathLike],
    palette: Palette | Table | None = None,
    num_classes: int | None = None,
    ignore_index: int | Literal["auto"] | None = "auto",
    images: PathLike | None = None,
    config: PathLike | None = None,
    root: PathLike | None = None,
    source: str = "index",
    first_id: int | None = None,
    skip: Iterable[str] = (),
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
    """Check the labels under these paths, or everything that a trainer's `config` names.

    `ignore_index` is the palette's if "auto", else 255; None means that there is none.
    """
    keywords = shared.given_keywords(check, locals())
    keywords, results = differing(keywords, "check"), build(Results, keywords)
    with shared.running(build(Workers, keywords)) as runner:
        places = places_of(paths, keywords, runner)
        result, _ = run(places, keywords, runner)
    offered = offer_fixes(result.report, places, list(keywords.items()))
    return shared.finish(result._replace(report=offered), results)


def differing(keywords: Keywords, function: str) -> dict[str, Any]:
    """Those that differ from their default. One that nothing takes is refused."""
    if unusual := {k: v for k, v in keywords.items() if k not in keywords_of(RECORDS)}:
        shared.require_used(unusual, shared.format_records(writers=False), function)
    return shared.without_defaults(check, keywords)


def places_of(
    paths: Iterable[PathLike | Iterable[PathLike]], keywords: Keywords, runner: Runner
) -> list[str]:
    places = [p for one in paths for p in ([one] if isinstance(one, str | os.PathLike) else one)]
    places = places or ([] if keywords.get("config") is not None else ["."])
    return [shared.path_for(path, runner) for path in places]


def run(
    places: Sequence[str], keywords: Keywords, runner: Runner, moved: Callable[[str], str] = str
) -> tuple[Result, Config | None]:
    """`moved` leads from the labels to a copy of them, which is then checked in their place."""
    options, inputs = build(CheckOptions, keywords), build(Inputs, keywords)
    if inputs.num_classes is not None and not 1 <= inputs.num_classes <= 65536:
        message = f"--num-classes cannot be {inputs.num_classes}"
        raise bad_option(message, "Give the number of classes.")
    given = shared.given_palette(keywords)
    expected = Expectation(
        inputs.num_classes,
        mask_classes=given.classes,
        palette_path=given.path,
        given_classes=given.classes,
        first_id=options.first_id,
        skip=options.skip,
    )
    folder, config = None if inputs.images is None else shared.path_for(inputs.images, runner), None
    if options.config is not None:
        config, expected = _from_config(options.config, places, expected, keywords, runner)
        config.move_labels(moved)
        folder = None  # The config says where each photo is. --images only lets it lie there.
        found = check_inputs.in_config(config, keywords, runner)
    elif options.root is not None:
        raise bad_option("--root applies only with --config", "Leave --root out.")
    else:
        if folder and any(is_inside(folder, place) for place in places):
            folder = moved(folder)
        found, expected = _from_paths(list(map(moved, places)), folder, expected, keywords, runner)
    return checking.check(found, expected, folder, keywords, runner), config


def _from_config(
    path: PathLike,
    places: Sequence[PathLike],
    asked: Expectation,
    keywords: Keywords,
    runner: Runner,
) -> tuple[Config, Expectation]:
    from maskconv.trainers.table import read_config

    own = {"num_classes", "ignore_index", "source", "include", "exclude"}
    if places or own & keywords.keys():
        hint = (
            "Leave out the paths, --num-classes, --ignore-index, --from, --include and --exclude."
        )
        raise bad_option("--config names the data and its classes itself", hint)
    root = shared.path_for(keywords.get("root") or ("." if runner.foreign else ""), runner)
    images = keywords.get("images") and shared.path_for(keywords["images"], runner)
    config = read_config(os.fspath(path), root, build(Decoding, keywords).encoding, images)
    expected = replace(
        config.expected,
        mask_classes=asked.given_classes or config.expected.mask_classes,
        palette_path=asked.palette_path or config.expected.palette_path,
        given_classes=asked.given_classes or config.expected.given_classes,
        first_id=asked.first_id,
        skip=asked.skip,
    )
    return config, expected


def _from_paths(
    paths: Sequence[str],
    images: str | None,
    expected: Expectation,
    keywords: Keywords,
    runner: Runner,
) -> tuple[Found, Expectation]:
    options = build(CheckOptions, keywords)
    holds = format_named(options.source).holds
    find = under_paths if holds.pixels else check_inputs.in_format
    found = find(paths, options.source, images, keywords, runner)
    if holds.pixels and any(part.name == options.source for part in found.parts):
        encoding = keywords.get("palette_encoding") or build(Decoding, keywords).encoding
        expected = _with_saved_palette(expected, found, paths, encoding, holds.needs_palette)
    classes, ignore = expected.mask_classes, options.ignore_index
    if holds.needs_palette and classes is None:
        raise bad_option(f"--from {options.source} needs a palette", "Add --palette.")
    if ignore == "auto":
        ignore = classes.ignore_index if classes else DEFAULT_IGNORE
    return found, replace(expected, ignore_index=ignore)


def _with_saved_palette(
    expected: Expectation, found: Found, paths: Sequence[str], encoding: str, is_needed: bool
) -> Expectation:
    """Masks are held to the palette in their folder, and the folders' palettes to each other."""
    folders = dict.fromkeys(
        path if os.path.isdir(path) else os.path.dirname(path) for path in paths
    )
    saved = list(filter(None, map(saved_palette, folders)))
    if not saved or (expected.mask_classes and len(saved) == 1):
        return expected
    tables = [ClassTable(load_classes(path, encoding), path) for path in saved]
    tables.sort(key=lambda table: -len(table.classes))
    differences = list(check_tables(tables))
    found.findings += differences
    # Where they differ, none is right for all. But color masks cannot be read without one.
    if differences:
        found.parts = [replace(part, table=None) for part in found.parts]
    if expected.mask_classes or (differences and not is_needed):
        return expected
    return replace(expected, mask_classes=tables[0].classes, palette_path=tables[0].path)
