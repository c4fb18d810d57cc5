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


@dataclass(frozen=True)
class Answer:
    """How the user's call must change for one of the readings."""

    options: Mapping[str, object] = field(default_factory=dict)  # by keyword
    path: str | None = None  # in place of the one that was asked about


class Question(LabelError):
    """Only the command knows the user's other words, so it turns the answers into commands."""

    def __init__(self, finding: Finding, lead: str = "", answers: Sequence[Answer] = ()) -> None:
        super().__init__(finding)
        self.lead = lead  # the sentences before the answers
        self.answers = answers


def question(path: str, message: str, lead: str, answers: Sequence[Answer]) -> Question:
    """`path` is the one that the user gave."""
    return Question(UNCLEAR_DATASET.at(path, message, lead), lead, answers)
