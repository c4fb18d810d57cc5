"""The command line. It imports nothing heavy until a command runs, so `--help` is instant."""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys


def main() -> None:
    # Nothing here is linear algebra, and each worker would start a thread for each core.
    if sys.argv[1:2] != ["watch"]:  # A training would inherit it.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Collecting garbage while importing, and again at exit, would slow a short run for nothing.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if hasattr(os, "register_at_fork"):  # Or each worker searches, and so copies, every module.
        os.register_at_fork(before=gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Not every terminal can show every name.
            stream.reconfigure(errors="backslashreplace")
    from maskconv.cli.commands import maskconv
    from maskconv.cli.windows import expanded

    words = sys.argv[1:]
    maskconv(expanded(words, maskconv) if os.name == "nt" else words, prog_name="maskconv")
