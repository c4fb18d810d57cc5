"""The import direction, and the public interface, so that a break in either shows."""

import ast
import inspect
import operator
import re

from builders import ROOT, SAMPLES, command_line

import maskconv
from maskconv.api.explanations import catalog


def layers():
    """From the table in the manual, top first."""
    table = (ROOT / "docs/architecture.md").read_text().split("## Layers")[1].split("##")[0]
    rows = [re.findall(r"`(\w+)`", cell) for cell in re.findall(r"^\| (`.+?) \|", table, re.M)]
    return {name: depth for depth, row in enumerate(rows) for name in row}


def test_imports_run_one_way():
    depth = layers()
    for path in (ROOT / "maskconv").rglob("*.py"):
        own = path.relative_to(ROOT / "maskconv").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_bytes())) if own[0] != "_" else ():
            names = (
                [alias.name for alias in node.names]
                if isinstance(node, ast.Import | ast.ImportFrom)
                else []
            )
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for package, layer, *_ in (f"{prefix}{name}.".split(".") for name in names):
                assert package != "labelme", path
                if package == "maskconv" and layer:
                    assert depth[layer] >= depth[own], f"{path} imports {layer}"


def parameters(name):
    signature = inspect.signature(operator.attrgetter(name)(maskconv))
    return [
        p.name + ("" if p.default is p.empty else f"={p.default}")
        for p in signature.parameters.values()
        if p.name != "self"
    ]


def members(kind):
    return sorted(n for n in {*dir(kind), *getattr(kind, "__annotations__", ())} if n[0] != "_")


def test_the_public_interface_is_the_one_on_record():
    text = (ROOT / "tests/interface.txt").read_text().replace("\n  ", " ")
    recorded = {head: words.split() for head, words in re.findall(r"^([\w. ]+): (.*)", text, re.M)}
    calls = [name for name in maskconv.__all__ if name.islower()]
    calls += [f"Palette.{name}" for name in ("load", "save", "to_index", "to_rgb")]
    printed = maskconv.check(SAMPLES / "broken").to_dict()
    assert recorded == {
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
