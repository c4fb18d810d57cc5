"""`check`: what is here, and what is wrong with it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from maskconv.commands import shared
from maskconv.commands.call import Call, Inputs
from maskconv.commands.palette_class import Palette, PathLike, Table
from maskconv.commands.shared import Results, Workers
from maskconv.dataset.folders import Pairing, Selection
from maskconv.files.listing import is_inside
from maskconv.fixes import offer_fixes
from maskconv.formats.table import PLAIN_MASKS
from maskconv.model import Report, Size
from maskconv.opening.datasets import open_datasets
from maskconv.opening.options import Opening
from maskconv.options import (
    ENCODING,
    MAX_PIXELS,
    Decoding,
    bad_option,
    keywords_of,
    option,
)
from maskconv.palette.rows import whole_number
from maskconv.pipeline import check as checking
from maskconv.pipeline.totals import Result
from maskconv.rules.expectation import Expectation
from maskconv.rules.mask_set import ClassTable
from maskconv.runner.mapping import Runner
from maskconv.trainers.symptoms import WATCH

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


RECORDS = (Inputs, CheckOptions, Selection, Pairing, Results, Decoding, Workers)
_FOR_CONVERT = sorted(keywords_of([Inputs, Selection, Pairing, Decoding]))
_IF_TRAINING_FAILS = (
    f"If training still fails, its own code may change the labels. `{WATCH}` finds the line."
)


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
    include: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    order: str = "rgb",
    alpha: bool = False,
    size: str | Size | None = None,
    rle_order: str | None = None,
    class_attribute: str | None = None,
    class_from: str | None = None,
    layer: str | Iterable[str] = (),
    crs: str | None = None,
    swap_axes: bool = False,
    annotator: str | None = None,
    pair: str | Iterable[str] = (),
    channel: str | None = None,
) -> Report:
    """Check the labels under these paths, or everything that a trainer's `config` names.

    `ignore_index` is the palette's if "auto", else 255; None means that there is none.
    """
    call = Call.of(check, locals(), "check")
    results = call.build(Results)
    with shared.running(call.build(Workers)) as runner:
        asked = Checking.of(call, paths, runner)
        with call.on(asked.paths).asking():
            result, _ = run(asked, runner)
    offered = offer_fixes(result.report, asked.paths, list(call.given.items()))
    if offered.ok:  # Only the user knows their training command, so this is none to paste.
        offered = replace(offered, notes=(*offered.notes, _IF_TRAINING_FAILS))
    if asked.paths:  # A check changes nothing, so a conversion answers.
        reading = {name: call.given[name] for name in _FOR_CONVERT if name in call.given}
        offered = Call("convert", asked.paths, reading).answering(offered, out="aligned")
    return shared.finish(result._replace(report=offered), results)


@dataclass(frozen=True)
class Checking:
    """What is to be checked, and by what."""

    paths: Sequence[str]
    opening: Opening
    options: CheckOptions
    num_classes: int | None
    only_faults: bool = False  # as in `Around`

    @classmethod
    def of(
        cls, call: Call, paths: Iterable[PathLike | Iterable[PathLike]], runner: Runner
    ) -> Checking:
        options = call.build(CheckOptions)
        places: list[PathLike] = []
        for path in paths:
            places += [path] if isinstance(path, str | os.PathLike) else path
        num_classes = call.build(Inputs).num_classes
        if num_classes is not None and not 1 <= num_classes <= 65536:
            raise bad_option(
                f"--num-classes cannot be {num_classes}", "Give the number of classes."
            )
        if options.config is None and options.root is not None:
            raise bad_option("--root applies only with --config", "Leave --root out.")
        in_config = {"num_classes", "ignore_index", "source", "include", "exclude"}
        if options.config is not None and (places or in_config & call.given.keys()):
            advice = (
                "Leave out the paths, --num-classes, --ignore-index, --from, --include and "
                "--exclude."
            )
            raise bad_option("--config names the data and its classes itself", advice)
        if options.config is None and not places:
            places = ["."]
        # The number of classes is what the labels are held to, and no palette to read them with.
        opening = call.opening(purpose="check", takes_all=True, num_classes=None)
        return cls(
            [shared.path_for(path, runner) for path in places], opening, options, num_classes
        )


def run(
    asked: Checking, runner: Runner, moved: Callable[[str], str] = str
) -> tuple[Result, Config | None]:
    """`moved` leads from the labels to a copy of them, which is then checked in their place."""
    opening = asked.opening
    if asked.options.config is not None:
        return _run_on_config(asked, os.fspath(asked.options.config), runner, moved)
    if opening.images and any(is_inside(opening.images, path) for path in asked.paths):
        opening = replace(opening, images=moved(opening.images))
    sources = shared.opened(list(map(moved, asked.paths)), opening, runner)
    expected = _with_options(Expectation(asked.num_classes), asked)
    held = [checking.held_to(s, sources, expected, opening.source) for s in sources]
    if asked.options.ignore_index != "auto":
        ignore = asked.options.ignore_index
        held = [(source, replace(own, ignore_index=ignore)) for source, own in held]
    findings = checking.check_photos(sources, opening)
    return checking.check(held, checking.Around(held[0][1], findings), runner), None


def _with_options(expected: Expectation, asked: Checking) -> Expectation:
    expected = replace(expected, first_id=asked.options.first_id, skip=asked.options.skip)
    if palette := asked.opening.palette:
        return replace(
            expected,
            mask_classes=palette.classes,
            given_classes=palette.classes,
            palette_path=palette.path,
        )
    return expected


def _run_on_config(
    asked: Checking, path: str, runner: Runner, moved: Callable[[str], str]
) -> tuple[Result, Config]:
    from maskconv.trainers.table import read_config

    opening = asked.opening
    root = shared.path_for(asked.options.root or ("." if runner.foreign else ""), runner)
    images = opening.images and shared.path_for(opening.images, runner)
    config = read_config(path, root, opening.decoding.encoding, images)
    config.move_labels(moved)
    expected = _with_options(config.expected, asked)
    classes = expected.given_classes
    # The config says where each photo is. --images only lets it lie there.
    palette = None if classes is None else ClassTable(classes, expected.palette_path)
    opening = replace(opening, images=None, palette=palette)
    sources = open_datasets(config, opening, runner)
    around = checking.Around(
        expected,
        [*config.findings, *checking.check_photos(sources, opening)],
        config.notes,
        config.not_checked,
        config.files_read,
        config.reviews,
        asked.only_faults,
    )
    return checking.check([(source, expected) for source in sources], around, runner), config
