"""Before anything new is proposed: learns what became of local branches, and keeps the open one mergeable."""

from collections.abc import Sequence

from memorybot.instructions.fit import is_outdated, rebased
from memorybot.propose.context import RunContext
from memorybot.propose.screen import refused_by_team
from memorybot.records import Batch
from memorybot.review.branch import why_branch_is_locked
from memorybot.review.local import settled_batches, write_branch
from memorybot.review.outcome import close, is_idle
from memorybot.review.withdraw import drop_withdrawn, with_forgotten_marked


def catch_up(job: RunContext) -> list[Batch]:
    settled = settled_batches(job.repository, job.store, job.now, job.base.commit, not job.publishes)
    job.save(*settled)
    if job.dry_run and job.sources.forgotten:  # Any other run has obeyed the tombstones by now.
        settled = [with_forgotten_marked(each, job.sources.forgotten, job.now) for each in settled]
    return [batch if batch.is_published else _refresh(job, batch, settled) for batch in settled]


def _refresh(job: RunContext, batch: Batch, others: Sequence[Batch]) -> Batch:
    if not job.dry_run:
        batch = drop_withdrawn(job.repository, job.store, batch)
    if not (batch.live or batch.tip is None) or why_branch_is_locked(job.repository, batch):
        return batch
    refused = refused_by_team(batch, others)
    if refused or batch.tip is None:
        batch = write_branch(
            job, batch.decided(lambda each: "rejected" if each.id in refused else each.outcome, job.now)
        )
    if not batch.live:
        return batch
    if is_idle(batch, job.now):
        return write_branch(job, close(batch, "expired", job.now))
    unpushed = job.publishes and not job.repository.is_ancestor(batch.base.commit, job.base.commit)
    if unpushed or is_outdated(job.repository, batch, job.base, job.target):
        return write_branch(job, rebased(job.repository, batch, job.base, job.target, job.now))
    return batch
