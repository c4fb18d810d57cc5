"""Pieces of messages, and the escaping that keeps users' text harmless in them."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable

# Control characters, bidirectional overrides, and the surrogates of undecodable file names.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def count(number: int, noun: str) -> str:
    if number != 1:
        noun = noun[:-1] + "ie" if noun.endswith("ry") else noun
        noun += "es" if noun.endswith(("s", "x", "ch")) else "s"
    return f"{number:,} {noun}"


def unit_of(is_volume: bool) -> str:
    """What labels are counted in."""
    return "voxel" if is_volume else "pixel"


def some(things: Iterable[object], most: int = 6) -> str:
    texts = [str(thing) for thing in things]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def dimensions(size: tuple[int, ...]) -> str:
    return "x".join(map(str, size))


def position(offset: int, width: int, slice_height: int = 0) -> str:
    """With `slice_height`, it is a place in a volume."""
    if slice_height:
        number, offset = divmod(offset, width * slice_height)
        return f"slice {number}, {position(offset, width)}"
    return f"x={offset % width}, y={offset // width}"


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def near_match(word: str, known: Iterable[str]) -> str:
    """A sentence to put before a hint, or nothing."""
    import difflib  # Only now, since most runs never need it.

    by_case = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), by_case, n=1)
    return f"Did you mean {by_case[close[0]]!r}? " if close else ""


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def command_line(words: Iterable[str]) -> str:
    """The `maskconv` command with these words, ready to paste."""
    return " ".join(["maskconv", *(shell_word(word, os.name == "nt") for word in words)])


def path_word(path: str) -> str:
    """Keep a file name from being taken for a flag."""
    return os.path.join(".", path) if path.startswith("-") else path


def shell_word(word: str, windows: bool) -> str:
    # No quoting is safe for these in both cmd and PowerShell, so the user types that word.
    if _UNPRINTABLE.search(word) or (windows and re.search('["%$`!\u201c-\u201e]', word)):
        return "NAME"
    if not windows:
        return shlex.quote(word)
    return word if re.fullmatch(r"[\w./\\:=-]+", word) else '"' + word.rstrip("\\") + '"'
