"""What click does differently here: commands in sections, and flags that load on first use."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import click

from maskconv.cli.sections import grouped
from maskconv.formats.table import FORMAT_NAMES
from maskconv.messages import near_match
from maskconv.report.summary import TYPED_COMMAND

Parameters = list[click.Parameter]

_COLUMN = 23  # the width of the flags' names in every group
_SECTIONS = {
    "Start here": ("check", "view", "fix", "convert"),
    "Look closer": ("watch", "compare", "explain", "palette"),
    "Shortcuts for convert": (
        "rgb2index",
        "labelme2index",
        "coco2index",
        "labelme2coco",
        "index2rgb",
        "remap",
    ),
}


class Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in _SECTIONS.values() for name in names]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{n:13}", self.commands[n].short_help or "") for n in names])

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name = args[0]
        ctx.call_on_close(partial(TYPED_COMMAND.reset, TYPED_COMMAND.set(tuple(args))))
        args = _with_bare_resize(args) if name == "compare" else args
        if name in self.commands or name.startswith("-") or ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        hint = near_match(name, self.commands)
        source, _, target = name.replace("mask", "index").partition("2")
        if source in FORMAT_NAMES and target in FORMAT_NAMES:
            hint = f"Use: maskconv convert --from {source} --to {target}"
        raise click.UsageError(f"No such command {name!r}. {hint}".strip(), ctx)


class LazyCommand(click.Command):
    """Its flags are declared beside their code, which `maskconv --help` never loads."""

    def __init__(self, name: str, parameters: Callable[[], Parameters], **settings: Any) -> None:
        super().__init__(name, **settings)
        del self.params
        self._parameters = parameters

    @cached_property
    def params(self) -> Parameters:  # type: ignore[override]
        return self._parameters()

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        flags = [flag for flag in self.get_params(ctx) if isinstance(flag, click.Option)]
        for title, own in grouped(self.name or "", flags):
            with formatter.section(title):
                rows = filter(None, (flag.get_help_record(ctx) for flag in own))
                formatter.write_dl([(f"{name:{_COLUMN}}", text) for name, text in rows], _COLUMN)


def _with_bare_resize(words: list[str]) -> list[str]:
    """click would take the path in `--resize TRUTH OTHER` for the flag's value."""
    if "--resize" not in words:
        return words
    place = words.index("--resize")
    following = "".join(words[place + 1 : place + 2])
    is_side = os.path.exists(following) and words.count(following) == 1
    if is_side or not re.fullmatch(r"truth|photo|\d+\D\d+", following):
        return [*words[:place], "--resize=truth", *words[place + 1 :]]
    return words
