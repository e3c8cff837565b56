"""Reviewing in a terminal."""

from dataclasses import dataclass
from datetime import datetime

from memorybot.config import load_settings
from memorybot.git import Repository
from memorybot.knowledge.edit import NoPlaceError
from memorybot.records import Batch, Proposal
from memorybot.review.branch import move_to_tip, obstacle, steps, under, with_tip
from memorybot.review.choices import Choices, apply_choices, under_review
from memorybot.review.patch import patch
from memorybot.review.settle import settle
from memorybot.review.workbench import Workbench
from memorybot.store import Store

# A merge can reach this clone well after its branch was deleted.
_STILL_WATCHED = 4


@dataclass(frozen=True)
class Offer:
    """A proposal, with its diff against the base alone, or the `problem` that it has instead.

    `edit_diff` leaves out what makes room.
    """

    proposal: Proposal
    diff: str = ""
    edit_diff: str = ""
    problem: str = ""


def offers(repository: Repository, batch: Batch, unticked_too: bool = False) -> list[Offer]:
    # Another clone's pull request comes without settings.
    bench = Workbench.of(
        repository, batch if batch.docs_folder else under(load_settings(repository.root), batch)
    )

    def offer(proposal: Proposal) -> Offer:
        try:
            whole = bench.apply(proposal)
            own = bench.apply(proposal.but(room=())) if proposal.room and not proposal.is_upkeep else whole
        except NoPlaceError as error:
            return Offer(proposal, problem=str(error))
        return Offer(proposal, patch(bench, whole), patch(bench, own))

    return list(map(offer, batch.live if unticked_too else batch.offered))


def settled_batches(
    repository: Repository, store: Store, now: datetime, base: str | None = None, published_too: bool = True
) -> list[Batch]:
    """All batches, after a look at what has been merged or deleted. The caller saves them."""
    batches = store.memory.batches()
    own = [index for index, batch in enumerate(batches) if batch.tip]
    for index in own[-_STILL_WATCHED:]:
        # A line that was proposed again counts in the later batch.
        names = {name for later in own if later > index for p in batches[later].proposals for name in p.names}
        batch = batches[index]
        again = {each.id for each in batch.proposals if each.names & names}
        is_undecided = any(not each.was_merged and each.id not in again for each in batch.proposals)
        if is_undecided and (published_too or not batch.is_published):
            pairs = zip(batch.proposals, settle(repository, batch, now, base).proposals, strict=True)
            batches[index] = batch.but(proposals=tuple(old if old.id in again else new for old, new in pairs))
    return batches


def current_batches(repository: Repository, store: Store, now: datetime) -> list[Batch]:
    batches = settled_batches(repository, store, now)
    store.memory.save_batches(batches)
    return batches


def save_and_write(repository: Repository, store: Store, batch: Batch) -> Batch:
    """Saved first, without a tip: after a kill, the next run sees that the branch is still to be written."""
    if problem := obstacle(repository, batch):
        raise problem
    steps(repository, batch, batch.offered)  # What cannot be built is not saved: it would stop every run.
    store.memory.save_batches([batch.but(tip=None)])
    written = with_tip(repository, batch)
    move_to_tip(repository, written)
    store.memory.save_batches([written])
    return written


def review(
    repository: Repository, store: Store, choices: Choices, now: datetime
) -> tuple[list[Proposal], Batch | None]:
    """Records the choices and narrows the branch. Returns what changed, and the batch that was under review."""
    before = current_batches(repository, store, now)
    after = apply_choices(before, choices, now)
    reviewed = None
    if current := under_review(before):
        index = before.index(current)
        reviewed = after[index]
        # Another clone's pull request has no branch here.
        if reviewed.offered_ids != current.offered_ids and (current.tip or not current.is_published):
            reviewed = after[index] = save_and_write(repository, store, reviewed)
        elif choices.accept and current.tip:
            steps(repository, reviewed, reviewed.offered)  # What may no longer be built is not accepted.
    store.memory.save_batches(after)
    pairs = zip(before, after, strict=True)
    return [each for old, new in pairs for each in new.proposals if each not in old.proposals], reviewed
