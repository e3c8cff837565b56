"""Turns compared lessons into proposals, any subset of which applies cleanly."""

from collections.abc import Iterable
from datetime import datetime

from memorybot.knowledge.edit import NoPlaceError, apply_edit
from memorybot.knowledge.markdown import Document
from memorybot.propose.placement import choose_heading, in_style
from memorybot.propose.screen import Candidate
from memorybot.records import Decision, Dropped, DropReason, Edit, Lesson, Passage, Proposal, Verdict
from memorybot.tally import places, tally
from memorybot.text import cut_middle
from memorybot.wording import sentences


def propose(
    judged: Iterable[tuple[Candidate, Verdict]], file: str, content: bytes, now: datetime
) -> tuple[list[Proposal], list[Dropped]]:
    document = Document(content)
    proposals: list[Proposal] = []
    dropped = []
    for candidate, verdict in judged:
        lesson, passage = candidate.lesson, verdict.passage
        if passage is None:
            heading = verdict.heading or choose_heading(lesson.text, document)
            edit = Edit(file=file, heading=heading, new=in_style(lesson.text, document, heading))
        elif verdict.relation == "contradicts" and _is_replaceable(passage, file, proposals):
            new = in_style(lesson.text, document, passage.heading)
            edit = Edit(file=file, heading=passage.heading, old=passage.text, new=new)
        else:
            where = f"{passage.file}:{passage.line} says: {cut_middle(passage.text, 160)}"
            why: DropReason = "covered" if verdict.relation == "covered" else "contradicts"
            dropped.append(Dropped(lesson=lesson, why=why, detail=where))
            continue
        try:
            apply_edit(content, edit)
        except NoPlaceError as error:
            dropped.append(Dropped(lesson=lesson, why="no_place", detail=str(error)))
        else:
            parts = (lesson.reason or _basis(lesson), edit.old and "It contradicts the line it replaces.")
            reason = " ".join(filter(None, (*parts, candidate.history)))
            opened = (Decision(outcome="open", at=now),)
            proposals.append(Proposal(lesson=lesson, edit=edit, reason=reason, decisions=opened))
    return proposals, dropped


def _is_replaceable(passage: Passage, file: str, proposals: list[Proposal]) -> bool:
    """Replacing a passage of several sentences would throw away what else it says."""
    taken = any(proposal.edit.old == passage.text for proposal in proposals)
    return passage.file == file and len(sentences(passage.text)) == 1 and not taken


def _basis(lesson: Lesson) -> str:
    seen = places(tally(lesson))
    if lesson.explicit:
        return f"Stated as a standing rule, and seen in {seen}."
    return f"The same point came up in {seen}."
