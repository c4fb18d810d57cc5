"""From the fixes that findings carry to the commands in their hints."""

from __future__ import annotations

import itertools
import os
from collections.abc import Collection, Sequence
from dataclasses import replace

from maskconv.messages import command_line, count, path_word
from maskconv.model import Command, Convert, Finding, Fix, Report, Safety, to_type
from maskconv.options import as_flags

Options = Sequence[tuple[str, object]]  # the keywords that the user gave, with their values

FIXED = "fixed"
_NOT_FOR_A_COMMAND = ("report", "progress", "executor", "scheduler", "workers")
# What `convert` needs of a check's options in order to read the same files.
_FOR_READING = ("include", "exclude", "encoding", "max_pixels")


def offer_fixes(
    report: Report,
    paths: Sequence[str],
    options: Options,
    kinds: Collection[Safety] = tuple(Safety),
) -> Report:
    """The report of a check, with a command for each fix of these kinds.

    Each `maskconv fix` command is also added to the next steps, where it is shown once.
    """
    commands = {
        Safety.SAFE: fix_command(paths, options, unsafe=False),
        Safety.UNSAFE: fix_command(paths, options, unsafe=True),
    }

    def with_command(finding: Finding) -> Finding:
        fix = finding.correction
        if fix is None or fix.safety not in kinds:
            return finding
        if fix.safety is Safety.CHOICE:
            command: Command | None = _convert_command(fix, paths, options)
        else:
            command = commands[fix.safety]
        return replace(finding, commands=(command,)) if command else finding

    findings = tuple(map(with_command, report.findings))
    safeties = [finding.correction.safety for finding in findings if finding.correction]
    safe = safeties.count(Safety.SAFE) if Safety.SAFE in kinds else 0
    unsafe = safeties.count(Safety.UNSAFE) if Safety.UNSAFE in kinds else 0
    steps = list(report.next_steps)
    if safe:
        lead = f"`maskconv fix` can correct {count(safe, 'finding')} without losing anything."
        steps += _steps(lead, commands[Safety.SAFE])
    if unsafe:
        which = f"those and {unsafe:,} more" if safe else count(unsafe, "finding")
        lead = f"`maskconv fix --unsafe` can correct {which}, but may lose detail."
        steps += _steps(lead, commands[Safety.UNSAFE])
    return replace(report, findings=findings, next_steps=tuple(steps))


def _steps(lead: str, command: Command | None) -> list[str]:
    if command is None:
        return [lead]
    promise = "It writes a corrected copy, and leaves your files as they are:"
    return [f"{lead} {promise}", to_type(command_line(command))]


def fix_command(paths: Sequence[str], options: Options, *, unsafe: bool) -> Command | None:
    """None where the palette is an object in Python, which no command can name."""
    given = {name: value for name, value in options if name not in _NOT_FOR_A_COMMAND}
    if not isinstance(given.get("palette", ""), str | os.PathLike):
        return None
    given["unsafe"] = unsafe
    # A report may offer both commands, and either must run after the other.
    out = _new_folder(f"{FIXED}-unsafe" if unsafe else FIXED)
    return ("fix", *map(path_word, paths), *as_flags(list(given.items())), "-o", out)


def _convert_command(fix: Fix, paths: Sequence[str], options: Options) -> Command:
    """For a choice. It converts the whole dataset, so that all of its masks keep one meaning."""
    assert isinstance(fix.action, Convert)
    files = [os.path.abspath(file) for file in fix.files]
    places = [path for path in paths if _holds_any(path, files)]
    if not places:  # A config has led to the files.
        places = [os.path.commonpath(files)]
    reading = [(name, value) for name, value in options if name in _FOR_READING]
    flags = as_flags([*fix.action.keywords().items(), *reading])
    return ("convert", *map(path_word, places), *flags, "-o", _new_folder("converted"))


def _holds_any(path: str, files: Sequence[str]) -> bool:
    whole = os.path.abspath(path)
    inside = os.path.join(whole, "")
    return any(file == whole or file.startswith(inside) for file in files)


def _new_folder(name: str) -> str:
    numbered = (f"{name}-{number}" for number in itertools.count(2))
    return next(path for path in itertools.chain([name], numbered) if not os.path.lexists(path))
