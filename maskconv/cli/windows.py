"""What a shell and a terminal do elsewhere, and a program must do itself on Windows."""

from __future__ import annotations

import glob
import os
import sys
from collections.abc import Sequence
from typing import TextIO

import click

_SHOW_ESCAPES_AS_COLOR = 0x0004  # ENABLE_VIRTUAL_TERMINAL_PROCESSING


def expanded(words: Sequence[str], group: click.Group) -> list[str]:
    """With `~` and with wildcards in paths. Click would also expand `--include "*.png"`."""
    command = group.commands.get(words[0]) if words else None
    if command is None or command.name in ("explain", "watch"):
        return list(words)
    options = (
        param for param in command.params if isinstance(param, click.Option) and not param.is_flag
    )
    take_values = {name for option in options for name in option.opts}
    result = []
    for before, word in zip(["", *words], words, strict=False):
        if word[:2] in ("~", "~/", "~\\"):
            word = os.path.expanduser(word)
        is_pattern = before not in take_values and word[:1] != "-" and ("*" in word or "?" in word)
        # Brackets are common in names, and are no wildcards in cmd.exe.
        matches = sorted(glob.glob(word.replace("[", "[[]"))) if is_pattern else []
        result += matches or [word]
    return result


def shows_color(terminal: TextIO) -> bool:
    """A Windows console prints color codes as text, unless it is asked not to."""
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        console = ctypes.c_void_p(msvcrt.get_osfhandle(terminal.fileno()))
        mode = ctypes.c_ulong()
        system = ctypes.windll.kernel32
        return bool(
            system.GetConsoleMode(console, ctypes.byref(mode))
            and system.SetConsoleMode(console, mode.value | _SHOW_ESCAPES_AS_COLOR)
        )
    return True
