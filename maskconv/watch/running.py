"""Running a command as it is, with the probe in each Python that it starts."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from maskconv.options import bad_option
from maskconv.watch import probe

_POLL_SECONDS = 0.2
# For a training that catches the probe's stop, or waits for a process that has stopped.
_SECONDS_TO_STOP = 3 * probe.REPLAY_SECONDS
_PASSED_ON = ("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_FROM_THE_KEYBOARD = ("SIGINT", "SIGQUIT", "SIGBREAK")


@contextmanager
def probe_folder(steps: int | None) -> Iterator[str]:
    """It holds the probe as `sitecustomize`, and then what the probe writes down."""
    with tempfile.TemporaryDirectory(prefix="maskconv-", ignore_cleanup_errors=True) as folder:
        shutil.copyfile(probe.__file__, Path(folder, "sitecustomize.py"))
        Path(folder, probe.SETTINGS_FILE).write_text(json.dumps({"steps": steps}), "ascii")
        yield folder


def search_path(folder: str) -> str:
    """The PYTHONPATH with which a Python runs the probe."""
    return os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))


def run(
    command: Sequence[str], folder: str, is_at_fault: Callable[[], bool], *, to_stderr: bool
) -> int:
    """Gives its exit code, as a shell would. `is_at_fault` is asked while the command runs."""
    program = shutil.which(command[0]) if os.name == "nt" else None  # Windows finds only .exe.
    try:
        process = subprocess.Popen(
            [program or command[0], *command[1:]],
            env=os.environ | {"PYTHONPATH": search_path(folder)},
            stdout=2 if to_stderr else None,
            close_fds=False,
        )
    except OSError as error:
        advice = "Write the whole command after --, as in `maskconv watch -- python train.py`."
        raise bad_option(f"{command[0]!r} cannot be started: {error.strerror}", advice) from None
    with _passing_signals_to(process):
        try:
            while not _has_ended(process, _POLL_SECONDS):
                if is_at_fault():
                    _stop(process, folder)
        finally:  # An error of maskconv's own must not end the training.
            code = process.wait()
    return 128 - code if code < 0 else code


def _has_ended(process: subprocess.Popen[bytes], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while process.poll() is None and time.monotonic() < deadline:
        time.sleep(0.05)
    return process.poll() is not None


def _stop(process: subprocess.Popen[bytes], folder: str) -> None:
    Path(folder, probe.STOP_FILE).touch()
    for end in (process.terminate, process.kill):
        if not _has_ended(process, _SECONDS_TO_STOP):
            end()


@contextmanager
def _passing_signals_to(process: subprocess.Popen[bytes]) -> Iterator[None]:
    def pass_on(number: int, _: object) -> None:
        is_from_keyboard = signal.Signals(number).name in _FROM_THE_KEYBOARD
        if not (is_from_keyboard and _shares_the_keyboard()):
            process.send_signal(number)

    names = (*_PASSED_ON, *_FROM_THE_KEYBOARD)
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    before = {number: signal.signal(number, pass_on) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _shares_the_keyboard() -> bool:
    """A terminal sends Ctrl-C to the command too, and a second one would cut its cleanup short."""
    if sys.platform == "win32":
        return True
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
