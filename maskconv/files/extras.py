"""The libraries that only some kinds of file need."""

from __future__ import annotations

from importlib.util import find_spec

from maskconv.model import Rule

MISSING_EXTRA = Rule(
    "missing-extra",
    "error",
    "A file needs a library that maskconv installs only on request: the extra `geo` for shapes on "
    "a map, or `volumes` for NIfTI and NRRD.",
)

# Each extra of setup.cfg, with its packages by the names that Python imports.
_PACKAGES = {
    "geo": {"rasterio": "rasterio", "pyogrio": "pyogrio", "shapely": "shapely"},
    "volumes": {"nibabel": "nibabel", "nrrd": "pynrrd", "scipy": "scipy"},
}


def has_extra(extra: str) -> bool:
    return all(map(find_spec, _PACKAGES[extra]))


def require_extra(extra: str, path: str, what: str) -> None:
    """`what` continues the file's name, as in "is a NIfTI volume"."""
    if has_extra(extra):
        return
    # The command names the libraries, since a package index does not have maskconv itself.
    hint = f"Install them with: python -m pip install {' '.join(_PACKAGES[extra].values())}"
    raise MISSING_EXTRA.error(path, f"{what}, which needs the libraries of the extra {extra}", hint)
