"""Works out what became of a batch from the merged file's content, whatever the way of merging."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Literal

from memorybot.git import Repository
from memorybot.knowledge.markdown import Document
from memorybot.records import BRANCH_FORM, Batch, Outcome, Passage, Proposal
from memorybot.wording import same_rule, terms

_BranchState = Literal["open", "merged", "deleted"]
IDLE_LIMIT = timedelta(days=14)
_MEMORY_BRANCH = re.compile(BRANCH_FORM)


def settle(repository: Repository, batch: Batch, now: datetime, base: str | None = None) -> Batch:
    """By what this clone shows, and a newer `base`. Deleting an unpublished branch closes it."""
    if batch.tip is None or batch.end or batch.undoes:
        return batch
    tip = repository.tip(batch.branch)
    last_tip = tip or batch.tip
    added = additions(repository, batch)
    offered = {passage.text for passage in added(last_tip)}
    everywhere = []
    for commit in _landing_places(repository, batch, base):
        landed = added(commit)
        everywhere += landed
        whole = offered <= {passage.text for passage in landed}
        merged = bool(offered) and (whole or repository.is_ancestor(last_tip, commit))
        batch = judge(batch, landed, "merged" if merged else "open", now)
    return judge(batch, everywhere, "deleted", now) if tip is None and not batch.is_published else batch


def close(batch: Batch, outcome: Outcome, now: datetime) -> Batch:
    return batch.decided(lambda each: outcome if each.awaits_merge else each.outcome, now)


def is_idle(batch: Batch, now: datetime) -> bool:
    """For an unpublished branch. An accepted proposal stays pending until it is merged."""
    waiting = all(proposal.outcome == "open" for proposal in batch.live)
    return waiting and now - max(proposal.decisions[-1].at for proposal in batch.proposals) > IDLE_LIMIT


def _landing_places(repository: Repository, batch: Batch, base: str | None) -> list[str]:
    commits = [*repository.tips(batch.base.branch), *repository.tips(repository.default_branch())]
    current, head = repository.current_branch(), repository.resolve("HEAD")
    # Checking the memory branch out, by name or detached, is not merging it.
    is_looking = _MEMORY_BRANCH.match(current) if current else batch.base.branch is not None
    if head and not is_looking and repository.is_ancestor(batch.base.commit, head):
        commits.append(head)
    moved = [commit for commit in commits if commit not in batch.base.default_tips]
    if base and not (is_looking and base == head):
        moved.append(base)
    return [
        commit for commit in dict.fromkeys(moved) if not repository.is_ancestor(commit, batch.base.commit)
    ]


def passages_at(repository: Repository, batch: Batch, commit: str) -> Iterator[Passage]:
    """Of the files that the batch edits."""
    for file in sorted({proposal.edit.file for proposal in batch.proposals}):
        content = repository.read(commit, file)
        if content is None and (name := repository.renamed(file, batch.base.commit, commit)):
            content = repository.read(commit, name)
        yield from Document(content or b"").passages(file)


def additions(repository: Repository, batch: Batch) -> Callable[[str], list[Passage]]:
    """For any commit, the passages that it has and the batch's base did not."""
    before = {passage.text for passage in passages_at(repository, batch, batch.base.commit)}
    return lambda commit: [each for each in passages_at(repository, batch, commit) if each.text not in before]


def judge(batch: Batch, landed: list[Passage], state: _BranchState, now: datetime) -> Batch:
    texts = {passage.text for passage in landed}
    proposed = {proposal.edit.new for proposal in batch.proposals}
    missing = [each for each in batch.live if each.edit.new not in texts]
    reworded = set()
    wanted = frozenset().union(*(terms(each.edit.new) for each in missing))
    others = {each.text: each for each in landed if each.text not in proposed}.values()
    for passage in sorted(others, key=lambda each: -len(wanted & terms(each.text))):
        if original := _original_of(passage, missing, batch, state):
            missing.remove(original)
            reworded.add(original.id)

    def outcome(proposal: Proposal) -> Outcome:
        if proposal.edit.new in texts:
            return "accepted"
        if proposal.id in reworded:
            return "edited"
        return "rejected" if state != "open" and proposal.awaits_merge else proposal.outcome

    return batch.decided(outcome, now)


def _original_of(
    passage: Passage, missing: list[Proposal], batch: Batch, state: _BranchState
) -> Proposal | None:
    """The less sure it is that a proposal was merged, the closer a line must be to count as its rewording."""

    def shared(proposal: Proposal) -> int:
        return len(terms(proposal.edit.new) & terms(passage.text))

    def fits(proposal: Proposal) -> bool:
        near = (state == "merged" and proposal in batch.offered) or (
            state == "deleted" and shared(proposal) > 0
        )
        in_place = passage.heading.endswith(proposal.edit.heading)
        return same_rule(proposal.edit.new, passage.text) or (near and in_place)

    return max(filter(fits, missing), key=shared, default=None)
