"""What kind of change a lesson calls for, given what is written already."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from memorybot.knowledge.past import Past
from memorybot.knowledge.paths import is_skill
from memorybot.knowledge.safety import problem_with
from memorybot.propose.echoes import Echoes
from memorybot.propose.places import Places
from memorybot.propose.revise import enforcement, is_stressed, revised, sentence_about, stressed
from memorybot.propose.screen import Eligible
from memorybot.records import REPEATED, Dropped, DropReason, Lesson, Passage, ProposalKind, Verdict
from memorybot.tally import places as seen_in
from memorybot.tally import tally
from memorybot.text import cut_middle
from memorybot.wording import terms

# A sentence with more words of its own than this says something that the rule would not keep.
_MOST_LOST_TERMS = 3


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
    judged: Iterable[tuple[Eligible, Verdict]],
    places: Places,
    past: Past,
    echoes: Echoes,
    stronger: set[Passage],
) -> tuple[list[Change], list[Dropped]]:
    """`stronger` has the passages that earlier changes replace, and gains those of these."""
    changes: list[Change] = []
    dropped = []
    for candidate, verdict in judged:
        change = _as_before(candidate, places) or _change(candidate.lesson, verdict, places, past, echoes)
        if isinstance(change, Dropped):
            dropped.append(change)
        elif change.replaces in stronger:
            detail = "a stronger proposal changes the same passage"
            dropped.append(Dropped(lesson=candidate.lesson, why="waiting", detail=detail))
        else:
            stronger.update(filter(None, [change.replaces]))
            change = _as_dispute(change) if change.lesson.objections else change
            changes.append(replace(change, reason=" ".join(filter(None, (change.reason, candidate.remark)))))
    return changes, dropped


def _as_before(candidate: Eligible, places: Places) -> Change | None:
    """A revision that only the ledger knows has no evidence here to judge it by, so it returns as it was."""
    earlier = candidate.earlier
    if earlier is None or candidate.lesson.quotes or not earlier.edit.old:
        return None
    edit = earlier.edit
    passages = places.files.document(edit.file).passages(edit.file)
    old = next((each for each in passages if each.text == edit.old), None)
    return Change(candidate.lesson, earlier.kind, edit.new, earlier.reason, replaces=old) if old else None


def _change(lesson: Lesson, verdict: Verdict, places: Places, past: Past, echoes: Echoes) -> Change | Dropped:
    passage = verdict.passage
    if passage is None:
        return Change(lesson, lesson.kind, lesson.text, _basis(lesson), verdict.heading)
    left = _written(lesson, "covered" if verdict.relation == "covered" else "contradicts", passage)
    if passage.commit or lesson.kind not in ("rule", "command") or not lesson.quotes:
        return left
    if verdict.relation == "covered":
        reminder = _reminder(echoes.added_to(lesson), verdict, passage, places, past)
        if (
            reminder
            and reminder.replaces
            and (why := places.files.why_closed(passage.file, passage.line - 1))
        ):
            return left.but(detail=f"{left.detail} People still repeat it, but {why}")
        return reminder or left
    sentence = sentence_about(passage.text, lesson.text)
    if not past.had(passage.file, sentence, lesson.last_seen):
        return _written(lesson, "superseded", passage)
    says_more = not verdict.line and len(terms(sentence) - terms(lesson.text)) > _MOST_LOST_TERMS
    if says_more or not places.is_instruction_file(passage.file):
        reason = (
            f"{_basis(lesson)} `{passage.file}` says otherwise at line {passage.line}, so correct that too."
        )
        return Change(lesson, lesson.kind, lesson.text, reason, verdict.heading)
    reason = f"{_basis(lesson)} It contradicts the line it replaces."
    line = revised(passage.text, sentence, verdict.line or lesson.text)
    return Change(lesson, "rewrite", line, reason, replaces=passage)


def _reminder(
    lesson: Lesson, verdict: Verdict, passage: Passage, places: Places, past: Past
) -> Change | None:
    """For a rule that is written, and that people still have to say."""
    if lesson.sightings < REPEATED:
        return None
    sentence = sentence_about(passage.text, lesson.text)
    # An agent's commit message that repeats a rule shows it being followed.
    lapses = (each for each in lesson.quotes if each.origin.speaker == "human" or each.origin.kind == "call")
    since = lesson.but(quotes=tuple(q for q in lapses if past.had(passage.file, sentence, q.origin.at)))
    if since.sightings < REPEATED:
        return None
    again = f"it came up in {seen_in(tally(since))} since"
    is_other_skill = is_skill(passage.file) and passage.file != places.file_for(lesson)
    if places.is_instruction_file(passage.file) and not is_other_skill:
        if is_stressed(passage.text) and not verdict.line:
            return None
        line = revised(passage.text, sentence, verdict.line or stressed(sentence))
        reason = f"This is written already, but {again}. {enforcement(lesson.text)}"
        return Change(lesson, "sharpen", line, reason, replaces=passage)
    line = f"{lesson.text.removesuffix('.')} (see `{passage.file}`)."
    if problem_with(line) or passage.file.encode() in places.files.content(places.file_for(lesson)):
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


def _written(lesson: Lesson, why: DropReason, passage: Passage) -> Dropped:
    where = f"{passage.file}:{passage.line}"
    if passage.commit:
        where += f", in the session's commit {passage.commit[:10]},"
    detail = f"{where} {'has since come to say' if why == 'superseded' else 'says'}: {cut_middle(passage.in_full, 200)}"
    return Dropped(lesson=lesson, why=why, detail=detail, passage=passage)


def _basis(lesson: Lesson) -> str:
    if lesson.reason:
        return lesson.reason
    seen = seen_in(tally(lesson))
    if lesson.explicit:
        return f"Stated as a standing rule, and seen in {seen}."
    return f"The same point came up in {seen}."
