"""`watch`: what the loss really gets, and who made it."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from maskconv.commands.check import check
from maskconv.messages import near_match
from maskconv.model import LabelError, Report, has_error
from maskconv.options import bad_option, build, option
from maskconv.watch import probe, running, silent
from maskconv.watch.diagnosis import COMMAND_FAILED, NO_LOSS_SEEN, Diagnosis


def _steps(given: int | None) -> int | None:
    if given is not None and given < 1:
        raise bad_option(f"--steps cannot be {given}", "Give the number of batches, from 1 up.")
    return given


def _rules_to_skip(given: Sequence[str]) -> tuple[str, ...]:
    names = tuple(name for names in given for name in names.split(","))
    known = [rule.name for rule in (*silent.RULES, NO_LOSS_SEEN)]
    for name in names:
        if name not in known:
            advice = f"{near_match(name, known)}It can skip {', '.join(known)}."
            raise bad_option(f"watch cannot skip {name!r}", advice)
    return names


@dataclass(frozen=True)
class WatchOptions:
    steps: int | None = option(
        None, "Stop the training after this many good batches.", "N", type=int, parse=_steps
    )
    skip: tuple[str, ...] = option(
        (),
        "Let the training go on with this fault that never crashes. You can repeat the flag.",
        "RULE",
        repeatable=True,
        parse=_rules_to_skip,
    )


def watch_command(
    command: Sequence[str], options: WatchOptions, *, to_stderr: bool
) -> tuple[Report, int]:
    """The report and the exit code. `to_stderr` sends the command's own output there."""
    if not command:
        advice = "Write it after --, as in `maskconv watch -- python train.py`."
        raise bad_option("watch needs the command that trains", advice)
    with running.probe_folder(options.steps) as folder:
        diagnosis = Diagnosis(folder, check, options.skip)
        code = running.run(command, folder, diagnosis.has_found_a_fault, to_stderr=to_stderr)
        failure = 0 if diagnosis.was_stopped else code
        report = diagnosis.report(failure)
    has_fault = has_error(f for f in report.findings if f.rule != COMMAND_FAILED.name)
    return report, 1 if has_fault else failure


@contextmanager
def watch(*, steps: int | None = None, skip: str | Iterable[str] = ()) -> Iterator[None]:
    """Watch the training inside this `with` block, and raise `LabelError` at a fault.

    With `steps`, the block ends after that many good batches. Warnings go to `warnings.warn`.
    """
    options = build(WatchOptions, {"steps": steps, "skip": skip})
    with running.probe_folder(options.steps) as folder:
        diagnosis = Diagnosis(folder, check, options.skip)

        def judge_the_start() -> None:
            if diagnosis.has_found_a_fault():
                Path(folder, probe.STOP_FILE).touch()

        try:
            with _probing(folder, probe.Probe(folder, options.steps, judge_the_start)):
                yield
        except probe.Stop:
            pass
        except Exception:
            if not diagnosis.was_stopped:  # A fault in a worker or a thread ends that way.
                raise
        report = diagnosis.report()
    if not report.ok:
        raise LabelError(*report.findings)
    remarks = [
        *map(str, report.findings),
        *(f"Not checked: {part}." for part in report.not_checked),
    ]
    for remark in remarks:
        warnings.warn(remark, stacklevel=3)


@contextmanager
def _probing(folder: str, own: probe.Probe) -> Iterator[None]:
    """In this process, and in the workers that it starts by spawn."""
    before = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = running.search_path(folder)
    own.install()
    try:
        yield
    finally:
        own.uninstall()
        if before is None:
            os.environ.pop("PYTHONPATH", None)
        else:
            os.environ["PYTHONPATH"] = before
