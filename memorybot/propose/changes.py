"""Works out what change a lesson calls for, given what is written already and what the repository has."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from memorybot.check.inventory import Inventory
from memorybot.check.references import Reference, references
from memorybot.instructions.edit import NoPlaceError
from memorybot.instructions.history import InstructionHistory
from memorybot.instructions.paths import is_skill
from memorybot.instructions.safety import problem_with
from memorybot.propose.past_decisions import Eligible
from memorybot.propose.places import Places
from memorybot.records import (
    REPEATED,
    Digest,
    Dropped,
    DropReason,
    Edit,
    Lesson,
    Passage,
    ProposalKind,
    Verdict,
)
from memorybot.tally import places as seen_in
from memorybot.tally import tally
from memorybot.text import cut_middle, sentences
from memorybot.wording import added_sentences, split_label, terms

_STRESSED = re.compile(r"(?i:^\W*(?:important|critical|warning)\b)|\bIMPORTANT\b")


def _sentence_about(passage: str, rule: str) -> str:
    """Return the passage's sentence that is nearest to the rule."""
    parts = sentences(split_label(passage)[1]) or [passage]
    return max(parts, key=lambda sentence: len(terms(rule) & terms(sentence)))


def _revised(passage: str, sentence: str, line: str) -> str:
    """Return the passage with the line in place of one sentence. Its label and other sentences stay, once."""
    label, old = split_label(passage)
    new = added_sentences(old, split_label(line)[1] if label else line)
    needs_stop = not passage.endswith(sentence) and not new.endswith((".", "!", "?"))
    return passage.replace(sentence, f"{new}." if needs_stop else new, 1)


@dataclass(frozen=True)
class Change:
    """A line to propose, before it has been made an edit.

    The `text` goes in place of `replaces`, or else into the lesson's file, unless it has its `edit` already.
    `file` is a narrower one than the root's, which a model thinks it may belong in. If a model gives it no line,
    it is `otherwise`. One with a `doubt` is left out with that, unless the branch has places to spare.
    """

    lesson: Lesson
    kind: ProposalKind
    text: str
    reason: str
    replaces: Passage | None = None
    file: str = ""
    edit: Edit | None = None
    has_private_words: bool = False
    otherwise: Dropped | None = None
    doubt: Dropped | None = None


def changes_for(
    judged: Iterable[tuple[Eligible, Verdict | None]],
    places: Places,
    history: InstructionHistory,
    stronger: set[Passage],
) -> tuple[list[Change], list[Dropped]]:
    """Return the change for each lesson and its verdict, and the lessons that call for none.

    `stronger` has the passages that earlier changes replace, and gains those of these.
    """
    changes: list[Change] = []
    dropped = []
    for item, verdict in judged:
        change = _change(item.lesson, verdict, places, history)
        change = _as_before(item, change, places) or change
        if isinstance(change, Dropped):
            dropped.append(change)
        elif change.replaces in stronger:
            detail = "a stronger proposal changes the same passage"
            dropped.append(Dropped(lesson=item.lesson, why="waiting", detail=detail))
        else:
            stronger.update(filter(None, [change.replaces]))
            change = _as_dispute(change) if change.lesson.objections else change
            changes.append(replace(change, reason=" ".join(filter(None, (change.reason, item.remark)))))
    return changes, dropped


def _as_before(item: Eligible, change: Change | Dropped, places: Places) -> Change | None:
    """Return what was put off or expired in the words and place that it had, if those still fit."""
    earlier, lesson = item.earlier, item.lesson
    if earlier is None or earlier.was_merged or earlier.outcome == "rejected" or earlier.is_forgotten:
        return None
    # A revision that only the ledger knows has no evidence here to judge it by.
    if isinstance(change, Dropped) and (lesson.quotes or not earlier.edit.old):
        return None
    edit = earlier.edit
    if lesson.procedure or bool(edit.template) == bool(places.files.content(edit.file)):
        return None
    if edit.template and edit.file == "CLAUDE.md" and places.files.real("AGENTS.md"):
        return None  # It would hide the other from Claude Code.
    try:
        places.edited(edit)
    except NoPlaceError:
        return None
    reason = change.reason if isinstance(change, Change) and not edit.old else earlier.reason
    return Change(
        lesson, earlier.kind, edit.new, reason, edit=edit, has_private_words=earlier.has_private_words
    )


