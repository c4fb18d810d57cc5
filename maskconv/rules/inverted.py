"""The few masks of a set in which the background and the one class have changed places."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from maskconv.messages import count, some
from maskconv.model import Counts, Finding, Rule

INVERTED_MASK = Rule(
    "inverted-mask",
    "warning",
    "In a set with one class, that class fills most of a few masks, and little of all the others. "
    "Those few may be saved with black and white exchanged. A set that also has masks in between "
    "gets no warning.",
)

_OTHERS_FOR_EACH = 4  # at least
_LEAST_OTHERS = 8
_GAP = 0.5  # of a mask's pixels


def share_of_class(counts: Counts) -> float | None:
    """None for a mask that has not exactly two values. An empty or a full one tells nothing."""
    if len(counts) != 2 or not counts.get(0):
        return None
    return 1 - counts[0] / sum(counts.values())


def check_inverted(shares: Mapping[str, float]) -> Iterator[Finding]:
    """`shares` are those of the masks, by their paths."""
    full = {path: share for path, share in shares.items() if share > 0.5}
    others = [share for share in shares.values() if share <= 0.5]
    if not full or len(others) < max(_LEAST_OTHERS, _OTHERS_FOR_EACH * len(full)):
        return
    if min(full.values()) - max(others) < _GAP:
        return
    first, *rest = full
    message = (
        f"the class fills {full[first]:.0%} of it, but at most {max(others):.0%} of "
        f"{count(len(others), 'other mask')}, so black and white may be exchanged"
    )
    if rest:
        message += f". The same holds for {some(rest, 3)}"
    hint = (
        "Look at it with `maskconv view`. If it is inverted, invert it in an image editor, or "
        "leave it out with --exclude."
    )
    yield INVERTED_MASK.at(first, message, hint, files=full)
