"""Erases what derives from forgotten sessions: proposals, lessons, funnels and model calls."""

from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime

from memorybot.git import Repository
from memorybot.pipeline.review import current_batches, save_and_write
from memorybot.pipeline.unquote import quotes_any, unquoted, without_forgotten
from memorybot.propose.screen import wording_hashes
from memorybot.records import Batch, Edit, Lesson, Proposal
from memorybot.review.branch import obstacle
from memorybot.review.pushed import ids_at
from memorybot.store import Store
from memorybot.store.funnels import without_messages, without_sessions

_ERASED = "[forgotten]"


def erase_derived(
    repository: Repository, store: Store, names: Collection[str], elsewhere: Iterable[Lesson]
) -> list[str]:
    """The ledger holds no quotes, so the lessons from `elsewhere` tell which of its proposals had some."""
    now, lessons = datetime.now(UTC), store.memory.lessons()
    ids = {each.id for each in (*lessons, *elsewhere) if quotes_any(each, names)}
    notes: list[str] = []
    for batch in current_batches(repository, store, now):
        affected = [
            each
            for each in batch.proposals
            if quotes_any(each.lesson, names) or (batch.is_published and not batch.undoes and each.id in ids)
        ]
        proposals = (_forgotten(p, batch, names, now) if p in affected else p for p in batch.proposals)
        marked = batch.but(proposals=tuple(proposals))
        if affected:
            store.memory.save_batches([marked])
        notes += _notes(repository, batch, affected)
        drop_withdrawn(repository, store, marked)
    changed = [each for each in lessons if quotes_any(each, names)]
    reworded = {each.id: each for each in without_forgotten(changed, names)}
    undone = [unquoted(each, names) for each in changed if each.id not in reworded]
    store.memory.revise_lessons(reworded.values(), undone)
    store.runs.revise_funnels(lambda funnel: without_messages(without_sessions(funnel, names)))
    store.erasure.erase_model_texts(now)
    return notes


def drop_withdrawn(repository: Repository, store: Store, batch: Batch) -> Batch:
    """Rebuilds an unpublished branch without them, once it may be rewritten. `sync` tends a published one."""
    if batch.is_published or not batch.withdrawn_ids or obstacle(repository, batch):
        return batch
    rest = batch.but(proposals=tuple(each for each in batch.proposals if not each.is_withdrawn))
    tip = repository.tip(batch.branch)
    if tip and set(ids_at(repository, batch, tip)) & set(batch.withdrawn_ids):
        rest = save_and_write(repository, store, rest)
    else:
        store.memory.save_batches([rest])
    if repository.tip(rest.branch):
        repository.run("reflog", "expire", "--expire=now", f"refs/heads/{rest.branch}")
    if not rest.proposals:
        store.memory.delete_batch(rest.branch)
    return rest


def _forgotten(proposal: Proposal, batch: Batch, names: Collection[str], now: datetime) -> Proposal:
    """Even one that others support too may be in that session's words, and counts it."""
    lesson = unquoted(proposal.lesson, names)
    if proposal.was_merged:
        return proposal.but(lesson=lesson.but(reason=""), reason="")
    marked = proposal.forgotten(now)
    if batch.is_published or marked.is_withdrawn:  # Its line may yet be merged, and must be recognised.
        return marked.but(lesson=lesson)
    # A new file may be named after what was said.
    file = _ERASED if proposal.edit.template else proposal.edit.file
    return marked.but(
        lesson=Lesson(id=lesson.id, text=_ERASED, confidence=0, engine=lesson.engine, quotes=lesson.quotes),
        edit=Edit(file=file, heading="", new=_ERASED),
        room=(),
        reason="Its words were erased with a forgotten session.",
        keys=proposal.keys or tuple(sorted(wording_hashes(proposal.lesson))),
    )


def _notes(repository: Repository, batch: Batch, affected: Iterable[Proposal]) -> Iterator[str]:
    for proposal in affected:
        start = f"Proposal {proposal.id} quoted a forgotten session"
        if proposal.was_merged:
            yield f"{start}. It was merged, so its line stays in {proposal.edit.file}."
        elif proposal not in batch.live:
            continue
        elif batch.is_published:
            yield f"{start}, and was withdrawn from {batch.pull_url or batch.branch}."
        elif problem := obstacle(repository, batch):
            yield f"{start}, but is still on its branch. {problem}"
        else:
            yield f"{start}, and was withdrawn. What other evidence supports will be proposed afresh."
