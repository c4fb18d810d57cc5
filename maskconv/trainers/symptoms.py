"""What is known about an error message, and the advice that several messages share."""

from __future__ import annotations

from typing import NamedTuple


class Symptom(NamedTuple):
    """`pattern` is searched for in any letter case, with each run of white space as one space."""

    pattern: str
    title: str  # `{name}` is the pattern's group of that name
    causes: str
    commands: tuple[str, ...]
    caveat: str = ""


CHECK_CONFIG = "maskconv check --config CONFIG.yml"
CHECK_LABELS = "maskconv check LABELS"
CHECK_MASKS = f"{CHECK_LABELS} --num-classes N"
WATCH = "maskconv watch -- python train.py"
CHECK_COCO = "maskconv check ANNOTATIONS.json"
ONLY_RULES_OUT_FILES = (
    "A clean check only rules out the files. Then look at code that changes labels: a resize "
    "with interpolation, ToTensor on a mask, padding, or a model with fewer outputs than classes."
)
OUT_OF_RANGE_CAUSES = (
    "Most likely, in this order: the masks are color images (red read as gray is 76); they hold "
    "255 and the loss has no ignore_index; num_classes leaves out the background; the masks hold "
    "raw ids, or were resized or saved as JPEG."
)


def value_is_no_class(pattern: str) -> Symptom:
    """For a message that gives the label, in the group `value`."""
    title = "A label holds {value}, which is not a class"
    commands = (CHECK_MASKS, CHECK_CONFIG)
    return Symptom(pattern, title, OUT_OF_RANGE_CAUSES, commands, ONLY_RULES_OUT_FILES)


def label_out_of_range(pattern: str) -> Symptom:
    """For a message that does not give the label."""
    return Symptom(
        pattern,
        "A label is not below the number of classes",
        OUT_OF_RANGE_CAUSES,
        (f"{CHECK_MASKS} --ignore-index none", CHECK_CONFIG),
        f"If the loss has an ignore_index, give that in place of `none`. {ONLY_RULES_OUT_FILES}",
    )


def lookup_out_of_range(pattern: str) -> Symptom:
    return Symptom(
        pattern,
        "An index is past the end of a table, and it may be a label",
        "Dice and focal losses, one-hot encoding and class weights look up each label in a table "
        "with one entry for each class. That fails for the ignore value too, unless the code "
        f"leaves those pixels out first. {OUT_OF_RANGE_CAUSES} In a detector, category ids may be "
        "used as class numbers.",
        (f"{CHECK_MASKS} --ignore-index none", CHECK_CONFIG),
        "Any other indexing gives the same error, and so does a list of class weights that is too "
        "short. Look at the line that the traceback names.",
    )


def wrong_shape(pattern: str) -> Symptom:
    return Symptom(
        pattern,
        "The labels have another shape than the loss needs",
        "If the labels' shape has an extra 3 or 4, the masks are color images: convert them to "
        "index masks, and do not open them as RGB. An extra or missing 1 comes from the loader, "
        "as when ToTensor is used on a mask. If the height or width differs, a mask has another "
        "size than its photo, or only one of the two is resized.",
        (f"{CHECK_MASKS} --images PHOTOS", CHECK_CONFIG),
        "A clean check only rules out the files. Then print the shapes just before the loss.",
    )


def wrong_number_type(pattern: str, cast: str) -> Symptom:
    return Symptom(
        pattern,
        "The loss needs the labels as whole numbers of another type",
        f"Convert them in the loader, with {cast}. First make sure that nothing divides the mask "
        "by 255, as ToTensor and rescaling do: class 1 would become 0.004, and the conversion "
        "would turn it into background without any error.",
        (CHECK_MASKS,),
        "The files do not cause this error. The check shows whether their values are right.",
    )
