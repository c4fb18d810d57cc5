"""What a config holds besides plain numbers, text, lists and tuples."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Any

from maskconv.files.yaml_tree import Place, Section


class Unknown(Enum):
    """A value that only running the config would tell."""

    VALUE = "unknown"

    def __repr__(self) -> str:
        return "unknown"


UNKNOWN = Unknown.VALUE


class UnreadableError(Exception):
    """The code at hand cannot be followed, so whatever it touches becomes unknown."""


class Settings(Section):
    """A dict in a config. If it is `partial`, it may have more keys than those that we know.

    One that is `inherited` came from a base file. MMEngine gives those a dict class of its own,
    whose keys are attributes too, and whose `update` merges.
    """

    def __init__(self, place: Place, *, partial: bool = False, inherited: bool = False) -> None:
        super().__init__(place)
        self.partial = partial
        self.inherited = inherited

    def get(self, key: Any, default: Any = None) -> Any:
        return super().get(key, UNKNOWN if self.partial else default)

    def section(self, key: object) -> Settings:
        value = self.get(key)
        if isinstance(value, Settings):
            return value
        return Settings(self.where(key), partial=value is UNKNOWN)

    def put(self, key: object, value: Any, place: Place) -> None:
        self[key], self.places[key] = value, place

    def emptied(self) -> Settings:
        return Settings(self.place, partial=self.partial, inherited=self.inherited)


@dataclass(frozen=True)
class Imported:
    """Something that the config imports, by its dotted name. We never import it."""

    name: str


@dataclass(frozen=True)
class BaseValue:
    """`{{_base_.a.b}}`, which is filled in only after the file's last statement."""

    keys: tuple[str, ...]


def is_scalar(value: Any) -> bool:
    return value is None or isinstance(value, str | int | float)


def children(value: Any) -> list[Any]:
    if isinstance(value, Settings):
        return list(value.values())
    return list(value) if isinstance(value, list | tuple) else []
