"""What kind of change a lesson calls for, given what is written already."""

from collections.abc import Iterable
from dataclasses import dataclass

from memorybot.propose.places import Places
from memorybot.propose.screen import Candidate
from memorybot.records import Dropped, DropReason, Lesson, Passage, ProposalKind, Verdict
from memorybot.tally import places as seen_in
from memorybot.tally import tally
from memorybot.text import cut_middle
from memorybot.wording import sentences


@dataclass(frozen=True)
class Change:
    """The line `text` goes in place of `replaces`, or else into the lesson's file, under `heading` if given."""

    lesson: Lesson
    kind: ProposalKind
    text: str
    reason: str
    heading: str | None = None
    replaces: Passage | None = None


def changes_for(
    judged: Iterable[tuple[Candidate, Verdict]], places: Places
) -> tuple[list[Change], list[Dropped]]:
    changes: list[Change] = []
    dropped = []
    for candidate, verdict in judged:
        lesson, passage = candidate.lesson, verdict.passage
        parts = (lesson.reason or _basis(lesson), "It contradicts the line it replaces." if passage else "")
        reason = " ".join(filter(None, (*parts, candidate.history)))
        if passage is None:
            changes.append(Change(lesson, lesson.kind, lesson.text, reason, verdict.heading))
        elif verdict.relation == "contradicts" and _is_replaceable(passage, places, changes):
            changes.append(Change(lesson, "rewrite", lesson.text, reason, replaces=passage))
        else:
            where = f"{passage.file}:{passage.line} says: {cut_middle(passage.text, 160)}"
            why: DropReason = "covered" if verdict.relation == "covered" else "contradicts"
            dropped.append(Dropped(lesson=lesson, why=why, detail=where))
    return changes, dropped


def _is_replaceable(passage: Passage, places: Places, changes: list[Change]) -> bool:
    """Replacing a passage of several sentences would throw away what else it says."""
    taken = any(change.replaces == passage for change in changes)
    return places.is_instruction_file(passage.file) and len(sentences(passage.text)) == 1 and not taken


def _basis(lesson: Lesson) -> str:
    seen = seen_in(tally(lesson))
    if lesson.explicit:
        return f"Stated as a standing rule, and seen in {seen}."
    return f"The same point came up in {seen}."
