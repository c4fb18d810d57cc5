"""A pool of local processes that can be stopped at once, and never outlives its parent."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.context import BaseContext
from multiprocessing.process import BaseProcess
from typing import Any, cast

_WINDOWS_LIMIT = 61
_NICENESS = 5  # With more, a training on the same machine would leave them no time.


def start_method() -> str:
    """Asked without fixing it, which is the application's to do."""
    chosen = multiprocessing.get_start_method(allow_none=True)
    return chosen or multiprocessing.get_all_start_methods()[0]


def can_have_children() -> bool:
    return not multiprocessing.current_process().daemon  # A DataLoader's workers are daemons.


class _RecordingContext:
    """A multiprocessing context that keeps its processes, which the executor does not show."""

    def __init__(self) -> None:
        self._context: Any = multiprocessing.get_context(start_method())
        self._created: list[BaseProcess] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def Process(self, *arguments: Any, **options: Any) -> BaseProcess:
        process: BaseProcess = self._context.Process(*arguments, **options)
        self._created.append(process)
        return process

    def started(self) -> list[BaseProcess]:
        return [process for process in self._created if process.pid is not None]


class Pool(ProcessPoolExecutor):
    def __init__(self, workers: int) -> None:
        workers = min(workers, _WINDOWS_LIMIT) if os.name == "nt" else workers
        self._recorder = _RecordingContext()
        super().__init__(workers, cast(BaseContext, self._recorder), _enter_worker)
        self.submit(int)  # Forks now, while the parent is still small.

    def require_alive(self) -> None:
        """The executor does not notice a worker that dies in the middle of a message."""
        if wait([process.sentinel for process in self._recorder.started()], 0):
            raise BrokenExecutor

    def lower_priority(self) -> None:
        if hasattr(os, "setpriority"):  # Windows favors the window in front by itself.
            for process in self._recorder.started():
                with suppress(OSError):
                    os.setpriority(os.PRIO_PROCESS, process.pid or 0, _NICENESS)

    def kill(self) -> None:
        for process in self._recorder.started():
            process.kill()
        for pipe_end in workers_pipe_ends(self):
            pipe_end.close()
        self.shutdown()


def workers_pipe_ends(executor: Any) -> list[Any]:
    """The parent's copies of the ends that the workers use. No public API reaches them.

    While they are open, the executor waits forever for the rest of a dead worker's message.
    """
    ends = [executor._result_queue._writer]
    if sys.version_info < (3, 11, 5):  # Later versions close this one themselves.
        ends.append(executor._call_queue._reader)
    return ends


def _enter_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # A fork inherits the parent's handler.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)
