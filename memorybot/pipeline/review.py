"""Reviewing in a terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from memorybot.config import load_settings
from memorybot.errors import MemorybotError
from memorybot.git import Repository
from memorybot.knowledge.edit import NoPlaceError
from memorybot.pipeline.left_out import LeftOut
from memorybot.pipeline.reword import Rewording, check_fit, why_not_rewordable
from memorybot.records import Batch, Decision, Lesson, Proposal
from memorybot.review.base import local_base
from memorybot.review.branch import move_to_tip, new_batch, obstacle, steps, under, with_tip
from memorybot.review.choices import Choices, apply_choices, under_review
from memorybot.review.patch import patch
from memorybot.review.settle import settle
from memorybot.review.workbench import Workbench
from memorybot.store import Store

# A merge can reach this clone well after its branch was deleted.
_STILL_WATCHED = 4


@dataclass(frozen=True)
class Offer:
    """A proposal, with its diff against the base alone, or the `problem` that it has instead.

    `edit_diff` leaves out what makes room.
    """

    proposal: Proposal
    diff: str = ""
    edit_diff: str = ""
    problem: str = ""


@dataclass(frozen=True)
class Reviewed:
    """The `proposals` and `candidates` that changed, and the `batch` that is now, or last was, under review.

    `waits_for` is the open pull request, if a rule was put on a local branch beside it.
    """

    proposals: list[Proposal]
    candidates: list[Lesson]
    batch: Batch | None
    waits_for: Batch | None


def offers(repository: Repository, batch: Batch, unticked_too: bool = False) -> list[Offer]:
    # Another clone's pull request comes without settings.
    bench = Workbench.of(
        repository, batch if batch.docs_folder else under(load_settings(repository.root), batch)
    )

    def offer(proposal: Proposal) -> Offer:
        try:
            whole = bench.apply(proposal)
            own = bench.apply(proposal.but(room=())) if proposal.room and not proposal.is_upkeep else whole
        except NoPlaceError as error:
            return Offer(proposal, problem=str(error))
        return Offer(proposal, patch(bench, whole), patch(bench, own))

    return list(map(offer, batch.live if unticked_too else batch.offered))


def settled_batches(
    repository: Repository, store: Store, now: datetime, base: str | None = None, published_too: bool = True
) -> list[Batch]:
    """All batches, after a look at what has been merged or deleted. The caller saves them."""
    batches = store.memory.batches()
    own = [index for index, batch in enumerate(batches) if batch.tip]
    for index in own[-_STILL_WATCHED:]:
        # A line that was proposed again counts in the later batch.
        names = {name for later in own if later > index for p in batches[later].proposals for name in p.names}
        batch = batches[index]
        again = {each.id for each in batch.proposals if each.names & names}
        is_undecided = any(not each.was_merged and each.id not in again for each in batch.proposals)
        if is_undecided and (published_too or not batch.is_published):
            pairs = zip(batch.proposals, settle(repository, batch, now, base).proposals, strict=True)
            batches[index] = batch.but(proposals=tuple(old if old.id in again else new for old, new in pairs))
    return batches


def current_batches(repository: Repository, store: Store, now: datetime) -> list[Batch]:
    batches = settled_batches(repository, store, now)
    store.memory.save_batches(batches)
    return batches


def save_and_write(repository: Repository, store: Store, batch: Batch) -> Batch:
    """Saved first, without a tip: after a kill, the next run sees that the branch is still to be written."""
    if problem := obstacle(repository, batch):
        raise problem
    steps(repository, batch, batch.offered)  # What cannot be built is not saved: it would stop every run.
    store.memory.save_batches([batch.but(tip=None)])
    written = with_tip(repository, batch)
    move_to_tip(repository, written)
    store.memory.save_batches([written])
    return written


def review(repository: Repository, store: Store, choices: Choices, now: datetime) -> Reviewed:
    """Record the choices and rebuild the branch. Everything is checked before anything changes."""
    before, left_out = current_batches(repository, store, now), LeftOut(store)
    current = under_review(before)
    offered = {proposal.id: proposal for proposal in current.proposals} if current else {}
    sources = {
        name: _rewordable(name, offered.get(name) or left_out.find(name), before) for name in choices.edit
    }
    candidates = _answered_candidates(choices, left_out, store.memory.proposed_ids())
    answered = {lesson.id for lesson in candidates}
    on_proposals = replace(
        choices,
        accept=[*choices.accept, *(name for name in sources if name in offered)],
        reject=[name for name in choices.reject if name not in answered],
        reopen=[
            *(name for name in choices.reopen if name not in answered),
            *(name for name in sources if name not in offered and _stands_rejected(name, before)),
        ],
    )
    after = {batch.branch: batch for batch in apply_choices(before, on_proposals, now)}
    reviewed = current and after[current.branch]
    worded: list[Lesson] = []
    if sources:
        reviewed = _with_wordings(repository, store, reviewed, sources, choices.edit, now)
        after[reviewed.branch] = reviewed
        worded = [p.lesson for p in reviewed.live if p.id in sources and p.lesson.is_as_typed]

    earlier = {batch.branch: batch for batch in before}
    outdated = [batch for batch in after.values() if _needs_writing(batch, earlier.get(batch.branch))]
    for batch in outdated:
        if problem := obstacle(repository, batch):
            raise problem
        steps(repository, batch, batch.offered)
    if choices.accept and current and current.tip:  # What may no longer be built is not accepted.
        steps(repository, after[current.branch], after[current.branch].offered)

    # Lessons first: after a kill, the next run proposes one that was worded.
    left_out.save([*candidates, *(lesson for lesson in worded if lesson.quotes)])
    for lesson in candidates:
        if not lesson.is_passed:
            left_out.list_again(lesson)
    after |= {batch.branch: save_and_write(repository, store, batch) for batch in outdated}
    store.memory.save_batches(after.values())
    changed = [
        proposal
        for branch, batch in after.items()
        for proposal in batch.proposals
        if branch not in earlier or proposal not in earlier[branch].proposals
    ]
    published = (batch for batch in after.values() if batch.is_published and batch.live)
    return Reviewed(
        proposals=list({proposal.id: proposal for proposal in changed}.values()),
        candidates=candidates,
        batch=reviewed and after[reviewed.branch],
        waits_for=next(published, None) if sources else None,
    )


def _rewordable(name: str, source: Proposal | Lesson | None, batches: Sequence[Batch]) -> Proposal | Lesson:
    proposed = (proposal for batch in reversed(batches) for proposal in batch.proposals)
    source = source or next((proposal for proposal in proposed if proposal.id == name), None)
    if source is None:
        raise MemorybotError(
            f"No proposal, candidate or left-out lesson has the id `{name}`, so nothing was changed.",
            "`memorybot run` lists them with their ids.",
        )
    if problem := why_not_rewordable(source, batches):
        raise problem
    return source


def _answered_candidates(choices: Choices, left_out: LeftOut, proposed: set[str]) -> list[Lesson]:
    """Return the candidates that these choices pass over or bring back."""
    answered = []
    for name in dict.fromkeys((*choices.decided, *choices.reopen)):
        lesson = None if name in proposed else left_out.find(name)
        if not isinstance(lesson, Lesson) or lesson.facts:
            continue
        if lesson.is_candidate and name in choices.reject:
            answered.append(lesson.but(is_passed=True))
        elif lesson.is_passed and name in choices.reopen:
            answered.append(lesson.but(is_passed=False))
        elif name not in choices.reopen:
            kind = "a candidate" if lesson.is_candidate else "a lesson that was left out"
            raise MemorybotError(
                f"{name} is {kind}, and no proposal yet, so nothing was changed.",
                f'To accept it, give its words: --edit {name} "The rule."',
            )
    return answered


def _stands_rejected(name: str, batches: Sequence[Batch]) -> bool:
    outcomes = [p.outcome for batch in batches if not batch.undoes for p in batch.proposals if p.id == name]
    return outcomes[-1:] == ["rejected"]


def _with_wordings(
    repository: Repository,
    store: Store,
    batch: Batch | None,
    sources: Mapping[str, Proposal | Lesson],
    texts: Mapping[str, str],
    now: datetime,
) -> Batch:
    """Return the unpublished batch, or else a new one, with a chosen proposal for each wording."""
    settings = load_settings(repository.root)
    if batch is None or batch.is_published:
        taken = [stored.branch for stored in store.memory.batches()]
        batch = new_batch(repository, settings, local_base(repository, settings.base_branch), (), taken, now)
    rewording = Rewording(repository, store, settings, batch.base, now)
    proposals = {proposal.id: proposal for proposal in batch.proposals}
    for name, source in sources.items():
        if isinstance(source, Proposal) and name not in proposals:
            source = source.but(decisions=(Decision(outcome="open", at=now),), sessions=None)
        proposals[name] = rewording.proposal(source, texts[name])
        batch = batch.but(proposals=tuple(proposals.values()))
        check_fit(repository, batch, proposals[name])
    return batch


def _needs_writing(batch: Batch, before: Batch | None) -> bool:
    if before is None:
        return True
    if batch.is_published and not batch.tip:  # Another clone's pull request has no branch here.
        return False
    return [(p.id, p.edit) for p in batch.offered] != [(p.id, p.edit) for p in before.offered]
