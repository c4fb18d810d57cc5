"""Masks whose values can mean several things: how each is known, and the question on it."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from maskconv.files.listing import VOLUME_SUFFIXES
from maskconv.files.volumes.reading import is_volume
from maskconv.formats.masks.values import CHANNELS
from maskconv.messages import some
from maskconv.model import IGNORE, Rule
from maskconv.opening.options import Opening
from maskconv.opening.survey import Survey
from maskconv.palette.derived import BLACK, WHITE, voc_color
from maskconv.palette.loading import DERIVED, saved_palette
from maskconv.palette.mapping import MapOptions
from maskconv.palette.rows import DEFAULT_IGNORE, FEW_CLASSES, whole_number
from maskconv.pixels.repair import NEARLY
from maskconv.questions import Answer, Question, question
from maskconv.rules.mask_set import ClassTable

WHITE_BACKGROUND = Rule(
    "white-background",
    "warning",
    "maskconv takes the white of a black and white mask as the object. Here white fills most of "
    "each mask and its border, so it may be the background. The hint has the command for that.",
)

OBJECT_NUMBERS = Rule(
    "object-numbers",
    "warning",
    "Each value of these masks is one region, and the values count up in every file. So they may "
    "number the objects, as Cellpose does. A trainer would take each number for a class.",
)

_HALF_WAY = math.ceil(math.dist(BLACK, WHITE) / 2) + 1
_WAYS = {"index": "as indices", "ids": "as the table's ids", "rgb": "by their colors"}


class Asked(NamedTuple):
    path: str  # as the user gave it
    root: str
    options: Opening

    def mapping(self, pairs: Mapping[object, object]) -> dict[object, object]:
        """A --map with these pairs, and with the user's own."""
        return {**pairs, **dict(self.options.mapping.map)}


def _classes_in(values: Collection[int]) -> list[int]:
    return sorted(value for value in values if value >= 0 and value not in (DEFAULT_IGNORE, 65535))


def are_all_named(values: Collection[int], mapping: MapOptions) -> bool:
    """As 0, 1, 2 and 4 are by `--map 1=core,2=edema,4=rim`. Then 3 is no class that is absent."""
    classes = set(_classes_in(values)) - {0}
    named = {whole_number(old) for old, new in mapping.map if whole_number(new) is None}
    has_gaps = max(classes, default=0) > len(classes)
    return has_gaps and named - {0} == classes and not mapping.reduce_zero_label


def are_indices(values: Collection[int]) -> bool:
    classes = _classes_in(values)
    limit = min(DEFAULT_IGNORE, max(FEW_CLASSES, 3 * len(classes)))
    return max(classes, default=0) < limit and all(0 <= value < 256 for value in values)


def require_classes(survey: Survey, asked: Asked) -> None:
    """That the values of masks without a table behave like the indices of classes."""
    values = survey.values
    classes = _classes_in(values)
    if blended := _invented(survey):
        raise _blended(survey, blended, asked)
    if _are_objects(survey):
        raise _objects(survey, asked)
    if not are_indices(classes):
        raise _gaps(survey, asked)
    is_one_file = asked.path != asked.root
    if is_one_file or asked.options.is_compared or not classes or _have_voc_colors(survey):
        return  # One file holds only some of its set's classes, and a palette PNG knows its own.
    missing = classes[-1] + 1 - len(classes)
    is_large = len(classes) >= 8 and classes[0] == 0 and missing <= len(classes) // 2
    if missing and not is_large:
        raise _gaps(survey, asked)


def _have_voc_colors(survey: Survey) -> bool:
    return all(pixel.color == voc_color(pixel.value or 0) for pixel in survey.seen)


def _invented(survey: Survey) -> list[int]:
    """The values that lie only along edges, in every mask that has them. One may be an outline."""
    blended = {value for held in survey.kinds for value in held.blended}
    solid = {value for held in survey.kinds for value in held.values.difference(held.blended)}
    return sorted(blended - solid) if len(blended - solid) > 1 else []


def has_gray_edges(survey: Survey) -> bool:
    """Black and white masks that were halved have only three grays, and so do not look soft."""
    return bool(_invented(survey)) and is_two_tone(survey)


