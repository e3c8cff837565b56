"""What an ended pull request accepted, and taking back what it merged unticked."""

from collections.abc import Iterator
from datetime import datetime

from memorybot.git import Repository
from memorybot.github.pulls import PullRequest
from memorybot.knowledge.edit import NoPlaceError, apply_edit
from memorybot.knowledge.markdown import Document
from memorybot.records import Batch, Decision, Edit, Outcome, Passage, Proposal
from memorybot.review.desk import Desk
from memorybot.review.pushed import ids_at
from memorybot.review.settle import additions, close, judge, passages_at


def judge_merge(desk: Desk, batch: Batch, pull: PullRequest, at: datetime) -> tuple[Batch, list[Proposal]]:
    """The decided batch, and the proposals that were merged though they were not accepted."""
    repository = desk.repository
    commit = _merge_commit(desk, pull)
    repository.obtain(batch.base.commit)
    landed = additions(repository, batch)(commit)
    brought = _brought(repository, batch, pull, commit, landed)
    proposed = {each.edit.new for each in batch.proposals}
    # What others added to the file meanwhile is no rewording of ours.
    judged = judge(batch, [each for each in landed if each.text in brought | proposed], "merged", at)
    slipped = [
        each
        for each in batch.proposals
        if each not in batch.offered and not each.was_merged and each.edit.new in brought
    ]
    others = {each.id: each.decided("rejected", at) if each.awaits_merge else each for each in slipped}
    if repository.obtain(pull.head):
        # One that was ticked too late to reach the branch was wanted.
        late = set(batch.ticked) - set(ids_at(repository, batch, pull.head))
        lost = {each.id for each in judged.proposals if each.id in late and not each.was_merged}
        others |= {each.id: each.decided("later", at) for each in batch.proposals if each.id in lost}
    return judged.but(proposals=tuple(others.get(each.id, each) for each in judged.proposals)), slipped


def judge_close(desk: Desk, batch: Batch, outcome: Outcome, at: datetime) -> Batch:
    """A rule that had reached the base by other means is accepted all the same."""
    repository = desk.repository
    if repository.obtain(batch.base.commit) and (base := repository.as_it_was(desk.base_now().commit, at)):
        offered = {each.edit.new for each in batch.live}
        batch = judge(
            batch, [each for each in additions(repository, batch)(base) if each.text in offered], "open", at
        )
    return close(batch, outcome, at)


def _merge_commit(desk: Desk, pull: PullRequest | None) -> str:
    """The base as the merge left it, whatever the method; failing that, as it is now."""
    if pull and pull.merge_commit and desk.repository.obtain(pull.merge_commit):
        return pull.merge_commit
    return desk.base_now().commit


def _texts(repository: Repository, batch: Batch, commit: str) -> set[str]:
    return {passage.text for passage in passages_at(repository, batch, commit)}


def _brought(
    repository: Repository, batch: Batch, pull: PullRequest, commit: str, landed: list[Passage]
) -> set[str]:
    """Of the new passages, those that came with the pull request. GitHub keeps its head after the branch has gone."""
    texts = {passage.text for passage in landed}
    if not repository.obtain(pull.head):
        return texts
    fork = None if pull.head == commit else repository.merge_base(pull.head, f"{commit}^")
    if fork is None or fork == pull.head:
        fork = batch.base.commit
    return texts & _texts(repository, batch, pull.head) - _texts(repository, batch, fork)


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
