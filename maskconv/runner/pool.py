"""A pool of local processes that can be stopped at once, and never outlives its parent."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from multiprocessing.connection import wait
from typing import Any

_WINDOWS_LIMIT = 61


def start_method() -> str:
    """Asked without fixing it, which is the application's to do."""
    chosen = multiprocessing.get_start_method(allow_none=True)
    return chosen or multiprocessing.get_all_start_methods()[0]


def can_have_children() -> bool:
    return not multiprocessing.current_process().daemon  # A DataLoader's workers are daemons.


def start(workers: int) -> ProcessPoolExecutor:
    workers = min(workers, _WINDOWS_LIMIT) if os.name == "nt" else workers
    context: Any = multiprocessing.get_context(start_method())
    pool = ProcessPoolExecutor(workers, context, _enter_worker)
    pool.submit(int)  # Forks now, while the parent is still small.
    return pool


def _enter_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)


# The executor has no public way to do the following. When a worker dies in the middle of a
# message, it waits for the rest forever, since the parent holds both ends of each pipe.


def require_alive(pool: Any) -> None:
    if wait([process.sentinel for process in list(pool._processes.values())], 0):
        raise BrokenExecutor


def kill(pool: Any) -> None:
    for process in list(pool._processes.values()):
        process.kill()
    pool._result_queue._writer.close()
    if sys.version_info < (3, 11, 5):  # Later versions do this themselves.
        pool._call_queue._reader.close()
    pool.shutdown()