def _change(
    lesson: Lesson, verdict: Verdict | None, places: Places, history: InstructionHistory
) -> Change | Dropped:
    if verdict is None:
        return Dropped(
            lesson=lesson, why="waiting", detail="the model has not compared it with what is written"
        )
    passage, new = (
        verdict.passage,
        Change(lesson, lesson.kind, lesson.text, lesson.reason or stock_reason(lesson), file=verdict.file),
    )
    if passage is None:
        return new
    left = written_already(lesson, "covered" if verdict.relation == "covered" else "contradicts", passage)
    if passage.commit or lesson.kind not in ("rule", "command") or not lesson.quotes:
        return left
    if verdict.relation == "covered":
        reminder = _reminder(lesson, passage, places, history)
        if (
            reminder
            and reminder.replaces
            and (why := places.files.why_line_is_generated(passage.file, passage.line - 1))
        ):
            return left.but(detail=f"{left.detail} People still repeat it, but {why}")
        return replace(reminder, otherwise=left) if reminder else left
    sentence = _sentence_about(passage.text, lesson.text)
    if not history.had(passage.file, sentence, lesson.last_seen):
        return written_already(lesson, "superseded", passage)
    if not places.is_instruction_file(passage.file):
        remark = f"`{passage.file}` says otherwise at line {passage.line}, so correct that too."
        return replace(new, reason=f"{new.reason} {remark}")
    reason = f"{new.reason} It contradicts the line it replaces."
    return Change(
        lesson,
        "rewrite",
        _revised(passage.text, sentence, lesson.text),
        reason,
        replaces=passage,
        otherwise=left,
    )


def _reminder(lesson: Lesson, passage: Passage, places: Places, history: InstructionHistory) -> Change | None:
    """Return a stress or a pointer for a rule that is written, and that people still have to say."""
    if lesson.sightings < REPEATED:
        return None
    sentence = _sentence_about(passage.text, lesson.text)
    # An agent's commit message that repeats a rule shows it being followed.
    lapses = (
        quote for quote in lesson.quotes if quote.origin.speaker == "human" or quote.origin.kind == "call"
    )
    since = lesson.but(
        quotes=tuple(quote for quote in lapses if history.had(passage.file, sentence, quote.origin.at))
    )
    if since.sightings < REPEATED:
        return None
    again = f"it came up in {seen_in(tally(since))} since"
    is_other_skill = is_skill(passage.file) and passage.file != places.file_for(lesson)
    if places.is_instruction_file(passage.file) and not is_other_skill:
        if _STRESSED.search(passage.text):
            return None
        line = _revised(passage.text, sentence, f"IMPORTANT: {sentence}")
        reason = f"This is written already, but {again}. A hook or a lint rule would enforce it."
        return Change(lesson, "sharpen", line, reason, replaces=passage)
    if not since.is_from_person:  # An agent's slip is no reason to repeat a doc.
        return None
    line = f"{lesson.text.removesuffix('.')} (see `{passage.file}`)."
    if problem_with(line) or passage.file.encode() in places.files.content(places.file_for(lesson)):
        return None
    reason = f"`{passage.file}` explains this, but agents do not read it unprompted: {again}."
    return Change(lesson, "pointer", line, reason)


def _as_dispute(change: Change) -> Change:
    other_side = tally(change.lesson.but(quotes=change.lesson.objections))
    reason = (
        f"People disagree: the opposite was said in {seen_in(other_side)}, and this is only the later word."
        " Settle it with them before you accept."
    )
    return replace(change, kind="dispute", reason=reason)


def written_already(lesson: Lesson, why: DropReason, passage: Passage) -> Dropped:
    """Drop the lesson, saying where the passage is and what it says."""
    where = f"{passage.file}:{passage.line}"
    if passage.commit:
        where += f", in the session's commit {passage.commit[:10]},"
    detail = f"{where} {'has since come to say' if why == 'superseded' else 'says'}: {cut_middle(passage.in_full, 200)}"
    return Dropped(lesson=lesson, why=why, detail=detail, passage=passage)


def stock_reason(lesson: Lesson) -> str:
    """Return the reason for a lesson that has none of its own, which only describes its evidence."""
    if lesson.is_remembered():
        return "Someone asked for these exact words."
    seen = seen_in(tally(lesson))
    if lesson.explicit:
        return f"Stated as a standing rule, and seen in {seen}."
    return f"The same point came up in {seen}."


def with_references_checked(
    change: Change, inventory: Inventory, sessions: Sequence[Digest]
) -> Change | Dropped:
    """Drop a line that names a path or command which the repository lacks, unless its own `sessions` bring it."""
    lesson = change.lesson
    lines = (change.text if change.edit else lesson.text, *lesson.lines[1:])
    lacking = [reference for line in lines for reference in references(line) if inventory.lacks(reference)]
    for reference in lacking:
        if inventory.once_had(reference):
            return Dropped(lesson=lesson, why="missing", detail=f"`{reference.text}` has been removed")
        if not any(_was_there(reference, session) for session in sessions):
            return Dropped(
                lesson=lesson, why="missing", detail=f"`{reference.text}` is not in the repository"
            )
    if not lacking:
        return change
    remark = (
        f"Merge this after the work that adds `{lacking[0].text}`, which the base branch does not have yet."
    )
    waits = Dropped(
        lesson=lesson, why="missing", detail=f"it waits for the work that adds `{lacking[0].text}`"
    )
    return replace(change, reason=f"{change.reason} {remark}", doubt=waits if change.edit else None)


def _was_there(reference: Reference, session: Digest) -> bool:
    words = (word.removeprefix("./") for command in session.ran for word in command.split())
    name = f"/{reference.name}/"
    return reference.name in words or (
        reference.kind != "task" and any(name in f"/{file}/" for file in session.files)
    )
