"""A report for the terminal. Every piece of users' text passes through `printable`."""

from __future__ import annotations

import heapq
import textwrap
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from maskconv.messages import count, printable, shorten, some
from maskconv.model import Change, Command, Comparison, Finding, Report
from maskconv.report import comparison, summary

_SHOWN = 5  # findings for each rule
_ROWS = 100
_CASES = 20
_FEW_ROWS = 10
_CODES = {
    "error": "1;31",
    "warning": "1;33",
    "ok": "1;32",
    "bold": "1",
    "dim": "2",
    "command": "36",
}


class Style(NamedTuple):
    color: bool = False
    width: int | None = None  # None: no wrapping, so that grep finds whole messages

    def paint(self, text: str, look: str) -> str:
        return f"\x1b[{_CODES[look]}m{text}\x1b[0m" if self.color else text

    def wrap(self, text: str, indent: str = "") -> str:
        text = printable(text)
        if self.width is None:
            return indent + text
        return textwrap.fill(
            text,
            self.width,
            initial_indent=indent,
            subsequent_indent=indent and indent + "  ",
            break_long_words=False,
            break_on_hyphens=False,
        )


def render(report: Report, style: Style, *, quiet: bool = False) -> str:
    """`quiet` leaves only what makes the run fail."""
    if quiet:
        failing = [f for f in report.findings if report.strict or f.severity == "error"]
        return findings(failing, style)
    blocks = [
        "\n".join(_changes(report.changes, style)),
        findings(report.findings, style, summary.lines_to_type(report)),
    ]
    remarks = [
        *map(summary.dataset_line, report.datasets),
        *report.notes,
        *(f"Not checked: {what}." for what in report.not_checked),
    ]
    verdict = style.paint(f"{summary.verdict(report)}.", "ok" if report.ok else "error")
    result = [f"{verdict} {printable(summary.files_line(report))}."]
    if report.totals:
        result.append(style.wrap(summary.totals_line(report)))
    settings = [
        style.paint(f"{key}: {value}", "bold") + (f"  # {remark}" if remark else "")
        for key, value, remark in summary.settings(report)
    ]
    parts = ([*result, *map(style.wrap, remarks)], list(_table(report, style)), settings)
    steps = [  # A line to type is never wrapped, so that it can be pasted.
        style.paint(printable(step), "command") if summary.is_to_type(step) else style.wrap(step)
        for step in report.next_steps
    ]
    blocks += ["\n".join(lines) for lines in (*parts, steps)]
    blocks += _comparison(report.comparison, report.findings, style) if report.comparison else []
    return "\n\n".join(filter(None, blocks))


def findings(found: Sequence[Finding], style: Style, at_the_end: Collection[str] = ()) -> str:
    """`at_the_end` are the commands that follow the findings, and so are left out here."""
    printed: set[str] = set()  # Run a second time, a command would stop at its own output.
    groups = summary.by_rule(found)
    return "\n\n".join("\n".join(_group(group, style, printed, at_the_end)) for group in groups)


def _changes(changes: Sequence[Change], style: Style) -> Iterator[str]:
    groups: dict[tuple[str, bool, str], list[Change]] = {}
    for change in changes:
        groups.setdefault((change.rule, change.safe, change.result), []).append(change)
    for (rule, is_safe, result), own in groups.items():
        how = count(len(own), "file") + ("" if is_safe else ", with --unsafe")
        yield f"{style.paint('fixed', 'ok')} {style.paint(rule, 'bold')} in {how}"
        yield style.wrap(f"{own[0].path}: {shorten(own[0].message, 300)}", "  ")
        if own[1:]:
            yield style.wrap(f"also {some((change.path for change in own[1:]), 20)}", "  ")
        yield style.wrap(f"done: {shorten(result, 700)}", "  ")


def _group(
    group: list[Finding], style: Style, printed: set[str], at_the_end: Collection[str]
) -> Iterator[str]:
    # Past the first few, a finding is shown only for a command that no other has.
    firsts: dict[tuple[Command, ...], int] = {}
    for number, finding in enumerate(group):
        firsts.setdefault(finding.commands, number)
    more = [number for words, number in firsts.items() if words and number >= _SHOWN]
    first = group[0]
    shown = [*group[:_SHOWN], *(group[number] for number in more[: 4 * _SHOWN])]
    times = f" ({len(group):,} times)" if group[1:] else ""
    yield f"{style.paint(first.severity, first.severity)} {style.paint(first.rule, 'bold')}{times}"
    for finding, following in zip(shown, [*shown[1:], None], strict=True):
        place = summary.place(finding)
        message = shorten(finding.message, 700)
        yield style.wrap(f"{place}: {message}" if place else message, "  ")
        if others := [path for path in finding.files if path != finding.path]:
            yield style.wrap(f"also {some(others, _SHOWN)}", "  ")
        if following is None and len(group) > len(shown):
            yield style.paint(f"  and {len(group) - len(shown):,} more; --json lists all", "dim")
        if following is None or summary.remedy(following) != summary.remedy(finding):
            yield from _hint(finding, style, printed, at_the_end)


