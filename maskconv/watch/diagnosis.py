"""From the probe's facts to the report of a watched run."""

from __future__ import annotations

from collections.abc import Collection

from maskconv.messages import count
from maskconv.model import Finding, Report, Rule, has_error, to_type
from maskconv.trainers.diagnosis import diagnose
from maskconv.watch.facts import Facts
from maskconv.watch.origins import Check
from maskconv.watch.refusals import explain_fault
from maskconv.watch.silent import find_silent_faults

NO_LOSS_SEEN = Rule(
    "no-loss-seen",
    "warning",
    "`watch` saw no call of a loss that it knows, so it has checked no label. It knows "
    "cross-entropy, NLL, the binary losses and `one_hot`, in PyTorch and Paddle.",
)
COMMAND_FAILED = Rule(
    "command-failed",
    "error",
    "The command that `watch` ran has failed, and not at a label that reached the loss. If "
    "`maskconv explain` knows the error, its explanation follows.",
)


class Diagnosis:
    """Of the probe that writes to this folder."""

    def __init__(self, folder: str, check: Check, skip: Collection[str]) -> None:
        self.folder = folder
        self.check = check
        self.skip = skip
        self.at_the_start: list[Finding] | None = None

    def has_found_a_fault(self) -> bool:
        """It may be asked again and again while the training runs."""
        facts = Facts(self.folder)
        if self.at_the_start is None and not facts.has("fault") and facts.is_past_the_start:
            self.at_the_start = find_silent_faults(facts, self.check, self.skip)
        return facts.has("fault") or has_error(self.at_the_start or ())

    @property
    def was_stopped(self) -> bool:
        """By maskconv, so that the training's exit code or error says nothing."""
        facts = Facts(self.folder)
        return facts.has("fault") or facts.has("done") or has_error(self.at_the_start or ())

    def report(self, failure: int = 0) -> Report:
        """`failure` is the exit code of a command that has failed by itself."""
        facts = Facts(self.folder)
        findings = self._faults(facts)
        next_steps: list[str] = []
        if failure:
            message = f"the command has failed with the exit code {failure}"
            next_steps = _explanation("\n".join(facts.crashes))
            advice = "Read the explanation below." if next_steps else "Read its own error above."
            findings.append(COMMAND_FAILED.at("", message, advice))
        if not facts.fault and not facts.losses and NO_LOSS_SEEN.name not in self.skip:
            findings.append(_no_loss(facts, failure))
        return Report(
            tuple(findings),
            notes=tuple(_notes(facts)),
            not_checked=tuple(_not_checked(facts)),
            next_steps=tuple(next_steps),
            batches=facts.batches,
        )

    def _faults(self, facts: Facts) -> list[Finding]:
        if facts.fault:
            return [explain_fault(facts.fault, facts, self.check)]
        # A warning is judged again, since it rests on the whole run.
        if self.at_the_start is None or any(f.severity == "warning" for f in self.at_the_start):
            return find_silent_faults(facts, self.check, self.skip)
        return list(self.at_the_start)


def _explanation(log: str) -> list[str]:
    lines = filter(None, (diagnose(log, is_watched=True) or "").splitlines())
    return [to_type(line.strip()) if line.startswith(" ") else line for line in lines]


def _no_loss(facts: Facts, failure: int) -> Finding:
    if not facts.has("started"):
        advice = (
            "The command has started no Python that maskconv could enter. Leave out Python's "
            "flags -I, -E and -S, and keep PYTHONPATH. For a container or a cluster, run watch "
            "there."
        )
    elif failure:
        advice = "The command has ended before its first loss."
    elif not facts.has("framework"):
        advice = "The command has imported neither PyTorch nor Paddle. Use `maskconv check`."
    else:
        advice = (
            "maskconv sees cross-entropy, NLL, the binary losses and one_hot, but not inside "
            "compiled code. For a loss of your own, call `maskconv.verify` on its labels."
        )
    return NO_LOSS_SEEN.at("", "no loss was seen, so no label was checked", advice)


def _notes(facts: Facts) -> list[str]:
    losses = [facts.fault.loss] if facts.fault else facts.losses
    notes = [f"The labels go to {loss.name}, at {loss.place}." for loss in losses]
    if facts.has("done"):
        notes.append(f"The training was stopped after {count(facts.batches, 'batch')}.")
    return list(dict.fromkeys(notes))


def _not_checked(facts: Facts) -> list[str]:
    missed = []
    steps = (step for parts in facts.first_batches for part in parts for step in part.steps)
    has_masks = any(len(loss.shape) > 2 for loss in facts.losses)
    if has_masks and not facts.fault and not any(step.is_result for step in steps):
        missed.append("the faults that never crash, since no mask of a DataLoader could be traced")
    for trouble in facts.troubles[:1]:
        missed.append(f"some labels, since maskconv's probe failed with {trouble.splitlines()[-1]}")
    return missed