def _blended(survey: Survey, blended: Sequence[int], asked: Asked) -> Question:
    if is_two_tone(survey):
        return soft(survey, None, asked)
    message = f"its masks hold {some(blended)} only along the edges between other values"
    advice = "If they were resized, resize the originals again, with nearest-neighbor."
    answers = [
        _ids(asked, dict.fromkeys(blended, "ignore"), "ignores those pixels"),
        Answer({"source": "index"}, effect="keeps them as classes"),
    ]
    return question(asked.path, message, advice, answers)


def _are_objects(survey: Survey) -> bool:
    """Where a class is absent, a mask has a gap in its numbers. Objects are just fewer."""
    numbers = [set(_classes_in(held.values)) - {0} for held in survey.kinds]
    most = max(map(len, numbers), default=0)
    count_up = 0 in survey.values and all(len(own) == max(own, default=0) for own in numbers)
    are_fewer_in_some = len({len(own) for own in numbers if own}) > 1
    if survey.paths[0].lower().endswith(VOLUME_SUFFIXES):  # Each organ is one piece too.
        return most > 255 or (count_up and most >= 6 and len(set(map(len, numbers))) > 2)
    is_wide = any(pixel.color is None for pixel in survey.seen)
    is_telling = most >= 6 or (most >= 3 and (are_fewer_in_some or is_wide))
    return (most > 12 or (count_up and is_telling)) and survey.is_in_single_pieces


def _as_objects(table: ClassTable | None = None) -> Answer:
    options = {"source": "instances", **({"palette": table.path} if table and table.path else {})}
    return Answer(options, effect="reads each number or color as one object, all of one class")


def _objects(survey: Survey, asked: Asked) -> Question:
    last = max(_classes_in(survey.values))
    message = f"its masks hold numbers up to {last}, each in one piece, so they may be objects"
    name = "index" if are_indices(survey.values) else "ids"
    classes = Answer({"source": name}, effect="reads each number as a class")
    asking = question(asked.path, message, "", [_as_objects(), classes])
    hint = "If they are, a trainer needs one class for all. Convert them with --from instances."
    asking.warning = OBJECT_NUMBERS.at(asked.path, message, hint)
    return asking


def _ids(asked: Asked, pairs: Mapping[int, object], effect: str, **more: object) -> Answer:
    mapping = {"map": asked.mapping(dict(pairs.items()))} if pairs else {}
    return Answer({"source": "ids", **more, **mapping}, effect=effect)


def _by_rank(asked: Asked, classes: Sequence[int], ignored: Sequence[int], effect: str) -> Answer:
    if len(classes) > FEW_CLASSES and not ignored and classes[-1] == DEFAULT_IGNORE:
        return _ids(asked, {DEFAULT_IGNORE: "id_255"}, effect)  # The same, in fewer words.
    pairs: dict[int, object] = {value: n for n, value in enumerate(classes) if value != n}
    pairs |= dict.fromkeys(ignored, "ignore")
    return _ids(asked, pairs, effect, num_classes=len(classes))


def _gaps(survey: Survey, asked: Asked) -> Question:
    values = sorted(survey.values)
    classes = _classes_in(values)
    negative = [value for value in values if value < 0]
    if len(classes) >= DEFAULT_IGNORE:
        message = f"its masks hold {len(values):,} values, which are too many to be classes"
        advice = "If they are depths or a model's scores, give the folder of the labels."
        return question(asked.path, message, advice, [_as_objects()])
    answers = list(_without_noise(survey, asked))
    if DEFAULT_IGNORE in values:
        answers += _readings_with_255(classes, asked)
    else:
        answers.append(Answer({"source": "ids"}, effect="numbers the classes from 0 without gaps"))
    if negative and 0 not in values:
        effect = f"makes {negative[-1]} the background, and not the ignore value"
        answers.append(_by_rank(asked, [negative[-1], *classes], negative[:-1], effect))
    if len(classes) > 2 and classes[0] == 0 and survey.is_in_single_pieces:
        answers.append(_as_objects())
    if values[0] >= 0 and values[-1] < 256:
        effect = "keeps every value, and so has classes that never occur"
        if DEFAULT_IGNORE in values:
            effect = "ignores 255 and keeps the other values, and so has classes that never occur"
        answers.append(Answer({"source": "index"}, effect=effect))
    message = f"its masks hold {some(values, 10)}, which may be ids or indices"
    return question(asked.path, message, "", answers)


