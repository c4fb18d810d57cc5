"""The folder of masks that Ultralytics' `data.yaml` names."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from maskconv.dataset.folders import Folder
from maskconv.dataset.split_files import YAML_SUFFIXES, read_tree
from maskconv.files.listing import join, with_suffix
from maskconv.formats.table import format_named
from maskconv.model import LabelError
from maskconv.opening.discovery import LabelSet
from maskconv.opening.options import Opening


def in_masks_dir(
    label_sets: Sequence[LabelSet], everything: Folder, options: Opening
) -> list[LabelSet]:
    """Among several sets of labels, those that `masks_dir` names."""
    folders = set()
    for name in with_suffix(everything.tree.get("", ()), YAML_SUFFIXES) if label_sets[1:] else ():
        with suppress(LabelError):  # If it is the class table, its reader stops the run.
            tree = read_tree(join(everything.root, name), options.table_encoding)
            if isinstance(tree, dict) and isinstance(tree.get("masks_dir"), str):
                folders.add(tree["masks_dir"].replace("\\", "/").removeprefix("./").strip("/"))
    return [
        labels
        for labels in label_sets
        if format_named(labels.name).holds.pixels
        and any(f"/{folder}/" in f"/{labels.claim.names[0]}" for folder in folders)
    ]
