"""Applying the fixes that findings carry: the very conversions that their hints print."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from tempfile import TemporaryDirectory

from maskconv.commands.conversion import conversion
from maskconv.commands.convert import remap_keywords
from maskconv.commands.fixing.copy import Copy
from maskconv.commands.opening import Located, find_source
from maskconv.commands.palette import draft_palette
from maskconv.dataset.folders import Folder
from maskconv.files.atomic import writing
from maskconv.files.listing import common_folder, join, relative
from maskconv.files.text import read_bytes
from maskconv.formats.table import PLAIN_MASKS, format_named
from maskconv.model import Change, Finding, Fix, LabelError
from maskconv.options import Decoding, Keywords
from maskconv.pipeline.convert import convert
from maskconv.pipeline.sources import Source
from maskconv.runner.mapping import Runner, is_breakdown


def apply_all(
    findings: Sequence[Finding], copy: Copy, decoding: Decoding, runner: Runner, *, unsafe: bool
) -> list[Change]:
    """One fix for each file. Another may have been judged on what that file held before."""
    groups: dict[Fix, list[Finding]] = {}
    for finding in findings:
        if finding.correction and finding.fix in (("safe", "unsafe") if unsafe else ("safe",)):
            groups.setdefault(finding.correction, []).append(finding)
    changes: list[Change] = []
    done: set[str] = set()
    for fix, own in sorted(
        groups.items(), key=lambda pair: (not pair[0].safe, not pair[0].command)
    ):
        fixes = {
            id(finding.correction): finding.correction for finding in own if finding.correction
        }.values()
        files = list(dict.fromkeys(path for one in fixes for path in one.files))
        if not done.isdisjoint(map(copy.name_of, [*files, *(finding.path for finding in own)])):
            continue
        fix = replace(fix, files=tuple(files))
        if fix.editor:
            results = _edited(fix, decoding, unsafe)
        else:
            results = _converted(fix, copy, decoding, runner)
        causes: dict[str, list[Finding]] = {}
        for finding in own:
            for path in finding.files or [finding.path]:
                causes.setdefault(os.path.abspath(path), []).append(finding)
        for path, content, suffix in results:
            if copy.replace(path, content, suffix):
                done.add(name := copy.name_of(path))
                rules = {f.rule: f for f in causes.get(os.path.abspath(path), own[:1])}
                changes += (Change(name, rule, f.message, fix.safe) for rule, f in rules.items())
    return changes


def _edited(fix: Fix, decoding: Decoding, unsafe: bool) -> Iterator[tuple[str, bytes, str]]:
    edit = format_named(fix.editor).edit
    assert edit, fix.editor
    for path in fix.files:
        yield path, edit(path, dict(fix.options), decoding, unsafe), ""


def _converted(
    fix: Fix, copy: Copy, decoding: Decoding, runner: Runner
) -> Iterator[tuple[str, bytes, str]]:
    """Nothing, unless every file converts: a part of the files must not get other numbers."""
    keywords = {
        "max_pixels": decoding.max_pixels,
        "encoding": decoding.encoding,
        **dict(fix.options),
    }
    if fix.command == "rgb2index":
        keywords |= {"source": "rgb", "target": PLAIN_MASKS}
    elif fix.command == "remap" and fix.files:
        keywords |= {"source": "ids", "target": PLAIN_MASKS}
    elif fix.command == "remap":
        keywords |= remap_keywords(fix.path, keywords)
    source, target = str(keywords.pop("source")), str(keywords.pop("target"))
    with writing(copy.folder):
        temporary = TemporaryDirectory(dir=os.path.dirname(copy.folder), ignore_cleanup_errors=True)
    with temporary as scratch:
        out = os.path.join(scratch, "out")
        try:
            if fix.palette_from:
                keywords["palette"] = draft_palette(fix.palette_from, scratch, workers=1).out
            located = _locate(fix, source, keywords, runner)
            asked = conversion([located], out, target, keywords, runner)
            asked = replace(asked, sources=list(map(_with_names_kept, asked.sources)))
            if not convert(asked, runner).result.report.ok:
                return
        except LabelError as error:
            if is_breakdown(error):
                raise
            return  # Its finding stays, and is reported with what is left.
        dataset = asked.sources[0].dataset
        if fix.files:
            for item in dataset.items:
                yield item.path, read_bytes(join(out, f"{item.key}.png")), ".png"
        else:
            names = asked.target.writer.documents(dataset, asked.target.writing)
            for path, name in zip(dataset.other_files, names, strict=False):
                yield path, read_bytes(join(out, name)), ""


def _with_names_kept(source: Source) -> Source:
    """A conversion cuts a path that leads out of the dataset. A fix changes only the fault."""
    items = [item._replace(photo=item.photo._replace(refusal="")) for item in source.dataset.items]
    return replace(source, dataset=replace(source.dataset, items=items))


def _locate(fix: Fix, source: str, keywords: Keywords, runner: Runner) -> Located:
    if not fix.files:
        return find_source(fix.path, source, keywords, runner, as_it_is=True)
    root = common_folder(map(os.path.abspath, fix.files))
    names = sorted(relative(path, root) for path in fix.files)
    return Located(source, format_named(source), Folder(root, root, names))