def _nearest_areas(survey: Survey) -> dict[int, int]:
    """For each value, the one that it is noise of, or else itself. 127 and 128 are one gray."""
    areas = sorted(survey.values - survey.specks)
    is_near_an_end = all(min(n, DEFAULT_IGNORE - n) in range(FEW_CLASSES + 1) for n in areas)
    if is_near_an_end and {0, DEFAULT_IGNORE} <= set(areas) and len(areas) <= 5:
        areas = [0, DEFAULT_IGNORE]
    levels = [value for value in areas if value < FEW_CLASSES or value - 1 not in areas]
    if are_indices(levels) and levels != [0, DEFAULT_IGNORE]:
        return {value: value for value in survey.values}
    return {value: min(levels, key=lambda n: abs(n - value)) for value in sorted(survey.values)}


def _without_noise(survey: Survey, asked: Asked, names: Sequence[str] = ()) -> Iterator[Answer]:
    if is_volume(survey.paths[0]):  # No JPEG has blurred it, and 41 to 49 may be nine organs.
        return
    nearest = _nearest_areas(survey)
    levels = sorted(set(nearest.values()))
    noise = [value for value in nearest if value not in levels]
    if noise and levels[1:] and levels[0] >= 0 and len(names) in (0, len(levels)):
        effect = f"gives a class each to {some(levels)}, and takes {some(noise)} for noise"
        classes = dict(zip(levels, names or range(len(levels)), strict=True))
        pairs = {value: classes[level] for value, level in nearest.items()}
        pairs = {value: new for value, new in pairs.items() if new != value}
        yield _ids(asked, pairs, effect, **({} if names else {"num_classes": len(levels)}))


def require_no_noise(survey: Survey, table: ClassTable | None, asked: Asked) -> None:
    """A few dark specks in black and white masks must not make white the ignore value."""
    if not survey.specks or survey.values - survey.specks != {0, DEFAULT_IGNORE}:
        return
    names = [row.name for row in table.classes.by_index] if table else []
    if answers := list(_without_noise(survey, asked, names)):
        answers.append(_ids(asked, {DEFAULT_IGNORE: "ignore"}, "ignores 255, and keeps the others"))
        specks = some(sorted(survey.specks))
        message = f"its masks hold 0 and 255, and only a few pixels of {specks}"
        raise question(asked.path, message, "", answers)


def _readings_with_255(classes: Sequence[int], asked: Asked) -> Iterator[Answer]:
    with_white = [*classes, DEFAULT_IGNORE]
    effect = f"gives {len(with_white)} classes, of which 255 is the last"
    as_class = _by_rank(asked, with_white, [], effect)
    effect = "ignores 255, and numbers the other values from 0 without gaps"
    as_void = _ids(asked, {DEFAULT_IGNORE: "ignore"}, effect)
    yield from (as_class, as_void) if classes[-1] >= FEW_CLASSES else (as_void, as_class)
    if len(classes) == 2 and classes[0] == 0 and classes[1] >= FEW_CLASSES:
        effect = f"makes 255 the one class beside the background, and ignores {classes[1]}"
        yield _by_rank(asked, [0, DEFAULT_IGNORE], classes[1:], effect)


def require_no_steps(survey: Survey, asked: Asked) -> None:
    """Among ids, 255 is void. But not at the end of even steps, such as 0, 128 and 255."""
    values = sorted(survey.values)
    step = DEFAULT_IGNORE / max(1, len(values) - 1)
    if values[2:] and all(abs(value - n * step) < 4 for n, value in enumerate(values)):
        message = f"its masks hold {some(values, 10)}, so 255 may be a class or void"
        raise question(asked.path, message, "", list(_readings_with_255(values[:-1], asked)))