def _hint(
    finding: Finding, style: Style, printed: set[str], at_the_end: Collection[str]
) -> Iterator[str]:
    lines = [line for line in finding.command_lines if line not in at_the_end]
    if finding.fix:  # One command corrects them all, so it is not repeated in any form.
        lines = [line for line in lines if line not in printed]
    yield style.wrap(f"fix: {summary.advice(finding, is_followed=bool(lines))}", "  ")
    for line in lines:  # Never wrapped, so that it can be pasted.
        if line in printed:
            yield style.paint("    (the same command as above)", "dim")
        else:
            yield "    " + style.paint(printable(line), "command")
        printed.add(line)


def _comparison(result: Comparison, found: Sequence[Finding], style: Style) -> Iterator[str]:
    """Its blocks."""
    score = comparison.score
    pixels = f"{comparison.unit(result)}s"
    if scores := comparison.scores(result):
        titles: tuple[str, ...] = ("class", "IoU", "Dice", f"{pixels} in TRUTH", "predicted")
        titles += ("IoU by file", "Dice by file") if result.files > 1 else ()
        rows: list[tuple[object, ...]] = [
            (
                r.name,
                score(r.iou),
                score(r.dice),
                r.in_truth,
                r.in_other,
                score(r.item_iou),
                score(r.item_dice),
            )
            for r in scores
        ]
        columns = (result.iou, result.dice, result.item_iou, result.item_dice)
        means = [score(comparison.mean(column.values())) for column in columns]
        rows.append(("mean", *means[:2], "", "", *means[2:]))
        rows = [row[: len(titles)] for row in rows]
        if result.item_hd95:
            titles += ("HD95 in mm",)
            lengths = [*(r.item_hd95 for r in scores), comparison.mean(result.item_hd95.values())]
            rows = [(*row, comparison.length(n)) for row, n in zip(rows, lengths, strict=True)]
        yield _grid(titles, rows, 1, style)
    if cases := comparison.by_case(result.items):
        lines = [(*case[:2], score(case[2]), comparison.length(case[3])) for case in cases[:_CASES]]
        more = f" (--json and --report have all {len(cases):,})" if cases[_CASES:] else ""
        titles = ("case", "class", "Dice", "HD95 in mm")
        yield f"By case, the worst first{more}:\n" + _grid(titles, lines, 2, style)
    if largest := comparison.confusions(result, _SHOWN):
        cells = [(*confusion[:3], summary.percent(confusion.share)) for confusion in largest]
        titles = ("TRUTH has", "predicted as", pixels, "of that class")
        yield "The largest confusions:\n" + _grid(titles, cells, 2, style)
    differing = (item for item in result.items if item.pixels_differing)
    worst = heapq.nlargest(_SHOWN, differing, key=lambda item: item.badness)
    if worst and not cases:
        files = [
            (f.name, f.pixels_differing, summary.percent(f.share_differing), score(f.mean_iou))
            for f in worst
        ]
        titles = ("file", f"{pixels} differing", "of the file", "mean IoU")
        yield "The worst files:\n" + _grid(titles, files, 1, style)
    headline = style.paint(f"{comparison.headline(result, found)}.", "bold")
    yield "\n".join([headline, *map(style.wrap, comparison.details(result))])


def _grid(titles: Sequence[str], rows: Sequence[Sequence[object]], left: int, style: Style) -> str:
    """The first `left` columns hold users' text."""
    columns = [
        [
            f"{cell:,}" if isinstance(cell, int) else shorten(printable(str(cell)), 70)
            for cell in own
        ]
        for own in zip(titles, *rows, strict=True)
    ]
    return "\n".join(_lines([_pad(own, n < left) for n, own in enumerate(columns)], style))


def _lines(padded: list[list[str]], style: Style) -> list[str]:
    header, *rows = ("  ".join(cells).rstrip() for cells in zip(*padded, strict=True))
    return [style.paint(header, "dim"), *rows]


def _table(report: Report, style: Style) -> Iterator[str]:
    classes = report.classes
    if len(classes) > _ROWS:
        classes = tuple(row for row in classes if row.files)[:256]
    if report.findings and len(classes) > _ROWS:  # It would push them off the screen.
        classes = classes[:_FEW_ROWS]
    if not classes:
        return
    columns = {
        "index": [str(row.index) for row in classes],
        "id": [str(row.id) for row in classes] if report.detector else [],
        "class": [shorten(printable(row.name), 40) for row in classes],
    }
    if report.files.read:
        has_objects = any(row.objects for row in classes)
        has_pixels = any(row.pixels for row in classes)  # A box detector's are not drawn.
        columns |= {
            f"{summary.unit(report)}s": [
                f"{row.pixels:,}" if has_pixels else "-" for row in classes
            ],
            "share": [summary.percent(row.share) if has_pixels else "-" for row in classes],
            "files": [f"{row.files:,}" for row in classes],
            "objects": [f"{row.objects:,}" if has_objects else "-" for row in classes],
        }
    padded = [_pad([title, *cells], title == "class") for title, cells in columns.items() if cells]
    yield from _lines(padded, style)
    if hidden := len(report.classes) - len(classes):
        yield style.paint(f"and {hidden:,} more classes; --json lists all", "dim")


def _pad(cells: list[str], left: bool) -> list[str]:
    widths = [sum(map(_columns, cell)) for cell in cells]
    gaps = [" " * (max(widths) - width) for width in widths]
    return [cell + gap if left else gap + cell for cell, gap in zip(cells, gaps, strict=True)]


def _columns(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
