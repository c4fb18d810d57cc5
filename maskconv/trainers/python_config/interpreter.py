"""What a file's expressions and statements come to, worked out from its syntax tree."""

from __future__ import annotations

import ast
import builtins
import os
import re
import warnings
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from maskconv.files.text import SYNTAX_ERROR, TOO_COMPLEX, read_text, reading
from maskconv.files.yaml_tree import Place
from maskconv.trainers.python_config.values import (
    UNKNOWN,
    BaseValue,
    Imported,
    Memory,
    Settings,
    UnreadableError,
    calculate,
    call_function,
    call_method,
    compare,
    is_scalar,
    item,
    members,
    require,
    truth,
    update,
)

# One file's text as a syntax tree, with its `{{...}}` placeholders filled in.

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


# A file's variables, and what becomes of them in code that we cannot follow.

_REACH_EVERYTHING = ("eval", "exec", "globals", "locals", "vars")
_RUN_LATER = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda | ast.GeneratorExp


class Scope:
    def __init__(self, memory: Memory, variables: Settings) -> None:
        self.memory = memory
        self.variables = variables
        # The maps before the last hold the variables of comprehensions.
        self.names: ChainMap[str, Any] = ChainMap(variables)
        # The config's own functions, any of which an unreadable call may run.
        self.functions: dict[ast.AST, None] = {}

    def look_up(self, name: str) -> Any:
        if name in self.names:
            return self.names[name]
        return Imported(name) if hasattr(builtins, name) else UNKNOWN

    def give_up(self, node: ast.AST) -> None:
        """Forget all that the code could change or hand on to other code."""
        parts = list(ast.walk(node))
        self.functions |= dict.fromkeys(part for part in parts if isinstance(part, _RUN_LATER))
        self._forget(node, binds=isinstance(node, ast.stmt))
        if any(isinstance(part, ast.Call) for part in parts):
            for function in self.functions:
                self._forget(function, binds=False)

    def _forget(self, node: ast.AST, *, binds: bool) -> None:
        self.memory.spend()
        if binds and (name := _name_set_by(node)):
            self._unset(name)
        if isinstance(node, ast.NamedExpr):
            self._unset(node.target.id)
        elif isinstance(node, ast.Global):
            for name in node.names:
                self._unset(name)
        elif isinstance(node, ast.Name) and node.id in _REACH_EVERYTHING:
            for value in self.variables.values():
                self.memory.forget(value)
            self._unset("*")
        elif (value := self._named_value(node)) is not None:
            self.memory.forget(value)
            return
        binds = binds and not isinstance(node, _RUN_LATER | ast.comprehension)
        for part in ast.iter_child_nodes(node):
            self._forget(part, binds=binds)

    def _named_value(self, node: ast.AST) -> Any:
        """What `a`, `a.b` or `a["b"]` stands for, so that the rest of `a` stays known."""
        match node:
            case ast.Name(id=name, ctx=ast.Load()):
                return self.names.get(name)
            case (
                ast.Attribute(value=outer, attr=key, ctx=ast.Load())
                | ast.Subscript(value=outer, slice=ast.Constant(value=key), ctx=ast.Load())
            ):
                holder = self._named_value(outer)
                return holder[key] if isinstance(holder, Settings) and key in holder else None
        return None

    def _unset(self, name: str) -> None:
        if name == "*":
            self.variables.partial = True
        for key in list(self.variables) if name == "*" else [name]:
            # The old value may survive under this name, and be changed through it later.
            self.memory.forget(self.variables.get(key))
            self.variables.put(key, UNKNOWN, self.memory.place)


