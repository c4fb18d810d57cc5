"""A model's config.json, with the image processor's settings beside it."""

from __future__ import annotations

import os
import sys
from functools import partial

from maskconv.files.images import read_raster
from maskconv.files.listing import join
from maskconv.files.yaml_tree import Section
from maskconv.messages import count
from maskconv.model import IGNORE, Size
from maskconv.palette.rows import DEFAULT_IGNORE, fold, is_background
from maskconv.rules.expectation import Loader
from maskconv.rules.log import Log
from maskconv.rules.masks import VALUE_OUT_OF_RANGE
from maskconv.trainers.class_names import classes_named, report_unknown_values, with_stored_values
from maskconv.trainers.config import BAD_CONFIG, CONFIG_MISMATCH, MISSING_DATA, Config
from maskconv.trainers.huggingface import folder
from maskconv.trainers.languages import load

_PROCESSOR = "preprocessor_config.json"
# Their processor makes a binary mask of each value, and their loss knows no ignore value.
_MASK_MODELS = ("mask2former", "maskformer", "oneformer")
_KEEP_ZERO = "If 0 is a class in your masks, set do_reduce_labels to false."


def recognizes(tree: Section) -> bool:
    return any(k in tree for k in ("model_type", "image_processor_type", "feature_extractor_type"))


def read(config: Config, tree: Section) -> None:
    home = os.path.dirname(config.path)
    is_model = "model_type" in tree
    path = join(home, _PROCESSOR if is_model else "config.json")
    other = load(config, path) if os.path.isfile(path) else None
    model, processor = (tree, other) if is_model else (other, tree)
    if model is None:
        hint = "Give the model's config.json as --config."
        config.findings.append(MISSING_DATA.at(config.path, "has no config.json beside it", hint))
        return
    if processor is None:
        config.not_checked.append(f"the image processor, since there is no {_PROCESSOR}")
    names = _names(config, model)
    if names is None:
        return
    data = next(
        (one for one in (config.root, home) if folder.metadata_in(join(one, "train"))), None
    )
    own_names = None if data is None else folder.names_in_folder(config, data)
    processor = processor or Section()
    reduces = _reduces(config, processor)
    if own_names:  # The dataset may also name the 0 that is left out.
        names_zero = reduces and len(own_names) == len(names) + 1
        _compare(config, model, names, own_names[1:] if names_zero else own_names)
    names = _expect(config, model, processor, names)
    format = "index"
    if reduces:
        _check_reduction(config, model, processor, names, own_names)
        format = _expect_reduced(config, model, names)
    if data is None:
        config.not_checked.append(
            f"the masks. Give --root the folder that has train/{folder.METADATA}. Without that "
            "file, `datasets` takes the masks for more photos"
        )
    else:
        folder.add_masks(config, data, format)
    config.not_checked.append("what your code passes to from_pretrained, which overrides the files")


def _names(config: Config, model: Section) -> list[object] | None:
    stated = config.number(model, "num_labels")
    key = "num_labels" if model.get("id2label") is None else "id2label"
    names: list[object] | None = [f"LABEL_{number}" for number in range(stated or 2)]
    if key == "id2label":
        names = folder.class_names(config, model.section(key))
    if names and stated not in (None, len(names)):
        message = f"num_labels is {stated}, but id2label has {count(len(names), 'class')}"
        hint = "List your own classes in id2label, and remove num_labels."
        config.report(CONFIG_MISMATCH, model, "num_labels", message, hint, as_warning=True)
    config.set_num_classes(len(names or ()), model, key)
    return names


def _compare(config: Config, model: Section, names: list[object], own: list[object]) -> None:
    ours, theirs = ([fold(str(name)) for name in one] for one in (own, names))
    hint = f"Pass the dataset's {folder.CLASS_NAMES} to from_pretrained as id2label."
    if len(names) != len(own):
        message = f"has {count(len(names), 'class')}, but {folder.CLASS_NAMES} has {len(own)}"
    elif ours != theirs and set(ours) == set(theirs):
        first = next(n for n in range(len(own)) if ours[n] != theirs[n])
        message = f"class {first} is {names[first]!r}, but {own[first]!r} in {folder.CLASS_NAMES}"
    else:
        return
    config.report(CONFIG_MISMATCH, model, "id2label", message, hint, as_warning=True)


