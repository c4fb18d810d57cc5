"""The import direction, and the public interface, so that a break in either shows."""

import ast
import inspect
import operator
import re
from dataclasses import fields
from graphlib import TopologicalSorter
from importlib import import_module

import pytest
from builders import ROOT, SAMPLES, command_line

import maskconv
from maskconv.commands.call import format_records
from maskconv.commands.explain import catalog
from maskconv.formats.table import _MODULES, FORMAT_NAMES
from maskconv.opening.options import Stitching
from maskconv.trainers.table import TRAINERS

PACKAGE = ROOT / "maskconv"


def modules():
    """Each module's folder, or its own name at the top, with its path and its syntax tree."""
    for path in PACKAGE.rglob("*.py"):
        folder = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        yield folder, path, ast.parse(path.read_bytes())


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def layers():
    """From the table in the manual, top first. They are in one order, so there is no cycle."""
    table = (ROOT / "docs/architecture.md").read_text().split("## Layers")[1].split("##")[0]
    cells = re.findall(r"^\| (`.+?) \|", table, re.M)
    return [name for cell in cells for name in re.findall(r"`(\w+)`", cell)]


def test_imports_run_one_way():
    order = layers()
    for own, path, tree in modules():
        for name in imported(tree) if own[0] != "_" else ():
            package, layer, *_ = f"{name}.".split(".")
            assert package not in ("labelme", "ultralytics"), path
            if package == "maskconv" and layer:
                assert order.index(layer) >= order.index(own), f"{path} imports {layer}"


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions count too, since they only hide a circle."""
    trees = {module_name(path): tree for _, path, tree in modules()}
    needs = {}
    for module, tree in trees.items():
        names = {name if name in trees else name.rpartition(".")[0] for name in imported(tree)}
        # The package itself only holds the version, and loads its public names on demand.
        needs[module] = names & trees.keys() - {"maskconv"}
    assert "maskconv.files.png" in needs["maskconv.files.images"]
    TopologicalSorter(needs).prepare()  # Its error lists the circle.


def test_the_pipeline_imports_no_format_and_no_trainer():
    owned = [f"maskconv.formats.{module.partition('.')[0]}." for module in _MODULES.values()]
    owned += (f"{module}." for module in TRAINERS.values())
    for own, path, tree in modules():
        if own == "pipeline":
            assert not [name for name in imported(tree) if name.startswith(tuple(owned))], path


NAMES = {name.casefold() for name in (*FORMAT_NAMES, *TRAINERS)}
# Only their pixels tell these apart, which is the job of `opening`.
PLAIN_MASK_FORMATS = {"rgb", "index", "ids"}


def value_of(node, constants):
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Name):
        return constants.get(node.id)
    if isinstance(node, ast.Attribute):
        owner = value_of(node.value, constants)
        return getattr(owner, node.attr, None) if inspect.ismodule(owner) else None
    return None


def names_in(node, constants):
    """The formats and trainers that one side of a comparison names."""
    if isinstance(node, ast.Tuple | ast.List | ast.Set):
        return set().union(*(names_in(part, constants) for part in node.elts))
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("set", "frozenset", "tuple"):
        return set().union(*(names_in(part, constants) for part in node.args))
    value = value_of(node, constants)
    if isinstance(value, str):
        return {value.casefold()} & NAMES
    if not isinstance(value, tuple | list | set | frozenset | dict):
        return set()
    words = {str(word).casefold() for word in value}
    is_whole_table = value is FORMAT_NAMES or value is TRAINERS
    # Among other words, `index` is a key and no format.
    return words if words <= NAMES and not is_whole_table else set()


def names_compared(tree, constants):
    """What a comparison or a `case` holds something against, as text or through a constant."""
    for node in ast.walk(tree):
        sides = [node.value] if isinstance(node, ast.MatchValue) else []
        if isinstance(node, ast.Compare):
            # The left of `"index" in row` is a key that is looked up.
            is_key = isinstance(node.ops[0], ast.In | ast.NotIn)
            is_key = is_key and isinstance(node.left, ast.Constant)
            sides = node.comparators if is_key else [node.left, *node.comparators]
        for side in sides:
            yield from ((name, node.lineno) for name in names_in(side, constants))


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ('a == "coco" or b in ("x", "PaddleSeg") or "index" in c', {"coco", "paddleseg"}),
        ("a == MASKS", {"index"}),
        ("MASKS in found", {"index"}),
        ("{a, b} <= set(SOME)", {"yolo", "via"}),
        ("a in KEYS or a in FORMAT_NAMES", set()),
    ],
)
def test_a_name_is_seen_behind_a_constant(code, names):
    constants = {"MASKS": "index", "SOME": ("yolo", "via"), "KEYS": ("name", "index")}
    constants["FORMAT_NAMES"] = FORMAT_NAMES
    assert {name for name, _ in names_compared(ast.parse(code), constants)} == names


def test_only_formats_and_trainers_compare_their_names():
    found = []
    for layer, path, tree in modules():
        if layer in ("formats", "trainers", "__main__"):
            continue
        allowed = PLAIN_MASK_FORMATS if layer == "opening" else set()
        compared = names_compared(tree, vars(import_module(module_name(path))))
        found += (f"{path}:{line} {name}" for name, line in compared if name not in allowed)
    assert found == []


@pytest.mark.parametrize("command", ["convert", "check"])
def test_a_keyword_has_the_default_of_its_record(command):
    records = [
        *import_module(f"maskconv.commands.{command.replace('convert', 'conversion')}").RECORDS,
        *format_records(writers=True),
        Stitching,
    ]
    declared = {f.name: f.default for record in reversed(records) for f in fields(record)}
    for name, default in getattr(maskconv, command).__kwdefaults__.items():
        if name not in ("source", "target", "trainer"):
            assert (default or None) == (declared[name] or None), name


@pytest.mark.parametrize("name", ["convert", "check", "fix", "compare", "palette"])
def test_every_flag_is_a_typed_keyword_of_its_function(name):
    function = maskconv.draft_palette if name == "palette" else getattr(maskconv, name)
    signature = inspect.signature(function).parameters
    flags = {flag.name for flag in command_line.commands[name].params}
    assert flags - {"json", "quiet", "list_bad"} <= signature.keys()


@pytest.mark.parametrize("name", [name for name in maskconv.__all__ if name.islower()])
def test_a_public_function_has_no_hidden_keywords(name):
    for parameter in inspect.signature(getattr(maskconv, name)).parameters.values():
        assert parameter.kind != parameter.VAR_KEYWORD and parameter.annotation != parameter.empty


def parameters(name):
    signature = inspect.signature(operator.attrgetter(name)(maskconv))
    return [
        p.name + ("" if p.default is p.empty else f"={p.default}")
        for p in signature.parameters.values()
        if p.name != "self"
    ]


def members(kind):
    return sorted(n for n in {*dir(kind), *getattr(kind, "__annotations__", ())} if n[0] != "_")


def test_the_released_interface_is_still_there():
    text = (ROOT / "tests/interface.txt").read_text().replace("\n  ", " ")
    recorded = {head: words.split() for head, words in re.findall(r"^([\w. ]+): (.*)", text, re.M)}
    calls = [name for name in maskconv.__all__ if name.islower()]
    calls += [f"Palette.{name}" for name in ("load", "save", "to_index", "to_rgb")]
    printed = maskconv.check(SAMPLES / "broken").to_dict()
    today = {
        "names": maskconv.__all__,
        **{f"call {name}": parameters(name) for name in calls},
        **{f"members {n}": members(getattr(maskconv, n)) for n in ("Palette", "Report", "Finding")},
        **{
            f"command {name}": [o for p in command.params for o in p.opts if o[0] == "-"]
            for name, command in command_line.commands.items()
        },
        "json": list(printed),
        "json files": list(printed["files"]),
        "json classes": list(printed["classes"][0]),
        "json findings": list(printed["findings"][0]),
        "rules": list(catalog()),
    }
    for head, words in recorded.items():
        needed = [word for word in words if head.startswith("call ") and "=" not in word]
        # An argument that had to be given may have gained a default.
        offered = [w.partition("=")[0] if w.partition("=")[0] in needed else w for w in today[head]]
        assert set(words) <= set(offered), head
        if head.startswith("call "):
            assert offered[: len(words)] == words, head
