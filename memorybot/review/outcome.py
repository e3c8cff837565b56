"""Works out what became of a batch from the merged file's content, whatever the way of merging."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Literal

from memorybot.git import Repository
from memorybot.instructions.markdown import texts_in
from memorybot.instructions.skills import makes_skill
from memorybot.records import BRANCH_FORM, Batch, Decision, Edit, Outcome, Passage, Proposal
from memorybot.redact import excerpt
from memorybot.review.landed import (
    ALIKE,
    LandedEdit,
    LandedEditFinder,
    additions,
    is_as_proposed,
    likeness,
    lines,
    written_by,
)
from memorybot.wording import same_rule, terms

# A local branch is "closed" by deleting it.
BranchState = Literal["open", "merged", "closed"]
_WORDING_LENGTH = 300


def judge(
    batch: Batch, landed: list[Passage], state: BranchState, now: datetime, before: Batch | None = None
) -> Batch:
    """Unless it is open, whatever else still waits is rejected, so cleanup is judged first."""
    there = lines(landed)
    reworded = _rewordings(before or batch, landed, state)

    def judged(proposal: Proposal) -> Proposal:
        if is_as_proposed(proposal, there):
            if not was_reworded(proposal):
                return proposal.decided("accepted", now)
            return proposal if proposal.was_merged else edited(proposal, proposal.text, now)
        if passage := reworded.get(proposal.id):
            return edited(proposal, _final_line(proposal.edit, passage), now)
        return proposal.decided("rejected", now) if state != "open" and proposal.awaits_merge else proposal

    return batch.but(proposals=tuple(map(judged, batch.proposals)))


def was_reworded(proposal: Proposal) -> bool:
    """Return whether its line is in words that a reviewer gave on accepting it."""
    return any(decision.outcome == "chosen" and decision.wording for decision in proposal.decisions)


def edited(proposal: Proposal, wording: str, now: datetime) -> Proposal:
    return proposal.then(Decision(outcome="edited", at=now, wording=excerpt(wording, _WORDING_LENGTH)))


def _rewordings(batch: Batch, landed: list[Passage], state: BranchState) -> dict[str, Passage]:
    there = lines(landed)
    missing = [each for each in batch.live if not (each.is_cleanup or is_as_proposed(each, there))]
    proposed = written_by(*batch.learned)
    others = {
        (each.file, each.text): each
        for each in landed
        if (each.file, each.text) not in proposed and not _is_cleanup(each, batch)
    }
    wanted = frozenset().union(*(terms(each.edit.new) for each in missing))
    carried = _carried(batch)
    found = {}
    for passage in sorted(others.values(), key=lambda each: -len(wanted & terms(each.text))):
        fitting = (
            each
            for each in missing
            if _rewords(passage, each, state, each in batch.offered)
            and not _is_carried(passage, each, carried)
        )
        if original := max(fitting, key=lambda each: _shared(passage, each), default=None):
            missing.remove(original)
            found[original.id] = passage
    return found


def _is_cleanup(passage: Passage, batch: Batch) -> bool:
    """A corrected line may be only a part of its paragraph, row or code block."""
    edits = (edit for each in batch.proposals if each.is_cleanup for edit in each.edits)
    written = (text for edit in edits if edit.file == passage.file for text in texts_in(edit.new))
    wording = terms(passage.text)
    return any(terms(text) and terms(text) <= wording for text in written)


def _shared(passage: Passage, proposal: Proposal) -> int:
    return len(terms(proposal.edit.new) & terms(passage.text))


def _rewords(passage: Passage, proposal: Proposal, state: BranchState, is_offered: bool) -> bool:
    """The less sure it is that a proposal was merged, the closer a line must be to count as its rewording."""
    edit, was_merged = proposal.edit, state == "merged" and is_offered
    if passage.file != edit.file:
        return False
    if makes_skill(edit):
        return was_merged or likeness(passage.text, edit.template) >= ALIKE
    if proposal.kind == "sharpen":  # Any touch to the old line would be the same rule.
        to_new, to_old = likeness(passage.text, edit.new), likeness(passage.text, edit.old)
        return (was_merged or state == "closed") and to_new >= ALIKE and to_new > to_old
    near = was_merged or (state == "closed" and _shared(passage, proposal) > 0)
    return same_rule(edit.new, passage.text) or (near and passage.heading.endswith(edit.heading))


def _carried(batch: Batch) -> set[str]:
    """What came along with the proposals: moved text, pointers to it, and the rest of new files."""
    blocks = [text for each in batch.proposals for edit in each.room for text in (edit.old, edit.new)]
    blocks += [edit.template for each in batch.proposals for edit in each.edits if not makes_skill(edit)]
    # Single lines too: a table's row is no passage without its head.
    return {text for block in blocks for text in (*texts_in(block), *block.splitlines()) if text.strip()}


def _is_carried(passage: Passage, proposal: Proposal, carried: set[str]) -> bool:
    """Even if the reviewer has touched it up."""
    if makes_skill(proposal.edit):
        return False
    bar = max(likeness(passage.text, proposal.edit.new), ALIKE)
    own = proposal.edit.new if proposal.edit.template else None  # Its template may hold it.
    return any(likeness(passage.text, text) >= bar for text in carried if not (own and own in text))


def _final_line(edit: Edit, passage: Passage) -> str:
    """Of a skill, what took its summary's place, if anything did."""
    if not makes_skill(edit):
        return passage.text
    proposed, merged = texts_in(edit.template), texts_in(passage.text)
    changed = [] if edit.new in merged else [text for text in merged if text not in proposed]
    return changed[0] if changed else ""


