"""The catalog of rules, and `explain`."""

from __future__ import annotations

import codecs
import pkgutil
import re
from collections.abc import Iterable
from functools import cache
from importlib import import_module

import maskconv
from maskconv.messages import near_match
from maskconv.model import Rule
from maskconv.options import bad_option

# The readers of volumes are among these, and cannot be imported without their extra.
_WITHOUT_RULES = re.compile(r"\.(cli|report|__|files\.volumes\.(nifti|nrrd_files))")


@cache
def catalog() -> dict[str, Rule]:
    """Every rule by name. Each is declared beside its code, so they are gathered from there."""
    names = [module.name for module in pkgutil.walk_packages(maskconv.__path__, "maskconv.")]
    modules = [import_module(name) for name in names if not _WITHOUT_RULES.search(name)]
    rules = [v for module in modules for v in vars(module).values() if isinstance(v, Rule)]
    return {rule.name: rule for rule in sorted(rules, key=lambda rule: rule.name)}


def require_rules(names: Iterable[str]) -> None:
    for name in names:
        if name not in catalog():
            hint = f"{near_match(name, catalog())}`maskconv explain rules` lists them."
            raise bad_option(f"there is no rule {name!r}", hint)


def text_of_log(log: bytes) -> str:
    """PowerShell saves UTF-16. Of the code pages, only China's matters: other errors are ASCII."""
    if log.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return log.decode("utf-16", "replace")
    readings = (log.decode(encoding, "replace") for encoding in ("utf-8-sig", "gb18030"))
    return min(readings, key=lambda text: text.count("\ufffd"))


def explain(text: str) -> str:
    """What a rule means, or the likely causes of a trainer's error and what to run next."""
    name = text.strip().strip("[]`").casefold().replace("_", "-")
    if name == "rules":
        return "\n".join(f"{rule.severity:8} {rule.name}" for rule in catalog().values())
    if rule := catalog().get(name):
        return f"{rule.name} ({rule.severity})\n\n{rule.explanation}"
    from maskconv.trainers.diagnosis import diagnose  # Other commands start without the trainers.

    if diagnosis := diagnose(text):
        return diagnosis
    raise bad_option(
        "that is neither a rule nor an error that maskconv knows",
        f"{near_match(name[:100], catalog())}`maskconv explain rules` lists the rules. To rule "
        "out the labels, run `maskconv check --config CONFIG.yml`.",
    )
