"""Before anything new is proposed: learns what became of local branches, and keeps the open one mergeable."""

from collections.abc import Sequence

from memorybot.pipeline.job import Job
from memorybot.pipeline.review import settled_batches
from memorybot.records import Batch, Outcome, Proposal
from memorybot.review.branch import is_outdated, obstacle, rebased
from memorybot.review.settle import close, is_idle
from memorybot.wording import same_rule


def catch_up(job: Job) -> list[Batch]:
    settled = settled_batches(job.repository, job.store, job.now, job.base.commit, not job.publishes)
    job.save(*settled)
    return [batch if batch.is_published else _refresh(job, batch, settled) for batch in settled]


def _refresh(job: Job, batch: Batch, others: Sequence[Batch]) -> Batch:
    if not (batch.live or batch.tip is None) or obstacle(job.repository, batch):
        return batch
    if (decided := _as_the_team_decided(job, batch, others)) != batch or batch.tip is None:
        batch = job.write(decided)
    if not batch.live:
        return batch
    if is_idle(batch, job.now):
        return job.write(close(batch, "expired", job.now))
    unpushed = job.publishes and not job.repository.is_ancestor(batch.base.commit, job.base.commit)
    if unpushed or is_outdated(job.repository, batch, job.base, job.target):
        return job.write(rebased(job.repository, batch, job.base, job.target, job.now))
    return batch


def _as_the_team_decided(job: Job, batch: Batch, others: Sequence[Batch]) -> Batch:
    """A rule that a pull request rejected while this branch waited must not be published from here."""
    refused = [
        each
        for other in others
        for each in other.proposals
        if other.is_published
        and other.end
        and each.outcome == "rejected"
        and each.decisions[-1].at > batch.created
    ]

    def outcome(proposal: Proposal) -> Outcome:
        is_refused = any(
            each.id == proposal.id or same_rule(each.edit.new, proposal.edit.new) for each in refused
        )
        return "rejected" if is_refused and proposal.outcome == "open" else proposal.outcome

    return batch.decided(outcome, job.now)
