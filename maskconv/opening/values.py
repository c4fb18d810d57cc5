"""What the values of masks mean: indices, ids or colors, and by which table.

A reading is taken only if no other fits. Where one does, `doubts.py` has the question.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from maskconv.dataset.items import Dataset, Item
from maskconv.formats.masks import rgb
from maskconv.formats.masks.found_classes import classes_in_masks
from maskconv.formats.masks.meaning import Seen, fitting_readings
from maskconv.model import IGNORE, Color, Finding, LabelError
from maskconv.opening import doubts
from maskconv.opening.doubts import Asked
from maskconv.opening.survey import Survey, void_nearby
from maskconv.palette.classes import Classes, add_background, from_rows
from maskconv.palette.derived import BLACK, WHITE
from maskconv.palette.loading import load_classes
from maskconv.palette.rows import DEFAULT_IGNORE, Row
from maskconv.questions import Question
from maskconv.rules.color_advice import presets_with
from maskconv.rules.mask_set import ClassTable

_WHITES = (255, 65535)  # in 8 bits and in 16
_MANY_BLENDS = 12
_BINARY = "binary"
BLACK_AND_WHITE = {Seen(0, BLACK), Seen(255, WHITE)}


@dataclass(frozen=True)
class Meaning:
    format: str
    table: ClassTable | None = None
    is_guessed: bool = False  # The table merely fits the pixels.
    survey: Survey | None = None
    void_in: str | None = None  # the file that shows 255 to be void, in masks of 0 and 255
    findings: Sequence[Finding] = ()
    remark: Question | None = None  # on another reading that is unlikely, and fits


def meaning_of(survey: Survey, table: ClassTable | None, asked: Asked) -> Meaning:
    named = asked.options.source
    if asked.options.derives_palette:
        return _by_derived_palette(survey, named)
    if asked.options.formats.of(rgb.Options).alpha and named in (None, "rgb"):
        return Meaning("rgb", _for_alpha(table), is_guessed=not table)
    if not asked.options.checking and _may_change(survey, table, asked):
        survey = survey.whole()
    if named != "rgb" and not asked.options.mapping.has_values and not asked.options.is_prediction:
        doubts.require_no_noise(survey, table, asked)
    if named == "rgb":
        meaning = _by_colors(survey, table, asked)
    elif _is_soft(survey) and not _fits(survey, table):
        raise doubts.soft(survey, table, asked)
    elif _white_of(survey):
        meaning = _of_two_values(survey, table, asked)
    elif table:
        meaning = _by_table(survey, table, asked)
    elif survey.has_values or named:
        meaning = _by_values(survey, asked)
    else:
        meaning = _by_colors(survey, None, asked)
    return replace(meaning, survey=survey)


def _may_change(survey: Survey, table: ClassTable | None, asked: Asked) -> bool:
    """Whether a mask that was not opened could change the meaning."""
    named = asked.options.source
    if named == "rgb" or None in {pixel.value for pixel in survey.seen}:
        return False  # The reader of colors reports every color that it does not know.
    classes = survey.values - {DEFAULT_IGNORE}
    are_dense = {0, 1} <= classes and min(classes) == 0 and 4 * max(classes) < 5 * len(classes)
    if table is None and asked.options.is_compared and are_dense:
        return False  # Indices are compared as they are, so their number need not be known.
    if table is None or survey.values - survey.specks <= {0, 1, *_WHITES}:
        return not (table and named and 1 in survey.values - survey.specks)
    if doubts.lacks_only_the_last(survey, table):
        return True
    fitting = readings(survey.seen, table.classes)
    is_open = _has_own_ids(table) and fitting.keys() >= {"ids", "index"}
    return not named and (is_open or not fitting)


def _for_alpha(table: ClassTable | None) -> ClassTable:
    """The alpha channel is read as grays. Without a table of those, opaque is the object."""
    if table is None:
        return _binary()
    return table if table.classes.value_by_color else _with_two_values(table) or table


def _fits(survey: Survey, table: ClassTable | None) -> bool:
    return table is not None and bool(readings(survey.seen, table.classes))


def _is_soft(survey: Survey) -> bool:
    if any(len(held.blended) >= _MANY_BLENDS for held in survey.kinds):
        return True
    # No repair makes a mask of a photo, so that is left for the reader to refuse.
    return any(held.is_lossy for held in survey.kinds) and not survey.are_photos


def seen_for_tables(survey: Survey) -> set[Seen]:
    """A table lists the black and the white of a soft mask, and none of the grays between."""
    return BLACK_AND_WHITE if _is_soft(survey) and doubts.is_two_tone(survey) else survey.seen


def readings(seen: Collection[Seen], classes: Classes) -> dict[str, dict[Seen, int]]:
    """Those that fit, without the ones that the table itself rules out."""
    fitting = fitting_readings(seen, classes)
    if len(fitting) > 1 and {pixel.value for pixel in seen} <= {0, DEFAULT_IGNORE}:
        # The table says what 255 is, so it is not the ignore value.
        fitting = {n: v for n, v in fitting.items() if DEFAULT_IGNORE not in v.values()} or fitting
    if "ids" in fitting and not _has_own_ids(ClassTable(classes)):
        fitting = {"index" if name == "ids" else name: values for name, values in fitting.items()}
    return fitting


def _has_own_ids(table: ClassTable) -> bool:
    return any(number != value for number, value in table.classes.value_by_id.items())


def presets_for(seen: Collection[Seen]) -> list[ClassTable]:
    colors = {pixel.color for pixel in seen}
    return [] if None in colors else presets_with(colors)  # type: ignore[arg-type]


def _white_of(survey: Survey) -> int | None:
    """The 255 of masks in which it is all that is not 0. Other masks of the set may hold 1."""
    white = max(survey.values, default=0)
    if white not in _WHITES or not survey.has_values or not survey.values <= {0, 1, white}:
        return None
    return None if any({1, white} <= held.values for held in survey.kinds) else white


def _of_two_values(survey: Survey, table: ClassTable | None, asked: Asked) -> Meaning:
    """Read as indices, 255 is the ignore value, and the whole foreground is lost."""
    named = asked.options.source
    white = max(survey.values)
    if asked.options.mapping.has_values:
        return Meaning(named or "ids", table)
    if table and (name := _reading_with_a_class(survey, table, named)):
        return Meaning(name, table)
    if white == DEFAULT_IGNORE and (void := void_nearby(asked.root, survey)):
        return Meaning(named or "index", table, void_in=void)
    declared = table.path if table and _declares_void(table.classes) else None
    if declared and asked.options.checking:
        return Meaning(named or "index", table, void_in=declared)
    two = _with_two_values(table, white) if table else _binary(white)
    if 1 in survey.values and _are_black_and_white(survey.seen) and two and not named:
        return Meaning("rgb", two, is_guessed=not table)  # Some are stored with 1 bit.
    if two is None or declared or 1 in survey.values or named == "index":
        if asked.options.is_prediction:  # The comparison says so, if 255 is then ignored.
            return Meaning(named or "index", table)
        raise doubts.white(survey, table, asked)
    name = named or ("rgb" if not table and _are_black_and_white(survey.seen) else "ids")
    return Meaning(name, two, is_guessed=not table, remark=doubts.reverse(survey, two, asked))


def _reading_with_a_class(survey: Survey, table: ClassTable, named: str | None) -> str | None:
    """The one in which the table itself says which class white is."""
    for name, values in readings(survey.seen, table.classes).items():
        if named in (None, name) and table.classes.ignore_index not in values.values():
            return name
    return None


def _declares_void(classes: Classes) -> bool:
    return any(row.index == IGNORE for row in classes.rows)


def _binary(white: int = 255) -> ClassTable:
    table = ClassTable(load_classes(_BINARY, ""), _BINARY)
    if white == 255:
        return table
    rows = [Row("background", None, BLACK, 0), Row("foreground", None, WHITE, white)]
    return table._replace(classes=from_rows(rows))


def _with_two_values(table: ClassTable, white: int = 255) -> ClassTable | None:
    """A table of one class and its background, which then reads black and white."""
    classes = table.classes
    if len(classes) == 1 and classes.background is None:
        classes = add_background(classes)
    if len(classes) != 2:
        return None
    dark = classes.background or 0
    rows = []
    for row in classes.by_index:
        color, value = (BLACK, 0) if row.index == dark else (WHITE, white)
        rows.append(replace(row, color=color, id=value))
    return table._replace(classes=from_rows(rows, classes.ignore_index))


def _by_table(survey: Survey, table: ClassTable, asked: Asked) -> Meaning:
    if asked.options.source:
        return Meaning(asked.options.source, table)
    # Every reader takes -1 for the ignore value.
    seen = {pixel for pixel in survey.seen if pixel.value != -1}
    fitting = readings(seen, table.classes)
    first = next(iter(fitting.values()), None)
    if any(values != first for values in fitting.values()):
        raise doubts.between(list(fitting), table, asked)
    if fitting:
        name = next(iter(fitting))
        if name == "index" and not _declares_void(table.classes):
            doubts.require_void(survey, table, asked)
        remark = doubts.reverse(survey, table, asked) if survey.values == {0, 1} else None
        return Meaning(name, table, remark=remark)
    if _are_black_and_white(seen) and not table.classes.value_by_color:
        return _by_colors(survey, table, asked)
    if not asked.options.mapping.has_values and not asked.options.labels.unlabeled:
        doubts.require_fit(survey, table, asked)
    # The reader that comes nearest names the pixels at fault.
    if any(pixel.value is None for pixel in seen):
        return _by_colors(survey, table, asked)
    return Meaning("ids" if _has_own_ids(table) else "index", table)


def _by_values(survey: Survey, asked: Asked) -> Meaning:
    options = asked.options
    values = survey.values
    name = options.source
    if options.mapping.has_values:
        keeps_gaps = doubts.are_indices(values) and not doubts.are_all_named(
            values, options.mapping
        )
        return Meaning(name or ("index" if keeps_gaps else "ids"))
    if name == "ids" and not options.is_prediction:
        doubts.require_no_steps(survey, asked)
    if name or options.is_prediction:
        return Meaning(name or ("ids" if min(values, default=0) < 0 else "index"))
    doubts.require_classes(survey, asked)
    if values == {0, 1}:
        name = "rgb" if survey.seen == {Seen(0, BLACK), Seen(1, WHITE)} else "index"
        table = _binary() if name == "rgb" else None
        return Meaning(name, table, True, remark=doubts.reverse(survey, table, asked))
    return Meaning("ids" if min(values, default=0) < 0 or 65535 in values else "index")


def _are_black_and_white(seen: Collection[Seen]) -> bool:
    colors = {pixel.color for pixel in seen}
    return WHITE in colors and colors <= {BLACK, WHITE}


def _by_colors(survey: Survey, table: ClassTable | None, asked: Asked) -> Meaning:
    is_binary = _are_black_and_white(seen_for_tables(survey))
    if asked.options.labels.unknown == "nearest" and doubts.has_gray_edges(survey):
        is_binary = True
    knows_white = table is not None and WHITE in dict(table.classes.value_by_color)
    two = _with_two_values(table) if table else _binary()
    if is_binary and two and not knows_white:
        return Meaning("rgb", two, not table, remark=doubts.reverse(survey, two, asked))
    if table and (table.classes.value_by_color or not table.path):
        return Meaning("rgb", table)
    if not table and (presets := presets_for(survey.seen)):
        return Meaning("rgb", presets[0], is_guessed=True)
    if asked.options.checking or asked.options.is_prediction or not survey.seen:
        return Meaning("rgb", table)
    if two and _only_color(survey) and (color := _only_color(survey.whole())):
        return Meaning("rgb", _in_color(two, color), is_guessed=not table)
    raise doubts.colors(survey, table, asked)


def _in_color(table: ClassTable, color: Color) -> ClassTable:
    """A table of black and white, with this color in place of white."""
    rows = [
        Row(row.name, row.index, BLACK if row.color == BLACK else color)
        for row in table.classes.by_index
    ]
    path = None if table.path == _BINARY else table.path
    return ClassTable(from_rows(rows, table.classes.ignore_index), path)


def _only_color(survey: Survey) -> Color | None:
    """Of masks that have one color on black."""
    colors = {pixel.color for pixel in survey.seen}
    return (colors - {BLACK}).pop() if len(colors) == 2 and BLACK in colors else None


def _by_derived_palette(survey: Survey, named: str | None) -> Meaning:
    by_color = named == "rgb" if named else None
    dataset = Dataset("", [Item(path) for path in survey.paths])
    found = classes_in_masks(dataset, by_color, survey.max_pixels, survey.runner)
    if found.classes is None:
        raise LabelError(*found.report.findings)
    has_ids = all(row.id is not None for row in found.classes.rows)
    classes = found.classes
    paper = [row for row, share in found.shares.items() if row.color == WHITE and share > 0.5]
    if paper and classes.background is None:
        others = [replace(row, index=None) for row in classes.rows if row.index != IGNORE]
        void = [row for row in classes.rows if row.index == IGNORE]
        rows = [replace(paper[0], name="background", index=None)]
        classes = from_rows([*rows, *(row for row in others if row.color != WHITE), *void])
    return Meaning(named or ("ids" if has_ids else "rgb"), ClassTable(classes), is_guessed=True)
