"""How an option is declared: once, as a field of a small record beside the code that uses it.

The field's name is the Python keyword, and with dashes it is the flag.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any, NamedTuple, TypeVar

from maskconv.messages import near_match
from maskconv.model import Command, LabelError, Rule, Size

BAD_OPTION = Rule(
    "bad-option",
    "error",
    "A flag has a wrong value, or it does not apply here, or maskconv needs a flag that is not "
    "given. Nothing was written.",
)

MAX_PIXELS = 500_000_000
ENCODING = "utf-8"

Built = TypeVar("Built")
Keywords = Mapping[str, Any]


class Flag(NamedTuple):
    help: str
    metavar: str = ""
    type: type = str
    choices: tuple[object, ...] = ()
    repeatable: bool = False
    has_commas: bool = False  # Its value is a list, and a second one goes on with that list.
    parse: Callable[[Any], Any] | None = None  # from what a user gives to what the record holds
    needs: str = ""  # ends the sentence "It applies only with ..."


def option(default: Any, help: str, metavar: str = "", **more: Any) -> Any:
    """A field that is a flag, or with the default False a switch. `more` are those of `Flag`."""
    return field(default=default, metadata={"flag": Flag(help, metavar, **more)})


def declared(record: type) -> Iterator[tuple[Field[Any], Flag]]:
    return (
        (declared_field, declared_field.metadata["flag"])
        for declared_field in fields(record)
        if declared_field.metadata
    )


def flag_name(keyword: str) -> str:
    reserved = {"source": "--from", "target": "--to", "trainer": "--for"}
    return reserved.get(keyword, "--" + keyword.replace("_", "-"))


def as_flags(options: Iterable[tuple[str, object]]) -> Iterator[str]:
    """Keywords with their values, as the words of a command."""
    for name, value in options:
        flag = "-o" if name == "out" else flag_name(name)
        if value is True:
            yield flag
        elif value is not False:
            for word in _as_words(name, value):
                yield flag
                yield word


def _as_words(name: str, value: object) -> list[str]:
    """One for each time that the flag is typed."""
    if value is None:
        return ["none"]
    if isinstance(value, Mapping):
        return [",".join(f"{key}={entry}" for key, entry in value.items())]
    if not isinstance(value, tuple | list | set):
        return [str(value)]
    parts = list(map(str, value))
    if name in ("bands", "window"):
        return [",".join(parts)]
    return ["x".join(parts)] if name in ("size", "resize") else parts


def build(record: type[Built], keywords: Keywords) -> Built:
    """The record, from those of the keywords that are its fields."""
    values = {}
    for declared_field in fields(record):  # type: ignore[arg-type]
        if declared_field.name in keywords:
            values[declared_field.name] = _value(declared_field, keywords[declared_field.name])
    return record(**values)


def _value(declared_field: Field[Any], given: Any) -> Any:
    flag: Flag | None = declared_field.metadata.get("flag")
    if flag is None:
        return given
    if flag.repeatable:
        given = (given,) if isinstance(given, str) else tuple(given)
    if flag.choices and given != declared_field.default:
        require_choice(flag_name(declared_field.name), given, flag.choices)
    return flag.parse(given) if flag.parse else given


def changed(*records: Any) -> dict[str, Any]:
    """The options that differ from their default."""
    pairs = (
        (declared_field, getattr(record, declared_field.name))
        for record in records
        for declared_field in fields(record)
    )
    return {entry.name: value for entry, value in pairs if value != entry.default}


def keywords_of(records: Iterable[type]) -> set[str]:
    return {declared_field.name for record in records for declared_field in fields(record)}


def bad_option(message: str, advice: str, *, commands: Iterable[Command] = ()) -> LabelError:
    return BAD_OPTION.error("", message, advice, commands=commands)


def not_applicable(keyword: str, needs: str) -> LabelError:
    flag = flag_name(keyword)
    return bad_option(f"{flag} applies only with {needs}", f"Leave {flag} out.")


def require_choice(flag: str, value: object, choices: Iterable[object]) -> None:
    if value not in (choices := tuple(choices)):
        names = [str(choice) for choice in choices]
        hint = f"{near_match(str(value), names)}Use one of: {', '.join(names)}."
        raise bad_option(f"{flag} cannot be {value!r} here", hint)


def parse_size(given: object, flag: str = "--size") -> Size | None:
    """From "640x480" or (640, 480)."""
    if given is None:
        return None
    text = "x".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
    match = re.fullmatch(r"\s*(\d{1,9})\s*[xX*,\u00d7]\s*(\d{1,9})\s*", text)
    if not match or not min(size := (int(match[1]), int(match[2]))):
        hint = f"Give the width and then the height, as in {flag} 640x480."
        raise bad_option(f"{flag} cannot be {given!r}", hint)
    return size


@dataclass(frozen=True)
class NoOptions:
    """For a format that has none of its own."""


@dataclass(frozen=True)
class Decoding:
    """From bytes to text and to pixels."""

    encoding: str = option(
        ENCODING, "Read text files in this encoding, such as gbk. The default is utf-8.", "NAME"
    )
    max_pixels: int = option(
        MAX_PIXELS, f"Refuse images with more pixels. The default is {MAX_PIXELS}.", "N", type=int
    )
