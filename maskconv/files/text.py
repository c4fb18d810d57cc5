"""Reading files as bytes or text."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, TypeVar

from maskconv.files.atomic import CLOSE_IT, may_be_open_elsewhere
from maskconv.messages import some
from maskconv.model import Finding, LabelError, Rule
from maskconv.options import ENCODING, bad_option

UNREADABLE_FILE = Rule(
    "unreadable-file",
    "error",
    "A file or folder is missing or cannot be opened: a wrong path, a broken link, or no "
    "permission.",
)
TEXT_ENCODING = Rule(
    "text-encoding",
    "error",
    "Text is read as UTF-8, with or without a BOM. Older Windows programs save in the system's "
    "code page, such as GBK or cp1252. maskconv does not guess which: name it with `--encoding`.",
)
SYNTAX_ERROR = Rule(
    "syntax-error",
    "error",
    "A JSON, YAML, XML or CSV file cannot be parsed. It was cut short while it was saved, or an "
    "edit broke it at the line that the finding gives.",
)
TOO_COMPLEX = Rule(
    "too-complex",
    "error",
    "A file is nested far too deeply, has too many YAML aliases, declares an XML entity, or "
    "inherits from itself. No real dataset or config needs that, and following it could use up "
    "all memory.",
)
LFS_POINTER = Rule(
    "lfs-pointer",
    "error",
    "A file holds only a few lines of text that point to its content on a Git LFS server. The "
    "repository was cloned without Git LFS, or downloaded as a ZIP file.",
)

T = TypeVar("T")

_POINTER_START = "version https://git-lfs.github.com/spec/"
_LARGEST_KEPT = 1 << 24
_last_read: ContextVar[dict[str, bytes]] = ContextVar("last_read")
_answers: ContextVar[dict[Hashable, Any]] = ContextVar("answers")


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Name the file when it cannot be opened."""
    try:
        yield
    except OSError as error:
        raise _unreadable(path, error) from None


def _unreadable(path: str, error: OSError) -> LabelError:
    hint = "Check the path and its permissions."
    if may_be_open_elsewhere(error, path):
        hint = f"{CLOSE_IT} If none has, check its permissions."
    return UNREADABLE_FILE.error(path, f"cannot be opened: {error.strerror or error}", hint)


def is_pointer(path: str) -> bool:
    """Whether Git LFS has left this file in place of the real one."""
    with suppress(OSError), open(path, "rb") as file:
        return file.read(len(_POINTER_START)) == _POINTER_START.encode()
    return False


def pointer_error(path: str) -> LabelError:
    hint = (
        "Install Git LFS, and run `git lfs pull` in this repository. If you downloaded a ZIP "
        "file, clone the repository instead."
    )
    return LFS_POINTER.error(path, "is a Git LFS pointer, and not the file itself", hint)


def reading_once(function: Callable[..., T], *arguments: object) -> T:
    """Call it. A file that it asks `read_bytes` for twice in a row is read only once."""
    token = _last_read.set({})
    answers_token = _answers.set({})
    try:
        return function(*arguments)
    finally:
        _last_read.reset(token)
        _answers.reset(answers_token)


def asked_once(function: Callable[[str], T], path: str) -> T:
    """Call it, unless it has answered for this path inside the same `reading_once`."""
    answers = _answers.get({})
    if (function, path) not in answers:
        answers[function, path] = function(path)
    answer: T = answers[function, path]
    return answer


def read_bytes(path: str) -> bytes:
    kept = _last_read.get(None)
    if kept and path in kept:
        return kept.pop(path)
    try:
        with open(path, "rb", buffering=0) as file:
            data = file.readall()
    except OSError as error:
        raise _unreadable(path, error) from None
    if kept is not None:
        kept.clear()
        if len(data) <= _LARGEST_KEPT:
            kept[path] = data
    return data


def byte_pieces(path: str) -> Iterator[bytes]:
    """For a copy, since a scene can be gigabytes."""
    with reading(path), open(path, "rb", buffering=0) as file:
        while piece := file.read(1 << 22):
            yield piece


def text_pieces(path: str, encoding: str) -> Iterator[str]:
    """The one place where bytes become text; in pieces, as a COCO file can be gigabytes."""
    try:
        with reading(path), open(path, encoding=encoding) as file:
            start = file.read(1 << 20).removeprefix("\ufeff")
            if start.startswith(_POINTER_START):
                raise pointer_error(path)
            yield start
            while piece := file.read(1 << 20):
                yield piece
    except LookupError:
        message = f"{encoding!r} is not a text encoding"
        raise bad_option(message, "Use a name such as utf-8, gbk, cp1252 or utf-16.") from None
    except UnicodeError:
        raise TEXT_ENCODING.error(
            path,
            f"is not {encoding} text",
            "Save it as UTF-8, or name its encoding: --encoding gbk (Chinese Windows), cp1252 "
            "(Western Windows) or utf-16. That flag applies to every file, so all must have that "
            "encoding. For a palette alone, use --palette-encoding.",
        ) from None


def read_as_utf8(path: str, encoding: str) -> bytes | bytearray:
    """The bytes of `read_text`. Most files are ASCII, and need no decoding for that."""
    if encoding == ENCODING and os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_KEPT:
        plain = read_bytes(path)
        if plain.isascii() and not plain.startswith(_POINTER_START.encode()):
            return plain.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in plain else plain
    data = bytearray()
    for piece in text_pieces(path, encoding):
        data += piece.encode(errors="replace")
    return data


def read_text(path: str, encoding: str) -> str:
    return "".join(text_pieces(path, encoding))


def with_encoding_advice(
    findings: Sequence[Finding], paths: Iterable[str], encoding: str
) -> list[Finding]:
    """Do not advise --encoding where it would garble the other label files among `paths`."""
    failed = dict.fromkeys(f.path for f in findings if f.rule == TEXT_ENCODING.name)
    others = (path for path in dict.fromkeys(paths) if path not in failed) if failed else ()
    other = next((path for path in others if _depends_on_encoding(path, encoding)), None)
    if other is None:
        return list(findings)
    hint = (
        f"Save {some(failed, 20)} again as {'UTF-8' if encoding == ENCODING else encoding}. "
        f"--encoding applies to every file, so another value would garble the text in {other}, "
        "and could turn one label into two classes."
    )
    return [replace(f, advice=hint) if f.rule == TEXT_ENCODING.name else f for f in findings]


def _depends_on_encoding(path: str, encoding: str) -> bool:
    try:
        return not all(piece.isascii() for piece in text_pieces(path, encoding))
    except LabelError:  # It has a finding of its own.
        return False
