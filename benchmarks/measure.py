"""Timing whole processes, with the memory of all their children."""

import json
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
_PATIENCE = 60  # A command that has taken this many seconds is not run again.


class Timing(NamedTuple):
    seconds: float  # the median
    runs: int
    megabytes: float
    stdout: str


def maskconv(*words: object) -> list[object]:
    return [Path(sys.executable).with_name("maskconv"), *words]


def peer(name: str, src: Path, out: Path, table: object = ()) -> list[object]:
    return [sys.executable, Path(__file__).with_name("peers.py"), name, src, out, json.dumps(table)]


def measure(command: Sequence[object], out: Path | None = None, repeats: int = 3) -> Timing:
    """`out` is emptied before each run. Memory is watched in the first only, as that takes time."""
    times: list[float] = []
    peak = [0]
    while len(times) < repeats and sum(times) < _PATIENCE:
        if out:
            shutil.rmtree(out, ignore_errors=True)
            out.mkdir(parents=True)
        began = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        resource.prlimit(process.pid, resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
        if not times:
            threading.Thread(target=_watch, args=(process.pid, peak), daemon=True).start()
        stdout, stderr = process.communicate()
        times.append(time.perf_counter() - began)
        if process.returncode:
            sys.exit(f"{command[:4]} failed:\n{stdout[-2000:]}\n{stderr[-2000:]}")
    return Timing(statistics.median(times), len(times), peak[0] / 1e6, stdout)


def _watch(pid: int, peak: list[int]) -> None:
    """Resident sizes, so pages that workers share count once for each."""
    while psutil.pid_exists(pid):
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid)
            family = [parent, *parent.children(recursive=True)]
            peak[0] = max(peak[0], sum(process.memory_info().rss for process in family))
        time.sleep(0.02)
