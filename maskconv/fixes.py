"""From a finding's fix to the command in its hint. No other code writes such a command."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from maskconv.messages import command_line, count, dimensions, path_word
from maskconv.model import Command, Finding, Fix
from maskconv.options import Keywords, flag_name

FIXED = "fixed"
_NOT_FOR_THE_COMMAND = ("report", "progress", "executor", "scheduler", "workers")


def fix_by(command: str, path: str, *, safe: bool, **keywords: object) -> Fix:
    """`keywords` are those of `maskconv.convert`. One that is None, False or empty is left out."""
    options = []
    for name, value in keywords.items():
        if isinstance(value, Mapping):
            value = ",".join(f"{old}={new}" for old, new in value.items())
        elif isinstance(value, list):
            value = tuple(value)
        if value is not None and value is not False and value not in ((), ""):
            options.append((name, value))
    return Fix(command, path, tuple(options), safe)


def edit_by(editor: str, files: Sequence[str], *, safe: bool, **asked: object) -> Fix:
    return Fix("", "", tuple(asked.items()), safe, files=tuple(files), editor=editor)


def fix_steps(findings: Sequence[Finding], paths: Sequence[str], keywords: Keywords) -> list[str]:
    """How many of these findings `maskconv fix` corrects, and the command that does it."""
    safe, unsafe = (sum(f.fix == kind for f in findings) for kind in ("safe", "unsafe"))
    if not safe and not unsafe:
        return []
    if safe:
        lead = f"`maskconv fix` can correct {count(safe, 'finding')} without losing anything"
        lead += f", and {unsafe:,} more with --unsafe." if unsafe else "."
    else:
        lead = (
            f"`maskconv fix --unsafe` can correct {count(unsafe, 'finding')}, but may lose detail."
        )
    given = {name: value for name, value in keywords.items() if name not in _NOT_FOR_THE_COMMAND}
    if not isinstance(given.get("palette", ""), str | os.PathLike):  # No command can name it.
        return [lead]
    options = [(name, _as_typed(name, value)) for name, value in given.items()]
    words = [*map(path_word, paths), *_flags([*options, ("unsafe", not safe)])]
    # The commands in hints write under FIXED, and `fix` needs a folder that is new.
    has_command = any(finding.correction and finding.correction.command for finding in findings)
    out = _free(f"{FIXED}-copy" if has_command else FIXED, set())
    line = command_line(["fix", *words, "-o", out])
    return [
        f"{lead} It writes a corrected copy, and leaves your files as they are:",
        f"  {line}",
    ]


def _as_typed(name: str, value: object) -> object:
    if value is None:
        return "none"
    if name == "size" and isinstance(value, tuple | list):
        return dimensions((value[0], value[1]))
    return tuple(value) if isinstance(value, list | set) else value


def with_commands(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Findings with one fix share one command, and each command has a new folder of its own."""
    commands: dict[Fix, tuple[Command, ...]] = {}
    taken: set[str] = set()
    result = []
    for finding in findings:
        if (fix := finding.correction) and not fix.command:
            flag = "" if fix.safe else " --unsafe"
            finding = replace(
                finding, advice=f"{finding.advice} `maskconv fix{flag}` can correct this."
            )
        elif fix:
            if fix not in commands:
                commands[fix] = _command(fix, _new_folder(fix.path, taken))
            advice = f"{finding.advice} Run this, then put the result in place of the original:"
            finding = replace(finding, advice=advice, commands=commands[fix])
        result.append(finding)
    return tuple(result)


def _command(fix: Fix, out: str) -> tuple[Command, ...]:
    words = [fix.command, path_word(fix.path), *_flags(fix.options)]
    if not fix.palette_from:
        return ((*words, "-o", out),)
    palette = os.path.join(out, "palette.yml")
    create = ("palette", path_word(fix.palette_from), "-o", palette)
    return create, (*words, "--palette", palette, "-o", out)


def _flags(options: Iterable[tuple[str, object]]) -> Iterator[str]:
    for name, value in options:
        flag = flag_name(name)
        if isinstance(value, bool):
            yield from [flag] if value else []
            continue
        for one in value if isinstance(value, tuple) else (value,):
            yield flag
            yield str(one)


def _new_folder(path: str, taken: set[str]) -> str:
    """A split's name keeps `train/lbl` and `valid/lbl` apart, and a number the rest."""
    parts = os.path.normpath(path if os.path.isdir(path) else os.path.splitext(path)[0])
    names = [part for part in parts.split(os.sep) if part.strip(".") and ":" not in part]
    in_split = len(names) > 1 and names[-2].startswith(("train", "val", "test"))
    # The result must not land among the labels that an earlier fix wrote.
    top = f"{FIXED}-again" if names[:1] == [FIXED] else FIXED
    first = os.path.join(top, "-".join(names[-2:] if in_split else names[-1:]) or "labels")
    return _free(first, taken)


def _free(first: str, taken: set[str]) -> str:
    candidates = itertools.chain([first], (f"{first}-{number}" for number in itertools.count(2)))
    folder = next(f for f in candidates if f.casefold() not in taken and not os.path.lexists(f))
    taken.add(folder.casefold())
    return folder
