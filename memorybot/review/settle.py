"""Works out what became of a batch from the merged file's content, whatever the way of merging."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from memorybot.git import Repository
from memorybot.knowledge.markdown import Document
from memorybot.records import Batch, Outcome, Passage, Proposal
from memorybot.review.branch import BRANCH_PREFIX
from memorybot.wording import same_rule, terms

_IDLE_LIMIT = timedelta(days=14)


def settle(repository: Repository, batch: Batch, now: datetime) -> Batch:
    """By what this clone shows. Deleting an unpublished branch is the local way to close it."""
    if batch.tip is None:
        return batch
    tip = repository.tip(batch.branch)
    offered = {passage.text for passage in _added(repository, batch, tip or batch.tip)}
    for commit in _landing_places(repository, batch):
        landed = _added(repository, batch, commit)
        merged = bool(offered) and (
            offered <= {passage.text for passage in landed}
            or repository.is_ancestor(tip or batch.tip, commit)
        )
        batch = _judge(batch, landed, merged, now)
    return close(batch, "rejected", now) if tip is None and batch.pull_number is None else batch


def settle_merged(repository: Repository, batch: Batch, commit: str, now: datetime) -> Batch:
    """For a batch that is known to have been merged into `commit`."""
    return _judge(batch, _added(repository, batch, commit), True, now)


def close(batch: Batch, outcome: Outcome, now: datetime) -> Batch:
    closed = (each.decided(outcome, now) if each.awaits_merge else each for each in batch.proposals)
    return batch.but(proposals=tuple(closed))


def is_idle(batch: Batch, now: datetime) -> bool:
    """An accepted proposal stays pending until it is merged, and a pull request until it is closed."""
    waiting = batch.pull_number is None and all(proposal.outcome == "open" for proposal in batch.live)
    return waiting and now - max(proposal.decisions[-1].at for proposal in batch.proposals) > _IDLE_LIMIT


def _landing_places(repository: Repository, batch: Batch) -> list[str]:
    commits = [*repository.tips(batch.base.branch), *repository.tips(repository.default_branch())]
    if batch.base.branch is None and not (repository.current_branch() or "").startswith(BRANCH_PREFIX):
        commits += filter(None, [repository.resolve("HEAD")])
    moved = (commit for commit in dict.fromkeys(commits) if commit not in batch.base.default_tips)
    return [commit for commit in moved if not repository.is_ancestor(commit, batch.base.commit)]


def _added(repository: Repository, batch: Batch, commit: str) -> list[Passage]:
    """The passages that the batch's files have at `commit` and did not have at its base."""

    def passages(at: str) -> Iterable[Passage]:
        for file in sorted({proposal.edit.file for proposal in batch.proposals}):
            yield from Document(repository.read(at, file) or b"").passages(file)

    before = {passage.text for passage in passages(batch.base.commit)}
    return [passage for passage in passages(commit) if passage.text not in before]


def _judge(batch: Batch, landed: list[Passage], merged: bool, now: datetime) -> Batch:
    texts = {passage.text for passage in landed}
    proposed = {proposal.edit.new for proposal in batch.proposals}
    missing = [each for each in batch.live if each.edit.new not in texts]
    reworded = set()
    for passage in (each for each in landed if each.text not in proposed):
        if original := _original_of(passage, missing, merged):
            missing.remove(original)
            reworded.add(original.id)

    def outcome(proposal: Proposal) -> Outcome:
        if proposal.edit.new in texts:
            return "accepted"
        if proposal.id in reworded:
            return "edited"
        return "rejected" if merged and proposal.awaits_merge else proposal.outcome

    return batch.but(proposals=tuple(each.decided(outcome(each), now) for each in batch.proposals))


def _original_of(passage: Passage, missing: list[Proposal], merged: bool) -> Proposal | None:
    """After a merge, a related line at a proposal's place is its rewording. Before, only close wording is."""

    def shared(proposal: Proposal) -> int:
        return len(terms(proposal.edit.new) & terms(passage.text))

    def fits(proposal: Proposal) -> bool:
        in_place = passage.heading.endswith(proposal.edit.heading) and shared(proposal) > 0
        return same_rule(proposal.edit.new, passage.text) or (merged and in_place)

    return max(filter(fits, missing), key=shared, default=None)
