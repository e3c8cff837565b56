"""Rules that a person has asked for word for word, which no engine judges or rewords."""

from collections.abc import Sequence
from datetime import datetime

from memorybot.errors import MemorybotError
from memorybot.instructions.safety import problem_with
from memorybot.propose.changes import Change, stock_reason, written_already
from memorybot.propose.edits import as_proposals
from memorybot.propose.past_decisions import Eligible
from memorybot.propose.places import Places
from memorybot.records import REMEMBERED, Dropped, Lesson, Origin, Proposal, Quote
from memorybot.redact import needs_redaction
from memorybot.run_context import RunContext
from memorybot.store.memory import Memory
from memorybot.text import fingerprint, one_line
from memorybot.wording import same_words

PLAIN_LINE = "Give one plain line of at most 300 characters, with no list marker, and put code in backticks."


def remember(memory: Memory, typed: str, now: datetime) -> Lesson:
    """Store a rule for the next run to propose. A lesson that has the same words keeps its id and evidence."""
    text = one_line(typed)
    if problem := problem_with_typed(typed) or problem_with(text):
        raise MemorybotError(f"The rule was refused, and nothing was stored: {problem}.", PLAIN_LINE)
    key = fingerprint(REMEMBERED, text)
    # It was typed in order to be published, so it is not private.
    origin = Origin(
        id=key,
        source="memorybot remember",
        sighting=f"{REMEMBERED}{key}",
        agent="",
        speaker="human",
        at=now,
        kind="note",
        private=False,
    )
    known = next((lesson for lesson in memory.lessons() if same_words(lesson.text, text)), None)
    others = (quote for quote in (known.quotes if known else ()) if not quote.origin.is_remembered)
    lesson = Lesson(
        id=known.id if known else key[:8],
        text=text,
        confidence=1,
        engine="builtin",
        quotes=(*others, Quote(text=text, origin=origin, explicit=True, rule=text)),
        is_as_typed=True,
    )
    memory.save_lessons([lesson])
    return lesson


def problem_with_typed(typed: str) -> str | None:
    """Return why what a person typed cannot be stored as a line, whatever it is to replace."""
    if len(typed.strip().splitlines()) != 1:
        return "it is not one line of text"
    if needs_redaction(one_line(typed)):
        return "it holds a secret, an address, a home path or the mark of one that was removed"
    return None


def is_asked_for(item: Eligible) -> bool:
    """Return whether someone asked for its exact words, and those have not been merged since."""
    merged = item.earlier.decisions[-1].at if item.earlier and item.earlier.was_merged else None
    return item.lesson.is_remembered(after=merged)


def propose_remembered(
    context: RunContext, items: Sequence[Eligible]
) -> tuple[list[Proposal], list[Dropped]]:
    """Return a proposal for each, oldest first, unless its file has the very same words."""
    if not items:
        return [], []
    places = Places(context.files, context.target, context.agents)
    changes, dropped = [], []
    for item in sorted(items, key=lambda item: item.lesson.last_seen):
        lesson = item.lesson
        if same := next(places.passages_saying(lesson.text, places.file_for(lesson)), None):
            dropped.append(written_already(lesson, "covered", same))
        else:
            changes.append(
                Change(lesson, "rule", lesson.text, f"{stock_reason(lesson)} {item.remark}".strip())
            )
    proposals, unplaced = as_proposals(changes, places, context.settings, context.now)
    return proposals, [*dropped, *unplaced]
