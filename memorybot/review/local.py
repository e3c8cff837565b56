"""Reviewing in a terminal."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from memorybot.config import load_settings
from memorybot.errors import MemorybotError
from memorybot.git import Repository
from memorybot.instructions.edit import NoPlaceError
from memorybot.instructions.sandbox import Contents, EditSandbox
from memorybot.propose.context import RunContext
from memorybot.records import Batch, Decision, Lesson, Outcome, Proposal, open_batch
from memorybot.review.branch import move_to_tip, new_batch, steps, under, why_branch_is_locked, with_tip
from memorybot.review.context import local_base
from memorybot.review.outcome import settle
from memorybot.review.reword import LeftOut, Rewording, check_fit, why_not_rewordable
from memorybot.store import Store
from memorybot.text import encoding_of

_CONTEXT = 2
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def patch(bench: EditSandbox, changed: Contents) -> str:
    lines = (line for path, data in changed.items() for line in _diff(path, bench.read(path), data))
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def _diff(path: str, old: bytes | None, new: bytes | None) -> list[str]:
    end = "\t" if " " in path else ""  # Or what follows the space could be read as a date.
    was, now = (
        "/dev/null" if data is None else f"{side}/{path}{end}" for side, data in (("a", old), ("b", new))
    )
    return list(difflib.unified_diff(_lines(old or b""), _lines(new or b""), was, now, n=_CONTEXT))


def _lines(data: bytes) -> list[str]:
    return _LINE.findall(data.decode(encoding_of(data), "replace"))


@dataclass(frozen=True)
class Choices:
    """`edit` has the reviewer's words, by id. Accepting some rejects the undecided, unless it `keeps_others`."""

    accept: Collection[str] = ()
    reject: Collection[str] = ()
    later: Collection[str] = ()
    reopen: Collection[str] = ()
    edit: Mapping[str, str] = field(default_factory=dict)
    keeps_others: bool = False

    @property
    def decided(self) -> list[str]:
        return [*self.accept, *self.reject, *self.later]


def under_review(batches: Sequence[Batch]) -> Batch | None:
    return open_batch([batch for batch in batches if not batch.undoes])


def decide(batch: Batch, choices: Choices, now: datetime) -> Batch:
    rejects_others = choices.accept and not choices.keeps_others

    def outcome(proposal: Proposal) -> Outcome:
        if proposal.was_merged:
            return proposal.outcome
        if proposal.id in choices.accept:
            return "chosen"
        if proposal.id in choices.later:
            return "later"
        passed_over = rejects_others and proposal.outcome == "open" and proposal.id not in choices.reopen
        return "rejected" if passed_over or proposal.id in choices.reject else proposal.outcome

    return batch.decided(outcome, now)


def apply_choices(batches: Sequence[Batch], choices: Choices, now: datetime) -> list[Batch]:
    """Every id is checked before anything changes."""
    current = under_review(batches)
    offered = [proposal.id for proposal in current.proposals] if current else []
    if unknown := [each for each in choices.decided if each not in offered]:
        raise MemorybotError(
            f"No proposal `{unknown[0]}` is waiting for review, so nothing was changed.",
            f"The ids are: {', '.join(offered)}."
            if offered
            else "Run `memorybot run` for new proposals, or undo a rejection with --reopen.",
        )
    result = list(batches)
    for each in dict.fromkeys(choices.reopen):
        _reopen(result, each, now)
    if current and choices.decided:
        index = batches.index(current)
        result[index] = decide(result[index], choices, now)
    return result


def _reopen(batches: list[Batch], proposal_id: str, now: datetime) -> None:
    held = [
        (n, each)
        for n, batch in enumerate(batches)
        for each in batch.proposals
        if each.id == proposal_id and not batch.undoes
    ]
    if not held or held[-1][1].outcome not in ("rejected", "expired"):
        raise MemorybotError(
            f"No proposal `{proposal_id}` stands rejected, so nothing was changed.",
            "`memorybot review` lists the rejected ones with their ids.",
        )
    index, proposal = held[-1]
    batch = batches[index]
    outcome: Outcome = "open" if batch.live else "reopened"
    batches[index] = batch.decided(lambda each: outcome if each is proposal else each.outcome, now)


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
    bench = EditSandbox.of(
        repository, batch if batch.docs_folder else under(load_settings(repository.root), batch)
    )

    def offer(proposal: Proposal) -> Offer:
        try:
            whole = bench.apply(proposal)
            own = bench.apply(proposal.but(room=())) if proposal.room and not proposal.is_cleanup else whole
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
    if problem := why_branch_is_locked(repository, batch):
        raise problem
    steps(repository, batch, batch.offered)  # What cannot be built is not saved: it would stop every run.
    store.memory.save_batches([batch.but(tip=None)])
    written = with_tip(repository, batch)
    move_to_tip(repository, written)
    store.memory.save_batches([written])
    return written


def write_branch(context: RunContext, batch: Batch) -> Batch:
    """Save the batch and write its branch, except in a dry run."""
    return batch if context.dry_run else save_and_write(context.repository, context.store, batch)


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
        if problem := why_branch_is_locked(repository, batch):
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
