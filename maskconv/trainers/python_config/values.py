"""The values of a config being read, and the operations on them that we work out ourselves."""

from __future__ import annotations

import ast
import copy
import operator
import os
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any

from maskconv.files.yaml_tree import MAX_DEPTH, Place, Section
from maskconv.trainers.config import BAD_CONFIG

# What a config holds besides plain numbers, text, lists and tuples.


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


# The lists and dicts of a config being read: their total size, and those we lost track of.

MAX_STEPS = 500_000  # The largest config that mmdet ships needs under 30,000.


class LimitError(Exception):
    """The config is past a limit, at the memory's `place`."""


class Memory:
    """Shared by a config and its bases, so that the limits hold for all of them together."""

    def __init__(self, path: str) -> None:
        self.place: Place = (path, "")
        self.steps = 0
        # By id, since other names may share the object. Holding it keeps that id from being reused.
        self.forgotten: dict[int, Any] = {}

    def spend(self, steps: int = 1) -> None:
        """Call this before the work, so that a huge value is never built."""
        self.steps += max(steps, 0)
        if self.steps > MAX_STEPS:
            raise LimitError(f"needs more than the limit of {MAX_STEPS:,} values and steps")

    def descend(self, depth: int) -> int:
        self.spend()
        if depth > MAX_DEPTH:
            raise LimitError(f"nests deeper than the limit of {MAX_DEPTH} levels")
        return depth + 1

    def forget(self, value: Any) -> None:
        """Code that we cannot follow may have changed this value, or anything in it."""
        waiting = [value]
        while waiting:
            self.spend()
            value = waiting.pop()
            if id(value) not in self.forgotten:
                waiting += children(value)
                if isinstance(value, list | Settings):
                    self.forgotten[id(value)] = value

    def known(self, value: Any) -> Any:
        return UNKNOWN if id(value) in self.forgotten else value

    def copy(
        self, value: Any, convert: Callable[[Any], Any] = lambda leaf: leaf, depth: int = 0
    ) -> Any:
        """A tree of inherited dicts that shares nothing, with `convert` applied to its leaves."""
        depth = self.descend(depth)
        value = self.known(value)
        if isinstance(value, Settings):
            copied = Settings(value.place, partial=value.partial, inherited=True)
            for key, child in value.items():
                copied.put(key, self.copy(child, convert, depth), value.where(key))
            return copied
        if isinstance(value, list | tuple):
            return type(value)(self.copy(child, convert, depth) for child in value)
        return convert(value)

    def store(self, target: Settings, key: object, value: Any, place: Place) -> None:
        target.put(key, self._adopt(value, 0) if target.inherited else value, place)

    def _adopt(self, value: Any, depth: int) -> Any:
        """An inherited dict copies the lists and plain dicts put in it, but shares its own kind."""
        depth = self.descend(depth)
        if self.known(value) is UNKNOWN:
            return UNKNOWN
        if isinstance(value, Settings) and not value.inherited:
            adopted = Settings(value.place, partial=value.partial, inherited=True)
            for key, child in value.items():
                adopted.put(key, self._adopt(child, depth), value.where(key))
            return adopted
        if isinstance(value, list | tuple):
            return type(value)(self._adopt(child, depth) for child in value)
        return value


# MMEngine's three ways to lay one dict over another.

_DELETE = "_delete_"


def merge(child: Settings, base: Any, *, strict: bool) -> Settings:
    """A file over its `_base_` if `strict`, and otherwise `.merge`. It changes `child`."""
    if child.partial or base is UNKNOWN:
        base = Settings(child.place, partial=True)
    merged = Settings(child.place, partial=base.partial, inherited=True)
    merged.update(base)
    merged.places.update(base.places)
    for key, value in child.items():
        if isinstance(value, Settings) and (key in base or base.partial or not strict):
            replaces = value.pop(_DELETE, False)
            below = base.get(key)
            if replaces is UNKNOWN:
                value = merge(value, UNKNOWN, strict=strict)
            elif not replaces and (below is UNKNOWN or isinstance(below, Settings)):
                value = merge(value, below, strict=strict)
            elif not replaces and strict:
                path, line = child.where(key)
                message = f"{key} is a dict here, but not in {', '.join(base.where(key))}"
                hint = "Add `_delete_=True` inside this dict, so that it replaces the base's value."
                raise BAD_CONFIG.error(path, message, hint, line)
        merged.put(key, value, child.where(key))
    return merged


def merge_into(memory: Memory, target: Settings, source: Settings) -> None:
    """`target.merge(source)`."""
    child = memory.copy(source)
    base = memory.copy(target)
    replaces = child.pop(_DELETE, False)
    if replaces:
        base = Settings(base.place, partial=replaces is UNKNOWN)
    merged = merge(child, base, strict=False)
    target.clear()
    target.update(merged)
    target.places = merged.places
    target.partial = merged.partial


