"""Check, fix and convert the labels of a segmentation dataset.

The names in `__all__` are the public interface. Every submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from maskconv.commands.check import check
    from maskconv.commands.compare import compare
    from maskconv.commands.convert import convert
    from maskconv.commands.explain import explain
    from maskconv.commands.fix import fix
    from maskconv.commands.palette import draft_palette
    from maskconv.commands.palette_class import Palette
    from maskconv.commands.reading import open_masks, read_mask, verify
    from maskconv.commands.watch import watch
    from maskconv.model import Finding, LabelError, Report

__version__ = "0.2.0"

__all__ = [
    "Finding",
    "LabelError",
    "Palette",
    "Report",
    "check",
    "compare",
    "convert",
    "draft_palette",
    "explain",
    "fix",
    "open_masks",
    "read_mask",
    "verify",
    "watch",
]

# Names load on first use, so that `maskconv --help` never waits for numpy.
_HOMES = {
    "Finding": "model",
    "LabelError": "model",
    "Palette": "commands.palette_class",
    "Report": "model",
    "check": "commands.check",
    "compare": "commands.compare",
    "convert": "commands.convert",
    "draft_palette": "commands.palette",
    "explain": "commands.explain",
    "fix": "commands.fix",
    "open_masks": "commands.reading",
    "read_mask": "commands.reading",
    "verify": "commands.reading",
    "watch": "commands.watch",
}

if not TYPE_CHECKING:  # Hidden from type checkers, which would otherwise accept any name.
    # The first import of the folder `watch` would take the place of the function of that name.
    import_module("maskconv.watch")
    del globals()["watch"]

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'maskconv' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"maskconv.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
