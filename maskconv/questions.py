"""Where two readings of the data fit, maskconv asks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from maskconv.model import Finding, LabelError, Rule

UNCLEAR_DATASET = Rule(
    "unclear-dataset",
    "error",
    "A folder holds several datasets, or its files can be read in two ways that differ. maskconv "
    "does not guess, and writes nothing. The hint has a command for each choice.",
)


_ORDINALS = [
    "first",
    "second",
    "third",
    "fourth",
    "fifth",
    "sixth",
    "seventh",
    "eighth",
    "ninth",
    "tenth",
]


@dataclass(frozen=True)
class Answer:
    """How the user's call must change for one of the readings."""

    options: Mapping[str, object] = field(default_factory=dict)  # by keyword
    path: str | None = None  # in place of the one that was asked about
    effect: str = ""  # ends the sentence "The first command ..."


class Question(LabelError):
    """Only the command knows the user's other words, so it turns the answers into commands."""

    def __init__(self, finding: Finding, lead: str = "", answers: Sequence[Answer] = ()) -> None:
        super().__init__(finding)
        self.lead = lead  # the sentences before the answers
        self.answers = answers
        self.warning: Finding | None = None  # for a check, which asks nothing


def question(path: str, message: str, lead: str, answers: Sequence[Answer]) -> Question:
    """`path` is the one that the user gave."""
    if answers[0].effect:
        lead = " ".join(filter(None, [lead, *_effects(answers)])).removesuffix(".") + ":"
    return Question(UNCLEAR_DATASET.at(path, message, lead), lead, answers)


def _effects(answers: Sequence[Answer]) -> list[str]:
    first, *others = answers
    if not others:
        return [f"This command {first.effect}."]
    more = zip(_ORDINALS[1:], others, strict=False)
    return [f"The first command {first.effect}.", *(f"The {n} {a.effect}." for n, a in more)]
