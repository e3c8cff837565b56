"""Before anything new is proposed: learns what became of local branches, and keeps the open one mergeable."""

from collections.abc import Sequence

from memorybot.pipeline.job import Job
from memorybot.pipeline.review import settled_batches
from memorybot.pipeline.withdraw import drop_withdrawn, with_forgotten_marked
from memorybot.propose.screen import refused_by_team
from memorybot.records import Batch
from memorybot.review.branch import obstacle
from memorybot.review.fit import is_outdated, rebased
from memorybot.review.settle import close, is_idle


def catch_up(job: Job) -> list[Batch]:
    settled = settled_batches(job.repository, job.store, job.now, job.base.commit, not job.publishes)
    job.save(*settled)
    if job.dry_run and job.sources.forgotten:  # Any other run has obeyed the tombstones by now.
        settled = [with_forgotten_marked(each, job.sources.forgotten, job.now) for each in settled]
    return [batch if batch.is_published else _refresh(job, batch, settled) for batch in settled]


def _refresh(job: Job, batch: Batch, others: Sequence[Batch]) -> Batch:
    if not job.dry_run:
        batch = drop_withdrawn(job.repository, job.store, batch)
    if not (batch.live or batch.tip is None) or obstacle(job.repository, batch):
        return batch
    refused = refused_by_team(batch, others)
    if refused or batch.tip is None:
        batch = job.write(
            batch.decided(lambda each: "rejected" if each.id in refused else each.outcome, job.now)
        )
    if not batch.live:
        return batch
    if is_idle(batch, job.now):
        return job.write(close(batch, "expired", job.now))
    unpushed = job.publishes and not job.repository.is_ancestor(batch.base.commit, job.base.commit)
    if unpushed or is_outdated(job.repository, batch, job.base, job.target):
        return job.write(rebased(job.repository, batch, job.base, job.target, job.now))
    return batch
