"""What kind of change a lesson calls for, given what is written already."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from memorybot.knowledge.past import Past
from memorybot.knowledge.safety import problem_with
from memorybot.propose.places import Places
from memorybot.propose.revise import corrected, enforcement, sharpened
from memorybot.propose.screen import Candidate
from memorybot.records import REPEATED, Dropped, DropReason, Lesson, Passage, ProposalKind, Verdict
from memorybot.tally import places as seen_in
from memorybot.tally import tally
from memorybot.text import cut_middle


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
    judged: Iterable[tuple[Candidate, Verdict]], places: Places, past: Past
) -> tuple[list[Change], list[Dropped]]:
    changes: list[Change] = []
    dropped = []
    for candidate, verdict in judged:
        change = _change(candidate.lesson, verdict, places, past)
        if isinstance(change, Dropped):
            dropped.append(change)
        elif change.replaces and any(change.replaces == each.replaces for each in changes):
            dropped.append(_written(candidate.lesson, _why(verdict), change.replaces))
        else:
            change = _as_dispute(change) if change.lesson.objections else change
            changes.append(replace(change, reason=" ".join(filter(None, (change.reason, candidate.remark)))))
    return changes, dropped


def _change(lesson: Lesson, verdict: Verdict, places: Places, past: Past) -> Change | Dropped:
    passage = verdict.passage
    if passage is None:
        return Change(lesson, lesson.kind, lesson.text, _basis(lesson), verdict.heading)
    left = _written(lesson, _why(verdict), passage)
    if passage.commit or lesson.kind not in ("rule", "command") or not lesson.quotes:
        return left
    if verdict.relation == "covered":
        return _reminder(lesson, verdict, passage, places, past) or left
    if not past.had(passage, lesson.last_seen):
        return _written(lesson, "superseded", passage)
    line = verdict.line or corrected(passage.text, lesson.text)
    if not places.is_instruction_file(passage.file):
        return left
    reason = f"{_basis(lesson)} It contradicts the line it replaces."
    return Change(lesson, "rewrite", line, reason, replaces=passage)


def _reminder(
    lesson: Lesson, verdict: Verdict, passage: Passage, places: Places, past: Past
) -> Change | None:
    """For a rule that is written, and that people still have to say."""
    if lesson.sightings < REPEATED:
        return None
    since = lesson.but(quotes=tuple(quote for quote in lesson.quotes if past.had(passage, quote.origin.at)))
    # An agent's commit message that repeats a rule shows it being followed.
    since = since.but(
        quotes=tuple(q for q in since.quotes if q.origin.speaker == "human" or q.origin.kind == "call")
    )
    if since.sightings < REPEATED:
        return None
    again = f"it came up in {seen_in(tally(since))} since"
    is_other_skill = passage.file.endswith("SKILL.md") and passage.file != places.file_for(lesson)
    if places.is_instruction_file(passage.file) and not is_other_skill:
        line = verdict.line or sharpened(passage.text)
        reason = f"This is written already, but {again}. {enforcement(lesson.text)}"
        return Change(lesson, "sharpen", line, reason, replaces=passage) if line else None
    line = f"{lesson.text.removesuffix('.')} (see `{passage.file}`)."
    if problem_with(line) or passage.file.encode() in (places.files.read(places.file_for(lesson)) or b""):
        return None
    reason = f"`{passage.file}` explains this, but agents do not read it unprompted: {again}."
    return Change(lesson, "pointer", line, reason, verdict.heading)


def _as_dispute(change: Change) -> Change:
    other_side = tally(change.lesson.but(quotes=change.lesson.objections))
    reason = (
        f"People disagree: the opposite was said in {seen_in(other_side)}, and this is only the later word."
        " Settle it with them before you accept."
    )
    return replace(change, kind="dispute", reason=reason)


def _why(verdict: Verdict) -> DropReason:
    return "covered" if verdict.relation == "covered" else "contradicts"


def _written(lesson: Lesson, why: DropReason, passage: Passage) -> Dropped:
    where = f"{passage.file}:{passage.line}"
    if passage.commit:
        where += f", in the session's commit {passage.commit[:10]},"
    detail = f"{where} {'has since come to say' if why == 'superseded' else 'says'}: {cut_middle(passage.text, 160)}"
    return Dropped(lesson=lesson, why=why, detail=detail, passage=passage)


def _basis(lesson: Lesson) -> str:
    seen = seen_in(tally(lesson))
    if lesson.reason:
        return lesson.reason
    if lesson.explicit:
        return f"Stated as a standing rule, and seen in {seen}."
    return f"The same point came up in {seen}."
