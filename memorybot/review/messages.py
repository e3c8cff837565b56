"""Commit messages and the pull request's title, in which GitHub acts on some words."""

import posixpath
import re
import textwrap
from collections.abc import Iterable

from memorybot.knowledge.skills import makes_skill
from memorybot.records import TRAILER, Batch, Edit, Proposal
from memorybot.review.judge import was_reworded
from memorybot.review.outline import room
from memorybot.tally import places, tally
from memorybot.text import count, cut_middle, one_line, printable

_SUBJECT_LENGTH = 72
_MAX_TITLE = 200
_FIX = "fix stale references"
_DEEDS = {
    "fix": _FIX,
    "removal": "remove stale references",
    "merge": "merge repeated rules",
    "resolve": "resolve a contradiction",
    "retire": "retire a rule",
    "move": "make room",
    "decision": "record a decision",
}
# "#12" could close an issue, "@name" pings, and "[skip ci]" is obeyed.
_LIVE = re.compile(r"[#@\[]|https?://|\bGH-\d", re.IGNORECASE)


def title(batch: Batch, form: str) -> str:
    skills = [each.edit for each in batch.live if makes_skill(each.edit)]
    others = [each for each in batch.live if not makes_skill(each.edit)]
    changes = [each for each in others if each.kind != "decision" or batch.undoes]
    edits = [edit for each in changes for edit in _own_edits(each)]
    place = _place(edits)
    # No count of proposals: a squash takes the title as its subject, after ticks have changed the number.
    deed = _FIX if all(each.is_about_references for each in changes) and not skills else "update the rules"
    deeds = [f"{deed} in {place}"] if edits else []
    if skills:
        deeds.append(f"add {_skill(skills[0]) if len(skills) == 1 else 'skills'}")
    if changes != others:
        deeds.append(_DEEDS["decision"])
    summary = " and ".join(deeds)
    if batch.undoes and any(each.is_upkeep for each in batch.live):
        summary = f"take back changes to {place} that were not accepted"
    elif batch.undoes:
        summary = f"remove rules that were not accepted from {place}"
    return cut_middle(form.replace("{summary}", summary), _MAX_TITLE)


def _own_edits(proposal: Proposal) -> tuple[Edit, ...]:
    """Without what makes room, and where moved text goes."""
    return proposal.edits if proposal.is_upkeep and proposal.kind != "move" else (proposal.edit,)


def _place(edits: Iterable[Edit]) -> str:
    files = {each.file for each in edits}
    return _path(files.pop()) if len(files) == 1 else count(len(files), "file")


def message(batch: Batch, proposal: Proposal) -> str:
    length = max(_SUBJECT_LENGTH - len(batch.subject.replace("{summary}", "")), 30)
    summary = _upkeep_summary(proposal, length) if proposal.is_upkeep else _summary(proposal)
    if re.match(r"[A-Z][a-z]", summary) and not batch.subject.startswith("{"):
        summary = summary[0].lower() + summary[1:]
    text = f"Proposed by memorybot's {proposal.lesson.engine} engine, from {places(tally(proposal.lesson))}."
    if batch.undoes:
        summary, text = f"take back proposal {proposal.id}", f"It was merged with {batch.undoes}."
    elif proposal.is_upkeep:
        text = _upkeep_text(proposal)
    elif was_reworded(proposal):
        text += "\nWorded by a reviewer."
    elif proposal.room:
        text += f"\nTo make room, it {room(proposal).in_words(_path)}."
    short = textwrap.shorten(summary, length, placeholder="...")
    if short == "...":  # Some languages put no spaces between words.
        short = f"{summary[: length - 3]}..."
    subject = batch.subject.replace("{summary}", short)
    return printable(f"{subject}\n\n{text}\n\n{TRAILER}: {proposal.id}\n")


def _summary(proposal: Proposal) -> str:
    edit = proposal.edit
    if makes_skill(edit):
        return f"Add {_skill(edit)}"
    if _LIVE.search(edit.new) or edit.verbatim:
        return f"Update the rules in {_path(edit.file)}"
    rule = edit.new.removesuffix(".")
    if not edit.old:
        return rule
    return f"{'Sharpen' if proposal.kind == 'sharpen' else 'Rewrite'} a rule: {rule}"


def _upkeep_summary(proposal: Proposal, length: int) -> str:
    summary = one_line(printable(proposal.text)).removesuffix(".")
    if proposal.kind == "decision":
        summary = f"Record a decision: {summary}"
    if len(summary) <= length and not _LIVE.search(summary):
        return summary
    deed = _DEEDS[proposal.kind].capitalize()
    placed = f"{deed} in {_place(_own_edits(proposal))}"
    return placed if len(placed) <= length else deed


def _upkeep_text(proposal: Proposal) -> str:
    """Only the facts of a stale reference: others may be close to what someone said."""
    facts = proposal.lesson.facts if proposal.is_about_references else ()
    listed = "\n".join(f"- {one_line(printable(each))}" for each in facts if not _LIVE.search(each))
    return f"{listed}\n\nProposed by memorybot's {proposal.lesson.engine} engine.".lstrip()


def _skill(edit: Edit) -> str:
    name = posixpath.basename(posixpath.dirname(edit.file))
    return f"the {name} skill" if name and not _LIVE.search(name) else "a skill"


def _path(file: str) -> str:
    """A folder may be named `@scope` or `[id]`."""
    return "a file" if _LIVE.search(file) else file
