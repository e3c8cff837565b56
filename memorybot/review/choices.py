"""Applies a reviewer's choices to the open batch."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from memorybot.errors import MemorybotError
from memorybot.records import Batch, Outcome, Proposal


@dataclass(frozen=True)
class Choices:
    """`edit` has the reviewer's words, by id. Accepting some rejects the undecided, unless it `keeps_others`."""

    accept: Collection[str] = ()
    reject: Collection[str] = ()
    later: Collection[str] = ()
    reopen: Collection[str] = ()
    edit: Mapping[str, str] = field(default_factory=dict)
    keeps_others: bool = False

    @property
    def decided(self) -> list[str]:
        return [*self.accept, *self.reject, *self.later]


def open_batch(batches: Sequence[Batch]) -> Batch | None:
    """New lessons wait for it. This clone's own branch comes before the team's pull request."""
    newest_first = (batch for batch in reversed(batches) if batch.live)
    return min(newest_first, key=lambda batch: batch.is_published, default=None)


def under_review(batches: Sequence[Batch]) -> Batch | None:
    return open_batch([batch for batch in batches if not batch.undoes])


def decide(batch: Batch, choices: Choices, now: datetime) -> Batch:
    rejects_others = choices.accept and not choices.keeps_others

    def outcome(proposal: Proposal) -> Outcome:
        if proposal.was_merged:
            return proposal.outcome
        if proposal.id in choices.accept:
            return "chosen"
        if proposal.id in choices.later:
            return "later"
        passed_over = rejects_others and proposal.outcome == "open" and proposal.id not in choices.reopen
        return "rejected" if passed_over or proposal.id in choices.reject else proposal.outcome

    return batch.decided(outcome, now)


def apply_choices(batches: Sequence[Batch], choices: Choices, now: datetime) -> list[Batch]:
    """Every id is checked before anything changes."""
    current = under_review(batches)
    offered = [proposal.id for proposal in current.proposals] if current else []
    if unknown := [each for each in choices.decided if each not in offered]:
        raise MemorybotError(
            f"No proposal `{unknown[0]}` is waiting for review, so nothing was changed.",
            f"The ids are: {', '.join(offered)}."
            if offered
            else "Run `memorybot run` for new proposals, or undo a rejection with --reopen.",
        )
    result = list(batches)
    for each in dict.fromkeys(choices.reopen):
        _reopen(result, each, now)
    if current and choices.decided:
        index = batches.index(current)
        result[index] = decide(result[index], choices, now)
    return result


def _reopen(batches: list[Batch], proposal_id: str, now: datetime) -> None:
    held = [
        (n, each)
        for n, batch in enumerate(batches)
        for each in batch.proposals
        if each.id == proposal_id and not batch.undoes
    ]
    if not held or held[-1][1].outcome not in ("rejected", "expired"):
        raise MemorybotError(
            f"No proposal `{proposal_id}` stands rejected, so nothing was changed.",
            "`memorybot review` lists the rejected ones with their ids.",
        )
    index, proposal = held[-1]
    batch = batches[index]
    outcome: Outcome = "open" if batch.live else "reopened"
    batches[index] = batch.decided(lambda each: outcome if each is proposal else each.outcome, now)
