"""From the probe's facts to the report of a watched run."""

from __future__ import annotations

from collections.abc import Collection

from maskconv.messages import count
from maskconv.model import Finding, Report, Rule, to_type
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


def report_on(facts: Facts, check: Check, skip: Collection[str], failure: int = 0) -> Report:
    """`failure` is the exit code of a command that has failed by itself."""
    if facts.fault:
        findings = [explain_fault(facts.fault, facts, check)]
    else:
        findings = find_silent_faults(facts, check, skip)
    next_steps: list[str] = []
    if failure and not facts.fault:
        message = f"the command has failed with the exit code {failure}"
        next_steps = _explanation("\n".join(facts.crashes))
        advice = "Read the explanation below." if next_steps else "Read its own error above."
        findings.append(COMMAND_FAILED.at("", message, advice))
    if not facts.fault and not facts.losses and NO_LOSS_SEEN.name not in skip:
        findings.append(_no_loss(facts, failure))
    return Report(
        tuple(findings),
        notes=tuple(_notes(facts)),
        not_checked=tuple(_not_checked(facts)),
        next_steps=tuple(next_steps),
        batches=facts.batches,
    )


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
    if facts.losses and not facts.first_batches and not facts.fault:
        missed.append("the faults that never crash, since no item of a DataLoader could be traced")
    for trouble in facts.troubles[:1]:
        missed.append(f"some labels, since maskconv's probe failed with {trouble.splitlines()[-1]}")
    return missed
