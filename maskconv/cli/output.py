"""Running a command's function, and turning its result into output and an exit status."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NoReturn, TextIO

import click

from maskconv.cli.flags import require_once
from maskconv.cli.windows import shows_color
from maskconv.messages import printable
from maskconv.model import Finding, LabelError, Report
from maskconv.report import text

_INTERRUPTED = 130

Result = Report | str | tuple[Report, int]  # The number is an exit status of the command's own.


def run(
    function: Callable[..., Result],
    *,
    json: bool = False,
    quiet: bool = False,
    list_bad: bool = False,
    **flags: Any,
) -> NoReturn:
    # A flag that was not given is left out, so the defaults are the Python functions' own.
    given = {name: v for name, v in flags.items() if v is not None and v is not False and v != ()}
    # Only here is it known which flags the command has, so no hint further down names --resume.
    # A run with --overwrite is simply repeated, since the two flags contradict each other.
    can_resume = "resume" in flags and not flags["dry_run"] and not flags["overwrite"]
    try:
        require_once(given)
        result = function(**given, progress=not quiet)
    except LabelError as error:
        findings = _with_resume(error) if can_resume else error.findings
        if json:
            _print_json(Report(findings))
        else:
            _print(text.findings(findings, _style(sys.stderr)), err=True)
        sys.exit(2)
    except KeyboardInterrupt:
        resume = " Add --resume to finish." if can_resume else ""
        _print(f"Stopped.{resume}", err=True)
        sys.exit(_INTERRUPTED)

    status = None
    if isinstance(result, tuple):
        result, status = result
    report = Report(notes=(result,)) if isinstance(result, str) else result
    style = _style(sys.stdout)
    if json:
        _print_json(report)
    elif isinstance(result, str):
        _print(
            "\n".join(line if line[:1] == " " else style.wrap(line) for line in result.split("\n"))
        )
    elif list_bad:
        for path in report.bad_paths:
            # xargs needs the name as it is on disk, unless it would pass for two.
            exact = not sys.stdout.isatty() and "\n" not in path and os.path.lexists(path)
            click.echo(os.fsencode(path) if exact else printable(path))
    else:
        _print(text.render(report, style, quiet=quiet))
    sys.exit(status or (0 if report.ok else 1))


def _with_resume(error: LabelError) -> tuple[Finding, ...]:
    from maskconv.runner.mapping import is_breakdown

    if not is_breakdown(error):
        return error.findings
    remark = "Add --resume to keep what is already done."
    return tuple(replace(finding, remark=remark) for finding in error.findings)


def _style(stream: TextIO) -> text.Style:
    if not stream.isatty():
        return text.Style()
    import shutil

    color = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    color = color and shows_color(stream)
    return text.Style(color, max(40, min(100, shutil.get_terminal_size().columns - 1)))


def _print(message: str, *, err: bool = False) -> None:
    stream = sys.stderr if err else sys.stdout
    if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
        try:  # On Windows, a file or a pipe gets the system's code page, which others expect too.
            message.encode(stream.encoding)
        except UnicodeEncodeError:  # But with escapes in its names, a command would not run.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if message:
        click.echo(message, err=err, color=True)


def _print_json(report: Report) -> None:
    import json

    click.echo(json.dumps(report.to_dict()))
