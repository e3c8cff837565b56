"""Joins the ledger's batches with this clone's own, which have quotes and may have newer choices."""

from collections.abc import Mapping, Sequence

from memorybot.records import Batch, Lesson, Proposal
from memorybot.store.erasure import session_name


def joined(shared: Batch, local: Batch | None, lessons: Mapping[str, Lesson], keep_choices: bool) -> Batch:
    """A local choice stands only if nothing has been decided on GitHub since this clone last looked.

    That a proposal's session was forgotten always stands.
    """
    own = {each.id: each for each in local.proposals} if local else {}

    def proposal(theirs: Proposal) -> Proposal:
        mine = own.get(theirs.id)
        known = [
            each for each in (mine and mine.lesson, lessons.get(theirs.id)) if each and not shared.undoes
        ]
        quotes = next((each.quotes for each in known if each.quotes), ())
        objections = next((each.objections for each in known if each.objections), ())
        decisions = theirs.decisions
        is_ahead = keep_choices and mine and mine.decisions[1 : len(decisions)] == decisions[1:]
        if mine and is_ahead and (not shared.end or mine.outcome == "reopened"):
            decisions = (decisions[0], *mine.decisions[1:])
        both = theirs.but(lesson=theirs.lesson.but(quotes=quotes, objections=objections), decisions=decisions)
        forgotten = next((each for each in (theirs, mine) if each and each.is_forgotten), None)
        return both.forgotten(forgotten.decisions[-1].at) if forgotten else both

    batch = shared.but(proposals=tuple(map(proposal, shared.proposals)))
    if local is None or local.base.commit != shared.base.commit:
        return batch
    return batch.but(
        tip=local.tip,
        subject=local.subject,
        docs_folder=local.docs_folder,
        decisions_folder=local.decisions_folder,
        base=local.base,
    )


def kept_back(shared: Batch, local: Batch | None) -> list[Batch]:
    """What was decided before publishing stays this clone's own, in a batch with no branch."""
    published = {each.id for each in shared.proposals}
    if local is None or not (rest := tuple(each for each in local.proposals if each.id not in published)):
        return []
    return [branchless(local, rest)]


def branchless(batch: Batch, decided: tuple[Proposal, ...]) -> Batch:
    name = f"{batch.branch}-unpublished"
    return Batch(
        branch=name, base=batch.base, created=batch.created, proposals=decided, tip=batch.base.commit
    )


def for_publishing(batch: Batch, base_branch: str, earlier: Sequence[Batch]) -> Batch:
    proposals = tuple(each.but(sessions=_session_names(each.lesson, earlier)) for each in batch.live)
    return batch.but(proposals=proposals, in_ledger=True, base=batch.base.but(branch=base_branch))


def _session_names(lesson: Lesson, earlier: Sequence[Batch]) -> tuple[str, ...]:
    """With them any clone can withdraw it on a tombstone, though the ledger holds no quotes."""
    if not lesson.quotes:  # It returns from the ledger.
        before = [each.sessions for batch in earlier for each in batch.proposals if each.id == lesson.id]
        return (before[-1] if before else None) or ()
    origins = (each.origin for each in (*lesson.quotes, *lesson.objections))
    return tuple(
        sorted({session_name(each.sighting) for each in origins if each.private and each.kind != "note"})
    )


def unshared(shared: Sequence[Batch], stored: Sequence[Batch]) -> list[Batch]:
    """Published batches that the ledger lacks, as after it was lost."""
    known = {batch.branch for batch in shared}
    missing = (_as_shown(each) for each in stored if each.is_published and each.branch not in known)
    return [each for each in missing if each.proposals]


def _as_shown(batch: Batch) -> Batch:
    """One from before there was a ledger does not say which of its rejections the pull request ever showed."""
    if batch.in_ledger:
        return batch
    shown = tuple(each for each in batch.proposals if each.awaits_merge or each.was_merged)
    return batch.but(in_ledger=True, proposals=shown)