def judge_cleanup(batch: Batch, traces: Mapping[str, LandedEdit], state: BranchState, now: datetime) -> Batch:
    """It rejects nothing."""

    def judged(proposal: Proposal) -> Proposal:
        trace = traces.get(proposal.id)
        if trace is None or proposal.was_merged:
            return proposal
        if trace.is_as_proposed:
            return proposal.decided("accepted", now)
        if proposal in batch.live and _is_edited(proposal, trace, state, proposal in batch.offered):
            return edited(proposal, trace.wording, now)
        return proposal

    return batch.but(proposals=tuple(map(judged, batch.proposals)))


def _is_edited(proposal: Proposal, trace: LandedEdit, state: BranchState, is_offered: bool) -> bool:
    """Unless it was merged, a changed line says something only of a stale one: that a person mended it."""
    if state == "merged" and is_offered:
        return True
    return proposal.is_about_references and (trace.is_all_gone or state != "open")


IDLE_LIMIT = timedelta(days=14)
_MEMORY_BRANCH = re.compile(BRANCH_FORM)


def settle(repository: Repository, batch: Batch, now: datetime, base: str | None = None) -> Batch:
    """By what this clone shows, and a newer `base`. Deleting an unpublished branch closes it."""
    if batch.tip is None or batch.end or batch.undoes:
        return batch
    tip = repository.tip(batch.branch)
    last_tip = tip or batch.tip
    added = additions(repository, batch)
    offered = lines(added(last_tip))
    tracer = LandedEditFinder(repository, batch)
    on_branch = tracer.at(last_tip)
    everywhere = []
    traces: dict[str, LandedEdit] = {}
    for commit in _landing_places(repository, batch, base):
        landed = added(commit)
        everywhere += landed
        found = tracer.at(commit)
        traces |= found
        whole = offered <= lines(landed) and all(
            each in found and trace.done <= found[each].done for each, trace in on_branch.items()
        )
        merged = bool(offered or on_branch) and (whole or repository.is_ancestor(last_tip, commit))
        judged = judge_cleanup(batch, found, "merged" if merged else "open", now)
        batch = judge(judged, landed, "merged" if merged else "open", now, batch)
    if tip or batch.is_published:
        return batch
    return judge(judge_cleanup(batch, traces, "closed", now), everywhere, "closed", now)


def close(batch: Batch, outcome: Outcome, now: datetime) -> Batch:
    return batch.decided(lambda each: outcome if each.awaits_merge else each.outcome, now)


def is_idle(batch: Batch, now: datetime) -> bool:
    """For an unpublished branch. An accepted proposal stays pending until it is merged."""
    waiting = all(proposal.outcome == "open" for proposal in batch.live)
    return waiting and now - max(proposal.decisions[-1].at for proposal in batch.proposals) > IDLE_LIMIT


def _landing_places(repository: Repository, batch: Batch, base: str | None) -> list[str]:
    commits = [*repository.tips(batch.base.branch), *repository.tips(repository.default_branch())]
    current, head = repository.current_branch(), repository.resolve("HEAD")
    # Checking the memory branch out, by name or detached, is not merging it.
    is_looking = _MEMORY_BRANCH.match(current) if current else batch.base.branch is not None
    if head and not is_looking and repository.is_ancestor(batch.base.commit, head):
        commits.append(head)
    moved = [commit for commit in commits if commit not in batch.base.default_tips]
    if base and not (is_looking and base == head):
        moved.append(base)
    return [
        commit for commit in dict.fromkeys(moved) if not repository.is_ancestor(commit, batch.base.commit)
    ]
