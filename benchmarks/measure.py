"""Timing whole processes, with the memory of all their children."""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

MEMORY_CAP = 12 << 30  # of address space, for each process
_PATIENCE = 6  # After three runs, a command that has taken this many seconds has had its turns.
_SLOW = 25  # With this many, it has had them even before.


class Timing(NamedTuple):
    runs: Sequence[float]  # the seconds of each
    megabytes: float = 0
    stdout: str = ""

    @property
    def seconds(self) -> float:
        return statistics.median(self.runs)


class Command(NamedTuple):
    words: Sequence[object]
    out: Path | None = None  # emptied before each run


def maskconv(*words: object, out: Path | None = None) -> Command:
    program = Path(sys.executable).with_name("maskconv")
    return Command([program, *words, *(["-o", out] if out else [])], out)


def peer(name: str, src: Path, work: Path, table: object = ()) -> Command:
    script, out = Path(__file__).with_name("peers.py"), work / "output" / name
    return Command([sys.executable, script, name, src, out, json.dumps(table)], out)


def measure(*commands: Command, repeats: int = 5, cpu: bool = False) -> list[Timing]:
    """The commands take turns, so that a machine whose speed drifts treats them alike.

    With `cpu`, a run counts its user and system time, and not the time on the clock.
    """
    runs: list[list[Timing]] = [[] for _ in commands]
    for _ in range(repeats):
        for command, own in zip(commands, runs, strict=True):
            spent = sum(run.seconds for run in own)
            if spent < (_PATIENCE if own[2:] else _SLOW):
                own.append(_run(command, cpu, watched=not own))  # Watching memory takes time.
    return [own[0]._replace(runs=[run.seconds for run in own]) for own in runs]


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _run(command: Command, cpu: bool, *, watched: bool) -> Timing:
    if command.out:
        shutil.rmtree(command.out, ignore_errors=True)
        command.out.mkdir(parents=True)
    os.sync()  # Or this run pays for the last one's writes.
    clock = _cpu_seconds if cpu else time.perf_counter
    words, peak, began = list(map(str, command.words)), [0], clock()
    process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    resource.prlimit(process.pid, resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    if watched:
        threading.Thread(target=watch_memory, args=(process.pid, peak), daemon=True).start()
    stdout, stderr = process.communicate()
    if process.returncode:
        sys.exit(f"{words[:4]} failed:\n{stdout[-2000:]}\n{stderr[-2000:]}")
    return Timing([clock() - began], peak[0] / 1e6, stdout)


def watch_memory(pid: int, peak: list[int]) -> None:
    """Resident sizes, so pages that workers share count once for each."""
    while psutil.pid_exists(pid):
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid)
            family = [parent, *parent.children(recursive=True)]
            peak[0] = max(peak[0], sum(process.memory_info().rss for process in family))
        time.sleep(0.05)