def update(memory: Memory, target: Settings, source: Any, depth: int = 0) -> None:
    """`target.update(source)`, which reaches into nested dicts if the target is inherited."""
    depth = memory.descend(depth)
    memory.spend(len(target))
    if source is UNKNOWN:
        source = Settings(target.place, partial=True)
    if source.partial:
        for key in target.keys() - source.keys():
            if target.inherited:
                memory.forget(target[key])
            target.put(key, UNKNOWN, memory.place)
        target.partial = True
    for key, value in list(source.items()):
        memory.spend()
        old = memory.known(target.get(key))
        new = memory.known(value)
        if target.inherited and isinstance(old, Settings) and isinstance(new, Settings):
            update(memory, old, new, depth)
        elif target.inherited and isinstance(old, Settings) and new is UNKNOWN:
            memory.forget(old)
        elif target.inherited and old is UNKNOWN and isinstance(new, Settings):
            memory.forget(new)
            target.put(key, UNKNOWN, source.where(key))
        else:
            memory.store(target, key, value, source.where(key))


# The operators, functions and methods that we work out ourselves. All others are unreadable.

_MAX_BITS = 1024
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_SCALAR_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "float": float,
    "int": int,
    "max": max,
    "min": min,
    "str": str,
    "os.path.join": os.path.join,
}


def require(readable: object) -> None:
    if not readable:
        raise UnreadableError


def truth(value: Any) -> bool:
    complete = isinstance(value, Settings) and not value.partial
    require(complete or is_scalar(value) or isinstance(value, list | tuple))
    return bool(value)


def calculate(memory: Memory, sign: ast.AST, *operands: Any) -> Any:
    if isinstance(sign, ast.Not):
        return not truth(operands[0])
    require(type(sign) in _OPERATORS)
    lengths = [len(value) for value in operands if isinstance(value, str | list | tuple)]
    numbers = [value for value in operands if isinstance(value, int | float)]
    if not lengths or isinstance(sign, ast.cmpop):
        require(all(map(is_scalar, operands)))
    elif isinstance(sign, ast.Add):
        memory.spend(sum(lengths))
    else:
        require(isinstance(sign, ast.Mult) and numbers and isinstance(numbers[0], int))
        memory.spend(lengths[0] * int(numbers[0]))
    too_large = any(isinstance(n, int) and n.bit_length() > _MAX_BITS for n in numbers)
    if too_large or (isinstance(sign, ast.Pow) and len(numbers) == 2 and numbers[1] > _MAX_BITS):
        raise LimitError(f"has a number or a power past the limit of {_MAX_BITS:,} bits")
    return _OPERATORS[type(sign)](*operands)


def compare(memory: Memory, sign: ast.cmpop, left: Any, right: Any) -> Any:
    if isinstance(sign, ast.Is | ast.IsNot):
        require(right is None and (is_scalar(left) or isinstance(left, list | tuple | Settings)))
        return (left is None) == isinstance(sign, ast.Is)
    if isinstance(sign, ast.In | ast.NotIn):
        require(all(map(is_scalar, [left, *members(memory, right)])))
        return (left in right) == isinstance(sign, ast.In)
    return calculate(memory, sign, left, right)


def members(memory: Memory, value: Any) -> list[Any]:
    """What a loop over the value would give."""
    require(isinstance(value, str | list | tuple | Settings))
    require(not (isinstance(value, Settings) and value.partial))
    memory.spend(len(value))
    return [memory.known(member) for member in value]


def item(memory: Memory, holder: Any, key: Any) -> Any:
    if isinstance(holder, Settings):
        require(is_scalar(key))
        return holder.get(key) if holder.partial else holder[key]
    require(isinstance(holder, str | list | tuple))
    if isinstance(key, slice):
        memory.spend(len(holder))
    return holder[key]


def call_function(memory: Memory, name: str, arguments: list[Any]) -> Any:
    if name == "print":
        return None
    if name in _SCALAR_FUNCTIONS:
        require(all(map(is_scalar, arguments)))
        memory.spend(sum(len(str(argument)) for argument in arguments))
        return _SCALAR_FUNCTIONS[name](*arguments)
    (argument,) = arguments
    if name == "len":
        return len(members(memory, argument))
    require(name == "copy.deepcopy")
    memory.copy(argument)  # Refuses what is too large or too deep.
    memory.spend(len(memory.forgotten))
    return copy.deepcopy(argument, dict.fromkeys(memory.forgotten, UNKNOWN))


def call_method(memory: Memory, owner: Any, name: str, arguments: list[Any]) -> Any:
    if isinstance(owner, Settings):
        return _call_dict_method(memory, owner, name, arguments)
    require(isinstance(owner, list))
    if name == "extend":
        (more,) = arguments
        return owner.extend(members(memory, more))
    require(name in ("append", "copy", "insert", "pop"))
    memory.spend(1 if name == "append" else len(owner))
    return getattr(owner, name)(*arguments)


def _call_dict_method(memory: Memory, owner: Settings, name: str, arguments: list[Any]) -> Any:
    if name == "copy":
        copied = owner.emptied()
        memory.spend(len(owner))
        for key, value in owner.items():
            memory.store(copied, key, value, owner.where(key))
        return copied
    if name == "merge":
        (source,) = arguments
        require(owner.inherited and isinstance(source, Settings))
        return merge_into(memory, owner, source)
    if name == "update":
        (source,) = arguments
        return update(memory, owner, source)
    require(name in ("get", "pop") and is_scalar(arguments[0]))
    value = owner.get(*arguments)
    if name == "pop":
        owner.pop(arguments[0], None)
    return value
