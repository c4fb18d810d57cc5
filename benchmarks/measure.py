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
_PATIENCE = 60  # After three runs, a command that has taken this many seconds has had its turns.


class Timing(NamedTuple):
    seconds: float  # the median
    runs: int
    megabytes: float
    stdout: str


class Command(NamedTuple):
    words: Sequence[object]
    out: Path | None = None  # emptied before each run


def maskconv(*words: object, out: Path | None = None) -> Command:
    program = Path(sys.executable).with_name("maskconv")
    return Command([program, *words, *(["-o", out] if out else [])], out)


def peer(name: str, src: Path, work: Path, table: object = ()) -> Command:
    script, out = Path(__file__).with_name("peers.py"), work / "output" / name
    return Command([sys.executable, script, name, src, out, json.dumps(table)], out)


def measure(*commands: Command, repeats: int = 5) -> list[Timing]:
    """The commands take turns, so that a machine whose speed drifts treats them alike."""
    runs: list[list[Timing]] = [[] for _ in commands]
    for _ in range(repeats):
        for command, own in zip(commands, runs, strict=True):
            if len(own) < 3 or sum(run.seconds for run in own) < _PATIENCE:
                own.append(_run(command, watched=not own))  # Watching memory takes time.
    return [
        own[0]._replace(seconds=statistics.median(run.seconds for run in own), runs=len(own))
        for own in runs
    ]


def _run(command: Command, *, watched: bool) -> Timing:
    if command.out:
        shutil.rmtree(command.out, ignore_errors=True)
        command.out.mkdir(parents=True)
    os.sync()  # Or this run pays for the last one's writes.
    words, peak, began = list(map(str, command.words)), [0], time.perf_counter()
    process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    resource.prlimit(process.pid, resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    if watched:
        threading.Thread(target=_watch, args=(process.pid, peak), daemon=True).start()
    stdout, stderr = process.communicate()
    if process.returncode:
        sys.exit(f"{words[:4]} failed:\n{stdout[-2000:]}\n{stderr[-2000:]}")
    return Timing(time.perf_counter() - began, 1, peak[0] / 1e6, stdout)


def _watch(pid: int, peak: list[int]) -> None:
    """Resident sizes, so pages that workers share count once for each."""
    while psutil.pid_exists(pid):
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid)
            family = [parent, *parent.children(recursive=True)]
            peak[0] = max(peak[0], sum(process.memory_info().rss for process in family))
        time.sleep(0.05)