def _is_mask_model(model: Section) -> bool:
    return model.get("model_type") in _MASK_MODELS


def _ignore_key(model: Section) -> str:
    return "loss_ignore_index" if "loss_ignore_index" in model else "semantic_loss_ignore_index"


def _expect(
    config: Config, model: Section, processor: Section, names: list[object]
) -> list[object]:
    """Returns the names of the masks' classes."""
    ignore = model.get(_ignore_key(model), DEFAULT_IGNORE)
    if _is_mask_model(model):
        ignore = processor.get("ignore_index") if processor else DEFAULT_IGNORE
    elif len(names) == 1:
        config.notes.append("With one class, a mask holds 0 for the background and 1 for it.")
        names = ["background", *names]
    ignore = ignore if type(ignore) is int else None
    config.expect(
        num_classes=len(names),
        ignore_index=ignore,
        mask_classes=classes_named(names, ignore),
        loader=Loader(rotates=True),
    )
    return names


def _check_reduction(
    config: Config,
    model: Section,
    processor: Section,
    names: list[object],
    own: list[object] | None,
) -> None:
    ignore, key = config.expected.ignore_index, "do_reduce_labels"
    if _is_mask_model(model) and ignore is None:
        hint = f"{_KEEP_ZERO} Otherwise set ignore_index to 255."
        config.report(BAD_CONFIG, processor, key, f"{key} needs an ignore_index", hint)
    elif not _is_mask_model(model) and ignore != DEFAULT_IGNORE:
        message = f"{key} turns 0 into 255, but the loss ignores {ignore}"
        hint = f"{_KEEP_ZERO} Otherwise set {_ignore_key(model)} to 255."
        config.report(CONFIG_MISMATCH, model, _ignore_key(model), message, hint)
    if is_background(str(names[0])) or own == names:
        message = (
            f"{key} ignores the masks' 0 and turns 1 into {names[0]!r}. If the masks count their "
            "classes from 0, each is learned under the name before it"
        )
        # Some datasets list the classes as they are after the reduction.
        is_sure = own == names and is_background(str(names[0]))
        config.report(CONFIG_MISMATCH, processor, key, message, _KEEP_ZERO, as_warning=not is_sure)


def _expect_reduced(config: Config, model: Section, names: list[object]) -> str:
    """Returns the format that the masks are read in."""
    if len(names) >= DEFAULT_IGNORE:  # No palette has room for these and an ignore value.
        config.expect(num_classes=len(names) + 1, mask_classes=None)
        return "index"
    moved = {0: IGNORE} | {index + 1: index for index in range(len(names))}
    moves_255 = _is_mask_model(model) and config.expected.ignore_index != DEFAULT_IGNORE - 1
    config.expect(
        ignore_index=DEFAULT_IGNORE,
        mask_classes=with_stored_values(classes_named(names, DEFAULT_IGNORE), moved),
        loader=Loader(rotates=True, check_item=partial(_check_reduced, len(names), moves_255)),
    )
    return "ids"


def _reduces(config: Config, processor: Section) -> bool:
    if "do_reduce_labels" not in processor and processor.get("reduce_labels"):
        config.notes.append(
            "The masks are checked as reduced. Only transformers 4 reads `reduce_labels`: write "
            "`do_reduce_labels` to get the same in every version."
        )
    return bool(processor.get("do_reduce_labels", processor.get("reduce_labels")))


def _check_reduced(total: int, moves_255: bool, _: Size, log: Log) -> None:
    hint = f"With do_reduce_labels, the values 1 to {total} are the classes of id2label."
    report_unknown_values(log, "is not a class", f"{hint} Add the class, or repaint those pixels.")
    # The size has been within the limit before.
    if (
        moves_255
        and not log.failed
        and (read_raster(log.item.path, sys.maxsize).pixels == 255).any()
    ):
        message = "holds 255, which this model's do_reduce_labels turns into the class 254"
        hint = "With do_reduce_labels, ignored pixels must be 0. Turn 255 into 0, or do not reduce."
        log.add(VALUE_OUT_OF_RANGE, message, hint, values=[255])
