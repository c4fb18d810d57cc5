"""The page's own sentences, and messages taken apart for it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from maskconv.messages import count, shorten, some
from maskconv.model import ClassStats, Report, has_error
from maskconv.report.summary import percent

# A label in quotes is matched first, so that the backticks in it stay as they are.
_CODE = re.compile(r"""(?<!\w)'[^']*'|(?<!\w)"[^"]*"|(?<![\w/\\])`([^`]+)`(?!\w)""")


def pieces(text: str) -> list[str]:
    """Plain text and code in turn."""
    parts = []
    start = 0
    for match in _CODE.finditer(text):
        if match[1]:
            parts += [text[start : match.start()], match[1]]
            start = match.end()
    return [*parts, text[start:]]


def headline(report: Report) -> str:
    if report.is_of_copy:
        return _about_copy(report)
    if has_error(report.findings):
        if report.out is not None:
            return "The conversion has errors. Fix them before you train"
        return "Do not train yet: these labels have errors"
    done = "The labels were converted" if report.files.written else "The labels have no errors"
    if not report.findings:
        return done
    if report.strict:
        return "This run fails because it has warnings, and --strict is on"
    return f"{done}, but read the warnings"


def _about_copy(report: Report) -> str:
    files = len({change.path for change in report.changes})
    verb = "was" if files == 1 else "were"
    done = f"{count(files, 'file')} {verb if report.out else 'would be'} corrected"
    if has_error(report.findings):
        return f"{done}, but errors are left. Do not train yet"
    return f"{done}, but read the warnings" if report.findings else f"{done}, and no fault is left"


def about_rare_classes(rows: Sequence[ClassStats]) -> list[str]:
    def named(row: ClassStats) -> str:
        return shorten(row.name, 40)

    used = sorted((row for row in rows if row.files), key=lambda row: (row.pixels, row.objects))
    sentences = []
    if len(used) > 2:
        amounts = (
            f"{named(row)} ({percent(row.share) if row.pixels else count(row.objects, 'object')}, "
            f"in {count(row.files, 'file')})"
            for row in used[: min(3, len(used) // 2)]
        )
        lead = "classes are" if len(used) > 3 else "class is"
        sentences.append(f"The rarest {lead} {some(amounts)}.")
    if empty := [named(row) for row in rows if not row.files]:
        verb = "occur" if empty[1:] else "occurs"
        sentences.append(f"{count(len(empty), 'class')} {verb} in no file: {some(empty, 12)}.")
    return sentences
