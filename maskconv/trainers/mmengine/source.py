"""One file's text as a syntax tree, with its `{{...}}` placeholders filled in."""

from __future__ import annotations

import ast
import os
import re
import warnings
from dataclasses import dataclass
from typing import Any

from maskconv.files.text import SYNTAX_ERROR, TOO_COMPLEX, read_text, reading
from maskconv.trainers.mmengine.values import UNKNOWN, BaseValue, is_scalar

MAX_BYTES = 1_000_000
BASE = "_base_"

_MARK = "__maskconv_placeholder__"
_FILE_PLACEHOLDER = re.compile(r"\{\{\s*(file(?:Dirname|Basename(?:NoExtension)?|Extname))\s*\}\}")
_VARIABLE_PLACEHOLDER = re.compile(r"""\{\{['"]?\s*\$(\w+)\s*:\s*(\S{0,1000}?)\s{0,9}['"]?\}\}""")
_BASE_PLACEHOLDER = re.compile(r"\{\{\s*_base_\.([\w.]+)\s*\}\}")


@dataclass(frozen=True)
class Source:
    """A file's statements, with those that name its bases set apart."""

    statements: list[ast.stmt]
    base_assignments: list[ast.Assign]  # The old style: `_base_ = [...]`.
    base_imports: list[ast.stmt]  # The new style: what is under `with read_base():`.


def read_source(path: str, encoding: str, *, new_style: bool) -> Source:
    """MMEngine fills in placeholders only in the old style."""
    with reading(path):
        size = os.path.getsize(path)
    if size > MAX_BYTES:
        message = f"is larger than the limit of {MAX_BYTES:,} bytes"
        raise TOO_COMPLEX.error(path, message, "Check that this file is the config.")
    text = read_text(path, encoding)
    source = _parse(text, path)
    if new_style or source.base_imports or "{{" not in text:
        return source
    return _parse(_fill_placeholders(text, path), path)


def constant(value: Any) -> Any:
    """A literal's value, which may stand for a placeholder."""
    if isinstance(value, str) and _MARK in value:
        keys = re.fullmatch(rf"{_MARK}\.([\w.]+)", value)
        return BaseValue(tuple(keys[1].split("."))) if keys else UNKNOWN
    return value if is_scalar(value) else UNKNOWN


def _fill_placeholders(text: str, path: str) -> str:
    folder, name = os.path.split(os.path.abspath(path))
    stem, extension = os.path.splitext(name)
    parts = {
        "fileDirname": folder.replace("\\", "/"),
        "fileBasename": name,
        "fileBasenameNoExtension": stem,
        "fileExtname": extension,
    }
    text = _FILE_PLACEHOLDER.sub(lambda found: parts[found[1]], text)
    text = _VARIABLE_PLACEHOLDER.sub(lambda found: os.getenv(found[1], found[2]) or _MARK, text)
    # Only the braces and what is in them change, so that the lines keep their numbers.
    return _BASE_PLACEHOLDER.sub(
        lambda found: re.sub(r"_base_[\w.]+", f'"{_MARK}.{found[1]}"', f"({found[0][2:-2]})"), text
    )


def _parse(text: str, path: str) -> Source:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python warns of the backslash in 'D:\data'.
            module = ast.parse(text)
    except (SyntaxError, ValueError) as error:
        message = f"is not valid Python ({getattr(error, 'msg', error)})"
        hint = "Check the brackets, quotes and commas there. Write paths with / and not \\."
        line = getattr(error, "lineno", None)
        raise SYNTAX_ERROR.error(path, message, hint, f"line {line}" if line else "") from None
    source = Source([], [], [])
    for statement in module.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id="_base_")]):
                source.base_assignments.append(statement)
            case ast.With(items=[ast.withitem(ast.Call(func=ast.Name(id="read_base")))]):
                source.base_imports.extend(statement.body)
            case _:
                source.statements.append(statement)
    return source
