"""Shares a branch's places between lessons and cleanup."""

from collections.abc import Sequence
from datetime import datetime

from memorybot.instructions.fit import buildable, rebased
from memorybot.propose.context import RunContext
from memorybot.records import WINDOW, Batch, Decision, Dropped, DropReason, Proposal, open_batch
from memorybot.review.branch import why_branch_is_locked
from memorybot.review.local import write_branch
from memorybot.review.outcome import close
from memorybot.store.memory import by_key, standing

_CLEANUP_PLACES = 3
_UNWANTED_PULLS = 2


def replace_cleanup_only_branch(
    job: RunContext, proposals: Sequence[Proposal], batches: list[Batch]
) -> tuple[list[Batch], list[Proposal]]:
    """Lessons do not wait for a local branch of cleanup alone that nobody has touched. Returns what it held."""
    batch = open_batch(batches)
    if not (
        batch
        and not any(each.live and each.is_published for each in batches)
        and all(each.is_cleanup and each.outcome == "open" for each in batch.proposals)
        and _lessons(job, proposals)[0]
        and not why_branch_is_locked(job.repository, batch)
    ):
        return batches, []
    held = rebased(job.repository, batch, job.base, job.target, job.now).live
    closed = write_branch(job, close(batch, "later", job.now))
    reopened = [each.but(decisions=(Decision(outcome="open", at=job.now),)) for each in held]
    return [closed if each is batch else each for each in batches], reopened


def choose(
    job: RunContext, proposals: Sequence[Proposal], batches: Sequence[Batch]
) -> tuple[list[Proposal], list[Dropped]]:
    """The strongest proposals, lessons first, unless a batch is still open; and the others, with the reason."""
    cap, still_open = job.settings.max_proposals, open_batch(batches)
    rest = _end_of_rest(job, proposals, batches)
    lessons, unfit = _lessons(job, proposals)
    sure, cleanup = lessons[:cap], [each for each in proposals if each.is_cleanup]
    if cleanup:
        fit, overlapping = buildable(job.repository, job.settings, job.base, [*sure, *cleanup])
        cleanup, unfit = fit[len(sure) :], [*unfit, *overlapping]
    share = min(len(sure), 1) if rest else max(_CLEANUP_PLACES, cap * 3 // 5)
    most = min(share, cap - len(sure))
    chosen = [] if still_open else [*sure, *cleanup[:most]]

    def left_out(proposal: Proposal) -> Dropped:
        why: DropReason = "over_cap"
        limit = f"at most {cap}" if len(chosen) == cap else f"at most {most} changes to what is written"
        detail = f"kept for the next branch, as one holds {limit}"
        if still_open:
            why, detail = "waiting", f"until {still_open.branch} is merged or rejected"
        elif rest and proposal.is_cleanup:
            why = "waiting"
            detail = (
                f"upkeep was turned down twice running, so it comes only with lessons until {rest:%Y-%m-%d}"
            )
        return Dropped(lesson=proposal.lesson, why=why, detail=detail)

    return chosen, [*(left_out(each) for each in (*lessons, *cleanup) if each not in chosen), *unfit]


def _lessons(job: RunContext, proposals: Sequence[Proposal]) -> tuple[list[Proposal], list[Dropped]]:
    return buildable(job.repository, job.settings, job.base, [p for p in proposals if not p.is_cleanup])


def _end_of_rest(job: RunContext, proposals: Sequence[Proposal], batches: Sequence[Batch]) -> datetime | None:
    """A backlog of faults would otherwise bring a pull request every week to a team that wants none of them."""
    offers = standing(batches)
    faults = by_key(offers)
    is_asked_for = any(
        faults[key][-1].proposal.outcome in ("later", "reopened")
        for each in proposals
        for key in each.keys
        if key in faults
    )
    pulls: dict[str, list[Proposal]] = {}
    for offer in offers:
        if offer.batch.is_published and offer.proposal.is_cleanup and not offer.proposal.awaits_merge:
            pulls.setdefault(offer.batch.branch, []).append(offer.proposal)
    if is_asked_for or not job.publishes or len(pulls) < _UNWANTED_PULLS:
        return None
    last = [each for pull in list(pulls.values())[-_UNWANTED_PULLS:] for each in pull]
    end = max(each.decisions[-1].at for each in last) + WINDOW
    return end if job.now < end and all(each.outcome in ("rejected", "expired") for each in last) else None
