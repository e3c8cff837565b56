"""Before anything new is proposed: learns what became of local branches, and keeps the open one mergeable."""

from collections.abc import Sequence

from memorybot.instructions.fit import is_outdated, rebased
from memorybot.propose.past_decisions import refused_by_team
from memorybot.records import Batch, Proposal
from memorybot.review.branch import why_branch_is_locked
from memorybot.review.local import settled_batches, write_branch
from memorybot.review.outcome import close_batch, is_idle
from memorybot.review.withdraw import drop_withdrawn, with_forgotten_marked
from memorybot.run_context import RunContext


def catch_up(context: RunContext) -> tuple[list[Batch], list[Proposal]]:
    """Return every batch as it now stands, and the proposals whose outcome has just been learned."""
    stored = context.store.memory.batches()
    settled = settled_batches(
        context.repository, context.store, context.now, context.base.commit, not context.publishes
    )
    context.save(*settled)
    if context.dry_run and context.sessions.forgotten:  # Any other run has obeyed the tombstones by now.
        settled = [with_forgotten_marked(batch, context.sessions.forgotten, context.now) for batch in settled]
    batches = [batch if batch.is_published else _refresh(context, batch, settled) for batch in settled]
    decided = [
        proposal
        for before, after in zip(stored, batches, strict=True)
        for proposal in after.proposals
        if proposal.id in before.live_ids and not proposal.awaits_merge
    ]
    return batches, decided


def _refresh(context: RunContext, batch: Batch, others: Sequence[Batch]) -> Batch:
    """Rewrite a local branch without what was forgotten or refused, and on the newest base, or let it expire."""
    if not context.dry_run:
        batch = drop_withdrawn(context.repository, context.store, batch)
    if not (batch.live or batch.tip is None) or why_branch_is_locked(context.repository, batch):
        return batch
    refused = refused_by_team(batch, others)
    if refused or batch.tip is None:
        batch = write_branch(
            context,
            batch.decided(
                lambda proposal: "rejected" if proposal.id in refused else proposal.outcome, context.now
            ),
        )
    if not batch.live:
        return batch
    if is_idle(batch, context.now):
        return write_branch(context, close_batch(batch, "expired", context.now))
    unpushed = context.publishes and not context.repository.is_ancestor(
        batch.base.commit, context.base.commit
    )
    if unpushed or is_outdated(context.repository, batch, context.base, context.target):
        return write_branch(
            context, rebased(context.repository, batch, context.base, context.target, context.now)
        )
    return batch
