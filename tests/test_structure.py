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
from maskconv.trainers.table import TRAINERS

PACKAGE = ROOT / "maskconv"


def modules():
    """Each module's folder, or its own name at the top, with its path and its syntax tree."""
    for path in PACKAGE.rglob("*.py"):
        folder = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        yield folder, path, ast.parse(path.read_bytes())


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
    trees = {}
    for _, path, tree in modules():
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        trees[name.removesuffix(".__init__")] = tree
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


def names_compared(tree):
    """The texts that a comparison or a `case` holds something against."""
    for node in ast.walk(tree):
        sides = [node.value] if isinstance(node, ast.MatchValue) else []
        if isinstance(node, ast.Compare):
            # The left of `"index" in row` is a key that is looked up.
            is_lookup = isinstance(node.ops[0], ast.In | ast.NotIn)
            sides = node.comparators if is_lookup else [node.left, *node.comparators]
        for side in sides:
            for one in getattr(side, "elts", [side]):
                if isinstance(one, ast.Constant) and isinstance(one.value, str):
                    yield one.value.casefold(), node.lineno


def test_only_formats_and_trainers_compare_their_names():
    names = {name.casefold() for name in (*FORMAT_NAMES, *TRAINERS)}
    sample = ast.parse('if a == "coco" or b in ("x", "PaddleSeg") or "index" in c: pass')
    assert {name for name, _ in names_compared(sample)} & names == {"coco", "paddleseg"}
    found = [
        f"{path}:{line}"
        for own, path, tree in modules()
        for name, line in names_compared(tree)
        if own not in ("formats", "trainers", "opening") and name in names
    ]
    assert found == []


TEXTS = {"message", "advice", "remark", "guidance", "hint"}
# They show a finding, or store it whole.
MAY_SHOW_TEXTS = ("model.py", "report/", "pipeline/resuming.py")


def texts_used(tree, *, may_show):
    """The lines that take a finding's text. Where it may be shown, those that look into it."""
    for node in ast.walk(tree):
        parts = [node]
        if may_show and isinstance(node, ast.Attribute | ast.Subscript):
            parts = [node.value]
        elif may_show and isinstance(node, ast.Compare):
            parts = [node.left, *node.comparators]
        elif may_show:
            is_search = isinstance(node, ast.Call) and ast.unparse(node.func).startswith("re.")
            parts = node.args if is_search else []
        for part in parts:
            if isinstance(part, ast.Attribute) and part.attr in TEXTS:
                yield part.lineno


@pytest.mark.parametrize(
    ("code", "where_shown"),
    [
        ("f.message.startswith('its')", True),
        ("'bit' in f.message", True),
        ("f.hint[:5]", True),
        ("re.match('x', f.advice)", True),
        ("text = f.hint", False),
        ("replace(f, advice=f.advice + ' More.')", False),
    ],
)
def test_a_use_of_a_text_is_seen(code, where_shown):
    assert list(texts_used(ast.parse(code), may_show=False))
    assert bool(list(texts_used(ast.parse(code), may_show=True))) == where_shown


def test_no_code_reads_or_patches_the_text_of_a_finding():
    found = []
    for _, path, tree in modules():
        name = path.relative_to(PACKAGE).as_posix()
        lines = texts_used(tree, may_show=name.startswith(MAY_SHOW_TEXTS))
        found += [f"{name}:{line}" for line in lines if name != "commands/compare.py"]
    assert found == []


@pytest.mark.parametrize("command", ["convert", "check"])
def test_a_keyword_has_the_default_of_its_record(command):
    records = [
        *import_module(f"maskconv.commands.{command.replace('convert', 'conversion')}").RECORDS,
        *format_records(writers=True),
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