def _name_set_by(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    # Functions, classes, `except ... as` and the patterns of `match`.
    return getattr(node, "name", None) or getattr(node, "rest", None)


# The value of an expression, worked out from its syntax tree.

# The config's code is beyond us, or would fail if it ran.
UNREADABLE = (UnreadableError, ArithmeticError, LookupError, TypeError, ValueError)


class Expressions:
    def __init__(self, path: str, scope: Scope) -> None:
        self.path = path
        self.scope = scope
        self.memory = scope.memory

    def place(self, node: ast.expr | ast.stmt | ast.keyword) -> Place:
        return self.path, f"line {node.lineno}"

    def value(self, node: ast.expr) -> Any:
        self.memory.spend()
        try:
            return self.memory.known(self._value(node))
        except UNREADABLE:
            self.scope.give_up(node)
            return UNKNOWN

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant():
                return constant(node.value)
            case ast.Name():
                return self.scope.look_up(node.id)
            case ast.List():
                return self._values(node.elts)
            case ast.Tuple():
                return tuple(self._values(node.elts))
            case ast.Dict() | ast.DictComp():
                return self._dict(node)
            case ast.ListComp():
                return self._comprehension(node.generators, node.elt)
            case ast.Attribute():
                return self._attribute(self.value(node.value), node.attr)
            case ast.Subscript():
                return item(self.memory, self.value(node.value), self.value(node.slice))
            case ast.Slice():
                bounds = (node.lower, node.upper, node.step)
                return slice(*(self.value(bound) if bound else None for bound in bounds))
            case ast.Call():
                return self._call(node)
            case ast.UnaryOp():
                return calculate(self.memory, node.op, self.value(node.operand))
            case ast.BinOp():
                left, right = self.value(node.left), self.value(node.right)
                return calculate(self.memory, node.op, left, right)
            case ast.Compare(ops=[sign], comparators=[other]):
                left, right = self.value(node.left), self.value(other)
                return compare(self.memory, sign, left, right)
            case ast.BoolOp():
                for operand in node.values[:-1]:
                    if truth(value := self.value(operand)) == isinstance(node.op, ast.Or):
                        return value
                return self.value(node.values[-1])
            case ast.IfExp():
                return self.value(node.body if truth(self.value(node.test)) else node.orelse)
            case ast.JoinedStr():
                pieces = self._values(node.values)
                require(all(map(is_scalar, pieces)))
                self.memory.spend(sum(len(str(piece)) for piece in pieces))
                return "".join(map(str, pieces))
            case ast.FormattedValue(conversion=-1, format_spec=None):
                return self.value(node.value)
        raise UnreadableError

    def _values(self, nodes: list[ast.expr]) -> list[Any]:
        values = []
        for node in nodes:
            values += self.loop(node.value) if isinstance(node, ast.Starred) else [self.value(node)]
        return values

    def _attribute(self, holder: Any, name: str) -> Any:
        if isinstance(holder, Imported):
            self.memory.spend(len(holder.name))
            return Imported(f"{holder.name}.{name}")
        require(isinstance(holder, Settings) and holder.inherited)
        return item(self.memory, holder, name)

    def _dict(self, node: ast.Dict | ast.DictComp) -> Settings:
        result = Settings(self.place(node))
        if isinstance(node, ast.DictComp):
            pair = ast.Tuple([node.key, node.value], ast.Load())
            for name, value in self._comprehension(node.generators, pair):
                require(is_scalar(name))
                result.put(name, value, result.place)
            return result
        for key, entry in zip(node.keys, node.values, strict=True):
            if key is None:
                self._unpack(result, entry)
            else:
                require(is_scalar(name := self.value(key)))
                result.put(name, self.value(entry), self.place(key))
        return result

    def _unpack(self, target: Settings, node: ast.expr) -> None:
        source = self.value(node)
        require(source is UNKNOWN or isinstance(source, Settings))
        update(self.memory, target, source)

    def _dict_from_arguments(self, node: ast.Call) -> Settings:
        result = Settings(self.place(node))
        for argument in node.args:
            self._unpack(result, argument)
        for keyword in node.keywords:
            if keyword.arg is None:
                self._unpack(result, keyword.value)
            else:
                result.put(keyword.arg, self.value(keyword.value), self.place(keyword))
        return result

    def _call(self, node: ast.Call) -> Any:
        if isinstance(node.func, ast.Attribute):
            owner = self.value(node.func.value)
            method = node.func.attr
            if not isinstance(owner, Imported):
                require(method == "update" or not node.keywords)
                if method == "update":
                    arguments = [self._dict_from_arguments(node)]
                else:
                    arguments = self._values(node.args)
                return call_method(self.memory, owner, method, arguments)
        function = self.value(node.func)
        require(isinstance(function, Imported))
        if function.name == "dict":
            return self._dict_from_arguments(node)
        require(not node.keywords)
        if function.name in ("list", "tuple"):
            (argument,) = node.args
            return self.loop(argument) if function.name == "list" else tuple(self.loop(argument))
        return call_function(self.memory, function.name, self._values(node.args))

    def loop(self, node: ast.expr) -> list[Any]:
        """What a loop would give. Ranges and iterators are understood only here."""
        match node:
            case ast.GeneratorExp():
                return self._comprehension(node.generators, node.elt)
            case ast.Call(func=ast.Name(id=name), keywords=[]) if name not in self.scope.names:
                if name == "range":
                    numbers = range(*self._values(node.args))
                    self.memory.spend(len(numbers))
                    return list(numbers)
                if name == "zip":
                    return list(zip(*map(self.loop, node.args), strict=False))
                if name == "enumerate":
                    return list(enumerate(self.loop(node.args[0]), *self._values(node.args[1:])))
            case ast.Call(
                func=ast.Attribute(value=outer, attr="items" | "keys" | "values" as view)
            ):
                holder = self.value(outer)
                require(isinstance(holder, Settings))
                members(self.memory, holder)
                return list(getattr(holder, view)())
        return members(self.memory, self.value(node))

    def pairs(self, target: ast.expr, value: Any) -> Iterator[tuple[ast.expr, Any]]:
        """Each single target of `a, (b, c) = value`, with what it gets."""
        if isinstance(target, ast.Tuple | ast.List):
            values = members(self.memory, self.memory.known(value))
            for part, member in zip(target.elts, values, strict=True):
                yield from self.pairs(part, member)
        else:
            yield target, value

    def _comprehension(self, loops: list[ast.comprehension], element: ast.expr) -> list[Any]:
        if not loops:
            return [self.value(element)]
        values = self.loop(loops[0].iter)
        results = []
        self.scope.names = self.scope.names.new_child()
        try:
            for value in values:
                for target, member in self.pairs(loops[0].target, value):
                    if not isinstance(target, ast.Name):
                        raise UnreadableError
                    self.scope.names[target.id] = member
                if all(truth(self.value(test)) for test in loops[0].ifs):
                    results += self._comprehension(loops[1:], element)
        finally:
            self.scope.names = self.scope.names.parents
        return results


# What a file's statements do to its variables.


def follow(reader: Expressions, statements: list[ast.stmt]) -> None:
    for statement in statements:
        reader.memory.place = reader.place(statement)
        reader.memory.spend()
        try:
            _follow(reader, statement)
        except UNREADABLE:
            reader.scope.give_up(statement)


def _follow(reader: Expressions, node: ast.stmt) -> None:
    match node:
        case ast.Assign():
            value = reader.value(node.value)
            for target in node.targets:
                _assign(reader, target, value)
        case ast.AnnAssign(value=ast.expr() as assigned):
            _assign(reader, node.target, reader.value(assigned))
        case ast.AugAssign():
            _assign_in_place(reader, node)
        case ast.Delete():
            for target in node.targets:
                holder, key = _slot(reader, target)
                del holder[key]
        case ast.Expr():
            reader.value(node.value)
        case ast.If():
            follow(reader, node.body if truth(reader.value(node.test)) else node.orelse)
        case ast.For():
            _loop(reader, node)
        case ast.Import() | ast.ImportFrom():
            _import(reader, node)
        case ast.Pass():
            pass
        case _:
            raise UnreadableError


def _slot(reader: Expressions, target: ast.expr) -> tuple[Any, Any]:
    """The dict or list that a target is in, and its key there."""
    if isinstance(target, ast.Name):
        return reader.scope.variables, target.id
    if isinstance(target, ast.Attribute):
        holder = reader.value(target.value)
        require(isinstance(holder, Settings) and holder.inherited)
        return holder, target.attr
    if isinstance(target, ast.Subscript):
        holder = reader.value(target.value)
        key = reader.value(target.slice)
        require(isinstance(holder, list | Settings) and is_scalar(key))
        return holder, key
    raise UnreadableError


def _store(reader: Expressions, holder: Any, key: Any, value: Any) -> None:
    if isinstance(holder, Settings):
        reader.memory.store(holder, key, value, reader.memory.place)
    else:
        holder[key] = value


def _assign(reader: Expressions, targets: ast.expr, values: Any) -> None:
    for target, value in reader.pairs(targets, values):
        _store(reader, *_slot(reader, target), value)


def _assign_in_place(reader: Expressions, node: ast.AugAssign) -> None:
    memory = reader.memory
    holder, key = _slot(reader, node.target)
    value = memory.known(item(memory, holder, key))
    operand = reader.value(node.value)
    if isinstance(value, list):
        require(isinstance(node.op, ast.Add))
        value.extend(members(memory, operand))
    else:
        value = calculate(memory, node.op, value, operand)
    _store(reader, holder, key, value)


def _loop(reader: Expressions, node: ast.For) -> None:
    parts = list(ast.walk(node))
    reader.memory.spend(len(parts))
    require(not any(isinstance(part, ast.Break | ast.Continue) for part in parts))
    values = reader.loop(node.iter)
    for value in values:
        _assign(reader, node.target, value)
        follow(reader, node.body)
        # A loop that makes its own list longer or shorter goes on differently.
        if not isinstance(node.iter, ast.Call):
            require(len(reader.value(node.iter)) == len(values))
    follow(reader, node.orelse)


def _import(reader: Expressions, node: ast.Import | ast.ImportFrom) -> None:
    for alias in node.names:
        require(alias.name != "*")
        if isinstance(node, ast.ImportFrom):
            name = alias.name
            source = f"{'.' * node.level}{node.module}.{alias.name}"
        else:
            name = alias.name.partition(".")[0]
            source = alias.name if alias.asname else name
        reader.scope.variables.put(alias.asname or name, Imported(source), reader.place(node))
