"""Commit messages and the pull request's title, in which GitHub acts on some words."""

import posixpath
import re
import textwrap

from memorybot.knowledge.skills import makes_skill
from memorybot.records import TRAILER, Batch, Edit, Proposal
from memorybot.review.outline import room
from memorybot.tally import places, tally
from memorybot.text import count, cut_middle

_SUBJECT_LENGTH = 72
_MAX_TITLE = 200
# "#12" could close an issue, "@name" pings, and "[skip ci]" is obeyed.
_LIVE = re.compile(r"[#@\[]|https?://|\bGH-\d", re.IGNORECASE)


def title(batch: Batch, form: str) -> str:
    skills = [each.edit for each in batch.live if makes_skill(each.edit)]
    files = sorted({each.edit.file for each in batch.live if not makes_skill(each.edit)})
    place = _path(files[0]) if len(files) == 1 else count(len(files), "file")
    # No count of proposals: a squash takes the title as its subject, after ticks have changed the number.
    deeds = [f"update the rules in {place}"] if files else []
    if skills:
        deeds.append(f"add {_skill(skills[0]) if len(skills) == 1 else 'skills'}")
    summary = f"remove rules that were not accepted from {place}" if batch.undoes else " and ".join(deeds)
    return cut_middle(form.replace("{summary}", summary), _MAX_TITLE)


def message(batch: Batch, proposal: Proposal) -> str:
    summary = _summary(proposal)
    if re.match(r"[A-Z][a-z]", summary) and not batch.subject.startswith("{"):
        summary = summary[0].lower() + summary[1:]
    text = f"Proposed by memorybot's {proposal.lesson.engine} engine, from {places(tally(proposal.lesson))}."
    if batch.undoes:
        summary, text = f"take back proposal {proposal.id}", f"It was merged with {batch.undoes}."
    elif proposal.room:
        text += f"\nTo make room, it {room(proposal).in_words(_path)}."
    length = max(_SUBJECT_LENGTH - len(batch.subject.replace("{summary}", "")), 30)
    subject = batch.subject.replace("{summary}", textwrap.shorten(summary, length, placeholder="..."))
    return f"{subject}\n\n{text}\n\n{TRAILER}: {proposal.id}\n"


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


def _skill(edit: Edit) -> str:
    name = posixpath.basename(posixpath.dirname(edit.file))
    return f"the {name} skill" if name and not _LIVE.search(name) else "a skill"


def _path(file: str) -> str:
    """A folder may be named `@scope` or `[id]`."""
    return "a file" if _LIVE.search(file) else file
