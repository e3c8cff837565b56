"""Reviewing in a terminal."""

from dataclasses import dataclass
from datetime import datetime

from memorybot.git import Repository
from memorybot.knowledge.edit import diff
from memorybot.records import Batch, Proposal
from memorybot.review.branch import obstacle, write_branch
from memorybot.review.choices import Choices, apply_choices
from memorybot.review.settle import settle
from memorybot.store import Store


@dataclass(frozen=True)
class Offer:
    """A proposal, with its diff against the base alone."""

    proposal: Proposal
    diff: str


def offers(repository: Repository, batch: Batch) -> list[Offer]:
    return [
        Offer(each, diff(repository.read(batch.base.commit, each.edit.file), each.edit))
        for each in batch.live
    ]


def settled_batches(
    repository: Repository, store: Store, now: datetime, remember: bool = True
) -> list[Batch]:
    """All batches, after a look at whether the newest has been merged or deleted."""
    batches = store.memory.batches()
    if batches and (settled := settle(repository, batches[-1], now)) != batches[-1]:
        batches[-1] = settled
        if remember:
            store.memory.save_batch(settled)
    return batches


def review(repository: Repository, store: Store, choices: Choices, now: datetime) -> list[Proposal]:
    """Records the choices and narrows the branch. Returns the proposals whose standing changed."""
    before = settled_batches(repository, store, now)
    after = apply_choices(before, choices, now)
    if before and [each.id for each in before[-1].live] != [each.id for each in after[-1].live]:
        if problem := obstacle(repository, before[-1]):
            raise problem
        after[-1] = write_branch(repository, after[-1])
    changed = []
    for old, new in zip(before, after, strict=True):
        if old != new:
            store.memory.save_batch(new)
            changed += [each for each in new.proposals if each not in old.proposals]
    return changed
