"""Click's options, from the records that declare them."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import click

from maskconv.formats.table import FORMAT_NAMES, format_named
from maskconv.messages import some
from maskconv.options import Keywords, bad_option, declared, flag_name


class _Repeated(NamedTuple):
    """A flag that takes one value, and was given several. Click itself would keep the last."""

    flag: str
    values: tuple[object, ...]


def _single(_: click.Context, flag: click.Parameter, given: tuple[object, ...]) -> object:
    values = tuple(dict.fromkeys(given))
    if len(values) > 1:
        return _Repeated(flag.opts[0], values)
    return values[0] if values else None


def _joined(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> str | None:
    return ",".join(dict.fromkeys(given)) if given else None


def require_once(keywords: Keywords) -> None:
    """Called once the command runs, so that the error is printed as any other, or as JSON."""
    for value in keywords.values():
        if isinstance(value, _Repeated):
            message = f"{value.flag} takes one value, and is given {some(map(repr, value.values))}"
            raise bad_option(message, f"Give {value.flag} once, with the value that you mean.")


def flags_of(
    records: Iterable[type], *, without: Collection[str] = (), only: Collection[str] = ()
) -> list[click.Parameter]:
    """`without` and `only` are keywords. Of two records with one keyword, the first declares it."""
    flags: dict[str, click.Parameter] = {}
    for field, flag in (pair for record in records for pair in declared(record)):
        if field.name in without or field.name in flags or (only and field.name not in only):
            continue
        settings: dict[str, Any] = {"metavar": flag.metavar or None, "multiple": True}
        if not flag.repeatable:
            settings["callback"] = _joined if flag.has_commas else _single
        if field.default is False:
            settings = {"is_flag": True}
        elif flag.choices and flag.type is str:
            settings["type"] = click.Choice([str(choice) for choice in flag.choices])
        else:
            settings["type"] = flag.type
        names = [flag_name(field.name), field.name]
        flags[field.name] = click.Option(names, help=flag.help, **settings)
    return list(flags.values())


def format_flag(keyword: str, text: str) -> click.Parameter:
    names = [flag_name(keyword), keyword]
    listed = (n for n in FORMAT_NAMES if keyword != "target" or format_named(n).writer)
    text += f" The formats are {', '.join(listed)}."
    choice = click.Choice(FORMAT_NAMES)
    return click.Option(
        names, type=choice, metavar="FORMAT", help=text, multiple=True, callback=_single
    )


def out_flag(metavar: str, text: str) -> click.Parameter:
    return click.Option(
        ["-o", "--out"], metavar=metavar, help=text, multiple=True, callback=_single
    )


# These say how a result is printed, so the Python functions do not have them.
JSON = click.Option(["--json"], is_flag=True, help="Print the result as one JSON object.")
QUIET = click.Option(["-q", "--quiet"], is_flag=True, help="Print only what makes the run fail.")
LIST_BAD = click.Option(
    ["--list-bad"], is_flag=True, help="Print only the paths at fault, one on each line."
)
