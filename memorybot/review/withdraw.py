"""Erases what derives from forgotten sessions: proposals, lessons, funnels and model calls."""

from collections.abc import Collection
from datetime import UTC, datetime

from memorybot.git import Repository
from memorybot.propose.past_decisions import wording_hashes
from memorybot.records import Batch, Edit, Lesson, Proposal
from memorybot.review.branch import why_branch_is_locked
from memorybot.review.local import current_batches, save_and_write
from memorybot.store import Store
from memorybot.store.erasure import (
    quotes_any,
    unquoted,
    without_forgotten,
    without_messages,
    without_sessions,
)

_ERASED = "[forgotten]"


def erase_derived(repository: Repository, store: Store, names: Collection[str]) -> list[str]:
    """Erase what derives from the sessions with these hashed names, and return notes on the affected proposals."""
    now = datetime.now(UTC)
    notes: list[str] = []
    for batch in current_batches(repository, store, now):
        notes += [
            _note(repository, batch, proposal)
            for proposal in batch.proposals
            if _quotes_session(proposal, names) and (proposal.was_merged or proposal in batch.live)
        ]
        if (marked := with_forgotten_marked(batch, names, now)) != batch:
            store.memory.save_batches([marked])
        drop_withdrawn(repository, store, marked)
    changed = [lesson for lesson in store.memory.lessons() if quotes_any(lesson, names)]
    reworded = {lesson.id: lesson for lesson in without_forgotten(changed, names)}
    undone = [unquoted(lesson, names) for lesson in changed if lesson.id not in reworded]
    store.memory.revise_lessons(reworded.values(), undone)
    store.runs.revise_funnels(lambda funnel: without_messages(without_sessions(funnel, names)))
    store.erasure.erase_model_texts(now)
    return notes


def with_forgotten_marked(batch: Batch, names: Collection[str], now: datetime) -> Batch:
    """Return the batch without these sessions' quotes, and with the proposals that quoted them marked or erased."""
    proposals = (
        _forgotten(proposal, batch, names, now)
        if _quotes_session(proposal, names)
        else proposal.but(lesson=unquoted(proposal.lesson, names))
        for proposal in batch.proposals
    )
    return batch.but(proposals=tuple(filter(None, proposals)))


def drop_withdrawn(repository: Repository, store: Store, batch: Batch) -> Batch:
    """Rebuild an unpublished branch without its withdrawn proposals, once it may be. `sync` does a published one."""
    if batch.withdrawn_ids and not (batch.is_published or why_branch_is_locked(repository, batch)):
        batch = batch.but(
            proposals=tuple(proposal for proposal in batch.proposals if not proposal.is_withdrawn)
        )
        batch = save_and_write(repository, store, batch)
        if repository.tip(batch.branch):
            repository.run("reflog", "expire", "--expire=now", f"refs/heads/{batch.branch}")
    if not batch.proposals:
        store.memory.delete_batch(batch.branch)
    return batch


def _quotes_session(proposal: Proposal, names: Collection[str]) -> bool:
    # A published proposal goes by the ledger: this clone's quotes for its lesson may be others.
    if proposal.sessions is None:
        return quotes_any(proposal.lesson, names)
    return any(name in names for name in proposal.sessions)


def _forgotten(proposal: Proposal, batch: Batch, names: Collection[str], now: datetime) -> Proposal | None:
    """Return what may stay of a proposal. Even one that others support too may be in that session's words."""
    lesson = unquoted(proposal.lesson, names)
    if proposal.was_merged:
        return proposal.but(lesson=lesson.but(reason=""), reason="")
    marked = proposal.forgotten(now)
    if batch.is_published or proposal in batch.live:  # Its line may yet be merged, and must be recognised.
        return marked.but(lesson=lesson)
    if marked.is_withdrawn:
        return None
    # A new file may be named after what was said.
    file = _ERASED if proposal.edit.template else proposal.edit.file
    return marked.but(
        lesson=Lesson(id=lesson.id, text=_ERASED, confidence=0, engine=lesson.engine, quotes=lesson.quotes),
        edit=Edit(file=file, heading="", new=_ERASED),
        room=(),
        decisions=tuple(decision.but(wording="") for decision in marked.decisions),
        reason="Its words were erased with a forgotten session.",
        keys=proposal.keys or tuple(sorted(wording_hashes(proposal.lesson))),
    )


def _note(repository: Repository, batch: Batch, proposal: Proposal) -> str:
    start = f"Proposal {proposal.id} quoted a forgotten session"
    if proposal.was_merged:
        return f"{start}. It was merged, so its line stays in {proposal.edit.file}."
    if batch.is_published:
        return f"{start}, so it leaves {batch.pull_url or batch.branch} if that is still open."
    if problem := why_branch_is_locked(repository, batch):
        return f"{start}, but is still on its branch. {problem}"
    return f"{start}, and was withdrawn. What other evidence supports will be proposed afresh."
