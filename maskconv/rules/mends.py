"""The commands that mend masks. They depend on which other files share a fault."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from maskconv.files.listing import common_folder, stem
from maskconv.job import Job
from maskconv.model import Finding
from maskconv.phrases import command, path_word
from maskconv.rules import masks

_STORAGE_RULES = {
    rule.name
    for rule in (
        masks.REPEATED_CHANNELS,
        masks.LOW_BIT_MASK,
        masks.WIDE_MASK,
        masks.PALETTE_READ_AS_GRAY,
    )
}
THEN_REPLACE = "then put the result in place of the original:"


def fixed_folder(path: str) -> str:
    """Where a mended copy goes. A split's name keeps `train/lbl` and `valid/lbl` apart."""
    parts = os.path.normpath(path if os.path.isdir(path) else stem(path)).split(os.sep)
    parts = (
        parts[-2:] if parts[1:] and parts[-2].startswith(("train", "val", "test")) else parts[-1:]
    )
    names = [part for part in parts if part.strip(".") and ":" not in part]
    return os.path.join("fixed", "-".join(names) or "labels")


def scope(paths: Sequence[str]) -> str:
    """What to give a command so that it reads all of these."""
    return paths[0] if len(paths) == 1 else common_folder(paths)


def convert_command(verb: str, path: str, *flags: object) -> str:
    return command(verb, path_word(path), *flags, "-o", fixed_folder(path))


def mend_command(coco_path: str) -> str:
    """The end of a hint. Not `remap`, whose new category ids would set this split apart."""
    flags = ("--from", "coco", "--to", "coco", "--mend", "-o", fixed_folder(coco_path) + "-mended")
    return f", {THEN_REPLACE}{command('convert', path_word(coco_path), *flags)}"


def renumbering(path: str, *, densely: bool) -> str:
    """How to turn the values of masks into indices. Without a palette, `remap` counts them off."""
    if densely:
        return f"Number them densely, {THEN_REPLACE}{convert_command('remap', path)}"
    draft = command("palette", path_word(path), "--from", "ids", "-o", fixed_folder(path) + ".yml")
    return f"Draft a palette, give each value its `index` there, and run `maskconv remap`:{draft}"


def by_color(path: str, palette: str | None, *flags: object, draft_from: str = "") -> str:
    """rgb2index, after drafting a palette if there is none."""
    draft = ""
    if palette is None:
        palette = fixed_folder(draft_from or path) + ".yml"
        draft = command("palette", path_word(draft_from or path), "-o", palette)
    return draft + convert_command("rgb2index", path, "--palette", path_word(palette), *flags)


def with_commands(
    findings: Sequence[Finding], paths: Iterable[str], palette: str | None
) -> Iterator[Finding]:
    """`paths` are all the masks checked, and `palette` a file with their colors, if any."""
    in_folder = Counter(map(os.path.dirname, paths))
    faulty = Counter((finding.rule, os.path.dirname(finding.path)) for finding in findings)
    whole = {key for key, number in faulty.items() if number == in_folder[key[1]] > 1}
    hints: dict[tuple[str, str], str] = {}
    # One draft for all files, so that a color gets one index in every file and split.
    by_colors = (masks.COLOR_MASK.name, masks.LOSSY_MASK.name)
    colored = sorted({finding.path for finding in findings if finding.rule in by_colors})
    shared = scope(colored) if colored else ""
    review = "Draft a palette once, and check its order. "
    if len(colored) < in_folder.total():
        review = "Draft a palette once, and give each color the `index` that the other masks use. "
    for finding in findings:
        rule, folder = finding.rule, os.path.dirname(finding.path)
        if rule not in (*_STORAGE_RULES, *by_colors):
            yield finding
            continue
        path = (folder or ".") if (rule, folder) in whole else finding.path
        if (rule, path) not in hints:
            hints[rule, path] = _hint(rule, path, palette, shared, "" if palette else review)
        yield replace(finding, hint=hints[rule, path])


def with_ignoring(finding: Finding, job: Job) -> Finding:
    """For a few stray values, which are better ignored than guessed."""
    classes = job.num_classes or 256
    if finding.rule != masks.VALUE_OUT_OF_RANGE.name or job.ignore_index != 255 or classes > 255:
        return finding
    flags = ("--from", "index", "--to", "index", "--num-classes", classes, "--unknown", "ignore")
    ignoring = convert_command("convert", finding.path, *flags)
    return replace(finding, hint=f"{finding.hint} Or ignore them, {THEN_REPLACE}{ignoring}")


def _hint(rule: str, path: str, palette: str | None, draft_from: str, review: str) -> str:
    if rule in _STORAGE_RULES:
        rewrite = convert_command("convert", path, "--from", "index", "--to", "index")
        return f"Save it as 8-bit gray, {THEN_REPLACE}{rewrite}"
    if rule == masks.COLOR_MASK.name:
        convert = by_color(path, palette, draft_from=draft_from)
        return f"{review}Convert it, {THEN_REPLACE}{convert}"
    recover = by_color(path, palette, "--unknown", "repair", draft_from=draft_from)
    return (
        "Export it again as PNG if you can. If it shows colors or black and white, they can be "
        f"recovered. {review}Convert it, {THEN_REPLACE}{recover}"
    )
