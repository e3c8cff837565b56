"""What an ended pull request accepted, and taking back what it merged unticked."""

from collections.abc import Iterator
from datetime import datetime

from memorybot import remote
from memorybot.git import Repository
from memorybot.github.pulls import PullRequest
from memorybot.knowledge.edit import NoPlaceError, apply_edit
from memorybot.knowledge.markdown import Document
from memorybot.records import Batch, Decision, Edit, Outcome, Proposal
from memorybot.review.desk import Desk
from memorybot.review.pushed import ids_at
from memorybot.review.settle import additions, close, judge, passages_at


def judge_merge(desk: Desk, batch: Batch, pull: PullRequest, at: datetime) -> tuple[Batch, list[Proposal]]:
    """The decided batch, and the proposals that were merged though they were not accepted."""
    repository = desk.repository
    commit = _merge_commit(desk, pull)
    remote.obtain(repository, batch.base.commit)
    landed = additions(repository, batch)(commit)
    brought = {passage.text for passage in landed}
    if has_head := remote.obtain(repository, pull.head):  # GitHub keeps it after the branch has gone.
        brought &= _written_on_branch(repository, batch, pull.head, commit)
    proposed = {each.edit.new for each in batch.proposals}
    # What others added to the file meanwhile is no rewording of ours.
    judged = judge(batch, [each for each in landed if each.text in brought | proposed], "merged", at)
    slipped = [
        each
        for each in batch.proposals
        if each not in batch.offered and not each.was_merged and each.edit.new in brought
    ]
    others = {each.id: each.decided("rejected", at) if each.awaits_merge else each for each in slipped}
    if has_head:
        # One that was ticked too late to reach the branch was wanted.
        late = set(batch.ticked) - set(ids_at(repository, batch, pull.head))
        lost = {each.id for each in judged.proposals if each.id in late and not each.was_merged}
        others |= {each.id: each.decided("later", at) for each in batch.proposals if each.id in lost}
    return judged.but(proposals=tuple(others.get(each.id, each) for each in judged.proposals)), slipped


def judge_close(desk: Desk, batch: Batch, outcome: Outcome, at: datetime) -> Batch:
    """A rule that had reached the base by other means is accepted all the same."""
    repository = desk.repository
    if remote.obtain(repository, batch.base.commit) and (
        base := repository.as_it_was(desk.base_now().commit, at)
    ):
        offered = {each.edit.new for each in batch.live}
        batch = judge(
            batch, [each for each in additions(repository, batch)(base) if each.text in offered], "open", at
        )
    return close(batch, outcome, at)


def _merge_commit(desk: Desk, pull: PullRequest | None) -> str:
    """The base as the merge left it, whatever the method; failing that, as it is now."""
    if pull and pull.merge_commit and remote.obtain(desk.repository, pull.merge_commit):
        return pull.merge_commit
    return desk.base_now().commit


def _texts(repository: Repository, batch: Batch, commit: str) -> set[str]:
    return {passage.text for passage in passages_at(repository, batch, commit)}


def _written_on_branch(repository: Repository, batch: Batch, head: str, merge: str) -> set[str]:
    fork = None if head == merge else repository.merge_base(head, f"{merge}^")
    if fork is None or fork == head:
        fork = batch.base.commit
    return _texts(repository, batch, head) - _texts(repository, batch, fork)


def undoing(desk: Desk, batch: Batch, slipped: list[Proposal]) -> Batch | None:
    """The batch that takes back those that still stand."""
    if not slipped:
        return None
    base = desk.base_now()
    opened = (Decision(outcome="open", at=desk.now),)
    proposals = tuple(
        each.but(edit=edit, decisions=opened, lesson=each.lesson.but(quotes=()))
        for each in slipped
        for edit in _reversal(desk.repository.read(base.commit, each.edit.file) or b"", each.edit)
    )
    if not proposals:
        return None
    branch = f"{batch.branch}-undo"
    return Batch(
        branch=branch, base=base, created=desk.now, proposals=proposals, in_ledger=True, undoes=batch.branch
    )


def _reversal(content: bytes, edit: Edit) -> Iterator[Edit]:
    """One edit, or none if the line is gone or cannot be taken out cleanly."""
    for passage in Document(content).passages(edit.file):
        if passage.text == edit.new:
            reverse = Edit(file=edit.file, heading=passage.heading, old=edit.new, new=edit.old)
            try:
                apply_edit(content, reverse)
            except NoPlaceError:
                continue
            yield reverse
            return


def after_undoing(desk: Desk, original: Batch, undo: Batch, pull: PullRequest | None, at: datetime) -> Batch:
    """What still stands once the removal has been merged, closed or left to expire, the team has kept."""
    standing = _texts(desk.repository, original, _merge_commit(desk, pull))
    asked = {each.id for each in undo.proposals}

    def outcome(proposal: Proposal) -> Outcome:
        return "accepted" if proposal.id in asked and proposal.edit.new in standing else proposal.outcome

    return original.decided(outcome, at)