def white(survey: Survey, table: ClassTable | None, asked: Asked) -> Question:
    value = max(survey.values)
    message = f"its masks hold only 0 and {value}"
    if 1 in survey.values:
        message = f"some of its masks hold 0 and 1, and others 0 and {value}"
    answers = []
    if table:
        void = [row.name for row in table.classes.rows if row.index == IGNORE]
        if void and table.path:
            message += f", and {table.path} has {void[0]!r} as ignore"
        rows = [row for row in table.classes.by_index if row.index] or table.classes.by_index
        for row in rows[:8]:
            answers.append(_ids(asked, {value: row.name}, f"makes {value} the class {row.name!r}"))
    else:
        answers.append(_ids(asked, {value: 1}, f"makes {value} the class 1", num_classes=2))
        if 1 in survey.values:
            answers.append(_ids(asked, {value: 2}, "makes it a class of its own", num_classes=3))
    effect = f"ignores {value}, so that nothing is learned there"
    answers.append(_ids(asked, {value: "ignore"}, effect))
    return question(asked.path, f"{message}, so {value} may be a class or void", "", answers)


def reverse(survey: Survey, table: ClassTable | None, asked: Asked) -> Question | None:
    """No question, since white nearly always is the object. But the user is told."""
    options = asked.options
    if options.mapping.map or options.checking or options.is_prediction:
        return None
    names = [row.name for row in table.classes.by_index] if table else ["background", "class_1"]
    if len(names) != 2 or not survey.is_mostly_foreground:
        return None
    if table and table.classes.background == 1:
        names.reverse()
    white = "white" if _shows_white(survey) else "1"
    message = (
        f"{white} fills most of each mask and its border, and was taken as the object, {names[1]!r}"
    )
    lead = f"If {white} is the background, exchange the two:"
    answer = Answer({"map": {names[0]: names[1], names[1]: names[0]}})
    return Question(WHITE_BACKGROUND.at(asked.path, message, lead), lead, [answer])


def _shows_white(survey: Survey) -> bool:
    return survey.values != {0, 1} or any(p.value and p.color == WHITE for p in survey.seen)


def lacks_only_the_last(survey: Survey, table: ClassTable) -> bool:
    """As 0, 1 and 255 do, for three classes."""
    return survey.values == {*range(len(table.classes) - 1), DEFAULT_IGNORE}


def require_void(survey: Survey, table: ClassTable, asked: Asked) -> None:
    options = asked.options
    is_one_file = asked.path != asked.root
    if is_one_file or not table.path or options.mapping.has_values or options.is_compared:
        return
    if survey.is_whole and lacks_only_the_last(survey, table):
        last = table.classes.by_index[-1].name
        message = f"its masks hold 255, and none holds the index of {last!r} in {table.path}"
        answers = [
            _ids(asked, {DEFAULT_IGNORE: last}, f"makes 255 the class {last!r}"),
            _ids(asked, {DEFAULT_IGNORE: "ignore"}, "ignores 255"),
        ]
        raise question(asked.path, message, "", answers)


def between(names: Sequence[str], table: ClassTable, asked: Asked) -> Question:
    ways = " and ".join(_WAYS[name] for name in names)
    advice = "Run the command that says how these masks store their classes:"
    message = f"its masks fit {table.path or 'the palette'} {ways}, with different results"
    return question(asked.path, message, advice, [Answer({"source": name}) for name in names])


def require_fit(survey: Survey, table: ClassTable, asked: Asked) -> None:
    """For masks that their table does not explain. A stray value is for the reader to report."""
    classes = table.classes
    if survey.has_values:
        answers = list(_orders(survey, table, asked))
        held = some(sorted(survey.values), 10)
        if len(classes.foreground) == 1 and _are_objects(survey):
            answers = [_as_objects(table)]
    else:
        answers = list(_channels(survey, len(classes)))
        held = "small numbers in their channels"
    if answers and classes.value_by_id.keys() <= classes.value_by_index.keys():
        names = some((row.name for row in classes.by_index), 10)
        message = (
            f"its masks hold {held}, and {table.path or 'the palette'} does not say which of its "
            f"classes each is: {names}"
        )
        raise question(asked.path, message, "", answers)


