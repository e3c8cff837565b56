"""Before anything new is proposed: learns what became of earlier batches, and keeps the open one mergeable."""

from memorybot.pipeline.job import Job
from memorybot.pipeline.review import settled_batches
from memorybot.records import Batch
from memorybot.review.branch import is_outdated, obstacle, rebased
from memorybot.review.publish import follow
from memorybot.review.settle import close, is_idle


def catch_up(job: Job) -> list[Batch]:
    settled = settled_batches(job.repository, job.store, job.now, job.base.commit)
    job.save(*settled)
    return [_refresh(job, _follow(job, batch)) for batch in settled]


def _follow(job: Job, batch: Batch) -> Batch:
    if job.github is None or not (batch.live or batch.pull_is_open):
        return batch
    if (pull := job.github.pull_for(batch.branch)) is None:
        return batch
    followed = follow(job.repository, batch, pull, job.base, job.now)
    if followed.pull_is_open and all(each.outcome in ("rejected", "later") for each in followed.proposals):
        job.github.close(pull.number)
        followed = followed.but(pull_is_open=False)
    if followed.pull_is_open and followed.live_ids != batch.live_ids:
        return job.write(followed)
    job.save(followed)
    return followed


def _refresh(job: Job, batch: Batch) -> Batch:
    if not (batch.live or batch.tip is None) or obstacle(job.repository, batch):
        return batch
    if batch.tip is None:
        return job.write(batch)
    if batch.pull_number:
        return batch
    if is_idle(batch, job.now):
        return job.write(close(batch, "expired", job.now))
    unpushed = job.github and not job.repository.is_ancestor(batch.base.commit, job.base.commit)
    if unpushed or is_outdated(job.repository, batch, job.base, job.target):
        return job.write(rebased(job.repository, batch, job.base, job.target, job.now))
    return batch
