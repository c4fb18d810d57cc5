"""Applying the fixes that findings carry to the copy."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import NamedTuple

from maskconv.commands.call import Call
from maskconv.commands.conversion import Output, conversion, rewritten_format, writer_for
from maskconv.commands.fixing.copy import Copy
from maskconv.commands.palette import draft_palette
from maskconv.dataset.folders import Folder
from maskconv.dataset.items import Item, Photo
from maskconv.files.atomic import writing
from maskconv.files.listing import TIFF_SUFFIXES, common_folder, join, relative, split_suffix
from maskconv.files.text import read_bytes
from maskconv.files.volumes.reading import is_volume
from maskconv.formats.table import format_named
from maskconv.model import Change, Convert, Edit, Finding, Fix, LabelError
from maskconv.opening.datasets import open_files
from maskconv.opening.source import Source
from maskconv.options import Decoding
from maskconv.pipeline.conversion import Conversion
from maskconv.pipeline.convert import convert
from maskconv.report.changes import what_was_done
from maskconv.runner.mapping import Runner, is_breakdown


class _Corrected(NamedTuple):
    path: str
    content: bytes
    suffix: str = ""  # the one that the file must get


def apply_all(
    findings: Sequence[Finding], copy: Copy, decoding: Decoding, runner: Runner, *, unsafe: bool
) -> list[Change]:
    """One fix for each file. Another may have been judged on what that file held before."""
    changes: list[Change] = []
    done: set[str] = set()
    for fix, solved in _in_order(findings, unsafe):
        touched = [*fix.files, *(finding.path for finding in solved)]
        if not done.isdisjoint(map(copy.name_of, touched)):
            continue
        if isinstance(fix.action, Edit):
            results = _edited(fix.action, fix.files, decoding, unsafe)
        else:
            results = _converted(fix.action, fix.files, copy, decoding, runner)
        causes = _by_file(solved)
        for path, content, suffix in results:
            if not copy.replace(path, content, suffix):
                continue
            name = copy.name_of(path)
            done.add(name)
            by_rule = {f.rule: f for f in causes.get(os.path.abspath(path), solved[:1])}
            result = what_was_done(fix.action, file_type=_file_type(copy.path_of(path)))
            for finding in by_rule.values():
                changes.append(Change.of(finding, copy.folder, name, result, safe=fix.is_safe))
    return changes


def _file_type(path: str) -> str:
    if is_volume(path):
        return "volume"
    return "GeoTIFF" if path.lower().endswith(TIFF_SUFFIXES) else "PNG"


def _in_order(findings: Sequence[Finding], unsafe: bool) -> list[tuple[Fix, list[Finding]]]:
    """Each fix to apply, with all of its files and findings. The safe ones come first."""
    wanted = ("safe", "unsafe") if unsafe else ("safe",)
    groups: dict[tuple[Fix, tuple[str, ...]], list[Finding]] = {}
    for finding in findings:
        if (fix := finding.correction) and finding.fix in wanted:
            # Files that are rewritten together get one list of classes, so each group stays apart.
            group = fix.files if _rewrites_documents(fix.action) else ()
            groups.setdefault((fix, group), []).append(finding)
    jobs = [(replace(fix, files=_files_of(solved)), solved) for (fix, _), solved in groups.items()]
    return sorted(jobs, key=lambda job: (not job[0].is_safe, _comes_last(job[0].action)))


def _rewrites_documents(action: Convert | Edit) -> bool:
    return isinstance(action, Convert) and not format_named(action.target).holds.pixels


def _comes_last(action: Convert | Edit) -> bool:
    """A mask gets another grid only once its values are right."""
    return isinstance(action, Convert) and bool(action.resize or action.onto)


def _files_of(findings: Sequence[Finding]) -> tuple[str, ...]:
    # Many findings share one fix, whose list is read only once.
    fixes = {id(f.correction): f.correction for f in findings if f.correction}
    return tuple(dict.fromkeys(path for fix in fixes.values() for path in fix.files))


def _by_file(findings: Sequence[Finding]) -> dict[str, list[Finding]]:
    by_file: dict[str, list[Finding]] = {}
    for finding in findings:
        for path in finding.files or [finding.path]:
            by_file.setdefault(os.path.abspath(path), []).append(finding)
    return by_file


def _edited(
    action: Edit, files: Sequence[str], decoding: Decoding, unsafe: bool
) -> Iterator[_Corrected]:
    edit = format_named(action.format).edit
    assert edit, action.format
    for path in files:
        # The voxels of a detached header now follow it in one file.
        suffix = split_suffix(path)[1].lower()
        new_suffix = suffix.replace(".nhdr", ".nrrd") if suffix.endswith(".nhdr") else ""
        yield _Corrected(path, edit(path, action, decoding, unsafe), new_suffix)


def _converted(
    action: Convert, files: Sequence[str], copy: Copy, decoding: Decoding, runner: Runner
) -> Iterator[_Corrected]:
    """Nothing, unless every file converts: a part of the files must not get other numbers."""
    with writing(copy.folder):
        temporary = TemporaryDirectory(dir=os.path.dirname(copy.folder), ignore_cleanup_errors=True)
    with temporary as scratch:
        out = os.path.join(scratch, "out")
        try:
            if action.palette_from:
                drafted = draft_palette(action.palette_from, scratch, workers=1)
                action = replace(action, palette=drafted.out)
            asked = _conversion(action, files, out, decoding, runner)
            asked = replace(asked, sources=list(map(_with_names_kept, asked.sources)))
            if not convert(asked, runner).result.report.ok:
                return
        except LabelError as error:
            if is_breakdown(error):
                raise
            return  # Its finding stays, and is reported with what is left.
        dataset = asked.sources[0].dataset
        if _rewrites_documents(action):
            names = asked.target.writer.documents(dataset, asked.target.writing)
            for path, name in zip(dataset.other_files, names, strict=False):
                yield _Corrected(path, read_bytes(join(out, name)))
        else:
            for item in dataset.items:
                yield _corrected_mask(item, out, item.label_suffix or ".png")


def _corrected_mask(item: Item, out: str, suffix: str) -> _Corrected:
    geotiff = join(out, f"{item.key}.tif")
    if not os.path.isfile(geotiff):
        return _Corrected(item.path, read_bytes(join(out, item.key + suffix)), suffix)
    return _Corrected(item.path, read_bytes(geotiff), "" if _is_tiff(item) else ".tif")


def _staying_png(item: Item) -> Item:
    return item._replace(label_suffix=".png") if item.path.lower().endswith(".png") else item


def _is_tiff(item: Item) -> bool:
    return item.path.lower().endswith(TIFF_SUFFIXES)


def _conversion(
    action: Convert, files: Sequence[str], out: str, decoding: Decoding, runner: Runner
) -> Conversion:
    """Of exactly these files, and of nothing that lies beside them."""
    call = Call("", (), action.keywords()).but(encoding=decoding.encoding)
    if action.onto:
        call = call.but(align="map", no_data="keep")
    output = Output.of(call, out, action.target)
    options = call.opening(decoding=decoding, keeps_folders=True)
    options = replace(options, rewritten=rewritten_format(output, options))
    root = common_folder(map(os.path.abspath, files))
    folder = Folder(root, root, sorted(relative(path, root) for path in files))
    source = open_files(action.source, folder, options, runner)
    if source.format.holds.pixels and not _comes_last(action):  # A world file then still fits.
        source = source.with_dataset(items=list(map(_staying_png, source.dataset.items)))
    if action.onto:
        items = [item._replace(photo=Photo(path=action.onto)) for item in source.dataset.items]
        source = source.with_dataset(items=items)
    writer = writer_for(action.target, rewrites=action.source == options.rewritten)
    return conversion([source], options, output, writer)


def _with_names_kept(source: Source) -> Source:
    """A conversion cuts a path that leads out of the dataset. A fix changes only the fault."""
    items = [item._replace(photo=item.photo._replace(refusal="")) for item in source.dataset.items]
    return replace(source, dataset=replace(source.dataset, items=items))