def _orders(survey: Survey, table: ClassTable, asked: Asked) -> Iterator[Answer]:
    """With as many values as classes, they may stand in the same order."""
    names = [row.name for row in table.classes.by_index]
    if survey.specks:
        yield from _without_noise(survey, asked, names)
    values = _classes_in(survey.values)
    strays = survey.specks.difference(range(len(names)))
    lists_no_background = table.path is not None and table.classes.background is None
    if lists_no_background and values == list(range(len(names) + 1)):
        yield Answer({"unlabeled": "background"}, effect="adds a background for 0")
        yield Answer({"reduce_zero_label": True}, effect="ignores 0, and starts the classes at 1")
        return
    for stored in ([*values, DEFAULT_IGNORE] if DEFAULT_IGNORE in survey.values else [], values):
        if len(stored) == len(names) and not strays:
            pairs = dict(zip(stored, names, strict=True))
            effect = "gives the values to the classes in rising order"
            if DEFAULT_IGNORE in survey.values.difference(stored):
                effect += ", and ignores 255"
            yield _ids(asked, pairs, effect)


def _channels(survey: Survey, limit: int | None = None) -> Iterator[Answer]:
    """Those that hold small numbers, and not a part of a color. The fewest classes come first."""
    colors = [pixel.color for pixel in survey.seen if pixel.color]
    numbers = {name: {color[n] for color in colors} for n, name in enumerate(CHANNELS)}
    for name in sorted(numbers, key=lambda name: len(numbers[name])):
        classes = _classes_in(numbers[name])
        if classes[1:] and are_indices(classes) and classes[-1] < (limit or 255):
            effect = f"reads the {name} channel, which holds {some(sorted(numbers[name]), 4)}"
            yield Answer({"source": "index", "channel": name}, effect=effect)


def colors(survey: Survey, table: ClassTable | None, asked: Asked) -> Question:
    if any(held.is_lossy for held in survey.kinds) or _are_blended(survey):
        return soft(survey, None, asked)
    answers = [
        *_channels(survey),
        Answer({"palette": DERIVED}, effect="makes a class of each color"),
    ]
    if saved := saved_palette("."):
        answers.insert(0, Answer({"palette": saved}, effect=f"takes the classes from {saved}"))
    most = max(len(held.seen) for held in survey.kinds)
    if most > 2 and len(survey.seen) > 3 and survey.is_in_single_pieces:
        answers.append(_as_objects())
    advice = (
        "If you have the table, give it with --palette. To write one that you can edit, use "
        "`maskconv palette`."
    )
    message = "has color masks, and no class table"
    if table:
        shown = some(sorted(pixel.color for pixel in survey.seen if pixel.color))
        message = f"has masks with the colors {shown}, and {table.path} has only the classes' names"
        advice = "To keep the names, write each one's color before it, as in `128 64 128 road`."
    return question(asked.path, message, advice, answers)


def _are_blended(survey: Survey) -> bool:
    return len(survey.seen) > 8 and any(paints.damaged for paints in survey.paints)


def is_two_tone(survey: Survey) -> bool:
    """Whether soft masks are black and white, apart from their edges."""
    shown = {pixel.color for pixel in survey.seen if pixel.color}
    if not shown or any(max(color) - min(color) > NEARLY for color in shown):
        return False
    solid = {paint.color for paints in survey.paints for paint in paints.solid if paint.color}
    is_plain = all(min(math.dist(c, BLACK), math.dist(c, WHITE)) < NEARLY for c in solid)
    return is_plain and max(map(max, shown)) > 200


def soft(survey: Survey, table: ClassTable | None, asked: Asked) -> Question:
    cause = "its masks have soft edges, with values that are no classes"
    if any(held.is_lossy for held in survey.kinds):
        cause = "its masks are JPEGs, or were compressed like them, so their edges are not exact"
    advice = "If you have the exact masks, use those."
    has_own_colors = table is not None and len(table.classes.value_by_color) > 2
    if is_two_tone(survey) and not has_own_colors:
        options: dict[str, object] = {"unknown": "nearest", "tolerance": _HALF_WAY}
        effect = "gives two classes: what is brighter than 127 is the foreground"
    else:
        options = {"unknown": "repair"}
        if not (table and table.classes.value_by_color):
            options["palette"] = DERIVED
        effect = "makes a class of each color that is no blend of others, and repairs the edges"
    return question(
        asked.path, cause, advice, [Answer({"source": "rgb", **options}, effect=effect)]
    )
