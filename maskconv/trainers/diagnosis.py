"""Finding a known error message in a log, and saying what it means."""

from __future__ import annotations

import re

from maskconv.trainers import frameworks
from maskconv.trainers.symptoms import CHECK_LABELS, WATCH
from maskconv.trainers.table import trainers

_END = 100_000  # Warnings about the data are at the start of a log, and the error at its end.
# A terminal's colors, and the frame that some libraries draw around a traceback.
_DECORATION = re.compile(r"\x1b\[[\d;]*[A-Za-z]|[\u2500-\u257f]")
_WATCH = (
    "If the files are clean and you train with PyTorch or Paddle, let maskconv watch the "
    f"training. It names the file or the line behind a bad label:\n    {WATCH}"
)
_NO_DIGITS = str.maketrans("", "", "0123456789")


def _searchable(log: str) -> str:
    """On one line, since a terminal or an email may have wrapped a message."""
    log = _DECORATION.sub("", log)
    if len(log) > 2 * _END:  # Most of its lines then differ from another only in their numbers.
        first: dict[str, str] = {}
        for line in log.splitlines():
            first.setdefault(line.translate(_NO_DIGITS), line)
        log = "\n".join(first.values())
    if len(log) > 2 * _END:
        log = f"{log[:_END]}\n{log[-_END:]}"
    return " ".join(log.split())


def diagnose(log: str, *, is_watched: bool = False) -> str | None:
    """The likely causes and what to run next, or None for an error that is not known."""
    text = _searchable(log)
    supported = [trainer for _, trainer in trainers()]
    # A trainer's own message says more than the framework's error that follows from it.
    own_symptoms = [symptom for trainer in supported for symptom in trainer.symptoms]
    for symptom in (*own_symptoms, *frameworks.SYMPTOMS):
        if match := re.search(symptom.pattern, text, re.IGNORECASE):
            title = symptom.title.format(**match.groupdict())
            remarks = [
                trainer.remarks[symptom] for trainer in supported if symptom in trainer.remarks
            ]
            causes = " ".join([symptom.causes, *remarks])
            commands = "\n".join(f"    {command}" for command in symptom.commands)
            parts = [f"{title}.", causes, f"Run next:\n{commands}", symptom.caveat]
            if not is_watched and any(CHECK_LABELS in command for command in symptom.commands):
                parts.append(_WATCH)
            return "\n\n".join(filter(None, parts))
    return None
