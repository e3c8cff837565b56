"""What an ended pull request accepted, and what it merged unticked."""

from datetime import datetime

from memorybot import remote
from memorybot.git import Repository
from memorybot.github.pulls import PullRequest
from memorybot.records import Batch, Outcome, Proposal
from memorybot.review.desk import Desk
from memorybot.review.judge import judge
from memorybot.review.judge_upkeep import judge_upkeep
from memorybot.review.landed import additions, among, lines, lines_at, stands, written_by
from memorybot.review.pushed import ids_at
from memorybot.review.settle import close
from memorybot.review.traces import Tracer


def judge_merge(desk: Desk, batch: Batch, pull: PullRequest, at: datetime) -> tuple[Batch, list[Proposal]]:
    """The decided batch, and the proposals that were merged though they were not accepted."""
    repository = desk.repository
    commit = _merge_commit(desk, pull)
    has_head = remote.obtain(repository, pull.head)  # GitHub keeps it after the branch has gone.
    base = batch.base
    if not remote.obtain(repository, base.commit):  # History was rewritten, and the branch with it.
        before = repository.resolve(f"{commit}^") or commit
        start = repository.merge_base(pull.head, before) if has_head else None
        batch = batch.but(base=base.but(commit=start or before))
    landed, tracer = additions(repository, batch)(commit), Tracer(repository, batch)
    brought, made = lines(landed), tracer.made(commit)
    if has_head:
        fork = _fork(repository, batch, pull.head, commit)
        brought &= lines_at(repository, batch, pull.head) - lines_at(repository, batch, fork)
        made &= tracer.made(pull.head) - tracer.made(fork)
    judged = judge_upkeep(batch, tracer.at(commit), "merged", at)
    # What others added to the file meanwhile is no rewording of ours.
    judged = judge(judged, among(landed, brought | written_by(*batch.learned)), "merged", at)
    slipped = [
        each
        for each in batch.proposals
        if each not in batch.offered and not each.was_merged and (each.id in made or stands(each, brought))
    ]
    others = {each.id: each.decided("rejected", at) if each.awaits_merge else each for each in slipped}
    if has_head:
        # One that was ticked too late to reach the branch was wanted.
        late = set(batch.ticked) - set(ids_at(repository, batch, pull.head))
        lost = {each.id for each in judged.proposals if each.id in late and not each.was_merged}
        others |= {each.id: each.decided("later", at) for each in batch.proposals if each.id in lost}
    proposals = tuple(others.get(each.id, each) for each in judged.proposals)
    return judged.but(base=base, proposals=proposals), slipped


def judge_close(desk: Desk, batch: Batch, outcome: Outcome, at: datetime) -> Batch:
    """A rule that had reached the base by other means is accepted all the same."""
    repository = desk.repository
    if remote.obtain(repository, batch.base.commit) and (
        base := repository.as_it_was(desk.base_now().commit, at)
    ):
        traces = Tracer(repository, batch).at(base)
        batch = judge_upkeep(batch, traces, "closed" if outcome == "rejected" else "open", at)
        offered = written_by(*batch.live)
        batch = judge(batch, among(additions(repository, batch)(base), offered), "open", at)
    return close(batch, outcome, at)


def _merge_commit(desk: Desk, pull: PullRequest | None) -> str:
    """The base as the merge left it, whatever the method; failing that, as it is now."""
    if pull and pull.merge_commit and remote.obtain(desk.repository, pull.merge_commit):
        return pull.merge_commit
    return desk.base_now().commit


def _fork(repository: Repository, batch: Batch, head: str, merge: str) -> str:
    fork = None if head == merge else repository.merge_base(head, f"{merge}^")
    return batch.base.commit if fork is None or fork == head else fork


def after_undoing(desk: Desk, original: Batch, undo: Batch, pull: PullRequest | None, at: datetime) -> Batch:
    """What still stands once the removal has been merged, closed or left to expire, the team has kept."""
    commit = _merge_commit(desk, pull)
    remote.obtain(desk.repository, original.base.commit)
    standing = lines_at(desk.repository, original, commit)
    made = Tracer(desk.repository, original).made(commit)
    asked = {each.id for each in undo.proposals}

    def outcome(proposal: Proposal) -> Outcome:
        is_kept = proposal.id in made or stands(proposal, standing)
        return "accepted" if proposal.id in asked and is_kept else proposal.outcome

    return original.decided(outcome, at)
