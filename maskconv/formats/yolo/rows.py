"""The rows of a YOLO file: what Ultralytics refuses in them, and what `fix` changes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskconv.files.text import read_text
from maskconv.messages import count, shorten
from maskconv.model import Edit, Rule
from maskconv.options import Decoding
from maskconv.palette.rows import whole_number

BAD_ROW = Rule(
    "bad-row",
    "error",
    "A row of a YOLO file is not a class and three x y pairs or more, as fractions of the photo's "
    "size. For most such rows, Ultralytics leaves out the whole photo and only prints a warning.",
)

MAX_CLASSES = 10_000
BOX_WORDS = 5
_OVERSHOOT = 0.01  # what Ultralytics allows


class Row(NamedTuple):
    number: int  # of its class
    fractions: NDArray[np.float32]  # (N, 2). Ultralytics' precision decides which pixels are drawn.
    score: float | None = None


class Fault(NamedTuple):
    problem: str
    remedy: str
    fixed: Sequence[str] | None = None  # the words that `fix` writes in its place, if it can
    is_safe: bool = False


def class_number(word: str) -> int | None:
    number = int(word) if word.isdecimal() and len(word) < 9 else whole_number(word)
    return number if number is not None and 0 <= number < MAX_CLASSES else None


def score_in(word: str) -> float | None:
    """A confidence, which is a number from 0 to 1."""
    try:
        number = float(word)
    except ValueError:
        return None
    return number if 0 <= number <= 1 else None


def parse(words: list[str]) -> Row | Fault:
    try:
        numbers = np.array(words[1:], np.float64)
    except ValueError:
        return _not_numbers(words)
    number = class_number(words[0])
    if number is None:
        return _not_numbers(words)
    if len(words) == BOX_WORDS:
        hint = "Outline the object. Ultralytics leaves out a photo that has boxes and polygons."
        return Fault("is a box, or a polygon of only two points", hint, ())
    if len(numbers) < 6:
        hint = "Outline the object, or delete the row if it is a stray click."
        return Fault(f"has only {count(len(numbers), 'number')} after its class", hint, ())
    if len(numbers) % 2:
        hint = (
            "If its last number is a confidence, save the predictions again without save_conf. "
            "Otherwise the row was cut short: export the labels again."
        )
        return Fault(
            f"has {len(numbers)} numbers after its class, which are not x y pairs", hint, words[:-1]
        )
    points = numbers.reshape(-1, 2)
    return _misplaced(points, words) or Row(number, points.astype(np.float32))


def parse_with_score(words: list[str]) -> Row | Fault:
    """Ultralytics also saves a prediction whose mask is too small to have an outline."""
    score = score_in(words[-1])
    number = class_number(words[0])
    if number is not None and len(words) <= BOX_WORDS + 1:
        return Row(number, np.empty((0, 2), np.float32), score)
    row = parse(words[:-1])
    return row._replace(score=score) if isinstance(row, Row) else row


def _not_numbers(words: list[str]) -> Fault:
    if any("," in word or ";" in word for word in words):
        hint = "Put spaces between the numbers, and write a point before their decimals."
        return Fault("has a comma or a semicolon", hint, _with_spaces(" ".join(words)), True)
    if class_number(words[0]) is None:
        hint = f"Begin each row with its class's number, from 0 to {MAX_CLASSES - 1:,}."
        return Fault(f"begins with {shorten(words[0], 40)!r}", hint)
    return Fault("has a word that is not a number", "Correct the row, or export the labels again.")


def _with_spaces(line: str) -> list[str] | None:
    """A comma is a separator where the row has decimal points, and else a decimal comma."""
    words = re.sub("[,;]", " ", line if "." in line else line.replace(",", ".")).split()
    return words if words and isinstance(parse(words), Row) else None


def _misplaced(points: NDArray[np.float64], words: list[str]) -> Fault | None:
    low, high = float(points.min()), float(points.max())
    if not -1e6 < low <= high < 1e6:
        return Fault("has a number that is NaN or absurdly large", "Export the labels again.", ())
    if (low < 0 or high > 1) and not all(-_OVERSHOOT <= n <= 1 + _OVERSHOOT for n in _box(points)):
        hint = "Divide each x by the photo's width, and each y by its height."
        fixed = None
        if high < 2:
            hint = "Move the points that are outside the photo onto its edge."
            fixed = [words[0], *map(_onto_the_edge, words[1:])]
        worst = high if high > 1 else low
        return Fault(f"has the coordinate {worst:g}, which is not between 0 and 1", hint, fixed)
    if starts_with_its_box(points):
        hint = "Ultralytics takes those for two more corners. Remove the four numbers."
        return Fault("has the object's box before its polygon", hint, [words[0], *words[5:]], True)
    return None


def _onto_the_edge(word: str) -> str:
    if float(word) < 0:
        return "0"
    return "1" if float(word) > 1 else word


def _box(points: NDArray[np.float64]) -> list[float]:
    """The center's x and y, the width and the height."""
    low, high = points.min(axis=0), points.max(axis=0)
    return [*((low + high) / 2).tolist(), *(high - low).tolist()]


def starts_with_its_box(points: NDArray[np.float64]) -> bool:
    if len(points) < 5:
        return False
    xs = points[2:, 0].tolist()
    # Nearly every row ends here, which spares it the calls to numpy.
    if abs(max(xs) - min(xs) - points[1, 0]) > 2e-5:
        return False
    return bool(np.allclose(points[:2].reshape(-1), _box(points[2:]), rtol=0, atol=2e-5))


def edit(path: str, _: Edit, decoding: Decoding, unsafe: bool) -> bytes:
    lines = []
    for line in read_text(path, decoding.encoding).splitlines():
        row = parse(line.split()) if line.strip() else None
        fixed = row.fixed if isinstance(row, Fault) and (row.is_safe or unsafe) else None
        if fixed is None:
            lines.append(line)
        elif fixed:
            lines.append(" ".join(fixed))
    return "".join(f"{line}\n" for line in lines).encode(decoding.encoding)
